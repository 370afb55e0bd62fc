"""Makes one attempt of one step, and reports how it went."""

import asyncio
import logging
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any

from scheduling.actions.attempts import TRIGGER, Call, Outcome, Result, Turn, Unfinished
from scheduling.actions.base import Computed
from scheduling.actions.payloads import Payload, derived, joined, make_room, unpacked
from scheduling.admission.needs import MOST_READ, Need, parsed_size
from scheduling.admission.permits import Permit
from scheduling.clock import Clock
from scheduling.document.compiled_inputs import NO_CONTEXT, CompiledInputs
from scheduling.document.definition import Definition
from scheduling.document.expression_context import context_of, work_out
from scheduling.expressions import Context
from scheduling.model.errors import InvalidInput
from scheduling.model.readers import compact, read_at
from scheduling.outbound.bases import Base
from scheduling.outbound.exchange import Failure, Request, Response
from scheduling.outbound.responses import FOLLOWED, retry_after
from scheduling.outbound.sender import Sender
from scheduling.runs.values import READS_TOO_MUCH
from scheduling.schedules.options import History
from scheduling.secrets.credentials import MASK, in_url, names_credential
from scheduling.secrets.redaction import LOOK_AHEAD, redact, without_echoes
from scheduling.secrets.search import Holds, in_data, in_inputs
from scheduling.settings import read_secrets
from scheduling.tasks import outcomes
from scheduling.tasks.registry import Tasks
from scheduling.tasks.run import Run

LONGEST_ERROR = 500
LONGEST_EXCERPT = 1000
LONGEST_PATH = 200
LONGEST_CREDENTIAL = 8192
MOST_SECRETS = 1000  # that a path is searched for. With more it is hidden whole, or each call of a loop would be slow.
_OF_A_WINDOW = ("windowStartTime", "windowEndTime", "sequenceNumber")

logger = logging.getLogger("tickless.actions")


class Performer:
    def __init__(self, environ: Mapping[str, str], clock: Clock, tasks: Tasks | None = None) -> None:
        self.environ, self.clock, self.sender = environ, clock, Sender(environ, clock)
        self.settings, self.tasks = read_secrets(environ), tasks or Tasks()

    async def perform(self, definition: Definition, call: Call, permit: Permit | None = None) -> Outcome:
        """Never raises, and only a task outlasts the step's timeout. It means nothing if the permit `lacks` room."""
        try:
            runtime = _Runtime(self, definition, call, permit)
            return runtime.for_history(await runtime.attempt())
        except Exception as error:
            return _own_fault(error, call)

    def work_out(self, definition: Definition, call: Call) -> Outcome:
        """An action that calls nothing. Never raises."""
        try:
            runtime = _Runtime(self, definition, call, None)
            return runtime.for_history(runtime.work_out())
        except Exception as error:
            return _own_fault(error, call)

    async def close(self) -> None:
        await self.sender.close()


def _own_fault(error: Exception, call: Call) -> Outcome:
    # Where it happened, but not its text, which may hold a secret.
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s in job %s, action %r:\n%s", type(error).__name__, call.job_id, call.step, frames)
    return Outcome(Result.FAILED, error=f"Tickless failed with {type(error).__name__}. The app's log says where.")


def _secrets_in(value: Any, name: str = "") -> list[Any]:
    return [each.value for each in in_data(value, source=False, name=name) if each.is_secret]


