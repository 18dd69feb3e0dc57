from dataclasses import replace

import numpy as np
import pytest
import quantities as pq
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from isoresponse.acquisition import InputError, Recording, Sound, Stimuli, Trial
from isoresponse.acquisition.simulated import SimulatedRig
from isoresponse.analysis import Experiment, assess, propose_window
from isoresponse.analysis.responses.distances import DISTANCES
from isoresponse.analysis.scores import chi_square, pair_score


@pytest.mark.parametrize("seed", range(3))
def test_order_and_looking_along_the_way_do_not_change_the_metric(make_toy, seed):
    toy = make_toy(seed)
    units = [("bump", "slope", "flat"), ("slope", "bump"), ("bump#late",)]
    trials = [toy.trial(toy.rng.integers(60), units[toy.rng.integers(3)]) for _ in range(150)]
    online = toy.experiment()
    for count, position in enumerate(toy.rng.permutation(150)):
        online.add(trials[position])
        if count % 40 == 0:
            online.coordinates(online.units)
    batch = Experiment.of(Recording(toy.stimuli, (), trials), window=(0, 0.1))
    for unit in batch.units:
        assert_allclose(online.predicted_distances(unit), batch.predicted_distances(unit), atol=1e-8)


def test_distances_are_a_quadratic_form_in_the_features(toy):
    experiment = toy.experiment(range(60))
    metric = experiment.metric("bump")
    apart = metric.features[:8, None] - metric.features[:8]
    assert_allclose(((apart @ metric.matrix) * apart).sum(2), experiment.predicted_distances("bump")[:8, :8], atol=1e-9)
    values, vectors = metric.axes
    assert (values > 0).all()
    assert_allclose(vectors * values @ vectors.T, metric.matrix, atol=1e-10)


def test_unplayed_stimuli_get_their_true_distances_on_the_scale_of_chi_square(toy):
    experiment = toy.experiment(np.tile(np.arange(80), 4))
    for unit in ("bump", "slope"):
        learned, true = experiment.predicted_distances(unit, toy.stimuli.ids[80:]), chi_square(toy.rates[unit][80:])
        assert pair_score(learned, true) > 0.93
        assert 0.6 < learned.mean() / true.mean() < 1.6
    assert experiment.predicted_distances("flat").mean() < 0.02 * experiment.predicted_distances("bump").mean()


def test_unequal_repeats_do_not_pass_for_tuning(make_toy):
    toy = make_toy(count=800)
    toy.rates["flat"][:] = 0.2
    experiment = toy.experiment(np.repeat(np.arange(800), np.where(toy.x[:, 0] > 0, 10, 1)), ["flat"])
    assert experiment.metric("flat").fit.tuning[0] < 3
    measured, often = experiment.measured_distances("flat"), toy.x[:, 0] > 0
    inflated = chi_square(experiment.responses("flat").mean)[np.ix_(~often, ~often)].mean()
    for a, b in ((often, often), (often, ~often), (~often, ~often)):
        assert abs(measured[np.ix_(a, b)].mean()) < 0.1 * inflated
    spread = (experiment.snapshot("flat").measured_coordinates ** 2).sum(1)
    assert spread[~often].mean() < 2.5 * spread[often].mean()


def test_simulated_cells_approach_their_true_metrics(chirps):
    rig, experiment, scores = SimulatedRig(), Experiment(chirps), []
    units = [unit for unit in rig.units if not rig.kinds[unit].startswith("unresponsive")]
    for count in range(1, 401):
        experiment.add(rig.trial(experiment.suggest().stimulus))
        if count in (25, 400):
            true = [chi_square(rig.rates(unit, experiment.settings.bin_edges_s)[::3]) for unit in units]
            learned = [experiment.predicted_distances(unit, range(0, 300, 3)) for unit in units]
            scores.append(np.array([pair_score(*pair) for pair in zip(learned, true, strict=True)]))
    assert scores[1].min() > 0.7
    assert scores[1].mean() > scores[0].mean() + 0.05


