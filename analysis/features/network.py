"""Features of images from the middle layers of a pretrained ResNet-18 (He et al. 2016), run in numpy."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...acquisition.errors import InputError, optional_import
from ...acquisition.progress import Progress, no_progress
from ...acquisition.stimuli import Stimuli
from ..embedding import principal_coordinates
from .image_files import Frame, thumbnail
from .images import Balance, frame_of, pooled

NETWORK = "image network"
"""The name of the feature set."""
MODEL = "timm/resnet18.a1_in1k"
SIZE = 112
COMPONENTS = 256
_BLOCKS = ("layer1.0", "layer1.1", "layer2.0", "layer2.1", "layer3.0")
_READ = 2
"""So many of the last blocks give features. Deeper ones know objects, and predicted cells less well."""
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_BATCH = 16
_FEATURE = "The image network"


def network_features(
    stimuli: Stimuli, weights: Path | str | None = None, progress: Progress = no_progress
) -> np.ndarray:
    """(stimulus, feature) principal components over these images, for `Experiment.add_features`.

    `weights` is a ResNet-18's safetensors file with timm's names. By default `MODEL`'s is downloaded, once.
    """
    if stimuli.kind != "image" or None in stimuli.media or len(stimuli) < 2:
        raise InputError(f"{_FEATURE} needs two or more images as stimuli, with their files on this computer.")
    progress(0, "Loading the image network")
    network, batches = Network.read(Path(weights or _downloaded())), []
    paths = [Path(str(path)) for path in stimuli.media]
    box = (frame_of(stimuli) or Frame.of(paths)).box
    for first in range(0, len(stimuli), _BATCH):
        progress(first / len(stimuli), f"Showing {len(stimuli):,} images to the network")
        images = np.stack([thumbnail(path, SIZE, box) for path in paths[first : first + _BATCH]])
        batches.append([pooled(np.moveaxis(maps, -1, 1), 4) for maps in network.activations(images)[-_READ:]])
    layers = [np.concatenate(layer) for layer in zip(*batches, strict=True)]
    layers = [Balance.fit(layer).transform(layer).reshape(len(stimuli), -1) for layer in layers]
    joined = np.hstack([layer / (np.sqrt(layer.var(0).sum()) or 1) for layer in layers])
    if not (features := principal_coordinates(joined, COMPONENTS)[0]).size:
        raise InputError(f"{_FEATURE} sees no difference between these images. Check that they are not all one file.")
    return features


class Network:
    """The first `_BLOCKS` of a ResNet-18. Maps are (image, y, x, channel)."""

    def __init__(self, tensors: Mapping[str, np.ndarray]) -> None:
        self._tensors = tensors

    @classmethod
    def read(cls, path: Path) -> Network:
        safetensors = optional_import("safetensors", "vision", _FEATURE)
        try:
            with safetensors.safe_open(path, "numpy") as file:
                names = [name for name in list(file.keys()) if name.startswith(("conv1", "bn1", *_BLOCKS))]
                network = cls({name: file.get_tensor(name).astype(np.float32) for name in names})
            network.activations(np.zeros((1, 16, 16, 3)))
        except (OSError, KeyError, ValueError, TypeError, safetensors.SafetensorError) as error:
            raise InputError(
                f"{path} cannot be read as a ResNet-18 ({error}). Give model.safetensors from {MODEL}."
            ) from error
        return network

    def activations(self, images: np.ndarray) -> list[np.ndarray]:
        """Each block's output for RGB images from 0 to 255."""
        maps = self._filtered((images.astype(np.float32) / 255 - _MEAN) / _SPREAD, "conv1", "bn1", 2).clip(0)
        maps, found = _windows(maps, 3, 2).max((3, 4)), []
        for block in _BLOCKS:
            halves = f"{block}.downsample.0.weight" in self._tensors
            inner = self._filtered(maps, f"{block}.conv1", f"{block}.bn1", 1 + halves).clip(0)
            bypass = self._filtered(maps, f"{block}.downsample.0", f"{block}.downsample.1", 2) if halves else maps
            maps = (bypass + self._filtered(inner, f"{block}.conv2", f"{block}.bn2", 1)).clip(0)
            found.append(maps)
        return found

    def _filtered(self, maps: np.ndarray, convolution: str, norm: str, stride: int) -> np.ndarray:
        kernel = self._tensors[f"{convolution}.weight"].transpose(2, 3, 1, 0)
        gain, bias, mean, variance = (
            self._tensors[f"{norm}.{name}"] for name in ("weight", "bias", "running_mean", "running_var")
        )
        sums = np.tensordot(_windows(maps, len(kernel), stride), kernel, 3)
        return (sums - mean) * (gain / np.sqrt(variance + 1e-5)) + bias


def _windows(maps: np.ndarray, size: int, stride: int) -> np.ndarray:
    """(image, y, x, size, size, channel), with zeros beyond the edges."""
    padded = np.pad(maps, [(0, 0), *[(size // 2, size // 2)] * 2, (0, 0)])
    return np.moveaxis(sliding_window_view(padded, (size, size), (1, 2))[:, ::stride, ::stride], 3, -1)


def _downloaded() -> str:
    hub = optional_import("huggingface_hub", "vision", _FEATURE)
    try:
        return hub.hf_hub_download(MODEL, "model.safetensors")
    except OSError as error:
        raise InputError(
            f"{MODEL} could not be downloaded from Hugging Face. Run `isoresponse features` on a computer that is "
            "online and load the file that it writes, or give it the model's model.safetensors with --weights."
        ) from error
