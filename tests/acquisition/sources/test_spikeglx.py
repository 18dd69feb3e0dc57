import socket
import struct
import threading
import time
from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from isoresponse.acquisition import InputError, Spikes, Stimuli
from isoresponse.acquisition.simulated.day import CLOCKS, Clock
from isoresponse.acquisition.simulated.spikeglx import SpikeGlxSender
from isoresponse.acquisition.sites import Site
from isoresponse.acquisition.sources import SpikeGlxSpec, check_spec, open_source
from isoresponse.acquisition.sources.spikeglx.commands import Commands, Refused, StreamId
from isoresponse.acquisition.sources.spikeglx.crossings import Crossings

STIMULI = Stimuli(tuple("abcdefgh"))
NO_SPIKES = Spikes(np.empty(0), np.empty(0, np.int32))


@pytest.fixture
def stand_in():
    spec = SpikeGlxSpec(port=0, bit=1, codes=range(14, 18))
    with closing(SpikeGlxSender(spec, STIMULI.ids)) as sender:
        sender.spec = replace(spec, port=sender.port)
        yield sender


def until(source, ready, deliveries=None):
    give_up = time.monotonic() + 60
    while True:
        news = source.poll()
        if deliveries is not None:
            deliveries += news
        if ready():
            return
        assert time.monotonic() < give_up, source.link()
        time.sleep(0.005)


def test_the_stand_in_s_bytes_are_the_documented_ones(stand_in):
    stand_in.send(0, 1, NO_SPIKES, [(0.5, "e")])  # NI samples 5000 to 5049: bit 1, and 5 on bits 14 to 17
    exchanges = {
        b"isRunning\n": b"1\nOK\n",
        b"GETSTREAMNP 2\n": b"2\nOK\n",
        b"GETSTREAMACQCHANS 2 0\n": b"64 0 1\nOK\n",
        b"GETSTREAMACQCHANS 0 0\n": b"0 0 1 2\nOK\n",
        b"GETSTREAMSAMPLECOUNT 0 0\n": b"10000\nOK\n",
        b"MAPSAMPLE 2 0 5000 0 0\n": b"14792\nOK\n",
        b"FETCH 0 0 4999 2 2#1# 1\n": b"BINARY_DATA 2 2 uint64(4999)\n" + struct.pack("<4H", 0, 0, 0x4002, 1) + b"OK\n",
        b"FETCH 0 0 10000 9 1# 1\n": b"BINARY_DATA 1 0 uint64(10000)\nOK\n",
    }
    with socket.create_connection(("127.0.0.1", stand_in.port), 30) as link, link.makefile("rb") as answers:
        for request, answer in exchanges.items():
            link.sendall(request)
            assert answers.read(len(answer)) == answer
        stand_in.send(1, 10, NO_SPIKES, [])
        link.sendall(b"FETCH 0 0 0 9 1#\n" * 5)
        assert answers.read() == b"ERROR FETCH: Too late.\n" * 5  # and then it hangs up


def test_the_client_writes_and_reads_the_documented_bytes():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        closing(Commands(*server.getsockname())) as commands,
        server.accept()[0] as peer,
    ):
        peer.sendall(b"BINARY_DATA 2 2 uint64(70)\n" + struct.pack("<4h", 1, -2, 10, 4) + b"OK\nERROR Too late.\n")
        first, samples = commands.fetch(StreamId(-2, 1), 70, 100, [0, 768])
        assert (first, samples.tolist()) == (70, [[1, -2], [10, 4]])
        assert peer.recv(99) == b"FETCH -2 1 70 100 0#768# 1\n"
        with pytest.raises(Refused, match="Too late"):
            commands.ask("ISRUNNING")


@pytest.mark.parametrize("seed", range(3))
def test_crossings_in_blocks_of_any_size_are_those_of_a_plain_loop(seed):
    rng = np.random.default_rng(seed)
    noise, samples = rng.normal(0, [4, 10, 20], (2, 15_000, 3)).round().astype(np.int16)
    detector = Crossings(3, 30_000, 2.5)
    assert detector.find(0, noise) is None
    assert detector._levels == pytest.approx([-10, -25, -50], abs=2)
    expected, cuts = set(), np.unique([0, *rng.integers(0, 15_000, 200), 15_000])
    for channel in range(3):
        below = samples[:, channel] < detector._levels[channel]
        expected |= {(at, channel) for at in np.flatnonzero(below) if not below[max(at - 30, 0) : at].any()}
    found = [detector.find(start, samples[start:stop]) for start, stop in pairwise(cuts)]
    assert {pair for part in found for pair in zip(*part, strict=True)} == expected


def test_zeros_that_straddle_two_blocks_are_loss_and_a_dead_channel_is_not():
    samples, detector = np.ones((15_000, 2), np.int16), Crossings(2, 30_000, 5)
    samples[:, 0] = 0
    detector.find(0, samples)
    samples[980:1020] = 0
    assert detector.find(15_000, samples[:1000]) is not None
    assert detector.find(16_000, samples[1000:]) is None


