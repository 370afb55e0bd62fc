"""Regular expressions that are compiled on first use. A cold start defines about seventy, and a run uses a few."""

import re
from typing import Any, cast


class _Uncompiled:
    def __init__(self, text: str, flags: int) -> None:
        self._arguments = text, flags

    def __getattr__(self, name: str) -> Any:
        found = vars(self)[name] = getattr(re.compile(*vars(self)["_arguments"]), name)
        return found


def regex(text: str, flags: int = 0) -> re.Pattern[str]:
    """As re.compile. Call the result's methods: the functions of `re` do not take it."""
    return cast(re.Pattern[str], _Uncompiled(text, flags))
