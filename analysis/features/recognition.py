"""What the columns of a stimulus table are: ranges, circles, categories, or no parameters at all."""

from __future__ import annotations

import re
from collections.abc import Sequence
from math import pi

import numpy as np

from ...acquisition.space import MOST_LEVELS, Parameter, WithBlank
from ...acquisition.stimuli import Stimuli
from ...acquisition.tables.values import BLANK_CODES, as_label, natural_key, stray_code
from .given import MOST_FEATURELESS

_ORIENTATIONS = {"orientation", "orient", "ori", "axis", "tilt", "theta"}
_CYCLES = {"phase", "hue"}
_ANGLES = {"direction", "dir", "angle", "azimuth", "az", "heading", "bearing", "rotation", "phi", "ipd"}
_DEGREES, _RADIANS = {"deg", "degs", "degree", "degrees"}, {"rad", "rads", "radian", "radians"}
_MAGNITUDES = {"size", "diameter", "radius", "width", "length", "speed", "velocity", "eccentricity", "per", "s", "ms"}
_NEVER_NEGATIVE = {
    *("frequency", "freq", "hz", "khz", "sf", "tf", "cpd", "contrast", "size", "diameter", "radius", "duration"),
    *("speed", "concentration"),
}
_RELATIVE = {"log", "ln", "db", "oct", "octave", "octaves", "delta", "diff", "difference", "offset", "shift", "signed"}
_COUNTERS = {"index", "idx", "row", "id", "number", "num", "no", "nr", "unnamed", "order", "trial", "code", "i"}
_KINDS = {
    *("odour", "odor", "odorant", "tastant", "taste", "category", "class", "type", "kind", "identity", "label"),
    *("code", "id", "condition", "family", "exemplar", "object", "face", "shape", "texture", "image", "speaker"),
    *("talker", "vowel", "syllable", "call", "song", "token", "whisker", "ear", "eye"),
}


def parameters_of(stimuli: Stimuli) -> tuple[Parameter, ...]:
    """The columns that tell stimuli apart, each as it is declared or else as its name and values show it to be.

    Constants, row numbers and text that only names the stimuli are left out. A number that some stimuli have and the
    others lack is kept, as a fixed parameter.
    """
    declared = {parameter.name: parameter for parameter in stimuli.declared}
    for name, parameter in declared.items():  # refuses a value that the declaration has no place for
        parameter.share([value for value in np.unique(stimuli.parameters[name]).tolist() if as_label(value)])
    found = [
        declared.get(name) or _recognised(name, values)
        for name, values in stimuli.parameters.items()
        if _varies(values) or (name in declared and not declared[name].fixed)
    ]
    found = [parameter for parameter in found if parameter]
    kept = [p for p in found if p.name in declared or not _counts_rows(p.name, stimuli, [q.name for q in found])]
    nothing_else = not (kept or stimuli.media or stimuli.features) and len(stimuli) > MOST_FEATURELESS
    return tuple(found if nothing_else else kept)


def shares_of(parameters: Sequence[Parameter], stimuli: Stimuli) -> np.ndarray:
    """(stimulus, parameter) as `Parameter.share` gives them; NaN where a value is absent or has no place."""
    shares = np.full((len(stimuli), len(parameters)), np.nan)
    for column, parameter in enumerate(parameters):
        if (values := stimuli.parameters.get(parameter.name)) is None:
            continue
        distinct, position = np.unique(values, return_inverse=True)
        if parameter.levels:
            placed = np.isin([as_label(value) for value in distinct.tolist()], parameter.levels)
        elif values.dtype.kind in "fiub":
            placed = np.isfinite(distinct) & ((distinct > 0) | (parameter.scale != "log"))
        else:
            continue
        places = np.full(len(distinct), np.nan)
        places[placed] = parameter.share(distinct[placed])
        shares[:, column] = places[position]
    return shares


def how_read(stimuli: Stimuli) -> list[str]:
    """A sentence for each column that was recognised as something other than a plain range or a text's categories."""
    parameters, declared = {p.name: p for p in parameters_of(stimuli)}, {p.name for p in stimuli.declared}
    sentences = []
    for name, values in stimuli.parameters.items():
        parameter, numbers = parameters.get(name), values.dtype.kind in "fiub"
        if name in declared or not _varies(values):
            continue
        if parameter is None:
            sentences.append(f"{name} only {'numbers' if numbers else 'names'} the stimuli, so it is not a parameter.")
        elif parameter.scale == "circular":
            sentences.append(f"{name} is read as an angle that repeats every {parameter.high - parameter.low:.4g}.")
        elif parameter.levels and numbers:
            sentences.append(f"{name} is read as {len(parameter.levels)} categories, with no order.")
        if isinstance(parameter, WithBlank):
            sentences += [f"In {name}, {code:g} is read as no value, as in a blank." for code in parameter.blanks]
        elif parameter and not parameter.levels and (code := stray_code(values)):
            sentences.append(f"In {name}, {code:g} is read as a value. If it marks a blank, leave that cell empty.")
    return sentences


