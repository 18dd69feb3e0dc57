"""Putting an experiment's report together, section by section."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from ....analysis.protocols import PROTOCOLS, Comparison
from ....analysis.snapshot import CellSnapshot
from ...charts import Chart
from ...charts.comparison import VIEWS, Focus
from ...charts.directions import leanings
from ...charts.drawing import Row, Subplot, lay_out
from ...charts.sets import checks_text
from ...charts.trust import Level
from ...wording import counted
from ..document import Block, Figure, Paragraph, Section, Table
from .cells import Batch, Cell, CellWorker, features_text
from .facts import SIMULATED
from .findings import Findings
from .iso_tests import tests_section
from .scores import cells_table, score_charts, titled
from .summary import facts_blocks, metric_blocks

if TYPE_CHECKING:
    from ...plugin import ReportSection

POPULATION = "population"
_ADDED_HEIGHT = 165
_HELD_OUT = (
    "As in figure 2.5 of Kliper (2013): the ringed stimuli were left out of the learned metric. If it carries over to "
    "new stimuli, they lie among others of their colour."
)
_KEY = {
    "Tuning": "Dots are measured means with their standard errors, and the line is the model in its 95% band. Scaled "
    "means are of the trials nearest the title's values, carried to those values by the model. In a "
    "receptive field, red raises the response and blue lowers it. Over each best or worst stimulus is its expected "
    "response. Ranges in brackets are 95% intervals.",
    "Responses": "Every trial, without the excluded ones. The learning curve is the cross-validated pair score after "
    "more and more of them: when it levels off, further trials teach little.",
    "Embeddings": "Each point is a {row}, coloured by whether the model predicts a low or a high response to it. "
    "Points that lie close are alike in the measured responses, in their own features, or under the learned metric. "
    "These are fits to all trials, not held out. Distances with one dimension are drawn as a histogram along it.",
    "Sets": "Groups of stimuli, played or not, that lie close under the learned metric; grey stimuli fit none. A set "
    "is iso-response if, in held-out trials, its members lie at most half as far from each other as from the other "
    "stimuli, and no further than two repeats of one stimulus.",
    "Axes": "The changes to a stimulus that the cell notices. An axis has its share of the metric. An effect is the "
    "largest change in rate, as a percentage of the peak, with its 95% interval. A direction is invariant if that "
    "interval lies within the margin, and untested if the data cannot tell.",
}
_COMPARED = ("method", "features", "cells", "pair_score", "pair_score_sd", "row_score", "row_blind")


class Population(NamedTuple):
    """The tuned cells taken together or, if there are none, all that have trials."""

    snapshot: CellSnapshot
    """`of` leaves its partitions unchecked."""
    level: Level
    held_out: list[Row]

    @classmethod
    def of(cls, worker: CellWorker, batches: Sequence[Batch], level: Level) -> Population:
        experiment, members = worker.facts.experiment, list[int]()
        for batch in batches:  # each is fitted as it is for its pages, which then need not fit it again
            worker.model.metrics(members := [*members, *batch.members])
        snapshot = experiment.snapshot([experiment.units[cell] for cell in members], worker.sets, quick=True)
        return cls(snapshot, level, worker.figures.held_out(snapshot) if level == "shown" else [])

    def members(self) -> str:
        cells = counted(len(self.snapshot.units), "cell")
        if self.level == "shown":
            return f"The metric of the {cells} shown to be tuned, taken together."
        return f"The metric of {cells} taken together. None is shown to be tuned, so it may be noise."


class SectionBuilder:
    """Makes the sections, and writes their figures as it goes."""

    def __init__(self, worker: CellWorker, cells: Sequence[Cell], findings: Findings) -> None:
        self._facts, self._folder, self._figures = worker.facts, worker.folder, worker.figures
        self._experiment, self._findings = worker.facts.experiment, findings
        self._scores, self._pages = [cell.scores for cell in cells], [cell for cell in cells if cell.tuning]
        self._cells = [cell.scores for cell in self._pages]

    def summary(self) -> Section:
        """The first page: what the cells do."""
        return Section(
            "summary", "Findings", self._findings.blocks(self._saved) + facts_blocks(self._facts, self._cells)
        )

    def groups(self) -> list[Section]:
        return self._findings.groups_section(self._saved)

    def tests(self) -> Section:
        return tests_section(self._experiment, self._saved)

    def population(self, population: Population | None) -> Section:
        """The step beyond tuning: how good the metrics are, and the population's."""
        if population is None:
            return Section(POPULATION, "Population", [Paragraph("No cell has trials, so there is no population.")])
        snapshot, level, held_out = population
        blocks, (ranked, *others) = metric_blocks(self._cells, snapshot), score_charts(self._cells)
        caption = (
            "Cross-validated scores, with 95% intervals. A cell on the dashed line is predicted as well as its "
            "noise allows."
        )
        blocks.append(self._saved([(165, [Subplot(ranked, 1.6), *others])], caption, "scores"))
        rows, row = self._figures.overview(snapshot, level, self._facts.proposed_s), self._facts.row_name
        caption = f"{population.members()} Each point is a {row}; those that lie close are treated alike."
        blocks.append(self._saved(rows, caption, "overview"))
        if held_out:
            blocks.append(self._saved(held_out, _HELD_OUT, "held-out"))
        rows = self._figures.population(snapshot, level)
        caption = f"{population.members()} {self._facts.points_text()}{features_text(leanings(snapshot))}"
        caption += f" {checks_text(snapshot.partitions['sets'])} The key under “Cell by cell” holds here too."
        return Section(POPULATION, "Population", [*blocks, self._saved(rows, caption, POPULATION)])

    def table(self) -> Section:
        help_text = (
            "q is for telling the stimuli apart. The prediction and the pair score are for held-out stimuli, and are 0 "
            "at chance; beside each is the most that the cell's noise allows. "
            "cells.csv has every score, with the reason for any that is empty."
        )
        table = cells_table(self._experiment, self._scores, self._page_ids(), self._findings.tunings)
        return Section("cells", "All cells", [Paragraph(help_text, "muted"), table])

    def cell_pages(self) -> Section:
        pages, ids = [], self._page_ids()
        for cell in self._pages:
            unit, labels = cell.scores.unit, self._experiment.unit_labels
            labelled = "; ".join(f"{name}: {texts[unit]}" for name, texts in labels.items() if texts.get(unit))
            blocks = [*[Paragraph(labelled, "muted")] * bool(labelled), *cell.blocks]
            pages.append(Section(ids[unit], f"Cell {unit}", blocks))
        text = "Each cell that is not excluded has a page, in the order of the table. Its figure has up to five rows."
        key = [Paragraph(words.format(row=self._facts.row_name), lead=lead) for lead, words in _KEY.items()]
        return Section("pages", "Cell by cell", [Paragraph(text), *key], pages)

    def comparison(self, comparison: Comparison) -> Section:
        """The thesis's table 3.1 for each protocol and group of cells, and the figures of the first protocol."""
        plan, trials = comparison.plan, counted(comparison.trials, "trial")
        text = f"{counted(len(plan.methods), 'method')}, compared on {trials} with the {plan.distance} distance."
        if comparison.trials != self._facts.repeats.sum():
            text += " The rest of this report rests on other trials, since the experiment has changed."
        text += " The comparison draws its own folds, so its scores differ from those above. Numbers in the captions "
        text += "are those of the matching figures in Kliper (2013)."
        blocks: list[Block] = [Paragraph(" ".join((text, *comparison.notes)))]
        for _, means in comparison.tables["summary"].groupby(["protocol", "cell_group"], sort=False):
            caption = f"{PROTOCOLS[means['protocol'].iloc[0]]}, {means['cell_group'].iloc[0]}: means over cells"
            blocks.append(titled(means.filter(_COMPARED), caption))
        focus = Focus.of(comparison)
        for name, view in VIEWS.items():
            if charts := [chart for chart in view.charts(focus) if not chart.message]:
                rows = [(165, [*charts, *[Chart()] * (2 - len(charts))])]
                blocks.append(self._saved(rows, f"{view.title}.", f"comparison-{name}"))
        return Section("comparison", "Methods compared", blocks)

    def added(self, section: ReportSection, number: int) -> Section:
        """A plugin's section, with its charts two to a row. A part that fails becomes a line that says so."""
        blocks: list[Block] = [Paragraph(str(text)) for text in section.paragraphs]
        charts: list[tuple[str, Chart]] = []
        for caption, chart in section.charts.items():
            with _excused(caption, blocks):
                lay_out([(_ADDED_HEIGHT, [chart, Chart()])])
                charts.append((str(caption).rstrip("."), chart))
        for first in range(0, len(charts), 2):
            captions, row = zip(*charts[first : first + 2], strict=True)
            caption = "Left: {}. Right: {}.".format(*captions) if len(row) > 1 else f"{captions[0]}."
            rows = [(_ADDED_HEIGHT, [*row, Chart()][:2])]
            blocks.append(self._saved(rows, caption, f"section-{number}-{first // 2 + 1}"))
        for caption, table in section.tables.items():
            with _excused(caption, blocks):
                blocks.append(Table.of_frame(table, str(caption)))
        return Section(f"section-{number}", str(section.title), blocks)

    def _page_ids(self) -> Mapping[str, str]:
        shown = self._findings.tunings
        return {cell.unit: f"cell-{number}" for number, cell in enumerate(self._scores, 1) if cell.unit in shown}

    def _saved(self, rows: Sequence[Row], caption: str, name: str) -> Figure:
        return Figure.saved(lay_out(rows), caption, self._folder, name, SIMULATED * self._facts.simulated)


@contextmanager
def _excused(caption: str, blocks: list[Block]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        blocks.append(Paragraph(f"“{caption}” could not be drawn: {error}", "warning"))
