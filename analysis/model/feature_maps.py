"""The bank of feature maps φ among which each cell's data choose. It depends on the stimuli alone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..embedding import leading_eigenpairs, squared_distances
from ..features.design import Design
from ..features.sounds import LAGS_S

LANDMARKS = 512
RANK = 128
TIED_RANK = 40
_SATURATING_RANK = 48
SEPARATE_PARAMETERS = 8
"""With at most this many, parameters get maps of their own, so that a cell can ignore some."""
_LATENCIES_S = ((0.003, 0.004), (0.008, 0.0045), (0.013, 0.006), (0.022, 0.009), (0.045, 0.02))  # centre, spread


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
class _Kernel:
    name: str
    weights: Mapping[str, float]
    """The share of each block of features in the squared distance."""
    sharpness: float
    """One over the Matérn kernel's length, in units of the stimuli's spread; 0 for a linear kernel."""


class FeatureMaps:
    """Kernel principal components of each feature set and of their blend; for sounds also tied filters.

    Nothing here is rows × rows: kernels are taken against at most `LANDMARKS` rows.
    """

    def __init__(self, design: Design) -> None:
        blocks = _blocks(design)
        self._centres = {name: block.mean(0) for name, block in blocks.items()}
        spreads = {name: _spread(block) for name, block in blocks.items()}
        self._spreads = {name: spread for name, spread in spreads.items() if spread}
        chosen = np.sort(np.random.default_rng(0).permutation(len(design))[:LANDMARKS])
        self._landmarks = self._scaled(design[chosen])
        self._projections: list[tuple[_Kernel, np.ndarray, np.ndarray]] = []
        products, white = self._products(self._landmarks), set()
        for kernel in _kernels(list(self._spreads)):
            if kernel.sharpness and kernel.name in white:
                continue
            matrix = _matrix(kernel, products)
            self._projections.append((kernel, *_components(matrix, LANDMARKS if kernel.name == "identity" else RANK)))
            if not kernel.sharpness and _is_white(matrix, sum(blocks[name].shape[1] for name in kernel.weights)):
                white.add(kernel.name)
        self._priors: list[np.ndarray] = [] if design.cues is None else _tied_priors(design.cues)
        self._saturation = None if design.cues is None else _Saturation(design.cues, self._priors[0])
        self.maps = self.transform(design)
        """The maps of the design's own rows."""
        self.general = self._general()
        """One small map that suits most cells, for work that cannot wait for a choice among them."""
        self.saturating = self.maps[-2] if self._saturation else None
        """For sounds, the tied map that is not linear."""

    def transform(self, design: Design) -> list[FeatureMap]:
        """The same maps for other rows."""
        kind = np.float32 if len(design) > 4096 else float  # a large pool's fits are bound by memory
        values = [np.empty((len(design), projection.shape[1]), kind) for *_, projection in self._projections]
        for first in range(0, len(design), 2048):
            products = self._products(self._scaled(design[first : first + 2048]), kind)
            for own, (kernel, means, projection) in zip(values, self._projections, strict=True):
                own[first : first + 2048] = (_matrix(kernel, products) - means.astype(kind)) @ projection.astype(kind)
        maps = [FeatureMap(kernel.name, own) for own, (kernel, *_) in zip(values, self._projections, strict=True)]
        if design.cues is not None and self._saturation:
            maps.append(FeatureMap("spectrogram", self._saturation.transform(design.cues)))
            maps.append(FeatureMap("spectrogram", design.cues.reshape(*design.cues.shape[:2], -1), self._priors))
        return maps or [FeatureMap("none", np.zeros((len(design), 1)))]

    def _general(self) -> FeatureMap:
        if self.maps[-1].tied:
            return FeatureMap("spectrogram", self.maps[-1].values @ self._priors[0])
        alike = [own.values for own in self.maps if own.name == self.maps[0].name][:3]
        joined = np.hstack(alike) / np.sqrt(len(alike))
        axes = leading_eigenpairs(joined.T @ joined, 64)[1]
        return FeatureMap(self.maps[0].name, joined @ axes if axes.size else joined[:, :1])

    def _scaled(self, design: Design) -> dict[str, np.ndarray]:
        blocks = _blocks(design)
        return {name: (blocks[name] - self._centres[name]) / spread for name, spread in self._spreads.items()}

    def _products(
        self, blocks: Mapping[str, np.ndarray], kind: type = float
    ) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each block: its inner products with the landmarks, and its squared distances to them."""
        products = {}
        for name, block in blocks.items():
            marks = self._landmarks[name]
            inner = (block @ marks.T).astype(kind)
            products[name] = (
                inner,
                np.maximum((block**2).sum(1, dtype=kind)[:, None] + (marks**2).sum(1, dtype=kind) - 2 * inner, 0),
            )
        return products


class _Saturation:
    """Kernel principal components of what leads up to a bin, with a Gaussian kernel on the broad prior's features."""

    def __init__(self, cues: np.ndarray, prior: np.ndarray) -> None:
        flat = cues.reshape(-1, len(prior))
        self._prior, self._marks = prior, flat[np.random.default_rng(0).permutation(len(flat))[:LANDMARKS]] @ prior
        self._means, self._projection = _components(self._kernel(self._marks).astype(float), _SATURATING_RANK)

    def transform(self, cues: np.ndarray) -> np.ndarray:
        flat = cues.reshape(-1, len(self._prior))
        means, projection = self._means.astype(np.float32), self._projection.astype(np.float32)
        parts = [
            (self._kernel(flat[at : at + 2048] @ self._prior) - means) @ projection for at in range(0, len(flat), 2048)
        ]
        return np.concatenate(parts).reshape(*cues.shape[:2], -1)

    def _kernel(self, points: np.ndarray) -> np.ndarray:
        return np.exp(-0.3 * squared_distances(points, self._marks).astype(np.float32).clip(0, 100))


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
    blocks = {name: view for name, view in design.feature_sets.items() if name != "pixel components"}
    if 1 < len(names := dict.fromkeys(design.parameters)) <= SEPARATE_PARAMETERS:
        table, columns = blocks.pop("parameters"), np.array(design.parameters)
        blocks |= {f"parameters/{name}": table[:, columns == name] for name in names}
    return blocks


