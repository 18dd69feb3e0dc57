"""Times the window: how soon it appears, and how it keeps up with a rig. Needs a display, or `xvfb-run -a`.

    python tests/benchmarks/window.py [start] [table] [overview] [open] [live]

The live case is simulated: 384 Poisson units tuned to 1,000 synthesised sounds, sent over the rig protocol on loopback.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

UNITS, CANDIDATES, EARLIER_TRIALS, TRIALS_PER_S, SELECTIONS = 384, 1000, 500, 10, 30

WAYS = ("a cell with no warning", "the next cell, by key", "a cell pointed at for 0.3 s")
EMBEDDED = "a cell with no warning, with the embeddings in view"

BARE = """
import os, pyqtgraph as pg
application = pg.mkQApp()
class Window(pg.PlotWidget):
    def paintEvent(self, event):
        super().paintEvent(event)
        os._exit(0)
window = Window()
window.resize(1366, 768)
window.show()
application.exec()
"""
OURS = """
import builtins, os, sys
from isoresponse.app.cli import main
plain_import = builtins.__import__
def watching_import(*arguments, **keywords):
    module = plain_import(*arguments, **keywords)
    if window := vars(module).get("MainWindow"):
        window.paintEvent = lambda self, event: sys.modules["PyQt6.QtCore"].QTimer.singleShot(0, lambda: os._exit(0))
        builtins.__import__ = plain_import
    return module
