"""Putting an exception into words for the user."""

import traceback

from ..acquisition.errors import InputError


def explain(error: BaseException) -> tuple[str, str]:
    """A message for the user and, where the fault is ours rather than the input's, the traceback."""
    if isinstance(error, InputError):
        return str(error), ""
    text = f"Something went wrong in isoresponse ({type(error).__name__}: {error})."
    return text, "".join(traceback.format_exception(error))
