"""From the codes and texts in a file to stimulus ids."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from ..choices import NeedsChoices
from ..errors import InputError, some
from ..stimuli import Stimuli
from ..tables.values import as_label, name_key, natural_key
from .channels import labels_of

_ARBITRARY = ("code", "word", "text", "label", "value", "stimulus", "dio")
"""Columns whose numbers are names, not amounts."""
_CATEGORIES = ("category", "class", "type", "kind", "condition", "code", "name", "stimid", "stimulusid")
"""How the names of columns end whose numbers stand for categories."""
_ENDING = re.compile(r"\.[a-z][a-z0-9]{1,3}$")


def identify_stimuli(
    texts: Mapping[str, np.ndarray], stimuli: Stimuli, remarks: list[str]
) -> tuple[np.ndarray, Stimuli]:
    """Each trial's id among `stimuli`: by id, a column of the same name, a ``code`` column or the file's name."""
    labels = _joined(texts)
    distinct, unknown = set(labels), None
    for how, keys, simplify in _keyings(stimuli, list(texts)):
        table = dict(zip(map(simplify, keys), stimuli.ids, strict=True))
        simple = {label: simplify(label) for label in distinct}
        if len(table) < len(stimuli) or len(set(simple.values())) < len(simple):
            continue
        lacking = sorted((label for label in distinct if simple[label] not in table), key=natural_key)
        if not lacking:
            if how:
                remarks.append(f"Stimuli were matched by {how}: {labels[0]} is {table[simple[labels[0]]]}.")
            parameters = {name: column for name, column in stimuli.parameters.items() if name_key(name) != "code"}
            return np.array([table[simple[label]] for label in labels], object), replace(stimuli, parameters=parameters)
        unknown = lacking if unknown is None or len(lacking) < len(unknown) else unknown
    raise NeedsChoices(
        f"{unknown_stimuli(unknown or [], stimuli, 'the events or playlist')} "
        "A 'code' column there gives each stimulus its code, and --codes says which codes are stimuli."
    )


def names_stimuli(labels: np.ndarray, stimuli: Stimuli) -> bool:
    """Whether all of these labels, and not just one, are the ids or files of the stimuli."""
    distinct = set(labels) - {""}
    return len(distinct) > 1 and set(map(_stem, distinct)) <= set(map(_stem, stimuli.ids))


def unknown_stimuli(unknown: list[str], stimuli: Stimuli, where: object) -> InputError:
    """The error for ids that are not among the stimuli."""
    close = get_close_matches(unknown[0][:200], stimuli.ids, 1) if unknown else []
    hint = f"The nearest listed id is {close[0]!r}" if close else f"The listed ids are {some(stimuli.ids, 5)}"
    return InputError(
        f"Unknown stimulus {some([repr(name) for name in unknown], 5)} in {where}. {hint}. "
        "Correct the id, or add it to the stimulus table."
    )


def invent_stimuli(texts: Mapping[str, np.ndarray], others: Mapping[str, np.ndarray]) -> tuple[np.ndarray, Stimuli]:
    """With no stimulus table, each different label is a stimulus, and its parameters are the columns that name it.

    Where all stimuli were repeated, other columns that never differ between the repeats are parameters too.
    """
    labels = _joined(texts)
    ids = tuple(sorted(set(labels), key=natural_key))
    places = {name: place for place, name in enumerate(ids)}
    rows = np.array([places[label] for label in labels])
    _, first, repeats = np.unique(rows, return_index=True, return_counts=True)
    parameters = {name: _parameter(name, column[first]) for name, column in texts.items()}
    if repeats.min() > 1:
        for name, column in others.items():
            values = labels_of(column)
            if name not in texts and (values == values[first][rows]).all() and len(set(values)) > 1:
                parameters[name] = _parameter(name, values[first])
    described = {name: column for name, column in parameters.items() if name_key(name) not in _ARBITRARY}
    return labels, Stimuli(ids, parameters=described or {"identity": np.array(ids, str)})


def _parameter(name: str, labels: np.ndarray) -> np.ndarray:
    if name_key(name).endswith(_CATEGORIES):
        return labels.astype(str)
    try:
        numbers = np.array([label or "nan" for label in labels], float)
    except ValueError:
        return labels.astype(str)
    return labels.astype(str) if np.isinf(numbers).any() else numbers


def _joined(texts: Mapping[str, np.ndarray]) -> np.ndarray:
    if len(texts) == 1:
        return next(iter(texts.values()))
    return np.array([" ".join(map("{}={}".format, texts, row)) for row in zip(*texts.values(), strict=True)], object)


def _keyings(stimuli: Stimuli, names: list[str]) -> Iterator[tuple[str, list[str], Callable[[str], str]]]:
    """Ways to recognise each stimulus, the surest first: in words, each one's key, and how keys are simplified."""
    ids, columns = list(stimuli.ids), {name_key(name): column for name, column in stimuli.parameters.items()}
    if "code" in columns:
        yield "their column 'code'", list(labels_of(columns["code"])), _number
    yield "", ids, str
    if all(name_key(name) in columns for name in names):
        keys = _joined({name: labels_of(columns[name_key(name)]) for name in names})
        yield f"their {' and '.join(names)}", list(keys), _number
    yield "name", ids, _stem
    if stimuli.media and all(isinstance(medium, Path) for medium in stimuli.media):
        yield "file name", [str(medium) for medium in stimuli.media], _stem
    yield "number", ids, _number
    numbers = [re.findall("[0-9]+", name) for name in ids]
    if all(len(found) == 1 for found in numbers):
        yield "the number in their name", [found[0] for found in numbers], _number


def _stem(name: str) -> str:
    return _ENDING.sub("", re.split(r"[/\\]", unicodedata.normalize("NFC", name).casefold())[-1])


def _number(label: str) -> str:
    try:
        return as_label(float(label))
    except ValueError:
        return label
