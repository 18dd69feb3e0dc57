"""The figures of a cell and of the population, from the same charts as the window's panels."""

from __future__ import annotations

from dataclasses import replace

from ....acquisition.errors import InputError
from ....acquisition.trials import Span
from ....analysis import Experiment
from ....analysis.snapshot import CellScores, CellSnapshot
from ....analysis.tuning.stimuli import held_out_embedding
from ....analysis.tuning.summary import CellTuning
from ...charts import Chart, Rule
from ...charts.cell.tuning import cell_charts
from ...charts.colouring import colouring, ringed
from ...charts.contours import Parameter, contour_chart, varied_parameters
from ...charts.directions import direction_chart, effects_chart
from ...charts.distances import distance_charts, distance_rows
from ...charts.drawing import Row, Subplot
from ...charts.embeddings import EMBEDDINGS, embedding_chart, embedding_key
from ...charts.response_map import response_map_chart
from ...charts.responses import ResponseCharts, response_title, sets_chart, window_marks
from ...charts.sets import checks_chart, gallery_chart
from ...charts.stimuli import Gallery
from ...charts.trust import Level, curve_chart
from ...live.steering import last_level

_DOUBTS: dict[Level, str] = {"shown": "", "unproven": " (may be noise)", "chance": " (no better than chance)"}
_MOST_AXES = 4
_MOST_CONTOUR_PARAMETERS = 8
_NOISE = "The cell does not tell the stimuli apart, so its sets and axes would show only noise and are not drawn."


