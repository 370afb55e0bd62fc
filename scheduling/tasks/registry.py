"""The tasks of one app, and the jobs that they declare."""

import asyncio
import inspect
from collections.abc import Awaitable
from datetime import datetime
from functools import partial
from hashlib import sha256
from typing import Any

from scheduling.actions.base import Action
from scheduling.clock import Clock
from scheduling.document.compiled_inputs import NO_CONTEXT
from scheduling.document.definition import Definition
from scheduling.document.stored_definition import StoredDefinition
from scheduling.expressions import Template
from scheduling.host_settings import HostSettings
from scheduling.jobs.declarations.deployments import Code
from scheduling.model.errors import InvalidInput, did_you_mean, quoted
from scheduling.model.paths import shown_path
from scheduling.model.readers import read_at
from scheduling.tasks.function import TaskFunction
from scheduling.tasks.run import Run
from scheduling.tasks.threads import Threads

USUAL_THREADS = 16


class Tasks:
    def __init__(self, host: HostSettings | None = None, threads: int = USUAL_THREADS) -> None:
        self.host, self.threads = host or HostSettings(), Threads(threads)
        self.functions: dict[str, TaskFunction] = {}
        self.declared: dict[str, StoredDefinition] = {}  # by job id
        # What tells this process's code from other deployments'.
        self.build = ""
        self.started: datetime = Clock().now()
        self.written = 0.0  # when its newest file was, in seconds since 1970
        self.ends_when_cancelled = False  # the host cancels an invocation only as the process ends

    @property
    def code(self) -> Code:
        jobs = sorted(self.declared.items())
        digest = sha256(b"".join(name.encode() + each.definition.encode() for name, each in jobs)).hexdigest()[:16]
        build = sha256(f"{digest} {self.build}".encode()).hexdigest()[:16]
        return Code(digest, tuple(name for name, _ in jobs), build, self.started, self.written)

    def find(self, name: str) -> TaskFunction:
        if name not in self.functions:
            hint = did_you_mean(name, self.functions) or " Register it with @scheduler.task, and deploy."
            raise InvalidInput("name", f"This app has no task named {quoted(name)}.{hint}")
        return self.functions[name]

    def check(self, definition: Definition) -> None:
        for place in definition.outline.values():
            if place.action.type == "Task":
                read_at(shown_path((*place.path, "inputs")), self.check_action, place.action)

    def check_action(self, action: Action) -> None:
        """A Task action's task is here, and takes its arguments as far as they are known before it runs."""
        function, args = self.find(action.inputs.name), action.inputs.args or {}
        if isinstance(args, dict) and all(Template(name).is_constant for name in args):
            templates = {_constant(Template(name)): Template(value) for name, value in args.items()}
            computed = {name for name, template in templates.items() if not template.is_constant}
            known = {name: None if name in computed else _constant(each) for name, each in templates.items()}
            read_at("args", partial(function.read, computed=computed), known)

    async def call(self, function: TaskFunction, run: Run, args: dict[str, Any]) -> tuple[Any, BaseException | None]:
        """What the function returned or raised. A plain one needs a thread to have been reserved."""

        def start() -> tuple[Any, BaseException | None]:
            try:
                return function.code(run, **args), None
            except BaseException as error:  # sys.exit() too
                return None, error

        async def finish(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
            try:
                return await awaitable, None
            except BaseException as error:  # or KeyboardInterrupt would end the event loop
                return None, error

        value, error = start() if function.is_async else await self.threads.call(run.idempotency_key, start)
        if inspect.isawaitable(value):
            # In an asyncio task of its own, since a TaskGroup or a library may cancel the one that it runs in.
            value, error = await asyncio.create_task(finish(value))
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise asyncio.CancelledError
        return value, error


def _constant(template: Template) -> Any:
    return template.evaluate(NO_CONTEXT)
