"""Odd answers and events from stand-ins for the acquisition systems. They may cost trials, but must change none."""

import io
import json
import os
import re
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from isoresponse.acquisition import Spikes, Stimuli
from isoresponse.acquisition.simulated.spikeglx import SpikeGlxSender
from isoresponse.acquisition.sources import LslSpec, SpikeGlxSpec, lsl
from isoresponse.acquisition.sources.base import Delivery, Play, TrialKey
from isoresponse.acquisition.sources.open_ephys import EVENT, TTL
from isoresponse.acquisition.sources.spikeglx import source as spikeglx
from isoresponse.acquisition.sources.spikeglx.commands import Commands

from .test_open_ephys_probes import gui  # noqa: F401

SEEDS = range(int(os.environ.get("ISORESPONSE_FUZZ", 1)))
STIMULI = Stimuli(tuple("abcdefgh"))
NUMBERS = [b"", b"x", b"0", b"-1", b"nan", b"inf", b"0.5", b"1e400", b"9" * 9, b"9" * 15, b"9" * 30, b"\xff", b"1\nOK"]


class SpikeGlxBench:
    """Runs the source's reading in this thread and on simulated time. Cell 0 fires n ms after each onset of code n."""

    def __init__(self, monkeypatch, spoil, until_s):
        spec = SpikeGlxSpec(port=0, bit=1, codes=range(14, 18))
        self.sender, self.now_s, self.deliveries = SpikeGlxSender(spec, STIMULI.ids, 4), 100.0, []
        self._until_s, self._blocks, bench = self.now_s + until_s, 0, self

        class Unwired(Commands):
            def __init__(self, host, port):
                self.close = lambda: None

            def _send(self, *words):
                try:
                    answer = bench.sender._answer(*map(str, words)) + b"OK\n"
                except (ValueError, LookupError, ArithmeticError, RuntimeWarning) as error:
                    answer = f"ERROR {error}\n".encode()
                self._answers = io.BytesIO(spoil(words[0], answer, bench.now_s - 100))

        monkeypatch.setattr(spikeglx, "Commands", Unwired)
        monkeypatch.setattr(spikeglx, "steady_time", lambda: self.now_s)
        monkeypatch.setattr(spikeglx, "threading", SimpleNamespace(Event=lambda: self, Thread=lambda **_: self))
        self.source = spikeglx.SpikeGlx(spec, STIMULI)
        self.source.span_s, self.source._now = (-0.02, 0.05), lambda: self.now_s
        self.source._polled_s = self.source._alive_s = self.now_s
        with closing(self.sender):
            self.source._keep_reading()

    def start(self):
        pass

    def is_set(self):
        return self.now_s > self._until_s

    def wait(self, seconds):
        self._blocks += 1
        code, onset_s = (self._blocks % 3 == 0) * (self._blocks % 8 + 1), self.now_s + 0.03
        spikes = Spikes(np.full(int(bool(code)), onset_s + code / 1000), np.zeros(int(bool(code)), int))
        self.sender.send(self.now_s, self.now_s + 0.1, spikes, [(onset_s, STIMULI.ids[code - 1])] if code else [])
        self.now_s += 0.1
        self.deliveries += self.source.poll()
        assert self.source.link().detail
        json.dumps(self.source.sites(), allow_nan=False)
        return self.is_set()

    def whole_trials(self):
        """How many there are, having checked that each holds the response to its own stimulus."""
        trials = [news.trial for news in self.deliveries if news.trial]
        for trial in trials:
            if trial.recorded is None or trial.recorded[trial.units.index("imec0/AP0")]:
                found = trial.between(0, 0.05)
                assert found.times_s * 1000 == pytest.approx([STIMULI.index(trial.stimulus) + 1], abs=0.3)
        return len(trials)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("question", ["GETSTREAM", "GETGEOMMAP", "MAPSAMPLE", "FETCH", "IS"])
def test_spikeglx_recovers_from_odd_answers(monkeypatch, question, seed):
    rng = np.random.default_rng(seed)

    def spoil(asked, answer, elapsed_s):
        if elapsed_s > 20 or rng.random() > (
            {"FETCH": 0.02, "GETGEOMMAP": 1}.get(asked, 0.1) if asked.startswith(question) else 0.003
        ):
            return answer
        text = answer.partition(b"\n")[0] if asked == "FETCH" else answer
        if not (numbers := list(re.finditer(rb"(?<![\w.])[\d.]+", text))) or rng.random() < 0.2:
            return answer[: rng.integers(len(answer))]
        number = numbers[rng.integers(len(numbers))]
        return answer[: number.start()] + NUMBERS[rng.integers(len(NUMBERS))] + answer[number.end() :]

    bench = SpikeGlxBench(monkeypatch, spoil, 26)
    assert bench.whole_trials() > 5 and bench.source.link().state == "live"
    assert all(news.trial for news in bench.deliveries[-5:])


