"""Teaches a policy or an agent from a log."""

import warnings
from typing import Any

from neuralbandit._base import checks
from neuralbandit._data.encoding import NamedPolicy
from neuralbandit._data.logs import leaks, matching, naming, overlap
from neuralbandit._data.logs.log import Log
from neuralbandit._data.logs.order import teaching_order
from neuralbandit._data.logs.rounds import log_loop

MAX_MARKS = 100  # logs remembered, so that a daily warm start does not grow without end


def warm_start(policy: Any, log: Log, *, unknown_arms: str = "error") -> None:
    """Train a policy or an agent on each row of a log, in the order of its times if it has any.

    It remembers the log's features and arms, and `evaluate` will say if it meets these rows
    again. A log that does not match raises ValueError before anything is learnt. With
    `unknown_arms="skip"`, the rows of arms that the policy lacks are left out instead.
    """
    checks.one_of("unknown_arms", unknown_arms, ("error", "skip"))
    matching.check_log(log)
    order, cautions = teaching_order(log, seed=0)
    for caution in cautions:
        warnings.warn(caution, stacklevel=2)
    taught = log
    if isinstance(policy, naming.Serving) and (keys := log._screening.above(leaks.MAX_RELIED_ON)):
        taught = log._with(leaks.thinned(log._decisions, keys))  # it may never be served them

    def teach(named: NamedPolicy, number: int) -> None:
        match = matching.match(named, log, policy, skips_unknown=unknown_arms == "skip")
        log_loop(named, taught, match, order, number=number).teach()
        named.trained_on = [*named.trained_on, overlap.mark(log)][-MAX_MARKS:]

    if isinstance(policy, naming.Serving):
        policy._teach(teach)
    else:
        note = naming.note_of(policy, log)
        named = naming.named_by(policy, note)
        teach(named, naming.ANY_NUMBER)
        policy._notes["log"] = {**note, "trained_on": named.trained_on}
