"""The main window."""

import gc
from pathlib import Path

from PyQt6.QtCore import QByteArray, QSize, Qt, QTimer
from PyQt6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication
from PyQt6.QtWidgets import QApplication, QDialog, QMainWindow, QStackedWidget, QVBoxLayout, QWidget

from ...acquisition.errors import InputError, some
from ..live import messages as m
from ..ui import Label, Panel, Session, stop_playing, tell, theme
from ..ui.jobs import cancel_jobs
from ..ui.theme import THEMES, apply_theme
from ..wording import listed
from .banner import Banner
from .bars import StatusBar, ToolBar
from .dialogs import Sheet, ask, run_dialog
from .help.manual import Manual
from .help.tour import Tour
from .lifecycle import Experiments
from .menus import Menus
from .preferences import Preferences
from .start_page import LoadingPage, StartPage
from .workspace import Workspace


class MainWindow(QMainWindow):
    """Shows the start page, or the panels of one experiment. It never touches the experiment itself."""

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self.preferences = preferences
        apply_theme(preferences.theme if preferences.theme in THEMES else _desktop_theme())
        self.session = Session(self)
        self.experiments = Experiments(self, self.session, preferences)
        self.banner = Banner(self.session)
        self.menus = Menus(self)
        self.tool_bar = ToolBar(self.session, self.menus.actions, list(self.menus.layouts.values()))
        self.status_bar = StatusBar(self.session, self.banner)
        self.tour = Tour(self.session, self.reveal)
        self.manual: Manual | None = None
        self.start_page = StartPage(self.experiments)
        self._loading_page = LoadingPage(self.session, self.experiments.close)
        self._workspace: Workspace | None = None
        self._layout_name, self._asks = "", True
        self._catalogue: m.Catalogue | None = None
        self.pages = QStackedWidget()
        self.pages.addWidget(self.start_page)
        self.pages.addWidget(self._loading_page)
        centre = QWidget()
        layout = QVBoxLayout(centre)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.tool_bar)
        layout.addWidget(self.tour)
        layout.addWidget(self.pages, 1)
        self.setCentralWidget(centre)
        self.setMenuBar(self.menus.bar)
        self.setStatusBar(self.status_bar)
        self.setAcceptDrops(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        if not self.restoreGeometry(QByteArray.fromBase64(preferences.geometry.encode(errors="replace"))):
            screen = self.screen()
            self.resize(screen.availableSize().boundedTo(QSize(1600, 960)) if screen else QSize(1366, 768))
        self.session.changed.connect(self._follow)
        self.session.wanted.connect(self.reveal)
        self.experiments.saved.connect(self._save_preferences)
        self.experiments.opened.connect(self._opened)
        self._follow(m.Status)

    def workspace(self) -> Workspace:
        """The docks, which are made when first needed so that the window appears sooner."""
        if self._workspace is None:
            self._workspace = Workspace(self.session, self.preferences.layouts)
            self.pages.addWidget(self._workspace)
            self.menus.add_rig_actions()
            gc.freeze()  # searching all that was imported for cycles would stall the window
        return self._workspace

    def use_layout(self, name: str) -> None:
        """Change to a layout. Only the audio tools work with nothing open, so the others then give the start page."""
        self._layout_name = name if self.session.status or name == "Audio" else ""
        if self._layout_name:
            self.pages.setCurrentWidget(self.workspace())
            self.workspace().setGeometry(self.pages.contentsRect())
        else:
            self.pages.setCurrentWidget(self._loading_page if self.session.loop else self.start_page)
        if self._workspace:
            self._workspace.use(self._layout_name)
        for other, action in self.menus.layouts.items():
            action.setChecked(other == self._layout_name)

    def reset_layout(self) -> None:
        if self._layout_name:
            self.workspace().reset()

    def toggle_panel(self, name: str) -> None:
        """Close a panel that is in view; open any other, and bring it to the front."""
        dock = self.workspace().docks[name]
        if dock.in_view():
            dock.close()
        else:
            self.reveal(name)

    def reveal(self, name: str) -> None:
        """Open a panel, and bring it to the front."""
        if not self._layout_name:
            self.use_layout("Audio")
        self.workspace().reveal(name)

    def step_cell(self, by: int) -> None:
        """Select the next or the previous cell of the table if that is in view, and else of the overview."""
        from .panels import CellsPanel, OverviewPanel

        dock = self.workspace().docks["cells"]
        dock = dock if dock.in_view() else self.workspace().docks["overview"]
        if isinstance(panel := dock.panel or self.workspace().reveal("overview").panel, CellsPanel | OverviewPanel):
            panel.step(by)

    def filter_cells(self) -> None:
        from .panels import CellsPanel

        if isinstance(panel := self.workspace().reveal("cells").panel, CellsPanel):
            panel.filter.field.setFocus()
            panel.filter.field.selectAll()

    def switch_theme(self) -> None:
        self.preferences.theme = "light" if theme().name == "dark" else "dark"
        apply_theme(self.preferences.theme)
        self.menus.update()

    def show_manual(self, page: str) -> None:
        """Open the manual beside the window, which stays usable."""
        self.manual = self.manual or Manual(self)
        self.manual.open_page(page)

    def show_about(self) -> None:
        from importlib.metadata import metadata

        about = metadata("isoresponse")
        text = f"{about['Summary']}\n\nFree software under the GNU General Public License, version 3 or later."
        heading = Label(f"isoresponse {about['Version']}", "heading")
        run_dialog(Sheet(self, "About isoresponse", heading, Label(text, wrap=True)))

    def quit_now(self) -> None:
        """Close without a question, as at a signal. A rig's loop is left running."""
        for widget in QApplication.topLevelWidgets():
            if isinstance(widget, QDialog) and widget.isVisible():
                widget.reject()
        self._asks = False
        self.session.close(keep_running=True)
        self.close()

    def closeEvent(self, a0: QCloseEvent | None) -> None:
        if not (self._may_lose_plugins_work() and self.experiments.close()):
            if a0:
                a0.ignore()
            return
        self.use_layout("")
        self.preferences.geometry = self.saveGeometry().toBase64().data().decode()
        self.banner.stop_listening()
        self._save_preferences()
        stop_playing()
        self.hide()
        cancel_jobs()

    def dragEnterEvent(self, a0: QDragEnterEvent | None) -> None:
        if a0 and _dropped(a0):
            a0.acceptProposedAction()

    def dropEvent(self, a0: QDropEvent | None) -> None:
        if a0 and (path := _dropped(a0)):
            a0.acceptProposedAction()
            QTimer.singleShot(0, lambda: self.experiments.open(path))  # a question must not hold up the drag's source

    def _may_lose_plugins_work(self) -> bool:
        docks = self._workspace.docks.values() if self._workspace and self._asks else ()
        panels = [(dock, panel) for dock in docks if dock.offer.plugin for panel in dock.findChildren(Panel)]
        lost = [f"{what} in {dock.offer.title}" for dock, panel in panels if (what := getattr(panel, "unsaved", ""))]
        return not lost or bool(
            ask(self, f"You have not saved {listed([*dict.fromkeys(lost)])}.", "Cancel to go back and save.", "Discard")
        )

    def _follow(self, kind: type) -> None:
        session = self.session
        if kind is m.Status and not session.status:
            self.setWindowTitle("isoresponse")
            self._catalogue = None
            self.use_layout("")
            if session.loop:
                QTimer.singleShot(30, self.workspace)  # while the loop loads
        elif kind is m.Catalogue and (catalogue := session.get(m.Catalogue)):
            self._announce(self._catalogue, catalogue)
            self._catalogue = catalogue

    def _announce(self, before: m.Catalogue | None, now: m.Catalogue) -> None:
        """Say what loading left out or repaired, and confirm what was added."""
        if remarks := [remark for remark in now.remarks if not before or remark not in before.remarks]:
            tell(" ".join(remarks), "warning")
        elif before and len(now.stimuli) > len(before.stimuli) and not now.stimuli.space:
            tell(f"There are now {len(now.stimuli):,} stimuli.")
        elif before and (removed := before.stimuli.features.keys() - now.stimuli.features.keys()):
            tell(f"Features removed: {some(removed)}.")
        elif before and (added := now.stimuli.features.keys() - before.stimuli.features.keys()):
            tell(f"Features added: {some(added)}. The Axes panel shows how far each cell leans on them.")

    def _opened(self) -> None:
        status = self.session.need(m.Status)
        self.setWindowTitle(f"{status.name} – isoresponse")
        self.use_layout("Analysis" if status.mode == "opened" else "Recording")
        self.workspace().setFocus()  # not a text field, which would swallow the keys
        self._save_preferences()

    def _save_preferences(self) -> None:
        try:
            self.preferences.write()
        except InputError as error:
            tell(f"The window's preferences were not saved. {error}", "warning")


def _desktop_theme() -> str:
    hints = QGuiApplication.styleHints()
    return "dark" if hints and hints.colorScheme() == Qt.ColorScheme.Dark else "light"


def _dropped(event: QDropEvent) -> Path | None:
    data = event.mimeData()
    files = [url.toLocalFile() for url in data.urls() if url.isLocalFile()] if data else []
    return Path(files[0]) if files else None
