"""Reading movies: animated images, TIFF stacks, NumPy arrays and video."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .errors import InputError, optional_import

if TYPE_CHECKING:
    from PIL.Image import Image

VIDEO_ENDINGS = (".mp4", ".avi", ".mov", ".mkv", ".mpg", ".mpeg", ".webm", ".wmv", ".m4v", ".ogv")
MOVIE_ENDINGS = (".npy", *VIDEO_ENDINGS)
STACK_ENDINGS = (".gif", ".tif", ".tiff", ".webp")
"""Image files that may hold a movie."""
MOST_FRAMES = 500_000


def frames_differ(image: Image) -> bool:
    """Whether an open image is a movie, and not a still with a preview or with its one frame repeated."""
    if (frames := getattr(image, "n_frames", 1)) == 1 or image.format == "MPO":
        return False
    size, first = image.size, image.convert("RGB" if image.mode == "P" else None).tobytes()
    for frame in range(1, frames):
        image.seek(frame)
        if image.size == size and image.convert("RGB" if image.mode == "P" else None).tobytes() != first:
            return True
    image.seek(0)
    return False


def is_movie(path: Path) -> bool:
    from PIL import Image

    if path.suffix.lower() not in STACK_ENDINGS:
        return path.suffix.lower() in MOVIE_ENDINGS
    with _reading(path), Image.open(path) as image:
        return frames_differ(image)


def untimed_frames(path: Path) -> int:
    """How many frames a movie has, if its file does not say how long they last; otherwise 0."""
    from PIL import Image

    with _reading(path):
        if path.suffix.lower() in MOVIE_ENDINGS:
            return len(_array(path)) if path.suffix.lower() == ".npy" else 0
        with Image.open(path) as image:
            image.load()
            return 0 if image.info.get("duration") else getattr(image, "n_frames", 1)


def read_frames(path: Path, side: int, rate_hz: float | None) -> Iterator[tuple[np.ndarray, float]]:
    """Each frame as (side, side) grey levels with white at 1, and the seconds that it lasts.

    A `rate_hz` overrides the file's own.
    """
    from PIL import Image

    with _reading(path):
        for number, (grey, lasts_s) in enumerate(_frames(path)):
            if not (lasts_s := 1 / rate_hz if rate_hz else lasts_s):
                raise InputError(f"{path} does not say how long its frames last. Give their rate with --frame-rate.")
            if number >= MOST_FRAMES or not np.isfinite(grey).all():
                raise InputError(f"{path} has over {MOST_FRAMES:,} frames, or pixels that are not numbers. Check it.")
            yield np.asarray(Image.fromarray(grey).resize((side, side), reducing_gap=3)), lasts_s


def _frames(path: Path) -> Iterator[tuple[np.ndarray, float]]:
    from PIL import Image, ImageSequence

    if path.suffix.lower() == ".npy":
        frames = _array(path)
        white = np.iinfo(frames.dtype).max if frames.dtype in (np.uint8, np.uint16) else 1
        for frame in frames:
            yield np.atleast_3d(frame)[..., :3].mean(-1, dtype=np.float32) / np.float32(white), 0.0
    elif path.suffix.lower() in VIDEO_ENDINGS:
        with path.open("rb") as file, optional_import("av", "video", "Reading video").open(file) as video:
            rate_hz = float(video.streams.video[0].guessed_rate or 0)
            for frame in video.decode(video=0):
                yield frame.to_ndarray(format="gray") / np.float32(255), rate_hz and 1 / rate_hz
    else:
        with Image.open(path) as image:
            for frame in ImageSequence.Iterator(image):
                white = 1 if frame.mode == "F" else 65535 if frame.mode.startswith("I") else 255
                grey = np.asarray(frame.convert("L") if white == 255 else frame, np.float32)
                yield grey / np.float32(white), frame.info.get("duration", 0) / 1000


def _array(path: Path) -> np.ndarray:
    frames = np.lib.format.open_memmap(path, "r")
    if (
        frames.dtype.kind not in "fiub"
        or frames.ndim < 3
        or frames.shape[3:] not in ((), (1,), (3,), (4,))
        or not frames.size
    ):
        raise InputError(
            f"{path} is shaped {frames.shape}, and a movie is (frame, y, x) or (frame, y, x, colour). "
            "Give traces as --features."
        )
    return frames


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Pillow, NumPy and FFmpeg each raise their own
        raise InputError(f"{path} cannot be read as an image or a movie ({error}). Save it again.") from error
