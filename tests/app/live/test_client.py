"""The loop and its workers as real processes."""

import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from isoresponse.acquisition import load
from isoresponse.analysis import Experiment
from isoresponse.app.live import messages as m
from isoresponse.app.live import spare
from isoresponse.app.live.client import LoopProcess
from isoresponse.app.live.ipc.discovery import running_loops, stop_loop

JOBS = """
import time

def summary(experiment, unit, *, progress):
    return len(experiment.trials), experiment.log[-1].text, experiment.predicted_distances(unit)

def endless(experiment, progress):
    while True:
        progress(0.5, "Working")
        time.sleep(0.01)
"""


class Window:
    """Collects the updates, as a window would."""

    def __init__(self, start, until):
        self.loop, self.updates, self._until = LoopProcess(start), [], until

    def wait(self, kind, good=lambda update: True, after=None):
        first = 0 if after is None else len(self.updates)
        if after:
            self.loop.send(after)

        def found():
            self.updates += self.loop.poll()
            trouble = [u for u in self.updates[first:] if isinstance(u, m.Ended) or getattr(u, "details", "")]
            assert not [update for update in trouble if not isinstance(update, kind)]
            return next((u for u in self.updates[first:] if isinstance(u, kind) and good(u)), None)

        return self._until(found)

    @property
    def log(self):
        return [entry for update in self.updates if isinstance(update, m.Logged) for entry in update.entries]


@pytest.fixture
def window(until, tmp_path, monkeypatch):
    (tmp_path / "my_jobs.py").write_text(JOBS)
    monkeypatch.syspath_prepend(tmp_path)
    with ExitStack() as stack:

        def open_window(start):
            stack.callback((opened := Window(start, until)).loop.close, wait=True)
            return opened

        yield open_window


def assert_same_distances(found, expected):
    """Sounds' features are in single precision, whose sums round differently on a worker's one thread."""
    assert_allclose(found, expected, atol=1e-4 * expected.max())


def test_the_demo_is_shown_scored_steered_and_handed_to_jobs(window, tmp_path, until):
    for name in spare.PRIORITIES:
        spare.start_spare(name)
    early = [child.process.pid for child, _ in spare._waiting.values()]
    demo = window(m.StartDemo(trials=30, trials_per_s=1000, file=tmp_path / "demo.isor"))
    assert [demo.loop.pid, *(worker.process.pid for worker in demo.loop._workers.values())] == early
    unit, other = demo.wait(m.Status, lambda status: status.paused and status.trials == 30).units[:2]
    demo.loop.send(m.Select((other,)))
    shown = demo.wait(m.Shown, lambda update: len(update.snapshot.raster.trial) == 30, after=m.Select((unit,)))
    assert {update.snapshot.units for update in demo.updates if isinstance(update, m.Shown)} == {(unit,)}
    script = Experiment.of(load(tmp_path / "demo.isor"))
    assert_same_distances(shown.snapshot.predicted, script.snapshot(unit).predicted)
    assert demo.wait(m.Catalogue).stimuli.sound(0).duration_s > 0
    final = demo.wait(m.Scores, lambda scores: scores.trials == 30 and not scores.provisional)
    assert len(final.cells) == len(script.units)

    demo.loop.send(m.Select((unit,), ahead=(other,)))
    until(lambda: demo.loop._snapshots.find(m.Select((other,)), demo.loop.status))
    with demo.loop._lock:  # so that no worker can answer
        demo.loop.send(m.Select((other,)))
        assert demo.loop._updates[-1].snapshot.units == (other,)
    assert not demo.loop._snapshots.find(m.Select((other,)), replace(demo.loop.status, excluded_trials={0}))

    first = script.suggest().stimulus
    demo.wait(m.Upcoming, lambda upcoming: upcoming.suggestions[0].stimulus == first)
    upcoming = demo.wait(m.Upcoming, lambda update: update.suggestions[0].stimulus != first, after=m.Skip(first))
    stepped = demo.wait(m.Status, lambda status: status.trials == 31, after=m.Step())
    assert stepped.paused and stepped.last_stimulus == upcoming.suggestions[0].stimulus

    demo.loop._workers["snapshots"].process.kill()
    assert "starting again" in demo.wait(m.Notice).text
    demo.wait(m.Logged, lambda logged: logged.entries[-1].text == "Good cell", after=m.AddNote("Good cell"))
    assert demo.log == list(load(tmp_path / "demo.isor").log)

    expected = Experiment.of(load(tmp_path / "demo.isor")).predicted_distances(unit)
    for brief in (True, False):
        trials, note, distances = demo.wait(m.JobDone, after=m.RunJob("my_jobs:summary", (unit,), brief=brief)).result
        assert (trials, note) == (31, "Good cell")
        assert_same_distances(distances, expected)
    assert "Unknown unit" in demo.wait(m.JobFailed, after=m.RunJob("my_jobs:summary", ("?",), brief=True)).text
    demo.wait(m.JobProgress, lambda progress: progress.text == "Working", after=(job := m.RunJob("my_jobs:endless")))
    children = [child.process for child in (demo.loop._child, demo.loop._jobs[job.id], *demo.loop._workers.values())]
    assert demo.wait(m.JobFailed, after=m.CancelJob(job.id)).cancelled
    demo.loop.close(wait=True)
    loop_status, *_ = (child.wait(60) for child in children)  # none is left behind
    assert loop_status == 0
    assert [path.name for path in tmp_path.glob("demo.isor*")] == ["demo.isor"]


