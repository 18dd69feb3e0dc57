"""The outcome of a comparison: plain tables, which can be pickled, written, drawn or put in a report."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ...acquisition.files.result_folder import ResultFolder
from ...acquisition.files.saving import write_csv
from .plan import Plan

if TYPE_CHECKING:
    import pandas as pd

ALL_CELLS = "all cells"


@dataclass(frozen=True, eq=False)
class Comparison:
    """`tables` always has "methods" and "summary", and the others if they have rows. See docs/reference/methods.md."""

    name: str
    """The recording's."""
    trials: int
    """How many it rests on."""
    plan: Plan
    """With the distance and the units that were used."""
    tables: Mapping[str, pd.DataFrame]
    cell_groups: Mapping[str, str]
    """The text of the label that groups the cells, by unit."""
    notes: tuple[str, ...]
    """What was subsampled, dropped or could not be measured, in words for the user."""

    OWNER: ClassVar[str] = "compare"
    """Of its files in a `ResultFolder`."""

    def write(self, folder: Path | str) -> None:
        """Write methods.csv, each other table as methods-NAME.csv, and methods-notes.txt.

        They take the place of an earlier comparison's files. Any other file in the way raises `InputError`.

        Parameters
        ----------
        folder : path
            Where to write.
        """
        with ResultFolder(folder, self.OWNER).writing() as draft:
            self.draft(draft)

    def draft(self, draft: Path) -> None:
        """Put those files in the empty folder that `ResultFolder.writing` gave, where more can join them."""
        for name, table in self.tables.items():
            write_csv(table, draft / ("methods.csv" if name == "methods" else f"methods-{name}.csv"))
        (draft / "methods-notes.txt").write_text("".join(f"{note}\n" for note in self.notes), "utf-8")


def summary(methods: pd.DataFrame, cell_groups: Mapping[str, str]) -> pd.DataFrame:
    """The thesis's table 3.1: the mean and standard deviation over all cells, and over each group of them."""
    import pandas as pd

    labelled = methods.assign(cell_group=methods["unit"].map(lambda unit: cell_groups.get(unit, "")))
    both = pd.concat([methods.assign(cell_group=ALL_CELLS), labelled[labelled["cell_group"] != ""]])
    grouped = both.groupby(["protocol", "cell_group", "method"], sort=False)
    table: Any = grouped.mean(numeric_only=True)
    for score in ("pair_score", "row_score"):
        table.insert(list(table.columns).index(score) + 1, f"{score}_sd", grouped[score].std())
    table.insert(0, "cells", grouped["row_score"].count())
    table["features"] = grouped["features"].first()
    return table.reset_index()
