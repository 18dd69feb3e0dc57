"""Movies and traces, with simulated cells whose tuning is known."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from isoresponse.acquisition import InputError, export, load
from isoresponse.acquisition.importing.stimulus_files import load_stimuli
from isoresponse.acquisition.journal import write_recording
from isoresponse.acquisition.stimuli import held
from isoresponse.analysis import Experiment, assess, describe
from isoresponse.analysis.evaluation.folds import held_together
from isoresponse.analysis.features.movies import describe_movies, net_motion
from isoresponse.analysis.protocols import compare
from isoresponse.app.charts.stimuli import Gallery


def write_tables(folder, stimuli, onsets_s, duration_s, trains):
    rows = [f"{name},{onset_s},{duration_s}" for name, onset_s in zip(stimuli, onsets_s, strict=True)]
    (folder / "trials.csv").write_text("\n".join(["stimulus,onset_s,duration_s", *rows]))
    rows = [f"{unit},{time_s:.5f}" for unit, train in trains.items() for time_s in train]
    (folder / "spikes.csv").write_text("\n".join(["unit,time_s", *rows]))


def grating(angle, phase=0.0):
    y, x = np.mgrid[:32, :32]
    along = 0.8 * (x * np.cos(angle) + y * np.sin(angle))
    return np.array([128 + 90 * np.sin(along - 0.9 * frame + phase) for frame in range(10)], np.uint8)


def save_movie(path, frames):
    if path.suffix == ".npy":
        np.save(path, frames)
    elif path.suffix == ".avi":
        import av

        with av.open(path, "w") as video:
            stream = video.add_stream("ffv1", 25, width=32, height=32, pix_fmt="gray")
            for frame in [*(av.VideoFrame.from_ndarray(frame, "gray") for frame in frames), None]:
                video.mux(stream.encode(frame))
    else:
        first, *rest = map(Image.fromarray, frames)
        first.save(path, save_all=True, append_images=rest, duration=40)


@pytest.mark.parametrize("ending", [".gif", ".tif", ".npy", ".avi"])
def test_every_kind_of_movie_gives_the_same_frames(tmp_path, ending):
    save_movie(tmp_path / f"clip{ending}", grating(0))
    stimuli = load_stimuli(tmp_path)
    if ending in (".tif", ".npy"):
        with pytest.raises(InputError, match="--frame-rate"):
            describe(stimuli)
        stimuli = replace(stimuli, frame_rate_hz=25)
    found = describe(stimuli).descriptors
    np.testing.assert_allclose(found["film"][0], grating(0) / 255, atol=0.04)
    assert found["duration_s"][0] == pytest.approx(0.4)


def test_a_cells_direction_tuning_is_predicted_for_unplayed_movies(tmp_path, rng):
    (tmp_path / "stimuli").mkdir()
    angles = np.arange(24) * np.pi / 12
    for number, angle in enumerate(angles):
        save_movie(tmp_path / f"stimuli/{number}.npy", grating(angle, rng.uniform(0, 2 * np.pi)))
    counts, played = 1 + 15 * np.exp(2 * (np.cos(angles - 1) - 1)), rng.permutation(np.tile(np.arange(0, 24, 2), 8))
    onsets_s = 1.0 + np.arange(len(played))
    train = [onset + rng.uniform(0.04, 0.4, rng.poisson(counts[k])) for onset, k in zip(onsets_s, played, strict=True)]
    write_tables(tmp_path, played, onsets_s, 0.4, {"mt": np.concatenate(train)})
    recording = load(tmp_path)
    assert "25 frames a second" in " ".join(recording.remarks)
    experiment = Experiment.of(recording)
    predicted = np.ravel(experiment.predict("mt", [str(number) for number in range(1, 24, 2)]))
    assert np.corrcoef(predicted, counts[1::2])[0, 1] > 0.9
    gallery = Gallery(experiment.stimuli, experiment.rows)
    assert gallery.thumbnail(0).shape == (64, 64, 3) and gallery.chart(0).layers
    trials = [trial.cropped(0, 0.4) for trial in recording.trials]
    write_recording(replace(experiment.recording(), trials=trials), tmp_path / "day.isor")
    export(recording, tmp_path / "copy")
    for path in ("day.isor", "copy"):
        assert (load(tmp_path / path).stimuli.kind, load(tmp_path / path).stimuli.frame_rate_hz) == ("movie", 25)


def test_net_motion_turns_with_the_direction_of_drift(tmp_path):
    angles = np.arange(12) * np.pi / 6
    paths = [tmp_path / f"{number}.npy" for number in range(12)]
    for path, angle in zip(paths, angles, strict=True):
        save_movie(path, grating(angle))
    found = np.array([net_motion(motion).mean(0) for motion in describe_movies(paths, 25)["motion"]]) @ [1, 1j]
    assert np.abs(np.angle(found / found[0] / np.exp(1j * angles))).max() < np.pi / 12  # nearest to its true angle


def test_one_long_flicker_is_held_out_in_blocks_and_its_filter_is_learned(tmp_path, rng):
    def rate_hz(light):
        """An OFF cell 60 ms behind the light, with a rebound at 120 ms; for each millisecond."""
        each_ms = np.r_[np.zeros(120), light[np.arange(len(light) * 1000 // 30) * 30 // 1000]]
        return 30 * np.maximum(0.5 * each_ms[:-120] - each_ms[60:-60] + 0.3, 0)

    light, other, onsets_s = rng.normal(size=600), rng.normal(size=600), 2.0 + 22 * np.arange(6)
    rates = {"off": rate_hz(light), "deaf": np.full(20_000, 15)}
    rates["adapting"] = 10 + 50 * np.exp(-np.arange(20_000) / 2000)
    trains = {
        unit: np.concatenate([onset + np.flatnonzero(rng.random(20_000) < rate / 1000) / 1000 for onset in onsets_s])
        for unit, rate in rates.items()
    }
    write_tables(tmp_path, ["seen"] * 6, onsets_s, 20, trains)
    (tmp_path / "stimuli.csv").write_text("stimulus\nseen\nother\n")
    np.save(tmp_path / "features.npy", np.array([light, other])[..., None])
    experiment = Experiment.of(load(tmp_path, frame_rate=30))
    assert len(experiment.rows) == 400 and len(load(tmp_path).stimuli.features["user"][0]) == 4000
    predicted = experiment.metric("off").posterior.mean[200:]
    found = np.corrcoef(predicted, rate_hz(other).reshape(200, 100).mean(1))[0, 1]
    adapting, deaf, off = assess(experiment)
    assert off.tuned and adapting.p_value > 0.05
    assert found > 0.9 and off.pair_low > 0.5 and deaf.pair_low < 0 < deaf.pair_high and deaf.p_value > 0.05
    compared = compare(experiment, units="off,deaf", methods="mahalanobis").tables["methods"].set_index("unit")
    assert compared.loc["off", "pair_score"] > 0.4 and abs(compared.loc["deaf", "pair_score"]) < 0.1
    gallery = Gallery(experiment.stimuli, experiment.rows, 0.1)
    assert gallery.thumbnail(30).shape == (64, 64, 3) and gallery.chart(30).x_range == pytest.approx((2, 4))


def test_blocks_are_stretches_of_one_stimulus_and_only_for_a_few_long_ones():
    assert list(held_together(np.repeat([3, 7], 50))) == list(np.repeat(np.arange(10), 10))
    assert list(held_together(np.repeat(np.arange(5), 60))) == list(np.repeat(np.arange(5), 60))


def test_frames_are_held_and_averaged_on_the_common_step():
    np.testing.assert_allclose(held(np.array([[2.0], [4.0]]), np.array([0.0075, 0.015])).ravel(), [2, 3, 4])
    np.testing.assert_allclose(held(np.arange(10.0)[:, None], np.arange(1, 11) / 1000).ravel(), [2, 7])


@pytest.mark.parametrize("shape", [(60,), (60, 1), (1, 60), (1, 60, 1)])
def test_the_trace_of_a_lone_stimulus_needs_no_spare_axes(tmp_path, shape):
    write_tables(tmp_path, ["noise"] * 2, [1, 4], 2, {"u": [1.5, 4.5]})
    np.save(tmp_path / "features.npy", np.arange(60.0).reshape(shape))
    (trace,) = load(tmp_path, frame_rate=20).stimuli.features["user"]
    np.testing.assert_allclose(trace[:, 0], np.arange(600) // 10, atol=1e-4)
