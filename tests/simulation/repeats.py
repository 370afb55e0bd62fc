"""Stories in which many history entries stand for the same occurrences, and are resubmitted at the same moment."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from unittest.mock import patch

from scheduling.actions.attempts import Result
from scheduling.jobs import ranges
from tests.simulation.scenario import REFUSALS, Story


class RepeatStory(Story):
    backfills_overlap = True

    def __init__(self, seed):
        super().__init__(seed)
        self.unit = min(self.unit, 3600)  # so that no history is trimmed
        self.rate /= 3  # or few of these long requests would reach their end

    async def tell(self):
        with patch.object(ranges, "RESUBMITTED_KEPT", 2):
            return await super().tell()

    def plan(self, job_id):
        return super().plan(job_id) | {"type": "Recurrence", "count": None}

    async def ask(self, plan, job_id, step, engine):
        # The usual backfills are counted in the end, so no other may overlap them. And the history is to grow.
        await super().ask(plan, job_id, "resume" if step in ("backfill", "delete") else step, engine)

    async def user(self, plan):
        await asyncio.gather(super().user(plan), self.operator(plan["id"]))

    async def operator(self, job_id):
        random = self.random
        while self.cloud.loop.time() < self.end:
            await asyncio.sleep(random.random() ** 2 * 2 * self.unit)
            life = next((life for life in self.watcher.lives.values() if life.id == job_id), None)
            runs = life.runs.values() if life else ()
            if not (undone := [run for run in runs if run.finished and run.status != "Succeeded"]):
                continue
            time = random.choice(undone).scheduled_time
            rivals = [
                run for run in undone if run.scheduled_time <= time <= (run.last_scheduled_time or run.scheduled_time)
            ]
            if len({run.key_seed or run.id for run in rivals}) < 2:
                await self.request(self.backfill, life, time)
            else:
                chosen = [*rivals[-3:], *random.sample(undone, 2)]
                await asyncio.gather(*(self.request(self.resubmit, life, run.id) for run in chosen))

    async def request(self, use, *arguments):
        with suppress(*REFUSALS):
            await self.cloud.request(lambda engine: use(engine.commands, *arguments))

    async def backfill(self, commands, life, start):
        end = start + timedelta(seconds=self.random.choice([1, 3 * self.unit]))
        await commands.backfill(life.id, start, end, dry_run=False)
        if self.random.random() < 0.3:
            await commands.stop_backfills(life.id)

    async def resubmit(self, commands, life, run_id):
        self.manual.append((life, await commands.resubmit(life.id, run_id)))

    async def target(self, definition, call, now):
        outcome = await super().target(definition, call, now)
        fails = call.step == "A" and self.random.random() < 0.6
        return replace(outcome, result=Result.FAILED, retryable=False, error="It failed.") if fails else outcome
