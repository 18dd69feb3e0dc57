"""The cases of `everything.py` that go through `serve`, on loopback. Nothing may be imported once it listens."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from everything_cases import SPIKING, command, imports_in
from everything_inputs import WINDOW
from everything_steps import case, record, step

TRIALS, TURN = 120, 10
GOALS = [{"goal": "map"}, {"goal": "drive"}, {"goal": "boundary"}, {"goal": "iso", "reference": "s0"}]


@contextmanager
def serving(connect, *arguments, lean=True):
    """Yield what `connect` makes of a running server. One that is not `lean` starts workers, which do import."""
    from live import running

    errors, environment = Path("errors"), os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    with ExitStack() as stack:
        with step("start listening"):
            options = {"stderr": stack.enter_context(errors.open("w")), "env": environment}
            server = stack.enter_context(running("serve", *arguments, "--file", "run.isor", "--port", 0, **options))
            link = stack.enter_context(connect(server))
        before = len(imports_in(errors.read_text()))
        yield link
        imported = imports_in(errors.read_text())[before:]
    assert before and not (imported and lean), f"imported during the run: {imported}"


def play(inputs, *arguments):
    """Send trials as fast as they are answered, asking for each goal by turns."""
    import numpy as np
    from live import Cells, connected, encode

    cells, delays_s, late = Cells(".", inputs.shape.stimuli, inputs.shape.units), [], 0
    with serving(connected, *arguments) as ask, step(f"{TRIALS} trials, with the rig's own work") as details:
        start = time.perf_counter()
        stimulus = ask(encode(op="next"))["stimulus"]
        record("the first next", time.perf_counter() - start)
        for number in range(TRIALS):
            line, start = cells.line(number + 1, stimulus), time.perf_counter()
            ask(line)
            reply = ask(encode(op="next", **GOALS[number // TURN % len(GOALS)]))
            delays_s.append(time.perf_counter() - start)
            stimulus, late = reply["stimulus"], late + ("deadline" in reply["reason"])
        details.note = f"{late} deadlines missed"
    record("trial and next: the first", delays_s[0])
    for goal, own_s in zip(GOALS, np.reshape(delays_s, (-1, len(GOALS), TURN)).swapaxes(0, 1), strict=True):
        record(f"trial and next: median for {goal['goal']}", np.median(own_s))
    record("trial and next: longest", max(delays_s), note=f"trial {np.argmax(delays_s) + 1}")


@case("rig/new", "recording", "small", "usual", "units", "stimuli", "pixels")
def new(inputs):
    play(inputs, inputs.tables / "stimuli", "--window", *WINDOW)


@case("rig/no-window", "recording", "usual")
def no_window(inputs):
    play(inputs, inputs.tables / "stimuli")


@case("rig/resume", "recording", *SPIKING)
def resumed(inputs):
    shutil.copyfile(inputs.experiment_file, "run.isor")
    play(inputs)


@contextmanager
def reserved_ports():
    """Yield the first of two consecutive ports, held without listening so that the rehearsal can listen on them."""
    while True:
        with socket.socket() as first, socket.socket() as second:
            for process in (first, second):
                process.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            first.bind(("127.0.0.1", 0))
            with suppress(OSError):
                second.bind(("127.0.0.1", first.getsockname()[1] + 1))
            if second.getsockname()[1]:
                yield first.getsockname()[1]
                return


def rehearse(source):
    @contextmanager
    def port_of(server):
        yield re.search(r"127.0.0.1:(\d+)", server.stdout.readline())[1]

    command("write the simulated stimuli", "rehearse", "--write-stimuli", "stimuli")
    with serving(port_of, "stimuli", "--source", source, "--window", *WINDOW) as port:
        command("rehearse 10 trials, at 2 a second", "rehearse", "--source", source, "--port", port, "--trials", 10)


@case("rig/open-ephys", "", "small")
def open_ephys(inputs):
    with reserved_ports() as wire:
        rehearse(f"open-ephys://127.0.0.1:{wire}")


@case("rig/spikeglx", "", "small")
def spikeglx(inputs):
    with reserved_ports() as wire:
        rehearse(f"spikeglx://127.0.0.1:{wire}")


@case("rig/lsl", "", "small")
def lsl(inputs):
    """LSL multicasts to find its streams, so it runs only in a network namespace that has nothing but loopback."""
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    subprocess.run([*isolated, sys.executable, __file__], check=True)


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    rehearse("lsl")
