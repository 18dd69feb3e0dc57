import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score, rand_score

from isoresponse.acquisition import InputError, Stimuli
from isoresponse.acquisition.progress import Cancelled
from isoresponse.acquisition.sounds import Sound
from isoresponse.acquisition.trials import Trial
from isoresponse.analysis import Experiment
from isoresponse.analysis.evaluation.measured import scored_distances
from isoresponse.analysis.geometry.partitions import rand_indices
from isoresponse.analysis.methods import METHODS, make_method
from isoresponse.analysis.protocols import Plan, batches, compare
from isoresponse.analysis.protocols.splits import folds_of
from isoresponse.analysis.responses.distances import DISTANCES, raw_distances
from isoresponse.analysis.scores import pair_score


def scores(comparison, *keys):
    return comparison.tables["methods"].set_index(list(keys or ("unit", "method")))


def test_every_method_learns_a_tuned_cell_and_none_learns_noise(simulate):
    found = compare(simulate(count=32), folds=2)
    table = scores(found)
    assert list(found.tables["methods"].columns[:4]) == ["unit", "method", "pair_score", "row_score"]
    assert list(table.index) == [(unit, method) for unit in ("a0", "b0", "noise", "silent") for method in METHODS]
    tuned = table.loc["a0", "pair_score"]
    assert tuned["blind"] == 0 and tuned.drop(["blind", "euclidean"]).min() > 0.4
    assert table.loc["noise", "pair_score"].abs().max() < 0.25
    assert table.loc["silent", "row_score"].isna().all() and "do not differ" in table.loc["silent", "reason"].iloc[0]
    assert (table.loc["a0", "row_blind"] == table.loc[("a0", "blind"), "row_score"]).all()
    assert pickle.loads(pickle.dumps(found)).notes == found.notes


def test_leaving_one_out_equals_a_plain_loop(simulate):
    experiment = Experiment.of(simulate(count=12))
    found = compare(experiment, methods="svr-linear", protocols="leave-one-out", units=["a0"], thesis_features=True)
    responses = experiment.responses("a0")
    x, d, totals = experiment.design.raw[:12], raw_distances("chi2", responses), responses.mean.sum(1)
    spread = responses.counts.sum(1).reshape(3, 12).std(0, ddof=1)
    rows, errors = [], []
    for held in range(12):
        known = np.delete(np.arange(12), held)
        predicted = make_method("svr-linear").fit(x[known], responses.mean[known]).predict(x[[held]], x[known])[0]
        rows.append(stats.spearmanr(predicted, d[held, known]).statistic)
        nearest = known[[predicted.argmin(), cdist(x[[held]], x[known]).argmin()]]
        errors.append(np.abs(totals[nearest] - totals[held]) / spread[held])
    row = found.tables["methods"].iloc[0]
    assert np.isnan(row["pair_score"]) and "8 held-out" in row["reason"]
    assert [row["row_score"], row["neighbour_error"], row["feature_error"]] == pytest.approx(
        [np.mean(rows), *np.mean(errors, 0)]
    )
    assert found.tables["predictability"]["row_score"].tolist() == pytest.approx(rows)
    example = found.tables["examples"]
    assert stats.spearmanr(example["measured"], example["predicted"]).statistic == pytest.approx(rows[0])


def test_the_pair_score_is_among_held_out_stimuli(simulate):
    experiment = Experiment.of(simulate())
    found = compare(experiment, methods="euclidean", units=["b0"])
    x, d = experiment.design.raw, scored_distances("chi2", experiment.responses("b0"))
    tests = [fold.tests[""] for fold in folds_of("folds", np.arange(24), np.full(24, ""), found.plan, [])]
    expected = np.mean([pair_score(cdist(x[t], x[t], "sqeuclidean"), d[np.ix_(t, t)]) for t in tests])
    assert found.tables["methods"]["pair_score"].item() == pytest.approx(expected)
    assert len(tests) == 3 and "24 stimuli were split into 3 folds" in found.notes[1]


def test_only_large_enough_test_sets_get_a_pair_score(simulate):
    protocols = "fit,leave-five-out,leave-ten-out"
    table = scores(
        compare(simulate(), methods="pairwise", protocols=protocols, splits=2, units="a0,noise"), "unit", "protocol"
    )
    assert table.loc["a0", "pair_score"].isna().tolist() == [False, True, False]
    assert table.loc[("noise", "fit"), "row_score"] > table.loc[("noise", "leave-ten-out"), "row_score"]
    assert table.loc[("a0", "fit"), "row_score"] == pytest.approx(table.loc[("a0", "fit"), "train_score"], abs=0.01)
    few = scores(compare(simulate(count=10), methods="euclidean", units="a0"))
    assert few["pair_score"].isna().all() and few["row_score"].notna().all()
    assert set(scores(compare(simulate(count=3), protocols="folds,fit", units="a0"))["reason"]) == {
        "too few played stimuli"
    }


