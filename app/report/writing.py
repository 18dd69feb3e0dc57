"""Writing a report and all that goes beside it."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...acquisition.errors import InputError
from ...acquisition.files.result_folder import ResultFolder
from ...acquisition.files.saving import write_csv
from ...acquisition.progress import Progress, no_progress, part
from ...analysis import Experiment
from ...analysis.evaluation.assessment import alike_cells, completed
from ...analysis.evaluation.verdicts import judged
from ...analysis.geometry.snapshots import MOST_DIMENSIONS
from ...analysis.geometry.stability import Halves, Placed, sampled
from ...analysis.model.metric import DIMENSIONS
from ...analysis.model.saved import FILE as METRICS
from ...analysis.model.saved import SavedMetrics
from ...analysis.protocols import Comparison
from ...analysis.threads import one_thread
from ..charts.trust import trust_of
from .document import Document, Section
from .outputs import arrays, plugin_sections, settings_file
from .outputs.html import write_page
from .outputs.pdf import write_pdf
from .outputs.provenance import COPY, Provenance, write_copy
from .outputs.settings_file import ReportSettings
from .processes import Processes
from .sections import conditions, groups, iso_tests
from .sections.assembly import POPULATION, Population, SectionBuilder
from .sections.cells import Cell, CellWorker, cell_names
from .sections.facts import SIMULATED, ReportFacts
from .sections.findings import Findings
from .sections.logs import guidance_section, notes_section, write_log
from .sections.methods import methods_section

if TYPE_CHECKING:
    from ..plugin import ReportSection

OWNER = "report"
CELLS_FOR_A_HELPER = 20
"""So many cells take longer than starting another process does."""
_DOUBLING_TRIALS = 2000
"""A cell with so many trials takes about twice as long as one with few."""


def write_report(
    experiment: Experiment,
    folder: Path | str,
    progress: Progress = no_progress,
    *,
    sections: Sequence[ReportSection] = (),
    comparison: Comparison | None = None,
    sets: int = 0,
    origin: Provenance | None = None,
    jobs: int = 1,
) -> Path:
    """Write report.html, report.pdf, cells.csv, the figures, the numbers and settings.json.

    Everything in it rests on each cell's own trials, whatever the setting `borrow`.
    A failure or a cancellation leaves the folder as it was, and no file of the user's is ever replaced.

    Parameters
    ----------
    experiment : Experiment
    folder : path
    progress : Progress
        Called with the share that is done, from 0 to 1, and a line of text.
    sections : sequence of ReportSection
        Those of plugins.
    comparison : Comparison, optional
        What `compare` returned.
    sets : int
        Into how many sets all the stimuli are divided. By default the data decide, and may leave stimuli out.
    origin : Provenance, optional
        Unless it has a path, a copy of the trials is kept for the settings file to refer to.
    jobs : int
        The most processes to use; -1 is one for each core, as far as memory allows. The results do not depend on it.

    Returns
    -------
    Path
        That of report.html.
    """
    if len(experiment.trials) == len(experiment.excluded_trials):
        raise InputError("There are no trials to report on. Record some, or take back an exclusion.")
    given = experiment
    if origin is None:  # as the settings file will, and not from what a run has cached
        experiment = Experiment.of(experiment.recording(), part(progress, 0, 0), basis=experiment.basis)
    experiment, origin = experiment.alone(), origin or Provenance()
    facts, results = ReportFacts.of(experiment), ResultFolder(folder, OWNER)
    expected = ["report.html", "report.pdf", "cells.csv", METRICS, settings_file.FILE, *arrays.FILES]
    expected += [conditions.FILE] * bool(experiment.data.conditions.levels) + [iso_tests.FILE] * bool(experiment.tests)
    expected += [f"figures/cells/{name}.svg" for name in cell_names(facts).values()]
    with results.writing(expected) as draft, one_thread():
        worker = CellWorker(facts, sets, draft)
        cells, population = _worked_out(worker, jobs, part(progress, 0, 0.85))
        progress(0.85, "Drawing the population")
        contents = _sections(worker, cells, population, sections, comparison)
        placements = {cell.scores.unit: cell.placement for cell in cells if cell.placement}
        SavedMetrics.of_placements(experiment.model, placements).write(draft / METRICS)
        about = f"{facts.extent()}. Written by isoresponse on {time.strftime('%Y-%m-%d')}."
        document = Document(experiment.name, about, contents, SIMULATED * facts.simulated)
        write_pdf(document, draft / "report.pdf", part(progress, 0.87, 0.95))
        progress(0.95, "Writing the page")
        write_page(document, draft / "report.html")
        if experiment.log:
            write_log(experiment.log, draft / "log.csv")
        if origin.path is None:
            write_copy(given, draft / COPY, part(progress, 0.96, 1))
        plan, settings = asdict(comparison.plan) if comparison else None, asdict(given.settings)
        made = ReportSettings(origin.path or Path(COPY), dict(origin.choices), settings, sets, plan, origin.checksum)
        if sections:
            plugin_sections.write_sections(sections, draft / plugin_sections.FILE)
            made = replace(made, sections=Path(plugin_sections.FILE))
        made.write(draft / settings_file.FILE)
        results.stamp = origin.stamp
        progress(1, "Putting the files in place")
    return results.folder / "report.html"


def _worked_out(worker: CellWorker, jobs: int, progress: Progress) -> tuple[list[Cell], Population | None]:
    """Every cell, and the population. Their numbers go into the files as they come, and are not kept."""
    experiment, data = worker.facts.experiment, worker.model.data
    dimensions = min(data.sums.bins, MOST_DIMENSIONS) if data.settings.distance == "chi2" else DIMENSIONS

    def counting(doing: str, start: float, stop: float) -> Progress:
        count, step = len(worker.facts.units), part(progress, start, stop)
        return lambda share, _: step(share, f"{doing}: {int(share * count)} of {count}")

    with ExitStack() as stack:
        alike, count = list(alike_cells(data, data.unit_positions())), len(worker.facts.units)
        helpers = min(int(count * (1 + len(data.trials) / _DOUBLING_TRIALS) / CELLS_FOR_A_HELPER), count - 1)
        processes = Processes(worker, jobs, helpers, stack)
        parts = processes.map(CellWorker.tested, alike, counting("Scoring cells", 0, 0.3))
        found = completed(data, range(len(data.units)), dict(item for tested in parts for item in tested.items()))
        recorded = {cell: judged(found[cell], data) for cell in data.unit_positions() if found[cell].scores.trials}
        members = [cell for cell, scores in recorded.items() if scores.tuned] or list(recorded)
        batches, population, cells = worker.batches(found, members), None, list[Cell]()
        described = processes.map(CellWorker.described, batches, counting("Describing cells", 0.3, 1))
        if members:  # while any other processes go on with the cells
            population = Population.of(worker, batches, trust_of([recorded[cell] for cell in members]).level)
            numbers = arrays.numbers_of(POPULATION, POPULATION, population.snapshot)
            arrays.NumberFiles(experiment, worker.folder, f"{POPULATION}-", numbers.dimensions, stack).add(numbers)
        files = arrays.NumberFiles(experiment, worker.folder, "", dimensions, stack)
        sample, placed = sampled([data.units[cell] for cell in members]), dict[str, Placed]()
        for cell in (cell for batch in described for cell in batch):
            if cell.numbers:
                files.add(cell.numbers)
            if cell.placed and cell.scores.unit in sample:
                placed |= cell.placed
            cells.append(cell._replace(numbers=None, placed=None))
    if population:
        population = population._replace(snapshot=Halves(worker.model).checked(population.snapshot, placed))
    return cells, population


def _sections(
    worker: CellWorker,
    cells: Sequence[Cell],
    population: Population | None,
    sections: Sequence[ReportSection],
    comparison: Comparison | None,
) -> list[Section]:
    experiment, folder, scores = worker.facts.experiment, worker.folder, [cell.scores for cell in cells]
    findings = Findings(experiment, scores, [cell.tuning for cell in cells if cell.tuning])
    write_csv(findings.frame, folder / "cells.csv")
    if findings.groupings:
        write_csv(groups.groups_frame(findings.groupings), folder / groups.FILE)
    builder = SectionBuilder(worker, cells, findings)
    first = [builder.summary(), *builder.groups(), builder.population(population), builder.table()]
    if findings.effects:
        write_csv(findings.conditions, folder / conditions.FILE)
        first.insert(1, conditions.conditions_section(findings.effects, experiment.data.conditions.reference))
    if experiment.tests:
        write_csv(iso_tests.tests_frame(experiment), folder / iso_tests.FILE)
        first.insert(1, builder.tests())
    return [
        *first,
        *([builder.comparison(comparison)] if comparison else []),
        *(builder.added(section, number) for number, section in enumerate(sections, 1)),
        guidance_section(experiment, scores),
        notes_section(experiment),
        methods_section(worker.facts, worker.sets),
        builder.cell_pages(),
    ]
