"""An NWB file's ``IndexSeries``, which say when each of its own images was shown."""

from __future__ import annotations

import atexit
import shutil
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..stimuli import Stimuli
from ..tables.values import as_label, natural_key
from .arrays import damaged, open_hdf5, values_of
from .contents import Events


def presentations(file: Any, path: Path) -> tuple[dict[str, Events], dict[str, Callable[[], Stimuli]]]:
    """Each series as a table whose stimulus is the image's index, and how to get its images if the file has them."""
    events, images = {}, {}
    for name, series in file.get("stimulus/presentation", {}).items():
        if series is None or as_label(series.attrs.get("neurodata_type", "")) != "IndexSeries":
            continue
        shown = values_of(series["data"])
        if "timestamps" in series:
            times_s = values_of(series["timestamps"]).astype(float)
        else:
            start = series["starting_time"]
            times_s = float(start[()]) + np.arange(len(shown)) / float(start.attrs["rate"])
        if shown.shape != times_s.shape:
            raise damaged(path, f"{series.name} has {shown.size} images for {times_s.size} times")
        events[name] = Events(times_s, {"stimulus": shown}, kind="table")
        if series.get("indexed_images") is not None or len(series.get("indexed_timeseries/data", ())):
            images[name] = cache(partial(_images, path, series.name))
    return events, images


def _images(path: Path, name: str) -> Stimuli:
    """Stimuli are files, so the images are copied to a folder that lasts as long as the program runs."""
    from PIL import Image

    with open_hdf5(path) as file:
        series = file[name]
        if (group := series.get("indexed_images")) is None:
            pixels = list(values_of(series["indexed_timeseries/data"]))
        elif "order_of_images" in group:
            pixels = [values_of(file[place]) for place in values_of(group["order_of_images"])]
        else:
            pixels = [values_of(group[key]) for key in sorted(group, key=natural_key)]
    if not pixels or not all(
        image.dtype.kind in "fiub" and image.shape[2:] in ((), (3,), (4,)) and image.ndim > 1 for image in pixels
    ):
        raise InputError(f"The images of {name} in {path} are not grey, RGB or RGBA. Give a folder with --stimuli.")
    if any(image.dtype != np.uint8 for image in pixels):  # on one scale, so that their contrasts stay comparable
        low, high = min(float(np.nanmin(image)) for image in pixels), max(float(np.nanmax(image)) for image in pixels)
        low, high = (0, 1 if high <= 1 else 255) if low >= 0 and high <= 255 else (low, high)
        pixels = [
            np.nan_to_num((image.astype(float) - low) / (high - low or 1), nan=0.5) * 255 + 0.5 for image in pixels
        ]
    folder = Path(tempfile.mkdtemp(prefix="isoresponse-images-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    files = tuple(folder / f"{index}.png" for index in range(len(pixels)))
    for image, target in zip(pixels, files, strict=True):
        Image.fromarray(image.astype(np.uint8)).save(target, compress_level=1)
    return Stimuli(tuple(target.stem for target in files), "image", files)
