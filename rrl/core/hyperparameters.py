"""Hyperparameter types with their valid ranges, and their validation by Pydantic."""

import inspect
from collections.abc import Callable
from functools import cache, wraps
from typing import Annotated, Any, Literal, TypeAliasType, Union, cast, get_args, get_origin

import numpy as np
lazy import pydantic
lazy from annotated_types import Ge, Gt, Interval

from rrl.logic.errors import RrlError

# The last item of each is the valid range, as error messages give it.
type Probability = Annotated[float, Interval(ge=0, le=1), "a number from 0 to 1"]
type PositiveFraction = Annotated[float, Interval(gt=0, le=1), "a number above 0 and at most 1"]
type PositiveFloat = Annotated[float, Interval(gt=0, lt=np.inf), "a finite number above 0"]
type NonNegativeFloat = Annotated[float, Ge(0), "a number of at least 0"]
type PositiveInt = Annotated[int, Gt(0), "an integer of at least 1"]
type NonNegativeInt = Annotated[int, Ge(0), "an integer of at least 0"]

_TYPE_DESCRIPTIONS = {
    bool: "true or false",
    int: "an integer",
    float: "a number",
    str: "a name",
    type(None): "null",
}


def check_hyperparameter(name: str, value: object, annotation: Any) -> None:
    """Raise RrlError if `value` is a scalar, list or dict that `annotation` doesn't allow.

    Those are all that a command line or a sweep file can give. Nothing is converted.
    """
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) in (*_TYPE_DESCRIPTIONS, list, dict):
        try:
            _build_adapter(annotation).validate_python(value, strict=True)
        except pydantic.ValidationError:
            raise RrlError(f"{name} must be {describe_type(annotation)}, not {value!r}") from None


def validate_hyperparameters[F: Callable[..., Any]](function: F) -> F:
    """Check each argument that overrides a default against its annotation; NumPy checks `seed`."""
    get_signature = cache(inspect.signature)  # deferred: it evaluates the annotations

    @wraps(function)
    def call_validated(*args: Any, **kwargs: Any) -> Any:
        parameters = get_signature(function).parameters
        for name, value in (dict(zip(parameters, args, strict=False)) | kwargs).items():
            parameter = parameters.get(name)
            if parameter and parameter.default is not parameter.empty and name != "seed":
                is_default = type(value) is type(parameter.default) and value == parameter.default
                if not is_default:
                    check_hyperparameter(name, value, parameter.annotation)
        return function(*args, **kwargs)

    return cast(F, call_validated)


def describe_type(annotation: Any) -> str:
    """Return the values that `annotation` allows, in English."""
    origin, args = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeAliasType):
        return describe_type(annotation.__value__)
    if origin is Annotated:
        return str(args[-1])
    if origin is Union or origin is Literal:
        return " or ".join(map(describe_type if origin is Union else str, args))
    return _TYPE_DESCRIPTIONS.get(annotation) or f"a {(origin or annotation).__name__}"


@cache
def _build_adapter(annotation: Any) -> pydantic.TypeAdapter[Any]:
    config = pydantic.ConfigDict(arbitrary_types_allowed=True)
    return pydantic.TypeAdapter(annotation, config=config)
