"""A cell's responses: raster, PSTHs and, for amplitudes, single trials."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.errors import some
from ...acquisition.stimuli import BLANK
from ..wording import number
from .contours import quantities
from .embeddings import set_colours
from .layers import Area, Bars, Chart, Image, Layer, Line, Points, Range, Rule, Span
from .trust import Level

if TYPE_CHECKING:
    from ...acquisition import Stimuli
    from ...analysis.features.rows import Rows
    from ...analysis.snapshot import CellSnapshot, Partition, Raster

TIME = "Time from onset (s)"
MOST_SPIKES = 200_000
"""A raster with more is thinned evenly, and says so."""
_BINS_S = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1)
_ORDERS = {"stimulus": "Stimulus", "time": "Order played", "response": "Mean response", "group": "Group"}
_MOST_LINES = 5
_MOST_HEAT_ROWS = 2000


def response_title(timed: bool) -> str:
    """The name of an axis of responses, which are rates if the trials have spike times."""
    return "Rate (spikes/s)" if timed else "Response (amplitude)"


def orders(stimuli: Stimuli) -> dict[str, str]:
    """The ways to sort stimuli, each with its name."""
    ways = {way: name for way, name in _ORDERS.items() if way != "group" or stimuli.groups}
    return {f"parameter {name}": quantity.title for name, quantity in quantities(stimuli).items()} | ways


class ResponseCharts:
    """Charts of the trials of so many `cells`, in one of the `orders`, with some stimuli (by position) picked out."""

    def __init__(
        self,
        raster: Raster,
        stimuli: Stimuli,
        order: str = "stimulus",
        chosen: Sequence[int] = (),
        only_chosen: bool = False,
        cells: int = 1,
    ) -> None:
        self._raster, self._stimuli, self._order, self._cells = raster, stimuli, order, cells
        self._chosen = list(chosen)
        of_trial = self._raster.stimulus
        self._is_chosen = np.isin(of_trial, self._chosen)
        observed = self._raster.observed_s
        self._observed = np.zeros((len(of_trial), 2)) if observed is None else observed
        self._span: Range = (self._observed[:, 0].min(), self._observed[:, 1].max()) if len(of_trial) else (0, 1)
        self._repeats = np.bincount(of_trial, minlength=len(stimuli))
        self._means = np.bincount(of_trial, self._raster.response, len(stimuli)) / np.maximum(self._repeats, 1)
        self._quantity = quantities(stimuli).get(order.removeprefix("parameter ")) if " " in order else None
        self._values = self._sort_values()
        trials = np.flatnonzero(self._is_chosen) if only_chosen and self._chosen else np.arange(len(of_trial))
        if order != "time":
            trials = trials[np.lexsort((of_trial[trials], self._values[of_trial[trials]]))]
        self.trials = trials
        """Positions in the raster, from the top line down."""
        self.lines = of_trial[trials]
        """The position of each line's stimulus."""
        self._picked_out = bool(self._chosen) and not only_chosen

    @cached_property
    def played(self) -> np.ndarray:
        """The positions of the stimuli on show, in order."""
        stimuli, first = np.unique(self.lines, return_index=True)
        return stimuli[first.argsort()]

    def raster(self, marks: Sequence[Layer] = ()) -> Chart:
        """One line for each trial, over `marks` such as the response window."""
        raster, title = self._raster, "Raster"
        if not len(self.trials):
            return Chart(title=title, message=self._no_trials())
        line = np.full(len(raster.trial), -1)
        line[self.trials] = np.arange(len(self.trials))
        y, times, trial = line[raster.spike_trial], raster.spike_time_s, raster.spike_trial
        kept = y >= 0
        if (count := int(kept.sum())) > MOST_SPIKES:
            kept &= np.arange(len(kept)) % (every := -(-count // MOST_SPIKES)) == 0
            title = f"Raster, one spike in {every}"
        picked = self._is_chosen[trial] & self._picked_out
        rest, ink = kept & ~picked, "muted" if self._picked_out else "ink"
        layers = [*self._unobserved(), *marks, Points(times[rest], y[rest], symbol="tick", size=9, colour=ink)]
        if self._picked_out:
            kept &= picked
            layers.insert(0, self._chosen_lines())
            layers.append(Points(times[kept], y[kept], symbol="tick", size=9, colour="high", name="selected"))
        name, ticks = self._axis(self.lines, "Trials")
        lines = (-0.5, len(self.trials) - 0.5)
        return Chart(layers, title=title, x=TIME, y=name, y_ticks=ticks, x_range=self._span, y_range=lines, y_down=True)

    def heat_map(self) -> Chart:
        """Each stimulus's PSTH as one line of an image."""
        raster, title, played = self._raster, "PSTH by stimulus", self.played
        if not len(played) or raster.span_s is None:
            return Chart(title=title, message=self._no_trials())
        pooled = -(-len(played) // _MOST_HEAT_ROWS)
        line = np.full(len(self._stimuli), -1)
        line[played] = np.arange(len(played)) // pooled
        edges, rates = self._rates(line[raster.stimulus], line.max() + 1)
        known = np.nan_to_num(rates)
        limits = (0.0, float(np.quantile(known, 0.995)) or float(known.max()) or 1.0)
        image = Image(rates, (edges[0], edges[-1]), (-0.5, len(played) - 0.5), name="spikes/s", limits=limits)
        name, ticks = self._axis(played, "Stimuli")
        return Chart([image], title=title, x=TIME, y=name, y_ticks=ticks, y_down=True)

    def psth(self, marks: Sequence[Layer] = ()) -> Chart:
        """The mean rate over all trials, and over those of the chosen stimuli."""
        raster = self._raster
        if not len(raster.trial):
            return Chart(title="PSTH", message=self._no_trials())
        edges, (whole,) = self._rates(np.zeros(len(raster.trial), int), 1)
        layers = [
            *(replace(mark, name="") for mark in marks),
            Line.steps(edges, whole, name="all stimuli", colour="muted" if self._chosen else "ink"),
        ]
        played = [position for position in self._chosen if self._repeats[position]]
        if len(played) > _MOST_LINES:
            (edges, rates), names = self._rates(self._is_chosen - 1, 1), [f"{len(played)} selected"]
        else:
            line = np.full(len(self._stimuli), -1)
            line[played] = np.arange(len(played))
            (edges, rates), names = (
                self._rates(line[raster.stimulus], len(played)),
                [self._stimuli.ids[i] for i in played],
            )
        for colour, (rate, name) in enumerate(zip(rates, names, strict=True), 1):
            layers.append(Line.steps(edges, rate, name=name, colour=colour))
        top = float(np.nanmax([1, *whole, *rates.flat])) * 1.08
        return Chart(layers, title="PSTH", x=TIME, y="Rate (spikes/s)", x_range=self._span, y_range=(0, top))

    def tuning(self) -> Chart:
        """Each trial's response, and each stimulus's mean. The means have their stimuli's positions as ids."""
        raster, title, played = self._raster, "Response by stimulus", self.played
        if not len(played):
            return Chart(title=title, message=self._no_trials())
        place = np.zeros(len(self._stimuli), int)
        place[played] = np.arange(len(played))
        picked, size = played[np.isin(played, self._chosen)], 6 if len(played) < 150 else 4
        squares = np.bincount(raster.stimulus, (raster.response - self._means[raster.stimulus]) ** 2)[played]
        means, repeats = self._means[played], self._repeats[played]
        errors = np.sqrt(squares / np.where(repeats > 1, repeats * (repeats - 1), np.nan))
        name = "mean ± s.e.m." if np.isfinite(errors).any() else "mean"
        layers = [
            Points(place[self.lines], raster.response[self.trials], name="trial", colour="faint", size=3),
            Points(place[played], means, low=means - errors, high=means + errors, name=name, size=size, ids=played),
        ]
        if len(picked):
            layers.append(Points(place[picked], self._means[picked], name="selected", colour="high", size=8))
        name, ticks = self._axis(played, "Stimuli")
        return Chart(layers, title=title, x=name, x_ticks=ticks, y=response_title(raster.span_s is not None))

    def _chosen_lines(self) -> Area:
        """A stripe behind each run of the chosen stimuli's lines, tall enough to be seen."""
        changes = np.flatnonzero(np.diff(self._is_chosen[self.trials], prepend=False, append=False))
        least, (start, stop) = len(self.trials) / 250, self._span
        tops, feet = changes[::2] - 0.5 - least, changes[1::2] - 0.5 + least
        apart = np.append(True, tops[1:] > feet[:-1])[: len(tops)]
        tops, feet = tops[apart], feet[np.roll(apart, -1)]
        y = np.column_stack([tops, tops, feet, feet, tops, tops * np.nan]).ravel()
        return Area(np.tile([start, stop, stop, start, start, np.nan], len(tops)), y, colour="high", opacity=0.22)

    def _rates(self, line_of_trial: np.ndarray, lines: int) -> tuple[np.ndarray, np.ndarray]:
        """Bin edges, and (line, bin) spikes/s a cell over the trials of each line. A trial on line −1 is left out.

        Bins have an edge at onset, and are wider where there are fewer trials to average. Each is averaged over
        the trials that observed all of it, and is NaN where none did.
        """
        raster, cells = self._raster, self._cells
        trials = np.bincount(line_of_trial[line_of_trial >= 0], minlength=lines)
        start, stop = self._span
        most = np.clip(14 * np.sqrt(np.median(trials) * cells), 20, 130) if lines else 20
        width = next((width for width in _BINS_S if (stop - start) / width <= most), (stop - start) / most)
        edges = np.arange(np.ceil(start / width - 1e-6), np.floor(stop / width + 1e-6) + 1) * width
        edges = edges if len(edges) > 1 else np.array([start, start + width])
        bins, observed = len(edges) - 1, (self._observed - edges[0]) / width
        first, last = np.ceil(observed[:, 0] - 1e-6).clip(0, bins), np.floor(observed[:, 1] + 1e-6).clip(0, bins)
        of_spike, slot = raster.spike_trial, np.floor((raster.spike_time_s - edges[0]) / width + 1e-7)

        def count(line: np.ndarray, slot: np.ndarray, kept: np.ndarray) -> np.ndarray:
            cell = line[kept] * (bins + 1) + slot[kept].astype(int)
            return np.bincount(cell, minlength=lines * (bins + 1)).reshape(lines, bins + 1)[:, :bins]

        used = (line_of_trial >= 0) & (last > first)
        watching = (count(line_of_trial, first, used) - count(line_of_trial, last, used)).cumsum(axis=1)
        kept = used[of_spike] & (slot >= first[of_spike]) & (slot < last[of_spike])
        return edges, count(line_of_trial[of_spike], slot, kept) / np.where(watching, watching * width * cells, np.nan)

    def _unobserved(self) -> list[Layer]:
        """The parts of the raster's lines in which nothing was recorded, and so nothing is known."""
        observed, layers = self._observed[self.trials], list[Layer]()
        for side, edge in enumerate(self._span):
            ends = observed[:, side].round(3)
            if np.abs(ends - edge).max() > np.ptp(self._span) / 100:
                steps = np.flatnonzero(np.diff(ends, prepend=np.inf))
                x, y = [edge, *np.repeat(ends[steps], 2), edge], np.append(steps, len(ends)).repeat(2) - 0.5
                layers.append(Area(x, y, name="not recorded", colour="faint", opacity=0.35))
        return layers

    def _sort_values(self) -> np.ndarray:
        if self._order == "response":
            return -self._means
        if self._order == "group" and self._stimuli.groups:
            return np.array(self._stimuli.groups)
        if not (quantity := self._quantity):
            return np.arange(len(self._stimuli))
        values = self._stimuli.parameters[quantity.parameter.name]
        return values if quantity.parameter.levels else quantity.shown(values)

    def _axis(self, stimuli: np.ndarray, what: str) -> tuple[str, dict[float, str] | None]:
        """The name and ticks of an axis that has a place for each of `stimuli`."""
        by = self._quantity.title if self._quantity else _ORDERS.get(self._order, "Stimulus")
        if self._order == "time":
            return f"{what}, as played", None
        named = self._order in ("stimulus", "response")
        values = stimuli if named else self._values[stimuli]
        starts = np.flatnonzero(np.append(True, (values[1:] != values[:-1]) & (values[:-1] == values[:-1])))
        if named and len(starts) > 12:
            return f"{what}, {'as listed' if (what, by) == ('Stimuli', 'Stimulus') else 'by ' + by.lower()}", None
        middles, firsts = (starts + np.append(starts[1:], len(values)) - 1) / 2, values[starts].tolist()
        texts = [self._stimuli.ids[v] if named else v if isinstance(v, str) else number(v, ".3g") for v in firsts]
        if firsts[-1] != firsts[-1]:  # those without the parameter are sorted last
            texts[-1] = BLANK if self._stimuli.ids[stimuli[-1]] == BLANK else "none"
        return ("" if named else by), dict(zip(middles.tolist(), texts, strict=True))

    def _no_trials(self) -> str:
        if len(self._raster.trial):
            return f"Not played yet: {some([self._stimuli.ids[position] for position in self._chosen], 3)}."
        return "No trials yet."


def window_marks(rows: Rows, window: Range | None, chosen: Sequence[int] = ()) -> list[Layer]:
    """Onset and the response window, which can be dragged; where sounds are cut up, the chosen segments instead."""
    onset = Rule(x=0, colour="faint")
    if window is None:
        return [onset]
    if not rows.segmented:
        return [onset, Span(*window, name="response window", movable=True, opacity=0.08)]
    starts = np.unique(rows.start_s[list(chosen)]) if len(chosen) <= _MOST_LINES else ()
    return [onset, *(Span(start + window[0], start + window[1], name="segment", opacity=0.2) for start in starts)]


def row_chart(snapshot: CellSnapshot, row: int) -> Chart:
    """The measured and the predicted response to one stimulus or segment."""
    measured, predicted, edges = snapshot.measured[row], snapshot.predicted[row], snapshot.bin_edges_s
    if edges is None or len(edges) < 3:
        bars = [Bars([0], measured[:1], colour="muted"), Bars([1], predicted[:1], colour="accent")]
        return Chart(bars, x_ticks=("measured", "predicted"), y=response_title(edges is not None))
    layers = [Line.steps(edges, predicted, name="predicted", colour="accent")]
    if snapshot.repeats[row]:
        layers.insert(0, Line.steps(edges, measured, name="measured", colour="muted"))
    top = float(np.nanmax([*measured, *predicted, 1.0])) * 1.08
    return Chart(layers, x=_row_time(snapshot), y="spikes/s", y_range=(0, top), x_range=(edges[0], edges[-1]))


def sets_chart(snapshot: CellSnapshot, partition: Partition, level: Level = "shown") -> Chart:
    """The measured mean response of each set."""
    edges, means = snapshot.bin_edges_s, partition.mean_response
    sets = list(enumerate(zip(partition.names, set_colours(len(means), level), strict=True)))
    title, y = "Mean response", response_title(edges is not None)
    if not sets:
        return Chart(title=title, message="No sets.")
    if edges is None or len(edges) < 3:
        bars = [Bars([i], means[i, :1], colour=colour, name=name) for i, (name, colour) in sets]
        return Chart(bars, title=title, x="Set", x_ticks=partition.names, y=y, legend=False)
    lines = [Line.steps(edges, means[i], name=name, colour=colour) for i, (name, colour) in sets]
    return Chart(lines, title=title, x=_row_time(snapshot), y=y, y_range=(0, np.nanmax([1, *means.flat]) * 1.08))


def _row_time(snapshot: CellSnapshot) -> str:
    return "Time in segment (s)" if snapshot.rows.segmented else TIME
