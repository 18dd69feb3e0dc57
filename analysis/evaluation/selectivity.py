"""Does a cell tell the stimuli apart? Tests that drift, the order of play, adaptation and guidance do not fool.

Each test takes (cell, presentation, course) responses in the order played, and gives (cell,) p-values, or None where
the order does not allow it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse, special
from scipy.optimize import nnls

from ...acquisition.space import Parameter
from ..model import priors
from ..model.order import Order
from ..model.parametric import forecasts
from ..responses.grouping import centred, group_means, rooted
from .measured import Measured

USEFUL_EFFECT = 0.1
"""The least variance between stimuli that is worth finding, over that of one trial's noise."""
_LEAST_RUNS = 8
_LEAST_FORECASTS, _MOST_FORECASTS = 20, 1000
"""Forecasts are tested in a run's first trials. Their cost grows as the cube, and later the other tests suffice."""
_ENOUGH_SILENCE = 150
"""A response that never changes in so many trials has no noise to compare an effect with, and is rejected."""
_LUCK = 0.16
"""Stimuli count as no more alike than in this share of untuned cells, so that too few repeats rule nothing out."""
_MOST_PARTS = 48
_LEAST_P = 1e-12
"""The approximations say nothing about smaller p-values."""


@dataclass(frozen=True, eq=False)
class Selectivity:
    """What the trials say of some cells."""

    p_value: np.ndarray | None
    """(cell,) the least of the tests' p-values, times their number. None if the order of play allows no test."""
    excluded: np.ndarray
    """(cell,) the repeats rule out a useful effect."""
    order: Order
    """That of the trials."""


def selectivity(
    measured: Measured,
    features: np.ndarray,
    predicted: np.ndarray | None,
    space: tuple[Sequence[Parameter], np.ndarray] | None = None,
) -> Selectivity:
    """Every test that the order of play allows.

    Parameters
    ----------
    measured : Measured
        The cells' responses.
    features : numpy.ndarray
        (played, feature), which say what stimuli may adapt the response to each other.
    predicted : numpy.ndarray or None
        (cell, played, bin) each row's response, as predicted without its stimulus.
    space : tuple, optional
        In a space, its parameters and the (played, parameter) shares.
    """
    place = measured.place[measured.row]
    order = Order(measured.played, group_means(features[None], measured.stimulus)[0])
    singles = measured.singles
    if measured.elapsed is not None:
        singles = _unadapted(singles, measured.elapsed[measured.row])
        predicted = None if predicted is None else _unadapted(predicted, measured.elapsed)
    singles = centred(singles, place) if place.any() else singles
    courses = main_courses(singles)
    shown = trials = singles @ courses
    shown_order = order
    if place.any():  # the segments of a trial share their noise, so a whole trial is the unit of repeating
        trials, shown_order = _whole_trials(shown, place), Order(measured.row, features)
    found = [test(trials, order) for test in (repeats_p, cycles_p, steps_p)]
    if predicted is not None and len(shown_order.starts) >= _LEAST_RUNS:
        found.append(prediction_p(shown, (centred(predicted, measured.place) @ courses)[:, measured.row], shown_order))
    if space:
        first = slice(_MOST_FORECASTS)
        totals = np.stack([rooted(cell.counts[first].sum(1)) for cell in measured.responses])
        expected = forecasts(space[0], space[1][measured.row[first]], totals)
        found.append(forecast_p(totals[..., None], expected[..., None], order.first(_MOST_FORECASTS)))
    found = [p_value for p_value in found if p_value is not None]
    p_value = (len(found) * np.min(found, 0)).clip(_LEAST_P, 1) if found else None
    return Selectivity(p_value, effect_excluded(trials, order), order)


