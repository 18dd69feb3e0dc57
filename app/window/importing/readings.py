"""A lab's own arrays in the import dialog: their tree, and a raster of each way to read them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import QGridLayout, QWidget

from ....acquisition import Choices
from ....acquisition.formats.contents import Contents
from ....acquisition.formats.layouts.reading import NeedsLayout
from ....acquisition.importing.channels import labels_of
from ....acquisition.tables.values import natural_key
from ...ui import Elided, Plot, Points, button, column, row

MOST_READINGS = 6
_MOST_MARKS, _MOST_ROWS = 4000, 300


@dataclass(frozen=True, eq=False)
class Reading:
    """One way to read the arrays, and what it would make of the first unit."""

    title: str
    choices: dict[str, Any]
    marks: tuple[np.ndarray, np.ndarray] | None = None
    titles: tuple[str, str] = ("", "")
    """Of the x and y axes; without `marks`, the first says why there are none."""


def readings_of(question: NeedsLayout, choices: Choices) -> tuple[Reading, ...]:
    """The first few readings. A raster needs no true unit of time, so any that is lacking is assumed."""
    known = bool(choices.raster_bin or choices.spike_unit)
    assumed = replace(choices, raster_bin=choices.raster_bin or 0.001, spike_unit=choices.spike_unit or "s")
    found = []
    for layout in question.layouts[:MOST_READINGS]:
        title = f"{layout.variable} as {' × '.join(layout.axes) or layout}"
        try:
            assert question.read
            x, y, *titles = _raster(question.read(layout, assumed), "Time (s)" if known else "Time")
            step = len(x) // _MOST_MARKS + 1
            found.append(Reading(title, layout.choices(), (x[::step], y[::step]), (titles[0], titles[1])))
        except ValueError as error:
            found.append(Reading(title, layout.choices(), titles=(str(error), "")))
    return tuple(found)


def _raster(contents: Contents, time: str) -> tuple[np.ndarray, np.ndarray, str, str]:
    """The first unit's trials in order of stimulus; without trials, the start of every unit's spikes."""
    spikes, (onset, stimulus) = contents.spikes, contents.evident
    if not onset:
        return spikes.times_s[:_MOST_MARKS], spikes.unit[:_MOST_MARKS] + 1, time, "Unit"
    events = contents.events[onset]
    names = labels_of(events.columns[stimulus]) if stimulus else np.full(len(events), "")
    order = np.array(sorted(range(len(events)), key=lambda trial: natural_key(names[trial])))
    order = order[:: len(order) // _MOST_ROWS + 1]
    if contents.values is not None:
        return np.nan_to_num(contents.values[order, 0]), np.arange(len(order)) + 1, "Response", "Trial, by stimulus"
    times_s, onsets_s = spikes.times_s[spikes.unit == 0], events.times_s[order]
    length_s = np.nanmedian(np.abs(np.diff(events.times_s)) if events.durations_s is None else events.durations_s)
    ends = times_s.searchsorted(np.c_[onsets_s, onsets_s + length_s])
    trains = [times_s[first:stop] - onset_s for (first, stop), onset_s in zip(ends, onsets_s, strict=True)]
    rows = np.repeat(np.arange(len(trains)) + 1, [len(train) for train in trains])
    return np.concatenate(trains), rows, time, "Trial, by stimulus"


class Readings(QWidget):
    """A raster of each reading, under a button that takes it."""

    chosen = pyqtSignal(dict)

    def __init__(self) -> None:
        super().__init__()
        self._shown: tuple[Reading, ...] = ()
        self.plots = [Plot(f"reading {place + 1}") for place in range(MOST_READINGS)]
        self.buttons = [button("Use this", partial(self._take, place)) for place in range(MOST_READINGS)]
        self._titles = [Elided("") for _ in self.plots]
        self._cards = [
            column(row(take, title), plot)
            for take, title, plot in zip(self.buttons, self._titles, self.plots, strict=True)
        ]
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        for place, card in enumerate(self._cards):
            grid.addWidget(card, *divmod(place, 2))

    def show_readings(self, readings: tuple[Reading, ...]) -> None:
        self._shown = readings
        for place, card in enumerate(self._cards):
            card.setVisible(place < len(readings))
        for reading, title, plot in zip(readings, self._titles, self.plots, strict=False):
            title.say(reading.title)
            if reading.marks is None:
                plot.say(reading.titles[0])
            else:
                plot.draw(Points(*reading.marks, size=4, symbol="tick"), x=reading.titles[0], y=reading.titles[1])

    def _take(self, place: int) -> None:
        self.chosen.emit(dict.fromkeys(("axes", "unit_ids", "trial_ids")) | self._shown[place].choices)
