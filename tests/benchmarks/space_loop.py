"""The delay of `next` in a space, early and late in a run: python tests/benchmarks/space_loop.py [TRIALS ...]"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from isoresponse.acquisition import Parameter, Recording, Space, Stimuli, Trial
from isoresponse.acquisition.journal.writing import write_recording
from isoresponse.app.live import messages as m
from isoresponse.app.live.loop.startup import open_loop
from isoresponse.assets.clients.isoresponse_rig import Rig

SPACE = Space([Parameter(name, 0, 1) for name in "abcd"])
TIMED = 200


def counts(values, rng):
    return {"u1": int(rng.poisson(0.5 + 10 * np.exp(-((values["a"] - 0.4) ** 2 + (values["b"] - 0.6) ** 2) / 0.05)))}


def delays_after(count, folder):
    """Of each `next`: the seconds by the clock, and the processor time of the model's thread for the whole trial."""
    rng = np.random.default_rng(0)
    points = {f"p{row:04}": dict(zip("abcd", rng.random(4).round(4).tolist(), strict=True)) for row in range(count)}
    trials = [Trial.of_values(name, counts(values, rng)) for name, values in points.items()]
    write_recording(Recording(Stimuli.of_points(SPACE, points), ("u1",), trials), file := folder / f"{count}.isor")
    rows = []
    with open_loop(m.StartRig(None, file, 0, deadline_s=60), lambda _: None) as loop, Rig(*loop.server.address) as rig:
        for _ in range(TIMED):
            used_s, start_s = loop.run.model.ask(lambda _: time.thread_time()), time.perf_counter()
            stimulus = rig.next()
            delay_s = time.perf_counter() - start_s
            rig.trial(stimulus, values=counts(rig.parameters, rng))
            time.sleep(0.02)
            rows.append((delay_s, loop.run.model.ask(lambda _: time.thread_time()) - used_s))
    return np.array(rows).T


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for trials in map(int, sys.argv[1:] or (200, 2000, 20_000)):
            delays_s, model_s = delays_after(trials, Path(scratch))
            median, slow = 1000 * np.percentile(delays_s, [50, 99])
            model = 1000 * np.median(model_s)
            print(
                f"{trials:6} trials: next {median:.1f} ms (99%: {slow:.1f}); the model's thread {model:.1f} ms a trial"
            )
