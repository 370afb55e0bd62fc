"""The Http action, and the poll of an Http trigger."""

from collections.abc import Coroutine, Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Annotated, Any, Literal

from multidict import CIMultiDict
from pydantic import AfterValidator, Field
from yarl import URL

from scheduling.actions import sending
from scheduling.actions.attempts import Call, Outcome, Result
from scheduling.actions.base import Rules, Runtime
from scheduling.actions.pages import paged
from scheduling.model.errors import InvalidInput
from scheduling.model.fields import Terse
from scheduling.model.ids import in_header, read_target_name
from scheduling.model.judging import judge
from scheduling.model.readers import Reader, choice, one_of, unless_computed
from scheduling.model.regexes import regex
from scheduling.model.times import format_time
from scheduling.outbound import responses
from scheduling.outbound.authentication import Authentication, read_authentication
from scheduling.outbound.exchange import MANAGEMENT, Failure, Request, Response
from scheduling.outbound.parts import Address, Content, read_content, read_headers, read_path, read_queries, read_url
from scheduling.outbound.retry import RetryPolicy
from scheduling.secrets.search import Holds

DEFAULT_LIMIT = timedelta(days=1)
LATENESS = timedelta(hours=1)  # allowed for, in all, between an action's attempts
CHARSET = regex(r'charset="?(?!idna|punycode)([\w-]+)')  # Python's codecs for host names are slow on a body
LONGEST_LOCATION = 4096  # a run's row must hold one for each of 50 actions
read_method = choice("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "MERGE")
TargetName = Annotated[
    str,
    AfterValidator(judge(read_target_name)),
    Field(description="The name of a target. With one, `uri` is a path below its baseUrl."),
]


class HttpInputs(Terse):
    verbatim = frozenset({"body"})
    unsupported = {
        "cookie": "cookie is not supported here. Send it as a Cookie header.",
        "url": "An Http action's address is called uri. Did you mean 'uri'?",
    }

    method: Annotated[str, unless_computed(read_method), Field(examples=["POST"])]
    uri: Annotated[str, Field(examples=["https://example.com/reports"])]
    target: TargetName | None = None
    headers: sending.Pairs = None
    queries: sending.Pairs = None
    body: Any = None
    authentication: sending.Credentials = None
    retry_policy: RetryPolicy | None = None
    timeout: sending.Timeout = sending.DEFAULT_TIMEOUT


class HttpAction(sending.SendingAction):
    """Makes one HTTP request."""

    has_pages = True
    holds = {"uri": Holds.URL, "headers": Holds.NAMES, "queries": Holds.NAMES, "authentication": Holds.AUTHENTICATION}
    readers = {
        "method": read_method,
        "uri": read_url,
        "headers": read_headers,
        "queries": read_queries,
        "body": read_content,
        "authentication": read_authentication,
    }

    type: Literal["Http"]
    inputs: HttpInputs
    operation_options: Annotated[Literal["DisableAsyncPattern"], one_of("DisableAsyncPattern")] | None = None

    @property
    def target(self) -> str | None:
        return self.inputs.target

    def input_readers(self) -> Mapping[str, Reader]:
        return {**self.readers, "uri": read_path} if self.target else self.readers

    def check(self, inputs: Mapping[str, Any]) -> None:
        if self.target or "uri" in inputs:
            check_audience(inputs.get("authentication"), None if self.target else inputs["uri"].origin)

    def rules(self) -> Rules:
        rules, policy = super().rules(), self.inputs.retry_policy
        # A limit that no one wrote must not cut off retries that someone did.
        limit = max(DEFAULT_LIMIT, policy.longest(rules.timeout) + LATENESS) if policy else DEFAULT_LIMIT
        return replace(rules, limit=rules.limit or limit, target=self.target)

    def perform(self, inputs: Mapping[str, Any], runtime: Runtime) -> Coroutine[Any, Any, Outcome]:
        return super().perform(runtime.base().applied(inputs) if self.target else inputs, runtime)

    def request(self, inputs: Mapping[str, Any], runtime: Runtime) -> Request:
        target, headers, call = inputs["uri"], CIMultiDict[str](inputs.get("headers", ())), runtime.call
        if call.location:
            return _ask_location(read_url(call.location), inputs, headers, call)
        if query := inputs.get("queries"):
            separator = "&" if target.url.raw_query_string else "?"
            target = target._replace(url=URL(f"{target.url}{separator}{query}", encoded=True))
        body = b""
        if (content := inputs.get("body")) and content.type:
            body = _body(content, headers.setdefault("Content-Type", content.type).lower())
        _identify(headers, call)
        return Request(inputs["method"], target, headers, body, inputs.get("authentication"), signed=True)

    def outcome(self, request: Request, response: Response, runtime: Runtime) -> Outcome:
        if response.status == 202 and not self.operation_options:
            named = response.headers.get("Location")
            if location := _location(request.target, response) if named else runtime.call.location:
                retry_after = responses.retry_after(response, runtime.now())
                return Outcome(Result.ACCEPTED, status_code=202, retry_after=retry_after, location=location)
        outcome = super().outcome(request, response, runtime)
        if outcome.result is Result.SUCCEEDED and (pagination := self.pagination):
            return paged(outcome, request.target, runtime.call.earlier_items, pagination.minimum_item_count)
        return outcome


class Poll(HttpAction):
    """What an Http trigger does at each occurrence."""

    def outcome(self, request: Request, response: Response, runtime: Runtime) -> Outcome:
        if response.status == 202:
            error = f"{request.target.origin} answered 202: nothing is new."
            return Outcome(Result.SKIPPED, status_code=202, error=error)
        if response.status != 200:
            return sending.refused(request, response, runtime)
        return Outcome(Result.SUCCEEDED, status_code=200, output=responses.output(response))


def check_audience(authentication: Authentication | None, origin: str | None) -> None:
    """Logic Apps sends a token for Azure's management API wherever no audience is named. Here it goes only there."""
    unnamed = authentication and authentication.type == "ManagedServiceIdentity" and not authentication.audience
    if unnamed and f"{origin}/" != MANAGEMENT:
        raise InvalidInput("authentication.audience", "Say what the token is for, such as api://my-service.")


def _body(content: Content, content_type: str) -> bytes:
    """The bytes that this Content-Type promises."""
    if content.fields is not None and content_type.startswith("application/x-www-form-urlencoded"):
        return read_queries(content.fields).encode()
    if not content.is_text or not (charset := CHARSET.search(content_type)) or charset[1] == "utf-8":
        return content.data
    try:
        return content.data.decode().encode(charset[1])
    except (LookupError, ValueError):
        raise Failure("The body cannot be written in the charset that Content-Type names. Use utf-8.") from None


def _ask_location(location: Address, inputs: Mapping[str, Any], headers: CIMultiDict[str], call: Call) -> Request:
    """Another origin, or a path outside the target's, gets nothing that an author wrote, and no signature."""
    if not (trusted := inputs["uri"].covers(location)):
        headers.clear()
    headers.popall("Content-Type", None)
    _identify(headers, call)
    location = inputs["uri"]._replace(url=location.url) if trusted else location._replace(userinfo=None)
    authentication = inputs.get("authentication") if trusted else None
    return Request("GET", location, headers, authentication=authentication, signed=trusted)


def _identify(headers: CIMultiDict[str], call: Call) -> None:
    headers.setdefault("Idempotency-Key", call.idempotency_key)
    headers["x-tickless-job-id"] = in_header(call.job_id)
    headers["x-tickless-run-id"] = call.run_id
    headers["x-tickless-scheduled-time"] = format_time(call.scheduled_time)
    headers["x-tickless-attempt"] = str(call.attempt)
    if call.window_start:
        headers["x-tickless-window-start"] = format_time(call.window_start)
        headers["x-tickless-window-end"] = format_time(call.scheduled_time)


def _location(target: Address, response: Response) -> str:
    if (location := responses.location(target, response)) is None:
        raise Failure(f"{target.origin} answered 202 with a Location that is not an HTTP URL.")
    url = str(location.url)
    if len(url) > LONGEST_LOCATION:
        raise Failure(f"{target.origin} answered 202 with a Location of over {LONGEST_LOCATION:,} characters.")
    return url
