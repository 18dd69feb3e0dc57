"""The check before the animal: a few trials from the rig's own script, in a file that is thrown away."""

import shutil
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

import numpy as np

from ...acquisition import InputError, Trial
from ...acquisition.errors import some
from ...acquisition.journal import JournalReader
from ...acquisition.progress import Progress, no_progress
from ...acquisition.sources import RIG, TtlSpec, check_spec
from ...acquisition.sources.base import Link, Wiring
from ...acquisition.sources.codes import code_book, word_of
from ...analysis import Budget
from . import messages as m
from .loop.engine import LiveLoop
from .loop.startup import open_loop

TRIALS = 20
WAIT_S = 120.0
"""For the script's first trial."""
_QUIET_S = 15.0
_MOST_JITTER_S = 0.04
_LEAST_TRIALS_OF_ROOM = 20_000
_LEAST_BYTES = 10**9
_BYTES_PER_TRIAL, _BYTES_PER_SPIKE = 2000, 12
_RESPONSE_ENDS_S = (0.005, 0.02, 0.05, 0.1, 0.2, 0.5)
_CHANCE = 0.001


class Finding(NamedTuple):
    """The state of one part of the chain."""

    part: str
    state: Literal["ok", "warning", "failed"]
    text: str


def check_rig(
    start: m.StartRig, trials: int = TRIALS, wait_s: float = WAIT_S, progress: Progress = no_progress
) -> list[Finding]:
    """Serve so many trials as `start` would, and judge each part of the chain. `start.file` is not touched."""
    if not start.stimuli:
        raise InputError("The check needs the stimuli that the rig plays. Give their table or folder.")
    if not (folder := start.file.absolute().parent).is_dir():
        raise InputError(f"The folder {folder} does not exist. Make it, or choose another experiment file.")
    spec = check_spec(start.source or RIG)
    with TemporaryDirectory(prefix="rig-check-", dir=folder, ignore_cleanup_errors=True) as scratch:
        file = Path(scratch) / "check.isor"
        with open_loop(replace(start, file=file, budget=Budget(trials)), lambda update: None) as loop:
            ids, source = loop.run.stimuli.ids, loop.feed.source
            words = _words(spec, ids) if isinstance(spec, TtlSpec) else {}
            if pins := _using_every_line(words):
                loop.handle(m.Pin(pins))
            link = _serve(loop, trials, wait_s, progress)
        with JournalReader(file) as reader:
            stored, log = reader.trials(0, loop.run.trials), reader.log(0)
    wiring, plays = source.wiring() if source else Wiring(), loop.run.trials + loop.run.lost
    findings = [_link(link)] if link else []
    if not plays:
        text = f"No trial came within {wait_s:g} s. Start the rig's script, with this computer's address and port."
        return [*findings, Finding("Script", "failed", text), _disk(folder, stored)]
    if isinstance(spec, TtlSpec):
        played = {entry.stimulus for entry in log if entry.kind in ("played", "lost")}
        findings += _lines(spec, wiring, words, played | {trial.stimulus for trial in stored})
    if source:
        findings += _edges(wiring, plays)
    problems = Counter(entry.text for entry in log if entry.kind == "lost")
    why = problems.most_common(1)[0][0] if problems else loop.run.last_problem
    text = f"{len(stored)} of {plays} were stored. {why}".strip()
    findings.append(Finding("Trials", "ok" if len(stored) == plays else "failed", text))
    return [*findings, *_response(stored), _disk(folder, stored)]


def _serve(loop: LiveLoop, trials: int, wait_s: float, progress: Progress) -> Link | None:
    """Run the loop until the script is done. Returns the link as it was at the last play."""
    inbox: SimpleQueue[Any] = SimpleQueue()
    (thread := threading.Thread(target=loop.serve, args=(inbox,), name="rig-check")).start()
    link, seen, give_up_s, ending = None, 0, time.monotonic() + wait_s, False
    try:
        while time.monotonic() < give_up_s:
            status = loop.status()
            plays = status.trials + status.lost + len(status.guidance.pending)
            if plays > seen:
                give_up_s = time.monotonic() + _QUIET_S
            if plays > seen or not plays:
                link, seen = status.link, plays
            if plays >= trials and not ending:  # lost plays do not count towards the budget of trials
                inbox.put(m.SetBudget(Budget(trials, minutes=1e-6)))
                ending = True
            if ending and not status.clients:
                break
            host, port = status.address or ("", 0)
            text = f"{plays} of {trials} trials" if plays else f"Start the rig's script. Listening on {host}:{port}"
            progress(min(plays / trials, 0.99), text)
            time.sleep(0.05)
    finally:
        inbox.put(m.Stop())
        thread.join()
    return link


def _words(spec: TtlSpec, ids: Sequence[str]) -> dict[str, int]:
    """The code lines that each stimulus raises, as bits."""
    book = code_book(ids, spec.by, spec.codes) if spec.codes else {}
    return {stimulus: word_of(None, spec.lines, code) for code, stimulus in book.items()}


