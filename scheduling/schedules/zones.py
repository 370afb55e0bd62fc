"""Time zones by Windows id, IANA name or offset, read from the tzdata package so that every machine agrees."""

import re
from datetime import timedelta, timezone
from functools import cache
from importlib.resources import files
from io import BytesIO
from struct import pack
from zoneinfo import ZoneInfo

from scheduling.model.dates import OFFSET, read_offset
from scheduling.model.errors import quoted
from scheduling.model.regexes import regex
from scheduling.schedules.zone_hints import hint, refuse_abbreviation

_OFFSET = regex(rf"(?:UTC|GMT)? ?{OFFSET}", re.IGNORECASE)
# Logic Apps still offers these two, which Windows has retired.
_RETIRED = {"Mid-Atlantic Standard Time": "Etc/GMT+2", "Kamchatka Standard Time": "Asia/Kamchatka"}


def find_zone(name: str | None) -> ZoneInfo:
    return _load(_look_up("UTC" if name is None else name)[1])


def zone_name(name: str) -> str:
    """The name of a schedule's zone, in its official letter case."""
    refuse_abbreviation(name)  # tzdata has a few, such as EST, which is not New York's time in summer
    return _look_up(name)[0]


def _look_up(name: str) -> tuple[str, str]:
    key = " ".join(name.lower().split())
    if found := _iana().get(key) or _windows().get(key):
        return found
    if (match := _OFFSET.fullmatch(key)) and abs(offset := read_offset(match)) <= timedelta(hours=14):
        return (str(timezone(offset)),) * 2
    refuse_abbreviation(name)
    names = [official for official, _ in (_windows() | _iana()).values()]
    raise ValueError(f"{quoted(name)} is not a known time zone. {hint(name, names, dict(_windows().values()), _load)}")


@cache
def _iana() -> dict[str, tuple[str, str]]:
    names = files("tzdata").joinpath("zones").read_text(encoding="utf-8").split()
    return {name.lower(): (name, name) for name in names}


@cache
def _windows() -> dict[str, tuple[str, str]]:
    from tzlocal.windows_tz import win_tz

    return {name.lower(): (name, iana) for name, iana in (_RETIRED | win_tz).items()}


@cache
def _load(iana: str) -> ZoneInfo:
    if iana.startswith("UTC") and (match := _OFFSET.fullmatch(iana)):
        # tzdata has whole hours only, so this is a zone file (RFC 8536) with one offset and no changes.
        body = pack(">6l lBB 4s", 0, 0, 0, 0, 1, 4, int(read_offset(match).total_seconds()), 0, 0, b"UTC")
        return ZoneInfo.from_file(BytesIO(b"TZif" + bytes(16) + body), key=iana)
    # ZoneInfo(iana) would prefer the operating system's copy, which may be years old.
    with files("tzdata").joinpath(f"zoneinfo/{iana}").open("rb") as file:
        return ZoneInfo.from_file(file, key=iana)
