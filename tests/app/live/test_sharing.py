import mmap
import pickle
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from isoresponse.acquisition import InputError, Recording, Stimuli, load_stimuli
from isoresponse.analysis import Experiment, describe
from isoresponse.app.live import messages as m
from isoresponse.app.live.sharing import share_recording
from isoresponse.app.live.workers.replica import Replica
from isoresponse.app.mapped_files import Draft, private_folder, read_mapped, remove_abandoned


@pytest.fixture
def sounds(tmp_path, rng):
    (folder := tmp_path / "sounds").mkdir()
    for number in range(20):
        soundfile.write(folder / f"s{number}.wav", rng.normal(0, 0.01 + number / 200, 800 + 40 * number), 8000)
    return folder


def is_mapped(array):
    while isinstance(array, np.ndarray | memoryview):
        array = array.base if isinstance(array, np.ndarray) else array.obj
    return isinstance(array, mmap.mmap)


def test_a_worker_maps_the_loop_s_features_and_follows_a_change_of_window(serving, sounds, play):
    with serving(stimuli=sounds) as rig, closing(Replica(rig.loop.origin)) as replica:
        play(rig, 30)
        for window in ((0, 0.1), (0, 0.2)):
            rig.do(m.ChangeSettings({"window": window}), lambda status, w=window: status.settings["window"] == w)
            copy = replica.follow(rig.loop.status())
            alone = Experiment.of(copy.recording())
            assert is_mapped(copy.design.cues) and not is_mapped(alone.design.cues)
            assert np.shares_memory(copy.design.cues, copy.basis.feature_maps.maps[-1].values)
            assert_allclose(copy.predict("ux", copy.stimuli.ids), alone.predict("ux", copy.stimuli.ids), rtol=1e-4)
        assert len(list(rig.loop.origin.shared.glob("basis-*"))) == 1
    assert not rig.loop.origin.shared.exists()


def test_new_features_never_meet_the_old_basis(rig, play, rng):
    play(rig, 5)
    with closing(Replica(rig.loop.origin)) as replica:
        replica.follow(rig.loop.status())
        for version in (1, 2):
            given = rng.normal(size=(20, 3)).astype(np.float32)
            rig.do(m.AddFeatures("mine", given), lambda status, v=version: status.features_version == v)
            assert_array_equal(replica.follow(rig.loop.status()).design.feature_sets["mine"], given)


def test_shared_stimuli_travel_by_name_and_any_made_from_them_whole(sounds):
    stimuli = describe(load_stimuli(sounds))
    with private_folder() as folder:
        shared = share_recording(folder, Recording(stimuli, (), ())).stimuli
        by_name = pickle.dumps(shared)
        assert len(by_name) < 500
        for name, arrays in pickle.loads(by_name).descriptors.items():
            for back, array in zip(arrays, stimuli.descriptors[name], strict=True):
                assert_array_equal(back, array, strict=True)
        changed = pickle.dumps(replace(shared, groups=("a",) * 20))
    assert type(pickle.loads(changed)) is Stimuli and pickle.loads(changed).groups == ("a",) * 20


def test_the_folder_of_a_killed_loop_is_removed_and_that_of_a_running_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    script = "from isoresponse.app.mapped_files import *\nwith private_folder(): print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as loop:
        loop.stdout.readline()
        remove_abandoned()
        assert len(list(tmp_path.glob("isoresponse-private-*"))) == 1
        loop.kill()
    with private_folder() as own:
        remove_abandoned()
        assert list(tmp_path.glob("isoresponse-private-*")) == [own]


@pytest.mark.parametrize("full", [False, True])
def test_arrays_made_in_a_draft_are_stored_once_also_if_no_room_can_be_reserved(tmp_path, rng, monkeypatch, full):
    def refuse(*_):
        raise OSError("No space left on device")

    if full:
        monkeypatch.setattr("os.posix_fallocate", refuse, raising=False)
    expected = {name: rng.random((100_001, 3)).astype(np.float32) for name in ("first", "copied", "second")}
    with closing(Draft(tmp_path / "file")) as draft:
        made = {name: draft.empty((100_001, 3), np.float32) for name in ("first", "second")}
        for name, array in made.items():
            array[:] = expected[name]
        draft.finish(expected | made | {"view": made["first"].ravel(), "small": draft.empty((0, 3), float)})
    back = read_mapped(tmp_path / "file")
    for name, array in (expected | {"view": expected["first"].ravel(), "small": np.empty((0, 3))}).items():
        assert_array_equal(back[name], array, strict=True)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
    assert (tmp_path / "file").stat().st_size < 3.2 * expected["first"].nbytes


def test_a_temporary_folder_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(InputError, match=r"temporary folder .*gone cannot hold.*TMPDIR"):
        share_recording(tmp_path / "gone" / "private", Recording(Stimuli(("a",)), (), ()))
