"""Appending rows to large arrays without copying them each time."""

import numpy as np


class SpareRows:
    """Room kept after the arrays that it made. Arrays already handed out never change."""

    def __init__(self) -> None:
        self._kept: dict[object, tuple[np.ndarray, np.ndarray]] = {}

    def joined(self, key: object, rows: np.ndarray, more: np.ndarray) -> np.ndarray:
        """`rows` followed by `more`. Only `more` is copied if `rows` is what the last call with this `key` gave."""
        count = len(rows) + len(more)
        room, last = self._kept.pop(key, (rows, None))
        if last is not rows or len(room) < count:
            room = np.empty((count + count // 4 + 16, *rows.shape[1:]), rows.dtype)
            room[: len(rows)] = rows
        room[len(rows) : count] = more
        self._kept[key] = room, (whole := room[:count])
        return whole
