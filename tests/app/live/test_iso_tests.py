"""Iso-response tests in the live loop. The cell `ux` follows only x, so s4, s9, s14 and s19 are alike to it."""

import numpy as np
import pytest

from isoresponse.acquisition import load
from isoresponse.analysis import Budget, Experiment
from isoresponse.app.cli import main
from isoresponse.app.live import messages as m
from isoresponse.assets.clients.isoresponse_rig import Rig, RigError


def serve_test(served, play, most=400):
    while (test := served.ask(op="status")["test"])["outcome"] == "running" and (most := most - 1):
        play(served, 1)
    return test


def test_a_test_survives_a_restart_and_gives_the_goal_back(serving, play, until):
    with serving(goal="drive") as served, Rig(*served.loop.server.address) as client:
        assert client.status()["test"] is None
        with pytest.raises(RigError, match="ux"):
            client.start_test(["ux"])
        served.do(m.SetGoal("map"))
        play(served, 60)
        served.do(m.SetGoal("drive"))
        started = client.start_test(["ux"], "s4", ["s14", "s19"])
        assert (started["outcome"], started["trials"], started["matches"][0]["high"]) == ("running", 0, None)
        assert client.start_test(["ux"], "s4", ["s14", "s19"]) == started  # as after a broken connection
        assert set(play(served, 10)) == {"s4", "s14", "s19", *started["controls"]}
    with serving() as served:
        assert served.ask(op="status")["test"]["trials"] == 8
        served.do(m.ChangeSettings({"window": (0, 0.2)}), lambda status: status.settings["window"] == (0, 0.2))
        ended = serve_test(served, play)
        assert (ended["outcome"], ended["number"]) == ("confirmed", 1)
        until(lambda: served.ask(op="status")["goal"] == "drive")
        assert any("Test 1: confirmed" in text for text in served.notices)
    (stored,) = Experiment.of(load(served.file)).tests
    assert (stored.outcome, stored.trials) == ("confirmed", ended["trials"])


def test_a_planned_test_starts_once_and_can_be_stopped(serving, play, until):
    planned = m.PlannedTest(("ux",), "s4", 40)
    with serving(test=planned) as served:
        play(served, 39)
        assert served.ask(op="status")["test"] is None
        play(served, 1)
        assert until(lambda: served.ask(op="status")["test"])["reference"] == "s4"
        assert served.ask(op="stop_test")["test"]["outcome"] == "undecided"
        assert served.ask(op="status")["goal"] == "map"
    with serving(test=planned) as served:
        play(served, 3)
        assert served.ask(op="status")["test"]["number"] == 1


def test_a_test_in_a_space_stores_its_new_points(serving, tmp_path):
    (space := tmp_path / "space.csv").write_text("parameter,low,high,scale\nx,0,1,linear\ny,0,1,linear\n")
    rng = np.random.default_rng(0)
    with serving(stimuli=space, settings={}) as served, Rig(*served.loop.server.address) as client:

        def play():
            stimulus = client.next()
            rate = 2 + 30 * (client.parameters["x"] < 0.5) if client.parameters else 2
            client.trial(stimulus, values={"u": rng.poisson(rate)})

        for _ in range(60):
            play()
        client.start_test(["u"])
        while (test := client.status()["test"])["outcome"] == "running":
            play()
    (stored,) = Experiment.of(load(served.file)).tests
    assert (stored.outcome, stored.trials) == (test["outcome"], test["trials"])
    assert stored.trials >= 30


@pytest.mark.parametrize(
    ("fields", "message"),
    [({}, '"units"'), ({"units": "ux", "matches": 1.5}, "whole number"), ({"units": "ux", "margin": "half"}, "margin")],
)
def test_a_bad_request_starts_nothing(rig, fields, message):
    assert message in rig.ask(op="start_test", **fields)["error"]
    assert rig.ask(op="status")["test"] is None


@pytest.mark.parametrize(
    ("asked", "sent", "said"),
    [
        ({}, {"conditions": {"drug": "muscimol"}}, "only those with drug none"),
        ({}, {"spikes": {"uy": [], "ux": None}}, "miss one of its cells"),
        ({"goal": "map", "allowed": ["s0", "s1"]}, {}, "not being played"),
    ],
)
def test_a_test_that_gets_no_further_says_why(rig, play, respond, asked, sent, said):
    play(rig, 40)
    assert rig.ask(op="start_test", units="ux", reference="s4", matches=["s14"], controls=["s10"])["test"]["why"] == ""
    for number in range(41, 81):
        trial = {"stimulus": (stimulus := rig.next(**asked)), "spikes": respond(stimulus), "observed": [-0.1, 0.3]}
        assert (reply := rig.ask(op="trial", id=number, **trial | sent))["ok"], reply
    test = rig.ask(op="status")["test"]
    assert (test["outcome"], test["trials"]) == ("running", 0) and said in test["why"]
    assert sum(said in text for text in rig.notices) == 1
    play(rig, 3)
    assert rig.ask(op="status")["test"].items() >= {"trials": 3, "why": ""}.items()


def test_a_run_that_ends_when_its_cells_are_done_waits_for_its_test(serving, play, until):
    with serving(budget=Budget(when_done=True), test=m.PlannedTest(("ux",), "s4", 40)) as served:
        served.loop._scores.verdicts = lambda: {"ux": "done", "uy": "done"}
        play(served, 40)
        until(lambda: served.ask(op="status")["test"])
        play(served, 6)
        served.ask(op="stop_test")
        assert served.ask(op="next")["finished"]


def test_a_test_that_would_begin_after_the_last_trial_is_refused(table, tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(
            [
                "serve",
                str(table),
                "--file",
                str(tmp_path / "day.isor"),
                "--port",
                "0",
                "--test",
                "ux",
                "--trials",
                "200",
            ]
        )
    assert "earlier --test-after" in capsys.readouterr().err
