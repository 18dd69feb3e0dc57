"""Counts and lists in words."""

from collections.abc import Iterable, Sequence


def counted(count: int, singular: str, many: str = "") -> str:
    """As in "1 cell" or "1,200 cells"."""
    return f"{count:,} {singular if count == 1 else many or singular + 's'}"


def listed(names: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def stretches(positions: Iterable[int]) -> list[str]:
    """Positions as people count them: 0, 1, 2 and 6 give ["1–3", "7"]."""
    present = set(positions)
    firsts, lasts = (sorted(position + 1 for position in present if position + side not in present) for side in (-1, 1))
    return [str(first) if first == last else f"{first}–{last}" for first, last in zip(firsts, lasts, strict=True)]


def number(value: float, form: str) -> str:
    """A formatted number, with a true minus sign. Thousands are written out: 10080, and not 1.008e+04."""
    text = f"{value:z{form}}"
    if "e+" in text and abs(value) < 1e9:
        text = f"{value:.0f}"
    return "−" + text[1:] if text.startswith("-") else text
