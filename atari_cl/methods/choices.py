"""Settings that take a number or a word."""

from typing import Annotated, Any

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

Share = Annotated[float, Field(gt=0, lt=1)]


def either(allowed: str) -> WrapValidator:
    """Name all that is allowed in one line, where pydantic would report each kind apart."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"it should be {allowed}") from None

    return WrapValidator(validate)
