"""Runs an app's scheduler in memory.

The engine has a thread of its own, where time is virtual. Tasks and calls run outside it, in real time, so that they
can use sockets and threads. The clock stands still while they do.
"""

import asyncio
import json
import os
import threading
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, suppress
from copy import copy
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from types import SimpleNamespace
from typing import Any, Self, cast

import azure.functions as func

from scheduling.actions.attempts import Call, Outcome, Turn
from scheduling.admission.permits import Permit
from scheduling.app.home import running_loop
from scheduling.app.parts import Parts
from scheduling.app.task import Task
from scheduling.document.definition import Definition
from scheduling.model.ids import in_path
from scheduling.performer import Performer
from scheduling.scheduler import Scheduler
from scheduling.storage.interface import Storage
from scheduling.storage.tables import TABLES
from scheduling.tasks.threads import Threads
from scheduling.testing.memory import MemoryQueue, MemoryTable, Message
from scheduling.testing.virtual_time import START, VirtualClock, VirtualLoop

Json = dict[str, Any]


class Sandbox:
    """Use `with` in a plain test, and `async with` in an async one. It starts as a fresh deployment does.

    `settings` go on top of the environment, for Tickless alone. With `only`, no other task declares a job.
    """

    def __init__(
        self,
        scheduler: Scheduler,
        start: datetime = START,
        settings: Mapping[str, str] | None = None,
        *,
        only: Collection[Task[..., Any]] | None = None,
    ) -> None:
        if start.utcoffset() is None:
            raise ValueError("start could be in any time zone. Give it a tzinfo, such as datetime.UTC.")
        self._scheduler, self._start, self._settings = scheduler, start.astimezone(UTC), settings or {}
        self._names = None if only is None else {task.name for task in only}
        self._exit = ExitStack()
        self._wake_ups: set[asyncio.Task[None]] = set()
        self._faults: list[BaseException] = []

    def __enter__(self) -> Self:
        self._open(self._in_a_thread(asyncio.new_event_loop()))
        performer = self._parts.performer
        self._exit.callback(lambda: asyncio.run_coroutine_threadsafe(performer.close(), self._outside).result())
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    async def __aenter__(self) -> Self:
        self._open(asyncio.get_running_loop())
        return self

    async def __aexit__(self, *_: object) -> None:
        with self._exit:
            await self._parts.performer.close()

    @property
    def now(self) -> datetime:
        return self._parts.clock.now()

    async def advance(self, to: datetime | timedelta = timedelta(), /, **span: float) -> None:
        """Move the clock to a time or by a span, as in advance(days=14). All that falls due has run when it returns."""
        await self._parts.home.run(partial(self._advance, to, timedelta(**span)))

    def advance_sync(self, to: datetime | timedelta = timedelta(), /, **span: float) -> None:
        if running_loop() is self._outside:
            raise RuntimeError("This would block the event loop. In an async test, await advance().")
        self._parts.home.run_sync(partial(self._advance, to, timedelta(**span)))

    def request(self, method: str, path: str, body: Any = None) -> Any:
        """Call the HTTP API, as in request("POST", "jobs/close_day/pause"). Gives the reply, or raises ValueError."""
        url = path if "://" in path else f"http://localhost{self._scheduler.root}/{path}"
        request = func.HttpRequest(method, url, body=b"" if body is None else json.dumps(body).encode())
        reply = self._parts.home.run_sync(partial(self._parts.api, request))
        value = json.loads(reply.get_body() or "null")
        if reply.status_code >= 400:
            raise ValueError(f"{reply.status_code}: {value['error']['message']}")
        return value

    def job(self, id: str) -> Json:
        return cast(Json, self.request("GET", f"jobs/{in_path(id)}"))

    def runs(self, id: str) -> list[Json]:
        """With their attempts, oldest first."""
        ids: list[str] = []
        link = path = f"jobs/{in_path(id)}/runs"
        while link:
            page = self.request("GET", link)
            ids, link = ids + [run["id"] for run in page["value"]], page["nextLink"]
        return [self.request("GET", f"{path}/{run_id}") for run_id in reversed(ids)]

    def _open(self, outside: asyncio.AbstractEventLoop) -> None:
        scheduler, self._outside, self._loop = self._scheduler, outside, _SteppedLoop()
        tasks = copy(scheduler._parts.tasks)
        if self._names is not None:
            tasks.declared = {name: job for name, job in tasks.declared.items() if name in self._names}
        tasks.threads = Threads(1_000_000)  # so that no task is put off, which would make it late
        self._parts = parts = Parts(tasks, scheduler.root)
        parts.clock = VirtualClock(start=self._start, loop=self._loop)
        settings = {**os.environ, "TICKLESS_ALLOWED_NETWORKS": "127.0.0.0/8,::1/128", **self._settings}
        parts.environ = settings | {"TICKLESS_QUEUES": "1"}  # more would only make `advance` slow
        parts.performer = _Outside(parts, self._loop, outside)
        self._queue = MemoryQueue(self._deliver_later)
        self._queue.time = self._loop.time
        tables = {schema: _Awaitable(MemoryTable(schema)) for schema in TABLES}
        queues = {"queue": _Awaitable(self._queue), "poison": _Awaitable(MemoryQueue())}
        parts.storage = cast(Storage, SimpleNamespace(table=tables.get, **queues))
        parts.home.loop, tasks.started = self._loop, self._start
        with self._exit as stack:
            self._in_a_thread(self._loop)
            stack.callback(parts.home.run_sync, self._stop)
            stack.callback(setattr, scheduler, "_parts", scheduler._parts)
            scheduler._parts = parts
            if difference := parts.home.run_sync(parts.engine.declarations.align):
                raise ValueError(difference)
            self._exit = stack.pop_all()

    def _in_a_thread(self, loop: asyncio.AbstractEventLoop) -> asyncio.AbstractEventLoop:
        thread = threading.Thread(target=loop.run_forever, name="tickless-sandbox", daemon=True)
        thread.start()
        self._exit.callback(loop.close)
        self._exit.callback(thread.join)
        self._exit.callback(loop.call_soon_threadsafe, loop.stop)
        return loop

    async def _advance(self, to: datetime | timedelta, more: timedelta) -> None:
        span = (to if isinstance(to, timedelta) else to - self.now) + more
        if span < timedelta():
            raise ValueError(f"The clock cannot go back. It is {self.now.isoformat()} now.")
        await self._loop.run_for(span.total_seconds())
        if self._faults:
            raise self._faults.pop()

    def _deliver_later(self, message: Message, seconds: int) -> None:
        if message.timer:
            message.timer.cancel()
        message.timer = self._loop.call_later(seconds, self._deliver, message)

    def _deliver(self, message: Message) -> None:
        if message.id in self._queue.messages:
            self._queue.remove(self._queue.lease(message))
            self._wake_ups.add(task := self._loop.create_task(self._wake(message.body)))
            task.add_done_callback(self._wake_ups.discard)

    async def _wake(self, body: bytes) -> None:
        try:
            await self._scheduler.wake(body)
        except Exception as error:
            self._faults.append(error)

    async def _stop(self) -> None:
        self._queue.messages.clear()
        for task in self._wake_ups:
            task.cancel()
        await asyncio.gather(*self._wake_ups, return_exceptions=True)
        await self._parts.engine.close()


