"""An iso-response test in words, for the window, the log, the rig and the report."""

from __future__ import annotations

from math import isfinite
from typing import TYPE_CHECKING, Literal

from .wording import counted, listed

if TYPE_CHECKING:
    from ..acquisition.iso_plans import IsoPlan
    from ..analysis.equivalence.running import IsoResult, MatchResult

TONES: dict[str, Literal["", "good", "bad", "warning"]] = {
    "running": "",
    "confirmed": "good",
    "refuted": "bad",
    "undecided": "warning",
}
_MOST_NAMED = 4


def cells_of(plan: IsoPlan) -> str:
    return listed(plan.units) if len(plan.units) <= _MOST_NAMED else counted(len(plan.units), "cell")


def prediction(plan: IsoPlan) -> str:
    """What is predicted, and how long it will take."""
    text = (
        f"{listed(plan.matches)} should match {plan.reference} for {cells_of(plan)}, within {plan.margin:.0%} of the "
        f"distance of the {'controls' if plan.controls[1:] else 'control'} {listed(plan.controls)}. "
    )
    if plan.held_back:
        return f"{text}{counted(plan.most_trials, 'trial')} are held back; true matches need about {_needed(plan)}."
    return f"{text}True matches need about {_needed(plan)} trials; it ends after {plan.most_trials:,} at most."


def headline(result: IsoResult) -> str:
    """As in "Test 1: confirmed after 84 trials."."""
    if result.outcome == "running":
        state = f"running, with {result.trials:,} of about {_needed(result.plan)} trials"
    else:
        state = f"{result.outcome} after {counted(result.trials, 'trial')}"
    return " ".join(filter(None, [f"Test {result.number}: {state}.", result.why]))


def interval(match: MatchResult) -> str:
    """As in "0.12 [0.00, 0.41]"."""
    if not isfinite(match.distance):
        return "not measured"
    return f"{match.distance:.2f} [{match.low:.2f}, {f'{match.high:.2f}' if isfinite(match.high) else '∞'}]"


def sentence(result: IsoResult, started: int) -> str:
    """For a paper. `started` is how many tests the experiment has."""
    plan, parts = result.plan, len(result.plan.edges_s) - 1
    measure = "mean responses"
    if parts > 0:
        span = f"from {1000 * plan.edges_s[0]:g} to {1000 * plan.edges_s[-1]:g} ms"
        measure = f"mean spike counts {f'in {parts} bins ' * (parts > 1)}{span}"
    trials = "held-back trials, which the prediction had not seen" if plan.held_back else "new, interleaved trials"
    matches = "; ".join(f"{match.stimulus} at {interval(match)}, {match.outcome}" for match in result.results)
    verdict = {
        "running": "The test was still running",
        "confirmed": "The prediction was confirmed",
        "refuted": "The prediction was refuted",
        "undecided": "The test was undecided",
    }[result.outcome]
    return (
        f"For {cells_of(plan)}, we predicted that {listed(plan.matches)} would evoke the same response as "
        f"{plan.reference}, to within {plan.margin:g} of the distance of {counted(len(plan.controls), 'control')}. "
        f"{verdict} after {result.trials:,} {trials} ({len(result.positions)} of each stimulus; sequential equivalence "
        f"test on {'the roots of ' * ('signed' not in plan.kinds)}{measure}). Distances as shares of the controls', "
        f"with 95% repeated confidence intervals: {matches}. "
        + (result.why and f"{result.why} ")
        + ("No other test was started." if started == 1 else f"This was one of {started} tests that were started.")
    )


def _needed(plan: IsoPlan) -> str:
    return f"{float(f'{plan.trials_needed:.2g}'):,.0f}"
