"""Formats and features for which there is no real file, written here from their descriptions."""

from datetime import UTC, datetime

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from isoresponse.acquisition import InputError, NeedsChoices, inspect, load


def test_plexon_strobes(known, tmp_path):
    known.check(load(known.write_plexon(tmp_path), onset="strobed"), "ch7#1")


def test_neuralynx_files_line_up_and_codes_are_unsigned(known, tmp_path):
    spikes = known.write_neuralynx(tmp_path).read_bytes()
    known.check(
        load(tmp_path / "TT1.ntt", onset="board 0 port 2", stimulus="code"), "TT1#1", code=lambda c: int(c) - 40000
    )
    (tmp_path / "TT1.ntt").write_bytes(spikes + spikes[16384:])
    with pytest.raises(InputError, match="clock resets at record 691"):
        load(tmp_path)


def test_a_tdt_block_with_strobes_and_an_offline_sort(known, tmp_path):
    index = known.write_tdt(tmp_path)
    known.check(load(tmp_path, onset="Stim"), "ch3#1")
    recording = load(index, onset="Stim", sort="mine")
    known.check(recording, "ch3#4")
    assert recording.units == ("ch3#4",)
    index.write_bytes(index.read_bytes()[: -5 * 40])
    with pytest.raises(InputError, match="cut short"):
        load(index, onset="Stim")


def test_open_ephys_arrays_left_open_by_a_crash_are_recovered(known, tmp_path):
    node = known.write_open_ephys(tmp_path)
    for path in node.glob("*/*/events/*/TTL/*.npy"):
        values = np.load(path)
        np.save(path, values[:0])
        path.write_bytes(path.read_bytes() + values.tobytes())
    recording = load(node, onset="line 1", stimulus="lines 2-4")
    known.check(recording, "E1#1")
    assert "never closed" in recording.remarks[0]


def test_nwb_observation_intervals_invalid_times_and_unit_columns(known, tmp_path):
    pynwb = pytest.importorskip("pynwb")
    file = pynwb.NWBFile("test", "id", datetime.now(UTC))
    file.add_unit_column("quality", "")
    seen = {1: [[0, 33]], 2: [[0, 10.6], [20, 25], [25, 33]], 10: [[0, 33]]}
    for unit, train in known.trains.items():
        quality = "noise" if unit == 10 else "good"
        file.add_unit(id=unit, spike_times=train[::-1], obs_intervals=np.array(seen[unit], float), quality=quality)
    file.add_trial_column("stimulus", "")
    file.add_trial_column("level", "")
    for onset_s, code in zip(known.onsets_s, known.codes, strict=True):
        file.add_trial(np.nan if onset_s == 2 else onset_s, onset_s + 0.7, stimulus=int(code), level=str(code * 1.5))
    file.add_invalid_time_interval(28.2, 28.4)
    with pynwb.NWBHDF5IO(tmp_path / "a.nwb", "w") as writer:
        writer.write(file)
    recording = load(tmp_path / "a.nwb")
    known.check(recording, trials=28)
    assert recording.units == ("1", "2") and list(recording.stimuli.parameters["level"]) == [1.5, 3, 4.5, 6, 7.5]
    assert [trial.onset_s for trial in recording.trials if trial.recorded is not None] == list(range(10, 20))
    assert next(trial for trial in recording.trials if trial.onset_s == 9).observed_s == pytest.approx((-9, 1.6))


def cells(items, shape):
    return np.fromiter(items, object).reshape(shape)


def test_matlab_cells_of_continuous_spike_times_with_onsets(known, tmp_path):
    units = np.array([(train,) for train in known.trains.values()], [("times", object)])
    names = cells((f"s{code}" for code in known.codes), -1)
    savemat(tmp_path / "a.mat", {"units": units, "log": {"onsets": known.onsets_s, "names": names}})
    known.check(load(tmp_path / "a.mat", onset="log.onsets", stimulus="log.names"), code=lambda name: int(name[1:]))
    (tmp_path / "a.mat").write_bytes((tmp_path / "a.mat").read_bytes()[:3000])
    with pytest.raises(InputError, match="cut short"):
        inspect(tmp_path / "a.mat")


def test_matlab_cells_by_stimulus_and_trial_in_milliseconds(known, tmp_path):
    trials = [[np.nan] if n == 5 else 90.0 - 10 * np.arange(n // 3 + 1) for n in range(12)]
    savemat(tmp_path / "a.mat", {"spikes": cells(map(np.array, trials), (4, 3)), "frequency": [1, 2, 4, 8]})
    with pytest.raises(NeedsChoices, match="--spike-unit"):
        load(tmp_path / "a.mat")
    recording = load(tmp_path / "a.mat", spike_unit="ms")
    known.check(recording, trials=11)
    assert list(recording.stimuli.parameters["frequency"]) == [1, 2, 4, 8]


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_a_matlab_raster_gives_its_counts_back(tmp_path, rng, version):
    raster, path = rng.poisson(0.3, (4, 3, 50)).astype(float), tmp_path / "a.mat"
    if version == "5":
        savemat(path, {"raster": raster})
    else:
        with h5py.File(path, "w", userblock_size=512) as file:
            file["raster"] = raster.T
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file")
    with pytest.raises(NeedsChoices, match="--raster-bin"):
        load(path)
    recording = load(path, raster_bin=0.01, raster_start=-0.1)
    assert [trial.stimulus for trial in recording.trials] == ["1", "2", "3", "4"] * 3
    counts = [np.histogram(trial.between(-0.1, 0.4).times_s, 50, (-0.1, 0.4))[0] for trial in recording.trials]
    np.testing.assert_array_equal(counts, raster.transpose(1, 0, 2).reshape(12, 50))
    assert recording.trials[5].observed_s == pytest.approx((-0.1, 0.4))


def test_matlab_7_3_cells(known, tmp_path):
    with h5py.File(path := tmp_path / "a.mat", "w", userblock_size=512) as file:
        places = [file.create_dataset(f"#refs#/{unit}", data=train[None]).ref for unit, train in known.trains.items()]
        file.create_dataset("spikes", data=np.array(places)[:, None], dtype=h5py.ref_dtype)
        file["on"], file["stimulus"] = known.onsets_s[None], known.codes[None]
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    known.check(load(path))


def test_axes_that_could_be_in_any_order_are_asked_for(tmp_path, rng):
    raster = rng.poisson(0.3, (50, 2, 4, 3)).astype(float)
    raster[:, 1, 0, 0] = np.nan
    savemat(tmp_path / "a.mat", {"raster": raster})
    with pytest.raises(NeedsChoices, match=r"50 × 2 × 4 × 3.*--axes"):
        load(tmp_path / "a.mat", raster_bin=0.001)
    recording = load(tmp_path / "a.mat", raster_bin=0.001, axes="time,unit,stimulus,trial")
    assert list(recording.trials[0].recorded) == [True, False]
    assert list(np.bincount(recording.trials[6].between(0, 0.05).unit)) == list(raster[:, :, 2, 1].sum(0))
