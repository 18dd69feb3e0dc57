"""A study: recordings with their speakers, groups, tasks and ratings, and all that is computed from them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.errors import InputError, check_choice, some
from ...acquisition.files.saving import write_csv
from ...acquisition.progress import Progress, no_progress, part
from ...acquisition.tables.reading import check_filled, read_table
from ...acquisition.tables.values import is_number
from ..audio import Audio, open_audio, write_sound
from . import statistics
from .classification import PERMUTATIONS, check_permutations, classify
from .features import FEATURES
from .measuring import COLUMNS, DEFAULTS, Settings, measure
from .noise import TOLERANCES

if TYPE_CHECKING:
    import pandas as pd

LABELS = ("speaker", "group", "task")
MOST_GROUPS, MOST_SPEAKERS, MOST_RATINGS = 10, 1000, 200


@dataclass(frozen=True, eq=False)
class Study:
    """Recordings, and a table with a row for each: `speaker`, `group`, `task`, and any ratings."""

    recordings: tuple[Audio, ...]
    table: pd.DataFrame
    remarks: tuple[str, ...] = ()

    @property
    def ratings(self) -> list[str]:
        return [name for name in self.table if name not in LABELS]

    def measure(self, settings: Settings = DEFAULTS, progress: Progress = no_progress) -> pd.DataFrame:
        """Every segment's features, with its recording's labels and ratings."""
        import pandas as pd

        counts: list[int] = []
        segments = measure(self.recordings, settings, progress, lambda prosody: counts.append(len(prosody.edges_s) - 1))
        labels = self.table.iloc[np.repeat(np.arange(len(counts)), counts)].reset_index(drop=True)
        return pd.concat([segments, labels], axis=1)

    def write(self, folder: Path | str) -> Path:
        """Write the sounds and their table to a new folder, and return the table's path."""
        path, names = Path(folder, "study.csv"), [f"{Path(audio.name).stem}.wav" for audio in self.recordings]
        if any(Path(folder, name).exists() for name in (path.name, *names)):
            raise InputError(f"{folder} already holds a study. Choose a new folder.")
        for audio, name in zip(self.recordings, names, strict=True):
            write_sound(Path(folder, name), audio.read())
        write_csv(self.table.assign(file=names).reindex(columns=["file", *self.table]), path)
        return path


@dataclass(frozen=True, eq=False)
class Comparison:
    """The results of a study. `statistics` and `classification` describe the tables."""

    tables: dict[str, pd.DataFrame]
    """By name: segments, speakers, effects, pairs, correlations, ratings, variances and classification."""
    remarks: tuple[str, ...]

    @property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(self.tables["speakers"]["group"]))


def read_study(path: Path | str) -> Study:
    """Read a table with `file`, `speaker`, `group` and optionally `task`. Any other column of numbers is a rating.

    Files are found from the table's folder, and not yet read. Labels that differ only in case or spacing are the same.
    """
    import pandas as pd

    path = Path(path)
    table = read_table(path, required=("file", "speaker", "group"), text=("file", *LABELS))
    check_filled(table, [name for name in ("file", *LABELS) if name in table], path)
    labels = pd.DataFrame({name: _unified(table[name] if name in table else [""] * len(table)) for name in LABELS})
    others = [name for name in table if name not in ("file", *LABELS)]
    ratings = [name for name in others if table[name].dtype.kind == "f" and name not in COLUMNS][:MOST_RATINGS]
    for name in (name for name in others if table[name].dtype.kind != "f"):
        filled = table[name].astype(str).loc[lambda cells: cells != ""]
        odd = [line for line, cell in filled.items() if not is_number(cell)]
        if 0 < len(odd) <= len(filled) / 4:
            raise InputError(f"{path}, line {odd[0]}: the rating {name!r} is not a number. Correct or empty that cell.")
    _check_design(labels)
    files = [path.parent / name.replace("\\", "/") for name in table["file"]]
    if (twice := pd.Series([file.resolve() for file in files]).duplicated().to_numpy()).any():
        raise InputError(f"{path}, line {table.index[twice][0]}: that file is listed twice. Keep one of the rows.")
    unused = [name for name in others if name not in ratings]
    remarks = (f"Columns not used as ratings, which must hold only numbers: {some(unused)}.",) if unused else ()
    rated = labels.assign(**{name: table[name].to_numpy() for name in ratings})
    return Study(tuple(map(open_audio, files)), rated, remarks)


