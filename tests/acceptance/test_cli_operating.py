import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.command import every, job, on_a_terminal, tickless, write
from tests.support.proxy import Fault, Proxy
from tests.support.target import Reply

REQUEST = {"type": "Request"}


@pytest.fixture
def cli(server):
    return lambda *arguments, **more: tickless(*arguments, "--url", server.url, **more)


def ago(**length):
    return (datetime.now(UTC) - timedelta(**length)).isoformat()


def test_an_imported_old_window_runs_no_past_window(cli, server, target, tmp_path):
    trigger = every("Second", "[parameters('seconds')]", "SlidingWindow", startTime="2019-05-13T14:00:00Z")
    definition = {"triggers": {"Window": trigger}, "actions": job(None, "[variables('uri')]")["actions"]}
    template = {
        "parameters": {"seconds": {"type": "int", "defaultValue": 1}, "site": {"type": "string"}},
        "variables": {"uri": "[concat(parameters('site'), '/load')]"},
        "resources": [{"type": "Microsoft.Logic/workflows", "name": "load", "properties": {"definition": definition}}],
    }
    values = write(tmp_path / "values.json", {"parameters": {"site": {"value": target.url}}})
    file, jobs = write(tmp_path / "template.json", template), tmp_path / "jobs"

    cutover = tickless("import", file, "--out", jobs, "--parameters", values, "--json").json()["cutover"]
    assert cli("apply", jobs).code == 0
    ends = [call.headers["x-tickless-window-end"] for call in target.wait(2, "/load")]
    assert datetime.fromisoformat(ends[0]) == datetime.fromisoformat(cutover)

    etag = server.get("/jobs/load").json()["etag"]
    assert cli("apply", jobs).out.endswith("1 unchanged.\n")
    assert server.get("/jobs/load").json()["etag"] == etag


def test_an_outage_is_replayed_oldest_first_and_only_once(cli, server, target, tmp_path):
    target.answer("/", Reply(500))
    write(tmp_path / "jobs/days.json", job(every("Day", kind="SlidingWindow", startTime=ago(days=4.5)), target.url))
    write(tmp_path / "jobs/other.json", job(every("Day"), target.url))
    assert "6 runs at once" in cli("apply", tmp_path / "jobs").out
    server.wait_for_runs("days", 5, "Failed")
    server.wait_for_runs("other", 1, "Failed")
    assert [each["id"] for each in cli("list", "--failing", "--json").json()] == ["days", "other"]
    replay = ("resubmit", "--status", "Failed", "--since", "1h", "--json")

    assert len(cli(*replay, "--dry-run").json()["runs"]) == 6
    assert cli(*replay, "--until", "30m").json()["runs"] == []
    assert cli("resubmit", "--status", "Failed").code == 1
    assert len(target.calls) == 6

    # Too soon: the resubmissions fail too, and are the ones to replay next.
    assert len(cli(*replay).json()["runs"]) == 6
    server.wait_for_runs("days", 10, "Failed")
    server.wait_for_runs("other", 2, "Failed")

    target.answer("/", Reply(200))
    assert len(cli(*replay).json()["runs"]) == 6
    server.wait_for_runs("days", 5)
    server.wait_for_runs("other", 1)
    windows = [end for call in target.calls if (end := call.headers["x-tickless-window-end"])]
    assert windows == sorted(set(windows)) * 3

    assert cli(*replay).json()["runs"] == []
    assert len(target.calls) == 18


def test_users_text_is_shown_as_text(cli, server, target):
    text = "<b>x</b> [bold red]y[/] [/nothing] :bomb: \x1b]0;title\x07\x1b[2J\x9b2J"
    target.answer("/", Reply(400, text.encode()))
    server.put("/jobs/loud", job(every("Day"), target.url, description=text))
    [run] = server.wait_for_runs("loud", 1, "Failed")

    for arguments in (("show", "loud"), ("show", "loud", run["id"]), ("apply", text)):
        for shown in (cli(*arguments)[1:], [on_a_terminal(*arguments, "--url", server.url).decode()]):
            shown = "".join(shown)
            assert "<b>x</b> [bold red]y[/] [/nothing] :bomb:" in shown
            assert not any(escape in shown for escape in ("\x1b]", "\x1b[2J", "\x07", "\x9b"))
    as_json = cli("show", "loud", "--json")
    assert as_json.out.isascii() and "\x1b" not in as_json.out and as_json.json()["description"] == text


def test_progress_goes_only_to_a_terminal(cli, server):
    for name in "abc":
        server.put(f"/jobs/{name}", job(REQUEST))
    assert b"3/3" in on_a_terminal("pause", "--all", "--url", server.url)
    assert cli("resume", "--all").err == ""


