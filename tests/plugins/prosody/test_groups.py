import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from isoresponse.acquisition.errors import InputError
from isoresponse.plugins.prosody import FEATURES, read_study, statistics
from isoresponse.plugins.prosody.classification import COST, classify, held_out_margins


@pytest.fixture
def segments(rng):
    """Three groups of six speakers, each with four segments in two tasks. Speakers differ, and groups do not."""
    speaker = np.repeat(np.arange(18), 4)
    table = pd.DataFrame(rng.normal(size=(18, 10))[speaker] + 0.3 * rng.normal(size=(72, 10)), columns=list(FEATURES))
    return table.assign(
        speaker=speaker.astype(str), group=np.repeat(list("abc"), 24), task=list("xxyy") * 18, snr_db=50.0
    )


@pytest.mark.parametrize(("test", "peer"), [("anova", stats.f_oneway), ("kruskal", stats.kruskal)])
def test_two_stage_bonferroni(segments, test, peer):
    segments["gap_s"] += 9 * segments["group"].map({"a": 0, "b": 1, "c": 2})
    speakers = statistics.speaker_means(segments)
    effects, pairs = statistics.group_tests(speakers, test)
    a, b, c = speakers["gap_s"].to_numpy().reshape(3, 6)
    assert effects.set_index("feature").loc["gap_s", "p_corrected"] == pytest.approx(10 * peer(a, b, c).pvalue)
    assert pairs[pairs["feature"] == "gap_s"]["p_corrected"].iloc[0] == pytest.approx(3 * peer(a, b).pvalue)
    assert pairs[pairs["significant"]]["feature"].tolist() == ["gap_s"] * 3


def test_the_test_follows_normality_and_skips_what_is_empty(segments):
    segments["mwc"], segments["gap_s"] = np.exp(4 * segments["mwc"]), np.nan
    tests = statistics.group_tests(statistics.speaker_means(segments))[0].set_index("feature")["test"]
    assert tests[["spoken_ratio", "mwc", "gap_s"]].tolist() == ["ANOVA", "Kruskal-Wallis", ""]


def test_speakers_in_both_groups_get_a_paired_test(segments):
    speakers = statistics.speaker_means(segments.assign(group=segments["task"]))
    expected = stats.ttest_rel(*speakers["spoken_ratio"].to_numpy().reshape(18, 2).T).pvalue
    assert statistics.group_tests(speakers, "anova")[0]["p"][0] == pytest.approx(expected)


def test_correlations_are_spearmans_and_exact_for_few_speakers(segments):
    speakers = statistics.speaker_means(segments)
    table = statistics.feature_correlations(speakers).set_index(["feature", "other"])
    assert table.loc[("gap_s", "mwc"), "rho"] == pytest.approx(
        speakers[list(FEATURES)].corr("spearman")["gap_s"]["mwc"]
    )
    speakers["score"] = np.exp(speakers["mwc"]).where(speakers["group"] == "b")
    rated = statistics.rating_correlations(speakers, ["score"]).set_index(["group", "feature"])
    assert rated.loc[("b", "mwc"), ["n", "rho", "p"]].tolist() == pytest.approx([6, 1, 2 / 720])
    assert "a" not in rated.index


def test_variances_find_speakers_and_tasks(segments):
    segments["gap_s"] += 3 * (segments["task"] == "x")
    table = statistics.variances(segments).set_index("feature")
    assert table.loc["mwc", "speaker_ratio"] == pytest.approx(
        stats.f_oneway(*segments["mwc"].to_numpy().reshape(18, 4))[0]
    )
    assert table["within_tasks"].mean() == pytest.approx(0.09, rel=0.2)
    assert table.loc["gap_s", "task_ratio"] > 20 > 3 > table.loc["mwc", "task_ratio"]


def test_held_out_margins_are_scikit_learns(segments):
    x, speaker, group = segments[list(FEATURES)].to_numpy(), np.repeat(np.arange(18), 4), np.repeat(np.arange(3), 24)
    scaler = StandardScaler().fit(x[4:])
    weights = 68 / 3 / np.bincount(group[4:])[group[4:]]
    peer = LinearSVC(C=COST).fit(scaler.transform(x[4:]), group[4:], sample_weight=weights)
    found = held_out_margins(x, speaker, speaker, group[None])[0, :, :4].T
    np.testing.assert_allclose(found, peer.decision_function(scaler.transform(x[:4])), atol=0.02)


def test_only_a_real_difference_beats_chance(segments):
    segments.loc[segments["group"] == "c", ["gap_s", "mwc", "pitch_std"]] += 8
    table = classify(segments, 60).set_index("groups")
    assert list(table.index) == ["a / b", "a / c", "b / c", "a / b / c"]
    assert table.loc["a / b", "p"] > 0.1
    assert table.loc["a / c", "p"] < 0.05 < 0.9 < table.loc["a / c", "accuracy"]
    assert table["chance"].tolist() == pytest.approx([0.5, 0.5, 0.5, 1 / 3], abs=0.1)


def test_features_that_short_recordings_left_empty_tell_no_groups_apart(segments):
    segments.loc[(segments["group"] == "a") & (segments.index % 4 > 0), ["gap_s", "jitter_pct", "shimmer_pct"]] = np.nan
    assert classify(segments.loc[segments["group"] != "c"], 60)["p"][0] > 0.1


def test_a_table_as_people_save_it_reads_the_same(study_table):
    clean, messy = read_study(study_table), study_table.with_name("messy.csv")
    table = pd.read_csv(study_table).rename(columns={"file": "File", "group": " Group"}).assign(sex="f")
    table.loc[1, " Group"] = "LIVELY "
    messy.write_text("My study\n\n" + table.to_csv(sep=";", decimal=",", index=False))
    pd.testing.assert_frame_equal(read_study(messy).table, clean.table)
    assert "sex" in read_study(messy).remarks[0]
    for rows, cause in (
        (table.iloc[[*range(24), 0]], "twice"),
        (table[:8], "from 2"),
        (table[:12], "one speaker"),
        (table.assign(score=["about 3", *range(23)]), "line 2: the rating 'score'"),
    ):
        rows.to_csv(messy, index=False)
        with pytest.raises(InputError, match=cause):
            read_study(messy)


def test_the_command_writes_every_table(cli, study_table, tmp_path, monkeypatch):
    monkeypatch.setattr("isoresponse.plugins.prosody.exporting.save_chart", lambda _, path, *size: path.touch())
    assert cli("prosody", "groups", study_table, "--out", tmp_path, "--permutations", 5)[0] == 0
    assert (len(list(tmp_path.glob("*.csv"))), len(list(tmp_path.glob("*.png")))) == (8, 13)
    spread = pd.read_csv(tmp_path / "prosody-speakers.csv").groupby("group")["pitch_std"].mean()
    assert spread["lively"] > 2 * spread["level"]
