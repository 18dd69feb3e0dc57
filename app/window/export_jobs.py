"""What the menus run on a copy of the experiment, in another process. No Qt."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ... import acquisition, analysis
from ...acquisition.errors import InputError
from ...acquisition.exporting import export_nwb
from ...acquisition.files.saving import atomic, write_csv
from ...acquisition.progress import Progress, part
from ...acquisition.trials import Span
from ...analysis.snapshot import CellSnapshot

_SAVED_MARGIN_S = 1.0
"""Beyond what the raster shows, so that the window can still be moved."""


def write_scores(experiment: analysis.Experiment, path: Path, progress: Progress) -> None:
    """Score every cell on all trials so far, and write the table that a report has as cells.csv."""
    from ..report.sections.findings import Findings

    scores = analysis.assess(experiment, progress=part(progress, 0, 0.9))
    tunings = analysis.cell_tunings(experiment, scores=scores, progress=part(progress, 0.9, 1))
    write_csv(Findings(experiment, scores, tunings).frame, path)


def save_work(experiment: analysis.Experiment, path: Path, progress: Progress) -> None:
    """Write an experiment file, in place of the one that the last saving wrote."""
    from ..report.outputs.provenance import write_copy

    with atomic(path) as draft, TemporaryDirectory(dir=path.parent, prefix=".saving-") as folder:
        write_copy(experiment, Path(folder, path.name), progress, _SAVED_MARGIN_S)
        Path(folder, path.name).replace(draft)


def write_tables(experiment: analysis.Experiment, folder: Path, progress: Progress) -> None:
    """Write the trials in the table format, into a new or empty folder."""
    acquisition.export(experiment.recording(), folder, progress=progress)


def write_nwb(experiment: analysis.Experiment, path: Path, progress: Progress) -> None:
    """Write the trials as NWB, in place of a file that the user agreed to replace."""
    export_nwb(experiment.recording(), path, overwrite=True, progress=progress)


def snapshots(experiment: analysis.Experiment, units: Sequence[str], progress: Progress) -> dict[str, CellSnapshot]:
    """A quick snapshot of each of some cells."""
    return {unit: experiment.snapshot(unit, quick=True) for unit in units}


def proposed_window(experiment: analysis.Experiment, progress: Progress) -> Span:
    """The span in which the cells' rates depart from their baseline."""
    if experiment.rows.segmented:
        raise InputError("Where sounds are cut into segments, the window is counted from each segment. Type one in.")
    trials = [trial for place, trial in enumerate(experiment.trials) if place not in experiment.excluded_trials]
    if window := analysis.propose_window(trials):
        return window
    raise InputError("The rates do not clearly depart from their baseline, so there is no window to propose.")
