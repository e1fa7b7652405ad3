"""The service as an ASGI application."""

import contextlib
import importlib
from collections.abc import Collection
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from synth.errors import InputError, SynthError
from synth.server import routes
from synth.server.guard import LOOPBACK, Guard
from synth.server.limits import Refusal
from synth.server.schemas import Problem
from synth.server.service import Service

_MOST_FAULTS = 5


def create_app(service: Service, token: str, hosts: Collection[str] = LOOPBACK) -> ASGIApp:
    """Every route is behind the guard, and may raise a `SynthError` to refuse a request."""
    app = FastAPI(
        title="synthjudge",
        version=version("synthjudge"),
        docs_url=None,
        redoc_url=None,
        responses={"4XX": {"model": Problem, "description": "Refused"}},
    )
    app.state.service = service
    app.include_router(routes.router)
    for name in ("synth.server.review_routes", "synth.server.pages.routes"):
        with contextlib.suppress(ModuleNotFoundError):
            app.include_router(importlib.import_module(name).router)

    @app.exception_handler(SynthError)
    async def refuse(_: Request, error: SynthError) -> JSONResponse:
        status = error.status if isinstance(error, Refusal) else 422 if isinstance(error, InputError) else 503
        return JSONResponse({"detail": service.scrub(str(error))}, status)

    @app.exception_handler(RequestValidationError)
    async def explain(_: Request, error: RequestValidationError) -> JSONResponse:
        faults = [
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}."
            for fault in error.errors()[:_MOST_FAULTS]
        ]
        return JSONResponse({"detail": " ".join(faults)}, 422)

    @app.exception_handler(ClientDisconnect)
    async def forget(_: Request, error: ClientDisconnect) -> JSONResponse:
        return JSONResponse({"detail": "The body was cut short."}, 400)

    return Guard(app, token, hosts)
