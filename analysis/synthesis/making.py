"""Making new stimuli for some cells, from the request to the files."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import count as counted
from pathlib import Path
from typing import Any

import numpy as np

from ...acquisition.errors import InputError, check_choice
from ...acquisition.files.saving import drafting
from ...acquisition.progress import Progress, no_progress, part
from ...acquisition.stimuli import BLANK, Stimuli
from ..features import describe
from ..model.base import ResponseModel
from ..responses.data import Units
from ..threads import one_thread
from .driving import Driving
from .images import ImageWorkshop
from .matching import Matching
from .ranking import Ranker, originals
from .search import Goal, Workshop, search
from .sounds import SoundWorkshop

GOALS = ("drive", "iso")
MOST_AT_ONCE = 200
MOST_MEASURED = 300
"""The limits come from up to so many of the user's stimuli, evenly spread, which can only make them stricter."""


def check_request(stimuli: Stimuli, goal: str, count: int, reference: str | None) -> None:
    """Refuse what no number of trials would make possible."""
    check_choice("goal for new stimuli", goal, GOALS)
    if stimuli.kind not in ("sound", "image"):
        raise InputError(
            "New stimuli are made from sounds or images, and these are neither. Use a space of parameters."
        )
    if not isinstance(count, int | np.integer) or not 1 <= count <= MOST_AT_ONCE:
        raise InputError(f"{count!r} stimuli cannot be made at once. Ask for 1 to {MOST_AT_ONCE}.")
    if goal == "iso" and reference is None:
        raise InputError("Metamers need a reference stimulus to match. Choose one.")
    if goal != "iso" and reference is not None:
        raise InputError(f"A reference is for the goal 'iso', not {goal!r}. Leave it out, or change the goal.")
    if reference is not None:
        stimuli.index(reference)


class TooEarly(InputError):
    """There are not yet the trials to guide the making."""


class Maker:
    """Keeps the pool's limits from one request to the next."""

    def __init__(self, ranker: Ranker) -> None:
        self._ranker = ranker
        self._workshop: tuple[list[int], Workshop] | None = None

    @one_thread()
    def make(
        self,
        model: ResponseModel,
        goal: str,
        units: Units | None,
        count: int,
        folder: Path | str,
        reference: str | None = None,
        banned: Collection[str] = (),
        progress: Progress = no_progress,
    ) -> Stimuli:
        """Write the files, and return them described, but add nothing. See `Experiment.create_stimuli`."""
        data, basis, stimuli = model.data, model.basis, model.data.stimuli
        check_request(stimuli, goal, count, reference)
        cells, (usable, supplied) = data.unit_positions(units), _parents(stimuli, banned)
        if (ranking := self._ranker.ranking(basis, cells)) is None:
            raise TooEarly(
                "New stimuli are guided by the responses, and none differ so far. Play more of the pool first, or "
                "choose a cell that fires."
            )
        progress(0.0, "Measuring the pool's limits")
        workshop = self._workshop_for(
            stimuli, supplied[np.unique(np.linspace(0, len(supplied) - 1, MOST_MEASURED).astype(int))]
        )
        if reference is None:
            aim: Goal = Driving(ranking, usable, supplied)
        else:
            aim = Matching(model, cells, stimuli.index(reference), ranking.points, usable, supplied)
        rng = np.random.default_rng([data.settings.seed, len(data.trials), len(stimuli)])
        found = search(aim, workshop, basis, count, rng, part(progress, 0.1, 0.9))
        named = None if units is None else [data.units[cell] for cell in cells]
        asked = {"goal": goal, "units": named, "reference": reference}
        folder, recipes, files = Path(folder).absolute(), dict[str, dict[str, Any]](), list[Path]()
        names, changes = _free_names(stimuli, folder, goal), workshop.changes()
        try:
            for candidate, expected in found:
                (parent, mate), steps = candidate.parents(changes), candidate.steps
                with drafting(folder / f"{goal}{workshop.ending(stimuli, parent)}") as draft:
                    try:
                        if workshop.write(stimuli, parent, mate, steps, draft):
                            files.append(_claimed(draft, names))
                            parents = [stimuli.ids[position] for position in dict.fromkeys((parent, mate))]
                            recipes[files[-1].stem] = asked | {"trials": len(data.trials), "parents": parents}
                            recipes[files[-1].stem] |= {"steps": steps, "expected": expected}
                    finally:
                        draft.unlink(missing_ok=True)
                if len(files) == count:
                    break
            if not files:
                raise InputError(f"No new {stimuli.kind} stayed within the pool's limits. Give a more varied pool.")
            groups = (f"new ({goal})",) * len(files) if stimuli.groups else ()
            made = Stimuli(tuple(recipes), stimuli.kind, tuple(files), groups=groups, recipes=recipes)
            return describe(made, part(progress, 0.9, 1.0), like=stimuli)
        except BaseException:
            for file in files:
                file.unlink(missing_ok=True)
            raise

    def _workshop_for(self, stimuli: Stimuli, measured: np.ndarray) -> Workshop:
        if self._workshop is None or self._workshop[0] != measured.tolist():
            kind = SoundWorkshop if stimuli.kind == "sound" else ImageWorkshop
            self._workshop = measured.tolist(), kind(stimuli, measured.tolist())
        return self._workshop[1]


def _parents(stimuli: Stimuli, banned: Collection[str]) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the stimuli that others may be made from, and of the user's own among them."""
    barred = {stimuli.index(name) for name in ([banned] if isinstance(banned, str) else banned)}
    barred.add(stimuli.positions.get(BLANK, -1))
    usable = np.array([k for k, medium in enumerate(stimuli.media) if medium is not None and k not in barred], int)
    if len(supplied := np.intersect1d(usable, originals(stimuli))) < 2:
        raise InputError(
            f"New stimuli need two or more of your own {stimuli.kind}s that are not banned, with their files on this "
            "computer. Put the files back, or lift a ban."
        )
    return usable, supplied


def _free_names(stimuli: Stimuli, folder: Path, goal: str) -> Iterator[str]:
    """Ids that neither a stimulus nor a file in the folder has."""
    taken = {file.stem for file in folder.glob(f"{goal}-*")}
    names = (f"{goal}-{number:04}" for number in counted(len(stimuli.recipes) + 1))
    return (name for name in names if name not in stimuli.positions and name not in taken)


def _claimed(draft: Path, names: Iterator[str]) -> Path:
    """Give a draft the first name that no other experiment has taken meanwhile."""
    while True:
        file = draft.with_name(next(names) + draft.suffix)
        try:
            file.touch(exist_ok=False)
        except FileExistsError:
            continue
        return draft.replace(file)
