import re
from collections import defaultdict
from pathlib import Path

from neuralbandit._base.files import PathLike
from neuralbandit._experiments.comparison import storage
from neuralbandit._experiments.comparison.runs import Run

_NAME = re.compile(r"seed-([0-9]+)-([0-9a-f]+)\.nbr")


class RunFolder:
    """Finished runs, a file each, named by seed and by a key that covers all that shaped them."""

    def __init__(self, path: PathLike) -> None:
        self._path = Path(path).expanduser()
        if self._path.is_file():
            raise NotADirectoryError(f"cannot keep runs in {path}: it is a file, not a folder")
        self._path.mkdir(parents=True, exist_ok=True)
        self._keys: dict[int, set[str]] = defaultdict(set)
        for file in self._path.iterdir():
            if found := _NAME.fullmatch(file.name):
                self._keys[int(found[1])].add(found[2])

    def keys_for(self, seed: int) -> frozenset[str]:
        """Those that were there at the start, less any that proved damaged."""
        return frozenset(self._keys[seed])

    def add(self, seed: int, key: str, run: Run) -> None:
        storage.write(self._file(seed, key), {key: {seed: run}})

    def get(self, seed: int, key: str) -> Run | None:
        """None if the file is damaged or gone, so that the run must be played again."""
        try:
            return storage.read(self._file(seed, key))[key][seed]
        except (ValueError, KeyError, FileNotFoundError):
            self._keys[seed].discard(key)
            return None

    def _file(self, seed: int, key: str) -> Path:
        return self._path / f"seed-{seed}-{key}.nbr"
