"""Logs of plain arms, straight from lists."""

import numpy as np

from neuralbandit import Log
from neuralbandit._data.encoding import Columns
from neuralbandit._data.logs.decisions import Decisions
from neuralbandit._data.logs.offers import Candidates, Offers


def log_of(contexts, actions, rewards, chances, *, arms, available=None, times=None, **options):
    """None in `available` stands for all of `arms`."""
    index = {arm: at for at, arm in enumerate(arms)}
    lists = [sorted(index[arm] for arm in offer or arms) for offer in available or [None]]
    offered = np.arange(len(contexts)) * bool(available)
    offers = Offers.of(lists)
    decisions = Decisions(
        tuple(arms),
        Candidates.plain(len(index)),
        offers,
        Columns.from_contexts(contexts),
        offered,
        offers.places(offered, np.array([index[action] for action in actions], int)),
        *(None if one is None else np.array(one, float) for one in (rewards, chances, times)),
        offers_are_known=bool(available),
        contexts=np.fromiter(contexts, object),
        **options,
    )
    return Log._of(decisions)
