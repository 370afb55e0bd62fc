"""Once the faults have stopped: was everything that was owed done, once? Worked out without the engine's timetable."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import groupby, pairwise

from scheduling.jobs import saving
from scheduling.model.errors import NotFound
from scheduling.runs.run import Origin, RunStatus
from tests.simulation import outputs

DAY = 86_400


async def reckon(story, job_ids):
    cloud, watcher = story.cloud, story.watcher

    async def for_each_job(use):
        for job_id in job_ids:
            with suppress(NotFound):
                await cloud.request(lambda engine, job_id=job_id: use(engine.commands, job_id))

    await for_each_job(lambda commands, job_id: commands.resume(job_id))
    horizon = cloud.clock.now() + timedelta(seconds=story.unit)
    lives = [life for life in watcher.lives.values() if not life.deleted]
    for _ in range(300):
        await asyncio.sleep(max(story.unit / 2, 10))
        if cloud.clock.now() > horizon and all(_has_caught_up(life, horizon) for life in lives):
            break
    else:
        watcher.expect(False, "1 No job stalls", [life.job for life in lives])

    # With its schedule gone, all that a job has begun must come to an end.
    for life in lives:
        await cloud.request(partial(_take_schedule_away, life))
    await asyncio.sleep(8 * story.unit + 9 * DAY)

    for life in watcher.lives.values():
        _expect_no_doubles(story, life)
        _expect_no_repeats(watcher, life)
    for life in lives:
        watcher.expect_totals(life)
        outputs.expect_none_in_the_end(watcher, life)
        story.expect_occurrences(life, horizon)
        _expect_calls(story, life)
    _expect_requests(story)
    await story.expect_failures(lives)
    watcher.expect(not cloud.queue.messages, "3 Nothing forks: messages outlive their work", cloud.queue.messages)
    watcher.expect(not cloud.poison.messages, "1 No reminder is set aside")
    alive = tuple(life.incarnation for life in lives)
    left = [key for table in (cloud.runs, cloud.payloads) for key in table.rows if not key.row.startswith(alive)]
    watcher.expect(not left and len(cloud.jobs.rows) == len(lives), "6 A deleted job leaves nothing", left)


async def _take_schedule_away(life, engine):
    document = {**life.periods[-1].document, "description": "the last"}
    document["options"] = document["options"] | {"calendar": None}
    document["trigger"] = {"type": "Request", "runtimeConfiguration": document["trigger"].get("runtimeConfiguration")}
    await engine.commands.save(life.id, partial(saving.save, life.id, document, saving.Conditions()))


def _has_caught_up(life, horizon):
    job, trigger = life.job, life.periods[-1].document["trigger"]
    count = trigger.get("recurrence", trigger).get("count")
    done = (
        job.position.cursor is None
        or job.position.cursor.time > horizon
        or (count and job.position.started >= count and not job.work.slots)
    )
    return done and not job.work.backfills


def _scheduled(life):
    return [run for run, _ in life.claimed.values() if run.origin is Origin.SCHEDULE]


def _expect_no_doubles(story, life):
    watcher = story.watcher
    # New zone data can give a backfill's next occurrence the instant that its last one had.
    may_overlap = len(story.upgrades) > 1 or story.backfills_overlap
    for origin in (Origin.SCHEDULE,) if may_overlap else (Origin.SCHEDULE, Origin.BACKFILL):
        runs = [run for run, _ in life.claimed.values() if run.origin is origin]
        times = [run.scheduled_time for run in runs if not run.count]
        watcher.expect(len(times) == len(set(times)), "3 One occurrence makes one run", life.id, sorted(times))
    windows = [run for run in _scheduled(life) if run.window_start]
    for one, following in pairwise(windows):
        end = one.last_scheduled_time or one.scheduled_time
        watcher.expect(end == following.window_start, "2 Windows meet, in order", one, following)


def _expect_no_repeats(watcher, life):
    keys = [run.request_key for run, _ in life.claimed.values() if run.request_key]
    watcher.expect(len(keys) == len(set(keys)), "3 One Idempotency-Key makes one run", life.id, keys)
    tries = defaultdict(list)  # by the run whose work they repeat
    for run_id, (run, _) in life.claimed.items():
        if run.key_seed and run_id in life.runs:
            tries[run.key_seed].append(life.runs[run_id])
    for runs in tries.values():
        made_good = [run for run in runs if run.status is RunStatus.SUCCEEDED]
        watcher.expect(len(made_good) <= 1, "3 A failure is made good once", life.id, made_good)


def _grid(trigger, start, stop):
    if trigger["type"] == "Request":
        return []
    if trigger["type"] == "Once":
        return [time for time in [datetime.fromisoformat(trigger["at"])] if start < time < stop]
    first = datetime.fromisoformat(trigger["recurrence"]["startTime"])
    step = timedelta(seconds=trigger["recurrence"].get("interval", 1))
    skipped = max(0, (start - first) // step + 1)
    return [first + step * n for n in range(skipped, (stop - first) // step + 1) if first + step * n < stop]


def expect_every_occurrence(story, life, horizon):
    expect, skew = story.watcher.expect, timedelta(seconds=story.cloud.skew)
    runs = [run for run in life.runs.values() if run.origin is Origin.SCHEDULE]
    spans = [(run.scheduled_time, run.last_scheduled_time or run.scheduled_time) for run in runs]
    periods = [
        next(same)
        for _, same in groupby(life.periods, lambda each: (each.document["trigger"], each.paused, each.until))
    ]
    for period, following in pairwise(periods):
        trigger = period.document["trigger"]
        start, stop = period.landed + skew, min(following.asked - skew, horizon)
        if trigger["type"] == "SlidingWindow" or trigger.get("recurrence", {}).get("count"):
            continue
        for time in _grid(trigger, start, stop):
            covering = sum(first <= time <= last for first, last in spans)
            # If an edit dropped it, a later Missed range of the new schedule can pass over its time.
            if covering == 2 and time not in _grid(following.document["trigger"], start, stop):
                ranges = [run for run in runs if run.status is RunStatus.MISSED and run.count > 1]
                covering -= any(run.scheduled_time < time < run.last_scheduled_time for run in ranges)
            if not period.paused or (period.until and time >= period.until):
                # A Once that is edited away when overdue is Skipped, and runs if a later edit puts it back.
                expect(
                    covering == 1 or (covering and trigger["type"] == "Once"),
                    "2 Every occurrence is run or recorded, once",
                    life.id,
                    time,
                    covering,
                )
            elif trigger["type"] != "Once":
                expect(all(run.scheduled_time != time for run in runs), "6 Nothing in a pause runs", life.id, time)
    last = life.periods[-2].document
    if last["trigger"]["type"] == "SlidingWindow":
        owed = _grid(last["trigger"], horizon - timedelta(seconds=2 * story.unit + 1), horizon)
        expect(not owed or (spans and max(spans)[1] >= owed[-1]), "2 Every window runs", life.id, owed)
    if last["trigger"]["type"] == "SlidingWindow" or last["options"].get("missed") == "Run":
        expect(
            all(run.status is not RunStatus.MISSED for run in runs), "2 None is missed where all are to run", life.id
        )
    if count := last["trigger"].get("recurrence", {}).get("count"):
        for _, same in groupby(runs, lambda run: run.counted_by):
            started = [run for run in same if run.counted_by and run.claim_time and run.status is not RunStatus.SKIPPED]
            expect(len(started) <= count, "The count is kept", life.id, started)


def _expect_calls(story, life):
    watcher = story.watcher
    for run in life.runs.values():
        for name, step in run.steps.items():
            if step.status == "Succeeded":
                watcher.expect(watcher.calls[run.id, name], "4 At least once", run.id, name)
        if not story.calm:
            continue
        repeated = any(step.losses for step in run.steps.values())
        watcher.expect(not repeated or len(story.upgrades) > 1, "4 No fault, no repeat", run)
        document = life.claimed[run.id][1]
        unlimited = "runtimeConfiguration" not in document["trigger"] and document["trigger"]["type"] == "Recurrence"
        undisturbed = all(abs(period.landed - run.run_time) > timedelta(seconds=5) for period in life.periods)
        undisturbed &= len(story.upgrades) < 2
        if unlimited and undisturbed and run.origin is Origin.SCHEDULE and run.start_time:
            counted = document["trigger"]["recurrence"].get("count")
            late = run.start_time - run.run_time
            watcher.expect(counted or late < timedelta(seconds=0.2), "7 No job delays another", run)


def _expect_requests(story):
    expect = story.watcher.expect
    stored = {period.document["description"] for life in story.watcher.lives.values() for period in life.periods}
    expect(set(story.saves) <= stored, "2 An acknowledged edit was stored", set(story.saves) - stored)
    for life, run in story.manual:
        expect(life is None or life.deleted or run.id in life.runs, "2 An acknowledged run is made", run)
    for life, run in story.cancelled:
        expect(life.deleted or life.runs[run.id].status is RunStatus.CANCELLED, "2 An acknowledged cancel holds", run)
    for life, asked, start, end, count in story.backfills:
        if life is None or life.deleted:
            continue
        before = [period for period in life.periods if period.landed <= asked][-1:]
        since = before + [period for period in life.periods[:-1] if period.landed > asked]
        rules = [(period.document["trigger"], period.document["options"].get("calendar")) for period in since]
        if rules.count(rules[0]) == len(rules) and all(time < asked for time, _ in story.upgrades):
            made = [run for run in life.runs.values() if run.origin is Origin.BACKFILL]
            made = [run for run in made if start <= (run.window_start or run.scheduled_time) < end]
            expect(len(made) == count, "2 An acknowledged backfill is made", life.id, count, made)
