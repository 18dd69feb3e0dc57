"""A simulated Neuropixels day: two probes and an NI card with drifting clocks, saved as SpikeGLX and Kilosort do."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..recording import Recording
from ..sites import Site, site_labels
from ..stimuli import Stimuli
from ..trials import Spikes, Trial

PROBES = ("imec0", "imec1")
CHANNELS, _PITCH_UM = 64, 20.0
_PULSE_S, _DURATION_S, LATENCY_S = 0.01, 0.2, 0.02
_RUN_S = 100.0
"""How long acquisition has run when saving starts."""


@dataclass(frozen=True)
class Clock:
    """A device whose ``.meta`` states `stated_hz`, which really samples at `true_hz` and starts saving at `start_s`."""

    stated_hz: float
    true_hz: float
    start_s: float

    def samples(self, true_s: np.ndarray | float) -> np.ndarray:
        """The first sample at or after each time."""
        return np.ceil((np.asarray(true_s) - self.start_s) * self.true_hz).astype(np.int64)


CLOCKS = {
    "nidq": Clock(10_000, 9_999.6, 0.0),
    "imec0": Clock(30_000, 30_000.9, 0.007),
    "imec1": Clock(30_000, 29_999.4, -0.004),
}


def sorted_unit(cell: int) -> str:
    """The id that the sorting gives to a rehearsal's cell. The cells lie on the probes in turn."""
    return f"{PROBES[cell % len(PROBES)]}/{cell // len(PROBES)}"


def channel_of(clusters: np.ndarray, channels: int = CHANNELS) -> np.ndarray:
    return 8 * clusters % channels


