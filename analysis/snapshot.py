"""What is known of a cell at one moment: plain, immutable data for panels, reports and other processes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

if TYPE_CHECKING:
    from ..acquisition.space import Parameter
    from .features.rows import Rows


@dataclass(frozen=True, eq=False)
class Embedding:
    """Classical multidimensional scaling of one kind of distance."""

    coordinates: np.ndarray
    """(row, dimension), with only the 0, 1 or 2 dimensions that the distances have. NaN where a row has no place."""
    explained: np.ndarray
    """(dimension,) each one's share of the whole variance."""


@dataclass(frozen=True)
class SetCheck:
    """Root mean squared distances between rooted responses, in trials that had no part in choosing a set."""

    within: float
    """Between its members, with the noise subtracted."""
    between: float
    """From its members to the other stimuli, likewise."""
    repeats: float
    """Between two single responses to the same member."""
    iso: bool
    """It is an iso-response set: `within` is small beside `between`, and no more than `repeats`."""


@dataclass(frozen=True, eq=False)
class Partition:
    """Sets of rows, played or not, numbered from the weakest mean response up."""

    labels: np.ndarray
    """(row,) the set of each, or -1 for a row that fits none."""
    names: tuple[str, ...]
    mean_response: np.ndarray
    """(set, bin) measured over the set's played rows; NaN for a set with none."""
    stability: float | None = None
    """Adjusted Rand index between the sets of two halves of the trials. None with too little data."""
    checks: tuple[SetCheck | None, ...] = ()
    """For each set; None where it has too few repeats. Empty until the sets have been checked."""


@dataclass(frozen=True)
class Effect:
    """The largest change in a cell's rate along one direction, as a share of its peak rate, with a 95% interval."""

    size: float
    low: float
    high: float
    margin: float
    """A direction is invariant if `high` is below this, and else sensitive if `low` is above half of it."""


@dataclass(frozen=True, eq=False)
class TuningCurve:
    """A cell's expected response along one parameter, with the others at their best values."""

    parameter: Parameter
    values: np.ndarray
    """(point,) numbers in the parameter's unit, or the levels of a category."""
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    """(point,) in the snapshot's `response_unit`, with the ends of the 95% interval."""
    best: float | str | None
    """The value with the strongest response. None unless the cell is sensitive to the parameter."""
    width: float | None
    """At half the height above baseline; in octaves on a log scale. None unless the curve falls so far on each side."""


@dataclass(frozen=True, eq=False)
class Direction:
    """A direction in stimulus space, in the stimulus's own terms, and what it does to the cell's response."""

    kind: Literal["sensitive", "invariant", "untested"]
    name: str
    share: float
    """Its share of the learned distance among the stimuli, or 0 where others account for it. They sum to at most 1."""
    space: Literal["time-frequency", "image", "parameter"]
    pattern: np.ndarray
    """Signed weights: (frequency, time) from low and early, (y, x) from the top left, or (parameter,)."""
    labels: tuple[str, ...] = ()
    """The parameters' names."""
    times_s: np.ndarray | None = None
    """(time,) centres, from the start of the stimulus or segment."""
    frequencies_hz: np.ndarray | None = None
    """(frequency,) centres, evenly spaced in octaves."""
    effect: Effect | None = None
    """None for the axes of sounds and images, and where the trials say nothing of it."""
    curve: TuningCurve | None = None
    """For one cell and one parameter."""


@dataclass(frozen=True, eq=False)
class Raster:
    """A cell's single trials, in the order played, without the excluded ones. A group's spikes are pooled."""

    trial: np.ndarray
    """(trial,) positions among the experiment's trials."""
    stimulus: np.ndarray
    """(trial,) positions in the stimuli's ids."""
    span_s: tuple[float, float] | None
    """What the spikes cover, from onset: the response window with margins. None for amplitudes."""
    observed_s: np.ndarray | None
    """(trial, 2) the part of `span_s` that each observed."""
    spike_trial: np.ndarray
    """(spike,) positions in `trial`."""
    spike_time_s: np.ndarray
    """(spike,) from onset."""
    response: np.ndarray
    """(trial,) spikes/s in the response window, or the amplitude."""
    baseline_hz: np.ndarray
    """(trial,) spikes/s before onset; NaN where that was not observed."""


