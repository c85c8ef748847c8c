"""What the learner publishes: all that choosing and `stats()` need, and no visitor's context."""

from __future__ import annotations

import secrets
from contextlib import suppress
from dataclasses import astuple, dataclass, replace

from neuralbandit._core import core
from neuralbandit._serving.results import Change, Stats
from neuralbandit._serving.state import State
from neuralbandit._serving.stores.checkpoints import Shelf, Transaction
from neuralbandit._serving.stores.database import Database
from neuralbandit._serving.stores.images import Capture
from neuralbandit._serving.stores.reading import Moment

CHECKSUM_QUERY = "SELECT checksum FROM @snapshot"


@dataclass(frozen=True)
class Snapshot:
    state: State
    checksum: str
    changes: list[Change]
    lag: float
    first_queued: int
    overtaken: frozenset[int]

    def stats(self) -> Stats:
        return replace(self.state.stats(self.changes), lag=self.lag)

    def moment(self, now: float) -> Moment:
        last = min(self.first_queued - 1, self.state.progress.number)
        return Moment(self.state, self.stats(), now, last, self.overtaken)

    def for_another_process(self) -> Snapshot:
        state = State(self.state.named, self.state.header, salt=secrets.randbits(64))
        state.engine.read(self.state.engine.write(True), True)
        state.engine.set_generator(secrets.randbits(63))
        return replace(self, state=state)


def publish(
    database: Database, state: State, lag: float = 0, fence: Transaction | None = None
) -> None:
    changes = [astuple(change) for change in state.changes()]
    capture = Capture(
        state, snapshot=True, changes=changes, lag=lag, unreleased=state.engine.unreleased()
    )
    Shelf(database, fence, "snapshot").put(capture.image(), set())


def load(database: Database) -> Snapshot:
    """It draws from a generator of its own."""
    shelf = Shelf(database, table="snapshot")
    try:
        with database.transaction(writing=False):
            entries, checksum = shelf.entries(), database.value(CHECKSUM_QUERY)
            if not entries:
                raise ValueError("its snapshot is missing")
            image = shelf.read(entries[-1].serial)
        state, data = image.restore(snapshot=True, salt=secrets.randbits(64))
    except ValueError as error:
        raise ValueError(f"cannot load from {database.label}: {error}") from None
    state.engine.set_generator(secrets.randbits(63))
    with suppress(ValueError):  # encodes the arms' descriptions now, so that no visitor waits
        visit = core.Reader(state.named.engine).visit({}, None, None, 0, None, None)
        state.engine.probabilities(visit, True)
    first_queued, overtaken = data["unreleased"]
    changes = [Change(*change) for change in data["changes"]]
    return Snapshot(state, checksum, changes, data["lag"], first_queued, frozenset(overtaken))
