"""Makes any text safe for a terminal."""

from scheduling.model.regexes import regex

# Control characters, lone surrogates, and the marks that break lines or reorder text.
_UNPRINTABLE = regex("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """The text on one line, with whatever a terminal would act on spelt out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))
