"""The live loop under stress, through `isoresponse serve` on loopback, with simulated cells. Linux only.

python tests/benchmarks/live.py kills [COUNT]
python tests/benchmarks/live.py soak [TRIALS]
xvfb-run -a python tests/benchmarks/live.py round-trip [TRIALS]
"""

import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

COMMAND = [sys.executable, "-c", "from isoresponse.app.cli import main; main()"]
WINDOW, OBSERVED = (0.0, 0.1), (-0.1, 0.3)


class Cells:
    """Units that fire 10 spikes/s, and more in the window as each prefers, to stimuli with four parameters."""

    def __init__(self, folder, stimuli, units):
        rng = np.random.default_rng(0)
        parameters = rng.normal(size=(stimuli, 4))
        self.table = Path(folder) / "stimuli.csv"
        rows = (f"s{i}," + ",".join(map(str, row)) for i, row in enumerate(parameters))
        self.table.write_text("\n".join(["stimulus,a,b,c,d", *rows]))
        self.names = [f"u{i}" for i in range(units)]
        self.driven = 4 / (1 + np.exp(-parameters @ rng.normal(size=(4, units))))

    def spikes(self, number, stimulus):
        """The same for the same trial. Times are those of a 30 kHz clock, with all their decimals."""
        rng, units = np.random.default_rng(number), len(self.names)
        sides = []
        for span, counts in ((OBSERVED, rng.poisson(4, units)), (WINDOW, rng.poisson(self.driven[int(stimulus[1:])]))):
            times, stops = (
                (np.floor(rng.uniform(*span, counts.sum()) * 30000) / 30000).tolist(),
                counts.cumsum().tolist(),
            )
            sides.append([times[start:stop] for start, stop in zip([0, *stops], stops, strict=False)])
        return {name: sorted(a + b) for name, a, b in zip(self.names, *sides, strict=True)}

    def line(self, number, stimulus):
        spikes = self.spikes(number, stimulus)
        return encode(op="trial", id=number, stimulus=stimulus, spikes=spikes, observed=OBSERVED)


def encode(**request):
    return json.dumps(request).encode() + b"\n"


@contextmanager
def running(*arguments, **options):
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def serve(cells, file):
    return running("serve", cells.table, "--file", file, "--port", 0, "--window", *WINDOW)


@contextmanager
def connected(server):
    if not (listening := re.search(r"Listening on 127.0.0.1:(\d+)", server.stdout.readline())):
        raise ConnectionError("the server ended")
    with socket.create_connection(("127.0.0.1", int(listening[1]))) as link, link.makefile("rb") as replies:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def ask(line):
            link.sendall(line)
            if not (reply := replies.readline()).endswith(b"\n"):
                raise ConnectionError("the server ended")
            reply = json.loads(reply)
            assert reply["ok"], reply
            return reply

        yield ask


NEXT, STATUS = encode(op="next"), encode(op="status")


def kills(folder, count=100):
    """Kill the server while a rig sends as fast as it can, and a quarter as often again while it starts."""
    from isoresponse.acquisition import load

    cells, file, rng = Cells(folder, 100, 32), Path(folder) / "day.isor", np.random.default_rng(0)
    acknowledged, in_flight, stored_unanswered, start_s = [], None, 0, 1.0
    for kill in range(count + 1):
        if kill % 4 == 2:
            with serve(cells, file):
                time.sleep(rng.uniform(0.3, 1) * start_s)
        began = time.monotonic()
        with serve(cells, file) as server, connected(server) as ask:
            start_s, stored = time.monotonic() - began, ask(STATUS)["trials"]
            assert stored in (len(acknowledged), len(acknowledged) + bool(in_flight))
            stored_unanswered += stored - len(acknowledged)
            if kill < count:
                threading.Timer(rng.uniform(0, 0.1), server.kill).start()
            with suppress(ConnectionError):
                while kill < count or in_flight or not acknowledged:
                    in_flight = in_flight or ask(NEXT)["stimulus"]
                    assert ask(cells.line(len(acknowledged) + 1, in_flight))["trials"] == len(acknowledged) + 1
                    acknowledged.append(in_flight)
                    in_flight = None
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        ids = [number for (number,) in database.execute("SELECT id FROM trials ORDER BY position")]
    altered = 0
    for number, trial in zip(ids, load(file).trials, strict=True):
        back = {name: trial.spikes.times_s[trial.spikes.unit == i].tolist() for i, name in enumerate(trial.units)}
        altered += back != cells.spikes(number, acknowledged[number - 1]) or trial.stimulus != acknowledged[number - 1]
    return {
        "acknowledged": len(acknowledged),
        "lost": len(set(range(1, len(acknowledged) + 1)) - set(ids)),
        "duplicated": len(ids) - len(set(ids)),
        "altered": altered,
        "kills between the commit and the reply": stored_unanswered,
    }


