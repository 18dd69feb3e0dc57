"""Parameters as people say them: the column "log2_frequency_hz" is a frequency, and its 12.04 is 4.2 kHz."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import floor, isnan, log2, log10
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .space import Parameter

_UNITS = {
    **{"hz": "Hz", "khz": "kHz", "db": "dB", "db spl": "dB SPL", "dbspl": "dB SPL", "spl": "dB SPL"},
    **{"s": "s", "sec": "s", "ms": "ms", "us": "µs", "mm": "mm", "cm": "cm", "um": "µm", "px": "px"},
    **{"deg": "°", "degs": "°", "degree": "°", "degrees": "°", "rad": "rad", "radians": "rad", "dva": "°"},
    **{"cpd": "cycles/°", "dps": "°/s", "deg s": "°/s", "deg per s": "°/s", "cyc per deg": "cycles/°"},
    **{f"{cycles} {degree}": "cycles/°" for cycles in ("cycles per", "cycles") for degree in ("deg", "degree")},
    **{"oct": "octaves", "octaves": "octaves", "oct s": "octaves/s", "oct per s": "octaves/s"},
    **{"cpo": "cycles/octave", "cyc per oct": "cycles/octave", "cycles per octave": "cycles/octave"},
    **{"pct": "%", "percent": "%", "mw": "mW", "ua": "µA", "mv": "mV"},
}
_ALONE = {
    "Hz": "frequency",
    "kHz": "frequency",
    "dB": "level",
    "dB SPL": "level",
    "°": "angle",
    "cycles/°": "spatial frequency",
    "°/s": "speed",
    "ms": "time",
    "s": "time",
}
_WORDS = {
    **{"freq": "frequency", "ori": "orientation", "dir": "direction", "az": "azimuth", "dur": "duration"},
    **{"sf": "spatial frequency", "tf": "temporal frequency", "amp": "amplitude", "atten": "attenuation"},
    **{word: word.upper() for word in ("am", "fm", "itd", "ild", "ipd", "snr")},
}
_INTENSITIES = ("level", "contrast", "intensity", "amplitude", "concentration", "luminance", "power")
_BASES = {"log2": 2.0, "log10": 10.0, "ln": float(np.e)}


@dataclass(frozen=True)
class Quantity:
    """A parameter with the name and the unit that are shown. Its methods take values as they stand in the table."""

    parameter: Parameter
    name: str
    unit: str = ""
    base: float = 0.0
    """If the column holds logarithms, their base."""
    factor: float = 1.0
    """From the column's unit to `unit`."""

    @classmethod
    def of(cls, parameter: Parameter) -> Quantity:
        """The unit is the declared one, or the one that the name ends in."""
        spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", parameter.name).replace("°", " deg").replace("%", " pct")
        words, unit, base = re.findall(r"[^\W_]+", spaced), parameter.unit, 0.0
        if len(words) > 1 and not parameter.levels:
            base = _BASES.get(words[0].lower(), 0.0) if max(-parameter.low, parameter.high) < 100 else 0.0
            words = words[bool(base) :]
        for length in () if parameter.levels else (3, 2, 1):
            ending = _UNITS.get(" ".join(words[-length:]).lower()) if len(words) >= length else None
            if ending and (len(words) > length or (ending in _ALONE and len(words[0]) > 1)):
                words, unit = words[:-length] or [_ALONE[ending]], unit or ending
                break
        unit = _UNITS.get(unit.lower(), unit) if unit.islower() else unit
        if not unit and parameter.scale == "circular" and round(parameter.high - parameter.low, 6) in (180, 360):
            unit = "°"
        name = " ".join(_WORDS.get(word.lower()) or (word if word.isupper() else word.lower()) for word in words)
        kilo = unit == "Hz" and (base**parameter.high if base else parameter.high) >= 2000
        return cls(parameter, name or parameter.name, "kHz" if kilo else unit, base, 1e-3 if kilo else 1.0)

    @property
    def log(self) -> bool:
        """Whether its axis is logarithmic."""
        return bool(self.base) or self.parameter.scale == "log"

    @property
    def intensity(self) -> bool:
        """Whether more of it is a stronger stimulus, so that a cell has a threshold in it."""
        return any(word in self.name for word in _INTENSITIES)

    @property
    def title(self) -> str:
        """As in "Frequency (kHz)"."""
        return (self.name[:1].upper() + self.name[1:] if len(self.name) > 1 else self.name) + (
            self.unit and f" ({self.unit})"
        )

    def shown(self, values: ArrayLike) -> np.ndarray:
        """Numbers in `unit`, and NaN for no value."""
        numbers = self.parameter.numbers(values)
        return (self.base**numbers if self.base else numbers) * self.factor

    def text(self, value: Any, digits: int = 2) -> str:
        """As in "4.2 kHz", "600 Hz" or "135°"; a category's level as it is."""
        if self.parameter.levels:
            return str(value)
        number, unit = float(self.shown(value)), self.unit
        if isnan(number):
            return "none"
        number = float(f"{number:.{digits}g}") if self.log else number
        reach = 0.0 if self.log else (self.parameter.high - self.parameter.low) * self.factor / 2
        if unit == "kHz" and abs(number) < 1:
            number, reach, unit = 1000 * number, 1000 * reach, "Hz"
        return _with_unit(rounded(number, digits, reach), unit)

    def named(self, value: Any, among: Sequence[Quantity], digits: int = 2) -> str:
        """A value, after its parameter's name unless its unit tells it from the others and says what it is."""
        plain = self.unit in ("Hz", "kHz", "dB", "dB SPL") and self.name in ("frequency", "level")
        alone = sum(other.unit.removeprefix("k") == self.unit.removeprefix("k") for other in among) == 1
        return ("" if plain and alone else f"{self.name} ") + self.text(value, digits)

    def width(self, width: float) -> float:
        """A width, which is in octaves on a log scale and else in the column's unit, in `width_unit`."""
        return width * log2(self.base) if self.base else width if self.log else width * self.factor

    @property
    def width_unit(self) -> str:
        return "octaves" if self.log else self.unit

    def width_text(self, width: float) -> str:
        """As in "0.6 octaves"."""
        text = rounded(self.width(width), 2)
        return _with_unit(text, "octave" if self.log and text == "1" else self.width_unit)


def in_words(parameters: Sequence[Parameter], values: Mapping[str, Any]) -> list[str]:
    """Each of some values, as in "4.2 kHz" and "contrast 0.5". Those of fixed parameters are left out."""
    varied = [Quantity.of(parameter) for parameter in parameters if not parameter.fixed]
    given = [q for q in varied if q.parameter.name in values]
    return [q.named(values[q.parameter.name], varied, 4 if q.parameter.step else 2) for q in given]


def rounded(number: float, digits: int = 2, reach: float = 0.0) -> str:
    """To so many digits of `reach`, by default of the number itself, but never coarser than to a whole number."""
    decimals = max(digits - 1 - floor(log10(abs(reach or number) or 1)), 0)
    text = f"{number:z.{decimals}f}"
    return (text.rstrip("0").rstrip(".") if decimals else text).replace("-", "−")


def _with_unit(number: str, unit: str) -> str:
    return number + unit if unit[:1] in ("", "°", "%") else f"{number} {unit}"
