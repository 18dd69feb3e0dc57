"""The README's figures, from small runs of the other benchmarks. All cells are simulated, so it needs no data.

python tests/benchmarks/headline.py
"""

import tempfile
from functools import partial
from itertools import product

import calibration
import equivalence
import guidance
import live
import numpy as np
from guidance_cells import scores

CELLS = [*product(("tone", "grating", "field", "oblique"), range(3))]
"""Three cells of each kind, in 2, 4, 6 and 10 parameters."""


def mapping():
    guided = [scores(partial(guidance.Guided, "map"), *cell, (100,)) for cell in CELLS]
    even = np.mean([scores(guidance.SobolScikit, *cell, (100, 400))["map"] for cell in CELLS], 0)
    explained, ms = (np.mean([run[name] for run in guided]) for name in ("map", "ms"))
    yield f"100 guided trials explain {explained:.0%} of the tuning of {len(CELLS)} cells in 2 to 10 parameters."
    yield f"Evenly spread trials, fitted by scikit-learn, explain {even[0]:.0%} after 100 and {even[1]:.0%} after 400."
    yield f"Choosing a stimulus and learning from its trial take {ms:.0f} ms of processor time."


def intervals():
    everywhere, responding, *_ = np.mean([guidance.covered(*cell, "map")[-1] for cell in CELLS], 0)
    yield f"The 95% intervals hold {everywhere:.0%} of the true rates, and {responding:.0%} where the cells respond."


def verdicts(cells=48):
    found = calibration.judged(calibration.Tones(16, 4), 10, "shuffled", cells, np.random.default_rng(0))
    untuned = cells * len(calibration.NUISANCES)
    yield (
        f"{found['tuned: found'] * cells:.0f} of {cells} tuned cells are called tuned, "
        f"and {found['called tuned'] * untuned:.0f} of {untuned} untuned ones, some drifting or adapting."
    )


def matches(runs=1000):
    counts = equivalence.played(equivalence.even([10, 10, 10, 10, 2, 2], 3), runs, np.random.default_rng(0), 33)
    confirmed = np.isfinite(equivalence.decisions(counts, 3)[0]).all(1).mean()
    yield f"{confirmed:.0%} of iso-response tests confirm three true matches within 200 trials."


def crashes(kills=10):
    with tempfile.TemporaryDirectory() as folder:
        found = live.kills(folder, kills)
    harmed = found["Lost"] + found["Duplicated"] + found["Altered"]
    yield f"Killing the live loop {kills} times lost or changed {harmed} of the trials that it had acknowledged."


if __name__ == "__main__":
    for figures in (mapping, intervals, verdicts, matches, crashes):
        print(*figures(), sep="\n", flush=True)