def _using_every_line(words: dict[str, int]) -> tuple[str, ...]:
    """Stimuli that raise each code line, alone where one does, so that swapped wires show too."""
    chosen, raised = [], 0
    for stimulus, word in sorted(words.items(), key=lambda item: item[1].bit_count()):
        if word & ~raised:
            chosen.append(stimulus)
            raised |= word
    return tuple(chosen)


def _link(link: Link) -> Finding:
    state = "failed" if link.state != "live" else "warning" if link.warning else "ok"
    return Finding("Link", state, link.warning or link.detail)


def _lines(spec: TtlSpec, wiring: Wiring, words: dict[str, int], played: set[str]) -> Iterator[Finding]:
    pulses = {wire: count for wire, count in sorted(wiring.pulses.items()) if count}
    rose = {line for device, line in pulses if spec.takes(device)}
    seen = "Pulses: " + (", ".join(f"{count} on {spec.line_name(*wire)}" for wire, count in pulses.items()) or "none")
    if spec.trigger and spec.trigger not in rose:
        yield Finding("Lines", "failed", f"The trigger, {spec.line_name(None, spec.trigger)}, never rose. {seen}.")
    else:
        yield Finding("Lines", "ok" if rose else "failed", f"{seen}.")
    if spec.lines:
        tried, used = (reduce(or_, (words.get(name, 0) for name in names), 0) for names in (played, words))
        silent = [line for line in spec.lines if used >> line - 1 & 1 and line not in rose]
        dead = [spec.line_name(None, line) for line in silent if tried >> line - 1 & 1]
        if dead:
            yield Finding("Codes", "failed", f"These should have risen, and never did: {', '.join(dead)}.")
        elif silent:
            untried = ", ".join(spec.line_name(None, line) for line in silent)
            yield Finding("Codes", "warning", f"No stimulus that was played uses {untried}. Play what `next` gives.")
        else:
            yield Finding("Codes", "ok", f"Each of the {used.bit_count()} code lines in use rose.")


def _edges(wiring: Wiring, plays: int) -> Iterator[Finding]:
    yield Finding("Edges", "ok" if wiring.onsets == plays else "failed", f"{wiring.onsets} onsets for {plays} plays.")
    if len(wiring.delays_s) > 1:
        delay_s = float(np.median(wiring.delays_s))
        jitter_s = float(np.abs(np.subtract(wiring.delays_s, delay_s)).max())
        text = f"The edge is seen {abs(delay_s) * 1000:.0f} ms {'before' if delay_s < 0 else 'after'} `played`, "
        text += f"give or take {jitter_s * 1000:.0f} ms."
        if jitter_s > _MOST_JITTER_S:
            yield Finding("Delay", "warning", f"{text} Stray edges could be mistaken. Send it just before the onset.")
        else:
            yield Finding("Delay", "ok", text)


def _response(trials: Sequence[Trial]) -> Iterator[Finding]:
    """Whether any unit's spikes fall after onset more often than time alone would have it."""
    from scipy.stats import binom

    spans = [trial.observed_s for trial in trials if trial.spikes is not None and trial.observed_s]
    before_s, after_s = -max((span[0] for span in spans), default=0), min((span[1] for span in spans), default=0)
    ends_s = [end_s for end_s in _RESPONSE_ENDS_S if end_s < after_s] + [after_s]
    if min(before_s, after_s) <= 0:
        yield Finding("Response", "warning", "Not tested. That needs spikes from before and after each onset.")
        return
    units = max((trial.units for trial in trials), key=len)

    def counts(start_s: float, stop_s: float) -> np.ndarray:
        found = [trial.between(start_s, stop_s).unit for trial in trials if trial.spikes is not None]
        return np.bincount(np.concatenate(found), minlength=len(units))

    baseline, evoked = counts(-before_s, 0), np.array([counts(0, end_s) for end_s in ends_s])
    shares = np.array([[end_s / (end_s + before_s)] for end_s in ends_s])
    chance = binom.sf(evoked - 1, evoked + baseline, shares) * evoked.size
    if found := [units[unit] for unit in chance.min(0).argsort() if chance[:, unit].min() < _CHANCE]:
        within_s = ends_s[int((chance.min(1) < _CHANCE).argmax())]
        yield Finding(
            "Response", "ok", f"Firing rises after onset in {some(found, 3)}, first within {within_s * 1000:g} ms."
        )
    else:
        text = "No unit fires more after onset. Without an animal, feed the stimulus or a photodiode to a channel."
        yield Finding("Response", "warning", text)


def _disk(folder: Path, trials: Sequence[Trial]) -> Finding:
    spikes = [len(trial.between(*(trial.observed_s or (0, 0))).unit) for trial in trials if trial.spikes is not None]
    free, each = shutil.disk_usage(folder).free, _BYTES_PER_TRIAL + _BYTES_PER_SPIKE * max(spikes, default=0)
    needed, text = max(_LEAST_TRIALS_OF_ROOM * each, _LEAST_BYTES), f"{free / 1e9:,.1f} GB are free in {folder}."
    if free < needed:
        return Finding("Disk", "failed", f"{text} A long run may need {needed / 1e9:.1f} GB.")
    return Finding("Disk", "ok", text)
