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
from ...analysis import Experiment, assess, conditions_table
from ...analysis.geometry.snapshots import MOST_DIMENSIONS
from ...analysis.protocols import Comparison
from .document import Document, Section
from .outputs import arrays, plugin_sections, settings_file
from .outputs.html import write_page
from .outputs.pdf import write_pdf
from .outputs.provenance import COPY, Provenance, write_copy
from .outputs.settings_file import ReportSettings
from .sections import conditions, groups, iso_tests
from .sections.assembly import POPULATION, SectionBuilder, cell_names
from .sections.facts import SIMULATED, ReportFacts
from .sections.findings import Findings
from .sections.logs import guidance_section, notes_section, write_log
from .sections.methods import methods_section

if TYPE_CHECKING:
    from ..plugin import ReportSection

OWNER = "report"
METRICS = "metrics.npz"


def write_report(
    experiment: Experiment,
    folder: Path | str,
    progress: Progress = no_progress,
    *,
    sections: Sequence[ReportSection] = (),
    comparison: Comparison | None = None,
    sets: int = 0,
    origin: Provenance | None = None,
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

    Returns
    -------
    Path
        That of report.html.
    """
    if len(experiment.trials) == len(experiment.excluded_trials):
        raise InputError("There are no trials to report on. Record some, or take back an exclusion.")
    given = experiment
    if origin is None or experiment.settings.borrow:  # as the settings file will, and not from what a run has cached
        experiment = Experiment.of(experiment.recording(), part(progress, 0, 0), borrow=False, basis=experiment.basis)
    origin = origin or Provenance()
    facts, results = ReportFacts.of(experiment), ResultFolder(folder, OWNER)
    expected = ["report.html", "report.pdf", "cells.csv", METRICS, settings_file.FILE, *arrays.FILES]
    expected += [conditions.FILE] * bool(experiment.data.conditions.levels) + [iso_tests.FILE] * bool(experiment.tests)
    expected += [f"figures/cells/{name}.svg" for name in cell_names(facts).values()]
    with results.writing(expected) as draft, settings_file.one_thread():
        contents = _sections(facts, draft, part(progress, 0, 0.75), sections, comparison, sets)
        experiment.saved_metrics().write(draft / METRICS)
        about = f"{facts.extent()}. Written by isoresponse on {time.strftime('%Y-%m-%d')}."
        document = Document(experiment.name, about, contents, SIMULATED * facts.simulated)
        write_pdf(document, draft / "report.pdf", part(progress, 0.75, 0.93))
        progress(0.93, "Writing the page")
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


def _sections(
    facts: ReportFacts,
    folder: Path,
    progress: Progress,
    sections: Sequence[ReportSection],
    comparison: Comparison | None,
    sets: int,
) -> list[Section]:
    experiment = facts.experiment
    scores = assess(experiment, progress=part(progress, 0, 0.4))
    findings = Findings(experiment, scores, part(progress, 0.4, 0.45))
    write_csv(findings.frame, folder / "cells.csv")
    if findings.groupings:
        write_csv(groups.groups_frame(findings.groupings), folder / groups.FILE)
    progress(0.45, "Drawing the population")
    builder = SectionBuilder(facts, scores, findings, sets, folder)
    population = builder.population()
    first = [builder.summary(), *builder.groups(), builder.population_section(population), builder.table()]
    if effects := [effect for cell in findings.tunings.values() for effect in cell.conditions]:
        write_csv(conditions_table(effects), folder / conditions.FILE)
        first.insert(1, conditions.conditions_section(effects, experiment.data.conditions.reference))
    if experiment.tests:
        write_csv(iso_tests.tests_frame(experiment), folder / iso_tests.FILE)
        first.insert(1, builder.tests())
    dimensions = min(max((metric.coordinates.shape[1] for metric in experiment.metrics()), default=1), MOST_DIMENSIONS)
    with ExitStack() as stack:
        if population:
            together = arrays.Numbers(experiment, folder, f"{POPULATION}-", population.coordinates.shape[1], stack)
            together.add(POPULATION, POPULATION, population)
        pages = builder.cell_pages(arrays.Numbers(experiment, folder, "", dimensions, stack), part(progress, 0.5, 1))
    return [
        *first,
        *([builder.comparison(comparison)] if comparison else []),
        *(builder.added(section, number) for number, section in enumerate(sections, 1)),
        guidance_section(experiment, scores),
        notes_section(experiment),
        methods_section(facts, sets),
        pages,
    ]
