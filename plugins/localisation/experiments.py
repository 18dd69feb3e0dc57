"""The experiments of the thesis's section 5.3, always tested on speakers that training did not hear."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.errors import InputError, check_choice
from ...acquisition.progress import Progress, no_progress, part, steps
from ..audio import Sounds
from .heads import Head, circle, wrapped
from .models.frames import steps_in
from .models.localiser import EARS, METHODS
from .models.thesis import EarSvm
from .models.training import Scene, fit, least_speech_s
from .speech import Speech, split_speech

if TYPE_CHECKING:
    import pandas as pd

SWEEP_SNRS_DB = (0.0, 10.0, 20.0, 30.0, 40.0, 50.0, 60.0, None)
SWEEP_AVERAGING_S = (0.0, 0.25, 0.5, 1.0, 2.0, 5.0)
TARGETS_DEG = (0.0, -60.0, -120.0, -180.0)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How each method fared, trained and tested at one SNR and one averaging time."""

    azimuths_deg: np.ndarray
    snr_db: float | None
    averaging_s: float
    confusions: dict[str, np.ndarray]
    """For each method, (true, answered): the share of each true direction's test windows."""

    @property
    def accuracy(self) -> dict[str, float]:
        """For each method the share of windows that it got right, from 0 to 1, with directions counting equally."""
        return {method: float(np.diag(shares).mean()) for method, shares in self.confusions.items()}

    def table(self) -> pd.DataFrame:
        """The confusion matrices, with a row for each method, true azimuth and answered azimuth."""
        import pandas as pd

        rows = [
            (method, self.azimuths_deg[true], self.azimuths_deg[answered], share)
            for method, shares in self.confusions.items()
            for (true, answered), share in np.ndenumerate(shares)
        ]
        return pd.DataFrame(rows, columns=["method", "true_deg", "answered_deg", "share"])


