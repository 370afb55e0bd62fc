"""Did each nominal occurrence run, or get its record, exactly once? Worked out a day at a time, without the engine."""

from calendar import monthrange
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

from scheduling.runs.run import Origin, RunStatus
from scheduling.testing.virtual_time import START

DAY = timedelta(days=1)
DAYS = [START.date() + n * DAY for n in range(-10, 130)]
# The kinds of schedule in which one nominal time is one occurrence. The 14th working day stands for the 14th of a
# monthly schedule, and not of a daily or weekly one.
FAMILIES = ({"day", "week", "month"}, {"working", "month"})


@dataclass(frozen=True)
class Schedule:
    days: tuple  # ("month" or "working", numbers), ("week", weekdays) or ("day", anything)
    hours: tuple  # each at half past
    zone: str
    on_day_off: str | None
    exclude: frozenset
    start: datetime
    end: datetime | None
    count: int | None
    jitter: str | None
    spelling: str


@lru_cache(maxsize=200)
def landings(schedule, data):
    """For each nominal time that runs, its instant."""
    (kind, numbers), zone, found = schedule.days, data.zone(schedule.zone), {}

    def is_off(day):
        return schedule.on_day_off and (day.weekday() > 4 or day in schedule.exclude or data.is_holiday(day))

    def nth_working_day(day):
        """The nth day of a month, from either end, stands for its nth working day."""
        month = [day.replace(day=n + 1) for n in range(monthrange(day.year, day.month)[1])]
        working = [each for each in month if each.weekday() < 5 and not is_off(each)]
        index = day.day - 1 if day.day in numbers else day.day - 1 - len(month)
        return working[index] if -len(working) <= index < len(working) else None

    for day in DAYS:
        from_end = day.day - 1 - monthrange(day.year, day.month)[1]
        in_month = day.day in numbers or from_end in numbers
        if not {"month": in_month, "working": in_month, "week": day.weekday() in numbers, "day": True}[kind]:
            continue
        if (target := nth_working_day(day) if kind == "working" else day) is None:
            continue
        while is_off(target) and schedule.on_day_off != "Skip":
            target += DAY if schedule.on_day_off == "Next" else -DAY
        for hour in () if is_off(target) else schedule.hours:
            instant = datetime.combine(target, time(hour, 30), zone).astimezone(UTC)
            if instant <= (schedule.end or instant):
                found[datetime.combine(day, time(hour, 30))] = instant
    return found


class Era(NamedTuple):
    """A time in which the schedule, the data and the pause stood still."""

    asked: datetime
    begun: datetime
    landings: dict
    paused: bool
    by_upgrade: bool
    kind: str | None = None


def expect_each_once(story, life, horizon):
    runs = [life.runs[id] for id in life.made if life.runs[id].origin is Origin.SCHEDULE]
    done = _expect_none_twice(story, life, runs)
    if _expect_counts(story, life, runs):
        return
    eras = _eras(story, life)
    in_both = {nominal for era in eras if era.kind == "month" for nominal in era.landings}
    for family in FAMILIES:
        its_eras = [era if era.kind in family else era._replace(landings={}) for era in eras]
        its_done = {nominal for nominal, kind in done if kind in family or nominal in in_both}
        _expect_none_lost(story, life, runs, its_eras, its_done, horizon)


def _expect_none_lost(story, life, runs, eras, done, horizon):
    spans = [(run.scheduled_time, run.last_scheduled_time or run.scheduled_time) for run in runs]
    for nominal in sorted({nominal for era in eras for nominal in era.landings} - done):
        instants = {era.landings[nominal] for era in eras if nominal in era.landings}
        met = any(first <= instant <= last for instant in instants for first, last in spans)
        met |= any(_joins_what_is_done(nominal, *pair, done) for pair in pairwise(eras))
        if not met and _was_owed(nominal, eras, horizon, timedelta(seconds=story.cloud.skew + 1)):
            story.watcher.expect(False, "2 Every nominal occurrence is run or recorded", life.id, nominal, instants)


def _joins_what_is_done(nominal, era, following, done):
    """It has moved onto an earlier run, or an edit has kept its overdue run under another nominal time."""
    instant, past = era.landings.get(nominal), era.begun if nominal in following.landings else following.begun
    eras = [era] if nominal in following.landings or following.by_upgrade else [era, following]
    others = {each.landings.get(other) for each in eras for other in done}
    return bool(instant and instant < past and instant in others)


