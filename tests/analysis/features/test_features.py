import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from isoresponse.acquisition import InputError, Sound, Stimuli
from isoresponse.analysis import Experiment, describe
from isoresponse.analysis.features.sounds import channel_frequencies_hz


def tone(rate_hz, level):
    times_s = np.arange(round(0.1 * rate_hz)) / rate_hz
    return Sound(level * np.sin(2 * np.pi * 2000 * times_s) * np.hanning(len(times_s)), rate_hz)


def test_levels_keep_their_relation_whatever_the_sample_rate():
    stimuli = Stimuli(tuple("abc"), "sound", (tone(16_000, 0.5), tone(44_100, 0.5), tone(96_000, 0.05)))
    undescribed, stimuli = stimuli, describe(stimuli)
    assert not undescribed.descriptors and describe(stimuli) is stimuli
    peaks = [levels.max() for levels in stimuli.descriptors["spectrogram"]]
    assert_allclose(np.array(peaks) - peaks[0], [0, 0, -20], atol=0.2)
    assert channel_frequencies_hz(50)[stimuli.descriptors["spectrogram"][2].max(0).argmax()] == pytest.approx(2000, 0.1)
    for view in Experiment(stimuli).design.feature_sets.values():
        assert np.linalg.norm(view[0] - view[1]) < 0.25 * np.linalg.norm(view[0] - view[2])


def test_the_cepstrum_is_the_thesis_s(rng):
    stimuli = Stimuli(("a",), "sound", (Sound(np.convolve(rng.normal(size=3200), [1, 0.8, 0, 0, -0.1]), 32_000),))
    expected = np.fft.ifft(np.log(np.abs(np.fft.fft(stimuli.media[0].samples[:1920])))).real[:15]
    assert_allclose(Experiment(stimuli).design.raw[0, 1:], expected[1:], atol=0.01)
    assert np.abs(expected[1:]).max() > 0.3


def test_descriptors_are_all_that_an_experiment_needs(chirps):
    bare = Stimuli(chirps.ids, "sound", (None,) * len(chirps), chirps.parameters, descriptors=chirps.descriptors)
    assert Experiment(bare).suggest() == Experiment(chirps).suggest()


def test_gabor_energy_sees_orientation_and_not_phase_and_colour_is_seen(tmp_path):
    y, x = np.mgrid[:128, :128] * 2 * np.pi * 6 / 128
    greys = [np.sin(x), np.cos(x), np.sin(y)]
    images = [np.stack([127 + 100 * grey] * 3, -1) for grey in greys]
    images.append(images[0] + [20, -20, 0])
    for number, image in enumerate(images):
        Image.fromarray(image.astype(np.uint8)).save(tmp_path / f"{number}.png")
    Image.fromarray((images[0][..., 0] * 257).astype(np.uint16)).save(tmp_path / "4.png")
    feature_sets = Experiment(Stimuli(tuple("abcde"), "image", tuple(sorted(tmp_path.iterdir())))).design.feature_sets
    apart = {name: np.linalg.norm(view - view[0], axis=1) for name, view in feature_sets.items()}
    assert apart["gabor"][1] < 0.3 * apart["gabor"][2]
    assert apart["pixels"][1] > 50 * apart["pixels"][4]
    assert apart["colour"][3] > 100 * apart["colour"][2]


def test_an_unreadable_image_is_named(tmp_path):
    (tmp_path / "a.png").write_text("not an image")
    with pytest.raises(InputError, match=r"a\.png cannot be read as an image"):
        describe(Stimuli(("a",), "image", (tmp_path / "a.png",)))


def test_constant_categorical_and_geometric_parameters():
    columns = {
        "same": np.full(6, 0.1),
        "hz": 100.0 * 2 ** np.arange(6),
        "kind": np.array(list("xxyyzz")),
        "name": np.array(list("abcdef")),
        "gap": np.array([1, 2, np.nan, 4, 5, 6]),
    }
    design = Experiment(Stimuli(tuple("abcdef"), parameters=columns)).design
    view, names = design.raw, design.parameters
    assert names == ("hz", "kind", "kind", "kind", "gap", "gap")
    assert_allclose(np.diff(view[:, 0], 2), 0, atol=1e-12)
    assert_allclose([view[:, np.array(names) == name].var(0).sum() for name in ("hz", "kind", "gap")], 1)
