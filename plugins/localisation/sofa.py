"""Reading heads from SOFA files, which count +90° as left. The heads that come out count it as right."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.formats.arrays import open_hdf5, values_of
from ..audio.files import RATES_HZ
from .heads import Head, unit_vectors, wrapped

KEMAR = Path(__file__).with_name("mit-kemar.sofa")
KEMAR_CREDIT = "MIT KEMAR (Gardner and Martin, MIT Media Lab, 1994)"
MOST_VALUES = 50_000_000
_PEAKS = (1e-10, 1e10)
"""Beyond these, powers leave the range of single precision."""


def read_head(path: Path | str | Head | None = None) -> Head:
    """Read a SOFA file of two-eared impulse responses (SimpleFreeFieldHRIR). With no path, the built-in MIT KEMAR.

    Where the file holds several distances, the furthest is used. Directions that hold only zeros are left out.

    Parameters
    ----------
    path : path or Head, optional
        A head is returned as it is.

    Returns
    -------
    Head
        Its `responses` are (direction, ear, tap), left first.
    """
    if isinstance(path, Head):
        return path
    name, path = ("MIT KEMAR", KEMAR) if path is None else (Path(path).name, Path(path))
    if not path.is_file():
        raise InputError(f"There is no SOFA file at {path}. Check the name and the folder.")
    try:
        with open_hdf5(path) as file, np.errstate(over="raise", invalid="raise"):
            return _head(file, name)
    except InputError:
        raise
    except Exception as error:  # HDF5 and numpy raise most kinds, by what is wrong
        raise InputError(f"{path} cannot be read as SOFA ({error}). Use a SimpleFreeFieldHRIR file.") from error


def _head(file: Any, name: str) -> Head:
    if "Data.IR" not in file:
        raise InputError(f"{name} holds no impulse responses (Data.IR). Convert it to SimpleFreeFieldHRIR.")
    responses, rate_hz = _numbers(file, "Data.IR"), round(_numbers(file, "Data.SamplingRate").flat[0])
    if responses.ndim != 3 or responses.shape[1] != 2 or not responses.any():
        raise InputError(f"{name} has responses shaped {responses.shape}, or only zeros. Use one with two ears.")
    peaks = np.abs(responses).max((1, 2))
    if not _PEAKS[0] < peaks.max() < _PEAKS[1]:
        raise InputError(f"{name} has responses that peak at {peaks.max():.3g}. Scale them to peak near 1.")
    if not RATES_HZ[0] <= rate_hz <= RATES_HZ[1]:
        raise InputError(f"{name} gives a sample rate of {rate_hz} Hz. Correct its Data.SamplingRate.")
    if "Data.Delay" in file:
        responses = _delayed(responses, np.broadcast_to(_numbers(file, "Data.Delay"), responses.shape[:2]))
    x, y, z = np.broadcast_to(_positions(file, "SourcePosition"), (len(responses), 3)).T
    ahead = _positions(file, "ListenerView").T if "ListenerView" in file else (1, 0)
    azimuths = wrapped(np.degrees(np.arctan2(ahead[1], ahead[0]) - np.arctan2(y, x)).round(6))
    elevations = np.degrees(np.arctan2(z, np.hypot(x, y))).round(6)
    distances = np.sqrt(x**2 + y**2 + z**2)
    kept = (peaks > 0) & (distances >= 0.9 * distances[peaks > 0].max())
    head = Head(name, responses, rate_hz, azimuths, elevations).only(kept)
    return replace(head, responses=head.responses[:, ::-1]) if _right_ear_first(head, file) else head


def _right_ear_first(head: Head, file: Any) -> bool:
    """The responses decide, since many published files place their receivers on the wrong sides.

    The ear nearer to a source gets it louder and sooner. Only where no direction shows that is the file believed.
    """
    rightwards = unit_vectors(head.azimuths_deg, head.elevations_deg)[:, 1]
    sizes = np.abs(head.responses)
    louder_db = 10 * np.diff(np.log10(np.square(sizes).sum(2) + 1e-60))[:, 0]
    sooner_ms = -1000 * np.diff((sizes >= sizes.max(2, keepdims=True) / 3).argmax(2))[:, 0] / head.rate_hz
    nearer = louder_db / 10 + sooner_ms
    if np.ptp(rightwards) > 0.01 and np.ptp(nearer) > (0.1 if np.ptp(rightwards) > 0.3 else 1):
        agreement = np.corrcoef(rightwards, nearer)[0, 1]
        if abs(agreement) < 0.7 or np.ptp(nearer) > 15 * np.ptp(rightwards):
            raise InputError(
                f"The responses in {head.name} do not come from the directions that it gives: the nearer ear is not "
                "the louder and sooner. Check the type and units of SourcePosition, and ListenerView."
            )
        return agreement < 0
    if np.abs(rightwards).max() > 0.3 and abs(agreement := rightwards @ nearer / (rightwards @ rightwards)) > 0.3:
        return agreement < 0
    # ARI's library put the left ear first, but gave it the right ear's place until version 1.1.0.
    if "ReceiverPosition" not in file or "ARI SOFA API" in str(file.attrs.get("APIName", "")):
        return False
    sides = _positions(file, "ReceiverPosition", _numbers(file, "ReceiverPosition").reshape(2, 3, -1)[..., 0])[:, 1]
    return sides[0] < sides[1]


def _numbers(file: Any, key: str) -> np.ndarray:
    if file[key].size > MOST_VALUES:
        raise InputError(f"The head's {key} has over {MOST_VALUES:,} values. Keep fewer directions or taps.")
    values = values_of(file[key]).astype(float)
    if not np.isfinite(values).all():
        raise InputError(f"The head's {key} holds values that are not numbers. Export it again.")
    return values


def _positions(file: Any, key: str, values: np.ndarray | None = None) -> np.ndarray:
    """(n, 3) in SOFA's Cartesian axes: ahead, left, up."""
    values = _numbers(file, key).reshape(-1, 3) if values is None else values
    kind, units = (str(file[key].attrs.get(name, "")).lower() for name in ("Type", "Units"))
    if "cartesian" in kind or not ("spherical" in kind or "degree" in units):
        return values
    angles = np.degrees(values[:, :2]) if "radian" in units else values
    return unit_vectors(angles[:, 0], angles[:, 1]) * np.maximum(values[:, 2:], 1e-6)


def _delayed(responses: np.ndarray, delays: np.ndarray) -> np.ndarray:
    """Put each response's own delay, in samples, back into it."""
    if not (delays := delays - delays.min()).any():
        return responses
    taps = responses.shape[-1] + int(delays.max()) + 16
    if taps * delays.size > MOST_VALUES:
        raise InputError("The head's Data.Delay is far too long. Give it in samples.")
    return np.fft.irfft(
        np.fft.rfft(responses, taps) * np.exp(-2j * np.pi * delays[..., None] * np.fft.rfftfreq(taps)), taps
    )
