"""A model of a storage account and of Flex Consumption, on the virtual clock. The engine in it is the real one."""

import asyncio
import heapq
import math
from base64 import b64encode
from collections import Counter, defaultdict
from contextvars import ContextVar
from functools import cache
from random import Random
from types import SimpleNamespace

from multidict import CIMultiDict, CIMultiDictProxy

from scheduling.engine.engine import Engine
from scheduling.engine.rows import World
from scheduling.host_settings import HostSettings
from scheduling.local.configuration import QueueOptions
from scheduling.local.functions import Function
from scheduling.local.queue_listener import QueueListener
from scheduling.outbound.exchange import Response
from scheduling.performer import Performer
from scheduling.settings import Retention
from scheduling.storage.interface import POISON_QUEUE, QUEUE, Delivery, Storage, Unavailable, queue_name
from scheduling.storage.tables import TABLES
from scheduling.tasks.registry import Tasks
from scheduling.testing.memory import MemoryQueue, MemoryTable
from scheduling.testing.virtual_time import VirtualClock
from tests.support.programs import ROOT

# Microsoft's published targets, for each second.
LIMITS = {"queue": 2_000, "partition": 2_000, "account": 20_000}
# By an instance's memory in MB. The largest has two, and one Python process can use only one.
CORES = {512: 0.25, 2048: 1.0}

# Assumptions, in seconds.
PROCESSOR_FOR_A_RUN = 0.0045  # about twice the time on Azurite, which has no TLS and no Functions host
STORAGE_CALL = 0.01
TARGET_CALL = 0.5
SCALER_PAUSE = 5
INSTANCE_START = 10

# As the Azure store makes its calls.
CALLS_AT_ONCE = 50
PAUSES = (0, 0.02, 0.1, 0.3, 1.0)

HOST = HostSettings.read(ROOT / "host.json", {})
OK = Response(200, CIMultiDictProxy(CIMultiDict()), b"", True, None, "text/plain")

_wake_up = ContextVar("wake_up")


class Queue(MemoryQueue):
    def __init__(self, name: str):
        super().__init__(lambda message, _: heapq.heappush(self._front, (message.visible, message.id)))
        self.name, self.time, self._front = name, asyncio.get_running_loop().time, []

    def has_visible(self) -> bool:
        while self._front:
            visible, id = self._front[0]
            if id in self.messages and self.messages[id].visible == visible:
                return visible <= self.time()
            heapq.heappop(self._front)
        return False

    def receive(self, count: int, lease_seconds: int) -> list[Delivery]:
        found = []
        while len(found) < count and self.has_visible():
            message = self.messages[heapq.heappop(self._front)[1]]
            message.deliveries += 1
            receipt = self.hide(self.lease(message), lease_seconds)
            found.append(Delivery(receipt, b64encode(message.body).decode(), message.deliveries))
        return found


class Account:
    """It refuses what would pass a limit in the present second. Each message that is received counts as a request."""

    def __init__(self, limits: dict[str, int]):
        self.limits, self.tables, self.queue = limits, [MemoryTable(schema) for schema in TABLES], cache(Queue)
        self.time, self.busiest, self.refused = asyncio.get_running_loop().time, Counter(), 0
        self._second, self._used = 0, Counter()

    def call(self, service: Queue | MemoryTable, method: str, arguments: tuple):
        if self._second != int(self.time()):
            self._second, self._used = int(self.time()), Counter()
        first = arguments[0] if arguments else None
        if isinstance(service, Queue):
            part, size = ("queue", service.name), 1
        else:
            keys = first if method == "delete_all" else [first]
            part, size = ("partition", service.name, keys[0].partition), len(keys)
        meters = (part, ("account",))
        room = min(self.limits[meter[0]] - self._used[meter] for meter in meters)
        if room < size:
            self.refused += 1
            raise Unavailable("503 ServerBusy")
        if method == "receive":
            arguments = (min(first, room), *arguments[1:])
        try:
            result = getattr(service, method)(*arguments)
            size = max(1, len(result)) if method == "receive" else size
            return result
        finally:
            for meter in meters:
                self._used[meter] += size
                self.busiest[meter[0]] = max(self.busiest[meter[0]], self._used[meter])


