"""The Scheduler, which adds Tickless to a function app. The triggers come first."""

import asyncio
import logging
import os
import re
import sys
from base64 import b64decode
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, Unpack, overload

import azure.functions as func

from scheduling import process
from scheduling.app.clashes import REMEDY, check_clashes
from scheduling.app.home import running_loop
from scheduling.host_settings import HostSettings
from scheduling.settings import BadSetting, read_queues
from scheduling.storage.interface import QUEUE, Storage, numbered, poison_name, queue_name
from scheduling.tasks.run import Run
from scheduling.tasks.threads import invocation

if TYPE_CHECKING:
    from scheduling.app.documents import JobOptions
    from scheduling.app.task import Task

P = ParamSpec("P")
R = TypeVar("R")

CONNECTION = "AzureWebJobsStorage"
ROUTES = {
    "Jobs": "jobs/{*path}",
    "Targets": "targets/{*path}",
    "Runs": "runs/{*path}",
    "Tasks": "tasks",
    "CreateTimerJob": "CreateTimerJob",
    "Preview": "preview",
    "Health": "health",
    "OpenApi": "openapi.json",
    "Page": "ui/{*file}",
}
WORKERS = ("azure_functions_worker", "azure_functions_runtime")  # Microsoft's, before and from Python 3.13
RESCUE_SECONDS = 5  # so that a message which keeps failing goes round slowly


