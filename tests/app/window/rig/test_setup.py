import socket

import pytest

from isoresponse.app.home import home
from isoresponse.app.live import messages as m
from isoresponse.app.window.rig import SetupDialog
from isoresponse.assets.clients.isoresponse_rig import Rig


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


def test_the_check_serves_the_script_and_keeps_nothing(qtbot, tmp_path):
    (tmp_path / "grid.csv").write_text("stimulus,x\na,1\nb,2\n")
    qtbot.addWidget(dialog := SetupDialog())
    with socket.create_server(("127.0.0.1", 0)) as held:
        port = held.getsockname()[1]
    dialog.files.put(stimuli=tmp_path / "grid.csv", file=tmp_path / "day.isor")
    dialog.server.put(port=port)
    dialog.check_button.click()
    assert not dialog.start_button.isEnabled()
    with Rig(port=port, patience_s=60) as rig:
        while True:
            rig.trial(rig.next(), {"u1": [0.012, 0.015]}, observed=(-0.2, 0.2))
    qtbot.waitUntil(dialog.start_button.isEnabled, timeout=60_000)
    qtbot.waitUntil(lambda: "20 of 20 were stored" in dialog.findings["ok"].text())
    assert "u1, first within 20 ms" in dialog.findings["ok"].text()
    assert not [*tmp_path.rglob("*.isor")]


@pytest.mark.parametrize(
    "text",
    [
        "spikeglx://rig2:4143?bit=0&codes=1-9&triggers=obx0&probes=1&channels=0-9,20&threshold=4.5",
        "open-ephys://127.0.0.1:5556?line=2&node=105&http=37497",
    ],
)
def test_a_probe_s_source_comes_back_from_the_fields_as_it_was(qtbot, text):
    qtbot.addWidget(dialog := SetupDialog())
    dialog.source.show_source(text)
    assert dialog.source.source() == text