def test_two_probes_keep_time_with_the_card_and_lost_data_cost_only_their_trials(stand_in):
    """An hour into the run, when the clocks have parted by 0.2 s. Cells 0 and 3 fire n ms after stimulus n."""
    asked, answer, deliveries, now_s = set(), stand_in._answer, [], 3600.0
    stand_in._answer = lambda command, *words: asked.add(command) or answer(command, *words)
    stand_in.send(now_s - 1, now_s, NO_SPIKES, [])

    def play(code=0, lose=False, wait=True):
        nonlocal now_s
        onset_s, clock_s = now_s + 0.3, source._buffer.clock_s
        spikes = Spikes(np.full(2, onset_s + code / 1000), np.array([0, 3])) if code else NO_SPIKES
        stand_in.send(now_s, now_s + 0.35, spikes, [(onset_s, STIMULI.ids[code - 1])] if code else [])
        for start_s, stop_s in ((0.35, 0.36), (0.36, 0.6)):
            stand_in.send(now_s + start_s, now_s + stop_s, NO_SPIKES, [], lose and stop_s < 0.4)
        now_s += 0.6
        if wait:
            until(source, lambda: source._buffer.clock_s > max(clock_s + 0.5, 0), deliveries)

    with closing(open_source(str(stand_in.spec), STIMULI)) as source:
        source.span_s = (-0.05, 0.1)
        until(source, source.sites)
        assert source.link().state == "waiting"
        for code in (0, 0, 1, 2, 3, 8):
            play(code, lose=code == 3)
        with stand_in._lock:  # as if the reader had been held up for longer than SpikeGLX's buffer
            stand_in._now_s = now_s = now_s + 9
        reader = source._reader
        until(source, lambda: source._reader is not reader, deliveries)
        for code in (0, 5, 0):
            play(code)
        assert "gaps in the data: 2" in source.link().detail
        assert source.sites()["imec1/AP9"] == Site("imec1", 9, 32, 80)
    assert [news.trial.stimulus if news.trial else news.problem[:16] for news in deliveries] == [
        *("a", "b", "Spikes were lost", "h", "e")
    ]
    for trial in (news.trial for news in deliveries if news.trial):
        found = trial.between(*trial.observed_s)
        assert (len(trial.units), trial.recorded) == (128, None)
        assert sorted(trial.units[unit] for unit in found.unit) == ["imec0/AP0", "imec1/AP8"]
        assert found.times_s * 1000 == pytest.approx([STIMULI.index(trial.stimulus) + 1] * 2, abs=0.25)
    assert all(command.startswith(("GET", "IS")) for command in asked - {"FETCH", "MAPSAMPLE"})


@pytest.mark.parametrize(
    ("options", "said"),
    [("probes=2", "no probe imec2"), ("triggers=obx0", "no obx0 stream"), ("channels=60-64", "no AP channel 64")],
)
def test_the_link_says_what_the_run_lacks(stand_in, options, said):
    stand_in.send(0, 1, NO_SPIKES, [])
    with closing(open_source(f"spikeglx://127.0.0.1:{stand_in.port}?{options}", STIMULI)) as source:
        until(source, lambda: said in source.link().detail)
        assert source.link().state == "waiting"
    assert "spikeglx" not in [thread.name for thread in threading.enumerate()]


def test_the_text_of_the_source_counts_from_zero_and_is_kept():
    spec = check_spec("SpikeGLX?bit=0&codes=1-4&channels=7,0-2,3&probes=1&threshold=4.5")
    assert (spec.trigger, spec.lines, spec.channels) == (1, range(2, 6), (0, 1, 2, 3, 7))
    assert str(spec) == "spikeglx://127.0.0.1:4142?bit=0&codes=1-4&probes=1&channels=0-3,7&threshold=4.5"
    for bad in ("bit=2&codes=0-3", "line=1", "channels=5-2", "threshold=nan", "triggers=imec0"):
        with pytest.raises(InputError):
            check_spec(f"spikeglx?{bad}")


def test_triggers_come_from_a_onebox_s_digital_word(monkeypatch):
    """Its words are three analog inputs, the digital lines and the sync word. All but the lines are noise here."""
    monkeypatch.setitem(CLOCKS, "obx0", Clock(30_303, 30_302.2, 0.003))
    spec, rng, deliveries = SpikeGlxSpec(port=0, bit=1, codes=range(8, 12)), np.random.default_rng(0), []

    class WithOneBox(SpikeGlxSender):
        def _answer(self, command, *words):
            known = {("GETSTREAMNP", "0"): b"0\n", ("GETSTREAMNP", "1"): b"1\n", ("GETSTREAMACQCHANS", "1"): b"3 1 1\n"}
            return known.get((command, *words[:1])) or super()._answer(command, *words)

        def _fetch(self, stream, first, most):
            if stream.name != "obx0":
                return super()._fetch(stream, first, most)
            times_s = self._seconds(stream, np.arange(first, min(first + most, self._samples(stream, self._now_s))))
            words = rng.integers(-9999, 9999, (len(times_s), 5), np.int16)
            words[:, 3] = ((times_s >= 3601.5) & (times_s < 3601.51)) * (1 << 1 | 5 << 8)
            return words

    with closing(WithOneBox(spec, STIMULI.ids)) as sender:
        sender.send(3599, 3600, NO_SPIKES, [])
        with closing(open_source(str(replace(spec, port=sender.port)), STIMULI)) as source:
            source.span_s = (-0.05, 0.1)
            until(source, source.sites)
            sender.send(3600, 3602, Spikes(np.full(2, 3601.52), np.array([0, 3])), [])
            until(source, lambda: deliveries, deliveries)
            assert "with obx0" in source.link().detail
        with closing(open_source(str(replace(spec, port=sender.port, bit=12)), STIMULI)) as source:
            until(source, lambda: "OneBox has no digital bit 12" in source.link().detail)
    (trial,) = (news.trial for news in deliveries)
    assert trial.stimulus == "e"
    assert trial.between(*trial.observed_s).times_s == pytest.approx([0.02, 0.02], abs=1.5e-4)
