"""Worker processes running the real engine, the Functions host, and the unreliable way from them to storage."""

import asyncio
import contextvars
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from random import Random
from types import SimpleNamespace
from urllib.parse import urlsplit

from scheduling.actions.attempts import Outcome, Result
from scheduling.actions.payloads import unpacked
from scheduling.actions.sending import SendingAction
from scheduling.admission.needs import Need
from scheduling.engine.engine import Engine
from scheduling.engine.rows import World
from scheduling.host_settings import HostSettings
from scheduling.performer import Performer
from scheduling.settings import Retention
from scheduling.storage.interface import Conflict, Page, Receipt, Unavailable
from scheduling.storage.tables import TABLES
from scheduling.tasks.registry import Tasks
from scheduling.testing.memory import MemoryQueue, MemoryTable
from scheduling.testing.virtual_time import VirtualClock

CALL_FAULTS = ("die before", "die after", "fail", "lose reply", "repeat", "stall", "stall reply", "land late")
DELIVERY_FAULTS = ("duplicate", "late", "lose lease")
HOST = HostSettings.read(Path(__file__).parents[2] / "host.json", {})
ROW = re.compile(rb'"kind":.*?"generation"')
LEASE = 600  # seconds, as on Azure

# The request or invocation that a storage call belongs to.
activity = contextvars.ContextVar("activity", default=None)


class Cloud:
    """`choose(what, faults, detail)` picks a fault or None at every point where one can strike."""

    batches = False  # whether the host delivers all of a second's messages together

    def __init__(self, target, *, seed=0, workers=1, skew=0.0, stall=30, retention=None, host=HOST, on_failure=None):
        self.loop, self.random, self.clock = asyncio.get_running_loop(), Random(seed), VirtualClock()
        self.target, self.skew, self.stall = target, skew, stall
        self.retention, self.host, self.on_failure = retention or Retention(), host, on_failure
        self._ready = {}  # visible messages, while no process has a free slot
        self.choose = lambda what, faults, detail: None
        self.watcher, self.observers = None, []  # each observer hears of a write after the watcher
        self.faults, self.calls, self.crashes = Counter(), Counter(), []
        self.storage_back = self.host_back = self.last_death = 0.0
        self.most_reminders = 8  # of one row, beyond which their wake-ups meet no fault
        self.loop.set_exception_handler(lambda loop, unseen: self.crashes.append(unseen))
        self.writer, self._host = None, contextvars.Context()
        self.tables = {schema: MemoryTable(schema, self._written) for schema in TABLES}
        vars(self).update({table.name: table for table in self.tables.values()})  # such as `jobs`
        self.queue, self.poison = MemoryQueue(self._schedule, self._removed), MemoryQueue()
        self.queue.time = self.loop.time
        self.processes = [Process(self) for _ in range(workers)]

    def fault(self, what, faults, detail=None):
        if (caller := activity.get()) and caller.spared:
            return None
        if fault := self.choose(what, faults, detail):
            self.faults[fault] += 1
        return fault

    def long_time(self):
        return self.stall * (1 if self.random.random() < 0.3 else self.random.random() ** 2)

    def kill(self, process):
        if process.alive:
            process.alive, self.last_death = False, self.loop.time()
            self.processes[self.processes.index(process)] = self.restarted(process)
            for task in list(process.tasks):
                task.cancel()

    def restarted(self, process):
        return Process(self)

    def listeners(self, message):
        return self.processes

    def stop_hosts(self, seconds):
        self.host_back = self.loop.time() + seconds
        for process in list(self.processes):
            self.kill(process)

    def stop_storage(self, seconds):
        self.storage_back = self.loop.time() + seconds

    async def request(self, use):
        """Have a process carry out `use(engine)`, as for an HTTP request. A death comes back as Unavailable."""
        process = self.random.choice(self.processes)
        task = process.start(use(process.engine))
        await asyncio.wait([task])
        if task.cancelled():
            raise Unavailable("The process died.")
        return task.result()

    def _written(self, table, key, record):
        if self.watcher:
            self.watcher.written(table, key, record, self.writer)
        for observe in self.observers:
            observe(table.name, key)

    def _removed(self, message):
        if self.watcher:
            self.watcher.removed(message)

    def _schedule(self, message, seconds):
        if message.timer:
            message.timer.cancel()
        self._ready.pop(message.id, None)
        poll = (0.37 - self.loop.time()) % 1 if self.batches else self.random.random()
        message.timer = self.loop.call_later(seconds + poll, self._deliver, message, context=self._host)

    def _deliver(self, message):
        if message.id not in self.queue.messages:
            return
        if (wait := max(self.storage_back, self.host_back) - self.loop.time()) > 0:
            self._schedule(message, wait)
            return
        free = [each for each in self.listeners(message) if len(each.tasks) <= self.host.new_batch_threshold]
        if not free:
            self._ready[message.id] = message
            return
        # Each call can kill its process, so among many reminders of one row no wake-up would ever reach its end.
        rows, most = set(ROW.findall(message.body)), self.most_reminders  # a bundle has several
        bodies = [other.body for other in self.queue.messages.values()] if most else []
        spared = most and any(sum(row in body for body in bodies) > most for row in rows)
        fault = None if spared else self.fault("deliver", DELIVERY_FAULTS, message)
        if fault == "late":
            self._schedule(message, self.long_time())
            return
        if fault == "duplicate":
            self.queue.send(message.body, int(self.random.choice([0, 1, self.long_time()])))
        receipt = self.queue.lease(message)
        message.deliveries += 1
        message.visible = self.loop.time() + LEASE
        if fault == "lose lease":
            self._schedule(message, 0)
        process = self.random.choice(free)
        task = process.start(process.engine.wake(message.body, message.deliveries), spared)
        task.add_done_callback(lambda task: self._returned(task, message, receipt), context=self._host)

    def _returned(self, task, message, receipt):
        for waiting in [self._ready.pop(id) for id in list(self._ready)[: self.host.batch_size]]:
            self._schedule(waiting, -1)
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, Unavailable):
            self.crashes.append(error)
        if message.id not in self.queue.messages:
            return
        if task.cancelled() or error or self.fault("acknowledge", ("keep message",), message):
            if message.pop == receipt.pop:
                self._schedule(message, 5 if error else LEASE)
        else:
            # Harsher than Azure: a worker whose lease has passed to another can still delete the message.
            self.queue.remove(Receipt(message.id, message.pop))


