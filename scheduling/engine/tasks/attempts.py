"""An attempt of a task. Nothing can stop one, so it must not count as lost while its worker may be alive."""

import asyncio
from contextlib import suppress
from datetime import datetime, timedelta

from scheduling.admission.permits import Share
from scheduling.engine import attempts
from scheduling.engine.kinds import RunRow
from scheduling.engine.waking.wakeups import OUTAGE_SECONDS
from scheduling.model.errors import InvalidInput
from scheduling.performer import Performer
from scheduling.runs import progress
from scheduling.runs.progress import Ending
from scheduling.runs.run import Run
from scheduling.storage.interface import Unavailable
from scheduling.tasks.registry import Tasks

# For the host to stop a worker that has outlasted functionTimeout, and for clocks that differ.
SLACK = timedelta(minutes=1)
# With no functionTimeout, the worker keeps moving the deadline this far ahead.
HORIZON, RENEWAL = timedelta(minutes=30), timedelta(minutes=1)
# For a process that is ending to be gone, with its threads.
LAST_SECONDS = timedelta(seconds=5)
# In a rolling update, the instance that has a task may be another one.
LONGEST_SEARCH = timedelta(hours=1)
LONGEST_PAUSE = timedelta(seconds=30)

NO_THREAD = "The task is waiting for a free thread."
NO_TIME = "The task is waiting for a new function invocation, so that it gets the full functionTimeout."


async def perform(
    performer: Performer, share: Share, tasks: Tasks, row: RunRow, run: Run, name: str, *, in_time: bool
) -> Ending | None:
    """As for any attempt. None if it was put off, or is another worker's by now."""
    action, step, now = run.definition.steps[name], run.steps[name], row.world.clock.now()
    if not in_time:
        return await _put_off(row, run, name, NO_TIME)
    try:
        tasks.check_action(action)
    except InvalidInput as refusal:
        why = f"The task is waiting for an instance that can run it. {refusal}"[:500]
        if step.error != why or now < (step.put_off_since or now) + LONGEST_SEARCH:
            return await _put_off(row, run, name, why)
        return await attempts.perform(performer, share, row, run, name)  # which fails with the reason
    if tasks.find(action.inputs.name).is_async:
        return await _run(performer, share, tasks, row, run, name)
    if attempts.key_of(row, run, name) in tasks.threads.running or not await tasks.threads.reserve():
        return await _put_off(row, run, name, NO_THREAD)
    try:
        return await _run(performer, share, tasks, row, run, name)
    finally:
        tasks.threads.release()


async def _put_off(row: RunRow, run: Run, name: str, why: str) -> Ending | None:
    step, chance = run.steps[name], row.world.random.random()

    def put_off(run: Run, now: datetime) -> Run:
        waited = now - (step.put_off_since or now)
        pause = min(timedelta(seconds=1) + waited / 4, LONGEST_PAUSE) * (0 if why == NO_TIME else 0.5 + chance)
        return progress.put_off(run, name, step.mark, now, why, now + pause)

    await row.move(put_off, OUTAGE_SECONDS)
    return None


async def _run(performer: Performer, share: Share, tasks: Tasks, row: RunRow, run: Run, name: str) -> Ending | None:
    mark, timeout, clock = run.steps[name].mark, tasks.host.function_timeout, row.world.clock

    def extend(run: Run, now: datetime) -> Run:
        return progress.extend(run, name, mark, now, now + (timeout or HORIZON) + SLACK)

    async def keep_extending() -> None:
        # Past functionTimeout, the host has turned out to allow more than its settings said.
        await clock.sleep_until(clock.now() + (timeout or RENEWAL))
        while True:
            with suppress(Unavailable):
                await row.move(extend, OUTAGE_SECONDS)
            await clock.sleep_until(clock.now() + min(RENEWAL, timeout or RENEWAL))

    # The task starts only once this write is known to have landed.
    extended = await row.move(extend, OUTAGE_SECONDS)
    step = extended and extended.steps.get(name)
    if not (extended and step and step.mark == mark and not step.finished):
        return None
    keeper = asyncio.create_task(keep_extending())
    try:
        return await attempts.perform(performer, share, row, extended, name)
    except asyncio.CancelledError:
        if tasks.ends_when_cancelled:
            keeper.cancel()
            with suppress(Unavailable):
                await row.move(lambda run, now: progress.cut_off(run, name, mark, now + LAST_SECONDS))
        raise
    finally:
        keeper.cancel()
