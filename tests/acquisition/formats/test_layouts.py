"""One simulated recording, saved as different labs would, must come back the same."""

import json
import shlex
from datetime import UTC, datetime

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

from isoresponse.acquisition import Choices, InputError, inspect, load, save_choices
from isoresponse.acquisition.choices import NeedsChoices
from isoresponse.acquisition.formats.contents import from_trains
from isoresponse.acquisition.trials import Spikes

UNITS, TRIALS = 4, 30
_rng = np.random.default_rng(5)
LEVELS = 20 + 10 * np.concatenate([_rng.permutation(5) for _ in range(6)])
ONSETS_S = np.cumsum(_rng.integers(200, 300, TRIALS)) / 100
COUNTS = 1 + _rng.poisson(np.outer([1, 2, 3, 4], LEVELS / 10))
AFTER_S = [[(np.sort(_rng.choice(400, n, replace=False)) + 0.5) / 1000 for n in counts] for counts in COUNTS]
TRAINS_S = [np.concatenate([onset + after for onset, after in zip(ONSETS_S, unit, strict=True)]) for unit in AFTER_S]
_order = np.argsort(np.concatenate(TRAINS_S))
TIMES_S, CLUSTERS = np.concatenate(TRAINS_S)[_order], np.repeat(np.arange(UNITS), COUNTS.sum(1))[_order]
RASTER = np.array([[np.histogram(after, 450, (-0.05, 0.4))[0] for after in unit] for unit in AFTER_S], np.uint8)
BY_LEVEL = np.argsort(LEVELS, kind="stable").reshape(5, 6)
LOG = {"onsets": ONSETS_S, "level": LEVELS}


def cells(items, shape=-1):
    return np.fromiter(items, object).reshape(shape)


def structs(**fields):
    return np.rec.fromarrays([cells(values) for values in fields.values()], names=list(fields)).view(np.ndarray)


def mat(folder, name="day.mat", **variables):
    savemat(folder / name, variables)
    return folder / name


def check(recording, units=range(UNITS), timed=True):
    """Each unit's responses to each level, in any order of trials."""
    assert len(recording.units) == len(units)
    (levels,) = recording.stimuli.parameters.values()
    for place, unit in enumerate(units):
        found = []
        for trial in recording.trials:
            if trial.recorded is None or trial.recorded[place]:
                spikes = trial.between(0, 0.4) if timed else None
                seen = tuple(spikes.times_s[spikes.unit == place].round(4)) if timed else trial.values[place]
                found.append((float(levels[recording.stimuli.positions[trial.stimulus]]), seen))
        truth = [tuple(after.round(4)) for after in AFTER_S[unit]] if timed else COUNTS[unit]
        assert sorted(found) == sorted(zip(LEVELS, truth, strict=True))


def flat_npz(folder):
    np.savez(folder / "day.npz", st=TIMES_S, clu=CLUSTERS, amps=_rng.random(len(TIMES_S)), **LOG)
    return folder / "day.npz"


def hdf5_groups(folder):
    with h5py.File(folder / "day.h5", "w") as file:
        for unit, train in enumerate(TRAINS_S):
            file[f"sorted/unit_{unit:03}/times_ms"] = 1000 * train
            file[f"sorted/unit_{unit:03}/waveform"] = np.sin(np.arange(40) / 5)
        file["log/onset"], file["log/level"] = ONSETS_S, LEVELS
    return folder / "day.h5"


def alf(folder):
    arrays = {"spikes.times": TIMES_S, "spikes.clusters": CLUSTERS, "spikes.templates": CLUSTERS + 1}
    for name, values in (arrays | {"trials.stimOn_times": ONSETS_S, "trials.level": LEVELS}).items():
        np.save(folder / f"{name}.npy", values)
    np.save(folder / "trials.feedback_times.npy", ONSETS_S + 1)
    return folder


def saved_sorting(folder):
    fields = [np.round(TIMES_S * 20000).astype(int), CLUSTERS, 0 * CLUSTERS]
    np.save(folder / "spikes.npy", np.rec.fromarrays(fields, names="sample_index,unit_index,segment_index"))
    (folder / "numpysorting_info.json").write_text(json.dumps({"sampling_frequency": 2e4, "unit_ids": [3, 5, 8, 9]}))
    pd.DataFrame({"level": LEVELS, "stimulus": LEVELS, "onset_s": ONSETS_S}).to_csv(folder / "trials.csv", index=False)
    return folder


