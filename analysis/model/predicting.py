"""Expected responses in the user's terms: by stimulus or at points of the parameters, as rates, with intervals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...acquisition.errors import InputError, some
from ...acquisition.space import Parameter
from ...acquisition.stimuli import Stimuli
from ..features.recognition import shares_of
from .base import ResponseModel
from .intervals import interval_of
from .posterior import Posterior

_DRAWS = 1000


class Prediction(NamedTuple):
    """(stimulus,) each: the expected response, and the ends of the 95% interval of the true mean response."""

    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def predicted(
    model: ResponseModel, cells: Sequence[int], asked: Sequence[str] | Mapping[str, Any] | Stimuli, interval: bool
) -> np.ndarray:
    """(1 or 3, stimulus) the mean over some cells and, if asked, its `interval`. See `Experiment.predict`."""
    if isinstance(asked, Mapping):
        asked = _as_stimuli(model, asked)
    if isinstance(asked, Stimuli):
        model = model.alone
    posteriors = [metric.posterior for metric in model.metrics(cells)]
    if unseen := [model.data.units[c] for c, found in zip(cells, posteriors, strict=True) if not len(found.rows)]:
        raise InputError(f"Nothing can be predicted for {some(unseen)}, which has no such trials yet. Add some first.")
    if isinstance(asked, Stimuli):
        found = np.array(_of_new(model, posteriors, asked, interval))
    else:
        rows = [model.data.rows_for([name]) for name in ([asked] if isinstance(asked, str) else asked)]
        found = np.array([_of_rows(posterior, rows, interval) for posterior in posteriors])
    mean = found[:, :1].mean(0)
    reach = np.sqrt(((found[:, 1:] - found[:, :1]) ** 2).sum(0)) / len(cells)
    edges_s = model.data.sums.edges_s
    ends = mean + reach * np.array([-1, 1])[: len(reach), None]
    return np.vstack([mean, ends]) / (1.0 if edges_s is None else edges_s[-1] - edges_s[0])


def points_of(parameters: Sequence[Parameter], stimuli: Stimuli) -> np.ndarray:
    """(stimulus, parameter) shares of new stimuli. Those that nothing else describes must have every parameter."""
    lacking = [parameter.name for parameter in parameters if parameter.name not in stimuli.parameters]
    if lacking and not stimuli.media and not stimuli.features:
        raise InputError(f"A stimulus needs a value of every parameter. Give {some(lacking)} too.")
    return shares_of(parameters, stimuli)


def _of_rows(posterior: Posterior, rows: list[np.ndarray], interval: bool) -> np.ndarray:
    """For stimuli that each have some `rows`. A segmented sound's response is the mean over its segments."""
    firsts = np.array([part[0] for part in rows], int)
    found = np.array([posterior.mean, *(posterior.interval() if interval else ())])[:, firsts]
    for position, part in enumerate(rows):
        if len(part) > 1:
            found[0, position] = posterior.mean[part].mean()
            if interval and len(posterior.rows) > 1:
                drawn = posterior.draws(_DRAWS, np.random.default_rng(0), part).mean(1)
                found[1:, position] = np.quantile(drawn, [0.025, 0.975])
    return found


def _of_new(model: ResponseModel, posteriors: list[Posterior], stimuli: Stimuli, interval: bool) -> list[np.ndarray]:
    points, found = points_of(model.parameters, stimuli), []
    by_parameters = not stimuli.media and not stimuli.features and np.isfinite(points).all()
    rows = maps = None
    for posterior in posteriors:
        if by_parameters and (tuning := posterior.tuning):
            found.append(np.array([tuning.predict(points)[0], *(tuning.interval(points) if interval else ())]))
            continue
        if rows is None or maps is None:
            rows, maps = model.basis.fitted_transform.transform(stimuli)
        totals = posterior.predictor.counts(posterior.fit.predict(maps)[0], points[rows.stimulus]).sum(1)
        variance, segments = posterior.variance_of_new(maps, totals), np.bincount(rows.stimulus)
        mean = np.bincount(rows.stimulus, totals) / segments
        variance = (np.bincount(rows.stimulus, np.sqrt(variance)) / segments) ** 2  # as if segments erred alike
        found.append(np.array([mean, *(interval_of(mean, variance, posterior.signed) if interval else ())]))
    return found


def _as_stimuli(model: ResponseModel, values: Mapping[str, Any]) -> Stimuli:
    """Points given by name, as stimuli. Every parameter that varies must be given, and no other."""
    needed, known = model.basis.parameters, model.data.stimuli.parameters
    if unknown := [name for name in values if name not in known and name not in [p.name for p in needed]]:
        there = f"Use: {some([p.name for p in needed])}." if needed else "Give stimuli's ids instead."
        raise InputError(f"The stimuli have no parameter {some(unknown)}. {there}")
    if lacking := [parameter.name for parameter in needed if parameter.name not in values]:
        raise InputError(f"A point needs a value of every parameter. Give {some(lacking)} too.")
    try:
        columns = dict(zip(values, np.broadcast_arrays(*map(np.atleast_1d, values.values())), strict=True))
    except ValueError as error:
        raise InputError("The parameters' values differ in length. Give one value, or one for each point.") from error
    if not needed or any(column.ndim > 1 for column in columns.values()):
        raise InputError("Give a flat list of values for each parameter that varies, or else stimuli's ids.")
    for name in columns.keys() - {parameter.name for parameter in needed}:
        if not np.isin(columns[name], known[name]).all():
            raise InputError(f"The trials say nothing of other values of {name!r}. Leave it out.")
    stimuli = Stimuli(tuple(map(str, range(len(columns[needed[0].name])))), parameters=columns)
    _check_placed(needed, stimuli)
    return stimuli


def _check_placed(parameters: Sequence[Parameter], stimuli: Stimuli) -> None:
    for parameter, shares in zip(parameters, shares_of(parameters, stimuli).T, strict=True):
        if (lost := np.flatnonzero(~np.isfinite(shares))).size:
            use = f"one of: {some(parameter.levels)}" if parameter.levels else f"a number such as {parameter.high:g}"
            value = stimuli.parameters[parameter.name][lost[0]].item()
            raise InputError(f"{parameter.name!r} cannot be {value!r}. Use {use}.")
