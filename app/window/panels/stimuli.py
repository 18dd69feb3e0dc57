"""The table of stimuli."""

import numpy as np

from ...live import messages as m
from ...ui import Column, Empty, FilterBox, Panel, Selection, Session, Table


class StimuliPanel(Panel):
    id = "stimuli"
    title = "Stimuli"
    help = "Played or not."
    watches = (m.Catalogue, m.Shown, m.Status, Selection)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table = Table("stimuli")
        self.table.chosen.connect(session.select_stimuli)
        self.filter = FilterBox(self.table, "Filter, as in: trials = 0")
        self.add(self.filter)
        self.add(self.table, 1)
        self._drawn: tuple[object, ...] = ()

    def refresh(self) -> None:
        self.set_subject(self.session.cells.name)
        catalogue, guidance = self.session.need(m.Catalogue), self.session.need(m.Status).guidance
        if (state := (catalogue, self.session.get(m.Shown), guidance.pinned, guidance.banned)) != self._drawn:
            self._drawn, stimuli = state, catalogue.stimuli
            marks = dict.fromkeys(guidance.banned, "banned") | dict.fromkeys(guidance.pinned, "pinned")
            columns = [Column("Stimulus", stimuli.ids), *self._responses(catalogue)]
            columns += [Column("Group", stimuli.groups)] if stimuli.groups else []
            columns += [Column(name, v, ".4g" if v.dtype.kind == "f" else "") for name, v in stimuli.parameters.items()]
            self.table.fill(
                [*columns, Column("Guidance", [marks.get(stimulus, "") for stimulus in stimuli.ids])], stimuli.ids
            )
            self.filter.count()
        if set(self.table.selected()) != set(self.session.selection.stimuli):
            self.table.select(self.session.selection.stimuli)

    def _responses(self, catalogue: m.Catalogue) -> list[Column]:
        owners, count = catalogue.rows.stimulus, len(catalogue.stimuli)
        by_row, unit = np.full((3, len(owners)), np.nan), ""
        try:
            snapshot = self.session.snapshot()
        except Empty:
            snapshot = None
        if snapshot and len(snapshot.rows) == len(owners):
            by_row = snapshot.repeats, snapshot.measured.mean(axis=1), snapshot.predicted.mean(axis=1)
            unit = snapshot.response_unit
        trials, measured, predicted = (np.bincount(owners, values, count) / np.bincount(owners) for values in by_row)
        return [
            Column("Trials", trials, ".0f"),
            Column("Measured", measured, ".3g", f"The mean response ({unit})."),
            Column("Predicted", predicted, ".3g", f"The model's mean response ({unit})."),
        ]
