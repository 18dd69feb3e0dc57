"""The bank of feature maps φ among which each cell's data choose. It depends on the stimuli alone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from ..embedding import leading_eigenpairs, squared_distances
from ..features.design import Design
from ..features.room import room_for
from ..features.sounds import LAGS_S
from ..features.threads import in_threads
from . import priors
from .growth import SpareRows


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """Features whose weights have a unit normal prior, scaled so that their variances sum to 1 over the rows."""

    name: str
    values: np.ndarray
    """(row, feature), with weights for each response bin; or tied, (row, bin, feature), with one filter for all."""
    priors: Sequence[np.ndarray] = ()
    """Alternative priors, each a (feature, rank) matrix that makes `values` into such features."""

    @property
    def tied(self) -> bool:
        return self.values.ndim == 3


@dataclass(frozen=True)
class Kernel:
    """Of a blend of blocks of features."""

    name: str
    weights: Mapping[str, float]
    """The share of each block of features in the squared distance."""
    sharpness: float
    """One over the Matérn kernel's length, in units of the stimuli's spread; 0 for a linear kernel."""


@dataclass(frozen=True, eq=False)
class Projection:
    """A kernel, and what turns its values against the landmarks into principal components."""

    kernel: Kernel
    means: np.ndarray
    """(landmark,)."""
    matrix: np.ndarray
    """(landmark, feature)."""


@dataclass(frozen=True, eq=False)
class Saturation:
    """Kernel principal components of what leads up to a bin, with a Gaussian kernel on the broad prior's features."""

    prior: np.ndarray
    landmarks: np.ndarray
    means: np.ndarray
    matrix: np.ndarray

    @classmethod
    def fit(cls, cues: np.ndarray, prior: np.ndarray) -> Saturation:
        flat = cues.reshape(-1, len(prior))
        landmarks = flat[np.random.default_rng(0).permutation(len(flat))[: priors.LANDMARKS]] @ prior
        means, matrix = _components(_gaussian(landmarks, landmarks).astype(float), priors.SATURATING_RANK)
        return cls(prior, landmarks, means.astype(np.float32), matrix.astype(np.float32))

    def transform(self, cues: np.ndarray) -> np.ndarray:
        flat = cues.reshape(-1, len(self.prior))
        values = room_for((len(flat), self.matrix.shape[1]), np.float32)

        def fill(first: int) -> None:
            kernel = _gaussian(flat[first : first + 512] @ self.prior, self.landmarks)
            kernel -= self.means
            values[first : first + 512] = kernel @ self.matrix

        list(in_threads(fill, range(0, len(flat), 512)))
        return values.reshape(*cues.shape[:2], -1)


@dataclass(frozen=True, eq=False)
class MapTransform:
    """Kernel principal components of each feature set and of their blend; for sounds also tied filters.

    Nothing here is rows × rows: kernels are taken against at most `LANDMARKS` rows.
    """

    centres: Mapping[str, np.ndarray]
    spreads: Mapping[str, float]
    """Of each block of features that varies."""
    landmarks: Mapping[str, np.ndarray]
    """(landmark, feature) for each such block, centred and scaled."""
    projections: Sequence[Projection]
    priors: Sequence[np.ndarray]
    saturation: Saturation | None
    precision: str
    """The type of the maps' numbers. A large pool's fits are bound by memory, so it gets single precision."""

    @classmethod
    def fit(cls, design: Design) -> MapTransform:
        blocks = _blocks(design)
        spreads = {name: spread for name, block in blocks.items() if (spread := _spread(block))}
        centres = {name: blocks[name].mean(0) for name in spreads}
        chosen = np.sort(np.random.default_rng(0).permutation(len(design))[: priors.LANDMARKS])
        landmarks = {name: (blocks[name][chosen] - centres[name]) / spread for name, spread in spreads.items()}
        precision = "float32" if len(design) > 4096 else "float64"
        products = {name: _products(block, block, _norms(block), "float64") for name, block in landmarks.items()}
        kernels = list(_kernels(list(spreads)))
        white = {
            kernel.name
            for kernel in kernels
            if not kernel.sharpness
            and _is_white(_matrix(kernel, products), sum(blocks[name].shape[1] for name in kernel.weights))
        }

        def projected(kernel: Kernel) -> Projection:
            rank = priors.LANDMARKS if kernel.name == "identity" else priors.MAP_RANK
            means, projection = _components(_matrix(kernel, products), rank)
            return Projection(kernel, means.astype(precision), projection.astype(precision))

        projections = list(in_threads(projected, [k for k in kernels if not (k.sharpness and k.name in white)]))
        tied = [] if design.cues is None else _tied_priors(design.cues)
        saturation = None if design.cues is None else Saturation.fit(design.cues, tied[0])
        return cls(centres, spreads, landmarks, projections, tied, saturation, precision)

    def transform(self, design: Design) -> list[FeatureMap]:
        """The maps of any rows."""
        maps = [
            FeatureMap(projection.kernel.name, room_for((len(design), projection.matrix.shape[1]), self.precision))
            for projection in self.projections
        ]

        def fill(first: int) -> None:
            blocks, products = _blocks(design[first : first + 1024]), {}
            for name, spread in self.spreads.items():
                scaled = (blocks[name] - self.centres[name]) / spread
                products[name] = _products(scaled, self.landmarks[name], self._landmark_norms[name], self.precision)
            for feature_map, projection in zip(maps, self.projections, strict=True):
                centred = _matrix(projection.kernel, products) - projection.means
                feature_map.values[first : first + 1024] = centred @ projection.matrix

        list(in_threads(fill, range(0, len(design), 1024)))
        if design.cues is not None and self.saturation:
            name = "lagged features" if design.frequencies_hz is None else "spectrogram"
            maps.append(FeatureMap(name, self.saturation.transform(design.cues)))
            maps.append(FeatureMap(name, design.cues.reshape(*design.cues.shape[:2], -1), self.priors))
        return maps or [FeatureMap("none", np.zeros((len(design), 1)))]

    @cached_property
    def _landmark_norms(self) -> dict[str, np.ndarray]:
        return {name: _norms(block, self.precision) for name, block in self.landmarks.items()}


