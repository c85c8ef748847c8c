"""Named features to vectors: the one encoding that tables, logs and agents share."""

from neuralbandit._data.encoding.columns import Column, Columns
from neuralbandit._data.encoding.contexts import MAX_MAGNITUDE, Context, load_context
from neuralbandit._data.encoding.encoder import Encoder
from neuralbandit._data.encoding.named_policy import NamedPolicy

__all__ = [
    "MAX_MAGNITUDE",
    "Column",
    "Columns",
    "Context",
    "Encoder",
    "NamedPolicy",
    "load_context",
]
