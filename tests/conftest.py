import os
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
if "PYTEST_XDIST_WORKER" in os.environ:  # each core has a worker already
    threadpool_limits(1)
    os.environ.setdefault("OMP_NUM_THREADS", "1")
PATIENCE_MS = 120_000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings, vendor files and audio, which cannot ship with the project."""
    folder = os.environ.get("ISORESPONSE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("ISORESPONSE_DATA does not name the folder of real data")
    return Path(folder)


@pytest.fixture(autouse=True)
def throwaway_settings(tmp_path_factory, monkeypatch):
    """No test reads or writes the user's own preferences."""
    monkeypatch.setenv("ISORESPONSE_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def cli(capsys):
    """Run the command line in this process, and return its status, output and errors."""
    from isoresponse.app.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def qtbot(qtbot):
    """Its waits end only a hang. On a busy computer, the usual five seconds are too few."""
    for name in ("waitUntil", "waitSignal", "waitActive", "waitExposed"):
        setattr(qtbot, name, partial(getattr(qtbot, name), timeout=PATIENCE_MS))
    return qtbot
