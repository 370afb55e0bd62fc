r"""Any text as a PartitionKey, which cannot hold / \ # or ?.

Keys sort as their texts do, so a range of texts is a range of keys. A key is ASCII, with at most 2.5 characters for
each byte of the text's UTF-8. Letters, digits and most signs stand for themselves.
"""

import re

from scheduling.model.regexes import regex

_UNFIT = regex(r"[/\\#?]|[^\x00-|]")
_ESCAPE = regex(r"(.)~|\}([0-7].|[cd].{3}|e.{5}|f.{7})")


def to_key(text: str) -> str:
    return _UNFIT.sub(_escaped, text)


def from_key(key: str) -> str:
    return _ESCAPE.sub(lambda found: chr(ord(found[1]) + 1) if found[1] else bytes.fromhex(found[2]).decode(), key)


def _escaped(found: re.Match[str]) -> str:
    # "/" becomes ".~", which sorts after "." and all that can follow it, and before "0".
    return f"{chr(ord(found[0]) - 1)}~" if found[0] < "}" else "}" + found[0].encode().hex()
