"""The stimuli's faults: clipping, duplicates and mixed sample rates."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...live import messages as m
from ...ui import Column, Elided, Empty, Panel, Session, Table, button, row

if TYPE_CHECKING:
    from ....acquisition import Stimuli
    from ....analysis.stimulus_check import Finding


class StimulusCheckPanel(Panel):
    id = "stimulus-check"
    title = "Stimulus check"
    help = "Clipped, silent and duplicated stimuli, and mixed sample rates. Select some and press B to ban them."
    watches = (m.Catalogue,)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.summary, self.table = Elided(), Table("stimulus check")
        self.table.chosen.connect(self._select)
        self._again = button("Check again", self._check_again, "Read the files once more.")
        self.add_controls(row(self.summary, self._again))
        self.add(self.table, 1)
        self._stimuli: Stimuli | None = None
        self._findings: list[Finding] | None = None

    def refresh(self) -> None:
        from ....analysis.stimulus_check import check_stimuli, summarise

        catalogue = self.session.get(m.Catalogue)
        if catalogue and catalogue.stimuli.space:
            self._again.setEnabled(False)
            self.summary.say("")
            raise Empty("A space has no files to check. A ready-made one's ranges are checked when the run starts.")
        if (stimuli := catalogue.stimuli if catalogue else None) is not self._stimuli:
            self._stimuli, self._findings = stimuli, None
            self.job_bar.cancel()
            self.summary.say("")
            if stimuli:
                self.run("Checking the stimuli", check_stimuli, stimuli, done=self._take)
        self._again.setEnabled(bool(catalogue))
        stimuli = self.session.need(m.Catalogue).stimuli
        if self._findings is None:
            raise Empty("Not checked yet.")
        self.summary.say(summarise(self._findings, stimuli), "warning" if self._findings else "good")
        if not self._findings:
            raise Empty("Nothing to fix.")
        fields = {"Stimulus": "stimulus", "Fault": "fault", "Detail": "detail"}
        self.table.fill(
            [Column(title, [getattr(finding, name) for finding in self._findings]) for title, name in fields.items()]
        )

    def _take(self, findings: list[Finding]) -> None:
        self._findings = findings
        self.redraw()

    def _check_again(self) -> None:
        self._stimuli = None
        self.redraw()

    def _select(self, rows: list[int]) -> None:
        if self._findings:
            self.session.select_stimuli(dict.fromkeys(self._findings[at].stimulus for at in rows))
