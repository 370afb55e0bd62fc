"""What the actions that send a request have in common."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, WithJsonSchema, model_validator
from yarl import URL

from scheduling.actions.attempts import Outcome, Result
from scheduling.actions.base import Action, Rules, Runtime
from scheduling.expressions import syntax
from scheduling.expressions.inspection import expressions_in, name_given
from scheduling.model.errors import InvalidInput
from scheduling.model.fields import Duration
from scheduling.model.judging import judge
from scheduling.model.readers import key_of
from scheduling.outbound import responses
from scheduling.outbound.authentication import Authentication
from scheduling.outbound.exchange import Request, Response, is_transient
from scheduling.outbound.parts import Address, Content, read_content, read_url
from scheduling.outbound.retry import DEFAULT_POLICY
from scheduling.secrets.credentials import MASK, in_url

DEFAULT_TIMEOUT = timedelta(seconds=120)
MOST_REDIRECTS = 5
LONGEST_REDIRECT = 200  # of its URL, in an error
JOBS_IDENTITY = Authentication.model_construct(type="ManagedServiceIdentity")


@judge
def _attempt_timeout(timeout: timedelta) -> timedelta:
    if not timedelta() < timeout <= timedelta(minutes=10):
        raise ValueError(
            "Give more than zero and at most ten minutes (PT10M). For longer work, have the endpoint answer 202."
        )
    return timeout


def _authentication(value: Any) -> Any:
    if isinstance(value, str):
        return value  # an expression, or refused when it is read
    authentication = Authentication.read(value)
    return None if authentication.type == "None" else authentication


Timeout = Annotated[Duration, AfterValidator(_attempt_timeout)]
Pairs = Annotated[Any, WithJsonSchema({"type": ["object", "string"]})]
Credentials = Annotated[Authentication | str | None, BeforeValidator(_authentication)]


def read_entity_url(value: Any) -> Address:
    """Where a queue or topic takes messages."""
    target = read_url(value)
    path = target.url.raw_path.rstrip("/")
    if not path:
        raise ValueError("The URL names no queue or topic. Add its name after the host.")
    if not path.endswith("/messages") or path == "/messages":
        path += "/messages"
    query = target.url.raw_query_string
    return target._replace(url=URL(target.origin + (f"{path}?{query}" if query else path), encoded=True))


def read_message(value: Any) -> Content:
    if value is None:
        raise ValueError("Give the message: text, or JSON other than null.")
    return read_content(value)


class SendingAction(Action):
    @model_validator(mode="before")
    @classmethod
    def _gather_settings(cls, data: dict[str, Any]) -> dict[str, Any]:
        """These are as often written beside the inputs as among them."""
        data, inputs = dict(data), key_of(data, "inputs")
        for field in ("timeout", "retryPolicy", "target"):
            if inputs and isinstance(data[inputs], dict) and (key := key_of(data, field)) and (value := data.pop(key)):
                if key_of(data[inputs], field):
                    raise InvalidInput(field, "It is given in the inputs too. Keep one.")
                data[inputs] = {**data[inputs], field: value}
        return data

    def rules(self) -> Rules:
        return replace(super().rules(), timeout=self.inputs.timeout, retry=self.inputs.retry_policy or DEFAULT_POLICY)

    @abstractmethod
    def request(self, inputs: Mapping[str, Any], runtime: Runtime) -> Request:
        """Before it is authenticated and signed."""

    async def perform(self, inputs: Mapping[str, Any], runtime: Runtime) -> Outcome:
        request = self.request(inputs, runtime)
        del inputs  # parsed, they can be far larger than the request
        response = await runtime.send(request)
        for _ in range(MOST_REDIRECTS):
            # Only the same origin may have the credentials.
            moved = responses.location(request.target, response) if response.status in responses.FOLLOWED else None
            if moved is None or not request.target.covers(moved):
                break
            request = request._replace(target=request.target._replace(url=moved.url))
            response = await runtime.send(request)
        return self.outcome(request, response, runtime)

    def outcome(self, request: Request, response: Response, runtime: Runtime) -> Outcome:
        output = responses.output(response) if runtime.is_read else None
        if 200 <= response.status < 300:
            return Outcome(Result.SUCCEEDED, status_code=response.status, output=output)
        return replace(refused(request, response, runtime), output=output)


def refused(request: Request, response: Response, runtime: Runtime) -> Outcome:
    moved = responses.location(request.target, response) if 300 <= response.status < 400 else None
    return Outcome(
        Result.FAILED,
        retryable=is_transient(response.status),
        retry_after=responses.retry_after(response, runtime.now()),
        status_code=response.status,
        error=f"{request.target.origin} answered {response.status}.{_redirect(moved, runtime) if moved else ''}",
        reply=runtime.redact(responses.excerpt(response)),
    )


def _redirect(moved: Address, runtime: Runtime) -> str:
    """Where it leads, without the parts of a URL that can be a secret."""
    path = "/" + MASK if any(in_url(moved.origin + moved.url.raw_path)) else moved.url.raw_path.partition(";")[0]
    shown = (moved.origin + (runtime.redact(path) or ""))[:LONGEST_REDIRECT]
    return f" It redirects to {shown}, which was not followed. Give the final URL."


def connection_key(host: Any) -> str:
    """The referenceName of a Standard workflow, or the key in a Consumption workflow's $connections."""
    connection = _entry(host, "connection")
    name = _entry(connection, "referenceName") or _entry(connection, "name") or connection
    if isinstance(name, str) and name.strip() and "@" not in name:
        return name.strip()
    match [each.node for each in expressions_in(name.strip())] if isinstance(name, str) else None:
        case [syntax.Access(call, (syntax.Selector(syntax.Literal(str(key))), *_))]:
            if (name_given(call, "parameters") or "").lower() == "$connections":
                return key
    raise ValueError('Name the connection, as in {"connection": {"referenceName": "sql"}}. It cannot be computed.')


def _entry(holder: Any, name: str) -> Any:
    return holder.get(key_of(holder, name) or name) if isinstance(holder, dict) else None
