import pytest

from isoresponse.app.ui.notices import listeners


@pytest.fixture
def notices():
    """All that the user is told during the test."""
    told = []
    listeners.append(told.append)
    yield told
    listeners.remove(told.append)
