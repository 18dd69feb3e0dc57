"""The iso-response test's power and errors on simulated cells, and its outcomes on real recordings' held-back repeats.

python tests/benchmarks/equivalence.py simulated [RUNS]
python tests/benchmarks/equivalence.py whole [RUNS]
python tests/benchmarks/equivalence.py real FOLDER [CELLS]
"""

import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

from isoresponse.acquisition import InputError, Stimuli, Trial, load
from isoresponse.analysis import Experiment
from isoresponse.analysis.equivalence.sequential import FIRST_LOOK, look

MOST_ROUNDS = 40
BELOW, ABOVE = ((10**0.5 + side * (10**0.5 - 2**0.5) / 2) ** 2 for side in (-1, 1))
"""The mean counts that lie at the margin, for a reference of 10 and controls of 2."""


def played(means, runs, rng, rounds=MOST_ROUNDS, drift=0.0, fatigue=0.0, specific=0.0, jitter=0.0):
    """(run, round, stimulus, dimension) Poisson counts for (stimulus, dimension) means, in random order in each round.

    The gain falls to 1 − `drift` and wanders. A response lowers the next ones by `fatigue` for each 10 spikes, and a
    play lowers that stimulus's next ones by `specific`. `jitter` is the spread of a gain that is new in each trial.
    """
    size, every = len(means), np.arange(runs)
    counts, tired, used = np.zeros((runs, rounds, *means.shape)), np.zeros(runs), np.zeros((runs, size))
    wander = np.exp(np.cumsum(rng.normal(0, 0.03 * bool(drift), (rounds * size, runs)), 0))
    for number in range(rounds):
        for step, stimulus in enumerate(rng.random((size, runs)).argsort(0), number * size):
            gain = (1 - drift * step / (rounds * size)) * wander[step] * np.exp(-tired - used[every, stimulus])
            gain *= rng.gamma(jitter**-2, jitter**2, runs) if jitter else 1
            counts[every, number, stimulus] = fired = rng.poisson(gain[:, None] * means[stimulus])
            tired, used = 0.5 * tired + fatigue * fired.sum(1) / 10, 0.9 * used
            used[every, stimulus] += specific
    return counts


def decisions(counts, matches, most_rounds=MOST_ROUNDS):
    """(run, match) each: the round in which a match was confirmed, and that in which it was refuted; else infinite."""
    confirmed, refuted = np.full((2, len(counts), matches), np.inf)
    for rounds in range(FIRST_LOOK, counts.shape[1] + 1):
        found = look(counts[:, :rounds], ["counts"] * counts.shape[3], matches, 0.5, most_rounds)
        confirmed[(found.high <= 0.5) & np.isinf(confirmed)] = rounds
        refuted[(found.low >= 0.5) & np.isinf(refuted)] = rounds
    return confirmed, refuted


def even(totals, parts):
    return np.repeat(np.array(totals, float)[:, None] / parts, parts, 1)


def simulated(runs=1000):
    rng, mess = np.random.default_rng(0), {"drift": 0.6, "fatigue": 0.2, "specific": 0.2}
    print("True matches confirmed within 100 and 200 trials, and the median trials")
    for name, parts, more in [
        ("a count", 1, {}),
        ("3 parts", 3, {}),
        ("10 parts", 10, {}),
        ("3 parts, messy", 3, mess),
    ]:
        trials = 6 * decisions(played(even([10, 10, 10, 10, 2, 2], parts), runs, rng, 33, **more), 3)[0].max(1)
        print(f"{name:24} {np.mean(trials <= 100):6.1%} {np.mean(trials <= 200):6.1%} {np.median(trials):5.0f}")
    print("Matches at the margin: each confirmed, below and above the reference; the test refuted")
    turn = 2 * np.arcsin((10**0.5 - 2**0.5) / 4 / 10**0.5)
    timed = even([10, 10, 10, 2, 2], 3)
    timed[1:3] = 10 * (np.cos(turn) / 3**0.5 + np.sin(turn) * np.array([[1, 0, -1], [-1, 0, 1]]) / 2**0.5) ** 2
    edge = [10, BELOW, ABOVE, 2, 2]
    cases = [("a count", even(edge, 1), {}), ("3 parts", even(edge, 3), {}), ("10 parts", even(edge, 10), {})]
    cases += [("differing in timing", timed, {}), ("a tenth of the spikes", even(edge, 3) / 10, {})]
    cases += [(name, even(edge, 3), {name: size}) for name, size in (mess | {"jitter": 0.4}).items()]
    group = np.c_[np.tile(even(edge, 3), 5), np.full((5, 15), 3)]
    for name, means, more in [*cases, ("messy", even(edge, 3), mess), ("group", group, {"jitter": 0.4})]:
        rng = np.random.default_rng(2) if name == "group" else rng
        confirmed, refuted = np.isfinite(decisions(played(means, runs, rng, **more), 2))
        print(f"{name:24} {confirmed[:, 0].mean():6.1%} {confirmed[:, 1].mean():6.1%} {refuted.any(1).mean():6.1%}")


