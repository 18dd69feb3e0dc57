"""New stimuli, checked from their files and against cells whose tuning is known."""

import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from PIL import Image
from scipy import ndimage, signal

from isoresponse.acquisition import InputError, Sound, Stimuli, Trial
from isoresponse.acquisition.progress import Cancelled
from isoresponse.acquisition.simulated import SimulatedRig
from isoresponse.analysis import Experiment, assess
from isoresponse.analysis.synthesis.changes import drawn
from isoresponse.analysis.synthesis.ranking import OWN_PART, Points, Ranker, Ranking, correlation
from isoresponse.analysis.synthesis.sounds import SoundWorkshop
from isoresponse.app.report import write_report


def played(stimuli, respond, repeats=1):
    experiment = Experiment(stimuli, random_share=0)
    for position in np.tile(np.arange(len(stimuli)), repeats):
        experiment.add(Trial.of_values(stimuli.ids[position], {"u": respond(position)}))
    return experiment


def textures(folder, saved, ending=".png", count=16):
    """Smooth noise of several contrasts, from 0 to 1, which `saved` turns into the files' values."""
    rng, files = np.random.default_rng(0), [folder / f"t{k}{ending}" for k in range(count)]
    for file in files:
        noise = ndimage.gaussian_filter(rng.normal(size=(48, 64, 3)), [*rng.uniform(1, 3, 2), 0])
        Image.fromarray(saved((0.5 + noise / noise.std() * rng.uniform(0.03, 0.1)).clip(0.2, 0.8))).save(file)
    return Stimuli(tuple(file.stem for file in files), "image", tuple(files))


def in_aperture(image):
    inside = np.hypot(*(np.mgrid[:48, :64] - [[[24]], [[20]]])) < 12
    return np.uint8(np.where(inside, 255 * image[..., 0], 128))


