"""A cell in one sentence. Each clause is said only where its interval allows."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, isfinite, log2
from typing import TYPE_CHECKING

from ...acquisition.quantities import Quantity, rounded

if TYPE_CHECKING:
    from ..evaluation.conditions import ConditionEffect
    from ..snapshot import CellScores
    from .fields import ReceptiveField
    from .indices import Bounded
    from .summary import CellTuning, ParameterTuning

_MOST_CLAUSES = 4
_SHAPE_P = 0.01
_SAME_GAIN = 0.2
_VAGUE = 0.6
"""A best value whose interval covers more of the range than this is not named."""
_FLAT = 0.2
"""One whose interval covers more than this is given as a stretch."""
_MOST_LEVELS = 3
_LEAST_FIELD_R, _FIELD_SHARE = 0.3, 0.7
"""A receptive field is put into words if it predicts this well, and reaches this share of the model's prediction."""


def sentence(cell: CellTuning, scores: CellScores, best_stimulus: str) -> str:
    """As in "Best at 4.2 kHz, 0.6 octaves wide, from 35 dB; laser on halves the gain."."""
    clauses = [_preference(cell, scores, best_stimulus) if cell.tuned else _untuned(scores)]
    clauses += filter(None, map(condition_clause, cell.conditions))
    if ignored := [tuning for tuning in cell.parameters if tuning.kind == "invariant"]:
        names = [tuning.quantity.name for tuning in ignored]
        bound = 5 * ceil(20 * max(tuning.effect.high for tuning in ignored if tuning.effect) - 1e-9)
        subject = f"{', '.join(names[:-1])} and {names[-1]} each change" if len(names) > 1 else f"{names[0]} changes"
        clauses.append(f"{subject} it by under {max(bound, 5)}%")
    text = "; ".join(clauses)
    return f"{text[0].upper()}{text[1:]}."


def headline(cell: CellTuning, scores: CellScores) -> str:
    """What a cell is tuned to, in a word or two."""
    if not cell.tuned:
        return (
            "silent"
            if scores.spikes == 0
            else "not tuned"
            if scores.verdict == "no better than chance"
            else "undecided"
        )
    if leading := _leading(cell):
        return parameter_headline(leading[0])
    if receptive := _telling_field(cell, scores):
        if hz := receptive.centre().get("field_hz"):
            return "dip " * (receptive.peak()[2] < 0) + frequency_text(hz)
        return "{}, {}".format(*_spot(receptive)).replace("upper ", "top ").replace("lower ", "low ")
    return f"best {_times(cell)}× mean" if _times(cell) else "tuned"


def parameter_headline(tuning: ParameterTuning) -> str:
    """What a cell prefers of one parameter, in a word or two."""
    text, best = tuning.quantity.text, tuning.best
    if best is None:
        return "flat" if tuning.kind == "invariant" else "unclear"
    if isinstance(best, str):
        others = set(tuning.quantity.parameter.levels) - {best, *tuning.ties}
        return best if not tuning.ties else f"not {min(others)}" if len(others) == 1 else f"{best} +{len(tuning.ties)}"
    if tuning.trough and _doubt(tuning) <= _VAGUE:
        return f"dip {text(tuning.trough.value)}"
    if tuning.quantity.intensity and tuning.threshold and isfinite(tuning.threshold.low):
        return f"{'from' if tuning.abrupt else 'half at'} {text(tuning.threshold.value)}"
    if tuning.quantity.intensity and tuning.cutoff and tuning.ends[0]:
        return f"below {text(tuning.cutoff.value)}"
    if tuning.second_peak is not None:
        return f"{text(best.value)}, {text(tuning.second_peak)}"
    if _FLAT < _doubt(tuning) <= _VAGUE and any(tuning.ends):
        return f"≤ {text(best.high)}" if tuning.ends[0] else f"≥ {text(best.low)}"
    if _FLAT < _doubt(tuning) <= _VAGUE and tuning.quantity.parameter.scale != "circular":
        low, high = text(best.low), text(best.high)
        return f"{low.removesuffix(high.lstrip('−0123456789.'))}{' to ' if '−' in low else '–'}{high}"
    return "broad" if _doubt(tuning) > _VAGUE else ("", "≥ ", "≤ ")[tuning.trend] + text(best.value)