def test_counts_match_a_histogram_and_a_spike_on_an_edge_goes_to_the_later_bin(toy):
    experiment = Experiment(toy.stimuli, window=(10 * pq.ms, 0.1 * pq.s), bin_width=30 * pq.ms)
    times_s = np.array([0.0099, 0.01, 0.04, 0.07, 0.0999, 0.1])
    experiment.add(Trial.of_spikes("s3", {"u": times_s + 1234.56, "silent": []}, onset_s=1234.56))
    assert_array_equal(experiment.responses("u").counts, [[1, 1, 2]])
    assert_array_equal(experiment.data.sums.totals[3], [4, 0])
    assert len(experiment.responses("silent").row) == 1


def test_an_unrecorded_unit_is_not_silent(toy):
    trials = [toy.trial(position) for position in range(60)]
    masked = [replace(trial, recorded=np.array([False, True, True])) for trial in map(toy.trial, range(60, 120))]
    whole, part = (
        Experiment.of(Recording(toy.stimuli, (), kept), window=(0, 0.1)) for kept in (trials + masked, trials)
    )
    for experiment in (whole, part):
        experiment.set_excluded(units=["slope", "flat"])
    assert_allclose(whole.predicted_distances("bump"), part.predicted_distances("bump"))
    assert [scores.trials for scores in assess(whole)] == [60, 120, 120]


@pytest.mark.parametrize("amplitudes", [False, True])
def test_excluding_a_trial_is_as_if_it_never_was_and_can_be_undone(toy, amplitudes):
    trials = [toy.trial(position) for position in range(50)]
    if amplitudes:
        trials = [Trial.of_values(f"s{i}", {"bump": 1e30 if i == 7 else toy.x[i, 0] + toy.x[i, 1]}) for i in range(50)]
    experiment = Experiment.of(Recording(toy.stimuli, (), trials), window=(0, 0.1))
    before = experiment.predicted_distances("bump")
    experiment.set_excluded(trials=[0, 7])
    without = Experiment.of(Recording(toy.stimuli, (), trials[1:7] + trials[8:]), window=(0, 0.1))
    for same in (experiment, experiment.rebuilt()):
        assert_allclose(same.predicted_distances("bump"), without.predicted_distances("bump"), atol=1e-9)
    experiment.set_excluded(trials=[])
    assert_allclose(experiment.predicted_distances("bump"), before)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_signed_amplitudes_take_no_root_whatever_their_unit(toy, scale):
    experiment = Experiment(toy.stimuli)
    for position in range(60):
        experiment.add(Trial.of_values(f"s{position}", {"v": scale * (toy.x[position, 1] + toy.rng.normal(0, 0.02))}))
    true = cdist(toy.x[:, 1:2], toy.x[:, 1:2], "sqeuclidean")
    assert_allclose(experiment.predicted_distances("v") / scale**2, true, atol=0.15)
    snapshot = experiment.snapshot("v")
    assert snapshot.embeddings["learned"].coordinates.shape == (120, 1)
    assert assess(experiment)[0].pair_score > 0.95


def test_stimuli_and_features_join_mid_run(toy):
    hidden = toy.rng.normal(size=(120, 2))
    first = Stimuli(toy.stimuli.ids[:60], parameters={"c": toy.x[:60, 2]})
    experiment = Experiment(first)
    values = [Trial.of_values(f"s{i}", {"v": hidden[i, 0]}) for i in range(120)]
    for trial in values[:60]:
        experiment.add(trial)
    experiment.add_stimuli(Stimuli(toy.stimuli.ids[60:], parameters={"c": toy.x[60:, 2]}))
    experiment.add(values[60])
    true = cdist(hidden[61:, :1], hidden[61:, :1], "sqeuclidean")
    assert pair_score(experiment.predicted_distances("v", range(61, 120)), true) < 0.3
    experiment.add_features("mine", hidden)
    assert pair_score(experiment.predicted_distances("v", range(61, 120)), true) > 0.99
    assert next(iter(experiment.snapshot("v").feature_weights)) == "mine"
    assert_allclose(experiment.rebuilt().coordinates("v"), experiment.coordinates("v"), atol=1e-9)


