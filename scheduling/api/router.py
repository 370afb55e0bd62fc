"""Finds a request's route."""

import asyncio
import re
from collections.abc import Callable, Mapping

import azure.functions as func

from scheduling.api import failures
from scheduling.api.exchange import Exchange, json_reply
from scheduling.api.queries import NoQuery
from scheduling.api.routes import ROUTES
from scheduling.engine.engine import Engine
from scheduling.model.errors import NotFound, quoted
from scheduling.model.ids import from_path
from scheduling.storage.interface import Unavailable
from scheduling.web import page

# Long enough for the SDKs' own retries, and well inside the 230 s after which Azure drops a request.
LONGEST_SECONDS = 25

# Azure decodes %2F, so an id may arrive with bare slashes. It ends before the first word that a route has after one.
_AFTER_ID = "|".join({word for route in ROUTES for word in re.findall(r"\{id\}/(\w+)", route.path)})
_PARTS = {"id": f"[^/]+(?:/(?!(?:{_AFTER_ID})(?:/|$))[^/]+)*"}
_PATTERNS = {
    path: re.compile(re.sub(r"\{(\w+)\}", lambda name: f"(?P<{name[1]}>{_PARTS.get(name[1], '[^/]+')})", path), re.I)
    for path in dict.fromkeys(route.path for route in ROUTES)
}
_METHODS = {path: {route.method: route for route in ROUTES if route.path == path} for path in _PATTERNS}


async def answer(
    request: func.HttpRequest, engine: Callable[[], Engine], environ: Mapping[str, str], root: str
) -> func.HttpResponse:
    try:
        async with asyncio.timeout(LONGEST_SECONDS):
            return await _route(request, engine(), environ, root)
    except TimeoutError:
        return failures.reply_to(Unavailable("Storage did not answer in time."))
    except Exception as error:
        return failures.reply_to(error)


async def _route(request: func.HttpRequest, engine: Engine, environ: Mapping[str, str], root: str) -> func.HttpResponse:
    scheme, _, host, *segments = request.url.partition("?")[0].rstrip("/").split("/")
    path = "/".join(segments[root.count("/") :])
    first, _, rest = path.partition("/")
    method = "GET" if request.method == "HEAD" else request.method  # the host leaves out the body
    # First, so that nothing which reaches the one function without a key can go on to another route.
    if "file" in request.route_params or first.lower() == "ui":
        return page.serve(rest, root) if method == "GET" else _not_allowed(["GET"])
    if path.lower() == "openapi.json":
        from scheduling.api import openapi

        servers = {"servers": [{"url": root or "/"}]}
        return json_reply(openapi.document() | servers) if method == "GET" else _not_allowed(["GET"])
    for template, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(path):
            may_be_misspelt = "/" in match.groupdict().get("id", "")
            if (route := _METHODS[template].get(method)) is None:
                if may_be_misspelt:
                    break
                return _not_allowed(list(_METHODS[template]))
            names = {name: from_path(value) for name, value in match.groupdict().items()}
            base = f"{scheme}//{host}{root}"
            exchange = Exchange(request, engine, environ, base, template, names)
            if route.query is None and exchange.is_write and exchange.query:
                NoQuery.read(exchange.query)  # a write must not go ahead as if it had understood, say, dryRun
            if route.body is None:
                exchange.refuse_body()
            await engine.announce_age()
            try:
                return await route.handler(exchange)
            except NotFound as error:
                if may_be_misspelt:
                    raise NotFound(f"{error} If you meant a route, {root}/openapi.json lists them.") from None
                raise
    raise NotFound(f"There is no route {quoted(path)}. {root}/openapi.json lists the routes.")


def _not_allowed(methods: list[str]) -> func.HttpResponse:
    reply = failures.error_reply(405, "MethodNotAllowed", f"Use {' or '.join(methods)} here.", [])
    reply.headers["Allow"] = ", ".join(methods)
    return reply
