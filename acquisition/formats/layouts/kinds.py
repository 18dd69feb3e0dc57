"""What an array could be, from its values and its name. Long arrays are judged by their start."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

_SAMPLE = 20_000
_LEAST_TICKS = 20
"""Whole numbers that all stay below this are counts, and not times."""
_WORDS = {
    role: re.compile(rf"\b({words})\b")
    for role, words in {
        "unit": r"units?|cells?|neurons?|neu|clu|clus|clusts?|clusters?|sig|su|sua|mua|rois?|u|n",
        "site": r"ch|chans?|channels?|electrodes?|tetrodes?|tt|shanks?|probes?",
        "about units": r"depths?|areas?|regions?|quality|layers?|snr|waveforms?|acronyms?",
        "trial": r"trials?|sweeps?|reps?|repeats?|repetitions?",
        "stimulus": r"stims?|stimulus|stimuli|conds?|conditions?",
        "spikes": r"\w*spike\w*|spk\w*|st|ts|timestamps?|rasters?",
        "time": r"t|times?|timestamps?|bins?|edges|taxis|tvec",
        "onset": r"\w*onsets?|on|stimon\w*",
        "laser": r"laser\w*|opto\w*|led|ledon\w*",
        "event": r"starts?|events?|trig\w*|ttl|pulses?|frames?|licks?|rewards?|sync|photodiode",
        "stop": r"offsets?|off|stops?|ends?|stimoff\w*",
        "response": r"counts?|resp\w*|rates?|fr|amplitudes?|dff|\w*spike\w*|spk\w*",
        "amount": r"\w*(counts?|rates?)|resp\w*|fr|hz|amplitudes?|dff|mean|avg",
        "amplitude": r"amps?|amplitudes?",
        "course": r"stim|stimulus|light|flicker|luminance|intensity|contrast|deflection",
        "bookkeeping": r"blocks?|correct|choices?|outcomes?|valid|good|errors?|rt|durations?|random|excluded?",
        "rate": r"fs|sr|srate|sampl\w* (rate|freq\w*)|samplerate|samplingrate",
        "s": r"s|secs?|seconds",
        "ms": r"ms|msec|millisecs?|milliseconds",
        "us": r"us|usec|microseconds",
        "samples": r"samples?|indexes",
    }.items()
}


def called(name: str, *roles: str) -> bool:
    """Whether a word of the name is usual for one of these roles. "stimOn_times" has three words."""
    words = re.sub(r"[^a-z]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return any(_WORDS[role].search(words) for role in roles)


def last(name: str) -> str:
    """An array's own name, without those of the files and structures that hold it."""
    return re.split(r"[/.](?=\D)", name)[-1]


def numeric(values: np.ndarray) -> bool:
    return values.dtype.kind in "fiub"


