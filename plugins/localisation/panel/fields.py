"""The fields that several tabs have."""

from ....app.ui import Number

Field = tuple[str, Number, str]


def directions() -> Field:
    return "Directions", Number(12, 2, 72), "Evenly spaced, all round the head."


def snr() -> Field:
    return (
        "SNR",
        Number(-35, -35, 100, "dB", step=5, blank="no noise"),
        "The source over diffuse pink noise, at the ears.",
    )


def averaging() -> Field:
    return "Averaging", Number(1.0, 0, 10, "s", 2, 0.25), "How long each decision listens."
