"""The settings of a protocol, and the check that every kind of settings goes through."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from atari_cl.errors import InputError, unknown

Fraction = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1, le=4096)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Settings(Strict):
    """How a sequence is trained and evaluated. The defaults are the `standard` protocol."""

    steps: PositiveInt = 10_000_000
    network: Literal["narrow", "nature", "wide"] = "nature"
    hidden: Count = 64
    precision: Literal["auto", "fp32", "bf16"] = "auto"

    n_envs: Count = 8
    n_steps: PositiveInt = 128
    n_epochs: PositiveInt = 4
    batch_size: int = Field(256, ge=2)
    learning_rate: PositiveFloat = 2.5e-4
    keep_optimizer: bool = False
    gamma: Fraction = 0.99
    gae_lambda: Fraction = 0.95
    clip_range: PositiveFloat = 0.1
    ent_coef: NonNegativeFloat = 0.01
    vf_coef: NonNegativeFloat = 0.5
    value_loss: Literal["squared", "clipped"] = "squared"
    advantages: Literal["minibatch", "rollout"] = "minibatch"
    max_grad_norm: PositiveFloat = 0.5
    importance_rollouts: PositiveInt = 16
    importance_steps: PositiveInt = 128

    sticky_actions: Fraction = 0.0
    noops: NonNegativeInt = Field(30, le=1000)
    max_frames: PositiveInt = Field(108_000, le=2**30)
    clip_rewards: bool = True
    life_ends_return: bool = True

    evals: PositiveInt = 30
    episodes: PositiveInt = 10
    greedy: bool = False
    eval_envs: Count = 10
    eval_rule: Literal["quota", "first"] = "quota"

    checkpoint_seconds: NonNegativeFloat = 120

    @model_validator(mode="after")
    def _rollout_holds_a_batch(self) -> Self:
        if self.batch_size > self.rollout:
            raise ValueError(
                f"batch_size {self.batch_size} exceeds the rollout, "
                f"n_envs × n_steps = {self.rollout}"
            )
        return self

    @property
    def rollout(self) -> int:
        return self.n_envs * self.n_steps

    @property
    def rounds(self) -> int:
        """Rollouts per task. As in SB3, `steps` is rounded up to whole rollouts."""
        return -(-self.steps // self.rollout)


# These change no result, so they may differ on resume and between runs that a report pools.
BOOKKEEPING = frozenset({"checkpoint_seconds"})


def setting_names(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def checked[Model: BaseModel](
    model: type[Model], values: Mapping[str, Any], kind: str = "setting"
) -> Model:
    """Validate `values`, turning the first fault into one line that names its cause."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = error.errors()
    # A misspelt key also shows up as a missing one; the misspelling is the cause.
    fault = next((f for f in faults if f["type"] == "extra_forbidden"), faults[0])
    key = ".".join(map(str, fault["loc"]))
    reason = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        raise unknown(kind, key, setting_names(model))
    if fault["type"] == "missing":
        raise InputError(f"{kind} {key!r} is missing")
    if fault["type"] == "literal_error" and key in model.model_fields:
        choices = get_args(model.model_fields[key].annotation)
        raise unknown(key, str(fault["input"]), map(str, choices))
    if not key:
        raise InputError(reason)
    raise InputError(f"{key} = {fault['input']!r}: {reason[0].lower()}{reason[1:]}")


def parse_assignments(assignments: list[str]) -> dict[str, Any]:
    """Read `KEY=VALUE` words. Values stay text until their setting's type converts them."""
    values: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}")
        values[key.strip().lower().replace("-", "_")] = _number_or_text(text.strip())
    return values


def _number_or_text(text: str) -> float | str | None:
    """Pydantic takes the float 1e6 for an integer, but not the text "1e6"."""
    try:
        number = float(text)
    except ValueError:
        if text.lower() == "none":
            return None
        return text if "." in text else text.lower()  # a file's name keeps its case
    return int(number) if number.is_integer() else number
