import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import resample_poly

from isoresponse.acquisition.errors import InputError
from isoresponse.acquisition.sounds import Sound
from isoresponse.plugins.audio import (
    SYNTHESISED,
    check_audio,
    example_speech,
    find_sounds,
    measure_levels,
    open_audio,
    sound_writer,
    synthesise_speech,
    write_sound,
)
from isoresponse.plugins.audio.overview import overview


@pytest.mark.parametrize(("own_hz", "rate_hz"), [(44100, 8000), (8000, 22050), (48000, 16000), (16000, 16000)])
@pytest.mark.parametrize("mono", [True, False])
def test_pieces_make_up_the_whole_resampled_at_once(tmp_path, rng, own_hz, rate_hz, mono):
    samples = rng.uniform(-1, 1, (own_hz // 2 + 7, 3)).astype(np.float32)
    write_sound(tmp_path / "a.wav", Sound(samples, own_hz))
    whole = resample_poly(samples.mean(1) if mono else samples, rate_hz, own_hz)
    pieces = list(open_audio(tmp_path / "a.wav", rate_hz, mono).pieces(0.0731, margin_s=0.01))
    assert_allclose(np.concatenate([piece.sound.samples[piece.core] for piece in pieces]), whole, atol=1e-5)
    for piece in pieces:
        assert_allclose(piece.sound.samples, whole[piece.start :][: len(piece.sound.samples)], atol=1e-5)
    assert pieces[-1].done == 1


def test_folders_give_their_sounds_in_any_case_without_hidden_files(tmp_path):
    for name in ("b.WAV", "a/c.flac", "._b.wav", ".cache/d.wav", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_sounds([tmp_path, tmp_path / "b.WAV"]) == [tmp_path / "a/c.flac", tmp_path / "b.WAV"]
    (tmp_path / "none").mkdir()
    with pytest.raises(InputError, match="no sounds"):
        find_sounds(tmp_path / "none")


@pytest.mark.parametrize("ending", ["wav", "flac"])
def test_damaged_files_are_read_or_refused_with_a_message(tmp_path, rng, ending):
    path, refused = tmp_path / f"a.{ending}", 0
    write_sound(path, Sound(rng.uniform(-1, 1, 2000), 8000))
    whole = np.fromfile(path, np.uint8)
    for _ in range(60):
        damaged = whole[: rng.integers(60, 2 * len(whole))].copy()
        damaged[rng.integers(60, size=2)] = rng.integers(256, size=2)
        damaged.tofile(path)
        try:
            assert np.isfinite(measure_levels(path).peak)
        except InputError:
            refused += 1
    assert refused > 10


def test_silent_short_and_clipped_sounds_are_told_apart():
    wave = np.sin(np.arange(8000) * 0.2)
    for silence in (np.zeros(8000), np.full((8000, 2), (0.25, -0.5))):
        with pytest.raises(InputError, match="silent"):
            check_audio(Sound(silence, 8000), 0.5)
    with pytest.raises(InputError, match=r"at least 0\.5 s"):
        check_audio(Sound(wave[:10], 8000), 0.5)
    clean, clipped = check_audio(Sound(wave, 8000), 0.5), check_audio(Sound(wave.clip(-0.5, 0.5), 8000), 0.5)
    assert (clean.remark, clean.rms) == ("", pytest.approx(0.5**0.5, rel=0.01))
    assert "clipped" in clipped.remark and clipped.clipped_share == pytest.approx(2 / 3, abs=0.01)


def test_writing_never_clips_and_a_failure_leaves_the_old_file(tmp_path):
    write_sound(tmp_path / "a.wav", Sound(np.array([2.0, -3.0]), 8000))
    assert_array_equal(soundfile.read(tmp_path / "a.wav")[0], [2, -3])
    write_sound(tmp_path / "a.flac", Sound(np.array([0.5]), 8000))
    with pytest.raises(InputError, match="clipped"), sound_writer(tmp_path / "a.flac", 8000) as append:
        append(np.array([2.0]))
    assert_array_equal(soundfile.read(tmp_path / "a.flac")[0], [0.5])
    assert len(list(tmp_path.iterdir())) == 2


def test_synthesised_speech_has_its_pitch_and_gaps_and_is_marked():
    samples = synthesise_speech(5, 16000, pitch_hz=160, intonation_octaves=0).samples
    assert len(samples) == 80000
    assert 50 + np.argmax([samples[lag:] @ samples[:-lag] for lag in range(50, 150)]) == 100
    assert 0.1 < np.mean(samples.reshape(-1, 400).std(1) < 1e-3) < 0.5
    first, second = example_speech(2, 0.5)
    assert first.name.startswith(SYNTHESISED) and not np.allclose(first.read().samples, second.read().samples)


def test_an_overview_misses_no_peak_and_reads_a_tones_level():
    samples = 0.1 * np.sin(2 * np.pi * 1000 * np.arange(3_000_000) / 8000)
    samples[2_345_678] = 0.9
    audio = open_audio(Sound(samples, 8000), mono=False)
    seen = overview(audio, -5, 1e6)
    assert seen.high.max() == pytest.approx(0.9)
    assert seen.times_s[seen.high.argmax()] == pytest.approx(2_345_678 / 8000, abs=0.13)
    assert seen.levels_db[:, 5].argmax() == 25 and seen.levels_db[25, 5] == pytest.approx(-20, abs=0.1)
    assert_allclose(overview(audio, 1, 1.01).high[0], samples[8000:8080], atol=1e-7)