def test_an_opened_recording_follows_its_window_exclusions_and_features(window, table, rng):
    folder = table.parent
    (folder / "trials.csv").write_text("stimulus,onset_s\n" + "".join(f"s{i % 20},{i}\n" for i in range(40)))
    times = np.sort(rng.uniform(0, 40, 2000))
    (folder / "spikes.csv").write_text("unit,time_s\n" + "".join(f"u,{time}\n" for time in times))
    before = set(folder.iterdir())
    opened = window(m.StartOpened(folder, settings={"window": (0, 0.1)}))
    for command in (m.Select(("u",)), m.Exclude(trials=(0, 1)), m.ChangeSettings({"window": (0, 0.2)})):
        opened.loop.send(command)
    snapshot = opened.wait(m.Shown, lambda shown: shown.snapshot.bin_edges_s[-1] == 0.2).snapshot
    assert_allclose(snapshot.raster.response, [((times >= i) & (times < i + 0.2)).sum() / 0.2 for i in range(2, 40)])
    opened.wait(
        m.Catalogue, lambda catalogue: "mine" in catalogue.stimuli.features, after=m.AddFeatures("mine", np.eye(20))
    )
    assert opened.loop.status.file is None and set(folder.iterdir()) == before


def test_a_loop_that_cannot_start_says_why(window, tmp_path):
    ended = window(m.StartOpened(tmp_path / "absent")).wait(m.Ended)
    assert "does not exist" in ended.problem and not ended.details


def test_a_rig_is_served_after_its_window_crashes_and_a_new_window_can_join_and_stop_it(window, table, wire, until):
    file = table.with_name("day.isor")
    script = f"""
import time
from isoresponse.app.live import client, messages
loop = client.LoopProcess(messages.StartRig({str(table)!r}, {str(file)!r}, port=0))
while not loop.status:
    assert not [update for update in loop.poll() if isinstance(update, messages.Ended)]
    time.sleep(0.01)
print(loop.status.address[1], flush=True)
time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as first:
        try:
            ask = wire(("127.0.0.1", int(first.stdout.readline())))
        finally:
            first.kill()
    try:
        assert ask(op="trial", id=1, stimulus="s1", spikes={"u": [0.05]})["trials"] == 1
        assert [loop.file for loop in running_loops()] == [file.resolve()]
        if os.name == "posix":
            (card,) = os.scandir(f"{os.environ['ISORESPONSE_HOME']}/loops")
            assert card.stat().st_mode & 0o077 == 0
        second = window(m.StartOpened(file))
        second.wait(m.Status, lambda status: status.guidance.pinned, after=m.Pin(("s5",)))
        second.loop.close(keep_running=True, wait=True)
        assert ask(op="next")["stimulus"] == "s5"
        third = window(m.StartRig(table, file, port=0))
        assert third.wait(m.Status).trials == 1 and "Joined" in third.wait(m.Notice).text
        third.loop.close(wait=True)
        assert not running_loops()
        assert load(file).log[-1].text == "Stopped."
    finally:
        if running_loops():
            stop_loop(file)
