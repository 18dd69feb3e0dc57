"""The cells along a probe."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ....acquisition.sites import sites_in
from ...charts.layers import Image, Layer, Points, Rule
from ...live import messages as m
from ...ui import Cells, Choice, Empty, Form, Number, Panel, Plot, Session, button, row, split

if TYPE_CHECKING:
    from ....acquisition.quantities import Quantity
    from ....analysis.probe import DepthProfile

_SCORES = {"response_r": "Response r", "pair_score": "Pair score", "responsiveness": "Responsiveness (z)"}
_GROWTH = 1.1
"""The responses are counted again once the trials have grown by this factor."""
_NO_SPIKES = "This needs trials with spike times."
_FURTHEST = 100_000


class ProbePanel(Panel):
    id = "probe"
    title = "Probe"
    help = "Click a depth on the left, and another for a range; or lasso cells on the right."
    watches = (m.Status, m.Catalogue, m.Scores, m.Tunings, Cells)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.probe, self.across = Choice(), Choice()
        self.range = Form(
            across=True, low=("From", Number(0, -_FURTHEST, _FURTHEST)), high=("to", Number(0, -_FURTHEST, _FURTHEST))
        )
        self.select = button("Select", self._select, "Select the cells in this range of depths, as a group.")
        self.response, self.cells = Plot("depth and time", zoom=""), Plot("depth and tuning", zoom="")
        self.response.clicked.connect(self._click)
        self.cells.picked.connect(lambda units: units and session.select_cells(units))
        for choice in (self.probe, self.across):
            choice.changed.connect(self.redraw)
        self.across.activated.connect(lambda: setattr(self, "_across_chosen", True))
        self.add(split(self.response, self.cells), 1)
        self.add(row(self.probe, self.range, self.select, None, self.across))
        self._probes: dict[str, tuple[str, dict[str, float]]] = {}
        self._depths: dict[str, float] = {}
        self._profile: DepthProfile | None = None
        self._counted: tuple[object, int] = None, 0
        self._catalogue = self._drawn = self._anchor = self._followed = None
        self._across_chosen, self._lacking = False, _NO_SPIKES

    def refresh(self) -> None:
        from ....analysis.probe import depths_by_probe

        session = self.session
        status, catalogue = session.need(m.Status), session.need(m.Catalogue)
        if catalogue is not self._catalogue:
            self._catalogue, self._probes = catalogue, depths_by_probe(sites_in(catalogue.unit_labels))
            self.probe.offer({probe: probe for probe in self._probes})
            self.probe.setVisible(len(self._probes) > 1)
        if session.cells.units != self._followed:  # show the probe on which a newly selected cell lies
            self._followed = units = session.cells.units
            for probe, (_, depths) in self._probes.items():
                if units and depths.keys() >= set(units):
                    self.probe.put(probe)
        scale, depths = self._probes.get(self.probe.get(), ("", {}))
        shown = set(status.units) - status.excluded_units
        self._depths = {unit: depth for unit, depth in depths.items() if unit in shown}
        if not self._depths:
            raise Empty(
                "No cell has a position. Positions come from phy, NWB, SpikeGLX, units.csv or the rig's script."
            )
        self._count(status)
        tunings, selected = session.get(m.Tunings), session.cells.units
        state = (self._depths, self._profile, session.get(m.Scores), tunings, selected, self.across.get())
        if state != self._drawn:
            self._drawn = state
            name = "Height above the tip (µm)" if scale == "µm" else "Channel"
            chosen = [self._depths[unit] for unit in selected if unit in self._depths]
            marks = [Rule(y=depth, colour="accent") for depth in ({min(chosen), max(chosen)} if chosen else ())]
            if chosen and not any(field.hasFocus() for field in self.range.fields.values()):
                self.range.put(low=float(np.floor(min(chosen))), high=float(np.ceil(max(chosen))))
            self._draw_response(name, marks)
            self._draw_cells(name, marks, tunings, set(selected))

    def _count(self, status: m.Status) -> None:
        from ....analysis.probe import depth_profile

        basis = (self._depths, status.basis, status.name)
        if status.trials and (basis != self._counted[0] or status.trials > _GROWTH * self._counted[1]):
            self._profile = self._profile if basis == self._counted[0] else None
            self._counted = asked = basis, status.trials
            self._lacking = "Counting spikes…"

            def take(profile: DepthProfile | None) -> None:
                if asked[0] == self._counted[0]:
                    self._profile, self._lacking, self._drawn = profile, _NO_SPIKES, None
                    self.redraw()

            self.session.compute("Counting spikes", depth_profile, self._depths, done=take, brief=True)

    def _draw_response(self, name: str, marks: list[Rule]) -> None:
        if not (profile := self._profile):
            self.response.say(self._lacking)
            return
        start_s, stop_s = profile.span_s
        what, scale = ("Spikes/s over baseline", "diverging") if start_s < 0 else ("Spikes/s", "sequential")
        image = Image(profile.rates_hz, (1000 * start_s, 1000 * stop_s), profile.depths, name=what, scale=scale)
        self.response.draw(image, Rule(x=0), *marks, x="Time from onset (ms)", y=name)

    def _draw_cells(self, name: str, marks: list[Rule], tunings: m.Tunings | None, selected: set[str]) -> None:
        quantities: dict[str, Quantity] = {}
        best: dict[str, dict[str, float]] = {}
        for unit, cell in tunings.cells.items() if tunings else ():
            for tuning in cell.parameters if cell.tuned and unit in self._depths else ():
                if tuning.best is not None and not isinstance(tuning.best, str):
                    quantities[title := f"Best: {tuning.quantity.title}"] = tuning.quantity
                    best.setdefault(title, {})[unit] = float(tuning.quantity.shown(tuning.best[0]))
        self.across.offer({title: title for title in sorted(best)} | _SCORES)
        if best and not self._across_chosen:
            self.across.put(max(best, key=lambda title: len(best[title])))
        across: str = self.across.get()
        found = best.get(across) or {unit: getattr(self.session.scores(unit), across, None) for unit in self._depths}
        layers: list[Layer] = [*marks]
        for wanted in (False, True):
            if units := [unit for unit in found if found[unit] is not None and (unit in selected) == wanted]:
                x, y = np.array([(found[unit], self._depths[unit]) for unit in units]).T
                layers.append(Points(x, y, ids=units, colour="accent" if wanted else "muted", size=7))
        if len(layers) == len(marks):
            self.cells.say("No cell has this score yet.")
            return
        log_x, y_range = across in quantities and quantities[across].log, self._profile and self._profile.depths
        self.cells.draw(*layers, x=_SCORES.get(across, across), y=name, log_x=log_x, y_range=y_range)

    def _click(self, time_ms: float, depth: float) -> None:
        """The first click takes the nearest cells' depth, and the second all from there to here."""
        if self._depths:
            depth = min(self._depths.values(), key=lambda other: abs(other - depth))
            first, self._anchor = (depth, depth) if self._anchor is None else (self._anchor, None)
            self.range.put(low=float(np.floor(min(first, depth))), high=float(np.ceil(max(first, depth))))
            self._select()

    def _select(self) -> None:
        low, high = sorted(self.range.values().values())
        if units := [unit for unit, depth in self._depths.items() if low <= depth <= high]:
            self.session.select_cells(units)
