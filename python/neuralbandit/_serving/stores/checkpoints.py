"""Images in tables. Their bytes go in small commits, so that nobody waits long for the lock."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

from neuralbandit._serving.stores.database import Database
from neuralbandit._serving.stores.images import Image

Transaction = Callable[[], AbstractContextManager[None]]

PART_BYTES = 1 << 18
KEPT_EVERY_SECONDS = 86400.0
DAYS_KEPT = 7  # besides the oldest checkpoint, from which anything later can be replayed
_PARTS_A_FOLD = 4
_PAUSE_SECONDS = 0.0005  # between commits, so that a waiting writer gets in


class Entry(NamedTuple):
    serial: int
    number: int
    time: float
    is_kept: int  # if not, the next checkpoint takes its place
    oldest_needed: int


class Shelf:
    """The checkpoints, or else the snapshots."""

    def __init__(
        self, database: Database, transaction: Transaction | None = None, table: str = "checkpoint"
    ) -> None:
        self._database, self._table = database, table
        self._transaction = transaction or database.transaction

    def entries(self) -> list[Entry]:
        """Oldest first."""
        query = f"SELECT {', '.join(Entry._fields)} FROM @{self._table} ORDER BY serial"
        return list(map(Entry._make, self._database.read(query)))

    def latest_size(self) -> int:
        """In bytes, or a little more."""
        query = f"SELECT last_part - first_part FROM @{self._table} ORDER BY serial DESC LIMIT 1"
        n_parts: int = self._database.value(query)
        return n_parts * PART_BYTES

    def read(self, serial: int) -> Image:
        with self._database.transaction(writing=False):
            [(*fields, oldest, first, last, checksum)] = self._database.read(
                "SELECT number, time, expired_through, state, oldest_needed, first_part, "
                f"last_part, checksum FROM @{self._table} WHERE serial = ?",
                (serial,),
            )
            query = (
                f"SELECT bytes FROM @{self._table}_policy WHERE part BETWEEN ? AND ? ORDER BY part"
            )
            parts = [part for (part,) in self._database.stream(query, (first, last))]
        number, moment, expired_through, text = fields
        image = Image(number, moment, expired_through, text, parts, oldest)
        is_typed = all(type(part) is bytes for part in parts) and type(text) is str
        is_unsigned = serial == 0 and not checksum  # version 1 had no checksum
        if not is_typed or not (is_unsigned or image.checksum() == checksum):
            raise ValueError(f"its {self._table} at event {number} is damaged, or has been altered")
        return image

    def add(self, image: Image) -> None:
        """Takes the place of the latest, but for about one a day."""
        entries = self.entries()
        kept = [entry for entry in entries if entry.is_kept]
        is_kept = not kept or image.time - kept[-1].time >= KEPT_EVERY_SECONDS
        self.put(image, {*kept[:1], *kept[-DAYS_KEPT:]}, is_kept=is_kept)

    def put(
        self,
        image: Image,
        survivors: set[Entry],
        *,
        is_kept: bool = True,
        serial: int | None = None,
        along_with: Callable[[], None] | None = None,
    ) -> None:
        """Stores an image, and deletes every other but the `survivors`, as one step."""
        database, table, checksum = self._database, self._table, image.checksum()
        self.tidy()
        first = part = 1 + (database.value(f"SELECT max(part) FROM @{table}_policy") or 0)
        for section in image.sections:
            for start in range(0, len(section), PART_BYTES):
                with self._transaction():
                    values = part, section[start : start + PART_BYTES]
                    database.write(f"INSERT INTO @{table}_policy VALUES (?, ?)", values)
                part += 1
                if len(section) > PART_BYTES:
                    self._pause(part)
        with self._transaction():
            entries = self.entries()
            self.delete([entry for entry in entries if entry not in survivors])
            serial = serial or 1 + max((entry.serial for entry in entries), default=0)
            database.write(
                f"INSERT INTO @{table} (number, time, expired_through, state, serial, is_kept, "
                "oldest_needed, first_part, last_part, checksum) VALUES (?,?,?,?,?,?,?,?,?,?)",
                (
                    *(image.number, image.time, image.expired_through, image.text, serial),
                    *(int(is_kept), image.oldest_needed, first, part - 1, checksum),
                ),
            )
            if along_with is not None:
                along_with()
        self.tidy()

    def delete(self, entries: list[Entry]) -> None:
        """Within a transaction. Their bytes stay until `tidy`."""
        for entry in entries:
            self._database.write(f"DELETE FROM @{self._table} WHERE serial = ?", (entry.serial,))

    def tidy(self) -> None:
        """Deletes the parts that belong to no image."""
        table = self._table
        for (part,) in self._database.read(
            f"SELECT part FROM @{table}_policy WHERE NOT EXISTS "
            f"(SELECT 1 FROM @{table} WHERE part BETWEEN first_part AND last_part)"
        ):
            with self._transaction():
                self._database.write(f"DELETE FROM @{table}_policy WHERE part = ?", (part,))
            self._pause(part)

    def _pause(self, part: int) -> None:
        # Writers wait while SQLite syncs what has been folded, so keep that little.
        if part % _PARTS_A_FOLD == 0:
            self._database.fold_log()
        time.sleep(_PAUSE_SECONDS)
