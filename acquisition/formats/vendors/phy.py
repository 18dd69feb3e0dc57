"""Folders written by Kilosort and phy."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...choices import Choices, NeedsChoices
from ...errors import InputError
from ...tables.reading import read_table
from ...tables.values import as_label, name_key
from ...trials import Spikes
from ..arrays import damaged, read_column
from ..contents import QUALITY, STEP, Contents, number_units

if TYPE_CHECKING:
    import pandas as pd

_LEAST_RATE_HZ = 5000
_GROUPS = ("good", "mua", "noise", "unsorted")


def read(folder: Path, choices: Choices) -> list[Contents]:
    settings = _settings(folder / "params.py")
    rate_hz = _rate(settings, folder, choices)
    units, spikes = _spikes(folder, rate_hz)
    labels, remarks = _labels(folder, set(units))
    if early := int(spikes.times_s.searchsorted(0)):
        remarks.append(f"Spikes at negative times, which the sorter placed before the first sample: {early}.")
    length = _raw_samples(settings, folder)
    spans_s = None
    if length and len(spikes.times_s):
        late = len(spikes.times_s) - int(spikes.times_s.searchsorted(length / rate_hz))
        if late <= max(1, 0.001 * len(spikes.times_s)):
            spans_s = np.array([[0, length / rate_hz]])
        if late:
            remarks.append(f"Spikes past the end of the raw data, at {length / rate_hz:.6g} s: {late}.")
    return [Contents(units, spikes, unit_labels=labels, spans_s=spans_s, remarks=tuple(remarks), clock="sorter")]


def _settings(path: Path) -> dict[str, str]:
    """The assignments in params.py, as text. The file is never run."""
    if not path.is_file():
        return {}
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return {name: value.strip() for name, value in re.findall(r"(?m)^(\w+)[ \t]*=(.*)", file.read(2**16))}


def _rate(settings: dict[str, str], folder: Path, choices: Choices) -> float:
    given = settings.get("sample_rate", "").partition("#")[0].strip()
    number = re.fullmatch(r"(?:[\w.]+\()?(\d+\.?\d*(?:[eE]\+?\d)?)\)?;?", given)
    if number and float(number[1]) >= _LEAST_RATE_HZ:
        stated_hz = float(number[1])
        if choices.sample_rate and abs(choices.sample_rate / stated_hz - 1) < 0.01:
            return choices.sample_rate  # a calibrated rate
        if choices.sample_rate and choices.time_unit != "samples":
            raise NeedsChoices(
                f"{folder / 'params.py'} gives {stated_hz:g} Hz, not {choices.sample_rate:g}. "
                "Leave out --sample-rate, or correct the file."
            )
        return stated_hz
    if choices.sample_rate:
        return choices.sample_rate
    if not (folder / "params.py").is_file():
        cause = f"{folder} has no params.py"
    else:
        stated = f"the sample rate {given[:40]}" if given else "no sample rate"
        cause = f"{folder / 'params.py'} gives {stated} and may be cut short"
    raise NeedsChoices(f"{cause}, so the sample rate is unknown. Give it in Hz with --sample-rate, such as 30000.")


def _spikes(folder: Path, rate_hz: float) -> tuple[tuple[str, ...], Spikes]:
    curated, templates = folder / "spike_clusters.npy", folder / "spike_templates.npy"
    path = templates if templates.is_file() and not curated.is_file() else curated
    samples, clusters = read_column(folder / "spike_times.npy"), read_column(path)
    if len(samples) != len(clusters):
        raise damaged(folder, f"spike_times.npy has {len(samples)} spikes and {path.name} has {len(clusters)}")
    if samples.dtype.kind == "f" and not (np.isfinite(samples).all() and (samples == samples.round()).all()):
        raise InputError(f"{folder / 'spike_times.npy'} holds fractions or NaN. It must hold sample numbers.")
    if clusters.dtype.kind == "f":
        if not np.isfinite(clusters).all():
            raise damaged(path, "some cluster ids are not numbers")
        clusters = clusters.astype(np.int64)
    if samples.dtype == np.uint64:
        samples = samples.view(np.int64)  # a negative time that was saved as unsigned comes back
    units, unit = number_units(clusters, str)
    del clusters
    if (samples[1:] >= samples[:-1]).all():
        return units, Spikes(samples / rate_hz, unit)
    bits = len(units).bit_length()
    if max(int(samples.max()), -int(samples.min())) >> (62 - bits):
        return units, Spikes.sorted(samples / rate_hz, unit)
    # Sorting time and unit as one integer, in place, takes a third of the memory that sorting by an index does.
    keys = samples.astype(np.int64)
    del samples
    keys <<= bits
    keys |= unit
    keys.sort()
    times_s = keys.view(np.float64)
    for piece in (slice(start, start + STEP) for start in range(0, len(keys), STEP)):
        unit[piece] = keys[piece] & ((1 << bits) - 1)
        times_s[piece] = (keys[piece] >> bits) / rate_hz
    return units, Spikes(times_s, unit)


def _labels(folder: Path, units: set[str]) -> tuple[dict[str, dict[str, str]], list[str]]:
    """Every column of the cluster tables. Quality is the curator's label, or else Kilosort's."""
    labels: dict[str, dict[str, str]] = {}
    remarks = []
    paths = [*folder.glob("cluster_groups.csv"), *folder.glob("cluster_*.tsv")]
    for path in sorted(paths, key=lambda path: (path.name != "cluster_info.tsv", path.name)):
        table = read_table(path, text=["cluster_id", "id", "group", "KSLabel"])
        key = next((name for name in ("cluster_id", "id") if name in table), None)
        if key is None or len(table.columns) < 2:
            raise damaged(path, "it has no cluster_id column beside its labels, and may be cut short")
        _check_last_line(path, table)
        ids = [re.sub(r"\.0+$", "", name) for name in table[key]]
        if blank := ids.count(""):
            remarks.append(f"Rows of {path.name} with no cluster id were ignored: {blank}.")
        for name, column in table.drop(columns=key).items():
            found = {unit: as_label(value) for unit, value in zip(ids, column, strict=True) if unit in units}
            labels.setdefault(str(name), {}).update({unit: text for unit, text in found.items() if text})
    if quality := labels.get("KSLabel", {}) | labels.pop("group", {}):
        renamed = {f"{name} (own)": labels.pop(name) for name in list(labels) if name_key(name) == QUALITY}
        labels = {QUALITY: {unit: text.casefold() for unit, text in quality.items()}} | labels | renamed
    return {name: by_unit for name, by_unit in labels.items() if by_unit}, remarks


def _check_last_line(path: Path, table: pd.DataFrame) -> None:
    """A table that stops in the middle of a label would let noise clusters through."""
    if (table.empty or table.columns[-1] in ("group", "KSLabel")) and not path.read_bytes().endswith(b"\n"):
        last = "" if table.empty else str(table.iloc[-1, -1]).casefold()
        if any(group.startswith(last) and group != last for group in _GROUPS):
            raise damaged(path, "it is cut short in the middle of a line")


def _raw_samples(settings: dict[str, str], folder: Path) -> int | None:
    """The length of the raw data, if they lie in the folder. Paths elsewhere may be slow or absent network drives."""
    names = re.findall(r"""['"]([^'"]+)['"]""", settings.get("dat_path", ""))
    channels = settings.get("n_channels_dat", "")
    if len(names) != 1 or not channels.isdecimal() or "'int16'" not in settings.get("dtype", "").replace('"', "'"):
        return None
    name = re.split(r"[/\\]", names[0])[-1]
    path = next((path for path in folder.iterdir() if path.name == name != "temp_wh.dat"), None)
    return path.stat().st_size // (2 * int(channels)) if path and int(channels) else None
