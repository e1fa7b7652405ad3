"""synth init: copy a shipped recipe out, to be edited."""

import os
from pathlib import Path

from synth.assets import Assets
from synth.errors import InputError, suggest


def shipped_recipes() -> dict[str, Path]:
    paths = sorted(Assets().path("configs/").glob("*.yaml"))
    return {path.stem: path for path in paths if path.stem != "providers"}


def init(name: str = "starter", output: str | os.PathLike[str] = "recipe.yaml") -> Path:
    """Write the shipped recipe `name` to a new file, and return its path."""
    recipes, path = shipped_recipes(), Path(output)
    if not (recipe := recipes.get(name.lower().removesuffix(".yaml"))):
        raise InputError(f'There is no shipped recipe "{name}". {suggest(name, recipes)}')
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(recipe.read_bytes())
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Name another file with -o.") from error
    return path
