"""Sees every write and every call to a target, and notes each broken guarantee as it happens."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from scheduling.engine.kinds import JobRow, RunRow
from scheduling.runs.run import MARGIN, Origin, RunStatus, StepStatus
from tests.simulation import outputs


@dataclass
class Period:
    """A time in which a job's trigger and state stood still, as storage saw it."""

    document: dict
    paused: bool
    asked: datetime  # when the request that began it was made
    landed: datetime
    until: datetime | None = None  # when a pause ends by itself


@dataclass
class Life:
    """One incarnation of a job."""

    id: str
    incarnation: str
    periods: list = field(default_factory=list)
    deleted: datetime | None = None
    claimed: dict = field(default_factory=dict)  # run id -> (the run as claimed, its definition)
    made: dict = field(default_factory=dict)  # run id -> (the document, when the work that made the run began)
    runs: dict = field(default_factory=dict)  # run id -> the run as last stored
    job: object = None


def _repeated_work(life, run):
    """The id of the entry whose occurrence a resubmission tries again, if it does."""
    work = run.key_seed or (run.resubmission_of if run.origin is Origin.BACKFILL else None)
    if (entry := life.claimed.get(work, [None])[0]) and entry.origin in (Origin.SCHEDULE, Origin.BACKFILL):
        return _repeated_work(life, entry) or work
    return None


