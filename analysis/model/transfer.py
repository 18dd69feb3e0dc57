"""What the cells of an earlier recording would do with the present stimuli."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.recording import Recording
from ...acquisition.stimuli import FRAME_S, Stimuli
from ..embedding import leading_eigenpairs
from ..features import EARLIER, describe, joined
from .base import ResponseModel
from .population import lending

_COLUMNS = 24


def with_both_pools(recording: Recording, new: Stimuli) -> Recording:
    """An earlier recording with the `new` stimuli after its own, both described by what they have in common."""
    old = recording.stimuli
    shared = (old.features.keys() & new.features.keys()) - {EARLIER}
    parameters = old.parameters.keys() & new.parameters.keys()
    if not recording.trials or old.kind != new.kind or not (old.kind != "parameters" or parameters or shared):
        raise InputError(
            f"{recording.name} cannot lend its cells: it needs trials, and {new.kind} stimuli described as these are. "
            "Choose a recording with the same kind of stimuli."
        )

    def common(stimuli: Stimuli) -> Stimuli:
        stimuli = describe(stimuli)
        kept = {name: column for name, column in stimuli.parameters.items() if name in parameters}
        return replace(stimuli, parameters=kept, features={name: stimuli.features[name] for name in sorted(shared)})

    renamed = replace(common(new), ids=tuple(f"\0{name}" for name in new.ids))
    return replace(recording, stimuli=joined(common(old), renamed))


def earlier_features(model: ResponseModel, recording: Recording) -> list[np.ndarray]:
    """From a model of `with_both_pools`: for each new stimulus a vector or, for sounds in time, (frame, column)."""
    joint = model.data
    tied, columns = model.basis.feature_maps.general.tied, []
    asked = np.flatnonzero(joint.rows.stimulus >= len(recording.stimuli))
    for metric in model.alone.metrics(joint.unit_positions()[:: len(joint.units) // 256 + 1]):
        if len((posterior := metric.posterior).rows):
            predicted = posterior.roots_of(asked)[None]
            columns.append(lending(predicted, posterior.observed.roots[None], tied)(predicted - predicted.mean(1)))
    lent = np.concatenate(columns, -1) if columns else np.zeros((1, 1))
    flat = lent.reshape(-1, lent.shape[-1])
    lent = lent @ leading_eigenpairs(flat.T @ flat, _COLUMNS)[1]
    if not lent.shape[-1]:
        raise InputError(f"No cell of {recording.name} is tuned, so there is nothing to start from. Choose another.")
    if not tied or joint.sums.edges_s is None:
        return list(lent)
    return [
        _frames(lent[segments - asked[0]], joint.rows.start_s[segments], joint.sums.edges_s)
        for segments in np.split(asked, np.flatnonzero(np.diff(joint.rows.stimulus[asked])) + 1)
    ]


def _frames(lent: np.ndarray, starts_s: np.ndarray, edges_s: np.ndarray) -> np.ndarray:
    """One stimulus's (segment, bin, column) as (frame, column); 0 before the response window."""
    begins_s = (starts_s[:, None] + edges_s[:-1]).ravel()
    order = np.argsort(begins_s, kind="stable")
    times_s = np.arange(FRAME_S / 2, max(starts_s[-1] + edges_s[-1], FRAME_S), FRAME_S)
    slot = begins_s[order].searchsorted(times_s) - 1
    return lent.reshape(-1, lent.shape[2])[order[slot]] * (slot >= 0)[:, None]
