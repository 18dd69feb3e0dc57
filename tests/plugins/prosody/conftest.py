import runpy
from pathlib import Path

import pytest

from isoresponse.plugins import prosody
from isoresponse.plugins.audio import write_sound


@pytest.fixture(scope="session")
def voice():
    """The benchmark's maker of voices with known pauses, jitter and shimmer."""
    return runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "voices.py"))["voice"]


@pytest.fixture(scope="session")
def interview():
    """Questions start at 0, 10.6 and 21.2 s and last 1.6 s."""
    return prosody.example_interview()


@pytest.fixture
def interview_file(interview, tmp_path):
    write_sound(tmp_path / "interview.wav", interview.read(0, 14))
    return tmp_path / "interview.wav"


@pytest.fixture(scope="session")
def study_table(tmp_path_factory):
    return prosody.example_study(speakers=2, duration_s=2.5).write(tmp_path_factory.mktemp("study"))


@pytest.fixture
def read_only(monkeypatch):
    """No TextGrid can be written. A folder's mode would stop neither root nor Windows."""

    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Path, "write_text", refuse)
