"""How a case of `everything.py` is declared, and how its steps are timed."""

import json
import os
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import psutil


class Case(NamedTuple):
    function: Callable
    needs: str
    """The kind of input, which is made beforehand and in another process."""
    sizes: tuple[str, ...]


CASES = {}


def case(name, needs, *sizes):
    """Declare a function of `Inputs` as a case."""
    return lambda function: CASES.setdefault(name, Case(function, needs, sizes)).function


def extra():
    """Whether to time the steps that no table of the manual shows."""
    return not os.environ.get("TABLES_ONLY")


def family(pid):
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


class Tally:
    """The processor time of a family of processes, including members that have ended."""

    def __init__(self):
        self._last_seen_s, self._total_s = {}, 0.0

    def total_s(self, processes, ended_s=0.0):
        """A parent that waits for a child inherits its time. Any other child counts as it was last seen."""
        for process in processes:
            with suppress(psutil.Error):
                times = process.cpu_times()
                self._last_seen_s[process.pid] = sum(times[:2])
                ended_s += sum(times[:4])
        self._total_s = max(self._total_s, ended_s, sum(self._last_seen_s.values()))
        return self._total_s


_children = Tally()


def _others_s():
    parent, *others = family(os.getpid())
    return _children.total_s(others, sum(parent.cpu_times()[2:4]))


def record(name, wall_s, cpu_s=float("nan"), note=""):
    with Path("steps.jsonl").open("a") as file:
        print(json.dumps({"name": name, "wall_s": wall_s, "cpu_s": cpu_s, "note": note}), file=file)


@contextmanager
def step(name):
    """Time a block by the clock, and by the processor with all child processes. Set `.note` to add a remark."""
    details, others_s = SimpleNamespace(note=""), _others_s()
    wall_s, own_s = time.perf_counter(), time.process_time()
    yield details
    wall_s, own_s = time.perf_counter() - wall_s, time.process_time() - own_s
    record(name, wall_s, own_s + _others_s() - others_s, details.note)


def timed(name, function, *arguments, **keywords):
    with step(name):
        return function(*arguments, **keywords)
