"""The JSON files under bench/results."""

import json
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "bench" / "results"


def read(name: str) -> dict[str, Any]:
    path = RESULTS / f"{name}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def plain(value: object) -> Any:
    """As JSON gives it back, with NumPy's numbers as Python's."""
    return json.loads(json.dumps(value, default=lambda number: number.tolist()))


def store(name: str, key: str, value: object) -> None:
    """Replaces one entry of a file. A run that is killed leaves the file whole."""
    path = RESULTS / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_text(_layout(read(name) | {key: plain(value)}) + "\n", encoding="utf-8")
    draft.replace(path)


def _layout(value: Any, indent: str = "") -> str:
    """Indented, but with a row of plain values on one line."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    is_row = not any(isinstance(item, dict | list) for item in items)
    if is_row:
        return json.dumps(value, ensure_ascii=False)
    inner = indent + "  "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + _layout(v, inner) for v in value) + f"\n{indent}]"
    lines = (f"{inner}{_layout(key)}: {_layout(v, inner)}" for key, v in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
