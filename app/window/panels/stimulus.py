"""The preview of one stimulus."""

from ....acquisition import Stimuli
from ...charts.responses import row_chart
from ...charts.stimuli import rendered_chart, response_in_words
from ...live import messages as m
from ...ui import Chart, Elided, Empty, Job, Label, Panel, Plot, Selection, Session, button, row, run_job
from ..options import Hover, gallery, listen, medium, renderer

_ROOM_FOR_RESPONSE = 300


class StimulusPanel(Panel):
    id = "stimulus"
    title = "Stimulus"
    help = "Hovered or selected."
    watches = (Hover, Selection, m.Shown, m.Catalogue, m.Tunings)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.name, self.words = Elided(tone="heading"), Label(tone="muted")
        self.words.setSizePolicy(self.name.sizePolicy())
        self.facts = Elided(tone="muted")
        self.picture, self.response = Plot("stimulus"), Plot("response to the stimulus")
        self.play = button("Listen", lambda: listen(session, self._row), "Play this sound (L)")
        self.add(row(self.name, self.play))
        self.add(self.facts)
        self.add(self.picture, 1)
        self.add(self.response, 1)
        self.add(self.words)
        self._row = 0
        self._job: Job | None = None
        self._rendered: object = None

    def refresh(self) -> None:
        session, pictures = self.session, gallery(self.session)
        self.set_subject(session.cells.name)
        hover, selected, status = session.get(Hover), session.selection.rows, session.need(m.Status)
        last = None if status.mode == "opened" else status.last_stimulus
        cell = session.tuning(session.cells.units[0]) if len(session.cells.units) == 1 else None
        if hover and hover.row is not None and hover.row < len(pictures.rows):
            self._row, whole, note = hover.row, False, "{}"
        elif selected:
            count = len(session.selection.stimuli)
            self._row, whole, note = selected[0], len(selected) > 1, f"{{}} and {count - 1} more" if count > 1 else "{}"
        elif last in pictures.stimuli.positions and last:
            self._row, whole, note = pictures.first_row(last), True, "Last: {}"
        elif cell and cell.best_rows:
            self._row, whole, note = cell.best_rows[0][0], False, "Best: {}"
        else:
            raise Empty("Hover over a stimulus in any panel, or click one.")
        whole, shown = whole and pictures.rows.segmented, self._row
        stimulus = pictures.stimuli.ids[pictures.rows.stimulus[shown]]
        self.name.say(note.format(stimulus if whole else pictures.name(shown)))
        if not (rendered := self._render(pictures.stimuli)):
            self.picture.show_chart(pictures.chart(shown, mark_segment=not whole))
        self.picture.setVisible(pictures.has_pictures or rendered)
        self.facts.say(", ".join(pictures.facts(shown)))
        self.facts.setVisible(not pictures.has_pictures)
        self.play.setVisible(medium(pictures.stimuli) == "sound")
        self.response.setVisible(self.height() > _ROOM_FOR_RESPONSE or self.picture.isHidden())
        snapshot = (found := session.get(m.Shown)) and found.snapshot
        if whole or not snapshot or len(snapshot.rows) != len(pictures.rows):
            self.words.say("\n")
            self.response.say("Select one segment to see its response." if whole else " ")
            return
        measured, predicted = response_in_words(snapshot, shown)
        if stimulus == last and not snapshot.repeats[shown]:
            measured = "Just played; not yet counted for this cell"
        self.words.say(f"{measured}\n{predicted}")
        self.response.show_chart(row_chart(snapshot, shown))

    def _render(self, stimuli: Stimuli) -> bool:
        """Have the stimulus on show rendered, one at a time. False unless it is of a ready-made space."""
        if not (space := stimuli.space) or not (made := renderer(stimuli)):
            return False
        point = stimuli.point(self._row)
        if self._rendered != (made, point) and not (self._job and self._job.active):
            self._rendered = made, point
            self._job = run_job("Rendering", lambda: rendered_chart(made.stimulus(space, point)), done=self._take)
        return True

    def _take(self, chart: Chart) -> None:
        self.picture.show_chart(chart)
        self.redraw()
