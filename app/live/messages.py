"""What a window and the live loop say to each other. All of it is immutable and picklable, and none of it loads Qt.

A `Start` makes a loop, a `Command` steers it, and an `Update` tells what has changed. See `client.LoopProcess`.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ...acquisition.sources.base import Link, Timing

if TYPE_CHECKING:
    import numpy as np

    from ...acquisition import Stimuli
    from ...acquisition.iso_plans import IsoPlan
    from ...acquisition.journal.log import LogEntry
    from ...analysis import Budget, Suggestion
    from ...analysis.drift import Flag
    from ...analysis.equivalence.running import IsoResult
    from ...analysis.features.rows import Rows
    from ...analysis.snapshot import CellScores, CellSnapshot, Raster
    from ...analysis.tuning.summary import CellTuning

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 5890
DEFAULT_DEADLINE_S = 0.25
SKIP_TRIALS = 10

# Starts. `settings` are named as the fields of `analysis.Settings`; None counts as not given.


@dataclass(frozen=True)
class StartDemo:
    """The closed loop on the simulated rig."""

    trials: int | None = None
    """Pause after this many."""
    file: Path | None = None
    """A new experiment file to keep the run in. None: a temporary one."""
    seed: int = 0
    trials_per_s: float = 10.0
    paused: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)
    visual: bool = False
    """A visual cell in a space of Gabor patches, in place of the cells that hear chirps."""


@dataclass(frozen=True)
class StartOpened:
    """Show a recording. An experiment file keeps new notes and exclusions; if a loop is running on it, join that."""

    path: Path
    choices: Mapping[str, Any] = field(default_factory=dict)
    """For `acquisition.load`."""
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class StartReplay:
    """Replay a recording with guidance, serving each suggestion from its unused trials."""

    path: Path
    choices: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    trials: int | None = None
    file: Path | None = None
    trials_per_s: float = 10.0
    paused: bool = False
    excluded: tuple[frozenset[int], frozenset[str]] | None = None
    """Trials and units to leave out, in place of those that the recording stores."""
    features: Mapping[str, Sequence[np.ndarray]] | None = None
    """Feature sets in place of the recording's own. Any rows beyond its stimuli are of candidates added since."""


@dataclass(frozen=True)
class PlannedTest:
    """An iso-response test to start once the file has so many trials, unless it has one of these cells already."""

    units: tuple[str, ...]
    reference: str | None
    after: int


@dataclass(frozen=True)
class StartRig:
    """Serve a real rig. An existing `file` is resumed with its stored settings, and one that conflicts is refused."""

    stimuli: Path | None
    """A table or a folder, of stimuli or of a space. None: those in `file`."""
    file: Path
    port: int = DEFAULT_PORT
    """0 takes any free port; see `Status.address`."""
    host: str = LOOPBACK
    token: str | None = None
    source: str | None = None
    """For `acquisition.sources.open_source`. "rig": it sends its own spikes. None: as before, or else "rig"."""
    goal: str | None = None
    deadline_s: float | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    features: Path | None = None
    """The user's own features for the stimuli."""
    reference: str | None = None
    """For the goal "iso"."""
    level: float | None = None
    """For the goal "boundary"."""
    in_turn: bool | None = None
    budget: Budget | None = None
    """None: as before."""
    test: PlannedTest | None = None
    make: int | None = None
    """Make so many new stimuli for the goal in force, after each so many trials. 0: stop. None: as before."""


Start = StartDemo | StartOpened | StartReplay | StartRig

# Commands. One that cannot be carried out changes nothing, and is answered by a `Notice`.


@dataclass(frozen=True)
class Select:
    """Ask for `Shown` snapshots of one cell or a group, now and whenever they change. No units: stop."""

    units: tuple[str, ...]
    sets: int = 0
    ahead: tuple[str, ...] = field(default=(), compare=False)
    """Cells that may be selected next. Their snapshots are made in idle time, and then come with no wait."""


@dataclass(frozen=True)
class Pause:
    """Stop suggesting, or with False start again. Trials that still arrive are kept."""

    paused: bool = True


@dataclass(frozen=True)
class Step:
    """Pause after one more trial."""


@dataclass(frozen=True)
class SetPace:
    """How fast a demo or replay plays."""

    trials_per_s: float


@dataclass(frozen=True)
class SetDeadline:
    """How long the rig may wait for a suggestion before it gets a marked random choice."""

    deadline_s: float