def condition_clause(effect: ConditionEffect) -> str:
    """What a level of a condition does, or nothing if the data do not tell."""
    gain, low, high = effect.gain, effect.gain_low, effect.gain_high
    if gain is None or low is None or high is None:
        return ""
    changes, reshapes = [], effect.shape_p is not None and effect.shape_p < _SHAPE_P
    if low > 1 or high < 1:
        words = "halves the gain" if abs(gain - 0.5) <= 0.04 else "doubles the gain" if abs(gain - 2) <= 0.15 else ""
        changes.append(words or f"{'raises' if gain > 1 else 'lowers'} the gain by {abs(gain - 1):.0%}")
    elif max(high - 1, 1 - low) < _SAME_GAIN and not reshapes:
        changes.append(f"changes the gain by under {5 * ceil(20 * max(high - 1, 1 - low))}%")
    changes += ["changes the tuning"] * reshapes
    subject = (
        effect.condition if effect.level.lower() in ("on", "true", "yes", "1") else f"{effect.condition} {effect.level}"
    )
    return f"{subject}{', or drift,' * effect.confounded} {' and '.join(changes)}" if changes else ""


def _untuned(scores: CellScores) -> str:
    if not scores.trials or scores.spikes == 0:
        return "no spikes in the response window" if scores.trials else "recorded in no trial"
    if scores.verdict == "no better than chance":
        return "not tuned to these stimuli"
    return "not yet shown to tell these stimuli apart"


def _leading(cell: CellTuning) -> list[ParameterTuning]:
    """The parameters that matter, by their effect, but with intensities last."""
    found = [tuning for tuning in cell.parameters if tuning.best is not None]
    return sorted(
        found, key=lambda tuning: (tuning.quantity.intensity, -round(tuning.effect.size if tuning.effect else 0, 1))
    )


def _doubt(tuning: ParameterTuning) -> float:
    """The share of the range that the interval of the peak's place, or the dip's, covers."""
    parameter, place = tuning.quantity.parameter, tuning.trough or tuning.best
    if place is None or isinstance(place, str) or not isfinite(place.low) or tuning.second_peak is not None:
        return 0.0
    if parameter.scale == "circular":
        return (place.high - place.low) / (parameter.high - parameter.low)
    return float(parameter.share(place.high) - parameter.share(place.low))


def _place(tuning: ParameterTuning, place: Bounded, among: Sequence[Quantity]) -> str:
    """As in "at 4 kHz"; or the stretch that holds the peak or the dip, if the curve is flat there."""
    quantity = tuning.quantity
    if _doubt(tuning) <= _FLAT or quantity.parameter.scale == "circular":
        return f"at {quantity.named(place.value, among)}{('', ' or above', ' or below')[tuning.trend]}"
    if tuning.ends[0]:
        return f"at {quantity.named(place.high, among)} or below"
    if tuning.ends[1]:
        return f"at {quantity.named(place.low, among)} or above"
    return f"between {quantity.named(place.low, among)} and {quantity.text(place.high)}"


def _outspans_width(tuning: ParameterTuning, best: Bounded, width: Bounded) -> bool:
    """Whether the best value's interval is wider than the peak, so that it may be another peak."""
    log = tuning.quantity.parameter.scale == "log"
    return (log2(best.high / best.low) if log else best.high - best.low) > width.value


def _category_clause(tuning: ParameterTuning, best: str) -> str:
    name, named = tuning.quantity.name, [best, *tuning.ties]
    others = [level for level in tuning.quantity.parameter.levels if level not in named]
    if 0 < len(others) < len(named) and len(others) <= _MOST_LEVELS:
        return f"weakest with {name} {' or '.join(others)}"
    return f"best with {name} {' or '.join(named)}" if others and len(named) <= _MOST_LEVELS else f"varies with {name}"


