"""What the user can do to a running loop."""

import threading
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose

from isoresponse.acquisition import InputError, Sound, Stimuli, Trial, load, sources
from isoresponse.acquisition.journal import CannotStore
from isoresponse.acquisition.sources.base import Delivery, Source
from isoresponse.analysis import GOALS, Experiment
from isoresponse.app.live import messages as m
from isoresponse.app.live import steering
from isoresponse.app.live.workers.replica import Replica


def texts(rig, kind):
    return [entry.text for entry in load(rig.file).log if entry.kind == kind]


def assert_same_model(rig, expected):
    for experiment in (rig.experiment(), Experiment.of(load(rig.file))):
        assert_allclose(experiment.predicted_distances("ux"), expected.predicted_distances("ux"), atol=1e-8)


def fitted(rig, window=(0, 0.1), without=()):
    recording = load(rig.file)
    experiment = Experiment(recording.stimuli, window=window, bin_width=0.01)
    for position, trial in enumerate(recording.trials):
        if position not in without:
            experiment.add(trial)
    return experiment


def test_pins_are_played_once_in_order_bans_never_and_a_skip_wears_off(rig, play):
    rig.do(m.Pin(("s9", "s2", "s4")))
    rig.do(m.Ban(("s2", "s0", "s19")))
    assert play(rig, 2) == ["s9", "s4"]
    skipped = rig.next()
    rig.do(m.Skip())
    assert rig.loop.status().guidance == m.GuidanceState(banned=frozenset({"s2", "s0", "s19"}), skipped={skipped})
    assert rig.next(allowed=[skipped]) == skipped  # nothing else would do
    assert not {skipped, "s2", "s0", "s19"} & set(play(rig, m.SKIP_TRIALS))
    assert not rig.loop.status().guidance.skipped
    assert "banned" in rig.ask(op="next", allowed=["s0"])["error"]
    assert texts(rig, "guidance") == ["Pinned: s9, s2, s4.", "Banned: s2, s0, s19.", f"Skipped: {skipped}."]


def test_a_pause_holds_the_rig_but_keeps_its_trial_and_a_step_lets_one_through(rig, play):
    rig.do(m.Pause())
    assert rig.ask(op="next") == {"ok": False, "error": "The loop is paused.", "retry": True}
    assert rig.ask(op="trial", id=1, stimulus="s1", spikes={"ux": []})["ok"]
    rig.do(m.Step())
    assert rig.next() == rig.next()
    play(rig, 1)
    assert not rig.ask(op="next")["ok"]
    rig.do(m.Pause(False))
    play(rig, 2)


def test_a_command_that_cannot_be_obeyed_says_why_and_changes_nothing(rig, play, until):
    play(rig, 3)
    before = rig.loop.status()
    for command, message in [
        (m.Pin(("s1", "nope")), "Unknown stimulus"),
        (m.Ban(tuple(f"s{i}" for i in range(20))), "ban every"),
        (m.SetGoal("iso"), "reference"),
        (m.SetGoal("map", ("nobody",)), "Unknown unit"),
        (m.SetDeadline(float("nan")), "deadline"),
        (m.AddNote("  "), "A note needs"),
        (m.Exclude(trials=(3,)), "no trial 4"),
        (m.Undo(), "nothing to undo"),
        (m.ChangeSettings({"window": (0, 0.5)}), "window"),
        (m.ChangeSettings({"window": "wide"}), "window"),
        (m.ChangeSettings({"colour": 1}), "Unknown setting"),
        (m.AddFeatures("mine", np.eye(3)), "3 rows for 20"),
        (m.UsePopulation(rig.file.with_name("absent")), "does not exist"),
    ]:
        rig.updates.clear()
        rig.do(command)
        assert message in until(lambda: rig.notices)[0]
    assert rig.loop.status() == before


def test_the_window_is_refitted_from_stored_spikes_while_trials_keep_coming(rig, play, monkeypatch, until):
    def slow_build(*arguments, **keywords):
        experiment = build(*arguments, **keywords)
        built.set()
        release.wait()
        return experiment

    build, built, release = Experiment.of, threading.Event(), threading.Event()
    monkeypatch.setattr(Experiment, "of", slow_build)
    play(rig, 15)
    rig.do(m.ChangeSettings({"window": (0.02, 0.25)}))
    try:
        until(built.is_set)
        play(rig, 5)
        assert rig.loop.status().settings["window"] == (0, 0.1)
    finally:
        release.set()
    until(lambda: rig.loop.status().undo == "Set the window to 0.02 to 0.25 s")
    play(rig, 2)
    assert_same_model(rig, fitted(rig, (0.02, 0.25)))
    rig.do(m.Undo(), lambda status: status.redo)
    assert_same_model(rig, fitted(rig))


