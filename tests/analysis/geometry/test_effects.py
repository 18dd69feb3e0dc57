"""Effects, best values and widths agree with simulated cells whose tuning is known."""

import numpy as np
import pytest

from isoresponse.acquisition import InputError, Stimuli, Trial
from isoresponse.analysis import Experiment, assess
from isoresponse.analysis.geometry.directions import tuning_columns
from isoresponse.analysis.geometry.measured_effects import Measured, measured_effect


def grid(**axes):
    return {name: column.ravel() for name, column in zip(axes, np.meshgrid(*axes.values(), indexing="ij"), strict=True)}


def bump(x, centre, width):
    return np.exp(-0.5 * ((x - centre) / width) ** 2)


def played(table, means, rng, repeats=15, **settings):
    """Poisson cells, from their mean counts by name."""
    ids = tuple(f"s{k}" for k in range(len(next(iter(table.values())))))
    experiment = Experiment(Stimuli(ids, parameters=table), **settings)
    for position in np.concatenate([rng.permutation(len(ids)) for _ in range(repeats)]):
        counts = {unit: float(rng.poisson(mean[position])) for unit, mean in means.items()}
        experiment.add(Trial.of_values(ids[position], counts))
    return experiment


def by_name(experiment, units="u"):
    return {direction.name: direction for direction in experiment.snapshot(units, quick=True).directions}


def test_best_values_widths_and_effects_are_the_true_ones(rng):
    table = grid(hz=np.geomspace(500, 16000, 16), direction=np.arange(0.0, 360, 30), laser=[0.0, 1])
    circle = np.exp(2 * (np.cos(np.radians(table["direction"] - 350)) - 1))
    experiment = played(table, {"u": 1 + 30 * bump(np.log2(table["hz"]), 12, 0.5) * circle}, rng, 6)
    columns = tuning_columns(experiment.model, 0)
    assert np.log2(columns["best_hz"]) == pytest.approx(12, abs=0.15)
    assert columns["width_hz"] == pytest.approx(2.355 * 0.5, rel=0.15)
    assert (columns["best_direction"] + 180) % 360 == pytest.approx(170, abs=12)
    assert columns["width_direction"] == pytest.approx(2 * np.degrees(np.arccos(1 - np.log(2) / 2)), rel=0.15)
    assert columns["effect_hz"] == pytest.approx(30 / 31, abs=0.03)
    assert (columns["best_laser"], columns["width_laser"]) == (None, None) and columns["effect_laser_high"] < 0.2
    assert sum(direction.share for direction in by_name(experiment).values()) == pytest.approx(1)


def test_the_margin_decides_what_is_invariant(rng):
    table = grid(place=np.linspace(0, 1, 8), contrast=np.linspace(0, 1, 4))
    experiment = played(table, {"u": (5 + 60 * table["place"]) * (0.7 + 0.3 * table["contrast"])}, rng)
    effect = (found := by_name(experiment)["contrast"]).effect
    assert found.kind == "sensitive" and effect.low < 0.3 < effect.high < 0.42 and effect.margin == 0.2
    assert by_name(experiment.rebuilt(margin=0.5))["contrast"].kind == "invariant"


def test_a_mixture_that_the_cell_ignores_is_named_in_the_user_s_units(rng):
    table = grid(hz=np.geomspace(1000, 16000, 10), db=np.linspace(20, 80, 10))
    found = by_name(played(table, {"u": 2 + 40 * bump(np.log2(table["hz"]) + table["db"] / 10, 17, 1.2)}, rng))
    (ignored,) = (direction for direction in found.values() if direction.kind == "invariant")
    assert found["hz"].kind == found["db"].kind == "sensitive"
    assert ignored.pattern[1] * 60 / (ignored.pattern[0] * 4) == pytest.approx(-10, rel=0.1)
    assert ignored.name.startswith("hz +1 oct with db -")


def test_a_dip_is_an_effect_and_parameters_that_go_together_are_untested(rng):
    table = grid(a=np.linspace(0, 1, 9), b=np.linspace(0, 1, 9))
    means = {"u": 20 - 18 * bump(table["a"], 0.5, 0.15) * bump(table["b"], 0.3, 0.15)}
    assert {direction.kind for direction in by_name(played(table, means, rng)).values()} == {"sensitive"}
    found = by_name(played(table | {"twice": 2 * table["a"]}, means, rng))
    assert [found[name].kind for name in ("a", "twice", "b")] == ["untested", "untested", "sensitive"]


def test_a_cell_s_effects_owe_nothing_to_its_neighbours(rng):
    table = grid(a=np.linspace(0, 1, 8), b=np.linspace(0, 1, 4))
    means = {f"n{k}": 2 + 30 * table["a"] * table["b"] for k in range(8)} | {"u": 2 + 30 * table["a"]}
    together = played(table, means, rng)
    among = by_name(together)["b"]
    assert among.kind == "invariant" and by_name(together, ["u", "n0"])["b"].kind == "sensitive"
    together.set_excluded(units=[f"n{k}" for k in range(8)])
    assert by_name(together)["b"].effect.high == pytest.approx(among.effect.high, abs=0.01)


def test_a_parameter_that_only_delays_the_spikes_is_not_invariant(rng):
    table = grid(a=np.linspace(0, 1, 6), delay=np.linspace(0, 0.05, 4), c=[0.0, 1])
    experiment = Experiment(Stimuli(tuple(f"s{k}" for k in range(48)), parameters=table), window=(0, 0.1))
    for k in rng.permutation(np.tile(np.arange(48), 12)):
        spikes = table["delay"][k] + np.sort(rng.uniform(0, 0.05, rng.poisson(2 + 20 * table["a"][k])))
        experiment.add(Trial.of_spikes(f"s{k}", {"u": spikes}))
    found = by_name(experiment)
    assert (found["delay"].kind, found["c"].kind) == ("untested", "invariant") and found["delay"].effect.high < 0.2


