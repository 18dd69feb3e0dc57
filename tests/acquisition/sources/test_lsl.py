"""LSL looks for streams by multicast, so each scenario runs in a process whose network has only loopback."""

import socket
import subprocess
import sys
import time

import numpy as np
import pytest

from isoresponse.acquisition import Spikes, Stimuli
from isoresponse.acquisition.simulated.senders import LslSender
from isoresponse.acquisition.sources import LslSpec, open_source
from isoresponse.acquisition.sources.base import Play, TrialKey, steady_time

ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
STIMULI = Stimuli(("a", "b", "c"))


def until(source, done):
    """Poll until `done` holds of the deliveries."""
    deliveries = []
    for _ in range(3000):
        deliveries += source.poll()
        if done(deliveries):
            return deliveries
        time.sleep(0.01)
    raise AssertionError(f"{source.link()} after {deliveries}")


def connected(source):
    until(source, lambda _: source.link().state == "live")
    time.sleep(0.1)


def plain_outlets(lsl):
    def outlet(name, kind, channels, numbers):
        return lsl.StreamOutlet(lsl.StreamInfo(name, kind, channels, 0, numbers, name))

    def fire(*spikes):
        time.sleep(max(0, max(at for _, at in spikes) - lsl.local_clock()))
        sorter.push_chunk([[unit, 4] for unit, _ in spikes], [at for _, at in spikes])

    source = open_source("lsl", STIMULI)
    source.span_s = (-0.05, 0.1)
    assert source.link().state == "waiting"
    sorter, markers = outlet("sorter", "Spikes", 2, "int32"), outlet("task", "Markers", 1, "string")
    connected(source)

    markers.push_sample(["block 1"])
    markers.push_sample(["b"], onset := lsl.local_clock())
    fire((7, onset + 0.03), (8, onset + 0.01))
    time.sleep(0.4)
    assert source.poll() == [], "the sender's clock has not passed the window"
    fire((7, onset + 0.4))
    (named,) = until(source, len)
    assert (named.key, named.trial.stimulus, named.trial.units) == (None, "b", ("4/7", "4/8"))
    assert named.trial.between(0, 1).times_s == pytest.approx([0.01, 0.03], abs=0.005)
    assert "'block 1' name no stimulus" in source.link().detail

    markers.push_sample(["a"], onset := lsl.local_clock())
    sorter = None
    until(source, lambda _: source.link().state == "lost")
    sorter = outlet("sorter", "Spikes", 2, "int32")
    connected(source)
    markers.push_sample(["c"], onset := lsl.local_clock())
    source.played(Play(TrialKey("r", 1), "c", steady_time()))
    fire((-1, onset + 0.3))
    cut, silent = sorted(until(source, lambda found: len(found) == 2), key=lambda delivery: bool(delivery.key))
    assert cut.trial is None
    assert (silent.key.id, silent.trial.recorded, len(silent.trial.spikes.times_s)) == (1, None, 0)

    sorter.push_sample([7, 4], time.time())
    until(source, lambda _: "not on the sender's LSL clock" in source.link().detail)
    source.close()


def rehearsal_sender(lsl):
    origin = lsl.local_clock()
    sender, source = LslSender(LslSpec("s", "m", "go")), open_source("lsl://s?markers=m&edge=go", STIMULI)
    source.span_s = (0, 0.1)
    connected(source)
    assert sender.heard()
    onset_s = lsl.local_clock() - origin
    sender.send(onset_s, onset_s, Spikes.of_trains([]), [(onset_s, None)])
    source.played(Play(TrialKey("r", 1), "a", steady_time()))
    time.sleep(0.35)
    sender.send(onset_s, onset_s + 0.3, Spikes(np.array([onset_s + 0.02]), np.array([2])), [])
    _kept_on_disk, delivery = until(source, lambda found: len(found) == 2)
    assert (delivery.trial.stimulus, delivery.trial.units) == ("a", ("1/3",))
    assert delivery.trial.between(0, 1).times_s == pytest.approx([0.02], abs=0.005)
    source.close()


@pytest.mark.parametrize("scenario", [plain_outlets, rehearsal_sender])
def test_lsl(scenario, tmp_path):
    try:
        subprocess.run([*ISOLATED, sys.executable, "-c", "import pylsl"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("LSL is tested only with pylsl, in a loopback-only network namespace (unshare, ip)")
    command = [*ISOLATED, sys.executable, __file__, scenario.__name__]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=150)
    assert done.returncode == 0, done.stderr[-3000:]


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    import pylsl

    globals()[sys.argv[1]](pylsl)
