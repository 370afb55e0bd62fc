"""Puts the parts together, once for each process, and each only when something first needs it."""

import os
from collections.abc import Callable, Coroutine, Mapping
from functools import cached_property
from random import SystemRandom
from typing import Any

import azure.functions as func

from scheduling import process
from scheduling.app.home import Home
from scheduling.clock import Clock
from scheduling.engine import events
from scheduling.engine.engine import Engine
from scheduling.engine.rows import World
from scheduling.model.ids import composed, is_id
from scheduling.performer import Performer
from scheduling.settings import BadSetting, Retention, read_queues
from scheduling.storage.interface import Storage
from scheduling.tasks.registry import Tasks


class Parts:
    def __init__(self, tasks: Tasks, root: str, *, tune_process: bool = False) -> None:
        self.tasks, self._root, self._tune_process = tasks, root, tune_process
        self.clock, self.home = Clock(), Home(self.close)
        self.environ: Mapping[str, str] = os.environ
        self.storage: Storage | None = None  # None for the account that the settings name
        self._own_storage: Storage | None = None

    async def close(self) -> None:
        if "engine" in vars(self):
            await self.engine.close()
        if "performer" in vars(self):
            await self.performer.close()
        if self._own_storage:
            await self._own_storage.close()

    @cached_property
    def performer(self) -> Performer:
        return Performer(self.environ, self.clock, self.tasks)

    @cached_property
    def engine(self) -> Engine:
        retention, queues, performer = Retention.read(self.environ), read_queues(self.environ), self.performer
        if self.storage is None:
            self._load("scheduling.storage.azure")
            from scheduling.storage.azure import connect  # SQLite needs none of the SDKs

            self.storage = self._own_storage = connect(self.environ)
        if self._tune_process:
            process.prepare_for_bursts()
        world = World(self.storage, self.clock, SystemRandom(), _handler(self.environ))
        return Engine(world, performer, retention, self.tasks, queues)

    @cached_property
    def api(self) -> Callable[[func.HttpRequest], Coroutine[Any, Any, func.HttpResponse]]:
        # Azure gives the queue function instances of its own, and those never load the API.
        self._load("scheduling.api.router")
        from scheduling.api.router import answer

        return lambda request: answer(request, lambda: self.engine, self.environ, self._root)

    def _load(self, module: str) -> None:
        if self._tune_process:
            process.load(module)

    async def announce(self) -> None:
        """Until storage answers, since a new app's roles take minutes to work and nothing else would wake it."""
        pause = 1
        try:
            while not await self.engine.declarations.announce():
                await self.engine.world.sleep(pause := min(2 * pause, 60))
        except Exception as error:
            events.log_error("declarations", error)


def _handler(environ: Mapping[str, str]) -> str | None:
    job_id = composed(environ.get("TICKLESS_ON_FAILURE", "").strip())
    if job_id and not is_id(job_id):
        raise BadSetting("TICKLESS_ON_FAILURE must be the id of a job.")
    return job_id or None
