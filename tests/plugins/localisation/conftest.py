import h5py
import numpy as np
import pytest

from isoresponse.plugins import localisation
from isoresponse.plugins.audio import example_speech, write_sound


@pytest.fixture(scope="session")
def voices():
    return example_speech(6, 4.0)


@pytest.fixture(scope="session")
def model(voices):
    return localisation.train(voices[:4], directions=4, averaging_s=0.5, snrs_db=[None, 20])


@pytest.fixture
def speech(tmp_path, voices):
    """The folders `train` and `test` under one folder."""
    for number, voice in enumerate(voices):
        write_sound(tmp_path / "speech" / ("train" if number < 4 else "test") / f"v{number}.wav", voice.read())
    return tmp_path / "speech"


@pytest.fixture
def sofa(tmp_path):
    """Write a head whose ear on the source's side gets a click earlier and louder. Keywords replace its variables."""

    def write(kind="spherical", **changes):
        anticlockwise = np.arange(0, 360, 10.0)
        left = np.sin(np.radians(anticlockwise))[:, None, None] * np.array([[1], [-1]])
        variables = {
            "Data.IR": (1 + 0.5 * left) * np.exp(-((np.arange(64) - 30 + 10 * left) ** 2) / 4),
            "Data.SamplingRate": [16000.0],
            "SourcePosition": np.column_stack([anticlockwise, 0 * anticlockwise, 0 * anticlockwise + 2]),
        } | {name.replace("_", "."): value for name, value in changes.items()}
        with h5py.File(tmp_path / "head.sofa", "w") as file:
            for name, value in variables.items():
                if value is not None:
                    file[name] = value
            file["SourcePosition"].attrs["Type"] = kind
        return tmp_path / "head.sofa"

    return write