builtins.__import__ = watching_import
main([])
"""


def time_start():
    times = {"bare": [], "ours": []}
    for _ in range(7):
        for name, code in (("bare", BARE), ("ours", OURS)):
            start = time.perf_counter()
            subprocess.run([sys.executable, "-P", "-c", code], check=True)
            times[name].append(time.perf_counter() - start)
    bare, ours = np.median(times["bare"]), np.median(times["ours"])
    print(f"first painting: {ours * 1e3:.0f} ms; bare PyQt6 and pyqtgraph {bare * 1e3:.0f} ms; ratio {ours / bare:.2f}")


def time_table(window):
    """Processor time for the table of 1,000 cells, painting included."""
    from PyQt6.QtCore import Qt
    from PyQt6.QtWidgets import QApplication

    from isoresponse.analysis.snapshot import CellScores
    from isoresponse.app.live import messages as m

    rng, units = np.random.default_rng(0), tuple(f"u{unit}" for unit in range(1000))
    scores = [m.Scores(tuple(CellScores(u, 9, 9, "done", pair_score=rng.random()) for u in units), 9) for _ in range(6)]
    window.show()
    window.session.receive(m.Status("demo", "table", None, 9, units, {}))
    window.use_layout("Analysis")
    cells = window.workspace().reveal("cells").panel
    steps = {
        "new scores": lambda turn: window.session.receive(scores[turn]),
        "sorting": lambda turn: cells.table.header.setSortIndicator(turn % 2, Qt.SortOrder.DescendingOrder),
        "filtering": lambda turn: cells.filter.field.setText(f"pair > 0.{turn + 1}"),
    }
    for name, step in steps.items():
        times = []
        for turn in range(6):
            start = time.process_time()
            step(turn)
            for _ in range(20):
                QApplication.processEvents()
            times.append(time.process_time() - start)
        print(f"1,000 cells, {name}: {np.median(times) * 1e3:.0f} ms")
    window.session.close()


def time_overview(window):
    """Processor time in the window for 1,000 simulated cells tuned to frequency and level, painting included."""
    from dataclasses import asdict, replace

    from PyQt6.QtWidgets import QApplication

    from isoresponse.acquisition import Stimuli, Trial
    from isoresponse.analysis import Experiment, assess, cell_tunings
    from isoresponse.app.live import messages as m

    rng, session, kinds = np.random.default_rng(0), window.session, 8
    octaves, db = (grid.ravel() for grid in np.meshgrid(np.linspace(9, 15, 25), np.arange(20.0, 80, 15)))
    stimuli = Stimuli(tuple(map(str, range(100))), parameters={"hz": 2**octaves, "db": db})
    experiment = Experiment(stimuli, window=(0, 0.1))
    for at in rng.integers(100, size=1000):
        counts = rng.poisson(1 + db[at] / 6 * np.exp(-((octaves[at] - np.linspace(10, 14, kinds)) ** 2)))
        spikes = {f"u{k}": np.sort(rng.uniform(0.01, 0.09, count)) for k, count in enumerate(counts)}
        experiment.add(Trial.of_spikes(str(at), spikes, observed_s=(-0.1, 0.2)))
    scores, units = assess(experiment), tuple(f"u{number}" for number in range(1000))
    described, snapshots = cell_tunings(experiment, scores=scores), list(map(experiment.snapshot, experiment.units))
    scores = tuple(replace(scores[number % kinds], unit=unit) for number, unit in enumerate(units))
    tunings = {unit: replace(described[number % kinds], unit=unit) for number, unit in enumerate(units)}

    def select(turn):
        session.select_cells([units[turn]])
        session.receive(m.Shown(m.Select(session.cells.units, session.cells.sets), snapshots[turn % kinds]))

    window.resize(1366, 768)
    window.show()
    session.receive(m.Status("opened", "overview", None, 1000, units, asdict(experiment.settings)))
    session.receive(m.Catalogue(experiment.stimuli, experiment.rows, {}, ()))
    window.use_layout("Analysis")
    overview = window.workspace().reveal("overview").panel
    overview.order.offer({"listed": ""})
    steps = {
        "new scores and tunings": lambda _: list(
            map(session.receive, (m.Scores(scores, 1000), m.Tunings(tunings, 1000)))
        ),
        "another cell": select,
        "another cell, with the embeddings in view": lambda turn: (window.reveal("embeddings"), select(turn)),
        "scrolling": overview.bar.setValue,
    }
    for name, step in steps.items():
        times = []
        for turn in range(16):
            start = time.process_time()
            step(turn)
            for _ in range(20):
                QApplication.processEvents()
            times.append(time.process_time() - start)
        print(f"overview of 1,000 cells, {name}: {np.median(times) * 1e3:.0f} ms")
    session.close()


def wait(seconds):
    from PyQt6.QtCore import QEventLoop, QTimer

    loop = QEventLoop()
    QTimer.singleShot(round(seconds * 1000), loop.quit)
    loop.exec()


def until(condition, seconds=400, why=lambda: "Too slow"):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, why()
        wait(0.01)


def processor_s():
    """Of this process and the window's loop and workers."""
    import psutil

    return sum(sum(process.cpu_times()[:2]) for process in (psutil.Process(), *psutil.Process().children(True)))


