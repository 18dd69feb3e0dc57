"""Real files against the contents that their SOURCE.md lists, whole and damaged."""

import re
import shutil

import numpy as np
import pytest

from isoresponse.acquisition import Choices, InputError, NeedsChoices, inspect
from isoresponse.acquisition.formats.detect import read_contents

TTL = "Neuropix-PXI-100.Probe{}/TTL"
EXPECTED = {
    "blackrock-nev21": (None, {"digital_input_port": 8}),
    "neuralynx-nev-events": ({}, {"Events": 582}),
    "neuralynx-ntt-sample2": ({"Sample2#0": 8147}, {}),
    "neuralynx-ntt-sample3": ({"Sample3#0": 3577}, {}),
    "nex-synthetic/synthetic.nex": ({"sig001a": 3, "sig002a": 0, "sig003a": 1}, {"on": 2, "tr": 2, "Strobed": 2}),
    "nex-synthetic/synthetic.nex5": ({"sig001a": 3, "sig002a": 0, "sig003a": 1}, {"on": 2, "tr": 2, "Strobed": 2}),
    "nwb-movieclips": (None, {"encoding_table": 90, "recognition_table": 180, "timediscrimination_table": 180}),
    "nwb-trialsonly": ({}, {"trials": 240}),
    "openephys-binary067": (None, {"Network_Events-108.example_data/TTL": 128, "MessageCenter": 14}),
    "openephys-legacy067": (None, {"100_example-data/TTL": 128, "messages": 15}),
    "openephys-multistream": ({}, {TTL.format(stream): 1 for stream in ("A-AP", "A-LFP", "B-AP", "B-LFP")}),
    "phy-ks4-minimal": (None, {}),
    "phy-template": (None, {}),
    "plexon-explore": (None, {"Start": 1, "Stop": 1}),
    "plexon-postfwd": (None, {"Start": 1, "Stop": 1}),
    "spike2-events": ({}, {"Magnet": 10, "Hreflex": 20, "Keyboard": 5}),
    "spike2-motorunits": ({"MU1": 62, "MU2": 50}, {}),
}
"""Units and events. None: the units are those under "Spikes per unit" in SOURCE.md."""
UNREAD = r"waveforms|electrode_indices|timestamps|amplitudes|channel_|templates|sync_|\.(xml|md|dat)$"


def rate_for(name):
    return {"sample_rate": 30000} if "ks4" in name else {}


def contents(data, name):
    return read_contents(data / "formats" / name, Choices(**rate_for(name)))


@pytest.mark.parametrize("name", EXPECTED)
def test_inspect_gives_the_listed_contents(data, name):
    units, events = EXPECTED[name]
    if units is None:
        listed = (data / "formats" / name / "SOURCE.md").read_text().partition("(unit: count)")[2]
        units = {unit.strip(): int(count) for unit, count in re.findall(r"([^,:]+): (\d+)", listed)}
    found = inspect(data / "formats" / name, **rate_for(name)).counts()
    assert (found["units"], found["events"]) == (units, events)


@pytest.mark.parametrize(
    ("name", "first_s", "last_s"),
    [
        ("neuralynx-ntt-sample2", 158.503981, 463.495213),
        ("nex-synthetic/synthetic.nex5", 0.1, 0.9),
        ("nwb-movieclips", 0.007858, 2821.071762),
        ("phy-ks4-minimal", 28 / 30000, 11279449 / 30000),
        ("phy-template", 1006 / 25000, 11.93612),
    ],
)
def test_spike_times_are_the_listed_ones(data, name, first_s, last_s):
    assert contents(data, name).spikes.times_s[[0, -1]] == pytest.approx([first_s, last_s], abs=1e-6)


def test_codes_labels_and_event_times_are_the_listed_ones(data):
    port = contents(data, "blackrock-nev21").events["digital_input_port"]
    assert (port.times_s[4] * 30000, port.columns["code"][4]) == (pytest.approx(28306), "65349")
    assert np.sum(contents(data, "neuralynx-nev-events").events["Events"].columns["code"] == 28672) == 12
    for name in ("synthetic.nex", "synthetic.nex5"):
        events = contents(data, f"nex-synthetic/{name}").events
        assert {k: list(v) for k, v in events["Strobed"].columns.items()} == {
            "DIO": ["00012", "00345"],
            "x": ["a", "b"],
        }
        assert events["tr"].durations_s == pytest.approx([0.2, 0.2])
    assert list(contents(data, "spike2-events").events["Keyboard"].columns["code"]) == ["74", "57", "46", "53", "83"]
    assert contents(data, "phy-template").unit_labels["quality"] == {"4": "good"}
    for name, first in (("openephys-binary067", 40944), ("openephys-legacy067", 251635)):
        lines = [events for key, events in contents(data, name).channels().items() if ":line" in key]
        assert [len(line) for line in lines] == [1] * 64 and lines[0].times_s[0] * 40000 == pytest.approx(first)