def _spread(block: np.ndarray) -> float:
    block = block[:: len(block) // 4000 + 1] if block.size > 1e7 else block
    return float(np.sqrt(block.var(0, dtype=float).sum())) if np.ptp(block, axis=0).any() else 0.0


def _kernels(blocks: list[str]) -> Iterator[_Kernel]:
    """The blend of all feature sets first, then each alone, then parameters in subsets."""
    parameters = [name for name in blocks if name.startswith("parameters/")]
    sets = {name: {name: 1.0} for name in blocks if name not in parameters}
    if parameters:
        sets["parameters"] = dict.fromkeys(parameters, 1 / len(parameters))
    if len(sets) > 1:
        shares = {"texture": 2.0, "pixels": 0.5, "colour": 0.5, "cepstrum": 0.3}
        blend = {block: w * shares.get(name, 1.0) for name, own in sets.items() for block, w in own.items()}
        yield from (_Kernel("all features", blend, sharpness) for sharpness in (0, 0.5, 1))
    for name, weights in sets.items():
        sharpnesses = {"identity": (0,), "parameters": (0, 0.7, 1.7, 3.5)}.get(name, (0, 0.7, 2))
        yield from (_Kernel(name, weights, sharpness) for sharpness in sharpnesses)
    for size in range(1, min(len(parameters), 3 if len(parameters) <= 5 else 2)):
        for subset in combinations(parameters, size):
            for rest in (0, 0.1) if len(parameters) <= 3 else (0,):
                weights = {name: 1.0 if name in subset else rest for name in parameters if rest or name in subset}
                yield from (_Kernel("parameters", weights, sharpness) for sharpness in (0.7, 2.2))


def _matrix(kernel: _Kernel, products: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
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
    for centre_s, spread_s in _LATENCIES_S:
        lags = np.exp(-0.5 * ((LAGS_S - centre_s) / spread_s) ** 2) + 0.15 * np.exp(-abs(LAGS_S - centre_s) / 0.02)
        envelopes += [np.outer(lags, bands) for bands in ranges]
    priors = []
    for envelope in envelopes:
        gains = np.tile(envelope.ravel(), cues.shape[2]).astype(np.float32)
        values, vectors = leading_eigenpairs(covariance * gains * gains[:, None], TIED_RANK)
        priors.append(gains[:, None] * vectors / np.sqrt(values.sum()))
    return priors
