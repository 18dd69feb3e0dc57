"""Open Ephys's clocks, and time that a recording or a sorting lacks although it has trials in it."""

import json
import struct

import numpy as np
import pytest

from isoresponse.acquisition import InputError, NeedsChoices, Site, inspect, load

RATE_HZ = 30000
PROBE, OTHER, CARD = "Neuropix-PXI-100.ProbeA-AP", "Neuropix-PXI-100.ProbeB-AP", "NI-DAQmx-102.PXIe-6341"
ONSETS_S = 1.0 + 0.7 * np.arange(40)


def save(folder, **arrays):
    folder.mkdir(parents=True, exist_ok=True)
    for name, values in arrays.items():
        np.save(folder / f"{name}.npy", values)


def recording(folder, streams, *, start_s=0.0, stop_s=30.0, stamps=False, sync=False, lost_s=(0, 0), trains_s=()):
    """`streams` gives each one's true rate and delay. The last has the onsets on line 2, and the first the spikes.

    Returns, for each stream, the true times of the samples that it saved.
    """
    structure, saved_s = {"GUI version": "1.0.1", "continuous": [], "events": [], "spikes": []}, {}
    for name, (rate_hz, late_s) in streams.items():
        first = 90_000 * (1 + len(saved_s))

        def sample(times_s, first=first, rate_hz=rate_hz):
            return first + np.round(np.asarray(times_s) * rate_hz).astype(np.int64)

        numbers = np.arange(sample(start_s + late_s), sample(stop_s + late_s))
        if not saved_s:
            numbers = numbers[(numbers < sample(lost_s[0])) | (numbers >= sample(lost_s[1]))]
        true_s = saved_s[name] = (numbers - first) / rate_hz
        stamps_s = np.where(stamps & (true_s > start_s + 2), 50 + true_s, -1)
        save(folder / "continuous" / name, sample_numbers=numbers, timestamps=stamps_s)
        edges = [(t + 0.5 * low, (1, -1)[low]) for t in np.arange(0.2, 200) * sync for low in (0, 1) if sync]
        edges += [(t + 0.01 * low, (2, -2)[low]) for t in ONSETS_S for low in (0, 1) if name == [*streams][-1]]
        times_s, states = np.array(sorted(e for e in edges if true_s[0] < e[0] < true_s[-1])).reshape(-1, 2).T
        save(folder / "events" / name / "TTL", sample_numbers=sample(times_s), states=states.astype(np.int16))
        entry = {"sample_rate": RATE_HZ, "stream_name": name.split(".")[1]}
        structure["continuous"].append(entry | {"folder_name": f"{name}/"})
        structure["events"].append(entry | {"folder_name": f"{name}/TTL/", "type": "int16"})
        for number, train_s in enumerate(trains_s if len(saved_s) == 1 else ()):
            save(
                folder / f"spikes/Detector/E{number}",
                sample_numbers=sample(train_s),
                clusters=np.zeros(len(train_s), "u2"),
            )
            structure["spikes"].append(entry | {"name": f"E{number}", "folder": f"Detector/E{number}/"})
    (folder / "structure.oebin").write_text(json.dumps(structure))
    return saved_s


def kilosort(folder, saved_s, rng, raw="raw.bin", span_s=(0, 30)):
    """Cluster 0 fires 10 ms after each onset, and cluster 1 at random; both only while samples were saved."""
    times_s = np.r_[ONSETS_S + 0.01, rng.uniform(0, 30, 3000)]
    samples = saved_s.searchsorted(times_s).clip(0, len(saved_s) - 1)
    kept = (np.abs(saved_s[samples] - times_s) < 1e-4) & (span_s[0] < times_s) & (times_s < span_s[1])
    save(folder, spike_times=samples[kept], spike_clusters=(np.arange(len(times_s)) >= 40)[kept].astype(np.int32))
    (folder / "params.py").write_text(f"dat_path = r'{raw}'\nn_channels_dat = 1\ndtype = 'int16'\nsample_rate = 3e4\n")
    return folder


def answered(found, unit="0"):
    """The trials in which a unit counts as recorded, after checking that it fired 10 ms after each onset."""
    place, rows = found.units.index(unit), []
    for trial in found.trials:
        if trial.recorded is None or trial.recorded[place]:
            assert place in trial.between(0.0098, 0.0102).unit
            rows.append(int(trial.stimulus))
    return rows


@pytest.fixture
def order(tmp_path):
    def choices(rows=range(40)):
        (tmp_path / "order.csv").write_text("stimulus\n" + "\n".join(map(str, rows)))
        return {"onset": "line 2", "playlist": tmp_path / "order.csv", "duration": 0.2}

    return choices


