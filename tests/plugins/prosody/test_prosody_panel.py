import pandas as pd
import pytest
from PyQt6.QtCore import QPoint, Qt

from isoresponse.plugins.audio import example_speech
from isoresponse.plugins.prosody import analyse
from isoresponse.plugins.prosody.panel import recording


@pytest.fixture
def panel(open_panel):
    return open_panel("prosody")


def test_a_clicked_turn_is_corrected_saved_exported_and_undone(panel, settle, qtbot, interview_file, monkeypatch):
    tab, saved = panel.recording, interview_file.with_suffix(".turns.TextGrid")
    tab.picker.open(interview_file)
    settle()
    assert (len(tab.aligned.chart.layers), tab.table.total()) == (5, 1)
    automatic, waveform = tab.prosody.turns, tab.view.waveform
    turn = next(found for found in automatic if found.who == "subject")
    place = waveform.projection().x([turn.start_s + 0.3])[0], waveform.projection().y([0.0])[0]
    qtbot.mouseClick(waveform.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(*map(round, place)))
    tab.labellers["interviewer"].click()
    expected = [found._replace(who="interviewer") if found == turn else found for found in automatic]
    assert analyse(interview_file).turns == tab.prosody.turns == expected

    panel.form.fields["segment_s"].put(7)
    settle()
    monkeypatch.setattr(recording, "ask_save", lambda *_: saved.with_name("out.csv"))
    tab.export_features()
    settle()
    assert (tab.prosody.turns, tab.table.total(), len(pd.read_csv(saved.with_name("out.csv")))) == (expected, 2, 2)
    tab.undo_button.click()
    settle()
    assert (tab.prosody.turns, saved.exists()) == (automatic, False)


def test_a_correction_that_cannot_be_saved_is_held_and_exported(panel, settle, interview_file, read_only, monkeypatch):
    tab, table = panel.recording, interview_file.with_name("out.csv")
    tab.picker.put([interview_file, *example_speech(1, 1.0)])
    settle()
    tab.select(0, 14)
    tab.relabel("silence")
    assert ("could not be saved" in tab.status.text(), "Permission denied" in tab.saving.text()) == (True, True)
    tab.file.put(1)
    settle()
    assert not tab.saving.isVisible()
    monkeypatch.setattr(recording, "ask_save", lambda *_: table)
    tab.export_features()
    settle()
    assert pd.read_csv(table)["spoken_ratio"].isna().tolist() == [True, False]
    tab.file.put(0)
    settle()
    assert (tab.prosody.turns, tab.saving.isVisible()) == ([], True)
    tab.reset()
    settle()
    assert (len(tab.prosody.turns) > 0, tab.saving.isVisible()) == (True, False)


def test_groups_are_drawn_and_marked_when_out_of_date(panel, settle, qtbot, study_table):
    tab = panel.groups
    panel.tabs.setCurrentWidget(tab)
    tab.form.put(permutations=3)
    tab.path.put(study_table)
    settle()
    assert tab.plots["pitch_std"].chart.x_ticks == ["lively", "level", "slow"]
    assert [tab.tables[name].total() for name in ("effects", "pairs", "classification")] == [10, 30, 4]
    panel.form.fields["hangover_s"].put(0.5)
    qtbot.waitUntil(lambda: "compare again" in tab.remarks.text())
