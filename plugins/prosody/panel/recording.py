"""One recording: who speaks when, its tracks, its cycles and its features."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PyQt6.QtCore import pyqtSignal

from ....acquisition.errors import InputError
from ....acquisition.files.saving import write_csv
from ....acquisition.progress import Progress, steps
from ....app.plugin.panel import PluginPanel
from ....app.ui import (
    Choice,
    Column,
    Elided,
    Empty,
    Form,
    Job,
    JobBar,
    Label,
    Number,
    Plot,
    Session,
    Span,
    Table,
    ask_save,
    button,
    column,
    row,
    run_job,
    split,
)
from ...audio import Audio, AudioSource
from ...audio.widgets import SoundPicker, SoundView, tell_saved
from .. import charts
from ..activity import INTERVIEWER, SILENCE, SUBJECT
from ..corrections import TURNS_ENDING
from ..examples import example_interview
from ..features import FEATURES
from ..measuring import Prosody, Settings, analyse, features_table

_HINT = "Click a turn or a pause, drag its edges if need be, and say whose it is."


class RecordingTab(PluginPanel):
    """Each correction is saved beside the recording at once, or else held for as long as the panel lives."""

    corrected = pyqtSignal()

    def __init__(self, session: Session, settings: Callable[[], Settings]) -> None:
        super().__init__(session)
        self.prosody: Prosody | None = None
        self._settings = settings
        self._earlier: list[Prosody] = []
        self._rows: list[dict] = []
        self._counting: Job | None = None
        self._unsaved: dict[object, Prosody] = {}
        """By source, recordings whose corrections could not be saved."""
        self.exporting, self.saving = JobBar(), Label(tone="bad", wrap=True)
        self.picker = SoundPicker("Recordings", example=lambda: [example_interview()])
        self.file = Choice()
        self.view = SoundView(spectrogram=False)
        self.power, self.pitch = Plot("power", zoom="x"), Plot("pitch", zoom="x")
        self.cycles, self.aligned = Plot("cycles"), Plot("aligned cycles")
        self.table, self.status = Table("prosody", sortable=False), Elided(_HINT, "muted")
        self.span = Form(
            across=True, start=("From", Number(0, 0, 86400, "s", 3, 0.1)), stop=("to", Number(0, 0, 86400, "s", 3, 0.1))
        )
        self.labellers = {
            who: button(who.capitalize(), lambda who=who: self.relabel(who), f"Mark the selected span as {who}.")
            for who in (SUBJECT, INTERVIEWER, SILENCE)
        }
        self.undo_button = button("Undo", self.undo)
        self.reset_button = button("Automatic", self.reset, "Drop all corrections to this recording.")
        exports = (
            button("CSV…", self.export_features, "Export the features of all the chosen recordings."),
            button("TextGrid…", self.export_textgrid, "Export the turns, utterances and gaps for Praat."),
            button("Tracks…", self.export_tracks, "Export power, pitch and aperiodicity every 5 ms."),
        )
        over_time = split(self.view, self.power, self.pitch, vertical=True, shares=(5, 3, 3))
        plots = split(over_time, split(self.cycles, self.aligned, vertical=True), shares=(3, 1))
        self.add_controls(self.picker)
        self.add_controls(self.file)
        self.add(row(self.span, *self.labellers.values(), self.undo_button, self.reset_button, None))
        self.add(
            split(plots, column(row(self.status, "Export", *exports), self.table), vertical=True, shares=(7, 2)), 1
        )
        self.add(self.saving)
        self.add(self.exporting)
        self.file.hide()
        self.view.share_time(self.power, self.pitch)
        self.picker.changed.connect(self._picked)
        self.file.changed.connect(self._open)
        self.span.changed.connect(self._draw_turns)
        self.table.chosen.connect(self._segment_chosen)
        self.view.waveform.span_moved.connect(self.select)
        self.view.zoomed.connect(lambda: self._draw_tracks(self.view.span_s))
        for plot in (self.power, self.pitch):
            plot.zoomed.connect(lambda plot=plot: self._draw_tracks(plot.view("x")))
        for plot in (self.view.waveform, self.power, self.pitch):
            plot.clicked.connect(self._clicked)

    def refresh(self) -> None:
        if self.prosody is None:
            raise Empty(" " if self.picker.sources else "Choose recordings of speech, or try the example.")

    def select(self, start_s: float, stop_s: float) -> None:
        """Choose the span that the buttons label."""
        self.span.put(start=min(start_s, stop_s), stop=max(start_s, stop_s))
        self._draw_turns()

    def relabel(self, who: str) -> None:
        """Give the selected span to the subject, the interviewer or silence."""
        if self.prosody:
            # The fields round to a millisecond, which must not leave slivers of the old turn.
            edges = np.array([0.0, *(edge for turn in self.prosody.turns for edge in turn[:2])])
            typed = self.span["start"], self.span["stop"]
            span = [float(near if abs((near := edges[np.abs(edges - s).argmin()]) - s) < 0.001 else s) for s in typed]
            self._correct(self.prosody.relabelled(span[0], span[1], who))

    def reset(self) -> None:
        """Go back to the automatic turns."""
        if self.prosody:
            self.run("Finding turns", self.prosody.automatic, done=self._correct)

    def undo(self) -> None:
        """Take back the last correction."""
        if self.prosody and self._earlier:
            earlier = self._earlier.pop()
            self._keep(replace(self.prosody, turns=earlier.turns, corrected=earlier.corrected))
            self.remeasure()

    def remeasure(self) -> None:
        """Measure again with the present settings."""
        if self.prosody:
            self.run("Analysing", self.prosody.with_settings, self._settings(), done=self._show)
        else:
            self._open()

    def export_features(self) -> None:
        if (shown := self.prosody) and (path := ask_save(self, "Export the features", "prosody.csv")):
            known = self._unsaved | {self.picker.sources[self.file.get()]: shown}
            work = list(self.picker.sources), known, shown.settings, path
            self.exporting.follow(run_job("Measuring", _write_features, *work, done=tell_saved(path)))

    def export_textgrid(self) -> None:
        self._export("Export a TextGrid", TURNS_ENDING, Prosody.write_textgrid)

    def export_tracks(self) -> None:
        self._export("Export the tracks", "-tracks.csv", lambda prosody, path: write_csv(prosody.track_table(), path))

    def _export(self, title: str, ending: str, write: Callable[[Prosody, Path], None]) -> None:
        if (prosody := self.prosody) and (path := ask_save(self, title, Path(prosody.tracks.audio.name).stem + ending)):
            run_job("Exporting", write, prosody, path, done=tell_saved(path))

    def _picked(self) -> None:
        names = [source.name if isinstance(source, Path | Audio) else "Sound" for source in self.picker.sources]
        self.file.offer(dict(enumerate(names)))
        self.file.setVisible(len(names) > 1)
        self._open()

    def _open(self) -> None:
        self.prosody, self._earlier = None, []
        self.job_bar.cancel()
        self.redraw()
        if self.picker.sources:
            source = self.picker.sources[self.file.get()]
            self.run("Analysing", _analysed, source, self._unsaved.get(source), self._settings(), done=self._opened)

    def _opened(self, prosody: Prosody) -> None:
        source = prosody.tracks.audio.source
        if source in self._unsaved and self._unsaved[source].file is not prosody.file:
            del self._unsaved[source]
        self.view.show_sound(prosody.tracks.audio)
        self.span.put(start=0, stop=0)
        for plot in (self.view.waveform, self.power, self.pitch):
            plot.set_view()
        self._show(prosody)
        self._draw_tracks((0.0, prosody.tracks.audio.duration_s))
        self._draw_cycles(next((turn.start_s + 0.2 for turn in prosody.turns if turn.who == SUBJECT), 0.0))

    def _correct(self, prosody: Prosody) -> None:
        if self.prosody:
            self._earlier.append(self.prosody)
            self._keep(prosody)
            if prosody.settings != self._settings():
                self.remeasure()

    def _keep(self, prosody: Prosody) -> None:
        self.job_bar.cancel()  # whatever is under way started from the old turns
        if prosody.file:
            self._save(prosody)
        self._show(prosody)

    def _save(self, prosody: Prosody) -> None:
        source = prosody.tracks.audio.source
        try:
            prosody.save_turns()
        except InputError as error:
            self._unsaved[source] = prosody
            self.saving.say(str(error))
        else:
            self._unsaved.pop(source, None)
            self.corrected.emit()

    def _show(self, prosody: Prosody) -> None:
        retracked = self.prosody is not None and prosody.tracks is not self.prosody.tracks
        self.prosody = prosody
        self.undo_button.setEnabled(bool(self._earlier))
        self.reset_button.setEnabled(prosody.corrected)
        if self._counting:
            self._counting.cancel()
        self._counting = run_job("Measuring", prosody.rows, done=self._fill)
        if retracked:
            self._draw_tracks(self.power.view("x"))
            self._draw_cycles(self.span["start"])
        self._say_where(prosody)
        self._draw_turns()
        self.redraw()

    def _say_where(self, prosody: Prosody) -> None:
        unsaved = prosody.tracks.audio.source in self._unsaved
        self.saving.setVisible(unsaved)
        self.unsaved = "your corrections to the turns" if self._unsaved else ""
        if unsaved:
            self.status.say("These corrections could not be saved, and count only in this tab. Export them.", "bad")
        elif prosody.corrected and prosody.file:
            self.status.say(f"The corrected turns are kept beside the recording, in {prosody.file.path.name}.", "muted")
        else:
            self.status.say(_HINT, "muted")

    def _fill(self, rows: list[dict]) -> None:
        self._rows, notes = rows, [segment["note"] for segment in rows]
        self.table.fill(
            [
                Column("segment (s)", [f"{segment['start_s']:.1f} to {segment['stop_s']:.1f}" for segment in rows]),
                *(
                    Column(name, [segment[name] for segment in rows], ".3f", title, notes)
                    for name, title in FEATURES.items()
                ),
                Column("snr_db", [segment["snr_db"] for segment in rows], ".0f", "Speech over background (dB)"),
                Column("note", notes),
            ]
        )

    def _segment_chosen(self, rows: list[int]) -> None:
        if rows:
            span_s = self._rows[rows[0]]["start_s"], self._rows[rows[-1]]["stop_s"]
            self.view.show_span(*span_s)
            self.view.zoomed.emit()

    def _clicked(self, time_s: float, _: float) -> None:
        if self.prosody:
            edges = np.unique(
                [0.0, *(s for turn in self.prosody.turns for s in turn[:2]), self.prosody.tracks.audio.duration_s]
            )
            after = int(np.clip(np.searchsorted(edges, time_s), 1, len(edges) - 1))
            self.select(*edges[after - 1 : after + 1])
            self._draw_cycles(time_s)

    def _draw_turns(self) -> None:
        start_s, stop_s = self.span["start"], self.span["stop"]
        for labeller in self.labellers.values():
            labeller.setEnabled(stop_s > start_s)
        if self.prosody:
            selected = [Span(start_s, stop_s, movable=True)] if stop_s > start_s else []
            self.view.mark(*charts.turn_layers(self.prosody), *selected)

    def _draw_tracks(self, span_s: tuple[float, float]) -> None:
        if self.prosody:
            whole_s = 0.0, self.prosody.tracks.audio.duration_s
            for plot, chart in zip((self.power, self.pitch), charts.track_charts(self.prosody, span_s), strict=True):
                plot.show_chart(replace(chart, x_range=whole_s))

    def _draw_cycles(self, time_s: float) -> None:
        def show(drawn: tuple) -> None:
            if self.prosody and self.prosody.tracks is tracks:
                for plot, chart in zip((self.cycles, self.aligned), drawn, strict=True):
                    plot.set_view()
                    plot.show_chart(chart)

        if self.prosody:
            tracks = self.prosody.tracks
            run_job("Reading cycles", charts.cycle_charts, self.prosody, time_s, done=show)


def _analysed(source: AudioSource, held: Prosody | None, settings: Settings, progress: Progress) -> Prosody:
    """A recording as it is on disk, unless it is `held` with turns of its own and its file has not changed."""
    if held is None or (held.file and held.file.changed()):
        return analyse(source, settings, progress)
    return held.with_settings(settings, progress)


def _write_features(
    sources: list[AudioSource], known: dict[object, Prosody], settings: Settings, path: Path, progress: Progress
) -> None:
    measured = (_analysed(source, known.get(source), settings, step) for source, step in steps(sources, progress))
    write_csv(features_table([segment for prosody in measured for segment in prosody.rows()]), path)
