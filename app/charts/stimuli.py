"""Pictures of stimuli, and words about them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.stimuli import FRAME_S
from ...analysis.features.sounds import channel_frequencies_hz, describe_sounds
from ...analysis.features.timed import traces_of
from ..wording import counted, number
from .contours import quantities
from .directions import FREQUENCY, frequency_edges
from .layers import Chart, Image, Layer, Line, Range, Span

if TYPE_CHECKING:
    from ...acquisition import Sound, Stimuli
    from ...analysis.features.rows import Rows
    from ...analysis.snapshot import CellSnapshot

_SIDE = 64
_RANGE_DB = 50
_QUIETEST_DB = -100
"""Silence must not be stretched over the colours."""


class Gallery:
    """The stimulus of each row of the model. It needs only their descriptors, not their files."""

    def __init__(self, stimuli: Stimuli, rows: Rows, segment_s: float | None = None) -> None:
        self.stimuli, self.rows = stimuli, rows
        self._segment_s = segment_s if rows.segmented else None
        self.quantities = quantities(stimuli)
        self._spectrograms = stimuli.descriptors.get("spectrogram")
        self._images = _eight_bits(stimuli.descriptors.get("thumbnail"))
        self._films = stimuli.descriptors.get("film")
        self._trace_name, self._traces = next(iter(traces_of(stimuli).items()), ("", None))
        self.has_pictures = any(
            part is not None for part in (self._spectrograms, self._images, self._films, self._traces)
        )
        self.thumbnail = lru_cache(2048)(self._thumbnail)
        """(64, 64, 3) uint8 for a row: its image, or its spectrogram on a scale shared by all."""

    def first_row(self, stimulus: str) -> int:
        """The row of a stimulus, or of its first segment."""
        return int(self.rows.stimulus.searchsorted(self.stimuli.index(stimulus)))

    def name(self, row: int) -> str:
        """The stimulus's id, and where in it a segment starts."""
        name = self.stimuli.ids[self.rows.stimulus[row]]
        return f"{name} at {self.rows.start_s[row]:.2f} s" if self.rows.segmented else name

    def facts(self, row: int) -> list[str]:
        """The stimulus's group and parameters."""
        position, stimuli = self.rows.stimulus[row], self.stimuli
        texts = {"group": stimuli.groups[position]} if stimuli.groups else {}
        for name in self.quantities if stimuli.space else stimuli.parameters:  # without a space's fixed ones
            value, quantity = stimuli.parameters[name][position], self.quantities.get(name)
            if value == value and quantity and not quantity.parameter.levels:
                texts[quantity.name] = quantity.text(value, 3)
            elif value == value:
                texts[name] = value if isinstance(value, str) else number(float(value), ".4g")
        return [f"{name}: {text}" for name, text in texts.items() if text]

    def chart(self, row: int, mark_segment: bool = True) -> Chart:
        """The whole stimulus: its image, its spectrogram or its parameters."""
        position = self.rows.stimulus[row]
        if self._images is not None:
            return Chart([Image(self._images[position])], y_down=True, equal=True)
        if self._films is not None:
            frames = np.pad(self._frames(row, 6, mark_segment), ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=255)
            sheet = Image(np.vstack([np.hstack(list(line)) for line in (frames[:3], frames[3:])]))
            return Chart([sheet], x="Six frames, first to last", x_ticks={}, y_down=True, equal=True)
        if self._traces is not None:
            return self._trace_chart(row, mark_segment)
        if self._spectrograms is None:
            return Chart(message="\n".join(self.facts(row)[:8]) or "This stimulus has no picture.")
        chart, start = _spectrogram_chart(self._spectrograms[position], *self._scale), float(self.rows.start_s[row])
        if not (self._segment_s and mark_segment):
            return chart
        return replace(
            chart, layers=[*chart.layers, Span(start, start + self._segment_s, colour="white", opacity=0.35)]
        )

    def _frames(self, row: int, count: int, segment: bool = True) -> np.ndarray:
        """(count, 64, 64, 3) uint8, evenly spread over the row's movie or its segment."""
        position, described = self.rows.stimulus[row], self.stimuli.descriptors
        film, ends_s = described["film"][position], described["frame ends"][position]
        start_s, length_s = (
            (self.rows.start_s[row], self._segment_s) if self._segment_s and segment else (0, ends_s[-1])
        )
        frames = film[ends_s[:-1].searchsorted(start_s + (np.arange(count) + 0.5) / count * length_s)].astype(float)
        black, white = min(0, frames.min()), max(1, frames.max())
        return (
            ((frames - black) * (255 / (white - black)))
            .astype(np.uint8)
            .repeat(2, 1)
            .repeat(2, 2)[..., None]
            .repeat(3, 3)
        )

    def _trace_chart(self, row: int, mark_segment: bool) -> Chart:
        """A few channels as lines, or many as a picture; of a long trace, two seconds around the segment."""
        assert self._traces is not None
        values, start = np.nan_to_num(self._traces[self.rows.stimulus[row]]), float(self.rows.start_s[row])
        marked = self._segment_s if mark_segment else None
        first = min(max(round((start - 1) / FRAME_S), 0), len(values) - 1) if marked else 0
        values = values[first : first + round(2 / FRAME_S)] if marked else values
        times = (first * FRAME_S, (first + len(values)) * FRAME_S)
        layers: list[Layer] = [Image(values.T, times, (0.5, values.shape[1] + 0.5))]
        if few := values.shape[1] <= 4:
            layers = [Line(np.linspace(*times, len(values)), channel) for channel in values.T]
        layers += [Span(start, start + marked, opacity=0.25)] if marked else []
        return Chart(layers, x="Time (s)", y=self._trace_name if few else "Channel", x_range=times)

    @cached_property
    def _scale(self) -> tuple[Range, int]:
        """The range of levels on show, and the lowest channel that holds sound, both judged from a sample."""
        spectrograms = self._spectrograms
        assert spectrograms is not None
        sample = [spectrograms[i][:2000] for i in range(0, len(spectrograms), len(spectrograms) // 40 + 1)]
        low, high = np.quantile(np.concatenate([spectrogram.ravel() for spectrogram in sample]), (0.05, 0.999))
        low = max(low, high - _RANGE_DB)
        heard = [np.flatnonzero(spectrogram.max(axis=0) > high - 0.6 * _RANGE_DB) for spectrogram in sample]
        return (float(low), float(high)), max(
            min((int(frames[0]) for frames in heard if len(frames)), default=0) - 2, 0
        )

    def _thumbnail(self, row: int) -> np.ndarray:
        position = self.rows.stimulus[row]
        if self._images is not None:
            return self._images[position]
        if self._films is not None:
            return self._frames(row, 1)[0]
        if self._traces is not None:
            values = np.nan_to_num(self._traces[position])
            limits = (float(values.min()), float(values.max()) + 1e-9)
        else:
            assert self._spectrograms is not None
            values, limits = self._spectrograms[position], self._scale[0]
            values = values[:, min(self._scale[1], values.shape[1] - 1) :]
        if self._segment_s:
            first = min(round(self.rows.start_s[row] / FRAME_S), len(values) - 1)
            values = values[first : first + max(1, round(self._segment_s / FRAME_S))]
        frames, channels = (np.arange(_SIDE) * length // _SIDE for length in values.shape)
        return Image(values[frames][:, channels[::-1]].T, limits=limits).pixels()[..., :3]


def rendered_chart(made: Sound | np.ndarray) -> Chart:
    """The spectrogram of a sound, or a grey image, as a ready-made space renders them."""
    if isinstance(made, np.ndarray):
        return Chart([Image(np.dstack([made] * 3))], y_down=True, equal=True)
    (levels_db,) = describe_sounds([made])["spectrogram"]
    loudest = max(float(levels_db.max()), _QUIETEST_DB)
    return _spectrogram_chart(levels_db, (loudest - _RANGE_DB, loudest), 0)


def _spectrogram_chart(levels_db: np.ndarray, limits: Range, lowest_channel: int) -> Chart:
    times, first = (0, len(levels_db) * FRAME_S), min(lowest_channel, levels_db.shape[1] - 1)
    frequencies = frequency_edges(channel_frequencies_hz(levels_db.shape[1])[first:])
    image = Image(levels_db.T[first:], times, frequencies, limits=limits)
    return Chart([image], x="Time (s)", y=FREQUENCY, log_y=True, x_range=times)


def _eight_bits(images: Sequence[np.ndarray] | None) -> Sequence[np.ndarray] | None:
    """Deeper images have no fixed white, so they are shown from the darkest to the brightest of them all."""
    deep = [image for image in images or () if image.dtype != np.uint8]
    if images is None or not deep:
        return images
    black, white = min(0, *(image.min() for image in deep)), max(1e-30, *(image.max() for image in deep))
    return [i if i.dtype == np.uint8 else ((i - black) * (255 / (white - black))).astype(np.uint8) for i in images]


def response_in_words(snapshot: CellSnapshot, row: int) -> list[str]:
    """What the cell did for one row, and what the model predicts."""
    unit = "" if snapshot.response_unit == "amplitude" else f" {snapshot.response_unit}"
    repeats = int(snapshot.repeats[row])
    trials = counted(repeats, "trial")
    measured = f"Measured {snapshot.measured[row].mean():.3g}{unit} ({trials})" if repeats else "Not played yet"
    return [measured, f"Predicted {snapshot.predicted[row].mean():.3g}{unit}"]
