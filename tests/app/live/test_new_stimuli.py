import base64
from pathlib import Path

import numpy as np
import pytest
import soundfile

from isoresponse.acquisition import InputError, load
from isoresponse.app.live import messages as m
from isoresponse.assets.clients.isoresponse_rig import Rig, RigError

from .test_rig_clients import octave  # noqa: F401


@pytest.fixture
def tones(tmp_path):
    (folder := tmp_path / "tones").mkdir()
    for number in range(24):
        turns = 1000 * 2 ** (number / 12) * np.arange(800) / 16_000
        soundfile.write(folder / f"s{number}.wav", 0.3 * np.hanning(800) * np.sin(2 * np.pi * turns), 16_000)
    return folder


def play_pool(client, count):
    for number in range(count):
        client.trial(f"s{number % 24}", values={"u": number % 24})


def test_held_stimuli_wait_for_the_user_and_only_made_files_can_be_fetched(serving, tones, tmp_path):
    with serving(stimuli=tones, settings={}, goal="drive") as served, Rig(*served.loop.server.address) as client:
        play_pool(client, 24)
        served.inbox.put(m.MakeStimuli("drive", ("u",), 3, hold=True))
        served.do(m.AddNote("Asked."), lambda status: status.stimulus_count == 27)
        first, second, third = made = served.experiment().stimuli.recipes
        assert served.loop.status().guidance.unreviewed == set(made)
        assert not {reply["stimulus"] for reply in client.batch(30)} & set(made)

        served.do(m.Ban((third,)))
        served.do(m.Pin((first,)))
        assert served.loop.status().guidance.unreviewed == {second}
        assert (client.next(), client.made) == (first, True)
        file = Path(client.file)
        assert file.parent == tmp_path / "day-stimuli"
        assert client.fetch(first, tmp_path / "rig").read_bytes() == file.read_bytes()
        client.trial(first, values={"u": 30})

        for other in ("s0", str(served.file), "../day.isor"):
            with pytest.raises(RigError):
                client.fetch(other, tmp_path / "rig")
        content = file.read_bytes()
        file.write_bytes(b"a private note")
        assert "has changed" in served.ask(op="fetch", stimulus=first)["error"]
        file.write_bytes(content)

    assert load(tmp_path / "day.isor").stimuli.recipes == made
    with serving(stimuli=tones, settings={}) as served:
        guidance = served.loop.status().guidance
        assert (guidance.banned, guidance.unreviewed) == ({second, third}, {second})
        assert base64.b64decode(served.ask(op="fetch", stimulus=first)["data"]) == content


def test_a_repeating_order_follows_the_rigs_goal_and_outlasts_a_restart(serving, tones, until):
    with serving(stimuli=tones, settings={}, make=8) as served, Rig(*served.loop.server.address) as client:
        play_pool(client, 60)
        until(lambda: "goal" in served.loop.status().making_state)
    with serving(stimuli=tones, settings={}) as served, Rig(*served.loop.server.address) as client:
        client.next(goal="iso", reference="s20")
        until(lambda: served.loop.status().making_state == "More will be made after trial 68." or served.notices)
        recipes = served.experiment().stimuli.recipes
        assert [recipe["reference"] for recipe in recipes.values()] == ["s20"] * 8
        assert served.ask(op="fetch", stimulus=next(iter(recipes)))["ok"]
        served.do(m.StopMaking())
    with serving(stimuli=tones, settings={}) as served:
        assert served.loop.status().making is None


def test_a_table_of_parameters_is_refused_before_any_file_is_made(serving, tmp_path):
    with pytest.raises(InputError, match="sounds or images"), serving(make=20):
        pass
    assert not (tmp_path / "day.isor").exists()


def test_the_matlab_client_fetches_under_octave(octave, serving, tones, tmp_path):  # noqa: F811
    with serving(stimuli=tones, settings={}) as served, Rig(*served.loop.server.address) as client:
        play_pool(client, 24)
        served.inbox.put(m.MakeStimuli("drive", count=1))
        served.do(m.AddNote("Asked."), lambda status: status.stimulus_count == 25)
        served.do(m.Pin(("drive-0001",)))
        connect = f"rig = IsoresponseRig('127.0.0.1', {served.loop.server.address[1]});"
        done = octave(f"{connect} name = rig.next(); assert(rig.made); rig.fetch(name, '{tmp_path / 'rig'}');")
    assert not done.returncode, done.stderr
    copy, original = (tmp_path / folder / "drive-0001.wav" for folder in ("rig", "day-stimuli"))
    assert copy.read_bytes() == original.read_bytes()


def test_the_demos_cells_answer_new_sounds(serving, until):
    with serving(m.StartDemo(trials=30, trials_per_s=1000)) as served:
        until(lambda: served.loop.status().trials == 30)
        served.inbox.put(m.MakeStimuli("drive", ("mid-low",), 2))
        served.do(m.AddNote("Asked."), lambda status: status.stimulus_count == 302)
        served.do(m.Pin(("drive-0002",)))
        served.do(m.Step(), lambda status: status.trials == 31)
        assert served.loop.status().last_stimulus == "drive-0002"
        assert served.loop.status().last_counts["mid-low"] > 0
