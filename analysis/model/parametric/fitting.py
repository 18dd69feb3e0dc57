"""Learning a cell's Mahalanobis matrix, link and noise by climbing the evidence, in a fixed number of steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Literal

import numpy as np

from ....acquisition.space import Parameter
from ...threads import one_thread
from . import priors
from .inference import GOLDEN, Hyperparameters, condition, evenly, solve
from .kernel import Encoded, Encoder, Kernel, matern
from .likelihood import Kind, Link, Noise, Normal, Observed, PointSums, Sites, SuppressedLink
from .tuning import Tuning

_Start = Literal["resting", "broad", "suppressed"]
_shared_encoder = lru_cache(4)(Encoder)


@one_thread()
def fit_tuning(
    parameters: Sequence[Parameter],
    sums: PointSums,
    kind: Kind = "counts",
    quick: bool = False,
    like: Tuning | None = None,
) -> Tuning:
    """Fit one cell. The result depends on nothing but the arguments.

    Parameters
    ----------
    parameters : sequence of Parameter
    sums : PointSums
    kind : {"counts", "amplitudes", "signed"}
        Amplitudes are never negative, and have no natural unit. Signed ones have the same noise at every level.
    quick : bool
        Learn the matrix in fewer steps, from fewer points.
    like : Tuning, optional
        Keep this fit's matrix, link and noise, and only take in the trials. Its rows must be the first of `sums`.
    """
    encoder = like.hyper.kernel.encoder if like else _encoder(parameters, sums)
    played = np.flatnonzero(sums.repeats > 0)
    observed, points = Observed.of(sums, played), encoder(sums.points[played])
    if like:
        hyper, known, known_sites = like.hyper, like.played, like.sites
    else:
        subset = evenly(len(played), priors.MOST_QUICK) if quick else _telling(encoder, points, observed, kind)
        climb = _best_climb(encoder, points.rows(subset), observed.rows(subset), kind, quick)
        hyper, known, known_sites = climb.hyper(), played[subset], climb.sites
    sites = Sites.guessed(observed, hyper.link, hyper.noise)
    _, here, there = np.intersect1d(played, known, assume_unique=True, return_indices=True)
    if like:
        same = (like.observed.means[there] == observed.means[here]) & (
            like.observed.exposure[there] == observed.exposure[here]
        )
        here, there = here[same], there[same]
    sites.precision[here], sites.pull[here] = known_sites.precision[there], known_sites.pull[there]
    sweeps = 0 if not len(played) else 2 if len(here) >= 0.75 * len(played) else 6
    return Tuning(sums.points, played, observed, *condition(points, observed, hyper, sites, sweeps))


@one_thread()
def hopeful_tuning(parameters: Sequence[Parameter], sums: PointSums, kind: Kind) -> Tuning:
    """The posterior if the cell does answer strongly somewhere, with a usual matrix. It is for finding that place."""
    encoder = _encoder(parameters, sums)
    played, hope = np.flatnonzero(sums.repeats > 0), priors.HOPE
    summary = _Summary(observed := Observed.of(sums, played), kind)
    narrower = max(len(played) / priors.HOPE_POINTS, 1) ** (1 / max(len(parameters), 2))
    kernel = Kernel.usual(encoder, hope.scale * narrower, hope.single, hope.joint**2)
    link = Link(summary.resting, hope.height * float(np.sqrt(summary.noise.variance(np.array(summary.mean)))))
    hyper = Hyperparameters(kernel, hope.level, np.exp(2 * priors.LOG_OWN.centre), link, summary.noise)
    sites = Sites.guessed(observed, link, summary.noise)
    return Tuning(sums.points, played, observed, *condition(encoder(sums.points[played]), observed, hyper, sites, 6))


def _encoder(parameters: Sequence[Parameter], sums: PointSums) -> Encoder:
    return _shared_encoder(tuple(parameters), tuple(np.flatnonzero(np.isnan(sums.points).any(0)).tolist()))


def _telling(encoder: Encoder, points: Encoded, observed: Observed, kind: Kind) -> np.ndarray:
    """The points that the matrix is learned from. Of many, they are mostly where a first fit expects a response."""
    first = evenly(len(observed.means), priors.MOST_EXACT)
    if len(observed.means) < 1.25 * priors.MOST_EXACT:
        return first
    climb = _best_climb(encoder, points.rows(first), observed.rows(first), kind, quick=True)
    hyper, anchors, solution, _ = condition(points.rows(first), observed.rows(first), climb.hyper(), climb.sites, 0)
    latent = hyper.level + hyper.kernel.between(hyper.kernel.scaled(points), anchors) @ solution.weights
    latent[first] = solution.cavity.mean  # no point is chosen for its own noise
    slopes = 1 - hyper.link.resting(Normal(latent, 0 * latent))
    order = (np.arange(1, len(slopes) + 1) * GOLDEN % 1) / (slopes + priors.EVEN_SHARE * slopes.mean() + 1e-30)
    return np.sort(np.argsort(order, kind="stable")[: priors.MOST_EXACT])


def _best_climb(encoder: Encoder, points: Encoded, observed: Observed, kind: Kind, quick: bool) -> _Climb:
    """Start from a cell that rises from rest, one that never rests and one that is suppressed, and follow the best."""
    summary = _Summary(observed, kind, points)
    if not len(observed.means):
        return _Climb(encoder, points, observed, summary, "resting", 1)
    steps = priors.FLAT_STEPS if summary.flat else priors.QUICK_STEPS if quick else priors.STEPS
    climbs = [_Climb(encoder, points, observed, summary, start, steps) for start in summary.starts]
    if len(climbs) > 1:
        scores = [climb.take(priors.TRIAL_STEPS * (len(climbs) - 1), learn_noise=False) for climb in climbs]
        climbs = [climbs[np.add(scores, list(summary.starts.values())).argmax()]]
    climbs[0].take(steps - climbs[0].taken)
    return climbs[0]


class _Summary:
    """Rough sizes of a cell's responses, from which its fit starts."""

    def __init__(self, observed: Observed, kind: Kind, points: Encoded | None = None) -> None:
        means, exposure, repeats, scatter = observed if len(observed.means) else Observed(*np.ones((4, 1)))
        self.kind, self.mean = kind, float(np.average(means, weights=exposure))
        ordered, spread = np.sort(means), float(means.std())
        self.top = float(ordered[-max(2, len(means) // 10) :].mean())
        self.bottom = float(ordered[0])
        lower = float(ordered[: (len(means) + 1) // 2].mean())
        within = scatter.sum() / max((repeats - 1).sum(), 1)
        tiny = 1e-3 * (spread or abs(self.mean) or 1)
        rough = max(within if (repeats - 1).sum() >= 5 else 0.3 * spread**2, tiny**2)
        gain = np.exp(priors.LOG_GAIN_NOISE.centre)
        if kind == "signed":
            self.noise = Noise(rough, gain, True)
        elif kind == "amplitudes":
            level = max(self.mean, tiny)
            self.noise = Noise(0.7 * rough / level, 0.3 * rough / float(np.mean(means**2) + tiny**2))
        else:
            self.noise = Noise(1.0, gain)
        self.unit = self.noise.fano if kind == "amplitudes" else 1.0
        least = -np.inf if kind == "signed" else self.unit * 0.5 / exposure.sum()
        self.mean = max(self.mean, least)
        self.error = float(np.sqrt(self.noise.variance(np.array(self.mean)) / exposure.mean()))
        lower += 0.6 * self.error
        if points is not None and len(means) >= 20:
            lower = min(lower, _quietest(points.places, means, exposure))
        self.resting = max(min(lower, self.mean), least, -np.inf if kind == "signed" else 0.05 * self.mean)
        self.lowest = self.bottom - 3 * spread - tiny if kind == "signed" else 0.1 * self.resting
        spare = (repeats - 1).sum()  # repeats may be few, and of stronger stimuli than most
        trial = within * max(1 - 3 * np.sqrt(2 / max(spare, 1)), 0)
        if kind != "signed":
            trial *= self.mean * spare / max((repeats - 1) @ means, 1e-300)
        trial = max(trial, self.mean) if kind == "counts" and spare < 100 else trial
        excess = exposure @ (means - self.mean) ** 2 - trial * (len(means) - 1 + np.sqrt(2 * len(means)))
        self.flat = bool(excess <= 0)
        roots = means if kind == "signed" else np.sqrt(means)
        skew = np.mean(((roots - roots.mean()) / (roots.std() or 1)) ** 3)
        quiet = kind == "counts" and self.resting < priors.QUIET_COUNT
        sparse = kind != "signed" and self.mean < 1.5 * self.unit / exposure.mean()
        peaked = quiet or skew > priors.LEAST_SKEW
        odds = priors.RESTING_ODDS + peaked * priors.PEAKED_ODDS / repeats.mean()
        self.starts: dict[_Start, float] = {"resting": odds}
        """Each with its log odds."""
        if not (self.flat or sparse):
            self.starts["broad"] = 0.0
            if kind != "signed" and not peaked and len(means) >= 20:
                self.starts["suppressed"] = 0.0


def _quietest(places: np.ndarray, means: np.ndarray, exposure: np.ndarray, share: float = 0.2) -> float:
    """The mean response of the points whose neighbours answer least. Their own noise has no part in choosing them."""
    apart = (places**2).sum(1) - 2 * places @ places.T
    np.fill_diagonal(apart, np.inf)
    neighbours = means[np.argpartition(apart, 6)[:, :6]].mean(1)
    chosen = np.argsort(neighbours, kind="stable")[: max(int(len(means) * share), 6)]
    return float(np.average(means[chosen], weights=exposure[chosen]))


class _Climb:
    """Adam's steps on the hyperparameters, each with one sweep of expectation propagation."""

    def __init__(
        self, encoder: Encoder, points: Encoded, observed: Observed, summary: _Summary, start: _Start, steps: int
    ) -> None:
        self._encoder, self._points, self._observed, self._steps, self.taken = encoder, points, observed, steps, 0
        resting = start != "broad"
        baseline, self._noise = summary.resting if resting else summary.lowest, summary.noise
        floor = baseline if resting else max(baseline, summary.bottom - 0.5 * (summary.top - summary.bottom))
        self._link = Link(baseline, priors.KNEE * max(summary.top - floor, priors.LEAST_HEIGHT * summary.error))
        count, shared_out = len(encoder.parameters), -0.5 * np.log(max(len(encoder.parameters), 2))
        level = priors.LEVEL if resting else priors.LEVEL._replace(centre=float(self._link.inverse(summary.mean)))
        if start == "suppressed":
            level = level._replace(centre=priors.SUPPRESSED_LEVEL)
            baseline = max(-_quietest(points.places, -observed.means, observed.exposure, 0.5), 1.05 * summary.mean)
            self._link = SuppressedLink(baseline, baseline)
        quieter = 0 if resting else np.log(np.clip(2 * (summary.top - summary.mean) / self._link.scale, 0.3, 1) / 2)
        fano = priors.LOG_FANO if summary.kind == "counts" else priors.LOG_NOISE
        self._baseline_unit = min(self._link.scale, np.inf if self._noise.signed else baseline)
        self._resting_unit = 0.3 * self._link.scale if self._noise.signed else baseline
        groups = [
            (priors.LOG_SCALE, count, shared_out),
            (priors.MIXTURE, len(encoder.lines) * encoder.mixtures, 0),
            (priors.LOG_SINGLE, count, shared_out + quieter),
            (priors.LOG_JOINT, 1, quieter),
            (priors.LOG_OWN, 1, 0),
            (priors.LOG_OWN_BASELINE, 1, 0),
            (level, 1, 0),
            (priors.LOG_BASELINE, 1, 0),
            (fano, 1, 0),
            (priors.LOG_GAIN_NOISE._replace(centre=np.log(self._noise.gain)), 1, 0),
        ]
        rows = [(prior.centre + shift, prior.spread, prior.step) for prior, _, shift in groups]
        self._centre, self._spread, self._step = np.repeat(rows, [size for _, size, _ in groups], 0).T
        self._ignorable = np.repeat([True, False, True, False], [count, groups[1][1], count, 7])
        self._values, self._momentum, self._power = self._centre.copy(), 0.0, 0.0
        self._values[count : -count - 7] = _first_mixtures(encoder, points, observed).ravel()
        if summary.flat:
            self._values[-4] -= 2
            self._link = replace(self._link, baseline=summary.mean - 0.1 * self._baseline_unit)
        self.sites = Sites.guessed(observed, self._link, self._noise)

    def hyper(self) -> Hyperparameters:
        encoder, values, count = self._encoder, self._values, len(self._encoder.parameters)
        joint, own_size, own_baseline, _, _, fano, gain = np.exp(values[-7:]).tolist()
        mixtures = values[count : -count - 7].reshape(len(encoder.lines), encoder.mixtures)
        kernel = Kernel(encoder, np.exp(values[:count]), mixtures, np.exp(values[-count - 7 : -7]), joint**2)
        link = replace(self._link, baseline=self._baseline()[0])
        noise = Noise(self._noise.fano * fano, gain, self._noise.signed, (own_baseline * self._resting_unit) ** 2)
        return Hyperparameters(kernel, float(values[-4]), own_size**2 + 1e-6, link, noise)

    def _baseline(self) -> tuple[float, float]:
        """With its slope by the value that is climbed."""
        first, shift = self._link.baseline, self._values[-3] * self._baseline_unit
        if self._noise.signed:
            return float(first + shift), self._baseline_unit
        return float(first * np.exp(shift / first)), self._baseline_unit * np.exp(shift / first)

    def take(self, steps: int, learn_noise: bool = True) -> float:
        """Gives how well the last step predicted each point from the others."""
        score = -np.inf
        for left in reversed(range(steps)):
            hyper = self.hyper()
            kernel, scaled = hyper.kernel, hyper.kernel.scaled(self._points)
            correlation, slope = matern(scaled.places, scaled.places)
            solution = solve(kernel.completed(correlation, scaled, scaled), hyper, self.sites)
            tilted = solution.tilted(self._observed, hyper)
            self.sites = self.sites.towards(tilted.sites(), priors.DAMPING)
            score = score if left else tilted.log_predictive()
            weights = np.outer(solution.weights, solution.weights)
            weights -= solution.root @ solution.root.T
            by_baseline, by_fano, by_gain, by_variance = tilted.gradient()
            others = [
                kernel.joint * np.vdot(weights, correlation),
                hyper.own_variance * np.trace(weights),
                2 * by_variance,
                solution.weights.sum(),
                by_baseline * self._baseline()[1],
                by_fano * learn_noise,
                by_gain * learn_noise,
            ]
            gradient = np.concatenate([*kernel.gradient(self._points, scaled, weights, slope), others])
            off = (self._values - self._centre) / self._spread
            off *= np.where(self._ignorable & (off < 0), priors.IGNORING / (1 + off**2 / 2), 1)
            self._move(gradient - off / self._spread)
        return score

    def _move(self, gradient: np.ndarray) -> None:
        rate = self._step * (1 - 0.8 * self.taken / self._steps)
        self.taken += 1
        kept, kept_power = priors.MEMORIES
        self._momentum = kept * self._momentum + (1 - kept) * gradient
        self._power = kept_power * self._power + (1 - kept_power) * gradient**2
        size = np.sqrt(self._power / (1 - kept_power**self.taken)) + 0.3
        self._values = self._values + rate * self._momentum / (1 - kept**self.taken) / size


def _first_mixtures(encoder: Encoder, points: Encoded, observed: Observed) -> np.ndarray:
    """Short axes along which the strong responses lie closest together. At 0 the evidence has no slope to follow."""
    lines = points.places[:, : len(encoder.lines)]
    if not encoder.mixtures or len(lines) < 2:
        return np.zeros((len(encoder.lines), encoder.mixtures))
    above = (observed.means - observed.means.mean()).clip(0)
    above += 1e-9 * (above.max() or 1)
    strong, every = lines - above @ lines / above.sum(), lines - lines.mean(0)
    spread = strong.T * above @ strong / above.sum() - 0.5 * every.T @ every / len(lines)
    return 0.3 * np.linalg.eigh(spread)[1][:, : encoder.mixtures]