class FeatureMaps:
    """The maps of a design's rows. They are fitted to the first `fitted_rows`, by default all."""

    def __init__(self, design: Design, fitted_rows: int | None = None) -> None:
        self.fitted = MapTransform.fit(design[:fitted_rows])
        self.maps = self.fitted.transform(design)
        self._general_axes = self.maps[-1].priors[0] if self.maps[-1].tied else _axes(_blend(self.maps)[:fitted_rows])
        self.general = self.general_of(self.maps)
        """One small map that suits most cells, for work that cannot wait for a choice among them."""

    @property
    def saturating(self) -> FeatureMap | None:
        """For sounds, the tied map that is not linear."""
        return self.maps[-2] if self.fitted.saturation else None

    def transform(self, design: Design) -> list[FeatureMap]:
        """The same maps for other rows."""
        return self.fitted.transform(design)

    def general_of(self, maps: Sequence[FeatureMap]) -> FeatureMap:
        """`general` for the rows that have these `maps`."""
        if maps[-1].tied:
            return FeatureMap(maps[-1].name, np.tensordot(maps[-1].values, self._general_axes, 1))
        return FeatureMap(maps[0].name, _blend(maps) @ self._general_axes)

    def extended(self, more: Design, cues: np.ndarray | None, spare: SpareRows) -> FeatureMaps:
        """With `more` rows after these. `cues` are those of all the rows, which the last map shares."""
        grown, maps = copy(self), self.transform(more)
        pairs = list(zip([self.general, *self.maps], [self.general_of(maps), *maps], strict=True))
        grown.general, *grown.maps = [
            replace(old, values=cues.reshape(*cues.shape[:2], -1))
            if old.priors and cues is not None
            else replace(old, values=spare.joined(("map", position), old.values, new.values))
            for position, (old, new) in enumerate(pairs)
        ]
        return grown


def _blend(maps: Sequence[FeatureMap]) -> np.ndarray:
    """The first kernels side by side: those of the blend of all feature sets, or of the only one."""
    alike = [feature_map.values for feature_map in maps if feature_map.name == maps[0].name][:3]
    return np.hstack(alike) / np.sqrt(len(alike))


def _axes(values: np.ndarray) -> np.ndarray:
    axes = leading_eigenpairs(values.T @ values, 64)[1]
    return axes if axes.size else np.eye(values.shape[1], 1)


def _norms(block: np.ndarray, precision: str = "float64") -> np.ndarray:
    return (block**2).sum(1, dtype=precision)


def _products(
    block: np.ndarray, landmarks: np.ndarray, landmark_norms: np.ndarray, precision: str
) -> tuple[np.ndarray, np.ndarray]:
    """A block's inner products with the landmarks, and its squared distances to them."""
    inner = (block @ landmarks.T).astype(precision)
    return inner, np.maximum(_norms(block, precision)[:, None] + landmark_norms - 2 * inner, 0)


