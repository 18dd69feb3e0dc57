"""Choosing sounds: files, a folder, or a synthesised example."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PyQt6.QtCore import pyqtSignal
from PyQt6.QtGui import QDragEnterEvent, QDropEvent
from PyQt6.QtWidgets import QFileDialog, QHBoxLayout, QWidget

from ....acquisition.errors import InputError
from ....acquisition.sounds import SOUND_ENDINGS
from ....app.ui import Elided, Job, Label, ask_folder, ask_open, button, run_job
from ..files import Audio, AudioSource, find_sounds, open_audio
from ..synthesis import SYNTHESISED

_KINDS = f"Sounds ({' '.join(f'*{ending} *{ending.upper()}' for ending in SOUND_ENDINGS)});;All files (*)"


class SoundPicker(QWidget):
    """One line with what is chosen and the buttons to change it. Files and folders can be dropped on it."""

    changed = pyqtSignal()
    """`sources` has changed."""

    def __init__(
        self,
        title: str = "Sounds",
        many: bool = True,
        example: Callable[[], Sequence[Audio]] | None = None,
        empty: str = "none chosen",
        optional: bool = False,
    ) -> None:
        """With `example`, which is run in the background, there is a button "Try an example".

        An `optional` choice can be cleared again; `empty` says what happens then.
        """
        super().__init__()
        self.sources: list[AudioSource] = []
        """Paths of files, or the example's sounds."""
        self.synthesised = False
        self.label = Elided(empty, "muted")
        self.label.setMinimumWidth(60)
        self._title, self._many, self._empty = title, many, empty
        self._job: Job | None = None
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(Label(title, "muted"))
        layout.addWidget(button("Files…" if many else "File…", self._ask_files))
        if many:
            layout.addWidget(button("Folder…", self._ask_folder))
        if example:
            tip = "Use speech-like babble from a formant synthesiser."
            layout.addWidget(button("Try an example", lambda: self.try_example(example), tip))
        if optional:
            layout.addWidget(button("Clear", lambda: self.put([])))
        layout.addWidget(self.label, 1)
        self.setAcceptDrops(True)

    def open(self, *places: Path | str) -> None:
        """Choose these files and folders, once they have been listed in the background."""
        self._start("Looking for sounds", lambda: _listed(places, self._many), lambda found: self.put(*found))

    def try_example(self, example: Callable[[], Sequence[Audio]]) -> None:
        """Choose synthesised sounds, once they have been made in the background."""
        self._start("Synthesising speech", example, lambda sounds: self.put(sounds, synthesised=True))

    def put(self, sources: Sequence[AudioSource], text: str = "", synthesised: bool = False) -> None:
        """Choose sounds that are at hand, or none."""
        if self._job:
            self._job.cancel()
        self.sources, self.synthesised = list(sources), synthesised
        if synthesised:
            self.label.say(text or f"{SYNTHESISED}, not a recording", "warning")
        else:
            self.label.say(text or (f"{len(sources)} chosen" if sources else self._empty), "" if sources else "muted")
        self.changed.emit()

    def dragEnterEvent(self, a0: QDragEnterEvent | None) -> None:
        if a0 and _dropped(a0):
            a0.acceptProposedAction()

    def dropEvent(self, a0: QDropEvent | None) -> None:
        if a0:
            self.open(*_dropped(a0))

    def _ask_files(self) -> None:
        if self._many:
            names = QFileDialog.getOpenFileNames(self, self._title, "", _KINDS)[0]
        else:
            names = [path] if (path := ask_open(self, self._title, _KINDS)) else []
        if names:
            self.open(*names)

    def _ask_folder(self) -> None:
        if folder := ask_folder(self, self._title):
            self.open(folder)

    def _start(self, title: str, work: Callable[[], object], done: Callable) -> None:
        if self._job:
            self._job.cancel()
        self._job = run_job(title, work, done=done)
        self._job.failed.connect(self._failed)
        self.label.say(f"{title}…", "muted")

    def _failed(self, problem: str) -> None:
        self.put([])
        self.label.say(problem, "bad")


def _listed(places: Sequence[Path | str], many: bool) -> tuple[list[Path], str]:
    paths = find_sounds(places)
    if len(paths) == 1:
        audio = open_audio(paths[0])
        return paths, f"{audio.name} ({audio.duration_s:,.1f} s, {audio.rate_hz / 1000:g} kHz)"
    if not many:
        raise InputError(f"That is {len(paths)} sounds. Choose one file.")
    return paths, f"{len(paths):,} files" + (f" in {Path(places[0]).name}" if len(places) == 1 else "")


def _dropped(event: QDropEvent) -> list[str]:
    data = event.mimeData()
    return [url.toLocalFile() for url in data.urls() if url.isLocalFile()] if data else []
