import numpy as np
import soundfile
from PIL import Image

from isoresponse.acquisition import Sound, Stimuli, load_stimuli
from isoresponse.analysis import describe
from isoresponse.analysis.stimulus_check import check_stimuli, summarise


def faults(stimuli):
    return {(finding.stimulus, finding.fault) for finding in check_stimuli(stimuli)}


def tone(frequency_hz, rate_hz=48000):
    return np.sin(2 * np.pi * frequency_hz * np.arange(rate_hz // 10) / rate_hz)


def test_faulty_sounds_are_found_and_merely_loud_ones_are_not(tmp_path):
    half = np.round(tone(700) * 16000).astype(np.int16)
    sounds = {
        "full.wav": (tone(1000), 48000),
        "full-and-low.wav": (tone(15), 48000),
        "clipped.wav": (np.clip(1.2 * tone(500), -1, 1), 48000),
        "one.wav": (half, 48000),
        "copy.flac": (half, 48000),
        "quieter.wav": (half // 2, 48000),
        "slow.wav": (tone(900, 44100) / 2, 44100),
        "stereo.wav": (np.c_[half, half], 48000),
        "blank.wav": (np.zeros(100), 48000),
    }
    for name, sound in sounds.items():
        soundfile.write(tmp_path / name, *sound)
    soundfile.write(tmp_path / "over.wav", 2 * tone(300), 48000, "FLOAT")
    (tmp_path / "broken.wav").write_text("not a sound")
    assert faults(load_stimuli(tmp_path)) == {
        ("clipped", "clipped"),
        ("over", "clipped"),
        ("one", "duplicate"),
        ("copy", "duplicate"),
        ("slow", "sample rate"),
        ("stereo", "channels"),
        ("blank", "silent"),
        ("broken", "unreadable"),
    }


def test_a_clean_set_is_said_to_be_so():
    stimuli = Stimuli(("a", "b"), "sound", (Sound(tone(100), 48000), Sound(np.ones(1), 48000)))
    assert "none clipped" in summarise(check_stimuli(stimuli), stimuli)


def test_images_are_duplicates_by_their_pixels(tmp_path, rng):
    pixels = rng.integers(255, size=(300, 300, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    Image.fromarray(pixels).save(tmp_path / "b.bmp")
    pixels[0, 0, 0] += 1
    Image.fromarray(pixels).save(tmp_path / "c.png")
    stimuli = load_stimuli(tmp_path)
    before = faults(stimuli)
    stimuli = describe(stimuli)
    assert before == faults(stimuli) == {("a", "duplicate"), ("b", "duplicate")}


def test_parameter_rows_are_duplicates_unless_features_tell_them_apart():
    stimuli = Stimuli(tuple("abc"), parameters={"x": np.array([np.nan, np.nan, 1]), "y": np.array(["p", "p", "p"])})
    assert faults(stimuli) == {("a", "duplicate"), ("b", "duplicate")}
    assert faults(stimuli.with_features("own", np.eye(3))) == faults(Stimuli(tuple("abc"))) == set()
