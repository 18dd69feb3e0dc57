from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.acquisition.sounds import Sound
from isoresponse.analysis import Experiment
from isoresponse.analysis.tuning.fields import ReceptiveField, receptive_fields


def test_an_image_s_field_lies_where_a_simulated_cell_looks(tmp_path, rng):
    images = rng.uniform(0.3, 0.7, (150, 8, 8)).repeat(8, 1).repeat(8, 2)
    energy = rng.uniform(0, 0.3, (150, 4, 4)).repeat(16, 1).repeat(16, 2)
    paths = tuple(tmp_path / f"{number}.png" for number in range(150))
    for path, image in zip(paths, images + energy * rng.choice([-1, 1], images.shape), strict=True):
        Image.fromarray((255 * image).astype(np.uint8)).save(path)
    experiment = Experiment(Stimuli(tuple(path.stem for path in paths), "image", paths))
    for number in np.tile(np.arange(150), 2):
        rates = {"dark": 100 * (0.72 - images[number, 8:24, 40:56].mean()), "edges": 100 * energy[number, 50, 5]}
        rates |= {f"noise {k}": 10 for k in range(20)}
        experiment.add(Trial.of_values(str(number), {unit: rng.poisson(rate) for unit, rate in rates.items()}))
    dark, edges, *noise = receptive_fields(experiment.model, range(22))
    assert (dark.kind, dark.peak()[2], edges.kind) == ("brightness", -1, "local contrast")
    assert list(dark.centre().values()) == pytest.approx([0.75, 0.25], abs=0.06)
    assert list(edges.centre().values()) == pytest.approx([0.125, 0.875], abs=0.06)
    assert sum(field is not None for field in noise) <= 1


def test_a_sound_s_field_has_the_true_frequency_and_delay(rng):
    time_s, hz = np.arange(160) / 16000, 500 * 2 ** np.linspace(0, 3.5, 15)
    pips, notes = 0.2 * np.sin(2 * np.pi * hz[:, None] * time_s) * np.hanning(160), rng.integers(15, size=(200, 8))
    sounds = tuple(Sound(pips[melody].ravel().astype(np.float32), 16000) for melody in notes)
    experiment = Experiment(Stimuli(tuple(map(str, range(200))), "sound", sounds), window=(0, 0.1))
    for number, melody in enumerate(notes):
        heard = np.repeat(0.005 + 0.01 * np.arange(8), rng.poisson(4 * np.exp(-0.5 * (melody - 8) ** 2)))
        experiment.add(Trial.of_spikes(str(number), {"u": np.sort(heard + rng.normal(0.02, 0.002, len(heard)))}))
    centre = receptive_fields(experiment.model, [0])[0].centre()
    assert np.log2(centre["field_hz"] / 2000) == pytest.approx(0, abs=0.2)
    assert centre["field_lag_s"] == pytest.approx(0.02, abs=0.006)


@pytest.mark.parametrize(("peaks", "named"), [({8: 1}, True), ({8: 1, 15: 0.8}, False), ({19: 1}, False)])
def test_a_frequency_is_named_only_for_one_clear_peak_inside_the_range(peaks, named):
    profile = sum(height * np.exp(-((np.arange(20) - place) ** 2) / 2) for place, height in peaks.items())
    weights, hz = np.outer(profile, [0.2, 1, 0.2]), 500 * 2 ** (np.arange(20) / 4)
    centre = ReceptiveField("sound level", weights, 0.5, np.array([-0.03, -0.02, -0.01]), hz).centre()
    assert centre.get("field_hz") == (pytest.approx(2000, rel=0.01) if named else None)


def test_a_ring_or_a_grating_is_given_no_place():
    y, x = np.mgrid[-1:1:32j, -1:1:32j]
    ring = np.exp(-20 * (np.hypot(x, y) - 0.6) ** 2) * (1 - y / 6)
    for weights in (ring, np.cos(4 * np.pi * x) * (0.5 + x**4)):
        assert not ReceptiveField("brightness", weights / weights.max(), 0.5).centre()


def test_a_trough_is_a_dip_only_if_sound_there_lowers_the_rate(rng):
    time_s, notes, on = np.arange(1280) / 16000, rng.integers(15, size=300), rng.random((300, 8)) < 0.5
    tones = 0.2 * np.sin(2 * np.pi * 500 * 2 ** (notes[:, None] / 4) * time_s) * np.kron(on, np.hanning(160))
    sounds = tuple(Sound(tone.astype(np.float32), 16000) for tone in tones)
    experiment = Experiment(Stimuli(tuple(map(str, range(300))), "sound", sounds), window=(0, 0.1))
    for number, heard in enumerate(on * np.exp(-0.5 * (notes[:, None] - 8) ** 2)):
        rates = {"suppressed": 6 - 6 * heard, "onset": 9 * np.diff(heard, prepend=0).clip(0)}
        spikes = {unit: np.repeat(0.025 + 0.01 * np.arange(8), rng.poisson(rate)) for unit, rate in rates.items()}
        experiment.add(Trial.of_spikes(str(number), spikes))
    suppressed, onset = receptive_fields(experiment.model, experiment.data.unit_positions(["suppressed", "onset"]))
    deep_trough = replace(onset, weights=np.where(onset.weights > 0, onset.weights / 2, onset.weights))
    assert (suppressed.peak()[2], deep_trough.peak()[2]) == (-1, 1)
    assert [field.centre()["field_hz"] for field in (suppressed, onset)] == pytest.approx([2000, 2000], rel=0.15)
