"""The state of the rig at a glance, and the controls that steer it."""

import time

from PyQt6.QtCore import QTimer
from PyQt6.QtWidgets import QFormLayout, QWidget

from ....acquisition.errors import some
from ...live import messages as m
from ...ui import Cells, Check, Form, Label, Number, Panel, Selection, Session, button, column, plain_tip, row, scrolled
from . import keys
from .link_text import Said, cell_state, script_state, source_state, trial_state

_LINES = ("Finished", "Script", "Spikes", "Cell", "Trials", "Last loss", "Stability", "Pinned", "Banned", "Held")


class RigPanel(Panel):
    id = "rig"
    title = "Rig"
    help = "S skips, P pins, B bans: the selected stimuli, or else the next one."
    watches = (m.Status, m.Upcoming, Cells, Selection)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.lines = {name: Label(wrap=True) for name in _LINES}
        self._table = QFormLayout(table := QWidget())
        self._table.setContentsMargins(0, 0, 0, 0)
        self._table.setVerticalSpacing(3)
        for name, line in self.lines.items():
            self._table.addRow(Label(name, "muted"), line)
        self.skip = button("Skip", lambda: keys.skip(session), f"Pass over it for {m.SKIP_TRIALS} trials (S).")
        self.pin, self.ban = button("Pin", lambda: keys.pin(session)), button("Ban", lambda: keys.ban(session))
        self.clear = button("Clear", self._clear, "Lift every pin and ban.")
        self.window_form = Form(
            start=("Window", Number(0, -600_000, 600_000, "ms", step=10), "The response window, from onset."),
            stop=("to", Number(100, -600_000, 600_000, "ms", step=10), "Changing it refits from the stored spikes."),
        )
        self.deadline = Form(
            across=True,
            ms=("Answer within", Number(250, 1, 60_000, "ms", step=50), "After this, the rig gets a random stimulus."),
        )
        for name, field in self.window_form.fields.items():
            field.changed.connect(lambda name=name: self._move_edge(name))
        for field in (*self.window_form.fields.values(), *self.deadline.fields.values()):
            field.setFixedWidth(field.fontMetrics().horizontalAdvance("-1000 ms") + 36)
            field.editingFinished.connect(field.clearFocus)  # so that single keys steer the rig again
            field.editingFinished.connect(self.redraw)
        self.deadline.changed.connect(lambda: session.send(m.SetDeadline(self.deadline["ms"] / 1000)))
        self.budget = Form(
            trials=("Stop at", Number(0, 0, 10**7, "trials", step=50, blank="Any number"), "Counting those so far."),
            minutes=("or after", Number(0, 0, 10**4, "min", 1, 5, blank="Any time"), "Counted from any change here."),
            when_done=("or when", Check("the cells are done"), "Each cell is done, or no better than chance."),
        )
        self.budget.changed.connect(self._send_budget)
        for name in ("trials", "minutes"):
            self.budget.fields[name].editingFinished.connect(self.budget.fields[name].clearFocus)
        moments = row(
            button("At the start", lambda: session.send(m.SetTiming("start")), "As each stimulus starts."),
            button("At the end", lambda: session.send(m.SetTiming("end")), "Once each stimulus has ended."),
            None,
        )
        self.settle = column(Label("played is sent", "muted"), moments)
        self.add(row(self.skip, self.pin, self.ban, self.clear))
        forms = (row(form, None) for form in (self.budget, self.window_form, self.deadline))
        self.add(scrolled(column(table, self.settle, None, *forms)), 1)
        self._ticker = QTimer(self)
        self._ticker.timeout.connect(self.redraw)

    def refresh(self) -> None:
        self._ticker.stop()
        status, now = self.session.need(m.Status), time.time()
        if status.mode != "opened":
            self._ticker.start(1000)
        guidance = status.guidance
        flagged = [unit for unit in status.flags if unit not in status.excluded_units]
        said = (
            Said(status.finished and f"{status.finished} Start goes on without a limit.", "good"),
            script_state(status, now),
            source_state(status),
            cell_state(status, self.session.cells.units, now),
            trial_state(status),
            Said(status.advice, "warning") if status.advice else Said(status.last_problem, "muted"),
            Said(f"Flagged: {some(flagged, 3)}." if flagged else "", "warning"),
            Said(some(guidance.pinned, 3) if guidance.pinned else ""),
            Said(some(banned, 3) if (banned := _banned(guidance)) else ""),
            Said(f"{len(guidance.unreviewed)} new, until you allow them." if guidance.unreviewed else ""),
        )
        for line, (text, tone) in zip(self.lines.values(), said, strict=True):
            line.say(text, tone)
            self._table.setRowVisible(line, bool(text))
        self.settle.setVisible(bool(status.advice))
        self._show_buttons(guidance)
        self._show_settings(status)

    def _show_buttons(self, guidance: m.GuidanceState) -> None:
        chosen = keys.chosen_stimuli(self.session)
        self.pin.setText("Unpin" if chosen and set(guidance.pinned).issuperset(chosen) else "Pin")
        self.ban.setText("Allow" if chosen and guidance.banned.issuperset(chosen) else "Ban")
        self.pin.setToolTip(plain_tip(f"Play {some(chosen, 3)} next (P)."))
        self.ban.setToolTip(plain_tip(f"Never suggest {some(chosen, 3)} (B)."))
        self.skip.setEnabled(bool(keys.next_stimulus(self.session)))
        self.pin.setEnabled(bool(chosen))
        self.ban.setEnabled(bool(chosen))
        self.clear.setEnabled(bool(guidance.pinned or _banned(guidance)))

    def _show_settings(self, status: m.Status) -> None:
        window = status.settings.get("window")
        self.window_form.setVisible(bool(window and status.observed_s))
        self.deadline.setVisible(status.mode == "rig")
        self.budget.setVisible(status.mode != "opened")
        if status.budget and not any(self.budget.fields[name].hasFocus() for name in ("trials", "minutes")):
            self.budget.put(**vars(status.budget))
        values = [edge * 1000 for edge in (*(window or (0, 0)), status.deadline_s)]
        for field, value in zip((*self.window_form.fields.values(), self.deadline.fields["ms"]), values, strict=True):
            if not field.hasFocus():
                field.blockSignals(True)
                field.put(value)
                field.blockSignals(False)

    def _send_budget(self) -> None:
        from ....analysis import Budget

        self.session.send(m.SetBudget(Budget(**self.budget.values())))

    def _move_edge(self, name: str) -> None:
        if (status := self.session.status) and (window := status.settings.get("window")):
            edges = dict(zip(("start", "stop"), window, strict=True)) | {name: self.window_form[name] / 1000}
            self.session.send(m.ChangeSettings({"window": tuple(edges.values())}))

    def _clear(self) -> None:
        guidance = self.session.status.guidance if self.session.status else m.GuidanceState()
        if guidance.pinned:
            self.session.send(m.Pin(guidance.pinned, False))
        if banned := _banned(guidance):
            self.session.send(m.Ban(banned, False))


def _banned(guidance: m.GuidanceState) -> tuple[str, ...]:
    """Without the new stimuli that are held, which only the New stimuli panel lets through."""
    return tuple(sorted(guidance.banned - guidance.unreviewed))
