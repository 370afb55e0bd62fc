"""What it costs to hold many jobs."""

import asyncio
from random import Random

from benchmarks.bench import Bench
from benchmarks.filling import fill, sleepers
from benchmarks.load import request
from benchmarks.parts.punctuality import P50, P99, steady
from benchmarks.sides import SQLITE
from benchmarks.table import Table

_GET, _PAGE, _RESIDENT = "GET of a job (ms)", "A page of 100 jobs (ms)", "Peak resident memory (MB)"


def sleeping(bench: Bench, table: Table) -> None:
    table.note = "Tickless on SQLite with this many daily jobs asleep, while ten more are due each second."
    stores = {}
    for count in bench.size((1000, 100_000), (100, 1000)):
        jobs, folder = sleepers(count, bench.target.url("never")), bench.folder()
        asyncio.run(fill(folder, jobs))
        stores[f"{count:,} jobs"] = folder, [job.id for job in Random(0).choices(jobs, k=bench.size(1000, 10))]
    for name in bench.turns(stores):
        folder, some = stores[name]
        with table.trying(name), bench.start(SQLITE, folder) as side:
            figures = steady(bench, side)
            figures[_GET] = side.milliseconds([request("GET", f"jobs/{job}") for job in some])
            figures[_PAGE] = side.milliseconds([request("GET", "jobs?limit=100")] * bench.size(30, 2))
            for row, figure in (figures | {_RESIDENT: side.peak_megabytes()}).items():
                table.add(row, name, figure)
    few, many = stores
    for row in (P50, P99, _GET, _PAGE):
        table.compare(row, many, [few], most=1.5)
    table.compare(_RESIDENT, many, most=150)
