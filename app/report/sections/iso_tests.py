"""Every iso-response test that was started, whatever came of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ... import iso_wording as words
from ...charts import iso_tests as charts
from ...charts.drawing import Row, Subplot
from ...charts.stimuli import Gallery
from ...wording import counted, listed
from ..document import Block, Column, Figure, Paragraph, Section, Table

if TYPE_CHECKING:
    import pandas as pd

    from ....analysis import Experiment
    from ....analysis.equivalence.running import IsoResult

FILE = "tests.csv"
_CAPTION = (
    "Top: the stimuli. Left: every trial that counted. Middle: each match's distance from the reference after every "
    "round, in its 95% interval. Right: the last of those, beside the prediction. A match is confirmed once its "
    "interval lies under the margin, and refuted once it lies above."
)


def tests_section(experiment: Experiment, saved: Callable[[Sequence[Row], str, str], Figure]) -> Section:
    """A table of all the tests, and for each its figure and its sentence. `saved` makes a figure of rows of charts."""
    results = [test.result() for test in experiment.tests]
    gallery = Gallery(experiment.stimuli, experiment.rows, experiment.settings.segment)
    outcomes = listed([f"{count} {outcome}" for outcome, count in Counter(r.outcome for r in results).items()])
    text = (
        f"{counted(len(results), 'test was', 'tests were')} started: {outcomes}. Each froze its prediction before its "
        "trials. A match that truly lies at the margin is confirmed at most one time in 20; that is not corrected for "
        f"the number of tests. {FILE} has the numbers."
    )
    blocks: list[Block] = [Paragraph(text), Table(_columns(results), "Every test that was started")]
    for result in results:
        blocks.append(Paragraph(words.sentence(result, len(results)), lead=words.headline(result)))
        if result.plan.cautions:
            blocks.append(Paragraph(" ".join(result.plan.cautions), "warning"))
        if result.trials:
            plots = [charts.responses_chart(result), charts.course_chart(result)]
            rows: list[Row] = [
                (72, [charts.stimuli_chart(result.plan, gallery, min(36, 400 / len(result.plan.stimuli)))]),
                (160, [*plots, Subplot(charts.outcome_chart(result), 0.8)]),
            ]
            blocks.append(saved(rows, f"Test {result.number}. {_CAPTION}", f"test-{result.number}"))
    return Section("tests", "Iso-response tests", blocks)


def tests_frame(experiment: Experiment) -> pd.DataFrame:
    """A row for each stimulus of each test."""
    import pandas as pd

    rows = []
    for result in (test.result() for test in experiment.tests):
        plan, matches = result.plan, {match.stimulus: match for match in result.results}
        test = {"test": result.number, "units": " ".join(plan.units), "test_outcome": result.outcome}
        test |= {"held_back": int(bool(plan.held_back)), "trials": result.trials, "margin": plan.margin}
        for name, role, *distances in zip(
            plan.stimuli, charts.roles_of(plan), plan.physical, plan.predicted, strict=True
        ):
            row = test | {"stimulus": name, "role": role} | dict(zip(("physical", "predicted"), distances, strict=True))
            rows.append(row | (vars(matches[name]) if name in matches else {}))
    return pd.DataFrame(rows)


def _columns(results: Sequence[IsoResult]) -> list[Column]:
    plans = [result.plan for result in results]
    confirmed = [sum(match.outcome == "confirmed" for match in result.results) for result in results]
    return [
        Column.of_numbers("Test", [result.number for result in results], ".0f"),
        Column("Cells", [words.cells_of(plan) for plan in plans]),
        Column("Reference", [plan.reference for plan in plans]),
        Column("Trials from", ["held back" if plan.held_back else f"trial {plan.first + 1:,}" for plan in plans]),
        Column.of_numbers("Trials", [result.trials for result in results], ",.0f", "Those of whole rounds."),
        Column.of_numbers("Margin", [plan.margin for plan in plans], "g", "As a share of the controls' distance."),
        Column("Matches confirmed", [f"{n} of {len(plan.matches)}" for n, plan in zip(confirmed, plans, strict=True)]),
        Column("Outcome", [r.outcome for r in results], tones=[words.TONES[r.outcome] for r in results]),
    ]
