"""`isoresponse reconstruct`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ...acquisition.errors import InputError, check_choice
from ...acquisition.files.saving import write_csv
from ...acquisition.progress import part
from ...app.terminal import progress_bar
from ..audio import find_sounds, open_audio
from ..audio.commands import Folder, command_group, print_notes
from ..audio.outputs import check_ending, check_not_input
from . import experiments, restoring, scores
from .codebook import MINUTES, Codebook
from .degradation import BITS, Degradation
from .methods import BASELINES, DEFAULT, METHODS, prepare_usual
from .storage import ENDING, open_codebook, save_codebook

if TYPE_CHECKING:
    import pandas as pd

    from ...app.charts import Chart

reconstruct = command_group(
    "Restore quantised or clipped speech: reconstruct IN --codebook DIR --out WAV. See `reconstruct restore --help`.",
    default="restore",
)

_NAMES = ", ".join(METHODS)
Wav = Annotated[Path, Option(metavar="WAV", help="Where to write the sound.")]
Speaker = Annotated[Path, Argument(metavar="DIR", help="Clean recordings of one speaker, which are joined in order.")]
Method = Annotated[str, Option(help=f"One of {_NAMES}.")]
Minutes = Annotated[float, Option(help="The most good speech to use.")]
Sizes = Annotated[
    list[float] | None, Option("--minutes", help="A codebook size; repeat for several.", show_default="1, 3, 5, 10")
]
Test = Annotated[float, Option("--test", metavar="S", help="How much speech is held out.")]


@reconstruct.command()
def restore(
    source: Annotated[Path, Argument(metavar="IN", help="The quantised or clipped speech.")],
    out: Wav,
    codebook: Annotated[Path | None, Option(metavar="DIR", help=f"Good recordings, or a saved {ENDING} file.")] = None,
    bits: Annotated[int | None, Option(help="From 1 to 8. By default the step is read from the samples.")] = None,
    method: Method = DEFAULT,
    minutes: Minutes = MINUTES,
    clean: Annotated[Path | None, Option(metavar="FILE", help="The original, to score against.")] = None,
    save: Annotated[Path | None, Option(metavar="FILE", help=f"Keep the trained codebook, as a {ENDING} file.")] = None,
    figure: Annotated[Path | None, Option(help="Draw the difference spectrogram, as PNG, SVG or PDF.")] = None,
) -> None:
    """Restore a file. This is what `reconstruct IN` does."""
    check_choice("method", method, METHODS)
    if clean:
        scores.check_pair(clean, source)
    if figure:
        check_ending(figure, "a figure", ".png", ".svg", ".pdf")
    if save:
        check_ending(save, "a codebook", ENDING)
        if not codebook or method in BASELINES:
            raise InputError("There is no codebook to save. Give --codebook, and a method that uses one.")
    check_not_input(out, [source, *([clean] if clean else []), *(find_sounds(codebook) if codebook else [])])
    with progress_bar() as progress:
        book = (
            open_codebook(codebook, minutes, part(progress, 0, 0.1)) if codebook and method not in BASELINES else None
        )
        result = restoring.restore(source, book, bits, method, out, part(progress, 0.1, 1))
        lines = [f"{source.name} is {result.degradation}. Wrote {out}."]
        if book and save:
            save_codebook(book, save)
            lines.append(f"Wrote {save}.")
        for state, sound in (("Degraded", source), ("Restored", out)) if clean else ():
            lines.append(f"{state}: {scores.score(clean or source, sound, progress)}")
    if figure:
        _draw_difference(result, clean, source, figure)
    print_notes([*(book.notes + book.overlap(source, clean) if book else ()), *result.notes])
    print("\n".join(lines))


@reconstruct.command()
def degrade(
    source: Annotated[Path, Argument(metavar="IN", help="Clean speech.")],
    out: Wav,
    bits: Annotated[int | None, Option(help="Quantise to 1 to 8 bits.")] = None,
    clip: Annotated[float | None, Option(help="Clip at this share of the peak.")] = None,
) -> None:
    """Bring a sound's peak to full scale, then quantise or clip it."""
    degradations = _degradations([] if bits is None else [bits], [] if clip is None else [clip])
    if len(degradations) != 1:
        raise InputError("Give either --bits or --clip.")
    with progress_bar() as progress:
        restoring.degrade(source, degradations[0], out, progress)
    print(f"Wrote {out}, {degradations[0]}.")


