"""What the engine needs of storage: single-row conditional writes, and messages that can hide."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import field
from typing import NamedTuple, Protocol

from scheduling.model.classes import dataclass
from scheduling.storage.tables import Schema

QUEUE = "tickless"
POISON_QUEUE = "tickless-poison"

MAX_HIDDEN_SECONDS = 604_800
LAST_CHARACTER = "\U0010ffff"  # sorts after any that a partition holds


def numbered(name: str, number: int, separator: str = "") -> str:
    """The name of a queue or its function. The first has no number in its name."""
    return name if number == 1 else f"{name}{separator}{number}"


def queue_name(number: int) -> str:
    return numbered(QUEUE, number, "-")


def poison_name(number: int) -> str:
    """The Functions host chooses this name."""
    return f"{queue_name(number)}-poison"


class Conflict(Exception):
    """The row is not as the write expected. After a lost reply, the writer's own write can be the cause."""


class Unavailable(Exception):
    """Storage did not answer. A write may have happened, or may yet. The message holds no secret."""


class Key(NamedTuple):
    partition: str  # any printable text
    row: str


Blobs = Mapping[str, bytes]  # of any length, within the row's 1 MiB
Tags = Mapping[str, str]  # short values that a query can filter on, as the table's schema names them


class Record(NamedTuple):
    key: Key
    etag: str
    blobs: Blobs


@dataclass(frozen=True, slots=True)
class Query:
    """Rows in key order, with keys from `start` up to but not including `stop`.

    With a `partition` those bound the row key inside it; without one they bound the partition key.
    """

    partition: str | None = None
    start: str = ""
    stop: str | None = None
    equal: Tags = field(default_factory=dict)
    below: Tags = field(default_factory=dict)  # the row's tag sorts before this value
    blobs: tuple[str, ...] = ()  # the ones to return
    limit: int = 100
    continuation: str | None = None


class Page(NamedTuple):
    records: list[Record]  # may be empty although more follow
    continuation: str | None


class Table(Protocol):
    async def get(self, key: Key) -> Record | None: ...

    async def insert(self, key: Key, blobs: Blobs, tags: Tags) -> str:
        """Return the new ETag, or raise Conflict if the row exists."""

    async def update(self, key: Key, etag: str, blobs: Blobs, tags: Tags) -> str:
        """Return the new ETag, or raise Conflict if the row changed or is gone.

        Blobs that are not named stay as they are, and an empty one is erased. Every tag is given each time.
        """

    async def delete(self, key: Key, etag: str) -> None:
        """Raise Conflict if the row changed. A row that is gone is no error."""

    async def delete_all(self, keys: Sequence[Key]) -> None:
        """Delete up to 100 rows of one partition, whatever they hold. A row that is gone is no error."""

    async def query(self, query: Query) -> Page: ...

    async def query_whole(self, query: Query) -> tuple[Page, list[Tags]]:
        """For a backup: the rows with all of their blobs, and each one's tags."""


class Receipt(NamedTuple):
    """The right to change a message. It lapses when someone else receives the message."""

    id: str
    pop: str
    queue: int = 1  # its number


class Delivery(NamedTuple):
    receipt: Receipt
    text: str  # as stored, in base64
    dequeue_count: int


class Queue(Protocol):
    """Messages never expire. Bodies are stored in base64, which the Functions host expects."""

    async def send(self, body: bytes, hidden_seconds: int) -> Receipt: ...

    async def hide(self, receipt: Receipt, hidden_seconds: int, body: bytes | None = None) -> Receipt | None:
        """Hide a message anew, with a new body if one is given. None if the receipt has lapsed."""

    async def remove(self, receipt: Receipt) -> None:
        """A lapsed receipt is no error."""

    async def peek(self) -> list[str]:
        """The text of up to 32 visible messages from the front, as stored."""

    async def count(self, most: int) -> int:
        """How many messages there are, hidden or not, or `most` if that is fewer. It is never too low."""

    async def receive(self, count: int, lease_seconds: int) -> list[Delivery]:
        """For the local host, and for a queue that has no function. Otherwise the Functions host receives."""


class HostQueue(Queue, Protocol):
    """A queue as the local host needs it for an app's own bindings."""

    async def send_text(self, text: str, hidden_seconds: int) -> Receipt:
        """Store the text as it is, without base64."""


@dataclass
class Storage:
    """The tables and queues are created on first need."""

    tables: Mapping[Schema, Table]
    queue: Queue
    poison: Queue
    close: Callable[[], Awaitable[None]]
    queue_named: Callable[[str], HostQueue]

    def table(self, schema: Schema) -> Table:
        return self.tables[schema]
