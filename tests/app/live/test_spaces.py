"""A space at the rig, and runs that stop by themselves."""

import threading
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

from isoresponse.acquisition import InputError, export, load
from isoresponse.acquisition.journal import JournalReader
from isoresponse.acquisition.ready_made import BUILT_IN
from isoresponse.acquisition.space_files import write_space
from isoresponse.analysis import Budget, Experiment
from isoresponse.analysis.snapshot import CellScores
from isoresponse.app.live import messages as m
from isoresponse.app.live.steering import last_level
from isoresponse.app.live.workers.replica import Replica
from isoresponse.assets.clients.isoresponse_rig import Rig

RANGES = (
    "parameter,low,high,scale,step,levels,exclude\nhz,500,32000,log,,,hz > 16000 and db > 60\n"
    "db,20,80,linear,5,,\near,,,,,left|right,\n"
)


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "space.csv").write_text(RANGES)
    return path


def spikes_for(values, rng):
    driven = values and 12 * np.exp(-0.5 * np.log2(values["hz"] / 4000) ** 2) * values["db"] / 80
    return {"u1": sorted(rng.uniform(0, 0.1, rng.poisson(0.5 + (driven or 0))).tolist())}


def play(served, count, **fields):
    """The parameters that were handed out, by id."""
    rng, handed = np.random.default_rng(served.loop.run.trials), {}
    for _ in range(count):
        reply = served.ask(op="next", **fields)
        assert handed.setdefault(reply["stimulus"], reply["parameters"]) == reply["parameters"]
        trial = {"stimulus": reply["stimulus"], "spikes": spikes_for(reply["parameters"], rng), "observed": [-0.1, 0.3]}
        assert served.ask(op="trial", id=served.loop.run.highest_id + 1, **trial)["ok"]
    return handed


def test_a_space_is_served_resumed_refitted_and_exported_with_every_point_as_handed_out(serving, tmp_path):
    with serving() as served:
        handed = play(served, 40)
        unplayed = served.ask(op="next")
        assert served.ask(op="next") == unplayed
        with JournalReader(served.file) as reader:
            assert reader.stimuli().points()[unplayed["stimulus"]] == unplayed["parameters"]
    with serving() as served:
        replica = Replica(served.loop.origin)
        replica.follow(before := served.loop.status())
        served.do(m.ChangeSettings({"window": (0, 0.08)}))
        later = play(served, 40)
        served.do(m.AddNote("wait"), lambda status: status.settings["window"] == (0, 0.08))
        assert served.loop.status().stimuli_version == before.stimuli_version
        assert replica.follow(served.loop.status()).stimuli.points() == served.experiment().stimuli.points()
        replica.close()
    assert all(handed[name] == later[name] for name in handed.keys() & later.keys())
    export(load(served.file), tmp_path / "tables")
    for recording in (load(served.file), load(tmp_path / "tables")):
        assert (handed | later).items() <= recording.stimuli.points().items()
        played = [trial.stimulus for trial in recording.trials]
        assert played.count("blank") == 4 and len(set(played)) <= 72
        near, far = Experiment.of(recording).predict("u1", {"hz": [4000, 500], "db": 70, "ear": "left"})
        assert near > 3 * far
    for values in filter(None, (handed | later).values()):
        assert 500 <= values["hz"] <= 32000 and values["db"] in range(20, 85, 5) and values["ear"] in ("left", "right")
        assert values["hz"] <= 16000 or values["db"] <= 60


def test_a_late_model_gives_new_random_points_whose_ids_are_never_used_twice(serving):
    with serving(deadline_s=0.001) as served:
        served.loop.run.model.change(lambda _: time.sleep(0.3))
        replies = [*served.ask(op="next", count=5)["batch"], served.ask(op="next")]
        assert all(reply["random"] for reply in replies) and len({reply["stimulus"] for reply in replies}) == 6
        handed = {reply["stimulus"]: reply["parameters"] for reply in replies} | play(served, 15)
        assert served.ask(op="trial", id=99, stimulus=replies[3]["stimulus"], spikes={"u1": []})["ok"]
        assert handed.items() <= served.experiment().stimuli.points().items()


def test_next_does_not_wait_for_a_fit(rig):
    rig.loop.run.model.experiment.guide.executor.submit((release := threading.Event()).wait, 60)
    try:
        assert len(play(rig, 40)) > 25 and rig.loop.run.late == 0
    finally:
        release.set()


def test_other_ranges_a_list_and_ttl_codes_are_refused(serving, table, tmp_path):
    with serving():
        pass
    table.write_text(RANGES.replace("32000", "20000"))
    (listed := tmp_path / "list.csv").write_text("stimulus,hz\na,1\nb,2\n")
    for options, words in (
        ({}, "has changed.*hz"),
        ({"stimuli": listed}, "started with a space"),
        ({"file": tmp_path / "new.isor", "source": "open-ephys?codes=1-8"}, "TTL codes"),
    ):
        with pytest.raises(InputError, match=words), serving(**options):
            pass