def as_cells(items: Sequence[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """A cell array. Cells that hold cell arrays become further axes, and the shorter ones are filled up with NaN."""
    cells = np.fromiter(items, object, len(items)).reshape(shape).squeeze()
    inner = [item for item in items if item.size]
    if not inner or any(item.dtype != object for item in inner) or len({item.ndim or 1 for item in inner}) > 1:
        return cells
    sizes = np.max([item.shape or (1,) for item in inner], axis=0)
    if len(items) * sizes.prod(dtype=float) > 2**16 + 20 * sum(item.size for item in inner):
        return cells
    whole = np.empty((len(items), *sizes), object)
    whole.fill(np.full(1, np.nan))
    for place, item in enumerate(items):
        if item.size:
            whole[place][tuple(map(slice, item.shape or (1,)))] = np.atleast_1d(item)
    return whole.reshape(*cells.shape, *sizes)


def as_vector(values: np.ndarray) -> np.ndarray | None:
    """One number or text for each event, trial or unit, if it is that. An empty cell is NaN."""
    if values.ndim != 1 or not len(values):
        return None
    if values.dtype != object:
        return values if values.dtype.kind in "fiubU" else None
    if all(cell.size <= 1 and cell.dtype.kind in "fiubU" for cell in values) and any(cell.size for cell in values):
        blank = "" if any(cell.dtype.kind == "U" for cell in values) else np.nan
        return np.array([cell.item() if cell.size else blank for cell in values])
    return None


def start_of(values: np.ndarray) -> np.ndarray:
    """The finite numbers at the start of an array."""
    head = np.asarray(values.flat[:_SAMPLE], float)
    return head[np.isfinite(head)]


def rising(values: np.ndarray, share: float = 0.7) -> bool:
    """Whether a vector runs on as times do, but for a few unknown ones or restarts."""
    if values.dtype.kind not in "fiu" or values.ndim != 1:
        return False
    head = start_of(values)
    steps = np.diff(head[head != -1])
    return len(steps) > 0 and (steps > 0).mean() > 0.4 and (steps >= 0).mean() > share and np.ptp(head) > 0


def evenly_spaced(values: np.ndarray) -> bool:
    steps = np.diff(start_of(values)) if numeric(values) else np.empty(0)
    return len(steps) > 1 and steps[0] > 0 and bool(np.allclose(steps, steps[0], rtol=1e-3, atol=0))


def whole(values: np.ndarray) -> bool:
    head = start_of(values)
    return bool((head == head.round()).all())


def counts(values: np.ndarray) -> bool:
    """Whether an array could hold numbers of spikes."""
    if values.dtype.kind in "ub" or not numeric(values):
        return numeric(values)
    picks = start_of(values.flat[:: max(1, values.size // _SAMPLE) | 1])
    return bool(((picks >= 0) & (picks == picks.round())).all())


def repeats(values: np.ndarray) -> bool:
    """Whether a vector's values mostly come again, as labels do."""
    picks = values[:: max(1, len(values) // _SAMPLE)]
    return 1.5 * len(np.unique(picks)) <= len(picks)


def spike_lists(cells: np.ndarray) -> bool:
    """Whether cells could each hold spike times: in order, or else of different lengths and not like a signal."""
    if cells.dtype != object or not all(
        not cell.size or (cell.dtype.kind in "fiu" and cell.ndim < 2) for cell in cells.flat
    ):
        return False
    lists = [start_of(cell) for cell in cells.flat[:: cells.size // 300 + 1] if cell.size > 1]
    steps = np.concatenate([np.empty(0), *map(np.diff, lists)])
    if not len(steps):
        return True
    if len(lists) > 2 and all(np.array_equal(lists[0], other) for other in lists) and len(lists[0]) > 20:
        return not evenly_spaced(lists[0])
    return max((steps > 0).mean(), (steps < 0).mean()) > 0.85 or (
        len({len(times) for times in lists}) > len(lists) / 2 > 1 and all(map(shuffled_times, lists))
    )


def shuffled_times(values: np.ndarray) -> bool:
    """Whether numbers in no order could yet be times: few are negative or equal, and none foretells the next."""
    head = start_of(values)
    if len(head) < 20:
        return bool((head >= 0).all())
    return (head < 0).mean() < 0.1 and not repeats(head) and not smooth(head, 0)


def smooth(values: np.ndarray, axis: int) -> bool:
    """Whether neighbours along an axis are alike, as the samples of a trace are."""
    rows = np.moveaxis(values, axis, -1)[..., :2000]
    rows = np.nan_to_num(rows[(slice(20),) * (rows.ndim - 1)].astype(float))
    return rows.shape[-1] >= 16 and np.square(np.diff(rows)).mean() < 1.3 * rows.var(-1).mean()


def padded_lists(values: np.ndarray) -> np.ndarray | None:
    """The rows or columns of a matrix as cells, if they are ascending times that were filled up with NaN, 0 or -1."""
    if values.ndim < 2 or values.dtype.kind not in "fiu":
        return None
    for axis in (-1, *range(values.ndim - 1)):
        rows = np.moveaxis(values, axis, -1)
        shape, first = rows.shape[:-1], rows[(slice(30),) * (rows.ndim - 1)][..., :_SAMPLE]
        if values.dtype.kind != "f" and first.max(initial=0) < _LEAST_TICKS:
            continue
        used = _filled(first)
        if (used[..., 2:] > (used[..., 1:-1] | used[..., :-2])).any() or used[..., 1:].sum() < 10:
            continue
        ends = _filled(rows[..., -1])
        if ends.mean() < 0.8 and (np.diff(np.nan_to_num(first.astype(float))) > 0)[used[..., 1:]].all():
            lists = (row[~np.isnan(row)] for row in rows.reshape(ends.size, -1))
            return as_cells([row[: len(np.trim_zeros(_filled(row), "b"))] for row in lists], shape)
    return None


def _filled(values: np.ndarray) -> np.ndarray:
    return ~np.isnan(values) & (values != 0) & (values != -1)
