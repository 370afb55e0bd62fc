"""Keeps the stored jobs as the code declares them."""

import asyncio
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from scheduling.engine import events
from scheduling.engine.kinds import DeploymentRow
from scheduling.engine.store import Store
from scheduling.engine.waking.wakeups import WakeUp
from scheduling.jobs.declarations import deployments
from scheduling.jobs.declarations.deployments import Code, Deployment
from scheduling.jobs.job import Job
from scheduling.model.errors import InvalidInput, NotFound, UnreadableData, WrongState
from scheduling.settings import BadSetting
from scheduling.storage.interface import Unavailable
from scheduling.tasks.registry import Tasks

if TYPE_CHECKING:
    from scheduling.engine.commands import Commands


class Declarations:
    def __init__(self, store: Store, commands: Callable[[], "Commands"], tasks: Tasks) -> None:
        self._store, self._commands, self.tasks, self._world = store, commands, tasks, store.world
        self._row = DeploymentRow(store.world, DeploymentRow.KEY)
        self._look_at: datetime | None = self._world.clock.now() if tasks.functions else None
        self._turn = asyncio.Lock()

    async def announce_if_due(self) -> None:
        """At a process's first chance, and then now and again while its code and the jobs differ."""
        if self._look_at and self._look_at <= self._world.clock.now():
            await self.announce()

    async def announce(self) -> bool:
        """As `align`, but it logs what goes wrong. False if storage could not be used."""
        self._look_at = self._world.clock.now() + deployments.CHECK
        try:
            if difference := await self.align():
                events.log_error("declarations", difference)
        except (Unavailable, UnreadableData, BadSetting) as error:
            events.log_error("declarations", error)
            return False
        return True

    async def align(self) -> str | None:
        """Store what this code declares, unless newer code decides. Says how the two still differ, if they do."""
        async with self._turn:
            await self._row.read()
            code = self.tasks.code
            _, deployment = await self._row.change(partial(deployments.arrive, code))
            difference = await self._compare(code, deployment) if deployment else None
            self._look_at = self._world.clock.now() + deployments.CHECK if difference else None
            return difference

    async def wake(self, wake_up: WakeUp) -> None:
        row, code = DeploymentRow(self._world, DeploymentRow.KEY), self.tasks.code
        await row.read()
        if not await wake_up.is_due_soon(row):
            return
        deployment = await wake_up.change_when_due(row, partial(deployments.probe, code))
        if deployment and deployment.digest == code.digest and not deployment.checked:
            is_late_enough = self._world.clock.now() >= deployment.time + deployments.CHECK
            await self.align()
            if is_late_enough:
                await row.change(partial(deployments.note_checked, deployment.number))
        await row.settle()

    async def _compare(self, code: Code, deployment: Deployment) -> str | None:
        number = deployment.number if deployment.digest == code.digest else None
        names = sorted({*deployment.names, *code.names})
        for difference in await asyncio.gather(*(self._align(each, number) for each in names), return_exceptions=True):
            if isinstance(difference, BaseException):
                raise difference
            if difference:
                return difference
        return None

    async def _align(self, job_id: str, number: int | None) -> str | None:
        from scheduling.jobs.declarations import declared

        definition, why = self.tasks.declared.get(job_id), "This instance does not run the code that was deployed last."
        job: Job | None = (await self._store.read_job(job_id, damaged_too=True)).job
        is_behind = number and job and job.declared and job.declared.deployment < number
        if number and (is_behind or not declared.agrees(job, definition)):
            try:
                if definition:
                    edit = partial(declared.declare, job_id, definition, number)
                    _, job = await self._commands().save(job_id, lambda _: edit)
                else:
                    job = await self._commands().edit(job_id, partial(declared.retire, number))
            except NotFound:
                job = None
            except (InvalidInput, WrongState) as refusal:
                why = str(refusal)
        return (
            None if declared.agrees(job, definition) else f"The job {job_id} differs from what the code declares. {why}"
        )
