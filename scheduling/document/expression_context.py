"""What a step's expressions see of their run."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from http.client import responses
from itertools import chain, islice
from operator import itemgetter
from time import monotonic, thread_time
from typing import Any

from scheduling.actions.attempts import Call, Finished, ItemsDone, Unfinished
from scheduling.actions.base import Computed
from scheduling.actions.payloads import joined, unpacked
from scheduling.document.compiled_inputs import NO_CONTEXT
from scheduling.document.definition import Definition
from scheduling.expressions import Context
from scheduling.expressions.context import MAX_RESULT, Repeated
from scheduling.model.errors import InvalidInput, quoted
from scheduling.model.readers import read_at
from scheduling.model.times import format_time
from scheduling.outbound.responses import as_outputs

SLICE_SECONDS, SLOW_PREPARATION = 0.1, 0.1  # of processor time
_RUNNING = Finished("Running", None, None, None, None)


def context_of(definition: Definition, call: Call, settings: Mapping[str, str], limit: int = MAX_RESULT) -> Context:
    actions = {
        name: _seen(name, call.finished[name], definition.steps[name].is_value, call.run_id)
        for name in definition.needs(call.step)
        if name in call.finished
    }
    outputs = {"headers": {}, "body": definition.payload, **(as_outputs(unpacked(call.trigger_output)) or {})}
    if call.window_start:
        outputs["windowStartTime"] = format_time(call.window_start)
        outputs["windowEndTime"] = format_time(call.scheduled_time)
        outputs["sequenceNumber"] = call.window_number
    return Context(
        now=call.evaluation_time,
        seed=call.idempotency_key,
        trigger={
            "name": definition.trigger.type,
            "clientTrackingId": call.run_id,
            "scheduledTime": format_time(call.scheduled_time),
            "startTime": format_time(call.start_time),
            "outputs": outputs,
        },
        actions=actions,
        parameters={name: parameter.actual for name, parameter in definition.parameters.items()},
        workflow={"name": call.job_id, "run": {"name": call.run_id}},
        setting=lambda name: settings[name.upper()],
        variables={name: joined(parts) for name, parts in call.variables.items()},
        items=call.items,
        indexes=call.indexes,
        results={
            scope: [_result(name, actions[name]) for block in definition.outline[scope].blocks for name in block]
            for scope in definition.reads(call.step).results
        },
        item=next(reversed([*call.items.values()]), NO_CONTEXT.item),
        action=_seen(call.step, _RUNNING, True, call.run_id) if call.step in call.indexes else NO_CONTEXT.action,
        limit=limit,
    )


def work_out(definition: Definition, call: Call, context: Context) -> Any:
    """The output of an action that calls nothing, or Unfinished if its items need more than one slice."""
    began = thread_time()
    action, inputs = definition.steps[call.step], definition.inputs(call.step)
    assert isinstance(action, Computed)
    values = read_at(action.source, inputs.read, read_at(action.source, inputs.evaluate, context))
    if inputs.per_item.isdisjoint(inputs.templates):
        return action.work_out(values, call)
    items = values["from"]
    done = replace(call.items_done) if call.items_done else ItemsDone(total=len(items))
    if done.total != len(items):  # Each slice reads the app's settings again.
        raise InvalidInput("inputs.from", "The number of items changed while the action worked. Resubmit the run.")
    [(field, evaluate)] = inputs.for_items(context, done).items()
    if call.item_values:
        results: Iterator[Any] = chain.from_iterable(call.item_values)
    elif len(part := _slice(items, evaluate, done, thread_time() - began)) == len(items):
        results = iter(part)
    else:
        return Unfinished(part, done)
    # The action asks once for each item, in their order.
    return action.work_out(values | {field: lambda _: next(results)}, call)


def _slice(items: list[Any], evaluate: Callable[[Any], Any], done: ItemsDone, preparation: float) -> list[Any]:
    """The values of the next items. Each slice evaluates `from` again, so it is longer if that is slow."""
    values, began, seconds = [], thread_time(), SLICE_SECONDS * max(1, preparation / SLOW_PREPARATION)
    not_before = monotonic() + seconds  # This clock is far quicker to read.
    for item in islice(items, done.count, None):
        values.append(evaluate(item))
        if monotonic() >= not_before and thread_time() >= began + seconds:
            break
    done.seconds += thread_time() - began
    return values


def iterations_of(finished: Finished) -> list[list[Any]]:
    """The fields of each time that an action ran, as JSON, in the order of its loop's items."""
    if finished.iterations is None:
        times = _time(finished.start_time), _time(finished.end_time)
        return [[finished.status, *times, finished.error, unpacked(finished.output)]]
    return [entry for _, entry in sorted(joined(finished.iterations or [[]]), key=itemgetter(0))]


def too_many_outputs(name: str) -> str:
    return f"The outputs of {quoted(name)} for all items are larger than {MAX_RESULT >> 20} MiB. Use a variable."


def _seen(name: str, finished: Finished, is_value: bool, run_id: str) -> Any:
    if finished.dropped:
        raise InvalidInput("", too_many_outputs(name))
    each_time = Repeated(_shaped(name, is_value, run_id, *entry) for entry in iterations_of(finished))
    return each_time[0] if finished.iterations is None else each_time


def _result(name: str, seen: Any) -> Any:
    if not isinstance(seen, Repeated):
        return seen
    failed = any(each["status"] in ("Failed", "TimedOut") for each in seen)
    return {"name": name, "status": "Failed" if failed else "Succeeded", "outputs": list(seen)}


def _shaped(name: str, is_value: bool, run_id: str, *fields: Any) -> dict[str, Any]:
    status, start, end, error, output = fields
    # With no reply there is a null body, so that a failure branch can read it whatever went wrong.
    no_reply: dict[str, Any] = {"statusCode": None, "headers": {}, "body": None}
    return {
        "name": name,
        "status": status,
        "code": _code(status, None if is_value else output),
        "startTime": start,
        "endTime": end,
        "clientTrackingId": run_id,
        "error": {"code": status, "message": error} if error else None,
        "outputs": output if is_value else as_outputs(output) or no_reply,
    }


def _code(status: str, reply: Any) -> str:
    if isinstance(reply, dict) and reply.get("statusCode") in responses:
        return responses[reply["statusCode"]].replace(" ", "")
    return "OK" if status == "Succeeded" else f"Action{status}"


def _time(time: datetime | None) -> str | None:
    return format_time(time) if time else None
