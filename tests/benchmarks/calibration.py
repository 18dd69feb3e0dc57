"""How often is each statement about a cell wrong? Simulated cells whose tuning is known, in many designs.

python tests/benchmarks/calibration.py [tuned] [guided] [scores] [done] [sets] [conditions] [shuffled] [--cells N]
"""

import argparse
import os
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal, stats

from isoresponse.acquisition import Stimuli, Trial, load
from isoresponse.analysis import Experiment, assess, condition_effects, conditions_table, scores_table
from isoresponse.analysis.embedding import squared_distances
from isoresponse.analysis.scores import pair_score

TUNED = ("done", "still improving", "selective, not predicted")
KINDS = ("broad", "sharp", "two peaks", "suppressed", "weak", "irregular")
NUISANCES = ("none", "sparse", "overdispersed", "fading", "wandering", "lost", "adapting")


class Tones:
    """Stimuli with a pitch from 0 to 1 and a level, on a grid or, given `rng`, scattered."""

    def __init__(self, pitches, levels=1, rng=None):
        self.pitch = np.repeat(np.linspace(0, 1, pitches), levels)
        self.level = np.tile(np.linspace(1, 0.2, levels), pitches)
        if rng:
            self.pitch, self.level = rng.random(pitches), rng.uniform(0.2, 1, pitches)
        self.count = len(self.pitch)
        parameters = {"pitch": self.pitch} | ({"level": self.level} if np.ptp(self.level) else {})
        self.stimuli = Stimuli(tuple(f"s{k}" for k in range(self.count)), parameters=parameters)

    def means(self, kind, cells, rng):
        """(cell, stimulus) mean counts. Each cell's best pitch is one that can be played."""

        def bump(width):
            return np.exp(-0.5 * ((self.pitch - rng.choice(self.pitch, (cells, 1))) / width) ** 2) * self.level

        return {
            "broad": lambda: 1 + 12 * bump(0.15),
            "sharp": lambda: 0.5 + 12 * bump(0.03),
            "two peaks": lambda: 1 + 8 * (bump(0.07) + bump(0.07)),
            "suppressed": lambda: 10 - 9 * bump(0.15),
            "weak": lambda: 2 + 3 * bump(0.15),
            "irregular": lambda: 1 + rng.gamma(2, 2.5, (cells, self.count)),
            "flat": lambda: np.full((cells, self.count), 6.0),
        }[kind]()

    def order(self, design, repeats, rng):
        every = np.arange(self.count)
        if design == "shuffled":
            return np.concatenate([rng.permutation(every) for _ in range(repeats)])
        return np.tile(every, repeats) if design == "fixed cycle" else np.repeat(every, repeats)

    def adapted(self, state, stimulus):
        """The next trial's adaptation to each stimulus, from 0 to 1."""
        return 0.9 * state + 0.3 * (1 - 0.9 * state) * np.exp(-0.5 * ((self.pitch - self.pitch[stimulus]) / 0.05) ** 2)

    def gains(self, nuisance, order, cells, rng):
        """(cell, trial) factors on the mean counts."""
        ones, time = np.ones((cells, len(order))), np.linspace(0, 1, len(order))
        if nuisance == "adapting":
            state = np.zeros(self.count)
            for trial, stimulus in enumerate(order):
                ones[:, trial], state = 1 - 0.7 * state[stimulus], self.adapted(state, stimulus)
        return {
            "sparse": lambda: 0.03 * ones,
            "overdispersed": lambda: rng.gamma(2, 0.5, ones.shape),
            "fading": lambda: ones * (1 - 0.5 * time),
            "wandering": lambda: np.exp(signal.lfilter([0.1], [1, -0.97], rng.normal(size=ones.shape))),
            "lost": lambda: time < rng.uniform(0.3, 0.9, (cells, 1)),
        }.get(nuisance, lambda: ones)()

    def experiment(self, order, counts, conditions=None):
        experiment = Experiment(self.stimuli, units := tuple(f"u{k}" for k in range(len(counts))))
        for trial, (stimulus, values) in enumerate(zip(order, counts.T.astype(float), strict=True)):
            levels = {"laser": "on" if conditions[trial] else "off"} if conditions is not None else {}
            experiment.add(Trial(self.stimuli.ids[stimulus], units, values=values, conditions=levels))
        return experiment


