import socket
import threading
from contextlib import contextmanager
from queue import SimpleQueue

import numpy as np
import pytest

from isoresponse.acquisition import load, load_stimuli
from isoresponse.acquisition.journal import write_recording
from isoresponse.acquisition.simulated import SimulatedRig
from isoresponse.acquisition.simulated.space_rig import SpaceRig
from isoresponse.analysis import Experiment
from isoresponse.app.live import messages as m
from isoresponse.app.live.loop.startup import open_loop
from isoresponse.app.report.sections.facts import ReportFacts
from isoresponse.app.report.sections.methods import methods_section
from isoresponse.assets.clients.isoresponse_rig import Rig


@pytest.fixture
def serve(tmp_path, cli):
    assert cli("rehearse", "--write-stimuli", tmp_path / "chirps")[0] == 0

    @contextmanager
    def serving(source=None, stimuli=tmp_path / "chirps"):
        inbox = SimpleQueue()
        with open_loop(m.StartRig(stimuli, tmp_path / "day", 0, source=source), lambda update: None) as loop:
            (thread := threading.Thread(target=loop.serve, args=(inbox,))).start()
            try:
                yield loop.server.address[1]
            finally:
                inbox.put(m.Stop())
                thread.join()

    return serving


def free_ports():
    """The first of two consecutive loopback ports that were just ours."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as first, socket.socket() as second:
            try:
                second.bind(("127.0.0.1", first.getsockname()[1] + 1))
            except OSError:
                continue
            return first.getsockname()[1]


def test_the_stimuli_are_written_once_and_over_nothing_else(cli, tmp_path):
    for _ in range(2):
        assert cli("rehearse", "--write-stimuli", tmp_path / "chirps")[0] == 0
    written, original = load_stimuli(tmp_path / "chirps"), SimulatedRig().stimuli
    assert (written.ids, written.groups) == (original.ids, original.groups)
    assert (written.sound(7).samples == original.sound(7).samples).all()
    status, _, error = cli("rehearse", "--write-stimuli", tmp_path)
    assert (status, "already exists" in error) == (2, True)


def test_over_the_rig_protocol_faults_lose_and_repeat_nothing(cli, serve, tmp_path):
    with serve() as port:
        status, said, _ = cli("rehearse", "--port", port, "--trials", 20, "--interval", 0, "--faults")
        assert "same --source" in cli("rehearse", "--port", port, "--source", "open-ephys")[2]
    assert (status, "stored 20 and reported 0 lost" in said) == (0, True)
    assert load(tmp_path / "day").units == SimulatedRig().units


def test_over_open_ephys_the_stored_trials_hold_their_own_stimulus_s_response(cli, serve, tmp_path):
    source = f"open-ephys://127.0.0.1:{free_ports()}?codes=1-9"
    with serve(source) as port:
        assert (
            cli("rehearse", "--port", port, "--source", source, "--trials", 8, "--interval", 0.3, "--no-played")[0] == 0
        )
    rig, trials = SimulatedRig(), load(tmp_path / "day").trials
    assert len(trials) >= 4
    found = expected = 0
    for trial in trials:
        cell = trial.units.index("simulated/mid-onset/4")
        found += (trial.between(0, 0.1).unit == cell).sum()
        expected += rig.rates("mid-onset", [0, 0.1])[rig.stimuli.index(trial.stimulus), 0]
    assert found == pytest.approx(expected, abs=4 * expected**0.5)


def test_a_day_with_two_drifting_probes_goes_from_rehearsal_through_a_sorting_to_a_report(cli, serve, tmp_path):
    source = f"spikeglx://127.0.0.1:{free_ports()}?bit=1&codes=2-10"
    with serve(source) as port:
        options = ("--trials", 24, "--interval", 0.3, "--save", tmp_path / "raw")
        assert cli("rehearse", "--port", port, "--source", source, *options)[0] == 0
    run, live = tmp_path / "raw" / "day_g0", load(tmp_path / "day")
    after = load(run, trials=tmp_path / "day")
    assert len(live.trials) >= 20 and live.simulated and after.simulated
    assert [trial.stimulus for trial in after.trials] == [trial.stimulus for trial in live.trials]
    assert (live.unit_sites["imec1/AP16"], len(after.units)) == (after.unit_sites["imec1/2"], 12)
    for probe in ("imec0", "imec1"):  # each crossing lies as far from its onset as the sorted spike does from its own
        for heard, kept in zip(live.trials, after.trials, strict=True):
            crossings, spikes = heard.between(0, 0.1), kept.between(-0.01, 0.11)
            for cluster in range(6):
                crossings_s = crossings.times_s[crossings.unit == heard.units.index(f"{probe}/AP{8 * cluster}")]
                spikes_s = spikes.times_s[spikes.unit == kept.units.index(f"{probe}/{cluster}")]
                assert (np.abs(crossings_s[:, None] - spikes_s).min(1, initial=1) < 0.0005).all()
    assert cli("analyze", run, "--trials", tmp_path / "day", "--out", tmp_path / "results")[0] == 0
    assert "imec1/5" in (tmp_path / "results" / "report.html").read_text(encoding="utf-8")


def test_no_simulated_trial_enters_an_experiment_with_other_stimuli(cli, serve, tmp_path):
    (tmp_path / "real.csv").write_text("stimulus,x\na,1\nb,2\n")
    with serve(stimuli=tmp_path / "real.csv") as port:
        status, _, error = cli("rehearse", "--port", port)
    assert (status, "--write-stimuli" in error) == (2, True)
    assert not load(tmp_path / "day").trials


@pytest.mark.parametrize("wire", ["rig", "open-ephys"])
def test_a_ready_made_space_is_rehearsed_and_reported(cli, tmp_path, wire):
    source = f"open-ephys://127.0.0.1:{free_ports()}" if wire == "open-ephys" else wire
    assert cli("space", "tone", tmp_path / "tones.csv")[0] == 0
    assert cli("space", "tone", tmp_path / "tones.csv")[0] == 2
    inbox, pace = SimpleQueue(), ("--interval", 0 if wire == "rig" else 0.25)
    with open_loop(m.StartRig(tmp_path / "tones.csv", tmp_path / "day", 0, source=source), lambda _: None) as loop:
        (thread := threading.Thread(target=loop.serve, args=(inbox,))).start()
        try:
            status, _, errors = cli(
                "rehearse", "--port", loop.server.address[1], "--source", source, "--trials", 8, *pace
            )
        finally:
            inbox.put(m.Stop())
            thread.join()
    recording = load(tmp_path / "day")
    assert status == 0 and len(recording.trials) >= 6 and recording.simulated, errors
    words = str(methods_section(ReportFacts.of(Experiment.of(recording)), 0).blocks[0])
    assert "hz from 500 to 32000 Hz (log)" in words and "ramp_ms 5 ms" in words


def test_a_rehearsal_adds_nothing_to_a_real_run_in_a_space(cli, serve, tmp_path):
    (table := tmp_path / "space.csv").write_text("parameter,low,high,scale\nhz,500,8000,log\n")
    with serve(stimuli=table) as port:
        with Rig(port=port) as rig:
            rig.trial(rig.next(), {"u1": [0.01]})
        status, _, error = cli("rehearse", "--port", port)
    assert status == 2 and "real trials" in error and len(load(tmp_path / "day").trials) == 1


def test_the_chirps_cells_hear_a_space_of_tones_within_a_window_of_their_length(cli, serve, tmp_path):
    cli("space", "tone", table := tmp_path / "tones.csv")
    table.write_text(table.read_text().replace("500.0,32000.0", "2200,2400").replace("-70.0,-20.0", "-21,-20"))
    with serve(stimuli=table) as port:
        said = cli("rehearse", "--port", port, "--trials", 12, "--interval", 0)[1]
    recording = load(tmp_path / "day")
    counts = sum(np.bincount(trial.between(0, 0.1).unit, minlength=12) for trial in recording.trials)
    spikes = dict(zip(recording.units, counts, strict=True))
    assert "mid-low: midbrain-like: sustained, near 2.3 kHz" in said
    assert spikes["mid-low"] > 60 > 4 * spikes["mid-high"]
    assert tuple(recording.settings["window"]) == (0, 0.1)


def test_the_laser_is_labelled_and_halves_every_other_cell(cli, serve, tmp_path):
    (table := tmp_path / "space.csv").write_text("parameter,low,high,scale\ndirection_deg,0,360,circular\n")
    with serve(stimuli=table) as port:
        assert cli("rehearse", "--port", port, "--trials", 80, "--interval", 0, "--laser")[0] == 0
    recording = load(tmp_path / "day")
    cells, seen, expected = SpaceRig.of(recording.stimuli.space), np.zeros((2, 2)), np.zeros((2, 2))
    points = cells.space.points_of(recording.stimuli.parameters)
    rates_hz = np.array([cell.rates_hz(cells.space, points) for cell in cells.cells])
    for trial in recording.trials:
        on = int(trial.conditions["laser"] == "on")
        seen[on] += np.bincount(trial.between(0.02, 0.12).unit % 2, minlength=2)
        expected[on] += 0.1 * rates_hz[:, recording.stimuli.index(trial.stimulus)].reshape(-1, 2).sum(0)
    np.testing.assert_allclose(seen / expected, [[1, 1], [0.5, 1]], rtol=0.15)


def test_a_rehearsal_plays_the_sounds_that_were_made_for_it(cli, tmp_path):
    rig = SimulatedRig()
    experiment = Experiment(rig.stimuli, rig.units, window=(0, 0.1))
    for stimulus in rig.stimuli.ids[::4]:
        experiment.add(rig.trial(stimulus))
    made = experiment.create_stimuli("drive", units=["mid-high"], count=2, folder=tmp_path / "day-stimuli")
    write_recording(experiment.recording(), tmp_path / "day")
    inbox = SimpleQueue()
    with open_loop(m.StartRig(None, tmp_path / "day", 0), (told := []).append) as loop:
        assert any("holds simulated trials" in getattr(update, "text", "") for update in told)
        loop.handle(m.Pin(tuple(made)))
        (thread := threading.Thread(target=loop.serve, args=(inbox,))).start()
        status, _, errors = cli("rehearse", "--port", loop.server.address[1], "--trials", 4, "--interval", 0)
        inbox.put(m.Stop())
        thread.join()
    played = [trial for trial in load(tmp_path / "day").trials if trial.stimulus in made]
    assert (status, len(played) >= 2) == (0, True), errors
    assert all((trial.between(0, 0.1).unit == trial.units.index("mid-high")).sum() > 3 for trial in played)
