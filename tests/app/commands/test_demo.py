import pandas as pd

from isoresponse.acquisition import load
from isoresponse.acquisition.simulated import SimulatedRig
from isoresponse.app import window
from isoresponse.app.live import messages as m
from isoresponse.app.live.loop.startup import play_through
from isoresponse.app.window import display_check


def test_the_closed_loop_is_repeatable_and_its_file_holds_the_same_run(tmp_path):
    experiment = play_through(m.StartDemo(trials=20, file=tmp_path / "demo.isor"))
    played = [trial.stimulus for trial in experiment.trials]
    assert len(played) == 20 and experiment.units == SimulatedRig().units
    assert [trial.stimulus for trial in play_through(m.StartDemo(trials=20)).trials] == played
    assert [entry.stimulus for entry in experiment.log if entry.kind == "suggested"] == played
    assert load(tmp_path / "demo.isor").log == experiment.log


def test_with_no_display_it_says_so_and_writes_a_report(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(display_check, "check", lambda: "There is no display.")
    status, output, _ = cli("demo", "--trials", 12)
    assert status == 0 and "no display" in output and "headless" in output
    assert (tmp_path / "isoresponse-demo" / "report.html").is_file()
    assert pd.read_csv(tmp_path / "isoresponse-demo" / "cells.csv").trials.tolist() == [12] * 12


def test_with_a_display_it_opens_the_window(cli, monkeypatch):
    launched = []
    monkeypatch.setattr(window, "launch", lambda **options: launched.append(options["start"]))
    assert cli("demo", "--trials", 7)[0] == 0
    assert launched == [m.StartDemo(trials=7)]


def test_it_never_writes_over_a_file(cli, tmp_path):
    (file := tmp_path / "day1.isor").write_text("a day's work")
    status, _, errors = cli("demo", "--headless", "--file", file, "--out", tmp_path / "report")
    assert status == 2 and "exists already" in errors and file.read_text() == "a day's work"
