"""An agent's state in tables: whole for a checkpoint, or for a snapshot what choosing needs.

An image is a manifest and chunks, which are known by their hashes. That checks them, and lets a
snapshot be written and fetched only where it has changed. They go in small commits, so that nobody
waits long for the lock.
"""

import hashlib
import json
import time
import zlib
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any, NamedTuple

from neuralbandit._core import core
from neuralbandit._data.encoding import NamedPolicy
from neuralbandit._policies import file_format
from neuralbandit._policies.native import from_bytes, header_of
from neuralbandit._serving.state import Identity, State
from neuralbandit._serving.stores.database import DamagedError, Database, as_json

Transaction = Callable[[], AbstractContextManager[None]]

CHUNK_BYTES = 1 << 15
_CHUNKS_A_COMMIT = 8
_COMMITS_A_FOLD = 4  # writers wait while SQLite syncs what has been folded, so keep that little
_PAUSE_SECONDS = 0.0005  # between commits, so that a waiting writer gets in
_COLUMNS = "serial", "number", "time", "is_kept", "oldest_needed", "manifest", "checksum"


class Entry(NamedTuple):
    serial: int
    number: int
    time: float
    is_kept: int  # if not, the next checkpoint takes its place
    oldest_needed: int  # of the events that recovery from it would read


class Capture:
    """Copies the state as quickly as can be. `sections()` may follow in another thread."""

    def __init__(
        self,
        state: State,
        buffer: core.Buffer | None = None,
        *,
        snapshot: bool = False,
        with_policy: bool = True,
    ) -> None:
        named, self.status = state.named, state.status()
        captured = state.engine.capture(buffer or core.Buffer(0), snapshot, with_policy)
        n_arms, copied, *self._ends = captured
        self._bytes, self._policy_header = copied.data, header_of(named.policy, n_arms)
        self.header: dict[str, Any] = {
            "identity": state.identity,
            "origin": named.origin,
            "trained_on": named.trained_on,
        }

    def sections(self) -> list[Sequence[Any]]:
        """A saved policy, its names and the ledger, each in pieces. One that was left out is []."""
        policy_end, names_end = self._ends
        if not policy_end:
            return [[], [], [self._bytes]]
        policy = file_format.pack(self._policy_header, self._bytes[:policy_end])
        return [policy, [self._bytes[policy_end:names_end]], [self._bytes[names_end:]]]


