"""The options that settle how an ambiguous table is read."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, TypedDict

from neuralbandit._base.messages import brief, listed

Reference = str | int  # a column's name, or its position from 0


class MissingColumnError(ValueError):
    """`column` is the reference that was not found."""

    column: Reference


class ReadOptions(TypedDict, total=False):
    """Each is worked out from the table when it is left out."""

    encoding: str
    separator: str
    header: bool
    skip_lines: int
    decimal: str
    date_format: str
    missing: Sequence[str]
    categorical: Sequence[Reference]
    ignore: Sequence[Reference]


def checked(options: dict[str, Any]) -> ReadOptions:
    given: Any = {name: value for name, value in options.items() if value is not None}
    known = list(ReadOptions.__annotations__)
    for name in given:
        if name not in known:
            raise TypeError(f"unknown option {name!r}; a table's options are {', '.join(known)}")
    for name in ("missing", "categorical", "ignore"):
        given[name] = as_list(given.get(name, ()))
    if given.get("decimal", ".") not in (".", ","):
        raise ValueError(f"decimal must be '.' or ',', got {given['decimal']!r}")
    if not isinstance(given.get("header", True), bool):
        raise TypeError(f"header must be True or False, got {given['header']!r}")
    if not isinstance(skip := given.get("skip_lines", 0), int) or skip < 0:
        raise ValueError(f"skip_lines must be a number of lines, got {skip!r}")
    if given.get("separator") == "\\t":  # as a shell passes it
        given["separator"] = "\t"
    if len(given.get("separator", ",")) != 1:
        raise ValueError(f"separator must be one character, got {given['separator']!r}")
    result: ReadOptions = given
    return result


def as_list(values: Any) -> list[Any]:
    return [values] if isinstance(values, (str, Real)) else list(() if values is None else values)


def option(name: str, value: Any) -> str:
    """An option as it is typed in Python and on the command line, for messages."""
    return f"{name}={value!r} (--{name.replace('_', '-')} {value!r})"


def folded(name: str) -> str:
    """A column's name, less what people change without meaning to."""
    return "_".join(name.casefold().replace("-", " ").split())


def find_column(names: Sequence[str], reference: Reference) -> int:
    """The position of a column given by name, in any letter case, or by position."""
    if isinstance(reference, bool) or not isinstance(reference, (str, int, Integral)):
        raise TypeError(f"a column is given by its name or its position, got {reference!r}")
    if isinstance(reference, str):
        if reference in names:
            return names.index(reference)
        alike = [at for at, name in enumerate(names) if folded(name) == folded(reference)]
        if len(alike) == 1:
            return alike[0]
    if str(reference).removeprefix("-").isdecimal() and -len(names) <= int(reference) < len(names):
        position = int(reference) % len(names)
        if str(reference) in names and names[position] != str(reference):
            raise ValueError(
                f"{reference} is both a position and another column's name; give the name as a "
                f"string, such as '{reference}' or {brief(names[position])}"
            )
        return position
    error = MissingColumnError(
        f"there is no column {reference!r}; give one of {listed(names)}, or a position from 0 to "
        f"{len(names) - 1} (-1 is the last)"
    )
    error.column = reference
    raise error


def reworded(error: ValueError, before: str = "", after: str = "") -> ValueError:
    """The same error, of the same type, with more to say."""
    error.args = (f"{before}{error}{after}",)
    return error
