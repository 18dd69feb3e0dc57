"""Features hold what the animal was given: both ears, and images at their depth, place and size."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from isoresponse.acquisition import InputError, Sound, Stimuli
from isoresponse.analysis import Experiment, describe

RATE_HZ = 32_000
TIMES_S = np.arange(3200) / RATE_HZ


def sounds(waves):
    return Stimuli(tuple(f"s{k}" for k in range(len(waves))), "sound", tuple(Sound(wave, RATE_HZ) for wave in waves))


def images(folder, pictures, ending="png", **options):
    folder.mkdir()
    for k, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{k}.{ending}", **options)
    paths = tuple(folder / f"{k}.{ending}" for k in range(len(pictures)))
    return Stimuli(tuple(f"{folder.name}{k}" for k in range(len(pictures))), "image", paths)


def gratings(size=96, count=6):
    y, x = np.mgrid[:size, :size]
    return [0.5 + 0.45 * np.sin(0.5 * (x * np.cos(a) + y * np.sin(a))) for a in np.arange(count) * np.pi / count]


def eight_bits(pictures):
    return [np.uint8(255 * picture) for picture in pictures]


def likeness(stimuli, other, name="gabor"):
    a, b = (Experiment(side).design.feature_sets[name].ravel() for side in (stimuli, other))
    return np.corrcoef(a, b)[0, 1]


def test_a_tone_in_antiphase_keeps_its_spectrogram():
    tones = [0.3 * np.hanning(3200) * np.sin(2 * np.pi * hz * TIMES_S) for hz in (500, 1000, 4000)]
    mono, stereo = (describe(sounds(waves)) for waves in (tones, [np.c_[tone, -tone] for tone in tones]))
    for name in ("spectrogram", "spectrum"):
        assert_allclose(stereo.descriptors[name], mono.descriptors[name], atol=0.05)
    assert list(Experiment(sounds([np.c_[tone, tone] for tone in tones])).design.feature_sets) == list(
        Experiment(mono).design.feature_sets
    )


def test_level_and_time_differences_are_measured_apart(rng):
    noise, levels_db, delays = rng.normal(0, 0.05, 3300), np.array([-20, -5, 0, 10]), np.array([-12, -3, 3, 12])
    panned = Experiment(sounds([np.outer(noise, [10 ** (db / 20), 1]) for db in levels_db])).design.feature_sets
    assert "interaural time" not in panned
    assert_allclose(panned["interaural level"][:, 0] * 40, levels_db, atol=0.1)
    delayed = [np.c_[wave, np.roll(wave, lag)] for wave in rng.normal(0, 0.05, (2, 3300)) for lag in delays]
    features = Experiment(sounds(delayed)).design.feature_sets["interaural time"]
    apart = np.linalg.norm(features[:4, None] - features[4:], axis=2)
    assert (np.diag(apart) < 0.5 * np.sort(apart, 1)[:, 1]).all()


def test_descriptors_of_the_first_release_serve_without_files_and_are_renewed_with_them(rng):
    stereo = describe(sounds([np.outer(rng.normal(0, 0.05, 3200), [1, gain]) for gain in (0.2, 1, 3)]))
    old = replace(stereo, descriptors={k: v for k, v in stereo.descriptors.items() if k != "ears"})
    assert "interaural level" in Experiment(old).design.feature_sets
    bare = Experiment(replace(old, media=(None,) * 3))
    bare.add_stimuli(replace(stereo, ids=("a", "b", "c")))
    assert list(bare.design.feature_sets) == ["cepstrum", "spectrogram"]


def test_steady_sounds_stay_whole_and_changing_ones_are_cut(rng):
    times_s = np.arange(RATE_HZ) / RATE_HZ
    ramps = np.minimum(1, np.minimum(times_s, 1 - times_s) / 0.01)
    steady = [0.1 * ramps * np.sin(2 * np.pi * 900 * times_s), rng.normal(0, 0.1, RATE_HZ)]
    sweeps = [0.1 * np.sin(2 * np.pi * 500 * times_s * (1 + slope * times_s)) for slope in (1, 3)]
    assert [Experiment(sounds(waves)).rows.segmented for waves in (steady, sweeps, steady + sweeps)] == [0, 1, 1]


@pytest.mark.parametrize(("white", "dtype"), [(1, np.float32), (255, np.float32), (255, np.uint16), (4095, np.uint16)])
def test_deep_images_lose_nothing(tmp_path, white, dtype):
    deep = images(tmp_path / "deep", [(white * picture).astype(dtype) for picture in gratings()], "tif")
    plain = images(tmp_path / "plain", eight_bits(gratings()))
    assert min(likeness(deep, plain, name) for name in ("gabor", "pixels", "texture")) > 0.98


def test_an_image_is_set_upright(tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    wide = [picture[:64] for picture in eight_bits(gratings())]
    turned = images(tmp_path / "turned", [np.rot90(picture) for picture in wide], "jpg", exif=exif, quality=95)
    assert likeness(turned, images(tmp_path / "plain", wide), "pixels") > 0.98


def test_a_patch_on_a_grey_screen_is_cut_out_and_keeps_its_place(tmp_path):
    def screen(patch, left=400):
        return np.pad(patch, ((100, 404), (left, 904 - left)), constant_values=128)

    patches = eight_bits(gratings())
    pool = images(tmp_path / "screen", [screen(patch) for patch in patches])
    assert likeness(pool, images(tmp_path / "plain", patches)) > 0.9
    experiment = Experiment(pool)
    experiment.add_stimuli(
        describe(images(tmp_path / "within", [screen(np.pad(patches[0][:40, :40], 28, constant_values=128))]))
    )
    thumbnails = experiment.stimuli.descriptors["thumbnail"]
    assert experiment.basis.fitted == 6 and np.ptp(thumbnails[-1][:12]) == 0
    experiment.add_stimuli(images(tmp_path / "beside", [screen(patches[0], 520)]))
    first, *_, moved = experiment.stimuli.descriptors["thumbnail"]
    assert np.ptp(first[:, 40:]) == np.ptp(moved[:, :24]) == 0 and min(np.ptp(first), np.ptp(moved)) > 50


def test_images_that_differ_in_size_are_also_seen_at_one_scale(tmp_path):
    y, x = np.mgrid[-1:1:128j, -1:1:128j]
    disc = Image.fromarray(np.uint8(255 * (np.hypot(x, y) < 0.8)))
    sets = Experiment(images(tmp_path / "discs", [np.asarray(disc.resize((s, s))) for s in (64, 70, 256)])).design
    apart = np.linalg.norm(sets.feature_sets["gabor to scale"] - sets.feature_sets["gabor to scale"][0], axis=1)
    assert apart[2] > 4 * apart[1] > 0


def test_a_movie_is_refused_and_a_still_gif_is_not(tmp_path):
    frames = [Image.fromarray(picture) for picture in eight_bits(gratings())]
    assert describe(images(tmp_path / "still", eight_bits(gratings()), "gif")).descriptors
    for ending in ("gif", "tif"):
        with pytest.raises(InputError, match="is a movie of 7 frames"):
            describe(
                images(tmp_path / ending, [np.zeros((96, 96), np.uint8)], ending, save_all=True, append_images=frames)
            )


def test_files_that_differ_in_nothing_visible_are_refused_unless_a_column_tells_them_apart(tmp_path):
    fine = [
        np.uint8(np.roll(np.indices((512, 512))[axis] % 2, shift, axis) * 4 + 100)
        for axis in (0, 1)
        for shift in (0, 1)
    ]
    pool = images(tmp_path / "fine", fine)
    with pytest.raises(InputError, match="differ, but not in anything"):
        describe(pool)
    assert describe(replace(pool, parameters={"x": np.arange(4.0)})).descriptors
    assert describe(images(tmp_path / "copies", [fine[0]] * 4)).descriptors