def time_opening(window, path, units):
    """An experiment file of simulated cells, a third of them tuned, in 300 trials of 50 tones."""
    from isoresponse.acquisition import Recording, Stimuli, Trial
    from isoresponse.acquisition.journal import write_recording
    from isoresponse.app.live import messages as m

    rng, session, names = np.random.default_rng(0), window.session, tuple(f"u{unit}" for unit in range(units))
    octaves, db = (grid.ravel() for grid in np.meshgrid(np.linspace(9, 15, 25), [40.0, 70.0]))
    stimuli = Stimuli(tuple(map(str, range(50))), parameters={"hz": 2**octaves, "db": db})
    best, gain, trials = rng.uniform(10, 14, units), rng.random(units) < 1 / 3, []
    for at in rng.permutation(300) % 50:
        counts = rng.poisson(1 + gain * db[at] / 10 * np.exp(-((octaves[at] - best) ** 2)))
        spikes = {name: np.sort(rng.uniform(0, 0.1, count)) for name, count in zip(names, counts, strict=True)}
        trials.append(Trial.of_spikes(str(at), spikes, observed_s=(-0.1, 0.2)))
    write_recording(Recording(stimuli, names, tuple(trials), settings={"window": (0, 0.1)}), path)

    def lap(what, condition):
        until(condition)
        clock_s, used_s = time.perf_counter() - start, processor_s() - used
        print(f"{units} units, {what}: {clock_s:.2f} s; {used_s:.2f} s of processor time in all processes", flush=True)

    window.resize(1366, 768)
    window.show()
    start, used = time.perf_counter(), processor_s()
    window.experiments.start(m.StartOpened(path))
    lap("a cell's trials", lambda: session.get(m.Shown) or session.get(m.Responses))
    lap("its fit", lambda: session.get(m.Shown))
    lap("its scores and tuning", lambda: session.tuning(session.cells.units[0]))
    wait(1)
    first, start, used = (start, used), time.perf_counter(), processor_s()
    session.select_cells([unit := names[np.flatnonzero(gain)[-1]]])
    lap("scores and tuning of the last tuned cell, from its selection", lambda: session.tuning(unit))
    start, used = first
    lap("every verdict", lambda: len(session.get(m.Scores).cells) == units)
    lap("every tuning", lambda: len(session.get(m.Tunings).cells) == units)
    lap("final scores", lambda: not session.get(m.Scores).provisional)
    session.close(wait=True)


def tones():
    """Each sound's two frequencies, in octaves above 500 Hz."""
    return np.random.default_rng(0).uniform(0, 3.5, (CANDIDATES, 2))


def write_sounds(folder):
    import soundfile

    time_s = np.arange(1600) / 16000
    for number, octaves in enumerate(tones()):
        samples = 0.2 * np.sin(2 * np.pi * 500 * 2 ** octaves[:, None] * time_s).sum(0) * np.hanning(len(time_s))
        soundfile.write(folder / f"s{number}.wav", samples, 16000)


def play_rig(port):
    """Send the earlier trials at once, wait to be told, then keep the pace."""
    from isoresponse.assets.clients.isoresponse_rig import Rig

    rng, rig = np.random.default_rng(1), Rig(port=int(port), patience_s=1)
    drive = np.exp(-((tones()[:, :, None] - rng.uniform(0, 3.5, UNITS)) ** 2) / 0.3).sum(1)
    for trial in range(10**6):
        if trial == EARLIER_TRIALS:
            sys.stdin.read()
            start = time.monotonic()
        stimulus = rig.next()
        evoked = rng.poisson(5 * drive[int(stimulus.removeprefix("s").removesuffix(".wav"))])
        trains = (np.append(rng.uniform(0.02, 0.09, n), rng.uniform(-0.1, 0.2, rng.poisson(1.5))) for n in evoked)
        spikes = {f"u{unit}": np.sort(train).round(4).tolist() for unit, train in enumerate(trains)}
        rig.trial(stimulus, spikes, observed=(-0.1, 0.2))
        if trial >= EARLIER_TRIALS:
            time.sleep(max(0, start + (trial + 1 - EARLIER_TRIALS) / TRIALS_PER_S - time.monotonic()))


