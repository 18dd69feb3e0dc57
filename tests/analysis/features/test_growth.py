"""A pool that grows keeps its fitted transforms, and equals one rebuilt from its recording."""

import io
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from isoresponse.acquisition import InputError, Sound, Stimuli, Trial
from isoresponse.acquisition.journal import Journal
from isoresponse.analysis import Experiment, describe
from isoresponse.analysis.model.growth import SpareRows
from isoresponse.analysis.model.stimulus_basis import BasisTransform

COUNT, FIRST = 44, 40


def tones(hz, duration_s=0.1, prefix="t"):
    times_s = np.arange(round(duration_s * 16_000)) / 16_000
    sounds = [Sound(0.1 * np.sin(2 * np.pi * value * times_s) * np.hanning(len(times_s)), 16_000) for value in hz]
    return Stimuli(tuple(f"{prefix}{k}" for k in range(len(sounds))), "sound", tuple(sounds))


@pytest.fixture(params=["parameters", "sounds", "segments", "images"])
def pool(request, rng, tmp_path):
    """Stimuli, of which the last lie within the range of the first, and the settings that go with them."""
    ids, middling = tuple(f"s{k}" for k in range(COUNT)), np.r_[0, 1, rng.random(COUNT - 2)]
    if request.param == "parameters":
        table = {"hz": 100 * 2 ** (5 * middling), "kind": np.resize(["x", "y", "z"], COUNT)}
        return Stimuli(ids, parameters=table).with_features("mine", rng.normal(size=(COUNT, 3))), {}
    if request.param == "images":
        for name in ids:
            Image.fromarray(rng.integers(255, size=(8, 8, 3), dtype=np.uint8)).save(tmp_path / f"{name}.png")
        return describe(Stimuli(ids, "image", tuple(tmp_path / f"{name}.png" for name in ids))), {}
    settings = {"segment": 0.05, "window": (0, 0.05)} if request.param == "segments" else {}
    return describe(tones(500 * 2 ** (3 * middling))), settings


def played(stimuli, rng, **settings):
    experiment = Experiment(stimuli, ["u"], **{"window": (0, 0.05)} | settings)
    drive = experiment.design.raw[experiment.rows.stimulus.searchsorted(range(len(stimuli))), 0]
    for name, rank in zip(stimuli.ids * 2, np.tile(drive.argsort().argsort(), 2), strict=True):
        experiment.add(Trial.of_spikes(name, {"u": np.sort(rng.uniform(0, 0.1, rng.poisson(1 + rank)))}))
    return experiment


def test_a_pool_that_grew_equals_one_rebuilt_from_its_file(pool, rng, tmp_path):
    stimuli, settings = pool
    grown = played(stimuli.subset(range(FIRST)), rng, **settings)
    grown.warm_up()
    fitted, before = grown.basis.feature_maps.fitted, grown.coordinates("u")
    for position in range(FIRST, COUNT):
        grown.add_stimuli(stimuli.subset([position]))
    assert grown.basis.feature_maps.fitted is fitted and before.std() > 0
    after = grown.coordinates("u")
    assert_allclose(after[: len(before)] - after[0], before - before[0], atol=0.03 * before.std())
    with Journal(tmp_path / "run.isor") as journal:
        journal.save({}, journal.rows_for(grown.stimuli))
    with Journal(tmp_path / "run.isor") as journal:
        rebuilt = Experiment.of(replace(grown.recording(), stimuli=journal.stimuli()))
    assert_allclose(rebuilt.coordinates("u"), after, atol=1e-3 * after.std())
    assert_allclose(rebuilt.basis.spaces[0].scores, grown.basis.spaces[0].scores, atol=1e-4)


