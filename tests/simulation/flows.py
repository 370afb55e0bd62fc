"""Stories of random nested workflows. Under faults, each must end as a plain interpreter says that it does.

Each action is drawn together with a Python function that does the same, so the interpreter shares no code with the
engine. In a parallel loop only changes whose order does not matter are drawn.
"""

import asyncio
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import count
from types import SimpleNamespace
from unittest.mock import patch
from zlib import crc32

from scheduling.actions.attempts import Outcome, Result
from scheduling.actions.pages import paged
from scheduling.api.views import run_detail
from scheduling.document import expression_context
from scheduling.document.expression_context import context_of
from scheduling.engine import attempts, kinds
from scheduling.jobs import saving
from scheduling.outbound.parts import read_url
from scheduling.runs import progress, values, walk
from scheduling.storage.interface import Unavailable
from tests.simulation.cloud import Cloud
from tests.simulation.scenario import DAY, TIMEOUT, Listening, Report, Story
from tests.simulation.watcher import Watcher

OK, FAILED, SKIPPED = "Succeeded", "Failed", "Skipped"
ANY = [OK, FAILED, SKIPPED]
FIRST = {"total": 0, "last": 0, "log": "", "bag": []}
TYPES = {"total": "Integer", "last": "Integer", "log": "String", "bag": "Array"}

CHILDREN = {"child": {"type": "Request"}, "single": {"type": "Request", "operationOptions": "SingleInstance"}}


class Terminated(Exception):
    pass


def answer(name, indexes):
    """What the target says to a step: a number, or None for a failure."""
    number = crc32(f"{name}{indexes}".encode()) % 50
    return number if number % 7 else None


def pages_of(name, indexes):
    """Of digits, so that one number shows them all in their order. Some pages are empty."""
    number = crc32(f"{name}{indexes}".encode())
    return [
        [1 + (number >> place + page) % 9 for place in range((number >> 2 * page) % 3)]
        for page in range(number % 4 + 1)
    ]


