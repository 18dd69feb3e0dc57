"""What the cells do: the report's first page, the comparison of groups, and the table that cells.csv holds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy

from ....acquisition.quantities import rounded
from ....analysis import Experiment, conditions_table
from ....analysis.snapshot import CellScores
from ....analysis.tuning.groups import clusters_of, population_gain
from ....analysis.tuning.indices import Bounded
from ....analysis.tuning.sentences import frequency_text
from ....analysis.tuning.summary import CellTuning
from ...charts.cell.overview import TILE, Grid, leading_view, overview_chart, strength
from ...charts.drawing import Row
from ...charts.drawing.axes import WIDTH
from ...charts.drawing.marks import POINTS_PER_PIXEL
from ...charts.stimuli import Gallery
from ...wording import counted, listed
from ..document import Block, Paragraph, Section
from .groups import Grouping, dividing, estimate_text, with_gains
from .scores import cells_frame, median_of, score_text

Saved = Callable[[Sequence[Row], str, str], Block]
"""Makes a figure from rows of charts, a caption and a file's name."""

_MOST_TILES = 56
_MOST_QUOTED = 3
_CLUSTERS = "clusters of cells that lie at one site or share their trial-to-trial noise"


class Findings:
    """Of one experiment, from the scores of all its units."""

    def __init__(self, experiment: Experiment, scores: Sequence[CellScores], tunings: Sequence[CellTuning]) -> None:
        self._experiment, self._scores = experiment, scores
        self.tunings = {cell.unit: cell for cell in tunings}
        self.effects = [effect for cell in tunings for effect in cell.conditions]
        self.conditions = conditions_table(self.effects)
        """conditions.csv."""
        self._cells = sorted((cell for cell in scores if cell.unit in self.tunings), key=strength, reverse=True)
        self._tuned = [self.tunings[cell.unit] for cell in self._cells if cell.tuned]
        self._gallery = Gallery(experiment.stimuli, experiment.rows, experiment.settings.segment)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """cells.csv."""
        experiment, described = self._experiment, [self.tunings.get(cell.unit) for cell in self._scores]
        table = cells_frame(experiment, self._scores)
        cluster = dict(zip(experiment.units, clusters_of(experiment.data, experiment.unit_labels), strict=True))
        more = pd.DataFrame([cell.columns() if cell else {} for cell in described], index=table.index)
        more["cluster"] = [cluster[cell.unit] for cell in self._scores]
        more["sentence"] = [cell.sentence if cell else "" for cell in described]
        table = table.rename(columns={name: f"{name} (label)" for name in more if name in experiment.unit_labels})
        for name in more.columns.intersection(table.columns):
            table[name] = more[name].fillna(table[name])
        for name in more.columns.difference(table.columns, sort=False):
            stem = name.removesuffix("_low").removesuffix("_high")
            after = f"{stem}_low" if name.endswith("_high") else stem
            place = [*table].index(after) + 1 if after in table else [*table].index("notes")
            table.insert(place, name, more[name])
        return table

    @cached_property
    def groupings(self) -> list[Grouping]:
        """For each label that divides the cells, such as the area or the day."""
        cells = with_gains(self.frame[self.frame["unit"].isin(list(self.tunings))], self.conditions, ["unit"])
        labels = [f"{name} (label)" if f"{name} (label)" in cells else name for name in self._experiment.unit_labels]
        clusters, quantities = list(cells["cluster"]), self._gallery.quantities
        return [Grouping.of(cells, label, clusters, _CLUSTERS, quantities) for label in dividing(cells, labels)]

    def blocks(self, saved: Saved) -> list[Block]:
        """The findings in a few sentences, over the overview of the cells."""
        verdicts, tuned = Counter(cell.verdict for cell in self._cells), self._tuned
        lead = f"{len(tuned):,} of {counted(len(self._cells), 'cell')} {'is' if len(tuned) == 1 else 'are'} tuned"
        rest = {"no better than chance": "not tuned", "too little data": "with too little data to tell"}
        text = "A tuned cell tells the stimuli apart, beyond what noise, drift and their order explain."
        if others := [f"{verdicts[verdict]:,} {words}" for verdict, words in rest.items() if verdicts[verdict]]:
            text += f" That leaves {listed(others)}."
        blocks: list[Block] = [Paragraph(" ".join([text, *self._prediction()]), lead=lead)]
        if (conditions := self._experiment.data.conditions).levels:
            if self._conditions_matter():
                blocks.append(Paragraph(f"The model and the scores use only {conditions.modelled()}."))
            else:
                blocks.append(Paragraph(conditions.how_to_pool(), "warning"))
        found = [
            f"By {grouping.label}: {' '.join(sentences[:_MOST_QUOTED])}"
            for grouping in self.groupings
            if (sentences := grouping.findings())
        ]
        blocks += [Paragraph(" ".join(part)) for part in (self._preferences(), self._conditions(), found) if part]
        if quoted := tuned[:_MOST_QUOTED]:
            lines = "\n".join(f"{cell.unit}: {cell.sentence}" for cell in quoted)
            blocks.append(Paragraph(lines, lead="The best cells" if len(quoted) > 1 else "The tuned cell"))
        return blocks + ([self._overview(saved)] if self._cells else [])

    def groups_section(self, saved: Saved) -> list[Section]:
        """None, if no label divides the cells."""
        caution = "One recording describes these cells. To compare areas or days in general, analyse several together."
        blocks: list[Block] = [Paragraph(caution, "muted")]
        for number, grouping in enumerate(self.groupings, 1):
            blocks += grouping.blocks(lambda rows, caption, number=number: saved(rows, caption, f"groups-{number}"))
        return [Section("groups", "Groups of cells compared", blocks)] if self.groupings else []

    def _conditions_matter(self) -> bool:
        """Whether each changed the gains of far more cells than chance would, so that none should be pooled."""
        table: Any = self.conditions.dropna(subset="gain_low")
        changed = ((table["gain_low"] > 1) | (table["gain_high"] < 1)) & ~table["confounded"].astype(bool)
        counts = changed.groupby(table["condition"]).agg(["sum", "size"])
        clear = scipy.special.bdtrc(counts["sum"] - 1, counts["size"].to_numpy(), 0.05) < 0.01
        return np.count_nonzero(clear) == len(self._experiment.data.conditions.levels)

    def _prediction(self) -> list[str]:
        tuned = [cell for cell in self._cells if cell.tuned]
        sentences = []
        if (typical := median_of(tuned, "response_r")) is not None:
            ceiling = median_of(tuned, "response_ceiling")
            allowed = "" if ceiling is None else f", where the noise allows {score_text('response_ceiling', ceiling)}"
            sentences.append(
                f"Tuned cells' responses to held-out stimuli are predicted at a median r of {typical:z.2f}{allowed}."
            )
        if done := sum(cell.verdict == "done" for cell in tuned):
            sentences.append(f"For {done:,} of them, more trials would teach little.")
        return sentences

    def _preferences(self) -> list[str]:
        sentences = []
        for name, quantity in self._gallery.quantities.items():
            tunings = [t for cell in self._tuned for t in cell.parameters if t.quantity.parameter.name == name]
            kinds = Counter(tuning.kind for tuning in tunings)
            if not (counts := [f"{kinds[kind]:,} {kind}" for kind in ("sensitive", "invariant") if kinds[kind]]):
                continue
            spreads = [_spread("widths", [tuning.width for tuning in tunings], quantity.width_text)]
            if quantity.intensity:
                spreads = [_spread("thresholds", [tuning.threshold for tuning in tunings], quantity.text)]
            elif quantity.parameter.scale != "circular":
                peaks = [tuning.best for tuning in tunings if not tuning.trough]
                spreads.insert(0, _spread("best values", peaks, quantity.text))
                spreads.append(_spread("dips", [tuning.trough for tuning in tunings], quantity.text))
            sentences.append(f"{quantity.title.split(' (')[0]}: {'; '.join(filter(None, [listed(counts), *spreads]))}.")
        if fields := [cell.receptive_field for cell in self._tuned if cell.receptive_field]:
            peaks = [Bounded(hz) for field in fields if (hz := field.centre().get("field_hz"))]
            spread = _spread("; peaks", peaks, frequency_text)
            sentences.append(f"A linear receptive field predicts {counted(len(fields), 'cell')}{spread}.")
        if spread := _spread("Sparseness", [cell.sparseness for cell in self._tuned], rounded):
            sentences.append(f"{spread}.")
        return sentences

    def _conditions(self) -> list[str]:
        data, sentences = self._experiment.data, []
        units = [cell.unit for cell in self._tuned] or list(self.tunings)
        for name, levels in data.conditions.levels.items():
            for level in levels[1:]:
                if gain := population_gain(data, units, data.under({name: level}), data.under()):
                    doubt = "" if np.isfinite(gain.low) else "; it changed too seldom to be told from drift"
                    among = counted(len(units), "tuned cell" if self._tuned else "cell")
                    sentences.append(
                        f"With {name} {level}, the mean gain of {among} is {estimate_text(gain, np.exp)}{doubt}."
                    )
        return sentences

    def _overview(self, saved: Saved) -> Block:
        units, gallery = [cell.unit for cell in self._cells[:_MOST_TILES]], self._gallery
        view, grid = (
            leading_view(self._tuned or list(self.tunings.values()), gallery.has_pictures),
            Grid((WIDTH - 6) / POINTS_PER_PIXEL),
        )
        chart = overview_chart(units, self.tunings, view, gallery, grid)
        caption = "Every cell" if len(units) == len(self._cells) else f"{len(units)} of {len(self._cells):,} cells"
        caption += ", the best first. "
        if quantity := gallery.quantities.get(view):
            parameter = quantity.parameter
            span = (
                listed(parameter.levels[:8])
                if parameter.levels
                else f"{quantity.text(parameter.low)} to {quantity.text(parameter.high)}"
            )
            caption += f"Curves run over {quantity.name} ({span}), each to its own peak; dots are measured means."
        elif gallery.has_pictures:
            caption += "A tuned cell has its receptive field, where one predicts it, and its best stimuli."
        return saved([(grid.lines(len(units)) * TILE[1] * POINTS_PER_PIXEL + 6, [chart])], caption, "tuning")


def _spread(name: str, values: Sequence[object], text: Callable[[float], str]) -> str:
    """The median and the range of the values that are numbers, and how many they are if that is not all."""
    if not (numbers := [value.value for value in values if isinstance(value, Bounded)]):
        return ""
    among = f" ({counted(len(numbers), 'cell')})" if len(numbers) < len(values) else ""
    if len(numbers) == 1:
        return f"{name.removesuffix('s') if name.islower() else name} {text(numbers[0])}{among}"
    low, middle, high = map(text, np.quantile(numbers, (0, 0.5, 1)).tolist())
    return f"{name} from {low} to {high}, median {middle}{among}"