def test_exclusions_can_be_undone_and_redone_even_after_a_restart(serving, play):
    with serving() as rig:
        play(rig, 20)
        rig.do(m.Exclude(trials=(0, 4, 5, 6)))
        rig.do(m.Exclude(units=("uy",)))
        rig.do(m.Exclude(trials=(6, 7)), lambda status: status.undo == "Exclude trial 8")
        rig.do(m.AddNote("Lost the cell at <b>7</b>"))
        (expected := fitted(rig, without={0, 4, 5, 6, 7})).set_excluded(units=["uy"])
        assert_same_model(rig, expected)
        assert rig.experiment().excluded_units == load(rig.file).excluded_units == {"uy"}
    with serving() as rig:
        rig.do(m.Undo(), lambda status: status.excluded_trials == {0, 4, 5, 6})
        rig.do(m.Undo(), lambda status: status.undo == "Exclude trials 1, 5–7" and not status.excluded_units)
        rig.do(m.Undo(), lambda status: not status.undo)
        assert_same_model(rig, fitted(rig))
        rig.do(m.Redo(), lambda status: status.excluded_trials == {0, 4, 5, 6})
        rig.do(m.Exclude(trials=(0,), excluded=False), lambda status: not status.redo)
        assert_same_model(rig, fitted(rig, without={4, 5, 6}))
        assert texts(rig, "note") == ["Lost the cell at <b>7</b>"]
        assert texts(rig, "exclusion")[-2:] == ["Redone: Exclude trials 1, 5–7.", "Include trial 1."]


def test_stimuli_features_and_a_population_can_be_added_mid_run_and_are_kept(serving, play, rng, tmp_path):
    with serving(file=tmp_path / "earlier.isor") as rig:
        play(rig, 60)
    with serving() as rig:
        play(rig, 8)
        rig.do(m.AddStimuli(Stimuli(("s20",), parameters={"x": np.array([0.0]), "y": np.array([4.0])})))
        rig.do(m.AddFeatures("mine", rng.normal(size=(21, 3))))
        rig.do(m.UsePopulation(tmp_path / "earlier.isor"), lambda status: status.population)
        assert rig.next(allowed=["s20"]) == "s20"
        before = rig.experiment().predicted_distances("ux")
    (tmp_path / "earlier.isor").unlink()
    with serving(stimuli=None) as rig:
        assert rig.loop.status().population == "earlier"
        assert_allclose(rig.experiment().predicted_distances("ux"), before, atol=1e-8)
        rig.do(m.UsePopulation(None), lambda status: not status.population)
        assert list(load(rig.file).stimuli.features) == ["mine"]


def test_a_sound_changed_during_the_run_is_reported_and_stops_a_resume(serving, tmp_path, rng):
    (folder := tmp_path / "sounds").mkdir()
    for name in "abc":
        soundfile.write(folder / f"{name}.wav", rng.uniform(-0.5, 0.5, 1600), 16000)
    with serving(stimuli=folder) as rig:
        soundfile.write(folder / "b.wav", rng.uniform(-0.5, 0.5, 1700), 16000)
        for number, name in enumerate("abb"):
            assert rig.ask(op="trial", id=number, stimulus=name, spikes={"u": []})["ok"]
        assert len(rig.notices) == 1 and "'b' has changed" in rig.notices[0]
    with pytest.raises(InputError, match=r"have changed.*: b\."), serving(stimuli=folder):
        pass


class Moody(Source):
    """Closes each play at the next poll, unless it is down."""

    def __init__(self):
        self.open, self.down = [], False

    def played(self, play):
        trial = Trial.of_spikes(play.stimulus, {"u": [99.0, 99.9, 100.05, 100.25, 103.0], "quiet": []})
        self.open.append(Delivery(play.key, replace(trial, onset_s=100.0)))
        return play

    def poll(self):
        if self.down:
            raise OSError("planned")
        closed, self.open = self.open, []
        return closed


@pytest.fixture
def source(monkeypatch):
    made = Moody()
    monkeypatch.setattr(sources, "open_source", lambda spec, stimuli: made)
    return made


