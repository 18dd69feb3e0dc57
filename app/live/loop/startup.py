"""Making a loop: for the demo, a recording, a replay or a rig."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ....acquisition import InputError, Recording, Space, Stimuli, load, load_stimuli, read_features
from ....acquisition.errors import some
from ....acquisition.journal import InUse, Journal, is_journal, is_writable
from ....acquisition.journal.log import LogKind
from ....acquisition.journal.writing import state_of
from ....acquisition.progress import Progress, no_progress, part
from ....acquisition.replay import Replay
from ....acquisition.sources import RIG
from ....acquisition.sources.base import Source
from ....acquisition.space_files import load_stimuli_or_space
from ....analysis import Experiment, describe
from ....analysis.guidance.domain import first_stimuli
from ....analysis.response_window import settings_for
from ....analysis.stimulus_check import stimulus_remarks
from ....analysis.synthesis.making import check_request
from ...mapped_files import private_folder
from .. import messages as m
from ..rig_server.server import RigServer
from ..settings import given, settings_of
from ..sharing import share_basis, share_recording
from ..spaces import renderer_of
from ..steering import from_json, overridden, steered, to_json
from ..throttling import Notices
from .engine import LiveLoop
from .resuming import check_settings, check_space, compare_stimuli, rows_problem, source_to_resume
from .run import Run, check_deadline
from .source_feed import SourceFeed

Tell = Callable[[Any], None]
BLANK_SHARE = 0.05
"""Of a space's stimuli in a live run, unless another is given."""


@contextmanager
def open_loop(start: m.Start, tell: Tell, progress: Progress = no_progress) -> Iterator[LiveLoop]:
    """Yield a loop that is ready to `serve`, and close it afterwards. Its updates go to `tell`."""
    with ExitStack() as stack:
        opener = _Opener(stack, tell, progress)
        match start:
            case m.StartDemo():
                loop = opener.demo(start)
            case m.StartReplay():
                loop = opener.replay(start)
            case m.StartOpened():
                loop = opener.opened(start)
            case m.StartRig():
                loop = opener.rig(start)
            case _:
                raise TypeError(f"{start!r} starts no loop")
        yield stack.enter_context(closing(loop))


def play_through(start: m.StartDemo | m.StartReplay, progress: Progress = no_progress) -> Experiment:
    """Play `start.trials` trials in this process, as fast as they come, and return the experiment with its log."""
    notices: list[Any] = []
    with open_loop(start, notices.append, part(progress, 0, 0.1)) as loop:
        run, total = loop.run, start.trials or 0
        while run.trials < total and run.guidance.allowed != ():
            progress(0.1 + 0.9 * run.trials / total, "Playing trials")
            loop.play()
            if notice := next((update for update in notices if isinstance(update, m.Notice)), None):
                raise RuntimeError(notice.details) if notice.details else InputError(notice.text)
        run.model.settle()
        run.model.experiment.log = tuple(run.journal.log())
        return run.model.experiment


def _settings_for(space: Space) -> dict[str, Any]:
    """A live run's defaults. As in a list, the response window of rendered sounds is as long as the longest."""
    lengths_ms = [p.high for p in space.parameters if p.name == "duration_ms"] if renderer_of(space) else []
    return {"blank_share": BLANK_SHARE} | ({"window": (0.0, lengths_ms[0] / 1000)} if lengths_ms else {})


def _goal_of(start: m.StartRig, stored: m.GuidanceState, stimuli: Stimuli) -> m.SetGoal:
    """The goal that a start asks for. One that cannot be had is refused, as are new stimuli that cannot be made."""
    new = overridden(stored, stimuli, start.goal, start.reference, start.level, start.in_turn)
    if start.make:
        check_request(stimuli, "drive", start.make, None)
    return m.SetGoal(new.goal, new.units, new.reference, new.level, new.in_turn)


