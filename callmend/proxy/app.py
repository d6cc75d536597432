"""The application. FastAPI serves callmend's own routes; the engine's run on raw ASGI, which can stream and cancel."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from callmend.adapters.wires import Failure
from callmend.proxy import routes
from callmend.proxy.client import Client
from callmend.proxy.engine import Engine
from callmend.proxy.guard import HEALTH, Guard
from callmend.proxy.journal import Journal
from callmend.proxy.knowledge import Knowledge
from callmend.proxy.turn import Services
from callmend.settings import Settings

log = logging.getLogger("callmend")

_ROUTES: dict[tuple[str, str], Callable[[Services, Client], Awaitable[None]]] = {
    **{("POST", path): routes.chat for path in routes.CHATS},
    ("POST", "/v1/messages/count_tokens"): routes.count_tokens,
    ("HEAD", "/"): routes.heartbeat,
    ("GET", "/api/version"): routes.describe,
    ("GET", "/api/tags"): routes.describe,
    ("POST", "/api/show"): routes.describe,
}


def create_app(settings: Settings) -> FastAPI:
    engine = Engine(settings)
    services = Services(settings, engine, Knowledge(engine), Journal(settings))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await engine.close()

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.add_middleware(EngineRoutes, services)

    @app.api_route(HEALTH, methods=["GET", "HEAD"])
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/callmend/metrics")
    async def metrics() -> Response:
        return Response(generate_latest(services.journal.registry), media_type=CONTENT_TYPE_LATEST)

    return app


class EngineRoutes:
    """Guards every request, and serves all that are not for `/callmend/`."""

    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        self._services = services
        self._guard = Guard(services.settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        client = Client(scope, receive, send)
        try:
            self._guard.check(client)
            if client.path.startswith("/callmend/"):
                await self._app(scope, receive, send)
            else:
                await _ROUTES.get((client.method, client.path), routes.relay)(self._services, client)
        except ClientDisconnect:
            pass
        except Failure as failure:
            log.warning("%s %r status=%d", client.method, client.path[:100], failure.status)
            await _refuse(client, failure)
        except asyncio.CancelledError:  # the server's own doing, once the grace is over
            await _refuse(client, Failure(503, "callmend is shutting down."))
        except Exception:
            log.exception("%s %r failed", client.method, client.path[:100])
            await _refuse(client, Failure(500, "callmend failed on this request. Its log has the details."))


async def _refuse(client: Client, failure: Failure) -> None:
    if not client.is_answered:  # else the server drops the connection, which tells the client
        await client.respond(failure.status, routes.dialect_of(client.path).error(failure))
