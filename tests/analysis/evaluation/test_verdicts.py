import numpy as np
import pytest
from scipy import stats

from isoresponse.acquisition import Space, Stimuli, Trial
from isoresponse.acquisition.space import Parameter
from isoresponse.analysis import Experiment, assess
from isoresponse.analysis.embedding import squared_distances
from isoresponse.analysis.evaluation import assessment
from isoresponse.analysis.evaluation.stopping import MOST_GAIN, trials_needed
from isoresponse.analysis.scores import pair_score


def bumps(rng, pitch, width, cells=6, peak=12):
    return 0.5 + peak * np.exp(-0.5 * ((pitch - rng.uniform(0.3, 0.7, (cells, 1))) / width) ** 2)


def test_two_stimuli_are_enough_to_be_told_apart(rng, scored, blocks):
    order = blocks(2, 20)
    table = scored([0, 1], order, rng.poisson(np.array([[3, 9], [5, 5]])[:, order]))
    assert table.verdict.tolist() == ["selective, not predicted", "too little data"]
    assert table.best_stimulus[0] == "s1" and table.response_r.isna().all()


def test_twelve_stimuli_are_enough_for_every_verdict(rng, scored, blocks):
    pitch, order = np.linspace(0, 1, 12), blocks(12, 60)
    means = np.r_[bumps(rng, pitch, 0.2, 1), np.full((1, 12), 5), [[2, 9, 4, 12, 1, 7, 8, 1, 12, 3, 10, 2]]]
    table = scored(pitch, order, rng.poisson(means[:, order]))
    assert table.verdict.tolist() == ["done", "no better than chance", "selective, not predicted"]
    assert table.response_r[0] > 0.95 and table.trials_needed[0] == 0


def test_stimuli_that_never_repeat_are_judged_by_prediction(rng, scored):
    pitch = rng.random(150)
    table = scored(pitch, range(150), rng.poisson(np.r_[bumps(rng, pitch, 0.15, 2), np.full((2, 150), 5)]))
    assert table.tuned.tolist() == [True, True, False, False]