@pytest.mark.parametrize("profile", [lambda x: x, lambda x: np.sin(40 * x) > 0, lambda x: abs(x - 0.4) < 0.05])
def test_a_measured_effect_at_the_margin_is_seldom_called_invariant_and_none_usually_is(rng, profile):
    places = np.tile(np.linspace(0, 1, 12), 10)

    def highs(size):
        for _ in range(40):
            measured = Measured(rng.poisson(100 * (1 - size * profile(places))) / 10, np.full(120, 10), np.ones(120))
            yield measured_effect(places, np.arange(120), measured, "line", 0.2).high

    assert np.mean(np.fromiter(highs(0.2), float) < 0.2) <= 0.1
    assert np.mean(np.fromiter(highs(0), float) < 0.2) >= 0.9


def test_few_stimuli_silence_and_a_peak_finer_than_the_steps(rng):
    pair = played({"a": np.array([0.0, 1])}, {"u": np.array([2, 20.0]), "silent": np.zeros(2)}, rng, 30)
    assert by_name(pair)["a"].effect.size == pytest.approx(0.9, abs=0.06)
    assert by_name(pair, "silent")["a"].kind == "untested" and tuning_columns(pair.model, 1)["best_a"] is None
    curve = by_name(played({"a": np.arange(0, 24.0, 2)}, {"u": 20.0 * (np.arange(12) == 5)}, rng))["a"].curve
    assert curve.best == pytest.approx(10, abs=0.5) and curve.width is None


def test_a_feature_that_the_cell_ignores_is_not_called_sensitive(rng):
    x, y = grid(x=np.linspace(0, 1, 12), y=[0.0, 1, 2]).values()
    experiment = played({"same": np.ones(36)}, {"u": 2 + 20 * x}, rng)
    experiment.add_features("mine", np.c_[x, y])
    found = by_name(experiment)
    assert abs(found["Axis 1"].pattern[1]) < 0.1 and found["Other 1"].effect.low == 0


def test_drift_is_not_the_effect_of_a_parameter_played_in_blocks(rng):
    table = grid(contrast=np.linspace(0, 1, 4), place=np.linspace(0, 1, 8))
    order = np.concatenate([8 * block + rng.permutation(8) for block in range(4) for _ in range(12)])
    tuning, experiment = (
        1 + 30 * bump(table["place"], 0.5, 0.2),
        Experiment(Stimuli(tuple(map(str, range(32))), parameters=table)),
    )
    for position, gain in zip(order, np.linspace(1, 0.5, len(order)), strict=True):
        means = {"u": gain * tuning[position], "real": tuning[position] * (0.1 + table["contrast"][position])}
        experiment.add(Trial.of_values(str(position), {unit: rng.poisson(mean) for unit, mean in means.items()}))
    assert {name: found.kind for name, found in by_name(experiment).items()} == {
        "place": "sensitive",
        "contrast": "untested",
    }
    assert by_name(experiment, "real")["contrast"].kind == "sensitive"
    drifting = assess(experiment)[0]
    assert drifting.tuning["best_contrast"] is None and "contrast were played one after" in drifting.remarks[0]


def test_a_parameter_that_matters_for_one_stimulus_is_not_invariant(rng):
    table = grid(place=np.linspace(0, 1, 12), contrast=np.linspace(0, 1, 5))
    tuning = 1 + 25 * bump(table["place"], 5 / 11, 0.2)
    means = {f"u{k}": tuning + 12 * (np.arange(60) == 25 + k % 5) for k in range(20)}
    experiment = played(table, means, rng)
    assert sum(by_name(experiment, unit)["contrast"].kind == "invariant" for unit in means) <= 1  # a 95% bound


def test_new_stimuli_may_be_given_as_lists_but_need_every_parameter(rng):
    table = grid(place=np.linspace(0, 1, 6), contrast=np.linspace(0, 1, 4))
    experiment = played(table, {"u": 2 + 10 * table["place"] + 5 * table["contrast"]}, rng)
    saved, whole = experiment.saved_metrics(), Stimuli(("new",), parameters={"place": [0.5], "contrast": [0.4]})
    for place in (experiment.predict, saved.responses):
        assert place("u", whole) == pytest.approx([9], rel=0.1)
        with pytest.raises(InputError, match="Give contrast too"):
            place("u", Stimuli(("new",), parameters={"place": [0.5]}))


@pytest.mark.parametrize("offset", [-60, -0.5, 8, 1000])
def test_amplitudes_with_no_true_zero_are_judged_against_their_range(rng, offset):
    table = grid(hz=np.geomspace(500, 16000, 12), laser=[0.0, 1])
    ids, means = tuple(f"s{k}" for k in range(24)), offset + 2 * bump(np.log2(table["hz"]), 12, 0.7)
    experiment = Experiment(Stimuli(ids, parameters=table))
    for position in np.concatenate([rng.permutation(24) for _ in range(10)]):
        experiment.add(Trial.of_values(ids[position], {"u": rng.normal(means[position], 0.2)}))
    found = by_name(experiment)
    assert (found["hz"].kind, found["laser"].kind) == ("sensitive", "invariant")
    assert found["hz"].effect.size == pytest.approx(1, abs=0.1)


def test_high_spike_counts_are_not_taken_for_an_offset(rng):
    table = grid(hz=np.geomspace(500, 16000, 12))
    experiment = played(table, {"u": 300 + 100 * bump(np.log2(table["hz"]), 12, 0.7)}, rng)
    assert by_name(experiment)["hz"].effect.size == pytest.approx(0.25, abs=0.04)
