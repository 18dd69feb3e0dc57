import numpy as np
import pytest

from isoresponse.acquisition.sources import TrialKey
from isoresponse.acquisition.wires.pairing import Edge, Pairing, Played

SPAN_S = (-0.2, 0.5)


def pair(edges_s, played_s, lead_s=0.25, durations_s=None):
    """For each `played`, the time of its edge, or its problem."""
    pairing, found = Pairing(lead_s), {}
    events = sorted([(at_s, -1) for at_s in edges_s] + [(at_s, number) for number, at_s in enumerate(played_s)])
    ticks = [(at_s, -2) for at_s in np.arange(0, events[-1][0] + 1, 0.05)]
    for at_s, number in sorted(events + ticks):
        if number == -1:
            pairing.edges.append(Edge(at_s, at_s, SPAN_S))
        elif number >= 0:
            duration_s = 0 if durations_s is None else durations_s[number]
            pairing.waiting.append(Played(at_s, TrialKey("r", number), "s", SPAN_S, 0, duration_s))
        found |= {one.played.key.id: one.problem or one.edges[0].at_s for one in pairing.decide(at_s)[0]}
    return [found[number] for number in range(len(played_s))]


def lost(found, onsets_s):
    assert all(isinstance(one, str) or one == true for one, true in zip(found, onsets_s, strict=True)), "shifted"
    return {number for number, one in enumerate(found) if isinstance(one, str)}


RIGS = {
    "at onset": (1.0, 0.005, 0.25),
    "before a slow sound card": (0.6, -0.12, 0.25),
    "ten a second": (0.1, 0.002, 0.25),
    "after the stimulus, then a gap": (1.5, 1.0, 0.25),
    "after the stimulus, with no gap": (0.53, 0.5, 0.0),
    "slow": (8.0, 0.0, 0.25),
}


@pytest.mark.parametrize(("interval_s", "lag_s", "lead_s"), RIGS.values(), ids=RIGS)
def test_a_missing_or_extra_edge_costs_one_trial_and_never_shifts_the_labels(interval_s, lag_s, lead_s, rng):
    onsets_s = 10 + interval_s * np.arange(12)
    for faulty in range(12):
        played_s = onsets_s + lag_s + rng.uniform(0, 0.01, 12)
        assert lost(pair(np.delete(onsets_s, faulty), played_s, lead_s), onsets_s) == {faulty}
        extra_s = onsets_s[faulty] + rng.uniform(-0.7, 0.7) * interval_s
        assert len(lost(pair([*onsets_s, extra_s], played_s, lead_s), onsets_s)) <= 1
    assert not lost(pair(onsets_s, played_s, lead_s), onsets_s)


def test_a_trial_that_was_never_announced_costs_at_most_its_neighbour():
    onsets_s = 10 + 0.5 * np.arange(12)
    announced_s = np.delete(onsets_s, 5)
    assert len(lost(pair(onsets_s, announced_s - 0.01), announced_s)) <= 1


@pytest.mark.parametrize("equal", [True, False])
def test_announcing_at_the_end_with_no_gap_is_refused_until_lead_is_0(equal, rng):
    durations_s = np.full(12, 1.0) if equal else rng.uniform(1, 3, 12)
    played_s = 10 + np.cumsum(durations_s + 0.03)
    onsets_s = played_s - durations_s
    found = pair(onsets_s, played_s, durations_s=durations_s)
    assert len(lost(found, onsets_s)) == 12
    assert "lead=0" in found[5]
    assert len(lost(pair(onsets_s, played_s, 0.0, durations_s), onsets_s)) <= 1


def test_a_stray_edge_cannot_stand_in_for_a_missing_one():
    onsets_s = 10 + np.arange(12.0)
    edges_s = [*np.delete(onsets_s, 6), onsets_s[6] - 0.4]
    assert lost(pair(edges_s, onsets_s), onsets_s) == {6}


def test_edges_long_before_the_run_cost_nothing():
    onsets_s = 10 + np.arange(5.0)
    assert not lost(pair([1, 2, 3, *onsets_s], onsets_s), onsets_s)
