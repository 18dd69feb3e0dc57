"""The method of Kliper (2013), chapter 4: rebuild each patch from the clean values of its three nearest keys."""

from __future__ import annotations

from collections.abc import Iterator
from math import comb

import numpy as np

from ....acquisition.files.archives import Arrays
from ....acquisition.progress import Progress
from ..codebook import Codebook, Condition
from ..frames import Frames, hop_at
from .search import nearest

CONTEXT = 7
NEIGHBOURS = 3
_EXPONENT = 0.1
_BAND_HZ = (75, 4000)
_TIME_WEIGHTS = np.array([comb(CONTEXT - 1, lag) / 2 ** (CONTEXT - 1) for lag in range(CONTEXT)], np.float32)
_BATCH = 4096
_VALUE_EXPONENT = 0.5
_COMPONENTS = 32
_SAMPLE = 12_000


class ThesisRestorer:
    """Section 4.3.3: 32 ms Hann frames every 4 ms; keys are seven frames from 75 Hz to 4 kHz, to the power 0.1.

    The search is exact. Values are weighted by inverse distance and overlapped, and take the degraded phase. Where
    the degraded sound is exactly zero there is no phase, and the result is silent.
    """

    margin_s = 0.1
    notes: tuple[str, ...] = ()

    def __init__(self, codebook: Codebook, condition: Condition) -> None:
        self._codebook, self._condition = codebook, condition
        self._frames = Frames(hop_at(condition.rate_hz, 0.004), 8, 2.0)
        self.block = self._frames.hop
        self._bins = slice(*np.searchsorted(self._frames.frequencies_hz(condition.rate_hz), _BAND_HZ))

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Nothing is learned: the keys take 75 MB for ten minutes, and are made faster than they could be read."""
        return {}

    def learn(self, progress: Progress) -> Arrays:
        return {}

    def use(self, arrays: Arrays, progress: Progress) -> None:
        self._values = self._frames.cut(self._codebook.values(self._condition))
        self.keys = np.empty((len(self._values), self._bins.stop - self._bins.start), np.float32)
        """(frame, bin): the key at a frame is the patch that starts there."""
        for batch in _batches(len(self.keys)):
            progress(batch.start / len(self.keys), "Degrading the codebook")
            self.keys[batch] = self._key_frames(self._values[batch])

    def __call__(self, degraded: np.ndarray, start: int) -> np.ndarray:
        spectra = self._frames.spectra(degraded)
        magnitudes = np.abs(spectra)
        found, distances = self._search(magnitudes[:, self._bins] ** _EXPONENT)
        return self._frames.samples(spectra / (magnitudes + 1e-20) * self._blend(found, distances))

    def _search(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return nearest(queries, self.keys, CONTEXT, NEIGHBOURS)

    def _key_frames(self, clean: np.ndarray) -> np.ndarray:
        return np.abs(self._frames.transform(self._condition.degradation.apply(clean))[:, self._bins]) ** _EXPONENT

    def _blend(self, found: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """The magnitudes, (frame, bin), of the patches that start at the frames `found`, weighted and overlapped."""
        weights = 1 / (distances + 1e-3)
        weights /= weights.sum(1, keepdims=True)
        needed, places = np.unique(found[..., None] + np.arange(CONTEXT), return_inverse=True)
        values = np.vstack([np.abs(self._frames.transform(self._values[needed[b]])) for b in _batches(len(needed))])
        total = np.zeros((len(found) + CONTEXT - 1, values.shape[1]), np.float32)
        for lag, share in enumerate(_TIME_WEIGHTS):
            total[lag : lag + len(found)] += np.einsum("pn,pnb->pb", weights * share, values[places[..., lag]])
        return total


class LearnedRestorer(ThesisRestorer):
    """Section 4.4: keys are compared by a Mahalanobis distance, regressed on the distances between their values."""

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"projection": (CONTEXT, self._bins.stop - self._bins.start, _COMPONENTS)}

    def learn(self, progress: Progress) -> Arrays:
        """The linear map of keys under which the learned distance is Euclidean."""
        from ....analysis.embedding import principal_coordinates
        from ....analysis.model.feature_maps import FeatureMap
        from ....analysis.model.regression import Regression

        frames = self._frames.cut(self._codebook.values(self._condition))
        starts = np.linspace(0, len(frames) - CONTEXT, min(_SAMPLE, len(frames) // 2)).astype(int)
        places = (starts[:, None] + np.arange(CONTEXT)).ravel()
        keys, values = [], []
        for batch in _batches(len(places)):
            progress(batch.start / len(places) / 2, "Learning the retrieval distance")
            clean = frames[places[batch]]
            keys.append(self._key_frames(clean))
            values.append(np.abs(self._frames.transform(clean)[:, self._bins]) ** _VALUE_EXPONENT)
        keys = np.vstack(keys).reshape(len(starts), -1)
        values = np.vstack(values).reshape(len(starts), CONTEXT, -1) * np.sqrt(_TIME_WEIGHTS)[:, None]
        targets = principal_coordinates(values.reshape(len(starts), -1), _COMPONENTS)[0].astype(float)
        spread = float(np.sqrt(keys.var(0).sum())) or 1.0
        features = [FeatureMap("keys", keys / spread)]
        projection = np.zeros((keys.shape[1], _COMPONENTS), np.float32)
        fit = Regression(features, np.arange(len(keys)), np.ones(len(keys))).fit(targets[None], smooth=False)
        if fit.weights:
            projection[:, : targets.shape[1]] = fit.weights[0][0] / spread
        return {"projection": projection.reshape(self.shapes()["projection"])}

    def use(self, arrays: Arrays, progress: Progress) -> None:
        super().use(arrays, progress)
        self._projection = arrays["projection"]
        self.keys = self._projected(self.keys)

    def _search(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return nearest(self._projected(queries), self.keys, 1, NEIGHBOURS)

    def _projected(self, frames: np.ndarray) -> np.ndarray:
        count = len(frames) - CONTEXT + 1
        return np.sum([frames[lag : lag + count] @ matrix for lag, matrix in enumerate(self._projection)], 0)


def _batches(count: int) -> Iterator[slice]:
    return (slice(start, start + _BATCH) for start in range(0, count, _BATCH))
