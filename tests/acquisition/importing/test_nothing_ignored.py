"""Whatever an import is given changes its result, or is refused."""

from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

from isoresponse.acquisition import Choices, InputError, NeedsChoices, export, load, save_choices
from isoresponse.acquisition.inspection import conditions_found


def result(source, **choices):
    """All that a recording holds, as plain values; None if it is refused."""
    try:
        found = load(source, **choices)
    except InputError:
        return None
    trials = [
        (t.stimulus, t.onset_s, t.duration_s, t.observed_s, t.random, t.conditions, t.recorded, t.values)
        for t in found.trials
    ]
    spikes = found.trials[0].spikes
    stimuli = found.stimuli
    held = (found.units, found.unit_labels, found.excluded_trials, found.excluded_units, found.remarks)
    return repr((trials, spikes and spikes.times_s.sum(), stimuli.ids, stimuli.parameters, stimuli.features, held))


def edit(path, **columns):
    pd.read_csv(path, dtype=str).assign(**columns).to_csv(path, index=False)


def write_responses(known, folder):
    folder.mkdir()
    rows = [(unit, code, n + 1, code * unit) for n, code in enumerate(known.codes) for unit in (1, 2)]
    pd.DataFrame(rows, columns=["unit", "stimulus", "trial", "value"]).to_csv(folder / "responses.csv", index=False)
    return folder


@pytest.fixture(params=["tables", "responses", "codes", "playlist", "export"])
def source(request, known, tmp_path):
    """A recording, and the choices with which it loads."""
    if request.param == "responses":
        folder = write_responses(known, tmp_path / "day")
    elif request.param == "codes":
        return known.write_plexon(tmp_path), {"onset": "Strobed"}
    else:
        folder = known.write_tables(tmp_path / "day")
    (folder / "units.csv").write_text("unit,quality\n2,noise\n")
    if request.param == "export":
        pytest.importorskip("pynwb")
        export(load(folder), tmp_path / "day.nwb")
        return tmp_path / "day.nwb", {}
    if request.param == "playlist":
        (folder / "trials.csv").unlink()
        np.savetxt(tmp_path / "pulses.txt", known.onsets_s)
        np.savetxt(tmp_path / "order.txt", known.codes, "%d")
        return folder, {"events": tmp_path / "pulses.txt", "playlist": tmp_path / "order.txt"}
    return folder, {}


def test_every_option_changes_the_result_or_is_refused(source, known, tmp_path):
    path, usual = source
    (other := tmp_path / "other").mkdir()
    files = {
        "stimuli": "stimulus,size\n" + "".join(f"{n},{n * n}\n" for n in range(1, 8)),
        "features": "stimulus,f\n" + "".join(f"{n},{-n}\n" for n in range(1, 8)),
        "trials": "stimulus,onset_s\n" + "".join(f"1,{n + 0.5}\n" for n in range(1, 20)),
        "events": "".join(f"{n + 0.005}\n" for n in known.onsets_s),
        "playlist": "stimulus\n" + "1\n2\n" * 15,
    }
    for name, text in files.items():
        (other / f"{name}.csv").write_text(text)
    values = {name: other / f"{name}.csv" for name in files} | {
        "join": known.write_tables(tmp_path / "next"),
        "pairing": "after",
        "time_unit": "ms",
        "spike_unit": "ms",
        "joined_units": "separate",
        "sample_rate": 20000,
    }
    by_kind = {"text": "other", "texts": "1-3", "counts": "2", "count": 2, "positive": 0.25, "number": 0.25}
    plain, ignored = result(path, **usual), []
    assert plain
    for choice in fields(Choices):
        if choice.metadata["kind"] != "flag":  # a flag lifts a check, and the check may have nothing to stop
            value = values.get(choice.name) or by_kind[choice.metadata["kind"]]
            ignored += [choice.name] * (result(path, **usual | {choice.name: value}) == plain)
    assert not ignored


