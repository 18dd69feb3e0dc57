import pickle

import numpy as np
import pytest
from PyQt6.QtCore import Qt
from scipy.io import savemat

from isoresponse.acquisition import load
from isoresponse.acquisition.journal import write_recording
from isoresponse.acquisition.simulated.day import SimulatedDay
from isoresponse.app.window.importing import ImportDialog


@pytest.fixture
def opened(qtbot):
    def open_dialog(path):
        qtbot.addWidget(dialog := ImportDialog(path))
        dialog.show()
        return settled(qtbot, dialog)

    return open_dialog


def settled(qtbot, dialog):
    qtbot.waitUntil(lambda: dialog.preview is not None)
    return dialog


def test_movie_clips_go_through_the_dialog_to_trials_by_category(qtbot, opened, data):
    dialog = opened(path := data / "formats/nwb-movieclips")
    assert not dialog.import_button.isEnabled() and "--" not in dialog.status.text()
    first = dialog.channels.visualRect(dialog.channels.model().index(0, 0)).center()
    qtbot.mouseClick(dialog.channels.viewport(), Qt.MouseButton.LeftButton, pos=first)
    dialog.form.fields["named_by"].put("stimCategory")
    settled(qtbot, dialog)
    assert dialog.status.text() == "90 trials of 3 stimuli, 30 of each."
    assert dialog.counts.total() == 3 and dialog.psth.chart.layers
    qtbot.mouseClick(dialog.import_button, Qt.MouseButton.LeftButton)
    assert dialog.result() == ImportDialog.DialogCode.Accepted
    recording = load(path, **pickle.loads(pickle.dumps(dialog.choices())))
    assert (recording.trials[0].onset_s, recording.stimuli.ids) == (1.06846275, ("0", "1", "2"))
    again = opened(path)
    assert again.choices() == dialog.choices() and again.import_button.isEnabled()


def test_a_spikeglx_run_takes_its_trials_from_the_live_run(qtbot, opened, tmp_path):
    day = SimulatedDay.of(24)
    write_recording(day.live_run(), tmp_path / "live.isor")
    dialog = opened(day.write(tmp_path))
    dialog.form.fields["trials"].put(str(tmp_path / "live.isor"))
    dialog.form.fields["onset"].put("nidq/XA0")
    qtbot.waitUntil(dialog.import_button.isEnabled, timeout=20_000)
    assert dialog.status.text() == "24 trials of 8 stimuli, 3 of each." and dialog.choices()["onset"] == "nidq/XA0"


def test_the_dialog_asks_for_each_thing_that_is_missing_in_turn(qtbot, opened, tmp_path):
    onsets_s = 1.0 + np.arange(20)
    (phy := tmp_path / "phy").mkdir()
    np.save(phy / "spike_times.npy", np.round((onsets_s + 0.105) * 20000).astype(int))
    np.save(phy / "spike_clusters.npy", np.zeros(20, int))
    np.savetxt(tmp_path / "pulses.txt", [*onsets_s, 21])
    (tmp_path / "order.txt").write_text("<b>a</b>\nb\n" * 10)
    dialog = opened(phy)
    fields = dialog.form.fields
    assert fields["sample_rate"].isVisible() and not fields["events"].isVisible()
    qtbot.keyClicks(fields["sample_rate"], "fast")
    qtbot.waitUntil(lambda: "cannot be used" in dialog.status.text())
    fields["sample_rate"].put("20000")
    assert settled(qtbot, dialog) and fields["events"].isVisible()
    fields["events"].put(tmp_path / "pulses.txt")
    settled(qtbot, dialog)
    fields["onset"].put("events")
    fields["named_by"].setCurrentText("The order in a playlist")
    fields["playlist"].put(tmp_path / "order.txt")
    assert "21 onsets for" in settled(qtbot, dialog).status.text() and fields["skip_onsets"].isVisible()
    dialog.accept()
    assert dialog.isVisible()
    qtbot.keyClicks(fields["skip_onsets"], "21")
    assert settled(qtbot, dialog).preview.repeats == {"<b>a</b>": 10, "b": 10}
    edges_s, rates = dialog.preview.psth
    assert edges_s[np.nanargmax(rates)] < 0.105 < edges_s[np.nanargmax(rates) + 1]
    assert np.nansum(rates * np.diff(edges_s)) == pytest.approx(1)


