"""One seed's story: random jobs, users and faults, then calm, then the reckoning."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from itertools import count
from random import Random

from scheduling.actions.attempts import TRIGGER, Outcome, Result
from scheduling.jobs import saving
from scheduling.model.errors import Busy, InvalidInput, NotFound, WrongState
from scheduling.storage.interface import Unavailable
from scheduling.testing.virtual_time import START
from tests.simulation import reckoning
from tests.simulation.cloud import Cloud, activity
from tests.simulation.watcher import Watcher

TIMEOUT = 4
DAY = 86_400
REFUSALS = (Unavailable, NotFound, WrongState, Busy, InvalidInput)


@dataclass
class Report:
    violations: list
    faults: dict
    calls: int
    runs: int


def http(*after, status="Succeeded", body=None):
    retry = {"type": "fixed", "count": 2, "interval": "PT2S"}
    inputs = {"method": "POST", "uri": "https://example.com/", "retryPolicy": retry, "timeout": f"PT{TIMEOUT}S"}
    return {"type": "Http", "inputs": {**inputs, "body": body}, "runAfter": {name: [status] for name in after}}


class Story:
    on_failure, cloud_kind, backfills_overlap = None, Cloud, False

    def __init__(self, seed):
        self.seed, self.random = seed, Random(seed)
        # The jobs' usual interval in seconds. The longest makes hops, and outages of weeks.
        self.unit = self.random.choice([6, 20, 300, 3600, 9 * DAY])
        self.calm = self.random.random() < 0.04
        self.rate = 0 if self.calm else self.random.choice([0.05, 0.12, 0.2, 0.3])
        self.versions, self.ranges = count(), count(1)
        self.upgrades = []  # of zone and holiday data: (when, the data)
        self.manual, self.backfills, self.cancelled, self.saves = [], [], [], []

    async def tell(self):
        random, unit = self.random, self.unit
        self.cloud = cloud = self.cloud_kind(
            self.target,
            seed=self.seed,
            workers=random.randint(1, 3),
            skew=0 if self.calm else random.choice([0, 0.05, 2]),
            on_failure=self.on_failure,
            stall=min(1200, 3 * unit),
        )
        self.watcher = Watcher(cloud)
        favourites = set(random.sample(range(8), random.randint(2, 8)))
        cloud.choose = partial(self.choose, favourites)
        with Listening(cloud):
            self.end = 10 * unit
            plans = [self.plan(f"job{number}") for number in range(random.randint(1, 3))]
            users = [self.user(plan) for plan in plans for _ in range(random.randint(1, 2))]
            await asyncio.gather(*users, self.weather())
            self.rate = 0
            await asyncio.sleep(max(cloud.storage_back, cloud.host_back, cloud.loop.time()) - cloud.loop.time())
            await asyncio.sleep(cloud.stall)
            await self.calm_down()
            await reckoning.reckon(self, [plan["id"] for plan in plans])
        violations = self.watcher.violations + [f"A crash: {error!r}" for error in cloud.crashes]
        runs = sum(len(life.runs) for life in self.watcher.lives.values())
        return Report(violations, dict(cloud.faults), cloud.calls.total(), runs)

    def choose(self, favourites, what, faults, detail):
        if caller := activity.get():
            self.watcher.expect(caller.calls < 400 + 40 * caller.attempts, "8 Bounded work", what)
        if self.random.random() < self.rate:
            # Each seed leans to some faults, which finds more than an even mix does.
            fault = self.random.randrange(len(faults))
            return faults[fault if fault % 8 in favourites else self.random.randrange(len(faults))]
        return None

    async def weather(self):
        cloud, random = self.cloud, self.random
        while cloud.loop.time() < self.end:
            await asyncio.sleep(random.expovariate(1 / (2 * self.unit)) % (4 * self.unit))
            if self.calm:
                continue
            fault = random.choice(["die asleep"] * 4 + ["host outage", "storage outage"])
            cloud.faults[fault] += 1
            if fault == "die asleep":
                cloud.kill(random.choice(cloud.processes))
            else:
                (cloud.stop_hosts if fault == "host outage" else cloud.stop_storage)(random.uniform(0.1, 4) * self.unit)

    def plan(self, job_id):
        """What stays the same through a job's edits."""
        random = self.random
        kind = random.choice(["Recurrence"] * 4 + ["SlidingWindow"] * 3 + ["Once", "Request"])
        limits = {"runs": random.randint(1, 3), "maximumWaitingRuns": random.randint(0, 3)}
        return {
            "id": job_id,
            "type": kind,
            "missed": random.choice(["Skip", "Run"]),
            "count": random.choice([None, None, 3]) if kind == "Recurrence" else None,
            "runtimeConfiguration": random.choice([None, {"concurrency": limits}]),
            "conditions": random.choice([None, None, None, ["@equals(1, 1)"]]),
            "timing": None,
        }

    def document(self, plan, *, new_timing):
        random, unit = self.random, self.unit
        if new_timing or plan["timing"] is None:
            if plan["type"] == "Once":
                plan["timing"] = {
                    "at": (self.cloud.clock.now() + timedelta(seconds=random.uniform(0, 2) * unit)).isoformat()
                }
            else:
                start = START + timedelta(seconds=random.randint(-2 * unit, unit))
                every = {"frequency": "Second", "interval": unit * random.randint(2, 4) // 2, "count": plan["count"]}
                plan["timing"] = (
                    {"recurrence": {**every, "startTime": start.isoformat()}} if plan["type"] != "Request" else {}
                )
        wait = {
            "type": "Wait",
            "inputs": {"interval": {"count": 1, "unit": "Second"}},
            "runAfter": {"A": ["Succeeded"]},
        }
        actions = random.choice(
            [{"A": http(body="@triggerBody()")}] * 3
            + [
                {"A": http(), "Wait": wait, "B": http("Wait", body="@body('A')"), "Alert": http("A", status="Failed")},
                {"A": http(), "B": http(), "C": http("A", "B", body="@body('A')")},
            ]
        )
        trigger = {key: plan[key] for key in ("type", "runtimeConfiguration", "conditions")}
        return {
            "description": f"version {next(self.versions)}",
            "trigger": trigger | plan["timing"],
            "options": {"missed": plan["missed"], "grace": f"PT{2 * unit}S"},
            "actions": actions,
        }

    async def user(self, plan):
        job_id, random = plan["id"], self.random
        steps = ["edit"] * 3 + ["retime", "pause", "resume", "resume", "delete", "backfill", "repair"]
        steps += ["run", "cancel", "resubmit"] * 2 + ["resubmit"]
        step, pace = "edit", random.choice([0.5, 1.5, 4]) * self.unit
        while self.cloud.loop.time() < self.end:
            with suppress(*REFUSALS):
                await self.cloud.request(partial(self.ask, plan, job_id, step))
            exists = any(life.id == job_id and not life.deleted for life in self.watcher.lives.values())
            step = random.choice(steps) if exists else "edit"
            # Often at once, or just as a run is due, since that is where the races are.
            pause = random.choice([0, random.random() * pace, random.random() * 2 * pace, self.until_due(job_id)])
            await asyncio.sleep(pause if exists else min(pause, self.unit / 4) + 0.1)

    def until_due(self, job_id):
        stored = self.watcher.rows.get(("jobs", (job_id, "job")))
        seconds = (stored.due - self.cloud.clock.now()).total_seconds() if stored and stored.due else self.unit
        return min(max(0.1, seconds + self.random.uniform(-0.1, 0.3)), 2 * self.unit)

    async def ask(self, plan, job_id, step, engine):
        commands, random = engine.commands, self.random
        life = next((life for life in self.watcher.lives.values() if life.id == job_id and not life.deleted), None)
        known = [*life.claimed, *(run.id for run in life.job.work.waiting)][-4:] if life else []
        if step in ("edit", "retime"):
            document = self.document(plan, new_timing=step == "retime")
            await commands.save(job_id, partial(saving.save, job_id, document, saving.Conditions()))
            self.saves.append(document["description"])
        elif step == "delete":
            await commands.delete(job_id, saving.Conditions())
        elif step == "run":
            key = random.choice([None, "one key", f"key {next(self.versions) // 3}"])
            self.manual.append((life, await commands.run(job_id, "a body", key)))
        elif step == "backfill":
            # Each has a range of its own, long before the job's own occurrences.
            start = START - timedelta(seconds=20 * self.unit * next(self.ranges))
            asked, end = self.cloud.clock.now(), start + timedelta(seconds=3 * self.unit)
            self.backfills.append((life, asked, start, end, await commands.backfill(job_id, start, end, dry_run=False)))
        elif step == "cancel" and known:
            self.cancelled.append((life, await commands.cancel(job_id, random.choice(known))))
        elif step == "resubmit" and known:
            self.manual.append((life, await commands.resubmit(job_id, random.choice(known))))
        elif step in ("pause", "resume", "repair"):
            await getattr(commands, step)(job_id)

    async def calm_down(self):
        """What a story does once its faults have stopped."""

    async def expect_failures(self, lives):
        from tests.simulation.operating import expect_listed

        await expect_listed(self, lives)

    def expect_occurrences(self, life, horizon):
        reckoning.expect_every_occurrence(self, life, horizon)

    async def target(self, definition, call, now):
        random, watcher = self.random, self.watcher
        watcher.called(definition, call, now)
        if call.step == TRIGGER:
            return Outcome(Result.SKIPPED if int(call.run_id[-1], 16) % 3 == 0 else Result.SUCCEEDED)
        if call.step == "Wait":
            return Outcome(Result.WAITING, until=call.evaluation_time + timedelta(seconds=self.unit / 4))
        if "A" in definition.needs(call.step):
            watcher.expect(
                call.finished["A"].output == call.run_id, "A later action gets the earlier one's output", call
            )
        if self.cloud.loop.time() > self.end:
            chance = 1  # Slow runs could keep a job from ever catching up.
        else:
            chance = random.random()
            await asyncio.sleep(TIMEOUT if chance < 0.05 else random.random() ** 4 * TIMEOUT / 2)
        output = call.run_id if call.step in definition.needed else None
        if chance < 0.05:
            return Outcome(Result.TIMED_OUT, retryable=True, error="No reply.")
        if chance < 0.2:
            return Outcome(Result.FAILED, retryable=chance < 0.13, error="It failed.", output=output)
        if chance < 0.25:
            return Outcome(Result.ACCEPTED, location="https://example.com/status")
        return Outcome(Result.SUCCEEDED, output=output)


class Listening(logging.Handler):
    """The engine logs a fault of its own and carries on. Here that fails the seed."""

    def __init__(self, cloud):
        super().__init__(logging.ERROR)
        self.cloud, self.logger = cloud, logging.getLogger("tickless")

    def emit(self, record):
        if '"event": "handler"' in record.getMessage():
            return  # It is missing or paused, as the story meant.
        self.cloud.crashes.append(record.exc_info[1] if record.exc_info else record.getMessage())

    def __enter__(self):
        self.before = self.logger.level, self.logger.propagate
        self.logger.setLevel(logging.ERROR)
        self.logger.propagate = False
        self.logger.addHandler(self)
        return self

    def __exit__(self, *_):
        self.logger.removeHandler(self)
        self.logger.setLevel(self.before[0])
        self.logger.propagate = self.before[1]
