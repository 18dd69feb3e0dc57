"""Receptive fields: the smooth linear filter over a sound or an image that best predicts a cell's mean responses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..features.sounds import LAGS_S
from ..model.base import ResponseModel

LEAST_STIMULI = 10
_FOLDS = 5
_PENALTIES = 10.0 ** np.arange(-3, 1.1, 0.5)
"""As shares of the features' largest variance."""
_PLAINER = 0.04
"""The strongest penalty is taken that loses no more than this share of what is explained. Weaker ones ripple."""
_MOST_SAMPLES = 12_000
_SIDE = 16
_LEAST_Z = 3.0
"""How many standard errors above 0 the held-out correlation must lie."""
_RIVAL = 0.7
_NEAR = 0.3
"""As a share of an image's side."""


@dataclass(frozen=True, eq=False)
class ReceptiveField:
    """Weights from −1 to 1, where more of `kind` raises the response."""

    kind: Literal["sound level", "brightness", "local contrast"]
    weights: np.ndarray
    """(frequency, time) from low and early, or (y, x) from the top left."""
    held_out_r: float
    """The correlation of its predictions with the mean responses to stimuli that it was not fitted to."""
    times_s: np.ndarray | None = None
    """(time,) even centres. Negative ones lie before the response; others count from the sound's start."""
    frequencies_hz: np.ndarray | None = None
    """(frequency,) centres, evenly spaced in octaves."""
    driven: bool = False
    """Whether even sound at the trough's frequency goes with more spikes, as in a cell that answers onsets."""

    def peak(self) -> tuple[float, float, int]:
        """The line and the column of the strongest weight, between cells, and its sign."""
        least = 0.999 if self.frequencies_hz is None else 0.75  # a sound's field is known by its excitation
        sign = 1 if self.driven or self.weights.max() > least else -1
        weights = sign * self.weights
        line, column = np.unravel_index(weights.argmax(), weights.shape)
        return _summit(weights[:, column], int(line)), _summit(weights[line], int(column)), sign

    def centre(self) -> dict[str, float]:
        """Where the `peak` lies, by the names of its columns in cells.csv. In an image it is in shares of each side.

        A sound's field has none if it peaks at the end of its frequencies, or almost as high at others. Nor has
        an image's, if a third of its energy lies far from the peak, as in a ring or a grating.
        """
        line, column, sign = self.peak()
        if self.times_s is None or self.frequencies_hz is None:
            (height, width), (y, x) = self.weights.shape, np.indices(self.weights.shape)
            near = np.hypot((y - line) / height, (x - column) / width) < _NEAR
            compact = np.average(near, weights=self.weights**2) > 2 / 3
            return {"field_x": (column + 0.5) / width, "field_y": (line + 0.5) / height} if compact else {}
        profile = (sign * self.weights).max(1)
        rivals = np.delete(profile, _run(profile, top := int(profile.argmax())))
        if top in (0, len(profile) - 1) or rivals.max(initial=0) > _RIVAL * profile[top]:
            return {}
        hz = 2 ** np.interp(line, np.arange(len(self.frequencies_hz)), np.log2(self.frequencies_hz))
        time_s = float(np.interp(column, np.arange(len(self.times_s)), self.times_s))
        return {"field_hz": float(hz)} | ({"field_lag_s": -time_s} if self.times_s[-1] <= 0 else {})


class _Design(NamedTuple):
    kind: Literal["sound level", "brightness", "local contrast"]
    values: np.ndarray
    """(row, bin, feature), with one bin where the filter predicts the whole response."""
    pictured: np.ndarray
    """(feature, line, column) what each feature's weight adds to the picture."""
    times_s: np.ndarray | None = None
    frequencies_hz: np.ndarray | None = None