class Watcher:
    def __init__(self, cloud):
        self.cloud, self.violations = cloud, []
        self.lives = {}  # by incarnation
        self.rows = {}  # (table, key) -> Stored
        self.calls = defaultdict(list)  # (run id, step) -> [(call, definition's version, time)]
        self._keys, self._documents = {}, {}
        cloud.watcher = self

    def expect(self, holds, guarantee, *details):
        if not holds:
            self.violations.append(f"{guarantee} at {self.cloud.clock.now():%F %T.%f}: {details}")

    def written(self, table, key, record, writer):
        if table.name not in ("jobs", "runs") or key.partition == "-":
            return
        before = self.rows.pop((table.name, key), None)
        if record is None:
            return
        stored = (JobRow if table.name == "jobs" else RunRow).format.decode(record.blobs["state"])
        self.rows[table.name, key] = stored
        if table.name == "jobs" and stored.value:
            self._job_written(stored.value, record.blobs.get("definition"), writer)
        elif stored.value:
            self._run_written(key, stored.value)
        if stored.due and (before is None or stored.token != before.token):
            self._expect_reminder(key, stored)

    def removed(self, message):
        for (_, key), stored in self.rows.items():
            if stored.token and stored.token.encode() in message.body:
                self._expect_reminder(key, stored)

    def has_reminder(self, key, stored):
        """Its own, a spare for that, or one that is ahead of it and so will take that place."""
        messages, token = self.cloud.queue.messages.values(), stored.token.encode()
        if any(token in message.body for message in messages):
            return True
        bodies = [json.loads(message.body) for message in messages]
        others = [other for body in bodies for other in body.get("spares", [body]) if other["key"] == list(key)]
        return any(other["generation"] - ("spare_for" in other) == stored.generation + 1 for other in others)

    def called(self, definition, call, now):
        path = "".join(f"{loop}[{index}]/" for loop, index in call.indexes.items()) + call.step
        earlier = self.calls[call.run_id, path]
        life = next((life for life in self.lives.values() if call.run_id in life.claimed), None)
        self.expect(life, "3 Nothing forks: a call that no claim stands behind", call)
        if life is None:
            return
        run, document = life.claimed[call.run_id]
        self.expect(
            now >= run.run_time >= call.scheduled_time or run.origin is not Origin.SCHEDULE, "5 Never early", call
        )
        self.expect(definition.description == document.get("description"), "4 A run keeps its definition", call)
        self.expect(all(other.attempt != call.attempt for other, _ in earlier), "4 One attempt, one call", call)
        if call.attempt == 1:
            deadline = call.evaluation_time + definition.rules(call.step).timeout + MARGIN
            self.expect(now < deadline, "4 No call once the attempt is another worker's", call)
        if earlier and call.step != "Wait":
            first = earlier[0][0]
            same = (first.idempotency_key, first.evaluation_time) == (call.idempotency_key, call.evaluation_time)
            self.expect(same, "4 A repeat is the same request", first, call)
        owner = (life.incarnation, run.key_seed or run.id, path)
        self.expect(self._keys.setdefault(call.idempotency_key, owner) == owner, "6 Keys are not shared", call)
        if (stored := life.runs.get(call.run_id)) and (step := stored.steps.get(path)) and step.finished:
            self.expect(call.attempt <= step.attempt_count, "4 A finished action is not repeated", call)
        if life.deleted:
            # Only an attempt that was already on its way may still arrive.
            late = now - life.deleted - timedelta(seconds=self.cloud.skew * 3)
            self.expect(
                late <= definition.rules(call.step).timeout + timedelta(seconds=5), "6 A delete stops runs", call
            )
        earlier.append((call, now))

    def _expect_reminder(self, key, stored):
        if (life := self.lives.get(key.row.partition(".")[0])) and life.deleted:
            return  # The purge sees to a deleted job's runs.
        self.expect(
            stored.token and self.has_reminder(key, stored), "1 No job stalls: a row has no reminder", key, stored
        )

    def _job_written(self, job, source, writer):
        life = self.lives.setdefault(job.incarnation, Life(job.id, job.incarnation))
        before, life.job, now = life.job, job, self.cloud.clock.now()
        if before and job.requests != before.requests:
            early = [claim for claim in before.work.claims if self._until(claim.time) > timedelta()]
            self.expect(not early, "6 An edit waits for the runs that were claimed early", early)
        if job.deleted:
            life.deleted = life.deleted or now
            return
        self.expect(not life.deleted, "6 A deleted job stays deleted", job)
        if source not in self._documents:
            self._documents[source] = {key: value for key, value in json.loads(source).items() if key != "v"}
        document, paused = self._documents[source], job.paused is not None
        last, until = life.periods[-1] if life.periods else None, job.paused_until
        if not last or (last.document, last.paused, last.until) != (document, paused, until):
            life.periods.append(Period(document, paused, writer.began, now, until))
        expired = [each.job for each in self.lives.values() if each.id == job.id][-2:-1]
        if before is None and not (expired and expired[0].remains):
            self.expect(
                not (job.tally.totals or job.work.claims or job.position.started or job.tally.last_run),
                "6 Nothing is inherited",
                job,
            )
        for run in (*job.work.waiting, *(claim.run for claim in job.work.claims)):
            if run.id not in life.made:
                life.made[run.id] = document, writer.began
                self._expect_no_rival(life, run)
        if before:
            outputs.expect_none_once_counted(self, life, before, job)
        open_before = {claim.run.id for claim in before.work.claims} if before else set()
        for claim in job.work.claims:
            if claim.run.id in open_before:
                continue
            if not claim.begins and claim.run.id in life.runs:
                continue  # A rival request for the same run has just written its row. This claim makes no call.
            self.expect(claim.run.id not in life.claimed, "3 Nothing forks: a run is claimed twice", claim)
            life.claimed[claim.run.id] = claim.run, document
            if self._until(claim.time) > timedelta():
                is_short = self._until(claim.time) <= timedelta(seconds=2)
                self.expect(is_short and not claim.run.finished, "5 Only a start is claimed early, by 2 s", claim)
            if not claim.run.finished:
                self.expect(not (paused and claim.run.origin is Origin.SCHEDULE), "6 A pause wins", claim)
                self._expect_room(life, document, claim)
        for run_id in open_before - {claim.run.id for claim in job.work.claims}:
            self.expect(run_id in life.runs, "2 Nothing is lost: a claim closed before its run had a row", run_id)

    def _expect_no_rival(self, life, run):
        """Of a new run: no resubmission of another entry is doing its occurrence, or has made that good."""
        if not (work := _repeated_work(life, run)) or run.finished:
            return
        waiting = {each.id: each for each in life.job.work.waiting}
        for other in ({id: each for id, (each, _) in life.claimed.items()} | waiting | life.runs).values():
            if other.scheduled_time == run.scheduled_time and _repeated_work(life, other) not in (None, work):
                # A backfill that fails after a success may be resubmitted.
                settles = other.status is RunStatus.SUCCEEDED and life.claimed[work][0].origin is Origin.SCHEDULE
                self.expect(other.finished and not settles, "3 Two entries do not repeat one occurrence", run, other)

    def _until(self, time):
        """On any worker's clock, unless a test has set that far ahead."""
        wait = time - self.cloud.clock.now() - timedelta(seconds=2 * self.cloud.skew + 0.001)
        return wait if wait < timedelta(days=1) else timedelta()

    def _expect_room(self, life, document, claim):
        trigger = document["trigger"]
        limit = trigger.get("runtimeConfiguration", {}).get("concurrency", {}).get("runs")
        if limit := limit or (1 if trigger["type"] == "SlidingWindow" else None):
            running = [id for id, (run, _) in life.claimed.items() if not life.runs.get(id, run).finished]
            # One that was asked for just before the limit came may get its row late. It then waits for a slot.
            running = [id for id in running if id not in life.runs or life.runs[id].status is not RunStatus.WAITING]
            self.expect(len(running) <= limit, "The concurrency limit holds", claim, running)

    def _run_written(self, key, run):
        life = self.lives[key.row.partition(".")[0]]
        before, life.runs[run.id] = life.runs.get(run.id), run
        if run.id not in life.claimed:
            self.expect(run.origin in (Origin.MANUAL, Origin.RESUBMIT), "3 Nothing forks: a run with no claim", run)
            source = self.cloud.runs.get(key).blobs.get("definition", b"{}")
            life.claimed[run.id] = run, json.loads(source)
            self._expect_no_rival(life, run)
        if before is None or life.deleted:
            return
        self.expect(not before.finished or run.status is before.status, "4 A run's end is final", before, run)
        for name, was in before.steps.items():
            step = run.steps.get(name)
            if step is None and "]/" in name:
                continue  # Its iteration has ended.
            self.expect(
                step and (not was.finished or step.status is was.status), "4 An action's end is final", was, step
            )
            if step and step.attempt_count > was.attempt_count:
                reported = was.status is StepStatus.RUNNING and step.losses == was.losses
                on_time = self.cloud.clock.now() + timedelta(seconds=self.cloud.skew + 0.001) >= was.due
                self.expect(reported or on_time, "4 No repeat before its time", was, step)

    def expect_totals(self, life):
        counted = Counter()
        for run in life.runs.values():
            counted[run.status.value] += run.count or 1
        self.expect(dict(counted) == life.job.tally.totals, "The counters are exact", counted, life.job.tally.totals)
        self.expect(not counted.keys() & {RunStatus.WAITING, RunStatus.RUNNING}, "1 No run stalls", life.id, counted)
