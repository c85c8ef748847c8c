"""Tables to build streams from."""

from neuralbandit.datasets._covertype import covertype
from neuralbandit.datasets._synthetic import synthetic

__all__ = ["covertype", "synthetic"]
