"""The serving agent. Its work on each round is in the core; this is its storage and its messages.

`agent` is the public face, over one kind of `session`: in `memory`, with a journal (`journalled`),
or as a worker on a `shared` store. `store` holds the tables that the last two have in common.
"""
