"""Whether a condition, such as a laser, changed a cell's gain or the shape of its tuning."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.errors import some
from ...acquisition.progress import Progress, no_progress
from ..geometry.partitions import k_sets
from ..model.base import Modelled, ResponseModel
from ..responses.activity import windows_s

if TYPE_CHECKING:
    import pandas as pd

LEAST_CHANGES = 7
"""A condition that changed fewer times than this is confounded with drift."""
_MOST_STRETCHES = 30
_MOST_GROUPS = 24
_LEAST_FREEDOM = 8


@dataclass(frozen=True)
class ConditionEffect:
    """What one level of a condition did to one cell. What cannot be measured is None, with the reason in `note`."""

    unit: str
    condition: str
    level: str
    gain: float | None = None
    """The response at this level over that at the reference level, to the same stimuli."""
    gain_low: float | None = None
    gain_high: float | None = None
    """Its 95% interval."""
    shape_p: float | None = None
    """The chance of so large a change beyond gain, if there were none."""
    reference: str = ""
    confounded: bool = False
    """The condition changed too few times to be told from drift."""
    note: str = ""


def condition_effects(
    experiment: Modelled, units: str | Iterable[str] | None = None, progress: Progress = no_progress
) -> list[ConditionEffect]:
    """For each cell, what each level of each condition did to it.

    Trials are compared only with those of the same stimulus, at the same levels of any other conditions that
    did not always change with this one. Where stimuli are seldom repeated, they are compared with those of similar
    stimuli.

    Parameters
    ----------
    experiment : Experiment
        Its trials carry the conditions.
    units : str or iterable of str, optional
        By default every unit that is not excluded.
    progress : callable, optional
        Called with the share done and a description.

    Returns
    -------
    list of ConditionEffect
        One for each cell, condition and level other than the reference. Empty if no condition varies.
    """
    data = (model := experiment.model).data
    cells, index, found = data.unit_positions(units), data.conditions, []
    if not index.levels:
        return found
    codes = {name: index.level_of_trials(name) for name in index.levels}
    stimulus, (start_s, stops_s), compared = _alike(model), windows_s(data), []
    for name, levels in index.levels.items():
        for code, level in enumerate(levels[1:], 1):
            tied = index.tied(name, level)
            others = [codes[other] for other in codes if other not in (name, *tied)]
            strata = np.unique(np.column_stack([stimulus, *others]), axis=0, return_inverse=True)[1].ravel()
            note = f"It always changed together with {some(tied)}, so the effect may be of either." * bool(tied)
            compared.append((name, code, level, strata, note))
    for done, unit in enumerate(data.units[cell] for cell in cells):
        progress(done / len(cells), "Comparing conditions")
        seen = data.unit_trials(unit, trials=np.ones(len(data.trials), bool))
        totals = seen.values if data.sums.edges_s is None else seen.counts(start_s, stops_s[seen.trial])
        for name, code, level, strata, note in compared:
            kept = np.isin(codes[name][seen.trial], (0, code))
            trial = seen.trial[kept]
            figures = level_effect(totals[kept].astype(float), strata[trial], codes[name][trial] == code)
            figures["note"] = f"{note} {figures['note']}".strip()
            found.append(ConditionEffect(unit, name, level, reference=index.reference[name], **figures))
    return found


def conditions_table(effects: Sequence[ConditionEffect]) -> pd.DataFrame:
    """A row for each effect, as in conditions.csv.

    Parameters
    ----------
    effects : sequence of ConditionEffect
        From `condition_effects`.

    Returns
    -------
    pandas.DataFrame
        With a column for each field.
    """
    import pandas as pd

    table = pd.DataFrame(map(asdict, effects), columns=pd.Index([field.name for field in fields(ConditionEffect)]))
    return table.astype(dict.fromkeys(("gain", "gain_low", "gain_high", "shape_p"), float))


def level_effect(response: np.ndarray, stratum: np.ndarray, changed: np.ndarray) -> dict:
    """The figures of a `ConditionEffect` from (trial,) arrays in the order played.

    Trials of one `stratum` differ only in whether they are at the `changed` level or at the reference. The gain is
    that of a log-linear model with a level for each stratum and a slow trend.
    """
    from scipy import special

    changes = int(np.count_nonzero(np.diff(changed)))
    confounded = 0 < changes < LEAST_CHANGES
    times = "once" if changes == 1 else f"{changes} times"
    notes = [f"The condition changed only {times}, so its effect is confounded with drift."] * confounded
    matched = np.isin(stratum, np.intersect1d(stratum[changed], stratum[~changed]))
    stretch = np.cumsum(np.diff(changed, prepend=changed[:1])).clip(None, changes - 1) // 2
    stretch = np.arange(len(changed)) if confounded else stretch
    response, changed, time = response[matched], changed[matched], np.linspace(-1, 1, len(matched))[matched]
    stratum, stretch = (np.unique(labels[matched], return_inverse=True)[1] for labels in (stratum, stretch))
    if min(changed.sum(), (~changed).sum()) < 3 or stretch.max() < 1:
        return {"confounded": confounded, "note": "Too few stimuli were played at both levels."}
    response = _one_signed(response if response.mean() >= 0 else -response, stratum)
    if response.mean() <= 3 * response.std() / np.sqrt(len(response)):
        return {"confounded": confounded, "note": " ".join([*notes, "There is no clear response to have a gain."])}
    counts = response.min() >= 0 and bool((response == np.rint(response)).all())
    design = np.column_stack([changed, *([] if confounded else [time, time**2][: len(time) // 12])])
    slopes, influence = _log_linear(response, stratum, design, 1 / len(time) if counts else 1e-4 * response.mean())
    stretches = min(stretch.max() + 1, _MOST_STRETCHES, *[6] * confounded)
    freedom = max(stretches - 1 - (design.shape[1] - 1) / 2, 1)
    variance = (np.bincount(stretch * stretches // (stretch.max() + 1), influence) ** 2).sum() * stretches / freedom
    if counts:  # a level that silences the cell leaves no scatter to go by
        variance = max(variance, sum(0.25 / (response[side].sum() + 0.5) for side in (changed, ~changed)))
    margin, gain = special.stdtrit(freedom, 0.975) * np.sqrt(variance), float(np.exp(slopes[0]))
    shape_p = _shape_p(response / np.exp(design[:, 1:] @ slopes[1:]), stratum, changed, gain)
    notes += ["A change of shape needs repeats of several stimuli at both levels."] * (shape_p is None)
    low, high = (gain * float(np.exp(side * min(margin, 20))) for side in (-1, 1))
    if not response[changed].any():
        gain = low = 0.0
    figures = {"gain": gain, "gain_low": low, "gain_high": high, "shape_p": shape_p}
    return figures | {"confounded": confounded, "note": " ".join(notes)}


def _alike(model: ResponseModel) -> np.ndarray:
    """(trial,) the stimulus, or its group of similar ones if stimuli seldom repeat."""
    data = model.data
    played, stimulus, repeats = np.unique(data.played(), return_inverse=True, return_counts=True)
    if np.median(repeats[stimulus]) < 2:
        points = model.basis.design.raw[data.rows.stimulus.searchsorted(played)].astype(float)
        stimulus = k_sets(points, points[:, 0], int(np.clip(len(stimulus) // 12, 1, _MOST_GROUPS)))[stimulus]
    return stimulus


def _one_signed(response: np.ndarray, stratum: np.ndarray) -> np.ndarray:
    """With the strata turned over whose mean is clearly negative, so that responses of both signs do not cancel."""
    sizes = np.bincount(stratum)
    means = np.bincount(stratum, response) / sizes
    noise = ((response - means[stratum]) ** 2).sum() / (sizes - 1).sum()
    return np.where((means < -2 * np.sqrt(noise / sizes))[stratum], -response, response)


def _log_linear(
    response: np.ndarray, stratum: np.ndarray, design: np.ndarray, floor: float
) -> tuple[np.ndarray, np.ndarray]:
    """The slopes on a (trial, column) `design`, and how each trial moves the first. A `floor` keeps them finite."""
    response, slopes, sizes = response + floor, np.zeros(design.shape[1]), np.bincount(stratum)
    totals = np.bincount(stratum, response)[stratum]
    steps = 0
    while True:
        steps += 1
        share = np.exp(design @ slopes)
        share /= np.bincount(stratum, share)[stratum]
        apart = design - np.column_stack([np.bincount(stratum, share * column) for column in design.T])[stratum]
        inverse = np.linalg.pinv(apart.T * (totals * share) @ apart)
        step = inverse @ (response @ apart)
        slopes = (slopes + step / max(1, abs(step).max())).clip(-12, 12)
        if abs(step).max() < 1e-6 or steps == 40:
            break
    left = (response - totals * share) * np.sqrt(sizes / (sizes - 1))[stratum]
    return slopes, apart @ inverse[0] * left


def _shape_p(response: np.ndarray, stratum: np.ndarray, changed: np.ndarray, gain: float) -> float | None:
    """An F test of whether the strata's means change by more than one `gain`, with noise that grows with the mean."""
    from scipy import optimize, special

    group, response = 2 * stratum + changed, response / response.mean()
    repeats = np.bincount(group).reshape(-1, 2)
    if len(repeats) < 2 or (repeats - 1).sum() < _LEAST_FREEDOM:
        return None
    means = np.bincount(group, response).reshape(-1, 2) / repeats
    squares = np.bincount(group, (response - means.ravel()[group]) ** 2)
    expected = np.abs((means * repeats).sum(1) / (repeats @ (1, gain)))[:, None] * (1, gain)
    powers, freedom = expected.reshape(-1, 1) ** np.arange(3), repeats.ravel() - 1
    noise = expected.ravel() + 0.2
    for _ in range(2):
        weights = 1 / (noise * np.sqrt(freedom.clip(1)))
        noise = powers @ optimize.nnls(powers * (freedom * weights)[:, None], squares * weights)[0]
        noise += 0.02 * noise.mean() + 1e-12
    apart = (means @ (-gain, 1)) ** 2 / (noise.reshape(-1, 2) / repeats @ (gain**2, 1))
    answered = expected[:, 0] > 0
    if answered.sum() < 2:
        return 1.0
    scale = (squares / noise).sum() / freedom[np.repeat(answered, 2)].sum().clip(1)
    ratio = apart.sum() / (answered.sum() - 1) / max(scale, 1e-3)
    return float(special.fdtrc(answered.sum() - 1, freedom.sum() / 2, ratio))
