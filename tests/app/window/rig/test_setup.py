import pytest

from isoresponse.app.home import home
from isoresponse.app.live import messages as m
from isoresponse.app.window.rig import SetupDialog


@pytest.fixture
def dialog(qtbot, tmp_path):
    (tmp_path / "stimuli.csv").write_text("stimulus,x\n" + "".join(f"s{i},{i}\n" for i in range(9)))
    qtbot.addWidget(made := SetupDialog())
    made.files.fields["stimuli"].put(tmp_path / "stimuli.csv")
    made.files.fields["file"].put(tmp_path / "day.iso")
    qtbot.waitUntil(lambda: "9 stimuli" in made.found.text())
    return made


def test_the_fields_become_a_start_that_is_remembered_without_its_secret(dialog, qtbot, tmp_path):
    dialog.source.put(kind="open-ephys", port=6000, codes="2 - 5", timing="end")
    dialog.model.put(own=True, stop=200)
    dialog.server.put(host="0.0.0.0", token="open sesame", deadline=100)
    dialog.start_button.click()
    source = "open-ephys://127.0.0.1:6000?line=1&codes=2-5&timing=end"
    files = tmp_path / "stimuli.csv", tmp_path / "day.iso"
    assert dialog.result()
    assert dialog.start() == m.StartRig(*files, 5890, "0.0.0.0", "open sesame", source, None, 0.1, {"window": (0, 0.2)})
    assert "sesame" not in (home() / "rig.json").read_text()
    qtbot.addWidget(again := SetupDialog())
    assert (again.source.source(), again.files["stimuli"], again.files["file"]) == (source, files[0], None)
    again.reject()


@pytest.mark.parametrize(
    ("form", "values", "said"),
    [
        ("files", {"file": None}, "Choose the experiment file"),
        ("files", {"file": __file__}, "not an experiment file"),
        ("server", {"host": "0.0.0.0"}, "needs a token"),
        ("model", {"own": True, "stop": -5}, "must end after"),
        ("source", {"kind": "open-ephys", "codes": "2-3"}, "need 4 TTL lines"),
    ],
)
def test_bad_input_keeps_the_dialog_open_and_names_the_cause(dialog, form, values, said):
    getattr(dialog, form).put(**values)
    dialog.start_button.click()
    assert said in dialog.problem.text()
    assert not dialog.result()


@pytest.mark.parametrize("saved", ["{", "[]", '{"model": {"bin": "x"}}', '{"model": {}, "server": 3}'])
def test_damaged_preferences_are_passed_over(qtbot, saved):
    (home() / "rig.json").write_text(saved)
    qtbot.addWidget(dialog := SetupDialog())
    assert dialog.server["port"] == m.DEFAULT_PORT
