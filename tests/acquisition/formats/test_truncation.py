"""Files that were cut between two records, written here with known content."""

import shutil
import struct

import numpy as np
import pandas as pd
import pytest

from isoresponse.acquisition import NeedsChoices, inspect, load

ONSETS_S = 1.0 + np.arange(40)
END_S, CUT_S = 42.0, 20.2


@pytest.fixture
def train(rng):
    return lambda start_s=0.0, stop_s=END_S: np.sort(rng.uniform(start_s, stop_s, int(30 * (stop_s - start_s))))


def onsets_of(recording, unit):
    """Those of the trials in which a unit counts as recorded."""
    place = recording.units.index(unit)
    return [round(trial.onset_s) for trial in recording.trials if trial.recorded is None or trial.recorded[place]]


def neuralynx(folder, name, times_s, note=b""):
    size = {"ntt": 304, "ncs": 1044}[name[-3:]]
    records = (struct.pack("<Q", round(time_s * 1e6)).ljust(size, b"\0") for time_s in times_s)
    (folder / name).write_bytes((b"######## Neuralynx\n" + note).ljust(16384, b"\0") + b"".join(records))


def neuralynx_events(folder, stop=True):
    rows = [(0, 0, b"Starting Recording"), *((t, 1 + t % 2, b"TTL board 0 port 2") for t in ONSETS_S)]
    rows += [(END_S, 0, b"Stopping Recording")] * stop
    records = (struct.pack("<6xQ2xH38x128s", round(t * 1e6), int(code), text) for t, code, text in rows)
    (folder / "Events.nev").write_bytes(b"########".ljust(16384, b"\0") + b"".join(records))
    return {"onset": "board 0 port 2", "stimulus": "code"}


def test_a_tetrode_is_missing_outside_its_own_file(tmp_path, train):
    choices = neuralynx_events(tmp_path)
    trains = {"whole": train(), "cut": train(0, CUT_S), "later": train(30.5), "empty": [], "sparse": [3.5, 17.5]}
    for name, times_s in trains.items():
        neuralynx(tmp_path, f"{name}.ntt", times_s)
    neuralynx(tmp_path, "open.ntt", [3.5, 17.5], b"-TimeClosed File was not closed properly")
    recording = load(tmp_path, **choices)
    expected = {
        "whole": (1, 41),
        "cut": (1, 20),
        "later": (32, 41),
        "empty": (0, 0),
        "sparse": (1, 41),
        "open": (1, 17),
    }
    for name, onsets in expected.items():
        assert onsets_of(recording, f"{name}#0") == list(range(*onsets)), name
    assert f"cut.ntt at {trains['cut'][-1]:.6f}"[:-1] in recording.remarks[0] and "whole" not in recording.remarks[0]

    alone = load(tmp_path / "cut.ntt", **choices)
    assert onsets_of(alone, "cut#0") == list(range(1, 20)) and len(alone.trials) == 19
    assert load(tmp_path / "whole.ntt", **choices).remarks == ()


def test_signal_files_and_stop_events_show_a_cut(tmp_path, train):
    neuralynx(tmp_path, "TT1.ntt", train(0, CUT_S))
    assert inspect(tmp_path).remarks == ()
    neuralynx(tmp_path, "CSC1.ncs", [0, END_S])
    assert "runs to 42 s" in inspect(tmp_path).remarks[0]
    neuralynx_events(tmp_path, stop=False)
    assert "may be cut short" in inspect(tmp_path / "Events.nev").remarks[0]


def blackrock(folder, spikes_s, onsets_s):
    """Version 2.3, with one electrode."""
    header = struct.pack(
        "<8sBBHIIII8H288xI", b"NEURALEV", 2, 3, 1, 368, 104, 30000, 30000, 2020, 1, 3, 1, 0, 0, 0, 0, 1
    )
    header += struct.pack("<8sHBBHHhhBBH8x", b"NEUEVWAV", 1, 1, 1, 250, 0, 0, 0, 1, 2, 48)
    packets = [(t, struct.pack("<HB", 1, 1)) for t in spikes_s]
    packets += [(t, struct.pack("<HBxH", 0, 1, 1 + int(t) % 2)) for t in onsets_s]
    body = b"".join((struct.pack("<I", round(t * 30000)) + rest).ljust(104, b"\0") for t, rest in sorted(packets))
    (folder / "a.nev").write_bytes(header + body)
    return folder / "a.nev"