@dataclass(frozen=True)
class SetTiming:
    """Settle the plays that are held back, by saying when their script sends `played`."""

    timing: Timing


@dataclass(frozen=True)
class SetGoal:
    """One of `analysis.GOALS`, for these cells (None: all). "iso" needs a reference stimulus."""

    goal: str
    units: tuple[str, ...] | None = None
    reference: str | None = None
    level: float | None = None
    """The response whose contour "boundary" traces, in spikes/s or the values' units. None: half way to the peak."""
    in_turn: bool = False
    """Serve one cell at a time."""


@dataclass(frozen=True)
class SetBudget:
    """When the run stops by itself. Carrying on after it has stopped lifts the budget."""

    budget: Budget


@dataclass(frozen=True)
class StartTest:
    """Start the iso-response test that `Experiment.propose_test` gave. It is the goal until it ends."""

    plan: IsoPlan


@dataclass(frozen=True)
class StopTest:
    """End the running test undecided."""


@dataclass(frozen=True)
class Skip:
    """Pass over a stimulus (None: the one that is next) for the next `SKIP_TRIALS` trials."""

    stimulus: str | None = None


@dataclass(frozen=True)
class Pin:
    """Play these next, once each and in order; or with False unpin them."""

    stimuli: tuple[str, ...]
    pinned: bool = True


@dataclass(frozen=True)
class Ban:
    """Never suggest these; or with False allow them again."""

    stimuli: tuple[str, ...]
    banned: bool = True


@dataclass(frozen=True)
class AddNote:
    """Put a timestamped note in the log."""

    text: str


@dataclass(frozen=True)
class ChangeSettings:
    """Refit from the stored spikes, as in `{"window": (0.0, 0.2)}`. Of several in a row, the last wins."""

    changes: Mapping[str, Any]


@dataclass(frozen=True)
class Exclude:
    """Leave out trials (positions from 0) and cells; or with False take them back."""

    trials: tuple[int, ...] = ()
    units: tuple[str, ...] = ()
    excluded: bool = True


@dataclass(frozen=True)
class Undo:
    """Take back the last `Exclude` or `ChangeSettings`."""


@dataclass(frozen=True)
class Redo:
    """Take back the last `Undo`."""


@dataclass(frozen=True, eq=False)
class AddStimuli:
    """Append candidates: a table, a folder, or stimuli in memory."""

    stimuli: Stimuli | Path
    hold: bool = False
    """They start out banned and unreviewed."""


@dataclass(frozen=True)
class MakeStimuli:
    """Have a worker make sounds or images, as `Experiment.create_stimuli` does. It replaces any earlier order."""

    goal: str | None = None
    """None: the goal, cells and reference that stimuli were last chosen for."""
    units: tuple[str, ...] | None = None
    count: int = 20
    reference: str | None = None
    every: int | None = None
    """Make more after each so many trials, also after a resume. None: once."""
    hold: bool = False
    """Keep them from being played until a `Ban` or `Pin` allows them."""
    folder: Path | None = None
    """None: beside the experiment file."""


@dataclass(frozen=True)
class StopMaking:
    """End the `MakeStimuli` in force."""


@dataclass(frozen=True, eq=False)
class AddFeatures:
    """Add or replace a feature set, with one array for each stimulus."""

    name: str
    arrays: Sequence[np.ndarray] | np.ndarray


@dataclass(frozen=True)
class AddNetworkFeatures:
    """Use a pretrained network's features of the images."""


@dataclass(frozen=True)
class LoadFeatures:
    """Add or replace the user's own features, from a file that `acquisition.read_features` reads."""

    path: Path


@dataclass(frozen=True)
class RemoveFeatures:
    """Refit without a feature set that was added."""

    name: str


@dataclass(frozen=True)
class UsePopulation:
    """Start new cells from those of an earlier recording or experiment file; None: no longer. A resume keeps it."""

    path: Path | None


@dataclass(frozen=True, eq=False)
class RunJob:
    """Call `function(experiment, *arguments, progress=..., **keywords)` on a copy of the experiment, in a new process.

    `JobProgress` updates follow, then one `JobDone` or `JobFailed`, all with this `id`.
    """

    function: str | Callable[..., Any]
    """A function at the top of an importable, Qt-free module, or its name as "module:function"."""
    arguments: tuple[Any, ...] = ()
    keywords: Mapping[str, Any] = field(default_factory=dict)
    brief: bool = False
    """For work under about 50 ms that changes nothing: run at once, on the copy that snapshots come from."""
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class CancelJob:
    """Stop a job. Its `JobFailed` has `cancelled` set."""

    id: str


