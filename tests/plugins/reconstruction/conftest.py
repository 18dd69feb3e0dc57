import pytest

from isoresponse.plugins.audio import synthesise_speech, write_sound
from isoresponse.plugins.reconstruction import Codebook, Degradation, degrade, prepare_usual
from isoresponse.plugins.reconstruction.examples import one_voice
from isoresponse.plugins.reconstruction.methods import envelopes

BRIEF = envelopes.Effort(width=32, steps=100, least_s=30.0)


@pytest.fixture
def brief(monkeypatch):
    """Train a small network for a moment."""
    monkeypatch.setattr(envelopes, "USUAL", BRIEF)


@pytest.fixture(scope="session")
def good(tmp_path_factory):
    """A folder with 30 s of one synthesised voice."""
    folder = tmp_path_factory.mktemp("good")
    for number, voice in enumerate(one_voice(3, 10.0)):
        write_sound(folder / f"{number}.wav", voice.read())
    return folder


@pytest.fixture(scope="session")
def clean():
    """4 s more of that voice, peaking at 1."""
    return degrade(synthesise_speech(4.0, seed=100), Degradation()).read()


@pytest.fixture
def codebook(good):
    return Codebook.of(good)


@pytest.fixture(scope="session")
def trained(good):
    """Fully trained for 4 bits."""
    codebook = Codebook.of(good)
    prepare_usual(codebook, [Degradation.quantisation(4)])
    return codebook
