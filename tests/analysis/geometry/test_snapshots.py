import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from isoresponse.acquisition import load
from isoresponse.acquisition.simulated import SimulatedRig
from isoresponse.analysis import Experiment, assess
from isoresponse.analysis.geometry.partitions import adjusted_rand, k_sets, threshold
from isoresponse.analysis.geometry.snapshots import snapshot_of


def kinds(experiment, unit):
    return {direction.name: direction.kind for direction in experiment.snapshot(unit).directions}


def test_a_parameter_is_invariant_only_where_it_varied_and_the_data_exclude_an_effect(toy):
    every = toy.experiment(np.tile(np.arange(120), 14))
    assert kinds(every, "bump") == {"a": "sensitive", "b": "invariant", "c": "invariant"}
    assert set(kinds(every, "flat").values()) == {"untested"}
    narrow = toy.experiment(np.tile(np.flatnonzero(np.abs(toy.x[:, 2]) < 0.2), 12))
    assert kinds(narrow, "bump")["c"] == "untested"
    assert "invariant" not in kinds(toy.experiment(range(10)), "slope").values()


def test_an_interaction_is_not_called_invariant(toy):
    toy.rates["bump"] = (2 + 2 * toy.x[:, :1] * toy.x[:, 1:2]) * toy.rates["flat"]
    found = kinds(toy.experiment(np.tile(np.arange(120), 6), ["bump"]), "bump")
    assert found["a"] == found["b"] == "sensitive"


def test_a_sound_s_axis_lies_at_the_cell_s_frequency(chirps):
    rig, experiment = SimulatedRig(), Experiment(chirps)
    for stimulus in chirps.ids:
        experiment.add(rig.trial(stimulus))
    axes = [experiment.snapshot(unit, quick=True).directions[0] for unit in ("mid-low", "mid-high")]
    low, high = (axis.frequencies_hz[np.abs(axis.pattern).sum(1).argmax()] for axis in axes)
    assert axes[0].space == "time-frequency"
    assert high > 1.5 * low


def test_partitions_cover_unplayed_stimuli_and_embeddings_hold_still(toy):
    experiment = toy.experiment(np.tile(np.arange(80), 2))
    first = experiment.snapshot(["bump", "slope"])
    snapshot = experiment.snapshot("bump", sets=4)
    high = snapshot.partitions["high-low"].labels[80:] == 1
    assert np.abs(toy.x[80:, 0])[high].max() < np.abs(toy.x[80:, 0])[~high].min() + 0.1
    assert (np.diff(snapshot.partitions["sets"].mean_response.sum(1)) > 0).all()
    assert snapshot.embeddings["learned"].coordinates.shape == (120, 1)
    for position in range(80, 120):
        experiment.add(toy.trial(position))
    before, after = (
        snapshot.embeddings["learned"].coordinates
        for snapshot in (first, experiment.snapshot(first.units, previous=first))
    )
    assert np.linalg.norm(after - before) < 0.25 * np.linalg.norm(before)


def test_sets_and_their_agreement(rng):
    true = rng.integers(0, 3, 90)
    points = np.array([[0, 0], [5, 0], [2, 9]])[true] + rng.normal(0, 0.5, (90, 2))
    assert (k_sets(points, true * 1.0, 3) == true).all()
    other = rng.integers(0, 4, 90)
    assert adjusted_rand(true, np.maximum(true, other)) == pytest.approx(
        adjusted_rand_score(true, np.maximum(true, other))
    )
    assert threshold(np.array([0, 1, 2, 10, 12.0])) == pytest.approx(6)


def test_the_retina_s_population_embedding_is_a_ring(data):
    experiment = Experiment.of(load(data / "neural" / "retina-gratings"))
    x, y = experiment.snapshot(experiment.units).embeddings["learned"].coordinates.T
    turns = np.diff(np.unwrap(np.angle(np.r_[x, x[0]] + 1j * np.r_[y, y[0]])))
    assert abs(turns.sum()) == pytest.approx(2 * np.pi)
    assert (np.sign(turns) == np.sign(turns.sum())).mean() > 0.9
    assert np.hypot(x, y).min() > 0.4 * np.hypot(x, y).max()


def test_the_ferret_s_partitions_follow_frequency(data):
    experiment = Experiment.of(load(data / "neural" / "ferret-tones"))
    tuned = [scores.unit for scores in assess(experiment, tuning=False) if scores.pair_score > 0.4]
    frequency = np.unique(experiment.stimuli.parameters["log2_frequency_hz"], return_inverse=True)[1]
    shares = []
    for unit in tuned:
        labels = experiment.snapshot(unit, quick=True).partitions["high-low"].labels
        shares.append((np.bincount(frequency, labels) / 4).var() / labels.var())
    assert len(tuned) >= 15
    assert np.median(shares) > 0.6


def test_an_earlier_model_keeps_its_fit_and_leaves_the_next_one_exact(toy):
    experiment = toy.experiment(range(60))
    before = experiment.snapshot("bump").coordinates
    expected = experiment.rebuilt().snapshot("slope").coordinates
    earlier = experiment.model
    for position in range(60, 80):
        experiment.add(toy.trial(position))
    meanwhile = []
    experiment.model.prepare(0, lambda *_: meanwhile.append(snapshot_of(earlier, "slope", 3, None, True)))
    assert np.allclose(meanwhile[-1].coordinates, expected) and len(meanwhile[-1].raster.trial) == 80
    after = experiment.snapshot("bump").coordinates
    assert np.allclose(after, experiment.rebuilt().snapshot("bump").coordinates) and not np.allclose(after, before)
