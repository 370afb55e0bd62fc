"""The StorageQueue action: Queue Storage's Put Message."""

from base64 import b64encode
from collections.abc import Mapping
from email.utils import format_datetime
from html import escape
from typing import Annotated, Any, Literal

from multidict import CIMultiDict

from scheduling.actions import sending
from scheduling.actions.base import Runtime
from scheduling.model.errors import InvalidInput
from scheduling.model.fields import Terse
from scheduling.model.readers import choice, unless_computed
from scheduling.model.regexes import regex
from scheduling.outbound.authentication import read_authentication
from scheduling.outbound.exchange import Request
from scheduling.outbound.retry import RetryPolicy
from scheduling.secrets.search import Holds

STORAGE_VERSION = "2021-12-02"
ROOM = {"Base64": 48 * 1024, "None": 64 * 1024}  # for a message, by its encoding
NOT_XML = regex("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
read_encoding = choice(*ROOM)


class StorageQueueInputs(Terse):
    verbatim = frozenset({"message"})

    queue_url: str
    message: Any
    encoding: Annotated[str, unless_computed(read_encoding)] = "Base64"
    authentication: sending.Credentials = None
    retry_policy: RetryPolicy | None = None
    timeout: sending.Timeout = sending.DEFAULT_TIMEOUT


class StorageQueueAction(sending.SendingAction):
    """Puts a message on an Azure Storage queue."""

    holds = {"queueUrl": Holds.URL, "authentication": Holds.AUTHENTICATION}
    readers = {
        "queueUrl": sending.read_entity_url,
        "message": sending.read_message,
        "encoding": read_encoding,
        "authentication": read_authentication,
    }

    type: Literal["StorageQueue"]
    inputs: StorageQueueInputs

    def check(self, inputs: Mapping[str, Any]) -> None:
        encoding = inputs.get("encoding", self.inputs.encoding)
        if "message" not in inputs or encoding not in ROOM:
            return
        message = inputs["message"].data
        if len(message) > ROOM[encoding]:
            raise InvalidInput(
                "message",
                f"It is {len(message):,} bytes, and with this encoding a queue message holds {ROOM[encoding]:,} "
                "(64 KiB once encoded). Send a link to the data instead.",
            )
        if encoding == "None" and NOT_XML.search(message.decode()):
            raise InvalidInput("message", "It holds a control character, which needs the encoding Base64.")

    def request(self, inputs: Mapping[str, Any], runtime: Runtime) -> Request:
        target, message = inputs["queueUrl"], inputs["message"].data
        if inputs.get("encoding") == "None":
            text = escape(message.decode(), quote=False).replace("\r", "&#13;")  # an XML parser drops a bare one
        else:
            text = b64encode(message).decode()
        body = f"<QueueMessage><MessageText>{text}</MessageText></QueueMessage>".encode()
        headers = CIMultiDict({"Content-Type": "application/xml; charset=utf-8", "x-ms-version": STORAGE_VERSION})
        headers["x-ms-date"] = format_datetime(runtime.now(), usegmt=True)
        authentication = inputs.get("authentication") or (None if "sig" in target.url.query else sending.JOBS_IDENTITY)
        return Request("POST", target, headers, body, authentication, "https://storage.azure.com/")
