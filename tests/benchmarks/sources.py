"""Figures for the spike sources and the stability flags, all on simulated data: python tests/benchmarks/sources.py"""

import json
import socket
import time

import numpy as np
import zmq

from isoresponse.acquisition import Spikes, Stimuli
from isoresponse.acquisition.simulated import SimulatedRig
from isoresponse.acquisition.simulated.senders import OpenEphysFrames
from isoresponse.acquisition.sources import OpenEphysSpec, open_source
from isoresponse.analysis.drift import TrialRates, find_flags

SPAN_S = (-0.2, 0.3)


def reading(rng, units=384, seconds=10):
    """CPU time of the reading thread, beside a subscriber that only receives and parses the headers."""
    names = [f"Electrode {unit}" for unit in range(units)]
    frames = OpenEphysFrames(OpenEphysSpec(codes=range(1, 2)), ["s"], names)
    blocks = []
    for block in range(seconds * 50):
        spikes = Spikes.sorted(rng.uniform(block, block + 1, units // 5) / 50, rng.integers(units, size=units // 5))
        blocks.append(frames.block(block / 50, (block + 1) / 50, spikes, [(block / 50, "s")] * (block % 25 == 15)))
    with zmq.Context() as context, context.socket(zmq.PUB) as publisher, context.socket(zmq.SUB) as bare:
        port = publisher.bind_to_random_port("tcp://127.0.0.1")
        with socket.create_server(("127.0.0.1", port + 1)):
            source = open_source(f"open-ephys://127.0.0.1:{port}?codes=1-1", Stimuli(("s",)))
            source.span_s = SPAN_S
            bare.subscribe(b"")
            bare.connect(f"tcp://127.0.0.1:{port}")
            time.sleep(0.5)
            ours_s = bare_s = trials = 0
            for messages in blocks:
                for message in messages:
                    publisher.send_multipart(message)
                time.sleep(0.002)
                start_s = time.thread_time()
                for _ in messages:
                    json.loads(bare.recv_multipart()[1])
                middle_s = time.thread_time()
                trials += sum(delivery.trial is not None for delivery in source.poll())
                ours_s, bare_s = ours_s + time.thread_time() - middle_s, bare_s + middle_s - start_s
            source.close()
    count = sum(map(len, blocks))
    print(f"Open Ephys: {units} units at 10 spikes/s, {count:,} messages, {trials} trials")
    print(
        f"  {ours_s / seconds:.1%} of a core, {count / ours_s:,.0f} messages/s, {ours_s / bare_s:.2f} x the bare reader"
    )


def cells(rng, trials, units, gain=1.0):
    stimulus = rng.integers(50, size=trials)
    tuning, spontaneous = rng.gamma(1, 2, (50, units)), rng.gamma(2, 0.25, units)
    noise = rng.gamma(10, 0.1, (trials, units)) * np.reshape(gain, (-1, 1))
    response, baseline = rng.poisson((tuning[stimulus] + spontaneous) * noise), rng.poisson(spontaneous * noise)
    rates = (counts.astype(np.float32) * 10 for counts in (response, baseline))
    return TrialRates(0, tuple(map(str, range(units))), stimulus, *rates)


def flags(rng, units=1000):
    print(f"Stability: {units:,} cells, 50 stimuli, a change after 400 trials")
    for name, factor, later in (("steady", 1, 600), ("gain halves", 0.5, 100), ("lost", 0, 10), ("lost", 0, 20)):
        found = find_flags(cells(rng, 400 + later, units, np.r_[np.ones(400), np.full(later, factor)]))
        print(f"  {name}, {later} trials later: {len(found) / units:.1%} flagged")
    rates, start_s = cells(rng, 20_000, 384), time.thread_time()
    print(
        f"  384 steady cells, 20,000 trials: {len(find_flags(rates))} flagged in {time.thread_time() - start_s:.2f} s"
    )


if __name__ == "__main__":
    start_s = time.process_time()
    SimulatedRig()
    print(f"The simulated rig is made in {time.process_time() - start_s:.2f} s")
    for measure in (reading, flags):
        measure(np.random.default_rng(0))