class _Opener:
    """Whatever it opens goes on `stack`, so a failure at any step releases the file, the port and the source."""

    def __init__(self, stack: ExitStack, tell: Tell, progress: Progress) -> None:
        self._stack, self._tell, self._progress = stack, tell, progress
        self._folder = stack.enter_context(private_folder())

    def demo(self, start: m.StartDemo) -> LiveLoop:
        from ....acquisition.simulated import SimulatedRig
        from ....acquisition.simulated.space_rig import SpaceRig

        if start.visual:
            cell = SpaceRig.visual(start.seed)
            settings = {"window": cell.response_s, "seed": start.seed, "blank_share": BLANK_SHARE}
            stimuli, settings = first_stimuli(cell.space, start.seed), settings | given(start.settings)
            empty = Recording(stimuli, (), (), "Simulated visual cell", settings=settings, simulated=True)
            return self._played(start, cell, empty)
        rig = SimulatedRig(start.seed)
        kinds = {"kind": {unit: kind.partition(":")[0] for unit, kind in rig.kinds.items()}}
        settings = {"window": (0.0, 0.1), "seed": start.seed} | given(start.settings)
        empty = Recording(rig.stimuli, (), (), "Simulated rig", kinds, settings, simulated=True)
        return self._played(start, rig, empty)

    def replay(self, start: m.StartReplay) -> LiveLoop:
        recording = self._load(start)
        if start.excluded:
            recording = replace(recording, excluded_trials=start.excluded[0], excluded_units=start.excluded[1])
        if start.features is not None:
            features = {name: arrays[: len(recording.stimuli)] for name, arrays in start.features.items()}
            recording = replace(recording, stimuli=replace(recording.stimuli, features=features))
        empty = replace(recording, units=(), trials=(), excluded_trials=frozenset(), log=(), tests=())
        return self._played(start, Replay(recording), replace(empty, name=f"Replay of {recording.name}"))

    def opened(self, start: m.StartOpened) -> LiveLoop:
        path = Path(start.path)
        if is_journal(path):
            altered = given(start.settings) or start.choices
            found = "it was opened with other settings" if altered else self._writer_or_why_not(path)
            if isinstance(found, Journal):
                self._locate(found)
                return self._loop(start, found, self._for_viewing(found.recording()))
            self._tell(m.Notice(f"Notes and exclusions will not be saved in {path.name}, since {found}.", "warning"))
        recording = share_recording(self._folder, self._load(start))
        self._locate(journal := self._stack.enter_context(Journal(self._folder / "changes")), opened=True)
        return self._loop(start, journal, self._for_viewing(recording))

    def _for_viewing(self, recording: Recording) -> Experiment:
        experiment = Experiment.of(recording, part(self._progress, 0.6, 0.7))
        self._progress(0.7, "Preparing the features")
        if experiment.trials and not experiment.stimuli.space:
            share_basis(self._folder, experiment.basis, 0)
        return experiment

    def _locate(self, journal: Journal, opened: bool = False) -> None:
        """Let the workers begin."""
        self._origin = m.JournalLocation(journal.path, self._folder, opened)
        self._tell(self._origin)

    def rig(self, start: m.StartRig) -> LiveLoop:
        if start.deadline_s is not None:
            check_deadline(start.deadline_s)
        file = Path(start.file).absolute()
        journal = self._stack.enter_context(Journal(file)) if file.exists() and is_journal(file) else None
        server = self._stack.enter_context(closing(RigServer(start.host, start.port, start.token)))
        listed = load_stimuli_or_space(start.stimuli, start.features) if start.stimuli else None
        if journal and journal.stimuli():
            check_space(journal, listed)
            renderer_of(journal.stimuli().space)
            listed = None if isinstance(listed, Space) else listed
            spec = start.source or source_to_resume(journal, next(iter(journal.trials(journal.trial_count - 1)), None))
            known, news = len(journal.stimuli()), f"Resumed after {journal.trial_count} trials."
            experiment, source = self._resume(journal, start, listed, spec)
            if experiment.simulated:
                self._tell(m.Notice(f"{file.name} holds simulated trials. Record real cells in a new file.", "warning"))
        elif listed:
            settings = given(start.settings)
            if isinstance(listed, Space):
                listed, settings = first_stimuli(listed, settings.get("seed", 0)), _settings_for(listed) | settings
            elif "repeat_share" in settings:
                raise InputError("A share of repeats is for a space; a list's stimuli come round anyway. Leave it out.")
            _goal_of(start, m.GuidanceState(), listed)
            spec, known, news = start.source or RIG, 0, "Started."
            source = self._source(spec, listed)
            empty = Recording(listed, (), (), file.stem, settings=settings)
            journal, experiment = self._begin(empty, journal or file, source)
            journal.save({"window_open": "window" not in settings})
        else:
            raise InputError(f"There is no experiment to resume in {start.file}. Give the stimuli to start one.")
        state = {
            "source": spec,
            "deadline_s": start.deadline_s,
            "listed_in": start.stimuli and str(Path(start.stimuli).absolute()),
        }
        journal.save({name: value for name, value in state.items() if value}, log=("run", news))
        if len(experiment.stimuli) > known and not experiment.stimuli.space:
            for remark in stimulus_remarks(listed or experiment.stimuli, part(self._progress, 0.9, 1)):
                self._warn(journal, remark)
        return self._loop(start, journal, experiment, source, server)

    def _warn(self, journal: Journal, text: str, kind: LogKind = "warning") -> None:
        journal.jot(kind, text)
        self._tell(m.Notice(text, "warning"))

    def _writer_or_why_not(self, path: Path) -> Journal | str:
        if not is_writable(path):
            return "it is read-only"
        try:
            return self._stack.enter_context(Journal(path))
        except InUse:
            return "another isoresponse is writing to it"

    def _played(self, start: m.StartDemo | m.StartReplay, source: Source, empty: Recording) -> LiveLoop:
        if not start.trials_per_s > 0 or (start.trials is not None and start.trials < 1):
            raise InputError("The number of trials and the pace must be above 0.")
        if start.file and Path(start.file).exists():
            raise InputError(f"{start.file} exists already. Give a new name for this run.")
        journal, experiment = self._begin(empty, Path(start.file or self._folder / "run").absolute(), source)
        return self._loop(start, journal, experiment, source)

    def _begin(self, empty: Recording, where: Journal | Path, source: Source | None) -> tuple[Journal, Experiment]:
        """Start a run. The file is made last, so that bad input leaves none behind."""
        experiment = Experiment.of(empty, part(self._progress, 0.1, 0.9))
        if source and not experiment.settings.window:  # a source needs its span before the first trial
            experiment = experiment.rebuilt(window=experiment.data.span_s())
        experiment.warm_up()
        journal = where if isinstance(where, Journal) else self._stack.enter_context(Journal(where))
        journal.save(state_of(experiment.recording()), journal.rows_for(experiment.stimuli))
        share_basis(self._folder, experiment.basis, 0)
        self._locate(journal)
        return journal, experiment

    def _resume(
        self, journal: Journal, start: m.StartRig, listed: Stimuli | None, spec: str
    ) -> tuple[Experiment, Source | None]:
        """Take up all that is given, or refuse it before anything is written."""
        stored, settings = journal.recording(), given(start.settings)
        check_settings(journal, stored, settings)
        if start.features and stored.stimuli.space:
            raise InputError("A space's stimuli are described by their parameters. Leave the features out.")
        if start.features and not listed:
            listed = read_features(start.features, replace(stored.stimuli, features={}))
        stimuli, new = compare_stimuli(journal, listed)
        experiment = Experiment.of(replace(stored, stimuli=stimuli), part(self._progress, 0.1, 0.7), **settings)
        if new:
            experiment.add_stimuli(describe(new, part(self._progress, 0.7, 0.9)))
        source = self._source(spec, experiment.stimuli)
        if source and not experiment.settings.window:
            experiment = experiment.rebuilt(window=experiment.data.span_s())
        rows = source and (listed if start.stimuli else self._still_listed(journal))
        if source and rows and (problem := rows_problem(experiment.stimuli, rows, journal.path.name)):
            source.distrust_rows(problem)
        experiment.warm_up()
        guidance = from_json(journal.state("guidance", {}))
        _goal_of(start, guidance, experiment.stimuli)
        state: dict[str, Any] = {"settings": settings_of(experiment)}
        if listed and start.stimuli:
            state |= self._follow_list(journal, guidance, experiment.stimuli, listed)
        if stored.response_kind == "values" and settings:
            self._warn(journal, "This run has values and not spikes, so the response window and bins do not apply.")
        journal.save(state, journal.rows_for(experiment.stimuli))
        share_basis(self._folder, experiment.basis, 0)
        self._locate(journal)
        return experiment, source

    def _still_listed(self, journal: Journal) -> Stimuli | None:
        """The list that the run was given, as it stands now. The rig's codes may follow it."""
        with suppress(InputError):
            return load_stimuli(place) if (place := journal.state("listed_in")) else None
        return None

    def _follow_list(
        self, journal: Journal, guidance: m.GuidanceState, stimuli: Stimuli, listed: Stimuli
    ) -> dict[str, Any]:
        """The state that bans what has left the list, and lifts only such bans from what is back on it."""
        before = set(journal.state("unlisted", ())) & guidance.banned
        back, gone = (
            before.intersection(listed.ids),
            set(stimuli.ids).difference(listed.ids, guidance.banned, stimuli.recipes),
        )
        if back:
            guidance = steered(guidance, m.Ban(tuple(back), banned=False), stimuli)[0]
            journal.jot("guidance", f"These stimuli are listed again, and so are allowed: {some(sorted(back))}.")
        if gone:
            guidance = steered(guidance, m.Ban(tuple(gone)), stimuli)[0]
            self._warn(
                journal, f"These stimuli are no longer listed, and so are banned: {some(sorted(gone))}.", "guidance"
            )
        if dropped := stimuli.parameters.keys() - listed.parameters.keys():
            self._warn(
                journal, f"The list lacks the columns {some(sorted(dropped))}. Their stored values are still used."
            )
        return {"guidance": to_json(guidance), "unlisted": before - back | gone}

    def _loop(
        self,
        start: m.Start,
        journal: Journal,
        experiment: Experiment,
        source: Source | None = None,
        server: RigServer | None = None,
    ) -> LiveLoop:
        allowance = (0 if start.paused else start.trials) if isinstance(start, m.StartDemo | m.StartReplay) else None
        run = self._stack.enter_context(closing(Run(journal, experiment, Notices(self._tell), allowance)))
        if isinstance(start, m.StartRig) and (start.goal, start.reference, start.level, start.in_turn) != (None,) * 4:
            run.steer(_goal_of(start, run.guidance, run.stimuli))
        return LiveLoop(start, self._origin, SourceFeed(run, source), self._tell, server)

    def _load(self, start: m.StartOpened | m.StartReplay) -> Recording:
        recording = load(start.path, progress=part(self._progress, 0, 0.3), **start.choices)
        recording = replace(recording, stimuli=describe(recording.stimuli, part(self._progress, 0.3, 0.6)))
        return replace(recording, settings=settings_for(recording, given(start.settings)))

    def _source(self, spec: str, stimuli: Stimuli) -> Source | None:
        from ....acquisition.sources import TtlSpec, check_spec, open_source

        if isinstance(parsed := check_spec(spec), TtlSpec) and parsed.codes and stimuli.space:
            raise InputError(
                "A space keeps making new stimuli, so TTL codes cannot name them. Use a trigger line and `played`."
            )
        return self._stack.enter_context(closing(open_source(spec, stimuli))) if parsed else None
