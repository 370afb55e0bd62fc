"""Select, Query and Table, when their items take too long for one write. Here each slice has one item."""

import asyncio

import pytest

from scheduling.document import compiled_inputs, expression_context
from scheduling.runs import values
from tests.simulation.rig import DAY, HOUR, call, once, virtual
from tests.simulation.test_flows import bodies, chain, change, compose, each, run_of, variable

SEND = call(body="@body('Work')")
COLUMNS = [{"header": "n", "value": "@div(item(), 2.0)"}, {"header": "list", "value": "@range(0, item())"}]


@pytest.fixture(autouse=True, params=[2, 4096], ids=["payloads", "in the row"])
def one_at_a_time(request, monkeypatch):
    monkeypatch.setattr(expression_context, "SLICE_SECONDS", 0)
    monkeypatch.setattr(values, "LARGEST_IN_ROW", request.param)


def work(kind, count=4, **inputs):
    return {"type": kind, "inputs": {"from": f"@range(0, {count})", **inputs}}


def under_way(rig):
    return any(b'"items_done"' in row.blobs["state"] for row, _ in rig.cloud.runs.rows.values())


async def until_under_way(rig):
    while not under_way(rig):
        assert rig.cloud.loop.time() < 20
        await asyncio.sleep(0.001)


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        (work("Select", select={"n": "@mod(item(), 2)"}), [{"n": 0}, {"n": 1}, {"n": 0}, {"n": 1}]),
        (work("Select", select="@null"), [None] * 4),
        (work("Select", 1, select="@item()"), [0]),
        (work("Select", 0, select="@item()"), []),
        (work("Query", where="@not(equals(item(), 2))"), [0, 1, 3]),
        (work("Table", 3, format="CSV", columns=COLUMNS), 'n,list\r\n0,[]\r\n0.5,[0]\r\n1,"[0,1]"\r\n'),
    ],
)
@virtual
async def test_the_slices_make_one_result(rig, action, expected):
    run = await run_of(rig, Work=action, Send=SEND)
    assert (run.status, bodies(rig)) == ("Succeeded", [expected])
    assert not rig.cloud.payloads.rows


@virtual
async def test_slices_in_a_loop_belong_to_their_iteration(rig):
    await run_of(rig, Each=each([10, 20], Work=work("Select", 2, select="@add(item(), items('Each'))"), Send=SEND))
    assert sorted(bodies(rig)) == [[10, 11], [20, 21]]


@virtual
async def test_every_slice_sees_the_same_time_and_variables_even_after_a_crash(rig):
    rig.take(0.05)
    after = {"runAfter": {"V": ["Succeeded"]}}
    select = work("Select", 40, select=["@utcNow()", "@variables('n')", "@item()", "@guid()"])
    scope = {"type": "Scope", "actions": chain(Call=call(), Set=change("Set", "n", 2))}
    beside = chain(V=variable("n", "integer", 1), Beside=scope)
    last = call("Work", "Beside", body="@body('Work')")
    await rig.save(once(10), beside | {"Work": select | after, "Send": last})
    await rig.until(10)
    await until_under_way(rig)
    rig.strike("runs.update", "die after", skip=25)
    await rig.until(HOUR)
    [run], (times, numbers, items, ids) = await rig.runs(), zip(*bodies(rig)[-1], strict=True)
    assert run.steps["Work"].start_time < run.steps["Set"].end_time < run.steps["Work"].end_time
    assert (len(set(times)), set(numbers), items, len(set(ids))) == (1, {1}, tuple(range(40)), 40)


@pytest.mark.parametrize(
    ("select", "seconds", "error"),
    [
        ("@div(1, sub(item(), 2))", DAY, "Cannot divide by zero"),
        ("@outputs('Large')", DAY, "too much data"),
        ("@item()", 0, "take too long"),
    ],
)
@virtual
async def test_a_later_slice_can_fail_and_the_limits_count_all_slices(rig, monkeypatch, select, seconds, error):
    monkeypatch.setattr(compiled_inputs, "LONGEST_SECONDS", seconds)
    large = compose(f"@join(range(0, 100000), '{'x' * 25}')" if "Large" in select else 1)
    run = await run_of(rig, Large=large, Work=work("Select", select=select), Send=SEND)
    assert (run.status, rig.calls) == ("Failed", [])
    assert run.error.startswith("Work: inputs.select")
    assert error in run.error


@pytest.mark.parametrize("count", ["1", "300"])
@virtual
async def test_the_action_fails_if_a_new_setting_changes_its_items_between_two_slices(rig, count):
    settings = rig.cloud.processes[0].performer.settings = {"TICKLESS_SECRET_N": "40"}
    select = work("Select", "int(appsetting('TICKLESS_SECRET_N'))", select="@item()")
    await rig.save(once(10), chain(Work=select, Send=SEND))
    await rig.until(10.2)
    assert under_way(rig)
    settings["TICKLESS_SECRET_N"] = count
    await rig.until(20)
    [run] = await rig.runs()
    assert (run.status, rig.calls) == ("Failed", [])
    assert "number of items changed" in run.error


@virtual
async def test_a_full_history_shows_the_whole_result(rig):
    await rig.save(once(10), {"Work": work("Select", select="@item()")}, options={"history": "Full"})
    await rig.until(HOUR)
    assert (await rig.runs())[0].steps["Work"].outputs == '{"body":[0,1,2,3]}'


@virtual
async def test_a_run_can_be_cancelled_between_two_slices(rig):
    await rig.save(once(10), chain(Work=work("Select", 200, select="@item()"), Send=SEND))
    await rig.until(10)
    await until_under_way(rig)
    await rig.do("cancel", (await rig.runs())[0].id)
    await rig.until(DAY)
    [run] = await rig.runs()
    assert (run.status, run.steps["Work"].status, rig.calls) == ("Cancelled", "Cancelled", [])
    assert not rig.cloud.payloads.rows
