"""An iso-response test: its stimuli, their responses, and the distances with their intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...analysis.equivalence.sequential import FIRST_LOOK
from .colours import Colour
from .layers import Band, Chart, Labels, Layer, Line, Pictures, Points, Rule, Span
from .responses import TIME

if TYPE_CHECKING:
    from ...acquisition.iso_plans import IsoPlan
    from ...analysis.equivalence.running import IsoResult
    from .stimuli import Gallery

DISTANCE = "Distance"
_NO_ROUND = "No round is complete yet."
_LEAST_TOP = 1.25
_TOP_LINE = 0.78
_LONGEST_NAME = 19


def colours_of(plan: IsoPlan) -> list[Colour]:
    """For each stimulus: ink for the reference, a colour for each match, grey for the controls."""
    controls: list[Colour] = ["muted"]
    return ["ink", *range(len(plan.matches)), *controls * len(plan.controls)]


def roles_of(plan: IsoPlan) -> list[str]:
    return ["reference", *["match"] * len(plan.matches), *["control"] * len(plan.controls)]


def names_of(plan: IsoPlan) -> list[str]:
    """The stimuli's ids or, where those are too long to stand side by side, such names as "match 2"."""
    if max(map(len, plan.stimuli)) <= _LONGEST_NAME:
        return list(plan.stimuli)
    numbered = {"match": plan.matches, "control": plan.controls}
    return ["reference", *(f"{role} {place + 1}" for role, ids in numbered.items() for place in range(len(ids)))]


def stimuli_chart(plan: IsoPlan, gallery: Gallery, size: float) -> Chart:
    """The stimuli in a row: pictures of `size` pixels, or else their parameters."""
    x, colours = np.arange(len(plan.stimuli)), colours_of(plan)
    known = gallery.stimuli.positions
    rows = [gallery.first_row(name) if name in known else None for name in plan.stimuli]
    layers: list[Layer] = []
    if pictured := gallery.has_pictures and None not in rows:
        pictures = [gallery.thumbnail(row) for row in rows]
        layers.append(Pictures(x, np.full(len(x), 0.54), pictures, size=size, frames=colours))
    for place, (name, role, short) in enumerate(zip(plan.stimuli, roles_of(plan), names_of(plan), strict=True)):
        top, foot = (role, name) if short == name else (short, "")
        if pictured:
            layers.append(Labels([place] * 2, [_TOP_LINE, 0], [top, foot], colour=colours[place]))
            continue
        values = plan.points.get(name) or gallery.stimuli.point(known[name]) or {}
        facts = [q.text(values[key], 3) for key, q in gallery.quantities.items() if key in values][:3]
        layers.append(Labels([place], [_TOP_LINE], [f"{top} {foot}".strip()], colour=colours[place]))
        layers.append(Labels([place] * len(facts), np.array([0.52, 0.26, 0])[: len(facts)], facts, colour="muted"))
    return Chart(layers, x_range=(-0.5, len(x) - 0.5), y_range=(0, 1))


def responses_chart(result: IsoResult) -> Chart:
    """A raster for each stimulus, with its rounds from the top down; or, for values, every trial's."""
    plan, (rounds, count) = result.plan, result.positions.shape
    title = f"Responses of {plan.units[result.clearest]}"
    if not rounds:
        return Chart(title=title, message=_NO_ROUND)
    ticks, colours, layers = names_of(plan), colours_of(plan), list[Layer]()
    if not plan.edges_s:
        values, spread = result.responses[:, :, result.clearest].sum(-1), 0.6 * (np.arange(rounds) + 0.5) / rounds - 0.3
        for place, colour in enumerate(colours):
            layers.append(Points(values[:, place], place + spread, colour=colour, size=4, opacity=0.6))
            layers.append(Line([values[:, place].mean()] * 2, [place - 0.4, place + 0.4], colour=colour, width=2))
        return Chart(layers, title=title, x="Response", y_ticks=ticks, y_range=(-0.5, count - 0.5), y_down=True)
    number, stimulus, times_s = result.spikes.T
    lines, (start_s, *_, stop_s) = stimulus + 0.86 * (number + 0.5) / rounds - 0.43, plan.edges_s
    layers.append(Span(start_s, stop_s))
    for place, colour in enumerate(colours):
        layers.append(
            Points(times_s[stimulus == place], lines[stimulus == place], symbol="tick", size=2, colour=colour)
        )
    span = start_s - (stop_s - start_s) / 4, stop_s + (stop_s - start_s) / 4
    return Chart(layers, title=title, x=TIME, y_ticks=ticks, x_range=span, y_range=(-0.5, count - 0.5), y_down=True)


def course_chart(result: IsoResult) -> Chart:
    """Each match's distance from the reference after every round, in the interval that closes in on it."""
    plan, title = result.plan, "Matches' distances (controls = 1)"
    if not np.isfinite(result.course[:, 0]).any():
        early = len(result.course) < min(FIRST_LOOK, plan.most_rounds)
        why = f"Distances need {FIRST_LOOK} rounds." if early else "The controls do not differ from the reference."
        return Chart(title=title, message=why)
    trials, top = len(plan.stimuli) * np.arange(1, len(result.course) + 1), _top(result)
    layers: list[Layer] = []
    for place, match in enumerate(plan.matches):
        distance, low, high = result.course[:, :, place].T.clip(max=top)
        seen = np.isfinite(distance)
        layers.append(Band(trials[seen], low[seen], high[seen], colour=place, opacity=0.1))
        layers.append(Line(trials[seen], high[seen], colour=place, width=0.8, opacity=0.7))
        layers.append(Line(trials, distance, colour=place, name=match))
        layers.append(Points(trials[-1:], distance[-1:], low=low[-1:], high=high[-1:], colour=place, size=5))
    end = max(trials[-1], min(plan.trials_needed, plan.most_trials) * (result.outcome == "running"))
    layers += [Rule(y=plan.margin, colour="ink"), Labels([end * 0.09], [plan.margin], ["margin"])]
    return Chart(layers, title=title, x="Trials", y=DISTANCE, x_range=(0, 1.03 * end), y_range=(0, top), legend=False)


def outcome_chart(result: IsoResult) -> Chart:
    """The matches' distances as they stand, beside those that were predicted."""
    plan, top, x = result.plan, _top(result), np.arange(len(result.results))
    layers: list[Layer] = [Rule(y=plan.margin, colour="ink"), Rule(y=1)]
    predicted = np.minimum(plan.predicted[1 : 1 + len(x)], top)
    layers.append(Points(x - 0.2, predicted, symbol="ring", colour="muted", name="predicted"))
    for place, match in enumerate(result.results):
        distance, low, high = np.minimum([[match.distance], [match.low], [match.high]], top)
        layers.append(Points([place], distance, low=low, high=high, colour=place))
    return Chart(
        layers,
        title="Outcome",
        y=DISTANCE,
        x_ticks=names_of(plan)[1 : 1 + len(x)],
        x_range=(-0.6, len(x) - 0.4),
        y_range=(0, top),
    )


def _top(result: IsoResult) -> float:
    return float(np.clip(1.2 * np.nanmax([0, *(match.distance for match in result.results)]), _LEAST_TOP, 4))
