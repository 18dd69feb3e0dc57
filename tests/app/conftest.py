import shutil
import subprocess

import pytest


@pytest.fixture
def notices():
    """All that the user is told during the test."""
    from isoresponse.app.ui.notices import listeners

    told = []
    listeners.append(told.append)
    yield told
    listeners.remove(told.append)


@pytest.fixture
def program():
    """Run a program that may not be installed, and return what it prints."""

    def run(name, *arguments):
        if not shutil.which(name):
            pytest.skip(f"{name} is not installed")
        return subprocess.run([name, *map(str, arguments)], check=True, capture_output=True).stdout

    return run
