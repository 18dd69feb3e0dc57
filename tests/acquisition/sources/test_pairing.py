import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from isoresponse.acquisition.sources.base import Play, TrialKey

sim = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "pairing.py")))
Habits = sim.Habits
BACK_TO_BACK = Habits("play wait played", asks=False, latency_s=0.01)


@pytest.fixture
def rig(rng):
    return sim.Rig(rng)


def without_trial(rig):
    assert not rig.tally().keys() - {"stored", "held", "lost"}
    return {key.id for key, outcome in rig.outcomes.items() if not outcome.trial}


def test_generated_runs_mislabel_nothing_report_everything_and_lose_nothing_without_a_fault():
    for seed in range(200):
        faulty, habits, rig = sim.generated(seed)
        counts = rig.tally()
        assert counts["mislabelled"] == counts["unreported"] == 0, (seed, habits)
        assert faulty or counts["stored"] == len(rig.onsets_s), (seed, habits)


@pytest.mark.parametrize("order", sim.ORDERS)
@pytest.mark.parametrize("latency_s", [0.001, 0.03, 0.12])
@pytest.mark.parametrize("paced", [False, True])
def test_a_script_that_asks_next_is_understood_while_it_runs(rig, order, latency_s, paced):
    rig.script(
        Habits(order, latency_s=latency_s, duration_s=(0.6, 0.6), gap_s=(0.3 * paced,) * 2, paced=paced), 14, lose={9}
    )
    assert rig.decided_after[TrialKey("r", 0)] <= 6 and rig.outcomes[TrialKey("r", 0)].trial
    rig.stop()
    assert without_trial(rig) == {9}


def test_a_late_sound_is_held_back_with_advice_until_the_script_pauses(rig):
    rig.script(Habits("wait play played", latency_s=0.3, duration_s=(0.8, 0.8), paced=True), 14)
    assert rig.tally()["held"] >= 12 and not rig.tally()["stored"]
    assert "0.30 s after" in (advice := rig.outcomes[TrialKey("r", 0)].problem) and '"timing"' in advice
    assert len(rig.kept_edges_s) == 13
    rig.wait(7)
    assert rig.tally() == {"stored": 14}


def test_two_readings_that_fit_for_good_label_nothing_until_the_user_says(rig):
    rig.script(BACK_TO_BACK, 14, lose={0})
    rig.wait(20)
    assert rig.tally() == {"held": 14}
    rig.source.declare("end")
    rig.wait(1)
    assert without_trial(rig) == {0}


def test_a_loop_that_stops_in_the_middle_of_a_stimulus_takes_its_edge_for_no_evidence(rig):
    rig.script(BACK_TO_BACK, 14, lose={0})
    rig.source.put(rig.now_s + 0.01, "edge")
    rig.stop(after_s=0.3)
    assert rig.tally() == {"held": 14}


@pytest.mark.parametrize("habits", [BACK_TO_BACK, Habits(asks=False), Habits(asks=False, latency_s=0.3)])
def test_a_declared_timing_leaves_a_lost_first_edge_its_one_trial(rig, habits):
    rig.script(habits._replace(declares=True), 10, lose={0})
    assert rig.tally()["stored"] >= 7
    rig.stop()
    assert without_trial(rig) == {0}


def test_the_scripts_own_onsets_settle_an_irregular_run(rig):
    rig.script(BACK_TO_BACK._replace(duration_s=(0.3, 1.5), clocked=True), 14, lose={0})
    assert rig.tally()["stored"] >= 11
    rig.stop()
    assert without_trial(rig) == {0}


@pytest.mark.parametrize("latency_s", [0.002, 0.12, 0.25])
def test_ten_a_second_even_behind_a_slower_sound_card(rig, latency_s):
    rig.script(Habits(asks=False, latency_s=latency_s, duration_s=(0.1, 0.1), declares=True), 60)
    rig.stop()
    assert rig.tally() == {"stored": 60}


def test_a_stray_edge_costs_nothing_and_cannot_stand_in_for_a_lost_one(rig):
    for trial in (4, 8):
        rig.stray(rig.now_s + trial + 0.15)
    rig.script(Habits(asks=False, duration_s=(1, 1), declares=True), 14, lose={8})
    rig.stop()
    assert without_trial(rig) == {8}


def test_a_line_that_also_rises_at_the_end_labels_nothing(rig):
    for trial in range(12):
        rig.stray(rig.now_s + trial + 0.11)
    rig.script(Habits(asks=False, duration_s=(1, 1), declares=True, jitter_s=0), 12)
    rig.stop()
    assert without_trial(rig) == set(range(12))


def test_a_script_whose_timing_changes_is_weighed_afresh(rig):
    rig.script(Habits(duration_s=(1, 1), declares=True), 10)
    for number in range(10, 20):
        rig.source.played(Play(key := TrialKey("r", number), "s0", rig.now_s, "start"))
        rig.onsets_s[key] = rig.now_s + 0.6
        rig.source.put(rig.now_s + 0.6, "edge")
        rig.source.put(rig.now_s + 0.61, "spike")
        rig.wait(1)
    rig.stop()
    assert rig.tally() == {"stored": 20}


def test_a_long_run_keeps_little(rig):
    rig.script(Habits(), 300, stray_share=0.2)
    assert len(rig.source._onsets) < 50 and len(rig.source._pairing.undecided()) < 60


@pytest.mark.parametrize("seed", [31970, 37587])
def test_long_stimuli_that_follow_at_once_are_no_odd_script_where_edges_are_lost(seed):
    assert not sim.generated(seed)[2].tally()["mislabelled"]


def test_an_edge_on_the_scripts_timer_is_kept_however_late_it_is_announced():
    assert sim.generated(39576)[2].tally() == {"stored": 7}


def test_the_edges_of_a_later_script_whose_plays_are_refused_hold_nothing_back(rig):
    rig.script(Habits("play played wait", asks=False, duration_s=(0.45, 0.45)), 8)
    for number in range(8):
        rig.stray(rig.now_s + 1 + 0.45 * number)
    rig.stop()
    assert rig.tally() == {"stored": 8}