def test_a_ready_made_space_hands_out_the_file_of_its_parameters(serving, table):
    write_space(BUILT_IN["tone"].space, table)
    with serving(settings={"blank_share": 0.5}) as served:
        for reply in served.ask(op="next", count=6)["batch"]:
            samples, rate_hz = soundfile.read(reply["file"])
            assert Path(reply["file"]).parent == served.file.with_name("day-stimuli")
            if reply["parameters"]:
                peak_hz = np.abs(np.fft.rfft(samples)).argmax() * rate_hz / len(samples)
                assert peak_hz == pytest.approx(reply["parameters"]["hz"], abs=6)
            else:
                assert reply["stimulus"] == "blank" and not samples.any()


def test_a_level_is_for_boundary_and_is_kept(serving):
    with serving(goal="boundary", level=40.0, in_turn=True) as served:
        play(served, 3, level=20)
        assert "is for the goal 'boundary'" in served.ask(op="next", goal="map", level=20)["error"]
        assert served.ask(op="next", goal="map")["ok"]
    assert last_level(load(served.file).log) == 20
    with serving() as served:
        assert (served.loop.status().guidance.level, served.loop.status().guidance.in_turn) == (40.0, True)


def test_a_budget_of_trials_ends_the_script_outlasts_a_restart_and_is_lifted_by_carrying_on(serving):
    with serving(budget=Budget(trials=7)) as served:
        with Rig(*served.loop.server.address) as client:
            for _ in range(20):
                client.trial(client.next(), {"u1": [0.01]})
        assert served.loop.status().trials == 7 and served.loop.status().paused
    with serving() as served:
        assert served.ask(op="next")["finished"] and "7 trials" in served.ask(op="status")["finished"]
        served.do(m.Pause(False))
        assert served.ask(op="next")["ok"]


def test_a_batch_ends_at_the_budget_and_a_unit_keeps_its_first_spelling(serving):
    with serving(budget=Budget(trials=7)) as served:
        for first, unit, expected in ((0, "2", 5), (5, "2.0", 2)):
            batch = served.ask(op="next", count=5)["batch"]
            assert len(batch) == expected
            for number, reply in enumerate(batch, first):
                spikes = {unit: [0.01], "2.1": [], "2.10": []}
                assert served.ask(op="trial", id=number, stimulus=reply["stimulus"], spikes=spikes)["ok"]
        assert served.ask(op="next", count=5)["finished"]
        assert tuple(served.loop.run.journal.units) == ("2", "2.1", "2.10")


def test_minutes_count_from_the_first_stimulus(serving, until):
    with serving(budget=Budget(minutes=0.002)) as served:
        time.sleep(0.2)
        assert served.ask(op="next")["ok"]
        assert "minutes" in until(lambda: served.ask(op="next").get("error"))


def test_a_run_ends_when_the_chosen_cells_are_done_whatever_the_others_need(serving):
    def score(provisional=False, **verdicts):
        cells = tuple(CellScores(unit, 9, 9, verdict=verdict) for unit, verdict in verdicts.items())
        served.loop._scores._hear(m.Scores(cells, 1, provisional))
        return served.ask(op="status")

    with serving(budget=Budget(when_done=True)) as served:
        served.ask(op="trial", id=1, stimulus=served.next(), spikes={"a": [0.01], "b": [], "c": []})
        verdicts = {"a": "done", "b": "no better than chance", "c": "still improving"}
        assert score(**verdicts).items() >= {"finished": None, "tuned": 2, "done": 1}.items()
        assert score(True, **verdicts | {"c": "done"})["finished"] is None
        score(**verdicts)
        served.do(m.SetGoal("map", ("a", "b")))
        assert "No chosen cell needs more" in served.ask(op="next")["error"]


def test_a_run_waits_neither_for_a_cell_that_is_gone_nor_for_one_that_no_trials_would_predict(serving, until):
    cells = CellScores("gone", 12, 9), CellScores("odd", 70, 9, "selective, not predicted", trials_needed=0)
    with serving(budget=Budget(when_done=True)) as served:
        served.loop._scores.follow = lambda *_: None
        served.loop._scores._hear(m.Scores(cells, 1, False))
        for number in range(62):
            spikes = {"odd": [0.01]} | ({"gone": [0.01]} if number < 12 else {})
            assert served.ask(op="trial", id=number, stimulus=served.next(), spikes=spikes)["ok"]
        assert "Done: 1" in until(lambda: served.ask(op="status")["finished"])
        assert served.ask(op="status")["done"] == 1
