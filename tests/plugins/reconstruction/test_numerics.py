import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import get_window
from scipy.spatial.distance import cdist
from scipy.stats import binom

from isoresponse.acquisition.progress import no_progress
from isoresponse.plugins.audio.spectra import power
from isoresponse.plugins.reconstruction.frames import Bands, Frames, hop_at
from isoresponse.plugins.reconstruction.methods import network
from isoresponse.plugins.reconstruction.methods.search import nearest


@pytest.mark.parametrize(("overlap", "taper"), [(2, 1.0), (4, 2.0), (8, 2.0), (4, 1.5)])
def test_frames_invert_and_keep_the_power_of_noise(rng, overlap, taper):
    frames, noise = Frames(64, overlap, taper), 3 * rng.standard_normal(64_000, np.float32)
    spectra = frames.spectra(noise)
    assert_allclose(frames.samples(spectra)[256:-256], noise[256:-256], atol=1e-4)
    assert power(spectra).mean() == pytest.approx(9, rel=0.03)


def test_the_thesis_frames_are_32_ms_hann_every_4_ms():
    frames = Frames(hop_at(16_000, 0.004), 8, 2.0)
    assert frames.spectra(np.zeros(960_000, np.float32)).shape == (15_000, 257)
    assert_allclose(frames.window / frames.window.max(), get_window("hann", 512), atol=0.01)


@pytest.mark.parametrize("rate_hz", [4000, 11_025, 16_000, 44_100, 96_000])
def test_bands_keep_a_flat_spectrum_flat(rate_hz):
    frequencies_hz = Frames(hop_at(rate_hz, 0.008), 4, 2.0).frequencies_hz(rate_hz)
    bands = Bands(frequencies_hz)
    assert_allclose(np.ones(len(frequencies_hz)) @ bands.gather @ bands.spread, 1, atol=1e-5)


@pytest.mark.parametrize(("context", "queries", "keys"), [(7, 300, 1100), (1, 251, 513), (7, 7, 519), (3, 40, 5)])
def test_search_equals_brute_force_on_whole_patches(rng, context, queries, keys):
    def patches(rows):
        weights = np.sqrt(binom.pmf(np.arange(context), context - 1, 0.5))[:, None]
        return [(rows[start : start + context] * weights).ravel() for start in range(len(rows) - context + 1)]

    asked, stored = rng.random((queries, 9), np.float32), rng.random((keys, 9), np.float32)
    truth = cdist(patches(asked), patches(stored))
    found, distances = nearest(asked, stored, context, 3)
    assert_array_equal(found, truth.argsort(1)[:, :3])
    assert_allclose(distances, np.sort(truth, 1)[:, :3], atol=1e-4)


def test_search_gives_ties_to_the_first():
    found, distances = nearest(np.zeros((9, 4), np.float32), np.zeros((2000, 4), np.float32), 7, 3)
    assert_array_equal(found, [[0, 1, 2]] * 3)
    assert not distances.any()


def test_gradients_match_finite_differences(rng):
    weights = [rng.normal(size=shape) / 3 for shape in network.layer_shapes(3, 4, 2)]
    rows, slope = rng.normal(size=(20, 3)), rng.normal(size=(20, 2))
    inputs = network.forward(weights, rows)[1]
    for layer, entering, leaving in zip(weights, inputs, network.backward(weights, inputs, slope), strict=True):
        nudge, losses = 1e-6 * rng.normal(size=layer.shape), []
        for sign in (1, -2, 1):
            layer += sign * nudge
            losses.append(np.vdot(network.forward(weights, rows)[0], slope))
        gradient = np.vstack([entering.T @ leaving, leaving.sum(0)])
        assert (losses[0] - losses[1]) / 2 == pytest.approx(np.vdot(gradient, nudge), rel=1e-4)


def test_the_network_learns_a_delayed_rectifier(rng):
    rows = rng.standard_normal((5000, 2), np.float32)
    wanted = np.abs(np.roll(rows[:, :1], 3, 0))
    shapes = network.layer_shapes(2, 16, 1)
    weights = network.train(rows, lambda outputs, at: outputs - wanted[at], shapes, 200, rng, no_progress)
    assert np.mean((network.forward(weights, rows)[0] - wanted) ** 2) < 0.05 * wanted.var()
