"""The policies that the command line knows by name."""

from collections.abc import Callable

from neuralbandit import baselines
from neuralbandit._base import checks
from neuralbandit._policies.adaptive import AdaptiveBandit
from neuralbandit._policies.base import Policy
from neuralbandit._policies.neural import NeuralBandit1, NeuralBandit2, NeuralBandit3

POLICIES: dict[str, Callable[..., Policy]] = {
    "adaptive": AdaptiveBandit,
    "nb1": NeuralBandit1,
    "nb2": NeuralBandit2,
    "nb3": NeuralBandit3,
    **{name.lower(): getattr(baselines, name) for name in sorted(baselines.__all__)},
}
DEFAULT_POLICY = "adaptive"


def policy_named(name: str) -> Callable[..., Policy]:
    return POLICIES[checks.one_of("the policy", name.lower(), POLICIES)]
