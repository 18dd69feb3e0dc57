"""Compiled loops that follow a voice from one glottal cycle to the next, to a small fraction of a sample."""

import numpy as np
from numba import njit

MARGIN = 1200
"""The samples that must lie on both sides of any voiced stretch: three of the longest periods."""
_ORDER = 16
_SMOOTHER = np.sinc(0.4 * np.arange(-8, 9)) * np.hanning(19)[1:-1]
_WHITENING_FLOOR = 6e-3
"""Whitening stops this far below the power, so that it does not raise noise above the voice."""
_LEAD = 0.4


@njit(cache=True, nogil=True, fastmath=True)
def follow_cycles(samples: np.ndarray, stretches: np.ndarray, periods: np.ndarray, hop: int) -> np.ndarray:
    """(cycle, 5): start and period in samples, energy, peak, and correlation with the next cycle, at 16 kHz.

    `stretches` are the voiced (start, stop) samples, and `periods` the expected period every `hop` samples. A period is
    the time between two excitations, found after undoing the vocal tract's ringing, which would blur one cycle into the
    next. Cycles that follow one another exactly form an iso-pitched segment.
    """
    found, count = np.empty((len(samples) // 10 + 1, 5)), 0
    for stretch in range(len(stretches)):
        first, last = stretches[stretch]
        mark, anchored = float(first), False
        while True:
            expected = periods[min(int(mark + periods[min(int(mark), last - 1) // hop] / 2), last - 1) // hop]
            if mark + 1.5 * expected > last:
                break
            size = int(expected)
            origin = int(mark) - size
            source = _excitation(samples, origin, 3 * size + 8)
            strongest = _strongest(source, size // 2 if anchored else size, size)
            here = _strongest(source, size - 2, 5)
            if not anchored or (abs(strongest - size) > 8 and abs(source[strongest]) > 2 * abs(source[here])):
                mark, anchored = float(origin + strongest + (size if strongest < size else 0)), True
                origin = int(mark) - size
                source = _excitation(samples, origin, 3 * size + 8)
            period, likeness = _match(samples[origin:], source, size)
            if likeness < 0.3:
                mark, anchored = mark + expected / 2, False
                continue
            energy, peak = _energy(samples, mark - _LEAD, mark - _LEAD + period)
            found[count, 0], found[count, 1], found[count, 2] = mark - _LEAD, period, energy
            found[count, 3], found[count, 4] = peak, likeness
            mark, count = mark + period, count + 1
    return found[:count]


@njit(cache=True, nogil=True, fastmath=True)
def _excitation(samples: np.ndarray, origin: int, length: int) -> np.ndarray:
    """The span after inverse filtering by its own linear predictor, below about 3 kHz."""
    windowed = np.empty(length)
    for i in range(length):
        windowed[i] = samples[origin + i] * (i * (length - i)) ** 2
    lags, taps, earlier = np.empty(_ORDER + 1), np.zeros(_ORDER + 1), np.zeros(_ORDER + 1)
    for lag in range(_ORDER + 1):
        lags[lag] = _dot(windowed[lag:], windowed)
    taps[0], error = 1.0, lags[0] * (1 + _WHITENING_FLOOR) + 1e-30
    for order in range(1, _ORDER + 1):
        reflection = 0.0
        for i in range(order):
            reflection -= taps[i] * lags[order - i] / error
            earlier[i] = taps[i]
        for i in range(order):
            taps[order - i] += reflection * earlier[i]
        error *= 1 - reflection * reflection
    both = np.zeros(_ORDER + len(_SMOOTHER))
    for i in range(_ORDER + 1):
        for j in range(len(_SMOOTHER)):
            both[i + j] += taps[i] * _SMOOTHER[j]
    source = np.zeros(length)
    for tap in range(len(both)):
        shifted = samples[origin + len(_SMOOTHER) // 2 - tap :]
        for i in range(length):
            source[i] += both[tap] * shifted[i]
    return source


@njit(cache=True, nogil=True, fastmath=True)
def _match(wave: np.ndarray, source: np.ndarray, size: int) -> tuple[float, float]:
    """The period of the cycle that starts `size` samples in, and its correlation with the next."""
    shortest, count, reach = int(0.84 * size) - 1, int(0.32 * size) + 4, max(int(0.3 * size), 3)
    window = np.empty(2 * reach + 1)
    for i in range(len(window)):
        window[i] = (1 - ((i - reach) / (reach + 1)) ** 2) ** 2
    pulse, squares = source[size - reach : size + reach + 1] * window, source * source
    cycle = wave[size : 2 * size] - wave[size : 2 * size].mean()
    pulse_energy, cycle_energy = _dot(pulse, source[size - reach :]), _dot(cycle, cycle)
    sharp, broad = np.empty(count), np.empty(count)
    total = wave[size + shortest : 2 * size + shortest].sum()
    energy = _dot(wave[size + shortest : 2 * size + shortest], wave[size + shortest :])
    for i in range(count):
        at = size + shortest + i
        sharp[i] = _dot(pulse, source[at - reach :]) / np.sqrt(
            pulse_energy * _dot(window, squares[at - reach :]) + 1e-60
        )
        broad[i] = _dot(cycle, wave[at:]) / np.sqrt(cycle_energy * max(energy - total * total / size, 0.0) + 1e-60)
        total += wave[at + size] - wave[at]
        energy += wave[at + size] ** 2 - wave[at] ** 2
    best = int((sharp + broad).argmax())
    place = _summit(sharp, best)[0]
    if place < 0:
        return float(size), 0.0
    return shortest + place, min(_summit(broad, best)[1], 1.0)


@njit(cache=True, nogil=True)
def _summit(values: np.ndarray, at: int) -> tuple[float, float]:
    """The place and height of the nearest maximum, on a quartic through five values. At an edge the place is -1."""
    while 0 < at < len(values) - 1:
        before, here, after = values[at - 1], values[at], values[at + 1]
        if max(before, after) <= here:
            slope, bend = (after - before) / 2, before - 2 * here + after - 1e-30
            third = fourth = 0.0
            if 1 < at < len(values) - 2:
                third = (values[at + 2] - values[at - 2]) / 2 - 2 * slope
                fourth = values[at + 2] - 2 * here + values[at - 2] - 4 * bend
            shift = -slope / bend
            slope, bend = slope - third / 6, min(bend - fourth / 12, bend)
            for _ in range(3):
                shift = min(max(-(slope + third * shift**2 / 2 + fourth * shift**3 / 6) / bend, -0.6), 0.6)
            return at + shift, here + slope * shift + bend * shift**2 / 2 + third * shift**3 / 6
        at += 1 if after > before else -1
    return -1.0, values[at]


@njit(cache=True, nogil=True, fastmath=True)
def _energy(samples: np.ndarray, start: float, stop: float) -> tuple[float, float]:
    energy = peak = 0.0
    for i in range(int(start), int(stop) + 2):
        energy += samples[i] ** 2 * max(min(i + 0.5, stop) - max(i - 0.5, start), 0.0)
        peak = max(peak, abs(samples[i]))
    return energy, peak


@njit(cache=True, nogil=True)
def _strongest(source: np.ndarray, start: int, length: int) -> int:
    return start + int(np.abs(source[start : start + length]).argmax())


@njit(cache=True, nogil=True, fastmath=True)
def _dot(short: np.ndarray, long: np.ndarray) -> float:
    total = 0.0
    for i in range(len(short)):
        total += short[i] * long[i]
    return total
