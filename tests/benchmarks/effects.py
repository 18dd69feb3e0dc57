"""How often statements about a parameter are wrong: ``python tests/benchmarks/effects.py [CELLS]``.

Simulated cells are tuned to frequency, with a peak of 8 to 30 spikes and a gain that varies by 25% between trials.
The parameter x scales their rate, by a known effect of one of several shapes. Each stimulus is played ten times.
"""

import sys

import numpy as np

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.analysis import Experiment
from isoresponse.analysis.geometry.directions import tuning_columns

SHAPES = {
    "slope": lambda x, rng: x,
    "bump": lambda x, rng: 1 - np.exp(-0.5 * ((x - 3 / 7) / 0.15) ** 2),
    "unordered": lambda x, rng: rng.permutation(8)[np.rint(7 * x).astype(int)] / 7,
}


def cells(design, shape, size, count, rng):
    """Each cell's columns, with its true best octave and width."""
    octaves, x = (column.ravel() for column in np.meshgrid(np.linspace(9, 14, 16), np.linspace(0, 1, 8)))
    if design == "scattered":
        octaves, x = np.r_[9, 14, rng.uniform(9, 14, 126)], rng.permutation(x)
    best, widths = rng.uniform(10.5, 12.5, count), rng.uniform(0.7, 1.8, count)
    tuning = 1 + rng.uniform(7, 29, (count, 1)) * 0.5 ** ((2 * (octaves - best[:, None]) / widths[:, None]) ** 2)
    means = tuning * [1 - size * SHAPES[shape](x, rng) for _ in range(count)]
    ids, units = tuple(f"s{k}" for k in range(len(x))), [f"u{k}" for k in range(count)]
    experiment = Experiment(Stimuli(ids, parameters={"hz": 2**octaves, "x": x}))
    for k in np.concatenate([rng.permutation(len(x)) for _ in range(10)]):
        counts = rng.poisson(means[:, k] * rng.gamma(16, 1 / 16, count)).astype(float)
        experiment.add(Trial.of_values(ids[k], dict(zip(units, counts, strict=True))))
    experiment.model.alone.metrics(range(count))
    return [(tuning_columns(experiment.model, cell), best[cell], widths[cell]) for cell in range(count)]


def main(count):
    rng, errors = np.random.default_rng(1), []
    print("| Design | True effect | Invariant | Sensitive | Median estimate | Interval holds it |")
    for design in ("grid", "scattered"):
        for shape, size in [("slope", 0.0), *((shape, size) for size in (0.2, 0.5) for shape in SHAPES)]:
            found = cells(design, shape, size, count, rng)
            estimate, low, high = np.array(
                [[c[f"effect_x{end}"] for end in ("", "_low", "_high")] for c, *_ in found]
            ).T
            shares = high < 0.2, (high >= 0.2) & (low > 0.1), np.median(estimate), (low <= size) & (size <= high)
            print(f"| {design} | {size:.0%} {shape * bool(size)} |", *(f"{np.mean(share):.0%} |" for share in shares))
            errors += [
                (np.log2(c["best_hz"]) - best, (c["width_hz"] or np.nan) / width - 1) for c, best, width in found
            ]
    print("best (octaves) and width (share): median error", np.nanmedian(errors, 0).round(3), end=", ")
    print("90% within", np.nanquantile(np.abs(errors), 0.9, 0).round(3), "empty", np.isnan(errors).mean(0))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 40)
