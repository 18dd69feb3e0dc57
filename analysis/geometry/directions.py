"""Which directions in stimulus space a cell is sensitive or invariant to, and which the data have not tested."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..embedding import LEAST_SHARE, principal_coordinates
from ..model.metric import Metric
from ..model.regression import apply, precision
from ..model.stimulus_basis import DisplayComponents, StimulusBasis
from ..snapshot import Direction

SENSITIVE = 0.05
"""The least share of the learned distance that makes a direction sensitive."""
INVARIANT = 0.1
"""A direction is invariant if the data exclude an effect of this share."""
LEAST_EVIDENCE = 3.0
"""The log Bayes factor for tuning below which no direction is called anything but untested."""


@dataclass(frozen=True, eq=False)
class Residuals:
    """What a cell or group was measured to do, beside what its model says."""

    fitted: np.ndarray
    """(row, dimension) centred."""
    rows: np.ndarray
    repeats: np.ndarray
    residuals: np.ndarray
    """(played, dimension)."""
    tuned: bool


def directions(
    basis: StimulusBasis, metrics: list[Metric], coordinates: np.ndarray, evidence: Residuals
) -> list[Direction]:
    """The metric's axes in the stimulus's own terms; then each parameter, or the stimuli's other main variations."""
    scores, shares = principal_coordinates(coordinates, 3)
    shown = (shares >= LEAST_SHARE) & evidence.tuned
    found, first = [], basis.spaces[0]
    by_parameter = first.name == "features"
    linear = [np.empty((len(coordinates), 0))]
    for number, (score, share) in enumerate(zip(scores.T[shown], shares[shown], strict=True), 1):
        space, weights, explained = max((_ridge(space, score) for space in basis.spaces), key=lambda fit: fit[2])
        linear.append(first.scores @ _ridge(first, score)[1][:, None])
        if not by_parameter or (explained > 0.5 and len(weights) > 1):
            name = f"Axis {number}" + _of(basis, space) + (", roughly" if explained < 0.5 else "")
            found.append(_direction(basis, "sensitive", name, share, space, weights))
    if by_parameter:
        return found + (_parameters(basis, metrics, evidence) if basis.design.parameters else [])
    sensitive = np.hstack(linear)
    rest = first.scores - sensitive @ np.linalg.lstsq(sensitive, first.scores)[0]
    for number, score in enumerate(principal_coordinates(rest, 3)[0].T, 1):
        span = np.linalg.qr(_powers(score[:, None]))[0]
        share = float(((span.T @ coordinates) ** 2).sum() / max((coordinates**2).sum(), 1e-300))
        kind = _kind(share, score[:, None], sensitive, evidence)
        found.append(_direction(basis, kind, f"Other {number}{_of(basis, first)}", share, first, rest.T @ score))
    return found


def _of(basis: StimulusBasis, space: DisplayComponents) -> str:
    return f": {space.name}" if len(basis.spaces) > 1 else ""


def _ridge(space: DisplayComponents, score: np.ndarray) -> tuple[DisplayComponents, np.ndarray, float]:
    """The weights on a space's components that best give `score`, and the share of it that they give."""
    spread, moments = (space.scores**2).sum(0), space.scores.T @ score
    penalty = 0.0 if space.name == "features" else 0.03 * spread.max(initial=0)
    return space, moments / (spread + penalty), float((moments**2 / (spread + penalty)).sum() / (score @ score))


def _direction(
    basis: StimulusBasis,
    kind: Literal["sensitive", "invariant", "untested"],
    name: str,
    share: float,
    space: DisplayComponents,
    weights: np.ndarray,
) -> Direction:
    design, pattern = basis.design, np.tensordot(weights, space.patterns, 1)
    pattern /= np.abs(pattern).max() or 1
    if space.name == "level":
        return Direction(kind, name, float(share), "time-frequency", pattern, (), design.times_s, design.frequencies_hz)
    if space.name == "features":
        labels = design.parameters or tuple(str(column + 1) for column in range(len(pattern)))
        return Direction(kind, name, float(share), "parameter", pattern, labels)
    return Direction(kind, name, float(share), "image", pattern)


def _parameters(basis: StimulusBasis, metrics: list[Metric], evidence: Residuals) -> list[Direction]:
    """A parameter's share is how far shuffling it alone moves the fitted response: its total effect."""
    (rows, shuffled), maps = basis.shuffled, basis.feature_maps.maps
    table, columns = basis.design.feature_sets["parameters"], np.array(basis.design.parameters)
    moved, total = dict.fromkeys(shuffled, 0.0), 1e-300
    for metric in metrics[:: len(metrics) // 32 + 1]:
        direct = {position: weights for position, weights in metric.fit.weights.items() if position < len(maps)}
        before = np.asarray(sum(apply(maps[position].values[rows], weights)[0] for position, weights in direct.items()))
        if direct:
            total += 2 * before.var(0).sum()
            for name, changed in shuffled.items():
                after = sum(apply(changed[position].values, weights)[0] for position, weights in direct.items())
                moved[name] += ((after - before) ** 2).sum(1).mean()
    found, names = [], tuple(shuffled)
    for name in sorted(names, key=lambda name: -moved[name]):
        share = min(moved[name] / total, 1.0)
        kind = _kind(share, table[:, columns == name], table[:, columns != name], evidence)
        found.append(Direction(kind, name, float(share), "parameter", (np.array(names) == name) * 1.0, names))
    return found


def _kind(
    share: float, along: np.ndarray, others: np.ndarray, evidence: Residuals
) -> Literal["sensitive", "invariant", "untested"]:
    """Invariant only if the played rows varied `along` it, apart from the `others`, and exclude an effect."""
    if not evidence.tuned:
        return "untested"
    root = np.sqrt(precision(evidence.repeats) / precision(evidence.repeats).sum())[:, None]
    known = root * np.column_stack([np.ones(len(root)), others[evidence.rows]])
    played = root * along[evidence.rows]
    varied = ((played - known @ np.linalg.lstsq(known, played)[0]) ** 2).sum() / along.var(0).sum()
    if varied < 0.1:
        return "untested"
    if share >= SENSITIVE:
        return "sensitive"
    powers = _powers(along)[evidence.rows]
    vectors, singular, _ = np.linalg.svd(root * (powers - root.T**2 @ powers), full_matrices=False)
    basis, residuals = vectors[:, singular > 1e-6 * singular[0]], root * evidence.residuals
    noise = np.linalg.svd(residuals, compute_uv=False) ** 2 / max(len(root) - basis.shape[1] - 1, 1)
    unexplained = max(((basis.T @ residuals) ** 2).sum() - basis.shape[1] * noise.sum(), 0)
    error = np.sqrt(2 * basis.shape[1] * (noise**2).sum() + 4 * unexplained * noise.max())
    bound = (unexplained + 2 * error) / min(varied, 1) / max(evidence.fitted.var(0).sum(), 1e-300)
    return "invariant" if share + bound < INVARIANT else "untested"


def _powers(along: np.ndarray) -> np.ndarray:
    """Centred columns that span smooth effects of one direction, or any effect of a category."""
    if along.shape[1] == 1:
        along = np.tanh((along - along.mean()) / (2 * along.std() + 1e-300)) ** np.arange(1, 4)
    return along - along.mean(0)
