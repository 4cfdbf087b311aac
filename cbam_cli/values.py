"""The kinds of value that settings take. Each reads people's spellings and describes what it allows."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    WrapValidator,
    field_validator,
)

MAX_SEED = 2**31 - 3  # Keras reduces seeds modulo 2³¹ − 2
SYNONYMS = {"average": "avg", "mean": "avg", "null": "none", "~": "none", "cifar-10": "cifar10"}


class Section(BaseModel):
    """A stored run may have keys that this version lacks. A typed config's are checked beforehand."""

    model_config = ConfigDict(
        extra="allow", frozen=True, allow_inf_nan=False, protected_namespaces=(), defer_build=True
    )

    @field_validator("*", mode="wrap")
    @classmethod
    def _read(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        return _first_reading(value, validate)


def read_as(annotation: Any, value: Any) -> Any:
    """What a section's key of this type would make of `value`."""
    return TypeAdapter(Annotated[annotation, WrapValidator(_first_reading)]).validate_python(value)


def _first_reading(value: Any, validate: Callable[[Any], Any]) -> Any:
    if not isinstance(value, str | list) or not value:
        return validate(value)
    errors = []
    for reading in _readings(value):
        try:
            return validate(reading)
        except ValidationError as error:
            errors.append(error)
    raise errors[0]


def _readings(typed: Any) -> Iterator[Any]:
    """Settings arrive as text, and only a key's type can tell whether `1e3` is a number or a name."""
    yield _number(typed)
    yield typed
    if isinstance(typed, str):
        yield _number(items(typed))
        yield items(typed)
        if word(typed) == "none":
            yield None


def _number(typed: Any) -> Any:
    """The one rule for numbers, which is Python's: `010`, `2_000` and `1e4` are all whole."""
    if isinstance(typed, list):
        return [_number(each) for each in typed]
    if not isinstance(typed, str) or typed.isalpha():
        return typed
    try:
        number = float(typed)
    except ValueError:
        return typed
    if not math.isfinite(number):
        return typed
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def word(value: Any) -> Any:
    """The one spelling of a choice: `Channel_First` is `channel-first`, and YAML's null is `none`."""
    if value is None:
        return "none"
    if not isinstance(value, str):
        return value
    if not (value.isascii() and value.isalpha() and value.islower()):
        value = re.sub(r"[_\s]+", "-", unicodedata.normalize("NFKC", value).strip().lower())
    return SYNONYMS.get(value, value)


def items(value: Any) -> Any:
    """A list, whether it came from YAML or was typed after `--set` as `[1, 3]`, `1,3` or `1`."""
    if isinstance(value, str):
        return value.strip().removeprefix("[").removesuffix("]").replace(",", " ").split()
    return value if isinstance(value, list | tuple) else [value]


def between(low: int, high: int) -> Any:
    return Field(ge=low, le=high, description=f"a whole number from {low:,} to {high:,}")


def _odd(value: int) -> int:
    if value % 2 == 0:
        raise ValueError("even")
    return value


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(sorted(set(values)))


def _printable(value: str) -> str:
    if not value.strip() or any(ord(character) < 32 or 127 <= ord(character) < 160 for character in value):
        raise ValueError("not one line of text")
    return value


def _pattern(value: str) -> str:
    try:
        re.compile(value)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(error) from None
    return value


def _weights(value: Any) -> Any:
    if word(value) in ("imagenet", "none"):
        return word(value)
    if not (isinstance(value, str) and value.lower().endswith(".safetensors")):
        raise ValueError("not a .safetensors file")
    return value


def _pair(value: Any) -> Any:
    if word(value) == "original":
        return "original"
    sides = items(re.sub("[x×]", ",", value) if isinstance(value, str) else value)
    return sides * 2 if len(sides) == 1 else sides


ANY_SPELLING = BeforeValidator(word)
Flag = Annotated[bool, Field(description="true or false")]
Seed = Annotated[int, between(0, MAX_SEED)]
Kernel = Annotated[int, Field(ge=1, le=31, description="an odd number from 1 to 31"), AfterValidator(_odd)]
Positive = Annotated[float, Field(gt=0, description="a number above 0, such as 0.001 or 1e-3")]
NotNegative = Annotated[float, Field(ge=0, description="a number of 0 or more, such as 0.0005")]
Fraction = Annotated[float, Field(ge=0, lt=1, description="a fraction from 0 to under 1, such as 0.1")]
Count = Annotated[int, Field(ge=1)]
Side = Annotated[int, Field(ge=3, le=4096)]
Name = Annotated[
    Annotated[str, Field(max_length=200), AfterValidator(_printable)] | None,
    Field(description="one line of text, of up to 200 characters"),
]
TrainSize = Annotated[Literal["all"] | Count, ANY_SPELLING, Field(description="all, or a number of images")]
Stages = Annotated[
    Literal["all"] | Annotated[tuple[Count, ...], Field(min_length=1), AfterValidator(_distinct)],
    BeforeValidator(lambda value: "all" if word(value) == "all" else items(value)),
    Field(description="all, or a list of stages counted from 1, such as [1, 3]"),
]
Size = Annotated[
    Literal["original"] | tuple[Side, Side],
    BeforeValidator(_pair),
    Field(description="original, a side from 3 to 4,096 pixels, or [height, width]"),
]
Augmentations = Annotated[
    tuple[Literal["shift", "flip", "flip-vertical", "rotate", "zoom"], ...],
    BeforeValidator(lambda value: [word(each) for each in items(value) if word(each) != "none"]),
    AfterValidator(_distinct),
    Field(description="none, or a list of any of shift, flip, flip-vertical, rotate and zoom"),
]
Columns = dict[Literal["image", "label", "split", "group"], Annotated[str, Field(min_length=1)]]
Folds = Annotated[
    Annotated[int, Field(ge=2, le=100)] | None, Field(description="none, or a whole number from 2 to 100")
]
Pattern = Annotated[
    Annotated[str, AfterValidator(_pattern)] | None,
    BeforeValidator(lambda value: None if word(value) == "none" else value),
    Field(description="a regular expression, such as 'patient(\\d+)'"),
]
WeightsChoice = Annotated[
    str, BeforeValidator(_weights), Field(description="imagenet, none, or a .safetensors file")
]
Freeze = Annotated[
    Literal["all"] | Annotated[int, Field(ge=0)],
    ANY_SPELLING,
    Field(description="all, or a number of stages"),
]
