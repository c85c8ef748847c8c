"""Named features to vectors: the one encoding that tables, logs and agents share."""

from neuralbandit._encoding.columns import Column, Columns
from neuralbandit._encoding.contexts import MAX_MAGNITUDE, Context, load_context
from neuralbandit._encoding.encoder import Encoder
from neuralbandit._encoding.named_policy import NamedPolicy

__all__ = [
    "MAX_MAGNITUDE",
    "Column",
    "Columns",
    "Context",
    "Encoder",
    "NamedPolicy",
    "load_context",
]
