import pytest


@pytest.fixture
def tuned(rng):
    """Features of 44 stimuli, and a simulated cell's mean responses, which follow only the first two of six."""
    x = rng.normal(size=(44, 6))
    return x, (4 + x[:, :2] @ [[1.0, 0.8, 0.2], [0.0, 0.3, -0.5]]).clip(0) ** 2 / 4
