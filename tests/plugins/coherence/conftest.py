import pytest

from isoresponse.plugins.audio import example_speech, write_sound
from isoresponse.plugins.coherence import Settings, sweep


@pytest.fixture(scope="session")
def speech(tmp_path_factory):
    """A folder of five synthesised voices."""
    folder = tmp_path_factory.mktemp("speech")
    for number, voice in enumerate(example_speech(5, 2.0, 8000)):
        write_sound(folder / f"{number}.wav", voice.read())
    return folder


@pytest.fixture(scope="session")
def small():
    return Settings(filters=12, passes=20, dimensions=40, batch=700, channels_per_octave=2)


@pytest.fixture(scope="session")
def ensembles(speech, small):
    return sweep(speech, [0.05, 0.01, 2.5], small)
