"""Whether onsets and spikes run on one clock, in seconds, and what span of it was recorded."""

import numpy as np

from ..choices import NeedsChoices
from ..errors import InputError
from ..trials import Span

_SECONDS = {"s": 1.0, "ms": 1e3, "us": 1e6}
_GUESSES = {1e3: "milliseconds", 1e6: "microseconds"}
_LEAST_MARGIN_S = 1.0
_SLOWEST_PACE_S = 150.0
_ENOUGH_SPIKES, _ENOUGH_TRIALS = 100, 4
"""To know how long the cells fall silent."""


def per_second(unit: str | None, sample_rate: float | None) -> float:
    """How many of a unit of time make a second."""
    if unit != "samples":
        return _SECONDS[unit or "s"]
    if sample_rate is None:
        raise NeedsChoices("Times in samples need the sample rate. Give it in Hz with --sample-rate.")
    return sample_rate


def pace_s(onsets_s: np.ndarray) -> float:
    """The usual time from one of these ascending onsets to the next."""
    return float(np.median(np.diff(onsets_s))) if len(onsets_s) > 1 else 0.0


def without_strays(times_s: np.ndarray) -> np.ndarray:
    """Ascending spike times, less a few that lie farther from all the rest than the recording is long."""
    few = max(len(times_s) // 1000, 1)
    if len(times_s) < 100:
        return times_s
    first, last = times_s[few], times_s[-1 - few]
    return times_s[times_s.searchsorted(2 * first - last) : times_s.searchsorted(2 * last - first, "right")]


def longest_silence_s(longest_gap_s: float, mean_gap_s: float) -> float:
    """How long cells with such gaps between their spikes could stay silent, if they were still being recorded."""
    return max(3 * longest_gap_s, 30 * mean_gap_s)


def among_spikes(times_s: np.ndarray, onsets_s: np.ndarray, lengths_s: np.ndarray) -> np.ndarray:
    """Which trials lie in the time that the spikes cover. Beyond the first and last, cells are silent only so long.

    If the trials go on into a longer silence than that, then recording ended at the last spike.
    """
    if len(times_s) < 2:
        return np.ones(len(onsets_s), bool)
    step, first_s, last_s = 2**20, times_s[0], times_s[-1]
    longest_s = max(np.diff(times_s[n : n + step + 1]).max() for n in range(0, len(times_s) - 1, step))
    silence_s = longest_silence_s(longest_s, (last_s - first_s) / (len(times_s) - 1))
    margin_s = max(silence_s, 2 * min(pace_s(onsets_s), last_s - first_s), _LEAST_MARGIN_S)
    inside, ends_s = (first_s - margin_s <= onsets_s) & (onsets_s < last_s + margin_s), onsets_s + lengths_s
    steady = len(times_s) >= _ENOUGH_SPIKES and (inside & (ends_s <= last_s)).sum() >= _ENOUGH_TRIALS
    if steady and (inside & (ends_s > last_s)).any() and ends_s.max() > last_s + silence_s:
        inside &= ends_s <= last_s
    return inside


def extent(times_s: np.ndarray, onsets_s: np.ndarray, ends_s: np.ndarray) -> Span:
    """The span of a recording that does not state one: its spikes and trials, and one trial's length either side."""
    margin_s = max(pace_s(onsets_s), _LEAST_MARGIN_S)
    first = min(times_s[0], onsets_s[0])
    start = first - margin_s if first < 0 else max(0.0, first - margin_s)
    return float(start), float(max(times_s[-1], ends_s.max()) + margin_s)


def check_units(times_s: np.ndarray, onsets_s: np.ndarray, units: int, sample_rate: float | None) -> None:
    """Refuse times that overlap only by accident, because they are not in seconds."""
    if len(onsets_s) < 4 or len(times_s) < 2:
        return
    spiking_s, playing_s = times_s[-1] - times_s[0], onsets_s[-1] - onsets_s[0]
    if len(times_s) > 0.3 * units * spiking_s:
        return
    if spiking_s > 300 * playing_s:
        raise NeedsChoices(
            f"{_ranges(times_s, onsets_s)} The spike times look like {_guess(spiking_s / playing_s, sample_rate)}. "
            "Say which with --spike-unit, or confirm seconds with --spike-unit s."
        )
    if pace_s(onsets_s) > _SLOWEST_PACE_S and playing_s < 300 * spiking_s:
        raise NeedsChoices(
            f"Trials are {pace_s(onsets_s):g} s apart and units fire {len(times_s) / units / spiking_s:.2g} spikes/s, "
            "so the times look like milliseconds or samples. Say which with --time-unit and --spike-unit, "
            "or confirm seconds with --time-unit s."
        )


def reset(where: str, from_s: float, to_s: float) -> InputError:
    """The error for a clock that runs backwards."""
    return InputError(
        f"The clock resets at {where}, from {from_s:.9g} to {to_s:.9g}. Split the recording there, and join the "
        "parts with --join. If the rows are only out of order, sort them by time."
    )


def mismatch(problem: str, times_s: np.ndarray, onsets_s: np.ndarray, sample_rate: float | None) -> NeedsChoices:
    """The error for trials that miss the spikes, with the likeliest cause."""
    spiking_s, playing_s = times_s[-1] - times_s[0], onsets_s[-1] - onsets_s[0]
    if playing_s > 30 * spiking_s > 0:
        cause = f"The onsets look like {_guess(playing_s / spiking_s, sample_rate)}: say which with --time-unit."
    elif spiking_s > 300 * playing_s > 0:
        cause = f"The spike times look like {_guess(spiking_s / playing_s, sample_rate)}: say which with --spike-unit."
    else:
        cause = (
            "If the two are counted from different starts, give the seconds to add to each onset with --offset. "
            "Otherwise check that they are from the same recording, in seconds, and not cut short."
        )
    return NeedsChoices(f"{problem} {_ranges(times_s, onsets_s)} {cause}")


def _ranges(times_s: np.ndarray, onsets_s: np.ndarray) -> str:
    return (
        f"Onsets run from {onsets_s[0]:.9g} to {onsets_s[-1]:.9g} s, "
        f"and spikes from {times_s[0]:.9g} to {times_s[-1]:.9g} s."
    )


def _guess(ratio: float, sample_rate: float | None) -> str:
    guesses = {sample_rate or 3e4: "sample numbers"} | _GUESSES
    return guesses[min(guesses, key=lambda factor: abs(np.log(ratio / factor)))]
