import time
from contextlib import closing

import numpy as np

from isoresponse.acquisition import Spikes, load
from isoresponse.acquisition.simulated.spikeglx import SpikeGlxSender
from isoresponse.acquisition.sites import Site
from isoresponse.acquisition.sources import SpikeGlxSpec
from isoresponse.analysis import Experiment
from isoresponse.app.live.loop.watches import drift
from isoresponse.app.live.workers.replica import Replica
from isoresponse.app.report.sections.logs import notes_section


def test_a_rig_s_sites_are_stored_and_reach_the_workers(rig, play):
    play(rig, 1)
    replica = Replica(rig.loop.origin)
    replica.follow(rig.loop.status())
    assert rig.ask(op="sites", sites={"u1": {"probe": "a", "y_um": 20}, "u2": {"peak_channel": 3}})["ok"]
    assert rig.ask(op="sites", sites={"u1": {"y_um": 40.5}})["ok"]
    for bad in ({}, {"u1": 3}, {"u1": {"depth": 3}}, {"u1": {"y_um": "deep"}}, {"u1": {"probe": "a"}}):
        assert not rig.ask(op="sites", sites=bad)["ok"]
    assert replica.follow(rig.loop.status()).unit_labels == {"peak_channel": {"u2": "3"}, "y_um": {"u1": "40.5"}}
    replica.close()
    assert load(rig.file).unit_sites["u1"] == Site(y_um=40.5)


def test_a_shift_of_the_probe_is_told_logged_and_reported_once(serving, until, monkeypatch):
    monkeypatch.setattr(drift, "REST_S", 0)
    rng = np.random.default_rng(0)
    rates_hz = 5 + 80 * np.convolve(rng.random(42) < 0.3, [0.3, 1, 0.3], "same")
    with serving() as rig:
        assert rig.ask(op="sites", sites={f"c{at}": {"y_um": 20 * at} for at in range(40)})["ok"]
        stimuli, monitor = rig.loop.run.stimuli.ids[:2], rig.loop._drift
        for number in range(120):
            now_hz = rates_hz[2:] if number < 70 else rates_hz[:-2]
            spikes = {f"c{at}": rng.uniform(-0.2, 0.1, rng.poisson(0.3 * hz)).tolist() for at, hz in enumerate(now_hz)}
            assert rig.ask(op="trial", id=number, stimulus=stimuli[number % 2], spikes=spikes, observed=[-0.2, 0.1])[
                "ok"
            ]
            if number > 68 and number % 3 == 2:
                until(lambda: monitor._rates and monitor._rates.stop > number and monitor._work.done())  # noqa: B023
    recording = load(rig.file)
    warnings = [entry.text for entry in recording.log if entry.kind == "warning"]
    assert (len(warnings), rig.notices) == (1, warnings)
    assert "40 µm further from the tip" in warnings[0]
    (stability,) = [
        block for block in notes_section(Experiment.of(recording)).blocks if getattr(block, "lead", "") == "Stability"
    ]
    assert ("40 µm further" in stability.text, "\n" in stability.text) == (True, False)


def test_trials_that_spikeglx_does_not_save_are_warned_of_once(serving, until):
    with closing(SpikeGlxSender(SpikeGlxSpec(port=0, codes=range(4)), ["first"], 8)) as sender:
        answer, blocks = sender._answer, iter(range(10_000))
        sender._answer = lambda command, *words: b"0\n" if command == "ISSAVING" else answer(command, *words)

        def acquired_three():
            start_s = 0.2 * next(blocks)
            sender.send(start_s, start_s + 0.2, Spikes(np.empty(0), np.empty(0, int)), [(start_s + 0.1, "first")])
            time.sleep(0.05)
            return rig.loop.run.trials >= 3

        with serving(source=f"spikeglx://127.0.0.1:{sender.port}?codes=0-7") as rig:
            until(acquired_three)
    (warning,) = [entry.text for entry in load(rig.file).log if entry.kind == "warning"]
    assert ("not saving" in warning, rig.notices.count(warning)) == (True, 1)
