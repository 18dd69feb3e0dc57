"""From the codes and texts in a file to stimulus ids."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from ..choices import NeedsChoices
from ..errors import InputError, some
from ..stimuli import Stimuli
from ..tables.values import as_label, name_key, natural_key, stray_code, whole_numbers
from .channels import labels_of

_ARBITRARY = ("code", "word", "text", "label", "value", "stimulus", "dio")
"""Columns whose numbers are names, not amounts."""
_CATEGORIES = ("category", "class", "type", "kind", "condition", "code", "name", "stimid", "stimulusid")
"""How the names of columns end whose numbers stand for categories."""
_BY_CODE = "their column 'code'"
_ENDING = re.compile(r"\.[a-z][a-z0-9]{1,3}$")


def named_stimuli(
    texts: Mapping[str, np.ndarray],
    others: Mapping[str, np.ndarray],
    stimuli: Stimuli | None,
    remarks: list[str],
    table: object = None,
) -> tuple[np.ndarray, Stimuli]:
    """Each trial's id, from the `texts` that name it, and the stimuli. `table` is the file, if it is one of trials."""
    listed = stimuli.positions if stimuli else {}
    first, *more = texts
    if table and stimuli and not more and name_key(first) != "code" and set(texts[first]) <= listed.keys():
        return texts[first], stimuli
    texts = {name: _spelt_once(labels, listed) for name, labels in texts.items()}
    if stimuli is None:
        return invent_stimuli(texts, others, remarks)
    if more and (main := next((name for name in texts if name_key(name) == "stimulus"), None)):
        ids, stimuli = named_stimuli({main: texts.pop(main)}, {}, stimuli, remarks, table)
        return _crossed({main: ids, **texts}, stimuli)
    return _identified(texts, stimuli, remarks, table or "the events or playlist")


def _spelt_once(labels: np.ndarray, listed: Collection[str]) -> np.ndarray:
    """Where one number is written as both ``2`` and ``2.0``, all in the plain way, unless both are listed."""
    distinct = list(set(labels))
    plain = dict(zip(distinct, whole_numbers(distinct), strict=True))
    if len(set(plain.values())) == len(plain) or all(label in listed for label in distinct):
        return labels
    return np.array([plain[label] for label in labels], object)


def _crossed(texts: Mapping[str, np.ndarray], stimuli: Stimuli) -> tuple[np.ndarray, Stimuli]:
    """A stimulus for each listed one at each value of the other columns, which become further parameters."""
    name, *more = texts
    if stimuli.media or stimuli.features:
        raise NeedsChoices(
            f"Sounds, images and own features cannot be told apart by {some(more)}. Leave out --stimulus: a column "
            "with a few levels is then a condition, and is reported on."
        )
    labels = _joined(texts)
    first = {label: row for row, label in enumerate(labels)}
    ids = sorted(first, key=natural_key)
    rows = np.array([first[label] for label in ids])
    chosen = [stimuli.positions[label] for label in texts[name][rows]]
    parameters = {key: column[chosen] for key, column in stimuli.parameters.items()}
    parameters = (parameters or {"identity": texts[name][rows].astype(str)}) | {
        key: _parameter(key, texts[key][rows]) for key in more
    }
    groups = tuple(stimuli.groups[position] for position in chosen) if stimuli.groups else ()
    return labels, Stimuli(tuple(ids), parameters=parameters, groups=groups, declared=stimuli.declared)


def _identified(
    texts: Mapping[str, np.ndarray], stimuli: Stimuli, remarks: list[str], where: object
) -> tuple[np.ndarray, Stimuli]:
    """Each trial's id among `stimuli`: by id, a column of the same name, a ``code`` column or the file's name."""
    labels = _joined(texts)
    distinct, unknown, readings = set(labels), None, []
    coded = name_key(next(iter(texts))) in ("code", "word") and all(label.isdecimal() for label in distinct)
    for how, keys, simplify in _keyings(stimuli, list(texts)):
        simplified = [simplify(key) for key in keys]
        table = dict(zip(simplified, stimuli.ids, strict=True))
        simple = {label: simplify(label) for label in distinct}
        shared = {key for key, count in Counter(simplified).items() if count > 1} & set(simple.values())
        if shared and how == _BY_CODE:
            raise InputError(f"Several stimuli have the code {some(sorted(shared))}. Give each its own.")
        if shared or len(set(simple.values())) < len(simple):
            continue
        if lacking := sorted((label for label in distinct if simple[label] not in table), key=natural_key):
            unknown = lacking if unknown is None or len(lacking) < len(unknown) else unknown
        else:
            readings.append((how, {label: table[simple[label]] for label in distinct}))
        if how == _BY_CODE and coded:  # codes mean what that column says, however the table is sorted or renamed
            break
    if not readings:
        raise NeedsChoices(
            f"{unknown_stimuli(unknown or [], stimuli, where)} "
            "A 'code' column there gives each stimulus its code, and --codes says which codes are stimuli."
        )
    how, ids = readings[0]
    if how == _BY_CODE and any(not other and by_id != ids for other, by_id in readings):
        raise NeedsChoices(
            f"The numbers in {where} could be the stimuli's ids or their codes, which differ. Name that column 'code' "
            "if they are codes; if they are ids, remove the column 'code' from the stimulus table."
        )
    if how:
        remarks.append(f"Stimuli were matched by {how}: {labels[0]} is {ids[labels[0]]}.")
    parameters = {name: column for name, column in stimuli.parameters.items() if name_key(name) != "code"}
    return np.array([ids[label] for label in labels], object), replace(stimuli, parameters=parameters)


def rows_for(labels: list[str], stimuli: Stimuli, least: int) -> list[int]:
    """The position among `labels` of each stimulus that one names by id or file. None, unless `least` are named."""
    files = [str(medium) if isinstance(medium, Path) else "" for medium in stimuli.media]
    for keys, simplify in ((stimuli.ids, str), (stimuli.ids, _number), (stimuli.ids, _stem), (files, _stem)):
        simple, wanted = [simplify(label) for label in labels], [simplify(key) for key in keys]
        counts, rows = Counter(simple), {label: row for row, label in enumerate(simple)}
        found = [rows[key] for key in wanted if counts[key] == 1]
        if len(found) >= least and (keys is files or len(set(wanted)) == len(wanted)):
            return found
    return []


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


def invent_stimuli(
    texts: Mapping[str, np.ndarray], others: Mapping[str, np.ndarray], remarks: list[str]
) -> tuple[np.ndarray, Stimuli]:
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
    for name, column in described.items():
        if (code := stray_code(column)) is not None:
            described[name] = np.where(column == code, np.nan, column)
            remarks.append(
                f"In {name}, {code:g} was taken for no value, as in a blank trial. If it is one, give a stimulus table."
            )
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
        yield _BY_CODE, list(labels_of(columns["code"])), _number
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
