import numpy as np
import pytest

from isoresponse.acquisition.simulated import SimulatedRig
from isoresponse.acquisition.simulated.stream import Timeline


def test_a_timeline_has_the_true_response_after_each_onset_and_spontaneous_spikes_between():
    rig = SimulatedRig()
    timeline, cell, times_s = Timeline(rig), rig.units.index("mid-onset"), []
    for block in range(4000):
        if block % 20 == 10:
            timeline.mark(timeline.present("c01-main", block * 0.02 + 0.005))
        spikes, marks = timeline.take((block + 1) * 0.02)
        assert len(marks) == (block % 20 == 10)
        assert (spikes.times_s >= block * 0.02 - 1e-9).all()
        times_s += spikes.times_s[spikes.unit == cell].tolist()
    edges_s = np.array([-0.2, 0, 0.03, 0.1, 0.19])
    expected = 200 * rig.rates("mid-onset", edges_s)[rig.stimuli.index("c01-main")]
    found = np.histogram(np.array(times_s) % 0.4 - 0.205, edges_s)[0]
    assert (found - expected) / np.sqrt(expected) == pytest.approx(0, abs=4)
