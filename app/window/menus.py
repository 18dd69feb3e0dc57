"""Every action, with its menu and its key."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PyQt6.QtCore import QObject
from PyQt6.QtGui import QAction, QActionGroup
from PyQt6.QtWidgets import QMenu, QMenuBar

from ..live import messages as m
from ..ui import ask_folder, ask_open, report, theme
from .dialogs import SettingsDialog, run_dialog, show_shortcuts
from .exporting import Exports
from .icons import icon
from .options import Options, change_options, listen, medium, options
from .workspace import LAYOUTS

if TYPE_CHECKING:
    from .main import MainWindow

Condition = Callable[[m.Status], object]
_OPTIONS = {
    "thumbnails": ("Draw stimuli as &thumbnails", "I"),
    "draw_chance": ("Draw cells at &chance", ""),
    "listen": ("Listen on clic&k", ""),
}


def _open(status: m.Status) -> bool:
    return True


def _running(status: m.Status) -> bool:
    return status.mode != "opened"


class Menus(QObject):
    """Builds the menus, and enables each action only when it can be carried out."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._session = window, window.session
        self.actions: dict[str, QAction] = {}
        self.layouts: dict[str, QAction] = {}
        self._conditions: dict[QAction, Condition] = {}
        self.bar = QMenuBar()
        self._file(self._menu(self.bar, "&File"))
        self._experiment = self._menu(self.bar, "&Experiment")
        self._steer(self._experiment)
        self._select(self._menu(self.bar, "&Select"))
        self._view(self._menu(self.bar, "&View"))
        helping = self._menu(self.bar, "&Help")
        self._add(helping, "manual", "M&anual", partial(window.show_manual, "index"), "Ctrl+F1")
        self._add(helping, "glossary", "&Glossary", partial(window.show_manual, "glossary"))
        self._add(helping, "keys", "&Keys and mouse", lambda: show_shortcuts(window, window.actions()), "F1")
        self._add(helping, "messages", "&Messages", window.banner.show_history)
        self._add(helping, "about", "&About isoresponse", window.show_about)
        self._session.changed.connect(self.update)
        self.update(m.Status)

    def add_rig_actions(self) -> None:
        """Add skipping, pinning, banning, notes, exclusions and undo, which load with the panels."""
        try:
            from . import rig

            actions = rig.actions(self._session, self._window)
        except Exception as error:
            report(error)
            return
        self._experiment.insertActions(self._rig_place, actions)
        self._window.addActions(actions)

    def update(self, kind: type = m.Status) -> None:
        """Bring the actions' states, texts and icons up to date."""
        if kind not in (m.Status, m.Catalogue, Options):
            return
        status = self._session.status
        for action, condition in self._conditions.items():
            action.setEnabled(bool(status and condition(status)))
        for name, action in self.layouts.items():
            action.setVisible(name == "Audio" or bool(name) == bool(status))
        paused = not status or status.paused
        self.actions["pause"].setText("&Start" if paused else "&Pause")
        if status:
            for name, picture in (("pause", "play" if paused else "pause"), ("step", "step"), ("replay", "play")):
                if self.actions[name].property("icon shown") != (shown := f"{picture} {theme().name}"):
                    self.actions[name].setProperty("icon shown", shown)
                    self.actions[name].setIcon(icon(picture))
        for name in _OPTIONS:
            self.actions[name].setChecked(getattr(options(self._session), name))
        self.actions["dark"].setChecked(theme().name == "dark")

    def _file(self, menu: QMenu) -> None:
        experiments, exports = self._window.experiments, Exports(self._window)
        self._add(menu, "open", "&Open file…", experiments.ask_file, "Ctrl+O")
        self._add(menu, "open folder", "Open &folder…", experiments.ask_folder, "Ctrl+Shift+O")
        self._recent = self._menu(menu, "Open &recent")
        self._recent.aboutToShow.connect(self._list_recent)
        self._add(menu, "import file", "&Import a file…", experiments.ask_import)
        self._add(menu, "import", "Import this one differentl&y…", experiments.choose_import, "", self._imported)
        menu.addSeparator()
        self._add(menu, "rig", "Connect to a ri&g…", experiments.connect_rig, "Ctrl+N")
        self._add(menu, "demo", "Start the &demo", experiments.demo, "Ctrl+D")
        self._add(menu, "visual-demo", "Start the &visual demo", lambda: experiments.start(m.StartDemo(visual=True)))
        menu.addSeparator()
        self._add(menu, "save", "&Save my work…", experiments.save, "Ctrl+S", lambda s: s.trials and not s.file)
        export = self._menu(menu, "&Export")
        self._add(export, "report", "&Report…", exports.report, "Ctrl+R", lambda status: status.trials)
        self._add(export, "scores", "&Scores of all cells as CSV…", exports.scores, "", lambda status: status.trials)
        self._add(export, "distances", "&Distances for rsatoolbox…", exports.distances, "", lambda s: s.trials)
        self._add(export, "tables", "Trials as &tables…", exports.tables, "", lambda status: status.trials)
        self._add(export, "nwb", "Trials as &NWB…", exports.nwb, "", lambda status: status.trials)
        self._add(export, "picture", "&Picture of the window…", exports.picture)
        menu.addSeparator()
        self._add(menu, "close", "&Close", experiments.close, "Ctrl+W")
        self._add(menu, "quit", "&Quit", self._window.close, "Ctrl+Q")

    def _steer(self, menu: QMenu) -> None:
        send = self._session.send
        self._add(menu, "pause", "&Pause", self._pause, "Space", _running).setToolTip("Start or pause (Space)")
        self._add(menu, "step", "S&tep", lambda: send(m.Step()), ".", _running).setToolTip("Play one trial (.)")
        replay = self._add(
            menu, "replay", "&Replay with guidance", self._window.experiments.replay, "", self._replayable
        )
        replay.setToolTip("Start from nothing, and serve each suggestion from this recording's unused trials")
        menu.addSeparator()
        self._rig_place = menu.addSeparator()
        self._add(menu, "settings", "&Analysis settings…", self._settings, "Ctrl+,", self._catalogued)
        self._add(menu, "features", "Load your own &features…", self._features, "", _open)
        text = "Use a pretrained image &network"
        network = self._add(menu, "network", text, lambda: send(m.AddNetworkFeatures()), "", self._has_images)
        network.setToolTip("Add its features, which help in higher visual areas. The first use downloads 47 MB")
        self._feature_sets = self._menu(menu, "Remo&ve features")
        self._feature_sets.aboutToShow.connect(self._list_features)
        more = self._menu(menu, "Add sti&muli")
        self._add_paths(more, "stimuli", "From a &table…", "Add stimuli", m.AddStimuli)
        earlier = self._menu(menu, "Start from &earlier cells")
        self._add_paths(earlier, "population", "From a f&ile…", "Choose an earlier experiment", m.UsePopulation)
        self._add(
            earlier, "no population", "&No longer", lambda: send(m.UsePopulation(None)), "", lambda s: s.population
        )

    def _select(self, menu: QMenu) -> None:
        window, session = self._window, self._session
        self._add(menu, "next cell", "&Next cell", partial(window.step_cell, 1), "J", _open)
        self._add(menu, "previous cell", "&Previous cell", partial(window.step_cell, -1), "K", _open)
        self._add(menu, "all cells", "&All cells as one group", self._all_cells, "Ctrl+Shift+A", _open)
        self._add(menu, "filter", "&Filter the cells", window.filter_cells, "Ctrl+F", _open)
        menu.addSeparator()
        self._add(menu, "no stimuli", "N&o stimuli", lambda: session.select_rows(()), "Esc", _open)
        self._add(menu, "listen to", "&Listen to the stimulus", lambda: listen(session), "L", self._audible)

    def _view(self, menu: QMenu) -> None:
        window, group = self._window, QActionGroup(self)
        for number, name in enumerate(("", *LAYOUTS)):
            text = f"{name} layout" if name else "Start page"
            action = self._add(menu, text, text, partial(window.use_layout, name), f"Ctrl+{number}")
            action.setIconText(name or "Start")
            action.setToolTip(f"{text} (Ctrl+{number})")
            action.setCheckable(True)
            self.layouts[name] = action
            group.addAction(action)
        self._add(menu, "reset", "&Reset this layout", window.reset_layout)
        self._panels = self._menu(menu, "&Panels")
        self._panels.aboutToShow.connect(self._list_panels)
        menu.addSeparator()
        for name, (text, key) in _OPTIONS.items():
            self._add(menu, name, text, partial(self._toggle, name), key, _open).setCheckable(True)
        menu.addSeparator()
        self._add(menu, "dark", "&Dark theme", window.switch_theme, "Ctrl+T").setCheckable(True)

    def _menu(self, parent: QMenu | QMenuBar, title: str) -> QMenu:
        menu = QMenu(title, parent)
        parent.addMenu(menu)
        return menu

    def _add(
        self, menu: QMenu, name: str, text: str, do: Callable[[], object], key: str = "", when: Condition | None = None
    ) -> QAction:
        action = self.actions[name] = QAction(text, self)
        action.setShortcut(key)
        action.setIconVisibleInMenu(False)
        action.triggered.connect(lambda: do())
        menu.addAction(action)
        self._window.addAction(action)
        if when:
            self._conditions[action] = when
        return action

    def _add_paths(self, menu: QMenu, name: str, text: str, title: str, command: Callable[[Path], m.Command]) -> None:
        """Two actions that send a command with a file or with a folder."""

        def send(choose: Callable[..., Path | None]) -> None:
            if path := choose(self._window, title):
                self._session.send(command(path))

        self._add(menu, f"{name} file", text, partial(send, ask_open), "", _open)
        self._add(menu, f"{name} folder", "From a &folder…", partial(send, ask_folder), "", _open)

    def _list_recent(self) -> None:
        self._recent.clear()
        for name in self._window.preferences.recent:
            self._recent.addAction(name.replace("&", "&&"), partial(self._window.experiments.open, Path(name)))
        if self._recent.isEmpty() and (none := self._recent.addAction("Nothing yet")):
            none.setEnabled(False)

    def _list_features(self) -> None:
        self._feature_sets.clear()
        catalogue = self._session.get(m.Catalogue)
        for name in catalogue.stimuli.features if catalogue else ():
            self._feature_sets.addAction(name.replace("&", "&&"), partial(self._session.send, m.RemoveFeatures(name)))
        if self._feature_sets.isEmpty() and (none := self._feature_sets.addAction("None were added")):
            none.setEnabled(False)

    def _list_panels(self) -> None:
        self._panels.clear()
        for name, dock in self._window.workspace().docks.items():
            if action := self._panels.addAction(dock.windowTitle(), partial(self._window.toggle_panel, name)):
                action.setCheckable(True)
                action.setChecked(dock.isVisible())

    def _pause(self) -> None:
        if status := self._session.status:
            self._session.send(m.Pause(not status.paused))

    def _toggle(self, name: str) -> None:
        change_options(self._session, **{name: not getattr(options(self._session), name)})

    def _all_cells(self) -> None:
        if status := self._session.status:
            self._session.select_cells(unit for unit in status.units if unit not in status.excluded_units)

    def _settings(self) -> None:
        dialog = SettingsDialog(self._window, self._session)
        if run_dialog(dialog) and dialog.changes():
            self._session.send(m.ChangeSettings(dialog.changes()))

    def _features(self) -> None:
        kinds = "Features (*.npy *.csv *.tsv *.xlsx);;All files (*)"
        if path := ask_open(self._window, "Load features, with one row for each stimulus", kinds):
            self._session.send(m.LoadFeatures(path))

    def _replayable(self, status: m.Status) -> bool:
        return status.mode in ("opened", "replay") and (status.trials > 0 or status.mode == "replay")

    def _imported(self, status: m.Status) -> bool:
        return status.mode == "opened" and not status.file

    def _catalogued(self, status: m.Status) -> bool:
        return self._session.get(m.Catalogue) is not None

    def _has_images(self, status: m.Status) -> bool:
        catalogue = self._session.get(m.Catalogue)
        return catalogue is not None and catalogue.stimuli.kind == "image"

    def _audible(self, status: m.Status) -> bool:
        catalogue = self._session.get(m.Catalogue)
        return catalogue is not None and medium(catalogue.stimuli) == "sound"
