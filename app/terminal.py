"""Progress in a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..acquisition.progress import Progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Draw a bar on standard error, if that is a terminal. Ctrl+C cancels.

    Yields
    ------
    Progress
        To be called with the share that is done, from 0 to 1, and a line of text.
    """
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=1.0)
        yield lambda share, text: bar.update(task, completed=share, description=text)
