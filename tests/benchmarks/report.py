"""Times a whole report beside plain matplotlib, and how soon Chromium, if it is on the PATH, has loaded the page.

    python tests/benchmarks/report.py [CELLS [JOBS]]

The recording is simulated: 384 Poisson cells, each tuned to a frequency, in 2,000 trials of 1,000 synthesised sounds.
The baseline draws a cell's panels on one matplotlib figure and saves it in the quickest of three formats. It is timed
on a sample of the cells, and is given its charts for free; our time includes fitting, scoring and every file.
"""

import io
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from isoresponse.acquisition import Recording, Stimuli
from isoresponse.acquisition.sounds import Sound
from isoresponse.acquisition.trials import Spikes, Trial
from isoresponse.analysis import Experiment, assess
from isoresponse.app.charts import Bars, Image, Line, Points
from isoresponse.app.charts.trust import trust_of
from isoresponse.app.report import write_report
from isoresponse.app.report.sections.figures import Figures

SOUNDS, TRIALS, SAMPLE = 1000, 2000, 4


def simulated(cells):
    rng, time_s = np.random.default_rng(0), np.arange(1600) / 16000
    octaves, best = rng.uniform(0, 3.5, (SOUNDS, 2)), rng.uniform(0, 3.5, cells)
    waves = 0.2 * np.sin(2 * np.pi * 500 * 2 ** octaves[..., None] * time_s).sum(1) * np.hanning(len(time_s))
    sounds = tuple(Sound(wave.astype(np.float32), 16000) for wave in waves)
    stimuli, units = Stimuli(tuple(f"s{i}" for i in range(SOUNDS)), "sound", sounds), tuple(map(str, range(cells)))
    trials = []
    for played in rng.integers(SOUNDS, size=TRIALS):
        drive = 5 * np.exp(-(((octaves[played, :, None] - best) / 0.4) ** 2)).sum(0)
        evoked, resting = (np.repeat(np.arange(cells), rng.poisson(mean, cells)) for mean in (drive, 1.5))
        times_s = np.r_[rng.normal(0.055, 0.015, len(evoked)), rng.uniform(-0.1, 0.2, len(resting))]
        spikes = Spikes.sorted(times_s, np.r_[evoked, resting])
        trials.append(Trial(f"s{played}", units, spikes, observed_s=(-0.1, 0.2), duration_s=0.1))
    return Recording(stimuli, units, trials, "Simulated cells", simulated=True)


def draw_chart(chart, axes):
    """The lines, marks, bars and images alone, with no legend."""
    axes.set(title=chart.title, xlabel=chart.x, ylabel=chart.y)
    for layer in chart.layers:
        if isinstance(layer, Line):
            axes.plot(layer.x, layer.y)
        elif isinstance(layer, Points):
            axes.plot(layer.x, layer.y, "|" if layer.symbol == "tick" else "o", ms=2)
        elif isinstance(layer, Bars):
            axes.bar(layer.x, layer.y)
        elif isinstance(layer, Image):
            axes.imshow(layer.values, aspect="auto")


def plain_seconds(rows, ending):
    start, figure = time.perf_counter(), Figure((8, 10))
    for line, (_, panels) in enumerate(rows):
        for place, panel in enumerate(panels, 1):
            axes = figure.add_subplot(len(rows), len(panels), line * len(panels) + place)
            draw_chart(getattr(panel, "chart", panel), axes)
    figure.savefig(io.BytesIO(), format=ending)
    return time.perf_counter() - start


def browser_seconds(page):
    """From starting Chromium to a screenshot of the loaded page."""
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync window-size=1366,768" + " no-sandbox" * (os.geteuid() == 0)
    with tempfile.TemporaryDirectory() as home:
        places = [f"--user-data-dir={home}", f"--screenshot={home}/page.png", page.as_uri()]
        start = time.perf_counter()
        subprocess.run(["chromium", *(f"--{flag}" for flag in flags.split()), *places], check=True, capture_output=True)
        return time.perf_counter() - start


def main(cells=384, jobs=1):
    experiment = Experiment.of(simulated(cells))
    with tempfile.TemporaryDirectory() as folder:
        moments = [time.perf_counter()]
        page = write_report(experiment, folder, lambda *_: moments.append(time.perf_counter()), jobs=jobs)
        ours, peak_mb = time.perf_counter() - moments[0], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        sizes = [page.with_suffix(ending).stat().st_size / 1e6 for ending in (".html", ".pdf")]
        print(f"report of {cells} cells with {jobs} jobs: {ours:.1f} s, peak {peak_mb:.0f} MB")
        print(f"page {sizes[0]:.0f} MB, PDF {sizes[1]:.0f} MB")
        print(f"longest wait for progress: {np.diff(moments).max():.1f} s")
        figures, sample = Figures(experiment), assess(experiment, experiment.units[:SAMPLE])
        pages = [figures.cell(experiment.snapshot(scores.unit), scores, trust_of([scores]).level) for scores in sample]
        plain_seconds(pages[0], "png")  # loads the fonts
        each = {ending: np.median([plain_seconds(rows, ending) for rows in pages]) for ending in ("png", "svg", "pdf")}
        print("matplotlib, s a cell:", ", ".join(f"{ending} {seconds:.2f}" for ending, seconds in each.items()))
        print(f"report over the quickest of them for every cell: {ours / (cells * min(each.values())):.2f}")
        if shutil.which("chromium"):
            (blank := Path(folder, "blank.html")).write_text("<p>Nothing</p>")
            bare = min(browser_seconds(blank) for _ in range(2))
            print(f"Chromium: {browser_seconds(page):.1f} s for the page, {bare:.1f} s for a blank one")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
