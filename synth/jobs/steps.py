"""synth run: a recipe file, of one job or of steps that each read the output of the one before."""

import contextlib
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from synth.assets import Assets, read_yaml
from synth.backends.budget import Allowance
from synth.backends.models import Terms
from synth.catalog import JOBS
from synth.errors import InputError, Stopped, suggest
from synth.jobs.init import shipped_recipes
from synth.jobs.job import STEPS
from synth.jobs.recipes import build, recipe_of, setting_names
from synth.jobs.recipes.base import FileRecipe, Recipe
from synth.jobs.recipes.calling import CallingRecipe
from synth.jobs.rehearsal import rehearse
from synth.jobs.runner import allowance_of, execute, in_folder, terms_of
from synth.run.folder import JOURNAL, Run
from synth.run.journal import Journal
from synth.run.summary import Result, count_spending
from synth.run.writer import VALIDATION

_OF_THE_WHOLE = ("budget", "token_budget", "dry_run")
_PATH_SETTINGS = (
    "files",
    "from",
    "seen",
    "against",
    "personas",
    "rubric",
    "assets",
    "gold",
    "calibration",
    "taxonomy",
    "scores",
    "tools",
    "behaviour",
)


async def run_recipe(
    source: str | os.PathLike[str] | Mapping[str, Any], overrides: Mapping[str, Any]
) -> Result:
    """`source` is a YAML file, a shipped recipe's name or a mapping. `overrides` go before its settings."""
    settings, place, home = _load(source)
    if "steps" not in settings:
        job = _pop_job(settings, place)
        return await execute(build(job, _beside(settings, home) | dict(overrides), place))

    steps = settings.pop("steps")
    shared = _beside(settings, home) | dict(overrides)
    if not shared.get("output"):
        raise InputError(f'{place}"output" is missing.')
    folder = Path(shared.pop("output"))
    whole = _of_the_whole({key: shared.pop(key) for key in _OF_THE_WHOLE if key in shared}, folder, place)
    recipes = _chain(steps, shared, overrides, folder, place, home)
    allowance = allowance_of(whole.budget, whole.token_budget)
    if whole.dry_run or any(getattr(recipe, "dry_run", False) for recipe in recipes):
        return await rehearse(recipes, folder)
    for recipe in recipes:
        _check_terms(recipe, allowance)

    async def work(run: Run) -> None:
        run.claim("run", {}, [])
        run.save(run.summary("running"))
        await _run_steps(run, recipes, allowance)

    return await in_folder(folder, work)


async def _run_steps(run: Run, recipes: list[Recipe], allowance: Allowance | None) -> None:
    results: list[Result] = []
    try:
        for recipe in recipes:
            if results and not results[-1].kept:
                raise Stopped("exhausted", f"Step {results[-1].folder.name} kept no row for the next one.")
            try:
                results.append(await execute(recipe, _terms(recipe, allowance)))
            except Stopped as stop:
                results += [stop.result] if stop.result else []
                raise Stopped(stop.status, f"Step {recipe.output.name}: {stop}") from stop
    finally:
        if results:
            _gather(run, results, finished=len(results) == len(recipes))


def _of_the_whole(settings: dict[str, Any], folder: Path, place: str) -> CallingRecipe:
    try:
        return CallingRecipe(output=folder, **settings)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
        raise InputError(f"{place}{' '.join([*map(str, fault['loc']), cause])}.") from None


def _check_terms(recipe: Recipe, allowance: Allowance | None) -> None:
    """An unknown price, or a model without batches, is refused before any step has spent anything."""
    if isinstance(recipe, CallingRecipe) and ((terms := _terms(recipe, allowance)).allowance or terms.batch):
        named = recipe.named_models
        known = {settings.name: settings.price for settings in named if settings.price}
        for settings in named:
            terms.check(settings, Assets(recipe.assets), known)


def _terms(recipe: Recipe, whole: Allowance | None) -> Terms:
    """A step may spend what the others, in this run or an earlier one, have left of the recipe's budget."""
    terms = terms_of(recipe)
    if not whole:
        return terms
    others = (journal for folder, journal in _journals(recipe.output.parent) if folder != recipe.output)
    whole = replace(whole, elsewhere=sum(sum(whole.taken(journal, journal.prices)) for journal in others))
    if (own := terms.allowance) and own.unit != whole.unit:
        raise InputError(f"Step {recipe.output.name}: give its budget in {whole.unit}, like the recipe's.")
    return terms if own and own.amount < whole.amount - whole.elsewhere else replace(terms, allowance=whole)


