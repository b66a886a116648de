"""The HTTP application."""

import asyncio
import hmac
import ipaddress
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import fastapi
from fastapi.exceptions import RequestValidationError

from protfad_dist import __version__
from protfad_dist.api import Annotator, InputError
from protfad_dist.serve.batching import Batcher
from protfad_dist.serve.schema import MAX_BODY_BYTES, Reply, Request


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def create_app(annotator: Annotator, token: str | None = None) -> fastapi.FastAPI:
    batcher = Batcher(annotator)

    @asynccontextmanager
    async def lifespan(_: fastapi.FastAPI) -> AsyncIterator[None]:
        worker = asyncio.create_task(batcher.run())
        yield
        worker.cancel()

    # The interactive pages would load scripts from a CDN; /openapi.json is served.
    app = fastapi.FastAPI(title="protfad", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None)

    @app.middleware("http")
    async def guard(request: fastapi.Request, proceed: Callable[..., Awaitable[fastapi.Response]]) -> fastapi.Response:
        """Refusals come before the body is read."""
        offered = request.headers.get("authorization", "").encode()
        if token and request.url.path != "/health" and not hmac.compare_digest(offered, f"Bearer {token}".encode()):
            return _refuse(401, "send the header `Authorization: Bearer TOKEN`", {"WWW-Authenticate": "Bearer"})
        if not token and not is_loopback(request.url.hostname):  # a web page can point its own name at 127.0.0.1
            return _refuse(403, "without a token, this server answers only to localhost")
        if request.method == "POST" and "transfer-encoding" in request.headers:
            return _refuse(411, "send a Content-Length")
        if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return _refuse(413, f"the body is larger than {MAX_BODY_BYTES >> 20} MiB; send several requests")
        return await proceed(request)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: fastapi.Request, error: RequestValidationError) -> fastapi.Response:
        faults = [{key: fault[key] for key in ("loc", "msg", "type")} for fault in error.errors()[:10]]
        return _refuse(422, faults)  # without the input, which can be megabytes

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "tasks": [model.card.task for model in annotator.models], "passes": batcher.passes}

    @app.post("/predict", response_model=Reply)
    async def predict(request: Request, connection: fastapi.Request) -> Any:
        """One answer for each protein, in the order of the request."""
        try:
            reply = batcher.submit(request)
        except asyncio.QueueFull:
            return _refuse(503, "too many requests are waiting", {"Retry-After": "5"})
        departure: asyncio.Future[Any] = asyncio.ensure_future(
            connection.receive()
        )  # after the body, the only message is a disconnect
        try:
            await asyncio.wait([reply, departure], return_when=asyncio.FIRST_COMPLETED)
            return {"proteins": reply.result()} if reply.done() else _refuse(499, "the client has left")
        except InputError as error:
            return _refuse(422, [{"loc": ["body"], "msg": str(error), "type": "value_error"}])
        finally:
            departure.cancel()
            reply.cancel()

    return app


def _refuse(status: int, detail: object, headers: dict[str, str] | None = None) -> fastapi.Response:
    """In ASCII, since the detail can quote a client's text that is not valid Unicode."""
    return fastapi.Response(json.dumps({"detail": detail}), status, headers, "application/json")
