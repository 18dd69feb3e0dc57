"""What happened during the recording: the guidance log, exclusions and notes."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ....acquisition.files.saving import write_csv
from ....acquisition.journal.log import LogEntry
from ....acquisition.sites import sites_in
from ....analysis import Experiment
from ....analysis.drift import find_flags, trial_rates
from ....analysis.probe import find_shifts
from ....analysis.snapshot import CellScores
from ...wording import counted, stretches
from ..document import MOST_ROWS, Block, Column, Paragraph, Section, Table
from .scores import median_of

_MOST_FLAGS = 50


def guidance_section(experiment: Experiment, cells: Sequence[CellScores]) -> Section:
    """What was suggested and why, with the changes of goal."""
    suggested = [entry for entry in experiment.log if entry.kind == "suggested"]
    random, blocks = sum(trial.random for trial in experiment.trials), list[Block]()
    if not suggested:
        blocks.append(Paragraph("No suggestions are on record, so there is no guidance log."))
    else:
        trials = counted(len(experiment.trials), "trial")
        text = f"{counted(len(suggested), 'suggestion')} and {trials}, of which {random:,} were marked random choices."
        if (ratio := median_of(cells, "guided_over_random")) is not None:
            text += f" For the median cell, guided trials evoked {ratio:.2f} times the response of the random ones."
        blocks.append(Paragraph(f"{text} The whole log is in log.csv."))
    blocks += _entries([entry for entry in experiment.log if entry.kind == "guidance"], "Changes of guidance")
    blocks += _entries(suggested, "Suggestions and their reasons", folded=True)
    return Section("guidance", "Guidance", blocks)


def notes_section(experiment: Experiment) -> Section:
    """Everything that was left out, noted or repaired."""
    units = [unit for unit in experiment.units if unit in experiment.excluded_units]
    left_out = [f"Excluded cells: {', '.join(units)}."] * bool(units)
    if trials := experiment.excluded_trials:
        left_out.append(f"Excluded trials, counted from 1: {', '.join(stretches(trials))} ({len(trials):,} in all).")
    blocks: list[Block] = [Paragraph(text) for text in left_out or ["No cell and no trial was excluded."]]
    blocks.append(Paragraph("\n".join(_stability(experiment)), lead="Stability"))
    if experiment.remarks:
        blocks.append(Paragraph("\n".join(experiment.remarks), lead="Remarks on reading the data"))
    notes = [entry for entry in experiment.log if entry.kind == "note"]
    events = [entry for entry in experiment.log if entry.kind not in ("note", "guidance", "suggested", "played")]
    blocks += _entries(notes, "Notes") or [Paragraph("No notes were taken.", lead="Notes")]
    return Section("notes", "Exclusions and notes", blocks + _entries(events, "Events"))


def _stability(experiment: Experiment) -> list[str]:
    """The shifts of probes, and then the cells that drifted or were lost by themselves."""
    rates, excluded = trial_rates(experiment), experiment.excluded_trials
    flags = {
        unit: flag
        for unit, flag in find_flags(rates, excluded).items()
        if flag.kind != "unrecorded" and unit not in experiment.excluded_units
    }
    shifts = find_shifts(rates, flags, sites_in(experiment.unit_labels), excluded)
    shifted = {unit for shift in shifts for unit in shift.units}
    lines = [shift.text for shift in shifts] + [flags[unit].warning(unit) for unit in flags if unit not in shifted]
    more = [f"And {len(lines) - _MOST_FLAGS:,} more cells."] * (len(lines) > _MOST_FLAGS)
    return lines[:_MOST_FLAGS] + more or ["No cell was flagged for drift or loss."]


def write_log(log: Sequence[LogEntry], path: Path) -> None:
    """Every line, with its time in ISO 8601."""
    table = pd.DataFrame(log, columns=pd.Index(LogEntry._fields))
    write_csv(table.assign(time=[_clock(entry, "%Y-%m-%dT%H:%M:%S%z") for entry in log]), path)


def _entries(entries: Sequence[LogEntry], caption: str, folded: bool = False) -> list[Block]:
    if len(entries) > MOST_ROWS:
        entries, caption = entries[:MOST_ROWS], f"{caption} (of {len(entries):,}; the rest are in log.csv)"
    columns = [
        Column("Time", [_clock(entry, "%Y-%m-%d %H:%M:%S") for entry in entries]),
        Column.of_numbers("Trials", [entry.trials for entry in entries], ",.0f", "How many had been stored by then."),
    ]
    if caption.startswith("Events"):
        columns.append(Column("Kind", [entry.kind for entry in entries]))
    if any(entry.stimulus for entry in entries):
        columns.append(Column("Stimulus", [entry.stimulus for entry in entries]))
    return [Table([*columns, Column("What", [entry.text for entry in entries])], caption, folded)] if entries else []


def _clock(entry: LogEntry, form: str) -> str:
    return time.strftime(form, time.localtime(entry.time))
