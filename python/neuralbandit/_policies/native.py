"""Policies that run in the core, and their saving and loading."""

from __future__ import annotations

from typing import Any, ClassVar

from neuralbandit._base.files import PathLike
from neuralbandit._base.limits import memory_limit
from neuralbandit._core import core
from neuralbandit._policies import file_format
from neuralbandit._policies.base import Policy

KINDS: dict[str, type[NativePolicy]] = {}

# A file may claim this much memory, so that a small damaged one cannot ask for gigabytes.
_BYTES_PER_STATE_BYTE = 64
_BYTES_FOR_ANY_FILE = 2**30


class NativePolicy(Policy):
    """A subclass names its `kind` for saved files, checks its arguments, and passes them to
    `Policy.__init__` as plain-data `options`. The core's function `build` takes them in that order,
    unless the subclass overrides `_build_engine`."""

    _kind: ClassVar[str]
    _builder: ClassVar[str]
    _allowance: float | None = None  # set while loading

    def __init_subclass__(cls, kind: str | None = None, build: str = "") -> None:
        if kind is not None:
            cls._kind, cls._builder = kind, build
            KINDS[kind] = cls

    def __init__(
        self, n_features: int, n_arms: int, *, seed: int | None, options: dict[str, Any]
    ) -> None:
        self._options = options
        super().__init__(n_features, n_arms, seed=seed, options=options)

    def _build_engine(self, setup: core.Setup, n_arms: int) -> core.Engine:
        engine: core.Engine = getattr(core, self._builder)(setup, *self._options.values())
        return engine

    def _upgraded(self, config: dict[str, Any]) -> dict[str, Any]:
        """A stored configuration as this release's constructor takes it. Runs before that does."""
        return config

    def _memory_allowance(self) -> float:
        return self._allowance or memory_limit()

    def _saved_parts(self) -> list[bytes]:
        n_arms, state = self._engine.write()
        return file_format.pack(header_of(self, n_arms), state)

    def __getstate__(self) -> dict[str, Any]:
        ours = ("_engine", "_options", "_notes", "_Policy__")
        added = {name: value for name, value in vars(self).items() if not name.startswith(ours)}
        return {"saved": to_bytes(self), "attributes": added}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state["attributes"], **vars(from_bytes(state["saved"])))


def to_bytes(policy: Policy) -> bytes:
    return b"".join(policy._saved_parts())


def header_of(policy: Any, n_arms: int) -> dict[str, Any]:
    """Of a native policy whose state was written when it had this many arms."""
    config = {**policy.config, "n_arms": n_arms}
    return {"kind": policy._kind, "config": config, "notes": policy._notes}


def from_bytes(data: bytes, *, snapshot: bool = False) -> NativePolicy:
    header, state = file_format.unpack(data)
    match header:
        case {"kind": str(kind), "config": dict(config), "notes": dict(notes)}:
            if kind not in KINDS:
                raise ValueError(f"it holds a {kind[:50]!r}, which this release does not have")
        case _:
            raise ValueError("its header is damaged")
    policy = object.__new__(KINDS[kind])
    policy._allowance = min(
        memory_limit(), _BYTES_FOR_ANY_FILE + _BYTES_PER_STATE_BYTE * len(state)
    )
    try:
        KINDS[kind].__init__(policy, **policy._upgraded(config))
    except TypeError as error:
        raise ValueError(f"its configuration is damaged: {error}") from None
    del policy._allowance
    policy._engine.read(state, memory_limit(), snapshot, file_format.version_of(data) > 1)
    policy._notes = notes
    return policy


def load(path: PathLike) -> Policy:
    """Reads what `Policy.save` wrote. Nothing in the file is run as code."""
    return file_format.read(path, from_bytes)
