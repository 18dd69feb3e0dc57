import numpy as np
import pytest

from isoresponse.analysis import condition_effects, conditions_table
from isoresponse.analysis.evaluation.conditions import level_effect

PITCH = np.linspace(0, 1, 12)


def tuning(best, pitch=PITCH):
    return 1 + 15 * np.exp(-0.5 * ((pitch - best) / 0.15) ** 2)


def laser(on):
    return [{"laser": "on" if lit else "off"} for lit in on]


def test_a_change_of_gain_is_told_from_a_change_of_shape(rng, played, blocks):
    order, on = np.divmod(blocks(24, 12), 2)
    off, changed = tuning(0.4)[order], [tuning(0.4), tuning(0.4) / 2, tuning(0.6), 0 * PITCH]
    counts = rng.poisson(np.r_[[np.where(on, means[order], off) for means in changed], [0 * off]])
    table = conditions_table(condition_effects(played(PITCH, order, counts, laser(on))))
    assert table.columns[:7].tolist() == ["unit", "condition", "level", "gain", "gain_low", "gain_high", "shape_p"]
    assert table.gain[:4].tolist() == pytest.approx([1, 0.5, 1, 0], abs=0.12)
    assert table.gain_high[1] < 0.6 and table.gain_low[0] < 1 < table.gain_high[0]
    assert (table.shape_p < 0.001).tolist() == [False, False, True, False, False]
    assert np.isnan(table.gain[4]) and "no clear response" in table.note[4]
    assert (table.level == "on").all() and (table.reference == "off").all() and not table.confounded.any()


def test_a_condition_that_goes_with_some_stimuli_is_not_taken_for_a_gain(rng, played, blocks):
    order = blocks(12, 30)
    on = rng.random(360) < np.where(abs(PITCH[order] - 0.4) < 0.2, 0.8, 0.2)
    counts = rng.poisson(tuning(0.4)[order])
    assert counts[on].mean() > 1.5 * counts[~on].mean()
    assert condition_effects(played(PITCH, order, counts[None], laser(on)))[0].gain == pytest.approx(1, abs=0.15)


def test_a_laser_and_its_power_each_get_their_effect(rng, played, blocks):
    order, power = np.divmod(blocks(36, 12), 3)
    counts = rng.poisson(tuning(0.4)[order] * np.array([1, 0.75, 0.25])[power])
    conditions = [{"laser": "on" if mw else "off", "mw": int(mw)} for mw in power]
    effects = condition_effects(experiment := played(PITCH, order, counts[None], conditions))
    assert [effect.gain for effect in effects] == pytest.approx([0.5, 0.75, 0.25], abs=0.08)
    assert "together with mw" in effects[0].note
    assert (experiment.data.under({"mw": 2}) == (power == 2)).all()
    assert not experiment.data.under({"mw": 2, "laser": "off"}).any()


def test_stimuli_that_never_repeat_are_compared_with_similar_ones(rng, played):
    pitch, on = rng.random(400), rng.random(400) < 0.5
    counts = rng.poisson(tuning(0.4, pitch) * np.where(on, 2, 1))
    assert condition_effects(played(pitch, range(400), counts[None], laser(on)))[0].gain == pytest.approx(2, abs=0.2)


def test_a_condition_that_changes_once_is_confounded_with_drift(rng, played, blocks):
    order = blocks(12, 10)
    (effect,) = condition_effects(played(PITCH, order, rng.poisson(5, (1, 120)), laser(np.arange(120) >= 60)))
    assert effect.confounded and "only once" in effect.note and "drift" in effect.note
    assert not condition_effects(played(PITCH, order, rng.poisson(5, (1, 120))))


@pytest.mark.parametrize("in_blocks", [False, True])
def test_intervals_cover_and_shapes_hold_under_drift_and_overdispersion(rng, blocks, in_blocks):
    order, found = blocks(12, 20), []
    on = np.arange(240) // 12 % 2 == 1 if in_blocks else rng.random(240) < 0.5
    for _ in range(150):
        gains = np.where(on, 0.5, 1) * np.linspace(1, 0.5, 240) * rng.gamma(4, 0.25, 240)
        found.append(level_effect(rng.poisson(tuning(rng.random())[order] * gains).astype(float), order, on))
    assert np.mean([effect["gain_low"] < 0.5 < effect["gain_high"] for effect in found]) > 0.9
    assert np.mean([effect["shape_p"] < 0.05 for effect in found]) < 0.1


def test_a_gain_on_amplitudes_of_both_signs_is_no_change_of_shape(rng, blocks):
    order, on = np.divmod(blocks(24, 8), 2)
    means = (tuning(0.4) - 5)[order] * (1 + on)
    found = [level_effect(rng.normal(means, 1), order, on == 1) for _ in range(100)]
    assert np.mean([effect["shape_p"] < 0.05 for effect in found]) < 0.12
    assert np.mean([effect["gain_low"] < 2 < effect["gain_high"] for effect in found]) > 0.88


def test_the_level_before_a_drug_is_the_reference(rng, played, blocks):
    levels = [{"phase": phase} for phase in np.repeat(["pre", "drug", "wash"], 24).tolist()]
    effects = condition_effects(played(PITCH, blocks(12, 6), rng.poisson(9, (1, 72)), levels))
    assert [(effect.reference, effect.level) for effect in effects] == [("pre", "drug"), ("pre", "wash")]


@pytest.mark.parametrize("levels", [("no laser", "laser"), ("noLED", "LED"), ("pre-drug", "drug"), ("still", "run")])
def test_the_level_without_the_treatment_is_the_reference(rng, played, blocks, levels):
    order, on = np.divmod(blocks(24, 6), 2)
    counts = rng.poisson(tuning(0.4)[order] / (1 + on))
    (effect,) = condition_effects(played(PITCH, order, counts[None], [{"state": levels[lit]} for lit in on]))
    assert (effect.reference, effect.gain) == (levels[0], pytest.approx(0.5, abs=0.12))


def test_a_block_under_a_drug_gets_the_earlier_stimuli_again_and_then_all_the_others(rng, played, blocks):
    before = blocks(6, 5)
    order = np.r_[before, blocks(10, 2)]
    experiment = played(PITCH, order, rng.poisson(tuning(0.4)[order])[None], [{}] * 30 + [{"drug": "on"}] * 20)
    chosen = [experiment.stimuli.index(suggestion.stimulus) for suggestion in experiment.suggest_batch(42, "map")]
    again = before[np.diff(before, prepend=-1) != 0].tolist()
    assert chosen[: len(again)] == again and set(chosen) == set(range(12))