def _gaussian(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    exponents = np.multiply(squared_distances(points, landmarks), -0.3, dtype=np.float32)
    return np.exp(exponents.clip(-30, 0, out=exponents), out=exponents)


def _components(matrix: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The means of a kernel matrix, and what turns its centred rows into components with a total variance of 1."""
    means = matrix.mean(0)
    values, vectors = leading_eigenpairs(matrix - means - means[:, None] + means.mean(), most)
    if not len(values):
        return means, np.zeros((len(matrix), 1))
    values, vectors = values[: (rank := int((values > 1e-5 * values[0]).sum()))], vectors[:, :rank]
    return means, (vectors - vectors.mean(0)) / np.sqrt(values * values.sum() / len(matrix))


def _blocks(design: Design) -> dict[str, np.ndarray]:
    """The feature sets, with a few parameters each on its own."""
    blocks = {name: values for name, values in design.feature_sets.items() if name != "pixel components"}
    if 1 < len(names := dict.fromkeys(design.parameters)) <= priors.SEPARATE_PARAMETERS:
        table, columns = blocks.pop("parameters"), np.array(design.parameters)
        blocks |= {f"parameters/{name}": table[:, columns == name] for name in names}
    return blocks


def _spread(block: np.ndarray) -> float:
    block = block[:: len(block) // 4000 + 1] if block.size > 1e7 else block
    return float(np.sqrt(block.var(0, dtype=float).sum())) if np.ptp(block, axis=0).any() else 0.0


def _kernels(blocks: list[str]) -> Iterator[Kernel]:
    """The blend of all feature sets first, then each alone, then parameters in subsets."""
    parameters = [name for name in blocks if name.startswith("parameters/")]
    sets = {name: {name: 1.0} for name in blocks if name not in parameters}
    if parameters:
        sets["parameters"] = dict.fromkeys(parameters, 1 / len(parameters))
    if len(sets) > 1:
        blend = {block: weight for parts in sets.values() for block, weight in parts.items()}
        yield from (Kernel("all features", blend, sharpness) for sharpness in priors.BLEND_SHARPNESS)
    for name, weights in sets.items():
        sharpnesses = {"identity": (0,), "parameters": priors.PARAMETER_SHARPNESS}.get(name, priors.SET_SHARPNESS)
        yield from (Kernel(name, weights, sharpness) for sharpness in sharpnesses)
    for size in range(1, min(len(parameters), 3 if len(parameters) <= 5 else 2)):
        for subset in combinations(parameters, size):
            for rest in (0, 0.1) if len(parameters) <= 3 else (0,):
                weights = {name: 1.0 if name in subset else rest for name in parameters if rest or name in subset}
                yield from (Kernel("parameters", weights, sharpness) for sharpness in (0.7, 2.2))


def _matrix(kernel: Kernel, products: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    total = sum(kernel.weights.values())
    blend = np.asarray(sum(w / total * products[name][bool(kernel.sharpness)] for name, w in kernel.weights.items()))
    if not kernel.sharpness:
        return blend
    scaled = np.sqrt(3 * blend) * kernel.sharpness
    return (1 + scaled) * np.exp(-scaled)


def _is_white(inner: np.ndarray, features: int) -> bool:
    """Many features that vary independently: of a kernel on those, an hour's trials teach only the linear part."""
    return features >= 24 and np.trace(inner) ** 2 > 0.75 * features * np.vdot(inner, inner)


def _tied_priors(cues: np.ndarray) -> list[np.ndarray]:
    """A broad prior, then priors that favour one latency, alone or with one range of frequencies."""
    sample = cues[:: len(cues) * cues.shape[1] // 20_000 + 1]
    sample = (sample - sample.mean(0)).reshape(-1, cues[0, 0].size)
    covariance = sample.T @ sample / len(sample)
    covariance[np.diag_indices_from(covariance)] += 1e-12  # sounds that are all alike still get priors
    place = (np.arange(cues.shape[-1]) + 0.5) / cues.shape[-1]
    ranges = [
        np.ones_like(place),
        *(np.exp(-0.5 * ((place - at) / 0.14) ** 2) + 0.2 for at in (0.15, 0.38, 0.62, 0.85)),
    ]
    envelopes = [np.outer(np.exp(-0.5 * ((LAGS_S - 0.007) / 0.009) ** 2) + 0.25 * np.exp(-LAGS_S / 0.06), ranges[0])]
    for centre_s, spread_s in priors.LATENCIES_S:
        lags = np.exp(-0.5 * ((LAGS_S - centre_s) / spread_s) ** 2) + 0.15 * np.exp(-abs(LAGS_S - centre_s) / 0.02)
        envelopes += [np.outer(lags, bands) for bands in ranges]

    def prior(envelope: np.ndarray) -> np.ndarray:
        gains = np.tile(envelope.ravel(), cues.shape[2]).astype(np.float32)
        values, vectors = leading_eigenpairs(covariance * gains * gains[:, None], priors.TIED_RANK)
        return gains[:, None] * vectors / np.sqrt(values.sum())

    return list(in_threads(prior, envelopes))
