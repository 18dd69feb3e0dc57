"""Any method's view of a cell, for the embedding and partition panels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.progress import Progress, no_progress, part
from ..embedding import coordinates_of
from ..estimator import DistanceModel
from ..experiment import Experiment
from ..features.design import Design
from ..geometry.snapshots import snapshot_with
from ..methods import configured
from ..methods.base import fit_cells
from ..snapshot import CellSnapshot
from .batches import Batch, shared_rows
from .feature_choice import FeatureChoice
from .plan import DEFAULT_ROWS
from .splits import LEAST_TRAINING

_LANDMARKS = 300
_ROWS_AT_ONCE = 1000


def method_snapshot(
    experiment: Experiment,
    units: str | Sequence[str],
    method: str,
    distance: str | None = None,
    sets: int = 0,
    progress: Progress = no_progress,
    *,
    thesis_features: bool = False,
) -> CellSnapshot:
    """The snapshot of a cell or group, with the embedding and partitions of a `method` fitted to what was played.

    Parameters
    ----------
    experiment : Experiment
        The trials so far.
    units : str or sequence of str
        One cell, or several as a population.
    method : str
        One of `METHODS`.
    distance : str, optional
        The distance between responses, one of `DISTANCES`; by default the experiment's.
    sets : int
        How many sets to divide the stimuli into; by default as many as the cell's own model finds.
    progress : callable
        Called with the share done, from 0 to 1, and a text. It cancels the work by raising.
    thesis_features : bool
        Give a method of the thesis only the thesis's features.

    Returns
    -------
    CellSnapshot
        Its learned embedding and its sets are the method's.
    """
    units, distance = [units] if isinstance(units, str) else list(units), distance or experiment.settings.distance
    seed = experiment.settings.seed
    model = configured(method, distance=distance, seed=seed)
    members = [experiment.responses(unit) for unit in units]
    rows, _ = shared_rows(members, np.random.default_rng(seed).permutation(len(experiment.rows)), DEFAULT_ROWS)
    if len(rows) < LEAST_TRAINING:
        raise InputError(f"Fitting {method} needs {LEAST_TRAINING} played stimuli; there are {len(rows)}. Play more.")
    progress(0, f"Fitting {method}")
    targets = Batch.measured(members, rows, distance).targets(np.arange(len(rows)))
    (offer,) = FeatureChoice(experiment.design, rows, targets, thesis_features).offers(model)
    (model,) = fit_cells(model, offer.design[rows], targets, experiment.rows.stimulus[rows])
    places = model_coordinates(model, offer.design, seed, part(progress, 0.3, 1))
    return snapshot_with(experiment.snapshot(units, sets=sets), places)


def model_coordinates(
    model: DistanceModel, x: Design | np.ndarray, seed: int = 0, progress: Progress = no_progress
) -> np.ndarray:
    """(row, dimension) whose squared distances are as near a fitted model's as a Euclidean space allows.

    Beyond 300 rows, so many are scaled and the rest placed by their distances to them (de Silva and Tenenbaum 2004).
    """
    x = Design.of(x)
    chosen = np.sort(np.random.default_rng(seed).permutation(len(x))[:_LANDMARKS])
    landmarks = x[chosen]
    among = model.predict(landmarks)
    places = coordinates_of(among)
    if len(chosen) == len(x) or not places.size:
        return places if places.size else np.zeros((len(x), 0))
    spread = (places**2).sum(0)
    places = places[:, spread >= 1e-3 * spread.max()]  # dividing by the slightest dimensions would magnify errors
    found, inverse = np.empty((len(x), places.shape[1])), np.linalg.pinv(places).T
    for start in range(0, len(x), _ROWS_AT_ONCE):
        progress(start / len(x), "Placing the stimuli")
        rows = slice(start, start + _ROWS_AT_ONCE)
        found[rows] = (among.mean(0) - model.predict(x[rows], landmarks)) @ inverse / 2
    found[chosen] = places
    return found
