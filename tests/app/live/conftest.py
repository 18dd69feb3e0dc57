import json
import socket
import threading
import time
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue

import numpy as np
import pytest

from isoresponse.app.live import messages as m


def wait_until(condition, seconds=120):
    """The first true value of `condition`. The limit only ends a hang."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.005)
    return value


@pytest.fixture
def until():
    return wait_until


class Wire:
    """A bare connection to a server of the test's own."""

    def __init__(self, address):
        self.link = socket.create_connection(address, 120)
        self.lines = self.link.makefile("rb")

    def __call__(self, line=None, **request):
        self.link.sendall(json.dumps(request).encode() + b"\n" if line is None else line)
        return json.loads(self.lines.readline())

    def close(self):
        self.lines.close()
        self.link.close()


@pytest.fixture
def wire():
    with ExitStack() as stack:

        def connect(address):
            stack.callback((connection := Wire(address)).close)
            return connection

        yield connect


@pytest.fixture
def table(tmp_path):
    """Twenty stimuli, s0 to s19, with two parameters."""
    path = tmp_path / "stimuli.csv"
    path.write_text("stimulus,x,y\n" + "".join(f"s{i},{i % 5},{i // 5}\n" for i in range(20)))
    return path


@pytest.fixture
def respond():
    """The spikes of a cell tuned to x and one tuned to y, from 0.1 s before onset to 0.3 s after."""
    rng = np.random.default_rng(1)

    def spikes(stimulus):
        y, x = divmod(int(stimulus[1:]), 5)
        driven = {"ux": rng.uniform(0.01, 0.05, rng.poisson(3 * x)), "uy": rng.uniform(0.1, 0.2, rng.poisson(3 * y))}
        return {unit: [*times.tolist(), *rng.uniform(-0.1, 0.3, 2).tolist()] for unit, times in driven.items()}

    return spikes


class Served:
    """A loop on a thread of this process, with a rig connected."""

    def __init__(self, loop, updates, inbox, ask):
        self.loop, self.updates, self.inbox, self.ask = loop, updates, inbox, ask
        self.file = loop.run.journal.path

    @property
    def notices(self):
        return [update.text for update in self.updates if isinstance(update, m.Notice)]

    def do(self, command, done=None):
        told = len(self.notices)
        self.loop.handle(command)
        if done:
            wait_until(lambda: done(self.loop.status()) or len(self.notices) > told)
            assert self.notices[told:] == []

    def next(self, **fields):
        return self.ask(op="next", **fields)["stimulus"]

    def experiment(self):
        return self.loop.run.model.ask(lambda experiment: experiment)


@pytest.fixture
def serving(table, tmp_path, wire):
    from isoresponse.app.live.loop.startup import open_loop

    @contextmanager
    def serve(start=None, **options):
        defaults = {"stimuli": table, "file": tmp_path / "day.isor", "port": 0, "deadline_s": 60}
        updates, inbox = [], SimpleQueue()
        start = start or m.StartRig(**defaults | {"settings": {"window": (0, 0.1)}} | options)
        with open_loop(start, updates.append) as loop:
            thread = threading.Thread(target=loop.serve, args=(inbox,))
            thread.start()
            try:
                yield Served(loop, updates, inbox, loop.server and wire(loop.server.address))
            finally:
                inbox.put(m.Stop())
                thread.join()
        assert not [
            update.details for update in updates if getattr(update, "details", "") and "planned" not in update.text
        ]

    return serve


@pytest.fixture
def rig(serving):
    with serving() as served:
        yield served


@pytest.fixture
def play(respond):
    """Play guided trials as a rig would, and return their stimuli."""

    def trials(served, count, **fields):
        played = []
        for _ in range(count):
            played.append(stimulus := served.next())
            request = {"id": served.loop.run.highest_id + 1, "observed": [-0.1, 0.3]} | fields
            assert served.ask(op="trial", stimulus=stimulus, spikes=respond(stimulus), **request)["ok"]
        return played

    return trials
