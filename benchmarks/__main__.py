"""Measures Tickless beside its peers, on Linux and over loopback, and prints Markdown. Use a quiet machine."""

import argparse
import os
import platform
import resource
import shutil
import signal
import sys
import time
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.parts import (
    backup,
    calls,
    capacity,
    crowds,
    footprint,
    limits,
    listing,
    loops,
    processor,
    punctuality,
    schedules,
    throughput,
    wide,
)
from benchmarks.sides import SIDES, TEMPORAL
from benchmarks.table import Table
from tests.support.programs import ROOT, TOOLS

PARTS = {
    "lateness": punctuality.lateness,
    "burst": punctuality.burst,
    "create": throughput.create,
    "next": schedules.next_occurrence,
    "calls": calls.storage_calls,
    "processor": processor.processor,
    "catchup": throughput.catch_up,
    "foreach": loops.foreach,
    "sleeping": footprint.sleeping,
    "memory": crowds.memory,
    "dead": crowds.dead_targets,
    "limits": limits.limits,
    "capacity": capacity.capacity,
    "backup": backup.backup,
    "listing": listing.listing,
    "wide": wide.wide,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(PARTS)} (default: all)")
    parser.add_argument("--rounds", type=int, metavar="N", help="default: 3, or 1 with --quick")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs; no target is judged")
    parser.add_argument("--temporal", action="store_true", help="needs `temporal` on PATH, and the package temporalio")
    parser.add_argument("--only", action="append", choices=SIDES, help="leave out the other schedulers; may repeat")
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="a checkout to compare with, in `processor`")
    parser.add_argument("--plot", nargs="?", type=Path, const=ROOT / "docs/performance.png", metavar="FILE")
    asked = parser.parse_args()
    _prepare_process()
    sides = asked.only or [side for side in SIDES if asked.temporal or side != TEMPORAL]
    if unknown := [name for name in asked.names if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]}. Choose from {', '.join(PARTS)}.")
    if asked.rounds is not None and asked.rounds < 1:
        parser.error("--rounds must be at least 1.")
    if asked.against and not (asked.against / "function_app.py").is_file():
        parser.error(f"{asked.against} is not a checkout of Tickless: it has no function_app.py.")
    if TEMPORAL in sides and not shutil.which("temporal"):
        parser.error("`temporal` is not on PATH. Install conda-forge's temporalio-cli.")

    against = asked.against and asked.against.resolve()
    rounds, tables = asked.rounds or (1 if asked.quick else 3), {}
    print(
        f"Python {platform.python_version()} on {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start. "
        f"Medians of {rounds} interleaved round(s).\n"
    )
    for name in asked.names or PARTS:
        began, table = time.monotonic(), Table(name)
        with Bench(sides, rounds, asked.quick, against) as bench, table.trying("The whole part"):
            PARTS[name](bench, table)
        tables[name] = table
        print(table.markdown(judged=not asked.quick), flush=True)
        print(f"({name} took {time.monotonic() - began:.0f} s)", file=sys.stderr)
    if asked.plot:
        from benchmarks.plot import draw

        draw(tables, asked.plot)
    return int(any(table.faults for table in tables.values()))


def _prepare_process() -> None:
    """Every process that is measured inherits this: default settings, no proxy, and room for a burst's sockets."""
    for name in list(os.environ):
        if name.upper().startswith(("TICKLESS_", "AZURE", "PYTHONDONTWRITE")) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ["TICKLESS_ALLOWED_NETWORKS"] = "127.0.0.0/8"
    os.environ["PATH"] += f"{os.pathsep}{TOOLS / 'bin'}"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that they are all ended too
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 10_240), hard))


if __name__ == "__main__":
    sys.exit(main())
