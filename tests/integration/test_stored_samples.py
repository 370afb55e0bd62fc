"""What each version stored opens whole, and its work goes on."""

import base64
import json
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

import pytest
from azure.data.tables import TableClient

from scheduling.actions.attempts import Outcome, Result
from scheduling.backup.archive import Entry, reading
from scheduling.backup.rows import SCHEMAS, kind_of
from scheduling.document.definition import Definition
from scheduling.engine.engine import WAKE_UPS
from scheduling.engine.failures import upgrade
from scheduling.engine.failures.entries import ENTRY
from scheduling.engine.rows import REMINDER
from scheduling.engine.targets.rows import TICKET, TargetRow
from scheduling.migrations import VERSION
from scheduling.model.times import format_time
from scheduling.storage.azure import connect
from scheduling.storage.interface import QUEUE, Key
from scheduling.storage.sqlite import SqliteStorage
from scheduling.storage.tables import FAILURES, GATES, JOBS, PAYLOADS, TABLES, TARGETS
from tests.simulation import world_data
from tests.simulation.operating import listed
from tests.simulation.queues import NamedQueue
from tests.simulation.rig import DAY, HOUR, Rig, at, virtual
from tests.simulation.test_backups import back_up, restore, unwatched
from tests.simulation.test_flows import bodies
from tests.simulation.test_moves import cron, on, ran
from tests.simulation.whole_app import WholeCloud

V1, V2 = (Path(__file__).parents[1] / "samples" / name for name in ("v1", "v2"))
SAMPLES = {folder: json.loads((folder / "storage.json").read_text(encoding="utf-8")) for folder in (V1, V2)}
SAMPLE = SAMPLES[V1]
CHANGES = json.loads((V2 / "changes.json").read_text(encoding="utf-8"))


def entries(sample):
    for schema in TABLES:
        decode = base64.b64decode if schema is PAYLOADS else str.encode
        for row in sample.get(schema.name.removeprefix("Tickless").lower(), ()):
            blobs = {name: decode(text) for name, text in row["blobs"].items()}
            yield Entry(schema.name, Key(*row["key"]), blobs, row["tags"])


def messages(sample):
    queues = {QUEUE: sample["queue"], **sample.get("other queues", {})}
    return [(name, text.encode()) for name, texts in queues.items() for text in texts]


def store(rig, rows):
    for row in rows:
        rig.cloud.tables[SCHEMAS[row.table]].insert(row.key, row.blobs, row.tags)


def leaves(value):
    """Every plain value, wherever a migration has put it."""
    if not isinstance(value, dict | list):
        return Counter([value])
    return sum(map(leaves, value.values() if isinstance(value, dict) else value), Counter())


def format_of(row):
    if kind := kind_of(row):
        return kind.format
    return {TARGETS: TargetRow.format, GATES: TICKET, FAILURES: ENTRY}.get(SCHEMAS[row.table])


@pytest.mark.parametrize("sample", [*SAMPLES.values(), CHANGES], ids=["v1", "v2", "v2 changes"])
def test_no_stored_field_is_lost_on_reading(sample):
    rows = list(entries(sample))
    states = [(format_of(row), row.blobs["state"]) for row in rows if row.table != PAYLOADS.name]
    for shape, data in [*states, *((REMINDER, data) for _, data in messages(sample))]:
        read = leaves(json.loads(shape.encode(shape.decode(data))))
        assert read >= leaves(json.loads(data) | {"v": VERSION})
    for data in filter(None, (row.blobs.get(name) for row in rows for name in ("definition", "retired"))):
        written = {key: value for key, value in json.loads(data).items() if key != "v"}
        assert Definition.decode(data).dump() == Definition.read(written).dump() == written


def test_the_newest_sample_has_every_table_and_every_kind_of_row():
    rows = list(entries(SAMPLES[V2]))
    assert {row.table for row in rows} == set(SCHEMAS)
    assert {kind.kind for kind in map(kind_of, rows) if kind} == set(WAKE_UPS)


async def from_rows(rig):
    store(rig, entries(SAMPLES[V2]))
    for name, data in messages(SAMPLES[V2]):
        NamedQueue(rig.cloud, name).send(data, 0)


async def from_backup(rig):
    with reading(V2 / "backup.zip", SCHEMAS) as reader:
        await restore(rig, reader)