class Process:
    def __init__(self, cloud):
        self.cloud, self.alive, self.tasks = cloud, True, {}
        self.clock = VirtualClock(cloud.random.uniform(-cloud.skew, cloud.skew))
        tables = {schema: Remote(self, table) for schema, table in cloud.tables.items()}
        storage = SimpleNamespace(table=tables.get, queue=Remote(self, cloud.queue), poison=Remote(self, cloud.poison))
        world = World(storage, self.clock, Random(cloud.random.getrandbits(64)), cloud.on_failure)
        self.performer = Performer({}, self.clock)
        self.work_out = self.performer.work_out
        self.engine = Engine(world, self, cloud.retention, Tasks(cloud.host))

    def start(self, coroutine, spared=False):
        context = contextvars.copy_context()
        context.run(activity.set, SimpleNamespace(began=self.cloud.clock.now(), calls=0, attempts=0, spared=spared))
        task = self.cloud.loop.create_task(coroutine, context=context)
        self.tasks[task] = None
        task.add_done_callback(self.tasks.pop)
        return task

    async def die(self):
        self.cloud.kill(self)
        raise asyncio.CancelledError

    async def perform(self, definition, call, permit):
        if not self.alive:
            raise asyncio.CancelledError
        if (action := definition.steps.get(call.step)) and call.step in definition.outline and action.type == "Http":
            url = urlsplit(action.inputs.uri)
            if not permit.take(Need.of(url.netloc, url.path, 0)):
                return Outcome(Result.FAILED)
        if isinstance(action, SendingAction):
            await call.turn.wait()
        finished = {name: replace(each, output=unpacked(each.output)) for name, each in call.finished.items()}
        call = replace(call, trigger_output=unpacked(call.trigger_output), finished=finished)
        fault = self.cloud.fault("perform", ("die before", "die after", "stall reply"), call)
        if fault == "die before":
            await self.die()
        activity.get().attempts += 1
        outcome = await self.cloud.target(definition, call, self.clock.now())
        if fault == "die after":
            await self.die()
        if fault == "stall reply":
            await asyncio.sleep(self.cloud.long_time())
        return outcome


class Remote:
    """A table or queue as one process reaches it. A call that has left lands even if its caller dies."""

    def __init__(self, process, service):
        self._process, self._service = process, service

    def __getattr__(self, method):
        return lambda *arguments: self._call(method, arguments)

    async def _call(self, method, arguments):
        process, cloud, caller = self._process, self._process.cloud, activity.get()
        if not process.alive:
            raise asyncio.CancelledError
        what = f"{self._service.name}.{method}"
        cloud.calls[what] += 1
        if cloud.loop.time() < cloud.storage_back:
            await asyncio.sleep(5)
            raise Unavailable("Storage is down.")
        fault = cloud.fault(what, CALL_FAULTS + (("empty page",) * 4 if method == "query" else ()), arguments)
        caller.calls += 1
        if fault == "die before":
            await process.die()
        if fault == "fail":
            raise Unavailable("The call failed.")
        if fault == "empty page":
            return Page([], arguments[0].continuation or " ")
        reply = cloud.loop.create_future()

        def land():
            cloud.writer = caller
            try:
                result = getattr(self._service, method)(*arguments)
            except Exception as error:
                result = error
                if not isinstance(error, Conflict):
                    cloud.crashes.append(error)
            return result

        def land_and_reply():
            result = land()
            if not reply.done():
                reply.set_result(result)

        delay = cloud.random.random() * 0.02
        if fault == "land late":
            cloud.loop.call_later(cloud.long_time(), land)
            if cloud.random.random() < 0.5:
                await process.die()
            raise Unavailable("The call timed out.")
        if fault == "repeat":  # the SDK's own retry after a lost reply
            cloud.loop.call_later(delay, land)
            delay += cloud.random.random() * 2
        cloud.loop.call_later(delay + (cloud.long_time() if fault == "stall" else 0), land_and_reply)
        result = await reply
        if fault == "die after":
            await process.die()
        if fault == "lose reply":
            raise Unavailable("The reply was lost.")
        if fault == "stall reply":
            await asyncio.sleep(cloud.long_time())
        if isinstance(result, Exception):
            raise result
        return result