def position_um(channels: np.ndarray) -> np.ndarray:
    """(channel, 2) across the probe, and up from its tip."""
    return np.c_[32.0 * (channels % 2), _PITCH_UM * (channels // 2)]


@dataclass(frozen=True, eq=False)
class SimulatedDay:
    """What happened, in true seconds.

    Attributes
    ----------
    stimuli : Stimuli
    played : tuple of str
        Each trial's stimulus.
    onsets_s : ndarray of shape (trial,)
    trains_s : dict
        The spike times of each unit, named as ``"imec0/3"``. Cluster ``k`` lies at channel ``8 * k`` of its probe.
    """

    stimuli: Stimuli
    played: tuple[str, ...]
    onsets_s: np.ndarray
    trains_s: dict[str, np.ndarray]

    @classmethod
    def of(cls, trials: int = 96, interval_s: tuple[float, float] = (0.5, 0.7), seed: int = 0) -> SimulatedDay:
        """Eight directions in shuffled blocks, at intervals drawn from a range.

        Each probe has three tuned clusters. Its cluster 3 fires only once in each trial, exactly `LATENCY_S` after
        onset, and so shows any error of the clocks.
        """
        rng, degrees = np.random.default_rng(seed), 45.0 * np.arange(8)
        stimuli = Stimuli(tuple(f"{angle:g}" for angle in degrees), parameters={"direction_deg": degrees})
        order = np.concatenate([rng.permutation(8) for _ in range(-(-trials // 8))])[:trials]
        onsets_s, trains_s = 2 + rng.uniform(*interval_s, trials).cumsum(), {}
        for probe in PROBES:
            for cluster in range(3):
                counts = rng.poisson(12 * np.exp(2 * (np.cos(np.radians(degrees[order] - rng.uniform(0, 360))) - 1)))
                evoked_s = onsets_s.repeat(counts) + LATENCY_S + rng.gamma(2, 0.02, counts.sum())
                resting_s = rng.uniform(0.1, onsets_s[-1] + 1.9, int(5 * onsets_s[-1]))
                trains_s[f"{probe}/{cluster}"] = np.sort(np.r_[evoked_s, resting_s])
            trains_s[f"{probe}/3"] = onsets_s + LATENCY_S
        return cls(stimuli, tuple(stimuli.ids[row] for row in order), onsets_s, trains_s)

    @property
    def length_s(self) -> float:
        return float(self.onsets_s[-1] + 2)

    def live_run(self, units: tuple[str, ...] = ("imec0/0", "imec0/2")) -> Recording:
        """The trials as a live run on the first probe stores them, with one channel for each of these units."""
        clock, channels = CLOCKS["imec0"], [8 * int(unit.rpartition("/")[2]) for unit in units]
        names = tuple(f"AP{channel}" for channel in channels)
        spikes = Spikes.of_trains([_RUN_S + clock.samples(self.trains_s[unit]) / clock.stated_hz for unit in units])
        onsets_s = _RUN_S + clock.samples(self.onsets_s) / clock.stated_hz
        trials = [
            Trial(stimulus, names, spikes, onset_s=onset_s, duration_s=_DURATION_S).cropped(-0.1, 0.4)
            for stimulus, onset_s in zip(self.played, onsets_s.tolist(), strict=True)
        ]
        sites = {name: Site("imec0", channel) for name, channel in zip(names, channels, strict=True)}
        return Recording(self.stimuli, names, trials, "live", site_labels(sites), simulated=True)

    def write(self, folder: Path | str, *, catgt: bool = False, sync: bool = True) -> Path:
        """Write the run ``day_g0`` into a folder, with a sorting in each probe's folder, and return the run's folder.

        The NI card has the sync wave on bit 0, each onset on bit 1, the stimulus's number from 1 on bits 2 and up, and
        each onset again on the analog input XA0. The probes' files hold one empty channel and the sync word. With
        `catgt`, there are CatGT's lists in place of all ``.bin`` files, so a day of any length is small.
        """
        run, file = Path(folder) / "day_g0", "day_g0_tcat" if catgt else "day_g0_t0"
        wave_s = np.arange(0.3, self.length_s - 0.6) if sync else np.empty(0)
        codes = np.array([self.stimuli.index(stimulus) + 1 for stimulus in self.played])
        for name, clock in CLOCKS.items():
            probe, length = name != "nidq", int(clock.samples(self.length_s))
            stem = run / f"day_g0_{name}" / f"{file}.{name}.ap" if probe else run / f"{file}.nidq"
            stem.parent.mkdir(parents=True, exist_ok=True)
            meta = {"typeThis": "imec", "imSampRate": clock.stated_hz, "snsApLfSy": "1,0,1"}
            if not probe:
                meta = {"typeThis": "nidq", "niSampRate": clock.stated_hz, "snsMnMaXaDw": "0,0,1,1", "niAiRangeMax": 5}
                meta |= {"syncNiChanType": 0, "syncNiChan": 0}
            meta |= {"nSavedChans": 2, "fileSizeBytes": 4 * length, "firstSample": round(_RUN_S * clock.stated_hz)}
            Path(f"{stem}.meta").write_text("".join(f"{key}={value}\r\n" for key, value in meta.items()), newline="")
            if catgt:
                lists = {"xd_1_6_500" if probe else "xd_1_0_500": wave_s} if sync else {}
                for ending, times_s in (lists | ({} if probe else {"xd_1_1_0": self.onsets_s})).items():
                    np.savetxt(f"{stem}.{ending}.txt", clock.samples(times_s) / clock.stated_hz, "%.6f")
            else:
                words = np.zeros((length, 2), "<i2")
                for start, stop in clock.samples(wave_s[:, None] + [0, 0.5]):
                    words[start:stop, 1] = 1 << 6 if probe else 1
                pulses = [] if probe else clock.samples(self.onsets_s[:, None] + [0, _PULSE_S])
                for (start, stop), code in zip(pulses, codes, strict=False):
                    words[start:stop] += np.array([20_000, 2 | code << 2], "<i2")
                words.tofile(f"{stem}.bin")
            if probe:
                self._write_sorting(stem.parent / "kilosort4", name, f"D:/data/{stem.name}.bin")
        return run

    def _write_sorting(self, folder: Path, probe: str, raw_path: str) -> None:
        trains_s = [train_s for unit, train_s in self.trains_s.items() if unit.startswith(f"{probe}/")]
        spikes, clusters = Spikes.of_trains(trains_s), np.arange(len(trains_s))
        templates = np.zeros((len(clusters), 3, CHANNELS), np.float32)
        templates[clusters, 1, channel_of(clusters)] = -1
        channels = np.arange(CHANNELS)
        arrays = {
            "spike_times": CLOCKS[probe].samples(spikes.times_s),
            "spike_clusters": spikes.unit,
            "spike_templates": spikes.unit,
            "templates": templates,
            "channel_map": channels,
            "channel_positions": position_um(channels),
        }
        folder.mkdir(exist_ok=True)
        for name, values in arrays.items():
            np.save(folder / f"{name}.npy", values)
        (folder / "params.py").write_text(f"dat_path = '{raw_path}'\nn_channels_dat = 2\nsample_rate = 30000.0\n")
