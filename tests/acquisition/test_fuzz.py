"""Every file parser of ours, on seeded damage to a good file. It gives a recording or one message, and nothing else.

For a longer search, set FUZZ_ROUNDS.
"""

import json
import os
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import psutil
import pytest
from scipy.io import savemat

from isoresponse.acquisition import Choices, InputError, Space, export, inspect, load, save_choices
from isoresponse.acquisition.journal import write_recording
from isoresponse.acquisition.simulated.day import SimulatedDay
from isoresponse.acquisition.space_files import load_stimuli_or_space
from isoresponse.acquisition.space_rules import Rule

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 30))
BYTES = [0, 1, 127, 128, 255, *b'0-9.,;e"\n\t']
ODD_VALUES = [None, True, -1, 0, 1e308, 10**30, "", "x", "\0", "../..", [], [[]], [-1], [None], {}, {"a": 1}]
ODD_ARRAYS = [[], 0.0, [np.nan] * 30, [np.inf] * 3, -np.arange(30), np.zeros((30, 2)), np.ones((2, 3, 4)), [b"x"] * 30]
ODD_CELLS = ["", "0", "-1", "1.5", "1e308", "1e-320", "9" * 30, "inf", "-inf", "nan", "x", "²", "1,1", "|", "TRUE"]
SPACE = """parameter,low,high,scale,step,levels,exclude
hz,500,16000,log,,,hz > 8000 and level > 70
level,30,80,linear,5,,
angle,0,360,circular,,,
ear,,,,,left|right,ear = left and level < 35
"""
TTL = {"onset": "line 1", "stimulus": "lines 2-4"}


def tables(known, folder):
    known.write_tables(folder)
    (folder / "stimuli.csv").write_text("stimulus;level;group\n" + "".join(f"{n};{n},5 dB;a\n" for n in range(1, 7)))
    (folder / "units.csv").write_text("unit,depth,quality\n1,1.5,good\n2,2,noise\n")
    (folder / "missing.csv").write_text("unit,trial\n10,3\n2,30\n")
    np.save(folder / "features.npy", np.eye(6))
    return folder, {}, "1"


def responses(known, folder):
    rows = "".join(f"1,{code},{trial},{code},0.5\n" for trial, code in enumerate(known.codes))
    (folder / "responses.csv").write_text("unit,stimulus,trial,value,duration_s\n" + rows)
    (folder / "features.csv").write_text("stimulus,a,b\n" + "".join(f"{n},{n}.5,{-n}\n" for n in range(1, 6)))
    return folder, {}, None


def phy(known, folder):
    sorted_ = known.write_phy(folder / "phy")
    (sorted_ / "cluster_group.tsv").write_text("cluster_id\tgroup\n1\tgood\n2\tnoise\n")
    (folder / "pulses.txt").write_text("".join(f"{onset_s}\n" for onset_s in known.onsets_s))
    (folder / "order.txt").write_text("".join(f"{code}\n" for code in known.codes))
    return sorted_, {"events": folder / "pulses.txt", "playlist": folder / "order.txt"}, "1"


def exported(known, folder):
    export(load(tables(known, folder.with_name("source"))[0]), folder)
    return folder, {}, "1"


def saved_choices(known, folder):
    source, given, unit = phy(known, folder.with_name("source"))
    save_choices(Choices(**given, codes="1-5", duration=0.5, keep_noise=True), source, folder / "choices.json")
    return source, {"choices": folder / "choices.json"}, unit


def playlist(write):
    def written(known, folder):
        source, given, unit = phy(known, folder.with_name("source"))
        return source, given | {"playlist": write(known, folder)}, unit

    return written


def psychopy_log(known, folder):
    rows = [f"{code},{n // 5},{n},{known.onsets_s[n] + 8:.4f},{n % 2},0.5,0,\n" for n, code in enumerate(known.codes)]
    header = "stimulus,trials.thisRepN,trials.thisN,grating.started,laser,duration_s,rejected,\n,,,,,,,\n"
    (folder / "log.csv").write_text(header + "".join(rows))
    return folder / "log.csv"


def array_playlist(known, folder):
    savemat(folder / "order.mat", {"stimulus": known.codes.astype(object), "onset": known.onsets_s + 8})
    return folder / "order.mat"