def test_a_new_cell_starts_from_the_population_or_an_earlier_experiment(make_toy):
    toy, scores = make_toy(), {"alone": [], "others": [], "earlier": []}
    toy.rates["bump"] /= 4
    earlier = toy.experiment(np.tile(np.arange(120), 2), [f"bump#{k}" for k in range(6)])
    for seed in range(6):
        trials = [toy.trial(position, [f"bump#new{seed}"]) for position in toy.rng.permutation(120)[:8]]
        started = {"alone": toy.experiment(), "others": earlier.rebuilt(), "earlier": toy.experiment()}
        started["earlier"].use_population(earlier.recording())
        for how, experiment in started.items():
            for trial in trials:
                experiment.add(trial)
            scores[how].append(
                pair_score(experiment.predicted_distances(trials[0].units), chi_square(toy.rates["bump"]))
            )
    assert min(np.mean(scores["others"]), np.mean(scores["earlier"])) > np.mean(scores["alone"]) + 0.2
    earlier.add(toy.trial(0, ["bump#once"]))
    assert pair_score(earlier.predicted_distances("bump#once"), chi_square(toy.rates["bump"])) > 0.8


def test_an_earlier_experiment_lends_to_other_sounds(chirps):
    rig = SimulatedRig()
    earlier = Recording(chirps, rig.units, [rig.trial(stimulus) for stimulus in chirps.ids[:150]])
    experiment = Experiment(Stimuli(chirps.ids[200:260], "sound", chirps.media[200:260]), ["new"], window=(0, 0.1))
    experiment.use_population(replace(earlier, excluded_units=frozenset(rig.units[1:])))
    true = chi_square(rig.rates(rig.units[0], experiment.settings.bin_edges_s)[200:260])
    assert pair_score(experiment.predicted_distances("new"), true) > 0.7
    experiment.add_stimuli(Stimuli(("more",), "sound", chirps.media[:1]))
    assert experiment.predicted_distances("new").shape == (61, 61)


def test_a_group_has_the_sum_of_its_cells_metrics(toy):
    experiment = toy.experiment(range(50))
    both = experiment.predicted_distances("bump") + experiment.predicted_distances("slope")
    assert_allclose(experiment.predicted_distances(["bump", "slope"]), both, atol=1e-9)


@pytest.mark.parametrize("distance", DISTANCES)
def test_every_response_distance_can_be_learned_and_scored(toy, distance):
    late = toy.x[:, 0] > 0
    toy.rates["bump"] = np.where(late[:, None], 3 * np.roll(toy.rates["flat"], 4, 1), toy.rates["flat"])
    experiment = toy.experiment(np.tile(np.arange(40), 4), ["bump"], distance=distance)
    learned, late = experiment.predicted_distances("bump")[40:, 40:], late[40:]
    assert learned[late != late[:, None]].mean() > 3 * learned[late == late[:, None]].mean()
    assert assess(experiment)[0].pair_score > 0.4
    assert np.isnan(experiment.snapshot("bump").embeddings["measured"].coordinates[40:]).all()


def long_sounds(rng):
    lengths = (0.75, 1.0, 0.62, 0.9)
    envelopes = [np.repeat(rng.random(round(100 * length)) ** 4, 80) for length in lengths]
    sounds = tuple(Sound(0.1 * envelope * rng.normal(size=len(envelope)), 8000) for envelope in envelopes)
    return Stimuli(tuple("abcd"), "sound", sounds), envelopes


def test_long_sounds_are_segments_that_keep_their_lead_in(rng):
    stimuli, envelopes = long_sounds(rng)
    experiment = Experiment(stimuli)
    assert np.bincount(experiment.rows.stimulus).tolist() == [7, 10, 6, 9]
    assert experiment.data.span_s("c") == pytest.approx((0, 0.6))
    for name, envelope in [*zip("abc", envelopes, strict=False)] * 10:
        times_s = np.flatnonzero(rng.random(len(envelope)) < 0.05 * envelope) / 8000 + 0.02
        experiment.add(Trial.of_spikes(name, {"u": times_s}))
    assert_array_equal(
        experiment.responses("u").counts[:7].ravel(), np.histogram(experiment.trials[0].spikes.times_s, 70, (0, 0.7))[0]
    )
    assert_allclose(experiment.responses("u").mean.sum(1) * 10, experiment.data.sums.totals[:23, 0])
    predicted, true = experiment.snapshot("u").predicted[23:], np.roll(envelopes[3][::80], 2).reshape(9, 10)
    assert np.corrcoef(predicted[1:, :2].ravel(), true[1:, :2].ravel())[0, 1] > 0.7  # caused by the segment before
    assert experiment.suggest(allowed=["d"]).stimulus == "d"
    assert len(Experiment(stimuli, segment=0).rows) == len(Experiment(stimuli, window=(0, 0.5)).rows) == 4
    assert experiment.predicted_distances("u", ["c", "d@0.1"]).shape == (7, 7)


