"""The learning curve, and every score with the reason for any that is empty."""

from ...charts.trust import FIELDS, TONES, curve_chart, trust_of
from ...live import messages as m
from ...ui import Cells, Column, Empty, Panel, Plot, Session, Table, split
from ...ui.widgets import Elided

_MOST_CURVES = 8


class TrustPanel(Panel):
    id = "trust"
    title = "Trust"
    help = "All scores are cross-validated. When the curve levels off, more trials will teach little."
    watches = (Cells, m.Scores, m.Catalogue)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.verdict, self.curve, self.table = Elided(), Plot("learning curve"), Table("scores", sortable=False)
        self.table.setSelectionMode(Table.SelectionMode.NoSelection)
        self.table.setWordWrap(True)
        self.table.header.sectionResized.connect(lambda: self.table.resizeRowsToContents())
        self.add(self.verdict)
        self.add(split(self.curve, self.table), 1)

    def refresh(self) -> None:
        selected = self.session.cells
        self.set_subject(selected.name)
        status = self.session.need(m.Status)
        if not selected.units:
            raise Empty("Select a cell in the table.")
        found = [self.session.scores(unit) for unit in selected.units]
        if not (cells := [cell for cell in found if cell]):
            excluded = status.excluded_units.issuperset(selected.units)
            raise Empty("Excluded, and so not scored." if excluded else "Not scored yet. Scores follow in a moment.")
        trust = trust_of(found)
        self.verdict.say(trust.text, TONES[trust.level])
        self.curve.show_chart(curve_chart(cells[:_MOST_CURVES]))
        columns = [Column("Score", [field.title for field in FIELDS.values()], tips=[f.help for f in FIELDS.values()])]
        for cell in cells[:_MOST_CURVES]:
            values = {name: getattr(cell, name) for name in FIELDS}
            texts = [
                cell.reasons.get(name, "–") if value is None else FIELDS[name].text(value)
                for name, value in values.items()
            ]
            columns.append(Column(cell.unit, texts, colours=["muted" if v is None else None for v in values.values()]))
        self.table.fill(columns)
        self.table.header.setSectionResizeMode(self.table.header.ResizeMode.Interactive)
        if len(cells) == 1:
            self.table.header.setSectionResizeMode(1, self.table.header.ResizeMode.Stretch)
        self.table.resizeRowsToContents()
