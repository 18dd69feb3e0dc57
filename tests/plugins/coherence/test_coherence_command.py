import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from isoresponse.acquisition import load_stimuli, read_features
from isoresponse.acquisition.errors import InputError
from isoresponse.plugins.coherence import load_ensembles, save_ensembles
from isoresponse.plugins.coherence.charts import report_section


def test_strf_learns_then_corrects_exports_and_describes_stimuli(cli, speech, tmp_path):
    out, features = tmp_path / "filters.npz", tmp_path / "features.npy"
    small = "--passes", 3, "--channels-per-octave", 2, "--dimensions", 30
    assert cli("strf", speech, "--coherence", 0.05, "--filters", 8, "--out", out, *small)[0] == 0
    with np.load(out) as saved:
        assert saved["filters"].shape == (8, 50, 12) and saved["objective"].shape == (3,)
    after = "--results", tmp_path / "results", "--stimuli", speech, "--features", features
    assert cli("strf", out, "--correct", "2=Temporal", "--out", out, *after)[0] == 0
    table = pd.read_csv(tmp_path / "results" / "filters.csv")
    assert list(table.loc[table.shape_from == "user", ["filter", "shape"]].iloc[0]) == [2, "temporal"]
    assert len(list((tmp_path / "results").glob("*.pdf"))) == 6
    assert load_ensembles(out)[0].corrections == {1: "temporal"}
    assert read_features(features, load_stimuli(speech)).features["user"][0].shape == (400, 8)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent --out a.npz", "does not exist"),
        (". --out a.npz", "no sounds"),
        (".", "--out"),
        (". --out a.wav", ".npz"),
        ("saved.npz --filters 3", "already learned"),
        ("saved.npz --coherence 0.5", "0.05, 0.01"),
        ("saved.npz --correct 0=noisy --out saved.npz", "no such filter"),
        ("saved.npz --correct 1=round --out saved.npz", "localised"),
        ("saved.npz --features f.npy", "go together"),
    ],
)
def test_bad_input_gives_one_message(cli, ensembles, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    save_ensembles(ensembles, "saved.npz")
    status, _, error = cli("strf", *arguments.split())
    assert status == 2 and cause in error and error.count("\n") == 1


def test_a_sweep_survives_saving(ensembles, tmp_path):
    changed = [ensembles[0], ensembles[1].corrected([np.int64(3)], "noisy")]
    save_ensembles(changed, tmp_path / "a.npz")
    for before, after in zip(changed, load_ensembles(tmp_path / "a.npz"), strict=True):
        assert_array_equal(after.filters, before.filters)
        assert (after.settings, after.remarks) == (before.settings, before.remarks)
        pd.testing.assert_frame_equal(after.table(), before.table(), check_dtype=False)


def test_damaged_or_foreign_files_are_refused(ensembles, tmp_path, rng):
    path = tmp_path / "a.npz"
    save_ensembles(ensembles[:1], path)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    for name in ("version", "about", "filters", "offsets", "interval_s"):
        for wrong in (np.array([object()]), "[]", np.full((2, 2), 9), 1e9):
            np.savez(path, **arrays | {name: wrong})
            with pytest.raises(InputError, match=r"cannot be read|later release"):
                load_ensembles(path)
    for length in rng.integers(len(whole), size=20):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"cannot be read|later release"):
            load_ensembles(path)


def test_a_damaged_file_is_refused_or_can_be_drawn(ensembles, tmp_path, fuzz_archive):
    save_ensembles([ensembles[0].corrected([1], "noisy")], path := tmp_path / "a.npz")
    assert 0.3 < fuzz_archive(path, lambda path: report_section(load_ensembles(path)), 100) < 1