def test_a_table_of_trials_is_asked_for_its_stimulus_and_shows_its_conditions(qtbot, opened, tmp_path):
    (folder := tmp_path / "day").mkdir()
    (folder / "spikes.csv").write_text("unit,time_s\n" + "".join(f"a,{n}.1\n" for n in range(12)))
    rows = "".join(f"{n},{n % 3},{n % 2}\n" for n in range(12))
    (folder / "trials.csv").write_text("start_time,angle,laser\n" + rows)
    dialog = opened(folder)
    assert "“Columns or lines”: angle, laser" in dialog.status.text() and dialog.form.fields["stimulus"].isVisible()
    qtbot.keyClicks(dialog.form.fields["stimulus"], "angle")
    assert settled(qtbot, dialog).status.text() == "12 trials of 3 stimuli, 4 of each."
    found, modelled = dialog.notes.text().splitlines()
    assert found == "Condition laser: 0 (6), 1 (6)."
    assert "only 6 of 12 trials" in modelled and "Pooled conditions" in modelled and "--" not in modelled


def test_a_damaged_file_is_named_and_cannot_be_imported(opened, tmp_path):
    (tmp_path / "a.plx").write_bytes(b"PLEX" + bytes(100))
    dialog = opened(tmp_path / "a.plx")
    assert "cut short" in dialog.status.text() and not dialog.import_button.isEnabled()


def test_each_reading_of_a_labs_arrays_has_a_raster_and_a_button(qtbot, opened, tmp_path, rng):
    rates = np.linspace(0.01, 0.2, 5)[None, :, None] * np.ones((8, 5, 200))
    np.savez(tmp_path / "day.npz", raster=rng.poisson(rates), t=np.arange(200) / 1000)
    dialog = opened(tmp_path / "day.npz")
    assert dialog.arrays.total() == 2 and not dialog.import_button.isEnabled()
    offered = [reading.choices["axes"] for reading in dialog.preview.readings]
    assert len(offered) > 1 and all(plot.chart.layers for plot in dialog.readings.plots[: len(offered)])
    qtbot.mouseClick(dialog.readings.buttons[offered.index("trial,stimulus,time")], Qt.MouseButton.LeftButton)
    assert settled(qtbot, dialog).status.text() == "40 trials of 5 stimuli, 8 of each."
    assert len(load(tmp_path / "day.npz", **dialog.choices()).stimuli) == 5


def test_a_structure_s_fields_are_offered_alone_and_in_pairs_and_keep_their_own_names(qtbot, opened, tmp_path, rng):
    trials = np.empty((1, 24), [(name, object) for name in ("spikes", "freq", "dB", "rejected")])
    for row in range(24):
        trials[0, row] = np.sort(rng.uniform(0, 0.3, 5)), 1000 * 2 ** (row % 3), 40 + 20 * (row % 2), row == 7
    savemat(path := tmp_path / "day.mat", {"trials": trials})
    dialog = opened(path)
    field = dialog.form.fields["named_by"]
    field.setCurrentIndex(field.findText("trials.freq and trials.dB"))
    assert settled(qtbot, dialog).status.text() == "24 trials of 6 stimuli, 4 of each."
    recording = load(path, **dialog.choices())
    assert (list(recording.stimuli.parameters), recording.excluded_trials) == (["freq", "dB"], {7})


def test_choices_pass_on_to_a_file_of_the_same_layout_and_not_to_another(qtbot, opened, tmp_path):
    onsets_s = 1 + np.arange(24.0)
    for name, per_s, label in (("day1", 1000, "freq"), ("day2", 1000, "freq"), ("other", 1, "angle")):
        arrays = {"spikes": per_s * (onsets_s[:, None] + [0.02, 0.05]).ravel(), "onsets": onsets_s}
        savemat(tmp_path / f"{name}.mat", arrays | {label: np.arange(24) % 3, "laser": np.arange(24) % 2})
    first = opened(tmp_path / "day1.mat")
    first.form.fields["spike_unit"].put("ms")
    settled(qtbot, first).form.fields["named_by"].put("freq")
    settled(qtbot, first).accept()
    assert opened(tmp_path / "day2.mat").choices() == {"spike_unit": "ms", "stimulus": "freq"}
    assert not opened(tmp_path / "other.mat").choices()
