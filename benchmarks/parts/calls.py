"""How many requests the Azure SDKs send."""

import asyncio
import time
from base64 import b64decode
from contextlib import AsyncExitStack

import azure.functions as func

from benchmarks.bench import Bench
from benchmarks.filling import put
from benchmarks.parts.punctuality import delays
from benchmarks.peers import Job
from benchmarks.sides import AZURITE, Tickless
from benchmarks.table import Table
from scheduling.scheduler import Scheduler
from scheduling.storage.interface import Delivery
from tests.support.proxy import Proxy

_INTERVAL = 20  # leaves time between two runs to see what idle jobs cost


def storage_calls(bench: Bench, table: Table) -> None:
    table.note = (
        "Requests that reach a proxy in front of Azurite. The queue trigger's own are not among them: "
        "the Functions host polls the queue, and deletes each message that it has delivered."
    )
    with bench.account() as account:
        asyncio.run(_count(bench, table, account))


async def _count(bench: Bench, table: Table, account: str) -> None:
    from scheduling.storage.azure import connect

    proxy, target = Proxy(account), bench.target
    api, worker = (Scheduler(func.FunctionApp(), tune_process=True) for _ in range(2))  # two instances, as on Azure
    direct, counted = (connect({"AzureWebJobsStorage": each}) for each in (account, proxy.connection_string))
    for instance in (api, worker):
        await instance.start(counted)

    async def wake(delivery: Delivery) -> None:
        await worker.wake(b64decode(delivery.text))
        await direct.queue.remove(delivery.receipt)

    async def deliver(seconds: float, *jobs: Job) -> None:
        """Stand in for the queue trigger, around the proxy. With jobs, stop once each has made its one call."""
        end = time.monotonic() + seconds
        async with asyncio.TaskGroup() as invocations:
            while time.monotonic() < end and not (jobs and target.wait(len(jobs), 0)):
                for delivery in (batch := await direct.queue.receive(32, 60)):
                    invocations.create_task(wake(delivery))
                await asyncio.sleep(0 if batch else 0.1)
        await asyncio.sleep(0.5)  # a bundle is removed after its last wake-up
        if jobs:
            delays([job._replace(count=1) for job in jobs], target.take())

    def note(row: str, most: int, runs: int = 1) -> None:
        table.add(row, AZURITE, len(proxy.calls) / runs)
        table.compare(row, AZURITE, most=most)
        proxy.calls.clear()

    async with AsyncExitStack() as stack:
        stack.callback(proxy.stop)
        for part in (direct, counted, api, worker):
            stack.push_async_callback(part.close)
        await put(api, Job("first", target.url("first"), int(time.time())))
        await deliver(2)  # the tables and the queue come into being
        target.take()
        proxy.calls.clear()
        for name, count in (("once", 1), ("often", 365)):
            job = Job(name, target.url(name), int(time.time()) + Tickless.notice + 1, count, _INTERVAL)
            await put(api, job)
            note(f"Creating a job that runs {name}", 3)
            await deliver(Tickless.notice + 3, job)
            note(f"A plain run of a job that runs {name}", 5)
        await deliver(_INTERVAL + 3, job._replace(start=job.start + _INTERVAL))
        note("Its next run, on the same instance", 4)
        idle = bench.size(10, 1)
        await deliver(idle)
        note(f"Both jobs idle for {idle} s", 0)
        await api.answer(func.HttpRequest("DELETE", "http://127.0.0.1/api/jobs/often", body=b""))
        await deliver(2)
        start, many = int(time.time()) + 2 * Tickless.notice, bench.size(100, 8)
        jobs = [Job(f"j{n}", target.url(f"j{n}"), start, 365, _INTERVAL) for n in range(many)]
        await asyncio.gather(*(put(api, job) for job in jobs))
        proxy.calls.clear()
        await deliver(2 * Tickless.notice + 3, *jobs)
        note(f"A plain run, among {many} that are due together", 5, many)
        await deliver(_INTERVAL + 3, *(job._replace(start=start + _INTERVAL) for job in jobs))
        note("Their next runs, on the same instance", 4, many)
