"""What the LSL source makes of odd samples. No stream is opened or sought."""

from types import SimpleNamespace

import numpy as np

from isoresponse.acquisition import Stimuli
from isoresponse.acquisition.sources import LslSpec, lsl

VALUES = [0, 1, 2, 7, -1, 2.0, 0.5, np.nan, np.inf, 1e300, "a", "b", "", " ", "-", "²", "٢", "\0", "9" * 5000]


def test_odd_samples_never_raise_or_name_another_stimulus(monkeypatch, rng):
    clock = SimpleNamespace(now_s=100.0)
    monkeypatch.setattr(lsl, "import_pylsl", lambda: SimpleNamespace(local_clock=lambda: clock.now_s))
    monkeypatch.setattr(lsl._Reader, "start", lambda reader: setattr(reader, "problem", ""))
    source, meant, trials = lsl.Lsl(LslSpec(), Stimuli(("a", "b"))), {}, []

    def chunk(count, width):
        samples = [[VALUES[place] for place in row] for row in rng.integers(len(VALUES), size=(count, width))]
        odd = rng.choice([0, np.nan, np.inf, -1e9], p=[0.97, 0.01, 0.01, 0.01])
        return lsl._Chunk(samples, clock.now_s - 0.05 * rng.random(count) + odd)

    for _ in range(1500):
        clock.now_s += 0.1
        source._spikes.chunks.append(chunk(rng.integers(1, 4), rng.integers(1, 3)))
        source._markers.chunks.append(marker := chunk(1, 1))
        meant[marker.times_s[0]] = {"a": "a", "b": "b", 1: "a", 2: "b"}.get(marker.samples[0][0])
        trials += [delivery.trial for delivery in source.poll() if delivery.trial]
        assert source.link().detail
    assert len(trials) > 50 and all(trial.stimulus == meant[trial.onset_s] for trial in trials)
