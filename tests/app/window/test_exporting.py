import pandas as pd

from isoresponse.acquisition import export
from isoresponse.analysis.protocols import compare
from isoresponse.app.live import messages as m
from isoresponse.app.ui import jobs


def test_the_menu_writes_a_report_and_the_same_scores(qtbot, window, notices, tones, tmp_path, monkeypatch):
    monkeypatch.setattr("isoresponse.app.ui.file_dialogs.ask_folder", lambda *_: tmp_path)
    monkeypatch.setattr("isoresponse.app.window.exporting.ask_save", lambda *_: tmp_path / "scores.csv")
    export(tones.recording(), tmp_path / "tones")
    window.experiments.open(tmp_path / "tones")
    window.session.send(m.Exclude(units=("flat",)))
    qtbot.waitUntil(lambda: bool(window.session.status and window.session.status.excluded_units))
    for name in ("report", "scores"):
        window.menus.actions[name].trigger()
    qtbot.waitUntil(lambda: not jobs.running)
    assert (tmp_path / "experiment report" / "report.pdf").is_file(), notices
    assert pd.read_csv(tmp_path / "scores.csv")["verdict"][1] == "excluded"
    pd.testing.assert_frame_equal(
        *(pd.read_csv(tmp_path / name) for name in ("scores.csv", "experiment report/cells.csv"))
    )


def test_saving_a_comparison_leaves_the_users_files_alone(qtbot, bench, tones, tmp_path, monkeypatch):
    monkeypatch.setattr("isoresponse.app.ui.file_dialogs.ask_folder", lambda *_: tmp_path)
    monkeypatch.setattr("isoresponse.app.charts.comparison.save_chart", lambda chart, path: path.touch())
    written = [tmp_path / name for name in ("methods.csv", "methods-groups.csv", "methods-groups-1.png")]
    for path in written:
        path.write_text("mine")
    loop = bench(tones)
    loop.session.publish(compare(tones, methods="blind", jobs=1))
    loop.panel("compare").save()
    qtbot.waitUntil(lambda: not jobs.running)
    assert [path.read_text() for path in written] == ["mine"] * 3
    assert {"methods.csv", "methods-scores-2.png"} <= {path.name for path in (tmp_path / "comparison").iterdir()}
