"""``isoresponse inspect``."""

import json
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from ...acquisition import Recording, inspect, save_choices
from ...acquisition.errors import some
from ...acquisition.importing.channels import summary
from ...acquisition.inspection import Inspection, conditions_found, population_psth
from ...acquisition.loading import choices_for
from .options import Source, with_import_options

_WIDTH = 110
_SHADES = ".:-=+*#%@"


@with_import_options
def command(
    path: Source,
    as_json: Annotated[bool, typer.Option("--json", help="Print the counts as JSON.")] = False,
    save: Annotated[
        Path | None, typer.Option("--save-choices", metavar="FILE", help="Save the import choices, for --choices.")
    ] = None,
    *,
    choices: dict[str, Any],
) -> None:
    """List the units, events, trials and stimuli in a file. With import choices, preview the trials that they make."""
    found = inspect(path, **choices)
    if save:
        if found.problem:
            raise found.problem
        save_choices(choices_for(path, choices), path, save)
    if as_json:
        typer.echo(json.dumps(found.counts()))
    else:
        for line in _lines(found, path):
            indent = " " * (len(line) - len(line.lstrip()) + 2)
            _show(textwrap.fill(line, _WIDTH, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False))
    for remark in (*found.remarks, *([f"No trials were made. {found.problem}"] if as_json and found.problem else [])):
        _show(f"Note: {remark}", err=as_json)


def _show(text: str, err: bool = False) -> None:
    """Print text from a file without the control characters that would steer the terminal."""
    typer.echo("".join(c if c.isprintable() or c == "\n" else " " for c in text), err=err)


def _lines(found: Inspection, path: Path) -> Iterator[str]:
    yield f"{path}: {found.format}" + (f", in {found.parts} parts" if found.parts > 1 else "")
    if found.arrays:
        yield "  " + some([f"{name} ({shape})".replace(" ", "\u00a0") for name, shape in found.arrays.items()], 20)
    timed = not (found.recording and found.recording.trials and found.recording.trials[0].spikes is None)
    qualities = Counter(filter(None, (found.quality.get(unit) for unit in found.units)))
    labelled = f" ({some([f'{count} {name}' for name, count in qualities.most_common()])})" if qualities else ""
    yield ""
    yield f"Units: {len(found.units)}{labelled}" + (f", with {sum(found.units.values())} spikes" if timed else "")
    if found.units:
        yield "  " + ", ".join((f"{u}: {n}" if timed else u).replace(" ", "\u00a0") for u, n in found.units.items())
    if found.events or not found.recording:
        yield ""
        yield "Events:" if found.events else "Events: none"
    for name, events in found.events.items():
        head, *columns = summary(events)
        yield f"  {name}: {head}"
        yield from (f"    {line}" for line in columns)
        if views := [f"{view} ({len(onsets)})" for view, onsets in events.views.items() if len(onsets)]:
            yield f"    as onsets, after '{name}:': {some(views, 8)}"
    yield ""
    yield from _trial_lines(found.recording) if found.recording else [f"Trials: not known. {found.problem}"]


def _trial_lines(recording: Recording) -> Iterator[str]:
    played = Counter(trial.stimulus for trial in recording.trials)
    repeats = sorted({min(played.values(), default=0), max(played.values(), default=0)})
    yield f"Stimuli: {len(recording.stimuli)} ({recording.stimuli.kind}), of which {len(played)} were played"
    yield f"Trials: {len(recording.trials)}, with {' to '.join(map(str, repeats))} of each played stimulus"
    if played:
        yield "  " + some([f"{name}: {played[name]}" for name in recording.stimuli.ids if played[name]])
    yield from conditions_found(recording)
    if recording.trials and recording.trials[0].spikes is not None:
        edges_s, rates = population_psth(recording)
        if np.nan_to_num(rates).any():
            low, high = np.nanmin(rates), np.nanmax(rates)
            levels = (rates - low) / (high - low or 1) * (len(_SHADES) - 1)
            shades = ["?" if np.isnan(level) else _SHADES[round(level)] for level in levels]
            shades.insert(int(np.abs(edges_s).argmin()), "|")
            span = f"{edges_s[0]:.3g} to {edges_s[-1]:.3g} s from onset (|)"
            yield f"Population PSTH, {span}, {low:.3g} (.) to {high:.3g} (@) spikes/s:"
            yield "  " + "".join(shades)
