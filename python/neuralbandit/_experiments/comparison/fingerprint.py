"""Tells whether a policy that is written in Python has been edited since a run was kept."""

import inspect
from types import CodeType, FunctionType, ModuleType
from typing import Any


def fingerprint(value: Any, module: str, seen: set[object]) -> object:
    """Of a value, of the code of classes and functions, and of all that `module`'s code refers to.

    A pickle would name only the class, and a worker may not have its source.
    """
    import joblib

    if isinstance(value, property):
        value = value.fget
    value = getattr(value, "__func__", value)
    if isinstance(value, (type, FunctionType, ModuleType)):
        if value in seen or isinstance(value, ModuleType):
            return value.__name__
        seen.add(value)
    parts: list[Any]
    if isinstance(value, type) and value.__module__.partition(".")[0] != "neuralbandit":
        members = sorted(vars(value).items())
        parts = [each for name, each in members if not name.startswith("__") or callable(each)]
        parts += value.__bases__
    elif isinstance(value, FunctionType):
        enclosed = inspect.getclosurevars(value).nonlocals.values()
        parts = [value.__code__, value.__defaults__, value.__kwdefaults__, *enclosed]
        if value.__module__ == module:
            known = value.__globals__
            parts += [known[name] for name in _names(value.__code__) if name in known]
    elif isinstance(value, CodeType):
        parts = [value.co_code, value.co_names, *value.co_consts]
    else:
        try:
            return joblib.hash(value, coerce_mmap=True)
        except Exception:  # such as a handle into another library, which does not pickle
            return type(value).__qualname__
    return [fingerprint(part, module, seen) for part in parts]


def _names(code: CodeType) -> list[str]:
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    return [*code.co_names, *(name for each in inner for name in _names(each))]
