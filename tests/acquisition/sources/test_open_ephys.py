import json
import struct
import time

import numpy as np
import pytest

from isoresponse.acquisition import InputError, Spikes, Stimuli
from isoresponse.acquisition.simulated.senders import OpenEphysFrames, OpenEphysSender
from isoresponse.acquisition.sources import OpenEphysSpec, open_source


def ten_trials(rig, **options):
    for number in range(10):
        rig.trial(number, 0.501 + number * 0.6, **options)
    return rig


def edit(messages, change):
    for frames in messages:
        header = json.loads(frames[1])
        change(header)
        yield [frames[0], json.dumps(header).encode(), frames[2]]


def test_the_rehearsal_sends_the_documented_bytes():
    frames = OpenEphysFrames(OpenEphysSpec(line=3), ["s"], ["cell"])
    on, off, spike, data = frames.block(0, 0.02, Spikes(np.array([0.01]), np.array([0])), [(0.002, None)])
    assert [message[0] for message in (on, spike, data)] == [b"EVENT\x00", b"EVENT\x00", b"DATA\x00"]
    assert on[2] == b"\x02\x01\x04\x00\x00\x00\x00\x00\x00\x00"
    assert off[2] == b"\x02\x00" + bytes(8)
    assert (len(spike[2]), len(data[2])) == (4 * 40, 4 * 600)
    headers = [json.loads(message[1]) for message in (on, spike, data)]
    assert all(abs(header.pop("timestamp") - time.time() * 1000) < 3.6e6 for header in headers)
    assert headers == [
        {"message_num": 1, "type": "event", "data_size": 10,
         "content": {"stream": "simulated", "source_node": 100, "type": 3, "sample_num": 60}},
        {"message_num": 3, "type": "spike",
         "spike": {"stream": "simulated", "source_node": 104, "electrode": "cell", "sample_num": 300,
                   "num_channels": 1, "num_samples": 40, "sorted_id": 1, "threshold": [-50]}},
        {"message_num": 4, "type": "data", "data_size": 2400,
         "content": {"stream": "simulated", "channel_num": 0, "channel_name": "CH1", "num_samples": 600,
                     "sample_num": 0, "sample_rate": 30000.0}},
    ]  # fmt: skip


def test_messages_written_from_the_documentation_make_a_trial(bench):
    rig, number = bench("codes=2-7&line=1"), iter(range(41, 99))

    def send(envelope, kind, payload, **details):
        header = {"message_num": next(number), "type": kind, "spike" if kind == "spike" else "content": details}
        rig.source.take([envelope, json.dumps(header).encode(), payload])

    for first in range(894_720, 908_000, 640):
        if first == 901_120:
            for line, word in ((0, 1), (1, 3), (3, 11)):
                send(
                    b"EVENT\0", "event", struct.pack("<BBQ", line, 1, word), source_node=100, type=3, sample_num=901300
                )
            for sample in (901_600, 901_234):
                send(
                    b"EVENT\0",
                    "spike",
                    bytes(640),
                    stream="probe",
                    electrode="Tetrode 2",
                    sorted_id=3,
                    sample_num=sample,
                )
        for channel in range(2):
            details = {"channel_num": channel, "num_samples": 640, "sample_num": first, "sample_rate": 30000.0}
            send(b"DATA\0", "data", bytes(2560), stream="probe", **details)
    (delivery,) = rig.source.poll()
    assert (delivery.key, delivery.trial.stimulus, delivery.trial.units) == (None, "s5", ("probe/Tetrode 2/3",))
    assert delivery.trial.between(-1, 1).times_s == pytest.approx([-66 / 30000, 0.01])


@pytest.mark.parametrize("options", ["", "line=4", "codes=1-6", "codes=2-7&line=1", "codes=1-6&line=8"])
def test_every_announced_trial_arrives_whole(bench, options):
    rig = ten_trials(bench(options))
    rig.run(7)
    assert rig.lost() == set()
    assert [len(delivery.trial.spikes.times_s) for delivery in rig.deliveries] == [11] * 10
    assert all(delivery.trial.observed_s == (-0.1, 0.1) for delivery in rig.deliveries)


