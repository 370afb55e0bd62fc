"""From a request on the socket to an HTTP function, and back."""

import asyncio
import re
from collections.abc import Callable, Sequence
from urllib.parse import unquote

import azure.functions as func
from aiohttp import web
from aiohttp.http import HttpProcessingError

from scheduling.local.functions import report_failure
from scheduling.local.indexing import Route

MAX_BODY_BYTES = 1024 * 1024
MAX_OWN_BODY_BYTES = 100 * MAX_BODY_BYTES  # for the app's own functions

# Any port, so that a forwarded one works. A page that points its own name at 127.0.0.1 still sends that name.
_OWN_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?", re.IGNORECASE | re.ASCII)


class HttpListener:
    def __init__(
        self,
        routes: Sequence[Route],
        root: str | None = None,
        function_timeout: float | None = None,
        overran: Callable[[], None] = lambda: None,
    ) -> None:
        """`root` is the path of Tickless's API, if the app has a Scheduler."""
        self._routes, self._root, self._function_timeout, self._overran = routes, root, function_timeout, overran

    async def __call__(self, request: web.BaseRequest) -> web.Response:
        # There are no keys here, so nothing else keeps a page in the user's browser from creating jobs.
        host = request.headers.get("Host", "")
        origin = f"http://{host}"
        if not _OWN_HOST.fullmatch(host):
            return _error(403, "Forbidden", "This server answers only to localhost and 127.0.0.1.", "Host")
        if request.headers.get("Origin", origin) != origin:
            return _error(403, "Forbidden", "This server does not answer pages from other origins.", "Origin")

        url = request.rel_url
        path = url.raw_path
        if "%" in path:
            path = unquote(re.sub("(?i)%(?=2f)", "%25", path))  # the real host leaves an escaped slash escaped
        for route in self._routes:
            if (
                request.method in (route.methods or (request.method,))
                and (names := route.template.match(path)) is not None
            ):
                break
        else:
            if path == "/" and self._root is not None:
                return web.Response(status=302, headers={"Location": f"{self._root}/ui"})
            where = f" The URL of Tickless ends in {self._root}, and {self._root}/openapi.json lists its routes."
            return _error(404, "NotFound", f"There is no such route.{'' if self._root is None else where}")
        if route.trouble:
            return _error(501, "NotServed", route.trouble)

        function = route.function
        most = MAX_BODY_BYTES if function.is_tickless else MAX_OWN_BODY_BYTES
        try:
            body = await _read_body(request, most)
        except (HttpProcessingError, web.RequestPayloadError, ConnectionError):
            return _error(400, "InvalidInput", "The request's body was cut short or wrongly framed.")
        if body is None:
            job = " A job holds at most 256 KiB." if function.is_tickless else ""
            return _error(413, "TooLarge", f"The request's body is over {most >> 20} MiB.{job}")

        # Like the real host, this drops a query parameter that has no value, and a chunked body.
        given = func.HttpRequest(
            request.method,
            origin + url.raw_path_qs,
            headers=request.headers,
            params={name: value for name in set(url.query) if (value := ",".join(url.query.getall(name)))},
            route_params=names,
            body=body if request.content_length else b"",
        )
        try:
            async with asyncio.timeout(self._function_timeout) as limit:
                return _response(await function(given))
        except Exception:
            report_failure(function, limit, self._overran)
            return _error(500, "InternalError", "The request failed. The server's log says why.")


async def _read_body(request: web.BaseRequest, most: int) -> bytes | None:
    """None as soon as the body is known to be too large."""
    if (request.content_length or 0) > most:
        return None
    if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    body = bytearray()
    while not request.content.at_eof():
        body += await request.content.readany()
        if len(body) > most:
            return None
    return bytes(body)


def _response(reply: object) -> web.Response:
    if reply is None or isinstance(reply, str):
        return web.Response(status=204) if reply is None else web.Response(text=reply)
    if not isinstance(reply, func.HttpResponse):
        raise TypeError(f"An HTTP function gives an HttpResponse or text, not {type(reply).__name__}.")
    response = web.Response(status=reply.status_code, body=reply.get_body(), headers=reply.headers.items())
    charset = f"; charset={reply.charset}" if reply.mimetype.startswith("text/") else ""
    response.headers.setdefault("Content-Type", reply.mimetype + charset)
    return response


def _error(status: int, code: str, message: str, target: str = "") -> web.Response:
    details = [{"target": target, "message": message}] if target else []
    return web.json_response({"error": {"code": code, "message": message, "details": details}}, status=status)
