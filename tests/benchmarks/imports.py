"""Imports of simulated runs whose pulses went astray: how many trials are mislabelled, and how many are kept.

python tests/benchmarks/imports.py [RUNS]
"""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from isoresponse.acquisition import NeedsChoices, Spikes, load

TIMINGS = ("steady", "jittered", "logged", "irregular")
ORDERS = ("shuffled", "shuffled", "fixed", "blocked")


@dataclass
class Run:
    timing: str
    order: str
    tuned: bool
    faults: int
    labels: np.ndarray
    onsets_s: np.ndarray
    pulses_s: np.ndarray
    spikes: Spikes
    logged_s: np.ndarray | None
    jitter_s: float
    lost: np.ndarray

    @property
    def telling(self):
        """Whether the responses can show a shift."""
        return self.tuned and self.order == "shuffled"

    def mislabelled(self, times_s, labels):
        """How many trials are wrong. A stray pulse may stand in for its row's true one, within the jitter."""
        close = np.abs(np.asarray(times_s)[:, None] - self.onsets_s) <= 1e-4 + self.lost * self.jitter_s
        return int((~(close & (np.asarray(labels)[:, None] == self.labels)).any(1)).sum())


def generate(seed):
    """A third are free of faults. All may have pauses, late frames and a drifting gain."""
    rng = np.random.default_rng(seed)
    timing, order, tuned = TIMINGS[rng.integers(4)], ORDERS[rng.integers(4)], rng.random() < 0.75
    stimuli, repeats, pace_s = rng.integers(6, 30), rng.integers(4, 9), rng.choice([0.3, 0.5, 1, 2.5])
    labels = {
        "shuffled": np.concatenate([rng.permutation(stimuli) for _ in range(repeats)]),
        "fixed": np.tile(np.arange(stimuli), repeats),
        "blocked": np.repeat(rng.permutation(stimuli), repeats),
    }[order]
    count = len(labels)
    if timing in ("steady", "jittered"):
        jitter_s = pace_s * (rng.uniform(0, 0.01) if timing == "steady" else rng.uniform(0.02, 0.2))
        intervals_s = pace_s + rng.uniform(-jitter_s, jitter_s, count)
    else:
        jitter_s = 0.02 if timing == "logged" else 3 * pace_s
        intervals_s = pace_s * (0.6 + rng.exponential(0.5, count))
    intervals_s += (rng.random(count) < 0.02) / 60
    pauses = rng.integers(2, count - 1, rng.choice([0, 0, 1, 3]))
    intervals_s[pauses] += rng.uniform(2, 30, len(pauses))
    onsets_s = (40 + intervals_s.cumsum()).round(4)

    lost, strays_s = np.zeros(count, bool), []
    faults = rng.choice([0, 0, 0, 1, 2, 2, 2, 3, 6])
    for fault in rng.choice(7, faults, p=[0.35, 0.3, 0.1, 0.05, 0.1, 0.05, 0.05]):
        at = rng.integers(count)
        if fault == 0:
            lost[at] = True
        elif fault == 1:
            strays_s.append(rng.uniform(onsets_s[0], onsets_s[-1]))
        elif fault in (2, 3):
            strays_s.append(onsets_s[0] - rng.uniform(0, 20) if fault == 2 else onsets_s[-1] + rng.uniform(0, 20))
        elif fault == 4:
            lost[rng.choice([0, -1])] = True
        elif fault == 5:
            lost[at : at + min(rng.integers(2, 12), count // 8)] = True
        else:
            strays_s += list(onsets_s[at] + rng.uniform(0.003, pace_s, rng.integers(2, 7)))
    strays_s = [time_s for time_s in strays_s if np.abs(onsets_s - time_s).min() > 0.002]

    trains, end_s = [], onsets_s[-1] + 25
    gain = np.exp(rng.normal(0, 0.03, count).cumsum() + rng.normal(0, 0.2, count))
    for _ in range(rng.integers(1, 9)):
        means = rng.uniform(3, 10) * rng.random(stimuli) ** 2 if tuned else np.full(stimuli, 2.0)
        evoked_s = np.repeat(onsets_s, rng.poisson(means[labels] * gain))
        evoked_s += rng.uniform(0.02, 0.15, len(evoked_s))
        trains.append(np.r_[evoked_s, rng.uniform(0, end_s, rng.poisson(2 * end_s))])
    logged_s = (onsets_s - 37) * 1.00005 + rng.normal(0, 0.002, count) if timing == "logged" else None
    pulses_s, spikes = np.sort(np.r_[onsets_s[~lost], strays_s]).round(4), Spikes.of_trains(trains)
    faults = int(lost.sum()) + len(strays_s)
    return Run(timing, order, tuned, faults, labels, onsets_s, pulses_s, spikes, logged_s, jitter_s + 1 / 60, lost)


def imported(run, folder):
    """Save a run as a sorter, a rig and a stimulus program would, load it, and say how that went."""
    (sorted_in := folder / "sorted").mkdir(exist_ok=True)
    np.save(sorted_in / "spike_times.npy", (run.spikes.times_s * 30000).round().astype(np.int64))
    np.save(sorted_in / "spike_clusters.npy", run.spikes.unit)
    np.save(folder / "pulses.npy", run.pulses_s)
    rows = np.zeros(len(run.labels), [("stimulus", int)] + [("started", float)] * (run.logged_s is not None))
    rows["stimulus"] = run.labels
    if run.logged_s is not None:
        rows["started"] = run.logged_s
    np.save(folder / "order.npy", rows)
    facts = {"timing": run.timing, "telling": run.telling, "faults": run.faults}
    try:
        found = load(sorted_in, sample_rate=30000, events=folder / "pulses.npy", playlist=folder / "order.npy")
    except NeedsChoices:
        return facts | {"refused": True, "kept": 0.0, "mislabelled": 0, "unreported": False, "warned": True}
    wrong = run.mislabelled([t.onset_s for t in found.trials], [int(t.stimulus) for t in found.trials])
    return facts | {
        "refused": False,
        "kept": (len(found.trials) - wrong) / (~run.lost).sum(),
        "mislabelled": wrong,
        "unreported": len(found.trials) < len(run.labels) and not any("have no trial" in r for r in found.remarks),
        "warned": any("counts agree" in remark for remark in found.remarks),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        seeds = range(100_000, 100_000 + int(sys.argv[1] if len(sys.argv) > 1 else 10_000))
        runs = pd.DataFrame([imported(generate(seed), Path(scratch)) for seed in seeds], seeds)
    runs = runs.assign(
        faulty=runs.faults > 0, wrong=runs.mislabelled > 0, unwarned=(runs.mislabelled > 0) & ~runs.warned
    )
    runs["noted"] = runs.warned & ~runs.refused
    groups = runs.groupby(["faulty", "timing", "telling"])
    table = groups[["refused", "noted", "wrong", "unwarned", "mislabelled", "unreported"]].sum()
    kept = runs[~runs.refused].groupby(["faulty", "timing", "telling"]).kept.mean()
    print(table.assign(runs=groups.size(), kept=kept.round(4)).to_string())
    print("With a wrong label and no note:", runs.query("unwarned").mislabelled.to_dict())
    print("Without a fault, but not kept whole:", runs.query("not faulty and kept < 1").kept.round(3).to_dict())
