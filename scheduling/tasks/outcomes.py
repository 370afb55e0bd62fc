"""What a task's return value or exception comes to."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from traceback import format_exception_only, walk_tb
from typing import Any

from pydantic_core import from_json, to_json

from scheduling.actions.attempts import Outcome, Result
from scheduling.model.json_text import MAX_BYTES
from scheduling.model.regexes import regex
from scheduling.outbound.retry import LONGEST_DELAY, RetryPolicy
from scheduling.secrets.credentials import in_text, names_credential
from scheduling.tasks.run import DoNotRetry, RetryAfter

LONGEST_ERROR, LONGEST_TRACEBACK = 500, 1000
LONGEST_READ = 4000  # of a message, which is searched for secrets before it is cut
MOST_FRAMES, MOST_CAUSES = 6, 3
SHORTEST_SECRET = 6  # in a setting, so that USE_KEY_VAULT=1 does not hide every 1
_AUTHORIZATION = regex(r"\b(?:[Bb]earer|Basic) +([\w.~+/=-]{16,})")

Redact = Callable[[str, list[str], int], str]  # a text, more secrets than the job's own, and a length


def returned(value: Any, *, is_read: bool) -> Outcome:
    if not is_read:
        return Outcome(Result.SUCCEEDED)
    # Neither failure is retried, since the task has done its work.
    try:
        text = to_json(value, inf_nan_mode="null")
    except ValueError:
        return Outcome(Result.FAILED, error="The task ran, but what it returned cannot be written as JSON.")
    if len(text) > MAX_BYTES:
        return Outcome(Result.FAILED, error=f"The task ran, but it returned more than {MAX_BYTES // 1024} KiB.")
    return Outcome(Result.SUCCEEDED, output={"body": from_json(text)})


def raised(
    error: BaseException, retry: RetryPolicy, now: datetime, environ: Mapping[str, str], redact: Redact
) -> Outcome:
    # A TaskGroup wraps even a single exception.
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    causes = error.exceptions[:MOST_CAUSES] if isinstance(error, BaseExceptionGroup) else [cause] if cause else []
    lines = [f"Caused by {_summary(each)}" for each in causes]
    summary, trace = _summary(error), "\n".join([_frames(error), *lines]).strip()
    # A task can read any setting, and can quote a credential that it got elsewhere.
    messages = (_summary(each).partition(": ")[2] for each in (error, *causes))  # KeyError names no credential
    secrets = [*_in_settings(environ), *(secret for message in messages for secret in _in(message))]
    delay = min(max(error.delay, timedelta(seconds=1)), LONGEST_DELAY) if isinstance(error, RetryAfter) else None
    return Outcome(
        Result.FAILED,
        retryable=not isinstance(error, DoNotRetry),
        retry=retry,
        until=now + delay if delay else None,
        error=redact(summary, secrets, LONGEST_ERROR),
        reply=redact(trace, secrets, LONGEST_TRACEBACK) or None,
    )


def _summary(error: BaseException) -> str:
    text = "".join(format_exception_only(error)).strip().removeprefix("scheduling.tasks.run.")
    return text[:LONGEST_READ].encode(errors="replace").decode()


def _frames(error: BaseException) -> str:
    """The task's own frame and the last few. They are without their source lines, which can hold a secret."""
    frames = [
        f"{Path(frame.f_code.co_filename).name}, line {line}, in {frame.f_code.co_name}"
        for frame, line in walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith("scheduling.")
    ]
    return "\n".join([frames[0], "...", *frames[1 - MOST_FRAMES :]] if len(frames) > MOST_FRAMES else frames)


def _in_settings(environ: Mapping[str, str]) -> Iterator[str]:
    for name, value in environ.items():
        if names_credential(name) and name not in ("PWD", "OLDPWD") and len(value) >= SHORTEST_SECRET:
            yield value
        else:
            yield from _in(value)


def _in(text: str) -> Iterator[str]:
    yield from (text[start:stop] for _, start, stop in in_text(text))
    yield from _AUTHORIZATION.findall(text)
