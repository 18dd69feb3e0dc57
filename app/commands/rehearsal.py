"""A rig's script and its acquisition software, played by the simulated rig, so that a lab can try its set-up."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ...acquisition import InputError, Space, Stimuli, load_stimuli
from ...acquisition.exporting.details import check_free, new_folder, write_media
from ...acquisition.files.saving import write_csv
from ...acquisition.progress import Progress, no_progress
from ...acquisition.ready_made import BUILT_IN, renderer_name
from ...acquisition.simulated import SimulatedRig
from ...acquisition.simulated.cells import REHEARSED
from ...acquisition.simulated.day import sorted_unit
from ...acquisition.simulated.senders import LslSender, OpenEphysSender
from ...acquisition.simulated.space_rig import SpaceRig
from ...acquisition.simulated.spikeglx import SpikeGlxSender
from ...acquisition.simulated.stream import RESPONSE_S, Stream, under_laser
from ...acquisition.sounds import Sound, read_sound
from ...acquisition.sources import LslSpec, OpenEphysSpec, Spec, SpikeGlxSpec
from ...assets.clients.isoresponse_rig import Finished, Rig

_PATIENCE_S = 20.0
_FAULT_EVERY = 10
_WIRE_FAULTS = ("no edge", "an extra edge", "spikes lost in transit", "acquisition restarts")
_RIG_FAULTS = ("the connection drops", "the trial is sent twice")
_HEARD = ("tone", "noise")
"""The ready-made spaces that the chirps' cells listen to. Any other space gets cells that are tuned to its values."""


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

    def __init__(
        self, rig: Rig, spec: Spec | None, say: Callable[[str], None], *, announce: bool, faults: bool, laser: bool
    ) -> None:
        self._rig, self._spec, self._announce, self._say, self._laser = rig, spec, announce, say, laser
        self._faults = (_WIRE_FAULTS if spec else _RIG_FAULTS) if faults else ()
        status = rig.status()
        self._space = space = Space.from_data(status["space"]) if status["space"] else None
        self._cells = SpaceRig.of(space) if space and renderer_name(space) not in _HEARD else SimulatedRig()
        self._rng = np.random.default_rng(status["trials"])
        self._spikeglx: tuple[SpikeGlxSender, Stream] | None = None

    def truth(self) -> str:
        """What each cell is really tuned to, and what the laser does to it."""
        lines = ["The simulated cells:"]
        for cell, (name, kind) in enumerate(self._cells.kinds.items()):
            name = sorted_unit(cell) if isinstance(self._spec, SpikeGlxSpec) else name
            lines.append(f"  {name}: {kind}" + "; the laser halves its firing" * (self._laser and cell % 2 == 0))
        return "\n".join(lines)

    def play(self, trials: int, interval_s: float, progress: Progress = no_progress) -> str:
        """Play so many trials, and say what became of them."""
        if self._spec and interval_s < RESPONSE_S + 0.04:
            raise InputError(f"The simulated responses would overlap. Give --interval {RESPONSE_S + 0.04:g} or more.")
        before = self._rig.status()
        if before["trials"] and not before["simulated"]:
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
                conditions = {"laser": "on" if self._rng.random() < 0.5 else "off"} if self._laser else {}
                if stream:
                    self._over_wire(stream, stimulus, conditions, fault)
                else:
                    self._over_protocol(stimulus, conditions, fault)
                if number == 1:
                    self._rig.note(REHEARSED)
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
        if stimulus in self._cells.stimuli.positions:
            return stimulus
        if isinstance(self._cells, SpaceRig):
            self._cells.learn(stimulus, self._rig.parameters)
        elif self._space:
            self._cells.learn({stimulus: self._rendered(self._space)})
        elif self._rig.made and self._rig.status()["simulated"]:
            with TemporaryDirectory() as folder:
                self._cells.learn({stimulus: read_sound(self._rig.fetch(stimulus, folder))})
        else:
            raise InputError(
                f"isoresponse asks for {stimulus!r}, which the simulated rig does not have. "
                "Serve the folder that `isoresponse rehearse --write-stimuli DIR` writes, with a new experiment file."
            )
        return stimulus

    def _rendered(self, space: Space) -> Sound:
        """The sound that `next` has named. It is made again here, since its file may lie on another computer."""
        sound = BUILT_IN[str(renderer_name(space))].stimulus(space, self._rig.parameters)
        assert isinstance(sound, Sound)
        return sound

    def _fault(self, number: int) -> str:
        if not self._faults or number % _FAULT_EVERY:
            return ""
        return self._faults[(number // _FAULT_EVERY - 1) % len(self._faults)]

    def _over_wire(self, stream: Stream, stimulus: str, conditions: dict[str, str], fault: str) -> None:
        coded = bool(self._spec and self._spec.coded)
        edges = {"no edge": 0, "an extra edge": 2}.get(fault, 1)
        stream.present(stimulus, coded, edges, fault == "spikes lost in transit", conditions.get("laser") == "on")
        if self._announce:
            self._rig.played(stimulus, conditions=conditions or None)
        if fault == "acquisition restarts":
            time.sleep(0.05)
            stream.restart()

    def _over_protocol(self, stimulus: str, conditions: dict[str, str], fault: str) -> None:
        trial = self._cells.trial(stimulus)
        found = trial.between(*self._cells.span_s)
        found = under_laser(found, self._rng) if conditions.get("laser") == "on" else found
        spikes = {unit: found.times_s[found.unit == position].round(6) for position, unit in enumerate(trial.units)}
        if fault == "the connection drops":
            self._rig.close()
        send = partial(self._rig.trial, stimulus, spikes, observed=trial.observed_s, conditions=conditions or None)
        send()
        if fault == "the trial is sent twice":
            send(id=self._rig.last_id)
