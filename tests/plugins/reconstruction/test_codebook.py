import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from isoresponse.acquisition.errors import InputError
from isoresponse.acquisition.sounds import Sound
from isoresponse.plugins.reconstruction import Codebook, Degradation, diagnose, load_codebook, restore, save_codebook


def rewrite(path, header=None, **changes):
    with np.load(path) as saved:
        arrays = dict(saved) | changes
    text = json.dumps(json.loads(arrays["header"].tobytes()) | (header or {}))
    with path.open("wb") as file:
        np.savez(file, **arrays | {"header": np.frombuffer(text.encode(), np.uint8)})


@pytest.fixture
def saved(trained, tmp_path):
    save_codebook(trained, tmp_path / "voice.codebook")
    return tmp_path / "voice.codebook"


def test_a_loaded_codebook_restores_the_same_without_training(clean, trained, saved):
    degraded = Sound(Degradation.quantisation(4).apply(clean.samples), 16_000)
    texts = set()
    result = restore(degraded, load_codebook(saved), progress=lambda _, text: texts.add(text))
    assert_array_equal(result.audio.read().samples, restore(degraded, trained).audio.read().samples)
    assert not any("codebook" in text for text in texts)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"header": {"version": 2}}, "later release"),
        ({"header": {"rate_hz": 0}}, "damaged"),
        ({"header": {"fits": [{"degradation": {"size": 1}}]}}, "damaged"),
        ({"speech": np.full(99_999, np.nan, np.float32)}, "damaged"),
        ({"speech": np.array([print], object)}, "cannot be read"),
    ],
)
def test_bad_contents_are_refused(saved, changes, message):
    rewrite(saved, **changes)
    with pytest.raises(InputError, match=message):
        load_codebook(saved)


def test_a_damaged_file_is_refused_or_gives_a_codebook(saved, fuzz_archive):
    assert 0.3 < fuzz_archive(saved, lambda path: str(load_codebook(path))) < 1


def test_recordings_of_any_rate_and_level_are_levelled_and_silence_is_left_out(clean):
    quiet = Sound(np.c_[clean.samples, clean.samples] / 100, 16_000).resampled(8000)
    codebook = Codebook.of([clean, Sound(np.zeros(8000), 8000), quiet])
    assert codebook.speech.duration_s == 8
    assert codebook.speech.samples[:64_000].std() == pytest.approx(codebook.speech.samples[64_000:].std(), rel=0.05)
    assert "silent" in codebook.notes[0]


def test_too_much_is_shared_out_and_too_little_refused(good, clean):
    codebook = Codebook.of(good, minutes=0.25)
    assert codebook.speech.duration_s == pytest.approx(15)
    assert "0.25 of the 0.5 minutes" in codebook.notes[0]
    with pytest.raises(InputError, match="at least 5 s"):
        Codebook.of(clean)


@pytest.mark.parametrize("gain", [20, 60, 400])
def test_the_keys_are_made_as_loud_as_the_file(codebook, gain):
    degraded = Sound(np.rint(codebook.speech.samples * gain) / 256, 16_000)
    assert codebook.condition_like(diagnose(degraded), 16_000).gain == pytest.approx(gain, rel=0.06)
