"""Guidance in parameter spaces, on simulated cells. docs/benchmarks/guidance.md has the figures and the method.

python tests/benchmarks/guidance.py cells [--cells 6] [--kinds tone,grating] [--goals map,drive]
python tests/benchmarks/guidance.py units [--kinds tone] [--seeds 3]
python tests/benchmarks/guidance.py coverage [--cells 6] [--kinds tone,untuned]
python tests/benchmarks/guidance.py verdicts [--cells 4] [--kinds tone,untuned]
python tests/benchmarks/guidance.py long
python tests/benchmarks/guidance.py aepsych --python PATH/TO/ITS/python
"""

import argparse
import json
import subprocess
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from guidance_cells import GOALS, KINDS, Cell, drawn, scores
from scipy.stats import qmc
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from isoresponse.acquisition import Parameter, Space, Trial
from isoresponse.analysis import Experiment
from isoresponse.analysis.evaluation.assessment import assess
from isoresponse.analysis.model.parametric import PointSums, fit_tuning

GUIDED, UNGUIDED = (50, 100, 200), (25, 50, 100, 200, 400, 800)
COVERED = (12, 50, 200)
JUDGED = (20, 30, 45, 70, 100, 150, 220, 330, 500)
UNTUNED = {"steady": {}, "drifting": {"drift": 1.0}, "adapting": {"adaptation": 0.7}}
MAPPED = 0.8
"""A unit is mapped once this share of its true tuning's variance is explained."""


def space_of(circular):
    return Space(Parameter(f"p{k}", 0, 1, "circular" if circle else "linear") for k, circle in enumerate(circular))


class Guided:
    """The product with its defaults, so a fifth of the trials are random or repeats."""

    def __init__(self, goal, circular, level, seed):
        self.experiment = Experiment(space_of(circular), ["u"], seed=seed)
        self._goal, self._level = goal, level if goal == "boundary" else None

    def ask(self):
        self._last = self.experiment.suggest(self._goal, level=self._level)
        return np.array(list(self._last.parameters.values()))

    def tell(self, point, count):
        self.experiment.add(Trial.of_values(self._last.stimulus, {"u": count}))

    def predict(self, points):
        return self.experiment.predict("u", {f"p{k}": column for k, column in enumerate(points.T)})


class Sobol:
    """Evenly spread points, fitted by the product's own model: what is gained over this is guidance's alone."""

    def __init__(self, circular, level, seed):
        self._circular, self._counts = np.array(circular), []
        self._points = qmc.Sobol(len(circular), seed=seed).random(1024)

    def ask(self):
        return self._points[len(self._counts)]

    def tell(self, point, count):
        self._counts.append(float(count))

    def predict(self, points):
        return fitted(self._circular, self._points[: len(self._counts)], np.array(self._counts)).predict(points)[0]


class SobolScikit(Sobol):
    """The same points, fitted by scikit-learn on rooted counts, with a length for each parameter."""

    def predict(self, points):
        played = self._unrolled(self._points[: len(self._counts)])
        tune = len(played) <= 400
        if tune:
            lengths = Matern(np.full(played.shape[1], 0.5), (0.02, 30), nu=2.5)
            self._kernel = ConstantKernel(1, (0.03, 30)) * lengths + WhiteKernel(0.5, (0.03, 2))
        model = GaussianProcessRegressor(self._kernel, optimizer="fmin_l_bfgs_b" if tune else None, normalize_y=True)
        with warnings.catch_warnings(action="ignore"):
            self._kernel = model.fit(played, np.sqrt(np.array(self._counts) + 0.375)).kernel_
        return model.predict(self._unrolled(points)) ** 2

    def _unrolled(self, points):
        angles = 2 * np.pi * points[:, self._circular]
        return np.hstack([points[:, ~self._circular], 0.25 * np.sin(angles), 0.25 * np.cos(angles)])


def fitted(circular, points, counts):
    distinct, row = np.unique(points, axis=0, return_inverse=True)
    sums = (np.bincount(row, weights) for weights in (counts, counts**2, None))
    return fit_tuning(space_of(circular).parameters, PointSums(distinct, *sums))


def times_as_many(guided, unguided):
    """The trials that an unguided plan needs for the guided scores, as a multiple; ">" if its curve ends first."""
    rising = np.maximum.accumulate(unguided) + 1e-6 * np.arange(len(unguided))
    ratio = np.exp(np.mean(np.interp(guided, rising, np.log(UNGUIDED)) - np.log(GUIDED)))
    return f"{'>' if max(guided) > rising[-1] else ''}{ratio:.1f}"


def shown(values):
    return ", ".join(f"{value:.2f}" for value in values)


