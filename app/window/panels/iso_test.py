"""Proposing, starting and following an iso-response test."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PyQt6.QtWidgets import QApplication

from ... import iso_wording as words
from ...charts import iso_tests as charts
from ...live import messages as m
from ...ui import Cells, Choice, Elided, Empty, Label, Number, Panel, Plot, Selection, Session, button, plain_tip, row
from ..options import gallery

if TYPE_CHECKING:
    from ....acquisition.iso_plans import IsoPlan
    from ....analysis.equivalence.running import IsoResult

_PROPOSE = "isoresponse.app.live.loop.watches.iso_tests:proposal"
_STRIP = 84
_HOW = (
    "A test plays stimuli that should match a reference, and controls that should not, until it can say whether they "
    "do.\nSelect the cells, and press Propose. To choose the reference, select a stimulus first."
)


class IsoTestPanel(Panel):
    id = "iso-test"
    title = "Test"
    help = "Whether the stimuli that should match a reference do so, on new trials."
    watches = (m.Tests, m.Status, m.Catalogue, Cells, Selection)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.reference, self.which = Choice(), Choice()
        self.reference.setToolTip(plain_tip("The stimulus to match. Select one in any panel to have it offered here."))
        self.margin = Number(50, 5, 95, "%", step=5)
        self.margin.setToolTip(plain_tip("How near a match must lie, as a share of the controls' distance."))
        self.propose = button("Propose", self._propose, "Predict matches and controls for the selected cells.")
        self.start = button("Start", self._start, "Freeze this prediction, and test it.", primary=True)
        self.discard = button("Discard", lambda: self._show_proposal(None))
        self.resume = button("Resume", self._resume, "The goal was changed, so the test is waiting.")
        self.stop = button("Stop", lambda: session.send(m.StopTest()), "End the test. The report still lists it.")
        self.copy = button("Copy sentence", self._copy, "Copy the sentence for a paper.")
        self.which.changed.connect(self.redraw)
        self.headline, self.details = Label(tone="heading", wrap=True), Label(tone="muted", wrap=True)
        self.cautions, self.brief = Elided(tone="warning"), Elided(tone="muted")
        self.stimuli, self.responses, self.course = Plot("test stimuli", zoom=""), Plot("test trials"), Plot("test")
        self.stimuli.setFixedHeight(_STRIP)
        actions = self.start, self.discard, self.resume, self.stop, self.copy
        self.add_controls(row(self.reference, "Margin", self.margin, self.propose, None, self.which, *actions))
        for part in (self.headline, self.details, self.brief, self.cautions, self.stimuli):
            self.add(part)
        self.add(row(self.responses, self.course), 1)
        self.proposal: IsoPlan | None = None
        self._results: tuple[IsoResult, ...] = ()
        self._drawn: object = None
        session.changed.connect(self._drop_proposal)

    def refresh(self) -> None:
        result = self._show_controls()
        pictures = gallery(self.session)
        plan = self.proposal or (result and result.plan)
        self.set_subject(words.cells_of(plan) if plan else "")
        if not plan:
            raise Empty(_HOW)
        if set(plan.stimuli).difference(pictures.stimuli.positions, plan.points):
            raise Empty("Adding the test's stimuli…")
        if (state := (plan, result, pictures, self.width())) == self._drawn:
            return
        self._drawn = state
        self.details.say(words.prediction(plan))
        self.details.setVisible(not result)
        self.brief.setVisible(bool(result))
        ended = bool(result and result.outcome != "running")
        self.cautions.say("Noted at the start: " * ended + " ".join(plan.cautions), "muted" if ended else "warning")
        self.cautions.setVisible(bool(plan.cautions))
        self.stimuli.show_chart(charts.stimuli_chart(plan, pictures, min(36, self.width() / len(plan.stimuli) - 12)))
        if not result:
            self.headline.say("Proposed. Nothing is frozen until you press Start.")
            self.responses.say("The trials will appear here.")
            self.course.say("The distances will appear here.")
            return
        self.headline.say(words.headline(result))
        named = zip(charts.names_of(plan)[1:], result.results, strict=False)
        found = "  ·  ".join(f"{name} {match.outcome}: {words.interval(match)}" for name, match in named)
        self.brief.say(found if result.trials else words.prediction(plan))
        self.responses.show_chart(charts.responses_chart(result))
        self.course.show_chart(charts.course_chart(result))

    def _show_controls(self) -> IsoResult | None:
        """Returns the test on show, if it is not a proposal."""
        session, status, tests = self.session, self.session.status, self.session.get(m.Tests)
        results, had = tests.results if tests else (), len(self._results)
        self._results = results
        self.which.offer({place: f"Test {result.number}" for place, result in enumerate(results)})
        if len(results) > had:
            self.which.put(len(results) - 1)
        result = results[self.which.get()] if results and not self.proposal else None
        offered = self.reference.get(), *session.selection.stimuli[:1]
        self.reference.offer({None: "Any reference"} | {name: f"Like {name}" for name in offered if name and status})
        running = bool(result and result.outcome == "running")
        served = bool(
            result and status and (status.guidance.goal, status.guidance.reference) == ("iso", result.plan.reference)
        )
        self.propose.setEnabled(bool(status and session.cells.units))
        self.start.setVisible(bool(self.proposal))
        self.discard.setVisible(bool(self.proposal))
        self.which.setVisible(bool(result) and len(results) > 1)
        self.resume.setVisible(running and not served and bool(status and status.mode != "opened"))
        self.stop.setVisible(running)
        self.copy.setVisible(bool(result) and not running)
        return result

    def _propose(self) -> None:
        if status := self.session.status:
            choices = self.reference.get(), (self.margin.get() or 50) / 100, status.guidance, status.mode == "opened"
            self.compute("Predicting matches", _PROPOSE, self.session.cells.units, *choices, done=self._show_proposal)

    def _show_proposal(self, plan: IsoPlan | None) -> None:
        self.proposal = plan
        self.redraw()

    def _drop_proposal(self, kind: type) -> None:
        if kind is m.Status and not self.session.status:
            self.proposal = None

    def _start(self) -> None:
        if self.proposal:
            self.session.send(m.StartTest(self.proposal))
            self._show_proposal(None)

    def _resume(self) -> None:
        plan = self._results[self.which.get()].plan
        self.session.send(m.SetGoal("iso", plan.units, plan.reference))

    def _copy(self) -> None:
        if clipboard := QApplication.clipboard():
            clipboard.setText(words.sentence(self._results[self.which.get()], len(self._results)))
