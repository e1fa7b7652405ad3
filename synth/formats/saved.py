"""Reads a JSON file that a job has saved for other jobs, such as a calibration or a scorer."""

from pathlib import Path
from typing import TypeVar

import orjson
from pydantic import BaseModel, ValidationError

from synth.errors import InputError

_Model = TypeVar("_Model", bound=BaseModel)


def read_saved(path: Path, model: type[_Model], *, newest: int, kind: str, remedy: str) -> _Model:
    """`newest` is the highest `format` that can be read. `kind` and `remedy` word the errors."""
    try:
        text = path.read_bytes()
        if (version := orjson.loads(text)["format"]) > newest:
            raise InputError(f"{path} has format {version}, from a newer synthjudge. Upgrade to use it.")
        return model.model_validate_json(text)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). {remedy}") from error
    except (orjson.JSONDecodeError, ValidationError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a {kind}, or is damaged. {remedy}") from error
