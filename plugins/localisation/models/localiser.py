"""All the localisation models for one head and one set of directions, and their file."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ....acquisition.errors import InputError
from ....acquisition.files.archives import Arrays, check_version, read_archive, write_archive
from .cues import BINS, Cues
from .frames import steps_in
from .interaural import InterauralModel
from .spectral import SpectralModel
from .thesis import BANDS, MODULATIONS, EarSvm, modulation_spectra, winner_take_all

THESIS_METHODS = ("left", "right", "winner-take-all")
BETTER_METHODS = ("better-left", "better-right", "best")
METHODS = THESIS_METHODS + BETTER_METHODS
EARS = ("left", "right")
_VERSION, _MOST_BYTES = 1, 200_000_000


@dataclass(frozen=True, eq=False)
class Heard:
    """All that the models take from a sound."""

    ears: tuple[int, ...]
    """Which ears there are: 0 is left."""
    patterns: tuple[np.ndarray, ...]
    cues: Cues | None

    @classmethod
    def of(cls, samples: np.ndarray, methods: Collection[str], ears: tuple[int, ...] = (0, 1)) -> Heard:
        """What `methods` need from (ear, time) at 16 kHz."""
        patterns = tuple(map(modulation_spectra, samples)) if set(methods) & set(THESIS_METHODS) else ()
        return cls(ears, patterns, Cues.of(samples) if set(methods) & set(BETTER_METHODS) else None)


@dataclass(frozen=True, eq=False)
class Localiser:
    """Trained models. Those beyond the thesis's know one more alternative, the last: sound that passed no head."""

    head: str
    azimuths_deg: np.ndarray
    averaging_s: float
    svms: tuple[EarSvm, ...] = ()
    spectral: tuple[SpectralModel, ...] = ()
    """For the left ear, the right, and both together."""
    interaural: InterauralModel | None = None
    trust: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For each method, the factors that turn its `evidence` into log probabilities."""

    def evidence(self, heard: Heard) -> dict[str, np.ndarray]:
        """(window, direction, kind of evidence) for each method that these models and these ears allow."""
        steps, found = steps_in(self.averaging_s), {}
        for ear, patterns in zip(heard.ears, heard.patterns if self.svms else (), strict=False):
            found[EARS[ear]] = [self.svms[ear].margins(patterns, steps)]
        if len(found) == 2:
            found["winner-take-all"] = [winner_take_all(*found["left"], *found["right"])]
        if heard.cues and self.interaural:
            shapes = heard.cues.mean_shapes(steps)
            for position, ear in enumerate(heard.ears):
                found[f"better-{EARS[ear]}"] = [self.spectral[ear].scores(shapes[:, position])]
            if len(heard.ears) == 2:
                found["best"] = [
                    self.interaural.scores(heard.cues, steps),
                    found["better-left"][0] + found["better-right"][0],
                    self.spectral[2].scores(shapes),
                ]
        return {method: np.stack(kinds, -1) for method, kinds in found.items()}

    def scores(self, heard: Heard) -> dict[str, np.ndarray]:
        """(window, direction) log probabilities, up to a constant in each window, for each method."""
        return {method: kinds @ self.trust.get(method, np.ones(1)) for method, kinds in self.evidence(heard).items()}

    def save(self, path: Path | str) -> None:
        """Write plain arrays in NumPy's NPZ format.

        Parameters
        ----------
        path : path
            The NPZ file.
        """
        if not (self.svms and self.interaural):
            raise InputError("Only a model with all its methods can be saved. Make one with `train`.")
        arrays = {
            "localiser_version": _VERSION,
            "head": self.head,
            "azimuths_deg": self.azimuths_deg,
            "averaging_s": self.averaging_s,
            "svms": [svm.weights for svm in self.svms],
            "forms": self.interaural.forms,
            **{f"whiteners_{index}": model.whiteners for index, model in enumerate(self.spectral)},
            **{f"centres_{index}": model.centres for index, model in enumerate(self.spectral)},
            **{f"trust_{method}": factors for method, factors in self.trust.items()},
        }
        write_archive(path, arrays, compressed=True)

    @classmethod
    def load(cls, path: Path | str) -> Localiser:
        """Read what `save` wrote.

        Parameters
        ----------
        path : path
            The NPZ file.

        Returns
        -------
        Localiser
            Ready for `locate`.
        """
        return read_archive(path, "a localisation model", _MOST_BYTES, cls._of_arrays)

    @classmethod
    def _of_arrays(cls, arrays: Arrays) -> Localiser:
        def checked(name: str, *shape: int) -> np.ndarray:
            values = arrays[name].astype(np.float32)
            if not values.size or values.shape != shape or not np.isfinite(values).all():
                raise ValueError(f"its {name} has the wrong shape, or is not numbers")
            return values

        check_version(arrays["localiser_version"], _VERSION)
        count, levels = len(arrays["azimuths_deg"]), len(arrays["centres_0"])
        steps_in(averaging_s := round(float(checked("averaging_s")), 4))
        return cls(
            str(arrays["head"]),
            checked("azimuths_deg", count).astype(float).round(4),
            averaging_s,
            tuple(map(EarSvm, checked("svms", 2, count, BANDS * MODULATIONS + 1))),
            tuple(
                SpectralModel(
                    checked(f"whiteners_{index}", levels, size, size),
                    checked(f"centres_{index}", levels, count + 1, size),
                )
                for index, size in enumerate((2 * BINS, 2 * BINS, 4 * BINS))
            ),
            InterauralModel(checked("forms", BINS, 4, count + 2)),
            {method: checked(f"trust_{method}", 3 if method == "best" else 1) for method in METHODS},
        )
