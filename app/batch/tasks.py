"""What is done to one recording. A task is plain data, so that it can be sent to another process or computer."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from ...acquisition import Choices, InputError, load
from ...acquisition.files.result_folder import ResultFolder
from ...acquisition.importing.idle_choices import sparing
from ...acquisition.journal import is_journal
from ...acquisition.loading import choices_for
from ...acquisition.progress import Progress, no_progress, part
from ...analysis import Experiment, Settings
from ...analysis.protocols import Comparison, Plan
from ...analysis.stimulus_check import stimulus_remarks
from ...analysis.threads import one_thread
from ..report.outputs.provenance import Provenance, checksum_of
from ..report.outputs.settings_file import ReportSettings, absolute_choices

_STORED, _STORED_VERSION = "methods.json", 1


@dataclass(frozen=True)
class Outcome:
    """How a task went."""

    resumed: bool = False
    """The folder held the results of these very data and options, so nothing was done."""
    simulated: bool = False
    remarks: tuple[str, ...] = ()
    error: str = ""
    """Why it failed, if it did."""


@dataclass(frozen=True)
class Task:
    """`choices` are the keywords of `load`, and `settings` those of `Experiment.of`."""

    choices: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    plan: Plan | None = None
    """How to compare the methods."""

    owner: ClassVar[str]
    table: ClassVar[str]
    """The file that a summary across recordings is made from."""

    def run(
        self, path: Path, folder: Path, progress: Progress = no_progress, jobs: int | None = 1, resume: bool = False
    ) -> Outcome:
        """Read a recording or a report's settings file, and write the results. `jobs` is as joblib counts them."""
        recipe = self._recipe(path)
        recording = sparing(
            lambda choices: load(recipe.recording, progress=part(progress, 0, 0.03), **choices.given()),
            Choices.of(recipe.choices),
            typed=self.choices,
        )
        if recipe.checksum not in ("", checksum := checksum_of(recording)):
            changed = "The recording has changed since its settings file was written, so the numbers may differ."
            recording = replace(recording, remarks=(*recording.remarks, changed))
        recipe, results = replace(recipe, checksum=checksum), ResultFolder(folder, self.owner)
        self._check_not_anothers(results, recipe)
        if resume and results.finished() == self._stamp(recipe, folder) and results.untouched(self.table):
            return Outcome(resumed=True, simulated=recording.simulated)
        with one_thread():
            experiment = Experiment.of(recording, part(progress, 0.03, 0.08), **recipe.settings)
            self._write(experiment, recipe, folder, part(progress, 0.08, 1), jobs)
        remarks = filter(None, (*experiment.remarks, experiment.data.conditions.how_to_pool()))
        return Outcome(simulated=recording.simulated, remarks=tuple(remarks))

    @staticmethod
    def recording_of(path: Path) -> Path:
        """The recording itself, also where `path` is a report's settings file."""
        with suppress(InputError):
            path = ReportSettings.read(path).recording if path.suffix.lower() == ".json" else path
        return path.resolve()

    def _check_not_anothers(self, results: ResultFolder, recipe: ReportSettings) -> None:
        """Results are replaced only by those of the same recording, wherever it now lies, or of their copy of it."""
        recording, made_of = recipe.recording.resolve(), recorded_in(results)
        same = made_of is None or recording == made_of[0] or recipe.checksum == made_of[1]
        if made_of and not same and recording.parent != results.folder.resolve():
            raise InputError(
                f"{results.folder} holds the results of another recording, {made_of[0]}. Nothing was overwritten. "
                "Give both recordings, choose another folder, or delete the old results."
            )

    def _recipe(self, path: Path) -> ReportSettings:
        """Options that were given override those of a settings file."""
        recipe = ReportSettings.read(path) if path.suffix.lower() == ".json" else ReportSettings(path)
        stored = dict(recipe.settings)
        if "segment" in self.settings or "window" in self.settings:
            stored |= dict.fromkeys(("window", "bin_width") if "segment" in self.settings else ("bin_width",))
        return replace(
            recipe,
            recording=recipe.recording.absolute(),
            choices=absolute_choices(choices_for(recipe.recording, recipe.choices | self.choices).given()),
            settings=stored | self.settings,
            comparison=asdict(self.plan) if self.plan else recipe.comparison,
        )

    def _stamp(self, recipe: ReportSettings, folder: Path) -> str:
        """It differs if the data, the options or the program do."""
        return json.dumps([version("isoresponse"), asdict(recipe)], default=str, sort_keys=True)

    def _write(
        self, experiment: Experiment, recipe: ReportSettings, folder: Path, progress: Progress, jobs: int | None
    ) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class Analysing(Task):
    """Writes the report. It shows a comparison if there is a `plan`, or if the folder holds one of the same data."""

    sets: int | None = None
    tested: tuple[tuple[str, ...], ...] = ()
    """The cells or groups for which an iso-response test is made on held-back repeats."""

    owner: ClassVar[str] = "report"
    table: ClassVar[str] = "cells.csv"

    def _recipe(self, path: Path) -> ReportSettings:
        recipe = super()._recipe(path)
        return replace(recipe, sets=recipe.sets if self.sets is None else self.sets)

    def _stamp(self, recipe: ReportSettings, folder: Path) -> str:
        compared = ResultFolder(folder, Comparing.owner).finished()
        return super()._stamp(recipe, folder) + str(compared) + str(self.tested or "")

    def _write(
        self, experiment: Experiment, recipe: ReportSettings, folder: Path, progress: Progress, jobs: int | None
    ) -> None:
        from ..report import write_report
        from ..report.outputs.plugin_sections import read_sections

        experiment.remarks += tuple(stimulus_remarks(experiment.stimuli))
        sections = read_sections(recipe.sections) if recipe.sections else ()
        if recipe.comparison is None:
            comparison = _stored_comparison(folder, experiment, recipe)
        else:
            from ...analysis.protocols import compare

            comparison = compare(experiment, jobs=jobs, progress=part(progress, 0, 0.7), **recipe.comparison)
            progress = part(progress, 0.7, 1)
        origin = Provenance(recipe.recording.resolve(), recipe.choices, recipe.checksum)
        for units in self.tested:
            experiment.start_test(units, held_back=True)
        if self.tested or (recipe.recording.is_file() and is_journal(recipe.recording)):  # it may grow, or be revised
            origin = Provenance()
        origin = replace(origin, stamp=self._stamp(recipe, folder))
        write_report(
            experiment,
            folder,
            progress,
            sections=sections,
            comparison=comparison,
            sets=recipe.sets,
            origin=origin,
            jobs=jobs or 1,
        )


