"""`isoresponse prosody`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...acquisition.errors import InputError
from ...acquisition.files.saving import write_csv
from ...app.terminal import progress_bar
from ..audio.commands import Folder, command_group, print_notes
from ..audio.outputs import check_table_name
from . import exporting, measuring
from .classification import PERMUTATIONS
from .examples import example_study
from .measuring import DEFAULTS, Settings, analyse
from .study import compare_groups

command = command_group(
    "Measure ten features of speech prosody: prosody FILE... --out CSV. It is a research tool for your own groups.",
    default="measure",
)

Recording = Annotated[Path, Argument(help="A sound file.")]
Segment = Annotated[float, Option(metavar="S", help="The length of a segment.")]
Hangover = Annotated[float, Option(metavar="S", help="Shorter pauses do not end an utterance.")]
Interviewer = Annotated[
    float | None,
    Option(
        metavar="DB",
        help="Speech this far below the subject's is left out; inf keeps all.",
        show_default="if another voice",
    ),
]
Channel = Annotated[int | None, Option(help="The channel to use, from 1.", show_default="their mean")]
Pitch = Annotated[tuple[float, float], Option(metavar="LOW HIGH", help="The pitch range to search, in Hz.")]


@command.command()
def measure(
    files: Annotated[list[Path], Argument(help="Sound files or folders.")],
    out: Annotated[Path, Option(metavar="CSV", help="One row for each segment.")],
    textgrids: Annotated[Path | None, Option(metavar="DIR", help="Also write a Praat TextGrid for each.")] = None,
    segment: Segment = DEFAULTS.segment_s,
    hangover: Hangover = DEFAULTS.hangover_s,
    interviewer: Interviewer = None,
    channel: Channel = None,
    pitch: Pitch = DEFAULTS.pitch_range_hz,
) -> None:
    """Write the features of every segment. The word "measure" can be left out."""
    check_table_name(out)
    each = (lambda prosody: exporting.export_textgrid(prosody, textgrids)) if textgrids else None
    with progress_bar() as progress:
        table = measuring.measure(files, Settings(segment, hangover, interviewer, channel, pitch), progress, each)
    write_csv(table, out)
    if removed_s := table["interviewer_s"].to_numpy().sum():
        print_notes([f"{removed_s:.1f} s were left out as an interviewer's. Give --interviewer inf to keep them."])
    noted = sum(map(bool, table["note"]))
    print(f"Wrote {len(table)} row{'s' * (len(table) != 1)} to {out}" + (f", {noted} with a note." if noted else "."))


@command.command()
def correct(
    recording: Recording,
    start: Annotated[float, Argument(help="In seconds.")],
    stop: Annotated[float, Argument(help="In seconds.")],
    who: Annotated[str, Argument(help="subject, interviewer or silence.")],
    hangover: Hangover = DEFAULTS.hangover_s,
    interviewer: Interviewer = None,
    channel: Channel = None,
) -> None:
    """Say who speaks in a span. The turns are kept beside the recording, and used from then on."""
    with progress_bar() as progress:
        prosody = analyse(
            recording, Settings(hangover_s=hangover, interviewer_db=interviewer, channel=channel), progress
        )
    print(f"Saved {prosody.relabelled(start, stop, who.lower()).save_turns()}.")


@command.command()
def figures(
    recording: Recording,
    out: Folder,
    span: Annotated[tuple[float, float] | None, Option(metavar="START STOP", help="In seconds.")] = None,
    hangover: Hangover = DEFAULTS.hangover_s,
    interviewer: Interviewer = None,
    channel: Channel = None,
    pitch: Pitch = DEFAULTS.pitch_range_hz,
) -> None:
    """Draw turns, power, pitch and aligned cycles, and write the tracks as CSV."""
    with progress_bar() as progress:
        prosody = analyse(recording, Settings(DEFAULTS.segment_s, hangover, interviewer, channel, pitch), progress)
    duration_s = prosody.tracks.audio.duration_s
    start_s, stop_s = span or (0.0, duration_s)
    if not 0 <= start_s < min(stop_s, duration_s):
        raise InputError(f"That span holds no sound. Choose one between 0 and {duration_s:g} s.")
    exporting.write_figures(prosody, out, (start_s, min(stop_s, duration_s)))
    print(f"Wrote the figures and tracks.csv to {out}.")


@command.command()
def groups(
    table: Annotated[Path, Argument(help="file, speaker, group, and optionally task and ratings.")],
    out: Folder,
    test: Annotated[str, Option(help="auto, anova or kruskal.")] = "auto",
    permutations: Annotated[int, Option(help="For the classifiers' chance level.")] = PERMUTATIONS,
    seed: Annotated[int, Option(min=0, help="Fixes the permutations.")] = 0,
    segment: Segment = DEFAULTS.segment_s,
    hangover: Hangover = DEFAULTS.hangover_s,
    interviewer: Interviewer = None,
    channel: Channel = None,
    pitch: Pitch = DEFAULTS.pitch_range_hz,
) -> None:
    """Compare groups of speakers: tests, correlations, variances and classification."""
    settings = Settings(segment, hangover, interviewer, channel, pitch)
    with progress_bar() as progress:
        result = compare_groups(table, settings, test=test, permutations=permutations, seed=seed, progress=progress)
        exporting.write_comparison(result, out, progress)
    print_notes(result.remarks)
    for name in ("effects", "classification"):
        print(result.tables[name].to_string(index=False, na_rep="", float_format="{:.3g}".format), end="\n\n")
    print(f"Wrote all tables and figures to {out}.")


@command.command()
def example(out: Folder) -> None:
    """Write a small study of synthesised speech, to try the other commands on."""
    print(f"Wrote {example_study().write(out)}. Its speech is synthesised.")
