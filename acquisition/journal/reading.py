"""Reading an experiment file, also while a run is writing to it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..conditions import Conditions
from ..errors import some
from ..iso_plans import plans_from_json
from ..recording import Recording
from ..stimuli import Stimuli
from ..trials import Spikes, Trial
from .log import LogEntry
from .schema import connect, details_column, readable, side_file, version_of
from .stimulus_rows import read_stimuli

TRIAL_COLUMNS = (
    "stimulus, onset_s, observed_start_s, observed_stop_s, duration_s, random, unit_count, "
    "recorded, spike_times, spike_units, amplitudes"
)
PARTIAL_COPY = (
    "This file was copied while its run was under way or after a crash, so it may lack the last trials. "
    "Stop the run, or open the original once, and copy it again."
)
_ALL = 2**62


class JournalReader:
    """An open experiment file. It sees only whole trials, and never holds up the writer."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.changed_stimuli: list[str] = []
        """Those whose file no longer had its stored hash at the last call of `stimuli`."""
        self._alone = not side_file(self.path, "wal").exists()
        self._database = connect(self.path)
        self._unit_lists: dict[int, tuple[str, ...]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def state(self, name: str, default: Any = None) -> Any:
        """One stored value, such as "settings"."""
        with readable(self.path):
            row = self._database.execute("SELECT json FROM state WHERE name = ?", [name]).fetchone()
            return json.loads(row[0]) if row else default

    def settings(self) -> dict[str, Any]:
        with readable(self.path):
            return {name: tuple(v) if isinstance(v, list) else v for name, v in self.state("settings", {}).items()}

    def stimuli(self, start: int = 0) -> Stimuli:
        """The stimuli from this position on."""
        with self._one_moment():
            if not (table := self.state("stimuli")):
                return Stimuli(())
            stimuli, self.changed_stimuli = read_stimuli(self._database, table, self.path.resolve().parent, start)
            return stimuli

    def trials(self, start: int = 0, stop: int = _ALL) -> list[Trial]:
        """The trials at these positions. Each one's `units` are those known when it arrived."""
        with self._one_moment():
            columns = f"{TRIAL_COLUMNS}, {details_column(self._database)}"
            query = f"SELECT {columns} FROM trials WHERE position >= ? AND position < ? ORDER BY position"
            return [self._trial(row) for row in self._database.execute(query, [start, stop])]

    def log(self, start: int = 0) -> list[LogEntry]:
        """The log from this position on."""
        query = "SELECT time, trials, kind, text, stimulus, random FROM log WHERE position >= ? ORDER BY position"
        with readable(self.path):
            rows = self._database.execute(query, [start])
            return [LogEntry(*rest, random=bool(random)) for *rest, random in rows]

    def recording(self) -> Recording:
        """Everything stored so far."""
        with self._one_moment():
            stimuli, remarks = self.stimuli(), list(self.state("remarks", []))
            if self.changed_stimuli:
                remarks.append(
                    f"The files of these stimuli have changed since they were played: {some(self.changed_stimuli)}. "
                    "Their stored features are used, and the files are not."
                )
            remarks += self._caveats()
            return Recording(
                stimuli,
                self._units(),
                self.trials(),
                self.state("name") or self.path.stem,
                self.state("unit_labels", {}),
                self.settings(),
                frozenset(self.state("excluded_trials", ())),
                frozenset(self.state("excluded_units", ())),
                tuple(dict.fromkeys(remarks)),
                log=tuple(self.log()),
                simulated=bool(self.state("simulated")),
                tests=plans_from_json(self.state("tests", ())),
            )

    def held_count(self) -> int:
        """How many plays are held back unlabelled."""
        with readable(self.path):
            query = "SELECT count(*) FROM played WHERE held"
            return self._database.execute(query).fetchone()[0] if version_of(self._database) > 1 else 0

    def _place(self) -> str:
        return f"{self.path.resolve()} {self.path.stat().st_ino}"

    def _partial_copy(self) -> bool:
        """Whether the file was copied or moved while it was open, without the write-ahead log beside it."""
        if self._alone and version_of(self._database) == 1:  # it has no such mark, but logs each start and stop
            ends = "SELECT text FROM log WHERE kind = 'run' AND text NOT IN ('Paused.', 'Carried on.')"
            last = self._database.execute(f"{ends} ORDER BY rowid DESC").fetchone()
            return last[0] != "Stopped." if last else self.state("stimuli") is None
        place = self._alone and self.state("writing")
        return bool(place) and place != self._place()

    def _caveats(self) -> Iterator[str]:
        if self._partial_copy():
            yield PARTIAL_COPY
        if later := self.state("continued_in"):
            yield f"This file was moved during its run, which went on in {later}. That one has every trial."
        if held := self.held_count():
            yield (
                f"{held:,} plays are held back, since their edges could be paired in more than one way. "
                f"`isoresponse pair {self.path.name}` settles them."
            )

    @contextmanager
    def _one_moment(self) -> Iterator[None]:
        with readable(self.path):
            self._database.execute("SAVEPOINT reading")
            try:
                yield
            finally:
                self._database.execute("RELEASE reading")

    def _units(self, count: int = _ALL) -> tuple[str, ...]:
        """The first so many units, as the same tuple each time."""
        if count in self._unit_lists:
            return self._unit_lists[count]
        rows = self._database.execute("SELECT id FROM units ORDER BY position LIMIT ?", [count])
        longest = self._unit_lists.get(max(self._unit_lists, default=0), ())
        units = longest[:count] + tuple(name for (name,) in rows)[len(longest) :]
        return self._unit_lists.setdefault(len(units), units)

    def _trial(self, row: Sequence[Any]) -> Trial:
        stimulus, onset_s, start_s, stop_s, duration_s, random, count, recorded, times, unit, amplitudes, details = row
        units = self._units(count)
        spikes = values = None
        if times is None:
            values = np.frombuffer(amplitudes, "<f8")
            whole = len(values) == count
        else:
            spikes = Spikes(np.frombuffer(times, "<f8"), np.frombuffer(unit, "<u2").astype(np.int32))
            whole = len(spikes.times_s) == len(spikes.unit) and spikes.unit.max(initial=-1) < count
        if not whole or len(units) != count:
            raise ValueError(f"a trial of {stimulus!r} is incomplete")
        if recorded is not None:
            recorded = np.unpackbits(np.frombuffer(recorded, np.uint8), count=count).view(bool)
        observed_s = None if start_s is None else (float(start_s), float(stop_s))
        more = json.loads(details) if details else {}
        original_s = more.get("original_onset_s")
        return Trial(
            stimulus,
            units,
            spikes,
            values,
            recorded,
            float(onset_s),
            observed_s,
            duration_s,
            bool(random),
            Conditions.of(more.get("conditions")),
            None if original_s is None else float(original_s),
        )


def read_recording(path: Path | str) -> Recording:
    """All that an experiment file holds, as it stands now. The stimulus files need not be on this computer."""
    with JournalReader(path) as reader:
        return reader.recording()