def scores(experiment):
    table = scores_table(assess(experiment, tuning=False))
    return table.assign(tuned=table.verdict.isin(TUNED))


def mean_roots(means):
    """The mean square root of Poisson counts."""
    return stats.poisson.pmf(np.arange(90), means[..., None]) @ np.sqrt(np.arange(90))


def mixture(tones, cells, rng):
    """Cells of all the tuned kinds, and the kind of each."""
    return np.vstack([tones.means(kind, cells, rng) for kind in KINDS]), np.repeat(KINDS, cells)


def judged(tones, repeats, design, cells, rng):
    """The share of untuned cells with p < 0.05 under each nuisance, and of tuned ones that are found or rejected."""
    order, (means, _) = tones.order(design, repeats, rng), mixture(tones, max(cells // 6, 1), rng)
    flat = np.vstack([6 * tones.gains(nuisance, order, cells, rng) for nuisance in NUISANCES])
    table = scores(tones.experiment(order, rng.poisson(np.vstack([flat, means[:, order]]))))
    null, rest = table[: len(flat)], table[len(flat) :]
    return {
        **(null.p_value < 0.05).groupby(np.repeat(NUISANCES, cells), sort=False).mean(),
        "called tuned": null.tuned.mean(),
        "tuned: found": rest.tuned.mean(),
        "tuned: rejected": (rest.verdict == "no better than chance").mean(),
    }


def tuned(cells, rng):
    """`judged` for each design."""
    found, plans = {}, [(Tones(2), 20), (Tones(12), 10), (Tones(16, 4), 10)]
    plans = [(tones, repeats, design) for tones, repeats in plans for design in ("shuffled", "fixed cycle", "blocked")]
    for tones, repeats, design in [*plans, (Tones(300, rng=rng), 1, "shuffled"), (Tones(100, 3), 1, "fixed cycle")]:
        found[f"{tones.count} × {repeats}, {design}"] = judged(tones, repeats, design, cells, rng)
    return pd.DataFrame(found).T


def guided(cells, rng):
    """Cells that each guide a run of their own, and so are tested alone: the share called tuned after 200 trials."""
    tones, found = Tones(25, 6), {}
    for goal, kind, nuisance in [
        *((goal, "flat", nuisance) for goal in ("map", "drive") for nuisance in ("wandering", "adapting")),
        ("drive", "broad", "adapting"),
    ]:
        called = []
        for seed, means in enumerate(tones.means(kind, cells if kind == "flat" else cells // 3 + 1, rng)):
            experiment, state = Experiment(tones.stimuli, ["u"], seed=seed), np.zeros(tones.count)
            for gain in tones.gains("wandering" * (nuisance == "wandering"), range(200), 1, rng)[0]:
                stimulus = tones.stimuli.index(experiment.suggest(goal).stimulus)
                count = rng.poisson(means[stimulus] * gain * (1 - 0.7 * state[stimulus] * (nuisance == "adapting")))
                experiment.add(Trial.of_values(tones.stimuli.ids[stimulus], {"u": count}))
                state = tones.adapted(state, stimulus)
            called.append(scores(experiment).tuned[0])
        found[goal, kind, nuisance] = {"cells": len(called), "called tuned": np.mean(called)}
    return pd.DataFrame(found).T


def scores_and_ceilings(cells, rng):
    """Over draws of 80 stimuli: how often intervals hold the mean score, and each ceiling less the truth's score."""
    draws, each = [], max(cells // 20, 1)
    for _ in range(25):
        tones = Tones(80, rng=rng)
        best = np.linspace(0.3, 0.7, each)[:, None]
        shapes = {
            "broad": (1, 12, 0.15),
            "sharp": (0.5, 12, 0.04),
            "suppressed": (10, -9, 0.15),
            "weak": (2, 3, 0.15),
        }
        means = np.vstack(
            [
                floor + peak * tones.level * np.exp(-0.5 * ((tones.pitch - best) / width) ** 2)
                for floor, peak, width in shapes.values()
            ]
        )
        order = tones.order("shuffled", 5, rng)
        counts = rng.poisson(means[:, order])
        table, true = scores(tones.experiment(order, counts)), mean_roots(means)
        measured = np.array([np.bincount(order, np.sqrt(cell)) / 5 for cell in counts])
        folds = [(true[:, fold, None], measured[:, fold, None]) for fold in rng.permutation(80).reshape(5, -1)]
        perfect = np.mean([pair_score(*(np.array([*map(squared_distances, side)]) for side in f)) for f in folds], 0)
        draws.append(
            table.assign(
                kind=np.repeat(list(shapes), each),
                pair_error=table.pair_ceiling - perfect,
                response_error=table.response_ceiling - stats.pearsonr(true, measured, axis=1)[0],
            )
        )
    table = pd.concat(draws)
    for name, kind in (("response_r", "response"), ("pair_score", "pair")):
        mean = table.groupby("unit")[name].transform("mean")
        table[f"{kind} covered"] = (table[f"{kind}_low"] <= mean) & (mean <= table[f"{kind}_high"])
    shown = ["response_r", "response covered", "response_error", "pair_score", "pair covered", "pair_error"]
    return table.groupby("kind", sort=False)[shown].mean()


def done(cells, rng):
    """Of the calls of "done", the share where four times the trials raised a score by over 10%.

    The scores are the pair score (or r, without one) and the correlation of the predicted responses with the true.
    """
    found = []
    for name, tones, stages in [
        ("12 stimuli", Tones(12), (24, 96, 384)),
        ("64 stimuli", Tones(16, 4), (128, 512, 2048)),
        ("200 stimuli", Tones(200, rng=rng), (100, 400, 1600)),
    ]:
        means, _ = mixture(tones, max(cells // 6, 1), rng)
        means *= rng.choice([1, 2, 4, 8], (len(means), 1))
        order = tones.order("shuffled", stages[-1] // tones.count, rng)
        counts, tables = rng.poisson(means[:, order] * rng.gamma(50, 0.02, (len(means), len(order)))), []
        for stage in stages:
            table = scores(experiment := tones.experiment(order[:stage], counts[:, :stage]))
            predicted = np.array([experiment.predict(unit, tones.stimuli.ids) for unit in experiment.units])
            true = np.nan_to_num(stats.pearsonr(predicted + 1e-9 * rng.random(means.shape), means, axis=1)[0])
            tables.append(table.assign(score=table.pair_score.fillna(table.response_r), true=true))
        for now, later in pairwise(tables):
            gains = {kind: later[kind] > 1.1 * now[kind] for kind in ("score", "true")}
            soon = now.trials_needed.astype(float) <= 3 * now.trials
            found.append(now.assign(design=name, later=later.verdict == "done", soon=soon, **gains))
    rows = {}
    for name, table in [*pd.concat(found).groupby("design", sort=False), ("all", pd.concat(found))]:
        called, going = table[table.verdict == "done"], table[table.verdict == "still improving"]
        rows[name] = {
            "calls": len(called),
            "score gained": called.score.mean(),
            "truth gained": called.true.mean(),
            "undone later": 1 - called.later.mean(),
            "improving": len(going),
            "of those, score gained": going.score.mean(),
            "done by 4×, if said": going.later[going.soon].mean(),
            "done by 4×, if not": going.later[~going.soon].mean(),
        }
    return pd.DataFrame(rows).T


def sets(cells, rng):
    """Of the sets called iso-response, the share whose true distances within exceed half of those between."""
    tones, found = Tones(25, 4), []
    for repeats in (3, 10):
        means, kinds = mixture(tones, max(cells // 10, 1), rng)
        flat = tones.means("flat", max(cells // 10, 1), rng)
        means, kinds, order = np.r_[means, flat], [*kinds, *["flat"] * len(flat)], tones.order("shuffled", repeats, rng)
        experiment = tones.experiment(order, rng.poisson(means[:, order]))
        for unit, kind, true in zip(experiment.units, kinds, mean_roots(means), strict=True):
            partition, apart = experiment.snapshot(unit).partitions["sets"], (true[:, None] - true) ** 2
            ratios = []
            for label, check in enumerate(partition.checks or ()):
                if check and check.iso:
                    members = partition.labels == label
                    within = 2 * true[members].var(ddof=1)
                    ratios.append(np.sqrt((within + 1e-9) / (apart[members][:, ~members].mean() + 1e-9)))
            row = {"sets": len(partition.names), "iso-response": len(ratios), "wrong": sum(np.array(ratios) > 0.5)}
            found.append({"kind": kind, **row, "left out": (partition.labels < 0).mean()})
    table = pd.DataFrame(found).groupby("kind", sort=False)
    return table[["sets", "iso-response", "wrong"]].sum().join(table["left out"].mean())


def conditions(cells, rng):
    """How often the gain's interval holds the truth, and how often shape_p < 0.05 without and with a shift."""
    found = {}
    for name, tones, repeats in [("interleaved", Tones(12), 5), ("in blocks", Tones(24), 6), ("unrepeated", None, 1)]:
        tones = tones or Tones(400, rng=rng)
        order = tones.order("shuffled", 1 if name == "unrepeated" else 2 * repeats, rng)
        on = np.arange(len(order)) // tones.count % 2 == 1 if name == "in blocks" else rng.random(len(order)) < 0.5
        for nuisance in ("none", "overdispersed", "wandering"):
            gain, means = rng.choice([0.3, 1, 2], (2 * cells, 1)), tones.means("broad", 2 * cells, rng)
            changed = means.copy()
            changed[cells:] = tones.means("broad", cells, rng)
            rates = np.where(on, gain * changed[:, order], means[:, order])
            counts = rng.poisson(rates * tones.gains(nuisance, order, 2 * cells, rng))
            table = conditions_table(condition_effects(tones.experiment(order, counts, on)))
            found[name, nuisance] = {
                "gain covered": ((table.gain_low <= gain[:, 0]) & (gain[:, 0] <= table.gain_high))[:cells].mean(),
                "false shape": (table.shape_p < 0.05)[:cells].mean(),
                "true shape": (table.shape_p < 0.05)[cells:].mean(),
            }
    return pd.DataFrame(found).T


def shuffled(_, rng):
    """Real recordings with the trials' labels shuffled, so that only drift and noise are left."""
    found = {}
    for folder in sorted((Path(os.environ["ISORESPONSE_DATA"]) / "neural").iterdir()):
        recording = load(folder)
        labels = rng.permutation([trial.stimulus for trial in recording.trials]).tolist()
        trials = [replace(trial, stimulus=label) for trial, label in zip(recording.trials, labels, strict=True)]
        table = scores(Experiment.of(replace(recording, trials=trials)))
        found[folder.name] = {"cells": len(table), "p < 0.05": (table.p_value < 0.05).sum(), "tuned": table.tuned.sum()}
    return pd.DataFrame(found).T


JOBS = {job.__name__.partition("_")[0]: job for job in (tuned, guided, scores_and_ceilings, done, sets, conditions)}
JOBS["shuffled"] = shuffled

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--cells", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.jobs:
        print(
            JOBS[name].__doc__,
            JOBS[name](options.cells, np.random.default_rng(options.seed)).round(3).to_string(),
            sep="\n",
        )
