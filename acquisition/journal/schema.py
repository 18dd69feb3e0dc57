"""The tables of an experiment file, its version, and opening it."""

import json
import os
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ..errors import InputError, some

VERSION = 2
APPLICATION_ID = int.from_bytes(b"IsoR")
MOST_UNITS = 20_000

ABILITIES: frozenset[str] = frozenset()
"""What this release understands of the state "needs". A later addition that an older reader must not overlook is named
there, and keeps its data in `state` or in a `details` column, so that the tables stay as they are."""

_STEPS = (
    f"""
PRAGMA application_id = {APPLICATION_ID};
CREATE TABLE state (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE stimuli (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, rate_hz INTEGER,
    file TEXT, relative_file TEXT, bytes INTEGER, modified_ns INTEGER, sha256 TEXT
);
CREATE TABLE arrays (
    role TEXT NOT NULL, name TEXT NOT NULL, stimulus INTEGER NOT NULL,
    dtype TEXT NOT NULL, shape TEXT NOT NULL, data BLOB NOT NULL, UNIQUE (role, name, stimulus)
);
CREATE TABLE units (position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);
CREATE TABLE trials (
    position INTEGER PRIMARY KEY, run TEXT, id INTEGER, stimulus TEXT NOT NULL, time REAL NOT NULL,
    onset_s REAL NOT NULL, observed_start_s REAL, observed_stop_s REAL, observed_assumed INTEGER NOT NULL,
    duration_s REAL, random INTEGER NOT NULL, unit_count INTEGER NOT NULL,
    recorded BLOB, spike_times BLOB, spike_units BLOB, amplitudes BLOB, UNIQUE (run, id)
);
CREATE TABLE played (
    run TEXT NOT NULL, id INTEGER NOT NULL, stimulus TEXT NOT NULL, time REAL NOT NULL, random INTEGER NOT NULL,
    lost TEXT, PRIMARY KEY (run, id)
) WITHOUT ROWID;
CREATE TABLE log (
    position INTEGER PRIMARY KEY, time REAL NOT NULL, trials INTEGER NOT NULL, kind TEXT NOT NULL,
    text TEXT NOT NULL, stimulus TEXT NOT NULL, random INTEGER NOT NULL
);
""",
    """
ALTER TABLE stimuli ADD COLUMN details TEXT;
ALTER TABLE trials ADD COLUMN details TEXT;
ALTER TABLE played ADD COLUMN details TEXT;
ALTER TABLE played ADD COLUMN held INTEGER NOT NULL DEFAULT 0;
CREATE TABLE edges (
    time REAL PRIMARY KEY, onset_s REAL, observed_start_s REAL, observed_stop_s REAL,
    units TEXT, spike_times BLOB, spike_units BLOB
);
""",
)
"""What makes each version from the one before."""


class CannotStore(InputError):
    """The disk did not take a write. The file is as it was, and the same write may be tried again."""


def is_journal(path: Path | str) -> bool:
    """Whether a path is an experiment file, of any version."""
    path = Path(path)
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a long name)
        return False
    # SQLite reads the header: closing a handle of our own would drop the locks that this process holds on the file.
    try:
        with closing(_open(path, "immutable=1")) as database:
            database.execute("PRAGMA writable_schema = ON")  # tolerates a header that is ahead of the file's length
            return database.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
    except sqlite3.Error:
        return False


def side_file(path: Path, kind: str) -> Path:
    """The file that SQLite, or the writer's lock, keeps beside an experiment file."""
    real = path.resolve()
    return real.with_name(f"{real.name}-{kind}")


def is_writable(path: Path) -> bool:
    """Whether an experiment file can be written, and SQLite's own files made beside it."""
    if not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
        return False
    probe = path.with_name(f".{uuid.uuid4().hex[:8]}")  # on Windows, os.access knows nothing of permissions
    try:
        probe.touch(exist_ok=False)
    except OSError as error:
        return not isinstance(error, PermissionError)
    with suppress(OSError):
        probe.unlink()
    return True


def version_of(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]


def details_column(database: sqlite3.Connection) -> str:
    """What to select for a table's `details`, which version 1 lacks."""
    return "details" if version_of(database) > 1 else "NULL"


def migrate(database: sqlite3.Connection) -> None:
    """Bring a file up to `VERSION` in one transaction, so that a crash leaves it whole in either version."""
    if steps := _STEPS[version_of(database) :]:
        with database:
            database.executescript(f"BEGIN IMMEDIATE; {''.join(steps)} PRAGMA user_version = {VERSION}; COMMIT")


def connect(path: Path) -> sqlite3.Connection:
    """Open an existing experiment file of a version that we know. Transactions are begun explicitly."""
    if not path.exists():
        raise InputError(f"The experiment file {path} does not exist. Check the name and the folder.")
    if not is_journal(path):
        raise InputError(f"{path} is not an experiment file. Give one that isoresponse wrote, or a name not yet used.")
    real = path.resolve()
    at_rest = not side_file(path, "wal").exists()
    with readable(path):
        database = _open(path, "mode=rw" if is_writable(real) else "immutable=1" if at_rest else "mode=ro")
        try:
            database.execute("PRAGMA trusted_schema = OFF")
            if (version := version_of(database)) > VERSION:
                raise InputError(
                    f"{path} has format version {version}, and this isoresponse reads up to {VERSION}. "
                    "Install a newer isoresponse."
                )
            if database.execute("SELECT 1 FROM sqlite_master WHERE type = 'trigger' OR " + _SHADOWED).fetchone():
                raise ValueError("its tables have been altered")
            needs = database.execute("SELECT json FROM state WHERE name = 'needs'").fetchone()
            if unknown := sorted(set(json.loads(needs[0]) if needs else ()) - ABILITIES):
                raise InputError(f"{path} uses {some(unknown)}, which needs a newer isoresponse. Install one.")
        except BaseException:
            database.close()
            raise
    return database


_SHADOWED = "(type = 'view' AND name IN ('state', 'stimuli', 'arrays', 'units', 'trials', 'played', 'log', 'edges'))"


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading a damaged file into one message."""
    try:
        yield
    except InputError:
        raise
    except (sqlite3.Error, ValueError, TypeError, LookupError, AttributeError) as error:
        raise InputError(
            f"{path} cannot be read ({error}). If it was copied during a run, copy it again once the run has stopped."
        ) from error


def _open(path: Path, how: str) -> sqlite3.Connection:
    return sqlite3.connect(uri(path, how), 5.0, isolation_level=None, check_same_thread=False, uri=True)


def uri(path: Path, how: str) -> str:
    """SQLite's address of a file. A Windows network share goes in the path, since SQLite takes no host."""
    address = path.resolve().as_uri().removeprefix("file://")
    return f"file://{address if address.startswith('/') else '//' + address}?{how}"