def own_arrays(ending):
    def written(known, folder):
        (samples, units), path = known.spikes(), folder / f"day{ending}"
        arrays = {"spike_times": samples / 30000, "clusters": units, "onsets": known.onsets_s, "stimulus": known.codes}
        if ending == ".h5":
            with h5py.File(path, "w") as file:
                file.update(arrays)
        elif ending == ".npy":
            for name, values in arrays.items():
                np.save(folder / name, values)
        else:
            savemat(path, arrays) if ending == ".mat" else np.savez(path, **arrays)
        return folder if ending == ".npy" else path, {}, "1"

    return written


def text_lines(known, folder):
    for unit, train in known.trains.items():
        lines = [train[(train >= onset_s) & (train < onset_s + 0.9)] - onset_s for onset_s in known.onsets_s]
        (folder / f"unit{unit}.txt").write_text("".join(" ".join(map("{:.4f}".format, line)) + "\n" for line in lines))
    np.savetxt(folder / "stimulus.txt", known.codes, "%d")
    return folder, {}, "unit1"


def row_for_each_spike(known, folder):
    trial = known.onsets_s.searchsorted(known.trains[1]) - 1
    columns = {"spike_time": known.trains[1] - known.onsets_s[trial], "trial": trial, "stimulus": known.codes[trial]}
    pd.DataFrame(columns).to_csv(folder / "rows.csv", index=False)
    return folder / "rows.csv", {}, "spike_time"


def spikeglx(known, folder):
    day = SimulatedDay.of(trials=30)
    (folder / "order.txt").write_text("\n".join(["stimulus", *day.played]))
    return day.write(folder, catgt=True), {"playlist": folder / "order.txt"}, None


def live_run(known, folder):
    write_recording((day := SimulatedDay.of(trials=30)).live_run(), folder / "day.isor")
    return day.write(folder.with_name("source"), catgt=True), {"trials": folder / "day.isor"}, None


def saved_work(known, folder):
    recording = load(tables(known, folder.with_name("source"))[0])
    write_recording(replace(recording, trials=[t.cropped(0, 0.5) for t in recording.trials]), folder / "work.isor")
    return folder / "work.isor", {}, "1"


WRITERS = {
    "psychopy log": playlist(psychopy_log),
    "array playlist": playlist(array_playlist),
    **{f"own {ending}": own_arrays(ending) for ending in (".mat", ".npz", ".npy", ".h5")},
    "text lines": text_lines,
    "row for each spike": row_for_each_spike,
    "catgt": spikeglx,
    "live run": live_run,
    "saved work": saved_work,
    "tables": tables,
    "responses": responses,
    "phy": phy,
    "export": exported,
    "choices": saved_choices,
    "plexon": lambda known, folder: (known.write_plexon(folder), {"onset": "strobed"}, "ch7#1"),
    "neuralynx": lambda known, folder: (
        known.write_neuralynx(folder),
        {"onset": "board 0 port 2", "stimulus": "code"},
        None,
    ),
    "tdt": lambda known, folder: (known.write_tdt(folder), {"onset": "Stim", "sort": "mine"}, "ch3#4"),
    "nex": lambda known, folder: (known.write_neuroexplorer(folder), {"onset": "Strobed"}, "1"),
    "nex5": lambda known, folder: (known.write_neuroexplorer(folder, True), {"onset": "Strobed"}, "1"),
    "open ephys": lambda known, folder: (known.write_open_ephys(folder, messages=[(1, "hello")]), TTL, "E1#1"),
    "open ephys legacy": lambda known, folder: (known.write_open_ephys_legacy(folder), TTL, "E1#1"),
}


def is_refused(source, **choices):
    """Whatever loads must be fit for use."""
    try:
        recording = load(source, **choices)
    except InputError as error:
        assert str(error).endswith(".")
        return True
    for trial in recording.trials:
        assert trial.stimulus in recording.stimuli.positions and np.isfinite(trial.onset_s)
    if spikes := recording.trials and recording.trials[0].spikes:
        assert np.isfinite(spikes.times_s).all() and (np.diff(spikes.times_s) >= 0).all()
        assert spikes.unit.max(initial=0) < len(recording.units)
    return False


