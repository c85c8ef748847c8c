"""Tables to build streams from, and a front page that is a stream already."""

from typing import TYPE_CHECKING

from neuralbandit.datasets._covertype import covertype
from neuralbandit.datasets._front_page import front_page
from neuralbandit.datasets._synthetic import clicks, synthetic

if TYPE_CHECKING:
    from neuralbandit._data.tables.labelled import read_table
else:

    def __getattr__(name: str) -> object:
        if name != "read_table":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from neuralbandit._data.tables.labelled import read_table  # loads on first use

        return read_table


__all__ = ["clicks", "covertype", "front_page", "read_table", "synthetic"]
