"""Putting an exception into words for another process to show."""

import traceback

from ...acquisition.errors import InputError


def explain(error: BaseException) -> tuple[str, str]:
    """A message for the user and, where the fault is ours rather than the input's, the traceback."""
    if isinstance(error, InputError):
        return str(error), ""
    return f"Unexpected {type(error).__name__}: {error}", "".join(traceback.format_exception(error))