def test_a_source_that_fails_and_returns_does_not_stop_the_loop(serving, source, until):
    with serving(source="lsl") as rig:
        source.down = True
        rig.ask(op="played", id=1, stimulus="s1")
        until(lambda: rig.ask(op="status")["link"] == "lost")
        rig.ask(op="played", id=2, stimulus=rig.next())
        source.open[1] = replace(source.open[1], trial=None, problem="No trigger came.")
        source.down = False
        until(lambda: rig.ask(op="status")["lost"])
        status = rig.loop.status()
        assert (status.link.state, status.trials, status.guidance.pending) == ("live", 1, ())
        assert (status.last_counts, status.last_problem) == ({"u": 3, "quiet": 0}, "No trigger came.")
    (trial,) = load(rig.file).trials
    assert_allclose(trial.between(-9, 9).times_s, [-0.1, 0.05, 0.25])  # the window and its margins


def test_a_source_may_keep_next_back_within_the_deadline(serving, source):
    allowed = []
    source.hold_s = lambda most_s: allowed.append(most_s) or 0.05
    with serving(source="lsl") as rig:
        start = time.monotonic()
        assert rig.next() and time.monotonic() - start >= 0.05
    assert len(allowed) == 1 and 0 < allowed[0] < rig.loop.run.deadline_s


def test_a_sources_trials_wait_out_a_full_disk(serving, source, until):
    with serving(source="lsl") as rig:
        database = rig.loop.run.journal._database
        with rig.loop.run.lock:
            database.execute("PRAGMA max_page_count = 1")
            source.open.append(Delivery(None, Trial.of_spikes("s1", {"u": np.linspace(0, 0.1, 3000)})))
        assert "disk is full" in until(lambda: rig.notices)[0]
        assert rig.ask(op="next")["retry"]
        with rig.loop.run.lock:
            database.execute("PRAGMA max_page_count = 100000")
        until(lambda: rig.ask(op="next")["ok"])
        assert len(load(rig.file).trials[0].spikes.times_s) == 3000


def test_a_first_trial_is_stored_once_though_the_disk_fills_just_after_it(serving, source, until):
    def full(*_, **__):
        del rig.loop.run.journal.save
        raise CannotStore("The disk is full.")

    with serving(source="lsl") as rig:
        with rig.loop.run.lock:
            rig.loop.run.journal.save = full
            source.open += [Delivery(None, Trial.of_spikes(name, {"u": [0.05]})) for name in ("s1", "s2")]
        until(lambda: rig.loop.status().last_stimulus == "s2")
        assert "disk is full" in rig.notices[0]
    assert [trial.stimulus for trial in load(rig.file).trials] == ["s1", "s2"]


def test_a_replay_uses_each_recorded_trial_once_and_then_pauses(serving, play, tmp_path, until):
    with serving() as rig:
        played = play(rig, 12)
    with serving(m.StartReplay(rig.file, file=tmp_path / "again.isor", trials_per_s=1e6)) as replay:
        assert "every recorded trial" in until(lambda: replay.notices)[0]
        assert replay.loop.status().paused
        assert sorted(trial.stimulus for trial in load(replay.file).trials) == sorted(played)
        assert_same_model(replay, fitted(rig))
    excluded = frozenset(range(5)), frozenset()
    with serving(m.StartReplay(rig.file, file=tmp_path / "part.isor", trials_per_s=1e6, excluded=excluded)) as replay:
        until(lambda: replay.notices)
        assert sorted(trial.stimulus for trial in load(replay.file).trials) == sorted(played[5:])
    count = len(load(rig.file).stimuli)
    features = {"mine": list(np.arange(count + 2.0)[:, None])}
    with serving(m.StartReplay(rig.file, file=tmp_path / "mine.isor", paused=True, features=features)) as replay:
        assert np.ravel(load(replay.file).stimuli.features["mine"]).tolist() == list(range(count))


def test_an_opened_experiment_file_keeps_notes_unless_it_is_in_use_or_read_only(serving, play, monkeypatch):
    with serving() as rig:
        play(rig, 3)
        with serving(m.StartOpened(rig.file)) as view:
            assert "will not be saved" in view.notices[0]
            view.do(m.Exclude(trials=(1,)), lambda status: status.excluded_trials)
    with serving(m.StartOpened(rig.file)) as view:
        view.do(m.AddNote("Looked again"))
    assert texts(rig, "note") == ["Looked again"] and not load(rig.file).excluded_trials
    monkeypatch.setattr("isoresponse.app.live.loop.startup.is_writable", lambda path: False)
    with serving(m.StartOpened(rig.file)) as view:
        assert "read-only" in view.notices[0] and view.loop.status().trials == 3


