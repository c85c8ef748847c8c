"""Tables to build streams from."""

from neuralbandit._tables.labelled import read_table
from neuralbandit.datasets._clicks import clicks
from neuralbandit.datasets._covertype import covertype
from neuralbandit.datasets._synthetic import synthetic

__all__ = ["clicks", "covertype", "read_table", "synthetic"]
