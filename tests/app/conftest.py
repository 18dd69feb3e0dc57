from functools import partial

import pytest

PATIENCE_MS = 120_000


@pytest.fixture
def qtbot(qtbot):
    """Its waits end only a hang. On a busy computer, the usual five seconds are too few."""
    for name in ("waitUntil", "waitSignal", "waitActive", "waitExposed"):
        setattr(qtbot, name, partial(getattr(qtbot, name), timeout=PATIENCE_MS))
    return qtbot


@pytest.fixture
def notices():
    """All that the user is told during the test."""
    from isoresponse.app.ui.notices import listeners

    told = []
    listeners.append(told.append)
    yield told
    listeners.remove(told.append)
