"""What a plugin adds to the report, as plain data that can be sent to the process that writes it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from ..charts import Chart


@dataclass(frozen=True, eq=False)
class ReportSection:
    """A heading, then paragraphs, figures and tables. All text is plain, and is never taken for markup.

    Parameters
    ----------
    title : str
    paragraphs : sequence of str
    charts : mapping of str to Chart
        By caption.
    tables : mapping of str to pandas.DataFrame
        By caption.
    """

    title: str
    paragraphs: Sequence[str] = ()
    charts: Mapping[str, Chart] = field(default_factory=dict)
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
