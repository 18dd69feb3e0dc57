from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter1d
from scipy.signal import convolve2d

from isoresponse.acquisition import Stimuli
from isoresponse.acquisition.errors import InputError
from isoresponse.acquisition.progress import Cancelled
from isoresponse.acquisition.sounds import Sound, read_sound
from isoresponse.plugins.coherence import Settings, learn
from isoresponse.plugins.coherence.ascent import ascend
from isoresponse.plugins.coherence.corpus import read_corpus
from isoresponse.plugins.coherence.objective import coherence, coherence_gradient
from isoresponse.plugins.coherence.whitening import patch_covariance, whiten

RUNS = np.array([(0, 40), (40, 43), (43, 44), (44, 100)])


def equation_1(spectrogram, filters):
    return np.column_stack([convolve2d(spectrogram, kernel[:, ::-1], "valid") for kernel in filters])


@pytest.mark.parametrize("lags", [1, 2, 7, 90])
def test_the_objective_is_equation_4_with_no_lag_across_runs(rng, lags):
    responses = rng.standard_normal((100, 3))
    pairs = [(t, t - lag, lags + 1 - lag) for a, b in RUNS for lag in range(1, lags + 1) for t in range(a + lag, b)]
    now, before, weight = np.array(pairs).T
    expected = np.average(responses[now] ** 2 * responses[before] ** 2, 0, weight)
    assert_allclose(coherence(responses, RUNS, lags), expected, rtol=1e-10)


@pytest.mark.parametrize("lags", [1, 7, 90])
def test_the_gradient_matches_finite_differences(rng, lags):
    patches, weights = rng.standard_normal((100, 5)), rng.standard_normal((5, 3))
    steps = 1e-5 * np.eye(15).reshape(15, 5, 3)
    values = np.array(
        [[coherence_gradient(patches, RUNS, weights + s, lags)[0] for s in (step, -step)] for step in steps]
    )
    assert_allclose(coherence_gradient(patches, RUNS, weights, lags)[1].ravel(), values @ (1, -1) / 2e-5, rtol=1e-6)


def test_the_covariance_is_that_of_the_patches_written_out(rng):
    spectrograms = [rng.standard_normal((frames, 3)).cumsum(0).astype(np.float32) for frames in (30, 6, 8)]
    patches = [frames[start : start + 6].ravel() for frames in spectrograms for start in range(len(frames) - 5)]
    assert_allclose(patch_covariance(spectrograms, 6), np.cov(patches, rowvar=False, bias=True), atol=1e-4)


def test_learned_filters_satisfy_equation_6_and_the_objective_rises(speech, small, ensembles):
    corpus = read_corpus(speech, small)
    for ensemble in ensembles:
        responses = np.vstack([equation_1(frames.astype(float), ensemble.filters) for frames in corpus.training])
        responses -= ensemble.offsets
        assert_allclose(responses.T @ responses / len(responses), np.eye(12), atol=1e-4)
        assert ensemble.objective[-1] > 1.5 * ensemble.objective[0]
        assert ensemble.coherence.sum() == pytest.approx(ensemble.objective[-1], rel=0.03)
        assert (np.diff(ensemble.coherence) <= 0).all() and np.isfinite(ensemble.activation_s).all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("taps", [1, 2])
def test_filters_planted_in_a_synthetic_signal_are_recovered(seed, taps):
    """Three sources swell and fade slowly among others that are as heavy-tailed, but have no memory.

    As in the paper's setting, the filters number four fifths of the dimensions; fewer can miss a source.
    With two taps a source and its delayed copy are equally coherent in any mixture, so a pair of filters spans each.
    """
    rng, frames, channels = np.random.default_rng(seed), 12_000, 10
    swell = np.abs(gaussian_filter1d(rng.standard_normal((frames, channels)), 30, axis=0))
    swell[:, 3:] = rng.permuted(swell[:, 3:], axis=0)
    sources = rng.standard_normal((frames, channels)) * swell / swell.std()
    # The planted filters undo a mixture over two frames: source(t) = now · signal(t) + before · signal(t − 1).
    now = np.linalg.qr(rng.standard_normal((channels, channels)))[0]
    before = 0.2 * (taps - 1) * rng.standard_normal((channels, channels))
    signal = np.zeros((frames, channels))
    for t in range(1, frames):
        signal[t] = now.T @ (sources[t] - before @ signal[t - 1])
    white = whiten(np.split(signal.astype(np.float32), 6), taps, taps * channels)
    *_, (weights, _) = ascend(white.patches, white.runs, rng.standard_normal((taps * channels, 8 * taps)), 10, 40, 4000)
    found, planted = white.filters(weights).reshape(8 * taps, -1), np.hstack([now, before][:taps])[:3]
    for pattern in planted:
        spans = (np.linalg.qr(np.transpose(chosen))[0] for chosen in combinations(found, taps))
        assert max(np.linalg.norm(pattern @ span) for span in spans) > 0.98 * np.linalg.norm(pattern)