@pytest.mark.parametrize("tie", ["stamps", "sync"])
def test_a_cards_onsets_are_put_on_the_clock_of_each_probe(tmp_path, rng, order, tie):
    streams = {PROBE: (30000.9, 0), OTHER: (29999.1, 0.051), CARD: (30003, -0.03)}
    saved_s = recording(tmp_path / "node/experiment1/recording1", streams, **{tie: True})
    sortings = [
        kilosort(tmp_path / name[-9:], saved_s[name], rng, rf"D:\continuous\{name}\continuous.dat")
        for name in (PROBE, OTHER)
    ]
    found = load(sortings, events=tmp_path / "node", **order())
    assert answered(found, "ProbeA/0") == answered(found, "ProbeB/0") == list(range(40))
    assert sum("The largest residual is 0.0" in remark for remark in found.remarks) == 2
    unnamed = kilosort(tmp_path / "unnamed", saved_s[OTHER], rng)
    with pytest.raises(NeedsChoices, match="--probe: ProbeA, ProbeB"):
        load(unnamed, events=tmp_path / "node", **order())
    assert answered(load(unnamed, events=tmp_path / "node", probe="probeb", **order())) == list(range(40))
    unnamed.rename(tmp_path / "node/experiment1/recording1/continuous" / OTHER / "kilosort4")
    assert answered(load(tmp_path / "node", **order())) == list(range(40))


def test_the_card_may_have_a_record_node_of_its_own(tmp_path, rng, order):
    saved_s = recording(tmp_path / "101", {OTHER: (RATE_HZ, 0), PROBE: (30000.9, 0.02)}, sync=True)
    recording(tmp_path / "102", {CARD: (30003, -0.03)}, sync=True)
    folder = kilosort(tmp_path / "101/continuous" / PROBE / "kilosort4", saved_s[PROBE], rng)
    assert answered(load(folder, events=tmp_path / "102", **order())) == list(range(40))


def test_a_pause_in_a_legacy_file_is_undone_for_its_sorting(known, tmp_path):
    starts = 1024 * np.r_[30:340, 405:1000]
    known.write_open_ephys_legacy(tmp_path)
    header = f"header.sampleRate = {RATE_HZ};\n".encode().ljust(1024)
    (tmp_path / "100_CH1.continuous").write_bytes(header + b"".join(struct.pack("<q2062x", n) for n in starts))
    saved, (samples, units) = (starts[:, None] + np.arange(1024)).ravel(), known.spikes()
    folder, kept = known.write_phy(tmp_path / "phy"), np.isin(samples, saved)
    save(folder, spike_times=saved.searchsorted(samples[kept]), spike_clusters=units[kept])
    known.check(load(folder, events=tmp_path, onset="line 1", stimulus="lines 2-4"), trials=27)


def test_own_spikes_share_a_clock_with_a_cards_onsets_or_the_lack_is_named(tmp_path, rng, order):
    streams, trains_s = {PROBE: (30000.9, 0), CARD: (30003, -0.03)}, [ONSETS_S + 0.01, np.sort(rng.uniform(0, 30, 900))]
    for name, tie in (("stamps", {"stamps": True}), ("sync", {"sync": True}), ("neither", {})):
        recording(tmp_path / name, streams, trains_s=trains_s, **tie)
        found = load(tmp_path / name, **order())
        assert answered(found, "E0") == list(range(40)) if tie else "No sync edges or timestamps" in found.remarks[0]


def test_trials_in_a_jump_of_sample_numbers_are_left_out_and_later_ones_keep_their_spikes(tmp_path, rng, order):
    trains_s = [ONSETS_S + 0.01, np.sort(rng.uniform(0, 30, 900))]
    saved_s = recording(tmp_path / "node", {PROBE: (RATE_HZ, 0)}, lost_s=(10.2, 12), trains_s=trains_s)
    rows = [*range(13), *range(16, 40)]
    found = load(tmp_path / "node", **order())
    assert answered(found, "E0") == rows and "jump: nothing was recorded from 13.2 to 15 s" in found.remarks[0]
    assert (
        answered(load(kilosort(tmp_path / "sorted", saved_s[PROBE], rng), events=tmp_path / "node", **order())) == rows
    )


def test_paused_recordings_open_as_they_were_sorted(tmp_path, rng, order):
    streams, node = {PROBE: (30000.9, 0), CARD: (30003, -0.03)}, tmp_path / "node"
    first = recording(node / "experiment1/recording1", streams, stop_s=12.0, stamps=True)[PROBE]
    second = recording(node / "experiment1/recording2", streams, start_s=15.01, stamps=True)[PROBE]
    together, rows = kilosort(tmp_path / "both", np.r_[first, second], rng), [*range(16), *range(20, 40)]
    # The card saved the onset at 15 s just before the probe began to save.
    assert answered(load(together, events=node, **order(rows))) == [*range(16), *range(21, 40)]
    assert answered(load(together, events=node, part=1, **order(range(16)))) == list(range(16))
    assert answered(load(together, events=node, part=2, **order(range(20, 40)))) == list(range(21, 40))
    alone = kilosort(tmp_path / "second", second, rng)
    with pytest.raises(NeedsChoices, match="not clear which were sorted"):
        load(alone, events=node, **order(rows))
    assert answered(load(alone, events=node, part=2, **order(range(20, 40)))) == list(range(21, 40))
    with pytest.raises(NeedsChoices, match=r"lasts only 14\.99"):
        load(together, events=node / "experiment1/recording2", **order(range(20, 40)))


