"""Faults in a set of stimuli that would spoil an experiment, found before it is run."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from ..acquisition.errors import InputError, some
from ..acquisition.progress import Progress, no_progress
from ..acquisition.sounds import Sound
from ..acquisition.stimuli import Stimuli
from .features import describe

Fault = Literal["clipped", "duplicate", "sample rate", "channels", "silent", "unreadable"]

_FULL_SCALE = 0.99
_ABRUPT = 2e-4


@dataclass(frozen=True)
class Finding:
    """One fault of one stimulus."""

    stimulus: str
    fault: Fault
    detail: str


def check_stimuli(stimuli: Stimuli, progress: Progress = no_progress) -> list[Finding]:
    """Find duplicates, and sounds that are clipped, silent, or unlike the rest in sample rate or channels.

    Duplicates have the same samples, pixels or parameters, whatever their files' formats. The same sound at another
    level is no duplicate.
    """
    check = {"sound": _check_sounds, "image": _check_images, "movie": _check_movies, "parameters": _check_parameters}[
        stimuli.kind
    ]
    return sorted(check(stimuli, progress), key=lambda finding: stimuli.index(finding.stimulus))


def summarise(findings: list[Finding], stimuli: Stimuli) -> str:
    """The outcome of a check in one line."""
    if findings:
        counts = Counter(finding.fault for finding in findings)
        return (
            f"Of {len(stimuli):,} stimuli: "
            + ", ".join(f"{count:,} {_NAMES[fault]}" for fault, count in counts.items())
            + "."
        )
    if stimuli.kind == "sound":
        return f"{len(stimuli):,} sounds at one sample rate, none clipped, silent or duplicated."
    return f"{len(stimuli):,} stimuli, none duplicated."


def stimulus_remarks(stimuli: Stimuli, progress: Progress = no_progress) -> list[str]:
    """The check in words, for a command or a report. Nothing if all is well, or if the files are elsewhere."""
    findings = [] if None in stimuli.media else check_stimuli(stimuli, progress)
    examples = {finding.fault: f"{finding.stimulus}: {finding.detail}" for finding in reversed(findings)}
    return [" ".join((summarise(findings, stimuli), *reversed(examples.values())))] if findings else []


_NAMES = {
    "clipped": "clipped",
    "duplicate": "with a duplicate",
    "sample rate": "at another sample rate",
    "channels": "with another number of channels",
    "silent": "silent",
    "unreadable": "unreadable",
}


def _check_sounds(stimuli: Stimuli, progress: Progress) -> Iterator[Finding]:
    contents, rates, channels = {}, {}, {}
    for position, name in enumerate(stimuli.ids):
        progress(position / len(stimuli), "Checking the sounds")
        try:
            sound = stimuli.sound(position)
        except InputError as error:
            yield Finding(name, "unreadable", str(error))
            continue
        rates[name], channels[name] = f"{sound.rate_hz:,} Hz", f"{sound.channels().shape[1]}-channel"
        contents[name] = rates[name], channels[name], _digest(sound.samples.astype(np.float32, copy=False))
        if not sound.samples.any():
            yield Finding(name, "silent", "Every sample is 0.")
        elif detail := _clipping(sound):
            yield Finding(name, "clipped", detail)
    yield from _duplicates(contents, "samples")
    yield from _unlike_most(rates, "sample rate")
    yield from _unlike_most(channels, "channels")


def _clipping(sound: Sound) -> str:
    """A crest that merely touches full scale is not clipped: it must be cut flat, or reach beyond."""
    samples = sound.channels()
    peak = float(max(samples.max(), -samples.min()))
    if peak > 1 + 1e-6:
        return f"It peaks {20 * np.log10(peak):.1f} dB over full scale, which a sound card will clip."
    if peak < _FULL_SCALE:
        return ""
    high, steps = np.abs(samples) >= _FULL_SCALE, np.abs(np.diff(samples, axis=0))
    cuts = np.count_nonzero(high[1:-2] & (steps[:-2] > _ABRUPT) & (steps[1:-1] == 0) & (steps[2:] == 0))
    return f"Crests cut flat at full scale: {cuts:,}." if cuts else ""


def _check_images(stimuli: Stimuli, progress: Progress) -> Iterator[Finding]:
    from PIL import Image

    thumbnails = [_digest(image) for image in stimuli.descriptors.get("thumbnail", ())] or [b""] * len(stimuli)
    alike, contents = Counter(thumbnails), {}
    for position, (name, path) in enumerate(zip(stimuli.ids, stimuli.media, strict=True)):
        progress(position / len(stimuli), "Checking the images")
        if not isinstance(path, Path):
            yield Finding(name, "unreadable", "Its file is not on this computer.")
        elif alike[thumbnails[position]] > 1:
            try:
                with Image.open(path) as image:
                    pixels = image if image.mode.startswith(("I", "F")) else image.convert("RGBA")
                    contents[name] = image.size, _digest(np.asarray(pixels))
            except (OSError, ValueError, Image.DecompressionBombError) as error:
                yield Finding(name, "unreadable", f"{path} cannot be read as an image ({error}).")
    yield from _duplicates(contents, "pixels")


def _check_movies(stimuli: Stimuli, progress: Progress) -> Iterator[Finding]:
    described = describe(stimuli, progress).descriptors
    contents = zip(*(map(_digest, described[name]) for name in ("film", "motion", "frame ends")), strict=True)
    return _duplicates(dict(zip(stimuli.ids, contents, strict=True)), "frames")


def _check_parameters(stimuli: Stimuli, progress: Progress) -> Iterator[Finding]:
    columns = [column.astype(str).tolist() for column in stimuli.parameters.values()]
    columns += [[_digest(array) for array in arrays] for arrays in stimuli.features.values()]
    return _duplicates(dict(zip(stimuli.ids, zip(*columns, strict=True), strict=False)), "parameters")


def _duplicates(contents: Mapping[str, Hashable], what: str) -> Iterator[Finding]:
    alike: dict[Hashable, list[str]] = defaultdict(list)
    for name, content in contents.items():
        alike[content].append(name)
    for first, *copies in alike.values():
        if copies:
            yield Finding(first, "duplicate", f"The same {what} as {some(copies, 3)}.")
        for name in copies:
            yield Finding(name, "duplicate", f"The same {what} as {first}.")


def _unlike_most(values: Mapping[str, str], fault: Fault) -> Iterator[Finding]:
    for usual, count in Counter(values.values()).most_common(1):
        for name, value in values.items():
            if value != usual:
                yield Finding(name, fault, f"{value}, against {usual} for {count:,} of the others.")


def _digest(values: np.ndarray) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(values).data).digest()
