"""A fitted cell: its response at any point, with the uncertainty, and the axes along which it changes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from . import priors
from .inference import Hyperparameters, Solution, evenly
from .kernel import Encoded
from .likelihood import Noise, Normal, Observed, Sites

_AT_ONCE = 2048
_MOST_JOINT = 1500
"""Draws at more points than this are exact at this many, and share only what these explain at the others."""
_Z_95 = 1.959964


@dataclass(frozen=True, eq=False)
class Tuning:
    """The posterior of one cell's mean response in a trial.

    `points` are (point, parameter) shares. `rows` (point,) says which row of the fitted sums each point is, so that its
    own part is included; -1 or None is a new stimulus, whose own part is unknown.
    """

    points: np.ndarray
    """Those of every row of the sums."""
    played: np.ndarray
    """The rows that have trials, to which `observed`, `sites` and the solution's marginals belong."""
    observed: Observed
    hyper: Hyperparameters
    anchors: Encoded
    solution: Solution
    sites: Sites

    @property
    def noise(self) -> Noise:
        return self.hyper.noise

    @property
    def baseline(self) -> float:
        """The response at rest. It is far below any response if the cell never rests."""
        return self.hyper.link.baseline

    def predict(self, points: np.ndarray, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """(point,) the mean and the variance of the true mean response."""
        smooth = self.smooth(points)
        mean, widening = self._response(self._with_own_parts(smooth, rows), rows)[0], self._gap_widening(points, smooth)
        return mean, self._response(self._with_own_parts(smooth, rows, widening), rows)[1]

    def as_fitted(self, points: np.ndarray, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """`predict` without the doubt that is added between played points. It is for choosing, not for stating."""
        return self._response(self.latent(points, rows), rows)

    def interval(self, points: np.ndarray, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """(point,) the ends of the 95% interval of the true mean response."""
        smooth, link = self.smooth(points), self.hyper.link
        latent = self._with_own_parts(smooth, rows, self._gap_widening(points, smooth))
        middle, reach, doubt = link(latent.mean), _Z_95 * np.sqrt(latent.variance), self.baseline_doubt(latent)
        kept, offset, own_variance = self._own_baselines(rows, len(points))
        more = _Z_95 * np.sqrt((kept * doubt) ** 2 + own_variance)
        below, above = (np.hypot(kept * (link(latent.mean + side * reach) - middle), more) for side in (-1, 1))
        low = kept * middle + offset - below
        high = np.maximum(kept * middle + above, kept * link.moments(*latent)[0]) + offset
        return low if self.noise.signed else low.clip(0), high

    def draws(
        self, points: np.ndarray, count: int, rng: np.random.Generator, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """(draw, point) joint draws of the true mean responses.

        They spread as the `interval` does, so in wide gaps between played points their mean is above `predict`'s.
        """
        mean, variance = self.smooth(points)
        widening = self._widening * self._gap_widening(points, Normal(mean, variance))
        root, variance = self._joint_root(points) * np.sqrt(widening)[:, None], variance * widening
        smooth = mean + rng.standard_normal((count, root.shape[1])) @ root.T
        kept, offset, own_variance = self._own_parts(rows, len(points))
        left = kept**2 * (variance - (root**2).sum(1)).clip(0) + own_variance
        responses = self.hyper.link(kept * smooth + offset + np.sqrt(left) * rng.standard_normal(smooth.shape))
        doubt = self.baseline_doubt(Normal(kept * mean + offset, kept**2 * variance + own_variance))
        responses += rng.standard_normal((count, 1)) * doubt
        kept, offset, own_variance = self._own_baselines(rows, len(points))
        responses = kept * responses + offset + np.sqrt(own_variance) * rng.standard_normal(smooth.shape)
        return responses if self.noise.signed else responses.clip(0)

    def line_draws(self, line: np.ndarray, count: int) -> np.ndarray:
        """(1 + count, point) the median response at a few points, and then seeded joint draws, without own parts."""
        mean, covariance = self.joint(line)
        variances, axes = np.linalg.eigh(covariance)
        scores = np.random.default_rng(0).standard_normal((1 + count, len(mean)))
        scores[0] = 0
        widening = self._widening * self._gap_widening(line, Normal(mean, covariance.diagonal()))
        return self.hyper.link(mean + scores @ (axes * np.sqrt(variances.clip(0))).T * np.sqrt(widening))

    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """(row,) `as_fitted` for every row of the sums, without that row's trials, but with the matrix of all."""
        latent = self.latent(self.points)
        cavity, own_variance = self.solution.cavity, self.hyper.own_variance
        latent.mean[self.played] = cavity.mean
        latent.variance[self.played] = (cavity.variance - own_variance).clip(0) * self._widening + own_variance
        mean, variance = self._moments(latent)
        return mean, variance + self.noise.baseline_variance

    @cached_property
    def evidence(self) -> float:
        """The log likelihood ratio of the `held_out` predictions over a constant, as if errors were normal.

        The matrix has seen all trials, so an untuned cell may reach a few units. It ranks cells, and is no test.
        """
        means, exposure = self.observed.means, self.observed.exposure
        if len(means) < 3 or not np.ptp(means):
            return 0.0
        predicted = self._moments(self.solution.cavity)[0]
        flat = (exposure @ means - exposure * means) / (exposure.sum() - exposure)
        errors = [exposure @ (means - guess) ** 2 for guess in (flat, predicted)]
        return float(len(means) / 2 * np.log(errors[0] / errors[1]))

    @cached_property
    def matrix(self) -> np.ndarray:
        """(parameter, parameter) the Mahalanobis matrix M of the fitted response, over shares.

        Averaged over the space, a small move d changes the response by ``√(d @ M @ d)``. Parameters are moved by a
        twentieth of their range. A category's change of level counts as a typical move between two random shares.
        """
        parameters = self.hyper.kernel.encoder.parameters
        rng = np.random.default_rng(0)
        points = rng.random((512, len(parameters)))
        slopes = np.zeros_like(points)
        for position, parameter in enumerate(parameters):
            a, b, size = points.copy(), points.copy(), 1 / len(parameter.levels) if parameter.levels else 0.05
            if parameter.levels:
                b[:, position] += size * rng.integers(1, max(len(parameter.levels), 2), len(points))
                b[:, position] %= 1
            elif not parameter.fixed:
                a[:, position] *= 1 if parameter.scale == "circular" else 1 - size
                b[:, position] = a[:, position] + size
            slopes[:, position] = np.subtract(*(self._moments(self.smooth(end, np.float32))[0] for end in (b, a)))
            slopes[:, position] /= 6**-0.5 if parameter.levels else size
        matrix = slopes.T @ slopes / len(points)
        numeric = np.array([not parameter.levels for parameter in parameters])
        return matrix * (np.outer(numeric, numeric) | np.eye(len(numeric), dtype=bool))

    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The `matrix`'s (axis,) strengths, in response per range, strongest first, and (axis, parameter) directions.

        The last axes are the directions that the cell ignores. Each direction's largest weight is positive.
        """
        squares, vectors = np.linalg.eigh(self.matrix)
        directions = vectors.T[::-1]
        largest = directions[np.arange(len(directions)), np.abs(directions).argmax(1)]
        return np.sqrt(squares[::-1].clip(0)), directions * np.sign(largest)[:, None]

    def latent(self, points: np.ndarray, rows: np.ndarray | None = None) -> Normal:
        """The latent values, with own parts."""
        return self._with_own_parts(self.smooth(points), rows)

    def smooth(self, points: np.ndarray, dtype: type = float) -> Normal:
        """The latent values without own parts. Single precision is twice as fast, and enough for choosing."""
        found = Normal(np.empty(len(points)), np.empty(len(points)))
        for first in range(0, len(points), _AT_ONCE):
            part = slice(first, first + _AT_ONCE)
            scaled, found.mean[part], learned = self._projected(points[part], dtype)
            found.variance[part] = self.hyper.kernel.variance(scaled) - np.einsum("ij,ij->i", learned, learned)
        return Normal(found.mean, np.maximum(found.variance, 1e-7))

    def joint(
        self, points: np.ndarray, dtype: type = float, rows: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean of `smooth`, with its (point, point) covariance. Own parts are included only if `rows` are given."""
        scaled, mean, learned = self._projected(points, dtype)
        covariance = self.hyper.kernel.between(scaled, scaled)
        covariance -= learned @ learned.T
        if rows is not None:
            kept, offset, own_variance = self._own_parts(rows, len(points))
            mean, covariance = kept * mean + offset, (covariance * np.outer(kept, kept) + np.diag(own_variance))
        return mean, covariance.astype(dtype, copy=False)

    def baseline_doubt(self, latent: Normal) -> np.ndarray:
        """The standard deviation that the baseline's own uncertainty adds, where the cell may be resting."""
        return self._baseline_error * self.hyper.link.resting(latent)

    @property
    def _widening(self) -> float:
        kernel = self.hyper.kernel
        return 1 + priors.OVERFITTING * (2 * kernel.scales.size + kernel.mixtures.size)

    @cached_property
    def _telling_points(self) -> float:
        """How many played points show the tuning's shape, by standing out from the usual response beyond noise."""
        if not len(self.played):
            return 0.0
        responses = self.hyper.link(self.solution.marginal.mean)
        signal, error = (responses - np.median(responses)) ** 2, self.noise.variance(responses) / self.observed.exposure
        return float((signal / (signal + error) + priors.PLAIN_POINT).sum())

    @cached_property
    def _usual(self) -> tuple[float, float]:
        """The median response over all points, and how far from it the played ones reach."""
        points = np.random.default_rng(0).random((256, self.points.shape[1]))
        usual = float(self.hyper.link(np.median(self.smooth(points, np.float32).mean)))
        return usual, float(np.abs(self.hyper.link(self.solution.marginal.mean) - usual).max(initial=1e-100))

    def _gap_widening(self, points: np.ndarray, smooth: Normal) -> np.ndarray:
        """(point,) the factor on the variance of `smooth` for a matrix and sizes that few points fix.

        It is largest on peaks and in troughs, and nears 1 at played points as their repeats grow.
        """
        kernel, anchors, nearest = self.hyper.kernel, self.anchors.places, np.empty(len(points))
        for first in range(0, len(points), _AT_ONCE):
            places = kernel.encoder(points[first : first + _AT_ONCE]).places @ kernel.projection
            apart = ((anchors**2).sum(1) - 2 * places @ anchors.T).min(1, initial=np.inf)
            nearest[first : first + _AT_ONCE] = apart + (places**2).sum(1)
        settled = 1 - 0.6 * len(self.played) / max(self.observed.repeats.sum(), 1)
        in_gap = 1 - settled * np.exp(-nearest.clip(0) / priors.GAP_LENGTHS**2)
        (usual, reach), telling = self._usual, self._telling_points
        standing_out = np.minimum(2 * np.abs(self.hyper.link(smooth.mean) - usual) / reach, 1)
        anywhere = priors.GAP_DOUBT / (1 + telling / priors.TELLING_POINTS)
        return 1 + in_gap * (anywhere + standing_out * priors.PEAK_DOUBT / (1 + telling / priors.PEAK_POINTS))

    def _with_own_parts(self, smooth: Normal, rows: np.ndarray | None, widening: np.ndarray | float = 1.0) -> Normal:
        kept, offset, own_variance = self._own_parts(rows, len(smooth.mean))
        return Normal(kept * smooth.mean + offset, kept**2 * self._widening * widening * smooth.variance + own_variance)

    def _response(self, latent: Normal, rows: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = self._moments(latent)
        kept, offset, own_variance = self._own_baselines(rows, len(mean))
        return kept * mean + offset, kept**2 * variance + own_variance

    @cached_property
    def _baseline_error(self) -> float:
        link, marginal = self.hyper.link, self.solution.marginal
        error = self.noise.variance(link(marginal.mean)) / self.observed.exposure + self.noise.baseline_variance
        information = link.resting(marginal) ** 2 / error
        at_most = 0.5 * link.scale if self.noise.signed else min(0.5 * link.scale, 2 * link.baseline)
        return float((priors.BASELINE_INFORMATION * information.sum() + at_most**-2) ** -0.5)

    def _moments(self, latent: Normal) -> tuple[np.ndarray, np.ndarray]:
        mean, variance, _ = self.hyper.link.moments(*latent)
        return mean, variance + self.baseline_doubt(latent) ** 2

    def _projected(self, points: np.ndarray, dtype: type) -> tuple[Encoded, np.ndarray, np.ndarray]:
        """Points in the kernel's units, their means, and the root of the covariance that the trials took away."""
        kernel = self.hyper.kernel
        scaled = kernel.scaled(kernel.encoder(points), dtype)
        shared = kernel.between(scaled, Encoded(*(part.astype(dtype, copy=False) for part in self.anchors)))
        weights, root = (part.astype(dtype, copy=False) for part in self.solution[:2])
        return scaled, self.hyper.level + (shared @ weights).astype(float), shared @ root

    def _joint_root(self, points: np.ndarray) -> np.ndarray:
        """(point, rank), whose square is the covariance of `smooth`."""
        chosen = points[evenly(len(points), _MOST_JOINT)]
        factor, order, rank, _ = scipy.linalg.lapack.dpstrf(self.joint(chosen)[1], tol=1e-6, lower=1)
        pivots, _, pivots_learned = self._projected(chosen[order[:rank] - 1], float)
        scaled, _, learned = self._projected(points, float)
        shared = self.hyper.kernel.between(pivots, scaled) - pivots_learned @ learned.T
        return scipy.linalg.solve_triangular(factor[:rank, :rank], shared, lower=True, check_finite=False).T

    def _own_parts(self, rows: np.ndarray | None, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A latent value is ``kept * smooth + offset``, give or take an independent variance."""
        variance = self.hyper.own_variance
        return self._mixed(rows, count, 1 - 1 / (1 + variance * self.sites.precision), self.sites.values, variance)

    def _own_baselines(self, rows: np.ndarray | None, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Likewise a response, from the one that its latent value gives."""
        shares = self.noise.baseline_share(self.observed, self.baseline)
        return self._mixed(rows, count, shares, self.observed.means, self.noise.baseline_variance)

    def _mixed(
        self, rows: np.ndarray | None, count: int, shares: np.ndarray, measured: np.ndarray, variance: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For points that take these `shares` of what was `measured` at the played rows."""
        taken, values = np.zeros((2, len(self.points) + 1))
        taken[self.played], values[self.played] = shares, measured
        rows = np.full(count, -1) if rows is None else np.where(np.asarray(rows) < len(self.points), rows, -1)
        return 1 - taken[rows], taken[rows] * values[rows], variance * (1 - taken[rows])
