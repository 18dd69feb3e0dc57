"""Making new stimuli, and looking at them before they are played."""

from PyQt6.QtCore import QSize, Qt
from PyQt6.QtGui import QIcon, QPixmap
from PyQt6.QtWidgets import QListWidget, QListWidgetItem

from ....analysis.synthesis.recipes import recipe_in_words
from ...live import messages as m
from ...ui import Cells, Check, Choice, Elided, Empty, Form, Label, Number, Panel, Selection, Session, button, row
from ...ui.file_dialogs import ask_folder
from ...ui.plot.painting import qt_image
from ..options import gallery, listen, pick_rows

_GOALS = {"drive": "Drive harder", "iso": "Match the selected stimulus"}
_AIMLESS = "To have them played, pin them or change the goal in Next."
_MOST_SHOWN = 200
_ID = Qt.ItemDataRole.UserRole


class NewStimuliPanel(Panel):
    id = "new-stimuli"
    title = "New stimuli"
    help = "Made from your own, for the selected cells. Tried on model cells only."
    watches = (m.Status, m.Catalogue, Cells, Selection)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.form = Form(
            across=True,
            goal=("Goal", Choice(_GOALS), "Beat the best so far, or differ from a stimulus and evoke its response."),
            count=("Count", Number(20, 1, 200)),
            every=("Every", Number(0, 0, 10_000, "trials", step=10, blank="Once"), "Make more as the trials come in."),
        )
        self.hold = Check("Hold until I allow them", True)
        self.make = button("Make", self._make, "The run goes on meanwhile", primary=True)
        self.stop = button("Stop", lambda: session.send(m.StopMaking()), "Make no more")
        self.state = Elided(tone="muted")
        self.list = QListWidget()
        self.list.setViewMode(QListWidget.ViewMode.IconMode)
        self.list.setMovement(QListWidget.Movement.Static)
        self.list.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.list.setIconSize(QSize(64, 64))
        self.list.setGridSize(
            QSize(self.fontMetrics().horizontalAdvance("drive-00000") + 16, 74 + 2 * self.fontMetrics().height())
        )
        self.list.setWordWrap(True)
        self.list.itemSelectionChanged.connect(self._pick)
        self.recipe = Label(tone="muted", wrap=True)
        self.play = button("Listen", lambda: listen(session), "Play the selected sound (L)")
        self.ban = button("Ban", lambda: self._ban(self._selected(), True), "Never play the selected ones")
        self.allow = button("Allow", lambda: self._ban(self._selected(), False), "Let the selected ones be played")
        self.allow_held = button("Allow all held", lambda: self._ban(self._held, False), "But not those you banned")
        self.add_controls(row(self.form, None))
        self.add_controls(row(self.hold, self.make, self.stop, self.state))
        self.add(self.list, 1)
        self.add(self.recipe)
        self.add(row(self.play, self.ban, self.allow, self.allow_held, None))
        self._held: tuple[str, ...] = ()
        self._drawn: tuple[object, ...] = ()

    def refresh(self) -> None:
        session, catalogue = self.session, self.session.get(m.Catalogue)
        possible = bool(session.status and catalogue and catalogue.stimuli.kind in ("sound", "image"))
        for control in (self.form, self.hold, self.make):
            control.setEnabled(possible)
        self.stop.setEnabled(bool(session.status and session.status.making))
        self.set_subject(session.cells.name)
        status, pictures = session.need(m.Status), gallery(session)
        aimless = pictures.stimuli.recipes and status.guidance.goal not in _GOALS and status.mode != "opened"
        self.state.say(status.making_state or (_AIMLESS if aimless else ""))
        if pictures.stimuli.space:
            raise Empty("In a space, every suggestion may be a new stimulus already. Choose the goal in Next.")
        if not possible:
            raise Empty("New stimuli are made from sounds or images, and this experiment has neither.")
        if not (recipes := pictures.stimuli.recipes):
            raise Empty("Select a cell that responds, and press Make.")
        guidance = status.guidance
        self._held = tuple(name for name in recipes if name in guidance.unreviewed)
        self.list.blockSignals(True)
        if (state := (pictures, guidance.banned, guidance.unreviewed)) != self._drawn:
            self._drawn, marks = state, dict.fromkeys(guidance.banned, "banned") | dict.fromkeys(self._held, "held")
            names = list(dict.fromkeys([*self._held, *list(recipes)[: -_MOST_SHOWN - 1 : -1]]))
            names.sort(key=lambda name: -recipes[name]["trials"] * len(pictures.stimuli) + pictures.stimuli.index(name))
            while self.list.count() > len(names):
                self.list.takeItem(0)
            for place, name in enumerate(names):
                item = self.list.item(place) or QListWidgetItem(self.list)
                picture = QPixmap.fromImage(qt_image(pictures.thumbnail(pictures.first_row(name))))
                icon = QIcon(picture)
                icon.addPixmap(picture, QIcon.Mode.Selected)
                item.setIcon(icon)
                item.setText(f"{name}\n{marks.get(name, 'allowed')}")
                item.setData(_ID, name)
        for item in filter(None, map(self.list.item, range(self.list.count()))):
            item.setSelected(item.data(_ID) in session.selection.stimuli)
        self.list.blockSignals(False)
        selected = self._selected()
        self.recipe.say(recipe_in_words(recipes[selected[0]]) if selected else "Select one to see how it was made.")
        self.play.setVisible(pictures.stimuli.kind == "sound")
        for control in (self.play, self.ban, self.allow):
            control.setEnabled(bool(selected))
        self.allow_held.setEnabled(bool(self._held))

    def _selected(self) -> tuple[str, ...]:
        return tuple(item.data(_ID) for item in self.list.selectedItems())

    def _pick(self) -> None:
        self.session.select_stimuli(self._selected())
        pick_rows(self.session, list(self.session.selection.rows))

    def _ban(self, stimuli: tuple[str, ...], banned: bool) -> None:
        self.session.send(m.Ban(stimuli, banned))

    def _make(self) -> None:
        session, goal, folder = self.session, self.form["goal"], None
        status = session.need(m.Status)
        reference = next(iter(session.selection.stimuli), status.guidance.reference) if goal == "iso" else None
        unkept = not status.file and status.mode != "demo"
        if unkept and not (folder := ask_folder(self, "Choose a folder for the new stimuli")):
            return
        count, every = self.form["count"], self.form["every"]
        session.send(m.MakeStimuli(goal, session.cells.units or None, count, reference, every, self.hold.get(), folder))
