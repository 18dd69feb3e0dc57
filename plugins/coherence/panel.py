"""The temporal coherence panel."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ...app.plugin.panel import Catalogue, PluginPanel
from ...app.ui import (
    Chart,
    Choice,
    Empty,
    Form,
    Job,
    Label,
    Number,
    Plot,
    Session,
    ask_empty_folder,
    ask_open,
    ask_save,
    button,
    column,
    row,
    split,
    tell,
)
from ..audio import example_speech
from ..audio.widgets import SoundPicker, SoundView, tabs, tell_saved
from .charts import analysis_charts, report_section, write_results
from .ensemble import FEATURE_FILTERS, Ensemble, all_remarks, by_interval, interval_name
from .gallery import Gallery
from .learning import GLIMPSED_FILTERS, Glimpse, sweep
from .settings import INTERVALS_S, LIMITS, Settings
from .storage import load_ensembles, save_ensembles

FEATURE_SET = "temporal coherence"
_RANGES_HZ = {(62.5, 4000.0): "62.5 Hz to 4 kHz", (250.0, 8000.0): "250 Hz to 8 kHz", (1000.0, 64000.0): "1 to 64 kHz"}


class CoherencePanel(PluginPanel):
    """Learns filters from chosen sounds, shows them emerging, and gives the paper's analyses."""

    watches = (Catalogue,)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.ensembles: dict[float, Ensemble] = {}
        self._glimpse: Glimpse | None = None
        self._superseded = False
        self.sounds = SoundPicker("Learn from", example=partial(example_speech, 15, 5.2, 8000))
        self.held_out = SoundPicker("Test on", empty="every fifth file", optional=True)
        self.form = _settings_form()
        self.gallery, self.view = Gallery(), SoundView(empty="Choose sounds to learn from.")
        self.analyses = [Plot(name) for name in ("temporal bandwidth", "spectral bandwidth", "shapes", "activation")]
        self.listening = Form(across=True, sound=("Sound", Choice()))
        self.remarks = Label(tone="warning", wrap=True)
        features_tip = (
            f"Give the distance regression the {FEATURE_FILTERS} most coherent filters of the interval on show."
        )
        self.buttons = {
            "learn": button("Learn", self.learn, primary=True),
            "open": button("Open…", self._ask_open, "Open filters that were saved before."),
            "save": button("Save…", self._ask_save, "Save the filters and your corrections."),
            "export": button("Export…", self._ask_export, "Write tables and figures into a folder."),
            "features": button("Use as features", self.use_as_features, features_tip),
            "report": button("Add to report", lambda: self.add_to_report(report_section(self._listed()))),
        }
        self._lay_out()
        self.sounds.changed.connect(self._chosen)
        self.listening.changed.connect(self._listen)
        self.gallery.corrected.connect(self._corrected)
        self._enable()

    def learn(self) -> None:
        """Learn with the form's settings. The filters on show stay until new ones are finished."""
        if not self.may_discard():
            return
        values = self.form.values()
        (low_hz, high_hz), intervals_s = values.pop("band"), values.pop("intervals")
        settings = Settings(low_hz=low_hz, high_hz=high_hz, **values)
        arguments = self.sounds.sources, intervals_s, settings, self.held_out.sources or None
        self._follow(self.run_showing("Learning", sweep, *arguments, show=self._learned))
        self._superseded = True

    def open(self, path: Path) -> None:
        """Show the ensembles in a file."""
        if self.may_discard():
            self._start("Opening", load_ensembles, path, done=self._opened)

    def save(self, path: Path) -> None:
        """Write all ensembles, with the user's corrections."""
        written = self._listed()

        def saved(_: None) -> None:
            if self._listed() == written:
                self.unsaved = ""
            tell(f"Saved {path}.")

        self._start("Saving", save_ensembles, written, path, done=saved)

    def use_as_features(self) -> None:
        """Describe the experiment's sounds by the filters of the interval on show."""
        stimuli, ensemble = self.stimuli, self.gallery.ensemble
        if stimuli is None or ensemble is None:
            return

        def add(features: list) -> None:
            if self.stimuli is not None and self.stimuli.ids == stimuli.ids and self.session.loop is experiment:
                self.add_features(FEATURE_SET, features)
                tell(f"The experiment is being refitted with the filters for {ensemble.name} among its features.")
            else:
                tell("The stimuli changed while they were being filtered. Try again.", "warning")

        experiment = self.session.loop
        self._start("Filtering the stimuli", ensemble.features, stimuli, done=add)

    def refresh(self) -> None:
        self._enable()
        finished = {} if self._superseded else self.ensembles
        if self._glimpse:
            self.gallery.show_glimpse(self._glimpse, finished)
        elif self.ensembles:
            self.gallery.show_ensembles(self.ensembles)
        elif not self.sounds.sources:
            raise Empty("Choose a folder of speech or song, a minute or more in all, or try an example.")
        else:
            self.gallery.show_nothing("Reading the sounds…" if self._busy else "Press Learn.")
        shown = list((finished if self._glimpse else self.ensembles).values())
        charts = list(analysis_charts(shown).values()) if shown else [Chart(message="Nothing is learned yet.")] * 4
        for plot, chart in zip(self.analyses, charts, strict=True):
            plot.show_chart(chart)
        self.remarks.say(" ".join(all_remarks(shown)))
        self.remarks.setVisible(bool(self.remarks.text()))

    @property
    def _busy(self) -> bool:
        return bool(self.job_bar.job and self.job_bar.job.active)

    def _lay_out(self) -> None:
        learn, open_saved, *others = self.buttons.values()
        self.add_controls(row(self.sounds, self.held_out))
        self.add_controls(row(self.form, learn, open_saved, None))
        grid = split(split(*self.analyses[:2]), split(*self.analyses[2:]), vertical=True)
        listening = column(row(self.listening, None), self.view)
        self.tabs = tabs({"Filters": self.gallery, "Analyses": grid, "Sounds": listening})
        self.tabs.setCornerWidget(row(*others))
        self.tabs.currentChanged.connect(self._listen)
        self.add(self.tabs, 1)
        self.add(self.remarks)

    def _listed(self) -> list[Ensemble]:
        """All ensembles, the one on show first."""
        return sorted(self.ensembles.values(), key=lambda ensemble: ensemble is not self.gallery.ensemble)

    def _start(self, title: str, function: Callable[..., Any], *args: Any, done: Callable[[Any], object]) -> None:
        self._follow(self.run(title, function, *args, done=done))

    def _follow(self, job: Job) -> None:
        job.ended.connect(self._ended)
        self._enable()
        self.redraw()

    def _ended(self) -> None:
        self._glimpse, self._superseded = None, False
        self._enable()
        self.redraw()

    def _enable(self) -> None:
        learned, stimuli = bool(self.ensembles), self.stimuli
        possible = {
            "learn": bool(self.sounds.sources),
            "open": True,
            "features": learned and stimuli is not None and stimuli.kind == "sound",
            "report": learned and stimuli is not None,
        }
        for name, control in self.buttons.items():
            control.setEnabled(possible.get(name, learned) and not self._busy)

    def _chosen(self) -> None:
        sources = self.sounds.sources
        self.listening.fields["sound"].offer(
            {i: getattr(source, "name", "") for i, source in enumerate(sources[:1000])}
        )
        self._listen()
        self._enable()
        self.redraw()
        if self.sounds.synthesised and not self._busy:
            self.form.put(filters=GLIMPSED_FILTERS, band=next(iter(_RANGES_HZ)))
            self.learn()

    def _listen(self) -> None:
        if self.sounds.sources and self.tabs.currentIndex() == 2:
            self.view.show_sound(self.sounds.sources[self.listening["sound"]])
        else:
            self.view.clear()

    def _learned(self, news: Glimpse | Ensemble) -> None:
        if isinstance(news, Glimpse):
            self._glimpse = news
        else:
            self.ensembles = ({} if self._superseded else self.ensembles) | {news.interval_s: news}
            self._superseded, self.unsaved = False, "" if self.sounds.synthesised else "the learned filters"
        self.redraw()

    def _opened(self, ensembles: list[Ensemble]) -> None:
        self.ensembles, self.unsaved = {ensemble.interval_s: ensemble for ensemble in by_interval(ensembles)}, ""
        self.gallery.show_ensembles(self.ensembles, ensembles[0].interval_s)
        if self.sounds.synthesised:
            self.sounds.put([])
        self._enable()
        self.redraw()

    def _corrected(self, ensemble: Ensemble) -> None:
        self.ensembles |= {ensemble.interval_s: ensemble}
        self.unsaved = "your corrections to the shapes"
        self.gallery.show_ensembles(self.ensembles)
        self.redraw()

    def _ask_open(self) -> None:
        if path := ask_open(self, "Open filters", "Filters (*.npz)"):
            self.open(path)

    def _ask_save(self) -> None:
        if path := ask_save(self, "Save the filters", "filters.npz"):
            self.save(path)

    def _ask_export(self) -> None:
        if folder := ask_empty_folder(self, "Export the tables and figures", "coherence"):
            self._start("Exporting", write_results, self._listed(), folder, done=tell_saved(folder))


def _settings_form() -> Form:
    usual, intervals = (
        Settings(),
        {(interval_s,): interval_name(interval_s) for interval_s in INTERVALS_S} | {INTERVALS_S: "sweep all"},
    )
    return Form(
        across=True,
        intervals=("Coherence", Choice(intervals, (0.25,)), "For how long responses are to be sustained."),
        filters=("Filters", Number(usual.filters, *LIMITS["filters"], step=20)),
        patches=(
            "Patches",
            Number(usual.patches, *LIMITS["patches"], step=5000),
            "The most to learn from: 200 a second.",
        ),
        passes=("Passes", Number(usual.passes, *LIMITS["passes"], step=5)),
        band=("Range", Choice(_RANGES_HZ)),
    )
