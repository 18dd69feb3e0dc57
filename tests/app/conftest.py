import pytest


@pytest.fixture
def notices():
    """All that the user is told during the test."""
    from isoresponse.app.ui.notices import listeners

    told = []
    listeners.append(told.append)
    yield told
    listeners.remove(told.append)
