import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from neuralbandit._base import checks


def wants_progress(wanted: bool | None) -> bool:
    """None wants it on a terminal."""
    if wanted is None:
        return sys.stderr is not None and sys.stderr.isatty()
    return checks.flag("progress", wanted)


@contextmanager
def progress_bar(
    wanted: bool | None, total: int | None, unit: str
) -> Iterator[Callable[[int], object]]:
    """Yields a function that advances a bar on standard error."""
    if not wants_progress(wanted):
        yield lambda _steps: None
        return
    from tqdm import tqdm

    large = total is None or total >= 10_000
    with tqdm(total=total, unit=f" {unit}", unit_scale=large, leave=False, smoothing=0.05) as bar:
        yield bar.update
