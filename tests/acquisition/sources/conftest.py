import socket

import numpy as np
import pytest

from isoresponse.acquisition import Spikes, Stimuli
from isoresponse.acquisition.simulated.senders import OpenEphysFrames
from isoresponse.acquisition.sources import check_spec
from isoresponse.acquisition.sources.base import Delivery, Play, TrialKey
from isoresponse.acquisition.sources.open_ephys import OpenEphys

STIMULI = Stimuli(tuple(f"s{number}" for number in range(1, 41)))


class Bench:
    """An Open Ephys source on a clock that the test moves. Unit `a` fires n ms after each onset of stimulus `sn`."""

    def __init__(self, spec):
        self.now_s, self.blocks, self.timing = 100.0, 0, "start"
        self.source = OpenEphys(spec, STIMULI, lambda: self.now_s)
        self.source.span_s = (-0.1, 0.1)
        self.frames = OpenEphysFrames(spec, STIMULI.ids, ("a", "steady", "late"))
        self.coded = spec.codes is not None
        self.spikes, self.marks, self.announcements, self.deliveries = [], [], [], []

    def trial(self, number, onset_s, lag_s=0.0, edge=True):
        stimulus = f"s{number % 40 + 1}"
        self.spikes.append((onset_s + (number % 40 + 1) / 1000, 0))
        if edge:
            self.marks.append((onset_s, stimulus if self.coded else None))
        if lag_s is not None:
            self.announcements.append((onset_s + lag_s, TrialKey("run", number), stimulus))

    def run(self, until_s, wire=lambda messages: messages):
        while (start_s := self.blocks * 0.02) < until_s - 1e-9:
            stop_s = (self.blocks + 1) * 0.02
            for at_s, key, stimulus in sorted(played for played in self.announcements if start_s <= played[0] < stop_s):
                self.now_s = 100 + at_s
                self.source.played(Play(key, stimulus, self.now_s, self.timing))
            self.now_s, self.blocks = 100 + stop_s, self.blocks + 1
            fired = [(start_s + 0.01, 1), *(spike for spike in self.spikes if start_s <= spike[0] < stop_s)]
            spikes = Spikes.sorted(*map(np.array, zip(*fired, strict=True)))
            marks = [mark for mark in self.marks if start_s <= mark[0] < stop_s]
            for frames in wire(self.frames.block(start_s, stop_s, spikes, marks)):
                self.source.take(frames)
            self.deliveries += [news for news in self.source.poll() if isinstance(news, Delivery)]

    def lost(self):
        """The ids of lost trials, having checked that every other trial holds the response to its own stimulus."""
        for delivery in self.deliveries:
            if trial := delivery.trial:
                after = trial.between(0, 0.05)
                evoked_s = after.times_s[after.unit == trial.units.index("simulated/a/1")]
                assert evoked_s * 1000 == pytest.approx([int(trial.stimulus[1:])], abs=0.04)
        answered = sorted(delivery.key.id for delivery in self.deliveries if delivery.key)
        assert answered == sorted(key.id for _, key, _ in self.announcements)
        return {delivery.key.id for delivery in self.deliveries if delivery.key and not delivery.trial}


@pytest.fixture
def held_ports():
    """Two consecutive loopback ports that this test holds and that answer nothing."""
    while True:
        with socket.socket() as first, socket.socket() as second:
            first.bind(("127.0.0.1", 0))
            try:
                second.bind(("127.0.0.1", first.getsockname()[1] + 1))
            except OSError:
                continue
            yield first, second
            return


@pytest.fixture
def bench(held_ports):
    made = []

    def make(options=""):
        made.append(Bench(check_spec(f"open-ephys://127.0.0.1:{held_ports[0].getsockname()[1]}?{options}")))
        return made[-1]

    yield make
    for rig in made:
        rig.source.close()
