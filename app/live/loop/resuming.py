"""Whether what is given at a restart agrees with the experiment file."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ....acquisition import InputError, Recording, Stimuli
from ....acquisition.errors import some
from ....acquisition.journal import Journal
from ....acquisition.journal.stimulus_rows import Fingerprint

_FLAGS = {"window": "--window", "bin_width": "--bin", "segment": "--segment"}


def check_settings(journal: Journal, stored: Recording, given: Mapping[str, Any]) -> None:
    """Refuse a setting that differs from the stored one. Before the first trial, one still open may be given."""
    for name, value in given.items():
        old = stored.settings.get(name)
        unused = name in _FLAGS and stored.response_kind == "values"
        if unused or (old is None and not stored.trials):
            continue
        if not (old == value or (isinstance(old, tuple | float) and np.allclose(old, value, 0, 1e-9))):
            raise InputError(
                f"{_FLAGS.get(name, name)} {_shown(value)} conflicts with {journal.path.name}, which has "
                f"{_shown(old)}. Leave it out to resume, or give a new file."
            )


def compare_stimuli(journal: Journal, listed: Stimuli | None) -> tuple[Stimuli, Stimuli]:
    """The stored stimuli, with their files where they now are, and the new ones. One that has changed is refused."""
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
        if extra := listed.features.keys() - stored.features.keys():
            raise InputError(f"{name} was started without the features {some(extra)}. Leave them out to resume it.")
    if changed:
        raise InputError(
            f"These stimuli have changed since {name} was started: {some(dict.fromkeys(changed))}. "
            "Put the old ones back, or give the changed ones new ids, or give a new file."
        )
    if not listed:
        return stored, Stimuli(())
    if stored.media:  # the files may have moved
        moved = dict(zip(listed.ids, listed.media, strict=True))
        stored = replace(stored, media=tuple(map(moved.get, stored.ids, stored.media)))
    return stored, listed.subset(i for i, stimulus in enumerate(listed.ids) if stimulus not in stored.positions)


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
