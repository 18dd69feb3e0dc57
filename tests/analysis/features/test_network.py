"""With random weights of the network's shape, so that nothing is downloaded."""

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file
from scipy.ndimage import maximum_filter
from scipy.signal import correlate

from isoresponse.acquisition import InputError, Stimuli, load_stimuli
from isoresponse.analysis import network_features
from isoresponse.analysis.features.network import Network

WIDTHS = {"layer1.0": 4, "layer1.1": 4, "layer2.0": 6, "layer2.1": 6, "layer3.0": 8}


@pytest.fixture
def tensors(rng):
    layers, had = [("conv1", "bn1", (4, 3, 7, 7))], 4
    for block, width in WIDTHS.items():
        layers += [(f"{block}.conv{n}", f"{block}.bn{n}", (width, ins, 3, 3)) for n, ins in ((1, had), (2, width))]
        layers += [(f"{block}.downsample.0", f"{block}.downsample.1", (width, had, 1, 1))] * (width != had)
        had = width
    made = {}
    for convolution, norm, shape in layers:
        made[f"{convolution}.weight"] = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        made |= {f"{norm}.{name}": rng.uniform(0.5, 1.5, shape[0]) for name in ("weight", "running_var")}
        made |= {f"{norm}.{name}": rng.normal(0, 0.1, shape[0]) for name in ("bias", "running_mean")}
    return made


@pytest.fixture
def weights(tensors, tmp_path):
    save_file(tensors, tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


@pytest.fixture
def images(tmp_path, rng):
    (folder := tmp_path / "images").mkdir()
    pictures = rng.integers(0, 256, (4, 8, 8, 3), np.uint8)
    for name, picture in zip(("007", "-30deg", "b", "c", "twin"), [*pictures, pictures[0]], strict=True):
        Image.fromarray(picture).save(folder / f"{name}.png")
    return folder


def test_the_layers_match_plain_correlations(tensors, weights, rng):
    def layer(maps, convolution, norm, stride):
        kernels = tensors[f"{convolution}.weight"]
        padded = np.pad(maps, [(0, 0), *[(kernels.shape[-1] // 2,) * 2] * 2])
        sums = np.concatenate([correlate(padded, kernel, "valid") for kernel in kernels])[:, ::stride, ::stride]
        parts = {name.rpartition(".")[2]: t[:, None, None] for name, t in tensors.items() if name.startswith(norm)}
        return (sums - parts["running_mean"]) / np.sqrt(parts["running_var"] + 1e-5) * parts["weight"] + parts["bias"]

    image = rng.integers(0, 256, (40, 36, 3))
    maps = layer(((image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1), "conv1", "bn1", 2)
    maps = maximum_filter(maps.clip(0), (1, 3, 3))[:, ::2, ::2]
    for (block, width), found in zip(WIDTHS.items(), Network.read(weights).activations(image[None]), strict=True):
        stride = 1 + (width != len(maps))
        inner = layer(maps, f"{block}.conv1", f"{block}.bn1", stride).clip(0)
        bypass = maps if stride == 1 else layer(maps, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        maps = (bypass + layer(inner, f"{block}.conv2", f"{block}.bn2", 1)).clip(0)
        np.testing.assert_allclose(found[0].transpose(2, 0, 1), maps, atol=1e-4)


def test_the_command_writes_features_that_load_back_by_id(cli, images, weights, tmp_path):
    out = tmp_path / "network.csv"
    assert cli("features", images, "--out", out, "--weights", weights)[0] == 0
    stimuli = load_stimuli(images, out)
    found = dict(zip(stimuli.ids, stimuli.features["user"], strict=True))
    np.testing.assert_allclose(list(found.values()), network_features(stimuli, weights), atol=1e-5)
    assert np.linalg.norm(found["007"] - found["twin"]) < 0.01 * np.linalg.norm(found["007"] - found["-30deg"])
    status, _, error = cli("features", images, "--out", out, "--weights", weights)
    assert status == 2 and "exists" in error


def test_what_cannot_work_is_named(images, tensors, weights, monkeypatch):
    def offline(*arguments):
        raise FileNotFoundError

    with pytest.raises(InputError, match="images as stimuli"):
        network_features(Stimuli(("a", "b")), weights)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(InputError, match="--weights"):
        network_features(load_stimuli(images))
    save_file({name: tensor for name, tensor in tensors.items() if "layer3" not in name}, weights)
    for path in (weights, images / "b.png", images / "absent"):
        with pytest.raises(InputError, match="cannot be read as a ResNet-18"):
            network_features(load_stimuli(images), path)