def test_spike_files_that_stop_before_the_events(tmp_path, rng, order):
    trains_s = [ONSETS_S[:20] + 0.01, np.sort(rng.uniform(0, 14.8, 900)), []]
    recording(tmp_path / "node", {PROBE: (RATE_HZ, 0)}, trains_s=trains_s)
    found = load(tmp_path / "node", **order())
    assert answered(found, "E0") == list(range(20)) and len(found.trials) == 20


@pytest.mark.parametrize("evidence", ["raw", "log", "events"])
def test_trials_outside_what_kilosort_sorted_are_left_out(tmp_path, rng, order, evidence):
    saved_s = recording(tmp_path / "node", {PROBE: (RATE_HZ, 0)})[PROBE]
    folder = kilosort(tmp_path / "sorted", saved_s, rng, span_s=(7.6, 21))
    np.savetxt(tmp_path / "pulses.txt", ONSETS_S)
    choices = order() | {"events": tmp_path / "pulses.txt", "onset": None}
    if evidence == "raw":
        (folder / "raw.bin").write_bytes(bytes(2 * len(saved_s)))
    elif evidence == "log":
        (folder / "kilosort4.log").write_text("ops = {'tmin': 0, 'tmax': inf}\n{   'tmin': 7.6,\n    'tmax': 21.0,\n}")
    else:
        choices = order() | {"events": tmp_path / "node"}
    found = load(folder, **choices | ({"offset": 0} if evidence == "log" else {}))
    assert answered(found) == list(range(10, 29)) and len(found.trials) == 19


def test_data_that_were_blanked_before_sorting_are_not_silence(tmp_path, rng, order):
    folder = kilosort(tmp_path / "sorted", np.arange(30 * RATE_HZ) / RATE_HZ, rng)
    samples, clusters = np.load(folder / "spike_times.npy"), np.load(folder / "spike_clusters.npy")
    kept = np.abs(samples / RATE_HZ - 14.8) > 3.1
    save(folder, spike_times=samples[kept], spike_clusters=clusters[kept])
    np.savetxt(tmp_path / "pulses.txt", ONSETS_S)
    choices = order() | {"events": tmp_path / "pulses.txt", "onset": None}
    assert not any("any spike" in r for r in load(folder, **choices).remarks), "two cells may have been inhibited"
    save(folder, spike_clusters=(clusters * rng.integers(1, 12, len(clusters)))[kept])
    found = load(folder, **choices)
    assert answered(found) == [*range(16), *range(25, 40)] and "No unit has any spike from 11.6" in found.remarks[0]
    assert len(load(folder, **choices, keep_silent=True).trials) == 40


def test_a_probe_that_falls_silent_is_missing_while_the_other_goes_on(tmp_path, rng, order):
    folders = [kilosort(tmp_path / name, np.arange(30 * RATE_HZ) / RATE_HZ, rng) for name in "ab"]
    samples = np.load(folders[1] / "spike_times.npy")
    samples = samples[np.abs(samples / RATE_HZ - 14.8) > 3.1]
    save(folders[1], spike_times=samples, spike_clusters=rng.integers(12, size=len(samples)))
    np.savetxt(tmp_path / "pulses.txt", ONSETS_S)
    found = load(folders, **order() | {"events": tmp_path / "pulses.txt", "onset": None})
    partial = {row: trial.recorded for row, trial in enumerate(found.trials) if trial.recorded is not None}
    assert len(found.trials) == 40 and list(partial) == [*range(16, 25)]
    assert partial[20].tolist() == [unit.startswith("a/") for unit in found.units]


def test_a_neuralynx_pause_holds_no_trials(known, tmp_path):
    known.trains = {unit: train[(train < 10.6) | (train > 12.7)] for unit, train in known.trains.items()}
    path = known.write_neuralynx(tmp_path)
    data = (tmp_path / "Events.nev").read_bytes()
    records = [data[n : n + 184] for n in range(16384, len(data), 184)]
    marks = ((0, b"Starting"), (10.6, b"Stopping"), (12.7, b"Starting"), (33, b"Stopping"))
    records += [struct.pack("<6xQ2xH38x128s", 10**9 + int(t * 1e6), 0, text + b" Recording") for t, text in marks]
    records.sort(key=lambda record: struct.unpack_from("<6xQ", record))
    (tmp_path / "Events.nev").write_bytes(data[:16384] + b"".join(records))
    found = load(path, onset="board 0 port 2", stimulus="code")
    known.check(found, "TT1#1", 28, lambda code: int(code) - 40000)
    assert "paused from 1010.6 to 1012.7 s" in found.remarks[0]