@dataclass(frozen=True)
class Comparing(Task):
    """Writes methods.csv, with the other tables and the figures."""

    owner: ClassVar[str] = Comparison.OWNER
    table: ClassVar[str] = "methods.csv"

    def _write(
        self, experiment: Experiment, recipe: ReportSettings, folder: Path, progress: Progress, jobs: int | None
    ) -> None:
        from ...analysis.protocols import compare
        from ..charts.comparison import draft_comparison

        results = ResultFolder(folder, self.owner)
        results.stamp = self._stamp(recipe, folder)
        with results.writing([self.table, "methods-summary.csv", _STORED]) as draft:
            comparison = compare(experiment, jobs=jobs, progress=part(progress, 0, 0.95), **recipe.comparison or {})
            draft_comparison(comparison, draft, part(progress, 0.95, 1))
            tables = {name: table.to_dict("list") for name, table in comparison.tables.items()}
            fields = vars(comparison) | {"plan": asdict(comparison.plan), "tables": tables}
            stored = {"version": _STORED_VERSION, "of": _data_of(experiment, recipe), "comparison": fields}
            (draft / _STORED).write_text(json.dumps(stored), "utf-8")


def recorded_in(results: ResultFolder) -> tuple[Path, str] | None:
    """The recording that a task's results are of, and its checksum. None if a task wrote none there."""
    try:
        _, recipe = json.JSONDecoder().raw_decode(results.last_stamp())[0]
        return Path(recipe["recording"]).resolve(), recipe["checksum"]
    except (TypeError, ValueError, KeyError):
        return None


def read_comparison(folder: Path) -> tuple[Comparison, str] | None:
    """The one that `Comparing` wrote in a folder, if it is intact, and what it was made of."""
    if not ResultFolder(folder, Comparing.owner).untouched(_STORED):
        return None
    if (stored := json.loads((folder / _STORED).read_bytes()))["version"] > _STORED_VERSION:
        return None
    fields = stored["comparison"]
    tables = {name: pd.DataFrame(columns) for name, columns in fields["tables"].items()}
    plan = Plan(**{"thesis_features": True} | fields["plan"])  # so were all comparisons that do not say
    for name in ("methods", "summary"):
        tables[name]["features"] = tables[name]["method"].map(plan.features_of)
    made: dict[str, Any] = {"plan": plan, "tables": tables, "notes": tuple(fields["notes"])}
    return Comparison(**fields | made), stored["of"]


def _stored_comparison(folder: Path, experiment: Experiment, recipe: ReportSettings) -> Comparison | None:
    found = read_comparison(folder)
    if found and not _is_made_of(found[1], experiment, recipe):
        experiment.remarks += ("The comparison in this folder is of other data or settings, so it is left out.",)
        return None
    return found[0] if found else None


def _is_made_of(stored: str, experiment: Experiment, recipe: ReportSettings) -> bool:
    """Settings that did not exist when it was stored count as their defaults."""
    checksum, settings = json.loads(stored)
    return json.dumps([checksum, asdict(Settings()) | settings]) == _data_of(experiment, recipe)


def _data_of(experiment: Experiment, recipe: ReportSettings) -> str:
    return json.dumps([recipe.checksum, asdict(experiment.settings)])
