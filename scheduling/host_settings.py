"""What host.json says, as far as it bears on Tickless."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

from scheduling.model.classes import dataclass
from scheduling.model.errors import InvalidInput
from scheduling.model.json_text import read_json
from scheduling.settings import BadSetting

T = TypeVar("T")

_OVERRIDE = "azurefunctionsjobhost__"  # an app setting with this prefix wins over the file
_QUEUES = "extensions.queues."


@dataclass(frozen=True, slots=True)
class HostSettings:
    """The defaults are the host's own."""

    batch_size: int = 16
    new_batch_threshold: int = 8
    max_polling_interval: timedelta = timedelta(minutes=1)
    visibility_timeout: timedelta = timedelta()
    max_dequeue_count: int = 5
    base64: bool = True
    dynamic_concurrency: bool = False
    function_timeout: timedelta | None = timedelta(minutes=30)  # None for no limit
    route_prefix: str = "api"

    @classmethod
    def read(cls, path: Path | None, environ: Mapping[str, str]) -> "HostSettings":
        written = dict(_flatten("", read_settings(path)))
        for name, value in environ.items():
            if name.lower().startswith(_OVERRIDE):
                written[name.lower().removeprefix(_OVERRIDE).replace("__", ".")] = value

        def get(name: str, read: Callable[[str], T], default: T) -> T:
            text = written.get(name.lower())
            try:
                return default if text is None else read(text.strip())
            except (ValueError, OverflowError) as error:
                raise BadSetting(f"{path or 'host.json'}: {name}: {error}.") from None

        stock = cls()
        batch_size = get(_QUEUES + "batchSize", int, stock.batch_size)
        usual_timeout = timedelta(minutes=5) if environ.get("WEBSITE_SKU") == "Dynamic" else stock.function_timeout
        return cls(
            batch_size=batch_size,
            new_batch_threshold=get(_QUEUES + "newBatchThreshold", int, batch_size // 2),
            max_polling_interval=get(_QUEUES + "maxPollingInterval", _span, stock.max_polling_interval),
            visibility_timeout=get(_QUEUES + "visibilityTimeout", _span, stock.visibility_timeout),
            max_dequeue_count=get(_QUEUES + "maxDequeueCount", int, stock.max_dequeue_count),
            base64=get(_QUEUES + "messageEncoding", lambda text: text.lower() == "base64", stock.base64),
            dynamic_concurrency=get(
                "concurrency.dynamicConcurrencyEnabled", lambda text: text.lower() == "true", False
            ),
            function_timeout=get("functionTimeout", _limit, usual_timeout),
            route_prefix=get("extensions.http.routePrefix", lambda text: text.strip("/"), stock.route_prefix),
        )

    @property
    def may_poison(self) -> bool:
        """Whether an outage can use up a message's deliveries."""
        return self.max_dequeue_count < 1_000_000

    def warnings(self) -> list[str]:
        """Each setting that makes runs late, and what to set it to."""
        return [f"In host.json, {warning}" for warning in self._warnings()]

    def _warnings(self) -> Iterator[str]:
        if (seconds := self.max_polling_interval.total_seconds()) > 2:
            yield f'{_QUEUES}maxPollingInterval lets a run start up to {seconds:g} s late. Set it to "00:00:01".'
        if self.dynamic_concurrency:
            yield (
                "concurrency.dynamicConcurrencyEnabled lets the host take few messages at once, "
                "so runs that are due together can start late. Set it to false."
            )
        elif (slots := self.batch_size + self.new_batch_threshold) < 100:
            yield (
                f"{_QUEUES}batchSize and newBatchThreshold allow about {slots} runs at once, and further runs start "
                "late. "
                "Set them to 32 and 1500."
            )
        if (seconds := self.visibility_timeout.total_seconds()) > 10:
            yield f'{_QUEUES}visibilityTimeout makes a run {seconds:g} s late after a failure. Set it to "00:00:05".'
        if self.function_timeout and self.function_timeout < timedelta(minutes=15):
            yield (
                "functionTimeout can stop a worker during a slow call, which is then repeated late. "
                'Set it to "00:30:00" if your plan allows that.'
            )


def read_settings(path: Path | None) -> dict[str, Any]:
    try:
        document = read_json(path.read_bytes(), 1024 * 1024, comments=True) if path else {}
    except InvalidInput as error:
        raise BadSetting(f"{path}: {error}") from None
    if not isinstance(document, dict):
        raise BadSetting(f"{path} must hold a JSON object.")
    return document


def _flatten(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """As the host does, which reads names in any case and every value as text."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flatten(f"{name}.{key}".removeprefix("."), item)
    elif value is not None:
        yield name.lower(), str(value)


def _limit(text: str) -> timedelta | None:
    return None if text.startswith("-") else _span(text)


def _span(text: str) -> timedelta:
    """A .NET TimeSpan."""
    if text.isdecimal():
        return timedelta(days=int(text))
    if not (parts := re.fullmatch(r"(?:(\d+)\.)?(\d+):(\d+)(?::(\d+(?:\.\d+)?))?", text)):
        raise ValueError(f"{text!r} is not a time such as 00:00:05")
    days, hours, minutes, seconds = (float(part or 0) for part in parts.groups())
    return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
