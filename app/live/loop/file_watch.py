"""Noticing that a stimulus file is changed in the middle of a run."""

import contextlib
import hashlib
from collections.abc import Mapping
from pathlib import Path

from ....acquisition import InputError, Stimuli
from ....acquisition.journal.stimulus_rows import Fingerprint


class FileWatch:
    """A check costs one look at the file's size and date; its content is read only once those have moved."""

    def __init__(self, stimuli: Stimuli, fingerprints: Mapping[str, Fingerprint]) -> None:
        self._watched: dict[str, tuple[Path, Fingerprint, object]] = {}
        self.add(stimuli, fingerprints)

    def add(self, stimuli: Stimuli, fingerprints: Mapping[str, Fingerprint]) -> None:
        for name, known in fingerprints.items():
            if isinstance(file := stimuli.media[stimuli.index(name)], Path):
                self._watched[name] = file, known, _stamp(file)

    def has_changed(self, stimulus: str) -> bool:
        """True once for each change that leaves the file with other content than it had at the start."""
        if stimulus not in self._watched:
            return False
        file, known, stamp = self._watched[stimulus]
        self._watched[stimulus] = file, known, (now := _stamp(file))
        return now != stamp and not known.matches(file)

    def read(self, stimulus: str) -> tuple[str, bytes]:
        """A file's name and content, if that is what it had at the start."""
        if stimulus in self._watched:
            file, known, _ = self._watched[stimulus]
            with contextlib.suppress(OSError), file.open("rb") as stream:
                if hashlib.sha256(content := stream.read(known.bytes + 1)).hexdigest() == known.sha256:
                    return file.name, content
        raise InputError(f"The file of {stimulus!r} has changed or gone. Put it back, or ban the stimulus.")


def _stamp(file: Path) -> object:
    try:
        facts = file.stat()
    except OSError:
        return None
    return facts.st_size, facts.st_mtime_ns
