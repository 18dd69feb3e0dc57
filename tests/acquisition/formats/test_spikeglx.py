"""SpikeGLX runs of a simulated day, whose true times are known."""

import shutil

import numpy as np
import pytest

from isoresponse.acquisition import InputError, NeedsChoices, Site, export, inspect, load
from isoresponse.acquisition.formats.streams import tie_by_edges
from isoresponse.acquisition.formats.vendors import spikeglx_edges
from isoresponse.acquisition.simulated.day import CLOCKS, LATENCY_S, SimulatedDay

PROBES = ("imec0/3", "imec1/3")


def errors_ms(recording, unit):
    """How far the marker unit's one spike is from where it belongs, in each trial."""
    place = recording.units.index(unit)
    spikes = recording.trials[0].spikes
    return 1e3 * (spikes.times_s[spikes.unit == place] - [trial.onset_s for trial in recording.trials] - LATENCY_S)


def order_of(day, folder):
    (folder / "order.txt").write_text("stimulus\n" + "\n".join(day.played))
    return folder / "order.txt"


def sorting(run, probe=0):
    return run / f"day_g0_imec{probe}" / "kilosort4"


@pytest.fixture(scope="module")
def day():
    return SimulatedDay.of(48)


@pytest.fixture(scope="module")
def run(day, tmp_path_factory):
    return day.write(tmp_path_factory.mktemp("raw"))


@pytest.fixture(scope="module")
def hour():
    return SimulatedDay.of(240, (14, 16))


@pytest.mark.parametrize("onset", ["bit 1", "XA0", "word"])
def test_a_run_folder_opens_as_it_lies(day, run, tmp_path, onset):
    recording = load(run, onset=onset, playlist=order_of(day, tmp_path))
    assert recording.units == tuple(day.trains_s)
    assert tuple(trial.stimulus for trial in recording.trials) == day.played
    assert all(np.abs(errors_ms(recording, unit)).max() < 0.25 for unit in PROBES)
    assert sum("sync edges. The largest residual is 0." in remark for remark in recording.remarks) == 2
    assert not any("drifts" in remark or "missing" in remark for remark in recording.remarks)


def test_codes_are_read_from_bits_and_the_sync_wave_is_no_channel(day, run):
    assert set(inspect(run).channels) == {"nidq/XA0", "nidq:word", *(f"nidq:bit {bit}" for bit in range(1, 6))}
    assert len(inspect(run, sync_is_signal=True).channels["nidq:bit 0"]) == int(day.length_s + 0.1)
    recording = load(run, onset="bit 1", stimulus="bits 2-5")
    assert tuple(day.stimuli.ids[int(trial.stimulus) - 1] for trial in recording.trials) == day.played


def test_a_bit_that_is_high_throughout_is_part_of_the_code(day, tmp_path):
    run = day.write(tmp_path / "c")
    words = np.fromfile(run / "day_g0_t0.nidq.bin", "<i2").reshape(-1, 2)
    words[:, 1] |= 1 << 6
    words.tofile(run / "day_g0_t0.nidq.bin")
    recording = load(run, onset="bit 1", stimulus="bits 2-6")
    assert tuple(day.stimuli.ids[int(trial.stimulus) - 17] for trial in recording.trials) == day.played
    assert min(int(trial.stimulus) for trial in recording.trials) == 17


def test_sites_come_from_the_templates_and_survive_an_export(run, tmp_path):
    recording = load(run, onset="bit 1", stimulus="bits 2-5")
    assert recording.unit_sites["imec1/2"] == Site("imec1", 16, 0, 160)
    for name in ("tables", "day.nwb"):
        export(recording, tmp_path / name)
        assert load(tmp_path / name).unit_sites == recording.unit_sites


def test_an_hour_of_drifting_clocks_through_catgt(hour, tmp_path):
    run, order = hour.write(tmp_path, catgt=True), order_of(hour, tmp_path)
    edges = run / "day_g0_tcat.nidq.xd_1_1_0.txt"
    both = [sorting(run), sorting(run, 1)]
    for source, events in ((run, None), (run, edges), (both, run), (both, edges)):
        recording = load(source, events=events, playlist=order)
        assert all(np.abs(errors_ms(recording, unit)).max() < 0.25 for unit in PROBES)
    assert np.abs(errors_ms(load(both[1], events=edges, playlist=order), "3")).max() < 0.25
    assert load(run, playlist=order, probe="imec1").units == ("0", "1", "2", "3")

    on_probe = tmp_path / "onsets.txt"
    np.savetxt(on_probe, CLOCKS["imec0"].samples(hour.onsets_s) / 30000, "%.6f")
    recording = load(both, events=on_probe, playlist=order)
    assert all(np.abs(errors_ms(recording, unit)).max() < 0.25 for unit in PROBES)