@pytest.mark.parametrize("load", [from_rows, from_backup])
@virtual(cloud_kind=WholeCloud)
async def test_all_the_work_of_version_2_goes_on(rig, load):
    await unwatched(rig).until(HOUR)
    await load(rig)
    await rig.until(2 * HOUR)
    sent = rig.cloud.sent
    assert not {"handler", "held", "windows"} & sent.keys()
    await rig.do("resume", id="handler")
    await rig.cloud.request(lambda engine: engine.targets.set_paused("held", paused=False))
    await rig.until(4 * HOUR)

    def times(*seconds):
        return [format_time(at(each)) for each in seconds]

    [told] = sent.pop("handler")
    assert [each["job"] for each in json.loads(told.body)["runs"]] == ["failed"]
    assert {job: [each.body for each in made] for job, made in sent.items()} == {
        "backfilled": times(-2 * DAY, -DAY),
        "child": ["from the parent"],
        "claimed": ["before the edit"],
        "early": times(HOUR),
        "foreach": ["2", "3", "[1,2,3]"],
        "gated": ["1", "2"],
        "held": ["held"],
        "limited": ["0", "1"],
        "missed": times(HOUR),
        "parent": ["Succeeded"],
        "refused": ["again"],
        "retrying": ["again"],
        "skipping": times(3 * HOUR),
        "until": ["2", "3"],
        "waiting": ['[7,{"id":7},"order"]'],
        "weekly": times(2.5 * HOUR),
        "windows": times(HOUR, 2 * HOUR),
    }
    assert rig.cloud.task_runs == [at(2 * HOUR)]
    assert {each.headers["X-Api-Key"] for each in sent["gated"]} == {"sample"}
    assert (
        sent["retrying"][0].headers["Idempotency-Key"] == "5cc8d20f-17ab-4ff1-8791-7daedffbedef"
    )  # as it was sent with the first attempt
    assert await rig.statuses("gated") == ["Succeeded"] * 3
    assert sorted(await ended_badly(rig)) == [
        ("dismissed", "Failed", "Dismissed"),
        ("failed", "Failed", None),
        ("missed", "Missed", None),
        ("resubmitted", "Failed", "MadeGood"),
        ("skipping", "Skipped", "Dismissed"),
    ]


@virtual
async def test_an_edit_a_bundle_and_a_slice_of_version_2_go_on(rig):
    await unwatched(rig).until(on(8, 10))
    store(rig, entries(CHANGES))
    for _, data in messages(CHANGES):
        rig.cloud.queue.send(data, 0)
    await rig.until(on(8, 11))
    assert sorted(call.job_id for call, _, _ in rig.calls) == ["job0", "job1", "job2", "sliced"]
    assert [0, 2, 4, 6] in bodies(rig)
    rig.calls.clear()
    await rig.save(cron("0 9,13 * * *"), id="edited")
    await rig.until(on(11, 10))
    assert ran(rig) == ["01-08 13:00", "01-09 13:00", "01-10 13:00", "01-11 09:00"]


@virtual
async def test_jobs_and_runs_go_on_from_their_stored_rows_and_messages(rig):
    calls = defaultdict(list)

    async def target(definition, call, now):
        calls[call.job_id].append((call, definition))
        return Outcome(Result.SUCCEEDED)

    rig.cloud.watcher, rig.cloud.target = None, target
    await rig.until(HOUR)
    store(rig, entries(SAMPLE))
    for text in SAMPLE["queue"]:
        rig.cloud.queue.send(text.encode(), 0)
    await rig.until(2 * HOUR)
    assert "windows" not in calls
    await rig.do("resume", id="windows")
    await rig.until(3 * DAY)

    assert {job: [(call.scheduled_time, call.attempt) for call, _ in made] for job, made in calls.items()} == {
        "backfilled": [(at(-3 * DAY), 2), (at(-2 * DAY), 1), (at(-DAY), 1)],
        "claimed": [(at(3595), 2)],
        "cron": [(at(12 * HOUR), 1)],
        "limited": [(at(3580), 2), (at(3590), 1)],
        "polling": [(at(3590), 5)],
        "retrying": [(at(0), 2)],
        "waiting": [((await rig.runs("waiting"))[0].scheduled_time, 1)],
        "weekly": [(at(DAY + 7.5 * HOUR), 1)],
        "windows": [(at(HOUR), 1), (at(2 * HOUR), 1)],
    }
    [(resumed, _)], [(_, pinned)], [(repeat, _)] = calls["waiting"], calls["claimed"], calls["retrying"]
    assert (resumed.finished["A"].output["body"], resumed.trigger_output) == ({"id": 7}, {"body": "order"})
    assert pinned.description == "before the edit"
    assert (
        repeat.idempotency_key == "b8ce2409-02ed-4631-88ed-d499eabe838a"
    )  # as version 1 sent it with the first attempt
    assert await rig.statuses("completed") == ["Succeeded"]
    assert not [key for table in (rig.cloud.jobs, rig.cloud.runs) for key in table.rows if key.partition == "deleted"]


async def store_failures(rig):
    failures = json.loads((V1 / "failures.json").read_text(encoding="utf-8"))
    await unwatched(rig).until(HOUR)
    store(rig, entries(failures))
    store(rig, (row for row in entries(SAMPLE) if row.key.partition == "retrying" and row.table != PAYLOADS.name))


async def ended_badly(rig):
    assert await rig.cloud.request(lambda engine: upgrade.is_done(engine.world))
    return [(each.job, each.run.status, each.resolution) for each in await listed(rig.cloud) if each.run.finished]


