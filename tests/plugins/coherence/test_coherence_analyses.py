import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

from isoresponse.acquisition.sounds import Sound
from isoresponse.plugins import coherence
from isoresponse.plugins.audio import example_speech
from isoresponse.plugins.coherence.persistence import activation_times, most_persistent
from isoresponse.plugins.coherence.shapes import measure_shapes

LAG, CHANNEL = np.mgrid[:50, :60]


def gabor(sigmas, cycles, centre=(25, 30)):
    lag, channel = LAG - centre[0], CHANNEL - centre[1]
    envelope = np.exp(-0.5 * ((lag / sigmas[0]) ** 2 + (channel / sigmas[1]) ** 2))
    return envelope * np.cos(2 * np.pi * (cycles[0] * lag / 50 + cycles[1] * channel / 60))


@pytest.mark.parametrize("cycles", [(0, 0), (9, 0), (0, 12), (8, -10)])
def test_bandwidths_are_where_the_true_envelope_falls_by_10_db(rng, cycles):
    sigmas = rng.uniform(3, 9, (8, 2))
    filters = np.array([gabor(sigma, cycles, (22, 33)) for sigma in sigmas]) + 0.03 * rng.standard_normal((8, 50, 60))
    shapes, cells = measure_shapes(filters, 10), np.arange(-30, 30, 0.01)
    widths = (20 * np.log10(np.exp(-0.5 * (cells / sigmas[..., None]) ** 2)) > -10).sum(-1) * 0.01
    assert_allclose(shapes.temporal_s, widths[:, 0] * 0.005, rtol=0.08)
    assert_allclose(shapes.spectral_octaves, widths[:, 1] / 10, rtol=0.08)
    assert_allclose(shapes.lag_s, 0.11, atol=0.003)


def test_each_class_takes_its_own_kind_of_filter(rng):
    examples = {
        "localised": gabor((3, 3), (6, 0)),
        "spectral": gabor((20, 8), (0, 8)),
        "temporal": gabor((5, 25), (6, 0)),
        "directional": gabor((12, 12), (4, -5)),
        "complex": gabor((7, 7), (7, 7), (12, 15)) + gabor((7, 7), (7, -7), (37, 45)),
        "noisy": gaussian_filter(rng.standard_normal((50, 60)), 1),
    }
    filters = np.array(list(examples.values())) + 0.02 * rng.standard_normal((6, 50, 60))
    assert measure_shapes(filters, 10).classes == tuple(examples)
    assert measure_shapes(-5 * filters, 10).classes == tuple(examples)


def test_activations_count_both_signs_and_end_with_their_run():
    responses = np.zeros((100, 3))
    responses[10:13, 0], responses[20:27, 0], responses[60:80, 0] = 1, -1, 1
    responses[46:54, 1] = 1
    assert_allclose(activation_times(responses, np.array([(0, 50), (50, 100)])), [0.035, 0.02, np.nan])
    assert list(most_persistent(np.r_[np.nan, np.arange(39.0)])) == [38, 37]


@pytest.mark.parametrize(("files", "seconds", "colour"), [(5, 4, 0.0), (1, 11, 0.95)])
def test_filters_learned_from_noise_are_noisy_and_have_no_persistence(rng, files, seconds, colour):
    sounds = [Sound(lfilter([0.02], [1, -colour], rng.normal(size=8000 * seconds)), 8000) for _ in range(files)]
    settings = coherence.Settings(filters=30, passes=5, dimensions=60, channels_per_octave=4)
    noise, speech = (coherence.learn(given, 0.05, settings) for given in (sounds, example_speech(5, 11.0)))
    assert noise.percent("noisy") > 95 > 50 > speech.percent("noisy")
    assert np.isnan(coherence.summary([noise])["persistent_activation_s"][0])
    assert "shuffled" in noise.remarks[-1] and len(speech.persistent_s) == 2
