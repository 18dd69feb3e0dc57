import numpy as np
import pytest

from isoresponse.app.live.spaces import ready_made, renderer_of


def test_the_plugin_offers_azimuth_with_the_nearer_ear_louder_and_room_to_spare():
    made = ready_made("azimuth")
    assert renderer_of(made.space) is made
    loudest = {parameter.name: parameter.high for parameter in made.parameters}
    ears = {azimuth: made.render(loudest | {"azimuth_deg": azimuth}).samples for azimuth in range(-180, 180, 15)}
    level_db = {azimuth: 10 * np.log10(2 * (samples**2).sum(0) / 4410) for azimuth, samples in ears.items()}
    assert level_db[0] == pytest.approx([-30, -30], abs=1)
    assert np.diff(level_db[90]) > 8 and np.diff(level_db[-90]) < -8
    assert max(np.abs(samples).max() for samples in ears.values()) < 0.6
