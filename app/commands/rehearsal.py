"""A rig's script and its acquisition software, played by the simulated rig, so that a lab can try its set-up."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ...acquisition import InputError, Space, Stimuli, load_stimuli
from ...acquisition.exporting.details import check_free, new_folder, write_media
from ...acquisition.files.saving import write_csv
from ...acquisition.progress import Progress, no_progress
from ...acquisition.simulated import SimulatedRig
from ...acquisition.simulated.space_rig import SpaceRig
from ...acquisition.simulated.spikeglx import SpikeGlxSender
from ...acquisition.simulated.stream import RESPONSE_S, Stream
from ...acquisition.sources import LslSpec, OpenEphysSpec, Spec, SpikeGlxSpec
from ...acquisition.sources.senders import LslSender, OpenEphysSender
from ...assets.clients.isoresponse_rig import Finished, Rig

_PATIENCE_S = 20.0
_FAULT_EVERY = 10
_WIRE_FAULTS = ("no edge", "an extra edge", "spikes lost in transit", "acquisition restarts")
_RIG_FAULTS = ("the connection drops", "the trial is sent twice")


def save_stimuli(stimuli: Stimuli, folder: Path) -> None:
    """Write a stimulus table with its files, unless the folder holds these stimuli already. Nothing is overwritten."""
    import pandas as pd

    if _holds(folder, stimuli):
        return
    check_free(folder)
    with new_folder(folder) as draft:
        names = write_media(stimuli, draft / "stimuli", no_progress)
        write_csv(
            pd.DataFrame({"stimulus": stimuli.ids, "file": names, "group": stimuli.groups}), draft / "stimuli.csv"
        )


def _holds(folder: Path, stimuli: Stimuli) -> bool:
    try:
        return load_stimuli(folder).ids == stimuli.ids
    except InputError:
        return False


class Rehearsal:
    """Asks `rig` what to play, and answers over the wire of `spec`, or with None in the rig protocol itself."""

    def __init__(self, rig: Rig, spec: Spec | None, announce: bool, faults: bool, say: Callable[[str], None]) -> None:
        self._rig, self._spec, self._announce, self._say = rig, spec, announce, say
        self._faults = (_WIRE_FAULTS if spec else _RIG_FAULTS) if faults else ()
        space = rig.status().get("space")
        self._cells = SpaceRig.of(Space.from_data(space)) if space else SimulatedRig()
        self._spikeglx: tuple[SpikeGlxSender, Stream] | None = None

    def play(self, trials: int, interval_s: float, progress: Progress = no_progress) -> str:
        """Play so many trials, and say what became of them."""
        if self._spec and interval_s < RESPONSE_S + 0.04:
            raise InputError(f"The simulated responses would overlap. Give --interval {RESPONSE_S + 0.04:g} or more.")
        before = self._rig.status()
        if before.get("space") and before["trials"] and not before["simulated"]:
            raise InputError("That experiment has real trials, and simulated ones would spoil it. Serve a new file.")
        if bool(self._spec) != bool(before["link"]):
            raise InputError(
                f"isoresponse has {'no' if self._spec else 'a'} spike source. Give both the same --source."
            )
        with self._stream() as stream:
            if stream:
                self._connect(stream)
            for number in range(1, trials + 1):
                try:
                    stimulus = self._next()
                except Finished as reason:
                    self._say(str(reason))
                    trials = number - 1
                    break
                due_s = time.monotonic() + interval_s
                if fault := self._fault(number):
                    self._say(f"Trial {number}: {fault}.")
                if stream:
                    self._over_wire(stream, stimulus, fault)
                else:
                    self._over_protocol(stimulus, fault)
                progress(number / trials, f"Trial {number}: {stimulus}")
                time.sleep(max(0.0, due_s - time.monotonic()))
            if stream and (self._spikeglx or not self._announce):
                time.sleep(2)  # a saved run goes on so long, and what nobody announced is not counted as pending
            after = self._wait(lambda status: not status["pending"])
        stored, lost = (after[name] - before[name] for name in ("trials", "lost"))
        return f"Played {trials:,} simulated trials. isoresponse stored {stored:,} and reported {lost:,} lost."

    def save(self, folder: Path) -> Path:
        """Write what the simulated SpikeGLX has played as a run's folder, with a sorting of each probe."""
        if not (self._spikeglx and self._spikeglx[1].presented):
            raise InputError("No trial was played through the simulated SpikeGLX, so there is nothing to save.")
        sender, stream = self._spikeglx
        with new_folder(folder) as draft:
            return folder / sender.day(self._cells.stimuli, stream.presented).write(draft).name

    def _stream(self) -> Stream | nullcontext[None]:
        match self._spec:
            case OpenEphysSpec():
                return Stream(self._cells, OpenEphysSender(self._spec, self._cells.stimuli.ids, self._cells.units))
            case SpikeGlxSpec():
                sender = SpikeGlxSender(self._spec, self._cells.stimuli.ids)
                self._spikeglx = sender, (stream := Stream(self._cells, sender))
                return stream
            case LslSpec():
                return Stream(self._cells, LslSender(self._spec))
            case None:
                return nullcontext()

    def _connect(self, stream: Stream) -> None:
        status = self._wait(lambda status: status["link"] == "live" and stream.heard())
        if status["link"] != "live":
            raise InputError(f"isoresponse does not hear the rehearsal. It says: {status['link_detail']}")
        if not stream.heard():
            raise InputError(f"isoresponse is listening to another source: {status['link_detail']}.")
        time.sleep(1)  # for a baseline, and so that every cell has fired

    def _wait(self, ready: Callable[[dict[str, Any]], bool]) -> dict[str, Any]:
        give_up_s = time.monotonic() + _PATIENCE_S
        while not ready(status := self._rig.status()) and time.monotonic() < give_up_s:
            time.sleep(0.1)
        return status

    def _next(self) -> str:
        stimulus = self._rig.next()
        if isinstance(self._cells, SpaceRig):
            self._cells.learn(stimulus, self._rig.parameters)
        if stimulus not in self._cells.stimuli.positions:
            raise InputError(
                f"isoresponse asks for {stimulus!r}, which the simulated rig does not have. "
                "Serve the folder that `isoresponse rehearse --write-stimuli DIR` writes, with a new experiment file."
            )
        return stimulus

    def _fault(self, number: int) -> str:
        if not self._faults or number % _FAULT_EVERY:
            return ""
        return self._faults[(number // _FAULT_EVERY - 1) % len(self._faults)]

    def _over_wire(self, stream: Stream, stimulus: str, fault: str) -> None:
        coded = bool(self._spec and self._spec.coded)
        edges = {"no edge": 0, "an extra edge": 2}.get(fault, 1)
        stream.present(stimulus, coded, edges, lose=fault == "spikes lost in transit")
        if self._announce:
            self._rig.played(stimulus)
        if fault == "acquisition restarts":
            time.sleep(0.05)
            stream.restart()

    def _over_protocol(self, stimulus: str, fault: str) -> None:
        trial = self._cells.trial(stimulus)
        found = trial.between(*self._cells.span_s)
        spikes = {unit: found.times_s[found.unit == position].round(6) for position, unit in enumerate(trial.units)}
        if fault == "the connection drops":
            self._rig.close()
        self._rig.trial(stimulus, spikes, observed=trial.observed_s)
        if fault == "the trial is sent twice":
            self._rig.trial(stimulus, spikes, observed=trial.observed_s, id=self._rig.last_id)
