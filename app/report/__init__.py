"""The report of an experiment."""

from pathlib import Path
from typing import Any

from ...acquisition.progress import Progress, no_progress
from ...acquisition.saving import write_csv
from ...analysis import Experiment, assess, scores_table
from .folder import ResultFolder


def write_report(experiment: Experiment, folder: Path | str, progress: Progress = no_progress, **parts: Any) -> Path:
    """Write cells.csv and a page with the same table."""
    with ResultFolder(folder, "report").writing(["report.html", "cells.csv"]) as draft:
        table = scores_table(assess(experiment, progress=progress))
        write_csv(table, draft / "cells.csv")
        (draft / "report.html").write_text(f'<meta charset="utf-8">{table.to_html(index=False)}', "utf-8")
    return Path(folder, "report.html")
