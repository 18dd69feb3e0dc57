import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

from isoresponse.acquisition.errors import InputError
from isoresponse.acquisition.progress import Cancelled
from isoresponse.acquisition.sounds import Sound
from isoresponse.plugins.reconstruction import (
    Codebook,
    Degradation,
    compare,
    comparison,
    restore,
    restoring,
    score,
    self_similarity,
    sweep,
)
from isoresponse.plugins.reconstruction.experiments import Split

FOUR_BITS = Degradation.quantisation(4)


def snr_db(clean, other):
    return 10 * np.log10(np.sum(clean**2) / (np.sum((clean - other) ** 2) + 1e-12))


def restored(samples, codebook, rate_hz=16_000, **options):
    result = restore(Sound(samples, rate_hz), codebook, **options)
    return result.audio.read().samples / result.gain


def test_the_default_improves_both_scores_and_keeps_within_bounds(clean, trained):
    result = compare(clean, trained, FOUR_BITS)
    before, after = result.scores["degraded"], result.scores["restored"]
    assert after.stoi > before.stoi + 0.03
    assert after.fwsnr_db > before.fwsnr_db + 3
    assert_allclose(result.sounds["restored"].read().samples, FOUR_BITS.apply(clean.samples), atol=0.0626)


def test_real_speech_gains_a_lot_from_two_minutes(data):
    table = sweep(data / "audio" / "speech-lj", bits=[4], minutes=[2], test_s=15).set_index("method")
    assert table.stoi["network"] > table.stoi["degraded"] + 0.06
    assert table.fwsnr_db["network"] > table.fwsnr_db["degraded"] + 5


def test_a_fit_is_used_again_at_any_volume_but_not_for_other_damage(clean, codebook, brief):
    degraded = FOUR_BITS.apply(clean.samples)
    assert_allclose((restored(degraded / 4, codebook) * 4).clip(-1, 1), restored(degraded, codebook), atol=1e-4)
    assert len(codebook.fits) == 1
    restored(Degradation.quantisation(5).apply(clean.samples), codebook)
    assert len(codebook.fits) == 2


@pytest.mark.parametrize("method", ["network", "thesis"])
def test_pieces_join_without_a_seam(clean, trained, monkeypatch, method):
    degraded = FOUR_BITS.apply(clean.samples)
    whole = restored(degraded, trained, method=method)
    monkeypatch.setattr(restoring, "_PIECE_SAMPLES", 21_000)
    assert snr_db(whole, restored(degraded, trained, method=method)) > 45


@pytest.mark.parametrize("rate_hz", [8000, 22_050, 44_100])
def test_other_sample_rates(clean, codebook, brief, rate_hz):
    truth = clean.resampled(rate_hz).samples
    degraded = FOUR_BITS.apply(truth)
    assert snr_db(truth, restored(degraded, codebook, rate_hz)) > snr_db(truth, degraded) + 1


def test_sound_above_the_codebooks_band_is_kept(clean, codebook, brief):
    speech = clean.resampled(48_000).samples
    tone = 0.05 * np.sin(2 * np.pi * 15_000 / 48_000 * np.arange(len(speech))).astype(np.float32)
    result = restored(Degradation.quantisation(5).apply(speech + tone), codebook, 48_000)
    assert result @ tone / (tone @ tone) == pytest.approx(1, abs=0.1)


def test_clipped_peaks_are_redrawn_and_the_rest_is_untouched(clean, codebook, brief):
    clipped = Degradation.clipping(0.2).apply(clean.samples)
    result, kept = restored(clipped, codebook), np.abs(clipped) < 0.1999
    assert_allclose(result[kept], clipped[kept], atol=1e-6)
    assert snr_db(clean.samples, result) > snr_db(clean.samples, clipped) + 3
    with pytest.raises(InputError, match="cannot mend clipping"):
        restored(clipped, None, method="log-mmse")


