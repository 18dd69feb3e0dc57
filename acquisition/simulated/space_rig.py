"""Simulated cells that answer any stimulus of a space: for rehearsing one, and for the demo's visual cell."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..quantities import in_words
from ..ready_made import BUILT_IN
from ..sources.base import Link
from ..sources.player import Player
from ..space import Space
from ..stimuli import Stimuli
from ..trials import Span, Spikes, Trial

RESPONSE_S = (0.02, 0.12)
VISUAL_CELL = "v1-simulated"
VISUAL_WINDOW_S = (0.04, 0.29)
_GAIN_SPREAD = 0.2


@dataclass(frozen=True)
class PeakedCell:
    """Its rate is a Gaussian of each parameter that it is tuned to, between `spontaneous_hz` and `peak_hz`."""

    name: str
    spontaneous_hz: float
    peak_hz: float
    tuning: Mapping[str, tuple[float, float]]
    """For some parameters, the best value and the standard deviation, both as shares of the range."""

    def kind(self, space: Space) -> str:
        """Its true tuning, in words."""
        tuned = [parameter for parameter in space.parameters if parameter.name in self.tuning]
        best = in_words(space.parameters, {p.name: p.playable([self.tuning[p.name][0]]).item() for p in tuned})
        extreme = "best" if self.peak_hz > self.spontaneous_hz else "weakest"
        return f"{extreme} at {', '.join(best)}" if best else "untuned"

    def rates_hz(self, space: Space, points: np.ndarray) -> np.ndarray:
        """(point,) spikes/s for (point, parameter) shares. A blank's are NaN."""
        squares = np.zeros(len(points))
        for parameter, shares in zip(space.parameters, points.T, strict=True):
            if parameter.name in self.tuning:
                best, width = self.tuning[parameter.name]
                away = (shares - best + 0.5) % 1 - 0.5 if parameter.scale == "circular" else shares - best
                squares += (away / width) ** 2
        return self.spontaneous_hz + (self.peak_hz - self.spontaneous_hz) * np.nan_to_num(np.exp(-squares / 2))


class SpaceRig(Player):
    """Plays any stimulus of a space that it has been told of. Cells respond during `response_s` from onset."""

    def __init__(self, space: Space, cells: Sequence[PeakedCell], response_s: Span = RESPONSE_S, seed: int = 0) -> None:
        super().__init__()
        self.space, self.cells, self.response_s = space, tuple(cells), response_s
        self.units = tuple(cell.name for cell in cells)
        self.kinds = {cell.name: cell.kind(space) for cell in cells}
        self.stimuli = Stimuli.of_points(space, {"blank": None})
        self._rng = np.random.default_rng(seed)

    @classmethod
    def of(cls, space: Space, seed: int = 0) -> SpaceRig:
        """Ten cells that are each tuned to up to three of the parameters, a suppressed one and an untuned one."""
        rng, names = np.random.default_rng(seed), [p.name for p in space.parameters if not p.fixed]

        def tuning() -> dict[str, tuple[float, float]]:
            return {
                str(name): (1.0, 0.5) if name == "contrast" else (rng.uniform(0.2, 0.8), rng.uniform(0.12, 0.25))
                for name in rng.permutation(names)[:3]
            }

        cells = [PeakedCell(f"simulated-{number}", 5, 120, tuning()) for number in range(1, 11)]
        cells += [PeakedCell("simulated-suppressed", 70, 2, tuning()), PeakedCell("simulated-untuned", 20, 20, {})]
        return cls(space, cells, seed=seed)

    @classmethod
    def visual(cls, seed: int = 0) -> SpaceRig:
        """One cell with a receptive field, a best orientation and a best spatial frequency, among Gabor patches."""
        best = np.random.default_rng(seed).uniform(0.25, 0.75, 4)
        widths = {"x_deg": 0.13, "y_deg": 0.13, "orientation_deg": 0.2, "sf_cpd": 0.3}
        tuning = {name: (float(share), widths[name]) for name, share in zip(widths, best, strict=True)}
        return cls(BUILT_IN["gabor"].space, [PeakedCell(VISUAL_CELL, 2, 80, tuning)], VISUAL_WINDOW_S, seed)

    def follow(self, stimuli: Stimuli, span_s: Span) -> None:
        self.stimuli = stimuli
        super().follow(stimuli, span_s)

    def learn(self, stimulus: str, parameters: Mapping[str, Any] | None) -> None:
        """Take note of a stimulus that may be new."""
        if stimulus not in self.stimuli.positions:
            self.stimuli = self.stimuli.with_points({stimulus: parameters})

    def trial(self, stimulus: str, span_s: Span | None = None) -> Trial:
        """Play a stimulus, and observe `span_s` from its onset: by default the source's own, with a baseline."""
        span_s, row = span_s or self.span_s, [self.stimuli.index(stimulus)]
        point = self.space.points_of({name: self.stimuli.parameters[name][row] for name in self.space.names})
        edges_s = np.clip([span_s[0], *self.response_s, span_s[1]], *span_s)
        trains = []
        for cell in self.cells:
            rates_hz = np.array([cell.spontaneous_hz, cell.rates_hz(self.space, point)[0], cell.spontaneous_hz])
            gain = self._rng.gamma(_GAIN_SPREAD**-2, _GAIN_SPREAD**2)
            counts = self._rng.poisson(gain * rates_hz * np.diff(edges_s))
            trains.append(np.sort(self._rng.uniform(edges_s[:-1].repeat(counts), edges_s[1:].repeat(counts))))
        return Trial(stimulus, self.units, Spikes.of_trains(trains), observed_s=span_s)

    def link(self) -> Link:
        return Link("live", "Simulated rig")