@pytest.mark.parametrize("table", ["trials", "spikes", "stimuli", "units", "responses", "playlist", "events"])
def test_every_column_changes_the_result_or_is_refused(known, tmp_path, table, rng):
    folder = write_responses(known, tmp_path / "day") if table == "responses" else known.write_tables(tmp_path / "day")
    (folder / "units.csv").write_text("unit\n1\n2\n")
    np.savetxt(tmp_path / "pulses.txt", known.onsets_s)
    pd.DataFrame({"stimulus": known.codes}).to_csv(folder / "playlist.csv", index=False)
    pd.DataFrame({"onset_s": known.onsets_s, "stimulus": known.codes}).to_csv(folder / "events.csv", index=False)
    choices = {
        "playlist": {"events": tmp_path / "pulses.txt", "playlist": folder / "playlist.csv"},
        "events": {"events": folder / "events.csv"},
    }.get(table, {})
    path, ignored = folder / f"{table}.csv", []
    text, plain = path.read_text(), result(folder, **choices)
    rows = text.count("\n") - 1
    columns = {
        "laser": np.resize(["on", "off", "off"], rows),
        "pupil": rng.random(rows),
        "block": np.arange(rows) * 3 // rows,
        "Excluded": np.resize([1, 0, 0], rows),
        "duration_s": 0.3,
        "Channel": np.resize([1, 2], rows),
        "notes": "cough",
    }
    for name, column in columns.items():
        path.write_text(text)
        edit(path, **{name: column})
        ignored += [name] * (result(folder, **choices) == plain)
    assert plain and not ignored


def test_saved_choices_that_do_not_apply_are_passed_over_with_a_remark(known, tmp_path):
    folder = known.write_tables(tmp_path / "day")
    save_choices(Choices(pairing="before", duration=0.2), folder, tmp_path / "rig.json")
    recording = load(folder, choices=tmp_path / "rig.json")
    assert recording.trials[0].duration_s == 0.2 and "--pairing" in recording.remarks[0]
    with pytest.raises(NeedsChoices, match="Leave out --pairing"):
        load(folder, pairing="before")


def test_choices_replace_only_choices(known, tmp_path):
    folder = known.write_tables(tmp_path / "day")
    (settings := tmp_path / "settings.json").write_text('{"version": 1, "recording": "a", "choices": {}, "sets": 3}')
    for path in (folder / "trials.csv", settings):
        before = path.read_text()
        with pytest.raises(InputError, match="something other than import choices"):
            save_choices(Choices(), folder, path)
        assert path.read_text() == before


def test_the_animals_answer_does_not_leave_the_model_only_the_errors(known, tmp_path):
    folder, trial = known.write_tables(tmp_path), np.arange(30)
    edit(folder / "trials.csv", isCorrect=(trial % 7 > 0) * 1, Choice=np.where(trial % 4, "left", "right"))
    recording = load(folder)
    assert not any(each.conditions for each in recording.trials)
    assert recording.remarks[0].endswith("not what was set: isCorrect, Choice.")