@pytest.mark.parametrize("options", ["codes=1-6", "codes=2-7&line=1"])
def test_codes_need_no_announcement(bench, options):
    rig = ten_trials(bench(options), lag_s=None)
    rig.run(7)
    rig.lost()
    assert [delivery.trial.stimulus for delivery in rig.deliveries] == [f"s{number}" for number in range(1, 11)]


def test_a_code_that_contradicts_the_rig_or_comes_twice_costs_the_trial(bench):
    rig = ten_trials(bench("codes=1-6"))
    rig.marks[4] = (rig.marks[4][0], "s33")
    rig.marks.append((rig.marks[7][0] + 0.03, "s8"))
    rig.run(13)
    assert rig.lost() == {4, 7}
    assert len(rig.deliveries) == 10


def test_a_trial_stays_open_until_the_clock_and_the_deferred_spikes_have_passed(bench):
    rig = bench("codes=1-6")
    rig.trial(0, 0.5, lag_s=None)
    rig.spikes.append((0.599, 0))
    rig.run(0.6)
    rig.now_s += 3
    assert rig.source.poll() == rig.deliveries == []
    rig.run(0.64)
    assert rig.deliveries[0].trial.between(0.09, 0.1).times_s == pytest.approx([0.09, 0.099])


def test_a_lost_message_makes_the_trial_missing_and_one_before_onset_shortens_the_baseline(bench):
    rig = ten_trials(bench())
    for time_s in (1.74, 2.82):
        rig.run(time_s)
        rig.run(time_s + 0.02, lambda messages: messages[1:])
    rig.run(7)
    assert rig.lost() == {2}
    assert "lost in transit" in rig.deliveries[2].problem
    assert rig.deliveries[4].trial.observed_s == pytest.approx((-0.061, 0.1))
    assert "gaps in the messages: 2" in rig.source.link().detail


@pytest.mark.parametrize("counter_restarts", [True, False])
def test_a_restart_of_acquisition_costs_only_the_trial_that_it_cuts(bench, counter_restarts):
    rig = ten_trials(bench())
    rig.run(2.94)
    sent = 0 if counter_restarts else rig.frames._number
    rig.frames.restart()
    rig.run(7, lambda messages: edit(messages, lambda header: header.update(message_num=header["message_num"] + sent)))
    assert rig.lost() == {4}
    assert (np.diff([delivery.trial.onset_s for delivery in rig.deliveries if delivery.trial]) > 0.5).all()


def test_a_source_that_drops_and_returns_carries_on(bench):
    rig = bench()
    assert rig.source.link().state == "waiting"
    for number in range(20):
        rig.trial(number, 0.5 + number)
    rig.run(3)
    assert rig.source.link().state == "live"
    rig.run(15, lambda messages: [])
    assert rig.source.link().state == "lost"
    assert "link to the source was down" in rig.deliveries[-1].problem
    rig.run(21)
    assert rig.lost() == set(range(3, 15))
    assert rig.source.link().state == "live"


def test_a_stall_that_loses_no_message_loses_no_trial(bench):
    rig, held = ten_trials(bench()), []
    rig.run(2)
    rig.run(5, lambda messages: held.extend(messages) or [])
    rig.run(5.02, lambda messages: held + messages)
    rig.run(7)
    assert rig.lost() == set()


def test_a_unit_is_unrecorded_until_it_has_appeared_and_then_silent(bench):
    rig = ten_trials(bench())
    rig.spikes.append((2.32, 2))
    rig.run(7)
    before, during, after = (rig.deliveries[number].trial for number in (1, 3, 4))
    assert len(before.units) == 2
    assert during.recorded.tolist() == [True, True, False]
    assert (after.units[2], after.recorded) == ("simulated/late/3", None)
    assert 2 not in after.spikes.unit


def test_the_link_says_what_is_wrong(bench):
    rig = bench()
    rig.run(0.1, lambda messages: messages[:-1])
    assert "no clock" in rig.source.link().detail
    rig.run(0.2, lambda messages: [[b"EVENT\0", b'{"message_no": 1}']])
    assert "older than version 0.3" in rig.source.link().detail
    rig.run(0.3, lambda messages: [[b"\x01\x00", b"{}"]])
    assert "check the port" in rig.source.link().detail