def compare_groups(
    study: Study | Path | str,
    settings: Settings = DEFAULTS,
    *,
    test: str = "auto",
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Comparison:
    """Measure a study's recordings, and run the analyses of the thesis's section 6.3 on them.

    Parameters
    ----------
    study : Study or path
        A study, or its table.
    settings : Settings
        How to measure.
    test : {"auto", "anova", "kruskal"}
        "auto" takes ranks where Shapiro-Wilk rejects normal residuals.
    permutations : int
        Shuffles of the groups, for the classifiers' chance level.
    seed : int
        Fixes all that is drawn at random.
    progress : callable
        Called with the share done, from 0 to 1, and a text. It cancels the work by raising.

    Returns
    -------
    Comparison
        Its tables, by name.
    """
    check_choice("test", test, statistics.TESTS)
    check_permutations(permutations)
    study = study if isinstance(study, Study) else read_study(study)
    segments = study.measure(settings, part(progress, 0, 0.8))
    empty, remarks = segments[list(FEATURES)].isna().to_numpy().all(1), list(study.remarks)
    usable = segments.loc[~empty]
    if empty.any():
        names = dict.fromkeys(Path(name).name for name in segments.loc[empty, "file"])
        remarks.append(f"Left out, since nothing could be measured: {some(names, 5)}.")
    _check_design(usable)
    speakers = statistics.speaker_means(usable, study.ratings)
    if statistics.within_speakers(speakers):
        remarks.append("Every speaker is in several groups, so groups are compared within speakers.")
    elif speakers["speaker"].duplicated().any():
        remarks.append("Some speakers are in several groups, but the tests take the groups as independent.")
    effects, pairs = statistics.group_tests(speakers, test)
    remarks += _noise_remarks(speakers)
    adjusted = statistics.without_noise(speakers)
    tables = {
        "segments": segments,
        "speakers": speakers,
        "effects": effects,
        "pairs": pairs,
        "correlations": statistics.feature_correlations(adjusted),
        "ratings": statistics.rating_correlations(adjusted, study.ratings),
        "variances": statistics.variances(statistics.without_noise(usable)),
        "classification": classify(usable, permutations, seed, part(progress, 0.8, 1)),
    }
    return Comparison(tables, tuple(remarks))


def _noise_remarks(speakers: pd.DataFrame) -> list[str]:
    usual_db = speakers.groupby("group", sort=False)["snr_db"].median()
    if usual_db.to_numpy().min() >= max(tolerance.safe_db for tolerance in TOLERANCES.values()) or np.ptp(usual_db) < 6:
        return []
    levels = ", ".join(f"{group} {snr_db:.0f} dB" for group, snr_db in usual_db.items())
    return [f"The groups differ in SNR ({levels}). The statistics control for that, which can hide a real difference."]


def _check_design(labels: pd.DataFrame) -> None:
    sizes = {str(group): len(set(rows["speaker"])) for group, rows in labels.groupby("group", sort=False)}
    if not 2 <= len(sizes) <= MOST_GROUPS:
        raise InputError(f"The table's groups with speech are: {some(sizes)}. Compare from 2 to {MOST_GROUPS} groups.")
    if small := [group for group, size in sizes.items() if size < 2]:
        raise InputError(
            f"These groups have speech from only one speaker: {some(small)}. Check the names, or add more."
        )
    if len(set(labels["speaker"])) > MOST_SPEAKERS:
        raise InputError(f"There are over {MOST_SPEAKERS:,} speakers. Compare fewer at a time.")


def _unified(labels: Iterable[str]) -> list[str]:
    first: dict[str, str] = {}
    return [first.setdefault(" ".join(label.casefold().split()), " ".join(label.split())) for label in labels]
