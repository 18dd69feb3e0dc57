"""Telling which format a path holds, from its first bytes or the files in it, and calling that reader."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from ..choices import Choices
from ..errors import InputError, denied, some
from ..tables.reading import TABLE_ENDINGS, find_table, has_header
from ..trials import Spikes
from .arrays import damaged, read_column
from .clocks import per_second
from .contents import Contents
from .layouts import kinds, tree
from .parts import merged
from .sortings import find_sortings, with_sortings
from .vendors import neuralynx, open_ephys, open_ephys_legacy, spikeglx_files, tdt

READERS = {
    "tables": "plain:read_spikes",
    "phy": "vendors.phy:read",
    "NWB": "nwb:read",
    "Open Ephys binary": "vendors.open_ephys:read",
    "Open Ephys legacy": "vendors.open_ephys_legacy:read",
    "SpikeGLX": "vendors.spikeglx:read",
    "Plexon": "vendors.plexon:read",
    "Blackrock": "vendors.through_neo:read_blackrock",
    "Neuralynx": "vendors.neuralynx:read",
    "NeuroExplorer": "vendors.neuroexplorer:read",
    "Spike2": "vendors.through_neo:read_spike2",
    "TDT": "vendors.tdt:read",
    "NIX": "vendors.through_neo:read_nix",
    "MATLAB": "layouts.reading:read",
    "arrays": "layouts.reading:read",
    "neo": "neo_objects:read",
    "event list": "plain:read_events",
}
OWN_ARRAYS = ("MATLAB", "arrays")
"""The formats that are laid out as each lab likes."""
_BY_ENDING = {
    ".nwb": "NWB",
    ".plx": "Plexon",
    ".nev": "Blackrock",
    ".nex": "NeuroExplorer",
    ".nex5": "NeuroExplorer",
    ".smr": "Spike2",
    ".nix": "NIX",
    ".mat": "MATLAB",
    ".tsq": "TDT",
    ".ntt": "Neuralynx",
    ".nst": "Neuralynx",
    ".nse": "Neuralynx",
}
_SIGNATURES = {"Plexon": (b"PLEX",), "Blackrock": (b"NEURALEV", b"BREVENTS"), "NeuroExplorer": (b"NEX1", b"NEX5")}
_CONVERT = {".pl2": "Save it as .plx or .nex in Plexon's software", ".smrx": "Export it as .smr or .mat from Spike2"}
_FOLDER_FILES = ("params.py", "spike_times.npy", "spike_clusters.npy", "structure.oebin", "structure.openephys")
_INNER_FOLDERS = ("record node", "kilosort", "sorter_output")
_FOLDER_TABLES = tuple(name + end for name in ("spikes", "trials", "responses", "stimuli") for end in TABLE_ENDINGS)


def identify(source: Any, *, events: bool = False) -> tuple[str, Any]:
    """The format of a source, and the file or folder to hand its reader. With `events`, a lone table will do."""
    if not isinstance(source, str | os.PathLike):
        return "neo", source
    path = Path(source)
    try:
        if path.is_dir():
            return ("SpikeGLX", path) if events and spikeglx_files.find_metas(path, 0) else _folder(path)
        if not path.is_file():
            raise InputError(f"{path} does not exist. Check the name and the folder.")
        name, ending = path.name.lower(), path.suffix.lower()
        if spikeglx_files.is_stream_file(path):
            return "SpikeGLX", path
        if events and name.endswith((*TABLE_ENDINGS, ".npy")):
            return "event list", path
        if name in _FOLDER_FILES + _FOLDER_TABLES or ending in open_ephys_legacy.ENDINGS:
            return _folder(path.parent)
        return _file(path), path
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}. Check the name and your permissions.") from error


def read_contents(source: Any, choices: Choices, *, events: bool = False) -> Contents:
    """All that a file, a folder or a neo object holds, on one clock and in seconds."""
    kind, place = identify(source, events=events)
    name = place if isinstance(place, Path) else f"The {type(place).__name__}"
    try:
        with np.errstate(all="ignore"):
            reader = "layouts.reading:read_events" if events and kind in OWN_ARRAYS else READERS[kind]
            parts = resolve_name(f"{__package__}.{reader}")(place, choices)
            parts = [replace(part, events={n: e for n, e in part.events.items() if len(e)}) for part in parts]
            spiking = any(len(part.spikes.times_s) for part in parts)
            inside = find_sortings(place) if not (events or spiking) and any(part.streams for part in parts) else []
            if not (spiking or inside or any(part.events or (events and part.streams) for part in parts)):
                raise InputError(f"{name} holds no spikes and no events. It may be cut short; check the original.")
            if not events:
                parts = [_in_seconds(part, choices) for part in parts]
            if choices.part and len(parts) > 1:
                if choices.part > len(parts):
                    raise InputError(
                        f"{name} has {len(parts)} parts, so there is no part {choices.part}. Count from 1."
                    )
                parts = [replace(parts[choices.part - 1], chosen_part=True)]
            contents = replace(merged(parts), format=kind, arrays=parts[0].arrays, evident=parts[0].evident)
            if not inside:
                return contents
            return with_sortings(contents, inside, choices, lambda folder: read_contents(folder, choices))
    except InputError:
        raise
    except PermissionError as error:
        raise denied(error.filename) from error
    except Exception as error:  # a damaged file can make h5py, neo or numpy raise almost anything
        if kind == "neo":
            raise
        if kind in OWN_ARRAYS:  # the files were read whole, so this is no sign of damage
            raise InputError(
                f"{place} cannot be read in this layout ({type(error).__name__}: {error}). "
                "Name the spikes with --variable and --axes, or save only them and the trials."
            ) from error
        raise damaged(place, f"it cannot be read as {kind} ({type(error).__name__}: {error})") from error


def _in_seconds(contents: Contents, choices: Choices) -> Contents:
    rate = 1 if contents.arrays else per_second(choices.spike_unit, choices.sample_rate)
    if rate == 1 or contents.clock == "invented":
        return contents
    if contents.clock == "sorter":
        raise InputError("A sorter's spike times are always sample numbers. Leave out --spike-unit.")
    return replace(
        contents,
        spikes=Spikes(contents.spikes.times_s / rate, contents.spikes.unit),
        spans_s=None if contents.spans_s is None else contents.spans_s / rate,
        unit_spans_s={unit: spans_s / rate for unit, spans_s in contents.unit_spans_s.items()},
    )


def _file(path: Path) -> str:
    ending = path.suffix.lower()
    if ending in _CONVERT:
        raise InputError(f"{ending} files can be read only with the maker's own library. {_CONVERT[ending]}.")
    if ending not in _BY_ENDING and path.name.lower().endswith(tree.ENDINGS):
        return "arrays"
    if ending not in _BY_ENDING:
        raise InputError(
            f"{path} is not a recording that can be opened. Give an experiment file; a folder of tables, or of phy, "
            f"SpikeGLX, Open Ephys, Neuralynx or TDT files; or a file that ends in {some(_BY_ENDING)}, .npz or .h5."
        )
    with path.open("rb") as file:
        start = file.read(8)
    kind = "Neuralynx" if ending == ".nev" and start.startswith(b"####") else _BY_ENDING[ending]
    if not start.startswith(_SIGNATURES.get(kind, b"")) or len(start) < 8:
        raise damaged(
            path, "it is empty or cut short" if len(start) < 8 else f"it does not start as a {kind} file does"
        )
    return kind


def _folder(folder: Path, depth: int = 0) -> tuple[str, Path]:
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    if find_table(folder, "responses"):
        return "tables", folder
    if spikes := find_table(folder, "spikes"):
        by_trial = not find_table(folder, "trials") and has_header(spikes, ["unit", "time_s", "trial"])
        return "tables" if has_header(spikes, ["unit", "time_s"]) and not by_trial else "arrays", folder
    if _is_sorting(folder):
        return "phy", folder
    if open_ephys.find_recordings(folder):
        return "Open Ephys binary", folder
    if spikeglx_files.find_metas(folder, 0):
        return "SpikeGLX", folder
    if any(path.suffix in open_ephys_legacy.ENDINGS for path in entries):
        return "Open Ephys legacy", folder
    if tdt.find_blocks(folder):
        return "TDT", folder
    files = [path for path in entries if path.suffix.lower() in _BY_ENDING and path.is_file()]
    if any(path.suffix.lower() in neuralynx.ENDINGS and _file(path) == "Neuralynx" for path in files):
        return "Neuralynx", folder
    more = any(path.suffix.lower() == ".npy" and path.name.startswith("spikes.") for path in entries)
    if files and not more and len({(path.stem, _BY_ENDING[path.suffix.lower()]) for path in files}) == 1:
        return _file(files[-1]), files[-1]
    if any(path.suffix.lower() != ".mat" for path in files):
        raise InputError(f"{folder} holds several recordings: {some([p.name for p in files])}. Open one of them.")
    if spikeglx_files.find_metas(folder):
        return "SpikeGLX", folder
    inside = [path for path in entries if path.is_dir() and path.name.lower().startswith(_INNER_FOLDERS)]
    if len(inside) == 1 and not depth:
        return _folder(inside[0], depth + 1)
    if next(tree.array_files(folder), None):
        return "arrays", folder
    if find_table(folder, "stimuli") or find_table(folder, "trials"):
        raise InputError(f"{folder} has no spikes.csv and no responses.csv. Add the one that holds the responses.")
    raise InputError(
        f"{folder} holds no recording. Open the folder that has spikes.csv, responses.csv, spike_times.npy "
        "or the acquisition system's own files in it."
    )


def _is_sorting(folder: Path) -> bool:
    """Whether Kilosort or phy wrote a folder. A lab's own arrays may have the same names, with times in seconds."""
    times, clusters = folder / "spike_times.npy", folder / "spike_clusters.npy"
    if not times.is_file():
        return clusters.is_file()
    return (folder / "params.py").is_file() or kinds.whole(read_column(times))
