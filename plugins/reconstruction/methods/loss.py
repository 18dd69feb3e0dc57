"""What the envelope network is trained to make small."""

import numpy as np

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
