import runpy
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from isoresponse.acquisition import load

stress = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "live.py")))


@pytest.mark.parametrize("run", ["list", "space"])
def test_kills_lose_and_duplicate_nothing(tmp_path, run):
    outcome = stress.kills(tmp_path, 1, run)
    assert outcome["Trials acknowledged"] > 0
    assert outcome["Lost"] == outcome["Duplicated"] == outcome["Altered"] == 0


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_it_survives_a_disk_that_fills_refuses_a_second_writer_and_stops_on_request(tmp_path, cli):
    import resource

    cells, file = stress.Cells(tmp_path, 20, 8), tmp_path / "day.isor"
    with stress.serve(cells, file) as server, stress.connected(server) as ask:
        ask(cells.line(1, "s1"))
        _, most = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (Path(f"{file}-wal").stat().st_size + 5000, most))
        with pytest.raises(AssertionError, match=r"Cannot write to.*'retry': True"):
            ask(cells.line(2, "s2"))
        assert len(load(file).trials) == 1
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (most, most))
        assert ask(cells.line(2, "s2"))["trials"] == 2
        status, _, errors = cli("serve", "--file", file, "--port", 0)
        assert status == 2 and "another isoresponse" in errors
        assert cli("serve", "--file", file, "--stop")[0] == server.wait() == 0
        assert "Stopped, with 2 trials" in server.stdout.read()
    with stress.running("serve", "--file", file, "--port", 0) as server, stress.connected(server) as ask:
        assert ask(stress.STATUS)["next_id"] == 3
        server.send_signal(signal.SIGINT)
        assert server.wait() == 0
    with stress.running("serve", "--file", file, "--port", 0) as server, stress.connected(server) as ask:
        assert ask(cells.line(3, "s2"))["trials"] == 3
        server.send_signal(signal.SIGHUP)
        assert server.wait() == 0
    assert [path.name for path in tmp_path.glob("day.isor*")] == ["day.isor"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no experiment to resume"),
        (["absent"], "absent"),
        (["stimuli.csv", "--window", 1, 0], "stop after the start"),
        (["stimuli.csv", "--goal", "win"], "Unknown goal"),
        (["stimuli.csv", "--source", "radio"], "radio"),
        (["stimuli.csv", "--deadline", 0], "deadline"),
        (["stimuli.csv", "--file", "stimuli.csv"], "not an experiment file"),
        (["--stop"], "No loop"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_file(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    table = stress.Cells(tmp_path, 5, 1).table
    status, _, errors = cli("serve", "--file", "day.isor", "--port", 0, *arguments)
    assert status == 2 and message in errors and errors.count("\n") == 1
    assert list(tmp_path.iterdir()) == [table]


def test_a_start_that_the_model_refuses_leaves_no_file_to_resume(cli, tmp_path):
    (table := tmp_path / "stimuli.csv").write_text("stimulus\n" + "".join(f"s{n}\n" for n in range(600)))
    status, _, errors = cli("serve", table, "--file", tmp_path / "day.isor", "--port", 0)
    assert status == 2 and "Nothing tells these 600" in errors and list(tmp_path.iterdir()) == [table]


def test_it_hands_out_the_clients_but_keeps_an_edited_one(cli, tmp_path):
    assert cli("serve", "--clients", tmp_path)[0] == 0
    assert "class Rig" in (tmp_path / "isoresponse_rig.py").read_text()
    (tmp_path / "IsoresponseRig.m").write_text("% mine")
    assert cli("serve", "--clients", tmp_path)[0] == 2
    assert (tmp_path / "IsoresponseRig.m").read_text() == "% mine"