def test_channels_are_restored_apart_and_silence_stays_silent(clean, trained):
    degraded = np.r_[FOUR_BITS.apply(clean.samples), np.zeros(48_000, np.float32)]
    result = restored(np.c_[degraded, 0 * degraded], trained)
    assert_allclose(result[:, 0], restored(degraded, trained), atol=1e-3)
    assert np.abs(result[:, 1]).max() < 1e-6
    assert np.abs(result[-24_000:, 0]).max() < 1e-6


@pytest.mark.parametrize("method", ["network", "thesis", "learned", "subtraction", "log-mmse"])
def test_a_very_short_sound_keeps_its_length(clean, codebook, brief, method):
    peak = np.abs(clean.samples).argmax()
    truth = clean.samples[peak - 400 : peak + 401]
    assert snr_db(truth, restored(FOUR_BITS.apply(truth), codebook, method=method)) > 3


@pytest.mark.parametrize("method", ["subtraction", "log-mmse"])
def test_baselines_remove_rounding_noise_around_a_tone(method):
    tone = 0.9 * np.sin(0.2345 * np.arange(16_000)).astype(np.float32)
    degraded = Degradation.quantisation(6).apply(tone)
    result = restored(degraded, None, method=method, known=Degradation.quantisation(6))
    assert snr_db(tone[999:-999], result[999:-999]) > snr_db(tone, degraded) + 1


@pytest.mark.parametrize("method", ["thesis", "learned"])
def test_retrieval_finds_the_clean_values_of_a_sound_that_is_in_the_codebook(clean, method):
    degraded = Sound(Degradation.quantisation(6).apply(clean.samples), 16_000)
    codebook = Codebook.of(Sound(np.tile(clean.samples, 2), 16_000))
    assert score(clean, restore(degraded, codebook, method=method).audio).stoi > score(clean, degraded).stoi


@pytest.mark.parametrize(
    ("samples", "rate_hz", "message"),
    [
        (np.zeros(16_000), 16_000, "silent"),
        (np.arange(100) % 3 / 4, 16_000, "at least 0.05 s"),
        (np.arange(20_000) % 3 / 4, 192_000, "4 to 96 kHz"),
        (np.arange(20_000) % 3 / 4, 16_000, "needs a codebook"),
    ],
)
def test_what_cannot_be_restored_is_named(samples, rate_hz, message):
    with pytest.raises(InputError, match=message):
        restore(Sound(samples, rate_hz))


def test_cancelling_leaves_no_file(clean, trained, tmp_path):
    def progress(share, text):
        if share > 0.99:
            raise Cancelled

    with pytest.raises(Cancelled):
        restore(Sound(FOUR_BITS.apply(clean.samples), 16_000), trained, out=tmp_path / "out.wav", progress=progress)
    assert not list(tmp_path.iterdir())


def test_long_comparisons_live_in_files_that_go_with_them(clean, monkeypatch):
    monkeypatch.setattr(comparison, "_MOST_IN_MEMORY", 1000)
    result = compare(clean, None, FOUR_BITS, "subtraction")
    path = result.sounds["restored"].source
    assert path.is_file()
    del result
    assert not path.parent.exists()


def test_scores_have_their_known_values(clean, rng):
    same = score(clean, Sound(clean.samples / 2, 16_000))
    assert (same.stoi, same.fwsnr_db) == pytest.approx((1, 35))
    assert score(clean, Sound(0 * clean.samples, 16_000)).fwsnr_db == pytest.approx(0)
    # Two tones, one halved: the spectrum's shares move from 1/2 and 1/2 to 2/3 and 1/3, each an error of a third.
    tones = np.sin(2 * np.pi * np.outer(np.arange(32_000) / 16_000, [800, 6000]))
    assert score(Sound(tones @ [1, 1], 16_000), Sound(tones @ [1, 0.5], 16_000)).fwsnr_db == pytest.approx(9.5, abs=1)
    short = Sound(rng.normal(size=3000), 16_000)
    assert "needs 0.4 s" in str(score(short, short))
    with pytest.raises(InputError, match="same recording"):
        score(clean, short)