def cells(options):
    print("| Cell | Goal | Guided | Sobol, our model | × trials | Sobol, scikit-learn | × trials | ms |")
    for kind in options.kinds or KINDS:
        numbers = range(options.cells)
        others = [[scores(plan, kind, number, UNGUIDED) for number in numbers] for plan in (Sobol, SobolScikit)]
        for goal in options.goals:
            runs = [scores(partial(Guided, goal), kind, number, GUIDED) for number in numbers]
            guided, row = np.mean([run[goal] for run in runs], 0), [kind, goal]
            row.append(shown(guided))
            for curve in (np.mean([run[goal] for run in other], 0) for other in others):
                row += [shown(curve[1:4]), times_as_many(guided, curve)]
            print("|", " | ".join(row), f"| {np.mean([run['ms'] for run in runs]):.1f} |", flush=True)


def covered(kind, number, plan):
    """(budget, 5) the shares of true rates in their intervals, and the mean z².

    The shares are of all points, those where the cell responds, those where it is predicted to, and the predicted best.
    """
    cell, test, _, rng = drawn("tone" if kind == "untuned" else kind, number)
    if kind == "untuned":
        cell = Cell(cell.circular, lambda x: np.full(len(x), 0.5 * 2 ** (number % 5)))
    guided, respond, truth = Guided(plan, cell.circular, None, number), cell.responder(rng), cell.rate(test)
    found = []
    points, counts = rng.random((COVERED[-1], len(cell.circular))), np.zeros(COVERED[-1])
    for trials in range(1, COVERED[-1] + 1):
        counts[trials - 1] = respond(points[trials - 1] if plan == "random" else guided.ask())
        if plan != "random":
            guided.tell(None, counts[trials - 1])
        if trials in COVERED:
            if plan == "random":
                tuning = fitted(cell.circular, points[:trials], counts[:trials])
            else:
                tuning = guided.experiment.metric("u").posterior.tuning
            if tuning is None:  # no spike yet, so nothing is stated between points
                found.append([np.nan] * 5)
                continue
            (mean, variance), (low, high) = tuning.predict(test), tuning.interval(test)
            inside = (low <= truth) & (truth <= high)
            apart = np.abs([rates - np.median(rates) for rates in (truth, mean)])
            responding = [inside[far >= 0.25 * far.max()].mean() for far in apart]
            found.append([inside.mean(), *responding, inside[mean.argmax()], np.mean((mean - truth) ** 2 / variance)])
    return found


def coverage(options):
    print("| Cell | Trials chosen by | Everywhere | Where it responds | Where it is predicted to | At the best | z |")
    kinds = options.kinds or ("tone", "grating", "oblique", "suppressed", "broad", "weak", "untuned")
    for kind, plan in product(kinds, ("random", "map", "drive")):
        *shares, best, squares = np.nanmean([covered(kind, number, plan) for number in range(options.cells)], 0).T
        row = [", ".join(f"{100 * share:.0f}" for share in column) for column in (*shares, [best.mean()])]
        row[1] *= kind != "untuned"
        row.append(", ".join(f"{value:.1f}" for value in np.sqrt(squares)))
        print(f"| {kind} | {plan} |", " | ".join(row), "|", flush=True)


def verdicts(options):
    """When cells are called tuned and done under `map`, and how often untuned ones pass the test under each goal."""
    kinds = options.kinds or ("tone", "grating", "suppressed", "weak", "untuned")
    for kind in (kind for kind in kinds if kind != "untuned"):
        found = np.full((options.cells, 3), np.inf)
        for number, row in enumerate(found):
            cell, test, _, rng = drawn(kind, number)
            plan, respond, truth = Guided("map", cell.circular, None, number), cell.responder(rng), cell.rate(test)
            for trials in range(1, JUDGED[-1] + 1):
                plan.tell(None, respond(plan.ask()))
                if trials in JUDGED and (scored := assess(plan.experiment, tuning=False)[0]).tuned:
                    row[0] = min(row[0], trials)
                    if scored.verdict == "done":
                        row[1:] = trials, 1 - np.mean((plan.predict(test) - truth) ** 2) / truth.var()
                        break
        print(f"{kind}: tuned at {found[:, 0]}, done at {found[:, 1]}, with maps of {shown(found[:, 2])}", flush=True)
    for name, nuisance in UNTUNED.items() if "untuned" in kinds else ():
        p_values = []
        for number in range(25 * options.cells):
            circular, rate = ((False, False), (True, False, False, False))[number % 2], 0.5 * 2 ** (number % 5)
            cell = Cell(circular, lambda x, rate=rate: np.full(len(x), rate), **nuisance)
            plan = Guided(GOALS[number % 3], circular, None, number)
            respond = cell.responder(np.random.default_rng([number, len(name)]))
            for _ in range(100):
                plan.tell(None, respond(plan.ask()))
            p_values.append(assess(plan.experiment, tuning=False)[0].p_value)
        print(f"untuned, {name}: {np.mean(np.less(p_values, 0.05)):.0%} of {len(p_values)} pass", flush=True)


def population(kind, rng):
    """128 tuned cells, and a function from a point to the counts of those and of 256 untuned ones."""
    tuned, flat = [KINDS[kind](rng) for _ in range(128)], np.exp(rng.normal(0.7, 1, 256))

    def respond(point):
        return rng.poisson(np.r_[[cell.rate(point[None])[0] for cell in tuned], flat] * rng.gamma(11, 1 / 11, 384))

    return tuned, respond


