"""What a panel asks the worker for, beyond a snapshot."""

from functools import partial
from typing import Any

from ...live import messages as m
from ...ui import Job, Panel


class Answer:
    """The latest result of a brief job, named as "module:function". Asking for it keeps it up to date.

    One job runs at a time, and another only once the data or the question have changed, which keeps the worker's pace.
    """

    def __init__(self, panel: Panel, function: str) -> None:
        self._panel, self._function = panel, function
        self._asked = self._answered = self._result = None
        self._job: Job | None = None

    def get(self, subject: object, *arguments: Any, question: object = None, data: object = None) -> Any:
        """None until there is a result for this `subject`. One for an earlier `question` or earlier `data` will do.

        By default the data change with each new fit of the selected cells.
        """
        session, shown = self._panel.session, self._panel.session.get(m.Shown)
        subject, data = (session.loop_started, subject), data or (shown and shown.snapshot and shown.snapshot.revision)
        wanted = subject, question, data, session.need(m.Status).basis
        if data and wanted != self._asked and not (self._job and self._job.active):
            self._asked, done = wanted, partial(self._take, subject)
            self._job = session.compute("Fitting", self._function, *arguments, done=done, brief=True)
        return self._result if self._answered == subject else None

    def _take(self, subject: Any, result: Any) -> None:
        self._answered, self._result = subject, result
        self._panel.redraw()
