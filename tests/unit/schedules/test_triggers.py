import json
import subprocess
import sys
from datetime import timedelta

import jsonschema_rs
import pytest
from tzlocal.windows_tz import win_tz

from scheduling.model.fields import format_duration, parse_duration
from scheduling.schedules.triggers import read_trigger
from scheduling.schedules.zones import find_zone
from tests.support.programs import ROOT
from tests.support.schedules import Timing, cron, every, once, refused, windows

CLEAN = {
    "type": "Recurrence",
    "recurrence": {
        "frequency": "Week",
        "interval": 1,
        "startTime": "2027-03-01T00:00:00",
        "timeZone": "Tokyo Standard Time",
        "schedule": {"hours": [7, 19], "weekDays": ["Tuesday", "Sunday"]},
    },
}
POLL = {**every(1, "Hour", kind="Http"), "inputs": {"method": "GET", "uri": "@parameters('feed')", "body": None}}
JOBS = [
    {"trigger": CLEAN, "options": {"runOnCreate": False, "missed": "Run", "grace": "P400D", "jitter": "PT0.5S"}},
    {"trigger": every(1, "Month", "2027-03-01T09:00+05:30", monthlyOccurrences=[{"day": "fri", "occurrence": -1}])},
    {"trigger": windows(1, "Hour", delay="PT0S"), "options": {"notBefore": "2027-03-01T09:00+01:00", "maxBacklog": 0}},
    {"trigger": cron("0 9 * * mon", "asia/tokyo", count=3), "options": {"calendar": {"onDayOff": "skip"}}},
    {"trigger": once("2028-01-01", "utc"), "options": {"calendar": {"weekend": [], "holidays": "de-by"}}},
    {"trigger": {**POLL, "conditions": "@parameters('on')", "runtimeConfiguration": {"concurrency": {"runs": None}}}},
    {"trigger": {"type": "Request", "operationOptions": "singleinstance"}},
]


def changed(**recurrence):
    return {**CLEAN, "recurrence": {**CLEAN["recurrence"], **recurrence}}


def limited(**concurrency):
    return {**CLEAN, "runtimeConfiguration": {"concurrency": concurrency}}


@pytest.mark.parametrize(
    "written",
    [
        {"RECURRENCE": {key.upper(): value for key, value in CLEAN["recurrence"].items()}},
        {**CLEAN, "type": " recurrence "},
        {**CLEAN, "type": None, "inputs": {}, "conditions": [], "runtimeConfiguration": {"concurrency": {}}},
        {**CLEAN, "metadata": {"a": 1}, "evaluatedRecurrence": {"b": 2}, "description": "c", "correlation": {"d": 3}},
        changed(frequency=" wEEK", interval="01", timeZone=" tokyo  standard TIME"),
        changed(interval=1.0, endTime="", count=None),
        changed(interval=None, startTime="2027-03-01"),
        changed(startTime=" 2027-03-01 00:00:00.0000000 "),
        changed(schedule={"Hours": "19, 07,", "weekdays": "sun,TUE,Sunday", "minutes": [], "monthDays": [""]}),
        changed(schedule={"hours": ["19", 7, 7], "weekDays": [" tue ", "SUN"], "minutes": " "}),
    ],
)
def test_a_trigger_as_people_write_it_reads_as_the_clean_one(written):
    assert read_trigger(written).model_dump(mode="json") == CLEAN


