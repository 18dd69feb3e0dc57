"""The base of a plugin's panel, which is its way to the experiment, and how the window opens one."""

from __future__ import annotations

import pickle
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtWidgets import QMessageBox

from ...acquisition.errors import InputError
from ..live.messages import AddFeatures, AddStimuli, Catalogue, Scores, Shown, Status
from ..ui import Empty, Job, Panel, Session, tell
from .manifest import Plugin, PluginError, broken
from .sections import ReportSection

if TYPE_CHECKING:
    import numpy as np

    from ...acquisition import Stimuli

__all__ = ["Catalogue", "PluginPanel", "Scores", "Shown", "Status", "load_panel", "report_sections"]


class PluginPanel(Panel):
    """A `Panel` that can add to the experiment. Its id, title and help line come from the manifest.

    It opens with or without an experiment. List `Catalogue`, `Status`, `Shown` or `Scores` in `watches` to be redrawn
    when stimuli, trials, the selected cell's fit or the scores change. `run` works in a thread, and `compute` in a
    process with a copy of the whole `Experiment`.
    """

    id = title = "Plugin"
    help = ""
    unsaved = ""
    """Work that would be lost, such as "the trained filters". While it is set, the window asks before quitting."""
    _relayed = pyqtSignal(object)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._relayed.connect(self._call)

    @property
    def stimuli(self) -> Stimuli | None:
        """The open experiment's stimuli, if one is open."""
        catalogue = self.session.get(Catalogue)
        return catalogue.stimuli if catalogue else None

    def run_showing(
        self,
        title: str,
        function: Callable[..., Any],
        *args: Any,
        show: Callable[[Any], object],
        done: Callable[[Any], object] | None = None,
        **keywords: Any,
    ) -> Job:
        """As `run`, for a function with a `show` parameter, through which it hands over results as it goes.

        Parameters
        ----------
        title, function, *args, done, **keywords
            As for `run_job`.
        show : callable
            Is given each result in the window's thread, until the job ends or is cancelled.

        Returns
        -------
        Job
            To follow or cancel the work.
        """

        def relay(value: object) -> None:
            self._relayed.emit(lambda: job.active and show(value))

        job = self.run(title, function, *args, show=relay, done=done, **keywords)
        return job

    def may_discard(self) -> bool:
        """Ask before `unsaved` work is replaced. True if there is none, or the user lets it go."""
        if not self.unsaved:
            return True
        buttons = QMessageBox.StandardButton
        box = QMessageBox(QMessageBox.Icon.NoIcon, "isoresponse", f"You have not saved {self.unsaved}.", parent=self)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setStandardButtons(buttons.Discard | buttons.Cancel)
        box.setDefaultButton(buttons.Cancel)
        return box.exec() == buttons.Discard

    def add_stimuli(self, stimuli: Stimuli) -> None:
        """Append candidates to the experiment.

        Parameters
        ----------
        stimuli : Stimuli
            Of the kind that it has, and with new ids.
        """
        self._open_stimuli("add stimuli to").extended(stimuli)
        self.session.send(AddStimuli(stimuli))

    def add_features(self, name: str, arrays: Sequence[np.ndarray] | np.ndarray) -> None:
        """Add or replace a feature set.

        Parameters
        ----------
        name : str
        arrays : sequence of ndarray
            For each of `stimuli`, shape (feature,), or (frame, channel) with a frame every 5 ms.
        """
        checked = self._open_stimuli("add features to").with_features(name, arrays)
        self.session.send(AddFeatures(name, checked.features[name]))

    def add_to_report(self, section: ReportSection) -> None:
        """Put a section into the open experiment's reports, in place of this panel's last one of that title."""
        self._open_stimuli("report on")
        pickle.dumps(section)  # one that cannot reach the writing process must fail now, and not spoil the report
        before = self.session.get(_Sections) or _Sections({})
        self.session.publish(_Sections({**before.by_key, (type(self), section.title): section}))
        tell(f"The report will have the section “{section.title}”.")

    def _open_stimuli(self, purpose: str) -> Stimuli:
        if (stimuli := self.stimuli) is None:
            raise InputError(f"There is no experiment to {purpose}. Open one first.")
        return stimuli

    def _call(self, function: Callable[[], object]) -> None:
        function()


def load_panel(plugin: Plugin, session: Session) -> Panel:
    """Import a plugin and build its panel. If that fails, tell the user, and return a panel that says why."""
    try:
        kind = plugin.load(plugin.panel)
        if not (isinstance(kind, type) and issubclass(kind, PluginPanel)):
            raise InputError(f"{plugin.panel} is not a PluginPanel")
        panel = kind(session)
    except (Exception, SystemExit) as error:
        problem = str(error) if isinstance(error, PluginError) else broken(plugin.id, error)
        tell(problem, "bad", "".join(traceback.format_exception(error)))
        panel = _Broken(session, problem)
    vars(panel).update(id=plugin.id, title=plugin.title, help=plugin.help)
    return panel


def report_sections(session: Session) -> list[ReportSection]:
    """What plugins have added to the open experiment's report."""
    sections = session.get(_Sections)
    return list(sections.by_key.values()) if sections else []


@dataclass(frozen=True)
class _Sections:
    by_key: Mapping[tuple[type, str], ReportSection]


class _Broken(Panel):
    def __init__(self, session: Session, problem: str) -> None:
        super().__init__(session)
        self._problem = problem

    def refresh(self) -> None:
        raise Empty(self._problem)
