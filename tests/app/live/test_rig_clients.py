"""The shipped Python and MATLAB clients, against a real loop."""

import json
import re
import shutil
import socket
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import quantities as pq

from isoresponse.acquisition import load
from isoresponse.analysis import Budget
from isoresponse.app.live import messages as m
from isoresponse.app.live.ipc.listener import Listener
from isoresponse.assets.clients import isoresponse_rig
from isoresponse.assets.clients.isoresponse_rig import Rig, RigError

CLIENTS = Path(isoresponse_rig.__file__).parent
MANUAL = (Path(__file__).parents[3] / "docs/guides/rig.md").read_text(encoding="utf-8")


@pytest.fixture
def lossy(rig):
    """The port of a relay to the loop, which hangs up in place of every fourth reply."""

    def relay(link):
        with link, socket.create_connection(rig.loop.server.address) as onward:
            replies = onward.makefile("rb")
            for line in link.makefile("rb"):
                onward.sendall(line)
                reply = replies.readline()
                seen.append(json.loads(line))
                if len(seen) % 4 == 0:
                    return link.shutdown(socket.SHUT_RDWR)
                link.sendall(reply)

    seen = []
    with closing(Listener("127.0.0.1", 0)) as listener:
        listener.start(lambda link: threading.Thread(target=relay, args=(link,), daemon=True).start())
        yield listener.address[1]
    ids = [(request["run"], request["id"]) for request in seen if request["op"] == "trial"]
    assert len(ids) > len(set(ids)), "no trial was sent again"


@pytest.fixture
def octave(tmp_path):
    def run(code):
        arguments = ["octave", "--no-gui", "--norc", "--quiet", "--path", str(CLIENTS), "--eval", code]
        return subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    if not shutil.which("octave") or run("pkg load instrument-control").returncode:
        pytest.skip("needs Octave with its instrument-control package")
    return run


def spikes_of(trial):
    recorded = [i for i in range(len(trial.units)) if trial.recorded is None or trial.recorded[i]]
    return {trial.units[i]: trial.spikes.times_s[trial.spikes.unit == i].tolist() for i in recorded}


def example(language, port):
    """The manual's loop, pointed at this test's port and cut short."""
    code = re.search(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]
    assert code.count("5890") == code.count("500") == 1
    return code.replace("500", "6").replace("5890", str(port))


def test_the_manuals_python_loop_loses_and_repeats_nothing_over_a_bad_link(rig, lossy, monkeypatch):
    def present(stimulus):
        played.append(stimulus)
        return {1: np.array([12, 31]) * pq.ms, "u2": np.array([], np.float32)}

    played = []
    monkeypatch.syspath_prepend(CLIENTS)
    for _ in range(2):  # a restarted script counts from 1 again
        exec(example("py", lossy), {"present": present})
    trials = load(rig.file).trials
    assert [trial.stimulus for trial in trials] == played and len(played) == 12
    assert spikes_of(trials[-1]) == {"1": [0.012, 0.031], "u2": []}


def test_the_python_client_waits_out_a_pause_and_raises_a_refusal(serving, capsys, until):
    with serving(token="a secret") as rig, Rig(*rig.loop.server.address, token="a secret") as client:
        rig.do(m.Pause())
        got = []
        (asking := threading.Thread(target=lambda: got.append(client.next(allowed=["s4"])))).start()
        until(lambda: "paused" in capsys.readouterr().err)
        rig.do(m.Pause(False))
        asking.join()
        assert client.trial("s4", {"u": [0.01]}, id=client.played(*got)) == 1
        assert client.status().items() >= {"pending": 0, "next_id": 2}.items()
        with pytest.raises(RigError, match="Unknown stimulus"):
            client.trial("nope", {})
        client.note("deeper")
        assert client.parameters == {"x": 4, "y": 0} and len(client.batch(3)) == 3
        client.trial("s1", {"u": []}, conditions={"laser": np.True_}, onset=np.float64(7))
        client.timing = "end"
        with pytest.raises(RigError, match="no source"):
            client.played("s1")
    last = load(rig.file).trials[-1]
    assert (last.conditions, last.onset_s) == ({"laser": "true"}, 7)


def test_the_python_client_gives_up_on_a_loop_that_never_answers():
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(RigError, match="Cannot reach"):
        Rig(*mute.getsockname(), timeout_s=0.01, patience_s=0.1).next()


def test_the_matlab_client_starts_and_stops_a_test(octave, rig, play):
    play(rig, 40)
    done = octave(f"""
        rig = IsoresponseRig('127.0.0.1', {rig.loop.server.address[1]});
        test = rig.startTest('ux', 'reference', 's4', 'matches', {{'s14', 's19'}});
        status = rig.status();
        stopped = rig.stopTest();
        printf('%s %s %s\\n', test.matches(2).stimulus, status.test.outcome, stopped.outcome);
    """)
    assert "s19 running undecided" in done.stdout, done.stderr


def test_the_matlab_client_under_octave(octave, rig, lossy, tmp_path):  # `octave` skips before `lossy` expects trials
    (tmp_path / "present.m").write_text("function s = present(id)\n s = struct('u1', [0.012; 0.031], 'u2', []);\nend\n")
    more = """
        rig.trial('s1', containers.Map({'tetrode 1/ü', 'u1'}, {0.0123456789012, []}));
        rig.trial('s2', {single(0.0625), zeros(0, 1)}, 'id', rig.played('s2', 'conditions', struct('laser', 'on')));
        rig.note('deeper');
        ahead = rig.batch(2, 'allowed', {'s7', 's8'});
        assert(numel(ahead) == 2 && ahead{2}.parameters.y == 1);
        status = rig.status();
        chosen = rig.next('allowed', {'s7'}, 'goal', 'drive', 'units', 'u1');
        printf('%s %d %d\\n', chosen, status.trials, status.pending);
        try, rig.values('s1', [1 NaN]); catch failure, disp(failure.message); end
    """
    done = octave(example("matlab", lossy) + more)
    assert "s7 8 0\nThis trial has values" in done.stdout, done.stderr
    assert load(rig.file).trials[-1].conditions == {"laser": "on"}
    assert {entry.text for entry in load(rig.file).log if entry.kind == "note"} == {"deeper"}
    assert [spikes_of(trial) for trial in load(rig.file).trials] == [{"u1": [0.012, 0.031], "u2": []}] * 6 + [
        {"tetrode 1/ü": [0.0123456789012], "u1": []},
        {"1": [0.0625], "2": []},
    ]


def test_the_matlab_client_plays_a_space_until_the_run_has_finished(octave, serving, tmp_path):
    (table := tmp_path / "space.csv").write_text(
        "parameter,low,high,scale,levels\nhz,500,8000,log,\near,,,,left|right\n"
    )
    with serving(stimuli=table, budget=Budget(trials=8), settings={"blank_share": 0.25}) as rig:
        done = octave(f"""
            rig = IsoresponseRig('127.0.0.1', {rig.loop.server.address[1]});
            try
                while true
                    stimulus = rig.next('goal', 'boundary', 'level', 3);
                    if isempty(rig.parameters), hz = 0; else, hz = rig.parameters.hz; end
                    rig.values(stimulus, hz);
                end
            catch failure
                disp(failure.identifier);
            end
        """)
    assert done.stdout == "isoresponse:finished\n", done.stderr
    recording = load(rig.file)
    stored = [(recording.stimuli.points()[trial.stimulus] or {"hz": 0})["hz"] for trial in recording.trials]
    assert [trial.values[0] for trial in recording.trials] == pytest.approx(stored) and stored.count(0) == 2
