import base64
import hashlib
import io
import json
import os
import re
import shutil
from dataclasses import replace
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy.spatial.distance import cdist

from isoresponse.acquisition import InputError, Recording, Stimuli
from isoresponse.acquisition.progress import Cancelled
from isoresponse.acquisition.quantities import Quantity
from isoresponse.acquisition.simulated import SimulatedRig
from isoresponse.acquisition.space import Parameter
from isoresponse.analysis import Experiment, SavedMetrics, assess
from isoresponse.app.charts import Chart, Line
from isoresponse.app.plugin import ReportSection
from isoresponse.app.report import write_report, writing
from isoresponse.app.report.sections import cells as cells_section
from isoresponse.app.report.sections.figures import Figures
from isoresponse.app.report.sections.groups import Grouping


def words_of(figure):
    return " ".join(text.text or "" for text in ElementTree.parse(figure).iter("{http://www.w3.org/2000/svg}text"))


def test_cells_csv_has_every_unit_with_its_scores_or_the_reason(report, experiment):
    table = pd.read_csv(report / "cells.csv")
    assert table["unit"].str.removeprefix("'").tolist() == list(experiment.units) and "'=1+1" in set(table["unit"])
    required = "trials spikes reliability pair_score pair_ceiling row_score row_blind p_value q_value area"
    assert set(required.split()) <= set(table)
    expected = np.array([cell.pair_score for cell in assess(experiment)], float)
    np.testing.assert_allclose(table["pair_score"], expected, atol=1e-6)
    dropped = table.set_index("unit").loc["dropped"]
    assert dropped["verdict"] == "excluded" and "excluded" in dropped["notes"] and set(table["trials"]) == {156}


def test_the_saved_coordinates_give_the_learned_distances(report, experiment):
    truth, arrays = experiment.rebuilt(borrow=False).predicted_distances("tuned"), np.load(report / "results.npz")
    table = pd.read_csv(report / "metrics.csv").query("unit == 'tuned'")
    for points in (table.filter(like="dimension").to_numpy(), arrays["tuned/coordinates"]):
        np.testing.assert_allclose(cdist(points, points, "sqeuclidean"), truth, atol=1e-4 * truth.max())
    assert table["stimulus"].tolist() == arrays["stimuli"].tolist() == list(experiment.stimuli.ids)
    assert arrays["_1_1/units"].tolist() == ["=1+1"]


def test_the_saved_partitions_follow_the_true_tuning_also_for_unplayed_stimuli(report, experiment):
    table, pitch = pd.read_csv(report / "partitions.csv"), experiment.stimuli.parameters["pitch"]
    rows = table[table["unit"] == "tuned"]
    placed = rows["set"].to_numpy() > 0
    assert np.corrcoef(rows["set"][placed], pitch[placed])[0, 1] > 0.85 and placed.mean() > 0.6
    assert pitch[rows["high"] == 1].mean() > 0.3
    assert rows["measured"].isna().tolist() == [False] * 32 + [True] * 4 and rows["predicted"].notna().all()
    assert table["unit"].nunique() == 6 and pd.read_csv(report / "embeddings.csv")["learned_1"][:36].notna().all()


def test_a_cell_at_chance_is_shown_as_such(report, page_text, experiment):
    assert "4 of 6 cells are tuned" in page_text(report, "summary")
    assert "No better than chance" in page_text(report, f"cell-{experiment.units.index('silent') + 1}")
    assert "Too little data" in page_text(report, f"cell-{experiment.units.index('flat') + 1}")
    flat, tuned = (words_of(report / "figures" / "cells" / f"{name}.svg") for name in ("silent", "tuned"))
    assert "would show only noise" in flat and "Set 1" not in flat and "High" not in flat
    assert all(title in tuned for title in ("Raster", "Measured", "Learned", "Set 1", "Iso-response contours"))
    assert "do not differ" in words_of(report / "figures" / "cells" / "silent.svg")


def test_the_summary_and_the_methods_give_the_real_settings(report, page_text):
    summary, methods = page_text(report, "summary"), page_text(report, "methods")
    start, stop = map(int, re.search(r"Window proposed from the data (\d+) to (\d+) ms", summary).groups())
    assert "Window used 0 to 100 ms" in summary and 0 <= start <= 20 and 60 <= stop <= 80
    assert "6 cells in 156 trials of 32 stimuli" in methods and "10 bins of 10 ms" in methods
    assert f"NumPy {np.__version__}" in methods and "Kliper R (2013)" in methods and "Shamma" not in methods
    assert "Excluded trials, counted from 1: 1–3, 7" in page_text(report, "notes")
    assert "Never played before." in page_text(report, "guidance") and "imulated" not in page_text(report)


