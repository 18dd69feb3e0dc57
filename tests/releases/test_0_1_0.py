"""Every kind of file that release 0.1.0 stored opens whole. It wrote them itself, through write_0_1_0.py."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from isoresponse.acquisition import load
from isoresponse.acquisition.files.result_folder import ResultFolder
from isoresponse.acquisition.sounds import read_sound
from isoresponse.app.batch.tasks import read_comparison, recorded_in
from isoresponse.app.report.outputs.plugin_sections import read_sections
from isoresponse.app.report.outputs.provenance import checksum_of
from isoresponse.app.report.outputs.settings_file import ReportSettings
from isoresponse.plugins import coherence, localisation, reconstruction
from isoresponse.plugins.audio import example_speech
from isoresponse.plugins.prosody.corrections import TurnsFile


@pytest.fixture(autouse=True)
def right(tmp_path, monkeypatch):
    """Unpack the files and go to them. Returns what 0.1.0 made of some."""
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile(Path(__file__).with_name("0.1.0.zip")) as archive:
        archive.extractall()
    return json.loads(Path("right.json").read_text())


def moved_here(name):
    """A copy of a file that names this folder in place of the one it was written in."""
    path = Path(name).with_name("moved.json")
    path.write_text(Path(name).read_text().replace("/tmp/lab", Path.cwd().as_posix()))
    return path


def check_first_day(recording):
    """Unit 1 answers tone n with 1 + 2n spikes."""
    assert [trial.stimulus for trial in recording.trials] == pd.read_csv("day1/trials.csv").stimulus.tolist()
    for trial in recording.trials:
        assert (trial.between(0, 0.1).unit == trial.units.index("1")).sum() == 1 + 2 * int(trial.stimulus[1])
    last = recording.trials[-1]
    assert "2" not in last.units or not last.recorded[last.units.index("2")]
    stimuli = recording.stimuli
    assert stimuli.parameters["hz"][[0, 7]].tolist() == [250, 2828] and stimuli.groups == tuple("aaaabbbb")
    assert np.array_equal(stimuli.features["user"], np.load("day1/features.npy"))
    assert recording.unit_labels["area"] == {"1": "A1", "2": "AAF"}


@pytest.mark.parametrize("name", ["exported", "exported.nwb", "report/trials.isor"])
def test_exports_and_a_report_s_copy_of_its_trials(name):
    check_first_day(recording := load(name))
    assert recording.excluded_trials == {3} and tuple(recording.settings["window"]) == (0, 0.1)
    if name.startswith("exported"):
        assert recording.excluded_units == {"2"}
        assert recording.stimuli.sound(7).samples == pytest.approx(read_sound("day1/stimuli/t7.flac").samples)


@pytest.mark.parametrize("name", ["values", "values.nwb"])
def test_exports_with_one_value_a_trial(name):
    recording = load(name)
    assert recording.stimuli.parameters["code"].tolist() == ["007", "7"]
    assert [trial.stimulus for trial in recording.trials] == [*"ababab"]
    expected = [[n / 2, np.nan if n == 1 else -n] for n in range(6)]
    assert np.array_equal([trial.values for trial in recording.trials], expected, equal_nan=True)


def test_import_choices():
    Path("day1/missing.csv").unlink()
    recording = load("day1", choices=moved_here("choices.json"))
    assert [(trial.onset_s, trial.duration_s) for trial in recording.trials] == [(1 + n, 0.5) for n in range(40)]
    assert [trial.stimulus for trial in recording.trials] == Path("day1/order.txt").read_text().split()


def test_a_report_s_settings_sections_and_comparison():
    recipe = ReportSettings.read(moved_here("batch/day1/settings.json"))
    assert (recipe.sets, recipe.settings["window"], recipe.comparison["thesis_features"]) == (2, [0, 0.1], True)
    assert recipe.checksum == checksum_of(load(recipe.recording)), "or it would say that the recording has changed"
    assert recorded_in(ResultFolder("batch/day1", "report"))[1] == recipe.checksum
    stored = read_comparison(Path("batch/day1"))[0].tables["methods"]
    assert stored.pair_score.tolist() == pytest.approx(
        pd.read_csv("batch/day1/methods.csv").pair_score.tolist(), abs=1e-3, nan_ok=True
    )
    recipe = ReportSettings.read(Path("report/settings.json"))
    assert recipe.recording == Path("report/trials.isor")
    (section,) = read_sections(recipe.sections)
    assert section.title == "Tally" and section.tables["Counts"].trials.tolist() == [3, 4]
    assert section.charts["By rank"].x == "Rank"


def test_a_batch_is_taken_up_again_with_its_comparison(cli):
    status, _, errors = cli("analyze", "day1", "--out", "batch/day1", "--window", 0, 0.1, "--jobs", 1)
    assert status == 0 and "left out" not in errors
    assert "svr-rbf" in Path("batch/day1/report.html").read_text(encoding="utf-8").lower()
    assert ResultFolder("batch", "report-summary").untouched("cells.csv")


def test_preferences_layouts_and_the_rig_s_set_up(qtbot, right, monkeypatch):
    from isoresponse.app.ui import Session
    from isoresponse.app.window.preferences import Preferences
    from isoresponse.app.window.rig.setup import SetupDialog
    from isoresponse.app.window.workspace import Workspace

    monkeypatch.setenv("ISORESPONSE_HOME", str(Path("home").resolve()))
    preferences = Preferences.read()
    assert preferences.theme == "dark" and list(preferences.recent.values()) == [{"duration": 0.5}]
    qtbot.addWidget(workspace := Workspace(Session(), preferences.layouts))
    for layout, closed in (("Recording", "next"), ("Analysis", "trust")):
        workspace.use(layout)
        shown = {name for name, dock in workspace.docks.items() if not dock.isHidden()}
        before = {{"contours": "response-map"}.get(name, name) for name in right[layout]}
        assert shown >= {*before, "overview", "tuning"} and before and closed not in shown

    shutil.move(moved_here("home/rig.json"), "home/rig.json")
    qtbot.addWidget(dialog := SetupDialog())
    dialog.files.put(file=Path("run.isor"))
    start = dialog.start()
    dialog.reject()
    assert (start.stimuli.name, start.port, start.deadline_s) == ("day1", 5123, 0.3)
    assert (tuple(start.settings["window"]), start.settings["bin_width"]) == ((0.01, 0.11), 0.02)
    assert start.source.startswith("open-ephys://127.0.0.1:5600?") and {"line=3", "timing=end"} <= {
        *start.source.partition("?")[2].split("&")
    }


def test_a_codebook_restores_with_what_it_learned():
    book = reconstruction.load_codebook("voice.codebook")
    restored, before = reconstruction.restore("coarse.wav", book), read_sound("restored.wav").samples
    assert len(book.fits) == 1 and book.speech.duration_s == 6
    assert np.corrcoef(restored.audio.read().samples, before)[0, 1] > 0.99


def test_a_localiser_is_sure_only_on_its_grid():
    model, voice = localisation.Localiser.load("localiser.npz"), example_speech(1, 1.5, seed=3)[0]
    on, off = (localisation.locate(model, localisation.render(voice, azimuth)) for azimuth in (90, 140))
    assert (on.azimuth_deg == 90).all() and np.median(on.confidence) > 0.9
    assert not (off.confidence > 0.9).any() and "train it again" in off.remarks[-1]
    one_ear = localisation.locate(model, localisation.render(voice, 140), ear="right")
    assert np.isfinite(one_ear.confidence).any() and not (one_ear.confidence > 0.9).any()


def test_filters_keep_their_classes_and_corrections(right):
    long, short = coherence.load_ensembles("filters.npz")
    assert [long.classes, short.classes] == right["shapes"] and long.corrections == {1: "complex"}
    with np.load("filters.npz") as saved:
        assert np.array_equal(long.filters, saved["filters"]) and np.array_equal(short.filters, saved["25ms/filters"])
    assert "Learn them again" in long.remarks[-1]


def test_corrected_turns(right):
    assert [list(turn) for turn in TurnsFile(Path("talk.flac"), 3.0).turns] == right["turns"]