def test_a_saved_transform_places_stimuli_as_the_pool_does(pool):
    stimuli, settings = pool
    experiment = Experiment(stimuli.subset(range(FIRST)), **settings)
    np.savez(file := io.BytesIO(), **experiment.basis.fitted_transform.to_arrays())
    file.seek(0)
    saved = BasisTransform.from_arrays(np.load(file, allow_pickle=False))
    rows, maps = saved.transform(replace(stimuli.subset([3, 17]), descriptors={}))
    among = experiment.data.rows_for([stimuli.ids[3], stimuli.ids[17]])
    assert rows.ids == tuple(experiment.rows.ids[row] for row in among)
    for alone, pooled in zip(maps, experiment.basis.feature_maps.maps, strict=True):
        assert_allclose(alone.values, pooled.values[among], atol=5e-3 * np.abs(pooled.values).max())


def test_damaged_or_foreign_arrays_are_refused():
    arrays = Experiment(Stimuli(tuple("abc"))).basis.fitted_transform.to_arrays()
    text = str(arrays["basis"])
    for broken in ({"basis": text}, arrays | {"basis": text.replace("Identities", "Popen")}, {}):
        with pytest.raises(InputError, match="no whole basis"):
            BasisTransform.from_arrays(broken)
    with pytest.raises(InputError, match="later release"):
        BasisTransform.from_arrays(arrays | {"basis": text.replace('"version": 1', '"version": 99')})


@pytest.mark.parametrize(
    ("more", "kept"),
    [
        ({"x": [0.55], "kind": ["a"]}, True),
        ({"x": [3.0], "kind": ["a"]}, False),
        ({"x": [0.5], "kind": ["new"]}, False),
        ({"x": [0.5], "kind": ["a"], "level": [2.0]}, False),
        ({"x": [0.5], "kind": ["a"], "other": [1.0]}, False),
        ({"kind": ["a"]}, False),
    ],
)
def test_stimuli_unlike_the_pool_have_it_fitted_anew(more, kept):
    table = {"x": np.linspace(0, 1, 20), "kind": np.resize(["a", "b"], 20), "level": np.ones(20)}
    experiment = Experiment(Stimuli(tuple(f"s{k}" for k in range(20)), parameters=table))
    more = {name: np.array(values) for name, values in ({"level": [1.0]} | more).items()}
    experiment.add_stimuli(Stimuli(("new",), parameters=more))
    assert experiment.basis.fitted == (20 if kept else 21)


def test_sounds_in_a_new_band_or_of_a_new_length_have_the_pool_fitted_anew():
    pool = describe(tones(np.geomspace(300, 600, 12)))
    for more, fitted in ((tones([450], prefix="n"), 12), (tones([6000], prefix="n"), 13), (tones([450], 0.2, "n"), 13)):
        experiment = Experiment(pool, window=(0, 0.3))
        experiment.add_stimuli(more)
        assert experiment.basis.fitted == fitted


def test_a_pool_is_fitted_anew_when_it_has_doubled(toy):
    line = Stimuli(toy.stimuli.ids, parameters={"x": np.r_[0, 1, toy.rng.random(118)]})
    experiment, fitted = Experiment(line.subset(range(10))), set()
    for position in range(10, 45):
        experiment.add_stimuli(line.subset([position]))
        fitted.add(experiment.basis.fitted)
    assert fitted == {10, 20, 40}


def test_a_stimulus_without_a_feature_set_stands_at_its_mean(toy):
    experiment = Experiment(toy.stimuli.subset(range(100)))
    experiment.add_features("mine", toy.x[:100] + 5)
    experiment.add_stimuli(toy.stimuli.subset(range(100, 102)))
    assert_allclose(experiment.design.feature_sets["mine"][100:], [toy.x[:100].mean(0) + 5] * 2, rtol=1e-5)


def test_two_extensions_of_one_array_do_not_overwrite_each_other():
    spare = SpareRows()
    shared = spare.joined("key", np.zeros(3), np.ones(1))
    left, right = (spare.joined("key", shared, np.array([value])) for value in (2.0, 3.0))
    assert np.shares_memory(left, shared)
    assert_array_equal([left, right], [[0, 0, 0, 1, 2], [0, 0, 0, 1, 3]])
