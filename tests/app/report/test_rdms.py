from dataclasses import replace

import h5py
import numpy as np
from scipy.spatial.distance import squareform

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.analysis import Experiment
from isoresponse.app.report import write_rdms


def test_distances_are_written_as_rsatoolbox_lays_them_out(tmp_path, rng):
    stimuli = Stimuli(tuple(f"é{i}" for i in range(8)), parameters={"size": np.arange(8.0)})
    experiment = Experiment(replace(stimuli, groups=("a", "b") * 4))
    experiment.unit_labels = {"area": {"up": "V4"}}
    for size in np.tile(np.arange(1, 8), 5):
        experiment.add(Trial.of_values(f"é{size}", {"up": rng.poisson(5 * size), "flat": rng.poisson(5)}))
    write_rdms(experiment, tmp_path / "rdms.h5")
    with h5py.File(tmp_path / "rdms.h5") as file:
        rdms, patterns = dict(file["rdm_descriptors"].attrs), dict(file["pattern_descriptors"].attrs)
        distances = file["dissimilarities"][:]
    assert list(zip(rdms["unit"], rdms["kind"], rdms["area"], strict=True))[::2] == [
        ("up", "measured", "V4"),
        ("up", "learned", "V4"),
    ]
    assert list(patterns["stimulus"]) == list(stimuli.ids[1:]) and list(patterns["size"]) == list(range(1, 8))
    np.testing.assert_allclose(squareform(distances[0]), experiment.measured_distances("up")[1:, 1:], atol=1e-4)
    assert np.corrcoef(distances[0], distances[2])[0, 1] > 0.9
