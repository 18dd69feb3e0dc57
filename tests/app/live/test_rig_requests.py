"""The rig protocol, against a real loop."""

import gc
import sys
import threading
import time
import tracemalloc
from collections import deque
from contextlib import closing

import pytest
from numpy.testing import assert_allclose

from isoresponse.acquisition import InputError, load
from isoresponse.analysis import Experiment
from isoresponse.app.live import messages as m
from isoresponse.app.live.workers.replica import Replica

FIRST = {"op": "trial", "id": 1, "stimulus": "s3", "spikes": {"u1": [0.012, 0.031], "u2": [0.012]}}


def test_a_trial_is_on_disk_when_it_is_acknowledged(rig):
    assert rig.ask(op="next")["reason"]
    assert rig.ask(**FIRST) == {"ok": True, "trials": 1}
    (trial,) = load(rig.file).trials
    assert (trial.stimulus, trial.units, trial.observed_s) == ("s3", ("u1", "u2"), (0, 0.1))
    assert trial.spikes.times_s.tolist() == [0.012, 0.012, 0.031]
    assert rig.ask(op="status").items() >= {"trials": 1, "next_id": 2, "units": 2}.items()


def test_a_repeat_is_stored_once_and_other_content_is_refused_also_after_a_restart(serving):
    with serving() as rig:
        rig.ask(**FIRST)
        rig.ask(op="trial", id=2, stimulus="s4", spikes={"late": []})
    with serving() as rig:
        assert rig.ask(**FIRST | {"spikes": {"u2": [0.012], "u1": [0.031, 0.012]}}) == {"ok": True, "trials": 2}
        for change in (
            {"stimulus": "s4"},
            {"observed": [0, 1]},
            {"spikes": {"u1": [0.012], "u2": [0.012, 0.031]}},
            {"spikes": FIRST["spikes"] | {"late": []}},
            {"spikes": FIRST["spikes"] | {"unheard-of": []}},
        ):
            assert "already stored" in rig.ask(**FIRST | change)["error"]
        assert rig.ask(**FIRST, run="restarted")["trials"] == 3
        assert [rig.ask(op="status", run=run)["next_id"] for run in ("", "restarted", "new")] == [3, 2, 1]


def test_a_refused_request_changes_nothing(rig):
    rig.ask(**FIRST)
    for request, message in [
        (FIRST | {"id": 2, "stimulus": "nope", "spikes": {"new": []}}, "Unknown stimulus 'nope'"),
        (FIRST | {"id": 2, "observed": [0, 0.05], "spikes": {"new": []}}, "window"),
        (FIRST | {"id": 2, "spikes": {"new": [12, 31, 80]}}, "seconds from the trial's onset"),
        ({"op": "trial", "id": 2, "stimulus": "s1", "values": {"new": 1}}, "spike"),
        ({"op": "played", "id": 2, "stimulus": "nope"}, "Unknown stimulus"),
        ({"op": "played", "id": 1, "stimulus": "s4"}, "already stored"),
        ({"op": "next", "goal": "win"}, "Unknown goal"),
        ({"op": "next", "goal": "iso"}, "reference"),
        ({"op": "next", "units": ["u9"]}, "Unknown unit"),
        ({"op": "next", "allowed": ["s1", "nope"]}, "Unknown stimulus"),
    ]:
        reply = rig.ask(**request)
        assert not reply["ok"] and message in reply["error"] and "retry" not in reply
    recording = load(rig.file)
    assert (len(recording.trials), recording.units, len(recording.log)) == (1, ("u1", "u2"), 2)
    assert rig.experiment().units == ("u1", "u2")


def test_the_rig_gets_what_a_script_would_and_the_log_says_why(rig, play):
    rig.experiment().guide.executor = None  # with fits made aside, the answers would depend on timing too
    played = play(rig, 25)
    recording = load(rig.file)
    script, reasons = Experiment(recording.stimuli, window=(0, 0.1)), []
    for stimulus, trial in zip(played, recording.trials, strict=True):
        suggestion = script.suggest()
        assert (suggestion.stimulus, suggestion.random) == (stimulus, trial.random)
        reasons += [("suggested", stimulus, suggestion.reason), ("played", stimulus, "")]
        script.add(trial)
    assert [(entry.kind, entry.stimulus, entry.text) for entry in recording.log[1:]] == reasons
    assert rig.next(allowed=["s7"]) == "s7"
    assert rig.next(goal="drive", units=["ux"]) == script.suggest("drive", ["ux"]).stimulus


def test_a_resumed_run_has_the_same_model_settings_and_guidance(serving, play):
    with serving(settings={}) as rig:
        play(rig, 20, duration=0.25)
        rig.do(m.Ban(("s0",)))
        rig.do(m.SetGoal("drive", ("ux",)))
        before = rig.experiment().predicted_distances("ux"), rig.next(), rig.loop.status()
    assert before[2].settings["window"] == (0, 0.25)
    with serving(stimuli=None, settings={}) as rig:
        assert_allclose(rig.experiment().predicted_distances("ux"), before[0], atol=1e-9)
        status = rig.loop.status()
        assert (rig.next(), status.settings, status.guidance) == (before[1], before[2].settings, before[2].guidance)