@pytest.mark.parametrize("protocol", ["folds", "leave-one-out", "leave-five-out", "leave-ten-out", "groups"])
def test_no_sound_is_on_both_sides_of_a_split(protocol, rng):
    stimulus = np.repeat(np.arange(30), rng.integers(8, 20, 30))
    group = np.where(stimulus < 20, "song", "noise")
    folds = folds_of(protocol, stimulus, group, Plan(), [])
    assert len(folds) == {"folds": 5, "leave-one-out": 30, "groups": 10}.get(protocol, 20)
    for fold in folds:
        for name, test in fold.tests.items():
            assert not set(stimulus[test]) & set(stimulus[fold.train])
            assert fold.paired(test) == (protocol not in ("leave-one-out", "leave-five-out"))
            assert not name or (set(group[test]), set(group[fold.train])) == ({name}, {fold.trained_on})


def test_a_metric_does_not_cross_to_a_group_that_the_cell_treats_otherwise(simulate):
    recording = simulate(count=48, spikes=False, unplayed=0)
    stimuli = recording.stimuli
    drive = np.where(np.array(stimuli.groups) == "wide", stimuli.parameters["p"], stimuli.parameters["q"])
    trials = [Trial.of_values(name, {"u": value}) for name, value in zip(stimuli.ids, drive, strict=True)]
    found = compare(replace(recording, units=("u",), trials=trials), methods="strf", protocols="groups")
    table = found.tables["groups"].pivot_table("pair_score", "trained_on", "tested_on").to_numpy()
    assert table.diagonal().min() > 0.9 and np.fliplr(table).diagonal().max() < 0.4
    halves = compare(recording, methods="blind", protocols="groups", group_by="r").tables["groups"]
    assert sorted(name[:3] for name in set(halves["trained_on"])) == ["r >", "r ≤"]


@pytest.mark.parametrize("distance", DISTANCES)
def test_every_distance_works_with_every_method(simulate, distance):
    recording = simulate(count=16, repeats=2)
    recording = replace(recording, settings={**recording.settings, "bin_width": 0.025})
    table = scores(compare(recording, distance=distance, units="a0")).loc["a0"]
    assert table[["pair_score", "row_score"]].notna().all(axis=None)
    assert distance == "correlation" or table.loc[["mahalanobis", "svr-linear", "strf"], "pair_score"].min() > 0.2


def test_amplitudes_have_a_correlation_distance_only_as_a_population(simulate):
    recording = simulate(spikes=False, each=2)
    with pytest.raises(InputError, match="several cells together"):
        compare(recording, distance="correlation")
    table = scores(compare(recording, methods="mahalanobis,svr-linear,strf", distance="correlation", together=True))
    assert table.loc["6 cells", "pair_score"].min() > 0.3


def test_the_screen_is_scipys_anova_and_says_how_many_it_dropped(simulate):
    experiment = Experiment.of(simulate())
    found = compare(experiment, methods="blind", selective=0.01)
    expected = stats.f_oneway(*experiment.responses("noise").counts.sum(1).reshape(3, 24).T)
    assert found.tables["selectivity"].set_index("unit").loc["noise", ["f", "p_value"]].tolist() == pytest.approx(
        expected
    )
    assert found.tables["methods"]["unit"].tolist() == ["a0", "b0"] and "dropped 2 of 4 cells" in found.notes[1]
    assert compare(experiment, units="silent", selective=0.01).tables["methods"].empty
    with pytest.raises(InputError, match="repeated"):
        compare(simulate(repeats=1), selective=0.01)


def test_rand_indices_match_scikit_learn_and_brute_force(rng):
    a, b = rng.integers(4, size=(2, 30))
    assert rand_indices(a, b) == pytest.approx((rand_score(a, b), adjusted_rand_score(a, b)))
    agree = [(a[i] == a[j]) == (b[i] == b[j]) for j in range(20, 30) for i in range(j)]
    assert rand_indices(a, b, 20)[0] == pytest.approx(np.mean(agree))


