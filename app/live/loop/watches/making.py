"""Having new stimuli made in the background, once or again and again."""

import threading
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from .....acquisition import InputError, Stimuli
from .....acquisition.errors import some
from .....analysis.synthesis.making import GOALS, check_request
from ... import messages as m
from ...ipc.channel import CLOSED
from ...ipc.process import ChildProcess, start_worker
from ..revising import Reviser
from ..run import Run

OPENING_TRIALS = 60
"""Before so many trials, stimuli are made only if they are asked for once."""


class Making:
    """Keeps the order in force, and gives the worker one batch at a time. Only the loop's own thread calls it."""

    def __init__(self, run: Run, reviser: Reviser, resumed: bool) -> None:
        self._run, self._reviser = run, reviser
        self.order: m.MakeStimuli | None = None
        self.state = ""
        """What it is doing or waiting for, in words."""
        if resumed and (stored := run.journal.state("making")):
            units, folder = stored["units"] and tuple(stored["units"]), stored["folder"] and Path(stored["folder"])
            self.order = m.MakeStimuli(**stored | {"units": units, "folder": folder})
        self._worker: ChildProcess | None = None
        self._answers: SimpleQueue[Any] = SimpleQueue()
        self._batch: m.Batch | None = None
        self._due_trials = 0

    def set(self, order: m.MakeStimuli | None) -> None:
        """Put an order in force, or with None stop. A batch under way is given up. An order that repeats is stored."""
        run, text = self._run, "Stop making new stimuli."
        if order:
            check_request(run.stimuli, order.goal or "drive", order.count, order.reference)
            run.check_units(order.units)
            if order.every is not None and order.every < 1:
                raise InputError(f"New stimuli cannot be made every {order.every} trials. Give 1 or more.")
            aim = f" to {order.goal} {some(order.units or ['all cells'])}" if order.goal == "drive" else ""
            aim = f" that match {order.reference}" if order.reference else aim
            text = f"Make {order.count} new stimuli{aim}" + (f", every {order.every} trials." if order.every else ".")
        lasting = order and order.every and asdict(order) | {"folder": order.folder and str(order.folder.absolute())}
        run.journal.save({"making": lasting or None}, log=("guidance", text))
        self.close()
        self.order, self.state, self._due_trials = order, "", 0

    def follow(self, origin: m.JournalLocation, status: Callable[[], m.Status]) -> None:
        if self._batch and not self._answers.empty():
            self._take(self._batch, self._answers.get())
        if not (order := self.order) or self._batch or self._reviser.busy:
            return
        run = self._run
        if order.goal is None:
            asked = run.asked or run.guidance
            reference = asked.reference if asked.goal == "iso" else None
            order = replace(order, goal=asked.goal, units=asked.units, reference=reference)
        due = max(self._due_trials, OPENING_TRIALS if order.every else 0)
        if order.goal not in GOALS:
            self.state = "Waiting for the goal to be drive or iso."
        elif order.every and run.guidance.unreviewed & run.stimuli.positions.keys():
            self.state = "Waiting for the held ones to be allowed or banned."
        elif run.trials < due:
            self.state = f"More will be made after trial {due}."
        else:
            folder = order.folder or origin.journal.with_name(f"{origin.journal.stem}-stimuli")
            if not self._worker:
                self._worker = start_worker("making", self._answers.put, "low", origin)
            self._batch, self.state = m.Batch(replace(order, folder=folder), status()), "Making new stimuli…"
            self._worker.channel.send(self._batch)

    def close(self) -> None:
        if self._worker:
            self._worker.release()  # it removes the files of an unfinished batch, and ends
            threading.Thread(target=self._worker.process.wait, daemon=True).start()
        self._worker, self._batch, self._answers = None, None, SimpleQueue()

    def _take(self, batch: m.Batch, answer: Any) -> None:
        self._batch, self.state, every = None, "", batch.order.every
        self._due_trials = batch.status.trials + (every or 0)
        if isinstance(answer, Stimuli):
            self._reviser.submit(m.AddStimuli(answer, batch.order.hold))
        elif answer is CLOSED:
            words = self._worker.last_words() if self._worker else ""
            self._run.notices.tell(
                m.Notice("The worker that makes stimuli has ended. No trial is affected.", details=words)
            )
            every = None
        elif not (every and answer.level == "info"):
            self._run.notices.tell(replace(answer, text=f"No stimuli were made. {answer.text}"))
            every = None
        if not every:
            self.order = None
            self.close()
