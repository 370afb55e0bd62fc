"""The app's settings, read once from the environment."""

from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

MOST_QUEUES = 8  # together they can take most of what a storage account allows


class BadSetting(Exception):
    """A setting is missing or wrong. The message names it and never shows its value."""


class Retention(NamedTuple):
    history: timedelta = timedelta(days=90)
    completed_jobs: timedelta | None = None

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> "Retention":
        return cls(
            history=_days(environ, "TICKLESS_HISTORY_DAYS") or cls().history,
            completed_jobs=_days(environ, "TICKLESS_COMPLETED_JOB_DAYS"),
        )


def _days(environ: Mapping[str, str], name: str) -> timedelta | None:
    text = environ.get(name, "").strip()
    if not text:
        return None
    if not (text.isdecimal() and len(text) <= 5 and 1 <= int(text) <= 36_500):
        raise BadSetting(f"{name} must be a whole number of days from 1 to 36500.")
    return timedelta(days=int(text))


def read_queues(environ: Mapping[str, str]) -> int:
    """How many queues share the reminders."""
    text = environ.get("TICKLESS_QUEUES", "").strip() or "1"
    if not (text.isdecimal() and len(text) <= 5 and 1 <= int(text) <= MOST_QUEUES):
        raise BadSetting(f"TICKLESS_QUEUES must be a whole number from 1 to {MOST_QUEUES}.")
    return int(text)


def read_secrets(environ: Mapping[str, str]) -> dict[str, str]:
    """The settings that jobs may read, by their names in upper case."""
    return {
        name.upper(): value
        for name, value in environ.items()
        # Azure hands on an unresolved Key Vault reference as text, which must not pass for the secret.
        if name.upper().startswith("TICKLESS_SECRET_") and not value.lower().startswith("@microsoft.keyvault(")
    }
