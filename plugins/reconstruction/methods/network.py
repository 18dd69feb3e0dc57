"""A small residual network of dilated convolutions over time, its loss, and an optimiser that takes a second."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ....acquisition.progress import Progress

DILATIONS = (1, 3, 6, 1)
_SNIPPETS, _SNIPPET_ROWS = 4, 96
_MOMENTUM = 0.85
_DAMPING = 0.01
STACK = 2
"""Frames in one row of the network."""
_COMPRESSION = 0.8
_LOCAL_FRAMES = 96


class EnvelopeLoss:
    """Squared error of compressed amplitudes, relative to the band's loudness within 0.4 s, and a little of logs."""

    def __init__(self, guess: np.ndarray, room: np.ndarray, truth: np.ndarray, centres_hz: np.ndarray) -> None:
        log_truth = np.log(truth + 1e-7) / 2
        compressed = np.exp(_COMPRESSION * log_truth)
        half = _LOCAL_FRAMES // 2
        sums = np.pad(np.square(compressed), ((half, half), (0, 0)), "reflect").cumsum(0, dtype=float)
        local = ((sums[2 * half :] - sums[: -2 * half]) / (2 * half)).astype(np.float32)
        importance = np.where((centres_hz > 120) & (centres_hz < 4300), 1, 0.4).astype(np.float32)
        arrays = guess, room, log_truth, compressed, 1 / (local + 0.0016), room * importance
        self._arrays = [stacked(array) for array in arrays]

    def slope(self, outputs: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The loss's slope at the network's `outputs` for the rows at `positions`."""
        guess, room, log_truth, truth, weight, reach = (array[positions] for array in self._arrays)
        log_amplitude = np.minimum(guess + room * outputs, 12)
        amplitude = np.exp(_COMPRESSION * log_amplitude)
        error = np.clip((amplitude - truth) * amplitude * weight, -4, 4)
        return (error + 0.03 * np.clip(log_amplitude - log_truth, -1, 1)) * reach


def stacked(by_frame: np.ndarray) -> np.ndarray:
    """(frame, value) as the network's rows."""
    return by_frame.reshape(len(by_frame) // STACK, -1)


def layer_shapes(inputs: int, width: int, outputs: int) -> list[tuple[int, int]]:
    """The shape of each layer's weights, whose last row is the bias."""
    blocks = [(3 * width + 1, width), (width + 1, width)] * len(DILATIONS)
    return [(inputs + 1, width), *blocks, (width + 1, outputs)]


def forward(weights: list[np.ndarray], rows: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The outputs for successive `rows`, (time, input), and what went into each layer."""
    inputs: list[np.ndarray] = []

    def next_layer(values: np.ndarray) -> np.ndarray:
        layer = weights[len(inputs)]
        inputs.append(values)
        result = values @ layer[:-1]
        result += layer[-1]
        return result

    state = next_layer(rows)
    for reach in DILATIONS:
        taps = np.zeros((len(state), 3, state.shape[1]), state.dtype)
        taps[reach:, 0], taps[:, 1], taps[:-reach, 2] = state[:-reach], state, state[reach:]
        state += next_layer(np.maximum(next_layer(taps.reshape(len(state), -1)), 0))
    return next_layer(state), inputs


def backward(weights: list[np.ndarray], inputs: list[np.ndarray], slope: np.ndarray) -> list[np.ndarray]:
    """The loss's slope at each layer's output, given its `slope` at the network's."""
    slopes = [slope]
    state = slope @ weights[-1][:-1].T
    for block, reach in reversed(list(enumerate(DILATIONS))):
        hidden = state @ weights[2 * block + 2][:-1].T
        hidden *= inputs[2 * block + 2] > 0
        slopes += [state, hidden]
        taps = (hidden @ weights[2 * block + 1][:-1].T).reshape(len(state), 3, -1)
        state = state + taps[:, 1]
        state[:-reach] += taps[reach:, 0]
        state[reach:] += taps[:-reach, 2]
    return [state, *reversed(slopes)]


def train(
    rows: np.ndarray,
    slope_of: Callable[[np.ndarray, np.ndarray], np.ndarray],
    shapes: list[tuple[int, int]],
    steps: int,
    rng: np.random.Generator,
    progress: Progress,
) -> list[np.ndarray]:
    """Fit weights to random snippets of `rows`. `slope_of(outputs, positions)` is the loss's slope at the outputs."""
    scales = [0.7, *[1.0, 0.2] * len(DILATIONS), 0.0]
    weights = [
        rng.standard_normal(shape, np.float32) * (scale / shape[0] ** 0.5)
        for shape, scale in zip(shapes, scales, strict=True)
    ]
    descents = [_Descent(layer) for layer in weights]
    top_rate = 0.13 / shapes[0][1]
    for step in range(steps):
        if step % 16 == 0:
            progress(step / steps, "Learning from the codebook")
        starts = rng.integers(len(rows) - _SNIPPET_ROWS, size=_SNIPPETS)
        positions = (starts[:, None] + np.arange(_SNIPPET_ROWS)).ravel()
        outputs, inputs = forward(weights, rows[positions])
        slopes = backward(weights, inputs, slope_of(outputs, positions))
        rate = top_rate * min((step + 1) / 20, 1, 1.5 * (1 - step / steps))
        for descent, entering, slope in zip(descents, inputs, slopes, strict=True):
            descent.step(step, entering, slope, rate)
    return weights


class _Descent:
    """One layer's momentum descent, with the gradient whitened on both sides.

    The factors are those of K-FAC (Martens and Grosse, 2015), to the power −½. Each step has a fixed size.
    """

    def __init__(self, weights: np.ndarray) -> None:
        self._weights = weights
        self._velocity = np.zeros_like(weights)
        self._scatters = [np.zeros((size, size), np.float32) for size in weights.shape]
        self._whiteners: list[np.ndarray] = []

    def step(self, number: int, inputs: np.ndarray, slope: np.ndarray, rate: float) -> None:
        if number % 8 == 0:
            for scatter, side in zip(
                self._scatters, (np.pad(inputs, ((0, 0), (0, 1)), constant_values=1), slope), strict=True
            ):
                scatter *= 0.8
                scatter += side.T @ side
        if number in (0, 8, 48) or number % 112 == 0:
            self._whiteners = [_inverse_root(scatter) for scatter in self._scatters]
        gradient = np.empty_like(self._weights)
        np.matmul(inputs.T, slope, out=gradient[:-1])
        np.matmul(np.ones(len(slope), np.float32), slope, out=gradient[-1])
        self._velocity += gradient
        self._velocity *= _MOMENTUM
        gradient += self._velocity  # Nesterov's look ahead.
        change = self._whiteners[0] @ gradient @ self._whiteners[1]
        change *= rate / (float(np.vdot(change, change) / change.size) ** 0.5 + 1e-20)
        self._weights -= change


def _inverse_root(scatter: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(scatter)
    values = np.maximum(values, 0) / (values.mean() + 1e-20) + _DAMPING
    return (vectors / np.sqrt(values)) @ vectors.T
