import pytest

from isoresponse.acquisition import Parameter
from isoresponse.acquisition.quantities import Quantity, in_words


@pytest.mark.parametrize(
    ("parameter", "value", "title", "text"),
    [
        (Parameter("log2_frequency_hz", 7, 15), 13.299, "Frequency (kHz)", "10 kHz"),
        (Parameter("hz", 100, 32000, "log"), 612, "Frequency (kHz)", "610 Hz"),
        (Parameter("level_db", 0, 80), 35.2, "Level (dB)", "35 dB"),
        (Parameter("Level (dB SPL)", 0, 80), 5.2, "Level (dB SPL)", "5 dB SPL"),
        (Parameter("AM_rate_Hz", 2, 128, "log"), 4.26, "AM rate (Hz)", "4.3 Hz"),
        (Parameter("ori", 0, 180, "circular"), 134.6, "Orientation (°)", "135°"),
        (Parameter("sf_cpd", 0.02, 2, "log"), 0.081, "Spatial frequency (cycles/°)", "0.081 cycles/°"),
        (Parameter("cycles_per_deg", 0.02, 2, "log"), 0.081, "Spatial frequency (cycles/°)", "0.081 cycles/°"),
        (Parameter("deg_per_s", 1, 100, "log"), 20, "Speed (°/s)", "20°/s"),
        (Parameter("x", -1, 1, unit="mm"), -0.26, "x (mm)", "−0.3 mm"),
        (Parameter("s", 0, 1), 0.5, "s", "0.5"),
        (Parameter("ear", levels=("left", "right")), "left", "Ear", "left"),
    ],
)
def test_columns_are_named_as_people_say_them(parameter, value, title, text):
    quantity = Quantity.of(parameter)
    assert (quantity.title, quantity.text(value)) == (title, text)


def test_widths_of_logarithms_are_in_octaves():
    assert Quantity.of(Parameter("log10_hz", 2, 4)).width_text(0.30103) == "1 octave"
    assert Quantity.of(Parameter("hz", 100, 8000)).width_text(1500) == "1.5 kHz"


def test_a_step_is_not_rounded_away():
    parameters = [Parameter("contrast", 0, 1, step=0.25), Parameter("ori", 0, 180, "circular", step=22.5)]
    assert in_words(parameters, {"contrast": 0.75, "ori": 67.5}) == ["contrast 0.75", "orientation 67.5°"]
