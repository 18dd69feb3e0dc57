"""Generated runs on a simulated clock: scripts of many habits, with stray and lost edges, gaps and restarts.

Each run goes through a real source, with spikes that show which stimulus was truly played.

Usage: pairing.py [RUNS [SEED]]
"""

import sys
from collections import Counter
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

import numpy as np

from isoresponse.acquisition import Stimuli
from isoresponse.acquisition.sources.base import Delivery, Play, TrialKey
from isoresponse.acquisition.sources.streaming import WiredSource

STIMULI = Stimuli(tuple(f"s{number}" for number in range(40)))
ORDERS = ("play played wait", "played play wait", "play wait played", "wait play played")
STEP_S = 0.1


class Habits(NamedTuple):
    """How a script runs a trial. It waits for `duration_s` where `order` says, and for `gap_s` after all that."""

    order: str = ORDERS[0]
    asks: bool = True
    latency_s: float = 0.002
    duration_s: tuple[float, float] = (0.5, 0.5)
    gap_s: tuple[float, float] = (0.0, 0.0)
    paced: bool = False
    """It starts each trial at a fixed time, whenever `next` is answered."""
    declares: bool = False
    clocked: bool = False
    jitter_s: float = 0.002

    @classmethod
    def draw(cls, rng):
        def span(*choices):
            low = float(rng.choice(choices))
            return low, low + float(rng.choice([0, 0, 0.5]))

        latency_s = float(rng.choice([0.001, 0.01, 0.05, 0.12, 0.3]))
        return cls(
            str(rng.choice(ORDERS)),
            rng.random() < 0.6,
            latency_s,
            span(*(seconds for seconds in (0.2, 0.5, 1.0, 2.0) if seconds > latency_s + 0.1)),
            span(0, 0, 0.3, 1.0),
            rng.random() < 0.25,
            rng.random() < 0.3,
            rng.random() < 0.1,
            float(rng.choice([0.001, 0.005, 0.02])),
        )


class Wire(WiredSource):
    """A source whose wire is a queue of events. The one cell fires once, at a latency that names the stimulus."""

    def __init__(self, clock):
        super().__init__(STIMULI, None, 0.2, 0.01, clock, 0.0)
        self.span_s, self.events, self.deaf, self._order = (-0.02, 0.05), [], [], count()
        self._buffer.add(np.array([-1.0]), ["u"])

    def put(self, at_s, kind):
        heappush(self.events, (at_s, next(self._order), kind))

    def _receive(self):
        now_s = self._now()
        while self.events and self.events[0][0] < now_s:
            at_s, _, kind = heappop(self.events)
            if any(start_s < at_s < stop_s for start_s, stop_s in self.deaf):
                self._buffer.interrupt()
            elif kind == "edge":
                self._edge(at_s, at_s)
            else:
                self._buffer.add(np.array([at_s]), ["u"])
        self._buffer.advance(now_s)
        self._alive_s, self._heard_s = now_s, now_s - 0.01


