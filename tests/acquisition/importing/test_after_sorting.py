"""A live run's trials on the units that were sorted afterwards."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from isoresponse.acquisition import InputError, NeedsChoices, load
from isoresponse.acquisition.importing.aligning.edge_matching import match_edges
from isoresponse.acquisition.importing.aligning.latency_drift import latency_drift
from isoresponse.acquisition.iso_plans import IsoPlan
from isoresponse.acquisition.journal import LogEntry, write_recording
from isoresponse.acquisition.simulated.day import LATENCY_S, SimulatedDay
from isoresponse.app.cli import main


def stored(live, folder):
    write_recording(live, folder / "live.isor")
    return folder / "live.isor"


def check(recording, day, rows):
    """These trials of the day, each with its own label and its marker spikes within 0.5 ms on both probes."""
    assert [trial.stimulus for trial in recording.trials] == [day.played[row] for row in rows]
    assert np.abs([trial.onset_s for trial in recording.trials] - day.onsets_s[rows]).max() < 0.2
    for trial in recording.trials:
        near = trial.between(LATENCY_S - 5e-4, LATENCY_S + 5e-4)
        assert {"imec0/3", "imec1/3"} <= {recording.units[unit] for unit in near.unit}


def test_a_day_goes_from_the_live_run_to_the_report_of_its_sorted_units(tmp_path):
    day = SimulatedDay.of(96, (30, 40))
    run, live = day.write(tmp_path, catgt=True), day.live_run()
    edges = run / "day_g0_tcat.nidq.xd_1_1_0.txt"
    np.savetxt(edges, np.sort(np.r_[np.delete(np.loadtxt(edges), 10), 500.5]), "%.6f")
    trials = [replace(trial, conditions={"laser": ("off", "on")[row % 2]}) for row, trial in enumerate(live.trials)]
    log = (LogEntry(1.0, 20, "note", "saline"),)
    reference, match, control = live.stimuli.ids[:3]
    plan = IsoPlan(
        ("AP16",), reference, (match,), (control,), 0.5, (0, 0.1), ("counts",), (0, 0, 1), (0, 1, 1), 9, 40, 20
    )
    live = replace(live, tests=(plan, replace(plan, units=("AP99",))))
    path = stored(replace(live, trials=trials[3:], excluded_trials=frozenset({0, 7, 30}), log=log), tmp_path)

    recording, rows = load(run, trials=path), np.delete(np.arange(96), [0, 1, 2, 10])
    check(recording, day, rows)
    assert [trial.conditions["laser"] == "on" for trial in recording.trials] == (rows % 2 == 1).tolist()
    assert rows[sorted(recording.excluded_trials)].tolist() == [3, 33]
    assert [(entry.trials, entry.text) for entry in recording.log] == [(19, "saline")]
    assert recording.unit_labels["live_units"] == {"imec0/0": "AP0", "imec0/2": "AP16"}
    assert [(plan.units, plan.first) for plan in recording.tests] == [(("imec0/2",), 19), (("AP99 (live)",), 19)]
    assert "Live trials with no edge were left out: 8." in recording.remarks

    with pytest.raises(SystemExit, match=r"^0$"):
        main(["analyze", str(run), "--trials", str(path), "--out", str(tmp_path / "out"), "--jobs", "1"])
    cells = pd.read_csv(tmp_path / "out" / "cells.csv").set_index("unit")
    assert cells.loc["imec0/2", ["probe", "peak_channel", "y_um", "live_units"]].tolist() == ["imec0", 16, 160, "AP16"]


def test_without_sites_shared_spikes_show_the_units_and_the_channel_is_found(tmp_path):
    day = SimulatedDay.of(48)
    run, live = day.write(tmp_path), replace(day.live_run(("imec1/1", "imec0/2")), unit_labels={})
    recording = load(run, trials=stored(live, tmp_path))
    check(recording, day, np.arange(48))
    assert recording.unit_labels["live_units"] == {"imec1/1": "AP8", "imec0/2": "AP16"}
    with pytest.raises(InputError, match="Leave out --stimulus"):
        load(run, trials=tmp_path / "live.isor", stimulus="bits 2-5")


@pytest.mark.parametrize("jitter_s", [0.001, 0.01])
def test_onsets_that_the_rig_timed_are_replaced_by_their_edges(tmp_path, rng, jitter_s):
    day = SimulatedDay.of(200, (1, 1.5))
    run, live = day.write(tmp_path, catgt=True), day.live_run()
    trials = [replace(trial, onset_s=trial.onset_s + 5000 + rng.exponential(jitter_s)) for trial in live.trials]
    check(load(run, trials=stored(replace(live, trials=trials), tmp_path)), day, np.arange(200))


def test_without_onsets_the_times_of_the_rigs_messages_serve(tmp_path, rng):
    day = SimulatedDay.of(60, (1, 1.5))
    run, live = day.write(tmp_path, catgt=True), day.live_run()
    arrived = 1.7e9 + day.onsets_s + rng.exponential(0.003, 60) + 0.6 * (np.arange(60) == 30)
    log = tuple(LogEntry(time, row, "played", stimulus=day.played[row]) for row, time in enumerate(arrived))
    trials = [replace(trial, onset_s=0.0, spikes=trial.between(-0.1, 0.4)) for trial in live.trials]
    check(load(run, trials=stored(replace(live, trials=trials, log=log), tmp_path)), day, np.arange(60))


def test_another_days_run_is_refused(tmp_path):
    run = SimulatedDay.of(48).write(tmp_path, catgt=True)
    with pytest.raises(NeedsChoices, match="are not those of"):
        load(run, trials=stored(SimulatedDay.of(48, seed=1).live_run(), tmp_path))


def test_evenly_spaced_trials_need_more_than_their_intervals(tmp_path):
    day = SimulatedDay.of(48, (1.5, 1.5))
    run, live = day.write(tmp_path, catgt=True), day.live_run()
    live = replace(live, trials=live.trials[5:40])
    check(load(run, trials=stored(live, tmp_path)), day, np.arange(5, 40))

    (tmp_path / "rig").mkdir()
    trials = [replace(trial, onset_s=trial.onset_s + 1000.3) for trial in live.trials]
    path = stored(replace(live, trials=trials), tmp_path / "rig")
    with pytest.raises(NeedsChoices, match=r"evenly spaced.*--offset"):
        load(run, trials=path)
    check(load(run, trials=path, offset=-1100.2), day, np.arange(5, 40))


@pytest.mark.parametrize("seed", range(40))
def test_no_onset_gets_another_trials_edge(seed):
    """With drift, jitter, lost and stray edges, a late start, and a live clock that restarts or jumps."""
    rng, regular, jitter_s = np.random.default_rng(seed), seed % 4 == 0, (2e-5, 3e-4)[seed % 3 == 0]
    true_s = (1 + (not regular) * rng.uniform(0, (0.02, 0.5)[seed % 2], 300)).cumsum()
    live_s = true_s * (1 + rng.uniform(-1e-4, 1e-4)) + rng.uniform(5, 500) + rng.normal(0, jitter_s, 300)
    live_s[170:] += rng.choice([0, -170.3, 77.7])
    played = np.delete(np.arange(300), np.r_[rng.integers(0, 300, 6), np.arange(rng.integers(20))])
    saved_s = np.delete(true_s, np.r_[rng.integers(0, 300, 6), np.arange(rng.integers(20))])
    edges_s = np.sort(np.r_[saved_s, rng.uniform(0, true_s[-1], 5)])
    match = match_edges(live_s[played], edges_s, 0.002)
    assert match.certain != regular
    if match.certain:
        np.testing.assert_array_equal(edges_s[match.edges[match.edges >= 0]], true_s[played][match.edges >= 0])
        assert match.count == np.isin(true_s[played], saved_s).sum()


@pytest.mark.parametrize("slope", [0, 0, 0, 0, 2e-5, -5e-5])
def test_a_latency_that_drifts_is_told_from_one_that_only_varies(slope, request):
    rng = np.random.default_rng(list(request.node.name.encode()))
    onsets_s = rng.uniform(4, 6, 600).cumsum()
    counts = rng.poisson(np.linspace(12, 4, 600))
    late_s = 0.03 + slope * onsets_s + rng.normal(0, 0.004, 600)
    times_s = np.r_[(onsets_s + late_s).repeat(counts) + rng.gamma(2, 0.02, counts.sum()), rng.uniform(0, 3000, 60_000)]
    found = latency_drift(np.sort(times_s), onsets_s)
    assert found == (pytest.approx(slope, abs=4e-6) if slope else None)


def test_two_protocols_of_one_day_each_find_their_own_edges_and_share_the_units(tmp_path):
    day = SimulatedDay.of(trials=96)
    run, live, parts = day.write(tmp_path, catgt=True), day.live_run(), []
    for name, block in (("short", slice(0, 16)), ("long", slice(16, 96))):
        write_recording(replace(live, trials=live.trials[block]), tmp_path / f"{name}.isor")
        parts.append(part := load(run, trials=tmp_path / f"{name}.isor"))
        assert tuple(trial.stimulus for trial in part.trials) == day.played[block]
        assert [trial.onset_s for trial in part.trials] == pytest.approx(day.onsets_s[block] - 0.007, abs=0.003)
    assert parts[0].units == parts[1].units