STORED_FAILURES = [
    ("backfilled", "Missed", "MadeGood"),
    ("failed", "Failed", None),
    ("missed", "Missed", None),
    ("resubmitted", "Failed", "MadeGood"),
    ("skipped", "Skipped", None),
    ("skipped", "Skipped", None),
]


@virtual(on_failure="condition")
async def test_stored_failures_and_retries_are_listed_and_nobody_is_told(rig):
    await store_failures(rig)
    assert sorted(await ended_badly(rig)) == STORED_FAILURES
    assert [each.job for each in await listed(rig.cloud, status="Retrying")] == ["retrying"]
    assert not rig.cloud.queue.messages

    await rig.do("resubmit", (await rig.runs("missed"))[0].id, id="missed")
    await rig.until(2 * HOUR)
    assert rig.scheduled == [600, 1200, 1800]
    assert ("missed", "Missed", "MadeGood") in await ended_badly(rig)


@virtual
async def test_stored_failures_are_listed_after_a_move_to_a_store_whose_list_was_complete(old):
    await store_failures(old)
    new = unwatched(Rig())
    assert await ended_badly(new) == []
    await restore(new, await back_up(old.cloud, history=True))
    await new.until(HOUR + 30)
    assert sorted(await ended_badly(new)) == STORED_FAILURES


@virtual
async def test_a_restore_does_not_pass_off_the_stored_failures_as_listed(rig):
    await store_failures(rig)
    other = Rig()
    assert await ended_badly(other) == []
    await restore(rig, await back_up(other.cloud))
    assert sorted(await ended_badly(rig)) == STORED_FAILURES


@pytest.mark.parametrize(
    ("rule", "last", "cursor", "runs"),
    [
        ("<+05>-5", "2026-12-15", "2027-01-15", ["01-15 04:00", "02-15 04:00"]),
        ("<+07>-7", "2026-12-15", "2027-01-15", ["01-15 02:00", "02-15 02:00"]),
        ("<+05>-5", "2027-01-15", "2027-02-15", ["02-15 04:00"]),
    ],
)
@virtual
async def test_a_cursor_that_was_an_instant_keeps_its_occurrence_under_new_zone_data(rig, rule, last, cursor, runs):
    [row] = [row for row in SAMPLE["jobs"] if row["key"][0] == "cron"]
    state, definition = (json.loads(row["blobs"][name]) for name in ("state", "definition"))
    state["value"] |= {"cursor": {"time": f"{cursor}T03:00:00Z"}, "last_scheduled": f"{last}T03:00:00Z"}
    state["due"] = f"{cursor}T03:00:00Z"
    definition["trigger"] = {"type": "Cron", "expression": "0 9 15 * *", "timeZone": world_data.ZONE}
    stored = {"state": json.dumps(state).encode(), "definition": json.dumps(definition).encode()}
    rig.cloud.watcher, rig.watcher.called = None, lambda *_: None
    rig.cloud.jobs.insert(Key(*row["key"]), stored, row["tags"])
    with world_data.installed() as installed:
        installed.upgrade(rig.cloud, world_data.Data(rule))
        rig.cloud.queue.send(next(text for text in SAMPLE["queue"] if state["token"] in text).encode(), 0)
        await rig.until(50 * DAY)
    assert [f"{time:%m-%d %H:%M}" for *_, time in rig.calls] == runs


@pytest.mark.parametrize(("folder", "count"), [(V1, 1), (V2, len(TABLES) + 1)], ids=["v1", "v2"])
async def test_a_local_store_opens(tmp_path, folder, count):
    with closing(sqlite3.connect(tmp_path / "tickless.db")) as database:
        database.executescript((folder / "sqlite.sql").read_text(encoding="utf-8"))
    storage, sample = SqliteStorage(tmp_path), SAMPLES[folder]
    try:
        found = [(row, await storage.table(SCHEMAS[row.table]).get(row.key)) for row in entries(sample)]
        assert [record.blobs == row.blobs for row, record in found if record] == [True] * count
        assert [base64.b64decode(text).decode() for text in await storage.queue.peek()] == sample["queue"][:1]
    finally:
        await storage.close()


async def test_an_entity_in_table_storage_opens(connection_string):
    [weekly] = [row for row in entries(SAMPLE) if row.key == ("weekly", "job")]
    pieces = {
        "state": b"s",
        "definition": b"a" * 65_536,
        "definition_1": b"b",
        "retired": b"",
        "chunks": "definition=2",
    }
    with TableClient.from_connection_string(connection_string, "TicklessJobs") as table:
        table.create_table()
        table.create_entity({"PartitionKey": "weekly", "RowKey": "job", **weekly.tags, **pieces})
    storage = connect({"AzureWebJobsStorage": connection_string})
    try:
        record = await storage.table(JOBS).get(Key("weekly", "job"))
        assert record.blobs == {"state": b"s", "definition": b"a" * 65_536 + b"b"}
    finally:
        await storage.close()
