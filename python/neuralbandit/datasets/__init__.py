"""Tables to build streams from, and a front page that is a stream already."""

from neuralbandit._tables.labelled import read_table
from neuralbandit.datasets._clicks import clicks
from neuralbandit.datasets._covertype import covertype
from neuralbandit.datasets._front_page import front_page
from neuralbandit.datasets._synthetic import synthetic

__all__ = ["clicks", "covertype", "front_page", "read_table", "synthetic"]