def soak(folder, trials=20_000):
    """By tenths of the run: the round trip, and the server's processor time and memory."""
    cells, file, block = Cells(folder, 1000, 384), Path(folder) / "day.isor", trials // 10
    rows, delays_ms = [], []
    with serve(cells, file) as server, connected(server) as ask:
        stimulus, (cpu_before_s, _) = ask(NEXT)["stimulus"], usage(server.pid)
        for number in range(1, trials + 1):
            stimulus, delay_ms, _ = exchange(ask, cells.line(number, stimulus))
            delays_ms.append(delay_ms)
            if number % block == 0:
                cpu_s, memory_mb = usage(server.pid)
                with closing(sqlite3.connect(file)) as database:
                    (spikes,) = database.execute("SELECT sum(length(spike_units)) / 2 FROM trials").fetchone()
                cpu_ms, cpu_before_s = 1000 * (cpu_s - cpu_before_s) / block, cpu_s
                rows.append((number, np.median(delays_ms[-block:]), cpu_ms, memory_mb, spikes))
                print("{:6} trials {:6.2f} ms median {:6.2f} ms of CPU {:7.1f} MB {:11,} spikes".format(*rows[-1]))
        old_ms, young_ms = beside_a_young_one(cells, file.with_name("young.isor"), ask, trials, block)
        server.terminate()
        server.wait()
    start = time.monotonic()
    with serve(cells, file) as server, connected(server) as ask:
        resume_s = time.monotonic() - start
        assert ask(STATUS)["trials"] > trials
    _, _, _, memory_mb, spikes = np.array(rows).T
    slope, intercept = np.polyfit(spikes, memory_mb, 1)
    return {
        "median ms after the whole run, and after a tenth of it, in turn": (round(old_ms, 2), round(young_ms, 2)),
        "bytes of memory per spike": slope * 1e6,
        "largest departure from that line, MB": np.abs(memory_mb - slope * spikes - intercept).max(),
        "bytes of file per spike": file.stat().st_size / spikes[-1],
        "seconds to resume": resume_s,
    }


def beside_a_young_one(cells, file, ask_old, old_trials, young_trials):
    """Two servers take turns, so that whatever else the computer does slows both alike."""
    with serve(cells, file) as server, connected(server) as ask_young:
        stimuli, delays_ms = ["s0", "s0"], ([], [])
        for number in range(young_trials):
            stimuli[1], *_ = exchange(ask_young, cells.line(number, stimuli[1]))
        for number in range(old_trials + 1, old_trials + 501):
            for side, ask in enumerate((ask_old, ask_young)):
                stimuli[side], delay_ms, _ = exchange(ask, cells.line(number, stimuli[side]))
                delays_ms[side].append(delay_ms)
    return np.median(delays_ms, 1).tolist()


def usage(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"), int(fields[21]) * os.sysconf(
        "SC_PAGESIZE"
    ) / 1e6


def exchange(ask, line):
    start = time.perf_counter()
    ask(line)
    reply = ask(NEXT)
    return reply["stimulus"], 1000 * (time.perf_counter() - start), "deadline" in reply["reason"]


def round_trip(folder, trials=500, per_s=10, earlier=200):
    """`trial` plus `next` with the window joined to the loop, beside `add`, `suggest` and a commit in one process."""
    cells, file = Cells(folder, 1000, 384), Path(folder) / "day.isor"

    def paced():
        start = time.monotonic()
        for step in range(trials):
            yield earlier + 1 + step, lambda step=step: time.sleep(max(0, start + step / per_s - time.monotonic()))

    bare_ms, served_ms, late = bare(cells, Path(folder), earlier, paced), [], 0
    with serve(cells, file) as server, connected(server) as ask:
        stimulus = ask(NEXT)["stimulus"]
        for number in range(1, earlier + 1):
            stimulus, *_ = exchange(ask, cells.line(number, stimulus))
        with running(file) as window:
            time.sleep(8)
            cpu_before_s, _ = usage(window.pid)
            for number, wait in paced():
                line = cells.line(number, stimulus)
                wait()
                stimulus, delay_ms, missed = exchange(ask, line)
                served_ms.append(delay_ms)
                late += missed
            assert window.poll() is None, "the window closed"
            window_share = (usage(window.pid)[0] - cpu_before_s) * per_s / trials
    bare_ms, served_ms = (np.percentile(delays, [50, 99, 100]) for delays in (bare_ms, served_ms))
    return {
        "bare, ms (median, p99, longest)": bare_ms.round(2),
        "round trip, ms": served_ms.round(2),
        "ratio": (served_ms / bare_ms).round(2),
        "missed deadlines": late,
        "the window's share of a core": round(window_share, 2),
    }


def bare(cells, folder, earlier, paced):
    from threadpoolctl import threadpool_limits

    from isoresponse.acquisition import Trial, load_stimuli
    from isoresponse.analysis import Experiment

    experiment, delays_ms = Experiment(load_stimuli(cells.table), window=WINDOW), []
    experiment.warm_up()
    stimulus = experiment.suggest().stimulus
    with closing(sqlite3.connect(folder / "bare.db", isolation_level=None)) as database, threadpool_limits(1):
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE trials (times, units)"
        )
        for steps in ([(number, float) for number in range(1, earlier + 1)], paced()):
            for number, wait in steps:
                trial = Trial.of_spikes(stimulus, cells.spikes(number, stimulus), observed_s=OBSERVED)
                blobs = trial.spikes.times_s.tobytes(), trial.spikes.unit.astype("<u2").tobytes()
                wait()
                start = time.perf_counter()
                database.execute("INSERT INTO trials VALUES (?, ?)", blobs)
                experiment.add(trial)
                stimulus = experiment.suggest().stimulus
                delays_ms.append(1000 * (time.perf_counter() - start))
    return delays_ms[earlier:]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ISORESPONSE_HOME"] = scratch
        measure = {"kills": kills, "soak": soak, "round-trip": round_trip}[sys.argv[1]]
        for name, value in measure(scratch, *map(int, sys.argv[2:])).items():
            print(f"{name}: {value}")