def test_names_and_notes_stay_text(report, page_text, experiment):
    page = (report / "report.html").read_text("utf-8")
    assert page.count("<script") == 1 and "<i>" not in page and "<img src=x" not in page
    assert all(text in page_text(report) for text in (*experiment.units, "<img src=x onerror=alert(1)> Łódź"))
    names = [path.name.casefold() for path in (report / "figures" / "cells").iterdir()]
    assert len(set(names)) == 6 and all(re.fullmatch(r"\w[\w.-]*\.svg", name) for name in names)
    assert "'=cmd()" in (report / "log.csv").read_text("utf-8")


def test_the_page_needs_no_other_file(report):
    targets = re.findall(r'\s(?:src|href)="([^"]{0,20})', (report / "report.html").read_text("utf-8"))
    assert len(targets) > 20 and all(target.startswith(("#", "data:")) for target in targets)


def test_the_pdf_has_one_page_for_each_cell(report, program, experiment):
    pages = program("pdftotext", "-layout", report / "report.pdf", "-").decode().split("\f")[:-1]
    titles = [page.split("\n")[0].strip() for page in pages[-6:]]
    assert titles == [f"Cell {unit}" for unit in experiment.units if unit != "dropped"]
    assert all("Tells the stimuli apart" in page for page in pages[-6:]) and "Łódź" in "".join(pages)


