"""Whether what is given at a restart agrees with the experiment file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ....acquisition import InputError, Recording, Space, Stimuli, Trial
from ....acquisition.errors import some
from ....acquisition.journal import Journal
from ....acquisition.journal.stimulus_rows import Fingerprint
from ....acquisition.sources import RIG

_FLAGS = {"window": "--window", "bin_width": "--bin", "segment": "--segment"}
_SHARE_FLAGS = {"blank_share": "--blanks", "repeat_share": "--repeats"}


def check_settings(journal: Journal, stored: Recording, given: Mapping[str, Any]) -> None:
    """Refuse a setting that differs from the stored one. Before the first trial, one still open may be given."""
    for name, value in given.items():
        old = stored.settings.get(name)
        unused = name in _FLAGS and stored.response_kind == "values"
        if unused or (old is None and not stored.trials):
            continue
        if not (old == value or (isinstance(old, tuple | float) and np.allclose(old, value, 0, 1e-9))):
            flag = (_FLAGS | _SHARE_FLAGS).get(name, name)
            raise InputError(
                f"{flag} {_shown(value)} conflicts with {journal.path.name}, which has "
                f"{_shown(old)}. Leave it out to resume, or give a new file."
            )


def source_to_resume(journal: Journal, last: Trial | None) -> str:
    """Where a run's spikes came from. Files of format 1 do not say, but a source's onsets are on its own clock."""
    if (source := journal.state("source")) is None and last and last.onset_s and journal.runs():
        raise InputError(f"{journal.path.name} does not say where its spikes came from. Give --source as before.")
    return source or RIG


def check_space(journal: Journal, given: Stimuli | Space | None) -> None:
    """Refuse a space in place of a list, a list in place of a space, and other ranges or rules than those stored."""
    stored, name = journal.stimuli().space, journal.path.name
    if given is None or not (stored or isinstance(given, Space)):
        return
    if not (stored and isinstance(given, Space)):
        raise InputError(f"{name} was started with a {'space' if stored else 'list'}. Give the same, or a new file.")
    changed = sorted({parameter.name for parameter in set(stored.parameters) ^ set(given.parameters)})
    if changed := changed + ["the rules"] * (set(stored.exclude) != set(given.exclude)):
        raise InputError(
            f"The space has changed since {name} was started: {some(changed)}. Leave it out to resume with the "
            "stored one, or give a new file."
        )


def compare_stimuli(journal: Journal, listed: Stimuli | None) -> tuple[Stimuli, Stimuli]:
    """The stored stimuli with all that the list adds to them, and the new ones. One that has changed is refused."""
    stored, name = journal.stimuli(), journal.path.name
    changed = journal.changed_stimuli
    if listed:
        shared = [stimulus for stimulus in stored.ids if stimulus in listed.positions]
        if listed.kind != stored.kind or not shared:
            raise InputError(f"These are not the stimuli of {name}. Give its own to resume it, or give a new file.")
        files = {stimulus: known for stimulus, known in journal.fingerprints().items() if stimulus in listed.positions}
        media = dict(zip(listed.ids, listed.media, strict=False))
        changed = [stimulus for stimulus, known in files.items() if not _matches(known, media[stimulus])]
        changed += _differing(stored.subset(map(stored.index, shared)), listed.subset(map(listed.index, shared)))
    if changed:
        raise InputError(
            f"These stimuli have changed since {name} was started: {some(dict.fromkeys(changed))}. "
            "Put the old ones back, or give the changed ones new ids, or give a new file."
        )
    if not listed:
        return stored, Stimuli(())
    new = listed.subset(i for i, stimulus in enumerate(listed.ids) if stimulus not in stored.positions)
    return _amended(stored, listed), new


def rows_problem(stimuli: Stimuli, listed: Stimuli, name: str) -> str:
    """Why a code cannot stand for a row, if a listed stimulus is not in the row that it has in the experiment."""
    if not (
        moved := [stimulus for row, stimulus in enumerate(listed.ids) if stimuli.positions.get(stimulus, row) != row]
    ):
        return ""
    return (
        f"Codes stand for rows, and these stimuli have moved to other rows since {name} was started: {some(moved, 5)}. "
        "Put them back and add new stimuli at the end, or give a new file."
    )


def _amended(stored: Stimuli, listed: Stimuli) -> Stimuli:
    """The stored stimuli with the list's files, groups, and new parameters and features. Unlisted ones lack those."""
    rows = np.array([listed.positions.get(stimulus, len(listed)) for stimulus in stored.ids])
    blank = Stimuli(("",), listed.kind, (None,) * bool(listed.media)).with_feature_sets_of(listed)
    given = replace(listed, ids=tuple(map(str, range(len(listed)))), declared=()).extended(blank)
    parameters = {name: column[rows] for name, column in given.parameters.items() if name not in stored.parameters}
    features = {
        name: [arrays[row] for row in rows] for name, arrays in given.features.items() if name not in stored.features
    }

    def taken(old: Sequence[Any], new: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(new[row] if row < len(listed) else old[at] for at, row in enumerate(rows)) if new else tuple(old)

    declared = {parameter.name: parameter for parameter in (*stored.declared, *listed.declared)}
    return replace(
        stored,
        media=taken(stored.media, listed.media),
        parameters={**stored.parameters, **parameters},
        groups=taken(stored.groups or ("",) * len(stored) * bool(listed.groups), listed.groups),
        features={**stored.features, **features},
        declared=tuple(declared.values()),
        fitted=0 if parameters or features else stored.fitted,
    )


def _matches(known: Fingerprint, medium: object) -> bool:
    return isinstance(medium, Path) and known.matches(medium.resolve())


def _differing(old: Stimuli, new: Stimuli) -> list[str]:
    pairs = [(old.parameters[name], new.parameters[name]) for name in old.parameters if name in new.parameters]
    pairs += [(old.features[name], new.features[name]) for name in old.features if name in new.features]
    return [stimulus for i, stimulus in enumerate(old.ids) if any(_differ(a[i], b[i]) for a, b in pairs)]


def _differ(a: Any, b: Any) -> bool:
    return not np.array_equal(a, b) and not (np.all(a != a) and np.all(b != b))


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return " ".join(map(_shown, value))
    return "none" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