@pytest.mark.parametrize("stimuli", [30, 240])
def test_drift_through_stimuli_played_in_order_is_left_undecided_with_the_reason(rng, scored, stimuli):
    order = np.repeat(np.arange(stimuli), 240 // stimuli)
    table = scored(np.linspace(0, 1, stimuli), order, rng.poisson(np.tile(np.linspace(20, 10, 240), (6, 1))))
    assert table.response_r.min() > 0.4
    assert (table.verdict == "too little data").all() and table.notes.str.contains("cannot be told from drift").all()


@pytest.mark.parametrize(("gap_s", "cycled", "noted"), [(0.05, True, True), (1, True, False), (0.05, False, False)])
def test_a_quick_fixed_cycle_is_noted(rng, blocks, gap_s, cycled, noted):
    experiment = Experiment(Stimuli(tuple("abcdef"), parameters={"hz": np.arange(6.0)}), window=(0, 0.05))
    for trial, stimulus in enumerate(np.tile(np.arange(6), 6) if cycled else blocks(6, 6)):
        spikes = trial * gap_s + rng.uniform(0, 0.05, 1 + stimulus)
        experiment.add(Trial.of_spikes("abcdef"[stimulus], {"u": spikes}, onset_s=trial * gap_s))
    assert any("fixed cycle" in remark for remark in assess(experiment)[0].remarks) == noted


@pytest.mark.parametrize(("width", "slack"), [(0.03, 0.15), (0.2, 0.05)])
def test_each_ceiling_is_what_the_true_responses_score(rng, scored, blocks, width, slack):
    pitch, order = np.linspace(0, 1, 100), blocks(100, 6)
    means = bumps(rng, pitch, width)
    counts = rng.poisson(means[:, order])
    table, true = (
        scored(pitch, order, counts),
        stats.poisson.pmf(np.arange(60), means[..., None]) @ np.arange(60) ** 0.5,
    )
    measured = np.array([np.bincount(order, np.sqrt(cell)) / 6 for cell in counts])
    perfect = [
        pair_score(squared_distances(a[fold, None]), squared_distances(b[fold, None]))
        for a, b in zip(true, measured, strict=True)
        for fold in rng.permutation(100).reshape(5, -1)
    ]
    assert table.pair_ceiling.mean() == pytest.approx(np.mean(perfect), abs=slack)
    assert table.response_ceiling.to_numpy() == pytest.approx(stats.pearsonr(true, measured, axis=1)[0], abs=0.03)


def test_many_repeats_of_a_few_stimuli_do_not_move_a_score(rng, scored, blocks):
    pitch = np.linspace(0, 1, 60)
    order = np.r_[blocks(60, 2), blocks(np.arange(27, 33), 40)]
    counts = rng.poisson(bumps(rng, pitch, 0.2, peak=6)[:, order])
    before, after = scored(pitch, order[:120], counts[:, :120]), scored(pitch, order, counts)
    assert after.pair_score.mean() == pytest.approx(before.pair_score.mean(), abs=0.06)


def test_done_means_that_four_times_the_trials_gain_little(rng, scored, blocks):
    pitch, order = np.linspace(0, 1, 48), blocks(48, 24)
    counts = rng.poisson(np.r_[bumps(rng, pitch, 0.25, 4, 30), bumps(rng, pitch, 0.25, 4, 1.5)][:, order])
    now, later = scored(pitch, order[:288], counts[:, :288]), scored(pitch, order, counts)
    assert (now.verdict[:4] == "done").all() and (now.verdict[4:] != "done").all()
    assert (later.pair_score / now.pair_score)[:4].max() < 1.1 < (later.pair_score / now.pair_score)[4:].mean()
    assert now.trials_needed[4:].min() > 288


def test_the_trials_needed_are_those_of_a_score_that_noise_holds_down():
    def gain(trials):
        return (1 + 500 / trials) / (1 + 500 / (4 * trials)) - 1

    assert gain(300 + trials_needed(gain(300), 300)) == pytest.approx(MOST_GAIN, rel=0.03)
    assert trials_needed(gain(5000), 5000) == 0


def test_cells_come_as_they_are_ready_with_q_values_that_can_only_fall(rng, played, blocks, monkeypatch):
    monkeypatch.setattr(assessment, "_MOST_CELLS", 2)
    order, parts = blocks(4, 6), []
    cells = assess(played(range(4), order, rng.poisson(np.tile(3 + order, (5, 1)))), ready=parts.append)
    assert [len(part) for part in parts] == [2, 4, 5]
    assert all(early.q_value >= late.q_value for early, late in zip(parts[0], cells, strict=False))


def test_a_cell_scored_ahead_of_the_rest_is_never_given_a_verdict_that_they_overturn(rng, played, blocks):
    order = blocks(6, 12)
    experiment = played(range(6), order, rng.poisson(20 + np.linspace(0, 1.6, 30)[:, None] * order))
    late = assess(experiment, tuning=False)
    early = [assessment.first_scores(experiment, [cell.unit])[0] for cell in late]
    pairs = list(zip(early, late, strict=True))
    assert all(first.q_value == pytest.approx(min(30 * first.p_value, 1)) for first in early)
    assert {first.verdict for first, last in pairs if last.tuned and not first.tuned} == {"too little data"}
    assert all(last.tuned for first, last in pairs if first.tuned)


def test_answering_sound_but_not_a_blank_is_not_tuning(rng):
    space = Space([Parameter("hz", 500, 8000, "log")])
    experiment = Experiment(space, ["tuned", "flat"], blank_share=0.2, random_share=1)
    for _ in range(120):
        suggestion = experiment.suggest()
        hz = suggestion.parameters and suggestion.parameters["hz"]
        means = {"tuned": hz / 400, "flat": 10} if hz else {"tuned": 1, "flat": 1}
        experiment.add(Trial.of_values(suggestion.stimulus, {unit: rng.poisson(mean) for unit, mean in means.items()}))
    assert [cell.tuned for cell in assess(experiment)] == [True, False]


@pytest.mark.parametrize("scale", [1e-9, 1e6])
def test_signed_amplitudes_score_the_same_in_any_unit(rng, scored, blocks, scale):
    pitch, order = np.linspace(0, 1, 20), blocks(20, 4)
    values = np.array([np.sin(5 * pitch), 0 * pitch])[:, order] + rng.normal(0, 0.5, (2, 80))
    plain, scaled = scored(pitch, order, values), scored(pitch, order, scale * values)
    assert plain.tuned.tolist() == scaled.tuned.tolist() == [True, False]
    for name in ("p_value", "response_r", "response_ceiling", "pair_ceiling"):
        assert scaled[name].tolist() == pytest.approx(plain[name].tolist(), abs=0.02)


@pytest.mark.parametrize("kind", ["sparse", "signed"])
def test_the_pair_ceiling_holds_where_noise_grows_with_the_response(rng, scored, blocks, kind):
    pitch, order = np.linspace(0, 1, 60), blocks(60, 8)
    means = 0.02 + 0.5 * np.exp(-0.5 * ((pitch - rng.uniform(0.2, 0.8, (16, 1))) / 0.1) ** 2)
    shown = means[:, order]
    values = rng.poisson(shown) if kind == "sparse" else rng.normal(shown, 0.02 + 0.5 * shown)
    measured = [np.bincount(order, np.sqrt(cell) if kind == "sparse" else cell) / 8 for cell in values]
    perfect = [
        pair_score(squared_distances(a[fold, None]), squared_distances(b[fold, None]))
        for a, b in zip(means, measured, strict=True)
        for fold in rng.permutation(60).reshape(5, -1)
    ]
    assert scored(pitch, order, values).pair_ceiling.mean() == pytest.approx(np.mean(perfect), abs=0.09)


@pytest.mark.parametrize("silence", ["lost", "for a while"])
def test_a_cell_that_falls_silent_in_a_blocked_design_is_not_tuned(rng, scored, silence):
    order, time, middle = np.repeat(np.arange(48), 10), np.linspace(0, 1, 480), rng.uniform(0.3, 0.7, (128, 1))
    heard = time < middle if silence == "lost" else abs(time - middle) > rng.uniform(0.05, 0.2, (128, 1))
    assert (scored(np.linspace(0, 1, 48), order, rng.poisson(8 * heard)).p_value < 0.05).mean() < 0.08


def test_the_best_stimulus_of_a_suppressed_cell_is_not_the_blank(rng, blocks):
    means = {"soft": 12, "middling": 6, "loud": 2, "blank": 20}
    experiment = Experiment(Stimuli(tuple(means)))
    for stimulus in np.array(list(means))[blocks(4, 12)].tolist():
        experiment.add(Trial.of_values(stimulus, {"u": rng.poisson(means[stimulus])}))
    assert assess(experiment)[0].best_stimulus == "soft"