class Client:
    """A table or a queue, from an instance. It tries a refused call again after each of `pauses`."""

    def __init__(self, app: "App", service, turns: asyncio.Semaphore, pauses=PAUSES):
        self._app, self._service, self._turns, self._pauses = app, service, turns, pauses

    def __getattr__(self, method: str):
        async def call(*arguments):
            if wake_up := _wake_up.get(None):
                wake_up.storage_calls += 1
            async with self._turns:
                for pause in self._pauses:
                    await asyncio.sleep(STORAGE_CALL + pause * self._app.random.uniform(0.5, 1.5))
                    try:
                        return self._app.account.call(self._service, method, arguments)
                    except Unavailable as error:
                        refusal = str(error)
            raise Unavailable(refusal)

        return call


class Instance:
    """One process of the app. Its work waits in one line for the processor."""

    def __init__(self, app: "App"):
        self._app, self._busy_until, account = app, 0.0, app.account
        table_turns, queue_turns = asyncio.Semaphore(CALLS_AT_ONCE), asyncio.Semaphore(CALLS_AT_ONCE)
        tables = {table.schema: Client(app, table, table_turns) for table in account.tables}
        named = cache(lambda name: Client(app, account.queue(name), queue_turns))
        storage, tasks = Storage(tables, named(QUEUE), named(POISON_QUEUE), None, named), Tasks(HOST)
        performer = Performer({}, app.clock, tasks)
        performer.sender._network.send = self._call_target
        world = World(storage, app.clock, Random(app.random.random()))
        self.engine = Engine(world, performer, Retention(), tasks, app.queues)

    async def listen(self, queue: Queue) -> None:
        """By the rules of the queue trigger. The host has its own connections, and is patient."""
        client = Client(self._app, queue, asyncio.Semaphore(10_000), (0, *[1] * 100))
        listener = QueueListener(Function("wake", self._wake, "message"), client, None, QueueOptions.of(HOST))
        await listener.listen()

    async def _wake(self, message) -> None:
        """It costs as much as its runs do, and at least one. Half of a run's cost lies right before its call."""
        token = _wake_up.set(wake_up := SimpleNamespace(runs=0, storage_calls=0))
        try:
            await self._work(0.5)
            await self.engine.wake(message.get_body(), message.dequeue_count)
            await self._work(abs(wake_up.runs - 1) / 2)
        finally:
            _wake_up.reset(token)
            self._app.totals.update(vars(wake_up))

    async def _call_target(self, request, **options) -> Response:
        if hold := options.get("hold"):
            await hold()
        _wake_up.get().runs += 1
        await self._work(0.5)
        call = request.headers["x-tickless-job-id"], request.headers["x-tickless-scheduled-time"]
        self._app.calls[call].append(self._app.clock.now())
        await asyncio.sleep(TARGET_CALL)
        return OK

    async def _work(self, runs: float) -> None:
        if runs:
            now = self._app.account.time()
            self._busy_until = max(self._busy_until, now) + runs * PROCESSOR_FOR_A_RUN / self._app.cores
            await asyncio.sleep(self._busy_until - now)


class App:
    """The arguments are the template's parameters."""

    def __init__(self, account: Account, queues: int, memory: int, ready: int, most_on_demand: int):
        self.account, self.queues, self.cores, self._ready = account, queues, CORES[memory], ready
        self._most, self.clock, self.random = ready + most_on_demand, VirtualClock(), Random(0)
        self.calls = defaultdict(list)  # when the target was called, by job and scheduled time
        self.totals, self.instances = Counter(), 0

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for number in range(1, self.queues + 1):
                tasks.create_task(self._scale(self.account.queue(queue_name(number)), tasks))

    async def _scale(self, queue: Queue, tasks: asyncio.TaskGroup) -> None:
        """For one function. The scaler counts hidden messages too, if any is visible. No instance is taken away."""
        started, wanted, delay = 0, self._ready, 0
        while True:
            for _ in range(started, wanted):
                tasks.create_task(self._start(queue, delay))
            started, delay = max(started, wanted), INSTANCE_START
            await asyncio.sleep(SCALER_PAUSE * self.random.uniform(0.5, 1.5))
            backlog = len(queue.messages) if queue.has_visible() else 0
            wanted = min(math.ceil(backlog / (HOST.batch_size + HOST.new_batch_threshold)), self._most)

    async def _start(self, queue: Queue, delay: float) -> None:
        await asyncio.sleep(delay)
        self.instances += 1
        await Instance(self).listen(queue)