@pytest.mark.parametrize(
    ("trigger", "target", "words"),
    [
        ([CLEAN], "", "must be an object, not a list"),
        ({"type": "Recurrence"}, "recurrence", "required"),
        ({"type": "Recurence"}, "type", "Did you mean 'Recurrence'?"),
        ({"type": "ApiConnection"}, "type", "'ApiConnection' is a connector"),
        ({"type": "HttpWebhook"}, "type", "'HttpWebhook' is not a supported trigger"),
        ({"type": ["Cron"]}, "type", "not a supported trigger"),
        ({"type": "Cron", "TYPE": "Once"}, "type", "twice"),
        ({**CLEAN, "splitOn": "@triggerBody()"}, "splitOn", "splitOn is not supported"),
        ({**cron("@daily"), "splitOn": "@triggerBody()"}, "splitOn", "splitOn is not supported"),
        ({"type": "Request", "kind": "EventGrid"}, "kind", "'EventGrid' is not allowed"),
        ({"type": "Request", "inputs": {"relativePath": "/a/{b}"}}, "inputs.relativePath", "not supported"),
        ({"type": "Request", "operationOptions": "EnableSchemaValidation"}, "operationOptions", "EnableSchema"),
        ({**limited(runs=2), "operationOptions": "SingleInstance"}, "operationOptions", "contradicts"),
        (limited(runs=101), "runtimeConfiguration.concurrency.runs", "100 or less"),
        (changed(timezon="UTC"), "recurrence.timezon", "Did you mean 'timeZone'?"),
        (changed(frequency="Weekly"), "recurrence.frequency", "'Week'"),
        (changed(interval=True), "recurrence.interval", "whole number, not true"),
        (changed(interval=1.5), "recurrence.interval", "whole number"),
        (changed(interval=float("inf")), "recurrence.interval", "whole number"),
        (changed(interval="9" * 5000), "recurrence.interval", "whole number"),
        (changed(interval=72), "recurrence.interval", "71 or less"),
        (changed(timeZone="Oslo"), "recurrence.timeZone", "Did you mean 'Europe/Oslo'?"),
        (changed(timeZone="../zones"), "recurrence.timeZone", "not a known time zone"),
        (changed(timeZone=1), "recurrence.timeZone", "must be text"),
        (changed(timeZone=None), "recurrence.startTime", "Add a timeZone"),
        (changed(startTime="03/04/2027"), "recurrence.startTime", "year first"),
        (changed(startTime=1_800_000_000), "recurrence.startTime", "year first"),
        (changed(startTime="2027-02-30"), "recurrence.startTime", "not a real time"),
        (changed(startTime="0001-01-01T00:00+14:00"), "recurrence.startTime", "1900 or later"),
        (changed(endTime="2027-02-28"), "recurrence.endTime", "before startTime"),
        (changed(schedule={"minutes": [0, 60]}), "recurrence.schedule.minutes[1]", "59 or less"),
        (changed(schedule={"monthDays": 1}), "recurrence.schedule.monthDays", "use Month"),
        (every(1, "Hour", minutes=5), "recurrence.schedule.minutes", "Day or Week or Month"),
        (every(1, "Month", monthDays=0), "recurrence.schedule.monthDays[0]", "-1 for the last"),
        (
            every(1, "Month", monthDays=1, monthlyOccurrences={"day": "Mon"}),
            "recurrence.schedule.monthlyOccurrences",
            "Keep one",
        ),
        (every(1, "Day", kind="SlidingWindow", hours=1), "recurrence.schedule", "takes no schedule"),
        (windows(1, "Day", delay="P1Y"), "inputs.delay", "no fixed length"),
        (windows(1, "Day", delay="-PT1M"), "inputs.delay", "ISO 8601"),
        (windows(1, "Day", delay="P999999999999999D"), "inputs.delay", "too long"),
        (once("2028-01-01"), "at", "Add a timeZone"),
        (cron("* * *"), "expression", "five fields"),
        (cron("@reboot"), "expression", "@daily"),
        (cron("0 24 * * *"), "expression", "0 to 23"),
        (cron("0 0 * * 1#2/2"), "expression", "not a cron expression"),
        ("[parameters('trigger')]", "", "unresolved"),
        ({"type": "[parameters('type')]"}, "type", "unresolved"),
        ({"recurrence": "@parameters('when')"}, "recurrence", "unresolved"),
        (changed(timeZone="@{parameters('zone')}"), "recurrence.timeZone", "unresolved"),
        (changed(schedule={"hours": ["[int(variables('a'), 1)]"]}), "recurrence.schedule.hours[0]", "unresolved"),
        (cron("0 @{parameters('hour')} * * *"), "expression", "unresolved"),
        ({**POLL, "inputs": {"uri": "[concat(parameters('host'), '/a')]"}}, "inputs.uri", "unresolved"),
        ({**CLEAN, "conditions": ["[parameters('on')]"]}, "conditions[0].expression", "unresolved"),
    ],
)
def test_a_refusal_names_the_field_and_the_remedy(trigger, target, words):
    problem = refused(trigger)
    assert problem.target == f"trigger.{target}".rstrip(".")
    assert words in problem.message


@pytest.mark.parametrize(
    ("options", "target", "words"),
    [
        ({"runOnCreate": "perhaps"}, "runOnCreate", "true or false"),
        ({"grace": "PT0S"}, "grace", "PT1S or more"),
        ({"grace": 60}, "grace", "such as PT30S"),
        ({"notBefore": "2027-01-01T00:00"}, "notBefore", "End it with Z"),
        ({"notBefore": "9999-12-31T23:59-12:00"}, "notBefore", "too far ahead"),
        ({"calendar": {"holidays": "Narnia"}}, "calendar.holidays", "ISO 3166"),
        ({"calendar": {"holidays": "DE-XX"}}, "calendar.holidays", "DE-BY"),
        ({"calendar": {"exclude": ["11.12.2027"]}}, "calendar.exclude[0]", "year first"),
    ],
)
def test_a_wrong_option_is_refused(options, target, words):
    problem = refused(CLEAN, **options)
    assert problem.target == f"options.{target}"
    assert words in problem.message


def test_a_request_trigger_from_logic_apps_keeps_only_what_matters():
    pasted = {"type": "Request", "kind": "Http", "inputs": {"method": "POST", "schema": {"type": "object"}}}
    assert read_trigger(pasted).model_dump(mode="json") == {"type": "Request"}


