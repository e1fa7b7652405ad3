"""synth serve."""

import os
import re
import secrets
from pathlib import Path

import click

from synth.cli.jobs import tune_process
from synth.errors import InputError
from synth.gates.settings import DEFAULT_EMBEDDER

_TOKEN = "SYNTH_TOKEN"
_EVERYWHERE = ("0.0.0.0", "::", "")


@click.command(epilog=f"The token is made at each start, unless {_TOKEN} holds one.")
@click.argument("folder", default="runs", type=click.Path(file_okay=False, path_type=Path))
@click.option("--model", multiple=True, help="A model that requests may name, as openai/NAME. Repeatable.")
@click.option("--models", type=click.Path(path_type=Path), help="A YAML file of `models`, as in a recipe.")
@click.option("--allow", multiple=True, help="A tokenizer, embedder or base model to offer. Repeatable.")
@click.option("--budget", type=click.FloatRange(0, 1e9, min_open=True), help="The most dollars for one job.")
@click.option("--jobs", default=3, type=click.IntRange(1, 64), help="Jobs at once. [default: 3]")
@click.option("--port", default=8321, type=click.IntRange(0, 65535), help="0 takes any. [default: 8321]")
@click.option("--host", default="127.0.0.1", help="The address to listen on. [default: 127.0.0.1]")
@click.option("--allow-host", multiple=True, help="Another name by which it is reached. Repeatable.")
def serve(
    folder: Path,
    model: tuple[str, ...],
    models: Path | None,
    allow: tuple[str, ...],
    budget: float | None,
    jobs: int,
    port: int,
    host: str,
    allow_host: tuple[str, ...],
) -> None:
    """Run jobs over HTTP, and check their rows in a browser. FOLDER holds the runs; by default, runs."""
    tune_process()
    from synth.server import serving
    from synth.server.guard import LOOPBACK
    from synth.server.operator import Operator, read_models
    from synth.server.service import Service

    own_token = _own_token()
    token = own_token or secrets.token_urlsafe(32)
    operator = Operator(read_models(model, models), (DEFAULT_EMBEDDER, *allow), budget, jobs)
    with serving.listen(host, port) as listener:
        service = Service(folder, operator)
        name = LOOPBACK[1] if host in _EVERYWHERE else f"[{host}]" if ":" in host else host
        link = f"http://{name}:{listener.getsockname()[1]}/?token={f'${_TOKEN}' if own_token else token}"
        click.echo(f"Serving {folder}, with {', '.join(operator.models) or 'no model'}. Open:\n{link}")
        serving.serve(service, listener, token, (*LOOPBACK, name, *allow_host))


def _own_token() -> str:
    """Taken out of the environment, so that nothing that a job starts inherits it."""
    token = os.environ.pop(_TOKEN, "").strip()
    if token and not re.fullmatch(r"[A-Za-z0-9._~-]{16,500}", token):
        raise InputError(f"{_TOKEN} should be 16 or more letters, digits or dashes. Make a longer one.")
    return token
