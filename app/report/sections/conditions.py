"""What each condition did to the cells."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from ....analysis.evaluation.conditions import ConditionEffect
from ....analysis.evaluation.verdicts import MOST_Q, q_values
from ...wording import counted, listed
from ..document import Block, Column, Paragraph, Section, Table

FILE = "conditions.csv"
_MOST_UNFOLDED = 60


def conditions_section(effects: Sequence[ConditionEffect], reference: Mapping[str, str]) -> Section:
    """A sentence and a table for each level of each condition. `reference` gives each condition's reference level."""
    levels: dict[tuple[str, str], list[ConditionEffect]] = defaultdict(list)
    for effect in effects:
        levels[effect.condition, effect.level].append(effect)
    references = listed([f"{name} at {level}" for name, level in reference.items()])
    text = (
        f"The rest of this report is of the trials with {references}. Here the other levels are compared with those, "
        "stimulus by stimulus. A gain is the factor on the whole response; a change of shape is any change beyond it."
    )
    blocks: list[Block] = [Paragraph(text)]
    for (condition, level), cells in levels.items():
        blocks.append(Paragraph(_finding(cells), lead=f"{condition}: {level} against {reference[condition]}"))
        if warning := next((cell.note.partition(". ")[0].rstrip(".") for cell in cells if cell.confounded), ""):
            blocks.append(Paragraph(f"{warning}. Interleave its levels to tell the two apart.", "warning"))
        blocks.append(Table(_columns(cells), "Each cell", folded=len(cells) > _MOST_UNFOLDED))
    return Section("conditions", "Conditions", blocks)


def _finding(cells: Sequence[ConditionEffect]) -> str:
    gains = [(cell.gain, cell.gain_low, cell.gain_high) for cell in cells if cell.gain is not None]
    if not gains:
        return f"No gain could be measured. {cells[0].note}"
    gain, low, high = np.array(gains, float).T
    text = (
        f"The median gain of {counted(len(gain), 'cell')} is {np.median(gain):.2f}. Its 95% interval lies below 1 in "
        f"{(high < 1).sum():,} of them, and above 1 in {(low > 1).sum():,}."
    )
    shapes = np.array([cell.shape_p for cell in cells if cell.shape_p is not None])
    if not len(shapes):
        return f"{text} A change of shape could not be tested."
    changed = counted(int((q_values(shapes) <= MOST_Q).sum()), "cell")
    return f"{text} The shape of the tuning changed in {changed}, at a false discovery rate of {MOST_Q:.0%}."


def _columns(cells: Sequence[ConditionEffect]) -> list[Column]:
    numbers = [
        ("gain", "Gain", ".2f", "The response at this level over that at the reference level."),
        ("gain_low", "From", ".2f", "The lower end of the gain's 95% interval."),
        ("gain_high", "To", ".2f", "The upper end of the gain's 95% interval."),
        ("shape_p", "Change of shape (p)", ".2g", "For a change beyond gain; not corrected for the number of cells."),
    ]
    columns = [Column("Unit", [cell.unit for cell in cells])]
    for name, title, form, explanation in numbers:
        columns.append(Column.of_numbers(title, [getattr(cell, name) for cell in cells], form, explanation))
    return columns