@dataclass(frozen=True)
class Stop:
    """End the loop and close its file. `LoopProcess.close` sends this."""


Command = (
    Select | Pause | Step | SetPace | SetDeadline | SetGoal | Skip | Pin | Ban | AddNote | ChangeSettings | Exclude
    | Undo | Redo | AddStimuli | AddFeatures | AddNetworkFeatures | LoadFeatures | RemoveFeatures | UsePopulation
    | SetTiming | SetBudget | StartTest | StopTest | MakeStimuli | StopMaking | RunJob | CancelJob | Stop
)  # fmt: skip

# Updates.


@dataclass(frozen=True)
class GuidanceState:
    """All that decides the next suggestion, besides the trials."""

    goal: str = "map"
    units: tuple[str, ...] | None = None
    reference: str | None = None
    pinned: tuple[str, ...] = ()
    banned: frozenset[str] = frozenset()
    skipped: frozenset[str] = frozenset()
    pending: tuple[str, ...] = ()
    """Played, but not yet closed."""
    allowed: tuple[str, ...] | None = None
    """What the rig or the replay can still play. None: all."""
    level: float | None = None
    in_turn: bool = False
    unreviewed: frozenset[str] = frozenset()
    """Those of the `banned` that are new, and that the user has yet to allow or ban."""


@dataclass(frozen=True)
class Status:
    """The state of the loop. The first one says that loading is over."""

    mode: Literal["demo", "opened", "replay", "rig"]
    name: str
    file: Path | None
    """The experiment file, unless it is a temporary one."""
    trials: int
    units: tuple[str, ...]
    settings: Mapping[str, Any]
    """The fields of `analysis.Settings` in force."""
    guidance: GuidanceState = GuidanceState()
    paused: bool = False
    excluded_trials: frozenset[int] = frozenset()
    excluded_units: frozenset[str] = frozenset()
    undo: str = ""
    """What `Undo` would take back, or empty."""
    redo: str = ""
    observed_s: tuple[float, float] | None = None
    """The span from onset that every trial observed, within which the response window can move."""
    link: Link | None = None
    """The source's. None where there is no source: an opened recording, or a rig that sends its own spikes."""
    address: tuple[str, int] | None = None
    """Where the rig server listens."""
    clients: int = 0
    """Rig scripts connected now."""
    last_request_time: float | None = None
    """When a rig last spoke, as from `time.time`."""
    last_trial_time: float | None = None
    last_stimulus: str | None = None
    last_counts: Mapping[str, float] = field(default_factory=dict)
    """Each recorded unit's spikes (or value) in the last trial: 0 is silent, absent is not recorded."""
    lost: int = 0
    """Stimuli that were played but gave no trial, with those that are held back."""
    held: int = 0
    """Plays that are on disk but unlabelled, since their edges could be paired in more than one way."""
    advice: str = ""
    """What would settle those, if `SetTiming` still can."""
    last_problem: str = ""
    """Why the last of those gave none."""
    late: int = 0
    """Suggestions that missed the deadline and were drawn at random."""
    deadline_s: float = DEFAULT_DEADLINE_S
    trials_per_s: float | None = None
    """The pace of a demo or replay."""
    population: str = ""
    """The name of the recording given to `UsePopulation`, or empty."""
    log_length: int = 0
    stimulus_count: int = 0
    in_space: bool = False
    """The stimuli are a space's, and grow with the trials."""
    budget: Budget | None = None
    finished: str = ""
    """Why the run has stopped by itself, if it has."""
    making: MakeStimuli | None = None
    making_state: str = ""
    """What that order is doing or waiting for."""
    features_version: int = 0
    """Rises when the features of the stimuli so far change."""
    flags: Mapping[str, Flag] = field(default_factory=dict)
    """The cells that have drifted, fallen silent or stopped being recorded."""
    tests: tuple[IsoPlan, ...] = ()

    @property
    def stimuli_version(self) -> tuple[int, int]:
        """Changes when stimuli or features are added, but not with a space's new points."""
        return 0 if self.in_space else self.stimulus_count, self.features_version

    @property
    def basis(self) -> tuple[Any, ...]:
        """All that the model rests on besides its trials."""
        return self.settings, self.excluded_trials, self.excluded_units, self.stimuli_version