def evaluate(
    train: Sounds | Speech,
    test: Sounds | Speech | None = None,
    head: Head | Path | str | None = None,
    *,
    snr_db: float | None = None,
    averaging_s: float = 1.0,
    directions: int = 12,
    methods: Sequence[str] = METHODS,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Evaluation:
    """Accuracy and confusion matrices (figure 5.6). See `split_speech` for how the speech is given.

    The other parameters are those of `sweep`.

    Parameters
    ----------
    snr_db : float, optional
        The source over diffuse pink noise, both summed over the two ears. None is no noise.
    averaging_s : float
        How long each decision listens, from 0 to 10 s.

    Returns
    -------
    Evaluation
        Each method's confusions, (true, answered), as shares.
    """
    return sweep(
        train,
        test,
        head,
        snrs_db=[snr_db],
        averaging_s=[averaging_s],
        directions=directions,
        methods=methods,
        seed=seed,
        progress=progress,
    )[0]


def sweep(
    train: Sounds | Speech,
    test: Sounds | Speech | None = None,
    head: Head | Path | str | None = None,
    *,
    snrs_db: Sequence[float | None] = SWEEP_SNRS_DB,
    averaging_s: Sequence[float] = SWEEP_AVERAGING_S,
    directions: int = 12,
    methods: Sequence[str] = METHODS,
    seed: int = 0,
    progress: Progress = no_progress,
) -> list[Evaluation]:
    """Train and test anew at each SNR and each averaging time (figure 5.5).

    Parameters
    ----------
    train : path, sound or list of them
        Mono speech to train on.
    test : path, sound or list of them, optional
        Speech of other speakers. By default some of `train` are held out.
    head : Head or path, optional
        A head or its SOFA file; by default MIT KEMAR.
    snrs_db : sequence of float or None
        None is no noise.
    averaging_s : sequence of float
        Each from 0 to 10 s.
    directions : int
        How many directions, evenly spaced all round, from 2 to 72.
    methods : sequence of str
        Names from `METHODS`.
    seed : int
        Fixes all that is drawn at random.
    progress : callable
        Called with the share done, from 0 to 1, and a text. It cancels the work by raising.

    Returns
    -------
    list of Evaluation
        Each averaging time at each SNR.
    """
    for method in methods:
        check_choice("method", method, METHODS)
    if not (len(snrs_db) and len(averaging_s) and len(methods)):
        raise InputError("There is nothing to test. Give at least one SNR, averaging time and method.")
    scene, least_s = Scene.of(head, circle(directions)), max(map(least_speech_s, averaging_s))
    reading = 0.15 / len(snrs_db)
    taught, tested = (
        side.dealt(directions, least_s) for side in split_speech(train, test, seed, part(progress, 0, reading))
    )

    def at_level(snr_db: float | None, progress: Progress) -> list[Evaluation]:
        rng, results = np.random.default_rng(seed), []
        rendering = 1 / (len(averaging_s) + 1)
        lesson = scene.lesson(taught, snr_db, methods, rng, part(progress, 0, 0.8 * rendering))
        exams = scene.listen(tested, snr_db, methods, rng, part(progress, 0.8 * rendering, rendering))
        for seconds, step in steps(averaging_s, part(progress, rendering, 1)):
            model = fit(scene, [lesson], seconds, step)
            scores = [model.scores(heard) for heard in exams]
            confusions = {
                method: np.array([_answers(by_method[method], directions) for by_method in scores])
                for method in methods
            }
            results.append(Evaluation(scene.azimuths_deg, snr_db, seconds, confusions))
        return results

    return [result for snr_db, step in steps(snrs_db, part(progress, reading, 1)) for result in at_level(snr_db, step)]


def accuracy_table(evaluations: Sequence[Evaluation]) -> pd.DataFrame:
    """`snr_db` (infinite with no noise), `averaging_s`, `method` and `accuracy`."""
    import pandas as pd

    rows = [
        (np.inf if evaluation.snr_db is None else evaluation.snr_db, evaluation.averaging_s, method, accuracy)
        for evaluation in evaluations
        for method, accuracy in evaluation.accuracy.items()
    ]
    return pd.DataFrame(rows, columns=["snr_db", "averaging_s", "method", "accuracy"])


def audible_angles(
    train: Sounds | Speech,
    test: Sounds | Speech | None = None,
    head: Head | Path | str | None = None,
    *,
    targets_deg: Sequence[float] = TARGETS_DEG,
    step_deg: float = 5.0,
    snr_db: float | None = None,
    averaging_s: float = 1.0,
    seed: int = 0,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """How well each ear's SVM tells a target from each other direction on the left half circle (figure 5.4).

    The other parameters are those of `evaluate`.

    Parameters
    ----------
    targets_deg : sequence of float
        Up to twelve azimuths.
    step_deg : float
        The spacing of the references.

    Returns
    -------
    DataFrame
        `target_deg`, `reference_deg`, `ear` and `accuracy`, where chance is a half.
    """
    import pandas as pd

    targets = wrapped(targets_deg)
    if not 2.5 <= step_deg <= 90 or not 1 <= len(targets) <= 12:
        raise InputError("Choose a step from 2.5° to 90°, and from one to twelve targets.")
    references = -np.arange(0, 180.001, step_deg).round(6) + 0.0
    scene, rng = Scene.of(head, np.union1d(references, targets)), np.random.default_rng(seed)
    sides = split_speech(train, test, seed, part(progress, 0, 0.1))
    taught, tested = (
        scene.listen(side.dealt(len(scene.azimuths_deg), least_speech_s(averaging_s)), snr_db, EARS, rng, shown)
        for side, shown in zip(sides, (part(progress, 0.1, 0.3), part(progress, 0.3, 0.35)), strict=True)
    )
    averaged, rows = steps_in(averaging_s), []
    pairs = [(target, reference) for target in targets for reference in references if reference != target]
    for done, pair in enumerate(pairs):
        progress(0.35 + 0.65 * done / len(pairs), f"Telling {pair[0]:g}° from {pair[1]:g}°")
        places = np.searchsorted(scene.azimuths_deg, pair)
        for ear, name in enumerate(EARS):
            svm = EarSvm.fit([taught[place].patterns[ear] for place in places], averaged)
            shares = [_answers(svm.margins(tested[place].patterns[ear], averaged), 2) for place in places]
            rows.append((*pair, name, np.diag(shares).mean()))
    return pd.DataFrame(rows, columns=["target_deg", "reference_deg", "ear", "accuracy"])


def minimum_angles(angles: pd.DataFrame, criterion: float = 0.75) -> pd.DataFrame:
    """For each target and ear, the least separation at which the mean accuracy reaches `criterion`; empty if none."""
    apart = angles.assign(angle_deg=np.abs(wrapped(angles["reference_deg"] - angles["target_deg"])))
    means = apart.groupby(["target_deg", "ear", "angle_deg"]).agg(accuracy=("accuracy", "mean")).reset_index()
    means["angle_deg"] = np.where(means["accuracy"] >= criterion, means["angle_deg"], np.nan)
    return means.groupby(["target_deg", "ear"]).agg(minimum_deg=("angle_deg", "min")).reset_index()


def _answers(scores: np.ndarray, directions: int) -> np.ndarray:
    return np.bincount(scores[:, :directions].argmax(1), minlength=directions) / len(scores)
