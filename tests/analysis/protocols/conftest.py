import numpy as np
import pytest

from isoresponse.acquisition.recording import Recording
from isoresponse.acquisition.stimuli import Stimuli
from isoresponse.acquisition.trials import Trial


@pytest.fixture
def simulate():
    """A recording in which the cells a* follow the first of three parameters, b* the second, and two follow none."""

    def recording(count=24, repeats=3, spikes=True, each=1, unplayed=2):
        rng = np.random.default_rng(1)
        x = rng.uniform(-1, 1, (count + unplayed, 3))
        ids = tuple(f"s{i:02}" for i in range(len(x)))
        groups = tuple("narrow" if i % 2 else "wide" for i in range(len(x)))
        stimuli = Stimuli(ids, parameters=dict(zip("pqr", x.T, strict=True)), groups=groups)
        rates = {f"{area}{i}": 12 * np.exp(1.5 * x[:, axis]) for axis, area in enumerate("ab") for i in range(each)}
        rates |= {"noise": np.full(len(x), 5.0), "silent": np.zeros(len(x))}
        trials = []
        for position in np.tile(np.arange(count), repeats):
            counts = {unit: rng.poisson(rate[position]) for unit, rate in rates.items()}
            trains = {unit: np.sort(rng.uniform(0, 0.1, n)) for unit, n in counts.items()}
            trials.append(Trial.of_spikes(ids[position], trains) if spikes else Trial.of_values(ids[position], counts))
        labels = {"area": {unit: unit[0].upper() for unit in list(rates)[:-2]}}
        settings = {"window": (0.0, 0.1), "bin_width": 0.05} if spikes else {}
        return Recording(stimuli, tuple(rates), trials, unit_labels=labels, settings=settings)

    return recording