class _Runtime:
    """One attempt, and what it has sent so far."""

    def __init__(self, performer: Performer, definition: Definition, call: Call, permit: Permit | None) -> None:
        self._performer, self._definition, self.call, self._permit = performer, definition, call, permit
        self._is_needed = call.step == TRIGGER or call.step in definition.needed
        self._is_shown = definition.options.history is History.FULL and call.step in definition.outline
        # A task's result must be JSON only if an action reads it.
        is_looked_at = self._is_shown and not definition.rules(call.step).open_ended
        self.is_read = self._is_needed or is_looked_at or definition.steps[call.step].reads_reply
        self._sent: tuple[str, str, str] | None = None  # the method, origin and path
        self._origin: str | None = None  # once it is known
        self._evaluated: list[CompiledInputs] = []  # their values are not kept, since a call can hang for minutes
        outputs = call.trigger_output, *(each.output for each in call.finished.values())
        parts = *call.variables.values(), *(each.iterations or () for each in call.finished.values())
        self._payloads = [each for each in chain(outputs, *parts) if isinstance(each, Payload)]
        self._credentials: list[str] = []  # made for this attempt, such as a token

    @cached_property
    def _private(self) -> frozenset[str]:
        definition = self._definition
        return definition.private | definition.fed_by_trigger if self.call.secret_body else definition.private

    @cached_property
    def _secured(self) -> frozenset[str]:
        return self._definition.secured | self._private if self.call.secret_body else self._definition.secured

    async def attempt(self) -> Outcome:
        rules = self._definition.rules(self.call.step)
        seconds = rules.timeout.total_seconds()
        try:
            async with asyncio.timeout(None if rules.open_ended else seconds) as self._timeout:
                return await (self._trigger() if self.call.step == TRIGGER else self._act())
        except TimeoutError:
            error = f"The call to {self._origin} timed out after {seconds:g} s."
            return Outcome(Result.TIMED_OUT, retryable=True, error=error[:LONGEST_ERROR])
        except Failure as failure:
            error = str(failure)[:LONGEST_ERROR]
            return Outcome(Result.FAILED, failure.retryable, error=error, reply=self.redact(failure.detail))
        except InvalidInput as refusal:
            return Outcome(Result.FAILED, error=self._explain(refusal))

    def work_out(self) -> Outcome:
        try:
            inputs = self._definition.inputs(self.call.step)
            output = work_out(self._definition, self.call, self._context(inputs))
        except InvalidInput as refusal:
            return Outcome(Result.FAILED, error=self._explain(refusal))
        if not isinstance(output, Unfinished):  # which no history shows
            self._evaluated.append(inputs)
        return Outcome(Result.SUCCEEDED, output=output)

    def for_history(self, outcome: Outcome) -> Outcome:
        action = self._definition.steps.get(self.call.step)
        if self._sent:
            outcome = replace(outcome, request=f"{self._sent[0]} {self._masked_path(*self._sent[1:])}")
        if outcome.reply and self.call.step in self._private:
            outcome = replace(outcome, reply=MASK)
        if outcome.error and action and action.type == "Terminate" and self.call.step in self._private:
            outcome = replace(outcome, error="The runError is not shown, since it reads an action with secureData.")
        if self._is_shown and self._evaluated:
            outcome = replace(outcome, shown=self._shown(self._evaluated[0], outcome.output))
        is_kept = outcome.output is None or self._is_needed or isinstance(action, Computed)
        return outcome if is_kept else replace(outcome, output=None)

    def _masked_path(self, origin: str, path: str) -> str:
        definition, step = self._definition, self.call.step
        if any(in_url(origin + path)):
            return "/" + MASK
        path = path.partition(";")[0]
        # A path that the job shows as it is written can hide nothing.
        if not definition.steps[step].secured and any(
            isinstance(written, str) and written.partition("?")[0] == origin + path
            for written in definition.inputs(step).source.values()
        ):
            return path[:LONGEST_PATH]
        if self.call.location or step in self._secured:
            return "/" + MASK
        if len(secrets := list(islice(self._secrets(), MOST_SECRETS))) == MOST_SECRETS:
            return "/" + MASK
        # With its origin, or a short path would not be known as part of a secret URL.
        shown = redact(origin + path, secrets, len(origin) + LONGEST_PATH)
        return shown.removeprefix(origin) if shown.startswith(origin) else "/" + MASK

    def _shown(self, inputs: CompiledInputs, output: Any) -> tuple[str | None, str | None]:
        if self.call.step in self._secured:
            return MASK, MASK
        evaluated, found = inputs.evaluate(self._context(inputs)), [*in_data(output, source=False)]
        if isinstance(output, dict) and isinstance(headers := output.get("headers"), dict):
            found += in_inputs({"": headers}, {"": Holds.NAMES}, source=False)
        secrets = [*self._secrets(), *(each.value for each in found if each.is_secret)]

        def start_of(value: Any) -> str | None:
            text = compact(value)[: LONGEST_EXCERPT + LOOK_AHEAD]
            return None if value is None else redact(text, secrets, LONGEST_EXCERPT)

        return start_of(evaluated.get("", evaluated)), start_of(output)

    async def _act(self) -> Outcome:
        step, definition = self.call.step, self._definition
        return await definition.steps[step].perform(self._evaluate(definition.inputs(step), "inputs"), self)

    async def _trigger(self) -> Outcome:
        outcome = await self._act() if self.call.poll else Outcome(Result.SUCCEEDED)
        if outcome.result is not Result.SUCCEEDED:
            return outcome
        if self.call.poll:
            outcome = replace(outcome, kept=without_echoes(outcome.output, self._sent_secrets()))
            self.call = replace(self.call, trigger_output=outcome.output)
        try:
            verdicts = self._evaluate(self._definition.conditions, "trigger")
        except InvalidInput as refusal:
            return replace(outcome, result=Result.FAILED, error=self._explain(refusal))
        for number, path in enumerate(self._definition.conditions.source, 1):
            if not verdicts[path]:
                return replace(outcome, result=Result.SKIPPED, error=f"The trigger's condition {number} is false.")
        return outcome

    def _evaluate(self, inputs: CompiledInputs, target: str) -> dict[str, Any]:
        if sum(each.parsed_size for each in self._payloads) > MOST_READ:
            raise Failure(READS_TOO_MUCH)
        evaluated = read_at(target, inputs.evaluate, self._context(inputs))
        self._evaluated.append(inputs)
        values: dict[str, Any] = read_at(target, inputs.read, evaluated)
        return values

    def _context(self, inputs: CompiledInputs) -> Context:
        return context_of(self._definition, self.call, self._performer.settings) if inputs.templates else NO_CONTEXT

    def _admit(self, target: str, path: str, size: int) -> None:
        size += sum(len(each.data) for each in self._payloads)
        if self._permit and not self._permit.take(Need.of(target, path, size)):
            raise Failure("Too many calls are under way to start this one now.")

    def now(self) -> datetime:
        return self._performer.clock.now()

    def base(self) -> Base:
        name = self._definition.rules(self.call.step).target
        if not (self.call.turn and (target := self.call.turn.target)):
            raise Failure(f"There is no target {name}.", retryable=True)
        base: Base = read_at(f"targets.{name}", target.base, self._performer.settings)
        self._credentials += base.secrets
        return base

    async def send(self, request: Request) -> Response:
        turn = None if self._origin else self.call.turn  # A redirect is part of the same call.
        self._origin, key = request.target.origin, self.call.idempotency_key
        self._sent = request.method, self._origin, request.target.url.raw_path
        # The body is held here and in the connection's buffer.
        self._admit(self._origin, request.target.url.raw_path, 2 * len(request.body))
        room = self._permit.read if self._permit else None
        ready = partial(self._wait_for, turn, request.target.origin)
        hold = turn.wait if turn and turn.early_by else None
        response = await self._performer.sender.send(
            request, key, self._credentials, keep=self.is_read, room=room, ready=ready, hold=hold
        )
        if self.is_read:
            make_room(parsed_size(response.body))
        if self.call.turn and response.status not in FOLLOWED:
            wait = retry_after(response, self.now()) if response.status == 429 else None
            self.call.turn.answered(response.status, wait)
        return response

    async def _wait_for(self, turn: Turn | None, origin: str) -> None:
        """The wait is no part of the attempt's timeout."""
        if turn and (end := self._timeout.when()):
            time = asyncio.get_running_loop().time
            left = end - time()
            self._timeout.reschedule(None)
            if not await turn.take(origin):
                raise Failure("The call must wait for its target's limits.")
            self._timeout.reschedule(time() + left + turn.early_by.total_seconds())

    async def run_task(self, name: str, args: Mapping[str, Any]) -> Outcome:
        tasks, call = self._performer.tasks, self.call
        function = read_at("inputs", tasks.find, name)
        self._admit(f"the task {name}", "", sum(each.parsed_size for each in self._payloads))
        output = call.trigger_output
        run = Run(
            scheduled_time=call.scheduled_time,
            window_start=call.window_start,
            window_end=call.window_start and call.scheduled_time,
            attempt=call.attempt,
            idempotency_key=call.idempotency_key,
            job_id=call.job_id,
            id=call.run_id,
            trigger_body=(output.parse() if isinstance(output, Payload) else output or {}).get("body"),  # its own copy
        )
        value, error = await tasks.call(function, run, read_at("inputs.args", function.read, args))
        if error is None:
            return outcomes.returned(value, is_read=self.is_read)

        def hide(text: str, more: list[str], limit: int) -> str:
            return redact(text, [*self._secrets(), *more], limit)

        return outcomes.raised(error, function.retry, self.now(), self._performer.environ, hide)

    def is_secret(self, value: Any) -> bool:
        return self.call.step in self._secured or without_echoes(value, self._definition.secrets) is not None

    def redact(self, text: str | None) -> str | None:
        return redact(text, self._secrets(), LONGEST_EXCERPT) if text else None

    def _explain(self, refusal: InvalidInput) -> str:
        text, is_window = str(refusal), self._definition.trigger.type == "SlidingWindow"
        if is_window and not self.call.window_start and any(name in text for name in _OF_A_WINDOW):
            text = (
                f"{refusal.problems[0].target}: A manual run has no window. "
                "To run a window, use a backfill or resubmit a run."
            )
        return redact(text, self._secrets(), LONGEST_ERROR)

    def _secrets(self) -> Iterator[Any]:
        """All that the job could have sent. They are gathered only when there is something to redact."""
        yield from self._sent_secrets()
        yield from map(self._performer.environ.get, ("TICKLESS_SIGNING_KEY", "IDENTITY_HEADER"))
        yield from self._definition.secrets
        # What the run has read can be sent on under any name.
        read = [self.call.trigger_output, *self.call.items.values()]
        for finished in self.call.finished.values():
            read += finished.iterations or [finished.output]
        for name, parts in self.call.variables.items():
            if names_credential(name, in_data=True) or isinstance(unpacked(parts[-1]), str):
                yield from _secrets_in(joined(parts), name)
            else:
                read += parts
        for value in read:
            yield from derived(_secrets_in, value)
        if self.call.step in self._secured:
            yield from (each for each in self._picked() if isinstance(each, str) and len(each) <= LONGEST_CREDENTIAL)

    def _picked(self) -> Iterator[Any]:
        """What it reads from actions that hold a credential, which no longer has a name that says so."""
        call, secured = self.call, self._secured
        variables = self._definition.variables_set_by(secured)
        yield from (joined(parts) for name, parts in call.variables.items() if name.lower() in variables)
        yield from (unpacked(each.output) for name, each in call.finished.items() if name in secured)
        yield from (item for loop, item in call.items.items() if loop in secured)

    def _sent_secrets(self) -> Iterator[Any]:
        yield from self._credentials
        yield from self._performer.settings.values()
        found = [*in_inputs({"uri": self.call.location}, {"uri": Holds.URL}, source=False)]
        for inputs in self._evaluated:
            found += in_inputs(inputs.evaluate(self._context(inputs)), inputs.holds, source=False)
        yield from (each.value for each in found if each.is_secret)
