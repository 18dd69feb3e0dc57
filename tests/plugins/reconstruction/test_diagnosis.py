import numpy as np
import pytest
import soundfile

from isoresponse.acquisition.errors import InputError
from isoresponse.acquisition.sounds import Sound
from isoresponse.plugins.reconstruction import Degradation, diagnose


def sound(samples):
    return Sound(samples.astype(np.float32), 16_000)


@pytest.mark.parametrize("bits", range(1, 9))
@pytest.mark.parametrize("volume", [1.0, 0.37])
def test_the_step_is_found_in_a_16_bit_file_at_any_volume(clean, tmp_path, bits, volume):
    samples = volume * Degradation.quantisation(bits).apply(clean.samples)
    soundfile.write(tmp_path / "in.wav", samples, 16_000, "PCM_16")
    found = diagnose(tmp_path / "in.wav").degradation
    assert found.step == pytest.approx(volume * 2.0 ** (1 - bits), rel=2e-3)
    assert abs(found.offset) < 0.01 * found.step
    assert not found.limits


def test_the_step_survives_an_editors_dither(clean, rng):
    samples = Degradation.quantisation(5).apply(clean.samples) + rng.integers(-1, 2, len(clean.samples)) / 32768
    assert diagnose(sound(samples)).degradation.step == pytest.approx(1 / 16, rel=1e-3)


def test_stated_bits_settle_noisy_levels_and_yield_to_clear_ones(clean, rng):
    quantised = Degradation.quantisation(4).apply(clean.samples)
    noisy = sound(quantised + rng.uniform(-0.01, 0.01, len(quantised)))
    assert diagnose(noisy, bits=4).degradation.step == 0.125
    with pytest.raises(InputError, match="neither"):
        diagnose(noisy)
    found = diagnose(sound(quantised), bits=6)
    assert found.degradation.step == pytest.approx(0.125)
    assert "in place of 6 bits" in found.notes[0]


def test_truncation_is_centred_between_two_levels(clean):
    found = diagnose(sound(np.floor((clean.samples - clean.samples.mean()) * 8) / 8))
    assert found.centre == pytest.approx(-1 / 16)
    assert found.degradation.in_units(found.centre).offset == pytest.approx(0.5)


@pytest.mark.parametrize(
    "truth", [Degradation.clipping(0.2), Degradation(high=0.1), Degradation(1 / 64, 0, -0.25, 0.25)]
)
def test_clipping_is_found(clean, truth):
    found = diagnose(sound(truth.apply(clean.samples))).degradation
    assert (found.step, found.low, found.high) == pytest.approx((truth.step, truth.low, truth.high))


@pytest.mark.parametrize("bits", [None, 3])
@pytest.mark.parametrize("volume", [1.0, 0.05])
def test_clean_speech_is_refused(clean, bits, volume):
    with pytest.raises(InputError, match="neither even steps"):
        diagnose(sound(volume * clean.samples), bits)


def test_the_true_sample_always_lies_within_its_bounds(rng):
    for _ in range(50):
        step, top = rng.choice([0, rng.uniform(0.01, 0.5)]), rng.choice([np.inf, 3, 5])
        degradation = Degradation(step, 0.0, -top * (step or 0.1), top * (step or 0.1))
        samples = rng.normal(size=500)
        low, high = degradation.bounds(degradation.apply(samples))
        assert ((low - 1e-9 <= samples) & (samples <= high + 1e-9)).all()
