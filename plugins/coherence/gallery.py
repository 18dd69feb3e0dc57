"""The filters as tiles, to browse and to reclassify, beside the objective."""

from collections.abc import Mapping

import numpy as np
from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import QVBoxLayout, QWidget

from ...app.ui import Choice, Form, Label, Plot, column, row, split
from .charts import TILES, TILES_ACROSS, filter_chart, objective_chart, tiles_chart
from .ensemble import Ensemble, interval_name
from .learning import Glimpse
from .shapes import SHAPES

_AXES = "each tile is lag (0 to 250 ms) across and log frequency up"


class Gallery(QWidget):
    """Shows learning under way, or one of the finished ensembles."""

    corrected = pyqtSignal(object)
    """The ensemble on show, with one more correction."""

    def __init__(self) -> None:
        super().__init__()
        self.tiles, self.detail, self.objective = Plot("filters"), Plot("filter"), Plot("objective")
        self.form = Form(
            across=True,
            interval=("Interval", Choice()),
            shape=("Show", Choice({"": "all shapes"} | {shape: shape for shape in SHAPES})),
            page=("Page", Choice()),
        )
        self.shape = Form(across=True, shape=("Shape", Choice(), "Correct the class that the rules gave this filter."))
        self.facts = Label(tone="muted", wrap=True)
        self._ensembles: Mapping[float, Ensemble] = {}
        self._on_page: list[int] = []
        self._selected = 0
        self.form.fields["page"].setMinimumContentsLength(16)
        self.shape.fields["shape"].setMinimumContentsLength(20)
        self.form.changed.connect(self._draw)
        self.shape.changed.connect(self._correct)
        self.tiles.clicked.connect(self._clicked)
        details = column(row(self.shape, None), self.detail, self.facts)
        sides = column(row(self.form, None), self.tiles), split(details, self.objective, vertical=True, shares=(2, 1))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 4, 0, 0)
        layout.addWidget(split(*sides, shares=(5, 2)))

    @property
    def ensemble(self) -> Ensemble | None:
        """The one on show."""
        return self._ensembles.get(self.form["interval"])

    def show_ensembles(self, ensembles: Mapping[float, Ensemble], interval_s: float | None = None) -> None:
        """Browse finished ensembles, by interval. The one on show stays so, unless another is named."""
        self._ensembles = ensembles
        self.form.setEnabled(True)
        self.form.fields["interval"].offer({key: ensemble.name for key, ensemble in ensembles.items()})
        self.form.put(interval=interval_s)
        self.objective.show_chart(objective_chart({key: ensemble.objective for key, ensemble in ensembles.items()}))
        self._draw()

    def show_glimpse(self, glimpse: Glimpse, finished: Mapping[float, Ensemble]) -> None:
        """Show filters as they emerge, and the objective of this interval and those before."""
        self._on_page = []
        self.form.setEnabled(False)
        self._show_no_filter("Once learning ends, click a filter to see it here.")
        title = f"Learning over {interval_name(glimpse.interval_s)}, pass {len(glimpse.objective)}: {_AXES}"
        self.tiles.show_chart(tiles_chart(glimpse.filters, title))
        objectives = {key: ensemble.objective for key, ensemble in finished.items()}
        self.objective.show_chart(objective_chart(objectives | {glimpse.interval_s: glimpse.objective}))

    def show_nothing(self, message: str) -> None:
        """Say why there are no filters."""
        self.form.setEnabled(False)
        self._show_no_filter(" ")
        self.tiles.say(message)
        self.objective.say(" ")

    def _draw(self) -> None:
        if (ensemble := self.ensemble) is None:
            return
        listed = [position for position, shape in enumerate(ensemble.classes) if self.form["shape"] in ("", shape)]
        pages = {
            at: f"{at + 1} to {min(at + TILES, len(listed))} of {len(listed)}" for at in range(0, len(listed), TILES)
        }
        self.form.fields["page"].offer(pages or {0: "none"})
        self._on_page = listed[self.form["page"] :][:TILES]
        if not listed:
            self.tiles.say(f"No filter is {self.form['shape']} at {ensemble.name}.")
            self._show_no_filter(" ")
            return
        if self._selected not in self._on_page:
            self._selected = next(
                (position for position in self._on_page if position > self._selected), self._on_page[0]
            )
        outlined = [self._on_page.index(self._selected)]
        self.tiles.show_chart(tiles_chart(ensemble.filters[self._on_page], f"Most coherent first: {_AXES}", outlined))
        self._show_filter(ensemble, self._selected)

    def _show_filter(self, ensemble: Ensemble, position: int) -> None:
        shapes = ensemble.shapes
        self.detail.show_chart(filter_chart(ensemble, position))
        self.shape.setEnabled(True)
        self.shape.fields["shape"].offer(
            {"": f"{ensemble.ruled_classes[position]}, by the rules"} | {shape: shape for shape in SHAPES}
        )
        self.shape.put(shape=ensemble.corrections.get(position, ""))
        facts = (
            f"10 dB bandwidths {1000 * shapes.temporal_s[position]:.0f} ms and "
            f"{shapes.spectral_octaves[position]:.1f} octaves. Coherence {ensemble.coherence[position]:.1f}"
        )
        if np.isfinite(activation_s := ensemble.activation_s[position]):
            held_out = ensemble.held_out_coherence[position]
            facts += f"; on held-out sound {held_out:.1f}, active for {1000 * activation_s:.0f} ms at a time"
        if np.isfinite(chance_s := ensemble.shuffled_activation_s[position]):
            facts += (
                f"; on that sound shuffled {ensemble.shuffled_coherence[position]:.1f} and {1000 * chance_s:.0f} ms"
            )
        self.facts.say(f"{facts}.")

    def _show_no_filter(self, message: str) -> None:
        self.shape.setEnabled(False)
        self.shape.fields["shape"].offer(())
        self.detail.say(message)
        self.facts.clear()

    def _clicked(self, x: float, y: float) -> None:
        tile = round(-y) * TILES_ACROSS + round(x)
        if 0 <= round(x) < TILES_ACROSS and 0 <= tile < len(self._on_page):
            self._selected = self._on_page[tile]
            self._draw()

    def _correct(self) -> None:
        if (ensemble := self.ensemble) is not None:
            self.corrected.emit(ensemble.corrected([self._selected], self.shape["shape"] or None))
