"""The base of every value that crosses a border: model output, the journal, the probe."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Value(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )


def explain(error: ValidationError) -> str:
    """What is wrong with an input, in one line and without echoing the input."""
    problems = []
    for each in error.errors()[:3]:
        place = ".".join(str(part) for part in each["loc"])
        message = each["msg"].removeprefix("Value error, ")
        if each["type"] in ("string_too_short", "too_short") and each["ctx"]["min_length"] == 1:
            message = "it is empty"
        problems.append(f"{place}: {message}" if place else message)
    return "; ".join(problems)
