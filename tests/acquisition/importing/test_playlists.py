"""Pulses and a playlist, as rigs and stimulus programs leave them."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from isoresponse.acquisition import NeedsChoices, load
from isoresponse.acquisition.importing.playlists.alignment import match_pulses

from ...benchmarks.imports import generate, imported


@pytest.fixture
def pulses(known, tmp_path):
    """Loads the known spikes with some pulses and a playlist."""
    folder = known.write_phy(tmp_path / "phy")

    def loaded(playlist, times_s=known.onsets_s, **choices):
        np.savetxt(tmp_path / "pulses.txt", times_s)
        return load(folder, events=tmp_path / "pulses.txt", playlist=playlist, **choices)

    return loaded


def test_generated_imports_mislabel_nothing_that_can_be_known(tmp_path):
    outcomes = pd.DataFrame(imported(generate(seed), tmp_path) for seed in range(200))
    assert outcomes.unreported.sum() == 0
    assert outcomes[outcomes.timing != "irregular"].mislabelled.sum() == 0
    assert (outcomes[outcomes.faults == 0].kept == 1).all()
    assert outcomes.query("faults > 0 and timing == 'logged'").kept.mean() > 0.95
    assert outcomes.query("faults > 0 and timing == 'steady' and telling").kept.mean() > 0.8


@pytest.mark.parametrize("seed", [101388, 101675, 103772])
def test_pauses_cast_no_doubt_on_the_trials_before_them(tmp_path, seed):
    outcome = imported(generate(seed), tmp_path)
    assert outcome["faults"] == 0 and outcome["kept"] > 0.97


@pytest.mark.parametrize("seed", [101557, 101719, 103451])
def test_equal_counts_are_not_followed_in_silence_where_another_pairing_fits(tmp_path, seed):
    assert imported(generate(seed), tmp_path)["warned"]


def test_responses_show_a_shift_that_uneven_timing_hides(rng):
    run = next(run for run in map(generate, range(999)) if (run.timing, run.telling, run.faults) == ("irregular", 1, 0))
    count = len(run.labels)
    stray_s = run.onsets_s[count // 4 : count // 4 + 2].mean()
    pulses_s = np.sort(np.r_[np.delete(run.onsets_s, 3 * count // 4), stray_s])
    assert not match_pulses(pulses_s, run.labels).checked
    found = match_pulses(pulses_s, run.labels, run.spikes)
    kept = found.sure & (found.rows >= 0)
    assert not kept.all() and (run.onsets_s[found.rows[kept]] == pulses_s[kept]).all()


def test_a_psychopy_log_opens_as_it_is(known, pulses, tmp_path):
    rows = [f"{code},{n // 5},{n},{known.onsets_s[n] + 8:.4f},,m1," for n, code in enumerate(known.codes)]
    header, pause = "ori,trials.thisRepN,trials.thisN,grating.started,key.keys,participant,", ",,,,space,m1,"
    (log := tmp_path / "log.csv").write_text("\n".join([header, pause, *rows[:15], pause, *rows[15:], pause]))
    known.check(recording := pulses(log))
    assert list(recording.stimuli.parameters) == ["ori"] and not recording.trials[0].conditions
    known.check(pulses(log, skip_rows=[1, 17, 33]))
    known.check(pulses(log, np.delete(known.onsets_s, 9)), trials=29)


@pytest.mark.parametrize("column", ["trial", "time"])
def test_a_log_that_was_sorted_afterwards_is_not_followed(known, pulses, tmp_path, column):
    table, path = pd.DataFrame({"stimulus": known.codes, column: known.onsets_s + 6}), tmp_path / "log.csv"
    table.sort_values("stimulus").to_csv(path, index=False)
    with pytest.raises(NeedsChoices, match=f"{column} does not ascend"):
        pulses(path)
    assert len(pulses(path, trust_order=True).trials) == 30
    numbered_before_shuffling = np.argsort(np.argsort(known.codes, kind="stable"))
    pd.DataFrame({"stimulus": known.codes, "trial": numbered_before_shuffling}).to_csv(path, index=False)
    known.check(pulses(path))


def test_playlists_come_as_arrays_too(known, pulses, tmp_path):
    laser = np.arange(30) // 5 % 2
    np.save(tmp_path / "order.npy", known.codes[:, None].astype(float))
    savemat(tmp_path / "order.mat", {"angle": known.codes, "laser": laser, "rate": 60})
    known.check(pulses(tmp_path / "order.npy"))
    with pytest.raises(NeedsChoices, match="--stimulus: angle, laser"):
        pulses(tmp_path / "order.mat")
    known.check(recording := pulses(tmp_path / "order.mat", stimulus="angle"))
    assert [trial.conditions for trial in recording.trials] == [{"laser": str(level)} for level in laser]


def test_start_and_stop_times_make_trials(known, tmp_path):
    table = {"start_time": known.onsets_s, "stop_time": known.onsets_s + 0.5, "angle": known.codes}
    pd.DataFrame(table).to_csv(path := tmp_path / "log.csv", index=False)
    folder = known.write_phy(tmp_path / "phy")
    for choices in ({"trials": path}, {"events": path}):
        known.check(recording := load(folder, stimulus="angle", **choices))
        assert recording.trials[3].duration_s == 0.5 and not recording.remarks


def test_numbers_that_could_be_ids_or_codes_are_asked_about(known, pulses, tmp_path):
    (table := tmp_path / "list.csv").write_text("stimulus,code\n" + "".join(f"{6 - n},{n}\n" for n in range(1, 6)))
    order = tmp_path / "order.csv"
    pd.DataFrame({"stimulus": known.codes}).to_csv(order, index=False)
    with pytest.raises(NeedsChoices, match="ids or their codes"):
        pulses(order, stimuli=table)
    pd.DataFrame({"code": known.codes}).to_csv(order, index=False)
    known.check(pulses(order, stimuli=table), code=lambda name: 6 - int(name))
    table.write_text("stimulus,code\n" + "".join(f"{n},{n + 1}\n" for n in range(1, 6)))
    with pytest.raises(NeedsChoices, match="Unknown stimulus '1'"):
        pulses(order, stimuli=table)


def test_a_sync_wave_is_neither_an_onset_nor_part_of_a_code(known, tmp_path):
    wave = [(9000 + 15000 * n, 1, 1 - n % 2) for n in range(64)]
    edges = sorted(wave + [(at, line + 1, state) for at, line, state in known.edges()])
    messages = list(zip(known.onsets_s, map(str, known.codes), strict=True))
    node = known.write_open_ephys(tmp_path, edges, messages=messages)
    for choices in (
        {"onset": "line 1", "stimulus": "MessageCenter"},
        {"onset": "word"},
        {"onset": "line 2", "stimulus": "lines 1-5"},
    ):
        with pytest.raises(NeedsChoices, match="square wave"):
            load(node, **choices)
    known.check(load(node, onset="line 2", stimulus="lines 3-5"), "E1#1")
    choices = {"onset": "line 1", "stimulus": "MessageCenter", "pairing": "before"}
    assert load(node, **choices, sync_is_signal=True).trials[0].onset_s == pytest.approx(1.3)


def test_logged_times_place_a_lost_pulse_among_random_intervals(known, pulses, tmp_path, rng):
    times_s = 1 + np.sort(rng.choice(60, 30, replace=False)) / 2
    logged_ms = np.where(np.arange(30) == 20, np.nan, 1000 * times_s + 123456)
    pd.DataFrame({"stimulus": np.arange(30), "time": logged_ms}).to_csv(log := tmp_path / "log.csv", index=False)
    trials = pulses(log, np.delete(times_s, [0, 12])).trials
    assert len(trials) >= 24 and all(times_s[int(trial.stimulus)] == trial.onset_s for trial in trials)