def time_live(window, folder):
    from PyQt6.QtCore import QEvent, QObject, Qt, QTimer

    from isoresponse.app.live import messages as m

    class Painted(QObject):
        """Notes when a plot is first painted with each cell's data."""

        def __init__(self, panel, plot):
            super().__init__()
            self.panel, self.times = panel, {}
            plot.viewport().installEventFilter(self)

        def eventFilter(self, watched, event):
            if event.type() == QEvent.Type.Paint and not self.panel.empty.text():
                unit = self.panel.subject
                QTimer.singleShot(0, lambda: self.times.setdefault(unit, time.perf_counter()))
            return False

    (folder / "sounds").mkdir()
    write_sounds(folder / "sounds")
    window.resize(1366, 768)
    window.show()
    session = window.session
    window.experiments.start(m.StartRig(folder / "sounds", folder / "run.isor", 0, settings={"window": (0, 0.1)}))
    until(lambda: session.status and session.status.address)
    rig = subprocess.Popen(
        [sys.executable, "-P", __file__, "rig", str(session.status.address[1])], stdin=subprocess.PIPE
    )
    try:
        until(lambda: (scores := session.get(m.Scores)) and scores.trials > EARLIER_TRIALS * 0.8)
        until(lambda: all(map(session.tuning, session.status.units)))
        rig.stdin.close()
        until(lambda: session.status.trials > EARLIER_TRIALS + 20)
        tuning, responses, cells = (window.workspace().reveal(name).panel for name in ("tuning", "responses", "cells"))
        watchers = [Painted(tuning, tuning.plots[0]), Painted(responses, responses.trials)]
        ticks, ticker = [], QTimer()
        ticker.setTimerType(Qt.TimerType.PreciseTimer)
        ticker.timeout.connect(lambda: ticks.append(time.perf_counter()))
        ticker.start(1)
        first_trial, drawn = session.status.trials, {kind: [] for kind in (*WAYS, EMBEDDED)}
        rows = np.random.default_rng(2).permutation(UNITS // 6 - 1)[:SELECTIONS] * 6 + 6

        def select(kind, row):
            if kind == WAYS[2]:
                cells.table.entered.emit(cells.table.model().index(row, 0))
                wait(0.3)
            start = time.perf_counter()
            window.step_cell(1) if kind == WAYS[1] else cells.table.selectRow(row)
            name = session.cells.name
            until(
                lambda: all(name in watcher.times for watcher in watchers),
                30,
                lambda: [w.panel.empty.text() for w in watchers],
            )
            drawn[kind].append(max(watcher.times[name] for watcher in watchers) - start)
            wait(0.3 + len(drawn[kind]) % 5 * 0.03)

        for row in rows.tolist():
            for kind in WAYS:
                select(kind, row + 3 * (kind == WAYS[2]))
        embeddings = window.workspace().reveal("embeddings").panel
        watchers[0] = Painted(embeddings, embeddings.plots["learned"])
        wait(1)
        for row in rows.tolist():
            select(EMBEDDED, row + 2)
        ticker.stop()
        pace = (session.status.trials - first_trial) / (ticks[-1] - ticks[0])
    finally:
        rig.kill()
        rig.wait()
        session.close(wait=True)
    arrivals = np.arange(ticks[0], ticks[-1], 0.0002)  # how long an event that came at any moment would have waited
    delays = np.array(ticks)[np.searchsorted(ticks, arrivals)] - arrivals
    print(f"{UNITS} units, {CANDIDATES} candidates, {pace:.1f} trials/s for {ticks[-1] - ticks[0]:.0f} s")
    for name, times in {
        "event loop delay": delays,
        **{f"drawing {kind}": seconds for kind, seconds in drawn.items()},
    }.items():
        median, most, nearly_all, worst = np.quantile(times, (0.5, 0.9, 0.99, 1)) * 1e3
        print(f"{name}: median {median:.1f} ms, p90 {most:.1f} ms, p99 {nearly_all:.1f} ms, worst {worst:.1f} ms")


if __name__ == "__main__":
    if sys.argv[1:2] == ["rig"]:
        play_rig(sys.argv[2])
    with tempfile.TemporaryDirectory() as home:
        os.environ["ISORESPONSE_HOME"] = home
        parts = sys.argv[1:] or ["start", "table", "overview", "open", "live"]
        if "start" in parts:
            time_start()
        from isoresponse.app.window.application import main_window
        from isoresponse.app.window.preferences import Preferences

        if "table" in parts:
            with main_window(Preferences()) as window:
                time_table(window)
        if "overview" in parts:
            with main_window(Preferences()) as window:
                time_overview(window)
        for units in (48, 2000) if "open" in parts else ():
            with main_window(Preferences()) as window:
                time_opening(window, Path(home, f"{units}.isor"), units)
        if "live" in parts:
            with main_window(Preferences()) as window:
                time_live(window, Path(home))
