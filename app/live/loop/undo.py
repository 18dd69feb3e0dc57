"""Undo and redo."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ....acquisition.errors import InputError

LONGEST = 100


class Change(NamedTuple):
    """Something the user did, as JSON that does it and JSON that takes it back."""

    label: str
    forward: dict[str, Any]
    backward: dict[str, Any]


@dataclass(frozen=True)
class History:
    """Changes done and undone. It is immutable, so that it moves on only once the change is on disk."""

    done: tuple[Change, ...] = ()
    undone: tuple[Change, ...] = ()

    @classmethod
    def from_json(cls, stored: list[list[Any]]) -> "History":
        return cls(*(tuple(Change(*change) for change in side) for side in stored))

    def to_json(self) -> list[tuple[Change, ...]]:
        return [self.done, self.undone]

    @property
    def undo_label(self) -> str:
        return self.done[-1].label if self.done else ""

    @property
    def redo_label(self) -> str:
        return self.undone[-1].label if self.undone else ""

    def after(self, change: Change) -> "History":
        return History((*self.done, change)[-LONGEST:])

    def undo(self) -> tuple[Change, "History"]:
        """The change to take back, and the history once it has been."""
        if not self.done:
            raise InputError("There is nothing to undo.")
        return self.done[-1], History(self.done[:-1], (*self.undone, self.done[-1]))

    def redo(self) -> tuple[Change, "History"]:
        """The change to make again, and the history once it has been."""
        if not self.undone:
            raise InputError("There is nothing to redo.")
        return self.undone[-1], History((*self.done, self.undone[-1]), self.undone[:-1])
