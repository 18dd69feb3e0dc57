"""Folders written by Kilosort and phy."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...choices import Choices, NeedsChoices
from ...errors import InputError
from ...sites import site_labels
from ...tables.reading import read_table
from ...tables.values import as_label, name_key
from ...trials import Spikes
from ..arrays import damaged, read_column
from ..contents import QUALITY, STEP, Contents, number_units
from ..streams import Sorting, TimeMap
from .phy_sites import read_sites
from .spikeglx_files import calibrated_rate_hz

if TYPE_CHECKING:
    import pandas as pd

_LEAST_RATE_HZ = 5000
_KNOTS = 20_000
_GROUPS = ("good", "mua", "noise", "unsorted")


def read(folder: Path, choices: Choices) -> list[Contents]:
    settings = _settings(folder / "params.py")
    rate_hz, raw_path = _rate(settings, folder, choices), settings.get("dat_path", "")
    units, spikes = _spikes(folder)
    labels, remarks = _labels(folder, set(units))
    labels |= {name: texts for name, texts in site_labels(read_sites(folder, labels)).items() if name not in labels}
    bounds = _sorted_span_s(folder) * rate_hz
    adjusted = None if choices.sample_rate else _tprime_clock(folder, spikes.times_s, remarks)
    calibrated_hz = None if choices.sample_rate or adjusted else calibrated_rate_hz(folder, raw_path)
    if calibrated_hz and 0 < abs(calibrated_hz / rate_hz - 1) < 0.01:
        remarks.append(f"Spikes are timed at the calibrated {calibrated_hz:.10g} Hz of the probe's .meta file.")
        rate_hz = calibrated_hz
    seconds_at = adjusted or TimeMap.line(1 / rate_hz)
    if adjusted:
        spikes = Spikes(adjusted(spikes.times_s), spikes.unit)
    else:
        np.divide(spikes.times_s, rate_hz, out=spikes.times_s)
    if early := int(spikes.times_s.searchsorted(0)):
        remarks.append(f"Spikes at negative times, which the sorter placed before the first sample: {early}.")
    length = _raw_samples(settings, folder)
    spans_s = None
    if length and len(spikes.times_s):
        end_s = float(seconds_at(length))
        late = len(spikes.times_s) - int(spikes.times_s.searchsorted(end_s))
        if late <= max(1, 0.001 * len(spikes.times_s)):
            spans_s = np.array([[float(seconds_at(0)), end_s]])
        if late:
            remarks.append(f"Spikes past the end of the raw data, at {end_s:.6g} s: {late}.")
    start_s, stop_s = sorted_s = seconds_at(bounds)
    unit_spans_s = {}
    if np.isfinite(sorted_s).any() and ((start_s - 1 < spikes.times_s) & (spikes.times_s < stop_s + 1)).all():
        remarks.append(f"Kilosort's log says that it sorted only from {max(start_s, 0):.6g} to {stop_s:.6g} s.")
        if len(spikes.times_s) and spans_s is None:
            sorted_s = np.where(np.isfinite(sorted_s), sorted_s, [0, spikes.times_s[-1] + 1])
        unit_spans_s = dict.fromkeys(units, sorted_s[None])
    channels = settings.get("n_channels_dat", "")
    sorting = Sorting(folder, seconds_at, raw_path, int(channels) if channels.isdecimal() else None, bool(adjusted))
    return [Contents(units, spikes, {}, labels, spans_s, unit_spans_s, tuple(remarks), "sorter", sorting=sorting)]


def _sorted_span_s(folder: Path) -> np.ndarray:
    """The tmin and tmax of Kilosort 4's last run, infinite where unset. Its ops.npy is a pickle, so the log is read."""
    path, span_s = folder / "kilosort4.log", np.array([-np.inf, np.inf])
    if path.is_file():
        with path.open(encoding="utf-8", errors="replace") as file:
            for end, number in re.findall(r"'t(min|max)': (?:[\w.]+\()?(\d+\.?\d*|inf)", file.read(2**22)):
                span_s[int(end == "max")] = float(number) or -np.inf
    return span_s


def _tprime_clock(folder: Path, samples: np.ndarray, remarks: list[str]) -> TimeMap | None:
    """From the ascending `samples` of the spikes to the seconds that TPrime gave them, if its output is here."""
    paths = sorted(folder.glob("spike_times_sec*adj*.npy")) or sorted(folder.glob("spike_seconds*adj*.npy"))
    if len(paths) != 1 or len(samples) < 2 or samples[0] == samples[-1]:
        return None
    times_s = read_column(paths[0])
    if len(times_s) != len(samples):
        remarks.append(f"{paths[0].name} was not used: it has {len(times_s)} times for {len(samples)} spikes.")
        return None
    if (times_s[1:] < times_s[:-1]).any():
        times_s = np.sort(times_s)
    knots = np.unique(samples.searchsorted(np.linspace(samples[0], samples[-1], _KNOTS)))
    if not (np.diff(times_s[knots]) > 0).all():
        raise damaged(paths[0], "its times do not rise with the spikes' sample numbers")
    remarks.append(f"Spike times are those that TPrime adjusted, in {paths[0].name}.")
    return TimeMap.through(samples[knots], np.array(times_s[knots], float))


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


def _spikes(folder: Path) -> tuple[tuple[str, ...], Spikes]:
    """The units, and their spikes with sample numbers in place of times."""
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
    unit = np.require(unit, requirements="W")  # it may still map the file, which phy rewrites
    del clusters
    if (samples[1:] >= samples[:-1]).all():
        return units, Spikes(samples.astype(float), unit)
    bits = len(units).bit_length()
    if max(int(samples.max()), -int(samples.min())) >> (62 - bits):
        return units, Spikes.sorted(samples.astype(float), unit)
    # Sorting time and unit as one integer, in place, takes a third of the memory that sorting by an index does.
    keys = samples.astype(np.int64)
    del samples
    keys <<= bits
    keys |= unit
    keys.sort()
    times_s = keys.view(np.float64)
    for piece in (slice(start, start + STEP) for start in range(0, len(keys), STEP)):
        unit[piece] = keys[piece] & ((1 << bits) - 1)
        times_s[piece] = keys[piece] >> bits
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
