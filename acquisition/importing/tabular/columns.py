"""What the other columns of a table of trials say: exclusions, durations and conditions. None is dropped unnoticed."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping

import numpy as np

from ...conditions import MOST_CHARACTERS, MOST_CONDITIONS, MOST_LEVELS, Conditions
from ...errors import InputError, some
from ...tables.values import as_label, canonical, excludes, is_absent, name_key, truth

MARKS = {"excluded": "excluded", "exclude": "excluded", "random": "random"}
_COUNTER = re.compile(
    r"(trial|repeat|repetition|rep|block|run|sweep|cycle|presentation|row|stimulusblock)s?(n|no|nr|num|number|id|index)?"
    r"|index|order|.*this(rep|trial)?(n|index)"
)
_BOOKKEEPING = re.compile(
    r"notes?|comments?|remarks?|participant|subject|session|date|exp(name|start|version)|psychopyversion|framerate|.*ran"
)
_LOGGED = re.compile(
    r"(mouse|key)\w*\.(x|y|duration)|.+\.(keys|corr|rt|response|rating|history|started|stopped|time|(left|mid|right)Button|clicked_\w+"
    r"|numClicks|timesOn|timesOff)(_raw|_mean|_std)?"
    r"|.+\.(ACC|RESP|CRESP|RT|RTTime|OnsetDelay|DurationError)|(acc|correct|response|response_time)_\w+_response(_\d+)?"
)
"""What PsychoPy, E-Prime and OpenSesame log by themselves for each part of a trial."""
_MEASURED = re.compile(r"(baseline|spont(aneous)?)(count|rate|spikes|hz)?|(rt|reactiontime|latency)(s|ms)?")
_ANSWER = re.compile(
    r"(is|was|trial)?(correct|error|hit|miss|success|outcome|result|choice|answer|response|resp|accuracy|acc"
    r"|confidence|lick(ed|s)?|rewarded)"
)
"""The animal's answer. As a condition it would leave the model only the trials with one answer, such as the errors."""


