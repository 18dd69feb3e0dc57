"""Every method under every protocol, on the cells of one recording."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs

from ...acquisition.errors import InputError
from ...acquisition.progress import Progress, no_progress, part
from ...acquisition.recording import Recording
from ..evaluation.folds import held_together
from ..experiment import Experiment
from ..methods import configured
from ..responses.distances import SPIKE_METRICS
from ..scores import LEAST_HELD_OUT
from ..threads import one_thread
from .batches import Batch, shared_rows
from .cell_map import cell_groups, cell_map, chosen_units
from .plan import PROTOCOLS, Plan
from .results import Comparison, summary
from .scoring import Scored, score_fold
from .selectivity import selectivity
from .splits import Fold, folds_of, stimulus_groups
from .tables import BASELINES, COLUMNS, SCORES, joined, tally

_MOST_IN_BATCH = 64
_MOST_DISTANCES = 21_000_000
"""In one batch: about 170 MB, held in two forms."""

_METHODS_IN_TASK = 5
_WORTH_PROCESSES = 400
"""Fewer fits than this do not repay starting processes, so they are spread over threads."""


def compare(
    source: Experiment | Recording,
    *,
    methods: str | Sequence[str] = Plan.methods,
    protocols: str | Sequence[str] = Plan.protocols,
    distance: str | None = None,
    units: str | Sequence[str] | None = None,
    together: bool = False,
    selective: float | None = None,
    folds: int = Plan.folds,
    splits: int | None = None,
    most_pairs: int = Plan.most_pairs,
    most_rows: int = Plan.most_rows,
    group_by: str | None = None,
    label: str | None = None,
    seed: int = 0,
    thesis_features: bool = False,
    jobs: int | None = None,
    progress: Progress = no_progress,
) -> Comparison:
    """Score methods side by side on a recording's cells. Lists of names may also be one text with commas.

    Parameters
    ----------
    source : Experiment or Recording
        The trials and their stimuli.
    methods : sequence of str
        Names from `METHODS`.
    protocols : sequence of str
        What to train and test on: names from `PROTOCOLS`.
    distance : str, optional
        The distance between responses, one of `DISTANCES`; by default the experiment's.
    units : sequence of str, optional
        By default all that are not excluded.
    together : bool
        Treat the units as one population.
    selective : float, optional
        Keep only cells whose ANOVA across stimuli has a p value below this.
    folds : int
        How many folds to cross-validate on.
    splits : int, optional
        How many times to leave stimuli out: by default 20 for five or ten, and each of up to 64 for one.
    most_pairs : int
        The most pairs of stimuli that a method learns from.
    most_rows : int
        More played stimuli, or segments, than this are subsampled.
    group_by : str, optional
        The parameter that groups the stimuli, in place of their `group` column.
    label : str, optional
        The unit label that groups the cells; by default one called area, region or group.
    seed : int
        Fixes all that is drawn at random.
    thesis_features : bool
        Give the thesis's methods only the thesis's features. By default every method has every feature set.
    jobs : int, optional
        Processes, as joblib counts them: -1 is every core, and None follows `joblib.parallel_config`. The result does
        not depend on it.
    progress : callable
        Called with the share done, from 0 to 1, and a text. It cancels the work by raising.

    Returns
    -------
    Comparison
        The tables of scores, with notes on what was subsampled or left empty.
    """
    plan = Plan(**{name: value for name, value in locals().items() if name not in ("source", "jobs", "progress")})
    if isinstance(source, Recording):
        source, progress = Experiment.of(source, progress=part(progress, 0, 0.05)), part(progress, 0.05, 1)
    if not source.trials:
        raise InputError("There are no trials to compare the methods on yet.")
    plan = replace(plan, distance=plan.distance or source.settings.distance, units=chosen_units(source, plan.units))
    return _Run(source, plan, jobs).all(progress)


def _features_note(names: list[str], plan: Plan) -> str:
    if plan.thesis_features:
        return f"Features: the thesis's ({names[0]}), except that mahalanobis has all, so the comparison is unequal."
    return f"Features: the same for every method ({', '.join(names)})."


class _Run:
    """The state of one comparison while its batches are worked through."""

    def __init__(self, experiment: Experiment, plan: Plan, jobs: int | None) -> None:
        self.experiment, self.plan, self.jobs = experiment, plan, jobs
        self.distance = plan.distance or ""
        self.label, self.cell_groups = cell_groups(experiment, plan.label)
        stimuli = experiment.stimuli
        self.groups = (
            stimulus_groups(stimuli, plan.group_by) if "groups" in plan.protocols else np.full(len(stimuli), "")
        )
        shared = {"distance": self.distance, "most_pairs": plan.most_pairs, "seed": plan.seed}
        self.methods = {name: configured(name, **shared) for name in (*plan.methods, *BASELINES)}
        self.parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
        self.notes = [_features_note(list(experiment.design.feature_sets), plan)]
        self.together, played = experiment.rows.stimulus.copy(), experiment.data.sums.repeats.any(1)
        """(row,) what is held out together: a stimulus or, of a few long ones, a block of time."""
        self.together[played] = held_together(stimulus := self.together[played])
        if (blocks := len(np.unique(self.together[played]))) > len(np.unique(stimulus)):
            self.notes.append(f"The stimuli are few and long, so {blocks} blocks of time were held out in their place.")
        self.flat: set[str] = set()
        self.subsampled: set[str] = set()

    def all(self, progress: Progress) -> Comparison:
        plan, tables = self.plan, {}
        units = list(plan.units or ())
        if plan.selective is not None:
            tables["selectivity"] = self._screen(units, plan.selective)
            units = tables["selectivity"].loc[tables["selectivity"]["kept"], "unit"].tolist()
        name = "+".join(units) if len(units) <= 3 else f"{len(units)} cells"
        cells = {name: units} if plan.together and units else {unit: [unit] for unit in units}
        done = 0
        for rows, names in self._batches(cells, progress):
            step = part(progress, 0.95 * done / len(cells), 0.95 * (done + len(names)) / len(cells))
            self._score(rows, {cell: cells[cell] for cell in names}, step)
            done += len(names)
        tables |= {table: joined(table, self.parts[table], plan.methods) for table in COLUMNS}
        methods = self._completed(tables.pop("methods"), list(cells))
        if len(units) >= 3 and not plan.together:
            found = cell_map(self.experiment, units, self.label, part(progress, 0.95, 1))
            tables |= {"map": found.table(), "areas": found.comparison}
        tables = {"methods": methods, "summary": summary(methods, self.cell_groups)} | {
            table: rows for table, rows in tables.items() if len(rows)
        }
        trials = len(self.experiment.trials) - len(self.experiment.excluded_trials)
        return Comparison(
            self.experiment.name, trials, plan, tables, dict(self.cell_groups), tuple(dict.fromkeys(self.notes))
        )

    def _screen(self, units: Sequence[str], level: float) -> pd.DataFrame:
        tests = np.array([selectivity(self.experiment.responses(unit)) for unit in units])
        kept, untested = tests[:, 1] < level, int(np.isnan(tests[:, 1]).sum())
        if untested == len(units):
            raise InputError("The selectivity screen needs repeated trials, and these cells have none. Turn it off.")
        self.notes.append(
            f"The selectivity screen (ANOVA, p < {level:g}) dropped {(~kept).sum()} of {len(units)} cells"
            + (f", {untested} of them for having no repeats." if untested else ".")
        )
        return pd.DataFrame({"unit": units, "f": tests[:, 0], "p_value": tests[:, 1], "kept": kept})

    def _batches(self, cells: dict[str, list[str]], progress: Progress) -> list[tuple[np.ndarray, list[str]]]:
        """The rows and the cells of each batch. Cells that saw the same rows share the work on the stimuli."""
        priority = np.random.default_rng(self.plan.seed).permutation(len(self.experiment.rows))
        alike: dict[bytes, tuple[np.ndarray, list[str]]] = {}
        most = 0
        for name, units in cells.items():
            progress(0, "Collecting responses")
            members = [self.experiment.responses(unit) for unit in units]
            rows, played = shared_rows(members, priority, self.plan.most_rows)
            alike.setdefault(rows.tobytes(), (rows, []))[1].append(name)
            most = max(most, played if played > len(rows) else 0)
            if self.distance == "cohen" and any(len(member.row) == len(member.rows) > 0 for member in members):
                self.notes.append(
                    "With no repeats, Cohen's d is the difference of means over the spread among stimuli."
                )
        if most:
            size = max(len(rows) for rows, _ in alike.values())
            self.notes.append(f"Subsampled: {size:,} of {most:,} played {self._rows_word} were used.")
        found = []
        for rows, names in alike.values():
            count = -(-len(names) // min(_MOST_IN_BATCH, _MOST_DISTANCES // max(len(rows), 1) ** 2))
            found += [(rows, names[first::count]) for first in range(count)]
        return found

    def _score(self, rows: np.ndarray, cells: dict[str, list[str]], progress: Progress) -> None:
        experiment, plan = self.experiment, self.plan
        stimulus, together = experiment.rows.stimulus[rows], self.together[rows]
        folds = [
            f
            for protocol in plan.protocols
            for f in folds_of(protocol, together, self.groups[stimulus], plan, self.notes)
        ]
        if not folds:
            return
        small = len(cells) * len(folds) * len(self.methods) < _WORTH_PROCESSES and self.jobs is not None
        spread = partial(Parallel, self.jobs, return_as="generator", backend="threading" if small else None)
        measuring = 0.3 if self.distance in SPIKE_METRICS else 0.05
        responses = ([experiment.responses(unit) for unit in units] for units in cells.values())
        tasks = (delayed(Batch.measured)(members, rows, self.distance) for members in responses)
        measured = {}
        with spread() if self.distance == "victor-purpura" else Parallel(1, return_as="generator") as parallel:
            for done, (name, cell) in enumerate(zip(cells, parallel(tasks), strict=True)):
                progress(measuring * done / len(cells), "Measuring response distances")
                if cell and cell.distances.max() > 0:
                    measured[name] = cell
                else:
                    self.flat.add(name)
        if not measured:
            return
        names, batch = list(measured), Batch.joined(list(measured.values()))
        measured.clear()
        scored = self._fit(rows, batch, folds, spread(), part(progress, measuring, 1))
        self.subsampled |= {result.method for result in scored if result.subsampled}
        ids = np.array(experiment.rows.ids, object)[rows], np.array(experiment.stimuli.ids, object)[stimulus]
        for table, parts in tally(scored, names, *ids).items():
            self.parts[table] += parts

    def _fit(
        self, rows: np.ndarray, batch: Batch, folds: list[Fold], parallel: Parallel, progress: Progress
    ) -> list[Scored]:
        x, stimulus, seed = self.experiment.design[rows], self.together[rows], self.plan.seed
        found: list[Scored] = []
        thesis = self.plan.thesis_features
        if parallel.n_jobs == 1:
            for done, fold in enumerate(folds):

                def step(share: float, method: str, done: int = done, fold: Fold = fold) -> None:
                    progress((done + share) / len(folds), f"{PROTOCOLS[fold.protocol]}: {method}")

                found += score_fold(self.methods, x, stimulus, batch, fold, seed, thesis, step)
            return found
        named = list(self.methods.items())
        size = _METHODS_IN_TASK if 2 * effective_n_jobs(parallel.n_jobs) > len(folds) + 1 else len(named)
        shares = [dict(named[first : first + size]) for first in range(0, len(named), size)]
        tasks = [
            delayed(score_fold)(methods, x, stimulus, batch, fold, seed, thesis) for fold in folds for methods in shares
        ]
        progress(0, PROTOCOLS[folds[0].protocol])
        with one_thread(), parallel:
            for done, scored in enumerate(parallel(tasks), 1):
                found += scored or []
                progress(done / len(tasks), PROTOCOLS[found[-1].fold.protocol])
        return found

    def _completed(self, scored: pd.DataFrame, cells: list[str]) -> pd.DataFrame:
        """The table of methods with a row for every cell, in order, and the reason for whatever is empty."""
        keys = ["protocol", "unit", "method"]
        every = pd.MultiIndex.from_product([self.plan.protocols, cells, self.plan.methods], names=keys)
        table: Any = (
            scored.astype(dict.fromkeys(SCORES, float))
            .set_index(keys)
            .reindex(every)
            .reset_index()[list(COLUMNS["methods"])]
        )
        reasons = {
            "its responses do not differ between stimuli": table["unit"].isin(self.flat),
            "too few played stimuli": table["row_score"].isna(),
            f"a pair score needs {LEAST_HELD_OUT} held-out stimuli": table["pair_score"].isna(),
        }
        table["reason"] = np.select(list(reasons.values()), list(reasons), "")
        table["features"] = table["method"].map(self.plan.features_of)
        table["feature_set"] = table.pop("feature_set").fillna("")
        for (protocol, reason), units in table[table["reason"] != ""].groupby(["protocol", "reason"])["unit"]:
            self.notes.append(f"{PROTOCOLS[protocol]}: empty for {units.nunique()} of {len(cells)} cells: {reason}.")
        if self.subsampled:
            names = ", ".join(name for name in self.plan.methods if name in self.subsampled)
            self.notes.append(
                f"Subsampled: {names} learned from {self.plan.most_pairs:,} of the pairs of {self._rows_word}."
            )
        return table

    @property
    def _rows_word(self) -> str:
        return "segments" if self.experiment.rows.segmented else "stimuli"