def test_without_a_window_the_first_trials_duration_is_all_that_counts_as_observed(serving):
    with serving(settings={}) as rig:
        assert rig.ask(**FIRST, duration=0.05)["ok"]
        assert rig.ask(op="status")["window"] == [0, 0.05]
        assert load(rig.file).trials[0].observed_s == (0, 0.05)


def test_a_resume_refuses_other_settings_and_changed_stimuli_but_takes_new_ones(serving, table, play):
    with serving() as rig:
        play(rig, 2)
    with (
        pytest.raises(InputError, match=r"--window 0 0.2 conflicts.*has 0 0.1"),
        serving(settings={"window": (0, 0.2)}),
    ):
        pass
    listed = table.read_text()
    table.write_text(listed.replace("s7,2,1", "s7,2,9"))
    with pytest.raises(InputError, match=r"have changed.*: s7\."), serving():
        pass
    table.write_text(listed.replace("s7,2,1\n", "s20,9,9\n"))
    with serving() as rig:
        assert rig.next(allowed=["s20"]) == "s20"
        assert "s7" in rig.loop.status().guidance.banned
        assert len(load(rig.file).stimuli) == 21


def test_a_stuck_model_delays_neither_next_nor_a_trial(rig, play):
    play(rig, 2)
    rig.do(m.SetDeadline(0.01))
    rig.do(m.Ban(("s1",)))
    release = threading.Event()
    rig.loop.run.model.change(lambda _: release.wait())
    try:
        reply = rig.ask(op="next", allowed=["s1", "s2"])
        assert (reply["stimulus"], reply["random"]) == ("s2", True) and "deadline" in reply["reason"]
        assert rig.ask(op="trial", id=3, stimulus="s2", spikes={"ux": []})["trials"] == 3
    finally:
        release.set()
    assert rig.experiment().trials[2].random and load(rig.file).trials[2].random
    assert rig.loop.status().late == 1


def test_failing_guidance_is_reported_and_the_rig_carries_on(rig, monkeypatch):
    def fail(*_, **__):
        raise ZeroDivisionError("planned")

    monkeypatch.setattr(Experiment, "suggest_batch", fail)
    assert rig.ask(op="next")["random"]
    assert "ZeroDivisionError" in rig.notices[0]


def test_a_play_counts_until_its_trial_closes_even_across_a_restart(serving, play):
    with serving() as rig:
        play(rig, 6)
        for _ in range(2):
            assert rig.ask(op="played", id=7, stimulus="s3") == {"ok": True}
    with serving() as rig:
        assert rig.loop.status().guidance.pending == ("s3",)
        assert rig.next() == rig.experiment().suggest(pending=["s3"]).stimulus
        assert "already stored" in rig.ask(**FIRST | {"id": 7, "stimulus": "s4"})["error"]
        assert rig.ask(**FIRST | {"id": 7})["trials"] == 7
        assert rig.ask(op="status")["pending"] == 0
        assert [entry.kind for entry in load(rig.file).log].count("played") == 7


def test_values_can_stand_in_for_spikes(serving):
    with serving(settings={}) as rig:
        rig.ask(op="trial", id=1, stimulus="s1", values={"a": 2.5, "b": None})
        assert rig.ask(op="trial", id=1, stimulus="s1", values={"a": 2.5})["trials"] == 1
        assert not rig.ask(op="trial", id=1, stimulus="s1", values={"a": 2.6})["ok"]
        assert rig.loop.status().last_counts == {"a": 2.5}


