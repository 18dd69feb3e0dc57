"""A small simulated session with known content, and writers that save it as rigs do."""

import json
import struct
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

RATE_HZ = 30000


@dataclass
class Known:
    """Trial i plays stimulus `codes[i]`, to which unit 1 answers with that many spikes in the first 100 ms."""

    onsets_s: np.ndarray
    codes: np.ndarray
    trains: dict[int, np.ndarray]

    def spikes(self):
        """Sample numbers in order, and each one's unit."""
        samples = np.round(np.concatenate(list(self.trains.values())) * RATE_HZ).astype(np.int64)
        units = np.repeat(list(self.trains), [len(train) for train in self.trains.values()])
        order = np.argsort(samples, kind="stable")
        return samples[order], units[order]

    def check(self, recording, unit="1", trials=30, code=int):
        """Every trial's label agrees with its spikes, so none has shifted."""
        assert len(recording.trials) == trials
        position = recording.units.index(unit)
        counts = [(trial.between(0, 0.1).unit == position).sum() for trial in recording.trials]
        assert counts == [code(trial.stimulus) for trial in recording.trials]

    def write_tables(self, folder, spike_scale=1, onset_scale=1):
        folder.mkdir(parents=True, exist_ok=True)
        samples, units = self.spikes()
        tables = {
            "stimuli": {"stimulus": [1, 2, 3, 4, 5, 6], "level": [10.5, 20, 30, 40, 50, 60]},
            "trials": {"stimulus": self.codes, "onset_s": self.onsets_s * onset_scale},
            "spikes": {"unit": units, "time_s": samples / RATE_HZ * spike_scale},
        }
        for name, columns in tables.items():
            pd.DataFrame(columns).to_csv(folder / f"{name}.csv", index=False)
        return folder

    def write_phy(self, folder):
        folder.mkdir(parents=True)
        samples, units = self.spikes()
        np.save(folder / "spike_times.npy", samples.astype(np.uint64)[:, None])
        np.save(folder / "spike_clusters.npy", units.astype(np.int32))
        (folder / "params.py").write_text(f"dat_path = r'C:\\Users\\my lab\\raw.dat'\nsample_rate = {RATE_HZ}.\n")
        return folder

    def write_plexon(self, folder):
        header = bytearray(7504 + 296)
        header[:4], header[136:152], header[192:200] = (
            b"PLEX",
            struct.pack("<4i", 30000, 0, 1, 0),
            struct.pack("<d", 1e6),
        )
        header[7504:7540] = struct.pack("<32si", b"Strobed", 257)
        blocks = [struct.pack("<HHI4H4x", 1, 0, at, 7, unit, 1, 2) for at, unit in zip(*self.spikes(), strict=True)]
        blocks += [
            struct.pack("<HHI4H", 4, 0, int(t * 30000), 257, c, 0, 0)
            for t, c in zip(self.onsets_s, self.codes, strict=True)
        ]
        (folder / "a.plx").write_bytes(header + b"".join(blocks))
        return folder / "a.plx"

    def write_neuralynx(self, folder):
        header, start = b"######## Neuralynx".ljust(16384, b"\0"), 10**9
        spikes = [
            struct.pack("<QII288x", start + at * 100 // 3, 0, unit) for at, unit in zip(*self.spikes(), strict=True)
        ]
        text = b"TTL Input on AcqSystem1_0 board 0 port 2 value"
        events = [
            struct.pack("<6xQ2xH38x128s", start + int(onset * 1e6) + lag, value, text)
            for onset, code in zip(self.onsets_s, self.codes, strict=True)
            for lag, value in ((0, 40000 + code), (5000, 0))
        ]
        (folder / "TT1.ntt").write_bytes(header + b"".join(spikes))
        (folder / "Events.nev").write_bytes(header + b"".join(events))
        return folder / "TT1.ntt"

    def write_tdt(self, folder):
        def record(kind, store, time_s, channel=0, code=0, value=0.0):
            return struct.pack("<ii4sHHdd8x", 10, kind, store, channel, code, 1.7e9 + time_s, value)

        samples, units = self.spikes()
        spikes = [record(0x8201, b"eNe1", at / 30000, 3, unit) for at, unit in zip(samples, units, strict=True)]
        strobes = [record(0x101, b"Stim", t, value=code) for t, code in zip(self.onsets_s, self.codes, strict=True)]
        rows = [record(0, b"", 0), record(0x8801, b"\x01", 0), *spikes, *strobes, record(0x8801, b"\x02", 33)]
        (sort := folder / "Block-1" / "sort" / "mine").mkdir(parents=True)
        (sort / "eNe1.SortResult").write_bytes(bytes(1025) + bytes(np.where(units == 1, 4, 31).tolist()) + bytes(30))
        (index := folder / "Block-1" / "tank_Block-1.tsq").write_bytes(b"".join(rows))
        return index

    def write_neuroexplorer(self, folder, newer=False):
        """Neurons and one marker with a field of text, as .nex or .nex5."""
        ticks = {str(unit): np.round(train * RATE_HZ) for unit, train in self.trains.items()}
        ticks["Strobed"] = self.onsets_s * RATE_HZ
        head = struct.pack("<4s260xd8xi", b"NEX5" if newer else b"NEX1", RATE_HZ, len(ticks))
        head, data = head.ljust(356 if newer else 544, b"\0"), b""
        start = len(head) + len(ticks) * (244 if newer else 208)
        for name, unit_ticks in ticks.items():
            marker, form = name == "Strobed", "<i4x64sQQ84xii64x" if newer else "<i4x64sIi52xii68x"
            head += struct.pack(form, 6 * marker, name.encode(), start + len(data), len(unit_ticks), marker, 4 * marker)
            data += unit_ticks.astype("<i4").tobytes() + marker * (
                struct.pack("64s", b"DIO") + self.codes.astype("S4").tobytes()
            )
        (path := folder / ("a.nex5" if newer else "a.nex")).write_bytes(head + data)
        return path

    def write_open_ephys_legacy(self, folder):
        header = f"header.electrode = 'E 1';\nheader.sampleRate = {RATE_HZ};\n".encode().ljust(1024)
        spikes = [struct.pack("<xq10xHHH29x", at, 1, 2, unit) for at, unit in zip(*self.spikes(), strict=True)]
        edges = [struct.pack("<q2xBxBB2x", at, 3, state, line - 1) for at, line, state in self.edges()]
        (folder / "E1.spikes").write_bytes(header + b"".join(spikes))
        (folder / "100.events").write_bytes(header + b"".join(edges))
        (folder / "messages.events").write_text("0, Software Time: 1\n30, hello\n")
        return folder

    def edges(self):
        """(sample, line, state): line 1 marks onsets, and lines 2 to 4 hold the code, all changing on one sample."""
        rows = []
        for sample, code in zip(np.round(self.onsets_s * RATE_HZ).astype(int), self.codes, strict=True):
            lines = [1] + [bit + 2 for bit in range(3) if code >> bit & 1]
            rows += [(sample, line, 1) for line in lines] + [(sample + 300, line, 0) for line in lines]
        return rows

    def write_open_ephys(self, node, edges=None, first=0, messages=(), experiment=1):
        """GUI 0.6's binary format, with acquisition started `first` samples before recording."""
        folder = node / f"experiment{experiment}" / "recording1"
        samples, units = self.spikes()
        at, lines, states = np.array(self.edges() if edges is None else edges).T
        arrays = {
            "continuous/Probe-100.A/sample_numbers": np.array([0, 33 * RATE_HZ]) + first,
            "events/Probe-100.A/TTL/sample_numbers": at + first,
            "events/Probe-100.A/TTL/states": np.where(states, lines, -lines).astype(np.int16),
            "events/MessageCenter/sample_numbers": np.array([round(t * RATE_HZ) + first for t, _ in messages], int),
            "events/MessageCenter/text": np.array([text for _, text in messages], "S513"),
            "spikes/Sorter/E1/sample_numbers": samples + first,
            "spikes/Sorter/E1/clusters": units.astype(np.uint16),
        }
        for name, values in arrays.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            np.save(folder / f"{name}.npy", values)
        stream = {"sample_rate": RATE_HZ, "stream_name": "A"}
        structure = {
            "GUI version": "0.6.7",
            "continuous": [stream | {"folder_name": "Probe-100.A/"}],
            "events": [
                stream | {"folder_name": "Probe-100.A/TTL/", "type": "int16"},
                stream | {"folder_name": "MessageCenter/", "type": "string"},
            ],
            "spikes": [stream | {"folder": "Sorter/E1/", "name": "E1"}],
        }
        (folder / "structure.oebin").write_text(json.dumps(structure))
        return node


@pytest.fixture
def known(rng):
    onsets_s = 1.0 + np.arange(30)
    codes = np.concatenate([rng.permutation(5) + 1 for _ in range(6)])
    evoked = np.concatenate(
        [onset + 0.01 * np.arange(1, code + 1) for onset, code in zip(onsets_s, codes, strict=True)]
    )
    steady = {unit: np.sort(rng.integers(0, 32 * RATE_HZ, 300)) / RATE_HZ for unit in (2, 10)}
    return Known(onsets_s, codes, {1: evoked} | steady)