def describing(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The columns that could be parameters of the stimuli."""
    return {
        name: column
        for name, column in columns.items()
        if name_key(name) not in (*MARKS, "durations") and excludes(name) is None
        if not _COUNTER.fullmatch(name_key(name)) and not _LOGGED.fullmatch(name)
    }


def trial_details(
    columns: Mapping[str, np.ndarray],
    stimulus: np.ndarray,
    where: Callable[[int], str],
    remarks: list[str],
    *,
    parameters: Collection[str] = (),
    conditions: Collection[str] = (),
) -> dict[str, np.ndarray]:
    """The fields of a `Schedule` that these columns give.

    `stimulus` is each row's id, and `where` names a row for a message. `parameters` are the columns that the stimuli
    already have, and `conditions` those that are known to be conditions.
    """
    details, levels, unused = {}, {}, dict[str, list[str]]()
    played, described = _coded(stimulus)[0], {name_key(name) for name in (*parameters, "file", "group")}
    for name, column in columns.items():
        key = name_key(name)
        if name in conditions:
            levels[name] = _coded(column)
        elif key in MARKS:
            details[MARKS[key]] = marked(column, name, where) | details.get(MARKS[key], False)
        elif (left_out := _left_out(name, column)) is not None:
            details["excluded"] = left_out | details.get("excluded", False)
            remarks += [f"Rows that the column {name} rules out were excluded: {left_out.sum()}."] * int(left_out.any())
        elif key == "durations" and column.dtype.kind in "fiu":
            if (wrong := (column < 0) | np.isinf(column)).any():
                raise InputError(f"{where(int(wrong.argmax()))}: {name} must be a positive number. Correct it.")
            details["duration_s"] = column.astype(float)
        else:
            codes, texts = _levels(column)
            if not any(texts) or (key in described and _follows(codes, played)):
                continue
            reason = _why_no_condition(name, codes, texts, played)
            if reason or len(levels) >= MOST_CONDITIONS or len(name) > MOST_CHARACTERS or not name.isprintable():
                unused.setdefault(reason or "cannot be conditions", []).append(name)
            else:
                levels[name] = codes, texts
    remarks += [f"These columns were not used, since they {reason}: {some(names)}." for reason, names in unused.items()]
    if levels:
        kinds, kind = np.unique(np.stack([codes for codes, _ in levels.values()], 1), axis=0, return_inverse=True)
        shared = [{name: levels[name][1][code] for name, code in zip(levels, row, strict=True)} for row in kinds]
        details["conditions"] = np.array([*map(Conditions.of, shared)], object)[kind.ravel()]
    return details


def marked(column: np.ndarray, name: str, where: Callable[[int], str]) -> np.ndarray:
    """A column of true and false. Any other mark is refused, so that a marked row is never taken as unmarked."""
    codes, cells = _coded(column)
    meanings = [truth(cell) for cell in cells]
    if None in meanings:
        odd = meanings.index(None)
        raise InputError(
            f"{where(int((codes == odd).argmax()))}: {name} is {cells[odd]!r}. "
            "Write 1 or true, and 0, false or nothing."
        )
    return np.array(meanings, bool)[codes]


def _left_out(name: str, column: np.ndarray) -> np.ndarray | None:
    """The rows that a column such as ``rejected`` or ``valid`` rules out. None for another column, or for all."""
    if (mark := excludes(name)) is None:
        return None
    codes, cells = _coded(column)
    meanings = [truth(cell) for cell in cells]
    return None if None in meanings or set(meanings) == {mark} else (np.array(meanings) == mark)[codes]


def _coded(column: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each row's position among a column's different cells, and those as text."""
    import pandas as pd

    codes, cells = pd.factorize(column, use_na_sentinel=False)
    return codes, [as_label(cell) for cell in cells]


def _levels(column: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """As `_coded`, with one spelling of each level: the commonest. Too many different cells are left as they are."""
    codes, cells = _coded(column)
    if len(cells) > 4 * MOST_LEVELS:
        return codes, cells
    keys = ["" if is_absent(cell) and cell.casefold() != "none" else canonical(cell).casefold() for cell in cells]
    spelling: dict[str, str] = {}
    for code, _ in Counter(codes.tolist()).most_common():
        spelling.setdefault(keys[code], keys[code] and cells[code])
    return np.array([list(spelling).index(key) for key in keys])[codes], list(spelling.values())


def _follows(codes: np.ndarray, played: np.ndarray) -> bool:
    """Whether a column is the same in every repeat of each stimulus."""
    return bool((codes == codes[np.unique(played, return_index=True)[1]][played]).all())


def _why_no_condition(name: str, codes: np.ndarray, texts: list[str], played: np.ndarray) -> str:
    key = name_key(name)
    if _LOGGED.fullmatch(name) or _ANSWER.fullmatch(key) or (_MEASURED.fullmatch(key) and len(texts) > 2):
        return "hold what was measured in a trial, and not what was set"
    if len(texts) == 1 and re.fullmatch(r"(stim(ulus)?)?dur(ation)?(ms|msec|sec)?", key):
        return "are not named duration_s, as a duration in seconds must be"
    if _counts_trials(key, codes, texts, played):
        return "only count trials, repeats or blocks"
    if _BOOKKEEPING.fullmatch(key) or not all(len(text) <= MOST_CHARACTERS and text.isprintable() for text in texts):
        return "are notes"
    if len(texts) > 1 and 2 * (played.max() + 1) <= len(played) and _follows(codes, played):
        return "describe the stimulus, and belong in the stimulus table"
    if len(texts) > min(MOST_LEVELS, max(2, len(codes) // 2)) or {"inf", "-inf"} & set(texts):
        return "have too many different values to be conditions"
    return ""


def _counts_trials(key: str, codes: np.ndarray, texts: list[str], played: np.ndarray) -> bool:
    named = bool(_COUNTER.fullmatch(key))
    if not all(text.isdecimal() and len(text) < 10 for text in texts):
        return named and len(texts) > MOST_LEVELS
    numbers = np.array([int(text) for text in texts])[codes]
    rising = bool(np.isin(np.diff(numbers), (0, 1)).all())
    order = np.argsort(played, kind="stable")
    steps = np.diff(numbers[order])[np.diff(played[order]) == 0]
    repeats = len(steps) > 0 and bool((steps == 1).all())
    if named:
        return rising or repeats or len(texts) != 2 or key not in ("block", "run")
    return len(texts) > 3 and (rising or repeats)
