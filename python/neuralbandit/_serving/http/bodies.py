"""What requests and answers hold. The agent checks the values; these check only the shape."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from neuralbandit._base.limits import MAX_SLOTS

MAX_CANDIDATES = 10_000  # other callers wait while they are weighed

Name = str | int
Features = dict[str, Any]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Offer(Body):
    context: Features = Field(
        description="What is known of the request.", examples=[{"country": "FR", "age": 31}]
    )
    available: list[Name] | None = Field(None, description="The arms on offer; by default, all.")
    candidates: dict[str, Features | None] | list[Features] | None = Field(
        None, max_length=MAX_CANDIDATES, description="Instead, things on offer this time only."
    )


class Choose(Offer):
    visitor: Name | None = Field(None, description="For the hold-out, sticking and rewards.")
    baseline: Name | None = Field(None, description="What a held-out request gets.")


class Rank(Offer):
    visitor: Name | None = None
    k: int = Field(ge=1, le=MAX_SLOTS, description="The number of slots.")
    baseline: list[Name] | None = Field(None, description="What a held-out request gets.")


class Reward(Body):
    id: str | None = Field(None, description="A choice's id.")
    visitor: Name | None = Field(None, description="Instead, credits their latest decision.")
    arm: Name | None = Field(None, description="With a visitor, their latest of this arm.")
    time: float | None = Field(None, description="When it happened, in Unix time; by default, now.")
    value: float | bool
    part: str | None = Field(None, description="Each part counts once. Without one, it is final.")


class Arm(Body):
    features: Features | None = Field(None, description="They replace any that it had.")


class Limit(Body):
    costs: dict[str, float] = Field(description="Of each arm or candidate; others cost nothing.")
    total: float | None = Field(None, description="The most to spend in `every` seconds.")
    every: float | None = None
    mean: float | None = Field(None, description="Instead, the most to spend on average.")


class Since(BaseModel):
    since: float | None = Field(None, description="Unix time.")


class Choice(TypedDict):
    id: str
    arm: Annotated[Name, Field(description="A name or, for a list of candidates, a position.")]
    probability: float
    position: int
    held_out: bool


class Ranking(TypedDict):
    choices: list[Choice]


class Receipt(TypedDict):
    counted: Annotated[bool, Field(description="False if it is a repeat, late, or nobody's.")]


class Health(TypedDict):
    status: Annotated[str, Field(description="ok, degraded (the store) or stalled (the learner).")]


class Problem(TypedDict):
    detail: str
