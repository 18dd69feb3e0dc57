import pytest

from isoresponse.acquisition import InputError, Recording, Stimuli, Trial
from isoresponse.acquisition.replay import Replay
from isoresponse.acquisition.sources.base import Play, TrialKey, steady_time


@pytest.fixture
def replay():
    trials = [Trial.of_values(name, {"u": value}) for value, name in enumerate("abaab")]
    return Replay(Recording(Stimuli(("a", "b", "c")), ("u",), trials, excluded_trials=frozenset({2})))


def test_each_trial_is_served_once_in_order_and_excluded_ones_never(replay):
    assert replay.available() == ["a", "b"]
    assert [replay.trial(name).values[0] for name in "aab"] == [0, 3, 1]
    assert (replay.available(), replay.remaining) == (["b"], 1)
    with pytest.raises(InputError, match="no unused trial of 'a'"):
        replay.trial("a")


def test_a_stimulus_without_trials_is_delivered_as_lost(replay):
    replay.played(Play(TrialKey("r", 1), "c", steady_time()))
    replay.played(Play(TrialKey("r", 2), "b", steady_time()))
    lost, served = replay.poll()
    assert (lost.trial, served.key.id, served.trial.stimulus) == (None, 2, "b")
    assert "no unused trial" in lost.problem
    assert replay.poll() == []
