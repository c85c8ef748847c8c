from typing import TypeVar

_Class = TypeVar("_Class", bound=type)


def exported(cls: _Class) -> _Class:
    """Makes pickles name a class as `neuralbandit.X`, so that they outlive moves of its module."""
    cls.__module__ = "neuralbandit"
    return cls
