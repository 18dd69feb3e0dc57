import numpy as np
import pytest
from scipy import signal

from isoresponse.acquisition import load_stimuli
from isoresponse.acquisition.errors import InputError
from isoresponse.acquisition.sounds import Sound
from isoresponse.plugins.localisation import Head, read_head, render, render_stimuli
from isoresponse.plugins.localisation.rendering import diffuse_noise, filtered


def test_positive_azimuth_is_on_the_right(sofa, rng):
    for head in (read_head(), read_head(sofa())):
        left, right = render(Sound(rng.normal(size=8000), 16000), 90, head).samples.T
        assert right.std() > 1.5 * left.std()
        assert signal.correlation_lags(len(left), len(right))[signal.correlate(left, right).argmax()] >= 9


def test_equivalent_sofa_files_give_one_head(sofa):
    plain = read_head(sofa())
    turned = np.radians(np.arange(0, 360, 10))
    cartesian = sofa("cartesian", SourcePosition=np.column_stack([np.cos(turned), np.sin(turned), 0 * turned]))
    np.testing.assert_allclose(read_head(cartesian).azimuths_deg, plain.azimuths_deg, atol=1e-5)
    swapped = sofa(Data_IR=plain.responses[:, ::-1], ReceiverPosition=[[[0], [-0.09], [0]], [[0], [0.09], [0]]])
    np.testing.assert_array_equal(read_head(swapped).responses, plain.responses)
    assert read_head(sofa(Data_Delay=[[0, 7]])).response(0).argmax(1).tolist() == [30, 37]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("left_y", [0.09, -0.09, 0.0])
def test_the_responses_say_which_ear_is_which_whatever_the_file_does(sofa, order, left_y):
    plain = read_head(sofa())
    found = sofa(Data_IR=plain.responses[:, ::order], ReceiverPosition=[[0, left_y, 0], [0, -left_y, 0]])
    np.testing.assert_array_equal(read_head(found).responses, plain.responses)


def test_directions_that_do_not_fit_the_responses_are_refused(sofa):
    radians = np.column_stack([np.radians(np.arange(0, 360, 10)), np.zeros(36), np.full(36, 2)])
    for changes in ({"ListenerView": [[0, 1, 0]]}, {"SourcePosition": radians}):
        with pytest.raises(InputError, match="do not come from the directions"):
            read_head(sofa(**changes))


def test_a_direction_between_measured_ones_blends_delays_not_echoes(sofa):
    fine = read_head(sofa())
    coarse = Head("", fine.responses[::3], fine.rate_hz, fine.azimuths_deg[::3], fine.elevations_deg[::3])
    np.testing.assert_allclose(coarse.response(10), fine.response(10), atol=0.06)
    with pytest.raises(InputError, match="not measured"):
        fine.response(0, 20)


@pytest.mark.parametrize("rate_hz", [16000, 96000])
def test_resampling_keeps_the_gain(rate_hz):
    head, hz = read_head(), np.array([500, 2000, 5000, 7000])
    gains = [
        abs(signal.freqz(version.response(30)[0], worN=hz, fs=version.rate_hz)[1])
        for version in (head, head.resampled(rate_hz))
    ]
    np.testing.assert_allclose(*gains, rtol=0.02)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"Data_IR": None}, "no impulse responses"),
        ({"Data_IR": np.ones((36, 1, 8))}, "two ears"),
        ({"Data_IR": np.full((36, 2, 8), np.nan)}, "not numbers"),
        ({"Data_SamplingRate": [44.1]}, "sample rate"),
        ({"Data_Delay": [[0, 1e12]]}, "too long"),
        ({"SourcePosition": np.ones((5, 3))}, "cannot be read"),
    ],
)
def test_bad_heads_are_refused(sofa, changes, cause):
    with pytest.raises(InputError, match=cause):
        read_head(sofa(**changes))


def test_a_damaged_sofa_file_is_refused_or_renders_numbers(sofa, rng):
    names = "Data_IR", "Data_SamplingRate", "Data_Delay", "SourcePosition", "ReceiverPosition", "ListenerView"
    shapes = (), (0,), (1,), (1, 2), (1, 3), (36, 2), (36, 3), (2, 3, 1), (36, 2, 1), (36, 2, 8), (0, 2, 8)
    burst, refused = Sound(rng.normal(size=200), 16000), 0
    for turn in range(240):
        values = rng.normal(size=shapes[rng.integers(len(shapes))]) * rng.choice(
            [0, 1e-300, 1, 100, 1e30, 1e300, np.nan]
        )
        path = sofa(**{rng.choice(names): values if turn % 8 else "text"} if turn % 4 != 1 else {})
        if turn % 4 == 1:
            path.write_bytes(path.read_bytes()[: rng.integers(path.stat().st_size)])
        try:
            assert np.isfinite(render(burst, 35, read_head(path), snr_db=10).samples).all()
        except InputError:
            refused += 1
    assert 120 < refused < 240


def test_filtering_is_convolution(rng):
    for length, taps in ((1, 5), (1000, 33), (97, 200)):
        inputs, filters = rng.normal(size=(2, length)), rng.normal(size=(3, 2, taps))
        expected = [sum(map(np.convolve, inputs, pair)) for pair in filters]
        np.testing.assert_allclose(filtered(inputs, filters), expected, atol=1e-4)


def test_diffuse_noise_is_the_sum_of_pink_noises_from_the_other_directions(sofa, rng):
    head, length = read_head(sofa()).ring(np.array([-90, 0, 20, 90])), 1 << 17
    pink = np.fft.irfft(np.fft.rfft(rng.normal(size=(3, length))) / np.sqrt(np.arange(length // 2 + 1) + 1))
    summed = signal.fftconvolve(pink[:, None], head.responses[:3], axes=-1).sum(0)
    spectra = []
    for left, right in (summed, diffuse_noise(head, length, rng, (90, 0))):
        densities = np.array(
            [signal.csd(*pair, nperseg=256)[1][4:40] for pair in ((left, left), (right, right), (left, right))]
        )
        spectra.append(densities / densities[0].real.mean())
    assert np.abs((spectra[0] - spectra[1]) / spectra[0][0]).max() < 0.25


def test_noise_has_the_chosen_snr(voices):
    clean, noisy = (render(voices[0], -40, snr_db=snr).samples for snr in (None, 12))
    assert 20 * np.log10(clean.std() / (noisy - clean).std()) == pytest.approx(12, abs=0.01)


def test_a_set_keeps_level_differences_and_never_clips():
    loud = Sound(np.sin(np.arange(4000)), 16000)
    stimuli = render_stimuli([loud, loud], [0, 90, 450])
    assert stimuli.parameters["azimuth"].tolist() == [0, 90, 0, 90]
    peaks = np.array([np.abs(stimuli.sound(at).samples).max() for at in (0, 1)])
    unscaled = np.array([np.abs(render(loud, azimuth).samples).max() for azimuth in (0, 90)])
    np.testing.assert_allclose(peaks, 0.99 * unscaled / unscaled.max(), rtol=1e-4)


def test_the_command_writes_stimuli_that_an_experiment_loads(cli, speech, tmp_path):
    arguments = "localize", "render", speech / "test", "--directions", 4, "--snr", 20, "--out", tmp_path / "set"
    assert cli(*arguments)[0] == 0
    stimuli = load_stimuli(tmp_path / "set" / "stimuli.csv")
    assert stimuli.parameters["azimuth"].tolist() == [-180, -90, 0, 90] * 2
    assert stimuli.sound(3).samples.shape[1] == 2
    status, _, error = cli(*arguments)
    assert (status, "exists" in error) == (2, True)
