"""The commands that act on runs: resubmit, cancel and dismiss."""

import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from scheduling.cli.bulk import chosen_ids, each, every, fail_on
from scheduling.cli.options import Selection
from scheduling.cli.terminal import confirm, counted, emit, progress, say, table, warn
from scheduling.cli.times import when
from scheduling.client.api import AsyncClient, Json
from scheduling.client.errors import Refusal
from scheduling.client.routes import Routes
from scheduling.clock import Clock
from scheduling.model.errors import CommandError


@dataclass
class Entry:
    """One run in the report, and what became of it."""

    job: str
    run: Json
    reply: Json | None = None
    error: CommandError | None = None


def owed(runs: Sequence[Json], since: datetime | None, until: datetime | None) -> list[Json]:
    """The runs that ended in the period and have not been replayed, oldest occurrence first."""
    latest = {run["id"]: run["resubmittedAs"] for run in runs}

    def is_owed(run: Json) -> bool:
        ended = datetime.fromisoformat(run["endTime"])
        # Of several resubmissions of one run, only the last carries on its line.
        superseded = latest.get(run["resubmissionOf"]) not in (None, run["id"])
        return not (run["resubmittedAs"] or superseded or (since and ended < since) or (until and ended >= until))

    return sorted(filter(is_owed, runs), key=lambda run: (datetime.fromisoformat(run["scheduledTime"]), run["id"]))


async def resubmit_runs(client: AsyncClient, chosen: Selection, ids: Sequence[str]) -> None:
    await _resubmit(client, chosen, await _named(client, await chosen_ids(client, chosen), ids))


async def replay(
    client: AsyncClient, chosen: Selection, status: str, since: datetime | None, until: datetime | None, *, yes: bool
) -> None:
    async def find(job: str) -> list[Entry]:
        # The list is in order of creation, and a run of any age may have ended just now, so all of it is read.
        runs = owed(await _runs(client, job, status), since, until)
        # What an operator has dismissed, skipped or backfilled is not replayed.
        return [Entry(job, run) for run in runs if (job, run["id"]) not in resolved]

    jobs, resolved = await chosen_ids(client, chosen), set()
    if status != "Cancelled":
        listing = Routes.list_failures(status=status, since=since, until=until, prefix=os.path.commonprefix(jobs))  # noqa: RUF071
        resolved = {(run["job"], run["id"]) async for run in client.items(listing) if run["resolution"]}
    lines = await every("Searching", jobs, find)
    if since is None and any(lines) and not (yes or chosen.dry_run):
        question = f"Resubmit {counted(sum(map(len, lines)), 'run')}, from all of the history?"
        confirm(question, [line[0].job for line in lines if line], "--since or --yes")
    await _resubmit(client, chosen, lines)


async def cancel(client: AsyncClient, chosen: Selection, ids: Sequence[str]) -> None:
    async def find(job: str) -> list[Entry]:
        # The waiting go first, or each would start as the one before it ends.
        runs = [run for status in ("Waiting", "Running") for run in await _runs(client, job, status)]
        return [Entry(job, run) for run in {run["id"]: run for run in runs}.values()]

    async def send(entry: Entry) -> None:
        try:
            entry.reply = await client.json(Routes.cancel(entry.job, entry.run["id"]))
        except Refusal as refusal:
            if ids or refusal.status != 409:
                raise
            entry.reply = await client.json(Routes.get_run(entry.job, entry.run["id"]))  # it ended by itself meanwhile

    jobs = await chosen_ids(client, chosen)
    lines = await (_named(client, jobs, ids) if ids else every("Searching", jobs, find))
    await _carry_out(chosen, lines, "cancel", send, ("Status", "status"))
    for line in lines:
        if any(entry.run["origin"] == "Backfill" for entry in line):
            warn(
                "If the backfill has more runs, they will still start. To stop it: "
                f"tickless backfill {line[0].job} --stop"
            )