def test_a_table_of_trials_may_be_on_the_cards_clock_or_the_probes(hour, tmp_path):
    run = hour.write(tmp_path, catgt=True)
    for clock in (CLOCKS["nidq"], CLOCKS["imec0"]):
        rows = zip(hour.played, clock.samples(hour.onsets_s) / clock.stated_hz, strict=True)
        (tmp_path / "t.csv").write_text("stimulus,onset_s\n" + "".join(f"{s},{t:.5f}\n" for s, t in rows))
        assert np.abs(errors_ms(load(run, trials=tmp_path / "t.csv"), "imec1/3")).max() < 0.25


def test_a_sync_wave_on_an_analog_input_and_a_probe_on_another_drive(day, tmp_path):
    run = day.write(tmp_path / "c")
    words = np.fromfile(run / "day_g0_t0.nidq.bin", "<i2").reshape(-1, 2)
    words[:, 0], words[:, 1] = 25_000 * (words[:, 1] & 1), words[:, 1] & ~1
    words.tofile(run / "day_g0_t0.nidq.bin")
    meta = run / "day_g0_t0.nidq.meta"
    meta.write_text(meta.read_text().replace("Type=0", "Type=1").replace("Chan=0", "Chan=3") + "snsSaveChanSubset=3,8")
    shutil.move(run / "day_g0_imec1", tmp_path / "d" / "day_g0" / "day_g0_imec1")
    both = [sorting(run), sorting(tmp_path / "d" / "day_g0", 1)]
    recording = load(both, events=run, onset="bit 1", stimulus="bits 2-5")
    assert all(np.abs(errors_ms(recording, unit)).max() < 0.25 for unit in PROBES)


def test_without_a_tie_the_drift_is_reported_with_the_rate_that_cures_it(hour, tmp_path):
    run, order = hour.write(tmp_path, catgt=True, sync=False), order_of(hour, tmp_path)
    recording = load(sorting(run), events=run, playlist=order)
    assert np.ptp(errors_ms(recording, "3")) > 200
    assert any("No sync edges or timestamps tie" in remark for remark in recording.remarks)
    rate = float(recording.remarks[-1].partition("--sample-rate ")[2].split()[0])
    cured = load(sorting(run), events=run, playlist=order, sample_rate=rate)
    assert np.ptp(errors_ms(cured, "3")) < 5 and "drifts" not in cured.remarks[-1]


def test_calibrated_rates_stand_in_for_a_tie(hour, tmp_path):
    run, order = hour.write(tmp_path, catgt=True, sync=False), order_of(hour, tmp_path)
    meta = next(run.glob("*imec0/*.meta"))
    meta.write_text(meta.read_text().replace("imSampRate=30000", "imSampRate=30000.9"))
    np.savetxt(tmp_path / "onsets.txt", hour.onsets_s - CLOCKS["imec0"].start_s)
    recording = load(sorting(run), events=tmp_path / "onsets.txt", playlist=order)
    assert np.abs(errors_ms(recording, "3")).max() < 0.1 and "30000.9 Hz" in recording.remarks[0]


@pytest.mark.parametrize("sync", [False, True])
def test_tprimes_times_are_used(hour, tmp_path, sync):
    run, order = hour.write(tmp_path, catgt=True, sync=sync), order_of(hour, tmp_path)
    probe, card = CLOCKS["imec1"], CLOCKS["nidq"]
    true_s = np.load(sorting(run, 1) / "spike_times.npy") / probe.true_hz + probe.start_s
    np.save(sorting(run, 1) / "spike_times_sec_adj.npy", true_s * card.true_hz / card.stated_hz)
    loose = shutil.copy(run / "day_g0_tcat.nidq.xd_1_1_0.txt", tmp_path / "onsets.txt")
    for events in (run, loose):
        assert np.abs(errors_ms(load(sorting(run, 1), events=events, playlist=order), "3")).max() < 0.25


