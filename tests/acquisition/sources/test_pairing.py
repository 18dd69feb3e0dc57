import numpy as np
import pytest

from isoresponse.acquisition.sources.base import TrialKey
from isoresponse.acquisition.sources.pairing import Edge, Pairing, Played
from isoresponse.acquisition.sources.spec import LEAD_S

SPAN_S = (-0.2, 0.5)


class Script:
    """A rig's script on a clock of its own. `found` has, for each `played`, the time of its edge or its problem."""

    def __init__(self, lead_s=LEAD_S, edges_s=()):
        self.pairing, self.edges_s = Pairing(lead_s), list(edges_s)
        self.now_s, self.found, self.onsets_s, self.held_s = 0.0, [], [], []

    def wait(self, seconds):
        for at_s in [*np.arange(self.now_s, self.now_s + seconds, 0.05), self.now_s + seconds]:
            self.pairing.edges.extend(Edge(edge_s, edge_s, SPAN_S) for edge_s in sorted(self.edges_s) if edge_s <= at_s)
            self.edges_s, self.now_s = [edge_s for edge_s in self.edges_s if edge_s > at_s], at_s
            for played, edges, problem in self.pairing.decide(at_s)[0]:
                self.found[played.key.id] = problem or edges[0].at_s

    def next(self, most_s=0.2):
        self.wait(0.003)
        self.held_s.append(self.pairing.hold_s(self.now_s, most_s))
        self.wait(self.held_s[-1] + 0.001)

    def play(self, latency_s, edge=True):
        self.onsets_s.append(self.now_s + latency_s)
        self.edges_s += self.onsets_s[-1:] * edge

    def played(self):
        self.pairing.announce(Played(self.now_s, TrialKey("r", len(self.found)), "s", SPAN_S))
        self.found.append(None)


def pair(edges_s, played_s, lead_s=LEAD_S, chosen_s=()):
    """The same for a script that keeps its own times, whatever the answers to its `next` at `chosen_s`."""
    script = Script(lead_s, edges_s)
    for at_s, is_played in sorted([(at_s, True) for at_s in played_s] + [(at_s, False) for at_s in chosen_s]):
        script.wait(at_s - script.now_s)
        script.played() if is_played else script.pairing.hold_s(at_s, 0)
    script.wait(1)
    return script.found


def lost(found, onsets_s):
    assert all(isinstance(outcome, str) or outcome == true for outcome, true in zip(found, onsets_s, strict=True)), (
        "shifted"
    )
    return {number for number, outcome in enumerate(found) if isinstance(outcome, str)}


RIGS = {
    "at onset": (1.0, 0.005, LEAD_S),
    "before a slow sound card": (0.6, -0.12, LEAD_S),
    "ten a second": (0.1, 0.002, LEAD_S),
    "after the stimulus, then a gap": (1.5, 1.0, LEAD_S),
    "after the stimulus, with no gap": (0.53, 0.5, 0.0),
    "slow": (8.0, 0.0, LEAD_S),
}


@pytest.mark.parametrize(("interval_s", "lag_s", "lead_s"), RIGS.values(), ids=RIGS)
def test_a_missing_or_extra_edge_costs_one_trial_and_never_shifts_the_labels(interval_s, lag_s, lead_s, rng):
    onsets_s = 10 + interval_s * np.arange(12)
    for faulty in range(12):
        played_s = onsets_s + lag_s + rng.uniform(0, 0.01, 12)
        assert lost(pair(np.delete(onsets_s, faulty), played_s, lead_s), onsets_s) == {faulty}
        extra_s = onsets_s[faulty] + rng.uniform(-0.7, 0.7) * interval_s
        chosen_s = np.minimum(onsets_s, played_s) - 0.01
        assert len(lost(pair([*onsets_s, extra_s], played_s, lead_s, chosen_s), onsets_s)) <= 1
        if faulty:
            assert len(lost(pair([*onsets_s, extra_s], played_s, lead_s), onsets_s)) <= 1
    assert not lost(pair(onsets_s, played_s, lead_s), onsets_s)


def test_a_trial_that_was_never_announced_costs_at_most_its_neighbour():
    onsets_s = 10 + 0.5 * np.arange(12)
    announced_s = np.delete(onsets_s, 5)
    assert len(lost(pair(onsets_s, announced_s - 0.01), announced_s)) <= 1


@pytest.mark.parametrize("steps", ["play wait played", "play played wait", "played play wait", "wait play played"])
@pytest.mark.parametrize("latency_s", [0.001, 0.03, 0.12])
@pytest.mark.parametrize("missing", [None, 0, 1, 6])
def test_a_script_that_asks_next_may_announce_at_any_moment(steps, latency_s, missing, rng):
    script = Script()
    for number in range(12):
        script.next()
        actions = {
            "play": lambda number=number: script.play(latency_s, edge=number != missing),
            "wait": lambda: script.wait(rng.uniform(0.5, 0.6)),
            "played": script.played,
        }
        for step in steps.split():
            actions[step]()
    script.wait(1)
    assert lost(script.found, script.onsets_s) == {missing} - {None}
    assert max(script.held_s) <= 0.2
    assert not any(script.held_s[5:])


def test_next_is_not_kept_back_once_edges_have_carried_codes():
    script = Script()
    for _ in range(3):
        script.next()
        script.pairing.edges.append(Edge(script.now_s, script.now_s, SPAN_S, "s"))
        script.wait(0.5)
        script.played()
    assert [bool(held_s) for held_s in script.held_s] == [False, True, False]


def test_a_sound_card_slower_than_lead_is_refused_and_named():
    script = Script()
    for _ in range(8):
        script.next()
        script.played()
        script.play(0.3)
        script.wait(1)
    assert len(lost(script.found, script.onsets_s)) == 8
    assert "raise `lead`" in script.found[5]


@pytest.mark.parametrize("equal", [True, False])
def test_without_next_announcing_at_the_end_with_no_gap_is_refused_until_lead_is_0(equal, rng):
    durations_s = np.full(12, 1.0) if equal else rng.uniform(1, 3, 12)
    played_s = 10 + np.cumsum(durations_s + 0.03)
    onsets_s = played_s - durations_s
    found = pair(onsets_s, played_s)
    assert len(lost(found, onsets_s)) == 12
    assert "lead=0" in found[5]
    assert len(lost(pair(onsets_s, played_s, 0.0), onsets_s)) <= 1


def test_a_stray_edge_cannot_stand_in_for_a_missing_one():
    onsets_s = 10 + np.arange(12.0)
    edges_s = [*np.delete(onsets_s, 6), onsets_s[6] - 0.4]
    assert lost(pair(edges_s, onsets_s), onsets_s) == {6}


def test_edges_long_before_the_run_cost_nothing():
    onsets_s = 10 + np.arange(5.0)
    assert not lost(pair([1, 2, 3, *onsets_s], onsets_s), onsets_s)
