"""What to tell someone whose time zone is not known."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from scheduling.model.dates import OFFSET, read_offset
from scheduling.model.errors import did_you_mean, quoted
from scheduling.model.regexes import regex

# The best-known zones, and the abbreviations that are used for each.
_ABBREVIATIONS = {
    "America/New_York": "EST EDT ET",
    "America/Chicago": "CST CDT CT",
    "America/Denver": "MST MDT MT",
    "America/Phoenix": "MST",
    "America/Los_Angeles": "PST PDT PT",
    "America/Anchorage": "AKST AKDT",
    "America/Adak": "HDT",
    "America/Halifax": "AST ADT",
    "America/Puerto_Rico": "AST",
    "America/St_Johns": "NST NDT",
    "America/Panama": "EST",
    "America/Mexico_City": "CST",
    "America/Havana": "CST CDT",
    "America/Bogota": "COT",
    "America/Santiago": "CLT CLST",
    "America/Sao_Paulo": "BRT",
    "America/Argentina/Buenos_Aires": "ART",
    "Europe/London": "BST",
    "Europe/Lisbon": "WET WEST",
    "Europe/Berlin": "CET CEST MET MEST MEZ MESZ",
    "Europe/Paris": "CET CEST",
    "Europe/Athens": "EET EEST",
    "Europe/Istanbul": "TRT",
    "Europe/Moscow": "MSK",
    "Africa/Lagos": "WAT",
    "Africa/Maputo": "CAT",
    "Africa/Nairobi": "EAT",
    "Africa/Johannesburg": "SAST",
    "Asia/Kolkata": "IST",
    "Asia/Jerusalem": "IST IDT",
    "Europe/Dublin": "IST",
    "Asia/Riyadh": "AST",
    "Asia/Dubai": "GST",
    "Asia/Karachi": "PKT",
    "Asia/Kathmandu": "NPT",
    "Asia/Dhaka": "BST",
    "Asia/Bangkok": "ICT",
    "Asia/Jakarta": "WIB",
    "Asia/Makassar": "WITA",
    "Asia/Jayapura": "WIT",
    "Asia/Singapore": "SGT SST",
    "Asia/Kuala_Lumpur": "MYT",
    "Asia/Manila": "PST PHT",
    "Asia/Shanghai": "CST",
    "Asia/Hong_Kong": "HKT",
    "Asia/Seoul": "KST",
    "Asia/Tokyo": "JST",
    "Australia/Perth": "AWST",
    "Australia/Adelaide": "ACST ACDT",
    "Australia/Darwin": "ACST",
    "Australia/Sydney": "AEST AEDT AET",
    "Australia/Brisbane": "AEST",
    "Pacific/Auckland": "NZST NZDT NZT",
    "Pacific/Guam": "CHST",
    "Pacific/Pago_Pago": "SST",
    "Pacific/Honolulu": "HST",
}
# Words in a label or an everyday name that lead to neither a Windows id nor a city, or to the wrong one.
_PLACES = {
    "aleutian": "Aleutian",
    "+05:00) astana": "Qyzylorda",
    "baja california": "Pacific Standard Time (Mexico)",
    "bougainville": "Bougainville",
    "brasilia": "E. South America",
    "british summer": "GMT",
    "buenos aires": "Argentina",
    "cabo verde": "Cape Verde",
    "chetumal": "Eastern Standard Time (Mexico)",
    "chokurdakh": "Russia Time Zone 10",
    "indiana (east)": "US Eastern",
    "jayawardenepura": "Sri Lanka",
    "miquelon": "Saint Pierre",
    "moscow, ": "Russian",
    "norfolk island": "Norfolk",
    "nuku'alofa": "Tonga",
    "port louis": "Mauritius",
    "solomon is": "Central Pacific",
    "west central africa": "W. Central Africa",
    ") salvador": "Bahia",
}
_UNIVERSAL = regex(r"coordinated universal time([+-][0-9]{2})?$", re.IGNORECASE)
_LABEL = regex(rf"\((?:UTC|GMT) ?(?:{OFFSET})?\)(?P<places>.*)", re.IGNORECASE)
_KINDS = "Use a Windows id such as 'Pacific Standard Time', an IANA name such as 'Europe/Oslo', or an offset: 'UTC+2'."


def refuse_abbreviation(name: str) -> None:
    word = name.strip().upper()
    if zones := [zone for zone, words in _ABBREVIATIONS.items() if word in words and word in words.split()]:
        raise ValueError(
            f"{quoted(name)} is an abbreviation, which does not say where the zone is or if it has daylight saving."
            f" Use the zone's name: {' or '.join(zones)}."
        )


def hint(name: str, names: list[str], windows: Mapping[str, str], load: Callable[[str], ZoneInfo]) -> str:
    """`windows` gives the IANA name of each Windows id."""
    if universal := _UNIVERSAL.search(name):
        return f"Use its id: 'UTC{universal[1] or ''}'."
    if known := next((key for words, key in _PLACES.items() if words in name.lower()), None):
        return f"Use its id: {known if known in windows else known + ' Standard Time'!r}."
    if label := _LABEL.fullmatch(name.strip()):
        ids = [key for key, iana in windows.items() if read_offset(label) == _standard_offset(load(iana))]
        named = _named(label["places"], windows)
        # Some places have changed their offset since their label was written.
        if likely := [key for key in named if key in ids] or named + ids:
            return f"That is the display name of a zone. Use its id: {' or '.join(map(repr, likely))}."
    if likely := [each for each in names if _city(each) == name.lower() and "GMT" not in each] or _named(name, windows):
        return f"Did you mean '{likely[0]}'? {_KINDS}"
    # A short name or an offset is spelt like many zones that are hours away from it.
    similar = len(name) > 5 and not re.search("[0-9]", name)
    return f"{did_you_mean(name, names) if similar else ''} {_KINDS}".lstrip()


def _named(places: str, windows: Mapping[str, str]) -> list[str]:
    """The Windows ids that are named after one of these places, or that hold it."""
    from tzlocal.windows_tz import tz_win

    listed = {re.sub(r" (time|\(|- ).*", "", place.strip()) for place in places[:200].lower().split(",")}
    by_name = [key for key in windows if key.lower().removesuffix(" standard time") in listed]
    by_city = [key for iana, key in tz_win.items() if _city(iana) in listed]
    return list(dict.fromkeys(by_name or by_city))


def _city(iana: str) -> str:
    return iana.rpartition("/")[2].lower().replace("_", " ")


def _standard_offset(zone: ZoneInfo) -> timedelta:
    return min(datetime(2025, month, 1, tzinfo=zone).utcoffset() or timedelta() for month in (1, 7))
