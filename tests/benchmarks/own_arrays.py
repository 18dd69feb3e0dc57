"""Opening 20 million simulated spikes in a lab's own arrays, beside the time that the library takes to read them."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas  # noqa: F401 (imported ahead, so that it is not timed)
from scipy.io import loadmat, savemat

from isoresponse.acquisition import load

SPIKES, UNITS = 20_000_000, 400


def cpu_s(call, *arguments):
    start = time.process_time()
    call(*arguments)
    return time.process_time() - start


def main():
    rng = np.random.default_rng(0)
    times_s, clusters = np.cumsum(rng.integers(12, size=SPIKES)) / 30000, rng.integers(UNITS, size=SPIKES, dtype="i4")
    log = {"onsets": np.arange(2, times_s[-1] - 2, 1.5)}
    log["angle"] = 45 * rng.integers(8, size=len(log["onsets"]))
    flat = {"spike_times": times_s, "clusters": clusters} | log
    trains = np.split(times_s[np.argsort(clusters.astype("i2"), kind="stable")], np.bincount(clusters).cumsum()[:-1])
    cells = {"spikes": np.fromiter(trains, object)} | log
    cases = {
        "flat.npz": (lambda path: np.savez(path, **flat), lambda path: dict(np.load(path))),
        "flat.mat": (lambda path: savemat(path, flat), loadmat),
        "cells.mat": (lambda path: savemat(path, cells), loadmat),
        "compressed cells.mat": (lambda path: savemat(path, cells, do_compression=True), loadmat),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, (write, read) in cases.items():
            write(path := Path(folder, name))
            library_s, ours_s = (min(cpu_s(call, path) for _ in range(2)) for call in (read, load))
            print(f"{name}: {ours_s:.2f} s, library {library_s:.2f} s, ratio {ours_s / library_s:.1f}")
            path.unlink()


if __name__ == "__main__":
    main()
