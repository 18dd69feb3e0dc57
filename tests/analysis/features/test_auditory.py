import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from isoresponse.acquisition.errors import InputError
from isoresponse.acquisition.sounds import Sound
from isoresponse.analysis.features.auditory import Cochlea


def tone(frequency_hz, rate_hz, duration_s=0.6, amplitude=0.3):
    return amplitude * np.sin(2 * np.pi * frequency_hz * np.arange(round(duration_s * rate_hz)) / rate_hz)


def stage_by_stage(cochlea, samples, rate_hz):
    """The model as the paper states it, sample by sample: filter, subtract the neighbour, rectify, integrate."""
    size = len(samples) + rate_hz
    relative = np.fft.rfftfreq(size, 1 / rate_hz)[:, None] / cochlea.centres_hz
    spectrum = np.fft.rfft(samples, size)[:, None]
    band, below = (np.fft.irfft(spectrum * cochlea.filter(relative * k), size, axis=0) for k in (1, 2 ** (1 / 24)))
    kept = np.exp(-1 / rate_hz / 0.008)
    integrated = lfilter([1 - kept], [1, -kept], np.maximum(band - below, 0), axis=0)
    times = (np.arange(cochlea.frames(len(samples), rate_hz)) + 0.5) * cochlea.step_s
    return np.pi * cochlea.inhibition() * integrated[np.round(times * rate_hz).astype(int)]


def test_envelopes_give_what_the_model_gives_sample_by_sample(rng):
    cochlea = Cochlea(400, 3200, 12)
    samples = rng.standard_normal(16000) * (np.sin(np.arange(16000) / 600) > 0)
    fast, plain = cochlea.spectrogram(samples, 32000), stage_by_stage(cochlea, samples, 32000)
    assert np.linalg.norm(fast - plain) < 0.04 * np.linalg.norm(plain)


@pytest.mark.parametrize("rate_hz", [8000, 22050, 24414, 96000])
@pytest.mark.parametrize("density", [4, 24])
def test_a_tone_gives_its_amplitude_in_its_channel_at_any_rate(rate_hz, density):
    cochlea = Cochlea(channels_per_octave=density)
    for channel in (2 * density, 5 * density):
        frames = cochlea.spectrogram(tone(cochlea.centres_hz[channel], rate_hz), rate_hz)
        assert frames.shape == (120, 6 * density)
        assert frames[80].argmax() == channel
        assert_allclose(frames[60:110, channel], 0.3, rtol=0.01)


@pytest.mark.parametrize("density", [2, 6, 12, 24])
def test_no_frequency_falls_between_channels(density):
    tones = [Sound(tone(frequency, 8000, 0.2), 8000) for frequency in np.geomspace(800, 1200, 40)]
    assert min(frames[30].max() for frames in Cochlea(500, 2000, density).spectrograms(tones)) > 0.3 * 0.7


def test_filters_are_constant_q_and_steeper_above_than_below():
    relative = np.geomspace(0.2, 2, 4000)
    gain = np.abs(Cochlea().filter(relative))
    low, high = relative[gain > 10**-0.5][[0, -1]]
    assert 1 / (high - low) == pytest.approx(3, abs=0.2)
    assert 1 - low > 3 * (high - 1)


def test_nothing_comes_before_a_click_or_wraps_round_from_the_end():
    samples = np.zeros(16000)
    samples[[8000, -1]] = 1
    frames = Cochlea().spectrogram(samples, 16000)
    assert frames[:99].max() < 1e-3 * frames.max()
    assert frames[:, -1].argmax() in (100, 101)


def test_batches_and_blocks_give_the_same_as_one_short_sound(rng):
    cochlea = Cochlea(250, 8000, 6)
    long = rng.standard_normal(200_000).astype(np.float32)
    whole = cochlea.spectrogram(long, 44100)
    late = cochlea.spectrogram(long[44100:88200], 44100)
    assert_allclose(whole[240:395], late[40:195], rtol=0.06)
    sounds = [Sound(long[:length], 44100) for length in (1, 4400, 4300, 0, 30000, len(long))]
    for sound, frames in zip(sounds, cochlea.spectrograms(sounds), strict=True):
        assert_allclose(frames, cochlea.spectrogram(sound.samples, 44100), atol=1e-3)


def test_saturating_hair_cells_are_linear_for_quiet_sounds_and_compress_loud_ones():
    quiet, loud = (tone(1000, 8000, 0.2, amplitude) for amplitude in (1e-4, 1))
    linear = Cochlea().spectrogram(quiet, 8000)
    assert_allclose(Cochlea(saturation=0.01).spectrogram(quiet, 8000), linear, atol=0.01 * linear.max())
    assert Cochlea(saturation=0.01).spectrogram(loud, 8000).max() < 0.1


def test_channels_above_the_nyquist_frequency_are_quiet(rng):
    frames = Cochlea(high_hz=64000).spectrogram(rng.standard_normal(4000), 8000)
    assert frames[:, -72:].max() < 0.02 * frames.max()


@pytest.mark.parametrize("settings", [{"low_hz": 0}, {"high_hz": 50}, {"channels_per_octave": 0}, {"step_s": np.nan}])
def test_impossible_settings_are_refused(settings):
    with pytest.raises(InputError):
        Cochlea(**settings)