def test_subsampling_is_said_and_keeps_the_right_spikes(simulate):
    experiment = Experiment.of(simulate())
    responses, rows = experiment.responses("a0"), np.array([1, 5, 6, 20])
    whole = raw_distances("victor-purpura", responses)[np.ix_(rows, rows)]
    assert batches.Batch.measured([responses], rows, "victor-purpura").distances[0] == pytest.approx(whole)
    notes = " ".join(compare(experiment, methods="svr-poly,strf", most_pairs=30, most_rows=20, units="a0").notes)
    assert "20 of 24 played stimuli" in notes and "svr-poly learned from 30 of the pairs" in notes


def test_a_cell_that_missed_trials_is_scored_on_its_own_stimuli(simulate):
    recording = simulate(spikes=False)
    lost = [replace(t, recorded=np.array([t.stimulus < "s18", True, False, True])) for t in recording.trials]
    whole, found = (compare(source, methods="strf") for source in (recording, replace(recording, trials=lost)))
    assert scores(found).loc[("b0", "strf"), "pair_score"] == pytest.approx(
        scores(whole).loc[("b0", "strf"), "pair_score"]
    )
    assert scores(found).loc[("a0", "strf"), "pair_score"] > 0.5
    assert scores(found).loc[("noise", "strf"), "reason"] == "too few played stimuli"


def test_spreading_the_work_changes_nothing(simulate):
    experiment = Experiment.of(simulate(count=16))
    alone = compare(experiment, units="a0,b0", jobs=1)
    with parallel_config("threading", n_jobs=2):
        spread = compare(experiment, units="a0,b0")
    for name, table in alone.tables.items():
        pd.testing.assert_frame_equal(table, spread.tables[name], check_exact=True)
    pd.testing.assert_frame_equal(alone.tables["methods"], compare(experiment, units="a0,b0", jobs=2).tables["methods"])


def test_progress_rises_and_can_cancel(simulate):
    shares = []
    compare(simulate(), methods="strf", progress=lambda share, text: shares.append(share))
    assert shares == sorted(shares) and 0.9 < shares[-1] <= 1

    def cancel(share, text):
        if "strf" in text:
            raise Cancelled

    with pytest.raises(Cancelled):
        compare(simulate(), methods="strf", progress=cancel)


@pytest.mark.parametrize(
    "options",
    [
        {"methods": "svm"},
        {"methods": ""},
        {"protocols": "x"},
        {"distance": "x"},
        {"units": "u9"},
        {"folds": 1},
        {"selective": 0},
        {"label": "depth"},
        {"protocols": "groups", "group_by": "z"},
    ],
)
def test_bad_options_are_refused(simulate, options):
    with pytest.raises(InputError):
        compare(simulate(count=5), **options)


def test_writing_replaces_an_earlier_comparison_but_no_file_of_the_users(simulate, tmp_path):
    recording = simulate()
    every, single = compare(recording, methods="blind"), compare(recording, methods="blind", units="a0")
    every.write(tmp_path)
    assert (tmp_path / "methods-map.csv").exists()
    single.write(tmp_path)
    assert not (tmp_path / "methods-map.csv").exists()
    before = (tmp_path / "methods.csv").read_text()
    (tmp_path / "methods-map.csv").write_text("my map")
    with pytest.raises(InputError, match=r"methods-map\.csv"):
        every.write(tmp_path)
    assert [(tmp_path / name).read_text() for name in ("methods-map.csv", "methods.csv")] == ["my map", before]


def test_every_method_is_given_features_that_only_the_user_has(rng):
    angles, ids = rng.uniform(0, 2 * np.pi, 40), tuple(f"s{k}" for k in range(40))
    stimuli = Stimuli(ids, "sound", tuple(Sound(rng.normal(0, 0.05, 1600), 16000) for _ in ids))
    experiment = Experiment(stimuli.with_features("mine", np.c_[np.sin(angles), np.cos(angles)]), ["u"])
    for stimulus, angle in zip(ids * 4, np.tile(angles, 4), strict=True):
        experiment.add(Trial.of_values(stimulus, {"u": float(rng.poisson(11 + 10 * np.cos(angle)))}))
    methods = "mahalanobis,svr-rbf,pairwise,strf"
    same, thesis = (compare(experiment, methods=methods, thesis_features=only) for only in (False, True))
    table = same.tables["methods"]
    assert table["pair_score"].min() > 0.5 and set(table["feature_set"][1:]) == {"mine"}
    assert thesis.tables["methods"]["pair_score"][1:].max() < 0.3
    assert thesis.tables["methods"]["pair_score"][0] == table["pair_score"][0] and table["feature_set"][0] == "all sets"
    assert thesis.tables["summary"]["features"].tolist() == ["all", "thesis", "thesis", "thesis"]
    assert "the same for every method" in same.notes[0] and "unequal" in thesis.notes[0]
