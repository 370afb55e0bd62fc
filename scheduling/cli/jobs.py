"""The commands that do one thing to some jobs: pause, resume, skip, repair, delete, run and backfill."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from scheduling.cli.bulk import chosen_ids, delete_job, each, fail_on
from scheduling.cli.files import read_job, reading
from scheduling.cli.options import Selection
from scheduling.cli.terminal import Cell, confirm, counted, emit, say, status, table
from scheduling.cli.times import local, when
from scheduling.client.api import AsyncClient, Json
from scheduling.client.errors import Refusal
from scheduling.client.requests import Request
from scheduling.client.routes import Routes
from scheduling.clock import Clock
from scheduling.model.errors import CommandError
from scheduling.model.json_text import read_json

POLL = 0.5  # seconds between looks at a run that is waited for


async def pause(client: AsyncClient, chosen: Selection, until: datetime | None, reason: str | None) -> None:
    await _steer(client, chosen, "pause", partial(Routes.pause, until=until, reason=reason))


async def resume(client: AsyncClient, chosen: Selection) -> None:
    await _steer(client, chosen, "resume", Routes.resume)


async def skip(client: AsyncClient, chosen: Selection, *, undo: bool) -> None:
    await _steer(client, chosen, "unskip" if undo else "skip", Routes.unskip if undo else Routes.skip)


async def _steer(client: AsyncClient, chosen: Selection, verb: str, request: Callable[[str], Request[Any]]) -> None:
    async def change(job: str) -> Json:
        reply = await client.json(request(job))
        more = {key: reply[key] for key in ("pausedUntil", "skippedTime", "runsUnderWay") if reply.get(key)}
        return {"state": reply["state"], "nextRunTime": reply["nextRunTime"], **more}

    def describe(done: Json) -> Cell:
        now, labels = Clock().now(), {"pausedUntil": " until", "skippedTime": ", skips", "nextRunTime": ", next run"}
        times = "".join(f"{label} {when(done[key], now)}" for key, label in labels.items() if done.get(key))
        under_way = f", {counted(done['runsUnderWay'], 'run')} still under way" if "runsUnderWay" in done else ""
        return status(done["state"], times + under_way)

    await _to_each(client, chosen, verb, change, describe)


async def repair(client: AsyncClient, chosen: Selection) -> None:
    async def change(job: str) -> Any:
        return await client.json(Routes.repair(job))

    await _to_each(client, chosen, "repair", change, lambda done: f"{counted(done['reminders'], 'queue message')} sent")


async def delete(client: AsyncClient, chosen: Selection, *, yes: bool) -> None:
    async def change(job: str) -> Json:
        await delete_job(client, job)
        return {"deleted": True}

    jobs = await chosen_ids(client, chosen)
    if (not chosen.ids or len(jobs) > 1) and not (yes or chosen.dry_run):
        confirm(f"Delete {counted(len(jobs), 'job')}, including the history?", jobs)
    await _to_each(client, chosen, "delete", change, lambda _: status("deleted"), jobs)


async def run(client: AsyncClient, chosen: Selection, written: str | None, *, wait: bool) -> None:
    body = None
    if written is not None:
        with reading("--body"):
            body = (
                read_job(Path(written[1:]))
                if written.startswith("@")
                else read_json(os.fsencode(written), comments=True)
            )

    async def change(job: str) -> Json:
        started = await client.json(Routes.run(job, body))
        while wait and started["endTime"] is None:
            await asyncio.sleep(POLL)
            started = await client.json(Routes.get_run(job, started["id"]))
        return {"run": started}

    def describe(done: Json) -> Cell:
        return status(done["run"]["status"], f" as run {done['run']['id']}")

    results = await _to_each(client, chosen, "run", change, describe)
    fail_on(
        (done["id"], Refusal(run["error"] or f"The run was {run['status']}."))
        for done in results
        if (run := done.get("run")) and run["endTime"] and run["status"] != "Succeeded"
    )


async def backfill(client: AsyncClient, chosen: Selection, start: datetime, end: datetime) -> None:
    async def change(job: str) -> Json:
        reply = await client.json(Routes.backfill(job, start, end, dry_run=chosen.dry_run))
        return {"count": reply["count"]}

    def describe(done: Json) -> Cell:
        return f"{counted(done['count'], 'run')} {'would start' if chosen.dry_run else 'will start'}"

    jobs = await chosen_ids(client, chosen)
    if not chosen.as_json:
        say(f"From {local(start)} up to but not including {local(end)}", "dim")
    await _to_each(client, chosen, "backfill", change, describe, jobs, rehearses=True)


async def stop_backfills(client: AsyncClient, chosen: Selection) -> None:
    async def change(job: str) -> Json:
        await client.json(Routes.stop_backfills(job))
        return {"stopped": True}

    await _to_each(client, chosen, "stop backfilling", change, lambda _: "no more backfill runs will start")


async def _to_each(
    client: AsyncClient,
    chosen: Selection,
    verb: str,
    change: Callable[[str], Awaitable[Json]],
    describe: Callable[[Json], Cell],
    ids: list[str] | None = None,
    *,
    rehearses: bool = False,
) -> list[Json]:
    """Makes the change and reports on it. One that `rehearses` does its own dry run."""
    ids = await chosen_ids(client, chosen) if ids is None else ids
    idle = chosen.dry_run and not rehearses
    results: list[Json | CommandError] = [{} for _ in ids] if idle else await each(verb.title(), ids, change)
    entries = [
        {"id": job} | ({"error": str(result)} if isinstance(result, CommandError) else result)
        for job, result in zip(ids, results, strict=True)
    ]
    if chosen.as_json:
        emit({"dryRun": chosen.dry_run, "jobs": entries})
    else:
        done = [entry for entry in entries if "error" not in entry]
        table((), [(entry["id"], f"would {verb}" if idle else describe(entry)) for entry in done])
        if len(ids) != 1:
            say(f"{'Dry run: ' if chosen.dry_run else ''}{len(done):,} of {counted(len(ids), 'job')}.", "bold")
    fail_on(zip(ids, results, strict=True))
    return entries