class Rig:
    """Plays scripts to a source, and keeps what became of each play."""

    def __init__(self, rng):
        self.rng, self.now_s = rng, 100.0
        self.source = Wire(lambda: self.now_s)
        self.onsets_s, self.outcomes, self.kept_edges_s, self.strays_s, self.lost_edges = {}, {}, [], [], set()
        self.decided_after = {}
        """How many stimuli had been played when each play had its last outcome."""
        self.wait(1)

    def wait(self, seconds):
        stop_s = self.now_s + seconds
        while self.now_s < stop_s:
            self.now_s = min(self.now_s + max(STEP_S, seconds / 4), stop_s)
            self.take(self.source.poll())

    def take(self, news):
        for item in news:
            if not isinstance(item, Delivery):
                self.kept_edges_s.append(item.edge_s)
            elif item.key:
                assert item.key not in self.outcomes or self.outcomes[item.key].held, "a play was settled twice"
                self.outcomes[item.key], self.decided_after[item.key] = item, len(self.onsets_s)

    def stray(self, at_s):
        self.strays_s.append(at_s)
        self.source.put(at_s, "edge")

    def script(self, habits, trials, run="r", lose=(), stray_share=0.0, gap_share=0.0):
        rng, due_s = self.rng, self.now_s
        period_s = habits.duration_s[1] + habits.gap_s[1] + 0.25
        timing = ("end" if habits.order.endswith("wait played") else "start") if habits.declares else None
        for number in range(trials):
            key, stimulus = TrialKey(run, number), str(rng.choice(STIMULI.ids))
            if rng.random() < stray_share:
                self.stray(self.now_s + rng.uniform(0, period_s))
            if rng.random() < gap_share:
                self.source.deaf.append((start_s := self.now_s + rng.uniform(0, 1), start_s + rng.uniform(0.1, 2)))
            if habits.asks:
                self.wait(self.source.hold_s(0.195) + 0.001)
                self.source.offered(stimulus)
            if habits.paced:
                self.wait((due_s := due_s + period_s) - self.now_s)
            onset_s = self.now_s + habits.latency_s
            for step in habits.order.split():
                if step == "wait":
                    self.wait(rng.uniform(*habits.duration_s))
                elif step == "played":
                    self.now_s += rng.uniform(0, habits.jitter_s)
                    self.source.played(
                        Play(key, stimulus, self.now_s, timing, onset_s - 50 if habits.clocked else None)
                    )
                else:
                    self.onsets_s[key] = onset_s = self.now_s + habits.latency_s + rng.uniform(0, habits.jitter_s / 2)
                    self.source.put(onset_s + 0.01 + int(stimulus[1:]) / 2000, "spike")
                    self.lost_edges.add(key) if number in lose else self.source.put(onset_s, "edge")
            self.wait(rng.uniform(*habits.gap_s))

    def stop(self, after_s=8.0):
        self.wait(after_s)
        self.source.stop()
        self.wait(2.5)
        self.take(self.source.finish())

    def tally(self):
        """How many plays were stored rightly, mislabelled, timed by a stray edge, held, lost or never answered."""
        counts = Counter()
        for key, onset_s in self.onsets_s.items():
            if not (outcome := self.outcomes.get(key)):
                counts["unreported"] += 1
            elif not (trial := outcome.trial):
                counts["held" if outcome.held else "lost"] += 1
            elif trial.onset_s == onset_s:
                spikes_s = trial.between(0, 0.05).times_s
                right = len(spikes_s) == 1 and round((spikes_s[0] - 0.01) * 2000) == int(trial.stimulus[1:])
                counts["stored" if right else "mislabelled"] += 1
            elif trial.onset_s in self.strays_s:
                counts["stand-in" if abs(trial.onset_s - onset_s) < 0.1 else "far stand-in"] += 1
            else:
                counts["mislabelled"] += 1
        return counts


def generated(seed):
    """Whether a run had faults, its habits, and its rig once it is over."""
    rng = np.random.default_rng(seed)
    rig, faulty, habits = Rig(rng), rng.random() < 0.7, Habits.draw(rng)
    shares = rng.choice([0, 0.03, 0.1], 3) * faulty * [1, 1, 0.3]
    for run in "ab"[: 1 + (rng.random() < 0.2)]:
        trials = int(rng.integers(6, 25))
        lose = {number for number in range(trials) if rng.random() < shares[0] * (3 if number == 0 else 1)}
        if rng.random() < 3 * shares[1]:
            rig.stray(rig.now_s + rng.uniform(0, 1))
        rig.wait(1)
        rig.script(habits, trials, run, lose, *shares[1:])
        rig.wait(rng.uniform(3, 8))
    rig.stop()
    return bool(rig.lost_edges or rig.strays_s or rig.source.deaf), habits, rig


def main(runs=10_000, first_seed=30_000):
    table, shifted = {}, []
    for seed in range(first_seed, first_seed + runs):
        faulty, habits, rig = generated(seed)
        kind = "declares" if habits.declares else "asks next" if habits.asks else "does neither"
        counts = rig.tally()
        table.setdefault((faulty, kind), Counter()).update(counts + Counter(runs=1))
        if counts["mislabelled"] or (not faulty and counts["stored"] < len(rig.onsets_s)):
            shifted.append((seed, faulty, dict(counts), habits))
    for (faulty, kind), counts in sorted(table.items()):
        print("faults    " if faulty else "fault-free", f"{kind:13}", dict(sorted(counts.items())))
    print(len(shifted), "runs had a wrong label, or a loss without a fault")
    for row in shifted[:25]:
        print(*row)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
