"""Refusing a choice that could have no effect, so that nobody believes that it had one."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from ..choices import Choices, NeedsChoices
from ..errors import some
from ..formats.contents import Contents
from ..formats.layouts.kinds import called

if TYPE_CHECKING:
    from ..inspection import Inspection
    from ..recording import Recording

Found = TypeVar("Found", "Recording", "Inspection")
_FOR_EVENTS = ("onset_codes", "pairing", "playlist", "skip_onsets", "skip_rows", "trust_order", "sync_is_signal")
FOR_ARRAYS = ("variable", "axes", "unit_ids", "trial_ids", "raster_bin", "raster_start")


class IdleChoices(NeedsChoices):
    """Some choices do not apply to this recording."""

    def __init__(self, message: str, names: Collection[str] = ()) -> None:
        super().__init__(message)
        self.names = set(names)


def refuse(choices: Choices, names: Iterable[str], reason: str) -> None:
    """Raise if any of these choices was made."""
    if made := [name for name in names if name in choices.given()]:
        raise IdleChoices(f"{reason}. Leave out {_options(made)}.", made)


def only(choices: Choices, names: Collection[str], reason: str) -> None:
    """Raise if a choice was made other than these, and those that suit any recording."""
    usable = (*names, "features", "frame_rate", "keep_noise", "join", "joined_units")
    refuse(choices, [name for name in choices.given() if name not in usable], reason)


def check_apply(choices: Choices, contents: Contents, events: Contents) -> None:
    """Refuse the choices that neither these formats nor this way of finding trials would use."""
    formats = {contents.format, events.format}
    if "TDT" not in formats and not (contents.sorting and contents.format != "phy"):
        refuse(choices, ["sort"], "This is not a TDT block, or a recording with sortings in it")
    if not (contents.sorting and contents.sorting.stream):
        refuse(choices, ["probe"], "These are not sorted spikes with their SpikeGLX or Open Ephys recording")
    if not (contents.chosen_part or events.chosen_part) and choices.part != 1:
        refuse(choices, ["part"], "This recording has only one part")
    if not contents.arrays:
        refuse(choices, FOR_ARRAYS, "This format says itself how its spikes are laid out")
    elif contents.clock == "invented":
        refuse(choices, ["time_unit"], "Onsets within a trial are in the unit of its spikes, which --spike-unit gives")
    if (
        "samples" not in (choices.time_unit, choices.spike_unit)
        and contents.clock != "sorter"
        and not any(called(name, "samples") for name in contents.arrays)
        and "Open Ephys legacy" not in formats
    ):
        refuse(choices, ["sample_rate"], "No times are in samples, unless --time-unit or --spike-unit says so")
    if choices.trials:
        refuse(choices, (*_FOR_EVENTS, "events"), "The trials come from a table of trials")
    if not choices.playlist:
        refuse(choices, ["skip_rows", "trust_order"], "There is no playlist")
    if "+" in (choices.stimulus or ""):
        refuse(choices, ["codes"], "Several columns name the stimulus, and codes pick from one")


def sparing(load: Callable[[Choices], Found], choices: Choices, typed: Collection[str]) -> Found:
    """Load, passing over with a remark those idle choices that were saved earlier, and not `typed` just now."""
    try:
        return load(choices)
    except IdleChoices as error:
        if error.names & set(typed) or not error.names <= choices.given().keys():
            raise
        found = sparing(load, replace(choices, **dict.fromkeys(error.names)), typed)
        remark = f"These choices do not apply to this recording: {_options(sorted(error.names))}."
        return replace(found, remarks=(*found.remarks, remark))


def _options(names: Iterable[str]) -> str:
    return some([f"--{name.replace('_', '-')}" for name in names])