class _SteppedLoop(VirtualLoop):
    """Its time moves only inside `run_for`, and only while nothing runs outside."""

    def __init__(self) -> None:
        super().__init__()
        self.outside, self._until, self._called = 0, 0.0, threading.Event()
        self._clock_resolution = 9e-7  # coarse enough for a float that counts decades
        self._arrived: asyncio.Future[None] | None = None

    async def run_for(self, seconds: float) -> None:
        self._until, self._arrived = round(self._now + seconds, 6), self.create_future()
        await self._arrived

    def select(self, timeout: float | None) -> list[None]:
        if timeout == 0:
            pass
        elif self.outside or self._arrived is None:
            self._called.wait()
            self._called.clear()
        elif timeout is not None and round(self._now + timeout, 6) <= self._until:
            self._now += timeout
        else:
            self._now, arrived, self._arrived = max(self._now, self._until), self._arrived, None
            with suppress(asyncio.InvalidStateError):  # the test has given up
                arrived.set_result(None)
        return []

    def _write_to_self(self) -> None:
        self._called.set()


class _Outside(Performer):
    def __init__(self, parts: Parts, inside: _SteppedLoop, outside: asyncio.AbstractEventLoop) -> None:
        super().__init__(parts.environ, parts.clock, parts.tasks)
        self._inside, self._outside = inside, outside

    async def perform(self, definition: Definition, call: Call, permit: Permit | None = None) -> Outcome:
        if call.turn:
            await call.turn.wait()  # Time stands still while an attempt is outside.
            call = replace(call, turn=_InsideTurn(call.turn, self._inside))
        # The permit belongs to the other loop, and a test has no host whose slots could run out.
        self._inside.outside += 1
        try:
            attempt = asyncio.run_coroutine_threadsafe(super().perform(definition, call), self._outside)
            return await asyncio.wrap_future(attempt)
        finally:
            self._inside.outside -= 1


class _InsideTurn:
    """A target's limits belong to the engine's loop, and time must move while a call waits for them."""

    early_by = timedelta()

    def __init__(self, turn: Turn, inside: _SteppedLoop) -> None:
        self._turn, self._inside, self.target = turn, inside, turn.target

    async def take(self, origin: str) -> bool:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._take(origin), self._inside))

    async def wait(self) -> None:
        """That was done before the attempt left the engine's loop."""

    def answered(self, status: int, retry_after: timedelta | None) -> None:
        self._inside.call_soon_threadsafe(self._turn.answered, status, retry_after)

    async def _take(self, origin: str) -> bool:
        self._inside.outside -= 1
        try:
            return await self._turn.take(origin)
        finally:
            self._inside.outside += 1


class _Awaitable:
    """A table or a queue in memory, as the engine calls it."""

    def __init__(self, service: object) -> None:
        self._service = service

    def __getattr__(self, method: str) -> Callable[..., Any]:
        async def call(*arguments: object) -> Any:
            return getattr(self._service, method)(*arguments)

        return call
