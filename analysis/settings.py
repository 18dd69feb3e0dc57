"""The settings of an experiment, and the defaults for those left open."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import isfinite

import numpy as np

from ..acquisition.errors import InputError
from ..acquisition.trials import Span, Trial, seconds
from .responses.distances import check_distance

LONG_SOUND_S = 0.5
SEGMENT_S = 0.1
FALLBACK_WINDOW_S = (0.0, 0.2)
MOST_BINS = 1000
LONGEST_WINDOW_S = 600.0


@dataclass(frozen=True)
class Settings:
    """Times are seconds or `quantities`, and are kept as seconds. None leaves the choice to the experiment."""

    window: Span | None = None
    """The response window, from the onset of a stimulus or, where sounds are segmented, of each segment."""
    bin_width: float | None = None
    """Adjusted so that a whole number of bins fills the window."""
    segment: float | None = None
    """The length of the segments that sounds are cut into; 0 keeps them whole."""
    distance: str = "chi2"
    """One of `analysis.distances.DISTANCES`."""
    random_share: float = 0.1
    """The share of suggestions that are marked random choices."""
    seed: int = 0
    blank_share: float = 0.0
    """The share of suggestions that are the stimulus "blank", which a list must have and a space is given."""
    repeat_share: float = 0.1
    """In a space, the share of suggestions that repeat an earlier stimulus exactly."""
    borrow: bool = True
    """Whether predictions and guidance may draw on other cells. Verdicts and effects never do."""
    pooled: tuple[str, ...] = ()
    """The conditions whose levels are treated as one."""
    margin: float = 0.2
    """The largest change in rate, as a share, that still counts as invariance."""

    def __post_init__(self) -> None:
        if self.window is not None:
            if np.ndim(self.window) != 1 or len(self.window) != 2:
                raise InputError(f"The response window {self.window!r} must be two times: its start and its stop.")
            start, stop = (_time("response window", edge) for edge in self.window)
            if not (1e-4 <= stop - start <= LONGEST_WINDOW_S and abs(start) <= LONGEST_WINDOW_S):
                raise InputError(
                    f"The response window runs from {start:g} to {stop:g} s. "
                    f"Give seconds, with the stop after the start and within {LONGEST_WINDOW_S:g} s of it and of onset."
                )
            object.__setattr__(self, "window", (start, stop))
        for name in ("bin_width", "segment"):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, _time(name.replace("_", " "), given))
        if self.bin_width is not None and self.bin_width <= 0:
            raise InputError(f"The bin width is {self.bin_width:g} s. Give a positive time.")
        if self.segment and not 0.01 <= self.segment <= LONGEST_WINDOW_S:
            raise InputError(f"The segment is {self.segment:g} s. Give 0.01 to 600 s, or 0 to keep sounds whole.")
        for what, share in ("random", self.random_share), ("blank", self.blank_share), ("repeated", self.repeat_share):
            if not isinstance(share, int | float) or not 0 <= share <= 1:
                raise InputError(f"The share of {what} trials is {share}. Give a number from 0 to 1.")
        if not isinstance(self.seed, int) or self.seed < 0:
            raise InputError(f"The seed is {self.seed!r}. Give a whole number, 0 or more.")
        if not isinstance(self.borrow, bool):
            raise InputError(f"Borrowing is set to {self.borrow!r}. Give true or false.")
        pooled = (self.pooled,) if isinstance(self.pooled, str) else self.pooled
        if not isinstance(pooled, tuple | list) or not all(isinstance(name, str) for name in pooled):
            raise InputError(f"The pooled conditions are {self.pooled!r}. Give a list of their names.")
        object.__setattr__(self, "pooled", tuple(pooled))
        if not 0 < self.margin < 1:
            raise InputError(f"The margin of invariance is {self.margin}. Give a share between 0 and 1, such as 0.2.")
        check_distance(self.distance)
        if self.window and self.bin_width and not 0.999 <= self._length_s / self.bin_width <= MOST_BINS:
            raise InputError(
                f"Bins of {self.bin_width:g} s do not suit a window of {self._length_s:g} s. "
                f"Give a width in seconds that makes 1 to {MOST_BINS} bins."
            )

    @property
    def span_s(self) -> Span:
        """The window, or the one assumed until a trial fixes it."""
        return self.window or FALLBACK_WINDOW_S

    @property
    def bins(self) -> int:
        """By default bins are 10 ms wide; a window too long for 30 of those gets 20 wider ones."""
        bins = max(round(self._length_s / (self.bin_width or 0.01)), 1)
        return bins if self.bin_width or bins <= 30 else 20

    @property
    def bin_edges_s(self) -> np.ndarray:
        return np.linspace(*self.span_s, self.bins + 1)

    def for_sounds(self, durations_s: np.ndarray) -> Settings:
        """With the segment decided, given the durations of stimuli that run in time."""
        if self.segment and not len(durations_s):
            raise InputError(
                "Only sounds, movies and traces can be cut into segments. Leave it out, or give each trace "
                "as --features of shape (stimulus, frame, channel), with their --frame-rate."
            )
        segment = self.segment
        if segment is None:
            segment = SEGMENT_S if self.window is None and durations_s.max(initial=0) > LONG_SOUND_S else 0.0
        return replace(self, segment=segment, window=self.window or ((0.0, segment) if segment else None))

    def with_window(self, window: Span) -> Settings:
        """With the bin width decided, and the window too unless it was given."""
        fixed = replace(self, window=self.window or window)
        return replace(fixed, bin_width=fixed.bin_width or fixed._length_s / fixed.bins)

    @property
    def _length_s(self) -> float:
        return self.span_s[1] - self.span_s[0]


def default_window(trial: Trial | None, own_s: float | None, longest_s: float | None) -> Span:
    """From onset to the trial's duration. Where that is its sound's `own_s`, the `longest_s` sound's serves all."""
    duration_s, observed_s = (trial.duration_s, trial.observed_s) if trial else (None, None)
    if longest_s and (not duration_s or abs(duration_s - (own_s or 0)) < 0.002):
        duration_s = longest_s
    if observed_s is None:
        return (0.0, duration_s) if duration_s else FALLBACK_WINDOW_S
    start_s, seen_s = max(observed_s[0], 0.0), observed_s[1]
    stop_s = min(duration_s or (seen_s if seen_s <= 2 else FALLBACK_WINDOW_S[1]), seen_s)
    return (start_s, stop_s) if stop_s - start_s > 1e-3 else FALLBACK_WINDOW_S


def _time(what: str, given: object) -> float:
    try:
        time_s = float(seconds(given))
    except (TypeError, ValueError):
        time_s = np.nan
    if not isfinite(time_s):
        raise InputError(f"The {what} has {given!r}, which is not a time. Give seconds, or a quantity of time.")
    return time_s
