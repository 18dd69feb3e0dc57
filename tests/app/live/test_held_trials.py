"""Plays whose edges are in doubt, from the wire to the experiment file and out again."""

import runpy
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from isoresponse.acquisition import load, sources
from isoresponse.app.live import messages as m
from isoresponse.app.live.loop.startup import open_loop
from isoresponse.app.live.rig_server import protocol

Wire = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "pairing.py"))["Wire"]


@pytest.fixture
def back_to_back(table, tmp_path, monkeypatch, wire):
    """A script that announces each stimulus as it ends and starts the next at once. Its first edge is lost."""
    clock = SimpleNamespace(now_s=100.0)
    source = Wire(lambda: clock.now_s)
    monkeypatch.setattr(sources, "open_source", lambda spec, stimuli: source)
    monkeypatch.setattr(protocol, "steady_time", lambda: clock.now_s)

    @contextmanager
    def run(**fields):
        def wait(seconds):
            for _ in range(round(seconds * 10)):
                clock.now_s += 0.1
                loop.tick()

        start = m.StartRig(table, tmp_path / "day.isor", 0, source="lsl", settings={"window": (0, 0.1)})
        with open_loop(start, lambda update: None) as loop:
            ask = wire(loop.server.address)
            wait(1)
            for number in range(12):
                if number:
                    source.put(clock.now_s + 0.01, "edge")
                for spike in range(number):
                    source.put(clock.now_s + 0.02 + spike / 1000, "spike")
                wait(0.5)
                reply = ask(op="played", id=number, stimulus=f"s{number}", conditions={"odd": number % 2}, **fields)
            wait(8)
            yield SimpleNamespace(loop=loop, ask=ask, wait=wait, reply=reply, file=start.file)

    return run


def labels(file):
    return [(t.stimulus, t.conditions["odd"], len(t.between(0, 0.1).times_s)) for t in load(file).trials]


RIGHT = [(f"s{number}", str(number % 2), number) for number in range(1, 12)]


def test_the_rig_is_told_at_once_and_the_user_can_settle_it(back_to_back):
    with back_to_back() as run:
        assert '"timing"' in run.reply["warning"]
        assert run.ask(op="status").items() >= {"trials": 0, "lost": 12, "held": 12, "pending": 0}.items()
        run.loop.handle(m.SetTiming("end"))
        run.wait(0.1)
        status = run.ask(op="status")
        assert (status["trials"], status["lost"], status["held"], "warning" in status) == (11, 1, 0, False)
    assert labels(run.file) == RIGHT and not load(run.file).remarks


def test_held_plays_outlast_the_loop_and_are_settled_in_a_copy(back_to_back, cli, serving):
    with back_to_back() as run:
        pass
    assert "12 plays are held back" in load(run.file).remarks[0]
    with serving(source="rig") as rig:
        assert rig.ask(op="status")["lost"] == 12
    assert "12 held back" in cli("pair", run.file)[1]
    status, said, _ = cli("pair", run.file, "--timing", "end")
    assert status == 0 and "11 stored, with onsets 0.490 s before" in said
    assert labels(run.file.with_name("day-paired.isor")) == RIGHT and labels(run.file) == []
    assert "exists already" in cli("pair", run.file, "--timing", "end")[2]
    assert sorted(path.name for path in run.file.parent.glob("*day*")) == ["day-paired.isor", "day.isor"]


def test_a_wrong_declaration_is_corrected_afterwards_and_exclusions_follow_their_spikes(back_to_back, cli, until):
    with back_to_back(timing="start") as run:
        run.loop.handle(m.Exclude((3,)))
        until(lambda: run.loop.status().excluded_trials)
    assert labels(run.file)[3] == ("s3", "1", 4)
    assert cli("pair", run.file, "--timing", "-0.5", "--out", fixed := run.file.with_name("fixed.isor"))[0] == 0
    assert labels(fixed) == RIGHT
    assert [RIGHT[position] for position in load(fixed).excluded_trials] == [("s4", "0", 4)]
