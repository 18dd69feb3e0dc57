import json
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from isoresponse.acquisition import InputError
from isoresponse.acquisition.journal import Journal
from isoresponse.app.charts import Bars, Chart, Image, Labels, Line, Pictures, Rule
from isoresponse.app.plugin import ReportSection
from isoresponse.app.report import write_report
from isoresponse.app.report.outputs.settings_file import ReportSettings

NUMBERS = ("cells.csv", "metrics.csv", "embeddings.csv", "partitions.csv", "population-metrics.csv")


def same_numbers(a, b):
    return all((a / name).read_bytes() == (b / name).read_bytes() for name in NUMBERS)


def test_the_settings_file_reproduces_the_numbers_and_the_comparison(cli, day, tmp_path, monkeypatch, page_text):
    shutil.copytree(day, tmp_path / "day")
    monkeypatch.chdir(tmp_path)
    options = ("day", "--out", "first", "--window", 0.01, 0.07, "--bin", 0.02, "--trials", "day/trials.csv")
    assert cli("compare", *options, "--methods", "svr-linear", "--units", "tuned,=1+1", "--pairs", 100)[0] == 0
    assert cli("analyze", *options, "--sets", 4)[0] == 0
    monkeypatch.chdir(first := tmp_path / "first")
    status, said, _ = cli("analyze", "settings.json", "--out", "again")
    assert status == 0 and "changed" not in said and same_numbers(first, first / "again")
    assert "3 bins of 20 ms" in page_text(first / "again") and pd.read_csv("again/partitions.csv")["set"].max() == 4
    assert "svr-linear all 2 0." in page_text(first, "comparison") == page_text(first / "again", "comparison")

    recipe = json.loads(Path("settings.json").read_text())
    with (tmp_path / "day" / "spikes.csv").open("a") as spikes:
        spikes.write("tuned,1.03\n")
    Path("settings.json").rename("old.json").write_text(json.dumps(recipe | {"comparison": None}))
    said = cli("analyze", "old.json", "--out", ".")[1]
    assert "has changed" in said and "other data or settings" in said and "Methods compared" not in page_text(first)


def test_a_report_with_no_recording_behind_it_reproduces_itself_after_moving(cli, report, tmp_path):
    moved = shutil.copytree(report, tmp_path / "moved")
    assert cli("analyze", moved / "settings.json", "--out", tmp_path / "again")[0] == 0
    assert same_numbers(report, tmp_path / "again")


def test_the_settings_file_brings_back_the_plugins_sections(cli, experiment, tmp_path, rng, page_text):
    charts = {
        "Curve": Chart([Line(pd.Series([1, 2, 4]), [0.5, np.nan, 1]), Rule(y=np.float32(1))], x="f", log_x=True),
        "Bars": Chart([Bars(range(2), rng.random(2)), Labels([0], [1], np.array(["é"]))], x_ticks={0.5: "between"}),
        "Map": Chart([Image(rng.random((4, 5)), (0, 1), name="z"), Pictures([0], [1], [np.zeros((2, 2, 3), "u1")])]),
    }
    table = pd.DataFrame({"who": ["a", None], "n": pd.array([1000, None], "Int64"), 3: [0.25, np.nan], "on": True})
    first, again = tmp_path / "first", tmp_path / "again"
    write_report(experiment, first, sections=[ReportSection("Tool", ["Hello"], charts, {"Counts": table})])
    assert cli("analyze", first / "settings.json", "--out", again)[0] == 0
    text = page_text(again, "section-1")
    assert text == page_text(first, "section-1") and "Left: Curve. Right: Bars." in text and "a 1,000 0.250" in text
    figures = [{path.name: path.read_text() for path in folder.glob("figures/section-*")} for folder in (first, again)]
    assert figures[0] == figures[1] and len(figures[0]) == 2
    (again / "sections.npz").write_bytes((first / "sections.npz").read_bytes()[:-40])
    status, _, error = cli("analyze", again / "settings.json", "--out", tmp_path / "third")
    assert status == 2 and "sections.npz" in error and "null" in error


def test_an_experiment_file_is_analysed_during_a_run_and_the_report_keeps_that_moment(cli, experiment, tmp_path):
    with Journal(tmp_path / "run.isor") as journal:
        journal.save({"settings": asdict(experiment.settings)}, journal.rows_for(experiment.stimuli))
        for count, trial in enumerate(experiment.trials[:22]):
            if count == 20:
                assert cli("analyze", journal.path, "--out", tmp_path / "early")[0] == 0
            journal.append(trial.cropped(-0.1, 0.2))
        assert cli("analyze", tmp_path / "early" / "settings.json", "--out", tmp_path / "again")[0] == 0
    assert set(pd.read_csv(tmp_path / "again" / "cells.csv")["trials"]) == {20}
    assert same_numbers(tmp_path / "early", tmp_path / "again")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--window", 500, 501), "outside the data"),
        (("--window", 0.2, 0.1), "stop after the start"),
        (("--bin", 5), "do not suit"),
        (("--segment", 0.1), "Only sounds"),
        (("--distance", "manhattan"), "chi2"),
        (("--stimuli", "absent.csv"), "absent.csv"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(cli, day, tmp_path, options, cause):
    status, _, error = cli("analyze", day, "--out", tmp_path / "out", *options)
    assert status == 2 and cause in error and error.count("\n") == 1 and not (tmp_path / "out").exists()


def test_a_users_file_is_not_overwritten(cli, day, tmp_path):
    (tmp_path / "cells.csv").write_text("my cells")
    status, _, error = cli("analyze", day, "--out", tmp_path)
    assert status == 2 and "cells.csv" in error and [path.read_text() for path in tmp_path.iterdir()] == ["my cells"]


def test_a_damaged_settings_file_is_read_or_gets_a_message(report, tmp_path, rng):
    text, file, refused = (report / "settings.json").read_text(), tmp_path / "settings.json", 0
    junk = [None, True, -1, 10**400, 1.5, "", "x\0", [], [[]], {}, {"a": 1}, float("nan")]
    for _ in range(400):
        content = json.loads(text) | {"comparison": {"methods": ["blind"], "folds": 3, "units": None}}
        owner = [content, content["settings"], content["comparison"]][rng.integers(3)]
        owner[rng.choice(list(owner))] = junk[rng.integers(len(junk))]
        file.write_text(json.dumps(content)[: rng.choice([10**6, 40], p=[0.95, 0.05])])
        try:
            recipe = ReportSettings.read(file)
        except InputError:
            refused += 1
        else:
            assert 0 <= recipe.sets <= 12 and isinstance(recipe.choices, dict)
    assert 200 < refused < 400


def test_the_command_starts_without_qt_or_the_libraries_that_draw():
    heavy = {"PyQt6", "sklearn", "matplotlib", "reportlab", "pandas"}
    code = f"import sys, isoresponse.app.commands.analyze; sys.exit(str({heavy} & set(sys.modules) or '') or 0)"
    assert subprocess.run([sys.executable, "-P", "-c", code]).returncode == 0


def test_the_retinas_population_embedding_is_a_ring(cli, data, tmp_path):
    assert cli("analyze", data / "neural" / "retina-gratings", "--out", tmp_path)[0] == 0
    table = pd.read_csv(tmp_path / "population-embeddings.csv")
    points = (table["learned_1"] + 1j * table["learned_2"]).to_numpy()
    turns = np.angle(np.roll(points, 1) / points)
    assert np.abs(points).std() < 0.15 * np.abs(points).mean() and abs(turns.sum()) == pytest.approx(2 * np.pi)
