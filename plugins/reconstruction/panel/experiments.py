"""The tab that runs the thesis's two experiments."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from ....app.plugin import ReportSection
from ....app.plugin.panel import PluginPanel
from ....app.ui import Choice, Column, Empty, Form, Plot, Session, Table, button, column, row, split
from ...audio import SYNTHESISED, example_speech
from ...audio.widgets import SoundPicker
from .. import examples
from ..charts import SCORES, similarity_chart, sweep_chart
from ..experiments import SIZES_MINUTES, self_similarity, sweep
from ..methods import METHODS

if TYPE_CHECKING:
    import pandas as pd

_TITLES = {"sweep": "Codebook size against bits", "similarity": "Self-similarity"}
_JOINED = "The speaker's clean recordings are joined, and up to one minute is held out."
_ABOUT = {
    "sweep": "The sweep quantises it to 1 to 8 bits, and restores it from up to 10 minutes of the rest.",
    "similarity": "Self-similarity rebuilds it, undamaged, from patches of the same voice and of other voices.",
}
_COLUMNS = {
    "minutes": ("minutes", ".3g"),
    "bits": ("bits", ".0f"),
    "stoi": ("STOI", ".3f"),
    "fwsnr_db": ("SNR (dB)", ".1f"),
}
_EXAMPLE_MINUTES = (0.1, 0.3, 1.0)


class ExperimentsTab(PluginPanel):
    """Shows the last result, which can go into the report."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.section: ReportSection | None = None
        self.speaker = SoundPicker("One speaker", example=examples.one_voice, empty="none chosen: ideally 11 minutes")
        self.others = SoundPicker("Other speakers", example=lambda: example_speech(10), empty="none (optional)")
        self.form = Form(across=True, kind=("Experiment", Choice(_TITLES)), method=("Method", Choice(METHODS)))
        self.run_button = button("Run", self.start, primary=True)
        self._report = button("Add to report", lambda: self.section and self.add_to_report(self.section))
        self.table = Table("reconstruction scores")
        self.plots = {score: Plot(title) for score, title in SCORES.items()}
        self.add_controls(column(self.speaker, self.others, row(self.form, self.run_button, None, self._report)))
        self.add(split(*self.plots.values(), self.table), 1)
        self.form.changed.connect(self._reveal)
        self._reveal()

    def start(self) -> None:
        """Run the chosen experiment in the background."""
        kind, synthesised = self.form["kind"], self.speaker.synthesised
        if kind == "sweep":
            work = partial(sweep, methods=[self.form["method"]])
        else:
            work = partial(self_similarity, others=self.others.sources or None)
            synthesised |= self.others.synthesised
        minutes = _EXAMPLE_MINUTES if self.speaker.synthesised else SIZES_MINUTES
        self.run(
            _TITLES[kind], work, self.speaker.sources, minutes=minutes, done=partial(self._show, kind, synthesised)
        )

    def refresh(self) -> None:
        self._report.setEnabled(self.section is not None)
        if not self.section:
            raise Empty("\n".join([_JOINED, *_ABOUT.values()]))

    def _reveal(self) -> None:
        self.form.reveal(method=self.form["kind"] == "sweep")
        self.others.setVisible(self.form["kind"] == "similarity")

    def _show(self, kind: str, synthesised: bool, table: pd.DataFrame) -> None:
        title = _TITLES[kind] + (f" ({SYNTHESISED.lower()})" if synthesised else "")
        chart = sweep_chart if kind == "sweep" else similarity_chart
        charts = {SCORES[score]: chart(table, score, title) for score in SCORES}
        for plot, drawn in zip(self.plots.values(), charts.values(), strict=True):
            plot.show_chart(drawn)
        headings = [_COLUMNS.get(name, (name, "")) for name in table]
        self.table.fill(
            [Column(text, table[name].tolist(), form) for name, (text, form) in zip(table, headings, strict=True)]
        )
        heading = f"Speech reconstruction: {title.lower()}"
        self.section = ReportSection(heading, [f"{_JOINED} {_ABOUT[kind]}"], charts, {"Scores": table})
        self.redraw()