async def dismiss_runs(client: AsyncClient, chosen: Selection, ids: Sequence[str]) -> None:
    async def send(entry: Entry) -> None:
        entry.reply = await client.json(Routes.dismiss(entry.job, entry.run["id"]))

    await _carry_out(chosen, await _named(client, chosen.ids, ids), "dismiss", send, ("Resolution", "resolution"))


async def dismiss_all(client: AsyncClient, wanted: Json, *, dry_run: bool, as_json: bool) -> None:
    count, more = 0, not dry_run
    if dry_run:
        listing = Routes.list_failures(**wanted, unresolved=True)
        count = sum([run["endTime"] is not None async for run in client.items(listing)])
    while more:
        reply = await client.json(Routes.dismiss_all(**wanted))
        count, more = count + reply["count"], reply["more"]
    if as_json:
        emit({"dryRun": dry_run, "count": count})
    else:
        say(f"{'Dry run: would dismiss' if dry_run else 'Dismissed'} {counted(count, 'run')}.")


async def _named(client: AsyncClient, jobs: list[str], ids: Sequence[str]) -> list[list[Entry]]:
    [job] = jobs
    runs = [await client.json(Routes.get_run(job, run)) for run in dict.fromkeys(ids)]
    return [[Entry(job, run) for run in runs]]


async def _runs(client: AsyncClient, job: str, status: str) -> list[Json]:
    try:
        return [run async for run in client.items(Routes.list_runs(job, status=status))]
    except Refusal as refusal:
        if refusal.status == 404:  # deleted since it was listed
            return []
        raise


async def _resubmit(client: AsyncClient, chosen: Selection, lines: list[list[Entry]]) -> None:
    async def send(entry: Entry) -> None:
        entry.reply = reply = await client.json(Routes.resubmit(entry.job, entry.run["id"]))
        if reply.get("isNew") is False:
            warn(f"{entry.job} {entry.run['id']}: No new run, since its earlier resubmission is {reply['status']}.")

    await _carry_out(chosen, lines, "resubmit", send, ("Resubmitted as", "id"))


async def _carry_out(
    chosen: Selection,
    lines: list[list[Entry]],
    verb: str,
    send: Callable[[Entry], Awaitable[None]],
    column: tuple[str, str],
) -> None:
    """Each line is one job's runs, taken in order. Lines go side by side. `column` is a heading and a reply's key."""
    heading, key = column
    entries = [entry for line in lines for entry in line]
    with progress(verb.title(), 0 if chosen.dry_run else len(entries)) as advance:

        async def follow(line: list[Entry]) -> None:
            for entry in line:
                try:
                    await send(entry)
                except CommandError as failure:
                    entry.error = failure
                    if not isinstance(failure, Refusal) or failure.status == 429:
                        raise
                advance()

        await each(None, [] if chosen.dry_run else lines, follow)
    done = [entry for entry in entries if entry.reply or chosen.dry_run]
    if chosen.as_json:
        emit({"dryRun": chosen.dry_run, "runs": [_as_json(entry) for entry in entries]})
    elif entries:
        now = Clock().now()
        rows = [
            (entry.job, entry.run["id"], when(entry.run["scheduledTime"], now), entry.reply[key] if entry.reply else "")
            for entry in done
        ]
        table(("Job", "Run", "Scheduled", heading), rows)
        total = counted(len(entries), "run")
        say(
            f"Dry run: would {verb} {total}." if chosen.dry_run else f"Asked to {verb} {len(done):,} of {total}.",
            "bold",
        )
    else:
        say(f"There is no run to {verb}.")
    fail_on((f"{entry.job} {entry.run['id']}", entry.error) for entry in entries)


def _as_json(entry: Entry) -> Json:
    return {
        "job": entry.job,
        "id": entry.run["id"],
        "scheduledTime": entry.run["scheduledTime"],
        "result": entry.reply,
        "error": entry.error and str(entry.error),
    }
