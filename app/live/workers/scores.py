"""The worker that cross-validates every cell, in whatever processor time is left over."""

import contextlib
import os
import sys
import time
from queue import SimpleQueue
from typing import Any

from ....acquisition.progress import Cancelled
from ....analysis import assess
from ....analysis.snapshot import CellScores
from ....analysis.tuning.summary import CellTuning, Describer
from .. import messages as m
from ..ipc.channel import Channel
from ..throttling import Notices, throttled
from .inbox import Inbox
from .replica import Replica

LEAST_REST_S = 1.0


def main(channel: Channel, queue: SimpleQueue[Any]) -> None:
    inbox, notices, scored = Inbox(queue), Notices(channel.send), None
    described: dict[str, CellTuning] = {}
    if sys.platform == "linux" and inbox.wait_for(m.Status).mode == "rig":
        with contextlib.suppress(OSError):  # however nice it is, a process otherwise finishes its slice first
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    with contextlib.closing(Replica(inbox.wait_for(m.JournalLocation))) as replica:
        while True:
            status: m.Status = inbox.wait_for(m.Status)
            if (status.trials, status.basis) == scored or not status.trials:
                inbox.take(None)
                continue
            start = time.process_time()
            try:
                if first := scored is None or scored[1] != status.basis:
                    described.clear()
                _score(channel, inbox, replica, status, described, first, not scored or status.trials > 1.5 * scored[0])
            except Cancelled:
                continue
            except Exception as error:
                notices.report(error, "The cells could not be scored. ")
            channel.send(m.Scoring(1.0, ""), latest=True)
            scored = status.trials, status.basis
            until = time.monotonic() + max(LEAST_REST_S, time.process_time() - start)
            while (left_s := until - time.monotonic()) > 0 and not _outdated(inbox, status):
                inbox.take(left_s)


def _score(
    channel: Channel,
    inbox: Inbox,
    replica: Replica,
    status: m.Status,
    described: dict[str, CellTuning],
    first: bool,
    outgrown: bool,
) -> None:
    """The `first` time there are no older scores to show, so the cells are sent as they are ready.

    If the older ones are `outgrown`, the quick pass replaces them. The best cells are `described` first.
    """
    watch = inbox.watching(lambda: inbox.latest[m.Status].basis != status.basis)
    show = throttled(lambda share, text: channel.send(m.Scoring(share, text), latest=True), 0.25)

    def progress(share: float, text: str) -> None:
        watch(share, text)
        show(share, text)

    def send(cells: list[CellScores], provisional: bool = True) -> None:
        watch(1.0, "")
        whole = len(cells) >= len(experiment.data.unit_positions())
        if whole or first:
            channel.send(m.Scores(tuple(cells), status.trials, provisional), latest=True)
        best_first = sorted(cells, key=lambda cell: (not cell.tuned, -(cell.response_r or 0)))
        for count in sorted({min(count, len(cells)) for count in (12, 48, len(cells))}) if whole else ():
            described.update((cell.unit, cell) for cell in describer.of(best_first[:count], watch))
            channel.send(m.Tunings(dict(described), status.trials), latest=True)

    experiment = replica.follow(status, watch)
    describer = Describer(experiment)
    send(assess(experiment, progress=progress, ready=send if first or outgrown else None, tuning=False), False)


def _outdated(inbox: Inbox, status: m.Status) -> bool:
    """Whether the user has changed the model since `status`, or the trials have grown by half."""
    latest: m.Status = inbox.latest[m.Status]
    return latest.basis != status.basis or latest.trials > 1.5 * status.trials + 10
