"""A dozen cells with known tuning."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from .ear import CENTRES_HZ, band, delayed, smoothed

Tuning = Callable[[np.ndarray], np.ndarray]
"""From the nerve's drive, (step, sound, channel), to an excitation, (step, sound), that is 0 in silence."""


@dataclass(frozen=True)
class Cell:
    """A cell fires at `spontaneous_hz` in silence and nears `driven_hz` for the sounds that affect it most."""

    name: str
    kind: str
    spontaneous_hz: float
    driven_hz: float = 0.0
    latency_s: float = 0.0
    tuning: Tuning | None = None
    regularity: int = 1
    """The order of the gamma process that draws its spikes; 1 is Poisson."""
    gain_spread: float = 0.0
    """The standard deviation of its gain from trial to trial."""

    def evoked_hz(self, drive: np.ndarray, strong: float | None = None) -> tuple[np.ndarray, float]:
        """(step, sound) spikes/s beyond the spontaneous ones, and the excitation that counts as `strong`.

        Unless that is given, these sounds set it.
        """
        if self.tuning is None:
            return np.zeros(drive.shape[:2]), 1.0
        excitation = delayed(np.maximum(self.tuning(drive), 0), self.latency_s).astype(float)
        strong = strong or float(np.quantile(excitation, 0.98))
        return (self.driven_hz - self.spontaneous_hz) * np.tanh(1.5 * excitation / strong), strong


def _sustained(drive: np.ndarray, centre_hz: float, width_octaves: float = 0.2) -> np.ndarray:
    excitation = band(drive, centre_hz, width_octaves)
    return smoothed(excitation - 0.3 * smoothed(excitation, 0.02), 0.002)


def _flanked(drive: np.ndarray) -> np.ndarray:
    flanks = band(drive, 2400, 0.15) + band(drive, 5100, 0.15)
    return smoothed(band(drive, 3500, 0.15) - 0.6 * delayed(flanks, 0.002), 0.002)


def _onset(drive: np.ndarray) -> np.ndarray:
    excitation = band(drive, 4200, 0.5)
    return smoothed(excitation - 0.9 * smoothed(excitation, 0.012), 0.002)


def _upward(drive: np.ndarray) -> np.ndarray:
    """Coincidences of each channel with the one below it a little earlier, less those with the one above."""
    earlier = delayed(drive, 0.012)
    motion = earlier[..., :-1] * drive[..., 1:] - earlier[..., 1:] * drive[..., :-1]
    return smoothed(motion[..., CENTRES_HZ[1:] > 2000].sum(-1), 0.008)


def _masked(drive: np.ndarray) -> np.ndarray:
    """Weak background governs the response to a loud chirp."""
    return smoothed(band(drive, 4500, 0.4) ** 2 * np.exp(-30 * smoothed(band(drive, 1100, 0.4), 0.005)), 0.006)


def _quiet(drive: np.ndarray) -> np.ndarray:
    inhibition = smoothed(np.maximum(drive.max(-1) - 0.4, 0), 0.01)
    return smoothed(delayed(band(drive, 3000, 0.4), 0.006) * np.exp(-25 * inhibition), 0.005)


def _either(drive: np.ndarray) -> np.ndarray:
    """Two peaks of tuning, through a synapse that tires."""
    excitation = np.maximum(band(drive, 2200, 0.15), band(drive, 5800, 0.15)) ** 2
    return smoothed(excitation / (1 + 20 * smoothed(excitation, 0.04)), 0.005)


_midbrain = partial(Cell, regularity=3, gain_spread=0.1)
_cortex = partial(Cell, regularity=2, gain_spread=0.2)

CELLS = (
    _midbrain("mid-low", "midbrain-like: sustained, near 2.3 kHz", 6, 190, 0.007, partial(_sustained, centre_hz=2300)),
    _midbrain("mid-high", "midbrain-like: sustained, near 5.6 kHz", 4, 170, 0.006, partial(_sustained, centre_hz=5600)),
    _midbrain("mid-narrow", "midbrain-like: 3.5 kHz, with inhibitory flanks", 8, 200, 0.008, _flanked),
    _midbrain("mid-onset", "midbrain-like: rises in level around 4.2 kHz", 3, 220, 0.006, _onset),
    _cortex("ctx-sweep", "cortex-like: upward sweeps at any frequency above 2 kHz", 3, 110, 0.014, _upward),
    _cortex("ctx-masked", "cortex-like: chirps near 4.5 kHz, unless there is background", 2, 100, 0.015, _masked),
    _cortex("ctx-quiet", "cortex-like: quiet sounds near 3 kHz, and not loud ones", 3, 90, 0.012, _quiet),
    _cortex("ctx-twin", "cortex-like: either 2.2 or 5.8 kHz, adapting", 4, 100, 0.013, _either),
    _midbrain(
        "sup-wide",
        "suppressed: by any sound around 3.5 kHz",
        70,
        1,
        0.009,
        partial(_sustained, centre_hz=3500, width_octaves=0.6),
    ),
    _midbrain("sup-high", "suppressed: near 4.8 kHz", 85, 1, 0.011, partial(_sustained, centre_hz=4800)),
    Cell("none-slow", "unresponsive: 5 spikes/s", 5.0),
    Cell("none-fast", "unresponsive: 25 spikes/s", 25.0, gain_spread=0.2),
)


REHEARSED = "A rehearsal plays to this experiment. Its cells are simulated."
"""The note that `isoresponse rehearse` leaves in the log, since channels and sorted units do not keep these names."""


def has_simulated_cells(units: Iterable[str]) -> bool:
    """Whether these cells, or a `SpaceRig`'s, are among some units' ids, as after a demo or a rehearsal."""
    ids = " ".join(map(str, units))
    return all(cell.name in ids for cell in CELLS) or "simulated-untuned" in ids
