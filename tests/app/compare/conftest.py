import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def folder(tmp_path, rng):
    """Simulated counts in the table format: two areas of two cells, each following one parameter, and a silent cell."""
    x, ids, path = rng.uniform(-1, 1, (32, 2)), [f"s{i}" for i in range(32)], tmp_path / "day"
    path.mkdir()
    stimuli = {"stimulus": ids, "p": x[:, 0], "q": x[:, 1], "group": ["wide", "narrow"] * 16}
    rates = {unit: 20 * np.exp(x[:, i // 2]) for i, unit in enumerate(("01", "02", "<b>3", "=u4"))} | {
        "u5": np.zeros(32)
    }
    counts = [
        (unit, s, t, rng.poisson(r))
        for unit, unit_rates in rates.items()
        for t in (1, 2)
        for s, r in zip(ids, unit_rates, strict=True)
    ]
    pd.DataFrame(stimuli).to_csv(path / "stimuli.csv", index=False)
    pd.DataFrame(counts, columns=["unit", "stimulus", "trial", "value"]).to_csv(path / "responses.csv", index=False)
    pd.DataFrame({"unit": list(rates), "area": ["IC", "IC", "A1", "A1", ""]}).to_csv(path / "units.csv", index=False)
    return path
