"""The `strf` command."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from typer import Argument, Option

from ...acquisition.errors import InputError
from ...acquisition.files.saving import atomic
from ...app.terminal import progress_bar
from ..audio.commands import print_notes
from ..audio.outputs import check_ending
from .charts import write_results
from .ensemble import FEATURE_FILTERS, Ensemble, all_remarks, check_feature_count, summary
from .learning import sweep as learn_each
from .settings import INTERVALS_S, Settings
from .storage import load_ensembles, save_ensembles

_LEARNING, _AFTER = "Learning", "With the filters, new or saved"
_USUAL = Settings()
_SETTINGS = ("filters", "patches", "passes", "batch", "dimensions", "low_hz", "high_hz", "channels_per_octave", "seed")


def _learning(text: str, *names: str) -> typer.models.OptionInfo:
    return Option(*names, help=text, rich_help_panel=_LEARNING)


def _after(text: str, metavar: str) -> typer.models.OptionInfo:
    return Option(help=text, metavar=metavar, rich_help_panel=_AFTER)


def strf(
    context: typer.Context,
    sounds: Annotated[Path, Argument(metavar="DIR", help="A folder of sounds, one sound, or an NPZ saved before.")],
    out: Annotated[Path | None, Option(metavar="NPZ", help="Where to save the filters.")] = None,
    coherence: Annotated[float | None, Option(metavar="S", help="The coherence interval; 0.25 if not given.")] = None,
    filters: Annotated[int, _learning("How many filters to learn.")] = _USUAL.filters,
    sweep: Annotated[bool, _learning("Also learn at seven intervals from 10 ms to 2.5 s.", "--sweep")] = False,
    held_out: Annotated[Path | None, _learning("Sounds to test on. By default every fifth file.")] = None,
    patches: Annotated[int, _learning("The most 250 ms patches to learn from.")] = _USUAL.patches,
    passes: Annotated[int, _learning("Passes through the patches.")] = _USUAL.passes,
    batch: Annotated[int, _learning("Patches in each step.")] = _USUAL.batch,
    dimensions: Annotated[int | None, _learning("Principal components; 1.2 a filter, and at least 200.")] = None,
    low_hz: Annotated[float, _learning("The bottom of the spectrogram.")] = _USUAL.low_hz,
    high_hz: Annotated[float, _learning("The top of the spectrogram.")] = _USUAL.high_hz,
    channels_per_octave: Annotated[float, _learning("The spectrogram's density.")] = _USUAL.channels_per_octave,
    seed: Annotated[int, _learning("Of the random start.")] = _USUAL.seed,
    correct: Annotated[list[str] | None, _after("Put a filter in a class, as in 12=spectral.", "N=SHAPE")] = None,
    results: Annotated[Path | None, _after("Write tables and figures into this folder.", "DIR")] = None,
    stimuli: Annotated[Path | None, _after("A table or folder of stimuli to describe.", "PATH")] = None,
    features: Annotated[Path | None, _after("Write their features, for --features elsewhere.", "NPY")] = None,
    feature_filters: Annotated[int, _after("How many of the most coherent filters they use.", "N")] = FEATURE_FILTERS,
) -> None:
    """Learn spectro-temporal receptive fields whose responses to the sounds are sustained."""
    saved = sounds.suffix.lower() == ".npz"
    corrections = [_correction(text) for text in correct or ()]
    if (stimuli is None) != (features is None):
        raise InputError("--stimuli and --features go together: the sounds to describe, and the NPY file to write.")
    if out is None and (corrections or not saved):
        raise InputError("Say where to save the filters, as in --out filters.npz.")
    if out:
        check_ending(out, "filters", ".npz")
    if features:
        check_ending(features, "features", ".npy")
    chosen = {name: context.params[name] for name in _SETTINGS}
    if saved and (sweep or held_out or Settings(**chosen) != _USUAL):
        raise InputError(f"The filters in {sounds.name} are already learned. Give a folder of sounds to learn anew.")
    with progress_bar() as progress:
        if saved:
            ensembles = _starting_with(load_ensembles(sounds), coherence)
        else:
            intervals_s = [0.25 if coherence is None else coherence, *(INTERVALS_S if sweep else ())]
            ensembles = learn_each(sounds, intervals_s, Settings(**chosen), held_out, progress)
        try:
            for position, shape in corrections:
                ensembles[0] = ensembles[0].corrected([position], shape)
        finally:
            if out:
                save_ensembles(ensembles, out)
        if results:
            write_results(ensembles, results, progress)
        if stimuli and features:
            from ...acquisition import load_stimuli

            _write_features(ensembles[0].features(load_stimuli(stimuli), feature_filters, progress), features)
    print_notes(all_remarks(ensembles))
    print(summary(ensembles).T.to_string(header=False, float_format="{:.3g}".format, na_rep="-"))


def _correction(text: str) -> tuple[int, str]:
    number, _, shape = text.partition("=")
    if not number.strip().isdecimal():
        raise InputError(f"Cannot read the correction {text!r}. Give a filter's number and a shape: 12=spectral.")
    return int(number) - 1, shape.strip().lower()


def _starting_with(ensembles: list[Ensemble], interval_s: float | None) -> list[Ensemble]:
    if interval_s is not None and interval_s not in [ensemble.interval_s for ensemble in ensembles]:
        held = ", ".join(f"{ensemble.interval_s:g}" for ensemble in ensembles)
        raise InputError(f"That file has no filters for {interval_s:g} s. Give --coherence one of: {held}.")
    return sorted(ensembles, key=lambda ensemble: ensemble.interval_s != interval_s)


def _write_features(features: list[np.ndarray], path: Path) -> None:
    """Write (stimulus, frame, filter), with zeros after the end of each shorter sound."""
    longest = max(map(len, features))
    check_feature_count(len(features) * longest * features[0].shape[1])
    with atomic(path) as draft, draft.open("wb") as file:
        np.save(file, np.stack([np.pad(frames, ((0, longest - len(frames)), (0, 0))) for frames in features]))