def test_several_rigs_sending_the_same_trials_at_once_store_each_once(rig, wire):
    def send(ask):
        replies.extend(ask(**FIRST | {"id": number})["ok"] for number in range(20))

    replies = []
    threads = [threading.Thread(target=send, args=(wire(rig.loop.server.address),)) for _ in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert replies == [True] * 60
    assert len(load(rig.file).trials) == len(rig.experiment().trials) == 20


def test_a_long_run_keeps_only_its_spikes_and_does_no_more_work_for_each_trial(rig, rng):
    def play(first, count):
        steps.clear()
        for number in range(first, first + count):
            spikes = {f"u{unit}": rng.uniform(0, 0.1, 10).tolist() for unit in range(30) if unit != number % 30}
            assert rig.ask(op="trial", id=number, stimulus=f"s{number % 20}", spikes=spikes)["ok"]
        rig.experiment()
        assert not rig.notices
        rig.updates.clear()  # how many statuses there are depends on the time taken
        gc.collect()
        return len(steps) / count, tracemalloc.get_traced_memory()[0]

    steps = deque()
    rig.loop._drift.tick = lambda *_: None  # its 8 bytes for each unit and trial come in bursts
    with rig.loop.run.lock:
        rig.loop.run.journal._database.set_progress_handler(lambda: steps.append(None), 1)
    play(0, 30)
    tracemalloc.start()
    try:
        early_work, early_bytes = play(30, 20)
        play(50, 160)
        late_work, late_bytes = play(210, 20)
    finally:
        tracemalloc.stop()
    assert late_work <= 1.05 * early_work
    assert (late_bytes - early_bytes) / 180 < 290 * 12 + 1500  # 12 bytes a spike, and the trial's own objects


@pytest.mark.parametrize("request_", [{"op": "played"}, {"op": "trial", "values": {"u": 2}}])
@pytest.mark.parametrize("restart", [False, True])
def test_a_second_block_with_the_same_ids_is_refused_whole_and_only_the_last_request_is_a_retry(
    serving, request_, restart
):
    def block(rig, ids=(1, 2, 3)):
        return [rig.ask(**request_, id=number, stimulus=f"s{number}")["ok"] for number in ids]

    with serving(settings={}) as rig:
        assert block(rig, (1, 2, 3, 3)) == [True] * 4
        assert restart or block(rig) == [False] * 3
    with serving(settings={}) as rig:
        assert block(rig, (3, 1, 2, 3)) == [True, False, False, False]


@pytest.mark.parametrize("settings", [{}, {"window": (0, 0.1)}])
@pytest.mark.parametrize(
    "fields",
    [
        {"observed": [-200, 400], "spikes": {"u": [-50, 12, 31]}},
        {"observed": [0, 100], "spikes": {"u": []}},
        {"duration": 1000, "spikes": {"u": [0.01]}},
        {"observed": [-0.2, 0.4], "spikes": {"u": [3, 4.5]}},
    ],
)
def test_milliseconds_are_refused(serving, settings, fields):
    with serving(settings=settings) as rig:
        assert "seconds" in rig.ask(op="trial", id=1, stimulus="s1", **fields)["error"]
        assert rig.ask(op="trial", id=1, stimulus="s1", spikes={"u": [0.01, 3.0]}, observed=[-2, 4])["ok"]


def test_conditions_and_onsets_are_kept_from_trial_or_played_across_a_restart(serving):
    with serving() as rig:
        assert rig.ask(**FIRST, conditions={"laser": "off"}, onset=1000.5)["ok"]
        assert rig.ask(op="played", id=2, stimulus="s3", conditions={"laser": "on"}, onset=1002)["ok"]
    with serving() as rig:
        assert rig.ask(**FIRST, conditions={"laser": "off"}, onset=1000.5)["trials"] == 1
        assert not rig.ask(**FIRST, conditions={"laser": "on"}, onset=1000.5)["ok"]
        assert not rig.ask(**FIRST | {"id": 2}, conditions={"laser": "off"})["ok"]
        assert rig.ask(**FIRST | {"id": 2}, conditions={"dose": 2.0})["ok"]
    trials = load(rig.file).trials
    assert [(t.onset_s, t.conditions) for t in trials] == [
        (1000.5, {"laser": "off"}),
        (1002, {"laser": "on", "dose": "2"}),
    ]
    assert_allclose(trials[1].between(0, 1).times_s, [0.012, 0.012, 0.031])


def test_a_batch_is_what_a_script_would_get_with_each_stimulus_s_parameters(rig, play):
    play(rig, 8)
    reply = rig.ask(op="next", count=4)
    assert [item["stimulus"] for item in reply["batch"]] == [s.stimulus for s in rig.experiment().suggest_batch(4)]
    assert reply.items() >= reply["batch"][0].items()
    y, x = divmod(int(reply["stimulus"][1:]), 5)
    assert reply["parameters"] == {"x": x, "y": y}


def test_status_counts_the_tuned_cells_without_a_window(rig, respond, rng, until):
    assert rig.ask(op="status")["tuned"] is None
    for number, stimulus in enumerate(rng.permutation([f"s{i}" for i in range(20)] * 6).tolist()):
        rig.ask(op="trial", id=number, stimulus=stimulus, spikes={"ux": respond(stimulus)["ux"], "mute": []})
    until(lambda: time.sleep(0.2) or rig.ask(op="status")["scored_trials"] == 120, 600)
    assert rig.ask(op="status")["tuned"] == 1


@pytest.mark.skipif(sys.platform == "win32", reason="Windows moves no open file")
def test_the_user_the_rig_and_the_workers_learn_where_a_moved_file_goes_on(rig, play, until):
    play(rig, 3)
    with closing(Replica(rig.loop.origin)) as replica:
        replica.follow(rig.loop.status())
        rig.file.unlink()
        play(rig, 2)
        assert "day-continued.isor" in until(lambda: rig.notices)[0]
        assert len(replica.follow(rig.loop.status()).trials) == 5
    assert len(load(rig.ask(op="status")["experiment_file"]).trials) == 5


def test_a_note_that_is_sent_again_is_logged_once_also_after_a_restart(serving):
    for ids in ("aab", "bc"):
        with serving() as rig:
            assert all(rig.ask(op="note", text="deeper", id=note_id)["ok"] for note_id in ids)
    assert [entry.text for entry in load(rig.file).log if entry.kind == "note"] == ["deeper"] * 3