@dataclass(frozen=True, eq=False)
class CellSnapshot:
    """One cell, or one group of cells, as the experiment knew it at `revision`."""

    units: tuple[str, ...]
    revision: int
    rows: Rows
    repeats: np.ndarray
    """(row,) 0 for an unplayed row."""
    bin_edges_s: np.ndarray | None
    """From the start of the row. None for amplitudes, which have one bin."""
    response_unit: str
    """The unit of `measured`, `predicted` and mean responses: "spikes/s" or "amplitude"."""
    measured: np.ndarray
    """(row, bin) the mean response, averaged over a group; NaN for an unplayed row."""
    predicted: np.ndarray
    """(row, bin) the model's response."""
    coordinates: np.ndarray
    """(row, dimension) whose squared Euclidean distances are the learned distances."""
    measured_coordinates: np.ndarray
    """(row, dimension) likewise for the measured distances; NaN for an unplayed row."""
    embeddings: Mapping[str, Embedding]
    """By "measured", "features" and "learned"."""
    partitions: Mapping[str, Partition]
    """By "high-low" and "sets"."""
    directions: tuple[Direction, ...]
    feature_weights: Mapping[str, float]
    """How far the model leans on each feature set; the weights sum to 1."""
    raster: Raster


Verdict = Literal["too little data", "no better than chance", "selective, not predicted", "still improving", "done"]


@dataclass(frozen=True, eq=False)
class LearningCurve:
    """The cross-validated pair score after the first so many trials."""

    trials: np.ndarray
    pair_score: np.ndarray


@dataclass(frozen=True, eq=False)
class CellScores:
    """How far to trust one cell's metric. What cannot be measured is None, with the reason in `reasons`."""

    unit: str
    trials: int
    spikes: int | None
    verdict: Verdict = "too little data"
    response: float | None = None
    """The mean in the response window, in spikes/s or as an amplitude."""
    spontaneous_hz: float | None = None
    responsiveness: float | None = None
    """Response against baseline, as a z score: negative for a suppressed cell."""
    latency_s: float | None = None
    reliability: float | None = None
    pair_score: float | None = None
    pair_low: float | None = None
    pair_high: float | None = None
    pair_ceiling: float | None = None
    row_score: float | None = None
    row_blind: float | None = None
    p_value: float | None = None
    """The chance of so clear a difference between the stimuli in a cell that does not tell them apart."""
    q_value: float | None = None
    explained: float | None = None
    """The share of the learned distances' variance that the embedding shows."""
    stability: float | None = None
    """That of the high-low partition."""
    guided_over_random: float | None = None
    """The mean response in guided trials over that in the marked random ones."""
    response_r: float | None = None
    """The correlation of predicted and measured responses to held-out stimuli."""
    response_low: float | None = None
    response_high: float | None = None
    response_ceiling: float | None = None
    trials_needed: int | None = None
    """About how many more trials until the cell is done."""
    best_stimulus: str | None = None
    """The one expected to evoke the strongest response."""
    tuning: Mapping[str, float | str | None] = field(default_factory=dict)
    """Each parameter's best value, width and effect, by the name of its column in cells.csv."""
    remarks: tuple[str, ...] = ()
    """What the order of play leaves open."""
    curve: LearningCurve | None = None
    reasons: Mapping[str, str] = field(default_factory=dict)
    """For each empty field, why."""

    @property
    def tuned(self) -> bool:
        """The cell is shown to tell the stimuli apart."""
        return self.verdict in ("selective, not predicted", "still improving", "done")
