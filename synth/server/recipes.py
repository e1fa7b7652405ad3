"""Turns a request into a recipe that reaches nothing but what the operator offers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import orjson

from synth.errors import InputError
from synth.server.operator import Operator
from synth.server.runs import Runs
from synth.server.uploads import Uploads


class Resolver:
    def __init__(self, operator: Operator, uploads: Uploads, runs: Runs) -> None:
        self._operator, self._uploads, self._runs = operator, uploads, runs

    def path(self, name: str) -> Path:
        if found := self._uploads.find(name) or self._runs.find(name):
            return found
        raise InputError(f'There is no upload or job "{name}".')

    def store_rows(self, request: Mapping[str, Any]) -> dict[str, Any]:
        request = dict(request)
        if (rows := request.get("files")) and isinstance(rows[0], dict):
            request["files"] = [self._uploads.add("rows.jsonl", b"\n".join(map(orjson.dumps, rows)))]
        return request

    def settings(self, request: Mapping[str, Any], output: Path) -> dict[str, Any]:
        settings = dict(request) | {"output": output, "quiet": True}
        for key in ("files", "gold", "from"):
            if given := settings.get(key):
                settings[key] = [
                    str(self.path(name)) for name in ([given] if isinstance(given, str) else given)
                ]
        return settings

    def check(self, request: Mapping[str, Any], output: Path) -> None:
        self.settings(request, output)

    async def run(self, request: Mapping[str, Any], output: Path) -> dict[str, Any] | None:
        from synth.jobs.steps import run_recipe

        await run_recipe(self.settings(request, output), {})
        return None