def test_a_plexon_pause_holds_no_trials(known, tmp_path):
    known.trains = {unit: train[(train < 10.6) | (train > 12.7)] for unit, train in known.trains.items()}
    path = known.write_plexon(tmp_path)
    with path.open("ab") as file:
        file.writelines(struct.pack("<HHI4H", 4, 0, int(t * 30000), n, 0, 0, 0) for t, n in ((10.6, 259), (12.7, 258)))
    known.check(load(path, onset="Strobed"), "ch7#1", 28)


def test_tdt_marks_are_events(known, tmp_path):
    index = known.write_tdt(tmp_path)
    index.write_bytes(
        index.read_bytes().replace(struct.pack("<i4s", 0x101, b"Stim"), struct.pack("<i4s", 0x8801, b"Mark"))
    )
    assert inspect(index).counts()["events"] == {"Mark": 30}
    known.check(load(index, onset="Mark"), "ch3#1")


def test_gui_0_5_keeps_a_group_of_electrodes_in_one_folder(tmp_path):
    group = tmp_path / "spikes/Detector-101.0/spike_group_1"
    electrodes, clusters = np.tile([1, 3, 3, 3], 10).astype("u2"), np.tile([0, 0, 2, 2], 10).astype("u2")
    save(group, spike_times=300 * np.arange(40), spike_clusters=clusters, spike_electrode_indices=electrodes)
    channels = [{"channel_name": f"TT {n}"} for n in (1, 2, 3)]
    spikes = [{"folder_name": "Detector-101.0/spike_group_1/", "sample_rate": RATE_HZ, "channels": channels}]
    (tmp_path / "structure.oebin").write_text(json.dumps({"GUI version": "0.5.5", "spikes": spikes}))
    assert inspect(tmp_path).units == {"TT 1": 10, "TT 2": 0, "TT 3": 10, "TT 3#2": 20}
    save(group, spike_electrode_indices=electrodes + 1)
    with pytest.raises(InputError, match=r"electrodes that structure\.oebin lacks"):
        inspect(tmp_path)


def test_a_merged_cluster_lies_at_its_main_template(known, tmp_path):
    folder = known.write_phy(tmp_path / "phy")
    clusters = np.load(folder / "spike_clusters.npy")
    templates = np.zeros((4, 2, 2), np.float32)
    templates[[0, 1, 2, 3], 1, [0, 1, 0, 1]] = -1
    of_spike = np.select([clusters == 1, clusters == 2, np.arange(len(clusters)) % 3 == 0], [0, 1, 2], 3)
    save(folder, spike_templates=of_spike, templates=templates, template_ind=np.array([[0, 1], [0, 1], [1, 2], [3, 2]]))
    save(folder, channel_map=np.array([4, 5, 7, 8]), channel_positions=np.c_[[0, 16, 0, 16], [0, 20, 40, 60]])
    trials = known.write_tables(tmp_path) / "trials.csv"
    sites = {"1": Site(None, 4, 0, 0), "2": Site(None, 5, 16, 20), "10": Site(None, 7, 0, 40)}
    assert load(folder, trials=trials).unit_sites == sites
    (folder / "templates.npy").unlink()
    (folder / "cluster_info.tsv").write_text("cluster_id\tch\tdepth\n2\t8\t60.0\n")
    assert load(folder, trials=trials).unit_sites == {"2": Site(None, 8, 16, 60)}


def test_nwb_units_lie_at_their_electrodes(known, tmp_path):
    from datetime import UTC, datetime

    import pynwb

    file = pynwb.NWBFile("test", "id", datetime.now(UTC))
    for probe in "AB":
        group = file.create_electrode_group(probe, description="", location="V1", device=file.create_device(probe))
        for channel in range(3):
            file.add_electrode(group=group, location="V1", rel_x=16.0, rel_y=20.0 * channel)
    for train, electrodes in zip(known.trains.values(), ([1], [5], [3, 4]), strict=True):
        file.add_unit(spike_times=train, electrodes=electrodes)
    with pynwb.NWBHDF5IO(tmp_path / "day.nwb", "w") as writer:
        writer.write(file)
    found = load(tmp_path / "day.nwb", trials=known.write_tables(tmp_path) / "trials.csv")
    assert found.unit_sites == {"0": Site("A", 1, 16, 20), "1": Site("B", 2, 16, 40), "2": Site("B", None, 16, 10)}
