"""python -m tests.simulation.safeguards: take each safeguard out of a copy of the code, and see it missed."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]

# name: (the code, wherever it stands; what is left without the safeguard)
SAFEGUARDS = {
    "A spent reminder is replaced": (" or self.token == spent", ""),
    "An earlier due gets a new reminder": (" or due < self.due", ""),
    "A reminder waits for its write": ("ahead = reminder.generation == self.generation + 1", "ahead = False"),
    "A stale reminder dies": (
        "reminder.token == self.token",
        "reminder.generation <= self.generation",
    ),
    "A reminder fences before it gives up": ("await row.fence(reminder)", "return False"),
    "A fenced reminder is not used": ("sent.reminder.generation == generation", "True"),
    "A long wait hops": ("self.put_back(due)", "pass"),
    "Writes are conditional": (
        "self.table.update(self.key, self.etag,",
        "self.table.update(self.key, (await self.table.get(self.key) or self).etag,",
    ),
    "The last seconds are slept": (
        "in _moves(job, now) if time <= now)",
        "in _moves(job, now) if time <= now + HICCUP)",
    ),
    "A claim has a deadline": ("times = [claim.deadline for claim in job.work.claims]", "times = []"),
    "Only the writer that began an attempt makes its call": (
        "if step.mark == mark and not step.finished]",
        "if step.mark and not step.finished]",
    ),
    "A takeover goes by the run's row": ("run = stored or self.seed", "run = self.seed or stored"),
    "A finished action ignores a late outcome": (
        "(step.finished or outcome.result is not Result.SUCCEEDED)",
        "False",
    ),
    "A finished run ignores a late outcome": (
        "not run.finished: # The rem",
        "True:  # The rem",
    ),
    "An attempt has until its deadline": (
        "if step.due and step.due <= now:",
        "if step.due and (step.due <= now or step.mark not in (None, mark)):",
    ),
    "A stalled worker makes no call": ("deadline is None or start >= deadline", "False"),
    "A claim pins its definition": (
        "self.current if claim.revision == self.revision else self.retired",
        "self.current",
    ),
    "A second edit stores old claims first": ("raise ClaimsInTheWay(job, older)", "pass"),
    "A repeat keeps its evaluation time": (
        "step.start_time = step.start_time or now",
        "step.start_time = now",
    ),
    "Each run has its own keys": ("run.key_seed or run.id, path)", "str(run.scheduled_time), path)"),
    "A deleted job's runs stop": (
        "if self._job.owner_of(row) is None:  # deleted",
        "if False:",
    ),
    "A purge waits for stragglers": ("STRAGGLERS = timedelta(hours=1)", "STRAGGLERS = timedelta()"),
    "A run's end reaches the job": (
        "now + MARGIN) if run.detached else None",
        "now + MARGIN) if False else None",
    ),
    "An end is counted once": (" and run.id not in job.tally.reported", ""),
    "Missed occurrences are recorded": (
        "add_range(job, job.pending, position.cursor, last, Origin.SCHEDULE, RunStatus.MISSED, why, now, mark)",
        "pass",
    ),
    "An edit records what it drops": ("_drop(new, old.pending, first, last, now, mark)", "pass"),
    "An edit rejoins the windows": ("cursor = replace(cursor, window_start=self.window_end)", "pass"),
    "New data moves the cursor": ("elif was: self.owe(timetable, self.owed)", "elif was: pass"),
    "An edit keeps what it moves into the past": ("union(fresh, overdue, moved)", "union(fresh, overdue)"),
    "An edit brings back nothing that has run": ("self.taken = _among(timetable, self.earlier)", "self.taken = ()"),
    "A daily run does not stand for a working day": (" and meaning.sort.stands_for(sort):", ":"),
    "A span that has run hides no other time": ("spans.pop()[0] if unbroken else", "spans.pop()[0] if spans else"),
    "Occurrences that meet run once": (
        "if instant > last or not self._took_one_at(coming.nominal, instant):",
        "if True:",
    ),
    "A wrong clock brings back no early run": ("_among(timetable, wrong[0].early)", "()"),
    "A wrong clock brings back no earlier run": (
        "without(self.taken, unrun), _among(timetable, self.earlier)[-MOST_TAKEN:], ",
        "",
    ),
    "Only a new start restarts the count": ("if not _same_start(was, now_is):", "if _rules(was) != _rules(now_is):"),
    "A key makes one run": ('return str(first["run"])', "return run_id"),
    "A resubmission follows the chain": ("last, run_id = found, found[1].resubmitted_as", "last, run_id = found, None"),
    "A resubmission sees a rival in the job's row": ("in latest[:unseen]):", "in ()):"),
    "A resubmission that has missed many starts again": ("unseen > len(latest) or ", ""),
    "A resubmission sees older rivals": (
        "min(original.scheduled_time, original.created) - CLOCK_ERROR",
        "original.created",
    ),
    "A pause stops claims": ("if not job.paused and (upcoming", "if (upcoming"),
    "A pause holds waiting runs": ("replace(run, held=held)", "run"),
    "A pause ahead of the cursor is remembered": ("job.position.sit_out(job.timetable, paused, now)", "pass"),
    "A request knows its own lost success": ("if self._mark in requests.marks:", "if False:"),
    "A task's deadline is functionTimeout": ("now + (timeout or HORIZON) + SLACK", "now + SLACK"),
    "With no timeout the deadline keeps moving": (
        "keeper = asyncio.create_task(keep_extending())",
        "keeper = asyncio.Future()",
    ),
    "A task starts only if it is still its worker's": ("step and step.mark == mark and not step.finished):", "step):"),
    "A task begins early in its invocation": ("if not in_time:", "if False:"),
    "A task waits for a thread": (" or not await tasks.threads.reserve()", ""),
    "A missing task is waited for": (
        "step.error != why or now < (step.put_off_since or now) + LONGEST_SEARCH",
        "False",
    ),
    "An attempt that is put off is taken back": (
        "step.attempt_count - 1, since or now",
        "step.attempt_count, since or now",
    ),
    "A replaced build has to prove itself": ("if is_later and is_new and not", "if is_later and not"),
    "A rollback is accepted": ("if streak >= PROBES:", "if False:"),
    "An operator's pause survives": ("holds_pause=not job.paused", "holds_pause=True"),
    "A job comes back with its code": ("if was_stopped else job", "if False else job"),
    "A poisoned reminder comes back": (
        'REMINDER.decode(body) except UnreadableData as error: events.log_error("poison", error) return False',
        "raise UnreadableData\n    except UnreadableData:\n        return False",
    ),
    "A wake-up sends a spare first": ("if first_delivery: self.spare =", "if False: self.spare ="),
    "A bundle has a spare too": ("if first_delivery: # This worker may die too.", "if False:"),
    "A spare leaves its bundle only when it has a message": (
        "self.reminder, self.receipt = reminder, (await self.world.send(reminder)).receipt self._release()",
        "self._release(); self.reminder, self.receipt = reminder, (await self.world.send(reminder)).receipt",
    ),
    "A bundle stays while it has spares": (
        "if self.spares else self._sent.remove()",
        "if False else self._sent.remove()",
    ),
    "A bundle that comes again keeps what it could not send": (
        "await self.send(self._world.clock.now() + RECOVERY)",
        "pass",
    ),
    "The spare of the leases joins no bundle": ('spare.key.partition != "-" and', ""),
    "A dropped tombstone stays away": ("if reminder.of_tombstone:", "if False:"),
    "A row that has gone gets no tombstone": ("if existed and row.etag is None:", "if False:"),
    "A spare takes its reminder's place": ("reminder.spare_for == self.token or", ""),
    "The spare of a reminder that is ahead is ahead too": (
        "ahead = reminder.spare_for == self.token or reminder.generation == self.generation + 2",
        "ahead = reminder.spare_for == self.token",
    ),
    "A run's outputs are deleted": ("if not key.row.startswith(kept)]", "if False]"),
    "An output that lands late is deleted": ("True, True, now + LATE_WRITES", "True, True, None"),
    "Only a run that will not be reported again is forgotten": ("run is None or run.report_by is None", "True"),
    "A report that a pruning has outdated is made anew": ("job.tally.prunings != row.prunings", "False"),
    "A new limit counts the unfinished runs": ("new.work.uncounted = True", "pass"),
    "A target leaves room for others": ("self._used + part.size <= self.size * (100 - leaves) // 100", "True"),
    "Waiting spends no attempt": ("step.attempt_count - 1, since or now", "step.attempt_count, since or now"),
    "Waiting work backs off": ("again = now + pause_after(now - since, self._world.random.random())", "again = now"),
    "A failure is listed before its job hears of it": (
        "await row.world.patiently(partial(index.note_end, row.world, row.key, run, job), patience)",
        "__import__('asyncio').ensure_future(index.note_end(row.world, row.key, run, job)).add_done_callback("
        "lambda task: task.cancelled() or task.exception())",
    ),
    "A failure has one entry": ('short(f"{self.job} {self.run} {self.status}")', "short(str(id(self)))"),
    "A failure calls for its handler": ("await alerts.call_for(world, entry.handler, entry.time)", "pass"),
    "A batch makes one run": ('f"alert {batch.id}"', "None"),
    "A batch is fixed before it is told": (
        "world, batch, turn = store.world, alert.batch,",
        "world, batch, turn = store.world, None,",
    ),
    "A handler is not told of itself": ("handler == job.id or ", ""),
    "Handlers do not call each other for ever": (" or run.alert_depth >= DEEPEST", ""),
    "A skipped occurrence does not run": ("job.skip and skips.skipped_time(job) == upcoming.time", "False"),
    "Turns follow those of other instances": ("replace(gate, last_turn=turns[-1]) if turns else gate", "gate"),
    "A missed turn is not used": ("slack * 0.7, concurrency", "10 * rate.per, concurrency"),
    "An allowance leaves what others hold": ("min(wanted, fair, free)", "min(wanted, fair)"),
    "An allowance covers the calls under way": ("held = max(calls, demand.busy)", "held = calls"),
    "A paused target holds its calls": ("self.is_refused = self._limits.paused", "self.is_refused = False"),
    "A target is read again": ("read <= now < read + FRESH", "True"),
    "A ticket stays while its call joins the line": ("return step.mark == mark or (", "return False and ("),
    "A line stays open for a ticket on its way": ("look.remain or line.until > look.began", "look.remain"),
    "A 429 spends no retry": ('step.refusals and rules.limit and retry.type != "none"', "False"),
    "Each iteration has its own keys": ("key_of(desk.job_id, run, path),", "key_of(desk.job_id, run, name),"),
    "A repeat keeps its variables": ("run.variables if step is None else step.variables or {}", "run.variables"),
    "A change of a variable is part of its write": (
        "dict(self.counts), dict(self.variables), dict(self.values)",
        "dict(self.counts), self.variables, self.values",
    ),
    "A value is stored before its row": ("await self.save_payload(name, payload.data)", "pass"),
    "A value that lands late is deleted": ("True, True, run.clear_by or run.run_time", "True, True, run.clear_by"),
    "Work in memory keeps its run alive": ("elif not walk.stopped and all(", "elif all("),
    "A failed iteration fails its loop": ("if loop.cause or loop.error:", "if False:"),
    "Outputs are gathered in the order of the items": ("[[index, entry] for entry in", "[[0, entry] for entry in"),
    "A queue is used only under a lease": ("wanted if self._last_send and now < self._last_send else 1", "wanted"),
    "A process stops sending when its lease ends": (" and now < self._last_send", ""),
    "An empty queue keeps its lease to the end": ("lease_end < spread.world.clock.now() and ", ""),
    "A lease stays while its queue has messages": ("await queue.count(1) or ", ""),
    "A lease stays while its poison queue has messages": (" or await poison.count(1)", ""),
    "A queue with no function is drained": ("await _drain(spread, number, next_turn)", "pass"),
    "A poison queue with no function is drained": ("await _move_batch(spread, number, poison)", "pass"),
    "A message is sent on before it is removed": (
        "await (spread.queue(1) if number <= spread.functions else spread).send(body, 0)",
        "await source.remove(delivery.receipt); await spread.send(body, 0)",
    ),
    "An edit waits for a claim that was written early": ("if not self.early_by:", "if True:"),
    "A run waits for its instant": ("row.stored = Stored(valid_from=claim.time)", "pass"),
    "Only a start is claimed early": ("early_if=dispatch.only_starts", "early_if=lambda *_: True"),
    "Only a request is prepared early": ("PREPARATION if sends else timedelta()", "PREPARATION"),
    "A Job action outlasts an outage": ("Outcome(Result.ACCEPTED, error=", "Outcome(Result.FAILED, error="),
    "A Job action makes one run": ("job_id, body, key, alert_depth=", "job_id, body, None, alert_depth="),
    "The last page is joined to the others": ("with_earlier(earlier, last)", "last"),
    "Slots are kept": (
        "if slot != run.id)",
        "if False)",
    ),
}

# Too rare for the seeds, or covered by a second safeguard in most of them. A scripted test must notice these.
SCRIPTED = {
    "A bundle has a spare too": "test_bundles.py",
    "A bundle that comes again keeps what it could not send": "test_bundles.py",
    "The spare of the leases joins no bundle": "test_queues.py",
    "A dropped tombstone stays away": "test_interleavings.py",
    "A row that has gone gets no tombstone": "test_interleavings.py",
    "Occurrences that meet run once": "test_moves.py",
    "A wrong clock brings back no early run": "test_moves.py",
    "A wrong clock brings back no earlier run": "test_moves.py",
    "A daily run does not stand for a working day": "test_moves.py",
    "A span that has run hides no other time": "test_moves.py",
    "An operator's pause survives": "test_tasks.py",
    "A value that lands late is deleted": "test_flows.py",
    "A resubmission follows the chain": "test_repeats.py",
    "A resubmission that has missed many starts again": "test_steering.py",
    "A resubmission sees older rivals": "test_steering.py",
    "A request knows its own lost success": "test_repeats.py",
}


def places_of(name, root=ROOT):
    """Each file and match that holds a safeguard's code, however it is indented or wrapped."""
    pattern = re.compile(r"\s+".join(map(re.escape, SAFEGUARDS[name][0].split())))
    files = sorted((root / "scheduling").rglob("*.py"))
    return [(file, match) for file in files for match in pattern.finditer(file.read_text(encoding="utf-8"))]


