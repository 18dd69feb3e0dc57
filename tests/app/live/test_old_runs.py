"""A run of release 0.1.0 goes on, with that release's clients.

The archive holds those clients, eight tones, and all that its `serve` left when it was killed with 24 made-up trials
stored and a 25th announced. Most of that is in SQLite's write-ahead log.
"""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from isoresponse.acquisition import load
from isoresponse.app.live import messages as m

from .test_rig_clients import octave, spikes_of  # noqa: F401

ARCHIVE = Path(__file__).with_name("killed-0.1.0.zip")


@pytest.fixture
def day(tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    return tmp_path


def check_whole(file):
    recording = load(file)
    assert [trial.stimulus for trial in recording.trials[:24]] == [f"s{k % 8}" for k in range(24)]
    for k, trial in enumerate(recording.trials[:24]):
        sent = {"u1": [round(0.011 + 0.007 * j + k / 1e4, 5) for j in range(k % 8)], "u2": [-0.05, 0.2]}
        assert (spikes_of(trial), trial.observed_s) == (sent, (-0.1, 0.3))
    assert (recording.settings["window"], recording.excluded_trials, recording.remarks) == ((0, 0.08), {3}, ())
    assert [entry.text for entry in recording.log if entry.kind == "note"] == ["Made up for the tests"]
    assert all(medium.is_file() for medium in recording.stimuli.media)
    return recording


@pytest.mark.parametrize("listed", [True, False], ids=["the same command", "the file alone"])
def test_the_python_script_carries_on_where_it_was(day, serving, listed):
    old = runpy.run_path(str(day / "isoresponse_rig.py"))
    start = m.StartRig(day / "tones" if listed else None, day / "day1.isor", 0, deadline_s=60)
    with serving(start) as served, old["Rig"](*served.loop.server.address) as rig:
        rig.run, rig.last_id = "first", 25
        assert rig.status().items() >= {"trials": 24, "pending": 1, "lost": 0, "next_id": 26, "goal": "drive"}.items()
        assert rig.trial("s0", {"u1": [0.02]}, observed=(-0.1, 0.3), id=25) == 25
        played = []
        for _ in range(12):
            played.append(rig.next())
            rig.trial(played[-1], {"u1": [0.011] * int(played[-1][1]), "u2": [-0.05, 0.2]}, observed=(-0.1, 0.3))
        assert played[0] == "s2" and "s7" not in played  # the one was pinned, and the other banned
        assert served.experiment().predict("u1", ["s6"]) > served.experiment().predict("u1", ["s1"])
        served.do(m.Undo(), lambda status: status.settings["window"] == (0, 0.1))
        served.do(m.Redo(), lambda status: status.settings["window"] == (0, 0.08))
    assert [trial.stimulus for trial in check_whole(served.file).trials[24:]] == ["s0", *played]


def test_the_matlab_script_carries_on(day, serving, octave):  # noqa: F811
    with serving(m.StartRig(None, day / "day1.isor", 0, deadline_s=60)) as served:
        done = octave(
            f"rig = IsoresponseRig('127.0.0.1', {served.loop.server.address[1]}); assert(~ismethod(rig, 'note'));"
            "[stimulus, reason] = rig.next(); assert(stimulus, 's2');"
            "rig.trial(stimulus, struct('u1', 0.012, 'u2', []), 'observed', [-0.1 0.3], 'id', rig.played(stimulus));"
            "assert(rig.status().trials, 25);"
        )
    assert done.returncode == 0, done.stderr
    assert spikes_of(check_whole(served.file).trials[-1]) == {"u1": [0.012], "u2": []}


KILLS = """
import os, shutil, sqlite3, sys
from itertools import count
from isoresponse.app.live.loop.startup import Experiment, m, open_loop

def doomed(*arguments, connect=sqlite3.connect, **options):
    (database := connect(*arguments, **options)).set_trace_callback(trace)
    return database

def trace(statement):
    if statement.strip().startswith(("ALTER", "CREATE", "COMMIT", "PRAGMA user_version =", "PRAGMA wal_check")):
        if next(seen) == kill:
            os.kill(os.getpid(), 9)

Experiment.warm_up, sqlite3.connect, seen = lambda self: None, doomed, count()
import isoresponse.analysis.stimulus_check, scipy.fft, soundfile
for kill in count():
    shutil.unpack_archive(sys.argv[1], str(kill))
    if not os.fork():
        with open_loop(m.StartRig(None, f"{kill}/day1.isor", 0), lambda update: None):
            os._exit(0)
    if (status := os.wait()[1]) != 9:
        sys.exit(status != 0)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_a_kill_at_any_step_of_the_migration_and_resume_loses_nothing(tmp_path, serving):
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(tmp_path)}, "timeout": 300}
    subprocess.run([sys.executable, "-c", KILLS, ARCHIVE], check=True, **options)
    files = sorted(tmp_path.glob("*/day1.isor"), key=lambda file: int(file.parent.name))
    assert len(files) > 9
    with serving(m.StartRig(None, files[4], 0)) as served:
        assert served.ask(op="status").items() >= {"trials": 24, "pending": 1}.items()
    for file in files:
        check_whole(file)
