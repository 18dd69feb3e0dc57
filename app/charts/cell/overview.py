"""All cells at a glance: a tile for each, with a small tuning curve, or its receptive field and best stimulus."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ....acquisition.sites import sites_in
from ....analysis.tuning.sentences import parameter_headline
from ...wording import counted
from ..colours import Colour
from ..layers import Area, Chart, Image, Labels, Layer, Line, Pictures, Points

if TYPE_CHECKING:
    from ....analysis.snapshot import CellScores
    from ....analysis.tuning.summary import CellTuning
    from ..stimuli import Gallery

TILE = (104, 84)
"""The least width and the height of a tile, in pixels."""
PICTURES = ""
"""What is shown in place of a parameter's curve."""
MOST_DONE = 0.8
"""The time that is left is that until this share of the tuned cells is done."""
_LETTER, _LINE, _PICTURE = 6.6, 14, 44
_GAP = (np.nan,)


@dataclass(frozen=True)
class Grid:
    """Where the tiles lie in a space `width` pixels wide."""

    width: float

    @property
    def columns(self) -> int:
        return max(int(self.width // TILE[0]), 1)

    @property
    def step(self) -> float:
        return self.width / self.columns

    def corner(self, place: int) -> tuple[float, float]:
        """The left and the top of a tile."""
        return place % self.columns * self.step, place // self.columns * TILE[1]

    def lines(self, count: int) -> int:
        return -(-count // self.columns)


def strength(scores: CellScores | None) -> tuple[int, float]:
    """Sorts the best cell last: tuned ones by how well they are predicted, and silent ones below all others."""
    if scores is None or scores.spikes == 0:
        return 0, 0.0
    if scores.tuned:
        return 3, max(scores.response_r or 0, 0) + 0.1 * (scores.reliability or 0)
    return 1 + (scores.verdict != "no better than chance"), -(1 if scores.p_value is None else scores.p_value)


def depths(labels: Mapping[str, Mapping[str, str]]) -> dict[str, tuple[str, float]]:
    """What sorts units from the top of each probe down, for those whose labels tell."""
    found = {
        unit: (site.probe or "", -float(site.peak_channel or 0 if site.y_um is None else site.y_um))
        for unit, site in sites_in(labels).items()
    }
    for name, texts in labels.items() if not found else ():
        if name.lower().startswith("depth"):
            numbers = {unit: text for unit, text in texts.items() if text.lstrip("-").replace(".", "", 1).isdecimal()}
            found = {unit: ("", float(text)) for unit, text in numbers.items()}
    return found


def leading_view(cells: Sequence[CellTuning], has_pictures: bool) -> str:
    """The parameter that most cells have a peak in or else are sensitive to, but an intensity last; or `PICTURES`."""
    votes = Counter[str]()
    for tuning in (tuning for cell in cells for tuning in cell.parameters if tuning.best is not None):
        votes[tuning.quantity.parameter.name] += (9 if tuning.width else 3) // (9 if tuning.quantity.intensity else 1)
    if votes:
        return votes.most_common(1)[0][0]
    return (
        PICTURES
        if has_pictures
        else next((cell.curves[0].quantity.parameter.name for cell in cells if cell.curves), "")
    )


def tally(scores: Sequence[CellScores], cells: int, trials_per_s: float | None = None, since: int = 0) -> str:
    """As in "159 of 384 tuned, 40 done, about 6 minutes left". `since` trials have come after the scores."""
    tuned = [cell for cell in scores if cell.tuned]
    if len(scores) < cells:
        return f"{len(tuned):,} tuned so far, with {len(scores):,} of {cells:,} scored"
    text = f"{len(tuned):,} of {cells:,} tuned, {sum(cell.verdict == 'done' for cell in tuned):,} done"
    known = [cell.trials_needed for cell in tuned if cell.trials_needed is not None]
    if not trials_per_s or not known or not (needed := float(np.quantile(known, MOST_DONE, method="inverted_cdf"))):
        return text
    minutes = max(needed - since, 1) / trials_per_s / 60
    left = "under a minute" if minutes < 0.75 else f"about {counted(int(float(f'{minutes:.2g}') + 0.5), 'minute')}"
    return f"{text}, {left} left"


def overview_chart(
    units: Sequence[str], cells: Mapping[str, CellTuning], view: str, gallery: Gallery, grid: Grid, height: float = 0
) -> Chart:
    """Tiles from the top left, in pixels. Curves run over the parameter's range, from 0 to each cell's own peak."""
    paths: dict[tuple[str, Colour], list[np.ndarray]] = defaultdict(list)
    texts: dict[Colour, list[tuple[float, float, str]]] = defaultdict(list)
    pictures, letters = list[tuple[float, float, np.ndarray]](), int((grid.step - 6) / _LETTER)
    for place, unit in enumerate(units):
        (left, top), cell = grid.corner(place), cells.get(unit)
        box = np.array([left + 7, top + _LINE + 5, grid.step - 14, _PICTURE])
        tuned, words = bool(cell and cell.tuned), cell.headline if cell else "…"
        if cell and view:
            words = next((parameter_headline(t) for t in cell.parameters if t.quantity.parameter.name == view), words)
            _add_curve(cell, view, box, paths)
        elif cell and tuned and gallery.has_pictures:
            shown = [gallery.thumbnail(row) for row, _ in cell.best_rows[:2]]
            shown = [_picture(cell), *shown][not cell.receptive_field :][:2]
            for side, picture in zip((-1, 1), shown, strict=False):
                pictures.append((left + grid.step / 2 + side * (_PICTURE / 2 + 2), box[1] + _PICTURE / 2, picture))
        elif cell and tuned:
            words = gallery.name(cell.best_rows[0][0]) if cell.best_rows else words
        if not (tuned and (view or gallery.has_pictures)):
            x, y = box[0] + box[2] * np.array([0, 1, 1, 0, np.nan]), box[1] + box[3] * np.array([0, 0, 1, 1, np.nan])
            paths["ground", "faint"].append(np.array([x, y]))
        texts["ink" if tuned else "muted"].append((left + grid.step / 2, top + _LINE + 7, _cut(unit, letters)))
        texts["accent" if tuned else "muted"].append((left + grid.step / 2, top + TILE[1] + 2, _cut(words, letters)))
    layers = [
        _layer(kind, colour, *np.hstack(parts))
        for (kind, colour), parts in sorted(paths.items(), key=lambda item: item[0][0])
    ]
    if pictures:
        x, y, shown = zip(*pictures, strict=True)
        layers.append(Pictures(x, y, shown, size=_PICTURE - 2, colour="faint"))
    layers += [Labels(*zip(*entries, strict=True), colour=colour) for colour, entries in texts.items()]
    foot = height or grid.lines(len(units)) * TILE[1]
    return Chart(layers, x_range=(0, grid.width), y_range=(0, foot), y_down=True, legend=False)


def _add_curve(cell: CellTuning, name: str, box: np.ndarray, paths: dict[tuple[str, Colour], list[np.ndarray]]) -> None:
    curves = next((curves for curves in cell.curves if curves.quantity.parameter.name == name), None)
    if curves is None or not len((measured := next(iter(curves.measured.values()))).mean):
        return
    values = np.concatenate([measured.mean, *(modelled.mean for modelled in curves.modelled.values())])
    low, high = min(values.min(), 0), max(values.max(), 0) * (1 if cell.tuned else 1.5)
    wraps = curves.quantity.parameter.scale == "circular"

    def placed(shares: np.ndarray, rates: np.ndarray) -> np.ndarray:
        order = np.argsort(shares % 1 if wraps else shares)
        x = box[0] + box[2] * (shares % 1 if wraps else shares)[order]
        return np.array([np.r_[x, _GAP], np.r_[box[1] + box[3] * (high - rates[order]) / (high - low or 1), _GAP]])

    if not curves.modelled:
        paths["line", "faint"].append(placed(measured.shares, measured.mean))
        return
    for number, modelled in enumerate(curves.modelled.values()):
        paths["line", number].append(line := placed(modelled.shares, modelled.mean))
        if not number:
            feet = np.array([line[0, [-2, 0]], np.full(2, box[1] + box[3] * high / (high - low or 1))])
            paths["area", 0].append(np.hstack([line[:, :-1], feet, line[:, -1:]]))
    paths["points", "ink"].append(placed(measured.shares, measured.mean))


def _layer(kind: str, colour: Colour, x: np.ndarray, y: np.ndarray) -> Layer:
    if kind == "points":
        return Points(x, y, colour=colour, size=2.5, opacity=0.7)
    return (
        Line(x, y, colour=colour, width=1)
        if kind == "line"
        else Area(x, y, colour=colour, opacity=0.1 if kind == "ground" else 0.2)
    )


def _picture(cell: CellTuning) -> np.ndarray:
    if not (receptive := cell.receptive_field):
        return np.empty(0)
    weights = receptive.weights if receptive.frequencies_hz is None else receptive.weights[::-1]
    if (
        receptive.times_s is not None and receptive.times_s[-1] <= 0
    ):  # the short lags, where most happens, get more room
        weights = weights[:, ((1 - np.linspace(1, 0, _PICTURE) ** 2.5) * (weights.shape[1] - 1)).round().astype(int)]
    return np.ascontiguousarray(Image(weights, scale="diverging", limits=(-1, 1)).pixels()[..., :3])


def _cut(text: str, letters: int) -> str:
    """Long ids differ at their ends. Those of Open Ephys first lose their stream, which all of them share."""
    text = text.partition("/")[2] if len(text) > letters and text.count("/") > 1 else text
    return text if len(text) <= letters else f"{text[: letters // 3]}…{text[letters // 3 + 1 - letters :]}"
