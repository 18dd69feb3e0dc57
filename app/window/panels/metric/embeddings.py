"""The three embeddings, side by side."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ....charts.colouring import colouring, colourings, ringed
from ....charts.embeddings import EMBEDDINGS, embedding_chart, embedding_key
from ....charts.trust import TONES
from ....live import messages as m
from ....ui import Check, Choice, Selection, Session, button, plain_tip, row
from ....ui.plot.axes import Key
from ...options import change_options, gallery, options
from ..answers import Answer
from ..base import CellPanel

if TYPE_CHECKING:
    from .....analysis.snapshot import CellSnapshot

_JOBS = "isoresponse.analysis.tuning.stimuli"
_HELD_OUT = (
    "Fit again without a few stimuli, and ring them. If they land among those that evoked a like response, "
    "the metric carries over to new stimuli."
)


class SetsChoice(Choice):
    """Which partition colours every panel."""

    def __init__(self, session: Session) -> None:
        super().__init__(
            {-1: "High and low", 0: "Sets from the data"} | {count: f"{count} sets" for count in range(2, 7)}
        )
        self.setToolTip(plain_tip("Divide the stimuli by mean response, or into sets by the learned distance."))
        self._session = session
        self.activated.connect(self._choose)

    def sync(self) -> None:
        """Show what is in force."""
        if not self.is_open():
            self.put(self._session.cells.sets if options(self._session).partition == "sets" else -1)

    def _choose(self) -> None:
        count = self.get()
        change_options(self._session, partition="sets" if count >= 0 else "high-low")
        self._session.select_cells(self._session.cells.units, count if count >= 0 else None)


class EmbeddingsPanel(CellPanel):
    id = "embeddings"
    title = "Embeddings"
    help = "Stimuli that lie close are treated alike. Hover to see one, click to select it, drag to lasso."
    watches = (*CellPanel.watches, Selection)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.plots = {kind: self.row_plot(f"{kind} embedding", lasso=True) for kind in EMBEDDINGS}
        for plot in self.plots.values():
            plot.shows_legend = False
        self.key, self.sets, self.thumbnails = Key(), SetsChoice(session), Check("Thumbnails")
        self.thumbnails.clicked.connect(lambda on: change_options(session, thumbnails=on))
        self.back = button("Back to the online model", lambda: session.show_method(None))
        self.colour = Choice()
        self.colour.setToolTip(plain_tip("What the colours stand for."))
        self.held_out = Check("Hold out")
        self.held_out.setToolTip(plain_tip(_HELD_OUT))
        for control in (self.colour, self.held_out):
            control.changed.connect(self.redraw)
        self._changes = Answer(self, f"{_JOBS}:condition_changes")
        self._held_out = Answer(self, f"{_JOBS}:held_out_embedding")
        self.add(row(self.caution, self.back))
        self.add(row(*self.plots.values()), 1)
        self.add(self.key)
        self.add(row("Colour by", self.colour, self.sets, None, self.held_out, self.thumbnails))
        self._units: tuple[str, ...] = ()

    def draw(self, snapshot: CellSnapshot) -> None:
        trust, partition, pictures = self.trust(), self.partition(snapshot), gallery(self.session)
        chosen = options(self.session)
        level = "unproven" if trust.level == "chance" and chosen.draw_chance else trust.level
        thumbnail = pictures.thumbnail if pictures.has_pictures and chosen.thumbnails else None
        tunings = self.session.get(m.Tunings)
        effects = next((cell.conditions for cell in tunings.cells.values()), ()) if tunings else ()
        levels = [f"{effect.condition} {effect.level}" for effect in effects]
        self.colour.offer({"": "Set"} | colourings(pictures.stimuli, levels))
        units, subject = snapshot.units, (snapshot.units, snapshot.rows.ids)
        changes = self._changes.get(subject, units) if self.colour.get().startswith("condition") else None
        self.held_out.setVisible(not self.session.method)
        testing = self.held_out.get() and not self.session.method
        held_out = self._held_out.get(subject, units, snapshot.embeddings["learned"]) if testing else None
        way = self.colour.get() or ("halves" if held_out else "")
        colours = colouring(way, snapshot, pictures.stimuli, changes or {}) if way else None
        if held_out:
            snapshot = replace(snapshot, embeddings={**snapshot.embeddings, "learned": held_out.embedding})
        for kind, plot in self.plots.items():
            if snapshot.units != self._units:
                plot.set_view()
            chart = embedding_chart(snapshot, kind, partition, level, thumbnail, self.session.selection.rows)
            chart = colours.applied(chart) if colours else chart
            plot.show_chart(self.marked(ringed(chart, held_out.rows) if held_out else chart))
        self._units = snapshot.units
        self.caution.say(trust.text, TONES[trust.level])
        key = colours.key() if colours else embedding_key(snapshot, partition, level)
        self.key.show_chart(ringed(key, ()) if held_out else key)
        self.back.setVisible(bool(self.session.method))
        self.thumbnails.setVisible(pictures.has_pictures)
        self.thumbnails.put(chosen.thumbnails)
        self.sets.setVisible(not colours)
        self.sets.sync()
