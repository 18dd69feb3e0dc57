"""The worker that runs one function on a copy of the experiment."""

import contextlib
from pkgutil import resolve_name
from queue import SimpleQueue
from typing import Any

from ....acquisition.progress import Cancelled, Progress, no_progress, part
from ....analysis import Experiment
from ...faults import explain
from .. import messages as m
from ..ipc.channel import Channel
from ..throttling import throttled
from .inbox import Inbox
from .replica import Replica


def outcome_of(job: m.RunJob, experiment: Experiment, progress: Progress = no_progress) -> m.JobDone | m.JobFailed:
    try:
        function = resolve_name(job.function) if isinstance(job.function, str) else job.function
        return m.JobDone(job.id, function(experiment, *job.arguments, progress=progress, **job.keywords))
    except Exception as error:
        return m.JobFailed(job.id, *explain(error))


def main(channel: Channel, queue: SimpleQueue[Any]) -> None:
    """The window cancels by hanging up, which the function meets as an exception from its `progress`."""
    inbox = Inbox(queue)
    while not inbox.jobs:
        inbox.take(None)
    job, status = inbox.jobs[0], inbox.wait_for(m.Status)
    show = throttled(lambda share, text: channel.send(m.JobProgress(job.id, share, text), latest=True))

    def progress(share: float, text: str) -> None:
        if channel.closed:
            raise Cancelled
        show(share, text)

    try:
        with contextlib.closing(Replica(inbox.wait_for(m.JournalLocation))) as replica:
            experiment = replica.follow(status, part(progress, 0, 0.05))
            replica.read_log(status)
            experiment.log = tuple(replica.log)
        channel.send(outcome_of(job, experiment, part(progress, 0.05, 1)))
    except Exception as error:
        channel.send(m.JobFailed(job.id, *explain(error)))
