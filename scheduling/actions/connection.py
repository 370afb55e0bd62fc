"""The ApiConnection action: one operation of a managed connector, called at its connection's runtime URL."""

from collections.abc import Coroutine, Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from scheduling.actions import sending
from scheduling.actions.attempts import Outcome
from scheduling.actions.base import Runtime
from scheduling.actions.http import HttpAction, TargetName, read_method
from scheduling.model.fields import Terse
from scheduling.model.readers import Reader, unless_computed
from scheduling.outbound.parts import read_path
from scheduling.outbound.retry import RetryPolicy
from scheduling.secrets.search import Holds


class Connection(Terse):
    reference_name: Annotated[TargetName, Field(description="The target that has the connection's runtime URL.")]


class Host(Terse):
    connection: Connection


class ConnectionInputs(Terse):
    verbatim = frozenset({"body"})
    unsupported = {"authentication": "The connection's target has the authentication. Remove it here."}

    host: Annotated[Host, BeforeValidator(lambda host: {"connection": {"referenceName": sending.connection_key(host)}})]
    method: Annotated[str, unless_computed(read_method), Field(examples=["POST"])]
    path: Annotated[str, Field(examples=["/v2/Mail"])]
    headers: sending.Pairs = None
    queries: sending.Pairs = None
    body: Any = None
    retry_policy: RetryPolicy | None = None
    timeout: sending.Timeout = sending.DEFAULT_TIMEOUT


class ConnectionAction(HttpAction):
    """Calls a managed connector of Logic Apps, through the target that stands for its connection."""

    holds = {"path": Holds.URL, "headers": Holds.NAMES, "queries": Holds.NAMES}
    readers = {"path": read_path} | {
        name: HttpAction.readers[name] for name in ("method", "headers", "queries", "body")
    }

    type: Literal["ApiConnection"]  # type: ignore[assignment]
    inputs: ConnectionInputs  # type: ignore[assignment]

    @property
    def target(self) -> str:
        return self.inputs.host.connection.reference_name

    def input_readers(self) -> Mapping[str, Reader]:
        return self.readers

    def perform(self, inputs: Mapping[str, Any], runtime: Runtime) -> Coroutine[Any, Any, Outcome]:
        return super().perform({**inputs, "uri": inputs["path"]}, runtime)
