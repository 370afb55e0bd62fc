"""A request as a route sees it, and the replies that routes give."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any
from urllib.parse import unquote_plus, urlencode

import azure.functions as func
from pydantic_core import to_json

from scheduling.engine.engine import Engine
from scheduling.engine.listings import Place
from scheduling.jobs.saving import Conditions
from scheduling.model.classes import dataclass
from scheduling.model.errors import InvalidInput
from scheduling.model.ids import checked_id, in_path
from scheduling.model.json_text import JOB_DEPTH, read_json

# A definition may take 256 KiB. Indentation and \u escapes can make the same one several times as long.
LARGEST_BODY = 1024 * 1024


@dataclass(frozen=True, slots=True)
class Exchange:
    request: func.HttpRequest
    engine: Engine
    environ: Mapping[str, str]
    base: str  # the URL of the API's root, which usually ends in /api
    template: str  # the route's path
    names: Mapping[str, str]  # the path's variable parts

    @property
    def job_id(self) -> str:
        return checked_id(self.names["id"], "id")

    @property
    def now(self) -> datetime:
        return self.engine.world.clock.now()

    @property
    def idempotency_key(self) -> str | None:
        return self.request.headers.get("idempotency-key", "").strip() or None

    @property
    def conditions(self) -> Conditions:
        return Conditions(self.request.headers.get("if-match"), self.request.headers.get("if-none-match"))

    @property
    def query(self) -> dict[str, str]:
        """From the URL, because the Functions host leaves out of `params` each name that has no value."""
        query: dict[str, str] = {}
        for pair in self.request.url.partition("?")[2].split("&"):
            name, equals, value = (unquote_plus(part).strip() for part in pair.partition("="))
            if name.lower() in ("", "code", "clientid"):  # the host's own: `code` is the caller's key
                continue
            # A blank filter counts as none. A write must never go ahead as if ?dryRun or ?dry-run were not there.
            if not value and equals and self.is_write and name.lower() != "dryrun":  # as from an unset variable
                raise InvalidInput(name[:80], "It has no value. Give one, or remove it.")
            is_flag = name.lower() in ("failing", "unfinished", "unresolved") and not equals
            if not value and (self.is_write or is_flag):
                value = "true"
            if name.lower() == "label" and name in query:
                query[name] += f",{value}"
            elif query.setdefault(name, value) != value:
                raise InvalidInput(name[:80], "It is given twice, with different values. Keep one.")
        return query

    @property
    def is_write(self) -> bool:
        return self.request.method not in ("GET", "HEAD")

    @property
    def body(self) -> bytes:
        body = self.request.get_body()
        if not body and self.is_write and "chunked" in self.request.headers.get("transfer-encoding", "").lower():
            # The Functions host drops a chunked body, and the request must not go ahead without it.
            raise InvalidInput("", "A chunked body does not reach the function. Send it with a Content-Length.")
        return body

    def json(self) -> Any:
        if not (body := self.body):
            raise InvalidInput("", "The request has no body. Send JSON.")
        return read_json(body, LARGEST_BODY, comments=True, depth=JOB_DEPTH)

    def optional_json(self) -> Any:
        return {} if not self.body.strip() or (value := self.json()) is None else value

    def refuse_body(self) -> None:
        """For a route that takes none. Some clients cannot send less than {} or null."""
        body = self.body.strip()
        with suppress(InvalidInput):
            if not body or read_json(body, comments=True) in ({}, None):
                return
        raise InvalidInput("", "This route takes no body, and would ignore it. Send the request without one.")

    def job_url(self, job_id: str) -> str:
        return f"{self.base}/jobs/{in_path(job_id)}"

    def link_to(self, place: Place | None) -> str | None:
        if place is None:
            return None
        query = {name: value for name, value in self.query.items() if name.lower() != "skiptoken"}
        token = base64.urlsafe_b64encode(to_json(place)).decode()
        path = self.template.format_map({name: in_path(value) for name, value in self.names.items()})
        return f"{self.base}/{path}?{urlencode(query | {'skipToken': token})}"


def json_reply(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> func.HttpResponse:
    return reply(to_json(value), "application/json", status, headers)


def reply(body: bytes, mimetype: str, status: int, headers: Mapping[str, str] | None = None) -> func.HttpResponse:
    headers = {"X-Content-Type-Options": "nosniff", "Tickless-Features": "Idempotency-Key", **(headers or {})}
    return func.HttpResponse(body, status_code=status, mimetype=mimetype, headers=headers)
