"""The simulated rig as a source of trials."""

from collections.abc import Mapping

import numpy as np

from ..errors import check_choice
from ..sounds import Sound
from ..sources.base import Link
from ..sources.player import Player
from ..stimuli import Stimuli
from ..trials import Span, Spikes, Trial
from .cells import CELLS
from .chirps import DURATION_S, chirps
from .ear import STEP_S, STEPS, nerve

_CHIRPS = 30
_KNOTS_S = np.arange(STEPS + 1) * STEP_S


class SimulatedRig(Player):
    """300 synthesised chirps and 12 simulated cells. The seed draws the chirps and the spikes.

    `stimuli` holds the sounds, `units` the cells' ids and `kinds` what each cell is tuned to, in words.
    """

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        self._rng = np.random.default_rng(seed)
        self.stimuli = chirps(_CHIRPS, self._rng)
        self.units = tuple(cell.name for cell in CELLS)
        self.kinds = {cell.name: cell.kind for cell in CELLS}
        self._strong: list[float | None] = [None] * len(CELLS)
        self._evoked = self._evoked_by(self.stimuli)

    def follow(self, stimuli: Stimuli, span_s: Span) -> None:
        """Learn to play the sounds that `Experiment.create_stimuli` has made from its own."""
        new = [name for name in stimuli.recipes if name not in self.stimuli.positions]
        made = {name: stimuli.sound(stimuli.index(name)) for name in new}
        if made := {name: sound for name, sound in made.items() if sound.duration_s == DURATION_S}:
            self.learn(made)
        super().follow(stimuli, span_s)

    def learn(self, sounds: Mapping[str, Sound]) -> None:
        """Take more sounds, by id, of one length and sample rate. The cells hear their first 160 ms."""
        more = Stimuli(tuple(sounds), "sound", tuple(sounds.values()))
        self._evoked = np.concatenate([self._evoked, self._evoked_by(more)], 1)
        self.stimuli = self.stimuli.extended(more)

    def rates(self, unit: str, edges_s: np.ndarray) -> np.ndarray:
        """(stimulus, bin) the true expected spike counts between `edges_s`, in seconds from onset."""
        check_choice("unit", unit, self.units)
        cell, edges_s = self.units.index(unit), np.asarray(edges_s, float)
        return np.diff([self._expected(cell, position, edges_s) for position in range(len(self.stimuli))])

    def trial(self, stimulus: str, span_s: Span | None = None) -> Trial:
        """Play a stimulus, and observe `span_s` from its onset: by default the source's own, with a baseline."""
        position = self.stimuli.index(stimulus)
        span_s = span_s or self.span_s
        knots_s = np.unique(np.clip([*span_s, *_KNOTS_S], *span_s))
        trains = [self._train(cell, position, knots_s) for cell in range(len(CELLS))]
        return Trial(stimulus, self.units, Spikes.of_trains(trains), observed_s=span_s, duration_s=DURATION_S)

    def link(self) -> Link:
        return Link("live", "Simulated rig")

    def _evoked_by(self, sounds: Stimuli) -> np.ndarray:
        """(unit, stimulus, step + 1) spikes beyond the spontaneous ones, from onset up to each step."""
        drive = nerve([sounds.sound(position) for position in range(len(sounds))])
        found = [cell.evoked_hz(drive, strong) for cell, strong in zip(CELLS, self._strong, strict=True)]
        self._strong = [strong for _, strong in found]
        return np.pad(np.stack([rates_hz.T for rates_hz, _ in found]).cumsum(-1) * STEP_S, ((0, 0), (0, 0), (1, 0)))

    def _expected(self, cell: int, position: int, times_s: np.ndarray) -> np.ndarray:
        return CELLS[cell].spontaneous_hz * times_s + np.interp(times_s, _KNOTS_S, self._evoked[cell, position])

    def _train(self, cell: int, position: int, knots_s: np.ndarray) -> np.ndarray:
        """Every n-th event of a Poisson process at n times the rate: a gamma process with exactly the true mean."""
        order, spread = CELLS[cell].regularity, CELLS[cell].gain_spread
        gain = self._rng.gamma(spread**-2, spread**2) if spread else 1.0
        expected = self._expected(cell, position, knots_s)
        count = self._rng.poisson(gain * order * (expected[-1] - expected[0]))
        events = np.sort(self._rng.uniform(expected[0], expected[-1], count))
        return np.interp(events[self._rng.integers(order) :: order], expected, knots_s)
