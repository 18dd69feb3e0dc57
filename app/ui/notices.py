"""The one place where errors, warnings and news reach the user."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from .. import faults

Tone = Literal["good", "warning", "bad"]


@dataclass(frozen=True)
class Notice:
    """Something to tell the user."""

    text: str
    tone: Tone = "good"
    details: str = ""


listeners: list[Callable[[Notice], None]] = []
"""Called in whichever thread the notice arises."""


def tell(text: str, tone: Tone = "good", details: str = "") -> None:
    """Show a line in the window's banner and keep it among its messages. Safe from any thread.

    Parameters
    ----------
    text : str
    tone : {"good", "warning", "bad"}
    details : str
        Kept under Help > Messages, such as a traceback.
    """
    if not listeners and tone != "good":
        logging.getLogger("isoresponse").warning("%s\n%s", text, details)
    for listener in listeners:
        listener(Notice(text, tone, details))


def explain(error: BaseException) -> Notice:
    """Bad input in its own words, and any other error as a fault, with its traceback."""
    text, details = faults.explain(error)
    return Notice(text, "bad", details)


def report(error: BaseException) -> None:
    """Tell the user of an error. One that escapes from a slot arrives here by itself."""
    notice = explain(error)
    tell(notice.text, notice.tone, notice.details)
