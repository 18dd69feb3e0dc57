"""A small simulated session with known content, and writers that save it as rigs do."""

import json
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
