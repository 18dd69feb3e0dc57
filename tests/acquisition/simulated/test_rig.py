from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose

from isoresponse.acquisition import InputError, Sound
from isoresponse.acquisition.simulated import SimulatedRig, ear


@pytest.fixture(scope="module")
def rig():
    return SimulatedRig()


def samples(rig, name):
    return rig.stimuli.sound(rig.stimuli.index(name)).samples


def test_each_chirp_comes_in_ten_versions_and_mixes_are_sums(rig):
    assert sorted(Counter(rig.stimuli.groups).values()) == [30] * 10
    parts = sum(samples(rig, f"c05-{version}") for version in ("main", "echo", "background"))
    assert_allclose(samples(rig, "c05-natural"), parts, atol=1e-6)
    assert all(sound.duration_s == 0.1 and 0.01 < np.abs(sound.samples).max() < 0.9 for sound in rig.stimuli.media)


@pytest.mark.parametrize("channel", [3, 12, 20])
def test_a_tone_drives_its_own_channel_of_the_ear(channel):
    tone = 0.12 * np.sin(2 * np.pi * ear.CENTRES_HZ[channel] * np.arange(2400) / 24000)
    drive = ear.nerve([Sound(tone, 24000)])[:, 0]
    assert drive[50].argmax() == channel
    assert drive[50, channel] == pytest.approx(0.5, abs=0.06)
    assert drive[125:145].max() < 0.01


def test_spike_counts_average_to_the_true_rates(rig):
    edges_s, repeats = np.array([-0.2, 0, 0.02, 0.05, 0.1, 0.5]), 600
    trials = [rig.trial("c03-natural") for _ in range(repeats)]
    times_s, cell = (np.concatenate([getattr(t.spikes, name) for t in trials]) for name in ("times_s", "unit"))
    for position, unit in enumerate(rig.units):
        expected = repeats * rig.rates(unit, edges_s)[rig.stimuli.index("c03-natural")]
        found = np.histogram(times_s[cell == position], edges_s)[0]
        assert (np.abs(found - expected) < 4.5 * np.sqrt(expected)).all(), unit


def test_the_cells_are_what_they_are_said_to_be(rig):
    change = {unit: np.diff(rig.rates(unit, [-0.1, 0, 0.1]))[:, 0] for unit in rig.units}
    for unit, kind in rig.kinds.items():
        sign = {"midbrain-like": 1, "cortex-like": 1, "suppressed": -1, "unresponsive": 0}[kind.split(":")[0]]
        assert np.sign(change[unit].mean().round(6)) == sign
        assert np.ptp(rig.rates(unit, [0, 0.006])) < 1e-9
    main = np.flatnonzero(np.array(rig.stimuli.groups) == "main")
    peak_hz = np.array([10 * np.abs(np.fft.rfft(rig.stimuli.sound(i).samples)).argmax() for i in main])
    assert peak_hz[change["mid-low"][main].argmax()] == pytest.approx(2300, rel=0.2)
    assert peak_hz[change["mid-high"][main].argmax()] == pytest.approx(5600, rel=0.2)
    with_background = np.array(rig.stimuli.groups) == "main-background"
    assert change["ctx-masked"][with_background].mean() < 0.8 * change["ctx-masked"][main].mean()


def test_a_seed_fixes_the_spikes():
    first, again, other = (SimulatedRig(seed).trial("c01-main").spikes.times_s for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_unknown_names_are_refused(rig):
    with pytest.raises(InputError, match="Unknown stimulus"):
        rig.trial("owl")
    with pytest.raises(InputError, match="Unknown unit"):
        rig.rates("owl", [0, 1])