class Scheduler:
    """Registers the queue functions, the API and the page in `app`.

    `prefix` goes before every route and function name: with "tickless", /api/jobs is /api/tickless/jobs.
    `threads` is how many plain functions one process runs at once.
    `tune_process` lets Tickless set the collector, the file limit and the SDKs' tracing for bursts of runs.
    `host_json` is needed only if that file is not in the app's folder.
    """

    def _add_triggers(self, app: func.FunctionApp) -> None:
        queues = 1
        with suppress(BadSetting):  # The engine reports it. Here it would stop the app's own functions too.
            queues = read_queues(os.environ)
        for number in range(1, queues + 1):
            self._add_queue_triggers(app, number)

        async def answer(req: func.HttpRequest) -> func.HttpResponse:
            return await self.answer(req)

        for name, route in ROUTES.items():
            # The page's files hold no data, and a browser must load them before it can ask for the key.
            level = func.AuthLevel.ANONYMOUS if name == "Page" else _with_a_key(app)
            trigger = app.route(f"{self.prefix}/{route}".lstrip("/"), auth_level=level)
            app.function_name(self.function_name(name))(trigger(answer))

    def _add_queue_triggers(self, app: func.FunctionApp, number: int) -> None:
        # In lower case, as Azure spells it in the always-ready setting.
        @app.function_name(self.function_name(numbered("wake", number)))
        @app.queue_trigger(arg_name="message", queue_name=queue_name(number), connection=CONNECTION)
        async def wake(message: func.QueueMessage, context: func.Context = None) -> None:  # type: ignore[assignment]
            invocation.set(context)
            await self.wake(message.get_body(), message.dequeue_count or 1)

        if self.host.may_poison:
            # The host itself sends the message back, so this works even while Tickless cannot reach storage.
            @app.function_name(self.function_name(numbered("rescue", number)))
            @app.queue_trigger(arg_name="message", queue_name=poison_name(number), connection=CONNECTION)
            @app.queue_output(arg_name="again", queue_name=QUEUE, connection=CONNECTION)
            async def rescue(message: func.QueueMessage, again: func.Out[str]) -> None:
                if text := self.rescue(message.get_body()):
                    await asyncio.sleep(RESCUE_SECONDS if message.dequeue_count == 1 else 0)
                    again.set(text)

    def __init__(
        self,
        app: func.FunctionApp,
        *,
        prefix: str = "",
        threads: int = 16,
        tune_process: bool = False,
        host_json: Path | None = None,
    ) -> None:
        self.prefix = prefix.strip("/")
        if not re.fullmatch(r"([A-Za-z][\w-]*(/[\w-]+)*)?", self.prefix, re.ASCII):
            raise ValueError('Give a prefix of letters, digits, "-", "_" and "/" that starts with a letter.')
        if threads < 1:
            raise ValueError("Give at least one thread.")
        if self.of(app):
            raise ValueError("This app has a Scheduler already. Import that one.")
        module = sys._getframe(1).f_globals.get("__file__", "")
        self.host = HostSettings.read(host_json or _find_host_json(module), os.environ)
        self.root = "".join(f"/{part}" for part in (self.host.route_prefix, self.prefix) if part)  # such as /api
        if tune_process:
            process.load("scheduling.app.parts")
        from scheduling.app.parts import Parts
        from scheduling.tasks.registry import Tasks

        self._parts = Parts(Tasks(self.host, threads), self.root, tune_process=tune_process)
        self._note_build(module)
        self._add_triggers(app)
        # The worker asks for the functions once it has imported the whole app, in every process of every deployment.
        vars(app).update(get_functions=partial(self._index, app.get_functions), _tickless=self)

    @staticmethod
    def of(app: func.FunctionRegister) -> "Scheduler | None":
        return vars(app).get("_tickless")

    @overload
    def task(self, code: Callable[Concatenate[Run, P], R], /) -> "Task[P, R]": ...
    @overload
    def task(
        self, /, *, name: str | None = None, args: Mapping[str, Any] | None = None, **options: Unpack["JobOptions"]
    ) -> Callable[[Callable[Concatenate[Run, P], R]], "Task[P, R]"]: ...
    def task(self, code: Any = None, /, *, name: str | None = None, args: Any = None, **options: Any) -> Any:
        """Register a function as a task. With a schedule, it also declares a job whose id is the task's name."""
        from scheduling.app.task import Task

        def register(code: Any) -> Task[Any, Any]:
            self._note_build(getattr(sys.modules.get(code.__module__), "__file__", None))
            return Task(lambda: self._parts, name or code.__name__, code, args, dict(options))

        if not (code is None or callable(code)):
            raise TypeError('Name each option, as in @scheduler.task(cron="0 2 * * *").')
        return register(code) if code else register

    def now(self) -> datetime:
        """In UTC. In a test, it is the test's clock."""
        return self._parts.clock.now()

    def function_name(self, name: str) -> str:
        return f"{self.prefix.lower().replace('/', '_')}_{name}" if self.prefix else name

    async def wake(self, body: bytes, deliveries: int = 1) -> None:
        parts = self._parts
        parts.home.settle()
        await parts.home.run(lambda: parts.engine.wake(_decoded(body), deliveries))

    async def answer(self, request: func.HttpRequest) -> func.HttpResponse:
        self._parts.home.settle()
        return await self._parts.home.run(lambda: self._parts.api(request))

    def rescue(self, body: bytes) -> str | None:
        """A message from the poison queue as it is to be sent again, or None if it is not a reminder."""
        from scheduling.engine.engine import is_reminder

        return body.decode() if is_reminder(_decoded(body)) else None

    @property
    def task_names(self) -> list[str]:
        return sorted(self._parts.tasks.functions)

    async def start(self, storage: Storage) -> None:
        """For a host that chooses the storage, and closes it after `close`. A bad setting is raised at once.

        It must cancel an invocation only in the last seconds of the process.
        """
        parts = self._parts
        parts.home.settle()
        parts.storage = storage
        # Such a host has no rolling update to tell from a rollback, so each start is a new build.
        tasks = parts.tasks
        tasks.build, tasks.written = str(tasks.started), tasks.started.timestamp()
        tasks.ends_when_cancelled = True
        _ = parts.engine, parts.api
        await parts.engine.declarations.announce()

    async def close(self) -> None:
        await self._parts.close()

    def _index(self, get_functions: Callable[[], list[func.Function]]) -> list[func.Function]:
        try:
            functions = get_functions()
        except ValueError as error:  # two functions have exactly the same name
            raise ValueError(f"{error} If the other function belongs to Tickless: {REMEDY}") from None
        check_clashes(functions, __name__)
        for warning in self.host.warnings():
            logging.getLogger("tickless.settings").warning(warning)
        if running_loop() and not sys.modules.keys().isdisjoint(WORKERS):
            self._parts.home.settle()
            self._announcing = asyncio.create_task(self._parts.home.run(self._parts.announce))
        return functions

    def _note_build(self, file: str | None) -> None:
        if file:
            with suppress(OSError):
                tasks, written = self._parts.tasks, Path(file).stat().st_mtime
                tasks.build, tasks.written = f"{tasks.build}{written} ", max(tasks.written, written)


def _with_a_key(app: func.FunctionApp) -> func.AuthLevel:
    """The API can run code and use secrets, so it needs a key even in an anonymous app."""
    return func.AuthLevel.ADMIN if app.auth_level is func.AuthLevel.ADMIN else func.AuthLevel.FUNCTION


def _decoded(body: bytes) -> bytes:
    """With messageEncoding "none", the host hands a message over as it is stored."""
    if not body.startswith(b"{"):
        with suppress(ValueError):
            return b64decode(body, validate=True)
    return body


def _find_host_json(module: str) -> Path | None:
    folders = [os.environ.get("AzureWebJobsScriptRoot"), Path(module).parent, Path.cwd()]  # noqa: SIM112
    return next((path for folder in folders if folder and (path := Path(folder, "host.json")).is_file()), None)
