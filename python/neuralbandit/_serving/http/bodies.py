"""What requests and answers hold. The agent checks the values; these check only the shape."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from neuralbandit._serving.agent import MAX_SLOTS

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
        None, description="Instead, things on offer for this request only, named or in a list."
    )
    visitor: Name | None = Field(None, description="Keeps a visitor in or out of the hold-out.")


class Choose(Offer):
    baseline: Name | None = Field(None, description="What a held-out request gets.")


class Rank(Offer):
    k: int = Field(ge=1, le=MAX_SLOTS, description="The number of slots.")
    baseline: list[Name] | None = Field(None, description="What a held-out request gets.")


class Reward(Body):
    id: str = Field(description="A choice's id.")
    value: float | bool
    part: str | None = Field(None, description="Each part counts once. Without one, it is final.")


class Arm(Body):
    features: Features | None = Field(None, description="They replace any that it had.")


class Choice(BaseModel):
    id: str
    arm: Name = Field(description="A name or, for a list of candidates, a position in it.")
    probability: float
    position: int
    held_out: bool


class Ranking(BaseModel):
    choices: list[Choice]


class Receipt(BaseModel):
    counted: bool = Field(description="False for a repeat, or after the window has closed.")


class Health(BaseModel):
    status: Literal["ok", "degraded"] = Field(description="Degraded while the store is down.")


class Problem(BaseModel):
    detail: str