@pytest.mark.parametrize("job", JOBS)
def test_a_dump_reads_back_equal_and_fits_the_schema(job):
    timing = Timing.read(job)
    dumped = json.loads(timing.model_dump_json())
    assert Timing.read(dumped) == timing
    assert Timing.read(dumped).model_dump(mode="json") == dumped
    jsonschema_rs.validate(Timing.model_json_schema(), dumped)


@pytest.mark.parametrize(
    "trigger",
    [
        changed(interval=0),
        changed(interval=72),
        changed(frequency="Day"),
        {**CLEAN, "type": "SlidingWindow"},
        changed(count=0),
        changed(schedule={"hours": [24]}),
        changed(startTime="soon"),
        changed(unknown=1),
        limited(runs=101),
        {"type": "SlidingWindow", "recurrence": {"frequency": "Day"}, "inputs": {"delay": "P1M"}},
        {"at": "2028-01-01T00:00Z"},
    ],
)
def test_the_schema_refuses_what_the_models_do(trigger):
    assert refused(trigger)
    assert not jsonschema_rs.is_valid(Timing.model_json_schema(), {"trigger": trigger})


@pytest.mark.parametrize(
    ("trigger", "limit", "max_waiting"),
    [
        (CLEAN, None, 10),
        (windows(1, "Hour"), 1, 10),
        ({**CLEAN, "operationOptions": "SingleInstance"}, 1, 10),
        (limited(runs=7, maximumWaitingRuns=0), 7, 0),
        ({**windows(1, "Hour"), "runtimeConfiguration": {"concurrency": {"runs": 4}}}, 4, 10),
    ],
)
def test_overlap_settings(trigger, limit, max_waiting):
    assert (read_trigger(trigger).limit, read_trigger(trigger).max_waiting) == (limit, max_waiting)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (CLEAN, {**limited(runs=2), "conditions": ["@true"]}, True),
        (CLEAN, changed(timeZone="Asia/Tokyo", startTime="2027-02-28T15:00Z"), True),
        (windows(1, "Day"), windows(1, "Day", None, "UTC", delay="PT1M"), True),
        (POLL, {**POLL, "inputs": {"uri": "https://example.com"}}, True),
        (cron("@weekly"), cron("0 0 * * SUN"), True),
        (CLEAN, changed(count=3), False),
        (CLEAN, changed(timeZone="UTC"), False),
        (CLEAN, changed(endTime="2030-01-01"), False),
        (windows(1, "Day"), every(1, "Day"), False),
        (once("2028-01-01", "UTC"), once("2028-01-01", "Asia/Tokyo"), False),
    ],
)
def test_timing_holds_only_what_decides_the_occurrences(one, other, same):
    assert (read_trigger(one).timing == read_trigger(other).timing) is same


@pytest.mark.parametrize(
    ("written", "seconds", "clean"),
    [
        ("pt90m", 5400, "PT1H30M"),
        ("P2W", 1_209_600, "P14D"),
        ("P0Y0M1DT10S", 86_410, "P1DT10S"),
        ("PT7.5S", 7.5, "PT7.5S"),
        ("P0D", 0, "PT0S"),
    ],
)
def test_durations(written, seconds, clean):
    assert parse_duration(written) == timedelta(seconds=seconds)
    assert format_duration(parse_duration(written)) == clean


def test_every_windows_zone_is_known_in_any_case():
    for name in [*win_tz, "Mid-Atlantic Standard Time", "Kamchatka Standard Time"]:
        assert find_zone(name.upper()) is find_zone(find_zone(name).key.lower())


def test_parse_schedule_needs_no_azure_package_and_the_package_alone_imports_nothing():
    program = """
import datetime, sys, scheduling
assert "pydantic" not in sys.modules
now = datetime.datetime(2027, 1, 1, tzinfo=datetime.UTC)
print(scheduling.parse_schedule({"recurrence": {"frequency": "Day"}}, now).next_after(now))
print([name for name in ("azure", "aiohttp", "holidays", "tzlocal") if name in sys.modules])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["2027-01-02 00:00:00+00:00", "[]"]


FIRST_USE_IN_THREADS = """
import json, sys, threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
import scheduling.schedules.timetable

sys.setswitchinterval(1e-5)
triggers = json.loads(sys.argv[1])
with ThreadPoolExecutor(len(triggers), initializer=threading.Barrier(len(triggers)).wait) as threads:
    for timetable in threads.map(lambda each: scheduling.parse_schedule(each, datetime.now(UTC)), triggers):
        print(timetable.description)
"""


def test_threads_can_read_the_first_schedules_of_a_process_together():
    triggers = [CLEAN, cron("0 9 * * *"), {"type": "RRule", "rule": "FREQ=DAILY"}] * 4
    command = [sys.executable, "-c", FIRST_USE_IN_THREADS, json.dumps(triggers)]
    descriptions = subprocess.check_output(command, cwd=ROOT, timeout=60).splitlines()
    assert descriptions == descriptions[:3] * 4