def test_our_readers_agree_with_neo_where_it_is_right(data):
    from neo.rawio import OpenEphysRawIO, PlexonRawIO

    plexon = PlexonRawIO(str(data / "formats/plexon-postfwd/postfwd5.plx"), progress_bar=False)
    legacy = OpenEphysRawIO(str(data / "formats/openephys-legacy067/Record Node 105"))
    for name, reader in (("plexon-postfwd", plexon), ("openephys-legacy067", legacy)):
        reader.parse_header()
        spikes = contents(data, name).spikes
        for unit in range(reader.spike_channels_count()):
            ticks = reader.get_spike_timestamps(0, 0, unit, 0.0, 1e4)
            np.testing.assert_allclose(spikes.times_s[spikes.unit == unit], np.sort(ticks) / 40000)


def test_damage_and_doubt_are_named(data):
    with pytest.raises(InputError, match="spike_times_index runs to 987786, while spike_times holds 10"):
        inspect(data / "formats/nwb-allen-truncated")
    with pytest.raises(NeedsChoices, match=r"no params\.py.*--sample-rate"):
        inspect(data / "formats/phy-ks4-minimal")
    assert "look like sample numbers" in inspect(data / "formats/nwb-trialsonly").remarks[0]
    assert "unpaired edges on line 1 (1 falling)" in inspect(data / "formats/openephys-multistream").remarks[1]


def copy_of(data, name, tmp_path):
    """A writable copy under a name with spaces and accents, and the files in it that matter."""
    folder = shutil.copytree(data / "formats" / name.split("/")[0], tmp_path / "día 1", copy_function=shutil.copyfile)
    for inner in [folder, *(path for path in folder.rglob("*") if path.is_dir())]:
        inner.chmod(0o755)
    source = folder / name.partition("/")[2]
    files = (
        [source]
        if source.is_file()
        else [p for p in folder.rglob("*") if p.is_file() and not re.search(UNREAD, p.name)]
    )
    kinds = {
        (path.name if path.suffix in (".npy", ".events") else path.suffix, path.parent.parent.name): path
        for path in sorted(files)
    }
    return source, list(kinds.values())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_truncated_copy_is_refused_unless_nothing_that_is_read_was_lost(data, name, tmp_path):
    source, files = copy_of(data, name, tmp_path)
    whole, refused = inspect(source, **rate_for(name)), 0
    for path in files:
        content = path.read_bytes()
        for size in {0, 7, len(content) // 10 | 1, len(content) // 2 | 1, len(content) - 3}:
            path.write_bytes(content[:size])
            try:
                found = inspect(source, **rate_for(name))
            except InputError as error:
                assert re.search("cut short|is empty", str(error)), error
                refused += 1
            else:
                assert (found.counts(), found.quality) == (whole.counts(), whole.quality), (path, size)
        path.write_bytes(content)
    assert refused >= 3


@pytest.mark.parametrize("name", [name for name in EXPECTED if not re.search("nwb|multi|sample2|ks4|black", name)])
def test_mangled_copies_are_read_or_refused_but_never_crash(data, name, tmp_path, rng):
    source, files = copy_of(data, name, tmp_path)
    for _ in range(12):
        path = files[rng.integers(len(files))]
        content = path.read_bytes()
        mangled = np.frombuffer(content, np.uint8).copy()
        mangled[(rng.random(8) ** 3 * len(content)).astype(int)] = rng.choice([0, 127, 128, 255], 8)
        path.write_bytes(mangled.tobytes())
        try:
            assert inspect(source).counts()
        except InputError as error:
            assert str(error).endswith(".")
        path.write_bytes(content)


def test_header_text_that_is_not_utf8_is_no_obstacle(data, tmp_path):
    for name, place in (("plexon-explore", 8), ("neuralynx-ntt-sample3", 60), ("nex-synthetic/synthetic.nex", 8)):
        source, (path,) = copy_of(data, name, tmp_path / name)
        content = bytearray(path.read_bytes())
        content[place : place + 5] = "µV né".encode("cp1252")
        path.write_bytes(content)
        assert inspect(source).counts() == inspect(data / "formats" / name).counts()
