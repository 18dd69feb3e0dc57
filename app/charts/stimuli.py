"""Pictures of stimuli, and words about them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.stimuli import FRAME_S
from ..wording import counted, number
from .contours import quantities
from .directions import FREQUENCY, frequency_edges
from .layers import Chart, Image, Layer, Range, Span

if TYPE_CHECKING:
    from ...acquisition import Stimuli
    from ...analysis.features.rows import Rows
    from ...analysis.snapshot import CellSnapshot

_SIDE = 64
_RANGE_DB = 50


class Gallery:
    """The stimulus of each row of the model. It needs only their descriptors, not their files."""

    def __init__(self, stimuli: Stimuli, rows: Rows, segment_s: float | None = None) -> None:
        self.stimuli, self.rows = stimuli, rows
        self._segment_s = segment_s if rows.segmented else None
        self.quantities = quantities(stimuli)
        self._spectrograms = stimuli.descriptors.get("spectrogram")
        self._images = _eight_bits(stimuli.descriptors.get("thumbnail"))
        self.has_pictures = self._spectrograms is not None or self._images is not None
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
        for name, column in stimuli.parameters.items():
            value, quantity = column[position], self.quantities.get(name)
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
        if self._spectrograms is None:
            return Chart(message="\n".join(self.facts(row)[:8]) or "This stimulus has no picture.")
        from ...analysis.features.sounds import channel_frequencies_hz

        values, start = self._spectrograms[position], float(self.rows.start_s[row])
        times = (0, len(values) * FRAME_S)
        first = min(self._scale[1], values.shape[1] - 1)
        frequencies = frequency_edges(channel_frequencies_hz(values.shape[1])[first:])
        layers: list[Layer] = [Image(values.T[first:], times, frequencies, limits=self._scale[0])]
        if self._segment_s and mark_segment:
            layers.append(Span(start, start + self._segment_s, colour="white", opacity=0.35))
        return Chart(layers, x="Time (s)", y=FREQUENCY, log_y=True, x_range=times)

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
        assert self._spectrograms is not None
        values = self._spectrograms[position]
        values = values[:, min(self._scale[1], values.shape[1] - 1) :]
        if self._segment_s:
            first = min(round(self.rows.start_s[row] / FRAME_S), len(values) - 1)
            values = values[first : first + max(1, round(self._segment_s / FRAME_S))]
        frames, channels = (np.arange(_SIDE) * length // _SIDE for length in values.shape)
        return Image(values[frames][:, channels[::-1]].T, limits=self._scale[0]).pixels()[..., :3]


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
    measured = f"Measured {snapshot.measured[row].mean():.3g}{unit} in {trials}" if repeats else "Not played yet"
    return [measured, f"Predicted {snapshot.predicted[row].mean():.3g}{unit}"]
