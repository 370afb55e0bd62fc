"""Sets the Python process up for bursts of runs, where its app asks for that."""

import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

MOST_FILES = 10_240  # macOS allows no more
_YOUNG_OBJECTS = 250_000


def load(module: str) -> None:
    """Import it quickly. It lives as long as the process, so the collector need never look at it."""
    gc.disable()
    try:
        import_module(module)
    finally:
        gc.freeze()
        gc.enable()


# CPython keeps frames in blocks of 16 KiB, and frees a block as soon as it is empty. Nested imports cross the end of
# one about a thousand times, with two system calls each time. This frame gets a large block, which the imports share.
load.__code__ = load.__code__.replace(co_stacksize=1 << 15)


def collect_garbage() -> None:
    """The collector counts objects and not bytes, so as it is set here it would let large ones pile up."""
    if gc.get_threshold()[0] == _YOUNG_OBJECTS:
        gc.collect()


def prepare_for_bursts() -> None:
    from asyncio import sslproto  # the command line uses `load`, and starts without asyncio

    # A burst makes many objects and little garbage; by default they would be scanned after every 700.
    gc.set_threshold(_YOUNG_OBJECTS, 1, 1)
    # asyncio gives each TLS connection a buffer of 256 KiB, and a record holds only 16.
    sslproto.SSLProtocol.max_size = 32 * 1024
    if sdk := sys.modules.get("azure.core.settings"):
        sdk.settings.tracing_enabled.set_value(False)  # or each call looks it up in the environment three times
    if sys.platform == "win32":
        return
    import fcntl
    import resource

    # Each attempt holds a socket, and many systems allow 1,024 files or fewer unless asked.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, MOST_FILES)
    with suppress(ValueError, OSError), Path(os.devnull).open("rb") as nothing:
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        # Linux stalls a threaded process each time its table of files doubles. Better now than in a burst.
        os.close(fcntl.fcntl(nothing, fcntl.F_DUPFD, wanted - 1))
