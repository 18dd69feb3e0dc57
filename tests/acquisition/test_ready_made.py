"""Rendered stimuli, measured as a lab would measure them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import hilbert, spectrogram

from isoresponse.acquisition import InputError, Parameter, Space
from isoresponse.acquisition.ready_made import BUILT_IN
from isoresponse.acquisition.space_files import load_stimuli_or_space, write_space


def rendered(name, **values):
    made = BUILT_IN[name]
    return made.render({parameter.name: parameter.high for parameter in made.parameters} | values)


def changed(name, *parameters):
    return Space(({p.name: p for p in BUILT_IN[name].space.parameters} | {p.name: p for p in parameters}).values())


@pytest.mark.parametrize("name", BUILT_IN)
def test_default_ranges_can_be_rendered_and_read_back(name, tmp_path):
    made = BUILT_IN[name]
    write_space(made.space, tmp_path / "mine.csv")
    assert load_stimuli_or_space(tmp_path / "mine.csv") == made.space
    made.check(made.space)
    values = {key: column.item() for key, column in made.space.values(np.ones((1, len(made.space.names)))).items()}
    assert len({made.file(tmp_path, made.space, "p1", given) for given in (values, None, values)}) == 2


@pytest.mark.parametrize("name", ["tone", "noise", "ripple"])
def test_levels_are_rms_re_a_full_scale_sine_and_ramps_start_from_silence(name):
    modulated = {"hz": 4000, "am_depth": 1, "fm_depth_oct": 0.3, "velocity_hz": 16}
    sound = rendered(name, level_db=65, full_scale_db=95, duration_ms=1010, **modulated)
    assert 20 * np.log10(sound.samples[480:-480].std() * np.sqrt(2)) == pytest.approx(-30, abs=0.3)
    assert np.abs(sound.samples[[0, 1, 2, -3, -2, -1]]).max() < 1e-5


def test_a_tone_has_its_am_and_fm():
    sound = rendered("tone", hz=4000, am_depth=0.5, fm_depth_oct=0.25, duration_ms=300)
    analytic = hilbert(sound.samples)[4800:-4800]
    hz, envelope = np.diff(np.unwrap(np.angle(analytic))) * 96_000 / (2 * np.pi), np.abs(analytic)
    assert np.log2([hz.min() / 4000, hz.max() / 4000]) == pytest.approx([-0.25, 0.25], abs=0.005)
    assert np.ptp(envelope) / (envelope.max() + envelope.min()) == pytest.approx(0.5, abs=0.005)
    assert np.abs(np.fft.rfft(envelope - envelope.mean())).argmax() / 0.2 == 40


def test_noise_stays_in_its_band():
    power = np.abs(np.fft.rfft(rendered("noise", hz=8000, bandwidth_oct=1).samples)) ** 2
    assert power[560:1140].sum() > 0.999 * power.sum()


def test_a_ripple_has_its_density_and_moves_down():
    sound = rendered("ripple", velocity_hz=8, density_cpo=1, duration_ms=1000)
    hz, time_s, power = spectrogram(sound.samples, sound.rate_hz, nperseg=1024)
    inside = (hz > 2000) & (hz < 32_000)
    power = power[inside] / power[inside].mean(1, keepdims=True) - 1

    def fit(velocity_hz, density):
        return np.mean(power * np.sin(2 * np.pi * (velocity_hz * time_s + density * np.log2(hz[inside, None] / 1000))))

    assert fit(8, 1) > 0.5 and max(abs(fit(-8, 1)), abs(fit(4, 1))) < 0.1


def test_a_gabor_lies_where_and_how_it_is_said_to():
    values = {"x_deg": 4, "y_deg": 6, "orientation_deg": 30, "sf_cpd": 1.5, "contrast": 0.5, "gamma": 2.2}
    contrast = 2 * (rendered("gabor", **values) / 255) ** 2.2 - 1
    assert np.abs(contrast).max() == pytest.approx(0.5, abs=0.02) and abs(contrast[-1, 0]) < 0.01
    assert np.unravel_index(contrast.argmax(), contrast.shape) == pytest.approx((120, 320), abs=2)
    row, column = np.unravel_index(np.abs(np.fft.rfft2(contrast - contrast.mean())).argmax(), (480, 241))
    assert np.hypot(row, column) / 24 == pytest.approx(1.5, abs=0.05)
    assert np.degrees(np.arctan2(column, row)) == pytest.approx(30, abs=2)  # rows run down


@pytest.mark.parametrize(
    ("name", "parameter", "words"),
    [
        ("tone", Parameter("level_db", 20, 80), "could clip"),
        ("tone", Parameter("hz", 500, 60_000), "alias"),
        ("noise", Parameter("ramp_ms", 0, 5), "click"),
        ("tone", Parameter("levl_db", -50, -30), "no parameter levl_db"),
        ("gabor", Parameter("sf_cpd", 1, 12), "4 pixels"),
    ],
)
def test_ranges_that_cannot_be_rendered_are_refused(name, parameter, words):
    with pytest.raises(InputError, match=words):
        BUILT_IN[name].check(changed(name, parameter))


def test_a_sound_that_would_clip_is_never_written(tmp_path):
    careless = replace(BUILT_IN["tone"], limits={})
    values = {parameter.name: parameter.high for parameter in careless.parameters} | {"level_db": 3}
    with pytest.raises(InputError, match="would clip"):
        careless.file(tmp_path, careless.space, "p1", values)
    assert not list(tmp_path.iterdir())
