"""Calendars, rules, workflows, targets and the lists across jobs, over HTTP."""

import time
from datetime import date, timedelta
from itertools import pairwise
from random import Random

from benchmarks.filling import DAY
from benchmarks.load import request
from benchmarks.parts.wide.survey import ON_REQUEST, Survey, Timings
from benchmarks.sides import iso, post
from benchmarks.table import Fault
from tests.support.waiting import wait_for

_RECORDS = "@body('List').value"
_SCHEMA = {"type": "array", "items": {"required": ["id"], "properties": {"total": {"type": "number"}}}}


class Features(Survey):
    def schedules(self, count: int) -> Timings:
        first = date.today() + timedelta(10)
        in_a_row = [first + timedelta(days) for days in range(5 * count)]
        scattered = [first + timedelta(days) for days in Random(0).sample(range(15 * count), 5 * count)]
        crons = [f"{hour} {hour}-23/2 * * MON-FRI" for hour in range(2 * self._scale)]
        exdates = ",".join(f"{day:%Y%m%d}" for day in scattered[:count])
        for number, (name, trigger, exclude) in enumerate(
            (
                ("scattered excluded dates", {"type": "Cron", "expression": "0 9 * * *"}, scattered),
                ("an RRULE and excluded dates in a row", {"type": "RRule", "rule": "FREQ=HOURLY;INTERVAL=5"}, in_a_row),
                ("a list of cron expressions", {"type": "Cron", "expression": crons}, None),
                ("an RRULE with EXDATE", {"type": "RRule", "rule": f"RRULE:FREQ=DAILY\nEXDATE:{exdates}"}, None),
            )
        ):
            calendar = exclude and {"exclude": list(map(str, exclude)), "holidays": "NO", "onDayOff": "Next"}
            path, rest = (
                f"jobs/schedule-{number}",
                {"options": {"calendar": calendar}, "actions": {"Call": post(self._url)}},
            )
            trigger |= {"startTime": f"{first}T09:00:00"}
            job, edited = ({"trigger": trigger | {"timeZone": zone}, **rest} for zone in ("Europe/Oslo", "Asia/Tokyo"))
            yield f"POST /preview, {name}", self._route("POST", "preview", job | {"count": 100 * self._scale}, 2)
            yield f"PUT, {name}", self._each("PUT", [path], job)
            yield f"PUT of an edit, {name}", self._each("PUT", [path], edited)
            yield f"GET, {name}", self._route("GET", path)

    def workflows(self, count: int) -> Timings:
        records, rounds = post(self._target.pages(1, 30 * count)), 3 * count
        paging = {"runtimeConfiguration": {"paginationPolicy": {"minimumItemCount": 100_000}}}
        add = {"Add": _action("AppendToArrayVariable", name="list", value="@iterationIndexes('Work')")}
        variable = _action("InitializeVariable", variables=[{"name": "list", "type": "Array"}])
        until = {"expression": f"@equals(length(variables('list')), {rounds})", "limit": {"count": 5000}}
        each = {"type": "Foreach", "foreach": f"@range(0, {rounds})"}
        flows = {
            "pagination": {"Work": post(self._target.pages(count // 2, 100)) | paging},
            "Foreach with calls": {"Work": each | {"actions": {"Call": post(self._url)}}},
            "Foreach with a variable": {"Start": variable, "Work": each | {"actions": add}},
            "Until": {"Start": variable, "Work": {"type": "Until", **until, "actions": add}},
        }
        for kind, inputs in {
            "Select": {"from": _RECORDS, "select": {"to": "@toUpper(item().email)", "sum": "@mul(item().total, 2)"}},
            "Query": {"from": _RECORDS, "where": "@greater(item().total, 10)"},
            "Table": {"from": _RECORDS, "format": "CSV"},
            "ParseJson": {"content": _RECORDS, "schema": _SCHEMA},
        }.items():
            flows[kind] = {"List": records, "Work": _action(kind, **inputs)}
        dated = "@formatDateTime(addMinutes(utcNow(), item().id), 'dd MMM yyyy')"
        flows["Select of dates"] = {"List": records, "Work": _action("Select", **{"from": _RECORDS, "select": dated})}
        for number, (name, actions) in enumerate(flows.items()):
            if "actions" not in actions["Work"]:  # An output that nothing reads is not stored.
                actions["Read"] = {"type": "Compose", "inputs": "@empty(body('Work'))"}
            for earlier, later in pairwise(actions):
                actions[later] = actions[later] | {"runAfter": {earlier: ["Succeeded"]}}
            self._side.save({f"flow-{number}": {"trigger": ON_REQUEST, "actions": actions}})
            ran = self._run(f"jobs/flow-{number}")
            yield f"A run's processor time, {name}", ran.processor
            yield f"A run's stall, {name}", ran.stall

    def targets(self, count: int) -> Timings:
        paths, target = [f"targets/t{number}" for number in range(count)], {"baseUrl": self._url, "concurrency": 20}
        yield "PUT /targets/NAME", self._each("PUT", paths, target)
        yield "GET /targets/NAME", self._route("GET", paths[0])
        yield "GET /targets?limit=N", self._route("GET", f"targets?limit={count}", repeats=2)
        self._side.save({"limited": {"trigger": ON_REQUEST, "actions": {"Call": post("/", target="t0")}}})
        yield "POST /targets/NAME/pause", self._each("POST", [f"{paths[0]}/pause"])
        self._target.take()
        spent = self._side.processor_seconds()
        self._each("POST", ["jobs/limited/run"] * (calls := count // 2))
        yield "POST /targets/NAME/resume", self._each("POST", [f"{paths[0]}/resume"])
        if (made := self._target.wait(calls, 120)) != calls:
            raise Fault(f"{made} calls left a target's line, not {calls}.")
        yield (
            "Processor time, half as many runs through a target's line",
            1000 * (self._side.processor_seconds() - spent),
        )
        yield "DELETE /targets/NAME", self._each("DELETE", paths[-self._repeats :])

    def lists(self, count: int) -> Timings:
        fail = {"trigger": ON_REQUEST, "actions": {"Stop": _action("Terminate", runStatus="Failed")}}
        jobs = {f"failing-{number}": fail | {"labels": {"tenant": str(number)}} for number in range(count)}
        self._side.save(jobs)
        self._side.milliseconds([request("POST", f"jobs/{job}/run") for job in jobs])
        wait_for(lambda: len(self._side.collect("runs?status=Failed&prefix=failing-&limit=1000")) == count, 120)
        yield "GET /runs?limit=N", self._route("GET", f"runs?unresolved=true&limit={count}", repeats=2)
        yield "GET /runs?prefix=P", self._route("GET", "runs?prefix=failing-7", repeats=2)
        yield "GET /jobs?label=L", self._route("GET", "jobs?label=tenant:7", repeats=2)
        yield "GET /jobs?dueBefore=T", self._route("GET", f"jobs?dueBefore={iso(time.time() + DAY / 2)}", repeats=2)
        yield "GET /jobs/ID/changes", self._route("GET", "jobs/schedule-0/changes")
        yield "POST /jobs/ID/skip", self._each("POST", ["jobs/schedule-0/skip"])
        yield "POST /runs/dismiss, about a tenth", self._each("POST", ["runs/dismiss?prefix=failing-1"])


def _action(kind: str, **inputs) -> dict:
    return {"type": kind, "inputs": inputs}