def first_violation(name, seeds):
    """What the simulation says of the code without this safeguard, or "" if it notices nothing."""
    with tempfile.TemporaryDirectory() as folder:
        for part in ("scheduling", "tests"):
            shutil.copytree(ROOT / part, Path(folder, part), ignore=shutil.ignore_patterns("__pycache__"))
        for part in ("host.json", "pyproject.toml"):
            shutil.copy(ROOT / part, folder)
        [(file, match)] = places_of(name, Path(folder))
        before, after = match.string[: match.start()], match.string[match.end() :]
        file.write_text(before + SAFEGUARDS[name][1] + after, encoding="utf-8")
        if name in SCRIPTED:
            command = [sys.executable, "-m", "pytest", "-x", "-q", f"tests/simulation/{SCRIPTED[name]}"]
            lines = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout.splitlines()
            return next((line.partition("::")[2] for line in lines if line.startswith("FAILED")), "")
        command = [sys.executable, "-m", "tests.simulation", "--seeds", str(seeds)]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert "seeds with a violation" in result.stdout, result.stderr
    return result.stdout.splitlines()[0].partition(" at 20")[0] if result.returncode else ""


if __name__ == "__main__":
    missed = 0
    for safeguard in sys.argv[1:] or SAFEGUARDS:
        violation = first_violation(safeguard, seeds=600)
        missed += not violation
        print(f"{safeguard}: {violation[:100] or 'NOT NOTICED'}", flush=True)
    sys.exit(missed)
