"""Onsets from TTL lines, and the stimuli that numeric codes stand for."""

from collections.abc import Sequence

from ..errors import InputError

SETTLE_S = 0.002
"""Lines that change within this time change together: the bits of one word, or a contact that bounces."""


def code_book(ids: Sequence[str], by: str | None, lines: range | None = None) -> dict[int, str]:
    """The stimulus for each code, which is its row from 1, or its id. The codes must fit on `lines`, if given."""
    by_row = dict(enumerate(ids, 1))
    by_id = {int(name): name for name in ids if name.isdecimal() and len(name) < 20}
    if by is None and len(by_id) == len(ids) and by_id != by_row:
        raise InputError(
            "The stimuli's ids are numbers that differ from their rows, so a code could mean either. "
            "Add by=id or by=row to the source."
        )
    if by == "id" and (len(by_id) < len(ids) or (lines and 0 in by_id)):
        raise InputError("With by=id, each stimulus's id must be a whole number of its own, from 1. Use by=row.")
    book = by_id if by == "id" else by_row
    if lines and (needed := max(book, default=0).bit_length()) > len(lines):
        raise InputError(f"Codes up to {max(book)} need {needed} TTL lines; the source gives {len(lines)}. Add more.")
    return book


def word_of(trigger: int | None, lines: range | None, code: int | None) -> int:
    """The state of all lines, counted from 1, while a stimulus begins."""
    return (1 << trigger - 1 if trigger else 0) | (code << lines[0] - 1 if lines and code else 0)


class TtlDecoder:
    """Finds onsets in one device's TTL events: rising edges of `trigger`, or without one, each new code but 0."""

    def __init__(self, trigger: int | None, lines: range | None) -> None:
        self._trigger, self._lines = trigger, lines
        self._code = self._settled_code = 0
        self._changed_s: float | None = None
        self.fell_s = -float("inf")
        """When the trigger last fell."""
        self._began_s = -float("inf")
        self._onsets: list[tuple[float, int | None]] = []

    def event(self, time_s: float, line: int, high: bool, word: int) -> None:
        """Take one change of one line, counted from 1, with the word as it stood then."""
        self._settle(time_s)
        if self._lines:
            self._code = word >> (self._lines[0] - 1) & (1 << len(self._lines)) - 1
        if line == self._trigger and not high:
            self.fell_s = time_s
        begins = line == self._trigger and high if self._trigger else line in (self._lines or ())
        if begins and time_s > self._began_s + SETTLE_S:
            self._changed_s = self._began_s = time_s

    def onsets(self, until_s: float) -> list[tuple[float, int | None]]:
        """The times and codes of the new onsets, given that every event before `until_s` has been taken."""
        self._settle(until_s)
        found, self._onsets = self._onsets, []
        return found

    def forget(self) -> None:
        """Events were lost, so the last code may have ended unseen."""
        self._settled_code = 0

    def _settle(self, now_s: float) -> None:
        # A strobe's code is read on its own sample: the lines may already be falling a moment later.
        wait_s = SETTLE_S / 10 if self._trigger and self._lines else SETTLE_S
        if self._changed_s is None or now_s <= self._changed_s + wait_s:
            return
        if self._trigger or self._code not in (0, self._settled_code):
            self._onsets.append((self._changed_s, self._code if self._lines else None))
        self._changed_s, self._settled_code = None, self._code