def test_the_window_is_fixed_by_the_first_trial_or_proposed_from_all(toy):
    experiment = Experiment(toy.stimuli)
    for duration_s in (0.08, 0.1):
        experiment.add(replace(toy.trial(0), duration_s=duration_s))
    assert experiment.settings.window == (0, 0.08)
    trials = [
        Trial.of_spikes(
            "s0", {"u": np.r_[toy.rng.uniform(-0.2, 0.6, 4), toy.rng.uniform(0.15, 0.25, 5)]}, observed_s=(-0.2, 0.6)
        )
        for _ in range(60)
    ]
    assert propose_window(trials) == pytest.approx((0.14, 0.26), abs=0.011)
    assert Experiment.of(Recording(toy.stimuli, (), trials)).settings.window == propose_window(trials)


def test_bad_input_is_named_and_changes_nothing(toy):
    experiment = toy.experiment(range(5))
    revision = experiment.data.revision
    for message, attempt in {
        "Unknown stimulus 'x'": lambda: experiment.add(Trial.of_spikes("x", {"new": []})),
        "outside the data": lambda: experiment.add(Trial.of_spikes("s0", {"new": []}, observed_s=(0, 0.05))),
        "has values": lambda: experiment.add(Trial.of_values("s0", {"new": 1})),
        "Unknown unit 'x'": lambda: experiment.predicted_distances("x"),
        "stop after the start": lambda: experiment.rebuilt(window=(0.1, 0)),
        "do not suit": lambda: experiment.rebuilt(bin_width=10),
        "not a time": lambda: experiment.rebuilt(bin_width=1 * pq.m),
        "Only sounds": lambda: experiment.rebuilt(segment=0.1),
        "more than once": lambda: experiment.add_stimuli(toy.stimuli),
        "3 rows for 120": lambda: experiment.add_features("mine", np.eye(3)),
        "none is at 9": lambda: experiment.set_excluded([9]),
    }.items():
        with pytest.raises(InputError, match=message):
            attempt()
    assert (experiment.data.revision, len(experiment.trials), len(experiment.units)) == (revision, 5, 3)


@pytest.mark.parametrize("seed", range(24))
def test_any_small_experiment_can_be_shown_scored_and_guided(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([1, 2, 5, 20]))
    ids = tuple(f"s{i}" for i in range(count))
    sounds = tuple(Sound(rng.normal(size=rng.choice([3, 800, 6000])) * rng.choice([0, 0.1]), 8000) for _ in ids)
    stimuli = [
        Stimuli(ids),
        Stimuli(ids, parameters={"same": np.ones(count), "kind": rng.choice(["x", "y"], count)}),
        Stimuli(ids, parameters={"gap": rng.choice([np.nan, 1, 2], count)}),
        Stimuli(ids, "sound", sounds),
    ][seed % 4]
    experiment, amplitudes = Experiment(stimuli, ["never"]), rng.random() < 0.3
    for step in range(rng.choice([1, 3, 40])):
        goal = ("map", "drive", "boundary", "iso")[step % 4]
        stimulus = experiment.suggest(goal, reference="s0").stimulus
        spikes = {"silent": [], "same": [0.0001], "u": rng.random(rng.poisson(3)) / 5}
        values = {"silent": 0, "same": 2.5, "u": rng.normal()}
        experiment.add(Trial.of_values(stimulus, values) if amplitudes else Trial.of_spikes(stimulus, spikes))
    for units in (*experiment.units, experiment.units):
        snapshot = experiment.snapshot(units)
        assert np.isfinite(snapshot.coordinates).all() and np.isfinite(snapshot.predicted).all()
        assert_array_equal(np.isnan(snapshot.measured_coordinates).any(1), snapshot.repeats == 0)
    for scores in assess(experiment):
        empty = {name for name, value in vars(scores).items() if value is None}
        assert empty - {"curve", "sets_stability"} == set(scores.reasons)
        assert all(np.isfinite(value) for value in vars(scores).values() if isinstance(value, float))
        assert scores.unit == "u" or scores.verdict in ("too little data", "no better than chance")