@dataclass(frozen=True)
class Working:
    """Progress of loading or of a refit. A share of 1 ends it."""

    share: float
    text: str


@dataclass(frozen=True, eq=False)
class Catalogue:
    """The stimuli and the model's rows. It comes before any snapshot that rests on it, and again when it changes."""

    stimuli: Stimuli
    rows: Rows
    unit_labels: Mapping[str, Mapping[str, str]]
    remarks: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Upcoming:
    """The next few suggestions; the first is what the rig would get now. If there are none, `problem` says why."""

    suggestions: tuple[Suggestion, ...]
    problem: str = ""


@dataclass(frozen=True, eq=False)
class Tests:
    """Every iso-response test as it stands."""

    results: tuple[IsoResult, ...]


@dataclass(frozen=True, eq=False)
class Shown:
    """The snapshot for the latest `Select`, never for an earlier one. If there is none, `problem` says why.

    A cell's first may be a sketch, without directions or the partition "sets". The whole one follows at once.
    """

    selection: Select
    snapshot: CellSnapshot | None
    problem: str = ""


@dataclass(frozen=True, eq=False)
class Responses:
    """The single trials of a new `Select`. They need no fit, and so come ahead of its `Shown`."""

    units: tuple[str, ...]
    raster: Raster


@dataclass(frozen=True, eq=False)
class Scores:
    """The scores of every cell, or of those that are ready, as they stood after so many trials."""

    cells: tuple[CellScores, ...]
    trials: int
    provisional: bool = False
    """They are of the quick pass, and verdicts may yet change with no further trial."""

    def after(self, trials: int) -> Scores:
        """Without any "too little data" that so many trials have long outgrown, as they can on a busy computer."""
        if trials <= 2 * self.trials + 30:
            return self
        return replace(self, cells=tuple(cell for cell in self.cells if cell.verdict != "too little data"))


@dataclass(frozen=True, eq=False)
class Tunings:
    """What cells do, by unit, as they stood after so many trials."""

    cells: Mapping[str, CellTuning]
    trials: int
    segment_s: float = 0.0
    """That of the rows which they name."""
    more: bool = False
    """They join those already sent, instead of replacing them all."""


@dataclass(frozen=True)
class Scoring:
    """Progress towards the next `Scores`. A share of 1 ends it."""

    share: float
    text: str


@dataclass(frozen=True)
class Logged:
    """Lines of the log that follow those already sent: suggestions, what was played, notes, exclusions, losses."""

    entries: tuple[LogEntry, ...]


@dataclass(frozen=True)
class Notice:
    """Something to tell the user, in plain text. The loop carries on."""

    text: str
    level: Literal["info", "warning", "error"] = "error"
    details: str = ""
    """A traceback, where the fault is ours."""


@dataclass(frozen=True)
class JobProgress:
    id: str
    share: float
    text: str


@dataclass(frozen=True, eq=False)
class JobDone:
    id: str
    result: Any


@dataclass(frozen=True)
class JobFailed:
    id: str
    text: str
    details: str = ""
    cancelled: bool = False


@dataclass(frozen=True)
class Ended:
    """The loop is gone, or never started. With no `problem`, it was told to stop."""

    problem: str = ""
    details: str = ""
    needs_choices: bool = False
    """The file opens only with choices from the import dialog."""


Update = (
    Status | Working | Catalogue | Upcoming | Shown | Scores | Scoring | Logged | Notice | JobProgress | JobDone
    | JobFailed | Ended | Tests | Tunings | Responses
)  # fmt: skip


@dataclass(frozen=True)
class JournalLocation:
    """Where workers find the experiment, so that no trial has to pass through the loop or the window to reach them."""

    journal: Path
    shared: Path
    """The loop's private folder; see `sharing`."""
    opened: bool = False
    """That folder holds an opened recording, and the journal only the changes to it."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """A snapshot from the worker, of the selected cell or of one that may be selected next, and what it rests on."""

    shown: Shown
    trials: int
    basis: tuple[Any, ...]


@dataclass(frozen=True)
class Batch:
    """For the worker that makes stimuli: one order with nothing left open, and the state of the run."""

    order: MakeStimuli
    status: Status
