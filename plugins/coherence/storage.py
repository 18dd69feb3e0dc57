"""Ensembles in NPZ files. The first one's arrays have plain names; others' are prefixed, as in "50ms/filters"."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.files.archives import Arrays, check_version, read_archive, write_archive
from .ensemble import Ensemble
from .settings import PATCH_FRAMES, Settings, lags_of
from .shapes import measure_shapes

VERSION = 2
MOST_BYTES = 1 << 29
_PER_FILTER = (
    "offsets",
    "coherence",
    "held_out_coherence",
    "activation_s",
    "shuffled_coherence",
    "shuffled_activation_s",
)
_UNTESTED = "These filters were saved before classes were tested against shuffled sound. Learn them again for that."


def save_ensembles(ensembles: Sequence[Ensemble], path: Path | str) -> None:
    """Write ensembles of different coherence intervals, with the user's corrections, to an NPZ file."""
    arrays: dict = {"version": VERSION}
    for position, ensemble in enumerate(ensembles):
        about = {
            "settings": asdict(ensemble.settings),
            "corrections": dict(ensemble.corrections),
            "remarks": ensemble.remarks,
        }
        fields = {
            name: getattr(ensemble, name)
            for name in ("filters", "objective", "interval_s", "beats_shuffled", *_PER_FILTER)
        }
        fields |= {"frequencies_hz": ensemble.settings.cochlea.centres_hz, "shapes": ensemble.classes}
        fields["about"] = json.dumps(about, default=float)
        prefix = f"{ensemble.interval_s * 1000:g}ms/" if position else ""
        if f"{prefix}filters" in arrays:
            raise InputError(f"Two of these ensembles are for {ensemble.name}. Save them in separate files.")
        arrays |= {prefix + name: values for name, values in fields.items()}
    write_archive(path, arrays)


def load_ensembles(path: Path | str) -> list[Ensemble]:
    """Read what `save_ensembles` wrote, in the order saved."""
    return read_archive(path, "learned filters", MOST_BYTES, _ensembles)


def _ensembles(arrays: Arrays) -> list[Ensemble]:
    check_version(arrays["version"], VERSION)
    others = [name.removesuffix("filters") for name in arrays if name.endswith("/filters")]
    for prefix in ("", *others) if arrays["version"] == 1 else ():
        arrays = _from_version_1(arrays, prefix)
    return [_ensemble(arrays, prefix) for prefix in ("", *others)]


def _from_version_1(arrays: Arrays, prefix: str) -> Arrays:
    """Those files have no results on shuffled sound. Their filters keep the classes that they had."""
    about, count = json.loads(str(arrays[f"{prefix}about"])), len(arrays[f"{prefix}filters"])
    added = {"shuffled_coherence": np.full(count, np.nan), "shuffled_activation_s": np.full(count, np.nan)}
    added["beats_shuffled"] = np.ones(count, bool)
    added["about"] = np.array(json.dumps({**about, "remarks": [*about["remarks"], _UNTESTED]}))
    return {**arrays, **{prefix + name: values for name, values in added.items()}}


def _ensemble(arrays: Arrays, prefix: str) -> Ensemble:
    about, filters = json.loads(str(arrays[f"{prefix}about"])), arrays[f"{prefix}filters"].astype(np.float32)
    settings, interval_s = Settings(**about["settings"]), float(arrays[f"{prefix}interval_s"])
    lags_of(interval_s)
    if filters.shape != (settings.filters, PATCH_FRAMES, len(settings.cochlea.centres_hz)):
        raise ValueError("its filters do not match its settings")
    if not np.isfinite(filters).all() or not filters.any((1, 2)).all():
        raise ValueError("some filters are empty or not numbers")
    ensemble = Ensemble(
        interval_s,
        settings,
        filters,
        objective=arrays[f"{prefix}objective"].astype(float).ravel(),
        shapes=measure_shapes(filters, settings.channels_per_octave),
        beats_shuffled=arrays[f"{prefix}beats_shuffled"].astype(bool).reshape(len(filters)),
        corrections={},
        remarks=tuple(map(str, about["remarks"])),
        **{name: arrays[prefix + name].astype(float).reshape(len(filters)) for name in _PER_FILTER},
    )
    for position, shape in about["corrections"].items():
        ensemble = ensemble.corrected([int(position)], shape)
    return ensemble
