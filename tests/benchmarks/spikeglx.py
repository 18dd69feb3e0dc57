"""The cost of reading 384 channels from a simulated SpikeGLX: `python tests/benchmarks/spikeglx.py [SECONDS]`."""

import multiprocessing
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from queue import SimpleQueue

import numpy as np

from isoresponse.acquisition import Spikes, Stimuli
from isoresponse.acquisition.simulated import spikeglx
from isoresponse.acquisition.sources import SpikeGlxSpec, open_source
from isoresponse.assets.clients.isoresponse_rig import Rig

IDS, CHANNELS, RATE_HZ, INTERVAL_S = tuple("abcdefgh"), 384, 20, 0.25


def acquire(pipe):
    spikeglx.channel_of = lambda clusters, channels: clusters
    rng, origin_s, start_s = np.random.default_rng(0), time.monotonic(), 0.0
    with closing(spikeglx.SpikeGlxSender(SpikeGlxSpec(port=0, codes=range(4)), IDS, CHANNELS)) as sender:
        pipe.send(sender.port)
        while not pipe.poll(0.02):
            stop_s = time.monotonic() - origin_s
            count = rng.poisson(CHANNELS * RATE_HZ * (stop_s - start_s))
            spikes = Spikes.sorted(rng.uniform(start_s, stop_s, count), 2 * rng.integers(CHANNELS, size=count))
            trials = range(int(start_s / INTERVAL_S) + 1, int(stop_s / INTERVAL_S) + 1)
            sender.send(start_s, stop_s, spikes, [(trial * INTERVAL_S, IDS[trial % 8]) for trial in trials])
            start_s = stop_s


def source_alone(text, seconds):
    with closing(open_source(text, Stimuli(IDS))) as source:
        while source.link().state != "live":
            source.poll()
            time.sleep(0.01)
        cpu_s, clock_s, deliveries = time.process_time(), source._buffer.clock_s, []
        while source._buffer.clock_s < clock_s + seconds:
            deliveries += source.poll()
            time.sleep(0.01)
        share = (time.process_time() - cpu_s) / (source._buffer.clock_s - clock_s)
        print(f"{share:.1%} of a core; {sum(bool(news.trial) for news in deliveries)} trials; {source.link().detail}")


def script(port, seconds, name):
    with Rig(port=port) as rig:
        while rig.status()["trials"] < 4:
            time.sleep(0.1)
        times_s = []
        for _ in range(round(seconds / 0.11)):
            time.sleep(0.11)
            start_s = time.perf_counter()
            rig.next()
            times_s.append(time.perf_counter() - start_s)
    print(
        "{}: `next` takes {:.1f} ms, and {:.1f} at the 95th percentile".format(
            name, *np.percentile(times_s, [50, 95]) * 1000
        )
    )


def round_trip(text, seconds, name, processes):
    from isoresponse.app.live import messages as m
    from isoresponse.app.live.loop.startup import open_loop

    with tempfile.TemporaryDirectory() as folder:
        (table := Path(folder) / "stimuli.csv").write_text(
            "stimulus,x\n" + "".join(f"{s},{x}\n" for x, s in enumerate(IDS))
        )
        start, inbox = (
            m.StartRig(table, Path(folder) / "day.isor", 0, source=text, settings={"window": (0, 0.1)}),
            SimpleQueue(),
        )
        with open_loop(start, lambda update: None) as loop:
            (thread := threading.Thread(target=loop.serve, args=(inbox,))).start()
            (rig := processes.Process(target=script, args=(loop.server.address[1], seconds, name))).start()
            rig.join()
            inbox.put(m.Stop())
            thread.join()


if __name__ == "__main__":
    seconds, processes = float(sys.argv[1]) if sys.argv[1:] else 30, multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe()
    (stand_in := processes.Process(target=acquire, args=(theirs,), daemon=True)).start()
    text = f"spikeglx://127.0.0.1:{ours.recv()}?codes=0-3&probes=0"
    source_alone(text, seconds)
    round_trip(f"{text}&channels=0-7", seconds, "8 channels", processes)
    round_trip(text, seconds, "384 channels", processes)
    ours.send(None)
    stand_in.join()