class Drawing:
    def __init__(self, random):
        self.random, self.names = random, count()

    def workflow(self):
        actions, work = self.block(SimpleNamespace(loops=[], racy=False, depth=0, known=[]), self.random.randint(2, 5))
        first = [{"name": name, "type": TYPES[name], "value": value} for name, value in FIRST.items()]
        body = {name: f"@variables('{name}')" for name in FIRST} | {"bag": "@sort(variables('bag'))"}
        document = {
            "Init": {"type": "InitializeVariable", "inputs": {"variables": first}},
            "Work": {"type": "Scope", "actions": actions, "runAfter": {"Init": [OK]}},
            "Report": self.request(body) | {"runAfter": {"Work": [OK, FAILED]}},
            "End": {"type": "Compose", "inputs": 1, "runAfter": {"Work": [OK]}},
        }

        def interpret():
            state = SimpleNamespace(variables=FIRST | {"bag": []}, calls={}, counts=Counter())
            try:
                status = work(state, SimpleNamespace(indexes=(), items=(), outputs={}))
            except Terminated as end:
                return end.args[0], state
            state.calls["Report", ()] = state.variables | {"bag": sorted(state.variables["bag"])}
            return status if answer("Report", ()) is not None else FAILED, state

        return document, interpret

    @staticmethod
    def request(body):
        inputs = {"method": "POST", "uri": "https://example.com/", "timeout": f"PT{TIMEOUT}S"}
        return {"type": "Http", "inputs": inputs | {"retryPolicy": {"type": "none"}, "body": body}}

    def block(self, at, length=None):
        """A chain, and in a loop perhaps a call beside it."""
        random, actions, chain = self.random, {}, []
        at = SimpleNamespace(**vars(at) | {"depth": at.depth + 1, "known": list(at.known)})
        beside = (
            self.call(name := f"A{next(self.names)}", self.racy(at)) if at.loops and random.random() < 0.3 else None
        )
        if beside:
            actions[name], beside = beside[0], (name, beside[1])
        for _ in range(length or random.randint(0, 3)):
            kinds = [self.call] * 4 + [self.change] * 4 + [self.compose, self.wait, self.data, self.listing, self.job]
            kinds += [self.foreach] * 3 + [self.until] if len(at.loops) < 2 and at.depth < 4 else []
            kinds += [self.either, self.switch, self.scope] if at.depth < 4 else []
            kinds += [self.terminate] if not at.loops and at.depth > 1 else []
            name, wanted = f"A{next(self.names)}", random.choice([[OK], ANY, ANY, ANY, [OK, FAILED], [FAILED]])
            action, do = random.choice(kinds)(name, at)
            actions[name] = action | {"runAfter": {chain[-1][0]: wanted} if chain else {}}
            chain.append((name, wanted, do))

        def run(state, frame):
            aside = beside[1](state, frame) if beside else OK
            status = verdict = OK
            for number, (name, wanted, do) in enumerate(chain):
                status = do(state, frame) if not number or status in wanted else SKIPPED
                verdict = verdict if status == SKIPPED else status
                state.counts[name, status] += bool(at.loops) and status != SKIPPED
            return FAILED if FAILED in (aside, verdict) else OK

        return actions, run

    def racy(self, at):
        return SimpleNamespace(**vars(at) | {"racy": True, "known": list(at.known)})

    def number(self, at):
        """An expression for a whole number, and the same in Python."""
        constant = self.random.randint(1, 9)
        choices = [(str(constant), lambda state, frame: constant), ("triggerBody().n", lambda state, frame: 3)]
        for depth, (loop, kind) in enumerate(at.loops):
            choices.append((f"iterationIndexes('{loop}')", lambda state, frame, depth=depth: frame.indexes[depth]))
            if kind == "Foreach":
                choices += [(f"items('{loop}')", lambda state, frame, depth=depth: frame.items[depth])] * 2
        for name, text in at.known[-3:]:
            choices += [(text, lambda state, frame, name=name: frame.outputs.get(name) or 0)] * 2
        for name in () if at.racy else ("total", "last"):
            choices.append((f"variables('{name}')", lambda state, frame, name=name: state.variables[name]))
        return self.random.choice(choices)

    def call(self, name, at):
        text, value = self.number(at)
        at.known.append((name, f"coalesce(body('{name}')?['n'], 0)"))

        def do(state, frame):
            assert (name, frame.indexes) not in state.calls
            state.calls[name, frame.indexes] = {"n": value(state, frame)}
            frame.outputs[name] = answer(name, frame.indexes)
            return FAILED if frame.outputs[name] is None else OK

        # No interpreter can know these, but a repeat must have the same.
        return self.request({"n": f"@{text}", "free": "@{variables('total')} @{guid()} @{utcNow()}"}), do

    def listing(self, name, at):
        enough = self.random.choice([2, 100])
        at.known.append((name, f"int(concat('0', join(coalesce(body('{name}')?['value'], createArray()), '')))"))

        def do(state, frame):
            state.calls[name, frame.indexes], items = {}, []
            for page in pages_of(name, frame.indexes):
                items += page if len(items) < enough else []
            if answer(name, frame.indexes) is None:
                return FAILED
            frame.outputs[name] = int("".join(map(str, [0, *items])))
            return OK

        return self.request({}) | {"runtimeConfiguration": {"paginationPolicy": {"minimumItemCount": enough}}}, do

    def job(self, name, at):
        """The other job makes the call, and its body says for which step."""
        request, do = self.call(name, at)
        at.known[-1] = name, f"if(equals(body('{name}')?['status'], 'Succeeded'), 1, 0)"

        def run(state, frame):
            status = do(state, frame)
            frame.outputs[name] = int(status == OK)
            return status

        step = ["@workflow().name", name, *(f"@iterationIndexes('{loop}')" for loop, _ in at.loops)]
        inputs = {"job": self.random.choice(list(CHILDREN)), "body": request["inputs"]["body"] | {"step": step}}
        return {"type": "Job", "inputs": inputs}, run

    def data(self, name, at):
        """Its inputs, and how a number is read from its result. item() is its own, also inside a Foreach."""
        (text, value), body, three = self.number(at), f"body('{name}')", {"from": [1, 2, 3]}
        column = {"format": "CSV", "columns": [{"header": "n", "value": f"@add(item(), {text})"}]}
        kind, inputs, read, result = self.random.choice(
            [
                ("Select", three | {"select": f"@add(item(), {text})"}, f"{body}[2]", lambda n: n + 3),
                (
                    "Query",
                    three | {"where": f"@less(item(), {text})"},
                    f"length({body})",
                    lambda n: len(range(1, n)[:3]),
                ),
                ("Join", {"from": [1, f"@mod({text}, 10)"], "joinWith": "0"}, f"int({body})", lambda n: 100 + n % 10),
                ("Table", three | column, f"int(split({body}, decodeUriComponent('%0A'))[2])", lambda n: n + 2),
                ("ParseJson", {"content": f"[@{{{text}}}]", "schema": {"type": "array"}}, f"{body}[0]", lambda n: n),
            ]
        )
        at.known.append((name, f"if(equals({body}, null), 0, {read})"))

        def do(state, frame):
            frame.outputs[name] = result(value(state, frame))
            return OK

        return {"type": kind, "inputs": inputs}, do

    def compose(self, name, at):
        (text, value), divisor = self.number(at), self.number(at)
        at.known.append((name, f"coalesce(outputs('{name}'), 0)"))

        def do(state, frame):
            if by := divisor[1](state, frame):
                frame.outputs[name] = value(state, frame) % by
            return OK if by else FAILED

        return {"type": "Compose", "inputs": f"@mod({text}, {divisor[0]})"}, do

    def wait(self, name, at):
        return {"type": "Wait", "inputs": {"interval": {"count": 20, "unit": "Second"}}}, lambda state, frame: OK

    def change(self, name, at):
        text, value = self.number(at)
        changes = [("IncrementVariable", "total", lambda old, new: old + new % 10, f"@mod({text}, 10)")] * 2
        changes += [("DecrementVariable", "total", lambda old, new: old + 1, -1)]
        changes += [("AppendToArrayVariable", "bag", lambda old, new: [*old, new], f"@{text}")] * 2
        if not at.racy:
            changes += [("SetVariable", "last", lambda old, new: new, f"@{text}")] * 2
            changes += [
                ("AppendToStringVariable", "log", lambda old, new: f"{old}{name}={new} ", f"{name}=@{{{text}}} ")
            ] * 2
        kind, variable, apply, written = self.random.choice(changes)

        def do(state, frame):
            state.variables[variable] = apply(state.variables[variable], value(state, frame))
            return OK

        return {"type": kind, "inputs": {"name": variable, "value": written}}, do

    def scope(self, name, at):
        actions, run = self.block(at)
        return {"type": "Scope", "actions": actions}, run

    def either(self, name, at):
        (text, value), (yes, run_yes), (no, run_no) = self.number(at), self.block(at), self.block(at)
        action = {"type": "If", "expression": {"greater": [f"@{text}", 3]}, "actions": yes, "else": {"actions": no}}
        return action, lambda state, frame: (run_yes if value(state, frame) > 3 else run_no)(state, frame)

    def switch(self, name, at):
        (text, value), blocks = self.number(at), [self.block(at) for _ in range(3)]
        cases = {f"Case{number}": {"case": number, "actions": blocks[number][0]} for number in (0, 1)}
        action = {"type": "Switch", "expression": f"@mod({text}, 3)", "cases": cases}
        return action | {"default": {"actions": blocks[2][0]}}, lambda *now: blocks[value(*now) % 3][1](*now)

    def terminate(self, name, at):
        status = self.random.choice([OK, FAILED, "Cancelled"])

        def do(state, frame):
            raise Terminated(status)

        return {"type": "Terminate", "inputs": {"runStatus": status}}, do

    def inside(self, name, kind, at, racy=False):
        inner = SimpleNamespace(**vars(at) | {"loops": [*at.loops, (name, kind)], "racy": at.racy or racy})
        actions, run = self.block(inner, self.random.randint(1, 3))
        calls = [each for each, action in actions.items() if action["type"] == "Http" and action["inputs"]["body"]]

        def iterate(state, frame, index, item=None):
            own = SimpleNamespace(
                indexes=(*frame.indexes, index), items=(*frame.items, item), outputs={**frame.outputs}
            )
            return run(state, own), own.outputs

        return actions, iterate, calls[0] if calls else None

    def foreach(self, name, at):
        at_once, length = self.random.choice([1, 1, 2, 20]), self.random.randint(0, 3 if at.loops else 7)
        actions, iterate, call = self.inside(name, "Foreach", at, racy=at_once > 1)
        if call:
            at.known.append((name, f"coalesce(last(body('{call}'))?['n'], 0)"))

        def do(state, frame):
            ends = [iterate(state, frame, index, index + 2) for index in range(length)]
            frame.outputs[name] = ends[-1][1].get(call) if ends else None
            return FAILED if any(status == FAILED for status, _ in ends) else OK

        action = {"type": "Foreach", "foreach": list(range(2, length + 2)), "actions": actions}
        return action | {"runtimeConfiguration": {"concurrency": {"repetitions": at_once}}}, do

    def until(self, name, at):
        last, limit, strict = self.random.randint(0, 3), self.random.randint(1, 4), self.random.random() < 0.3
        actions, iterate, call = self.inside(name, "Until", at)
        if call:
            at.known.append((name, f"coalesce(body('{call}')?['n'], 0)"))

        def do(state, frame):
            status, outputs = [iterate(state, frame, index) for index in range(min(last + 1, limit))][-1]
            frame.outputs[name] = outputs.get(call)
            return FAILED if strict and limit <= last else status

        action = {"type": "Until", "expression": f"@equals(iterationIndexes('{name}'), {last})", "actions": actions}
        options = "FailWhenLimitsReached" if strict else None
        return action | {"limit": {"count": limit, "timeout": "P30D"}, "operationOptions": options}, do