@pytest.mark.parametrize("seed", range(2))
def test_after_any_commands_amid_trials_the_loop_a_worker_and_the_file_agree(rig, play, until, seed):
    def pick(count):
        return int(rng.integers(count))

    rng = np.random.default_rng(seed)
    commands = [
        lambda: m.Exclude((pick(12), pick(30)), excluded=pick(3) > 0),
        lambda: m.Exclude(units=("uy",), excluded=pick(2) > 0),
        lambda: m.ChangeSettings({"window": (pick(5) / 100, (10 + pick(25)) / 100)}),
        lambda: m.AddFeatures("mine", rng.normal(size=(20, 2))),
        lambda: m.SetGoal(str(rng.choice(list(GOALS))), (None, ("ux",), ("uy",))[pick(3)], "s3"),
        lambda: m.Pin((f"s{pick(20)}",)),
        lambda: m.Ban((f"s{pick(20)}",), pick(2) > 0),
        m.Skip,
        m.Undo,
        m.Undo,
        m.Redo,
    ]
    play(rig, 10)
    with closing(Replica(rig.loop.origin)) as replica:
        for _ in range(30):
            rig.do(commands[pick(len(commands))]())
            play(rig, pick(2))
            replica.follow(rig.loop.status())
        rig.do(m.AddFeatures("last", np.eye(20)))
        until(lambda: "last" in rig.experiment().stimuli.features)
        copy = replica.follow(status := rig.loop.status())
    assert_same_model(rig, copy)
    assert rig.next() == steering.suggest(copy, status.guidance, 5)[0].stimulus


def test_the_demo_never_suggests_an_added_stimulus_that_it_cannot_play(serving, rng, until):
    with serving(m.StartDemo(paused=True)) as demo:
        sound = Sound(rng.uniform(-0.5, 0.5, 3200).astype(np.float32), 32000)
        demo.do(m.AddStimuli(Stimuli(("noise",), "sound", (sound,))))
        assert "only its own" in until(lambda: demo.notices)[0]
        demo.do(m.Pin(("noise",)))
        demo.do(m.Step(), lambda status: status.trials or status.lost)
        assert not demo.loop.status().lost


def test_a_lost_cell_is_told_and_logged_once_with_no_window(serving, rng, until, monkeypatch):
    def send(rig, ids, **rates_hz):
        for number in ids:
            spikes = {unit: rng.uniform(-0.2, 0.3, rng.poisson(hz / 2)).tolist() for unit, hz in rates_hz.items()}
            assert rig.ask(op="trial", id=number, stimulus=f"s{number % 4}", spikes=spikes, observed=[-0.2, 0.3])["ok"]

    monkeypatch.setattr("isoresponse.app.live.loop.watches.drift.REST_S", 0.05)
    with serving() as rig:
        send(rig, range(120), u=30, v=30)
        send(rig, range(120, 140), u=30, v=0)
        assert until(lambda: rig.notices)[0].startswith("v may be lost.")
    with serving() as rig:
        assert until(lambda: rig.loop.status().flags)["v"].trial == 120
        rig.do(m.Exclude(tuple(range(120, 140))), lambda status: not status.flags)
        assert not rig.notices
    assert [text[:14] for text in texts(rig, "warning")] == ["v may be lost."]


def test_adding_stimuli_replays_no_trial_in_the_loop_or_a_worker(rig, play, monkeypatch):
    play(rig, 5)
    with closing(Replica(rig.loop.origin)) as replica:
        replica.follow(rig.loop.status())
        rig.loop.run.model.settle()
        monkeypatch.setattr(Experiment, "add", None)
        more = Stimuli(("s20",), parameters={"x": np.array([0.0]), "y": np.array([4.0])})
        rig.do(m.AddStimuli(more), lambda status: status.stimulus_count == 21)
        copy = replica.follow(rig.loop.status())
    assert_allclose(copy.predicted_distances("ux"), rig.experiment().predicted_distances("ux"), atol=1e-8)
    assert copy.stimuli.parameters["y"][20] == 4


@pytest.mark.parametrize("given", [{}, {"window": (0, 0.05)}])
def test_a_default_window_takes_in_a_late_response_and_a_chosen_one_is_only_warned_of(serving, play, until, given):
    with serving(settings=given) as served:
        play(served, 41, duration=0.05)  # the cell tuned to y fires from 0.1 to 0.2 s
        if given:
            until(lambda: any("mostly outside the response window" in notice for notice in served.notices))
        else:
            until(lambda: served.experiment().settings.window[1] > 0.19)
        assert served.experiment().settings.window == pytest.approx(given.get("window", (0, 0.21)), abs=0.025)
