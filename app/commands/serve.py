"""`isoresponse serve`: the live loop without a window."""

import contextlib
import sys
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from typing import Annotated, Any

import typer

from ...acquisition.errors import InputError
from ...acquisition.files.saving import atomic
from ..live import messages as m
from ..terminal import progress_bar
from .options import Bin, Host, Port, Segment, SpikeSource, Token, Window, cells_named, given_settings

REPORT_EVERY = 100
_EXAMPLES = ("gratings.csv", "gratings_psychopy.py", "gratings_psychtoolbox.m")
TEST_AFTER = 200


def command(
    stimuli: Annotated[
        Path | None,
        typer.Argument(
            metavar="STIMULI",
            help="A stimulus table, a folder of sounds or images, or a space's ranges. Not needed to resume.",
        ),
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option(
            "--file", metavar="FILE", help="The experiment file. If it exists, it is resumed with its settings."
        ),
    ] = None,
    port: Port = m.DEFAULT_PORT,
    window: Window = None,
    bin_width: Bin = None,
    segment: Segment = None,
    features: Annotated[Path | None, typer.Option(metavar="FILE", help="Your own features: .npy or a table.")] = None,
    source: SpikeSource = None,
    goal: Annotated[
        str | None, typer.Option(metavar="NAME", help="What to choose stimuli for: map, drive, boundary or iso.")
    ] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="ID", help="For --goal iso or --test, the stimulus to match.")
    ] = None,
    test: Annotated[
        str | None, typer.Option(metavar="CELLS", help="Test the iso-responses of a cell, or of a group such as a,b.")
    ] = None,
    test_after: Annotated[
        int | None,
        typer.Option(
            min=0, metavar="N", help=f"Start --test once the file has this many trials; by default {TEST_AFTER}."
        ),
    ] = None,
    level: Annotated[
        float | None,
        typer.Option(
            metavar="RATE", help="For --goal boundary, the response to trace, in spikes/s or the values' unit."
        ),
    ] = None,
    in_turn: Annotated[
        bool | None, typer.Option("--in-turn/--together", help="Serve each cell in turn, or all at once.")
    ] = None,
    blanks: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The share of blanks; in a space by default 0.05.")
    ] = None,
    repeats: Annotated[
        float | None, typer.Option(metavar="SHARE", help="In a space, the share of exact repeats; by default 0.1.")
    ] = None,
    trials: Annotated[int | None, typer.Option(metavar="N", help="Finish once the file has this many trials.")] = None,
    minutes: Annotated[
        float | None, typer.Option(metavar="N", help="Finish this long after the first stimulus.")
    ] = None,
    until_done: Annotated[bool, typer.Option("--until-done", help="Finish once no cell needs more trials.")] = False,
    make: Annotated[
        int | None,
        typer.Option(metavar="N", help="For drive or iso, make N new sounds or images every N trials; 0 stops that."),
    ] = None,
    deadline: Annotated[
        float | None,
        typer.Option(
            metavar="S",
            help=f"Suggest within this many seconds, if need be at random; by default {m.DEFAULT_DEADLINE_S}.",
        ),
    ] = None,
    host: Host = m.LOOPBACK,
    token: Token = None,
    stop: Annotated[bool, typer.Option("--stop", help="Stop the loop that is running on the file.")] = False,
    clients: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only copy the clients and their examples to this folder.")
    ] = None,
) -> None:
    """Run the live loop without a window, until Ctrl+C or its budget. To watch it, open its file in the window."""
    from ..live.ipc.discovery import find_loop, stop_loop

    for_a_run = (stimuli, window, bin_width, segment, features, source, goal, reference, level, in_turn, deadline)
    for_a_run += (blanks, repeats, trials, minutes, until_done or None, test, test_after, make)
    others = any(value is not None for value in for_a_run) or (port, host) != (m.DEFAULT_PORT, m.LOOPBACK)
    if (clients and (others or stop or file)) or (stop and others and file and find_loop(file)):
        raise InputError("--stop takes only --file, and --clients nothing else. Leave the other options out.")
    if clients:
        return _copy_clients(clients)
    if not file:
        raise InputError("A live run needs an experiment file to keep its trials in. Add, say, --file day1.isor.")
    if stop:
        stop_loop(file)
        print(f"Stopped the loop on {file}.")
        return
    from ...analysis import Budget
    from ..live.loop.main import Subscribers
    from ..live.loop.main import host as host_loop

    settings = given_settings(window, bin_width, segment) | {"blank_share": blanks, "repeat_share": repeats}
    budget = Budget(trials, minutes, until_done)
    start = m.StartRig(stimuli, file, port, host, token, source, goal, deadline, settings, features, reference)
    start = replace(start, level=level, in_turn=in_turn, make=make, budget=None if budget == Budget() else budget)
    if test is not None:
        units, after = cells_named(test), TEST_AFTER if test_after is None else test_after
        if trials is not None and trials <= after:
            raise InputError(
                f"The test begins after {after:,} trials, and --trials ends the run at {trials:,}. "
                "Give more --trials, or an earlier --test-after."
            )
        start = replace(
            start, test=m.PlannedTest(units, reference, after), reference=reference if goal == "iso" else None
        )
    elif test_after is not None:
        raise InputError("--test-after says when --test begins. Name the cells with --test, or leave it out.")
    inbox: SimpleQueue[Any] = SimpleQueue()
    with contextlib.closing(Subscribers(inbox)) as subscribers, contextlib.closing(_Console(inbox)) as console:
        host_loop(start, inbox, subscribers, progress_bar(), console.watch)


