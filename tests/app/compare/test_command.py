import subprocess
import sys

import pandas as pd
import pytest


def test_compare_writes_the_tables_and_figures_and_replaces_earlier_ones(cli, folder, tmp_path):
    out = tmp_path / "out"
    assert cli("compare", folder, "--out", out, "--methods", "blind")[0] == 0 and (out / "methods-map.csv").exists()
    (out / "methods-groups.csv").write_text("the user's own")
    status, said, _ = cli(
        "compare", folder, "--out", out, "--units", "01, =u4", "--methods", "SVR-linear,blind", "--pairs", 100
    )
    table = pd.read_csv(out / "methods.csv", dtype={"unit": str})
    assert status == 0 and "Subsampled: svr-linear" in said and "Subsampled" in (out / "methods-notes.txt").read_text()
    assert table["unit"].tolist() == ["01", "01", "'=u4", "'=u4"]
    assert table["pair_score"][::2].min() > 0.7 and not table["pair_score"][1::2].any()
    assert pd.read_csv(out / "methods-summary.csv")["cell_group"].unique().tolist() == ["all cells", "IC", "A1"]
    assert (out / "methods-scores-1.png").read_bytes().startswith(b"\x89PNG")
    assert not (out / "methods-map.csv").exists() and (out / "methods-groups.csv").read_text() == "the user's own"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--methods", "svm"), "svr-linear"),
        (("--protocol", "loo"), "leave-one-out"),
        (("--units", "u9"), "u5"),
        (("--distance", "van-rossum"), "spike times"),
        (("--pairs", 10**7), "8,000"),
    ],
)
def test_bad_input_gets_one_message(cli, folder, tmp_path, options, cause):
    status, _, error = cli("compare", folder, "--out", tmp_path / "out", *options)
    assert status == 2 and cause in error and error.count("\n") == 1


def test_a_folder_that_cannot_be_written_is_refused(cli, folder):
    status, _, error = cli("compare", folder, "--out", folder / "units.csv")
    assert status == 2 and "Cannot write" in error


def test_the_command_and_its_charts_start_without_qt_or_scikit_learn():
    code = (
        "import sys, isoresponse.app.commands.compare, isoresponse.app.charts.comparison;"
        "sys.exit(str({'PyQt6', 'sklearn', 'numba'} & set(sys.modules) or '') or 0)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
