"""One pass over the runs, which adds to the index those that format 1 stored. The first listing begins it."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from scheduling.engine.failures import entries, index
from scheduling.engine.formats import Format
from scheduling.engine.kinds import JobRow, RunRow, SingleRow
from scheduling.engine.reminders import Stored
from scheduling.engine.rows import World
from scheduling.engine.waking.wakeups import WakeUp
from scheduling.model.classes import dataclass
from scheduling.model.errors import UnreadableData
from scheduling.runs.run import RECOVERY, Run
from scheduling.storage.interface import Key, Query
from scheduling.storage.tables import FAILURES, RUNS

PAGES_IN_A_TURN, PAGE = 4, 250


@dataclass(frozen=True)
class Upgrade:
    due: datetime | None  # None when it is done
    continuation: str | None = None


class UpgradeRow(SingleRow[Upgrade]):
    kind, schema, format = "upgrade", FAILURES, Format(Stored[Upgrade])
    KEY = Key("-", "upgrade")


async def is_done(world: World) -> bool:
    """A small store is done at once. In a large one, workers go on with it."""
    row = UpgradeRow(world, UpgradeRow.KEY)
    upgrade = await row.read()
    if upgrade is None or (upgrade.due and upgrade.due < world.clock.now() - RECOVERY):
        await _turn(row)
    return row.value is not None and row.value.due is None


async def begin_again(world: World) -> None:
    """For runs that have come from another store. If no pass has begun here, the first listing will begin it."""
    row = UpgradeRow(world, UpgradeRow.KEY)
    await row.read()
    await row.change(lambda each, now: each and Upgrade(now))


async def wake(world: World, wake_up: WakeUp) -> None:
    row = UpgradeRow(world, UpgradeRow.KEY)
    await row.read()
    if await wake_up.is_due_soon(row):
        await wake_up.change_when_due(row, lambda each, now: each and replace(each, due=each.due and now + RECOVERY))
        await _turn(row)
    await row.settle()


async def _turn(row: UpgradeRow) -> None:
    world, start = row.world, row.value.continuation if row.value else None
    continuation = start
    for _ in range(PAGES_IN_A_TURN):
        page = await world.storage.table(RUNS).query(Query(blobs=("state",), limit=PAGE, continuation=continuation))
        for record in page.records:
            state = record.blobs.get("state", b"")
            # A resubmission rewrites the old run's row in the present format.
            if state.startswith(b'{"v":1,') or b'"resubmitt' in state:
                with suppress(UnreadableData):
                    await _add(world, record.key, RunRow.format.decode(state).value)
        if (continuation := page.continuation) is None:
            break

    def go_on(each: Upgrade | None, now: datetime) -> Upgrade | None:
        is_unmoved = each is None or (each.due and each.continuation == start)
        return Upgrade(now if continuation else None, continuation) if is_unmoved else each

    await row.change(go_on)


async def _add(world: World, key: Key, run: Run | None) -> None:
    """A run whose end has yet to be reported is left to that report, which also tells the handler."""
    if run and run.retrying:
        await entries.add(world.storage.table(FAILURES), entries.retrying(key.partition, run))
    elif run and not run.report_by and (entries.ended(key.partition, run) or entries.mend_key(key, run)):
        job = await JobRow(world, Key(key.partition, "job")).read()
        if job and job.live and key.row.startswith(job.incarnation) and not job.claim_of(run.id):
            await index.note_end(world, key, run, None)
