"""All the features of a pool of stimuli, fitted once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.stimuli import Stimuli
from . import durations_s, timed
from .base import CUES, FeatureExtractor, Timing
from .design import Design
from .given import GivenFeatures, Identities, earlier_predictions
from .images import ImageFeatures
from .parameters import ParameterFeatures
from .recognition import shares_of
from .rows import Rows
from .sounds import LEAD_IN_S, SoundFeatures
from .timed import EARLIER

_BY_KIND: dict[str, type[FeatureExtractor]] = {
    "image": ImageFeatures,
    "sound": SoundFeatures,
    "movie": timed.TimedFeatures,
}


@dataclass(frozen=True, eq=False)
class Features:
    """Turns described stimuli into a `Design`, with the scales of those that it was fitted to."""

    kind: str
    timing: Timing
    longest_s: float
    """No row's features would hold the end of a longer sound, although the response to it counts. Else infinite."""
    media: FeatureExtractor | None
    parameters: ParameterFeatures
    given: GivenFeatures | Identities

    @classmethod
    def fit(cls, stimuli: Stimuli, rows: Rows, bin_edges_s: np.ndarray | None) -> Features:
        """`bin_edges_s` is None where responses are amplitudes, without times."""
        longest_s = float(durations_s(stimuli).max(initial=0)) or np.inf
        if bin_edges_s is None:
            span_s = (0.0, longest_s if np.isfinite(longest_s) else 1.0)
        elif rows.segmented:
            lead_in_s = LEAD_IN_S if stimuli.kind == "sound" else timed.LEAD_IN_S
            span_s, longest_s = (bin_edges_s[0] - lead_in_s, bin_edges_s[-1]), np.inf
        else:
            span_s = (0.0, min(longest_s, bin_edges_s[-1]))
            longest_s = longest_s if longest_s < bin_edges_s[-1] else np.inf
        timing = Timing(span_s, bin_edges_s)
        extractor = timed.TimedFeatures if timed.traces_of(stimuli) else _BY_KIND.get(stimuli.kind)
        media = extractor.fit(stimuli, rows, timing) if extractor else None
        parameters, given = ParameterFeatures.fit(stimuli, rows, timing), GivenFeatures.fit(stimuli, rows, timing)
        if not (media or parameters.columns or given.means):
            given = Identities.fit(stimuli, rows, timing)
        return cls(stimuli.kind, timing, longest_s, media, parameters, given)

    def transform(self, stimuli: Stimuli, rows: Rows) -> Design:
        """Every feature set of the rows."""
        if stimuli.kind != self.kind:
            raise InputError(f"These features are of the kind {self.kind!r}; give such stimuli, not {stimuli.kind!r}.")
        feature_sets = self.media.transform(stimuli, rows, self.timing) if self.media else {}
        cues = feature_sets.pop(CUES, None)
        feature_sets |= self.parameters.transform(stimuli, rows, self.timing)
        for name, values in self.given.transform(stimuli, rows, self.timing).items():
            feature_sets[f"{name} (given)" if name in feature_sets else name] = values
        feature_sets = {name: values.reshape(len(rows), -1) for name, values in feature_sets.items()}
        times_s = frequencies_hz = earlier = None
        if isinstance(self.media, SoundFeatures):
            times_s, frequencies_hz = self.media.axes(self.timing)
        if EARLIER in stimuli.features:
            bins = None if cues is None else cues.shape[1]
            earlier = earlier_predictions(stimuli.features[EARLIER], rows, self.timing, bins)
        ranges = self.parameters.parameters
        shares = shares_of(ranges, stimuli)[rows.stimulus]
        return Design(feature_sets, cues, self.parameters.columns, times_s, frequencies_hz, earlier, ranges, shares)

    def covers(self, stimuli: Stimuli) -> bool:
        """Whether `transform` keeps what tells these stimuli apart."""
        extractors = (self.media, self.parameters, self.given)
        return durations_s(stimuli).max(initial=0) <= 1.05 * self.longest_s and all(
            extractor.covers(stimuli) for extractor in extractors if extractor
        )
