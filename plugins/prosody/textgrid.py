"""Turns in Praat's TextGrid format, so that they can be checked and corrected there too."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.files.saving import atomic
from .activity import INTERVIEWER, SILENCE, SUBJECT, Turn, tidied
from .features import gaps, utterances

TURNS_TIER, COUNTED_TIER = "turns", "counted"
MOST_BYTES = 50_000_000
_TOKEN = re.compile(r'"((?:[^"]|"")*+)"|(?<!\S)(-?\d++(?:\.\d*+)?(?:[eE][-+]?\d++)?)(?!\S)|!.*')


class Tier(NamedTuple):
    kind: str
    name: str
    marks: list[tuple]
    """(start, stop, text) for intervals, or (time, text) for points."""


def write_textgrid(path: Path | str, turns: Sequence[Turn], duration_s: float) -> None:
    """Write the tiers `turns`, which can be edited, and `counted`, with the utterances and gaps that follow from it.

    Any other tiers in a file that is already there are kept.
    """
    counted = [(*span, "utterance") for span in utterances(turns)] + [(*span, "gap") for span in gaps(turns)]
    tiers = [_intervals(TURNS_TIER, turns, duration_s), _intervals(COUNTED_TIER, sorted(counted), duration_s)]
    tiers += added_tiers(path)
    extent = ["xmin = 0", f"xmax = {_written(duration_s)}"]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *extent, "tiers? <exists>"]
    lines += [f"size = {len(tiers)}", "item []:"]
    for number, (kind, name, marks) in enumerate(tiers, 1):
        items, fields = (
            ("intervals", ("xmin", "xmax", "text")) if kind == "IntervalTier" else ("points", ("number", "mark"))
        )
        body = [f"class = {_written(kind)}", f"name = {_written(name)}", *extent, f"{items}: size = {len(marks)}"]
        for place, mark in enumerate(marks, 1):
            body += [f"{items} [{place}]:", *(f"    {k} = {_written(v)}" for k, v in zip(fields, mark, strict=True))]
        lines += [f"    item [{number}]:", *(f"        {line}" for line in body)]
    with atomic(path) as draft:
        draft.write_text("\n".join(lines) + "\n", "utf-8")


def read_turns(path: Path | str, duration_s: float) -> list[Turn]:
    """The intervals labelled `subject` or `interviewer` in the tier `turns`, for a recording of this duration."""
    stated_s, tiers = _read(Path(path))
    if abs(stated_s - duration_s) > 0.1:
        raise InputError(
            f"{path} is for a recording of {stated_s:g} s, and this one has {duration_s:g} s. Remove or rename it."
        )
    tier = next((found for found in tiers if found.kind == "IntervalTier" and _plain(found.name) == TURNS_TIER), None)
    if tier is None:
        raise InputError(f"{path} has no interval tier named {TURNS_TIER!r}. Give the speakers' tier that name.")
    turns = [Turn(max(start, 0), min(stop, duration_s), _plain(text)) for start, stop, text in tier.marks]
    if odd := [turn for turn in turns if turn.who not in (SUBJECT, INTERVIEWER, SILENCE, "")]:
        raise InputError(
            f"{path} has the label {odd[0].who[:40]!r} at {odd[0].start_s:g} s. Use {SUBJECT}, {INTERVIEWER} or none."
        )
    return tidied(turn for turn in turns if turn.who in (SUBJECT, INTERVIEWER))


def is_ours(path: Path | str) -> bool:
    """Whether `write_textgrid` made a file. The tier `counted` is the sign, as it outlasts saving in Praat."""
    return any(tier.name == COUNTED_TIER for tier in _read(Path(path))[1])


def added_tiers(path: Path | str) -> list[Tier]:
    """The tiers that the user added to a file, if there is one."""
    tiers = _read(Path(path))[1] if Path(path).exists() else []
    return [tier for tier in tiers if _plain(tier.name) not in (TURNS_TIER, COUNTED_TIER)]


def _read(path: Path) -> tuple[float, list[Tier]]:
    """Praat's long and short text formats both come down to the same quoted texts and bare numbers."""

    def text() -> str:
        return next(tokens)[1].replace('""', '"')

    def number() -> float:
        if not np.isfinite(value := float(next(tokens)[2])):
            raise ValueError(value)
        return value

    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is larger than {MOST_BYTES // 10**6} MB. Remove some of its tiers.")
        raw = path.read_bytes()
        # Praat itself saves UTF-16 as soon as any label leaves ASCII.
        content = raw.decode("utf-16" if raw.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE)) else "utf-8-sig")
        tokens: Iterator[re.Match] = (token for token in _TOKEN.finditer(content) if token.lastindex)
        if not text().startswith("ooTextFile") or text() != "TextGrid":
            raise ValueError
        _, duration_s, count, tiers = number(), number(), number(), []
        for _ in range(int(count)):
            kind, name, _, _, size = text(), text(), number(), number(), number()
            times = {"IntervalTier": 2, "TextTier": 1}[kind]
            tiers.append(Tier(kind, name, [(*[number() for _ in range(times)], text()) for _ in range(int(size))]))
        return duration_s, tiers
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the name and the folder.") from error
    except (AttributeError, KeyError, StopIteration, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a whole TextGrid. In Praat, save it again as a text file.") from error


def _intervals(name: str, labelled: Sequence[tuple], duration_s: float) -> Tier:
    marks, reached = [], 0.0
    for start, stop, text in [*labelled, (duration_s, duration_s, "")]:
        marks += [(reached, start, ""), (start, stop, text)]
        reached = stop
    return Tier("IntervalTier", name, [mark for mark in marks if mark[1] > mark[0]])


def _written(value: float | str) -> str:
    return '"{}"'.format(value.replace('"', '""')) if isinstance(value, str) else repr(float(value))


def _plain(text: str) -> str:
    return text.strip().casefold()
