"""What the panels and menus share besides the selection: options, pictures and listening."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

from ...acquisition.errors import InputError
from ..live import messages as m
from ..ui import Session, play, run_job, tell

if TYPE_CHECKING:
    from ...acquisition import Stimuli
    from ...acquisition.ready_made import ReadyMade
    from ..charts.stimuli import Gallery


@dataclass(frozen=True)
class Hover:
    """The row under the pointer, in any panel."""

    row: int | None = None


@dataclass(frozen=True)
class Options:
    """How cells are drawn."""

    partition: str = "high-low"
    thumbnails: bool = False
    draw_chance: bool = False
    """Draw the sets, axes and contours even of a cell that is no better than chance."""
    listen: bool = False
    """Play a sound when it is clicked."""


def options(session: Session) -> Options:
    """The options in force."""
    return session.get(Options) or Options()


def change_options(session: Session, **changes: Any) -> None:
    """Change some options everywhere."""
    if (changed := replace(options(session), **changes)) != options(session):
        session.publish(changed)


def gallery(session: Session) -> Gallery:
    """The pictures of the present stimuli; if there are none yet, raise `Empty`."""
    from ..charts.stimuli import Gallery

    catalogue, made = session.need(m.Catalogue), session.get(Gallery)
    if not made or made.stimuli is not catalogue.stimuli or made.rows is not catalogue.rows:
        made = Gallery(catalogue.stimuli, catalogue.rows, session.need(m.Status).settings.get("segment"))
        session.publish(made)
    return made


def pick_rows(session: Session, rows: list[int]) -> None:
    """Select rows as a click or a lasso does."""
    session.select_rows(rows)
    if len(rows) == 1 and options(session).listen:
        listen(session, rows[0])


def renderer(stimuli: Stimuli) -> ReadyMade | None:
    """The ready-made space that renders these stimuli, if any does and it is installed."""
    from ...acquisition.ready_made import renderer_name

    return _ready_made(name) if stimuli.space and (name := renderer_name(stimuli.space)) else None


@cache
def _ready_made(name: str) -> ReadyMade | None:
    from ..live.spaces import ready_made

    with contextlib.suppress(InputError):
        return ready_made(name)


def medium(stimuli: Stimuli) -> str:
    """Their kind or, if they are rendered from their parameters, that of the result."""
    return made.medium if (made := renderer(stimuli)) else stimuli.kind


def listen(session: Session, row: int | None = None) -> None:
    """Play the sound of a row, by default the first selected one: only its segment, if no others of it are selected."""
    catalogue, status, selected = session.get(m.Catalogue), session.status, session.selection.rows
    if not catalogue or not status or medium(catalogue.stimuli) != "sound":
        return
    if row is None and not selected:
        tell("Select a stimulus to listen to.", "warning")
        return
    row, rows = selected[0] if row is None else row, catalogue.rows
    segment_s = status.settings.get("segment") if rows.segmented and selected == (row,) else None

    def read() -> Any:
        stimuli, position = catalogue.stimuli, int(rows.stimulus[row])
        if stimuli.space and (made := renderer(stimuli)):
            return made.stimulus(stimuli.space, stimuli.point(position))
        sound = stimuli.sound(position)
        first = round(rows.start_s[row] * sound.rate_hz)
        return replace(sound, samples=sound.samples[first:][: round(segment_s * sound.rate_hz)]) if segment_s else sound

    run_job("Reading the sound", read, done=play)
