"""What one key does at the rig. The panels' buttons do the same."""

from collections.abc import Callable

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QAction, QKeySequence
from PyQt6.QtWidgets import QInputDialog, QWidget

from ....acquisition.errors import some
from ...live import messages as m
from ...ui import Session, tell


def next_stimulus(session: Session) -> tuple[str, ...]:
    """The stimulus that is on show as next, if there is one."""
    upcoming = session.get(m.Upcoming)
    return tuple(suggestion.stimulus for suggestion in upcoming.suggestions[:1]) if upcoming else ()


def chosen_stimuli(session: Session) -> tuple[str, ...]:
    """What pinning and banning act on: the selected stimuli, or else the next one, unless that is a new point."""
    return session.selection.stimuli or tuple(name for name in next_stimulus(session) if _is_listed(session, name))


def _is_listed(session: Session, stimulus: str) -> bool:
    catalogue = session.get(m.Catalogue)
    return not catalogue or stimulus in catalogue.stimuli.positions


def skip(session: Session) -> None:
    """Pass over the selected stimuli if they are all upcoming, or else over the next one."""
    upcoming, selected = session.get(m.Upcoming), session.selection.stimuli
    listed = {suggestion.stimulus for suggestion in upcoming.suggestions} if upcoming else set()
    stimuli = selected if selected and listed.issuperset(selected) else next_stimulus(session)
    for stimulus in stimuli:
        session.send(m.Skip(stimulus if _is_listed(session, stimulus) else None))
    if stimuli:
        tell(f"Skipping {some(stimuli, 3)} for {m.SKIP_TRIALS} trials.")


def pin(session: Session) -> None:
    """Pin the chosen stimuli, or unpin them if they all are pinned."""
    if (status := session.status) and (stimuli := chosen_stimuli(session)):
        wanted = not set(status.guidance.pinned).issuperset(stimuli)
        session.send(m.Pin(stimuli, wanted))
        tell(f"{'Pinning' if wanted else 'Unpinning'} {some(stimuli, 3)}.")


def ban(session: Session) -> None:
    """Ban the chosen stimuli, or allow them again if they all are banned."""
    if (status := session.status) and (stimuli := chosen_stimuli(session)):
        wanted = not status.guidance.banned.issuperset(stimuli)
        session.send(m.Ban(stimuli, wanted))
        tell(f"{'Banning' if wanted else 'Allowing'} {some(stimuli, 3)}.")


def exclude_cells(session: Session) -> None:
    """Exclude the selected cells, or take them back if they all are excluded."""
    if (status := session.status) and (units := session.cells.units):
        wanted = not status.excluded_units.issuperset(units)
        session.send(m.Exclude(units=units, excluded=wanted))
        tell(f"{'Excluding' if wanted else 'Including'} {some(units, 3)}.")
    elif status:
        tell("Select the cells to exclude.", "warning")


def exclude_last_trial(session: Session) -> None:
    """Exclude the newest trial that is not excluded yet, as when the animal has just moved."""
    if status := session.status:
        last = next((at for at in reversed(range(status.trials)) if at not in status.excluded_trials), None)
        if last is not None:
            session.send(m.Exclude(trials=(last,)))
            tell(f"Excluding trial {last + 1:,}.")


def ask_for_note(session: Session, parent: QWidget) -> None:
    """Ask for a line of text without holding up the window, and put it in the log."""
    dialog, loop = QInputDialog(parent), session.loop
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle("Note")
    dialog.setLabelText("It is stored with the time and the number of trials so far.")
    dialog.textValueSelected.connect(lambda text: session.loop is loop and add_note(session, text))
    dialog.open()


def add_note(session: Session, text: str) -> None:
    """Put a note in the log, unless it is empty."""
    if text.strip():
        session.send(m.AddNote(text.strip()))


def actions(session: Session, parent: QWidget) -> list[QAction]:
    """The actions for a menu, with their keys. They follow the session's state."""

    def action(text: str, keys: list[QKeySequence], run: Callable[[], None]) -> QAction:
        made = QAction(text, parent)
        made.setShortcuts(keys)
        made.setAutoRepeat(False)
        made.triggered.connect(lambda: run())
        return made

    always = [
        action("Skip the next stimulus", [QKeySequence("S")], lambda: skip(session)),
        action("Pin or unpin the stimulus", [QKeySequence("P")], lambda: pin(session)),
        action("Ban or allow the stimulus", [QKeySequence("B")], lambda: ban(session)),
        action("Write a note…", [QKeySequence("N")], lambda: ask_for_note(session, parent)),
        action("Exclude or include the cells", [QKeySequence("X")], lambda: exclude_cells(session)),
        action("Exclude the last trial", [QKeySequence("T")], lambda: exclude_last_trial(session)),
    ]
    undo = action("Undo", [QKeySequence("Ctrl+Z")], lambda: session.send(m.Undo()))
    redo = action("Redo", [QKeySequence("Ctrl+Shift+Z"), QKeySequence("Ctrl+Y")], lambda: session.send(m.Redo()))

    def follow(kind: type) -> None:
        if kind is m.Status:
            status = session.status
            for shortcut in always:
                shortcut.setEnabled(bool(status))
            for shortcut, verb, what in (
                (undo, "Undo", status and status.undo),
                (redo, "Redo", status and status.redo),
            ):
                shortcut.setEnabled(bool(what))
                shortcut.setText(f"{verb}: {what[:60].replace('&', '&&')}" if what else verb)

    follow(m.Status)
    session.changed.connect(follow)
    parent.destroyed.connect(lambda: session.changed.disconnect(follow))
    return [*always, undo, redo]
