"""The engine's front door: a queue message comes in here."""

from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING

from scheduling.admission.permits import Admission, Share
from scheduling.engine import events
from scheduling.engine.failures.alerts import AlertRow
from scheduling.engine.failures.upgrade import UpgradeRow
from scheduling.engine.health import Sampler, note_unreadable
from scheduling.engine.kinds import DeploymentRow, JobRow, RunRow, SurveyRow
from scheduling.engine.queues.leases import LeasesRow
from scheduling.engine.queues.spread import Spread
from scheduling.engine.rows import REMINDER, World
from scheduling.engine.store import Store
from scheduling.engine.targets.directory import Directory
from scheduling.engine.targets.rows import GateRow
from scheduling.engine.targets.turns import Gates
from scheduling.engine.tasks.declarations import Declarations
from scheduling.engine.waking.head_starts import HeadStarts
from scheduling.engine.waking.spares import Spares
from scheduling.engine.waking.wakeups import WakeUp
from scheduling.engine.worker import Worker
from scheduling.jobs.expiry import begin_survey
from scheduling.model.errors import NewerFormat, UnreadableData
from scheduling.performer import Performer
from scheduling.settings import Retention
from scheduling.storage.interface import Unavailable
from scheduling.tasks.registry import Tasks

if TYPE_CHECKING:
    from scheduling.engine.commands import Commands

# What a reminder leads to, by the kind of its row.
WAKE_UPS = {
    JobRow.kind: Worker.wake_job,
    RunRow.kind: Worker.wake_run,
    SurveyRow.kind: Worker.wake_survey,
    DeploymentRow.kind: Worker.wake_deployment,
    AlertRow.kind: Worker.wake_alert,
    UpgradeRow.kind: Worker.wake_upgrade,
    GateRow.kind: Worker.wake_gate,
    LeasesRow.kind: Worker.wake_queues,
}
LATER = timedelta(minutes=1)


class Engine:
    def __init__(
        self, world: World, performer: Performer, retention: Retention, tasks: Tasks | None = None, queues: int = 1
    ) -> None:
        self.queues = Spread(world, queues)
        world = self.queues.world
        self.world, self._performer, self._retention = world, performer, retention
        self.store, self._spares, self._head_starts = Store(world), Spares(world), HeadStarts()
        self.targets = Directory(self.store)
        self.sampler = Sampler(self.store)
        self._gates = Gates(world, self.targets)
        self.tasks = tasks or Tasks()
        self._admission = Admission(self.tasks.host.batch_size + self.tasks.host.new_batch_threshold)
        self.declarations = Declarations(self.store, lambda: self.commands, self.tasks)
        self._age_to_announce = retention.completed_jobs

    @cached_property
    def commands(self) -> "Commands":
        """Loaded on first use, like all that reads and edits jobs, so that a cold start does not wait for it."""
        from scheduling.engine.commands import Commands

        return Commands(self.store, self._retention)

    async def wake(self, body: bytes, deliveries: int) -> None:
        """Handle one message. Returning deletes it. If this raises, the host delivers it again."""
        storage = self.world.storage
        try:
            reminder = REMINDER.decode(body)
        except NewerFormat:
            await storage.queue.send(body, int(LATER.total_seconds()))
            return
        except UnreadableData as error:
            await storage.poison.send(body, 0)
            events.log_error("poison", error)
            return
        if reminder.spares:
            await self._spares.unpack(reminder, first_delivery=deliveries <= 1)
            return
        wake_up = WakeUp(self.world, self._spares, self._head_starts, reminder)
        try:
            await wake_up.begin(first_delivery=deliveries <= 1)
            await self._work(wake_up)
            await wake_up.end()
        except Exception as error:
            if not wake_up.spare:
                raise
            # The spare will come. If this message came again too, their number would double with each failure.
            events.log_failure(reminder.key.partition, error)
        await self.announce_age()
        await self.declarations.announce_if_due()

    async def close(self) -> None:
        await self._spares.close()

    async def announce_age(self) -> None:
        """Once for each process: see that the age of Completed jobs reaches those that ended before it was set."""
        age, self._age_to_announce = self._age_to_announce, None
        if age:
            row = SurveyRow(self.world, SurveyRow.KEY)
            try:
                await row.read()
                await row.change(lambda last, now: begin_survey(last, age, now))
            except (Unavailable, UnreadableData):
                self._age_to_announce = age

    async def _work(self, wake_up: WakeUp) -> None:
        reminder, share = wake_up.reminder, Share(self._admission, wake_up.reminder.key.partition)
        worker = Worker(self.store, self._retention, self._performer, self.declarations, self._gates, share, wake_up)
        try:
            await WAKE_UPS[reminder.kind](worker)
        except UnreadableData as error:
            # The row may be a later version's, or may be mended. Either way the job keeps its reminder.
            wake_up.put_back(self.world.clock.now() + LATER)
            await note_unreadable(self.store, reminder.key.partition, error)
        finally:
            share.release()


def is_reminder(body: bytes) -> bool:
    try:
        with suppress(NewerFormat):
            REMINDER.decode(body)
    except UnreadableData as error:
        events.log_error("poison", error)
        return False
    return True
