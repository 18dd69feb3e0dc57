"""Distances as representational dissimilarity matrices, in the HDF5 file that `rsatoolbox.rdm.load_rdm` reads."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.spatial.distance import pdist

from ....acquisition.errors import InputError
from ....acquisition.files.saving import atomic
from ....acquisition.progress import Progress, no_progress
from ....analysis import Experiment

MOST_BYTES = 4 * 10**9
_CELLS_AT_ONCE = 32


def write_rdms(
    experiment: Experiment, path: Path | str, units: Sequence[str] | None = None, progress: Progress = no_progress
) -> None:
    """Write each cell's measured and learned squared distances among the played stimuli, for rsatoolbox.

    The learned ones rest on each cell's own trials. A measured distance is NaN where the cell missed a stimulus.

    Parameters
    ----------
    experiment : Experiment
    path : path
        rsatoolbox expects it to end in ".h5".
    units : sequence of str, optional
        By default all that are not excluded.
    progress : Progress
    """
    data, stimuli = experiment.data, experiment.stimuli
    cells = data.unit_positions(units)
    names, rows = [data.units[cell] for cell in cells], np.flatnonzero(data.sums.repeats[:, cells].any(1))
    if len(rows) < 2:
        raise InputError("Distances need two stimuli that were played to these cells. Record more, or choose others.")
    pairs = len(rows) * (len(rows) - 1) // 2
    if (size := 2 * len(cells) * pairs * 4) > MOST_BYTES:
        raise InputError(f"These distances would take {size / 1e9:.0f} GB. Select fewer cells.")
    owners, model = data.rows.stimulus[rows], experiment.model.alone
    patterns: dict[str, Any] = {name: values[owners] for name, values in stimuli.parameters.items()}
    patterns |= {"group": np.array(stimuli.groups)[owners]} if stimuli.groups else {}
    patterns |= {"start_s": data.rows.start_s[rows]} if data.rows.segmented else {}
    patterns |= {"stimulus": np.array(stimuli.ids)[owners], "index": np.arange(len(rows))}
    matrices = {name: [texts.get(unit, "") for unit in names] * 2 for name, texts in experiment.unit_labels.items()}
    matrices |= {"unit": names * 2, "kind": np.repeat(["measured", "learned"], len(names))}
    upper = np.triu(np.ones((len(rows), len(rows)), bool), 1)
    with atomic(path) as draft, h5py.File(draft, "w", libver=("v108", "v108")) as file:
        file.attrs["dissimilarity_measure"] = f"squared {experiment.settings.distance}"
        file.create_group("descriptors").attrs["recording"] = experiment.name
        _describe(file.create_group("pattern_descriptors"), patterns)
        _describe(file.create_group("rdm_descriptors"), matrices | {"index": np.arange(2 * len(names))})
        distances = file.create_dataset("dissimilarities", (2 * len(names), pairs), np.float32)
        for first in range(0, len(cells), _CELLS_AT_ONCE):
            for place, metric in enumerate(model.metrics(cells[first : first + _CELLS_AT_ONCE]), first):
                progress(place / len(cells), "Writing distances")
                distances[place] = experiment.measured_distances(names[place])[np.ix_(rows, rows)][upper]
                points = metric.coordinates[rows]
                distances[len(names) + place] = pdist(points, "sqeuclidean") if points.size else 0


def _describe(group: h5py.Group, columns: Mapping[str, Any]) -> None:
    """As attributes, since rsatoolbox reads the text of a dataset only if it is ASCII."""
    for name, values in columns.items():
        array = np.asarray(values)
        group.attrs[name] = array if array.dtype.kind in "fiu" else array.astype(object).astype(h5py.string_dtype())