def test_catgts_codes_and_a_second_sorting(day, tmp_path):
    run = day.write(tmp_path, catgt=True)
    times_s = CLOCKS["nidq"].samples(day.onsets_s[:, None] + [0, 0.01]).ravel() / 10_000
    np.savetxt(run / "day_g0_tcat.nidq.bft_1_2_4.txt", times_s, "%.6f")
    np.savetxt(run / "day_g0_tcat.nidq.bfv_1_2_4.txt", [n for s in day.played for n in (int(s) + 1, 0)], "%d")
    shutil.copytree(sorting(run), sorting(run).with_name("kilosort2"))
    with pytest.raises(NeedsChoices, match=r"kilosort2.*--sort"):
        load(run, onset="bft_1_2_4")
    recording = load(run, onset="bft_1_2_4", sort="kilosort4")
    assert tuple(str(int(trial.stimulus) - 1) for trial in recording.trials) == day.played
    (run / "day_g0_tcat.nidq.bfv_1_2_4.txt").write_text("1\n0\n")
    with pytest.raises(InputError, match="96 times"):
        inspect(run)


def test_a_sorting_that_names_no_probe_is_asked_about(day, run, tmp_path):
    moved = shutil.copytree(sorting(run, 1), tmp_path / "sorted")
    (moved / "params.py").write_text("dat_path = 'temp_wh.dat'\nsample_rate = 30000\n")
    choices = {"events": run, "onset": "bit 1", "stimulus": "bits 2-5"}
    with pytest.raises(NeedsChoices, match="--probe: imec0, imec1"):
        load(moved, **choices)
    assert np.abs(errors_ms(load(moved, probe="imec1", **choices), "3")).max() < 0.25


@pytest.mark.parametrize("choice", [{"probe": "imec0"}, {"sort": "mine"}, {"part": 2}])
def test_a_choice_that_the_files_cannot_use_is_refused(known, tmp_path, choice):
    with pytest.raises(InputError, match=f"--{next(iter(choice))}"):
        load(known.write_tables(tmp_path), **choice)


def test_a_onebox_and_files_of_several_triggers_that_were_sorted_together(day, tmp_path):
    run = day.write(tmp_path)
    shutil.rmtree(run / "day_g0_imec1")
    card = np.fromfile(run / "day_g0_t0.nidq.bin", "<i2").reshape(-1, 2)
    probe = np.fromfile(run / "day_g0_imec0/day_g0_t0.imec0.ap.bin", "<i2").reshape(-1, 2)
    for path in run.rglob("day_g0_t0*"):
        path.unlink()
    box = np.c_[card[:, 0], card[:, 1] & ~1, (card[:, 1] & 1) << 6].astype("<i2")
    pause_s = day.onsets_s[[19, 24]] + [0.45, -0.05]
    for name, words, clock, text in (
        ("obx0.obx", box, CLOCKS["nidq"], "obSampRate=10000\nsnsXaDwSy=1,1,1\nnSavedChans=3"),
        ("imec0.ap", probe, CLOCKS["imec0"], "imSampRate=30000\nsnsApLfSy=1,0,1\nnSavedChans=2"),
    ):
        stop, start = clock.samples(pause_s)
        for file, (first, last) in enumerate(((0, stop), (start, None))):
            words[first:last].tofile(run / f"day_g0_t{file}.{name}.bin")
            (run / f"day_g0_t{file}.{name}.meta").write_text(f"{text}\nfirstSample={first}\n")
    samples = np.load(sorting(run) / "spike_times.npy")
    saved = (samples < stop) | (samples >= start)
    np.save(sorting(run) / "spike_times.npy", np.where(samples < stop, samples, samples - start + stop)[saved])
    for name in ("spike_clusters.npy", "spike_templates.npy"):
        np.save(sorting(run) / name, np.load(sorting(run) / name)[saved])
    recording = load(run, onset="bit 1", stimulus="bits 2-5", duration=0.2)
    assert len(recording.trials) == 44 and np.abs(errors_ms(recording, "3")).max() < 0.25
    assert recording.trials[19].observed_s[1] == pytest.approx(0.45, abs=1e-3)


def test_damage_is_named(day, tmp_path):
    run = day.write(tmp_path)
    with (run / "day_g0_t0.nidq.bin").open("r+b") as file:
        file.truncate(4 * 150_000 + 1)
    assert "cut short at 15 of" in inspect(run).remarks[0]
    meta = run / "day_g0_t0.nidq.meta"
    meta.write_text(meta.read_text().replace("0,0,1,1", "0,0,8,1"))
    with pytest.raises(InputError, match="does not add up"):
        inspect(run)
    meta.unlink()
    with pytest.raises(InputError, match=r"has no day_g0_t0\.nidq\.meta"):
        inspect(run / "day_g0_t0.nidq.bin")