def test_a_job_is_run_paused_resumed_backfilled_repaired_and_deleted(cli, server, target):
    document = job(every("Day", startTime=ago(days=30.5)), target.url)
    document["actions"]["Call"]["inputs"]["body"] = "@triggerBody()"
    server.put("/jobs/daily", document)

    assert cli("run", "daily", "--dry-run").code == 0
    [ran] = cli("run", "daily", "--body", '{"n": 1}', "--wait", "--json").json()["jobs"]
    assert ran["run"]["status"] == "Succeeded" and [call.json() for call in target.calls] == [{"n": 1}]
    assert "column 2" in cli("run", "daily", "--body", "{n}").err

    assert cli("pause", "daily", "--json").json()["jobs"][0]["state"] == "Paused"
    assert [each["id"] for each in cli("list", "--state", "paused", "--json").json()] == ["daily"]
    assert "Active" in cli("resume", "--prefix", "dai").out

    assert "3 runs would start" in cli("backfill", "daily", "--start", "3d", "--dry-run").out
    assert cli("backfill", "daily", "--start", "3d", "--end", "1d", "--json").json()["jobs"][0]["count"] == 2
    server.wait_for_runs("daily", 3)
    assert len(cli("runs", "daily", "--json").json()) == 3
    newest = cli("runs", "daily", "--limit", 1)
    assert len(newest.out.splitlines()) == 2 and "--limit 0" in newest.err

    target.answer("/", Reply(404))
    failed = cli("run", "daily", "--wait")
    assert failed.code == 1 and "404" in failed.err
    assert cli("resubmit", "daily", ran["run"]["id"], "--json").json()["runs"][0]["result"]["origin"] == "Resubmit"

    assert "queue message" in cli("repair", "daily").out
    assert cli("pause", "daily", "misspelt").err == "Error: There is no job misspelt.\n"
    assert server.get("/jobs/daily").json()["state"] == "Active"
    assert cli("delete", "daily").code == 0
    assert cli("show", "daily").code == 1


def test_cancel_ends_every_unfinished_run_without_starting_the_waiting(cli, server):
    wait = {"type": "Wait", "inputs": {"interval": {"count": 1, "unit": "Day"}}}
    server.put("/jobs/slow", {"trigger": REQUEST | {"operationOptions": "SingleInstance"}, "actions": {"Wait": wait}})
    for _ in range(3):
        assert cli("run", "slow").code == 0
    server.wait_for_runs("slow", 1, "Running")

    assert len(cli("cancel", "slow", "--json").json()["runs"]) == 3
    runs = server.wait_for_runs("slow", 3, "Cancelled")
    assert sum(run["startTime"] is not None for run in runs) == 1
    assert cli("cancel", "slow").out == "There is no run to cancel.\n"


def test_a_backfill_outlasts_a_cancel_but_not_a_stop(cli, server):
    wait = {"type": "Wait", "inputs": {"interval": {"count": 1, "unit": "Day"}}}
    server.put("/jobs/slow", {"trigger": every("Day", startTime=ago(days=30.5)), "actions": {"Wait": wait}})
    assert "5 runs will start" in cli("backfill", "slow", "--start", "5d").out
    server.wait_for_runs("slow", 1, "Running")
    assert "tickless backfill slow --stop" in cli("cancel", "slow").err
    server.wait_for_runs("slow", 1, "Running")

    assert cli("backfill", "slow", "--stop", "--dry-run").out == "slow  would stop backfilling\n"
    assert cli("backfill", "slow", "--stop").code == 0
    rest, first = sorted(server.wait_for_runs("slow", 2, "Cancelled"), key=lambda run: run["count"] is None)
    assert rest["count"] == 3

    replay = cli("resubmit", "slow", "--status", "Cancelled", "--since", "1h", "--json")
    assert replay.code == 0 and [run["id"] for run in replay.json()["runs"]] == [first["id"], rest["id"]]
    assert "No new run" in cli("resubmit", "slow", first["id"]).err


def test_the_shell_completes_commands_and_ids(server, monkeypatch):
    for name in ("billing", "backup", "report"):
        server.put(f"/jobs/{name}", job(REQUEST))
    monkeypatch.setenv("TICKLESS_URL", server.url)
    monkeypatch.setenv("_TICKLESS_COMPLETE", "complete_bash")
    for line, words in (
        ("tickless resu", ["resume", "resubmit"]),
        ("tickless show b", ["backup", "billing"]),
    ):
        monkeypatch.setenv("COMP_WORDS", line)
        monkeypatch.setenv("COMP_CWORD", str(line.count(" ")))
        assert tickless().out.split() == words


def test_preview_agrees_with_the_server(server, tmp_path):
    document = job(every("Month", timeZone="Europe/Oslo", schedule={"monthDays": [-1], "hours": [2]}))
    now = "2027-03-10T13:25:07Z"
    local = tickless("preview", write(tmp_path / "a.json", document), "--now", now, "--json")
    assert local.json() == json.loads(server.post("/preview", document | {"now": now}).body)


def test_run_is_tried_again_through_lost_replies_and_makes_one_run_for_each_command(server, target):
    server.put("/jobs/pay", job({"type": "Request"}, target.url))
    proxy, faults = Proxy(server.url), iter([Fault.DROP_REPLY, Reply(502, b"<html>", {"Retry-After": "1"})])
    proxy.fault = lambda call: next(faults, None) if call.method == "POST" else None
    try:
        command = ("run", "pay", "--body", "[1]", "--wait", "--json", "--url", proxy.connection_string)
        made = [tickless(*command).json()["jobs"][0]["run"]["id"] for _ in range(2)]
    finally:
        proxy.stop()
    keys = [call.headers["Idempotency-Key"] for call in proxy.calls if call.method == "POST"]
    assert keys == [keys[0]] * 3 + [keys[3]] and keys[3] != keys[0]
    assert [run["id"] for run in server.collect("/jobs/pay/runs")] == made[::-1]
    assert len(target.calls) == 2