def test_level_channels_and_sample_rate_do_not_change_what_is_read(speech, small):
    sound = read_sound(speech / "0.wav").resampled(16000)
    other = sound.resampled(44100)
    first, second = (
        read_corpus([source], small).training[0] for source in (sound, Sound(other.channels() * (0.1, 0.3), 44100))
    )
    assert np.linalg.norm(first - second) < 0.01 * np.linalg.norm(first)


def test_only_the_excerpts_of_an_hour_are_read_and_they_span_it(tmp_path, small):
    seconds = np.arange(3600 * 1000) / 1000
    soundfile.write(tmp_path / "hour.wav", 0.5 * np.sin(2 * np.pi * (70 + seconds / 24) * seconds), 1000)
    corpus = read_corpus(tmp_path, replace(small, patches=5500, channels_per_octave=6, high_hz=500))
    assert [len(frames) - 49 for frames in corpus.training] == [1000] * 5 + [500]
    channels = [frames.mean(0).argmax() for frames in corpus.training]
    assert len(set(channels)) >= 5 and len(corpus.held_out) == 6


def test_odd_files_among_good_ones_are_named(speech, small, ensembles):
    good = read_sound(speech / "0.wav")
    odd = [Sound(np.zeros(8000), 8000), Sound(good.samples[:100], 8000), Sound(good.samples.clip(-0.1, 0.1), 8000)]
    ensemble = learn([good, *odd], 0.05, small)
    assert all(word in " ".join(ensemble.remarks) for word in ("shorter than", "Silent", "Clipped"))
    alone = learn([odd[0], good], 0.05, small)
    assert np.isnan(alone.activation_s).all() and "hold any out" in alone.remarks[-1]
    assert [ensemble.interval_s for ensemble in ensembles] == [0.05, 0.01] and "Left out 2.5 s" in " ".join(
        ensembles[0].remarks
    )


@pytest.mark.parametrize(
    ("samples", "interval_s", "cause"),
    [
        (np.zeros(8000), 0.05, "only silence"),
        (np.sin(np.arange(800.0)), 0.05, "No sound lasts"),
        (np.sin(np.arange(2500.0)), 0.01, "fewer filters"),
        (np.sin(np.arange(8000.0)), 1, "cannot be learned"),
        (np.sin(np.arange(8000.0)), 250, "in seconds"),
        (np.full(8000, np.nan), 0.05, "not numbers"),
    ],
)
def test_what_cannot_be_learned_is_refused(small, samples, interval_s, cause):
    with pytest.raises(InputError, match=cause):
        learn([Sound(samples, 8000)], interval_s, small)


def test_training_sounds_cannot_be_held_out_and_limits_are_kept(speech, small):
    with pytest.raises(InputError, match="also training"):
        learn(speech, 0.05, small, held_out=speech / "1.wav")
    for wrong in ({"filters": 0}, {"patches": 10**7}, {"dimensions": 10}, {"channels_per_octave": 48}):
        with pytest.raises(InputError):
            Settings(**wrong)


def test_progress_rises_and_can_cancel(speech, small):
    shares = []

    def progress(share, text):
        shares.append(share)
        if "pass 3" in text:
            raise Cancelled

    with pytest.raises(Cancelled):
        learn(speech, 0.05, small, progress=progress)
    assert (np.diff(shares) >= -1e-9).all() and 0 < shares[-1] < 1


def test_features_are_causal_and_keep_levels(speech, ensembles):
    samples = read_sound(speech / "0.wav").samples[:8000]
    sounds = Sound(samples, 8000), Sound(samples / 4, 8000), Sound(samples[:4000], 8000)
    whole, quiet, half = ensembles[0].features(Stimuli(("a", "b", "c"), "sound", sounds), 5)
    assert whole.shape == (200, 5)
    assert_allclose(quiet, whole / 2, rtol=1e-4)
    assert_allclose(half[:98] ** 2, whole[:98] ** 2, atol=0.01 * whole.max() ** 2)
    with pytest.raises(InputError, match="not sounds"):
        ensembles[0].features(Stimuli(("a",)))
