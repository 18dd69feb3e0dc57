"""A sound of any length as a waveform over a spectrogram, to zoom into, play and export."""

from pathlib import Path

import numpy as np
from PyQt6.QtCore import QTimer, pyqtSignal
from PyQt6.QtWidgets import QSizePolicy, QVBoxLayout, QWidget

from ....acquisition.progress import Progress
from ....app.charts import Layer
from ....app.ui import (
    Band,
    Elided,
    Image,
    Job,
    JobBar,
    Line,
    Plot,
    ask_save,
    button,
    play,
    row,
    run_job,
    stop_playing,
)
from ..files import Audio, AudioSource, open_audio, sound_writer
from ..levels import Levels, measure_levels
from ..overview import Overview, overview
from .parts import tell_saved

LONGEST_PLAYED_S = 120
_RANGE_DB = 80
_TIME = "Time (s)"


class SoundView(QWidget):
    """The wheel zooms in time, and the detail follows from the background. Play plays the span in view.

    A sound with as many channels as there are `lanes` has a waveform for each, under those names.
    """

    drawn = pyqtSignal()
    """`shown` has changed."""
    zoomed = pyqtSignal()
    """The user changed `span_s`."""

    def __init__(
        self,
        title: str = "",
        waveform: bool = True,
        spectrogram: bool = True,
        empty: str = "No sound.",
        lanes: tuple[str, ...] = (),
    ) -> None:
        super().__init__()
        self.audio: Audio | None = None
        self.waveform = Plot(f"{title} waveform".strip(), zoom="x")
        self.spectrogram = Plot(f"{title} spectrogram".strip(), zoom="x")
        self.label = Elided(title)
        self.job_bar = JobBar()
        self._title, self._empty, self._lanes = title, empty, lanes
        self._plots = [plot for plot, shown in ((self.waveform, waveform), (self.spectrogram, spectrogram)) if shown]
        self._whole: Overview | None = None
        self._detail: Overview | None = None
        self._drawing: Job | None = None
        self._top_db: float | None = None
        self._marks: tuple[Layer, ...] = ()
        self._settled = QTimer(self)
        self._settled.setSingleShot(True)
        self._settled.setInterval(80)
        self._settled.timeout.connect(self._fetch_detail)
        self._buttons = row(
            button("Play", self.play, f"Play the span in view, for up to {LONGEST_PLAYED_S} s."),
            button("Stop", stop_playing),
            button("Export…", self.export, "Save the whole sound as a WAV file."),
        )
        header = row(self.label, self._buttons)
        self._buttons.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Preferred)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addWidget(header)
        self.waveform.share_x(self.spectrogram)
        for plot in self._plots:
            layout.addWidget(plot, 1 if plot is self.waveform else 2)
            plot.zoomed.connect(self._user_zoomed)
        layout.addWidget(self.job_bar)
        self.clear()

    def show_sound(self, source: AudioSource, name: str = "", top_db: float | None = None) -> None:
        """Show a sound once it has been read in the background. Views given one `top_db` share their colour scale."""
        self.clear("Reading…")
        self._top_db = top_db
        self._drawing = run_job("Reading", _first_look, source, name, done=self._opened)
        self._drawing.shows_errors = True
        self._drawing.failed.connect(self.clear)

    def clear(self, message: str = "") -> None:
        """Show no sound, and why."""
        if self._drawing:
            self._drawing.cancel()
        self.audio, self._whole, self._detail, self._marks = None, None, None, ()
        self.label.say(self._title, "")
        self._buttons.setEnabled(False)
        for plot in self._plots:
            plot.say((message or self._empty) if plot is self._plots[-1] else " ")
        self.drawn.emit()

    def mark(self, *layers: Layer) -> None:
        """Draw layers, such as `Span`s, over the waveform in place of the last. A new sound clears them."""
        self._marks = layers
        self._draw()

    @property
    def shown(self) -> Overview | None:
        """What is drawn, in as much detail as there is so far."""
        return self._detail or self._whole

    @property
    def span_s(self) -> tuple[float, float]:
        """The span in view."""
        return self._plots[0].view("x")

    def show_span(self, start_s: float, stop_s: float) -> None:
        """Zoom, without signalling."""
        for plot in self._plots:
            plot.set_view(x=(start_s, stop_s))
        self._settled.start()

    def share_time(self, *others: "SoundView | Plot") -> None:
        """Zoom and pan together with other views, and with plots whose x is time in seconds."""
        group = [self, *others]
        for leader in group:
            if isinstance(leader, Plot):
                leader.least_left = self.waveform.least_left
            leader.zoomed.connect(lambda leader=leader: _lead(leader, group))

    def play(self) -> None:
        """Play the span in view."""
        if self.audio:
            start_s = max(self.span_s[0], 0)
            stop_s = min(self.span_s[1], start_s + LONGEST_PLAYED_S)
            run_job("Reading", self.audio.read, start_s, stop_s, done=play)

    def export(self) -> None:
        """Ask where, and write the whole sound."""
        if self.audio and (path := ask_save(self, "Export the sound", f"{Path(self.audio.name).stem}.wav")):
            self.job_bar.follow(run_job("Exporting", _export, self.audio, path, done=tell_saved(path)))

    def _opened(self, look: tuple[Audio, Levels, Overview]) -> None:
        self.audio, levels, self._whole = look
        audio = self.audio
        channels = f", {audio.source_channels} channels" if audio.source_channels > 1 else ""
        facts = f"{audio.name} ({audio.duration_s:,.1f} s, {audio.rate_hz / 1000:g} kHz{channels})"
        self.label.say(": ".join(filter(None, (self._title, facts, levels.remark))), "warning" if levels.remark else "")
        self._buttons.setEnabled(True)
        self._draw()

    def _user_zoomed(self) -> None:
        self._settled.start()
        self.zoomed.emit()

    def _fetch_detail(self) -> None:
        if not self.audio:
            return
        if self._drawing:
            self._drawing.cancel()
        start_s, stop_s = self.span_s
        if stop_s - start_s < 0.7 * self.audio.duration_s:
            self._drawing = run_job("Drawing", overview, self.audio, start_s, stop_s, done=self._show_detail)
        else:
            self._show_detail(None)

    def _show_detail(self, detail: Overview | None) -> None:
        self._detail = detail
        self._draw()

    def _draw(self) -> None:
        if not self.audio or not self._whole:
            return
        whole, shown, whole_s = self._whole, self._detail or self._whole, (0.0, self.audio.duration_s)
        reach = 1.05 * float(max(whole.high.max(), -whole.low.min())) or 1.0
        apart = len(self._lanes) == len(shown.high)
        lows, highs = (shown.low, shown.high) if apart else ([shown.low.min(0)], [shown.high.max(0)])
        trace: list[Layer] = []
        for lane, (low, high) in enumerate(zip(lows, highs, strict=True)):
            shift = -2 * reach * lane
            if not np.array_equal(low, high):
                trace.append(Band(shown.times_s, low + shift, high + shift, colour=lane, opacity=1.0))
            # The outline keeps a band that is thinner than a pixel in sight.
            trace.append(Line(shown.times_s, high + shift, colour=lane, width=1))
        self.waveform.draw(
            *trace,
            *self._marks,
            x=_TIME,
            y="Amplitude",
            x_range=whole_s,
            y_range=(reach * (1 - 2 * len(highs)), reach),
            y_ticks={-2 * reach * lane: name for lane, name in enumerate(self._lanes)} if apart else None,
            legend=bool(self._marks),
        )
        top_db = max(10 * np.ceil(whole.levels_db.max() / 10), -100) if self._top_db is None else self._top_db
        band_khz, limits = (0.0, self.audio.rate_hz / 2000), (top_db - _RANGE_DB, top_db)
        image = Image(shown.levels_db, shown.span_s, band_khz, limits=limits, name="dB full scale")
        self.spectrogram.draw(image, x=_TIME, y="Frequency (kHz)", x_range=whole_s)
        self.drawn.emit()


def _lead(leader: SoundView | Plot, group: list[SoundView | Plot]) -> None:
    span_s = leader.view("x") if isinstance(leader, Plot) else leader.span_s
    for other in group:
        if other is not leader:
            other.set_view(x=span_s) if isinstance(other, Plot) else other.show_span(*span_s)


def _first_look(source: AudioSource, name: str, progress: Progress) -> tuple[Audio, Levels, Overview]:
    audio = open_audio(source, mono=False, name=name)
    return audio, measure_levels(audio, progress), overview(audio, 0, audio.duration_s, progress)


def _export(audio: Audio, path: Path, progress: Progress) -> None:
    with sound_writer(path, audio.rate_hz, audio.source_channels) as append:
        for piece in audio.pieces():
            append(piece.sound.samples)
            progress(piece.done, f"Writing {path.name}")