class Figures:
    """Makes rows of charts from the snapshots of one experiment."""

    def __init__(self, experiment: Experiment) -> None:
        self._stimuli, self._window = experiment.stimuli, experiment.settings.window
        self._experiment = experiment
        self._gallery = Gallery(experiment.stimuli, experiment.rows, experiment.settings.segment)
        names = varied_parameters(experiment.stimuli)[:_MOST_CONTOUR_PARAMETERS]
        self._parameters = {name: Parameter.of(name, experiment.stimuli, experiment.rows) for name in names}

    def cell(
        self, snapshot: CellSnapshot, scores: CellScores, level: Level, tuning: CellTuning | None = None
    ) -> list[Row]:
        """Tuning, responses and learning curve, the three embeddings, the iso-response sets, and the axes."""
        names = self._leading_parameters(snapshot)
        responses = ResponseCharts(snapshot.raster, self._stimuli, f"parameter {names[0]}" if names else "stimulus")
        if snapshot.raster.span_s is None:
            first = [Subplot(responses.tuning(), 2.05)]
        else:
            marks = window_marks(snapshot.rows, self._window)
            first = [Subplot(responses.raster(marks), 1.2), Subplot(replace(responses.psth(marks), legend=False), 0.8)]
        rows: list[Row] = [(125, [*first, curve_chart([scores])]), (140, self._embeddings(snapshot, level))]
        response = response_title(snapshot.raster.span_s is not None)
        charts = (
            cell_charts(tuning, self._gallery, response, (215, 215))[:_MOST_AXES] if tuning and tuning.tuned else []
        )
        if not charts:
            return [*rows, *self._metric(snapshot, level)]
        if len(charts) > 2:
            return [(125, charts), *rows, *self._metric(snapshot, level)]
        return [(135, [*charts, *self._axes(snapshot, _MOST_AXES - len(charts))]), *rows, self._sets(snapshot, level)]

    def held_out(self, snapshot: CellSnapshot) -> list[Row]:
        """The three embeddings by measured response, with the learned one fitted without some stimuli, if it can be."""
        try:
            found = held_out_embedding(self._experiment, snapshot.units, snapshot.embeddings["learned"])
        except InputError:
            return []
        snapshot = replace(snapshot, embeddings={**snapshot.embeddings, "learned": found.embedding})
        colours = colouring("halves", snapshot, self._stimuli, {})
        charts = [embedding_chart(snapshot, kind, snapshot.partitions["high-low"], "unproven") for kind in EMBEDDINGS]
        return [(165, [ringed(colours.applied(chart), found.rows) for chart in charts])]

    def population(self, snapshot: CellSnapshot, level: Level) -> list[Row]:
        """As a cell's, with measured against learned distances in place of the responses."""
        rows: list[Row] = [(165, self._embeddings(snapshot, level)), *self._metric(snapshot, level)]
        if len(played := distance_rows(snapshot, snapshot.partitions["sets"])) > 2 and level != "chance":
            rows.append((140, distance_charts(snapshot, played)))
        return rows

    def overview(self, snapshot: CellSnapshot, level: Level, proposed: Span | None) -> list[Row]:
        """The population's learned embedding with the stimuli in their places, beside its mean response."""
        thumbnail = self._gallery.thumbnail if self._gallery.has_pictures and level != "chance" else None
        learned = embedding_chart(snapshot, "learned", snapshot.partitions["high-low"], level, thumbnail)
        learned = _keyed(learned, snapshot, "high-low", level)
        learned = replace(learned, title=learned.title.replace("Learned", "The population's metric") + _DOUBTS[level])
        responses = ResponseCharts(snapshot.raster, self._stimuli, "response", cells=len(snapshot.units))
        if snapshot.raster.span_s is None:
            return [(215, [learned, responses.tuning()])]
        psth, used = responses.psth(), window_marks(snapshot.rows, self._window)
        used = [replace(mark, name=mark.name and "window used") for mark in used]
        edges = [Rule(edge, name="window proposed", colour="high") for edge in proposed or ()]
        psth = replace(psth, title="Mean response of these cells", layers=[*used, *psth.layers, *edges])
        if proposed and psth.x_range:
            psth = replace(psth, x_range=(psth.x_range[0], max(psth.x_range[1], proposed[1] * 1.02)))
        return [(215, [learned, psth])]

    def _embeddings(self, snapshot: CellSnapshot, level: Level) -> list[Chart]:
        charts = [embedding_chart(snapshot, kind, snapshot.partitions["high-low"], level) for kind in EMBEDDINGS]
        charts[-1] = replace(charts[-1], title=charts[-1].title + _DOUBTS[level])
        return [_keyed(chart, snapshot, "high-low", level) for chart in charts]

    def _metric(self, snapshot: CellSnapshot, level: Level) -> list[Row]:
        if level == "chance":
            return [(45, [Chart(title="Sets and axes", message=_NOISE)])]
        axes = self._axes(snapshot, _MOST_AXES)
        return [self._sets(snapshot, level), (118, [*axes, *[Chart()] * (3 - len(axes))])]

    def _sets(self, snapshot: CellSnapshot, level: Level) -> Row:
        partition = snapshot.partitions["sets"]
        sets = _keyed(embedding_chart(snapshot, "learned", partition, level), snapshot, "sets", level)
        gallery = gallery_chart(snapshot, partition, self._gallery, (170, 125))
        means = replace(sets_chart(snapshot, partition), legend=False)
        return 135, [replace(sets, title="Sets", legend=False), gallery, means, checks_chart(partition)]

    def _axes(self, snapshot: CellSnapshot, most: int) -> list[Chart | Subplot]:
        """The sensitive directions and one that is not; for parameters, the contours over the two that matter most."""
        charts, names = list[Chart | Subplot](), self._leading_parameters(snapshot)
        if mapped := self._response_map(snapshot, names):
            charts.append(mapped)
        elif names:
            x, y = self._parameters[names[0]], self._parameters[names[1]] if len(names) > 1 else None
            values, name = snapshot.predicted.mean(1), f"Predicted ({snapshot.response_unit})"
            contours = contour_chart(x, y, values, snapshot.repeats > 0, name)
            charts.append(replace(contours, title="Iso-response contours" if y else "Predicted tuning"))
        directions = [direction for direction in snapshot.directions if direction.name not in direction.labels]
        if parameters := [direction for direction in snapshot.directions if direction not in directions]:
            charts.append(effects_chart(parameters[:_MOST_CONTOUR_PARAMETERS]))
        room = max(most - bool(charts) - len(charts), 0)
        sensitive = [direction for direction in directions if direction.kind == "sensitive"]
        others = sorted(
            (direction for direction in directions if direction.kind != "sensitive"),
            key=lambda direction: direction.kind,
        )
        chosen = [*sensitive[: max(room - bool(others), 1)], *others][:room]
        for direction in chosen:  # all have one scale, so the last one's colour bar serves
            chart, last = direction_chart(direction), direction is chosen[-1]
            title = (
                chart.title.removesuffix(" of the metric")
                if direction.kind == "sensitive"
                else f"{chart.title} · {direction.kind}"
            )
            charts.append(Subplot(replace(chart, title=title, legend=last), 1 + 0.25 * (last and chart.has_image)))
        if not charts:
            return [Chart(title="Axes", message="No direction of the stimuli has been tested yet.")]
        return charts

    def _response_map(self, snapshot: CellSnapshot, plane: list[str]) -> Chart | None:
        """A space's points are too uneven to average over, so the model is drawn through the cell's best stimulus."""
        if not self._stimuli.space or len(snapshot.units) != 1:
            return None
        try:
            contour = self._experiment.contour(snapshot.units[0], last_level(self._experiment.log), plane)
        except InputError:
            return None
        chart = response_map_chart(contour, self._experiment, f"Predicted ({snapshot.response_unit})")
        return replace(chart, title=f"Contour at {contour.level:.3g}, 95% band")

    def _leading_parameters(self, snapshot: CellSnapshot) -> list[str]:
        """In the order of the stimulus table, so that all cells are drawn alike, the two with most effect."""
        effects = {d.name: d.effect.size for d in snapshot.directions if d.effect}
        leading = sorted(self._parameters, key=lambda name: -effects.get(name, 0))[:2]
        return [name for name in self._parameters if name in leading]


def _keyed(chart: Chart, snapshot: CellSnapshot, partition: str, level: Level) -> Chart:
    """With the short legend in place of one entry for each kind of mark."""
    key = [
        layer
        for layer in embedding_key(snapshot, snapshot.partitions[partition], level).layers
        if layer.name != "played"
    ]
    return replace(chart, layers=[*(replace(layer, name="") for layer in chart.layers), *key])
