"""How well best values, widths, thresholds and selectivity agree with the truth, and with a direct fit of the means.

    python tests/benchmarks/tuning.py [CELLS]

The simulated cells are Poisson. The real ones are `ferret-tones`, if ISORESPONSE_DATA is set.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit

from isoresponse.acquisition import Stimuli, Trial, load
from isoresponse.analysis import Experiment, cell_tunings

FWHM = 2 * np.sqrt(2 * np.log(2))


def bell(octaves, floor, height, best, width):
    return floor + height * np.exp(-0.5 * ((octaves - best) * FWHM / width) ** 2)


def direct_fit(octaves, means):
    """The best value and the width of a Gaussian, and the share of the variance that it explains."""
    start = means.min(), np.ptp(means), octaves[means.argmax()], 1
    bounds = (0, 0, octaves.min(), 0.1), (means.max(), 2 * means.max(), octaves.max(), 10)
    fitted = curve_fit(bell, octaves, means, start, bounds=bounds, ftol=1e-5, max_nfev=5000)[0]
    return *fitted[2:], 1 - np.var(means - bell(octaves, *fitted)) / np.var(means)


def described(parameters, rates, repeats, rng):
    experiment = Experiment(Stimuli(tuple(map(str, range(len(rates)))), parameters=parameters))
    for position in np.concatenate([rng.permutation(len(rates)) for _ in range(repeats)]):
        experiment.add(Trial.of_values(str(position), {str(k): n for k, n in enumerate(rng.poisson(rates[position]))}))
    return cell_tunings(experiment)


def report(name, table, column, truth, scale=lambda values: values, period=np.inf):
    value, low, high = (scale(table.get(column + end, np.nan * truth)) for end in ("", "_low", "_high"))
    if np.isfinite(period):
        truth = value + (truth - value + period / 2) % period - period / 2
    error = np.nanmedian(abs(value - truth))
    covered = ((low <= truth) & (truth <= high)).sum() / low.notna().sum()
    print(f"{name}: given for {value.notna().sum()}, median error {error:.3g}, covered {covered:.2f}")


def simulated(count):
    rng = np.random.default_rng(1)
    octaves, db = (grid.ravel()[:, None] for grid in np.meshgrid(np.linspace(9, 15, 19), np.arange(10.0, 80, 15)))
    best, width, half, height = rng.uniform((10.5, 0.6, 25, 4), (13.5, 2, 50, 20), (count, 4)).T
    rates = 0.5 + bell(octaves, 0, height, best, width) / (1 + np.exp((half - db) / 5))
    cells = described({"hz": 2 ** octaves[:, 0], "db": db[:, 0]}, rates, 6, rng)
    table = pd.DataFrame([cell.columns() for cell in cells])
    report("best frequency (octaves)", table, "best_hz", best, np.log2)
    report("width (octaves)", table, "width_hz", width)
    report("threshold (dB)", table, "threshold_db", half)
    means = [cell.curves[0].measured[""].mean for cell in cells]
    direct = np.array([direct_fit(np.unique(octaves), mean)[:2] for mean in means])
    print("a direct fit's median errors:", np.median(abs(direct - np.c_[best, width]), 0).round(3))
    best, sharpness, opposite, height = rng.uniform((0, 2, 0, 4), (360, 6, 0.7, 20), (count, 4)).T

    def rates_at(degrees):
        cosine = np.cos(np.radians(degrees[:, None] - best))
        return 0.5 + height * (np.exp(sharpness * (cosine - 1)) + opposite * np.exp(-sharpness * (cosine + 1)))

    degrees, fine = np.arange(0, 360, 22.5), np.arange(360.0)
    table = pd.DataFrame([cell.columns() for cell in described({"direction": degrees}, rates_at(degrees), 10, rng)])
    report("best direction (degrees)", table, "best_direction", best, period=360)
    for name, harmonic in (("dsi", 1), ("osi", 2)):
        truth = abs(np.exp(1j * harmonic * np.radians(fine)) @ rates_at(fine)) / rates_at(fine).sum(0)
        report(name, table, f"{name}_direction", truth)


def real(folder):
    rows = []
    for cell in cell_tunings(Experiment.of(load(folder), window=(0, 0.1))):
        if cell.parameters and (tuning := cell.parameters[0]).best:
            measured = cell.curves[0].measured[""]
            fitted = direct_fit(tuning.quantity.parameter.value(measured.shares), measured.mean)
            rows.append((tuning.best.value, tuning.width.value if tuning.width else np.nan, *fitted))
    best, width, direct_best, direct_width, explained = np.array(rows).T
    for name, kept in (("tuned to frequency", explained > -np.inf), ("that a Gaussian fits to 70%", explained > 0.7)):
        apart = np.quantile(abs(best - direct_best)[kept], (0.5, 0.9)).round(2)
        print(f"ferret, {kept.sum()} cells {name}: best values {apart} octaves apart (median, 90%)")
        print("  widths over the direct fit's:", np.sort((width / direct_width)[kept & np.isfinite(width)]).round(2))


if __name__ == "__main__":
    simulated(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
    if data := os.environ.get("ISORESPONSE_DATA"):
        real(Path(data, "neural", "ferret-tones"))
