"""The application. FastAPI serves health and metrics; the rest runs on raw ASGI, which can stream and cancel."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import metadata

import httpx
from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import Json
from callmend.proxy import routes
from callmend.proxy.client import Client
from callmend.proxy.cors import with_readable_errors
from callmend.proxy.guard import HEALTH, INSPECTOR, STATUS, Guard, is_loopback
from callmend.proxy.inspector.routes import Inspector
from callmend.proxy.telemetry.recent import RecentTurns
from callmend.proxy.telemetry.sinks import Telemetry
from callmend.settings import Settings

log = logging.getLogger("callmend")

_METRICS = "/callmend/metrics"


class Proxy(FastAPI):
    """`transport` reaches the engines in place of the proxy's own connections."""

    def __init__(self, settings: Settings, transport: httpx.AsyncBaseTransport | None = None) -> None:
        is_shown = settings.inspector and (settings.api_key or is_loopback(settings.host))
        recent = RecentTurns(settings.max_inspector_bytes) if is_shown else None
        self.telemetry = Telemetry(settings, recent)
        self._engines = routes.Engines(settings, self.telemetry, transport)
        self.inspector = Inspector(self._engines, recent) if recent else None
        self._guard = Guard(settings)
        super().__init__(lifespan=self._lifespan, openapi_url=None, version=metadata.version("callmend"))
        self.add_api_route(HEALTH, self._health, methods=["GET", "HEAD"])
        self.add_api_route(STATUS, self._status, response_model=None)
        self.add_api_route(_METRICS, self._metrics)

    @asynccontextmanager
    async def _lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        if len(self._engines.all) > 1:  # so that a model of an engine that then stops does not go to another
            await self._engines.router.refresh(patience=1)
        yield
        await self.close()

    async def close(self) -> None:
        for services in self._engines.all.values():
            await services.engine.connection.close()

    async def _health(self) -> dict[str, str]:
        return {"status": "ok", "version": self.version}

    async def _status(self) -> Json:
        await self._engines.router.refresh()
        engines = []
        for url, models in self._engines.router.lists.items():
            error = models.failure and models.failure.message
            name = None if error else (await self._engines.all[url].engine.profile([])).name
            engines.append({"upstream": url, "name": name, "models": [] if error else models.names, "error": error})
        return {"version": self.version, "engines": engines, "totals": self.telemetry.totals}

    async def _metrics(self) -> Response:
        return Response(generate_latest(self.telemetry.registry), media_type=CONTENT_TYPE_LATEST)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Guard and answer a request. Few go through FastAPI's layers, which add to each chunk of a stream."""
        if scope["type"] != "http":
            return await super().__call__(scope, receive, send)
        client = Client(scope, receive, send)
        is_ours = client.path in (HEALTH, STATUS, _METRICS)
        is_inspector = not is_ours and f"{client.path}/".startswith(INSPECTOR)
        if not is_inspector and self._guard.allows_origin(client):
            client = Client(scope, receive, with_readable_errors(client, send))
        try:
            if is_inspector:
                return await self._inspect(client)
            self._guard.check(client)
            if is_ours:
                await super().__call__(scope, receive, send)
            else:
                await self._engines.answer(client)
        except asyncio.CancelledError:  # the server's own doing, once the grace is over
            await _refuse(client, Failure(503, "callmend is shutting down."))
        except Exception as error:
            await _report(client, error)

    def handles(self, method: str, path: str) -> bool:
        """Tell whether callmend has a part in a route, beyond relaying it."""
        return self._engines.handles(method, path)

    async def answer(self, client: Client) -> None:
        """Answer a request with no guard, for a host that has its own."""
        try:
            await self._engines.answer(client)
        except Exception as error:
            await _report(client, error)

    async def _inspect(self, client: Client) -> None:
        if not self.inspector:
            self._guard.check(client)
            raise Failure(
                404, "The inspector is off: by its setting, or as callmend listens beyond loopback with no key."
            )
        self._guard.check_inspector(client)
        await self.inspector.answer(client)


async def _report(client: Client, error: Exception) -> None:
    """Log why a request failed, and tell the client unless it has gone."""
    if isinstance(error, Failure):
        log.warning("%s %r status=%d", client.method, client.path[:100], error.status)
        await _refuse(client, error)
    elif not isinstance(error, ClientDisconnect):
        log.error("%s %r failed", client.method, client.path[:100], exc_info=error)
        await _refuse(client, Failure(500, "callmend failed on this request. Its log has the details."))


async def _refuse(client: Client, failure: Failure) -> None:
    if not client.is_answered:  # else the server drops the connection, which tells the client
        await client.respond(failure.status, routes.client_api_of(client.path).error(failure))