def _preference(cell: CellTuning, scores: CellScores, best_stimulus: str) -> str:
    quantities = [tuning.quantity for tuning in cell.parameters]
    if clauses := [_parameter_clause(tuning, quantities) for tuning in _leading(cell)[:_MOST_CLAUSES]]:
        return "responds " * clauses[0].startswith("from ") + ", ".join(clauses)
    best = f"best stimulus {best_stimulus}" + (f", at {_times(cell)} times the mean" if _times(cell) else "")
    if not (receptive := _telling_field(cell, scores)):
        return best
    if hz := receptive.centre().get("field_hz"):
        return f"receptive field {'peaks' if receptive.peak()[2] > 0 else 'dips'} near {frequency_text(hz)}; {best}"
    return "prefers {} at the {}; ".format(*_spot(receptive)) + best


def _parameter_clause(tuning: ParameterTuning, among: Sequence[Quantity]) -> str:
    quantity, best, vague = tuning.quantity, tuning.best, _doubt(tuning) > _VAGUE
    if best is None or isinstance(best, str):
        return _category_clause(tuning, str(best))
    if tuning.trough and not vague:
        wide = f", in a dip {quantity.width_text(tuning.dip_width.value)} wide" if tuning.dip_width else ""
        return f"weakest {_place(tuning, tuning.trough, among)}{wide}"
    if quantity.intensity and tuning.threshold and isfinite(tuning.threshold.low):
        if tuning.abrupt:
            return f"from {quantity.named(tuning.threshold.value, among)}"
        return f"rises with {quantity.name}, halfway by {quantity.text(tuning.threshold.value)}"
    if quantity.intensity and tuning.cutoff and tuning.ends[0]:
        return f"falls with {quantity.name}, halfway by {quantity.text(tuning.cutoff.value)}"
    if vague or (quantity.intensity and not (tuning.width or tuning.trend or tuning.cutoff)):
        return f"varies with {quantity.name}"
    if quantity.intensity and tuning.trend:
        return f"{'rises' if tuning.trend > 0 else 'falls'} with {quantity.name}"
    text = f"best {_place(tuning, best, among)}"
    if tuning.width and not (_doubt(tuning) > _FLAT and _outspans_width(tuning, best, tuning.width)):
        text += f", {quantity.width_text(tuning.width.value)} wide" + (tuning.width_at and f" at {tuning.width_at}")
    elif half := tuning.threshold or tuning.cutoff:
        text += f", at half height by {quantity.text(half.value)}"
    return text if tuning.second_peak is None else f"{text}, with a second peak at {quantity.text(tuning.second_peak)}"


def _telling_field(cell: CellTuning, scores: CellScores) -> ReceptiveField | None:
    least = max(_LEAST_FIELD_R, _FIELD_SHARE * (scores.response_r or 0))
    receptive = cell.receptive_field
    return receptive if receptive and receptive.held_out_r >= least and receptive.centre() else None


def _spot(receptive: ReceptiveField) -> tuple[str, str]:
    """What an image's field prefers, and where."""
    centre, negative = receptive.centre(), receptive.peak()[2] < 0
    down, across = ("upper", "", "lower")[int(3 * centre["field_y"])], ("left", "", "right")[int(3 * centre["field_x"])]
    place = f"{down} {across}" if down and across else {"upper": "top", "lower": "bottom"}.get(down, across or "centre")
    return ("light", "dark")[negative] if receptive.kind == "brightness" else ("detail", "no detail")[negative], place


def _times(cell: CellTuning) -> str:
    """The best response over the mean, where responses are positive."""
    positive = cell.best_rows and cell.worst_rows[0][1] >= 0 and cell.mean_response > 0
    return rounded(cell.best_rows[0][1] / cell.mean_response) if positive else ""


def frequency_text(hz: float) -> str:
    """As in "4.2 kHz" or "650 Hz"."""
    return f"{rounded(hz / 1000)} kHz" if hz >= 1000 else f"{round(hz, -1):.0f} Hz"
