import re
import socket
import threading
import time
from contextlib import ExitStack, closing

import numpy as np
import pytest

from isoresponse.acquisition import Spikes
from isoresponse.acquisition.simulated.spikeglx import SpikeGlxSender
from isoresponse.acquisition.sources import SpikeGlxSpec
from isoresponse.app.live import messages as m
from isoresponse.app.live.rig_check import check_rig
from isoresponse.assets.clients.isoresponse_rig import Rig, RigError

IDS = tuple("abcdefg")


@pytest.fixture
def check(tmp_path):
    """Runs the check against a script and a simulated SpikeGLX that are wired as given."""
    (tmp_path / "stimuli.csv").write_text("stimulus,x\n" + "".join(f"{name},{x}\n" for x, name in enumerate(IDS)))

    def run(options, wired, cut=None):
        marks, scripts, stop = [], [], threading.Event()

        def acquire():
            origin_s = start_s = time.monotonic()
            while not stop.wait(0.02):
                stop_s, due = time.monotonic(), [marks.pop() for _ in list(marks)]
                evoked_s = np.array([stop_s - origin_s - lag_s for _ in due for lag_s in (0.004, 0.002)])
                spikes = Spikes(evoked_s, np.zeros(len(evoked_s), int))
                sender.send(
                    start_s - origin_s, stop_s - origin_s, spikes, [(stop_s - origin_s - 0.006, name) for name in due]
                )
                start_s = stop_s

        def script(port):
            try:
                play(port)
            except RigError as error:  # a check that has ended no longer listens
                if not isinstance(error.__cause__, ConnectionError):
                    raise

        def play(port):
            with Rig(port=port, timing="start", patience_s=5) as rig:
                while rig.status()["link"] != "live":
                    time.sleep(0.05)
                time.sleep(0.4)
                while True:
                    rig.played(stimulus := rig.next())
                    marks.append(stimulus)
                    time.sleep(0.25)

        def progress(share, text):
            if not scripts and (port := re.search(r":(\d+)$", text)):
                scripts.append(threading.Thread(target=script, args=(int(port[1]),)))
                scripts[0].start()

        with ExitStack() as stack:
            sender = stack.enter_context(closing(SpikeGlxSender(SpikeGlxSpec(port=0, **wired), IDS, 8)))
            sender._codes = {name: code & ~(cut or 0) for name, code in sender._codes.items()}
            (thread := threading.Thread(target=acquire)).start()
            stack.callback(thread.join)
            stack.callback(stop.set)
            source = f"spikeglx://127.0.0.1:{sender.port}?{options}"
            start = m.StartRig(
                tmp_path / "stimuli.csv", tmp_path / "day.isor", 0, source=source, settings={"window": (0, 0.05)}
            )
            findings = check_rig(start, 6, progress=progress)
            scripts[0].join()
        assert [path.name for path in tmp_path.iterdir() if "check" in path.name or "day" in path.name] == []
        return {finding.part: finding for finding in findings}

    return run


def test_a_sound_chain_passes(check):
    found = check("bit=1&codes=2-4", {"bit": 1, "codes": range(2, 5)})
    assert list(found) == ["Link", "Lines", "Codes", "Edges", "Delay", "Trials", "Response", "Disk"]
    assert [finding for part, finding in found.items() if finding.state != "ok" and part not in ("Delay", "Disk")] == []
    assert "imec0/AP0" in found["Response"].text


def test_a_trigger_on_another_line_is_named(check):
    found = check("bit=1", {"bit": 3})
    assert [found[part].state for part in ("Link", "Lines", "Edges", "Trials")] == ["ok", *["failed"] * 3]
    assert re.search(r"bit 1, never rose.*on bit 3", found["Lines"].text)


def test_a_loose_code_wire_is_named(check):
    found = check("bit=1&codes=2-4", {"bit": 1, "codes": range(2, 5)}, cut=2)
    assert (found["Codes"].state, found["Trials"].state) == ("failed", "failed")
    assert found["Codes"].text.endswith(": bit 3.")


def test_the_command_fails_when_no_script_comes(cli, table, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as held:
        port = held.getsockname()[1]
    status, said, _ = cli("check", table, "--file", tmp_path / "day.isor", "--wait", 1, "--port", port)
    assert (status, "No trial came within 1 s" in said) == (1, True)