def test_the_test_is_never_in_the_codebook(rng):
    samples = rng.uniform(-1, 1, 16_000 * 30).astype(np.float32)
    samples /= np.abs(samples[: 16_000 * 15]).max()
    split = Split.of(Sound(samples, 16_000), minutes=[0.1, 0.2], test_s=3)
    assert_allclose(np.r_[split.earlier, split.test.samples], samples[: 16_000 * 15], atol=1e-6)
    assert split.test.duration_s == 3
    assert Split.of(Sound(samples, 16_000), minutes=[0.1, 5]).minutes == [0.1, 0.375]


def test_speech_is_rebuilt_better_from_more_of_itself_than_from_noise(good, rng):
    noise = Sound(rng.normal(size=16_000 * 30), 16_000)
    table = self_similarity(good, noise, minutes=[0.1, 0.4], test_s=3).set_index(["source", "minutes"]).stoi
    assert table["self", 0.4] > table["self", 0.1] > table["diversified", 0.4] + 0.1


@pytest.mark.parametrize(
    ("seconds", "top_hz", "bits", "cause"), [(6, 7900, 8, "Under 30 s"), (30, 1500, 6, "lack frequencies")]
)
def test_a_codebook_that_would_do_harm_is_set_aside(clean, codebook, brief, seconds, top_hz, bits, cause):
    dulled = signal.sosfilt(signal.butter(16, top_hz, fs=16_000, output="sos"), codebook.speech.samples)
    poor = Codebook.of(Sound(dulled[: seconds * 16_000], 16_000))
    result = compare(clean, poor, Degradation.quantisation(bits))
    before, after = result.scores["degraded"], result.scores["restored"]
    assert (cause in result.notes[0], after.stoi > before.stoi, after.fwsnr_db > before.fwsnr_db) == (True,) * 3


@pytest.mark.parametrize("ending", [".wav", ".flac"])
def test_a_file_clipped_at_full_scale_comes_back_playable(clean, codebook, brief, tmp_path, ending):
    clipped = np.clip(5 * clean.samples, -1, 1)
    result = restore(Sound(clipped, 16_000), codebook, out=tmp_path / f"out{ending}")
    samples, kept = result.audio.read().samples, np.abs(clipped) < 0.999
    assert np.abs(samples).max() == pytest.approx(0.891, abs=0.001)
    assert_allclose(samples[kept], result.gain * clipped[kept], atol=1e-5)
    assert f"gain of {20 * np.log10(result.gain):.1f} dB" in result.notes[-1]


def test_clipping_is_mended_after_resampling_and_named_after_a_high_pass(clean, codebook, brief):
    clipped = Degradation.clipping(0.15).apply(clean.samples)
    truth, blurred = (signal.resample_poly(samples, 3, 2) for samples in (clean.samples, clipped))
    assert snr_db(truth, restored(blurred, codebook, 24_000)) > snr_db(truth, blurred) + 2
    truth, dull = (signal.sosfilt(signal.butter(4, 3400, fs=16_000, output="sos"), x) for x in (clean.samples, clipped))
    assert snr_db(truth, restored(dull, codebook)) > snr_db(truth, dull) + 2
    tilted = signal.sosfilt(signal.butter(2, 80, "high", fs=16_000, output="sos"), clipped)
    with pytest.raises(InputError, match="clipped and then high-pass filtered"):
        restored(tilted, codebook)


@pytest.mark.parametrize(
    "damage", [Degradation.quantisation(2), Degradation.quantisation(6), Degradation.clipping(0.1)]
)
def test_a_codebook_that_is_not_speech_does_no_harm(clean, brief, rng, damage):
    hiss = signal.sosfilt(signal.butter(2, 2000, "high", fs=16_000, output="sos"), rng.normal(size=16_000 * 31))
    result = compare(clean, Codebook.of(Sound(hiss, 16_000)), damage)
    before, after = result.scores["degraded"], result.scores["restored"]
    assert after.stoi >= before.stoi and after.fwsnr_db >= before.fwsnr_db