def _journals(steps: Path) -> Iterator[tuple[Path, Journal]]:
    for path in sorted(steps.glob(f"*/{JOURNAL}")):
        with contextlib.closing(Journal(path, read_only=True)) as journal:
            yield path.parent, journal


def _gather(run: Run, results: list[Result], *, finished: bool) -> None:
    """The recipe's folder gets the last step's data, and every step's drops and costs."""
    run.writer.start_over()
    for result in results:
        with contextlib.closing(Journal(result.folder / JOURNAL, read_only=True)) as journal:
            run.writer.adopt(journal, kept=finished and result is results[-1])
        run.notes += [f"Step {result.folder.name}: {note}" for note in result.summary["notes"]]
    split = results[-1].folder / VALIDATION
    if finished and split.exists():
        shutil.copyfile(split, run.folder / VALIDATION)
    else:
        (run.folder / VALIDATION).unlink(missing_ok=True)
    figures = ("job", "status", "read", "kept", "dropped", "failed", "calls", "cost")
    section = {
        **count_spending((journal.bill, journal.prices) for _, journal in _journals(run.folder / STEPS)),
        **{key: results[-1].summary[key] for key in ("calibration", "drift") if finished},
        "steps": {result.folder.name: {key: result.summary[key] for key in figures} for result in results},
    }
    run.sections.append(lambda: section)


def _load(source: str | os.PathLike[str] | Mapping[str, Any]) -> tuple[dict[str, Any], str, Path]:
    """The settings, their place for messages, and the folder that their paths start from."""
    if isinstance(source, Mapping):
        return dict(source), "", Path()
    path = Path(source)
    if not path.is_file() and (shipped := shipped_recipes().get(os.fspath(source))):
        path = shipped
    settings = read_yaml(path)
    if not isinstance(settings, dict):
        raise InputError(f'{path}: a recipe is a mapping of settings, with a "job" or a list of "steps".')
    return {str(key).replace("-", "_"): value for key, value in settings.items()}, f"{path}: ", path.parent


def _chain(
    steps: Any, shared: dict[str, Any], overrides: Mapping[str, Any], folder: Path, place: str, home: Path
) -> list[Recipe]:
    """Check every step before the first one spends anything."""
    if not (isinstance(steps, list) and steps and all(isinstance(step, dict) for step in steps)):
        raise InputError(f'{place}"steps" must be a list of settings, each with a "job".')
    recipes: list[Recipe] = []
    known: set[str] = set()
    count: Counter[str] = Counter()
    for number, step in enumerate(steps, 1):
        own = _beside({str(key).replace("-", "_"): value for key, value in step.items()}, home)
        where = f"{place}step {number}: "
        job = _pop_job(own, where)
        kind = recipe_of(job, where)
        known.update(names := setting_names(kind))
        reads = "files" if issubclass(kind, FileRecipe) else "from"
        first_only = (reads, "map", "limit") if recipes else ()
        settings = {key: value for key, value in shared.items() if key in names and key not in first_only}
        if recipes:
            settings[reads] = recipes[-1].output
        count[job] += 1
        own["output"] = folder / STEPS / (job if count[job] == 1 else f"{job}-{count[job]}")
        forced = {key: value for key, value in overrides.items() if key in settings and key != "output"}
        forced = {key: value for key, value in forced.items() if key not in first_only}
        recipes.append(build(job, settings | own | forced, where))
    if unknown := [key for key in shared if key not in known]:
        raise InputError(f'{place}"{unknown[0]}" is not a setting of any step. {suggest(unknown[0], known)}')
    return recipes


def _pop_job(settings: dict[str, Any], place: str) -> str:
    if "job" not in settings:
        raise InputError(f'{place}"job" is missing. It is one of {", ".join(JOBS)}.')
    return str(settings.pop("job")).lower()


def _beside(settings: dict[str, Any], home: Path) -> dict[str, Any]:
    """Look for a recipe's input files beside it first, so that it runs from any working folder."""

    def found(value: Any) -> Any:
        if isinstance(value, list):
            return [found(item) for item in value]
        return str(home / value) if isinstance(value, str) and (home / value).exists() else value

    return {key: found(value) if key in _PATH_SETTINGS else value for key, value in settings.items()}