def main_courses(values: np.ndarray) -> np.ndarray:
    """(cell, bin, course) the smooth time courses in which (cell, presentation, bin) `values` vary most.

    They are found without the stimuli's labels, and signed so that a weaker response lies lower.
    """
    bins = np.arange(values.shape[2])
    blur = np.exp(-0.5 * ((bins[:, None] - bins) / max(len(bins) / 16, 0.7)) ** 2)
    blur = blur / blur.sum(1).max() + 0.5 / len(bins)
    mean = values.mean(1, keepdims=True)
    scatter = (values - mean).swapaxes(1, 2) @ (values - mean)
    courses = blur @ np.linalg.eigh(blur @ scatter @ blur)[1][:, :, ::-1][:, :, : priors.TESTED_COURSES]
    spread = (scatter @ courses * courses).sum(1, keepdims=True) / (courses**2).sum(1, keepdims=True)
    evening = (spread / (spread[..., :1] + 1e-300) + 1e-3) ** -0.25  # the largest may be all noise of the cell's state
    return courses * evening * np.where(mean @ courses < 0, -1, 1)


def repeats_p(values: np.ndarray, order: Order) -> np.ndarray | None:
    """Whether a stimulus that stood out from its neighbours in one stretch of the run did so in other stretches too.

    The statistic sums the products of such pairs of repeats. Their weights depend only on the past, so choosing
    stimuli by earlier responses does not bias it. Its first three cumulants give the p-value.
    """
    runs, stimulus = len(order.starts), order.run_stimulus
    if order.blocked or runs < 4:
        return None
    stretch = np.arange(runs) * (runs // int(np.clip(runs // 4, 2, priors.NEIGHBOURS))) // runs
    weights = 1 / np.sqrt(1 + order.earlier / (2 * runs / (stimulus.max() + 1)))
    labels, members = _indicator(stimulus, weights), _indicator(stretch, np.ones(runs))
    together = members @ members.T
    contrasts = labels - members @ (sparse.diags_array(1 / np.bincount(stretch)) @ (members.T @ labels))
    apart = _indicator(np.unique(stretch * runs + stimulus, return_inverse=True)[1], weights)
    local = apart - (together / np.bincount(stretch)[stretch][:, None]).tocsr() @ apart
    whole, within, overlap = contrasts.T @ contrasts, local @ local.T, contrasts.T
    second = (whole**2).sum() - (within**2).sum()
    if second < 2:
        return None
    third = (whole @ whole * whole).sum() - 3 * (overlap @ within @ contrasts * whole).sum()
    third += 2 * (within @ within * within).sum()
    cubes = (np.bincount(stimulus, weights**3) ** 2).sum() - ((apart**3).sum(0) ** 2).sum()

    left = centred(_detrended(order.run_means(values)), stretch)
    before = np.pad(left, ((0, 0), (1, 0), (0, 0)))[:, :-1, :, None]
    left = _unexplained(left, centred(before, stretch), centred(order.exposures[None], stretch)[0])
    left = centred(_levelled(left), stretch)
    flat = left.swapaxes(0, 1).reshape(runs, -1)
    agreement = ((labels.T @ flat) ** 2).sum(0) - ((apart.T @ flat) ** 2).sum(0)
    kept = 1 - (stretch[-1] + 1) / runs
    noise = left.swapaxes(1, 2) @ left / (runs * kept)
    skews = np.einsum("cni,cnj->cijn", left, left).reshape(len(left), -1, runs) @ left / (runs * kept**2)
    return _upper_tail(
        agreement.reshape(len(left), -1).sum(1),
        2 * second * (noise**2).sum((1, 2)),
        8 * third * (noise @ noise * noise).sum((1, 2)) + 4 * cubes * kept**3 * (skews**2).sum((1, 2)),
    )


def cycles_p(values: np.ndarray, order: Order) -> np.ndarray | None:
    """In a fixed cycle, whether its shape comes back each time round. Neighbours there may all be alike.

    It is a repeated-measures F test over cycles, with the fewer degrees of freedom that drift leaves.
    """
    if not order.cyclic:
        return None
    visits = np.bincount(order.run_stimulus)
    cycles = int(np.quantile(visits, 0.25, method="lower"))
    chosen = np.flatnonzero((visits[order.run_stimulus] >= cycles) & (order.earlier < cycles))
    stimuli = len(chosen) // cycles
    if cycles < 3 or stimuli < priors.NEIGHBOURS // 2:
        return None
    when = chosen[np.lexsort((order.run_stimulus[chosen], order.earlier[chosen]))].reshape(cycles, stimuli)
    values = order.run_means(values - values[:, :1])
    within, exposures = centred(values, order.earlier), centred(order.exposures[None], order.earlier)[0]
    table = (values - within + _unexplained(within, np.empty((*values.shape, 0)), exposures))[:, when]
    level, since = table.mean(2, keepdims=True), (when - when.mean(1, keepdims=True))[:, :, None]
    if cycles > 3:  # the gentler of the slopes to either side, so that one step is not taken for a drift
        slopes = np.diff(level, axis=1) / np.diff(when.mean(1))[:, None, None]
        slopes = np.pad(slopes, ((0, 0), (1, 1), (0, 0), (0, 0)), "reflect")
        slope = np.median([slopes[:, 1:], slopes[:, :-1], np.zeros(level.shape)], 0)
    else:  # too few to tell a steady drift from a ramp in each cycle
        slope = (table * since).sum(2, keepdims=True) / (since**2).sum(1, keepdims=True)
    table = table - level - slope * since
    shape, freedom = table.mean(1), cycles - 1
    power = (np.abs(np.fft.fft(table - shape[:, None], axis=2, norm="ortho")) ** 2).sum(1)
    noise = power.sum((1, 2)) + 1e-12 * (shape**2).sum((1, 2)) + 1e-100
    rank = (noise**2 / ((power**2).sum((1, 2)) + 1e-200) * (1 + 0.5 / freedom)).clip(1, stimuli - 1)
    return special.fdtrc(rank, rank * freedom, cycles * freedom * (shape**2).sum((1, 2)) / noise)


def steps_p(values: np.ndarray, order: Order) -> np.ndarray | None:
    """With repeats on end, whether the response jumps more where the stimulus changes than it does within runs.

    Drift does not know where the changes are. It is an F test. Since a cell may be lost or found at any moment, a jump
    that is clearly larger a few trials away does not count, and the largest is cut down to the next.
    """
    if not order.blocked:
        return None
    width = min(int(np.median(order.lengths)) // 2, priors.LONGEST_STEP)
    changes = order.starts[1:][(order.lengths[1:] >= width) & (order.lengths[:-1] >= width)]
    into = np.arange(len(order.stimulus)) - np.repeat(order.starts, order.lengths)
    inside = np.flatnonzero(
        (into % width == 0) & (into > 0) & (into + width <= np.repeat(order.lengths, order.lengths))
    )
    if len(changes) < 3 or len(inside) < 4:
        return None
    sums, at = np.pad(values.cumsum(1), ((0, 0), (1, 0), (0, 0))), np.arange(width, len(into) - width + 1)
    jumps = sums[:, at + width] - 2 * sums[:, at] + sums[:, at - width]
    sizes, changes = (jumps**2).sum(2), changes - width
    usual = jumps[:, changes].mean(1, keepdims=True)  # any change may end adaptation
    across, within = ((jumps[:, changes] - usual) ** 2).sum(2), sizes[:, inside - width]
    white = width * (np.diff(values, axis=1)[:, into[1:] > 0] ** 2).sum(2).mean(1) + 1e-12 * across.mean(1) + 1e-100
    typical = np.maximum(within.mean(1), white)
    freedom = len(inside) / (1 - white / typical + 0.5 / width)  # trial noise is known far better than drift is
    rank = (3 * typical**2 / (within.var(1) + 1e-200)).clip(0.05, 1)
    beside = ndimage.maximum_filter1d(sizes, 2 * width - 1, 1)[:, changes] - sizes[:, changes]
    across = np.minimum(across, np.where(beside > priors.JUMP_ELSEWHERE * typical[:, None], typical[:, None], np.inf))
    ratio = np.minimum(across, np.sort(across)[:, -2:-1]).mean(1) / typical
    return special.fdtrc(rank * len(changes), rank * freedom, ratio)


def prediction_p(values: np.ndarray, predicted: np.ndarray, order: Order) -> np.ndarray:
    """Whether held-out predictions add to what the neighbouring trials and adaptation already say of a response.

    This needs no repeats. `predicted` is shaped as `values`. Where drift looks like tuning, the stimulus that agrees
    best is left out, since the cell may have been lost just then.
    """
    (left, around), predicted = _beyond_neighbours(values, order), _detrended(order.run_means(predicted))
    around = around.swapaxes(1, 2)
    along = np.linalg.pinv(around.swapaxes(2, 3) @ around) @ (predicted.swapaxes(1, 2)[:, :, None] @ around).swapaxes(
        2, 3
    )
    novel = predicted - (around @ along)[..., 0].swapaxes(1, 2)
    weights = 1 / ((left**2).mean(1, keepdims=True) + 1e-3 * (left**2).mean((1, 2), keepdims=True) + 1e-100)
    by_stimulus = _indicator(order.run_stimulus, np.ones(len(order.starts))).T
    sums = np.array([by_stimulus @ (weights * both).sum(2).T for both in (novel * left, novel**2, predicted * left)])
    if order.confounded:
        sums[:, sums[0].argmax(0), np.arange(len(values))] = 0
    products, squares, plain = sums
    share = squares / (squares.sum(0) + 1e-300)
    variance = ((products - share * products.sum(0)) ** 2 / (1 - share).clip(0.01) ** 2).sum(0)
    freedom = (1 / ((share**2).sum(0) + 1e-9) - 1).clip(1, len(share))
    following = (predicted[:, 1:] * predicted[:, :-1]).sum((1, 2)) / ((predicted**2).sum((1, 2)) + 1e-300)
    variance *= 1 + priors.CLOCK_DOUBT * following.clip(0) ** 2
    total = np.minimum(products.sum(0), plain.sum(0))
    return special.stdtr(3 * freedom, -total / np.sqrt(priors.FOLD_OVERLAP * variance + 1e-300))


def forecast_p(values: np.ndarray, expected: np.ndarray, order: Order) -> np.ndarray | None:
    """Whether responses followed what was `expected` of each from earlier trials alone. That is shaped as `values`.

    It needs no repeats and no folds, and how the stimuli were chosen does not matter, so it is the first to show the
    tuning that guidance has found.
    """
    if order.confounded or order.cyclic or len(order.starts) < _LEAST_FORECASTS:
        return None
    left = _levelled(_beyond_neighbours(values, order)[0])[..., 0]
    left, expected = left - left.mean(1, keepdims=True), _detrended(order.run_means(expected))[..., 0]
    return _upper_tail((expected * left).sum(1), *((expected**k).sum(1) * (left**k).mean(1) for k in (2, 3)))


def effect_excluded(values: np.ndarray, order: Order) -> np.ndarray:
    """(cell,) whether the repeats rule out a `USEFUL_EFFECT`, with 97.5% confidence. Drift only makes that harder."""
    values, stimulus, repeats = values[:, :, :2], order.stimulus, np.bincount(order.stimulus)
    between, within = len(repeats) - 1, len(stimulus) - len(repeats)
    silent = ~np.ptp(values, axis=1).any(1) & (len(stimulus) >= _ENOUGH_SILENCE)
    if between < 1 or within < 2:
        return silent
    means, again = group_means(values, stimulus), repeats[stimulus] > 1
    left = (values - means[:, stimulus])[:, again] / np.sqrt(1 - 1 / repeats[stimulus[again], None])
    noise = np.minimum((left**2).mean(1), (np.diff(left, axis=1) ** 2).mean(1) / 2)
    spread = repeats @ (means - values.mean(1, keepdims=True)) ** 2 / between
    least = special.fdtri(between, within, _LUCK)
    ratio = np.where(np.ptp(values, axis=1) > 0, spread / (noise + 1e-100), 1).clip(least, 1e4)
    shift = USEFUL_EFFECT * (len(stimulus) - repeats @ repeats / len(stimulus))
    return silent | (special.ncfdtr(between, within, shift, ratio) < 0.025).all(1)


def _unadapted(values: np.ndarray, elapsed: np.ndarray) -> np.ndarray:
    """(cell, item, bin) less any mixture of decays over the segments since onset. What is constant becomes 0."""
    scales = np.geomspace(0.4, 2 * elapsed.max(), int(np.log(5 * elapsed.max())) + 2)
    decays = np.linalg.qr(np.exp(-elapsed[:, None] / np.r_[np.inf, scales]))[0]
    values = values - values[:, :1]
    return values - decays @ (decays.T @ values)


def _whole_trials(values: np.ndarray, place: np.ndarray) -> np.ndarray:
    """(cell, trial, course) from the segments of sounds, as far as the median sound goes."""
    trial = np.cumsum(place == 0) - 1
    length = int(np.median(np.bincount(trial)))
    kept, width = place < length, min(length, _MOST_PARTS)
    joined = np.zeros((len(values), trial[-1] + 1, length))
    joined[:, trial[kept], place[kept]] = values[:, kept, 0]
    joined = np.add.reduceat(joined, np.arange(width) * length // width, 2)
    return joined @ main_courses(joined)


def _indicator(labels: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((weights, (np.arange(len(labels)), labels)))


def _detrended(values: np.ndarray) -> np.ndarray:
    """Less a line through time or, in a longer run, a cubic. What is constant becomes exactly 0."""
    count = values.shape[1]
    trends = np.linalg.qr(np.vander(np.linspace(-1, 1, count), 4 if count >= 32 else 2))[0]
    values = values - values[:, :1]
    return values - trends @ (trends.T @ values)


def _levelled(values: np.ndarray) -> np.ndarray:
    """With about the same spread in each part of the run, as a cell that fades or is lost does not have."""
    part = np.arange(values.shape[1]) * int(np.clip(values.shape[1] // 40, 1, 8)) // values.shape[1]
    power = group_means((values**2).sum(2), part)
    return values / np.sqrt(power + 0.1 * power.mean(1, keepdims=True) + 1e-300)[:, part, None]


def _beyond_neighbours(values: np.ndarray, order: Order) -> tuple[np.ndarray, np.ndarray]:
    """(cell, run, course) what drift and adaptation leave, and the (cell, run, course, reach) neighbours' means."""
    left = _detrended(order.run_means(values))
    sums, at, around = np.pad(left.cumsum(1), ((0, 0), (1, 0), (0, 0))), np.arange(left.shape[1]), []
    for reach in (reach for reach in (1, 3, 9, 27, 81, 243) if reach == 1 or 4 * reach <= len(at)):
        first, last = (at - reach).clip(0), (at + reach + 1).clip(None, len(at))
        around.append((sums[:, last] - sums[:, first] - left) / (last - first - 1).clip(1)[:, None])
    around = np.stack(around, -1)
    return _unexplained(left, around, _detrended(order.exposures[None])[0]), around


def _unexplained(values: np.ndarray, neighbours: np.ndarray, exposures: np.ndarray) -> np.ndarray:
    """What is left after (cell, run, course, kind) `neighbours` pulled responses along and `exposures` lowered them.

    Neither may act the other way, so the stimuli that guidance repeats because they drive a cell still count.
    """
    left, kinds = np.empty(values.shape), neighbours.shape[3]
    exposed = exposures.T @ exposures + priors.ADAPTATION_RIDGE * np.eye(exposures.shape[1])
    for cell, course in np.ndindex(len(values), values.shape[2]):
        scale = values[cell, :, course].std() or 1.0
        response, near = values[cell, :, course] / scale, neighbours[cell, :, course] / scale
        scatter = np.empty((kinds + len(exposed),) * 2)
        scatter[:kinds, :kinds], scatter[kinds:, kinds:] = near.T @ near + np.eye(kinds), exposed
        scatter[kinds:, :kinds] = -exposures.T @ near
        root = np.linalg.cholesky(scatter)
        weights = nnls(root.T, np.linalg.solve(root, np.r_[response @ near, -response @ exposures]))[0]
        left[cell, :, course] = scale * (response - near @ weights[:kinds] + exposures @ weights[kinds:])
    return left


def _upper_tail(value: np.ndarray, variance: np.ndarray, third: np.ndarray) -> np.ndarray:
    """The chance of at least `value` from a shifted gamma distribution with mean 0 and these cumulants."""
    spread = np.sqrt(np.where(variance > 1e-100, variance, np.inf))
    shape = 4 / (third / spread**3).clip(0.01) ** 2
    return np.where(np.isfinite(spread), special.gammaincc(shape, (shape + value / spread * np.sqrt(shape)).clip(0)), 1)