def test_few_levels_make_a_condition_and_counters_do_not(known, tmp_path):
    folder, trial = known.write_tables(tmp_path), np.arange(30)
    laser = np.where(trial // 5 % 2, "on", "off")
    columns = {"Laser": ["OFF", *laser[1:]], "drug": trial // 15, "rep": trial // 5, "Durchgang": trial // 5 + 1}
    edit(folder / "trials.csv", **columns, pupil=trial / 7, level=known.codes * 10, twice=known.codes * 2)
    recording = load(folder)
    assert [t.conditions for t in recording.trials] == [{"Laser": laser[n], "drug": str(n // 15)} for n in trial]
    assert [remark.rpartition(": ")[2] for remark in recording.remarks] == ["rep, Durchgang.", "pupil.", "twice."]
    first, second, modelled = conditions_found(recording)
    assert "only 10 of 30 trials, with Laser off, drug 0." in modelled and "--pool Laser --pool drug." in modelled
    assert first == "Condition Laser: off (15), on (15)." and "confounded with drift" in second


def test_columns_can_name_the_stimulus_together_in_a_table(known, tmp_path):
    folder = known.write_tables(tmp_path)
    edit(folder / "trials.csv", laser=np.arange(30) // 5 % 2)
    for choices in ({}, {"onset": "trials"}, {"stimulus": "laser+stimulus"}):
        recording = load(folder, **{"stimulus": "stimulus+laser"} | choices)
        known.check(recording, code=lambda name: int(name[9]))
        assert not recording.trials[0].conditions
        np.testing.assert_equal(recording.stimuli.parameters["laser"], [0, 1] * 5)
        np.testing.assert_equal(recording.stimuli.parameters["level"], np.repeat([10.5, 20, 30, 40, 50], 2))


def test_repeats_may_be_counted_within_each_condition_and_one_units_row_excluded(tmp_path):
    rows = [
        (
            unit,
            stimulus,
            repeat,
            laser,
            area,
            10 * repeat + unit,
            int((unit, stimulus, repeat) == (2, "a", 1) or repeat == 3),
        )
        for unit, area in ((1, "V1"), (2, "V4"))
        for stimulus in "ab"
        for laser in (0, 1)
        for repeat in (1, 2, 3)
    ]
    names = ["unit", "stimulus", "trial", "laser", "area", "value", "excluded"]
    pd.DataFrame(rows, columns=names).to_csv(tmp_path / "responses.csv", index=False)
    recording = load(tmp_path)
    assert [(t.stimulus, t.conditions["laser"]) for t in recording.trials] == [(s, c) for s in "ab" for c in "01"] * 3
    np.testing.assert_equal([t.values for t in recording.trials[:3]], [[11, np.nan], [11, np.nan], [11, 12]])
    assert recording.excluded_trials == {8, 9, 10, 11}
    assert recording.unit_labels == {"area": {"1": "V1", "2": "V4"}}


@pytest.mark.parametrize(("yes", "no"), [("WAHR", "FALSCH"), ("1.00", "0.00"), ("1,0", "0"), ("T", "F"), ("x", "")])
def test_marks_are_read_as_programs_write_them(known, tmp_path, yes, no):
    folder = known.write_tables(tmp_path)
    edit(folder / "trials.csv", excluded=[yes, no, no] * 10)
    (folder / "units.csv").write_text(f'unit,excluded\n1,"{no}"\n2,"{yes}"\n')
    recording = load(folder)
    assert (recording.excluded_trials, recording.excluded_units) == (set(range(0, 30, 3)), {"2"})
    edit(folder / "trials.csv", excluded=[no, "artefact", yes] * 10)
    with pytest.raises(InputError, match="line 3: excluded is 'artefact'"):
        load(folder)


def test_a_channel_beside_the_unit_tells_cells_apart(known, tmp_path):
    folder = known.write_tables(tmp_path)
    unit = known.spikes()[1]
    edit(folder / "spikes.csv", Channel=np.where(unit == 2, 7, 3))
    assert load(folder).unit_labels == {"Channel": {"1": "3", "2": "7", "10": "3"}}
    edit(folder / "spikes.csv", unit=np.where(unit == 10, 2, 1))
    (folder / "units.csv").write_text("unit,channel,area\n1,3,A1\n1,7,V1\n")
    recording = load(folder)
    known.check(recording, "3#1")
    assert recording.units == ("3#1", "3#2", "7#1") and recording.unit_labels["area"] == {"3#1": "A1", "7#1": "V1"}
    edit(folder / "spikes.csv", unit=unit, Channel=np.where(unit == 10, 20 + np.arange(len(unit)) % 3, unit))
    with pytest.raises(InputError, match="more than one Channel"):
        load(folder)


def test_a_number_is_one_id_however_it_is_written(known, tmp_path):
    folder = known.write_tables(tmp_path)
    unit = known.spikes()[1]
    edit(folder / "spikes.csv", unit=[f"{u}.0" if n % 2 else u for n, u in enumerate(unit)])
    edit(folder / "trials.csv", stimulus=[f"{c}.0" if n % 2 else c for n, c in enumerate(known.codes)])
    (folder / "units.csv").write_text("unit,area\n2.0,A1\n")
    (folder / "missing.csv").write_text("unit,trial\n10.0,2.0\n")
    known.check(recording := load(folder))
    assert (recording.units, recording.unit_labels) == (("1", "2", "10"), {"area": {"2": "A1"}})
    assert list(recording.trials[1].recorded) == [True, True, False]
    (folder / "units.csv").write_text("unit,area\n02,A1\n")
    with pytest.raises(InputError, match="'02' is '2' in the other table"):
        load(folder)
    (folder / "units.csv").unlink(), (folder / "missing.csv").unlink()
    edit(folder / "spikes.csv", unit=[{1: "3.0", 2: "3.1", 10: "3.10"}[u] for u in unit])
    assert load(folder).units == ("3.0", "3.1", "3.10")


@pytest.mark.parametrize("word", ["Total", "Grand Total", "Summe"])
@pytest.mark.parametrize("table", ["spikes", "stimuli", "trials"])
def test_a_row_of_totals_changes_nothing(known, tmp_path, table, word):
    folder = known.write_tables(tmp_path)
    plain = result(folder)
    with (folder / f"{table}.csv").open("a") as file:
        file.write(f"\n{word},20\n")
    assert result(folder) == plain


def test_missing_units_follow_their_trials_when_the_table_is_sorted(known, tmp_path):
    folder = known.write_tables(tmp_path / "day")
    (folder / "missing.csv").write_text("unit,trial\n2,7\n")
    export(load(folder), copy := tmp_path / "copy")
    pd.read_csv(copy / "trials.csv").sort_values("stimulus").to_csv(copy / "trials.csv", index=False)
    assert [trial.onset_s for trial in load(copy).trials if trial.recorded is not None] == [7]


@pytest.mark.parametrize(("start_s", "stop_s"), [(20.05, 99), (10.05, 18.2)])
def test_trials_in_which_the_spike_file_is_empty_are_not_silent(known, tmp_path, start_s, stop_s):
    known.trains = {unit: train[(train < start_s) | (train > stop_s)] for unit, train in known.trains.items()}
    tables = known.write_tables(tmp_path / "day")
    edit(tables / "trials.csv", observed_start_s=0, observed_stop_s=1)
    node = known.write_open_ephys(tmp_path / "node")
    for recording in (load(tables), load(node, onset="line 1", stimulus="lines 2-4")):
        kept = [onset for onset in known.onsets_s if onset + 1 < start_s or onset > stop_s]
        assert [trial.onset_s for trial in recording.trials] == kept
        assert any("not recorded" in remark for remark in recording.remarks)
    assert len(load(tables, keep_silent=True).trials) == 30


def test_a_sparse_cell_loses_no_trial_until_its_file_is_cut(known, tmp_path, rng):
    known.onsets_s, known.codes = 1.0 + np.arange(600), rng.integers(1, 6, 600)
    train = np.repeat(known.onsets_s, rng.poisson(0.3 * known.codes)) + 0.05
    for stop_s, trials in ((601, range(600, 601)), (400, range(390, 400))):
        known.trains = {1: train[train < stop_s]}
        edit(known.write_tables(tmp_path) / "trials.csv", observed_start_s=0, observed_stop_s=1)
        assert len(load(tmp_path).trials) in trials


def test_a_block_that_silences_the_only_cell_is_kept(known, tmp_path):
    known.codes = np.repeat([1, 2, 3], 10)
    known.trains = {1: (np.r_[known.onsets_s[:10], known.onsets_s[20:]][:, None] + np.arange(20) / 100).ravel()}
    assert len(load(known.write_tables(tmp_path)).trials) == 30


@pytest.mark.parametrize(("column", "out"), [("is_excluded", 1), ("Rejected", 1), ("valid", 0), ("include_trial", 0)])
def test_other_names_for_excluded_are_no_conditions(known, tmp_path, column, out):
    edit(known.write_tables(tmp_path) / "trials.csv", **{column: [out, 1 - out, 1 - out] * 10})
    recording = load(tmp_path)
    assert recording.excluded_trials == set(range(0, 30, 3)) and not recording.trials[0].conditions
    assert column in recording.remarks[0]


def test_what_a_program_logs_by_itself_is_no_condition(known, tmp_path, rng):
    logged = ["key_resp.keys", "key_resp.corr", "slider.response", "mouse.leftButton", "Probe.ACC"]
    edit(
        known.write_tables(tmp_path) / "trials.csv", **{name: rng.integers(0, 2, 30) for name in [*logged, "laser.on"]}
    )
    recording = load(tmp_path)
    assert list(recording.trials[0].conditions) == ["laser.on"] and ", ".join(logged) in recording.remarks[0]


def test_durations_that_are_not_seconds_are_not_passed_over(known, tmp_path):
    edit(known.write_tables(tmp_path) / "trials.csv", duration_ms=100)
    assert "duration_s" in load(tmp_path).remarks[0]
    edit(tmp_path / "trials.csv", duration_s=100)
    with pytest.raises(NeedsChoices, match="milliseconds"):
        load(tmp_path)
    assert load(tmp_path, duration=0.1).trials[0].duration_s == 0.1


def test_a_unit_that_stops_or_starts_midway_is_missing_and_a_selective_one_is_not(known, tmp_path):
    known.onsets_s, known.codes = 1.0 + np.arange(60), np.r_[np.tile([1, 2, 3, 4], 13), [5] * 8]
    bursts_s = known.onsets_s[:, None] + np.arange(6) / 100
    known.trains = {1: bursts_s[:30].ravel(), 2: bursts_s[20:].ravel(), 3: bursts_s[:52].ravel()}
    recording = load(known.write_tables(tmp_path))
    recorded = np.array([[True] * 3 if trial.recorded is None else trial.recorded for trial in recording.trials])
    assert [np.flatnonzero(column).tolist() for column in recorded.T] == [[*range(29)], [*range(21, 60)], [*range(60)]]
    assert "1 from trial 30, 2 until trial 21" in recording.remarks[0]
    assert all(trial.recorded is None for trial in load(tmp_path, keep_silent=True).trials)


@pytest.mark.parametrize("column", ["Channel Name", "TT", "area", "animal_id"])
def test_units_that_are_counted_afresh_stay_apart(known, tmp_path, column):
    spikes = pd.read_csv(path := known.write_tables(tmp_path) / "spikes.csv").query("unit == 1").assign(probe="A")
    pd.concat([spikes.assign(**{column: "a"}), spikes.assign(**{column: "b"})]).to_csv(path, index=False)
    (tmp_path / "units.csv").write_text(f"unit,probe,{column},exclude\n1,A,a,0\n1,A,b,1\n")
    recording = load(tmp_path)
    assert recording.units == ("a#1", "b#1") and recording.excluded_units == {"b#1"}
    known.check(recording, "a#1")


def test_an_area_that_describes_the_stimulus_splits_no_unit(known, tmp_path):
    edit(write_responses(known, tmp_path / "day") / "responses.csv", area=np.repeat(known.codes, 2) ** 2)
    assert load(tmp_path / "day").units == ("1", "2")


def test_features_in_another_order_are_never_taken_by_position(known, tmp_path):
    ids = ["b", "a", "c"]
    (tmp_path / "responses.csv").write_text("unit,stimulus,trial,value\n" + "".join(f"1,{s},1,2\n" for s in ids))
    (tmp_path / "features.csv").write_text("c,a,b\n3,1,2\n30,10,20\n300,100,200\n")
    assert [row[1] for row in load(tmp_path).stimuli.features["user"]] == [10, 20, 30]
    (tmp_path / "features.csv").write_text("Stim no,size\n3,30\n1,10\n2,20\n")
    with pytest.raises(InputError, match="not in order"):
        load(tmp_path)