KINDS = {
    "colour": (lambda image: np.uint8(255 * image), ".png"),
    "grey as colour": (lambda image: np.uint8(255 * image[..., [0, 0, 0]]), ".png"),
    "faint": (lambda image: np.uint8(128.5 + 14 * (image[..., 0] - 0.5)), ".png"),
    "aperture": (in_aperture, ".png"),
    "12 of 16 bits": (lambda image: np.uint16(4095 * image[..., 0]), ".png"),
    "float": (lambda image: np.float32(image[..., 0]), ".tif"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_images_keep_the_pools_form_range_and_contrast_over_generations(kind, tmp_path):
    stimuli = textures(tmp_path, *KINDS[kind])
    pool = np.array([Image.open(file) for file in stimuli.media])
    experiment = played(stimuli, lambda position: pool[position].std())
    for _ in range(2):
        for name in experiment.create_stimuli("drive", count=4, folder=tmp_path / "made"):
            image = np.array(Image.open(experiment.stimuli.media[experiment.stimuli.index(name)]))
            assert (image.shape, image.dtype) == (pool.shape[1:], pool.dtype)
            assert pool.min() * 0.99999 <= image.min() and image.max() <= pool.max() * 1.00001
            assert image.std() <= np.percentile([other.std() for other in pool], 95)
            assert not (pool == image).reshape(len(pool), -1).all(1).any()
            if kind == "grey as colour":
                assert not np.ptp(image, axis=2).any()
            if kind == "aperture":
                assert (image[~ndimage.binary_dilation(np.ptp(pool, axis=0) > 0, iterations=2)] == 128).all()
            experiment.add(Trial.of_values(name, {"u": image.std()}))
    assert len(experiment.stimuli.recipes) == 8


def test_images_of_several_sizes_and_with_parameters_and_features_get_metamers(tmp_path):
    stimuli = textures(tmp_path, KINDS["colour"][0])
    for file in stimuli.media[::2]:
        Image.open(file).resize((200, 150)).save(file)
    stimuli = replace(stimuli, parameters={"depth": np.arange(16.0) % 4}).with_features("mine", np.eye(16)[:, :3])
    experiment = played(stimuli, lambda position: position % 4, repeats=2)
    for name in experiment.create_stimuli("iso", "u", 2, folder=tmp_path, reference="t3"):
        parent = experiment.stimuli.recipes[name]["parents"][0]
        assert Image.open(tmp_path / f"{name}.png").size == Image.open(tmp_path / f"{parent}.png").size
        assert np.isfinite(experiment.predict("u", [name])).all()


def test_no_chain_of_changes_takes_a_sound_beyond_the_pool_or_makes_it_click():
    rng, band = np.random.default_rng(0), signal.butter(8, (1000, 4000), "band", fs=32_000, output="sos")
    shapes = [(3200, 2), (4801, 2), (6400, 2)] * 2
    noises = [signal.sosfilt(band, rng.normal(0, 0.1, shape), 0) * np.hanning(shape[0])[:, None] for shape in shapes]
    stimuli = Stimuli(tuple("abcdef"), "sound", tuple(Sound(np.float32(noise), 32_000) for noise in noises))
    workshop, made = SoundWorkshop(stimuli, range(6)), 0
    for _ in range(150):
        parent, mate = rng.integers(6, size=2)
        if sound := workshop.made(stimuli, parent, mate, drawn(workshop.changes(), 4, rng)):
            samples, made = sound.samples, made + 1
            assert samples.shape == shapes[parent]
            assert np.abs(samples).max() <= max(np.abs(noise).max() for noise in noises)
            assert samples.std(0).max() <= max(noise.std(0).max() for noise in noises)
            hz, power = signal.periodogram(np.pad(samples, [(500, 500), (0, 0)]), 32_000, axis=0, detrend=False)
            assert power[(hz < 700) | (hz > 5000)].sum() < 1e-4 * power.sum()  # a click would spread beyond the band
    assert made > 120


def test_a_trigger_channel_is_copied_and_lifts_no_limit():
    rng, pulse = np.random.default_rng(0), np.float32(np.arange(1600) < 40)
    tones = [0.05 * np.hanning(1600) * np.sin(step * np.arange(1600)) for step in (0.4, 0.5, 0.6, 0.7)]
    stimuli = Stimuli(tuple("abcd"), "sound", tuple(Sound(np.c_[tone, pulse], 16_000) for tone in tones))
    workshop = SoundWorkshop(stimuli, range(4))
    made = [workshop.made(stimuli, 1, 2, drawn(workshop.changes(), 3, rng)) for _ in range(30)]
    samples = np.array([sound.samples for sound in made if sound])
    assert len(samples) > 10 and (samples[..., 1] == pulse).all() and np.abs(samples[..., 0]).max() <= 0.05


def test_long_sounds_in_segments_are_written_like_their_parents_and_a_banned_loud_one_sets_no_limit(tmp_path):
    rng, times_s = np.random.default_rng(0), np.arange(5600) / 8000
    for number in range(8):
        sweep = signal.chirp(times_s, rng.uniform(300, 900), 0.7, rng.uniform(1500, 3000)) * np.hanning(5600)
        soundfile.write(tmp_path / f"s{number}.wav", sweep * (0.9 if number == 7 else 0.02 + number / 100), 8000)
    stimuli = Stimuli(tuple(f"s{k}" for k in range(8)), "sound", tuple(tmp_path / f"s{k}.wav" for k in range(8)))
    experiment = Experiment(stimuli)
    for number in range(8):
        experiment.add(Trial.of_spikes(f"s{number}", {"u": np.sort(rng.uniform(0, 0.7, 5 + 9 * number))}))
    assert experiment.rows.segmented
    for goal, reference in (("drive", None), ("iso", "s5")):
        for name in experiment.create_stimuli(goal, count=2, folder=tmp_path, reference=reference, banned=["s7"]):
            info = soundfile.info(tmp_path / f"{name}.wav")
            assert (info.frames, info.samplerate, info.subtype) == (5600, 8000, "PCM_16")
            assert np.abs(soundfile.read(info.name)[0]).max() <= 0.08
            assert "s7" not in experiment.stimuli.recipes[name]["parents"]
            assert experiment.suggest("drive", allowed=[name]).stimulus == name


@pytest.fixture(scope="module")
def mapped():
    rig = SimulatedRig(3)
    experiment = Experiment(rig.stimuli, rig.units, (0, 0.1), random_share=0)
    for stimulus in rig.stimuli.ids:
        experiment.add(rig.trial(stimulus))
    return rig, experiment


def test_guidance_comes_to_play_new_sounds_that_beat_the_whole_pool(mapped, tmp_path):
    rig, experiment = SimulatedRig(3), mapped[1].rebuilt()
    best = rig.rates("ctx-sweep", (0, 0.1)).max()
    for _ in range(8):
        experiment.create_stimuli("drive", "ctx-sweep", 12, folder=tmp_path)
        rig.follow(experiment.stimuli, (-0.1, 0.2))
        for _ in range(20):
            experiment.add(rig.trial(experiment.suggest("drive", "ctx-sweep").stimulus))
    last = [rig.stimuli.index(trial.stimulus) for trial in experiment.trials[-20:]]
    rates = rig.rates("ctx-sweep", (0, 0.1))[last]
    assert np.quantile(rates, 0.75) > best and np.median(rates) > 0.9 * best  # drive still tries others too


def test_metamers_lie_far_nearer_in_true_response_than_the_pool_does(mapped, tmp_path):
    rig, experiment = SimulatedRig(3), mapped[1].rebuilt()
    reference = int(experiment.predict("mid-high", rig.stimuli.ids).argmax())
    made = experiment.create_stimuli("iso", "mid-high", 5, folder=tmp_path, reference=rig.stimuli.ids[reference])
    rig.follow(experiment.stimuli, (-0.1, 0.2))
    roots = np.sqrt(rig.rates("mid-high", np.linspace(0, 0.1, 11)))
    distances = np.linalg.norm(roots - roots[reference], axis=1)
    assert distances[300:].mean() < 0.5 * distances[:300].mean()
    recipes = experiment.stimuli.recipes
    assert min(recipes[name]["expected"]["physical"] for name in made) > 0.6
    assert json.loads(json.dumps(recipes)) == recipes


def test_a_ranker_that_followed_every_change_equals_a_new_one(mapped, rng):
    experiment = Experiment.of(mapped[1].recording())
    ranker, cells = Ranker(experiment.data), [0]
    for step in range(12):
        if step % 4 == 3:
            experiment.set_excluded([step], ())
        for position in rng.integers(len(experiment.trials), size=step % 3):
            experiment.add(experiment.trials[position])
        found, anew = (each.ranking(experiment.basis, cells) for each in (ranker, Ranker(experiment.data)))
        np.testing.assert_array_equal([found.repeats, found.totals], [anew.repeats, anew.totals])
        assert found.repeats.sum() == len(experiment.trials) - len(experiment.excluded_trials)


def test_the_ranking_and_its_updates_equal_a_gaussian_process_solved_at_once(mapped):
    rng, points = np.random.default_rng(0), Points(mapped[1].basis)
    repeats, more = rng.poisson(0.4, 300).astype(float), np.r_[rng.poisson(1, 30), np.zeros(270)]
    totals, added = rng.poisson(5 * repeats).astype(float), rng.poisson(5 * more).astype(float)
    points.correlations_of(np.arange(0, 300, 7))
    belief = Ranking(points, repeats, totals, [6.0]).of_pool(np.arange(30)).told(more[:30], added[:30])

    vectors, seen = points.vectors.astype(float), np.flatnonzero(repeats + more)
    squared = np.array([((vectors - vector) ** 2).sum(1) for vector in vectors])
    kernel, level = (
        6 * (correlation(squared) + OWN_PART * np.eye(300)),
        np.mean(totals[repeats > 0] / repeats[repeats > 0]),
    )
    gains = np.linalg.solve(kernel[np.ix_(seen, seen)] + np.diag(1 / (repeats + more)[seen]), kernel[seen, :30])
    np.testing.assert_allclose(
        belief.mean, level + ((totals + added)[seen] / (repeats + more)[seen] - level) @ gains, atol=1e-3
    )
    np.testing.assert_allclose(belief.covariance, kernel[:30, :30] - kernel[:30, seen] @ gains, atol=1e-4)


def test_no_file_is_replaced_and_a_cancelled_request_leaves_nothing(mapped, tmp_path):
    (kept := tmp_path / "drive-0001.wav").write_text("another day's")
    experiment = mapped[1].rebuilt()

    def cancel(share, text):
        if share >= 0.9:
            raise Cancelled

    with pytest.raises(Cancelled):
        experiment.create_stimuli("drive", "mid-low", 1, folder=tmp_path, progress=cancel)
    assert list(tmp_path.iterdir()) == [kept] and len(experiment.stimuli) == 300
    assert experiment.create_stimuli("drive", "mid-low", 1, folder=tmp_path) == ["drive-0002"]
    assert kept.read_text() == "another day's"
    with pytest.raises(InputError, match="Cannot write"):
        experiment.create_stimuli("drive", "mid-low", 1, folder=kept / "inside")


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"goal": "map"}, "drive"),
        ({"goal": "iso"}, "reference"),
        ({"reference": "c01-main"}, "for the goal 'iso'"),
        ({"goal": "iso", "reference": "nothing"}, "Unknown stimulus"),
        ({"count": 0}, "1 to 200"),
        ({"units": "nobody"}, "nobody"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(mapped, tmp_path, asked, words):
    with pytest.raises(InputError, match=words):
        mapped[1].create_stimuli(**{"goal": "drive", "folder": tmp_path} | asked)


@pytest.mark.parametrize("excluded", [False, True])
def test_a_silent_or_excluded_cell_guides_nothing(tmp_path, excluded):
    experiment = played(textures(tmp_path, KINDS["colour"][0]), lambda position: position * excluded)
    experiment.set_excluded(units=["u"] * excluded)
    with pytest.raises(InputError, match="a cell that fires"):
        experiment.create_stimuli("drive", folder=tmp_path)


def test_near_copies_do_not_predict_each_other_and_the_report_names_them(rng, tmp_path):
    """The responses go with the family, and have nothing to do with the features."""
    family, ids = np.arange(120) % 30, tuple(f"s{number}" for number in range(120))
    features, means = rng.normal(size=(30, 40))[family] + rng.normal(0, 0.05, (120, 40)), rng.uniform(2, 30, 30)
    made = {"goal": "drive", "units": ["u"], "reference": None}
    recipes = {ids[number]: made | {"parents": [ids[number - 30], ids[0]]} for number in range(30, 120)}
    recipes["s119"] |= {"goal": "iso", "units": None, "reference": "s3"}
    unrelated, related = (
        played(Stimuli(ids, features={"f": features}, recipes=known), lambda at: rng.poisson(means[family[at]]), 2)
        for known in ({}, recipes)
    )
    assert assess(unrelated)[0].response_r > 0.7
    assert assess(related)[0].response_r < 0.3
    write_report(related, tmp_path / "report")
    text = (tmp_path / "report" / "report.html").read_text()
    assert "made 90 from the others" in text and "89 to drive u; 1 to match s3 in all cells" in text
