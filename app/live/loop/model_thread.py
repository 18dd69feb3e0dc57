"""The loop's `Experiment`, on a thread of its own, so that a slow fit delays no acknowledgement and no deadline."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from ....acquisition import Trial
from ....analysis import Experiment, Suggestion
from .. import steering
from ..messages import GuidanceState

T = TypeVar("T")


class ModelThread:
    """Runs work on the experiment in the order given. Other threads may read its stimuli and settings, and `check`."""

    def __init__(self, experiment: Experiment, report: Callable[[Exception], None]) -> None:
        self.experiment = experiment
        self._report = report
        self._thread = ThreadPoolExecutor(1, "model")
        self._fitter: ThreadPoolExecutor | None = None
        self._lock = threading.Lock()
        self._changed: Future[Any] = self._thread.submit(lambda: None)
        self._asked: tuple[tuple[GuidanceState, int], Future[list[Suggestion]]] | None = None

    def fit_aside(self) -> None:
        """From now on no suggestion waits for a fit. They then depend on timing too, which suits only a real rig."""
        self._fitter = self.experiment.guide.executor = ThreadPoolExecutor(1, "fits")

    def ask(self, question: Callable[[Experiment], T]) -> T:
        """Wait for the answer to something that changes nothing."""
        return self.later(question).result()

    def later(self, question: Callable[[Experiment], T]) -> Future[T]:
        return self._thread.submit(lambda: question(self.experiment))

    def add(self, trial: Trial) -> None:
        self.change(lambda experiment: experiment.add(trial))

    def add_points(self, points: Mapping[str, Mapping[str, Any] | None]) -> None:
        """Unlike any other change it leaves the last answer standing, so a rig that asks again gets the same."""
        self._thread.submit(self._attempt, lambda experiment: experiment.add_points(points))

    def change(self, action: Callable[[Experiment], Any]) -> None:
        """Queue a change. If it fails it is reported, and the model carries on without it."""
        with self._lock:
            self._asked = None
            self._changed = self._thread.submit(self._attempt, action)

    def apply(self, action: Callable[[Experiment], Any]) -> None:
        """Make a change and wait for it. If it fails, that is raised."""
        with self._lock:
            self._asked = None
            done = self._thread.submit(lambda: action(self.experiment))
        done.result()

    def exchange(self, experiment: Experiment) -> None:
        experiment.guide.executor = self._fitter
        self.change(lambda old: experiment.tests.restore(old.tests.plans))  # one may have begun during a refit
        self.change(lambda _: setattr(self, "experiment", experiment))
        self.settle()

    def settle(self, timeout_s: float | None = None) -> None:
        """Wait for the changes queued so far."""
        if not self._changed.done():
            wait([self._changed], timeout_s)

    def suggestions(self, guidance: GuidanceState, count: int = 1) -> Future[list[Suggestion]]:
        """The next suggestions, which are worked out once however often they are asked for."""
        with self._lock:
            if not self._asked or self._asked[0] != (guidance, count) or self._asked[1].cancelled():
                answer = self._thread.submit(lambda: steering.suggest(self.experiment, guidance, count))
                self._asked = (guidance, count), answer
            return self._asked[1]

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        if self._fitter:
            self._fitter.shutdown(cancel_futures=True)

    def _attempt(self, action: Callable[[Experiment], Any]) -> None:
        try:
            action(self.experiment)
        except Exception as error:
            self._report(error)