def test_spikeglx_s_thresholds_follow_a_change_of_gain(monkeypatch):
    def louder(asked, answer, elapsed_s):
        header, _, data = answer.partition(b"\n")
        if 3 < elapsed_s < 3.5:  # the run is stopped, as it must be for that
            return b""
        if elapsed_s < 3 or not header.startswith(b"BINARY_DATA 4"):
            return answer
        return header + b"\n" + (4 * np.frombuffer(data[:-3], "<i2")).tobytes() + b"OK\n"

    assert SpikeGlxBench(monkeypatch, louder, 7).whole_trials() > 12


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("options", ["line=1&node=105", "codes=2-9&node=105", "line=1&codes=2-9&node=105"])
def test_open_ephys_takes_no_event_of_another_node_and_no_odd_one(bench, options, seed):
    rig, rng, number = bench(options), np.random.default_rng(seed), 0
    junk = [None, "105", 105.0, -1.5, float("nan"), [], {}, 10**400, True]

    def wire(messages):
        nonlocal number
        sample = json.loads(messages[-1][1])["content"]["sample_num"]
        node = junk[rng.integers(len(junk))] if rng.random() < 0.02 else int(rng.integers(100))
        event = {"type": "event", "content": {"type": 3, "source_node": node, "sample_num": sample}}
        payload = rng.bytes(TTL.size if rng.random() < 0.99 else rng.integers(20))
        for kind, header, *rest in [[EVENT, json.dumps(event).encode(), payload], *messages]:
            number += 1
            yield [kind, json.dumps(json.loads(header) | {"message_num": number}).encode(), *rest]

    for trial in range(30):
        rig.trial(trial, 0.5 + 0.6 * trial)
    rig.run(24, wire)
    assert len(rig.lost()) < 20


def test_open_ephys_s_http_api_may_answer_anything(gui, bench, monkeypatch):  # noqa: F811
    monkeypatch.setattr("isoresponse.acquisition.sources.open_ephys_http._ASK_S", 0.5)
    http, give_up = bench(f"http={gui.server_port}").source._http, time.monotonic() + 60
    for gui.answer in (b"", b"[]", b"null", b'{"mode": []}', b"[" * 10**5, b"\xff\xfe\0", b'{"mode": "RECORD"}'):
        asked = len(gui.asked)
        while len(gui.asked) < asked + 2:
            http.write('isoresponse id=1 stimulus=é\n"')
            assert time.monotonic() < give_up
            time.sleep(0.005)
        assert http.warning or b"RECORD" in gui.answer
    while http.warning:
        assert time.monotonic() < give_up
        time.sleep(0.005)


VALUES = [0, 1, 2, 7, -1, 2.0, 0.5, np.nan, np.inf, 1e300, "a", "b", "", " ", "-", "²", "٢", "\0", "9" * 5000, "1.0"]
VALUES += ["a", "a", 1, 2, 2]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("announced", [False, True])
@pytest.mark.parametrize(
    "spec", [LslSpec(), LslSpec(by="row", timing="start"), LslSpec(edge="a", timing="start")], ids=str
)
def test_odd_lsl_samples_never_raise_or_name_another_stimulus(monkeypatch, spec, announced, seed):
    """No stream is opened or sought."""
    clock, rng = SimpleNamespace(now_s=100.0), np.random.default_rng(seed)
    monkeypatch.setattr(lsl, "import_pylsl", lambda: SimpleNamespace(local_clock=lambda: clock.now_s))
    monkeypatch.setattr(lsl, "steady_time", lambda: clock.now_s)
    monkeypatch.setattr(lsl._Reader, "start", lambda reader: setattr(reader, "problem", ""))
    source, meant, trials = lsl.Lsl(spec, Stimuli(("a", "b"))), {}, []

    def chunk(count, width):
        samples = [[VALUES[place] for place in row] for row in rng.integers(len(VALUES), size=(count, width))]
        odd = rng.choice([0, np.nan, np.inf, -1e9], p=[0.97, 0.01, 0.01, 0.01])
        return lsl._Chunk(samples, clock.now_s - 0.02 * rng.random(count) + odd)

    for number in range(600):
        clock.now_s += 0.5
        source._spikes.chunks.append(chunk(rng.integers(1, 4), rng.integers(1, 3)))
        source._markers.chunks.append(marker := chunk(1, 1))
        stimulus = {"a": "a", "b": "b", 1: "a", 2: "b"}.get(marker.samples[0][0])
        if spec.edge:
            stimulus = str(rng.choice(["a", "b"])) if marker.samples[0][0] == "a" and announced else None
        meant[marker.times_s[0]] = stimulus
        if announced and stimulus:
            source.played(Play(TrialKey("r", number), stimulus, clock.now_s - 0.02))
        trials += [news.trial for news in source.poll() if isinstance(news, Delivery) and news.trial]
        assert source.link().detail
    assert len(trials) > 5 or (spec.edge and not announced)
    assert all(trial.stimulus == meant[trial.onset_s] for trial in trials)
    assert all(unit.isprintable() and len(unit) <= 210 for trial in trials[-1:] for unit in trial.units)
