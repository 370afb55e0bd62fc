"""A story of schedules that follow the local calendar, under edits and upgrades of zone and holiday data."""

import asyncio
from dataclasses import replace
from datetime import timedelta
from itertools import groupby

from scheduling.testing.virtual_time import START
from tests.simulation import occurrences, world_data
from tests.simulation.occurrences import Schedule
from tests.simulation.scenario import DAY, Story

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# The last has a gap on 15 January and a repeated hour on the 29th.
RULES = ("<+06>-6", "<+05>-5", "<+07>-7", "<+05>-5<+06>,J15/2,J29/3")


class CalendarStory(Story):
    def __init__(self, seed):
        super().__init__(seed)
        self.unit = 3 * DAY
        self.schedules = {}  # by the description of the document that has it

    async def tell(self):
        with world_data.installed() as self.installed:
            self.upgrades = [(START, self.installed.data)]
            return await super().tell()

    async def weather(self):
        await asyncio.gather(super().weather(), self.upgrade_data())

    async def upgrade_data(self):
        random = self.random
        while True:
            await asyncio.sleep(random.uniform(0.1, 5) * self.unit)
            if self.cloud.loop.time() > self.end:
                return
            change = random.choice([{"rule": random.choice(RULES)}, {"holidays": self.near_days()}])
            self.installed.upgrade(self.cloud, self.installed.data._replace(**change))
            self.upgrades.append((self.cloud.clock.now(), self.installed.data))
            self.cloud.faults["new data"] += 1

    def near_days(self):
        today = self.cloud.clock.now().date()
        return frozenset(today + timedelta(self.random.randint(-2, 6)) for _ in range(self.random.randint(0, 3)))

    def plan(self, job_id):
        return super().plan(job_id) | {"type": "Recurrence", "schedule": None, "past": []}

    async def ask(self, plan, job_id, step, engine):
        """Edits often come in a row, as when someone corrects a mistake."""
        for _ in range(self.random.choice([1, 1, 3, 4]) if step in ("edit", "retime") else 1):
            await super().ask(plan, job_id, step, engine)

    def draw(self, field):
        random = self.random
        match field:
            case "days":
                kind = random.choice(["month"] * 3 + ["week", "day", "working", "working"])
                if kind == "working":
                    # Apart, so that no two of them stand on one day of the month.
                    return kind, tuple(sorted(random.sample([*range(1, 16), *range(-9, 0)], 6)))
                days = random.sample([*range(1, 29), -1] if kind == "month" else range(7), 6 if kind == "month" else 2)
                return kind, tuple(sorted(days))
            case "hours":
                return tuple(sorted(random.sample([0, 2, 3, 9, 23], random.choice([1, 1, 2, 3]))))
            case "zone":
                return random.choice([world_data.ZONE] * 3 + ["America/Chicago"])
            case "on_day_off":
                return random.choice([None, "Skip", "Next", "Next", "Previous", "Previous"])
            case "exclude":
                first = self.cloud.clock.now().date() + timedelta(random.randint(-3, 6))
                return self.near_days() | {first + timedelta(n) for n in range(random.choice([0, 0, 0, 4]))}
            case "start":
                return START - timedelta(days=random.randint(20, 25))
            case "end":
                return random.choice([None, START + timedelta(days=random.uniform(10, 60))])
            case "count":
                return random.choice([None, None, None, random.randint(2, 6)])
            case "jitter":
                return random.choice([None, None, "PT10H", "P2D"])
            case "spelling":
                return random.choice(["Cron", "Cron list", "Recurrence", "RRule"])

    def document(self, plan, *, new_timing):
        random, fields = self.random, list(Schedule.__annotations__)
        schedule = plan["schedule"] or Schedule(**{field: self.draw(field) for field in fields})
        if plan["past"] and random.random() < 0.25:  # back to days and hours that it has had
            past = random.choice(plan["past"][-4:])
            schedule = replace(schedule, days=past.days, hours=past.hours, on_day_off=self.draw("on_day_off"))
        elif new_timing or random.random() < 0.6:
            changed = random.sample(
                [*fields, *["on_day_off", "exclude"] * 3, *["days", "hours"] * 2], random.randint(1, 3)
            )
            schedule = replace(schedule, **{field: self.draw(field) for field in changed})
        document = super().document(plan, new_timing=False)
        plan["schedule"] = self.schedules[document["description"]] = schedule
        plan["past"].append(schedule)
        document["trigger"] = {key: plan[key] for key in ("runtimeConfiguration", "conditions")} | _trigger(schedule)
        document["options"] |= {"jitter": schedule.jitter, "grace": "PT2H", "calendar": _calendar(schedule)}
        return document

    def expect_occurrences(self, life, horizon):
        occurrences.expect_each_once(self, life, horizon)


def _trigger(schedule):
    kind, days = schedule.days
    bounds = {"startTime": schedule.start.isoformat(), "endTime": schedule.end and schedule.end.isoformat()}
    bounds |= {"count": schedule.count, "timeZone": schedule.zone}
    hours, weekdays = ",".join(map(str, schedule.hours)), [WEEKDAYS[day % 7] for day in days]
    if schedule.spelling.startswith("Cron") and kind != "working":
        dates = ",".join("L" if day < 0 else str(day) for day in days) if kind == "month" else "*"
        rest = f"{dates} * {','.join(weekdays) if kind == 'week' else '*'}"
        listed = [f"30 {hour} {rest}" for hour in (*schedule.hours, hours)]
        return {"type": "Cron", "expression": listed[-1] if schedule.spelling == "Cron" else listed, **bounds}
    if schedule.spelling == "RRule" and kind != "working":
        rule = {
            "month": f"MONTHLY;BYMONTHDAY={','.join(map(str, days))}",
            "week": f"WEEKLY;BYDAY={','.join(day[:2] for day in weekdays)}",
            "day": "DAILY",
        }[kind]
        return {"type": "RRule", "rule": f"FREQ={rule};BYHOUR={hours};BYMINUTE=30;BYSECOND=0", **bounds}
    kind, named = {
        "month": ("Month", {"monthDays": days}),
        "working": ("Month", {"workingDays": days}),
        "week": ("Week", {"weekDays": weekdays}),
        "day": ("Day", {}),
    }[kind]
    times = {"hours": schedule.hours, "minutes": [30], **named}
    return {"type": "Recurrence", "recurrence": {"frequency": kind, "schedule": times, **bounds}}


def _calendar(schedule):
    return schedule.on_day_off and {
        "holidays": world_data.REGION,
        "weekend": ["Saturday", "Sunday"],
        "exclude": list(_ranges(schedule.exclude)),
        "onDayOff": schedule.on_day_off,
    }


def _ranges(days):
    for _, run in groupby(enumerate(sorted(days)), lambda each: each[1] - timedelta(each[0])):
        first, *more = (day for _, day in run)
        yield f"{first}/{more[-1]}" if more else str(first)
