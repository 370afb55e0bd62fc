"""Goes through a run's actions as far as it can without a call.

What calls nothing is done here, as part of one write of the run's row. So a change of a variable and the end of its
action are stored together or not at all. A walk can stop between any two actions, or between two slices of an
action's items, and the next goes on from there.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from time import thread_time
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from scheduling.actions.attempts import Outcome, Result, Unfinished
from scheduling.actions.base import MOST_ITEMS, Action, Computed
from scheduling.admission.needs import MOST_READ
from scheduling.document.expression_context import context_of, iterations_of, too_many_outputs, work_out
from scheduling.document.outline import Place
from scheduling.expressions.context import MAX_RESULT
from scheduling.model.errors import InvalidInput
from scheduling.runs import history
from scheduling.runs.calls import call_of, finished, indexes_in
from scheduling.runs.run import Loop, Parts, Run, RunStatus, Step, StepStatus
from scheduling.runs.values import LARGEST_IN_ROW, TOO_LARGE, Desk, Missing, count_of, size_of
from scheduling.schedules.options import History

if TYPE_CHECKING:  # A type's module is loaded only by a job that uses it.
    from scheduling.actions.control import Container, ForeachAction, UntilAction
    from scheduling.actions.variables import Change

# One write does this much: an action or an iteration counts for one, and so do four KiB of a value.
WORK, CLAIM_WORK, LONGEST_SECONDS = 2000, 100, 0.25
CHEAP = 50  # so little that it is done again, if that saves a write
CLAIM_BYTES = 16 * 1024  # the largest value that a claim works out, and about the most that it keeps
MOST_CALLS = 64  # under way in one run. The row must hold a Location for each.
ROOM_FOR_ITERATIONS = 300_000  # in the row, in bytes
TOO_MANY = f"A variable holds at most {MOST_ITEMS:,} items."
MOST_PARTS, PART = 64, 16 * 1024  # a loop's items are stored in parts, so that an item can be read without the rest


class Termination(NamedTuple):
    status: RunStatus
    error: str | None


class _Stop(Exception):
    """The walk can go no further in this write."""


class Walk:
    def __init__(self, run: Run, now: datetime, desk: Desk) -> None:
        self._run, self._now, self._desk, self._definition = run, now, desk, run.definition
        self._outline = run.definition.outline
        self._calls = self._reserved = 0
        self._began: float | None = None
        self._reached = False
        self.work, self.stopped = 0, False
        self.termination: Termination | None = None

    def reach_more_steps(self) -> bool:
        """Whether there are new steps whose attempts can begin."""
        if self.stopped:
            return False
        self._reached, self._calls, self._reserved = False, 0, 0
        for path, step in list(self._run.steps.items()):
            if step.loop:
                self._reserved += len(step.loop.open) * self._weight(path)
            elif step.due and isinstance(self._definition.steps.get(path), Computed):
                del self._run.steps[path]  # In format 1, a Compose had attempts.
            else:
                self._calls += step.due is not None and not step.ends_when_due
        try:
            self._block(self._definition.actions, "")
        except _Stop:
            self.stopped = True
        except Missing:
            at_hand = sum(len(each.data) for each in self._desk.payloads.values() if each)
            if self._desk.work_out and (not self.work or (self.work < CHEAP and at_hand < MAX_RESULT)):
                raise
            self.stopped = True
        return self._reached and not self.termination

    def _block(self, actions: Mapping[str, Action], prefix: str) -> bool:
        """Whether all of them have ended. They come in an order in which they can run."""
        steps, ended = self._run.steps, True
        for name in actions:
            if (path := prefix + name) not in steps:
                self._reach(name, prefix)
            elif steps[path].items_done:
                self._compute(name, prefix)
            if (step := steps.get(path)) and not step.finished and self._outline[name].blocks:
                self._go_into(name, prefix, step)
            ended &= path in steps and steps[path].finished
        return ended

    def _reach(self, name: str, prefix: str) -> None:
        run, wanted = self._run, True
        for earlier, statuses in self._definition.rules(name).run_after.items():
            if (step := run.steps.get(prefix + earlier)) is None or not step.finished:
                return
            wanted &= step.status in statuses
        if not wanted:
            self._skip([name, *self._outline[name].within], name, prefix)
        elif isinstance(self._outline[name].action, Computed):
            self._compute(name, prefix)
        elif self._calls < MOST_CALLS:
            run.steps[prefix + name] = Step(status=StepStatus.WAITING, due=self._now, variables=self._read_by(name))
            self._calls, self._reached = self._calls + 1, True

    def _read_by(self, name: str) -> dict[str, Parts] | None:
        read = self._definition.reads(name).variables
        return {each: parts for each, parts in self._run.variables.items() if each in read} if read else None

    def _skip(self, names: list[str], beside: str, prefix: str) -> None:
        for name in names:
            if self._outline[name].loops == self._outline[beside].loops:
                self._run.steps.setdefault(prefix + name, Step(status=StepStatus.SKIPPED))

    def _spend(self) -> None:
        """Called before each piece of work, while the run is in a state that can be stored."""
        if self._desk.work_out:
            self._began = self._began or thread_time()
            spent = self.work >= WORK or (self.work and thread_time() > self._began + LONGEST_SECONDS)
        else:
            spent = self.work >= CLAIM_WORK or sum(map(len, self._run.values.values())) > CLAIM_BYTES
        if spent:
            raise _Stop
        self._desk.forget_parsed(MOST_READ // 8)

    def _keep(self, value: Any) -> str:
        name = self._desk.keep(self._run, value)
        if (size := size_of((name,))) > MAX_RESULT:
            raise InvalidInput("", TOO_LARGE)
        if size > CLAIM_BYTES and not self._desk.work_out:
            raise _Stop
        self.work += size // LARGEST_IN_ROW
        return name

    def _evaluate(self, name: str, path: str, begun: Step | None = None) -> Outcome:
        run, desk, definition = self._run, self._desk, self._definition
        slices = begun.pages if begun and begun.items_done and begun.items_done.is_all else ()
        try:
            for each in slices:
                desk.stored(run, each)  # None is parsed until all are at hand.
            call = call_of(run, path, begun, self._now, desk, desk.reader())
            if slices:
                call = replace(call, item_values=tuple(map(partial(desk.reader(), run), slices)))
        except InvalidInput as refusal:
            return Outcome(Result.FAILED, error=str(refusal))
        if desk.work_out:
            return desk.work_out(definition, call)
        if definition.options.history is not History.FULL and not definition.steps[name].per_item:
            # Any failure is left to a worker, which has the settings and more room, and can mask an error.
            with suppress(Exception):
                context = context_of(definition, call, {}, CLAIM_BYTES)
                return Outcome(Result.SUCCEEDED, output=work_out(definition, call, context))
        raise _Stop

    def _compute(self, name: str, prefix: str) -> None:
        self._spend()
        run, place, path, now = self._run, self._outline[name], prefix + name, self._now
        action, begun = place.action, run.steps.get(path)
        outcome = Outcome(Result.SUCCEEDED) if action.type == "Until" else self._evaluate(name, path, begun)
        if isinstance(outcome.output, Unfinished):
            self._keep_slice(name, path, outcome.output)
            raise _Stop
        start = begun.start_time if begun else now
        step = Step(status=StepStatus(outcome.result), start_time=start, end_time=now, error=outcome.error)
        step.inputs, step.outputs = outcome.shown
        try:
            if not step.failed:
                self._take(name, step, outcome.output)
        except InvalidInput as refusal:
            step.status, step.error = StepStatus.FAILED, str(refusal)
        run.steps[path], run.start_time = step, run.start_time or now
        self.work += 1
        if place.blocks:
            chosen = place.blocks[step.branch] if not step.failed else {}
            running = {inner for each in chosen for inner in (each, *self._outline[each].within)}
            self._skip([each for each in place.within if each not in running], name, prefix)
        if action.type == "Terminate" and step.failed == (action.inputs.run_status == "Failed"):
            self.termination = Termination(RunStatus(action.inputs.run_status), step.error and f"{name}: {step.error}")
            self._skip(list(self._outline), name, prefix)
            raise _Stop

    def _keep_slice(self, name: str, path: str, unfinished: Unfinished) -> None:
        """Later slices see the time and the variables that the first one saw."""
        run, now = self._run, self._now
        step = run.steps.get(path) or Step(status=StepStatus.RUNNING, start_time=now, variables=self._read_by(name))
        pages = *step.pages, self._desk.keep(run, unfinished.values)
        run.steps[path], run.start_time = replace(step, pages=pages, items_done=unfinished.done), run.start_time or now
        self.work += 1

    def _take(self, name: str, step: Step, value: Any) -> None:
        """Act on what an action has worked out. The variables change last, when nothing can stop the walk."""
        action, is_read = self._outline[name].action, name in self._definition.needed
        if self._outline[name].blocks:
            step.loop = self._loop(value) if self._outline[name].is_loop else None
            step.output = self._keep({"expression": value}) if is_read and action.type == "Switch" else None
            step.status, step.end_time, step.branch = StepStatus.RUNNING, None, cast("Container", action).branch(value)
            return
        step.output = self._keep(value) if is_read and value is not None else None
        if action.type == "InitializeVariable":
            if any(isinstance(first, list) and len(first) > MOST_ITEMS for first in value["body"].values()):
                raise InvalidInput("", TOO_MANY)
            self._run.variables |= {each.lower(): (self._keep(first),) for each, first in value["body"].items()}
        elif action.variables_set:
            self._run.variables[action.inputs.name.lower()] = self._changed(
                cast("Change", action), value["body"]["value"]
            )

    def _changed(self, action: "Change", value: Any) -> Parts:
        run, name = self._run, action.inputs.name.lower()
        if (parts := run.variables.get(name)) is None:
            raise InvalidInput("inputs.name", "The variable has not been initialized.")
        kind = self._definition.variables[name].type
        value = action.operand(kind, value)
        if action.sign:
            value = action.total(kind, self._desk.parsed(run, parts[0]), value)
        if isinstance(value, list) and len(value) + count_of(parts) * action.appends > MOST_ITEMS:
            raise InvalidInput("", TOO_MANY)
        return self._append(parts, value) if action.appends else (self._keep(value),)

    def _append(self, parts: Parts, more: Any) -> Parts:
        parts = (*parts, self._desk.keep(self._run, more))
        if size_of(parts) > MAX_RESULT:  # before any are joined, or each further item of a loop would join them again
            raise InvalidInput("", TOO_LARGE)
        parts = self._desk.merged(self._run, parts)
        self.work += size_of(parts[-1:]) // LARGEST_IN_ROW
        return parts

    def _loop(self, items: list[Any] | None) -> Loop:
        if not items:
            return Loop()
        whole = self._keep(items)
        per_part = -(-len(items) // min(size_of((whole,)) // PART + 1, MOST_PARTS))
        parts = tuple(self._keep(items[first : first + per_part]) for first in range(0, len(items), per_part))
        return Loop(items=parts, per_part=per_part)

    def _go_into(self, name: str, prefix: str, step: Step) -> None:
        place, path = self._outline[name], prefix + name
        if place.action.type == "Foreach":
            self._foreach(place, cast("ForeachAction", place.action), path)
        elif place.action.type == "Until":
            self._until(name, cast("UntilAction", place.action), path)
        elif self._block(place.blocks[step.branch], prefix):
            self._end(path, *failure_in(self._run, place.blocks[step.branch], prefix))

    def _end(self, path: str, cause: str | None, error: str | None) -> None:
        step, status = self._run.steps[path], StepStatus.FAILED if cause or error else StepStatus.SUCCEEDED
        self._run.steps[path] = replace(step, status=status, end_time=self._now, cause=cause, error=error)

    def _state(self, path: str, **changes: Any) -> Loop:
        step = self._run.steps[path]
        assert step.loop
        loop = replace(step.loop, **changes) if changes else step.loop
        if changes:
            self._run.steps[path] = replace(step, loop=loop)
        return loop

    def _weight(self, path: str) -> int:
        """About what one iteration of this loop takes in the row."""
        return len(self._outline[self._definition.name_at(path)].within) * (300 + 2 * len(path.encode()))

    def _foreach(self, place: Place, action: "ForeachAction", path: str) -> None:
        is_nested = any(self._outline[outer].action.type == "Foreach" for outer in place.loops)
        at_once, weight = 1 if is_nested else action.at_once, self._weight(path)
        for index in self._state(path).open:
            self._iterate(place, path, index)
        count = count_of((loop := self._state(path)).items)
        while loop.begun < count and len(loop.open) < at_once:
            if loop.open and self._reserved + weight > ROOM_FOR_ITERATIONS:
                return
            self._spend()
            self._state(path, begun=loop.begun + 1, open=(*loop.open, loop.begun))
            self._reserved, self.work = self._reserved + weight, self.work + 1
            self._iterate(place, path, loop.begun)
            loop = self._state(path)
        if not loop.open:
            self._state(path, items=())
            self._end(path, loop.cause, loop.error)

    def _iterate(self, place: Place, path: str, index: int) -> None:
        run, prefix = self._run, f"{path}[{index}]/"
        if not self._block(place.blocks[0], prefix):
            return
        loop = self._state(path)
        cause, error = failure_in(run, place.blocks[0], prefix)
        gathered, dropped = dict(loop.gathered), loop.dropped
        for name in self._definition.gathered.get(self._definition.name_at(path), ()):
            if name in dropped:
                continue
            if parts := self._gather(gathered.pop(name, ()), name, index, prefix):
                gathered[name] = parts
            else:
                cause, error, dropped = None, too_many_outputs(name), (*dropped, name)
        self._fold(place, prefix)
        self._reserved -= self._weight(path)
        if loop.cause or loop.error:
            cause, error = loop.cause, loop.error
        still_open = tuple(each for each in loop.open if each != index)
        self._state(path, open=still_open, gathered=gathered, dropped=dropped, cause=cause, error=error)

    def _gather(self, parts: Parts, name: str, index: int, prefix: str) -> Parts:
        """With this iteration's outputs. If they do not fit, none at all: a part must not pass for the whole."""
        with suppress(InvalidInput):
            if not (seen := finished(self._run, name, indexes_in(prefix), self._desk.parsed)).dropped:
                return self._append(parts, [[index, entry] for entry in iterations_of(seen)])
        return ()

    def _fold(self, loop: Place, prefix: str) -> None:
        for name in loop.within:
            if (path := prefix + name) in self._run.steps:
                state = history.fold(self._run, path, name).loop
                if state and self._outline[name].action.type == "Until":
                    self._fold(self._outline[name], f"{path}[{state.begun - 1}]/")

    def _until(self, name: str, action: "UntilAction", path: str) -> None:
        run, place = self._run, self._outline[name]
        deadline = (run.steps[path].start_time or self._now) + action.longest
        begun = self._state(path).begun or self._state(path, begun=1).begun
        while self._block(place.blocks[0], prefix := f"{path}[{begun - 1}]/"):
            self._spend()
            outcome = self._evaluate(name, prefix + name)
            self.work += 1
            at_limit = begun >= action.rounds or self._now >= deadline
            if outcome.result is Result.FAILED:
                return self._end(path, None, outcome.error)
            if at_limit and not outcome.output and action.operation_options:
                return self._end(path, None, "The loop reached its limit before its condition was true.")
            if at_limit or outcome.output:
                return self._end(path, *failure_in(run, place.blocks[0], prefix))
            self._fold(place, prefix)
            begun = self._state(path, begun=begun + 1).begun
        return None


def failure_in(run: Run, actions: Mapping[str, Action], prefix: str) -> tuple[str | None, str | None]:
    """The path and the error of a failure that a branch ends in, looking back through skipped actions."""
    last: dict[str, str | None] = {}
    for name, action in actions.items():
        if (step := run.steps[prefix + name]).status is StepStatus.SKIPPED:
            last[name] = next(filter(None, map(last.get, action.run_after)), None)
        else:
            last[name] = prefix + name if step.failed else None
    if any(last.values()):
        awaited = {earlier for action in actions.values() for earlier in action.run_after}
        for name, path in last.items():
            if path and name not in awaited:
                return run.steps[path].cause or path, run.steps[path].error
    return None, None