def sorter_text(folder):
    spikes = pd.DataFrame({"Channel": CLUSTERS // 2 + 1, "Unit": CLUSTERS % 2 + 1, "Timestamp": TIMES_S})
    spikes.to_csv(folder / "export.txt", index=False, sep=";", decimal=",")
    pd.DataFrame(LOG).to_csv(folder / "log.csv", index=False)
    return folder


def lines(folder):
    for unit, trials in enumerate(AFTER_S):
        (folder / f"cell{unit}").mkdir()
        for rows in BY_LEVEL:
            text = "".join(" ".join(f"{time_s:.4f}" for time_s in trials[row]) + "\n" for row in rows)
            (folder / f"cell{unit}/{LEVELS[rows[0]]}.txt").write_text(text)
    return folder


def file_for_each_cell(folder):
    for unit, trials in enumerate(AFTER_S):
        mat(
            folder,
            f"cell{unit}.mat",
            spikes=cells((trials[row] for row in BY_LEVEL.T.flat), (6, 5)),
            level=np.unique(LEVELS),
        )
    return folder


def cells_with_their_own_order(folder):
    for unit, trials in enumerate(AFTER_S):
        order = _rng.permutation(TRIALS)
        mat(folder, f"neuron{unit}.mat", spikes=cells(trials[row] for row in order), level=LEVELS[order])
    return folder


def late_onsets(folder):
    late_s = _rng.integers(30, 90, TRIALS) / 100
    spikes = [cells(unit[trial] + late_s[trial] for unit in AFTER_S) for trial in range(TRIALS)]
    return mat(folder, data=structs(spikes=spikes, stimOn=late_s, level=LEVELS, correct=_rng.integers(2, size=TRIALS)))


def trials_on_the_sessions_clock(folder):
    spikes = cells((unit[trial] + ONSETS_S[trial] for unit in AFTER_S for trial in range(TRIALS)), (UNITS, TRIALS))
    return mat(folder, spikes=spikes, **LOG)


def padded(folder):
    matrix = pd.concat(map(pd.Series, TRAINS_S), axis=1).to_numpy()
    return mat(folder, spike_times=matrix, **LOG)


def row_for_each_spike(folder):
    rows = [(u, k + 1, t) for u in range(UNITS) for k in range(TRIALS) for t in AFTER_S[u][k]]
    unit, trial, times = np.transpose(rows)
    return mat(folder, spikes={"unit": unit, "trial": trial, "time": times}, level=LEVELS)


LAYOUTS = [
    flat_npz,
    hdf5_groups,
    alf,
    saved_sorting,
    sorter_text,
    lines,
    file_for_each_cell,
    cells_with_their_own_order,
]
LAYOUTS += [late_onsets, trials_on_the_sessions_clock, padded, row_for_each_spike]


@pytest.mark.parametrize("write", LAYOUTS)
def test_a_layout_opens_with_no_options_and_says_how(write, tmp_path):
    check(recording := load(write(tmp_path)))
    assert "was read as" in recording.remarks[0]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
def test_a_raster_with_its_times_opens_in_any_order_of_axes(tmp_path, order):
    check(load(mat(tmp_path, raster=RASTER.transpose(order), level=LEVELS, t=np.arange(-50, 400) / 1000)))


def test_trials_in_which_no_unit_fired_have_no_row_and_still_count(tmp_path, rng):
    counts = rng.poisson([[0.7], [2], [20]], (3, 12))
    counts[2, 9:] = 0  # this stimulus was played only nine times
    level, repeat = (np.repeat(place.ravel(), counts.ravel()) for place in np.indices(counts.shape))
    table = pd.DataFrame({"spike_time": rng.uniform(0, 0.4, counts.sum()), "trial": repeat + 1, "level": level})

    def responses(table):
        table.to_csv(tmp_path / "rows.csv", index=False)
        trials = load(tmp_path / "rows.csv").trials
        return [[len(t.between(0, 0.4).unit) for t in trials if t.stimulus == name] for name in "012"]

    right = [[*counts[0]], [*counts[1]], [*counts[2, :9]]]
    assert right[0].count(0) > 3 and responses(table) == right
    with pytest.raises(InputError, match="have no trial"):
        responses(table.assign(trial=table.trial.where(table.index > 0)))
    with pytest.raises(InputError, match="trials have no row"):
        responses(throughout := table.assign(trial=12 * level + repeat + 1))
    level, repeat = np.nonzero(counts[:2] == 0)
    empty = pd.DataFrame({"trial": 12 * level + repeat + 1, "level": level})
    assert responses(pd.concat([throughout, empty])) == right


def test_trials_saved_one_by_one_keep_their_duration_and_their_units_depths(tmp_path):
    spikes = [cells(1000 * AFTER_S[unit][trial] for unit in range(UNITS)) for trial in range(TRIALS)]
    trials = structs(spikes=spikes, level=LEVELS, dur=[100.0] * TRIALS)
    path = mat(tmp_path, trials=trials, info={"depth_um": 100.0 * np.arange(UNITS)})
    check(recording := load(path, spike_unit="ms"))
    assert {trial.duration_s for trial in recording.trials} == {0.1} and not recording.trials[0].conditions
    assert recording.unit_labels["depth_um"]["2"] == "100"


LIT = np.arange(TRIALS) % 3 == 1


@pytest.mark.parametrize(
    "fields, levels",
    [
        ({"laser_on": 1.0 * LIT}, ("false", "true")),
        ({"laserOn": np.where(LIT, 0.1, np.nan)}, ("off", "0.1")),
        ({"optoOnset": np.where(LIT, 0.0, -1)}, ("off", "0")),
    ],
)
def test_a_laser_in_some_trials_is_a_condition_and_not_their_onset(tmp_path, fields, levels):
    spikes = [cells(AFTER_S[unit][trial] for unit in range(UNITS)) for trial in range(TRIALS)]
    check(recording := load(mat(tmp_path, trials=structs(spikes=spikes, level=LEVELS, **fields))))
    assert [[*trial.conditions.values()] for trial in recording.trials] == [[levels[lit]] for lit in LIT.tolist()]


@pytest.mark.parametrize("none", [np.nan, 0])
def test_a_lasers_times_on_the_running_clock_are_a_condition_unless_they_are_chosen(tmp_path, none):
    path = mat(tmp_path, spikes=cells(TRAINS_S), laser_onset=np.where(LIT, ONSETS_S - 0.05, none), **LOG)
    check(recording := load(path))
    assert [trial.conditions["laser_onset"] == "on" for trial in recording.trials] == LIT.tolist()
    if np.isnan(none):
        assert len(load(path, onset="laser_onset", stimulus="level").trials) == LIT.sum()


@pytest.mark.parametrize("onset", [{"stimOnset": 0.25}, {"stim_start": 0.1 + np.arange(TRIALS) % 7 / 16}])
def test_the_onset_within_trials_may_be_one_number_or_be_called_a_start(tmp_path, onset):
    at_s = np.broadcast_to(*onset.values(), TRIALS)
    spikes = cells((after + at for unit in AFTER_S for after, at in zip(unit, at_s, strict=True)), (UNITS, TRIALS))
    check(recording := load(mat(tmp_path, spikes=spikes, level=LEVELS, params={"stimDur": 0.125}, **onset)))
    assert {trial.duration_s for trial in recording.trials} == {0.125} and not recording.trials[0].conditions


def test_seconds_that_are_said_to_be_milliseconds_are_refused(tmp_path):
    path = mat(tmp_path, spikes=cells((after for unit in AFTER_S for after in unit), (UNITS, TRIALS)), level=LEVELS)
    check(load(path))
    with pytest.raises(NeedsChoices, match="within 5 ms"):
        load(path, spike_unit="ms")


def test_a_stimulus_lasts_from_its_on_to_its_off(tmp_path):
    spikes = [cells(50 + 1000 * AFTER_S[unit][trial] for unit in range(UNITS)) for trial in range(TRIALS)]
    trials = structs(spikes_ms=spikes, level=LEVELS, stimOn=[50.0] * TRIALS, stimOff=[250.0] * TRIALS)
    check(recording := load(mat(tmp_path, trials=trials)))
    assert recording.trials[0].duration_s == pytest.approx(0.2) and not recording.trials[0].conditions


@pytest.mark.parametrize(
    "values, blank",
    [
        ([-1, 0, 90, 180, 270], -1),
        ([0, 90, 180, 270, 999], 999),
        ([-1, 0.02, 0.04, 0.08, 0.16], -1),
        ([-1, 0, 1, 2, 3], None),
        ([-1, 4, 9, 14, 19], None),
        ([-1, 0, 0.25, 0.5, 1], None),
        ([-1, 0.25, 0.5, 0.75, 1], None),
        ([62, 125, 250, 500, 999], None),
    ],
)
def test_a_number_that_stands_for_a_blank_is_no_value_of_the_parameter(tmp_path, values, blank):
    played = np.array(values)[LEVELS // 10 - 2]
    recording = load(mat(tmp_path, spikes=cells(TRAINS_S), onsets=ONSETS_S, setting=played))
    found = [recording.stimuli.parameters["setting"][recording.stimuli.index(t.stimulus)] for t in recording.trials]
    np.testing.assert_array_equal(found, np.where(played == blank, np.nan, played))
    assert any("no value" in remark for remark in recording.remarks) == (blank is not None)


def test_counts_and_amplitudes_are_one_value_a_trial(tmp_path):
    check(load(mat(tmp_path, counts=COUNTS, level=LEVELS)), timed=False)
    with pytest.raises(NeedsChoices, match="--variable X --axes trial,unit"):
        load(path := mat(tmp_path, X=COUNTS.T + 0.25, level=LEVELS))
    assert list(load(path, variable="X").trials[3].values) == list(COUNTS[:, 3] + 0.25)


def test_a_binned_session_takes_its_trials_from_a_stimulus_vector(tmp_path):
    binned, shown = np.zeros((UNITS, 100_000)), np.zeros(100_000)
    binned[CLUSTERS, (1000 * TIMES_S).astype(int)] = 1
    shown[np.round(1000 * ONSETS_S).astype(int)[:, None] + np.arange(400)] = LEVELS[:, None]
    check(recording := load(mat(tmp_path, spk=sparse.csc_array(binned), stim=shown), raster_bin=0.001))
    assert recording.trials[0].duration_s == pytest.approx(0.4)


def test_several_readings_are_offered_and_one_can_be_saved(tmp_path):
    path = mat(tmp_path, sorted=cells(TRAINS_S), unsorted=cells(TRAINS_S[:2]), **LOG)
    with pytest.raises(NeedsChoices, match="2 ways") as asked:
        load(path)
    words = shlex.split(str(asked.value).splitlines()[1].rpartition(": ")[2])
    save_choices(Choices(variable=words[1], axes=words[3]), path, tmp_path / "rig.json")
    check(load(path, choices=tmp_path / "rig.json"))


def test_unlabelled_axes_are_asked_for_where_the_counts_contradict_the_usual_order(tmp_path):
    with pytest.raises(NeedsChoices, match="--axes trial,stimulus"):
        load(mat(tmp_path, spikes=cells((AFTER_S[3][row] for row in BY_LEVEL.T.flat), (6, 5))))


@pytest.mark.parametrize("choices", [{}, {"variable": "dff"}, {"variable": "dff", "axes": "trial"}, {"variable": "F"}])
def test_traces_are_never_spike_times(tmp_path, rng, choices):
    traces = cells(np.exp(-np.arange(40) / 9) + rng.normal(0, 0.2, 40) for _ in range(TRIALS))
    with pytest.raises(InputError, match="one amplitude for each cell") as refusal:
        load(mat(tmp_path, dff=traces, F=500 + np.sin(np.arange(900) / 7) + rng.random(900), **LOG), **choices)
    assert "damaged" not in str(refusal.value) and "cut short" not in str(refusal.value)


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_matlab_tables_strings_and_categoricals_are_read(tmp_path, version):
    from matio import save_to_mat

    log = pd.DataFrame({"onset": ONSETS_S, "stimulus": pd.Categorical([f"L{level}" for level in LEVELS])})
    names = np.array([list("abcd")], np.dtypes.StringDType())
    variables = {"spikes": cells((train[None] for train in TRAINS_S), (1, -1)), "log": log, "unit_names": names}
    save_to_mat(tmp_path / "day.mat", variables, version=version)
    recording = load(tmp_path / "day.mat")
    assert recording.units == tuple("abcd")
    assert [(trial.stimulus, trial.onset_s) for trial in recording.trials] == list(
        zip(log.stimulus, ONSETS_S, strict=True)
    )


def test_pickles_are_named_and_not_opened(tmp_path):
    np.savez(tmp_path / "day.npz", spikes=cells(TRAINS_S))
    with pytest.raises(InputError, match=r"spikes \(unreadable: pickled"):
        load(tmp_path / "day.npz")


def test_a_bare_list_with_decimal_commas_is_not_read_as_two_columns(tmp_path):
    (tmp_path / "cell1.txt").write_text("".join(f"{time_s:.4f}\n" for time_s in TRAINS_S[0]).replace(".", ","))
    with pytest.raises(InputError, match="decimal commas"):
        inspect(tmp_path)


def test_nwb_images_become_stimuli_and_units_are_found_under_processing(tmp_path):
    from PIL import Image
    from pynwb import NWBHDF5IO, NWBFile, base, image, misc

    file, pixels = (
        NWBFile("simulated", "a", datetime(2021, 1, 1, tzinfo=UTC)),
        _rng.integers(255, size=(5, 6, 8), dtype="u1"),
    )
    file.create_processing_module("ecephys", "sorted").add(units := misc.Units(name="units"))
    for train in TRAINS_S:
        units.add_unit(spike_times=train)
    images = [image.GrayscaleImage(name=name, data=data) for name, data in zip("edcba", pixels, strict=True)]
    order = base.ImageReferences(name="order_of_images", data=images)
    file.add_stimulus_template(pool := base.Images(name="pool", images=images, order_of_images=order))
    shown = (LEVELS // 10 - 2).astype("u4")
    file.add_stimulus(image.IndexSeries(name="shown", data=shown, unit="N/A", timestamps=ONSETS_S, indexed_images=pool))
    with NWBHDF5IO(tmp_path / "day.nwb", "w") as io:
        io.write(file)
    recording = load(tmp_path / "day.nwb")
    assert [len(trial.between(0, 0.4).times_s) for trial in recording.trials] == list(COUNTS.sum(0))
    media = [recording.stimuli.media[recording.stimuli.positions[trial.stimulus]] for trial in recording.trials]
    np.testing.assert_array_equal([np.asarray(Image.open(path)) for path in media], pixels[shown])


def test_long_trains_are_merged_as_a_stable_sort_would(rng):
    trains = [
        np.sort(rng.integers(10**6, size=size) / 300 + 1e-9 * rng.integers(3, size=size))
        for size in (0, 7, 600_000, 500_000)
    ]
    merged, plain = from_trains(dict(zip("abcd", trains, strict=True))).spikes, Spikes.of_trains(trains)
    assert np.array_equal(merged.times_s, plain.times_s) and np.array_equal(merged.unit, plain.unit)


def test_a_cells_file_that_differs_from_the_others_is_not_dropped(tmp_path):
    pd.DataFrame(LOG).to_csv(tmp_path / "log.csv", index=False)
    for unit, train in enumerate(TRAINS_S):
        np.savetxt(tmp_path / f"cell{unit}.txt", train, header="Rat 4" * (unit == 2), comments="")
    with pytest.raises(NeedsChoices, match="cell2"):
        load(tmp_path)


def test_an_empty_line_is_a_silent_trial_only_if_the_files_then_agree(tmp_path):
    path = lines(tmp_path) / "cell1/30.txt"
    rows = path.read_text().splitlines()
    path.write_text("\n".join([*rows, "", "", ""]))
    check(load(tmp_path))
    path.write_text("\n".join(["", *rows[1:]]))
    first = next(trial for trial in load(tmp_path).trials if trial.stimulus == "30")
    assert first.recorded is None and set(first.between(0, 0.4).unit) == {0, 2, 3}


@pytest.mark.parametrize("filler", [np.nan, 0, -1])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_padded_times_are_never_read_as_amplitudes(tmp_path, filler, order):
    padded = np.full((UNITS, TRIALS, COUNTS.max()), filler, float)
    for unit, trial in np.ndindex(UNITS, TRIALS):
        padded[unit, trial, : COUNTS[unit, trial]] = AFTER_S[unit][trial]
    check(load(mat(tmp_path, spikes=padded.transpose(order), level=LEVELS)))
    ticks = np.where(padded > 0, np.rint(padded * 1e6), np.nan_to_num(filler)).astype("i4")
    check(load(mat(tmp_path, spikes_us=ticks.transpose(order), level=LEVELS)))


def test_spikes_that_are_neither_counts_nor_times_need_confirming(tmp_path, rng):
    with pytest.raises(NeedsChoices, match="--variable spikes --axes trial,unit"):
        load(mat(tmp_path, spikes=rng.uniform(1, 2, (TRIALS, UNITS)), level=LEVELS))


def test_ids_that_miss_a_spike_do_not_merge_the_units(tmp_path):
    with pytest.raises(InputError, match=f"clusters has {len(TIMES_S) - 1} values"):
        load(mat(tmp_path, spike_times=TIMES_S, clusters=CLUSTERS[:-1], **LOG))


def test_a_short_window_in_milliseconds_is_not_read_as_seconds(tmp_path):
    with pytest.raises(NeedsChoices, match="--spike-unit"):
        load(mat(tmp_path, spikes=cells([100 * after for after in AFTER_S[0]]), level=LEVELS))


def test_an_onset_within_the_trial_has_the_unit_that_its_name_says(tmp_path, rng):
    onsets_ms = rng.integers(300, 900, TRIALS)
    late_s = cells([after + onset / 1000 for after, onset in zip(AFTER_S[3], onsets_ms, strict=True)])
    check(load(mat(tmp_path, spikes=late_s, stim_on_ms=onsets_ms, level=LEVELS), duration=0.4), [3])
    unnamed = load(mat(tmp_path, spikes=late_s, stim_on=onsets_ms, level=LEVELS))
    assert "stim_on lies after" in " ".join(unnamed.remarks)


@pytest.mark.parametrize("again", [slice(None), slice(600), CLUSTERS == 2])
def test_spikes_that_were_pasted_twice_count_once(tmp_path, again):
    times_s, clusters = np.r_[TIMES_S, TIMES_S[again]], np.r_[CLUSTERS, CLUSTERS[again]]
    pd.DataFrame({"unit": clusters, "time_s": times_s}).to_csv(tmp_path / "spikes.csv", index=False)
    pd.DataFrame({"stimulus": LEVELS, "onset_s": ONSETS_S}).to_csv(tmp_path / "trials.csv", index=False)
    for source in (tmp_path, mat(tmp_path, spike_times=times_s, clusters=clusters, **LOG)):
        recording = load(source)
        found = [np.bincount(trial.between(0, 0.4).unit, minlength=UNITS) for trial in recording.trials]
        assert np.array_equal(np.transpose(found), COUNTS)
        assert f"{len(TIMES_S[again])} spikes are listed twice" in " ".join(recording.remarks)


def test_the_ties_of_a_coarse_clock_stay(tmp_path):
    recording = load(mat(tmp_path, spike_times=np.ceil(TIMES_S * 20) / 20 + 0.001, clusters=CLUSTERS, **LOG))
    assert sum(len(trial.between(0, 0.6).unit) for trial in recording.trials) == COUNTS.sum()


def test_a_lone_stimulus_takes_its_course_from_the_spikes_file(tmp_path, rng):
    (playlist := tmp_path / "order.txt").write_text("noise\n" * TRIALS)
    light = rng.normal(size=150)
    path = mat(tmp_path, spikes=cells(TRAINS_S), onsets=ONSETS_S, light=light)
    for options in ({}, {"frame_rate": 100}):
        (trace,) = load(path, playlist=playlist, duration=1.5, **options).stimuli.features["user"]
        np.testing.assert_allclose(trace[:, 0], light.repeat(2), atol=1e-4)
    unfitting = load(path, playlist=playlist, duration=1.1)
    assert not unfitting.stimuli.features and "If light is" in unfitting.remarks[-1]


def test_a_raster_of_rates_gives_the_spikes_that_were_counted(tmp_path):
    recording = load(mat(tmp_path, psth=1000.0 * RASTER, level=LEVELS, t=np.arange(-50, 400) / 1000))
    check(recording)
    assert "spikes a second" in " ".join(recording.remarks)


def test_bins_of_a_tenth_of_a_millisecond_are_not_read_as_seconds(tmp_path):
    path = mat(tmp_path, raster=RASTER.repeat(2, 2), level=LEVELS, t=np.arange(-100, 800) / 10)
    with pytest.raises(NeedsChoices, match="--raster-bin"):
        load(path)
    assert load(path, raster_bin=0.0001).trials[0].duration_s == pytest.approx(0.08)


def test_a_flat_list_may_end_in_nan(tmp_path):
    filler = np.full(7, np.nan)
    check(load(mat(tmp_path, spike_times=np.r_[TIMES_S, filler], clusters=np.r_[CLUSTERS, filler], **LOG)))


def test_the_spikes_amplitudes_are_not_offered_as_their_times(tmp_path, rng):
    amplitudes = cells([rng.uniform(20, 90, len(train)) for train in TRAINS_S])
    check(load(mat(tmp_path, spikes=cells(TRAINS_S), amplitudes=amplitudes, **LOG)))


def test_the_only_other_column_of_a_table_of_trials_names_the_stimulus(tmp_path):
    log = pd.DataFrame({"start_time": ONSETS_S, "stop_time": ONSETS_S + 0.4, "level": LEVELS})
    log.to_csv(tmp_path / "log.csv", index=False)
    check(load(mat(tmp_path, spikes=cells(TRAINS_S)), trials=tmp_path / "log.csv"))