def test_in_a_browser_the_table_sorts_and_the_cells_figures_wait_until_needed(report, program, tmp_path):
    probe = """<script>addEventListener("load", async () => {
        const table = document.querySelector("#cells table"), found = [];
        const pair = [...table.tHead.rows[0].cells].find(head => head.textContent == "Pair score");
        const units = () => [...table.tBodies[0].rows].map(row => row.cells[0].textContent);
        for (const _ of [1, 2]) { pair.click(); found.push(units()); }
        found.push(document.images.length, document.images[0].naturalWidth);
        dispatchEvent(new Event("beforeprint"));
        found.push([...document.images].map(image => image.src));
        document.body.textContent = "FOUND" + encodeURIComponent(JSON.stringify(found));
    })</script>"""
    digest = base64.b64encode(hashlib.sha256(probe[8:-9].encode()).digest()).decode()
    page = (report / "report.html").read_text("utf-8").replace("script-src", f"script-src 'sha256-{digest}'")
    (copy := tmp_path / "page.html").write_text(page + probe, "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync no-proxy-server dump-dom" + " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    places = [f"--user-data-dir={tmp_path / 'profile'}", "--host-resolver-rules=MAP * ~NOTFOUND", copy.as_uri()]
    shown = program("chromium", *(f"--{flag}" for flag in flags.split()), *places).decode()
    falling, rising, at_first, width, figures = json.loads(unquote(re.search(r"FOUND(%[^<]*)", shown)[1]))
    scores = pd.read_csv(report / "cells.csv").sort_values("pair_score", ascending=False)
    assert falling == scores["unit"].str.removeprefix("'").tolist()
    assert rising[-5:-1] == falling[:4][::-1] and rising[-1] == "dropped"
    assert width > 600 and len(figures) == at_first + 6
    assert all("Raster" in words_of(io.StringIO(unquote(figure.partition(",")[2]))) for figure in figures[at_first:])


def test_simulated_data_is_called_simulated_and_few_trials_leave_figures_that_say_why(tmp_path, page_text):
    rig = SimulatedRig()
    stimuli = replace(rig.stimuli, ids=rig.stimuli.ids[:6], media=rig.stimuli.media[:6], groups=())
    experiment = Experiment.of(Recording(stimuli, (*rig.units, "late"), [rig.trial(stimuli.ids[0])], "day 1"))
    broken = Chart([Line([1, 2, 3], [1, 2])])
    tables = {"<b>Sizes</b>": pd.DataFrame({"name": ["a", None], "size": [0.5, np.nan], "count": [1000, 2]})}
    added = ReportSection("<u>Tool</u>", ["Hello"], {"Bad": broken, "Good": Chart([Line([1, 2], [1, 2])])}, tables)
    write_report(experiment, tmp_path, sections=[added])
    text = page_text(tmp_path)
    assert "Simulated data" in text and "all simulated" in text and "recorded in none of the trials" in text
    assert "0 of 13 cells" in text and "“Bad” could not be drawn" in text and "a 0.500 1,000 – – 2" in text
    assert (tmp_path / "figures" / "section-1-1.svg").is_file()
    assert re.search("No cell could be scored.*Simulated data", words_of(tmp_path / "figures" / "scores.svg"))


def test_no_trials_get_one_message(experiment, tmp_path):
    with pytest.raises(InputError, match="no trials"):
        write_report(Experiment(experiment.stimuli, ["u1"]), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_cancelling_at_the_last_step_leaves_the_earlier_report(report, experiment, tmp_path):
    folder, shares = shutil.copytree(report, tmp_path / "out"), []

    def progress(share, text):
        shares.append(share)
        if share == 1:
            raise Cancelled

    before = {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
    with pytest.raises(Cancelled):
        write_report(experiment, folder, progress, sets=2)
    assert {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")} == before
    assert len(shares) > 20 and (np.diff(shares) > -1e-9).all()


def test_the_saved_metrics_place_new_stimuli(report):
    pitch = np.linspace(-0.8, 0.8, 9)
    new = Stimuli(tuple(map(str, range(9))), parameters={"pitch": pitch, "level": 0 * pitch})
    points = SavedMetrics.read(report / "metrics.npz").coordinates("tuned", new)
    assert (np.diff(np.linalg.norm(points - points[0], axis=1)) > 0).all()


@pytest.fixture
def eager(monkeypatch):
    """Batches of two cells, which go to other processes however quick they are."""
    monkeypatch.setattr(cells_section, "_MOST_CELLS", 2)
    monkeypatch.setattr(writing, "CELLS_FOR_A_HELPER", 1)


def test_several_processes_write_the_very_files_that_one_does(eager, tmp_path):
    rig = SimulatedRig(seed=0)
    experiment, children = Experiment(rig.stimuli, window=(0, 0.1)), set()
    for stimulus in np.random.default_rng(0).choice(rig.stimuli.ids[:40], 160):
        experiment.add(rig.trial(stimulus))
    experiment.set_excluded(units=experiment.units[6:])
    one = write_report(experiment, tmp_path / "one").parent
    before = set(psutil.Process().children())
    two = write_report(experiment, tmp_path / "two", lambda *_: children.update(_workers(before)), jobs=3).parent
    assert len(children) == 2 and not _workers(before)
    for path in [*one.glob("*.csv"), *one.rglob("*.svg"), one / "report.html"]:
        assert path.read_bytes() == (two / path.relative_to(one)).read_bytes(), path.name
    for name in ("results.npz", "metrics.npz"):
        np.testing.assert_equal(dict(np.load(one / name)), dict(np.load(two / name)))


def test_cancelling_ends_the_other_processes_and_leaves_nothing(eager, experiment, tmp_path):
    before = set(psutil.Process().children())

    def cancel(share, text):
        if _workers(before):
            raise Cancelled

    with pytest.raises(Cancelled):
        write_report(experiment, tmp_path / "report", cancel, jobs=2)
    assert not _workers(before) and not list(tmp_path.rglob("*.*"))


def _workers(before):
    return {child for child in set(psutil.Process().children()) - before if "popen_loky" in " ".join(child.cmdline())}


def test_the_population_s_mean_response_is_that_of_a_cell_and_not_their_sum(experiment):
    def rates(*units):
        ((_, (_, psth)),) = Figures(experiment).overview(experiment.snapshot(list(units)), "shown", None)
        return np.nanmean(next(layer for layer in psth.layers if layer.name == "all stimuli").y)

    assert rates("tuned", "other") == pytest.approx((rates("tuned") + rates("other")) / 2, rel=0.05)


def test_a_finding_gives_best_frequencies_and_not_their_logarithms():
    hz = np.array([1000, 2000, 4000, 2000, 8000, 16000, 32000, 16000.0])
    cells = pd.DataFrame({"area": [*"AAAABBBB"], "verdict": "done", "best_hz": hz, "best_hz_low": hz})
    quantities = {"hz": Quantity.of(Parameter("hz", 1000, 32000, "log"))}
    (finding,) = Grouping.of(cells, "area", range(8), "cells", quantities).findings()
    assert finding.startswith("Best frequency (kHz) is 2 in A and 16 in B")
