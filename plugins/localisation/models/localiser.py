"""All the localisation models for one head and one set of directions, and their file."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from ....acquisition.errors import InputError
from ....acquisition.files.archives import Arrays, check_version, read_archive, write_archive
from ..heads import evenly, wrapped
from .cues import BINS, Cues
from .frames import steps_in
from .interaural import InterauralModel
from .spectral import SpectralModel
from .thesis import BANDS, MODULATIONS, EarSvm, modulation_spectra, winner_take_all
from .trust import Evidence

THESIS_METHODS = ("left", "right", "winner-take-all")
BETTER_METHODS = ("better-left", "better-right", "best")
METHODS = THESIS_METHODS + BETTER_METHODS
EARS = ("left", "right")
_TRUST_SHAPES = {"better-left": (3, 1), "better-right": (3, 1), "best": (5, 3)}
_VERSION, _MOST_BYTES = 2, 200_000_000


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
    """The directions that the SVMs tell apart."""
    averaging_s: float
    svms: tuple[EarSvm, ...] = ()
    spectral: tuple[SpectralModel, ...] = ()
    """For the left ear, the right, and both together."""
    interaural: InterauralModel | None = None
    trust: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For each method, what turns its `evidence` into log probabilities."""
    calibrated: bool = False
    """Whether `trust` was learned off the grid, in noise, in rooms and through other heads too."""

    def directions_of(self, method: str) -> np.ndarray:
        """The azimuths that a method chooses among: every degree, for the better ones of a trained model."""
        if method in THESIS_METHODS or not self.interaural:
            return self.azimuths_deg
        return evenly(self.interaural.forms.shape[2] - 2)

    def evidence(self, heard: Heard, stride: int = 1) -> dict[str, Evidence]:
        """What each method finds that these models and these ears allow, in every `stride`-th window."""
        steps, kinds, signs = steps_in(self.averaging_s), {}, {}
        for ear, patterns in zip(heard.ears, heard.patterns if self.svms else (), strict=False):
            kinds[EARS[ear]] = [self.svms[ear].margins(patterns, steps)[::stride]]
        if len(kinds) == 2:
            kinds["winner-take-all"] = [winner_take_all(*kinds["left"], *kinds["right"])]
        if heard.cues and self.interaural:
            shapes, between = heard.cues.mean_shapes(steps, stride), self._interpolation
            for position, ear in enumerate(heard.ears):
                scores, distance = self.spectral[ear].scores(shapes[:, position])
                kinds[f"better-{EARS[ear]}"] = [(scores - scores.max(1, keepdims=True)) @ between]
                signs[f"better-{EARS[ear]}"] = [distance, scores.max(1) / BINS]
            if len(heard.ears) == 2:
                scores, distance = self.spectral[2].scores(shapes)
                matches, ceiling = self.interaural.scores(heard.cues, steps, stride)
                each = kinds["better-left"][0] + kinds["better-right"][0]
                kinds["best"] = [matches, each, (scores - scores.max(1, keepdims=True)) @ between]
                misfit = 1 - (matches[:, :-1].max(1) / np.maximum(ceiling, 1)).clip(0, 0.99)
                signs["best"] = [misfit, np.log(misfit), np.log(np.maximum(ceiling, 1)), distance]
        return {
            method: Evidence(np.stack(found, -1), np.column_stack([np.ones(len(found[0])), *signs.get(method, ())]))
            for method, found in kinds.items()
        }

    def scores(self, heard: Heard) -> dict[str, np.ndarray]:
        """(window, direction) log probabilities, up to a constant in each window, for each method."""
        return {
            method: found.logs(self.trust.get(method, np.zeros((1, 1))))
            for method, found in self.evidence(heard).items()
        }

    @cached_property
    def _interpolation(self) -> np.ndarray:
        """From the spectral models' directions to the finer ones of the interaural model, and from no head to none."""
        coarse, fine = evenly(self.spectral[0].centres.shape[1] - 1), self.directions_of("best")
        shares = np.pad((1 - np.abs(wrapped(fine - coarse[:, None])) * len(coarse) / 360).clip(0), (0, 1))
        shares[-1, -1] = 1
        return shares.astype(np.float32)

    def save(self, path: Path | str) -> None:
        """Write plain arrays to an NPZ file."""
        if not (self.svms and self.interaural):
            raise InputError("Only a model with all its methods can be saved. Make one with `train`.")
        arrays = {
            "localiser_version": _VERSION,
            "head": self.head,
            "calibrated": self.calibrated,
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
        """Read the NPZ file that `save` wrote."""
        return read_archive(path, "a localisation model", _MOST_BYTES, cls._of_arrays)

    @classmethod
    def _of_arrays(cls, arrays: Arrays) -> Localiser:
        def checked(name: str, *shape: int) -> np.ndarray:
            values = arrays[name].astype(np.float32)
            if not values.size or values.shape != shape or not np.isfinite(values).all():
                raise ValueError(f"its {name} has the wrong shape, or is not numbers")
            return values

        check_version(arrays["localiser_version"], _VERSION)
        if arrays["localiser_version"] == 1:
            arrays = _from_version_1(arrays)
        count, (levels, coarse, _), fine = (
            len(arrays["azimuths_deg"]),
            arrays["centres_0"].shape,
            arrays["forms"].shape[2],
        )
        if not 2 < coarse < fine <= 362:
            raise ValueError("its models know too few directions, or too many")
        steps_in(averaging_s := round(float(checked("averaging_s")), 4))
        return cls(
            str(arrays["head"]),
            checked("azimuths_deg", count).astype(float).round(4),
            averaging_s,
            tuple(map(EarSvm, checked("svms", 2, count, BANDS * MODULATIONS + 1))),
            tuple(
                SpectralModel(
                    checked(f"whiteners_{index}", levels, size, size),
                    checked(f"centres_{index}", levels, coarse, size),
                )
                for index, size in enumerate((2 * BINS, 2 * BINS, 4 * BINS))
            ),
            InterauralModel(checked("forms", BINS, 4, fine)),
            {method: checked(f"trust_{method}", *_TRUST_SHAPES.get(method, (1, 1))) for method in METHODS},
            bool(arrays["calibrated"]),
        )


def _from_version_1(arrays: Arrays) -> Arrays:
    """Those models knew only the trained directions, and weighed each kind of evidence by one factor."""
    migrated = {"calibrated": np.array(False)}
    for method in METHODS:
        logs = np.log(np.maximum(arrays[f"trust_{method}"], 1e-30))[None]
        migrated[f"trust_{method}"] = np.pad(logs, ((0, _TRUST_SHAPES.get(method, (1, 1))[0] - 1), (0, 0)))
    return {**arrays, **migrated}
