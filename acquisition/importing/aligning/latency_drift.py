"""Noticing onsets and spikes whose clocks run at different rates, from a response that slides along the recording."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...formats.contents import Contents
from ...recording import Recording

_BIN_S, _SMOOTH_BINS = 0.002, 5
_WINDOW_S = (-0.05, 0.35)
_MOST_TRIALS, _LEAST_TRIALS, _BLOCKS = 600, 24, 24
_FASTEST, _MOST_S = 2e-4, 0.6
"""Crystal clocks differ by less than 200 parts in a million; and the longest slide that is looked for."""
_LEAST_S, _LEAST_T = 0.008, 5.0


def latency_drift(times_s: np.ndarray, onsets_s: np.ndarray) -> float | None:
    """The seconds by which the pooled response comes later for each second of recording, if it clearly does.

    The slope is the one that best lines up the responses of every other trial. The remaining trials must then fit the
    lined-up response much better than they fit the plain one, and the same must hold the other way round.
    """
    onsets_s = onsets_s[:: -(-len(onsets_s) // _MOST_TRIALS) or 1]
    if len(onsets_s) < _LEAST_TRIALS or (reach_s := min(_FASTEST * np.ptp(onsets_s), _MOST_S)) < _LEAST_S:
        return None
    reach, width = int(reach_s / _BIN_S), round((_WINDOW_S[1] - _WINDOW_S[0]) / _BIN_S)
    # The slide is counted from the first trial, where the clocks agree best.
    edges_s = _WINDOW_S[0] + _BIN_S * np.arange(-reach, width + reach + _SMOOTH_BINS)
    sums = times_s.searchsorted(onsets_s[:, None] + edges_s)
    counts = np.sqrt(sums[:, _SMOOTH_BINS:] - sums[:, :-_SMOOTH_BINS])
    counts -= counts.mean(1, keepdims=True)
    share = (onsets_s - onsets_s[0]) / np.ptp(onsets_s)

    def lined_up(rows: np.ndarray, shares: np.ndarray, slide: float) -> np.ndarray:
        return np.take_along_axis(rows, (reach + np.rint(slide * shares).astype(int))[:, None] + np.arange(width), 1)

    slides = []
    for chosen, tested in ((slice(0, None, 2), slice(1, None, 2)), (slice(1, None, 2), slice(0, None, 2))):
        blocks = np.array_split(np.arange(len(share))[chosen], min(_BLOCKS, len(share) // 2))
        means, shares = (np.array([values[block].mean(0) for block in blocks]) for values in (counts, share))
        tried = (lined_up(means, shares, slide) for slide in range(-reach, reach + 1))
        slide = int(np.argmax([(rows.sum(0) ** 2).sum() - (rows**2).sum() for rows in tried])) - reach
        fits = [
            lined_up(counts[tested], share[tested], by) @ lined_up(counts[chosen], share[chosen], by).mean(0)
            for by in (slide, 0)
        ]
        gain = fits[0] - fits[1]
        if abs(slide) * _BIN_S < _LEAST_S or gain.mean() * np.sqrt(len(gain)) <= _LEAST_T / np.sqrt(2) * gain.std(
            ddof=1
        ):
            return None
        slides.append(slide)
    agree = abs(slides[0] - slides[1]) <= 0.3 * abs(np.mean(slides)) + 1
    return float(np.mean(slides) * _BIN_S / np.ptp(onsets_s)) if agree else None


def with_drift_remark(recording: Recording, contents: Contents) -> Recording:
    """The recording with a remark if its latency drifts, which names the rate that would steady a sorter's spikes."""
    onsets_s = np.array([trial.onset_s for trial in recording.trials])
    if (slope := latency_drift(contents.spikes.times_s, onsets_s)) is None:
        return recording
    fix = "Put the onsets on the spikes' clock."
    if contents.sorting and not contents.sorting.adjusted:
        fix = (
            "Give the recording that holds the sync edges as --events, or the probe's calibrated rate: about "
            f"--sample-rate {contents.sorting.rate_hz * (1 + slope):.2f} would steady it."
        )
    remark = (
        f"The latency drifts: responses come {1e3 * abs(slope) * np.ptp(onsets_s):.0f} ms "
        f"{'later' if slope > 0 else 'earlier'} in the last trials than in the first, as they do when the clocks of "
        f"onsets and spikes differ by {1e6 * abs(slope):.0f} parts in a million. {fix}"
    )
    return replace(recording, remarks=(*recording.remarks, remark))
