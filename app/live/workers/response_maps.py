"""The job behind the Response map panel. In the visual demo it also plays a grid to the same simulated cell."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product

import numpy as np

from ....acquisition import InputError
from ....acquisition.progress import Progress, no_progress
from ....acquisition.simulated.space_rig import VISUAL_CELL, SpaceRig
from ....analysis import Contour, Experiment
from ...charts import Chart
from ...charts.response_map import contour_in_words, response_map_chart

_GRID = {"x_deg": 5, "y_deg": 5, "orientation_deg": 4, "sf_cpd": 3}
_CHECKED_POINTS = 1000


def response_maps(
    experiment: Experiment,
    unit: str,
    level: float | None,
    plane: Sequence[str] | None,
    demo: bool,
    progress: Progress = no_progress,
) -> tuple[list[Chart], str]:
    """The charts and a line about them; or no chart, and why."""
    try:
        if demo and unit == VISUAL_CELL:
            return _grid_run(experiment.settings.seed, experiment.settings.window).beside(experiment, level, plane)
        contour, rate = experiment.contour(unit, level, plane), experiment.trials[0].spikes is not None
    except InputError as error:
        return [], str(error)
    chart = response_map_chart(contour, experiment, "Expected spikes/s" if rate else "Expected response")
    return [chart], contour_in_words(contour, experiment, "spikes/s" * rate)


class GridRun:
    """The demo's visual cell, played a grid in shuffled blocks and fitted by the same model."""

    def __init__(self, seed: int, window: tuple[float, float] | None) -> None:
        self._rig, self._rng = SpaceRig.visual(seed), np.random.default_rng([seed, 1])
        space = self._rig.space
        counts = [_GRID.get(name, 1) for name in space.names]
        columns = space.values(np.array(list(product(*((np.arange(count) + 0.5) / count for count in counts)))))
        size = len(columns[space.names[0]])
        points = {f"g{row}": {name: column.item(row) for name, column in columns.items()} for row in range(size)}
        self.experiment = Experiment(space, window=window, seed=seed)
        self.experiment.add_points(points)
        self._rig.follow(self.experiment.stimuli, window or self._rig.response_s)
        self._grid, self._block = list(points), list[str]()
        self._checked = space.sample(_CHECKED_POINTS, self._rng)

    def beside(self, guided: Experiment, level: float | None, plane: Sequence[str] | None) -> tuple[list[Chart], str]:
        """The guided map, the grid's after as many trials, and the truth, all through the cell's true peak."""
        while len(self.experiment.trials) < len(guided.trials):
            self._block = self._block or self._rng.permutation(self._grid).tolist()
            self.experiment.add(self._rig.trial(self._block.pop()))
        (cell,), space, plane = self._rig.cells, self._rig.space, plane or ("x_deg", "y_deg")
        best = {p.name: p.value(cell.tuning[p.name][0]).item() for p in space.parameters if p.name in cell.tuning}
        through = {name: value for name, value in best.items() if name not in plane}
        level = (cell.spontaneous_hz + cell.peak_hz) / 2 if level is None else level
        runs = {"Guided": guided, "Grid": self.experiment}
        contours = [run.contour(cell.name, level, plane, through) for run in runs.values()]
        charts = [
            replace(response_map_chart(contour, run, "", cell.peak_hz), title=f"{name}: r = {self.agreement(run):.2f}")
            for (name, run), contour in zip(runs.items(), contours, strict=True)
        ]
        truth = response_map_chart(self._truth(contours[0]), None, "Spikes/s", cell.peak_hz)
        text = (
            f"After {len(guided.trials):,} trials each, with the same model. The grid has {len(self._grid)} points, "
            "and r is the correlation with the truth over all four parameters. "
        )
        return [*charts, replace(truth, title="Truth")], text + contour_in_words(contours[0], guided, "spikes/s")

    def agreement(self, experiment: Experiment) -> float:
        """The correlation of an experiment's predictions with the cell's true rates, over the whole space."""
        (cell,), space = self._rig.cells, self._rig.space
        predicted = experiment.predict(cell.name, space.values(self._checked))
        return float(np.corrcoef(predicted, cell.rates_hz(space, self._checked))[0, 1]) if np.ptp(predicted) else 0.0

    def _truth(self, like: Contour) -> Contour:
        space, (x, y) = self._rig.space, np.meshgrid(like.x, like.y)
        values = like.through | {like.parameters[0].name: x.ravel(), like.parameters[1].name: y.ravel()}
        rates_hz = self._rig.cells[0].rates_hz(space, space.shares(values)).reshape(x.shape)
        return replace(like, mean=rates_hz, low=rates_hz, high=rates_hz)


_grid_run = lru_cache(1)(GridRun)