def blackrock_signal(folder, spans_s=((0, END_S),)):
    header = struct.pack("<8sBBI272xII8HI", b"NEURALCD", 2, 3, 380, 30, 30000, 2020, 1, 3, 1, 0, 0, 0, 0, 1)
    header += struct.pack("<2sH16sBB4h16s20x", b"CC", 1, b"lfp", 1, 1, -32764, 32764, -8191, 8191, b"uV")
    for start_s, stop_s in spans_s:
        samples = round((stop_s - start_s) * 1000)
        header += struct.pack("<BII", 1, round(start_s * 30000), samples) + bytes(2 * samples)
    (folder / "a.ns2").write_bytes(header)


def test_a_blackrock_pause_shows_in_its_signals(tmp_path, train):
    blackrock_signal(tmp_path, [(0, 10.1), (12.6, END_S)])
    spikes_s, onsets_s = train(), np.array(ONSETS_S)
    path = blackrock(tmp_path, spikes_s[(spikes_s < 10.1) | (spikes_s > 12.6)], onsets_s[abs(onsets_s - 11.5) > 1])
    recording = load(path, stimulus="code", duration=0.5)
    assert [trial.onset_s for trial in recording.trials if 8.5 < trial.onset_s < 13.5] == [9, 13]
    assert "paused from 10.1 to 12.6 s" in recording.remarks[0]


def test_a_blackrock_file_is_measured_against_its_signals(tmp_path, train):
    blackrock_signal(tmp_path)
    whole = load(blackrock(tmp_path, train(), ONSETS_S), stimulus="code")
    assert len(whole.trials) == 40 and whole.remarks == ()
    cut = load(path := blackrock(tmp_path, train(0, CUT_S), ONSETS_S[:20]), stimulus="code")
    assert len(cut.trials) == 19 and "runs to 42 s" in cut.remarks[0]
    (tmp_path / "a.ns2").write_bytes(b"not a signal")
    assert inspect(path).counts()["units"] == {"ch1#1": 606}


@pytest.mark.parametrize(("stop_s", "trials"), [(38.2, 37), (39.9, 39), (40.6, 40)])
def test_trials_that_go_on_after_all_spikes_have_ended_are_left_out(tmp_path, rng, stop_s, trials):
    pd.DataFrame({"stimulus": ["a", "b"] * 20, "onset_s": ONSETS_S}).to_csv(tmp_path / "trials.csv", index=False)
    spikes = pd.DataFrame({"unit": "u", "time_s": rng.uniform(0, stop_s, 4000)})
    spikes.to_csv(tmp_path / "spikes.csv", index=False)
    assert len(load(tmp_path).trials) == trials
    spikes.query("time_s < @CUT_S").to_csv(tmp_path / "spikes.csv", index=False)
    with pytest.raises(NeedsChoices, match=r"21 of 40 trials.*cut short"):
        load(tmp_path)


def test_real_files_show_a_cut_only_when_there_is_one(data, tmp_path):
    def copy(name, part):
        return shutil.copytree(data / "formats" / name / part, tmp_path / name, copy_function=shutil.copyfile)

    def cut_short(folder):
        return " ".join(remark for remark in inspect(folder).remarks if "cut short" in remark)

    tetrodes, node = copy("neuralynx-ntt-sample2", ""), copy("openephys-legacy067", "Record Node 105")
    tetrodes.chmod(0o755)
    shutil.copyfile(data / "formats/neuralynx-ntt-sample3/Sample3.ntt", tetrodes / "Sample3.ntt")
    for path, size in (
        (tetrodes / "Sample3.ntt", 16384 + 304 * 3000),
        (node / "Stereotrode2_example-data.spikes", 1024 + 216 * 85),
        (copy("neuralynx-nev-events", "") / "Events.nev", 16384 + 184 * 300),
    ):
        assert not cut_short(path.parent)
        path.write_bytes(path.read_bytes()[:size])
        assert path.stem in cut_short(path.parent)
