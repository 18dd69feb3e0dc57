"""Guidance for many units, most of which are not tuned."""

import numpy as np
import pytest

from isoresponse.acquisition import InputError, Parameter, Space, Stimuli, Trial
from isoresponse.analysis import Experiment
from isoresponse.analysis.guidance.screening import screen

SQUARE = Space([Parameter("x", 0, 1), Parameter("y", 0, 1)])
GRID = np.array([(x, y) for x in np.linspace(0, 1, 15) for y in np.linspace(0, 1, 8)])
IDS = tuple(f"s{k}" for k in range(len(GRID)))
POOLS = {
    "space": SQUARE,
    "list": Stimuli(IDS, parameters={"x": GRID[:, 0], "y": GRID[:, 1]}),
    "features": Stimuli(IDS).with_features("place", GRID),
}


def rates_at(point, best, untuned):
    """Tuned cells answer near their best x, if y is above a half. One untuned cell in five is fast."""
    tuned = 1 + 12 * np.exp(-0.5 * ((point[0] - np.array(best)) / 0.12) ** 2) / (1 + np.exp((0.55 - point[1]) / 0.05))
    return np.r_[tuned, np.where(np.arange(untuned) % 5, 2.0, 40.0)]


def run(pool, best, untuned, trials, goal, **options):
    """The experiment, and each trial's point and suggestion."""
    rng, units = np.random.default_rng(0), [f"u{k}" for k in range(len(best) + untuned)]
    experiment, points, made = Experiment(POOLS[pool], units, random_share=0, repeat_share=0), [], []
    for _ in range(trials):
        made.append(suggestion := experiment.suggest(goal, **options))
        points.append(list(suggestion.parameters.values()) or GRID[IDS.index(suggestion.stimulus)])
        counts = rng.poisson(rates_at(points[-1], best, untuned) * rng.gamma(8, 1 / 8, len(units)))
        experiment.add(Trial.of_values(suggestion.stimulus, dict(zip(units, counts, strict=True))))
    return experiment, np.array(points), made


def test_the_screen_finds_tuning_and_is_not_misled_by_drift():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 6))
    features[:, 0] = np.linspace(-2, 2, 200)
    rates = np.hstack([np.tile(np.exp(1 + 0.5 * features[:, [1]]), 20), np.tile(np.linspace(9, 3, 200)[:, None], 60)])
    found = screen([features / 6**0.5], rng.poisson(rates), trends=4)
    assert (found.tuned[:20] > 0.9).all() and (found.tuned[20:] > 0.5).sum() <= 2


@pytest.mark.parametrize("pool", POOLS)
def test_drive_for_all_is_not_led_by_fast_untuned_units(pool):
    points = run(pool, [0.28, 0.3, 0.32], 20, 110, "drive")[1]
    assert np.mean([rates_at(point, [0.3], 0) for point in points[60:]]) > 8  # the mean stimulus gives 2.6


def test_drive_for_all_serves_cells_with_different_preferences():
    points = run("space", [0.15, 0.5, 0.85], 10, 200, "drive")[1]
    rates = np.mean([rates_at(point, [0.15, 0.5, 0.85], 0) for point in points[60:]], 0)
    assert rates.mean() > 3.3 and rates.min() > 2.6  # random stimuli give 2.5, and a starved cell gets 1


@pytest.mark.parametrize("pool", ["space", "list"])
def test_map_for_all_keeps_to_where_cells_answer(pool):
    points = run(pool, np.linspace(0.1, 0.9, 20), 40, 160, "map")[1]
    assert np.mean(points[60:, 1] > 0.5) > 0.72
    assert np.histogram(points[:, 0], 4, (0, 1))[0].min() > 20


def test_cells_in_turn_each_get_one_and_untuned_ones_none():
    made = run("space", [0.2, 0.5, 0.8], 12, 200, "map", in_turn=True)[2]
    served = [reason.split(" give ")[1].split()[0] for reason in (each.reason for each in made) if " give " in reason]
    assert set(list(dict.fromkeys(served))[:3]) == {"u0", "u1", "u2"}
    assert np.isin(served, ["u0", "u1", "u2"]).mean() > 0.9


@pytest.mark.parametrize("in_turn", [False, True])
def test_a_mapped_cell_leaves_trials_for_finding_the_others(in_turn):
    points = run("space", [0.15], 2, 300, "map", in_turn=in_turn)[1]
    assert np.mean(points[150:, 0] > 0.5) > 0.2  # where the mapped cell is at rest


@pytest.mark.parametrize("pool", ["space", "features"])
@pytest.mark.parametrize("stray", [0.01, None])
def test_a_cell_that_is_lost_or_no_longer_recorded_gets_no_more_turns(pool, stray):
    experiment, rng, reasons = Experiment(POOLS[pool]), np.random.default_rng(0), []
    for trial in range(220):
        reasons.append((made := experiment.suggest("boundary")).reason)
        point = list(made.parameters.values()) or GRID[IDS.index(made.stimulus)]
        lost, kept = rates_at(point, [0.25, 0.75], 0)
        rates = {"lost": lost if trial < 100 else stray, "kept": kept}
        counts = {unit: rng.poisson(rate) for unit, rate in rates.items() if rate}
        experiment.add(Trial.of_values(made.stimulus, counts))
    assert any(" lost " in reason for reason in reasons[:120])
    assert sum(" give kept " in reason for reason in reasons[170:]) >= 38


@pytest.mark.parametrize("pool", POOLS)
def test_iso_for_all_matches_for_the_tuned_ones(pool):
    experiment, points, made = run(pool, [0.3, 0.32], 20, 100, "map")
    reference = int(np.argmin(np.abs(points - [0.18, 0.9]).sum(1)))
    batch = experiment.suggest_batch(3, "iso", reference=made[reference].stimulus, banned=[made[reference].stimulus])
    found = np.array([list(each.parameters.values()) or GRID[IDS.index(each.stimulus)] for each in batch])
    wanted = rates_at(points[reference], [0.31], 0)[0]
    assert np.median([abs(rates_at(point, [0.31], 0)[0] - wanted) for point in found]) < 4  # 8 for most stimuli
    assert np.median(np.linalg.norm(found - points[reference], axis=1)) > 0.15


def test_the_contours_band_holds_the_true_contour():
    experiment = run("space", [0.5], 0, 150, "boundary", level=6.0)[0]
    contour = experiment.contour("u0", 6.0)
    truth = np.array([[rates_at((x, y), [0.5], 0)[0] for x in contour.x] for y in contour.y])
    inside, called = truth > 6, contour.mean > 6
    assert (inside & called).sum() / (inside | called).sum() > 0.8
    assert contour.band[inside != called].mean() > 0.9 and contour.band.mean() < 0.3
    with pytest.raises(InputError, match="two different"):
        experiment.contour("u0", plane=("x", "x"))
    with pytest.raises(InputError, match="for the goal 'boundary'"):
        experiment.suggest("drive", level=3)