def receptive_fields(model: ResponseModel, cells: Sequence[int]) -> list[ReceptiveField | None]:
    """Each cell's field, or None where no linear filter predicts held-out stimuli.

    For an image the filter acts on brightness or on local contrast, whichever predicts better.
    """
    data, found = model.data, list[ReceptiveField | None]([None] * len(cells))
    rows = np.flatnonzero(data.sums.repeats[:, list(cells)].any(1))
    rows = rows[:: len(rows) * data.sums.bins // _MOST_SAMPLES + 1]
    stimulus = np.unique(data.rows.stimulus[rows], return_inverse=True)[1]
    if len(rows) < LEAST_STIMULI or stimulus.max() < _FOLDS - 1:
        return found
    repeats, means = data.sums.repeats[np.ix_(rows, np.array(cells))].T, data.sums.means(rows, cells)
    seen = (repeats > 0)[:, :, None]
    means = (means - (means * seen).sum(1, keepdims=True) / seen.sum(1, keepdims=True).clip(1)) * seen
    weights = np.sqrt(1 / (1 + 2 / repeats.max(0)))[:, None, None]
    for design in _designs(model, rows):
        bins = design.values.shape[1]
        y = (means if bins > 1 else means.sum(2, keepdims=True)).transpose(1, 2, 0) * weights
        x = (design.values - design.values.mean(0)) * weights
        filters, scores, errors = _ridge(x, y, stimulus % _FOLDS)
        pictures, covariances = np.tensordot(filters.T, design.pictured, 1), np.tensordot(x, y, ((0, 1), (0, 1)))
        for place in np.flatnonzero(scores > _LEAST_Z * errors):
            if (best := found[place]) is None or scores[place] > best.held_out_r:
                picture = (pictures[place] / np.abs(pictures[place]).max()).astype(np.float32)
                axes, at_trough = (design.times_s, design.frequencies_hz), design.pictured[:, picture.min(1).argmin()]
                driven = design.kind == "sound level" and at_trough.sum(1) @ covariances[:, place] > 0
                found[place] = ReceptiveField(design.kind, picture, float(scores[place]), *axes, bool(driven))
    return found


def _ridge(x: np.ndarray, y: np.ndarray, fold: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(feature, cell) filters from (row, bin, feature) and (row, bin, cell), with their held-out r and its error.

    The error is what the correlation would scatter by if each row's responses were as likely to have the other sign.
    """

    def flat(values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, values.shape[2])

    gram, cross = flat(x).T @ flat(x), flat(x).T @ flat(y)
    variances, axes = np.linalg.eigh(gram)
    penalties = _PENALTIES * variances[-1] + 1e-300
    products, squares = np.zeros((len(penalties), len(x), y.shape[2])), np.zeros((len(penalties), y.shape[2]))
    for held in (fold == number for number in range(_FOLDS)):
        x_held, y_held = flat(x[held]), flat(y[held])
        spread, turned = np.linalg.eigh(gram - x_held.T @ x_held)
        projected, aligned = x_held @ turned, turned.T @ (cross - x_held.T @ y_held)
        for place, penalty in enumerate(penalties):
            predicted = projected @ (aligned / (spread + penalty)[:, None])
            products[place, held] = (predicted * y_held).reshape(y[held].shape).sum(1)
            squares[place] += (predicted**2).sum(0)
    explained, cell = 2 * products.sum(1) - squares, np.arange(y.shape[2])
    enough = explained >= explained.max(0) - _PLAINER * np.abs(explained.max(0))
    best = len(penalties) - 1 - enough[::-1].argmax(0)
    products, scale = products[best, :, cell], np.sqrt(squares[best, cell] * (flat(y) ** 2).sum(0)) + 1e-300
    filters = axes @ (axes.T @ cross / (variances[:, None] + penalties[best]))
    return filters, products.sum(1) / scale, np.sqrt((products**2).sum(1)) / scale


def _designs(model: ResponseModel, rows: np.ndarray) -> Iterator[_Design]:
    stimuli, design = model.data.stimuli, model.basis.design
    if (thumbnails := stimuli.descriptors.get("thumbnail")) is not None:
        yield from _image_designs([thumbnails[position] for position in model.data.rows.stimulus[rows]])
    elif design.frequencies_hz is not None and design.cues is not None and design.cues.shape[1] > 1:
        levels, octaves = design.cues[rows, :, 0].astype(float), np.log2(design.frequencies_hz)
        bands, step = levels.shape[3], np.ptp(octaves) / max(len(octaves) - 1, 1)
        centres = octaves[0] - step / 2 + (np.arange(bands) + 0.5) / bands * step * len(octaves)
        lags_s = np.linspace(LAGS_S[-1], LAGS_S[0], 28)
        in_time = _interpolation(LAGS_S, lags_s)
        pictured = np.einsum("lt,bf->lbft", in_time, _interpolation(centres, octaves))
        values, pictured = levels.reshape(*levels.shape[:2], -1), pictured.reshape(-1, *pictured.shape[2:])
        yield _Design("sound level", values, pictured, -lags_s, design.frequencies_hz)
    elif design.frequencies_hz is not None and design.times_s is not None:
        shape = len(design.times_s), len(design.frequencies_hz)
        bumps = np.einsum("at,bf->abft", _bumps(shape[0], 6), _bumps(shape[1], 18)).reshape(-1, *shape[::-1])
        levels = design.feature_sets["spectrogram"][rows].reshape(-1, *shape).transpose(0, 2, 1)
        values = np.tensordot(levels, bumps, ((1, 2), (1, 2)))
        yield _Design("sound level", values[:, None], bumps, design.times_s, design.frequencies_hz)


def _image_designs(thumbnails: Sequence[np.ndarray]) -> Iterator[_Design]:
    grey = np.array([thumbnail @ np.full(3, 1 / 765, np.float32) for thumbnail in thumbnails])
    contrast = np.zeros_like(grey)
    contrast[:, 1:, 1:] = np.sqrt(np.hypot(np.diff(grey, axis=1)[:, :, 1:], np.diff(grey, axis=2)[:, 1:]))
    for images, count in ((grey, _SIDE), (contrast, _SIDE // 2)):
        down, across = _bumps(images.shape[1], count), _bumps(images.shape[2], count)
        values, small = (down @ images @ across.T).reshape(len(images), 1, -1), _bumps(2 * _SIDE, count)
        pictured = np.einsum("ay,bx->abyx", small, small).reshape(-1, 2 * _SIDE, 2 * _SIDE)
        yield _Design("brightness" if images is grey else "local contrast", values.astype(float), pictured)


def _bumps(length: int, count: int) -> np.ndarray:
    """(count, length) evenly spaced Gaussians that overlap."""
    apart = (np.arange(length) + 0.5) / length * count - (np.arange(count)[:, None] + 0.5)
    return np.exp(-0.5 * (apart / 0.7) ** 2).astype(np.float32)


def _interpolation(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """(known, wanted) the weights of linear interpolation."""
    return np.array([np.interp(wanted, known, unit) for unit in np.eye(len(known))])


def _summit(values: np.ndarray, highest: int) -> float:
    """The centre of mass of the `_run`."""
    run = _run(values, highest)
    return float(np.average(run, weights=values[run] - values[highest] / 2 + 1e-12))


def _run(values: np.ndarray, highest: int) -> np.ndarray:
    """The positions around the highest value that stay above half of it."""
    below = np.flatnonzero(values < values[highest] / 2)
    return np.arange(below[below < highest].max(initial=-1) + 1, below[below > highest].min(initial=len(values)))