def _data_at(story, time):
    return [data for since, data in story.upgrades if since <= time][-1]


def _expect_none_twice(story, life, runs):
    done, documents = set(), [period.document for period in life.periods]
    for run in runs:
        document, data = life.made[run.id][0], _data_at(story, life.made[run.id][1])
        # An edit records what the schedule before it owed, or a backlog that it has itself moved into the past.
        by_edit = run.status is RunStatus.SKIPPED and "changed" in (run.error or "")
        choices = [documents[documents.index(document) - 1], document] if by_edit else [document]
        first, last = run.scheduled_time, run.last_scheduled_time or run.scheduled_time
        schedules = [story.schedules[each["description"]] for each in choices if each["description"] in story.schedules]
        named = ((each.days[0], landings(each, data)) for each in schedules)
        kind, landed = next((each for each in named if first in each[1].values()), (None, {}))
        meeting = defaultdict(set)
        for nominal, instant in landed.items():
            if first <= instant <= last:
                meeting[instant].add(nominal)
        story.watcher.expect(meeting, "2 A run is at an instant that the present rules name", life.id, run)
        same = {nominal for nominal, was in done if any({kind, was} <= family for family in FAMILIES)}
        new = sum(bool(nominals - same) for nominals in meeting.values())
        story.watcher.expect(new >= (run.count or 1), "3 One nominal occurrence makes one run", life.id, run)
        # A range does not stand for what a pause inside it dropped.
        for nominals in meeting.values() if new == (run.count or 1) else [meeting[first], meeting[last]]:
            done |= {(nominal, kind) for nominal in nominals - same}  # One that was done keeps its own kind.
        if story.calm and len(story.upgrades) == 1 and not any(period.paused for period in life.periods):
            story.watcher.expect(run.status is not RunStatus.MISSED, "2 An edit makes no run Missed", run)
    return done


def _expect_counts(story, life, runs):
    """Returns whether a count may have ended the schedule."""
    started = [life.claimed[run.id][1] for run in runs if run.counted_by and run.claim_time and run.status != "Skipped"]
    documents, reached = [period.document for period in life.periods[:-1]], False
    for _, same in groupby(documents, lambda each: story.schedules[each["description"]].start):
        same = list(same)
        counts = [story.schedules[each["description"]].count for each in same]
        made = sum(document in same for document in started)
        if all(counts):
            story.watcher.expect(made <= max(counts), "The count is kept through edits", life.id, made, counts)
        reached |= any(count and len(runs) >= count for count in counts)
    return reached


def _eras(story, life):
    eras, periods = [], life.periods[:-1]
    for period, following in zip(periods, life.periods[1:], strict=True):
        schedule = story.schedules[period.document["description"]]
        landed, kind = landings(schedule, _data_at(story, period.landed)), schedule.days[0]
        eras.append(Era(period.asked, period.landed, landed, period.paused, False, kind))
        for since, data in story.upgrades:
            if period.landed < since <= following.landed:
                eras.append(Era(since, since, landings(schedule, data), period.paused, True, kind))
    return [*eras, Era(life.periods[-1].asked, life.periods[-1].landed, {}, False, False)]


def _was_owed(nominal, eras, horizon, slack):
    """Whether it once lay ahead, and was still named when its instant had passed, outside any pause."""
    instants = {era.landings.get(nominal) for era in eras} - {None}
    pauses = [(era.asked - slack, after.begun + slack) for era, after in pairwise(eras) if era.paused]
    if any(first <= instant <= last for instant in instants for first, last in pauses):
        return False
    ahead = False
    for index, (era, following) in enumerate(pairwise(eras)):
        if (instant := era.landings.get(nominal)) is None:
            ahead = False
        elif (
            not ahead
            and index
            and (was := eras[index - 1].landings.get(nominal))
            and (era.by_upgrade or was == instant)
        ):
            continue  # It was past when the job was saved, and new data does not bring it back.
        elif ahead or instant > era.begun + slack:
            ahead = True
            if instant < min(following.asked - slack, horizon):
                for place, later in enumerate(eras[index + 1 :], index + 1):
                    kept = later.by_upgrade or all(nominal in each.landings for each in eras[index:place])
                    if kept and later.landings.get(nominal, later.begun) > later.begun + slack:
                        return _was_owed(nominal, eras[place:], horizon, slack)  # it lies ahead again
                # New data that takes it off the schedule before a worker has come to it leaves no record.
                return all(nominal in later.landings for later in eras[index:] if later.by_upgrade)
    return False