class Images:
    """The checkpoints, or else the snapshots."""

    def __init__(self, database: Database, transaction: Transaction, kind: str) -> None:
        self._database, self._transaction, self._kind = database, transaction, kind
        self._is_snapshot = kind == "snapshot"
        self._fetched: dict[int, bytes] = {}  # the chunks of the latest snapshot to be loaded
        self._loaded: tuple[Any, NamedPolicy] | None = None  # and its policy's

    def entries(self) -> list[Entry]:
        """Oldest first."""
        query = f"SELECT {', '.join(Entry._fields)} FROM @{self._kind}s ORDER BY serial"
        return list(map(Entry._make, self._database.read(query)))

    def manifest(self, serial: int) -> dict[str, Any]:
        query = f"SELECT {', '.join(_COLUMNS)} FROM @{self._kind}s WHERE serial = ?"
        for *row, checksum in self._database.read(query, (serial,)):
            if checksum == _hash(repr(row).encode()):
                return dict(json.loads(row[-1]))
        raise DamagedError(f"its {self._kind} is damaged, or has been altered")

    def load(self, serial: int) -> tuple[State, dict[str, Any]]:
        """Within a transaction. The state, whose held decisions need their rows, and its header."""
        header = self.manifest(serial)
        policy, names, ledger = header["sections"]
        chunks = self._fetch([*policy, *names, *ledger], header["salt"])
        if self._loaded is not None and self._loaded[0] == (policy, names):
            named = self._loaded[1]
        else:
            saved, named_as = (b"".join(map(chunks.__getitem__, ids)) for ids in (policy, names))
            loaded = from_bytes(saved, snapshot=self._is_snapshot)
            named = NamedPolicy.loaded(loaded, named_as, snapshot=self._is_snapshot)
        named.origin, named.trained_on = header["origin"], header["trained_on"]
        state = State(named, Identity(*header["identity"]))
        state.engine.load(b"".join(map(chunks.__getitem__, ledger)), self._is_snapshot)
        if self._is_snapshot:
            self._fetched, self._loaded = chunks, ((policy, names), named)
        return state, header

    def put(
        self,
        capture: Capture,
        survivors: Collection[Entry] = (),
        *,
        is_kept: bool = True,
        serial: int | None = None,
        along_with: Callable[[], None] | None = None,
    ) -> int:
        """Stores an image and deletes all but the `survivors`, as one step. Returns its cost."""
        database, kind, entries = self._database, self._kind, self.entries()
        serial = serial or 1 + max((entry.serial for entry in entries), default=0)
        # Checkpoints share no chunk, so that damage to one leaves the one before it.
        salt = "" if self._is_snapshot else f"{serial} {time.time_ns()}"
        stored, chunks, sections = self._chunk_ids(), dict[int, Any](), []
        for place, pieces in enumerate(capture.sections()):
            cut = [
                it[at : at + CHUNK_BYTES] for it in pieces for at in range(0, len(it), CHUNK_BYTES)
            ]
            ids = [_hash(chunk, salt) for chunk in cut]
            chunks |= {key: chunk for key, chunk in zip(ids, cut, strict=True) if key not in stored}
            sections.append(ids or self.manifest(entries[-1].serial)["sections"][place])
        pack = (lambda chunk: zlib.compress(chunk, 1)) if self._is_snapshot else (lambda it: it)
        rows = [(key, pack(chunk)) for key, chunk in chunks.items()]
        manifest = as_json({**capture.header, "salt": salt, "sections": sections})
        status = capture.status
        row = [serial, status.number, status.time + 0.0, int(is_kept), status.oldest_held, manifest]

        def add(some: Sequence[Any]) -> None:
            for chunk in some:
                database.write(f"INSERT INTO @{kind}_chunks VALUES (?, ?)", chunk)

        self._in_small_commits(add, rows[_CHUNKS_A_COMMIT:])
        with self._transaction():
            add(rows[:_CHUNKS_A_COMMIT])
            self.delete([entry for entry in self.entries() if entry not in survivors])
            database.insert(f"{kind}s", _COLUMNS, [[*row, _hash(repr(row).encode())]])
            if along_with is not None:
                along_with()
            unused = self._unused()
            self._delete_chunks(unused[:_CHUNKS_A_COMMIT])
        self._in_small_commits(self._delete_chunks, unused[_CHUNKS_A_COMMIT:])
        return sum(len(chunk) for _, chunk in rows)

    def delete(self, entries: list[Entry]) -> None:
        """Within a transaction. Their chunks stay until `tidy`, or the next `put`."""
        for entry in entries:
            self._database.write(f"DELETE FROM @{self._kind}s WHERE serial = ?", (entry.serial,))

    def tidy(self) -> None:
        self._in_small_commits(self._delete_chunks, self._unused())

    def _fetch(self, ids: list[int], salt: str) -> dict[int, bytes]:
        chunks = {key: self._fetched[key] for key in ids if key in self._fetched}
        query = f"SELECT id, bytes FROM @{self._kind}_chunks WHERE id IN $numbers"
        for key, stored in self._database.read(query, (as_json(list(set(ids) - set(chunks))),)):
            with suppress(TypeError, zlib.error):
                chunk = zlib.decompress(stored) if self._is_snapshot else stored
                if _hash(chunk, salt) == key:
                    chunks[key] = chunk
        if len(chunks) < len(set(ids)):
            raise DamagedError(f"its {self._kind} is damaged, or has been altered")
        return chunks

    def _chunk_ids(self) -> set[int]:
        return {key for (key,) in self._database.read(f"SELECT id FROM @{self._kind}_chunks")}

    def _unused(self) -> list[int]:
        unused = self._chunk_ids()
        for entry in self.entries():
            try:
                unused.difference_update(*self.manifest(entry.serial)["sections"])
            except DamagedError:
                continue  # nothing can be recovered from it
        return list(unused)

    def _delete_chunks(self, ids: Sequence[int]) -> None:
        statement = f"DELETE FROM @{self._kind}_chunks WHERE id IN $numbers"
        self._database.write(statement, (as_json(ids),))

    def _in_small_commits(self, write: Callable[[Sequence[Any]], None], items: list[Any]) -> None:
        for commit, start in enumerate(range(0, len(items), _CHUNKS_A_COMMIT), 1):
            with self._transaction():
                write(items[start : start + _CHUNKS_A_COMMIT])
            if commit % _COMMITS_A_FOLD == 0:
                self._database.fold_log()
            time.sleep(_PAUSE_SECONDS)


def _hash(data: Any, salt: str = "") -> int:
    digest = hashlib.sha256(salt.encode())
    digest.update(data)
    return int.from_bytes(digest.digest()[:8], "little") >> 1