class FlowStory(Story):
    async def tell(self):
        random, self.unit, self.end = self.random, 20, 400
        self.cloud = cloud = Cloud(self.target, seed=self.seed, workers=random.randint(1, 3), skew=0.05, stall=40)
        self.watcher, self.sent, self.keys, self.attempts = Watcher(cloud), {}, {}, set()
        self.runs, cloud.choose = {}, self.choose
        # Small limits, so that small workflows store payloads in pieces and spread over many writes.
        small, work = random.choice([2, 30, 4096]), random.choice([1, 3, 2000])
        limits = [(values, "LARGEST_IN_ROW", small), (attempts, "LARGEST_IN_ROW", small), (walk, "WORK", work)]
        limits += [(walk, "CLAIM_WORK", random.choice([2, 100])), (walk, "PART", random.choice([4, 16_384]))]
        limits += [(walk, "MOST_CALLS", random.choice([2, 64])), (kinds, "PIECE", random.choice([30, 900_000]))]
        limits += [(progress, "MOST_LOSSES", 1000), (walk, "LONGEST_SECONDS", DAY)]
        limits += [(expression_context, "SLICE_SECONDS", 0 if work == 1 else DAY)]  # one item at a time, or all
        with Listening(cloud), ExitStack() as stack:
            for limit in limits:
                stack.enter_context(patch.object(*limit))
            pay = {"Pay": Drawing.request("@triggerBody()")}
            await asyncio.gather(*(self.save(job, {"trigger": CHILDREN[job], "actions": pay}) for job in CHILDREN))
            flows = {f"job{number}": Drawing(random).workflow() for number in range(3)}
            await asyncio.gather(*(self.begin(job, actions) for job, (actions, _) in flows.items()), self.weather())
            self.rate = 0
            for _ in range(2 * DAY // 120):  # A tombstone's reminder comes after a day.
                if not (cloud.crashes or self.watcher.violations):  # a run that is stuck would be slow to wait for
                    await asyncio.sleep(120)
        for life in self.watcher.lives.values():
            if life.id in flows:
                self.reckon(life, *flows[life.id][1]())
            self.watcher.expect_totals(life)
        left = [key for key in cloud.payloads.rows if key.partition in flows]
        self.watcher.expect(not left, "Values do not outlive their run", left)
        self.watcher.expect(not cloud.queue.messages, "3 Nothing forks: messages outlive their work")
        violations = self.watcher.violations + [f"A crash: {error!r}" for error in cloud.crashes]
        return Report(violations, dict(cloud.faults), cloud.calls.total(), len(flows))

    async def begin(self, job_id, actions):
        trigger = {"type": "Once", "at": self.cloud.clock.now().isoformat()}
        options = {"history": self.random.choice(["Basic"] * 3 + ["Full"])}
        await self.save(job_id, {"trigger": trigger, "options": options, "payload": {"n": 3}, "actions": actions})

    async def save(self, job_id, document):
        save = partial(saving.save, job_id, document, saving.Conditions())
        while True:
            with suppress(Unavailable):
                return await self.cloud.request(lambda engine: engine.commands.save(job_id, save))
            await asyncio.sleep(1)

    def choose(self, what, faults, detail):
        return self.random.choice(faults) if self.random.random() < self.rate else None

    def reckon(self, life, status, state):
        expect, [run] = self.watcher.expect, life.runs.values()
        sent = {step: body for (job, step), body in self.sent.items() if job == life.id}
        sent = {
            step: {key: value for key, value in body.items() if key not in ("free", "step")}
            for step, body in sent.items()
        }
        differ = [(step, sent.get(step), state.calls.get(step)) for step in sent.keys() | state.calls.keys()]
        differ = sorted((each for each in differ if each[1] != each[2]), key=str)
        expect(not differ, "A workflow makes its calls, and ends with its variables", life.id, differ)
        expect(run.status == status, "A workflow ends with its status", life.id, run.status, status)
        counts = run_detail(run).counts
        for (name, status), times in state.counts.items():
            expect(counts.get(name, {}).get(status, 0) == times or not times, "Steps are counted", name, status, times)
        expect(not (run.values or run.variables), "Values do not outlive their run", run)

    async def target(self, definition, call, now):
        expect, action, indexes = self.watcher.expect, definition.steps[call.step], tuple(call.indexes.values())
        is_call = action.type == "Http"
        body = definition.inputs(call.step).evaluate(context_of(definition, call, {}))["body"] if is_call else {}
        job, name, *indexes = body.get("step") or (call.job_id, call.step, *indexes)
        step = job, (name, indexes := tuple(indexes))
        if is_call:
            expect(self.runs.setdefault(step, call.run_id) == call.run_id, "A Job action makes one run", step)
        expect(self.keys.setdefault(call.idempotency_key, step) == step, "6 Keys are not shared", step)
        expect((call.idempotency_key, call.attempt) not in self.attempts, "4 One attempt, one call", step)
        self.attempts.add((call.idempotency_key, call.attempt))
        if not is_call:
            return await self.cloud.processes[0].performer.perform(definition, call)
        expect(self.sent.setdefault(step, body) == body, "4 A repeat is the same request", self.sent[step], body)
        await asyncio.sleep(self.random.random() ** 4 * TIMEOUT / 2)
        outcome = Outcome(Result.SUCCEEDED, output={"statusCode": 200, "body": {"n": answer(name, indexes)}})
        if action.pagination:
            url, pages = read_url(call.location or action.inputs.uri), pages_of(name, indexes)
            page = int(url.url.query_string or 0)
            outcome.output["body"] = {"value": pages[page], "nextLink": f"?{page + 1}" if pages[page + 1 :] else None}
            outcome = paged(outcome, url, call.earlier_items, action.pagination.minimum_item_count)
        if outcome.result is Result.SUCCEEDED and answer(name, indexes) is None:
            return Outcome(Result.FAILED, error="It failed.")
        return outcome if call.step in definition.needed else replace(outcome, output=None)
