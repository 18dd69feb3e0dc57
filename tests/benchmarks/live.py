"""The live loop under stress, through `isoresponse serve` on loopback, with simulated cells. Linux only.

    python tests/benchmarks/live.py kills [--runs list space test new] [--count 100]
    python tests/benchmarks/live.py soak [--runs ...] [--count 20000]
    xvfb-run -a python tests/benchmarks/live.py round-trip [--runs ...] [--count 400]
    python tests/benchmarks/live.py growth [--count 20000]

Each prints a Markdown table. The runs are a list, a space, a list in which an iso-response test is always running, and
a list of sounds from which new ones are made all the time.
"""

import argparse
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
from itertools import count as counted
from pathlib import Path

import numpy as np
import psutil

COMMAND = [sys.executable, "-c", "from isoresponse.app.cli import main; main()"]
WINDOW, OBSERVED = (0.0, 0.1), (-0.1, 0.3)
RUNS = {"list": "A list", "space": "A space", "test": "A test", "new": "New sounds"}
MOST_SPIKES, TRAINS, RATE_HZ = 20, 128, 16_000


class Cells:
    """Units that fire 10 spikes/s, and more in the window as each prefers, to stimuli with four properties."""

    def __init__(self, folder, stimuli, units, run="list"):
        rng, self.run, self.table = np.random.default_rng(0), run, Path(folder) / "stimuli.csv"
        self.points = {f"s{i}": point for i, point in enumerate(rng.normal(size=(stimuli, 4)))}
        self._tuning, self._names = rng.normal(size=(4, units)), [f'"u{i}": ' for i in range(units)]
        if run == "new":
            self.table = _write_sounds(Path(folder) / "sounds", self.points)
        elif run == "space":
            self.table.write_text("\n".join(["parameter,low,high,scale", *(f"{name},-2,2,linear" for name in "abcd")]))
        else:
            rows = (",".join([name, *map(str, point)]) for name, point in self.points.items())
            self.table.write_text("\n".join(["stimulus,a,b,c,d", *rows]))
        self._trains = [json.dumps(_train(driven, rng)) for driven in range(MOST_SPIKES) for _ in range(TRAINS)]

    def meet(self, reply):
        """The stimulus of a reply to `next`, which may be new. No id may come twice with other properties."""
        stimulus, given = reply["stimulus"], reply.get("parameters")
        if self.run == "space" or reply.get("made"):
            point = _heard(reply["file"]) if reply.get("made") else given and [given[name] for name in "abcd"]
            assert self.points.setdefault(stimulus, point) == point, f"{stimulus} has changed"
        return stimulus

    def line(self, number, stimulus):
        """A `trial`, the same for the same number and stimulus. Its trains are drawn from stock, to save time."""
        rng, point = np.random.default_rng(number), self.points[stimulus]
        driven = rng.poisson(0 * self._tuning[0] if point is None else 4 / (1 + np.exp(-(point @ self._tuning))))
        chosen = driven.clip(0, MOST_SPIKES - 1) * TRAINS + rng.integers(TRAINS, size=len(driven))
        spikes = ", ".join([name + self._trains[at] for name, at in zip(self._names, chosen.tolist(), strict=True)])
        head = encode(op="trial", id=number, stimulus=stimulus, observed=OBSERVED)
        return head[:-2] + f', "spikes": {{{spikes}}}}}\n'.encode()


def _train(driven, rng):
    """Times are those of a 30 kHz clock, with all their decimals."""
    times_s = np.r_[rng.uniform(*OBSERVED, rng.poisson(4)), rng.uniform(*WINDOW, driven)]
    return np.sort(np.floor(times_s * 30000) / 30000).tolist()