@pytest.mark.parametrize("seed", range(3))
def test_edges_are_those_of_reading_the_whole_file(tmp_path, monkeypatch, seed):
    """Columns: noise, a tone, frequent pulses, two brief weak pulses that glimpses miss, and two digital words."""
    monkeypatch.setattr(spikeglx_edges, "_PIECE_WORDS", 600)
    rng, count = np.random.default_rng(seed), 200_000
    words = rng.normal(0, 30, (count, 6)).astype("<i2")
    words[:, 1] += (9000 * np.sin(np.arange(count) / 7)).astype("<i2")
    high = {2: (rng.random(count) < 0.002).cumsum() % 2 == 1, 3: np.isin(np.arange(count) // 4, [25, 31_337])}
    for column, height in ((2, 30_000), (3, 4000)):
        words[high[column], column] += height
    words[:, 4:] = rng.integers(-(2**15), 2**15, (count // 100, 2)).repeat(100, 0)
    words.tofile(tmp_path / "a.bin")
    edges, others = spikeglx_edges.find_edges(tmp_path / "a.bin", 6, [4, 5], [0, 1, 2, 3], 1000)
    states = {(column, None): state for column, state in high.items()}
    states |= {(column, bit): words[:, column] >> bit & 1 == 1 for column in (4, 5) for bit in range(16)}
    assert others == [(1, None)] and edges.keys() == states.keys()
    for line, state in states.items():
        changes = np.flatnonzero(np.diff(state)) + 1
        np.testing.assert_array_equal(edges[line], (changes, state[changes]))


@pytest.mark.parametrize("seed", range(10))
def test_sync_edges_tie_clocks_through_drift_gaps_and_strays(seed):
    rng = np.random.default_rng(seed)
    rate, lead_s, wave_s = 1 + rng.uniform(-2e-4, 2e-4), rng.uniform(-0.3, 0.3), np.arange(10_000.0)

    def seen(times_s):
        kept = np.delete(times_s, np.r_[rng.integers(0, 10_000, 200), rng.integers(5, 9000) + np.arange(60)])
        return np.sort(np.r_[kept + rng.uniform(0, 4e-5, len(kept)), rng.uniform(0, 10_000, 30)])

    clock, tie = tie_by_edges(seen(wave_s * rate + lead_s), seen(wave_s))
    true_s = rng.uniform(0, 10_000, 1000)
    assert np.abs(clock(true_s * rate + lead_s) - true_s).max() < 1e-4 and tie.residual_s < 2e-3
    assert tie_by_edges(wave_s * 1.5, wave_s) is None


@pytest.mark.parametrize("stream", ["nidq", "imec0"])
def test_a_sync_wave_that_stops_is_not_said_to_tie_the_rest(hour, tmp_path, stream):
    run, order = hour.write(tmp_path, catgt=True), order_of(hour, tmp_path)
    assert not any("no sync edges in" in remark for remark in load(sorting(run), events=run, playlist=order).remarks)
    (edges,) = run.rglob(f"*.{stream}.*_500.txt")
    np.savetxt(edges, np.loadtxt(edges)[:20], "%.6f")
    recording = load(sorting(run), events=run, playlist=order)
    assert np.abs(errors_ms(recording, "3")).max() > 0.5
    assert any(f"{stream} has no sync edges in its last 35" in remark for remark in recording.remarks)


@pytest.mark.parametrize("latched", [False, True])
def test_a_bit_that_is_high_throughout_is_in_the_word_unless_the_lines_rest_on_it(day, tmp_path, latched):
    run = day.write(tmp_path / "c")
    words = np.fromfile(run / "day_g0_t0.nidq.bin", "<i2").reshape(-1, 2)
    codes = words[:, 1] & ~3
    if latched:
        codes = codes[np.maximum.accumulate(np.arange(len(codes)) * (codes > 0))]
    words[:, 1] = words[:, 1] & 1 | codes | 1 << 6
    words.tofile(run / "day_g0_t0.nidq.bin")
    recording = load(run, onset="word", stimulus="bits 2-6")
    assert {int(trial.stimulus) - 16 * latched for trial in recording.trials} == set(range(1, 9))
