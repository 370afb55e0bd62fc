"""The SDKs' transport, without the work that small replies do not need."""

import json
from collections.abc import AsyncIterator
from functools import cached_property
from typing import Any

import aiohttp
from azure.core.exceptions import HttpResponseError
from azure.core.pipeline.transport import AioHttpTransport, AsyncHttpTransport
from azure.core.rest import AsyncHttpResponse, HttpRequest
from multidict import CIMultiDict

from scheduling.model.classes import dataclass

_CONNECT_SECONDS, _READ_SECONDS = 3, 4
# So that a job that runs each minute needs no new TLS handshake. Microsoft's SDK for Go keeps a connection for 90.
_IDLE_SECONDS = 75


class Transport(AsyncHttpTransport[HttpRequest, Any]):
    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),  # callers take turns already
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "Tickless"},
            skip_auto_headers=("Content-Type",),  # a signature covers it
        )

    async def send(self, request: HttpRequest, **options: Any) -> Any:
        seconds = options.get("read_timeout", _READ_SECONDS)
        if options.get("stream"):  # a transaction, whose reply only the SDK's own transport can take apart
            theirs = AioHttpTransport(session=self._session, connection_timeout=_CONNECT_SECONDS, read_timeout=seconds)
            return await theirs.send(request, stream=True)
        content = request.content
        async with self._session.request(
            request.method,
            request.url,
            headers=request.headers,
            data=content.encode() if isinstance(content, str) else content,
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=seconds),
            allow_redirects=False,
        ) as reply:
            headers = reply.headers.copy()
            headers.popall("Date", None)  # or the SDKs would parse it
            return _Reply(request, reply.status, reply.reason or "", headers, await reply.read())

    async def open(self) -> None:
        """The first request does that."""

    async def close(self, *error: object) -> None:
        if "_session" in vars(self):
            await self._session.close()

    __aexit__ = close


@dataclass(slots=True, repr=False)  # its request holds a credential
class _Reply(AsyncHttpResponse):
    """One that has been read whole."""

    request: HttpRequest
    status_code: int
    reason: str
    headers: CIMultiDict[str]
    content: bytes
    encoding: str | None = "utf-8"
    is_closed: bool = True
    is_stream_consumed: bool = True
    location_mode: str = "primary"  # the queue client expects its retry policy to set this

    @property
    def url(self) -> str:
        return self.request.url

    @property
    def content_type(self) -> str | None:
        return self.headers.get("Content-Type")

    def text(self, encoding: str | None = None) -> str:
        return self.content.decode(errors="replace").removeprefix("\ufeff")

    def body(self) -> bytes:
        """Older versions of the queue client ask for this."""
        return self.content

    def json(self) -> Any:
        return json.loads(self.text())

    def raise_for_status(self) -> None:
        if self.status_code >= 400:
            raise HttpResponseError(response=self)

    async def read(self) -> bytes:
        return self.content

    async def iter_bytes(self, **options: Any) -> AsyncIterator[bytes]:
        yield self.content

    iter_raw = iter_bytes

    async def close(self, *error: object) -> None:
        pass

    __aexit__ = close
