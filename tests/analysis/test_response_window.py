"""The default window of a recording takes in responses that come after the stimulus."""

import numpy as np
import pytest

from isoresponse.acquisition import Recording, Stimuli, Trial
from isoresponse.acquisition.trials import Spikes
from isoresponse.analysis import Experiment, propose_window


def trials(rng, duration_s, latencies_s, interval_s=3.0):
    """Four cells with 5 spikes/s, and a burst at each latency."""

    def spikes():
        bursts = [rng.normal(latency_s, 0.008, rng.poisson(3)) for latency_s in latencies_s]
        return np.sort(np.concatenate([rng.uniform(-0.5, 2.5, rng.poisson(15)), *bursts]))

    known = {"duration_s": duration_s, "observed_s": (-0.5, 2.5)}
    return [
        Trial.of_spikes("a", {unit: spikes() + k * interval_s for unit in "wxyz"}, onset_s=k * interval_s, **known)
        for k in range(60)
    ]


@pytest.mark.parametrize(
    ("duration_s", "latencies_s", "interval_s", "stop_s"),
    [
        (0.1, [0.03], 3, 0.1),
        (0.1, [], 3, 0.1),
        (0.025, [0.045], 3, 0.08),
        (0.1, [0.02, 0.4], 3, 0.435),
        (1.5, [0.03, 1.53], 3, 1.565),
        (0.1, [0.03, 0.23], 0.2, 0.1),
    ],
    ids=["onset", "none", "late", "onset and late", "onset and offset", "the next trial's onset"],
)
def test_the_window_ends_after_the_last_response(rng, duration_s, latencies_s, interval_s, stop_s):
    recording = Recording(Stimuli(("a",)), (), trials(rng, duration_s, latencies_s, interval_s))
    assert Experiment.of(recording).settings.window == pytest.approx((0, stop_s), abs=0.016)


def test_the_offset_of_a_long_stimulus_is_proposed(rng):
    assert propose_window(trials(rng, 1.5, [1.53])) == pytest.approx((1.5, 1.56), abs=0.016)


@pytest.mark.parametrize(("count", "gaps_s"), [(4500, (0.25, 0.25)), (600, (0.15, 0.45))], ids=["many", "jittered"])
def test_the_window_stays_short_of_the_next_trial(rng, count, gaps_s):
    onsets_s = 1 + rng.uniform(*gaps_s, count).cumsum()
    evoked_s = onsets_s.repeat(5) + rng.uniform(0.01, 0.09, 5 * count)
    spikes = Spikes.of_trains([np.r_[evoked_s, rng.uniform(0, onsets_s[-1] + 1, count)]])
    played = [Trial("a", ("u",), spikes, onset_s=at, observed_s=(-1, 1), duration_s=0.1) for at in onsets_s]
    assert Experiment.of(Recording(Stimuli(("a",)), ("u",), played)).settings.window == (0, 0.1)


@pytest.mark.parametrize("duration_s", [None, 0.1])
def test_time_between_trials_whose_spikes_were_not_saved_is_no_response(rng, duration_s):
    onsets_s = 1 + 1.5 * np.arange(200)
    saved_s = [onsets_s.repeat(3) + rng.uniform(*span_s, 600) for span_s in ((-0.2, 0.3), (0.01, 0.09))]
    spikes = Spikes.of_trains([np.concatenate(saved_s)])
    played = [Trial("a", ("u",), spikes, onset_s=at, observed_s=(-1, 1), duration_s=duration_s) for at in onsets_s]
    window = Experiment.of(Recording(Stimuli(("a",)), ("u",), played)).settings.window
    assert window == pytest.approx((0, 0.1), abs=0.016)