def _copy_clients(folder: Path) -> None:
    from importlib.resources import files

    from ...assets import clients

    for name in ("isoresponse_rig.py", "IsoresponseRig.m", *_EXAMPLES):
        content, copy = files(clients).joinpath(name).read_bytes(), folder / name
        if name in _EXAMPLES and copy.exists():  # they are there to be edited
            continue
        if copy.is_file() and copy.read_bytes() != content:
            raise InputError(f"{copy} exists, and differs from this version. Move it away first.")
        with atomic(copy) as draft:
            draft.write_bytes(content)
        print(copy)


class _Console:
    """Prints what changes from a thread of its own: a terminal that is stuck or closed must not hold up the loop.

    It stops the loop once the run has finished and the rig has hung up.
    """

    def __init__(self, inbox: SimpleQueue[Any]) -> None:
        from concurrent.futures import ThreadPoolExecutor

        self._inbox, self._printer = inbox, ThreadPoolExecutor(1)
        self._status: m.Status | None = None

    def watch(self, update: object) -> None:
        old = self._status
        if isinstance(update, m.Notice):
            self._say(f"{update.details}{update.level.capitalize()}: {update.text}", sys.stderr)
        elif isinstance(update, m.Ended) and old:
            self._say(f"Stopped, with {old.trials} trials in {old.file}.")
        elif isinstance(update, m.Status):
            self._status = update
            if not old and update.address:
                where = f"{update.address[0]}:{update.address[1]}"
                self._say(f"Listening on {where}, with {update.trials} trials in {update.file}. Ctrl+C stops.")
            elif old and update.trials // REPORT_EVERY > old.trials // REPORT_EVERY:
                self._say(f"{update.trials} trials, {len(update.units)} units, {update.lost} missing.")
            if update.finished and update.last_request_time and not update.clients:
                self._inbox.put(m.Stop())
            if update.link and update.link.state != (old and old.link and old.link.state):
                self._say(f"Source {update.link.state}. {update.link.detail}")

    def close(self) -> None:
        self._printer.shutdown()

    def _say(self, text: str, stream: Any = None) -> None:
        self._printer.submit(print, text, file=stream or sys.stdout, flush=True)
