"""Turns pydantic's findings into messages that name the file and the key."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from relkit.system.errors import InputError

Model = TypeVar("Model", bound=BaseModel)

_MOST_PROBLEMS = 10
_PLAIN_WORDS = {
    "missing": "is required",
    "tuple_type": "should be a list, in [ ]",
    "string_type": "should be text, in quotes",
    "model_type": "should be a table",
    "dict_type": "should be a table",
}


def validate(model: type[Model], data: object, source: str) -> Model:
    """Check parsed data against a model. The error names `source` and each wrong key."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = [f"{source}: {_describe(problem)}" for problem in error.errors()[:_MOST_PROBLEMS]]
        raise InputError("\n".join(problems)) from error


def _describe(problem: Mapping[str, Any]) -> str:
    message: str = _PLAIN_WORDS.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
    key = "".join(map(_key_part, problem["loc"])).lstrip(".")
    if key:
        return f"{key}: {message}"
    return message


def _key_part(part: str | int) -> str:
    if isinstance(part, int):
        return f"[{part}]"
    return f".{part}"