def guided_trials(circular, respond, seed):
    """A function from a budget to that many trials of `map` for all units. Each is a point with its counts."""
    names, played = tuple(f"u{k}" for k in range(384)), []
    experiment = Experiment(space_of(circular), names, seed=seed)

    def trials(budget):
        while len(played) < budget:
            suggestion = experiment.suggest("map")
            played.append((point := np.array(list(suggestion.parameters.values())), counts := respond(point)))
            experiment.add(Trial(suggestion.stimulus, names, values=counts.astype(float)))
        return played

    return trials


def sobol_trials(circular, respond, seed):
    played = [(point, respond(point)) for point in qmc.Sobol(len(circular), seed=seed).random(128 * 2 ** len(circular))]
    return lambda budget: played[:budget]


def grid_trials(circular, respond, seed):
    """Each budget gets its own grid, with as many values of each range."""

    def trials(budget):
        side = int(budget ** (1 / len(circular)) + 1e-9)
        grid = list(product(*((np.arange(side) + 0.5 * (not circle)) / side for circle in circular)))
        points = np.resize(np.random.default_rng(seed).permutation(grid), (budget, len(circular)))
        return [(point, respond(point)) for point in points]

    return trials


def units(options):
    """The trials until the lowest fifth of the tuned cells are mapped. Every fourth of them is scored."""
    for kind, seed in product(options.kinds or ("tone", "grating"), range(options.seeds)):
        tuned, respond = population(kind, rng := np.random.default_rng(seed))
        circular = tuned[0].circular
        budgets, test = (50, 100, 200, 400) if kind == "tone" else (400, 800, 1600), rng.random((1000, len(circular)))
        for plan in (guided_trials, sobol_trials, grid_trials):
            trials, fifths = plan(circular, respond, seed), []
            while len(fifths) < len(budgets) and max(fifths, default=0) < MAPPED:
                (points, counts), explained = map(np.array, zip(*trials(budgets[len(fifths)]), strict=True)), []
                for number in range(0, 128, 4):
                    truth, fit = tuned[number].rate(test), fitted(circular, points, counts[:, number].astype(float))
                    explained.append(1 - np.mean((fit.as_fitted(test)[0] - truth) ** 2) / truth.var())
                fifths.append(np.quantile(explained, 0.2))
            needed = np.exp(np.interp(MAPPED, np.maximum.accumulate(fifths), np.log(budgets[: len(fifths)])))
            needed = f"{'over ' * int(fifths[-1] < MAPPED)}{needed:.0f}"
            print(f"{kind} {seed}, {plan.__name__}: {needed}; lowest fifth {shown(fifths)}", flush=True)


def long(options):
    """The time of a suggestion and its trial, on the thread that asks, while fits run on another."""
    cell, _, _, rng = drawn("grating", 0)
    plan, respond, times_ms = Guided("map", cell.circular, None, 0), cell.responder(rng), []
    with ThreadPoolExecutor(1) as plan.experiment.guide.executor:
        for _ in range(20_000):
            start = time.thread_time()
            point = plan.ask()
            plan.tell(point, respond(point))
            times_ms.append(1e3 * (time.thread_time() - start))
    for first in (200, 2000, 9000, 19_000):
        median, slowest = np.percentile(times_ms[first : first + 1000], [50, 99])
        print(f"trials {first:,} to {first + 1000:,}: median {median:.2f} ms, 99% {slowest:.2f} ms")
    print(f"{len(plan.experiment.stimuli):,} stimuli; {time.process_time():.0f} s of processor time in all")


def aepsych(options):
    budgets, script = GUIDED[:2], Path(__file__).resolve().with_name("guidance_aepsych.py")
    print(f"| Cell | Goal | Ours at {budgets} | AEPsych | Ours, ms | AEPsych, ms |")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([options.python, script], cwd=folder, **pipes) as peer,
    ):
        for kind, goal in product(options.kinds or ("tone", "grating"), options.goals):
            sides = [], []
            for number in range(options.cells):
                print(json.dumps([goal, kind, number, budgets]), file=peer.stdin, flush=True)
                sides[1].append(json.loads(peer.stdout.readline()))
                sides[0].append(scores(partial(Guided, goal), kind, number, budgets))
            row = [shown(np.mean([run[goal] for run in side], 0)) for side in sides]
            row += [f"{np.mean([run['ms'] for run in side]):.1f}" for side in sides]
            print(f"| {kind} | {goal} |", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (cells, coverage, verdicts, units, long, aepsych)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--cells", type=int, default=6, help="of each kind")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--kinds", type=lambda text: text.split(","))
    parser.add_argument("--goals", type=lambda text: text.split(","), default=GOALS)
    parser.add_argument("--python", help="that of an environment with aepsych")
    arguments = parser.parse_args()
    measures[arguments.measure](arguments)