def mangled(content, rng):
    """Cut short, spliced, or with a few bytes changed, mostly near the start."""
    first, last = np.sort(rng.integers(len(content), size=2))
    if (way := rng.integers(6)) < 2:
        return content[:first] + (content[last:] if way else b"")
    changed, count = np.frombuffer(content, np.uint8).copy(), rng.integers(1, 8)
    changed[(rng.random(count) ** (way - 1) * len(content)).astype(int)] = rng.choice(BYTES, count)
    return changed.tobytes()


def with_an_odd_value(value, rng):
    """JSON with one value, at any depth, of another kind."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.15:
        return ODD_VALUES[rng.integers(len(ODD_VALUES))]
    key = list(value)[rng.integers(len(value))] if isinstance(value, dict) else rng.integers(len(value))
    value[key] = with_an_odd_value(value[key], rng)
    return value


def with_an_odd_cell(table, rng):
    rows = [line.split(",") for line in table.splitlines()]
    row = rows[rng.integers(len(rows))]
    row[rng.integers(len(row))] = rng.choice(ODD_CELLS)
    return "".join(",".join(row) + "\n" for row in rows)


@pytest.fixture
def written(known, tmp_path, name):
    (folder := tmp_path / "données 1").mkdir()
    return folder, *WRITERS[name](known, folder)


@pytest.mark.parametrize("name", WRITERS)
def test_a_good_file_loads_and_is_then_left_alone(known, written):
    """Windows cannot move or replace a file that is still open or mapped."""
    folder, source, choices, unit = written
    recording, process = load(source, **choices), psutil.Process()
    held = [*process.open_files(), *(process.memory_maps() if hasattr(process, "memory_maps") else ())]
    assert len(recording.trials) == 30 and not [file.path for file in held if file.path.startswith(str(folder))]
    if unit:
        known.check(recording, unit)


@pytest.mark.parametrize("name", WRITERS)
def test_mangled_bytes(written, rng):
    folder, source, choices, _ = written
    files, refused = sorted(path for path in folder.rglob("*") if path.is_file()), 0
    for turn in range(ROUNDS):
        content = (path := files[turn % len(files)]).read_bytes()
        path.write_bytes(mangled(content, rng))
        refused += is_refused(source, **choices)
        path.write_bytes(content)
    assert refused


@pytest.mark.parametrize("name", ["export", "choices", "open ephys"])
def test_odd_values_in_json(written, rng):
    folder, source, choices, _ = written
    (path,) = [*folder.glob("*.json"), *folder.rglob("*.oebin")]
    content, refused = path.read_bytes(), 0
    for _ in range(2 * ROUNDS):
        path.write_text(json.dumps(with_an_odd_value(json.loads(content), rng)))
        refused += is_refused(source, **choices)
    assert 0 < refused < 2 * ROUNDS


@pytest.mark.parametrize("ours", [True, False])
def test_odd_datasets_in_nwb(known, tmp_path, rng, ours):
    pytest.importorskip("pynwb")
    export(load(known.write_tables(tmp_path / "tables")), good := tmp_path / "good.nwb")
    with h5py.File(good, "r+") as file:
        if not ours:
            del file["scratch"]
        names = [f"{table}/{column}" for table in ("units", "intervals/trials") for column in file[table]]
    refused = 0
    for _ in range(ROUNDS):
        with h5py.File(path := shutil.copyfile(good, tmp_path / "odd.nwb"), "r+") as file:
            del file[name := rng.choice(names)]
            if rng.random() < 0.9:
                file[name] = ODD_ARRAYS[rng.integers(len(ODD_ARRAYS))]
        refused += is_refused(path)
    assert 0 < refused < ROUNDS


def test_odd_matlab_variables(tmp_path, rng):
    def variable(depth=0):
        shape, way = rng.integers(4, size=rng.integers(1, 4)), rng.integers(5 if depth < 2 else 3)
        if way == 3:
            return np.fromiter((variable(depth + 1) for _ in range(shape.prod())), object).reshape(shape)
        if way == 4:
            return {"times": variable(depth + 1)}
        return [rng.poisson(1, shape + 1), np.sort(rng.random(5)), ODD_ARRAYS[rng.integers(len(ODD_ARRAYS))]][way]

    refused = 0
    for _ in range(3 * ROUNDS):
        savemat(tmp_path / "a.mat", {"spikes": variable(), "stimulus": variable(1)})
        axes = rng.choice([None, None, "unit", "trial,time", "trial,stimulus", "stimulus,time"])
        refused += is_refused(tmp_path / "a.mat", raster_bin=0.01, axes=axes)
    assert 0 < refused < 3 * ROUNDS


@pytest.mark.parametrize(("name", "start"), [("a.nev", b"NEURALEV"), ("a.smr", b"\x06\0(C) CED 87")])
def test_random_headers_of_the_formats_that_neo_reads(tmp_path, rng, name, start):
    for _ in range(ROUNDS):
        rest = rng.choice([0] * 30 + BYTES, rng.integers(3000)).astype(np.uint8)
        (tmp_path / name).write_bytes(start + rest.tobytes())
        with pytest.raises(InputError):
            inspect(tmp_path / name, onset="none")


def test_random_codes_and_channel_names(known, tmp_path, rng):
    node = known.write_open_ephys(tmp_path, messages=[(t, f"stim={t % 3}") for t in known.onsets_s])
    pieces = [*"*{}[]-+:,(\\?²", "{}", "1", "4", "9" * 30, "lines ", "word", "stim=", "MessageCenter", "text"]
    refused = 0
    for _ in range(4 * ROUNDS):
        typed = {
            rng.choice(["onset", "stimulus", "codes", "onset_codes"]): "".join(rng.choice(pieces, rng.integers(1, 4)))
        }
        refused += is_refused(node, **{"onset": "line 1", "stimulus": "MessageCenter"} | typed)
    assert 0 < refused < 4 * ROUNDS


def test_odd_values_in_spikeglx_meta(tmp_path, rng):
    run, refused = SimulatedDay.of(trials=8).write(tmp_path), 0
    for path in rng.choice(sorted(run.rglob("*.meta")), 2 * ROUNDS):
        lines = (content := path.read_text()).splitlines()
        key = lines.pop(rng.integers(len(lines))).partition("=")[0]
        key = rng.choice([key] * 6 + ["syncSourcePeriod", "niMaxInt", "snsSaveChanSubset", "fileTimeSecs"])
        path.write_text("\n".join([*lines, f"{key}={rng.choice(ODD_CELLS)}"]))
        refused += is_refused(run, onset="bit 1", stimulus="bits 2-5")
        path.write_text(content)
    assert 0 < refused < 2 * ROUNDS


@pytest.mark.parametrize("name", ["tables", "responses", "psychopy log", "row for each spike"])
def test_odd_cells_in_tables(written, rng):
    folder, source, choices, _ = written
    refused = 0
    for path in rng.choice(sorted(folder.glob("*.csv")), ROUNDS):
        content = path.read_text()
        path.write_text(with_an_odd_cell(content, rng))
        refused += is_refused(source, **choices)
        path.write_text(content)
    assert 0 < refused < ROUNDS


def test_a_table_of_ranges(tmp_path, rng):
    """Whatever is accepted must give points that keep to it."""
    refused = 0
    for turn in range(3 * ROUNDS):
        damaged = with_an_odd_cell(SPACE, rng).encode() if turn % 3 else mangled(SPACE.encode(), rng)
        (tmp_path / "space.csv").write_bytes(damaged)
        try:
            space = load_stimuli_or_space(tmp_path)
        except InputError:
            refused += 1
            continue
        values = space.values(space.sample(20, rng))
        for parameter in space.parameters:
            parameter.check(values[parameter.name])
        assert space.allows(values).all() and Space.from_data(space.to_data()).names == space.names
    assert 0 < refused < 3 * ROUNDS


def test_random_rules(rng):
    values = {"hz": np.array([0.0, 4000]), "level": np.array([-5.0, 70]), "ear": np.array(["left", "right"], object)}
    terms = ["hz", "level", "ear", "'left'", "0", "50", "1e999", "9" * 330, "1j", "True", "abs(level)", "min(hz)", ""]
    signs, refused = [*"<>=+-*/^%≤,.[(", "!=", "and", "or not", "if", "in", ""], 0
    for _ in range(30 * ROUNDS):
        words = [word for _ in range(rng.integers(1, 4)) for word in (rng.choice(signs), rng.choice(terms))]
        text = " ".join([rng.choice(terms), *words, rng.choice(["", "> 60"])])
        try:
            rule = Rule(text, {"hz": (), "level": (), "ear": ("left", "right")})
        except InputError:
            refused += 1
        else:
            assert np.broadcast_to(rule.holds(values), 2).dtype == bool
    assert 0 < refused < 30 * ROUNDS
