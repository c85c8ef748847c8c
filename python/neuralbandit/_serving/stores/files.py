"""SQLite's files: telling ours from others', who may read them, and keeping their locks."""

import fcntl
import os
import sqlite3
import struct
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from neuralbandit._base.checks import describe
from neuralbandit._base.files import PathLike
from neuralbandit._serving.stores.database import StoreError

# The bytes that a connection locks to show that it is there: of the file, and of the WAL's index.
_PRESENCE = {"": (0x40000002, 510), "-shm": (128, 1)}


class Kind(NamedTuple):
    application_id: int
    noun: str


JOURNAL = Kind(0x4E42414E, "journal")  # "NBAN"
STORE = Kind(0x4E425354, "store")  # "NBST"

_guards: dict[Path, list[int]] = {}  # descriptors
_n_connections: Counter[Path] = Counter()
_guarding = threading.RLock()
# Those that were open when this process was forked. SQLite's record of its locks on them is wrong.
_inherited: set[Path] = set()


def check_path(path: PathLike, kind: Kind) -> Path:
    if not isinstance(path, (str, os.PathLike)):
        raise TypeError(f"path must be a file's path or None, but got {describe(path)}")
    if os.fspath(path) in ("", ":memory:"):
        raise ValueError(f"path {path!r} names no file; pass path=None for an agent in memory")
    if "://" in os.fspath(path):
        raise ValueError("path must be a file's path; pass a URL as storage=")
    resolved = Path(path).resolve()  # so that a symbolic link finds the same lock
    if not resolved.parent.is_dir():
        raise FileNotFoundError(f"cannot open {path}: there is no folder {resolved.parent}")
    if resolved.exists() and not resolved.is_file():
        raise ValueError(f"cannot open {path}: it is not a regular file")
    if not is_new(resolved) and resolved not in _inherited:
        _check_is_ours(resolved, kind)
    return resolved


def is_new(path: Path) -> bool:
    return not path.exists() or path.stat().st_size == 0


def create(path: Path) -> None:
    """For its owner alone: it will hold visitors' contexts, and the key that signs ids."""
    # Not by open(): closing any descriptor of a file releases SQLite's locks on it.
    connect(path, "mode=rwc").close()
    make_private(path)


def make_private(path: Path) -> None:
    """Unless somebody has already chosen who may read it. SQLite's other files follow this one."""
    for file in path, Path(f"{path}-wal"), Path(f"{path}-shm"):
        with suppress(FileNotFoundError, PermissionError):
            if file.stat().st_mode & 0o777 == 0o644:  # as SQLite makes them
                file.chmod(0o600)


def lock_file(path: Path) -> BinaryIO:
    return Path(f"{path}-lock").open("ab")


def connect(path: Path, options: str) -> sqlite3.Connection:
    uri = f"{path.as_uri()}?{options}"
    try:
        return sqlite3.connect(
            uri, uri=True, timeout=0, isolation_level=None, check_same_thread=False
        )
    except sqlite3.Error as error:
        raise StoreError(f"cannot open {path}: {error}") from error


def guard(path: Path) -> bool:
    """Doubles a connection's locks with ones that only their own descriptor can release.

    SQLite's belong to the process, and go when it closes the file in any way, as copying it does.
    An outside reader would then take itself for the last, and delete the WAL that is in use.
    """
    if sys.platform != "linux" or not Path(f"{path}-shm").exists():
        return False
    with _guarding:
        if path not in _guards:
            _guards[path] = [os.open(f"{path}{end}", os.O_RDONLY) for end in _PRESENCE]
            _lock(path, fcntl.F_RDLCK)
        _n_connections[path] += 1
    return True


@contextmanager
def unguarding(path: Path) -> Iterator[None]:
    """Around the closing of a connection. The last must find no lock, to delete the WAL."""
    with _guarding:
        _n_connections[path] -= 1
        if not _n_connections[path]:
            _lock(path, fcntl.F_UNLCK)
        yield
        if not _n_connections[path]:
            del _n_connections[path]
            for descriptor in _guards.pop(path):
                os.close(descriptor)


def refuse_inherited(path: Path) -> None:
    if path in _inherited:
        raise RuntimeError(
            f"this process was forked while its parent had {path} open, so it cannot open it; "
            "create the agent after the fork"
        )


def note_inherited(path: Path) -> None:
    """In a forked child."""
    global _guarding
    _guarding = threading.RLock()
    _inherited.add(path)
    for descriptor in _guards.pop(path, ()):
        os.close(descriptor)


def _lock(path: Path, kind: int) -> None:
    for descriptor, span in zip(_guards[path], _PRESENCE.values(), strict=True):
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLKW, struct.pack("hhqqi4x", kind, 0, *span, 0))


def _check_is_ours(path: Path, kind: Kind) -> None:
    """Reads the header without locking, recovering or creating anything."""
    application = 0
    with closing(connect(path, "mode=ro&immutable=1")) as connection:
        try:
            # Accepts a file that is shorter than its header says: the rest may be in the WAL.
            connection.execute("PRAGMA writable_schema = ON")
            (application,) = connection.execute("PRAGMA application_id").fetchone()
        except sqlite3.DatabaseError:
            pass
    if application != kind.application_id:
        advice = {
            JOURNAL.application_id: "it is a journal: pass path=, or run `neuralbandit move`; ",
            STORE.application_id: "it is a shared store: pass storage=; ",
        }.get(application, "")
        raise ValueError(
            f"{path} is not an agent's {kind.noun}; {advice}it has been left as it was"
        )
