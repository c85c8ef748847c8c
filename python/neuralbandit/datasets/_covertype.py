import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base import checks

_FILE = "covtype.data.gz"
_URL = "https://ndownloader.figshare.com/files/5976039"
_SHA256 = "614360d0257557dd1792834a85a1cdebfadc3c4f30b011d56afee7ffb5b15771"
_N_COLUMNS, _N_CONTINUOUS, _N_BINS = 55, 10, 5


def covertype(features: str = "binned") -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Forest Cover Type (Jock A. Blackard, Colorado State University): `X, y`, with y in 0..6.

    `"binned"` is the paper's encoding: each continuous column becomes 5 equal-frequency
    indicators, for 94 binary columns (uint8). `"raw"` is the 54 unscaled columns (float32).

    The file is looked for in the folder `NEURALBANDIT_DATA`, else downloaded once (11 MB).
    """
    checks.one_of("features", features, ("binned", "raw"))
    table = _read(_locate())
    y = table[:, -1].astype(np.int64) - 1
    if features == "raw":
        return table[:, :-1].astype(np.float32), y

    n_indicators = _N_CONTINUOUS * _N_BINS
    X = np.zeros((len(table), n_indicators + _N_COLUMNS - _N_CONTINUOUS - 1), dtype=np.uint8)
    X[:, n_indicators:] = table[:, _N_CONTINUOUS:-1]
    for index in range(_N_CONTINUOUS):
        column = table[:, index].astype(np.float64)
        edges = np.quantile(column, np.arange(1, _N_BINS) / _N_BINS)
        X[np.arange(len(X)), index * _N_BINS + edges.searchsorted(column, side="right")] = 1
    return X, y


def _locate() -> Path:
    folder = os.environ.get("NEURALBANDIT_DATA")
    if folder and (path := Path(folder).expanduser() / _FILE).is_file():
        return path
    import pooch

    try:
        cache = pooch.os_cache("neuralbandit")
        return Path(pooch.retrieve(_URL, f"sha256:{_SHA256}", fname=_FILE, path=cache))
    except (OSError, ValueError) as error:  # the second, as when a proxy sends its own page
        cause = type(error).__name__ if isinstance(error, OSError) else "another file arrived"
        raise OSError(
            f"could not download Covertype from {_URL} ({cause}); put {_FILE} in "
            f"a folder and set NEURALBANDIT_DATA to it (it is now {folder or 'not set'})"
        ) from error


def _read(path: Path) -> NDArray[np.int16]:
    try:
        table = np.loadtxt(path, delimiter=",", dtype=np.int16, ndmin=2)
    except (ValueError, EOFError, OSError, zlib.error) as error:
        raise ValueError(f"{path} is not the Covertype table: {error}") from None
    if table.shape[1] != _N_COLUMNS:
        raise ValueError(f"{path} has {table.shape[1]} columns, but Covertype has {_N_COLUMNS}")
    return table
