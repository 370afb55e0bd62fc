"""One attempt: gathering what its request depends on, and having it performed."""

import json
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from scheduling.actions.attempts import TRIGGER, Call, Result, Turn
from scheduling.actions.payloads import pack
from scheduling.admission.permits import Permit, Share
from scheduling.engine.kinds import RunRow
from scheduling.engine.waking.wakeups import OUTAGE_SECONDS
from scheduling.performer import Performer
from scheduling.runs import calls
from scheduling.runs.calls import call_of
from scheduling.runs.progress import Ending, wait_for_room
from scheduling.runs.run import Run
from scheduling.runs.values import LARGEST_IN_ROW, Missing


async def perform(
    performer: Performer, share: Share, row: RunRow, run: Run, name: str, turn: Turn | None = None
) -> Ending | None:
    """Make the attempt, and store its output. None if it has gone back to the queue, or comes too late."""
    permit, mark = Permit(share), run.steps[name].mark
    try:
        ending = await _try(performer, permit, row, run, name, turn)
        # It waits with no request and no payload in hand, and so evaluates its inputs a second time.
        if permit.lacks and await permit.wait():
            ending = await _try(performer, permit, row, run, name, turn)
    finally:
        permit.release()
    if permit.lacks and mark:
        # One write puts off all that have been refused by then, and the others find nothing left to write.
        row.refused[name, mark] = permit.lacks
        try:
            await row.move(partial(wait_for_room, row.refused), OUTAGE_SECONDS)
        finally:
            del row.refused[name, mark]
    return ending


async def _try(
    performer: Performer, permit: Permit, row: RunRow, run: Run, name: str, turn: Turn | None
) -> Ending | None:
    world, deadline = row.world, run.steps[name].due
    reads = run.definition.reads(run.definition.name_at(name))
    await permit.load(sum(map(len, reads)) if run.has_payloads else 0, run.largest_payload)
    call = await world.patiently(lambda: _gather(row, run, name, world.clock.now()), OUTAGE_SECONDS)
    permit.loaded()
    start = world.clock.now() + row.early_by
    if deadline is None or start >= deadline:
        return None  # Stalled so long that the attempt is another worker's by now.
    if row.children and (action := run.definition.steps.get(call.step)) and action.type == "Job":
        call = replace(call, run_job=partial(row.children, run, name))
    outcome = await performer.perform(run.definition, replace(call, turn=turn) if turn else call, permit)
    await row.wait_until_valid()  # It may have failed while it was getting ready.
    end = world.clock.now()
    permit.note_answer(answered=outcome.result is not Result.TIMED_OUT)
    if outcome.output is None or (name == TRIGGER and outcome.result is not Result.SUCCEEDED):
        return None if permit.lacks else Ending(replace(outcome, output=None, kept=None), start, end)
    if name != call.step and len(text := json.dumps(outcome.output, ensure_ascii=False)) <= LARGEST_IN_ROW:
        return Ending(replace(outcome, output=None), start, end, small_output=text)
    # Nothing parsed is kept across an await.
    outputs = {world.mark(): pack(each) for each in (outcome.output, outcome.kept) if each is not None}
    outcome = replace(outcome, output=None, kept=None)
    for output, data in outputs.items():
        await world.patiently(partial(row.save_payload, output, data), OUTAGE_SECONDS)
    output, kept, *_ = *outputs, None
    # A write that took this long may have been sent twice.
    in_doubt = world.clock.now() >= end + timedelta(seconds=1)
    return Ending(outcome, start, end, output, kept, in_doubt, max(map(len, outputs.values())))


async def _gather(row: RunRow, run: Run, name: str, now: datetime) -> Call:
    """Its payloads are the attempt's own, since a write of the row may clear the desk while they are being read."""
    desk = row.desk.borrowed()
    while True:
        try:
            return call_of(run, name, run.steps[name], now, desk, desk.stored)
        except Missing as missing:
            desk.payloads[missing.name] = payload = await row.load_payload(missing.name)
            row.desk.offer(run, missing.name, payload)
        finally:
            desk.forget_parsed()


def key_of(row: RunRow, run: Run, name: str) -> str:
    return calls.key_of(row.key.partition, run, name)
