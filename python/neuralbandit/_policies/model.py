from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from neuralbandit._base import checks
from neuralbandit._base.exports import exported
from neuralbandit._base.limits import MAX_HIDDEN_LAYERS, MAX_HIDDEN_UNITS, MAX_MODELS
from neuralbandit._core import core

_MAX_LEARNING_RATE = 100.0


@exported
@dataclass(frozen=True)
class Model:
    """The shape and step of one member of a committee, which has a network for each arm.

    `hidden` is the width of the hidden layer, or a tuple of widths for several. Without a `seed`,
    the weights follow the policy's seed and the model's place in the committee.
    """

    hidden: int | tuple[int, ...] = 25
    learning_rate: float = 0.1
    bias: bool = False
    seed: int | None = None

    def __post_init__(self) -> None:
        checked = {
            "hidden": _checked_hidden(self.hidden),
            "learning_rate": checks.real(
                "learning_rate", self.learning_rate, 0, _MAX_LEARNING_RATE, above_low=True
            ),
            "bias": checks.flag("bias", self.bias),
            "seed": None if self.seed is None else checks.seed(self.seed),
        }
        vars(self).update(checked)


def _checked_hidden(hidden: object) -> int | tuple[int, ...]:
    if not isinstance(hidden, (tuple, list)):
        return checks.integer("hidden", hidden, 1, MAX_HIDDEN_UNITS)
    checks.integer("the number of hidden layers", len(hidden), 1, MAX_HIDDEN_LAYERS)
    return tuple(checks.integer("hidden", width, 1, MAX_HIDDEN_UNITS) for width in hidden)


Models = Sequence[Model | Mapping[str, Any]] | None

PAPER_MODELS = tuple(
    Model(hidden, rate) for hidden in (1, 5, 25, 50, 100) for rate in (0.01, 0.1, 1.0)
)


def checked_models(models: Models) -> list[Model]:
    """Takes models as `Model`s or as the plain data of a `config`. None is the paper's 15."""
    if models is None:
        return list(PAPER_MODELS)
    if not isinstance(models, Sequence) or isinstance(models, str):
        raise TypeError(f"models must be a list of Model, but got {checks.describe(models)}")
    checks.integer("the number of models", len(models), 1, MAX_MODELS)
    for model in models:
        if not isinstance(model, (Model, Mapping)):
            raise TypeError(f"models must be a list of Model, but holds {checks.describe(model)}")
    return [model if isinstance(model, Model) else Model(**model) for model in models]


def widths(model: Model) -> tuple[int, ...]:
    return model.hidden if isinstance(model.hidden, tuple) else (model.hidden,)


def to_data(model: Model) -> dict[str, Any]:
    hidden = list(model.hidden) if isinstance(model.hidden, tuple) else model.hidden
    return {**vars(model), "hidden": hidden}


def to_core(model: Model) -> core.Model:
    return core.Model(widths(model), model.learning_rate, model.bias, model.seed)