def test_damaged_messages_never_raise_or_mislabel(bench, rng):
    junk = [None, "x", -1.5, float("nan"), [], {}, 10**400, True]

    def damage(header):
        inner = header.get("content") or header["spike"]
        target = header if rng.random() < 0.3 else inner
        keys = target.keys() - {"electrode", "sorted_id", "stream", "type", "sample_rate"}
        target[rng.choice(sorted(keys))] = junk[rng.integers(len(junk))]

    def wire(messages):
        for frames in messages:
            if rng.random() > 0.02:
                yield frames
            elif rng.random() < 0.5:
                yield from edit([frames], damage)
            else:
                yield [frame[: rng.integers(len(frame))] for frame in frames][: rng.integers(1, 4)]

    rig = bench()
    for number in range(60):
        rig.trial(number, 0.5 + number * 0.6)
    rig.run(37, wire)
    assert 0 < len(rig.lost()) < 30


def test_over_real_sockets_with_heartbeats_and_a_publisher_that_returns(held_ports):
    spec, stimuli = OpenEphysSpec(port=held_ports[0].getsockname()[1], codes=range(1, 3)), Stimuli(("a", "b"))
    with pytest.raises(InputError, match="Cannot publish"):
        OpenEphysSender(spec, stimuli.ids, ["u"])
    for held in held_ports:
        held.close()
    source = None
    for stimulus in stimuli.ids:
        sender = OpenEphysSender(spec, stimuli.ids, ["u"])
        source, trials = source or open_source(str(spec), stimuli), []
        for second in range(3000):
            sender.send(
                second, second + 1, Spikes(np.array([second + 0.31]), np.array([0])), [(second + 0.3, stimulus)]
            )
            time.sleep(0.01)
            trials += [closed.trial for closed in source.poll() if closed.trial and closed.trial.stimulus == stimulus]
            if trials and sender.heard():
                break
        assert sender.heard()
        assert trials[0].between(0, 0.5).times_s == pytest.approx([0.01])
        sender.close()
    source.close()


def test_a_jump_in_sample_numbers_makes_the_trial_missing_though_no_message_is(bench):
    rig = ten_trials(bench())
    rig.run(2.32)
    number = rig.frames._number
    rig.run(2.38, lambda messages: [])
    rig.frames._number = number
    rig.run(7)
    assert rig.lost() == {3}


@pytest.mark.parametrize("timing", [None, "start"])
@pytest.mark.parametrize(("first_s", "period_s"), [(4.52, 1.0), (0.52, 1.017), (4.9, 1.017), (4.52, 2.0)])
def test_a_sync_wave_is_not_taken_for_onsets(bench, monkeypatch, timing, first_s, period_s):
    monkeypatch.setattr("isoresponse.acquisition.simulated.senders._PULSE", 15_000)
    rig = bench()
    rig.timing, rig.marks = timing, [(second + 0.5, None) for second in range(40)]
    for number in range(10):
        rig.trial(number, first_s + number * period_s, edge=False)
    rig.run(first_s + 10 * period_s + 8)
    assert rig.lost() == set(range(10))
    assert "sync wave" in rig.deliveries[-1].problem


def test_a_trigger_that_only_looks_like_the_sync_wave_is_used(bench, monkeypatch):
    monkeypatch.setattr("isoresponse.acquisition.simulated.senders._PULSE", 15_000)
    rig = bench()
    for number in range(10):
        rig.trial(number, 2.501 + number)
    rig.run(13)
    assert sum(bool(delivery.trial) for delivery in rig.deliveries) == 10


@pytest.mark.parametrize("lag_s", [-0.3, 0.5])
def test_with_codes_played_may_come_early_or_late(bench, lag_s):
    rig = ten_trials(bench("codes=1-6"), lag_s=lag_s)
    rig.timing = None
    rig.run(14)
    assert [delivery.trial.stimulus for delivery in rig.deliveries if delivery.trial] == [f"s{n}" for n in range(1, 11)]
    assert not any(delivery.problem for delivery in rig.deliveries)


@pytest.mark.parametrize("interval_s", [0.11, 0.15, 0.2, 0.3])
def test_the_first_trials_arrive_in_their_order_once_they_can_be_labelled(bench, interval_s):
    rig = bench()
    for number in range(8):
        rig.trial(number, 0.501 + number * interval_s)
    rig.run(4)
    assert [delivery.key.id for delivery in rig.deliveries if delivery.trial] == list(range(8))