def _write_sounds(folder, points):
    """Chords of 100 ms, with a tone in each of four octaves. `points` become what `_heard` makes of them."""
    import soundfile

    folder.mkdir()
    rng, time_s = np.random.default_rng(1), np.arange(RATE_HZ // 10) / RATE_HZ
    for name, point in points.items():
        tones = np.sin(2 * np.pi * 400 * 2 ** (np.arange(4) + rng.uniform(0.1, 0.9, 4))[:, None] * time_s)
        soundfile.write(
            file := folder / f"{name}.wav", 0.02 * 2 ** point.clip(-3, 3) @ tones * np.hanning(1600), RATE_HZ
        )
        points[name] = _heard(file)
    return folder


def _heard(file):
    import soundfile

    power = np.abs(np.fft.rfft(soundfile.read(file)[0], RATE_HZ // 10)) ** 2
    return (np.log2(np.add.reduceat(power, [40, 80, 160, 320, 640])[:4] / 100 + 1e-3) / 2).tolist()


def encode(**request):
    return json.dumps(request).encode() + b"\n"


NEXT, STATUS = encode(op="next"), encode(op="status")


@contextmanager
def running(*arguments, **options):
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def serve(cells, file):
    making = ["--goal", "drive", "--make", 20] * (cells.run == "new")
    return running("serve", cells.table, "--file", file, "--port", 0, "--window", *WINDOW, *making)


@contextmanager
def connected(server):
    """Yield a function from a request to its reply. Its `stored` is how many trials the server began with."""
    if not (listening := re.search(r"Listening on 127.0.0.1:(\d+), with (\d+) trials", server.stdout.readline())):
        raise ConnectionError("the server ended")
    with socket.create_connection(("127.0.0.1", int(listening[1]))) as link, link.makefile("rb") as replies:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def ask(line, may_refuse=False):
            link.sendall(line)
            if not (reply := replies.readline()).endswith(b"\n"):
                raise ConnectionError("the server ended")
            reply = json.loads(reply)
            assert reply["ok"] or may_refuse, reply
            return reply

        ask.stored = int(listening[2])
        yield ask


class Script:
    """A rig's script, which outlives servers. It remembers all that was acknowledged."""

    def __init__(self, cells, first_id=1):
        self.cells, self.first_id, self.stimulus = cells, first_id, None
        self.played, self.tests, self.delays_ms = [], {}, []
        self.late = self.special = 0
        self._in_test = False

    def trial(self, ask, wait=lambda: None):
        """One `trial` and one `next`, which are timed together."""
        number = self.first_id + len(self.played)
        if self.cells.run == "test" and not self._in_test and number >= 100 and number % 10 == 0:
            unit = f"u{number // 10 % 8}"
            if test := ask(encode(op="start_test", units=[unit]), may_refuse=True).get("test"):
                self.tests[test["number"]] = test["reference"], tuple(match["stimulus"] for match in test["matches"])
        self.stimulus = self.stimulus or self.cells.meet(ask(NEXT))
        line = self.cells.line(number, self.stimulus)
        wait()
        start = time.perf_counter()
        assert ask(line)["trials"] == number
        self.played.append(self.stimulus)
        self.stimulus = None
        reply = ask(NEXT)
        self.delays_ms.append(1000 * (time.perf_counter() - start))
        self.stimulus, self._in_test = self.cells.meet(reply), " in test " in reply["reason"]
        self.late += "deadline" in reply["reason"]
        self.special += self._in_test or "made" in reply

    def trials(self, ask, count):
        for _ in range(count):
            self.trial(ask)


def kills(folder, count=100, run="list"):
    """Kill the server while a rig sends as fast as it can, and a quarter as often again while it starts.

    Where sounds are made, kills come by turns just after a batch's first file, and just after the batch has joined.
    """
    cells, file, rng = Cells(folder, 100, 32, run), Path(folder) / "day.isor", np.random.default_rng(0)
    script, unanswered, start_s = Script(cells), 0, 1.0
    for kill in range(count + 1):
        if kill % 4 == 2:
            with serve(cells, file):
                time.sleep(rng.uniform(0.3, 1) * start_s)
        began = time.monotonic()
        with serve(cells, file) as server, connected(server) as ask:
            start_s, had = time.monotonic() - began, _made(file, joined=kill % 2)
            assert ask.stored - len(script.played) in (0, bool(script.stimulus)), "an acknowledged trial is missing"
            unanswered += ask.stored - len(script.played)
            script.trials(ask, 1 if kill == count else rng.integers(1, 60))
            if kill == count:
                break
            while run == "new" and _made(file, joined=kill % 2) == had:
                script.trial(ask, lambda: time.sleep(0.03))
            threading.Timer(rng.uniform(0, 0.3 if run == "new" else 0.02), server.kill).start()
            with suppress(ConnectionError):
                script.trials(ask, 10**6)
    return {"Kills": count, **_audit(file, script), "Kills between a commit and its reply": unanswered}


def _made(file, joined):
    if not joined:
        return len(list(file.with_name("day-stimuli").glob("drive-*")))
    return _counted(file, "count(*) FROM stimuli")


def _counted(file, what):
    with closing(sqlite3.connect(file)) as database:
        return database.execute(f"SELECT {what}").fetchone()[0]


def _audit(file, script):
    """A trial is altered if its spikes, its stimulus or that stimulus's parameters or file differ from those played."""
    from isoresponse.acquisition import load

    with closing(sqlite3.connect(file)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        ids = [number for (number,) in database.execute("SELECT id FROM trials ORDER BY position")]
    recording, cells, altered = load(file), script.cells, 0
    stimuli = recording.stimuli
    for number, trial in zip(ids, recording.trials, strict=True):
        stimulus, at = script.played[number - 1], stimuli.index(trial.stimulus)
        back = {name: trial.spikes.times_s[trial.spikes.unit == i].tolist() for i, name in enumerate(trial.units)}
        point = _heard(stimuli.media[at]) if cells.run == "new" else (found := stimuli.point(at)) and [*found.values()]
        sent = json.loads(cells.line(number, stimulus))["spikes"]
        altered += back != sent or trial.stimulus != stimulus or not np.array_equal(point, cells.points[stimulus])
    stored = {number: (plan.reference, tuple(plan.matches)) for number, plan in enumerate(recording.tests, 1)}
    assert script.tests.items() <= stored.items(), "an acknowledged test is missing"
    return {
        "Trials acknowledged": len(script.played),
        "Of tests or new sounds": script.special,
        "Lost": len(set(range(1, len(script.played) + 1)) - set(ids)),
        "Duplicated": len(ids) - len(set(ids)),
        "Altered": altered,
    }


def soak(folder, count=20_000, run="list"):
    """The server's processor time and memory by tenths of the run, and then its round trip beside a young one's."""
    cells, file, block = Cells(folder, 1000, 384, run), Path(folder) / "day.isor", count // 10
    script, rows = Script(cells), []
    with serve(cells, file) as server, connected(server) as ask:
        process = psutil.Process(server.pid)
        for _ in range(10):
            before_s = _processor_s(process)
            script.trials(ask, block)
            spikes = _counted(file, "sum(length(spike_units)) / 2 FROM trials")
            stimuli = _counted(file, "count(*) FROM stimuli")
            rows.append((1000 * (_processor_s(process) - before_s) / block, process.memory_info().rss / 1e6, spikes))
            print("{:6.2f} ms {:7.1f} MB {:11,} spikes".format(*rows[-1]), stimuli, "stimuli", file=sys.stderr)
        (other := Path(folder, "young")).mkdir()
        young = Script(Cells(other, 1000, 384, run))
        with serve(young.cells, other / "day.isor") as second, connected(second) as ask_young:
            young.trials(ask_young, block)
            old_ms, young_ms = _in_turn((script, ask), (young, ask_young))
        server.terminate()
        server.wait()
    with serve(cells, file) as server, connected(server) as ask:
        resume_s = _processor_s(psutil.Process(server.pid))
        assert ask.stored == len(script.played)
    cpu_ms, memory_mb, spikes = np.array(rows).T
    slope, intercept = np.polyfit(spikes, memory_mb, 1)
    return {
        "Stimuli at the end": stimuli,
        "Trials of tests or new sounds": script.special,
        "Processor ms a trial: second tenth, last": f"{cpu_ms[1]:.1f}, {cpu_ms[-1]:.1f}",
        "Round trip over a young loop's": f"{np.median(old_ms) / np.median(young_ms):.2f}",
        "MB at the end": round(memory_mb[-1]),
        "Bytes a spike: memory, file": f"{slope * 1e6:.1f}, {file.stat().st_size / spikes[-1]:.1f}",
        "MB off a straight line": f"{np.abs(memory_mb - slope * spikes - intercept).max():.1f}",
        "Processor s to resume": f"{resume_s:.1f}",
    }


def _in_turn(*sides, count=300, wait=lambda: None):
    """The delays of scripts that take turns, each with its own server, so that all else slows them alike."""
    for _ in range(count):
        for script, ask in sides:
            script.trial(ask, wait)
    return [script.delays_ms[-count:] for script, _ in sides]


def _processor_s(process):
    return sum(process.cpu_times()[:2])


def growth(folder, count=20_000, run="space"):
    """One cell in a space, resumed after 200 trials and after many, each of a new point."""
    from isoresponse.acquisition import Recording, Space, Stimuli, Trial
    from isoresponse.acquisition.journal import write_recording

    scripts = [Script(Cells(folder, trials, 1, "space"), trials + 1) for trials in (200, count)]
    for number, (cells, trials) in enumerate((script.cells, []) for script in scripts):
        cells.points = {name: point.clip(-2, 2).tolist() for name, point in cells.points.items()}
        for name in cells.points:
            spikes = json.loads(cells.line(len(trials), name))["spikes"]
            trials.append(Trial.of_spikes(name, spikes, observed_s=OBSERVED))
        points = {name: dict(zip("abcd", point, strict=True)) for name, point in cells.points.items()}
        stimuli = Stimuli.of_points(Space.read(cells.table), points)
        write_recording(
            Recording(stimuli, ("u0",), trials, settings={"window": WINDOW}), Path(folder, f"{number}.isor")
        )
    with (
        serve(cells, Path(folder, "0.isor")) as first,
        serve(cells, Path(folder, "1.isor")) as second,
        connected(first) as ask_first,
        connected(second) as ask_second,
    ):
        delays_ms = _in_turn(*zip(scripts, (ask_first, ask_second), strict=True), wait=lambda: time.sleep(0.02))
    return {
        f"After {trials:,} trials: median, p99": "{:.1f} ms, {:.1f} ms".format(*np.percentile(own_ms, [50, 99]))
        for trials, own_ms in zip((200, count), delays_ms, strict=True)
    }


def round_trip(folder, count=400, run="list", earlier=200):
    """`trial` plus `next` at 10 a second, with the window joined to the loop."""
    cells, file = Cells(folder, 1000, 384, run), Path(folder) / "day.isor"
    if run == "bare":
        return _delays(_bare(cells, Path(folder), count, earlier)) | dict.fromkeys(_ALSO, "")
    script = Script(cells)
    with serve(cells, file) as server, connected(server) as ask:
        script.trials(ask, earlier)
        with running(file) as window:
            time.sleep(6)
            script.late, script.special, pace = 0, 0, _pace()
            for _ in range(count):
                script.trial(ask, pace)
            assert window.poll() is None, "the window closed"
    return _delays(script.delays_ms[earlier:]) | dict(zip(_ALSO, (script.late, script.special), strict=True))


_ALSO = ("Missed deadlines", "Trials of tests or new sounds")


def _pace(per_s=10):
    due = counted(time.monotonic(), 1 / per_s)
    return lambda: time.sleep(max(0, next(due) - time.monotonic()))


def _delays(delays_ms):
    found = np.percentile(delays_ms, [50, 99, 100])
    return {name: f"{ms:.1f} ms" for name, ms in zip(("Median", "p99", "Longest"), found, strict=True)}


def _bare(cells, folder, count, earlier):
    """`add`, `suggest` and a synced commit in this process."""
    from threadpoolctl import threadpool_limits

    from isoresponse.acquisition import Trial, load_stimuli
    from isoresponse.analysis import Experiment

    experiment, delays_ms = Experiment(load_stimuli(cells.table), window=WINDOW), []
    experiment.warm_up()
    stimulus, wait = experiment.suggest().stimulus, lambda: None
    with closing(sqlite3.connect(folder / "bare.db", isolation_level=None)) as database, threadpool_limits(1):
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE trials (a, b)")
        for number in range(earlier + count):
            trial = Trial.of_spikes(stimulus, json.loads(cells.line(number, stimulus))["spikes"], observed_s=OBSERVED)
            blobs = trial.spikes.times_s.tobytes(), trial.spikes.unit.astype("<u2").tobytes()
            wait = _pace() if number == earlier else wait
            wait()
            start = time.perf_counter()
            database.execute("INSERT INTO trials VALUES (?, ?)", blobs)
            experiment.add(trial)
            stimulus = experiment.suggest().stimulus
            delays_ms.append(1000 * (time.perf_counter() - start))
    return delays_ms[earlier:]


def main():
    measures = {"kills": kills, "soak": soak, "round-trip": round_trip, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--runs", nargs="+", choices=RUNS)
    parser.add_argument("--count", type=int, help="of kills or trials")
    options = parser.parse_args()
    runs = options.runs or {"growth": ["space"], "round-trip": [*RUNS, "bare"]}.get(options.measure, list(RUNS))
    for run in runs:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["ISORESPONSE_HOME"] = os.environ["TMPDIR"] = scratch
            row = measures[options.measure](scratch, *filter(None, [options.count]), run=run)
        if run == runs[0]:
            print("| Run |", " | ".join(row), "|\n|" + "---|" * (len(row) + 1))
        values = (f"{value:,}" if isinstance(value, int) else value for value in row.values())
        print(f"| {RUNS.get(run, 'A list, bare')} |", " | ".join(values), "|", flush=True)


if __name__ == "__main__":
    main()
