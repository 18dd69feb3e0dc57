"""The TextGrid beside a recording in which its corrected turns are kept."""

from collections.abc import Sequence
from pathlib import Path

from ...acquisition.errors import InputError
from .activity import Turn
from .textgrid import added_tiers, is_ours, read_turns, write_textgrid

TURNS_ENDING = ".turns.TextGrid"
"""Turns saved under a recording's name with this ending, beside it, are used in place of the automatic ones."""


class TurnsFile:
    """Remembers the turns that it last read or wrote, and replaces no others."""

    def __init__(self, recording: Path, duration_s: float) -> None:
        self.path, self._duration_s = recording.with_suffix(TURNS_ENDING), duration_s
        self.turns = self._read()
        """None if there is no file."""

    def write(self, turns: Sequence[Turn]) -> None:
        """Keep these turns, and any tiers that the user added."""
        self._check_replaceable()
        try:
            write_textgrid(self.path, turns, self._duration_s)
        except InputError as error:
            raise self._unwritable(error.__cause__ or error) from error
        self.turns = self._read()

    def clear(self, automatic: Sequence[Turn]) -> None:
        """Remove the file. One with tiers of the user's stays, and takes the `automatic` turns."""
        self._check_replaceable()
        if added_tiers(self.path):
            self.write(automatic)
        elif self.turns is not None:
            try:
                self.path.unlink(missing_ok=True)
            except OSError as error:
                raise self._unwritable(error) from error
            self.turns = None

    def changed(self) -> bool:
        """Whether another program has since put other turns there."""
        return self._read() not in (None, self.turns)

    def _read(self) -> list[Turn] | None:
        return read_turns(self.path, self._duration_s) if self.path.exists() else None

    def _check_replaceable(self) -> None:
        if not self.path.exists():
            return
        if not is_ours(self.path):
            raise InputError(
                f"{self.path} was not made by isoresponse, so it is left as it is. Correct it in Praat, or rename it."
            )
        if self.changed():
            raise InputError(f"{self.path} was changed in another program. Choose the recording again to read it.")

    def _unwritable(self, error: BaseException) -> InputError:
        cause = getattr(error, "strerror", None) or error
        return InputError(f"Cannot change {self.path}: {cause}. Copy the recording to a folder that you can write to.")