def _varies(values: np.ndarray) -> bool:
    return len(np.unique(values)) > 1


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.replace("°", " deg")).lower())


def _recognised(name: str, values: np.ndarray) -> Parameter | None:
    if not name.strip():
        return None
    if values.dtype.kind not in "fiub":
        return _category(name, values)
    coded = np.isin(values, BLANK_CODES)
    if coded.any() and (rest := _of_numbers(name, np.where(coded, np.nan, values))) and not rest.levels:
        blanks = tuple(float(code) for code in np.unique(values[coded]) if _is_blank(code, rest))
        if blanks and (rest := _of_numbers(name, np.where(np.isin(values, blanks), np.nan, values))):
            return WithBlank(name, rest.low, rest.high, rest.scale, blanks=blanks)
    return _of_numbers(name, values)


def _is_blank(code: float, rest: Parameter) -> bool:
    """Whether a number such as -1 or 999 cannot be a value of a parameter, given its name and its other values."""
    words, gap = set(_words(rest.name)), max(rest.low - code, code - rest.high)
    if gap <= 0 or rest.scale == "circular":
        return gap > 0
    if code < 0 <= rest.low and words & _NEVER_NEGATIVE and not words & _RELATIVE:
        return rest.high != 1 or 0 < rest.low < 1  # contrasts of -1 and 1, or with 0, are signed
    bounded = words & (_ORIENTATIONS | _ANGLES | {"contrast", "db"}) and not words & _MAGNITUDES
    return abs(code) >= 999 and bool(bounded or gap > 20 * max(abs(rest.low), abs(rest.high)))


def _of_numbers(name: str, values: np.ndarray) -> Parameter | None:
    levels, words = np.unique(values[np.isfinite(values)]).astype(float), _words(name)
    if len(levels) > 2:
        if period := _period(set(words), levels):
            start = 0.0 if levels[0] >= 0 and levels[-1] <= period * 1.001 else min(levels[0], -period / 2)
            start = start if levels[-1] <= start + period * 1.001 else levels[0]
            return Parameter(name, start, start + period, "circular")
        named = [word for word in words if word not in ("number", "num", "no", "nr", "index", "idx")]
        if named and named[-1] in _KINDS and (levels % 1 == 0).all() and len(levels) <= MOST_LEVELS:
            return _category(name, values)
        if levels[0] > 0 and levels[-1] > 4 * levels[0]:  # values that rise by factors, such as frequencies
            plain, logged = (np.corrcoef(scale, np.arange(len(levels)))[0, 1] for scale in (levels, np.log(levels)))
            return Parameter(name, levels[0], levels[-1], "log" if logged > plain else "linear")
    return Parameter(name, levels[0], levels[-1]) if len(levels) else None


def _category(name: str, values: np.ndarray) -> Parameter | None:
    labels = {as_label(value) for value in np.unique(values).tolist()}
    if len(labels) > MOST_LEVELS or len(labels) == len(values) > 2 or not labels - {""}:
        return None
    return Parameter(name, levels=tuple(sorted(labels - {""}, key=lambda label: (natural_key(label), label))))


def _period(words: set[str], levels: np.ndarray) -> float | None:
    """That of an angle whose values go round: the step from the last to the first is like the others."""
    if words & _MAGNITUDES or not words & (_ORIENTATIONS | _CYCLES | _ANGLES | _DEGREES | _RADIANS):
        return None
    turns = [] if words & _RADIANS else [360.0]
    if not words & _DEGREES and (levels % 1).any():
        turns.append(2 * pi)
    periods = [(turn, True) for turn in turns] + [(turn / 2, False) for turn in turns if words & _ORIENTATIONS]
    if words & _CYCLES and not words & (_DEGREES | _RADIANS):
        periods.append((1.0, True))
    steps = np.diff(levels)
    widest = steps.max() * (1.05 if np.ptp(steps) < 0.05 * steps.max() else 2)
    for period, ends_meet in periods:  # 0 and 180 together may be a drifting grating's two directions
        if (-0.002 if ends_meet else 0.002) * period <= period - np.ptp(levels) <= min(widest, period / 2):
            return period
    return None


def _counts_rows(name: str, stimuli: Stimuli, names: Sequence[str]) -> bool:
    """Distinct whole numbers with a counter's name; or 0, 1, 2... down a table whose other columns suffice."""
    values = stimuli.parameters[name]
    if values.dtype.kind not in "fiu" or len(values) < 3 or len(np.unique(values)) < len(values):
        return False
    if not np.isfinite(values).all() or (values % 1).any():
        return False
    if set(_words(name)) <= _COUNTERS | {"stimulus", "stim", "image", "sound", "file", "condition"}:
        return True
    others = [np.unique(stimuli.parameters[other], return_inverse=True)[1] for other in names if other != name]
    if not others or values[0] not in (0, 1) or (np.diff(values) != 1).any():
        return False
    repeating = all(codes.max() + 1 < len(values) for codes in others)
    return repeating and len(np.unique(np.column_stack(others), axis=0)) == len(values)