def whole(runs=40):
    """Through `Experiment`, with the matches and controls chosen by the model after three repeats of 36 stimuli."""
    x, y = np.divmod(np.arange(36.0), 6)
    stimuli, found, busy_s = Stimuli(tuple(map(str, range(36))), parameters={"x": x, "y": y}), [], 0.0
    for seed in range(runs):
        rng, experiment = np.random.default_rng(seed), Experiment(stimuli, ["u1"], window=(0, 0.1), seed=seed)

        def play(name, rng=rng, experiment=experiment):
            times_s = rng.uniform(0, 0.1, rng.poisson(10 if int(name) < 18 else 2))
            experiment.add(Trial.of_spikes(name, {"u1": times_s}))

        for name in rng.permutation(stimuli.ids * 3).tolist():
            play(name)
        test, start = experiment.start_test("u1"), time.process_time()
        while test.outcome == "running":
            play(experiment.suggest("iso").stimulus)
        busy_s += time.process_time() - start
        found.append((test.trials if test.outcome == "confirmed" else np.inf, test.trials_needed, test.trials))
    trials, foretold, used = np.array(found).T
    print(
        f"Confirmed within 100 trials {np.mean(trials <= 100):.0%}, within 200 {np.mean(trials <= 200):.0%}, ", end=""
    )
    print(f"within the {np.median(foretold):g} foretold {np.mean(trials <= foretold):.0%}; ", end="")
    print(f"{1000 * busy_s / used.sum():.2f} ms a trial")


def real(folder, cells=20):
    for path in sorted(path for path in Path(folder).iterdir() if path.is_dir()):
        start, experiment = time.process_time(), Experiment.of(load(path))
        units = np.random.default_rng(0).permutation(experiment.units)[:cells].tolist()
        try:
            tests = [experiment.start_test(unit, held_back=True) for unit in units]
            group = experiment.start_test(units, held_back=True)
        except InputError as error:
            print(path.name, error)
            continue
        results = [found for test in tests for found in test.results]
        print(
            f"{path.name}: {len(tests)} cells, {np.median([test.plan.most_rounds for test in tests]):g} rounds held "
            f"back, {np.median([test.plan.rounds_needed for test in tests]):g} needed; "
            f"tests {dict(Counter(test.outcome for test in tests))}; "
            f"matches {dict(Counter(found.outcome for found in results))}; "
            f"intervals under the margin {sum(found.high <= 0.5 for found in results)}, "
            f"above {sum(found.low >= 0.5 for found in results)}; "
            f"median distance {np.nanmedian([found.distance for found in results]):.2f}, "
            f"predicted {np.median([test.plan.predicted[1:4] for test in tests]):.2f}; "
            f"as a group {group.outcome}; {time.process_time() - start:.0f} s"
        )


if __name__ == "__main__":
    mode, *rest = sys.argv[1:]
    {"simulated": simulated, "whole": whole, "real": real}[mode](*(int(a) if a.isdigit() else a for a in rest))
