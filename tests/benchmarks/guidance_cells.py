"""Simulated cells in parameter spaces, and how a plan of trials is scored on them. It needs only numpy.

A point is a row of shares of each range. Rates are spikes in a trial.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

GOALS = ("map", "drive", "boundary")


@dataclass(frozen=True)
class Cell:
    circular: tuple[bool, ...]
    rate: Callable
    drift: float = 0.0
    """The share of its gain that it loses in the first 200 trials."""
    adaptation: float = 0.0
    """The most that recent, similar stimuli take from a response."""

    def responder(self, rng):
        """A function from each trial's point to its count, which is Poisson with a gain that jitters by 30%."""
        played = []

        def respond(point):
            gain = 1 - self.drift * min(len(played) / 200, 1)
            if self.adaptation and played:
                recent = np.array(played[:-11:-1])
                alike = bump(np.linalg.norm(recent - point, axis=1), 0.15) @ 0.7 ** np.arange(len(recent))
                gain *= 1 - self.adaptation * min(alike / 2, 1)
            played.append(point)
            return rng.poisson(gain * self.rate(point[None])[0] * rng.gamma(11, 1 / 11))

        return respond


def bump(offset, width):
    return np.exp(-0.5 * (offset / width) ** 2)


def ring(turns, width):
    return bump(np.sin(np.pi * turns) / np.pi, width)


def rise(offset, width):
    return 1 / (1 + np.exp(-offset / width))


def tone(rng, **nuisances):
    """Frequency and level: a V that widens above its threshold."""
    best, threshold, tip = rng.uniform(0.15, 0.85), rng.uniform(0.2, 0.6), rng.uniform(0.015, 0.04)

    def rate(x):
        above = x[:, 1] - threshold
        return 1 + 10 * bump(x[:, 0] - best, tip + 0.1 * above.clip(0)) * rise(above, 0.05)

    return Cell((False, False), rate, **nuisances)


def grating(rng, **nuisances):
    """Direction, spatial frequency, temporal frequency and contrast, with a weaker lobe in the opposite direction."""
    direction, spatial, temporal, half, opposite = rng.uniform([0, 0.2, 0.3, 0.3, 0], [1, 0.8, 0.7, 0.7, 0.8])

    def rate(x):
        lobes = ring(x[:, 0] - direction, 0.07) + opposite * ring(x[:, 0] - direction - 0.5, 0.07)
        return 1 + 12 * lobes * bump(x[:, 1] - spatial, 0.16) * bump(x[:, 2] - temporal, 0.35) * rise(
            x[:, 3] - half, 0.1
        )

    return Cell((True, False, False, False), rate, **nuisances)


def field(rng):
    """Two of position, and size, orientation, spatial frequency and a phase that is ignored."""
    centre, orientation, spatial = rng.uniform(0.2, 0.8, 2), rng.random(), rng.uniform(0.3, 0.7)

    def rate(x):
        place = bump(np.linalg.norm(x[:, :2] - centre, axis=1), 0.15 + 0.12 * x[:, 2])
        return 1 + 12 * place * (0.2 + 0.8 * ring(x[:, 3] - orientation, 0.13)) * bump(x[:, 4] - spatial, 0.3)

    return Cell((False, False, False, True, False, True), rate)


def oblique(rng):
    """Tuned to two mixtures of ten parameters."""
    axes, centre = np.linalg.qr(rng.normal(size=(10, 2)))[0], rng.uniform(0.3, 0.7, 10)
    return Cell((False,) * 10, lambda x: 1 + 10 * bump(np.linalg.norm((x - centre) @ axes / [1, 1.4], axis=1), 0.16))


def two_peaks(rng):
    first, second, phases = rng.uniform(0.1, 0.4), rng.uniform(0.6, 0.9), rng.random(2)

    def rate(x):
        peaks = [
            bump(x[:, 0] - at, 0.07) * ring(x[:, 2] - phase, 0.16)
            for at, phase in zip((first, second), phases, strict=True)
        ]
        return 1 + 10 * (peaks[0] + 0.8 * peaks[1]) * rise(x[:, 1] - 0.4, 0.1)

    return Cell((False, False, True, False), rate)


def suppressed(rng):
    best, threshold = rng.uniform(0.2, 0.8), rng.uniform(0.15, 0.55)
    return Cell((False, False, True), lambda x: 8 - 7.5 * bump(x[:, 0] - best, 0.12) * rise(x[:, 1] - threshold, 0.08))


def broad(rng):
    best, phase = rng.uniform(0.2, 0.8), rng.random()

    def rate(x):
        return 3 + 12 * bump(x[:, 0] - best, 0.35) * (0.3 + 0.7 * x[:, 1]) * (0.5 + 0.5 * ring(x[:, 2] - phase, 0.16))

    return Cell((False, False, True, False), rate)


def weak(rng):
    best = rng.uniform(0.2, 0.8, 2)
    return Cell((False, False, True), lambda x: 0.3 + 2 * bump(x[:, 0] - best[0], 0.15) * bump(x[:, 1] - best[1], 0.25))


KINDS = {
    "tone": tone,
    "grating": grating,
    "field": field,
    "oblique": oblique,
    "two peaks": two_peaks,
    "suppressed": suppressed,
    "broad": broad,
    "weak": weak,
    "drifting": lambda rng: grating(rng, drift=0.4),
    "adapting": lambda rng: grating(rng, adaptation=0.4),
}


def drawn(kind, number):
    """A cell, the points at which it is scored, the level of its contour, and the generator of its trials."""
    rng = np.random.default_rng([list(KINDS).index(kind), number])
    cell = KINDS[kind](rng)
    test = rng.random((2000, len(cell.circular)))
    truth = cell.rate(test)
    return cell, test, float(truth.min() + 0.4 * np.ptp(truth)), rng


def scores(chooser, kind, number, budgets):
    """Each goal's score at each budget, and the processor's milliseconds for choosing and taking in one trial.

    A chooser is made from the cell's circles, the level and a seed. It has `ask`, `tell` and `predict`.
    """
    cell, test, level, rng = drawn(kind, number)
    plan, respond, truth = chooser(cell.circular, level, number), cell.responder(rng), cell.rate(test)
    found, played, spent_s = {goal: [] for goal in GOALS}, [], 0.0
    for trials in range(1, budgets[-1] + 1):
        start = time.process_time()
        played.append(plan.ask())
        plan.tell(played[-1], respond(played[-1]))
        spent_s += time.process_time() - start
        if trials in budgets:
            predicted, at_played = np.split(plan.predict(np.vstack([test, played])), [len(test)])
            if cell.drift or cell.adaptation:  # the shape is asked for, not the gain
                predicted = predicted * (predicted @ truth) / (predicted @ predicted)
            side = np.sign(level - np.median(truth))
            inside, called = side * (truth - level) > 0, side * (predicted - level) > 0
            found["map"].append(max(1 - np.mean((predicted - truth) ** 2) / truth.var(), 0))
            found["drive"].append((cell.rate(played[at_played.argmax()][None])[0] - truth.min()) / np.ptp(truth))
            found["boundary"].append((inside & called).sum() / (inside | called).sum())
    return {**found, "ms": 1e3 * spent_s / budgets[-1]}