@reconstruct.command("codebook")
def build(
    sources: Annotated[list[Path], Argument(metavar="DIR...", help="Good recordings: files or folders.")],
    out: Annotated[Path, Option(metavar="FILE", help=f"Where to write; the name ends with {ENDING}.")],
    bits: Annotated[list[int] | None, Option(help="Train now for so many bits; repeat for several.")] = None,
    clip: Annotated[list[float] | None, Option(help="Train now for clipping at this share of the peak.")] = None,
    method: Method = DEFAULT,
    minutes: Minutes = MINUTES,
) -> None:
    """Build a codebook and save it."""
    check_ending(out, "a codebook", ENDING)
    degradations = _degradations(bits or [], clip or [])
    with progress_bar() as progress:
        book = Codebook.of(sources, minutes, part(progress, 0, 0.1))
        prepare_usual(book, degradations, method, part(progress, 0.1, 1))
        save_codebook(book, out)
    print_notes(book.notes)
    print(f"Wrote {out}: {book}.")


@reconstruct.command()
def score(clean: Path, others: Annotated[list[Path], Argument(metavar="FILE...")]) -> None:
    """Score files against their clean original: STOI and frequency-weighted segmental SNR."""
    with progress_bar() as progress:
        lines = [f"{other}: {scores.score(clean, other, progress)}" for other in others]
    print("\n".join(lines))


@reconstruct.command()
def similarity(
    speaker: Speaker,
    out: Folder,
    others: Annotated[Path | None, Option(metavar="DIR", help="Other speakers, for the diversified row.")] = None,
    minutes: Sizes = None,
    test_s: Test = experiments.TEST_S,
) -> None:
    """Rebuild clean speech from patches of other clean speech (the thesis's table 4.1)."""
    from .charts import similarity_chart

    with progress_bar() as progress:
        table = experiments.self_similarity(speaker, others, minutes or experiments.SIZES_MINUTES, test_s, progress)
    _write(table, similarity_chart, out, "similarity")


@reconstruct.command()
def sweep(
    speaker: Speaker,
    out: Folder,
    bits: Annotated[list[int] | None, Option(help="Repeat for several.", show_default="1 to 8")] = None,
    minutes: Sizes = None,
    methods: Annotated[list[str] | None, Option("--method", help=f"Repeat to choose among {_NAMES}.")] = None,
    test_s: Test = experiments.TEST_S,
) -> None:
    """Scores against bits, for each codebook size (the thesis's figure 4.5)."""
    from .charts import sweep_chart

    sizes = minutes or experiments.SIZES_MINUTES
    with progress_bar() as progress:
        table = experiments.sweep(speaker, bits or BITS, sizes, methods or [DEFAULT], test_s, progress)
    _write(table, sweep_chart, out, "sweep")


def _draw_difference(result: restoring.Restoration, clean: Path | None, source: Path, figure: Path) -> None:
    from ...app.charts import save_chart
    from ..audio.overview import overview
    from .charts import difference_chart

    sounds = result.audio, open_audio(clean or source, result.audio.rate_hz, mono=False)
    length_s = min(map(len, sounds)) / result.audio.rate_hz
    restored, reference = (overview(sound, 0, length_s) for sound in sounds)
    title = f"Restored minus {'clean' if clean else 'degraded'}"
    save_chart(difference_chart(restored, reference, title, result.gain), figure, (8.0, 3.5))


def _degradations(bits: list[int], levels: list[float]) -> list[Degradation]:
    return [*map(Degradation.quantisation, bits), *map(Degradation.clipping, levels)]


def _write(table: pd.DataFrame, chart: Callable[[pd.DataFrame, str], Chart], folder: Path, name: str) -> None:
    from ...app.charts import save_chart
    from .charts import SCORES

    print(table.to_string(index=False, na_rep="", float_format=lambda value: f"{value:.4g}"))
    write_csv(table, folder / f"{name}.csv")
    for measure in SCORES:
        save_chart(chart(table, measure), folder / f"{name}-{measure}.png")
