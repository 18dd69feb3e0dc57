"""The worker that makes new stimuli, on its own copy of the experiment."""

import contextlib
from queue import SimpleQueue
from typing import Any

from ....analysis.synthesis.making import TooEarly
from ...faults import explain
from .. import messages as m
from ..ipc.channel import Channel
from .inbox import Inbox
from .replica import Replica


def main(channel: Channel, queue: SimpleQueue[Any]) -> None:
    """Answers each `Batch` with the new stimuli, or with a `Notice`: an "info" if it is only too early."""
    inbox = Inbox(queue)
    with contextlib.closing(Replica(inbox.wait_for(m.JournalLocation))) as replica:
        while True:
            batch: m.Batch = inbox.wait_for(m.Batch)
            del inbox.latest[m.Batch]
            order, banned, watch = batch.order, batch.status.guidance.banned, inbox.watching()
            assert order.goal and order.folder
            try:
                experiment = replica.follow(batch.status, watch)
                banned = banned.intersection(experiment.stimuli.ids)
                asked = order.goal, order.units, order.count, order.folder, order.reference
                channel.send(experiment.maker.make(experiment.model, *asked, banned, watch))
            except Exception as error:
                text, details = explain(error)
                channel.send(m.Notice(text, "info" if isinstance(error, TooEarly) else "error", details))
