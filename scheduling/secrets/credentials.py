"""Tells a credential by its name, or by where it stands in a URL or other text. Pure."""

import re
from collections.abc import Iterator
from functools import lru_cache

from scheduling.model.regexes import regex

MASK = "***"

Part = tuple[str, int, int]  # a name, and where its value starts and stops

# A name is a credential's if one of these stands anywhere in it, or one of the short ones ends a word of it.
_LONG = (
    *("token", "secret", "key", "passw", "passphrase", "passcode", "pwd"),
    *("credential", "authorization", "signature", "assertion", "cookie", "bearer", "jwt"),
)
_SHORT = ("auth", "authentication", "sig", "sas", "pass", "pin", "otp", "pw", "creds", "pat", "hmac", "pfx", "cvv")
_NAME = regex(rf"{'|'.join(_LONG)}|({'|'.join(_SHORT)})\b")
_HARMLESS_NAME = regex(
    r"idempotency|^keywords?$|\b(partition|row|sort|cache) ?key$|^(next ?)?(page|skip|continuation) ?token$"
    r"|^max.*tokens$|(type|version|method|algorithm|\bname)$"
)
_AMBIGUOUS = ("key", "code", "appid")  # credentials in a query or a header, and ordinary words in data
_LONGEST_CODE = 5  # such as USD or en-GB. No key is so short.
_WORD = regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_HINTS = (*_LONG, *_SHORT, "://", "code=")

_NAMED_USERS = ("abfs", "abfss", "wasb", "wasbs", "ssh")  # in abfss://container@account, the name is no secret
_QUERY_NAME = regex(r"[?&#]([^=&?#]{1,100})=")
_QUERY_VALUE = regex(r"[^&#]*")
# These two start from a URL's ://.
_USERINFO = regex(r"://([^/?#]+)@")
_WEBHOOK = regex(
    r"""://(?:
        hooks\.slack(?:-gov)?\.com/(?:services|workflows|triggers)/
      | (?:\w+\.)?discord(?:app)?\.com/api/(?:v\d+/)?webhooks/
      | (?:[\w-]+\.webhook|outlook)\.office(?:365)?\.com/webhook(?:b2)?/
      | api\.telegram\.org/bot(?=[^/]*/)
      | hooks\.zapier\.com/hooks/
      | hook\.[\w.]*(?:make|integromat)\.com/
      | maker\.ifttt\.com/trigger/
      | events\.(?:eu\.)?pagerduty\.com/integration/
      | api\.netlify\.com/build_hooks/
      | api\.vercel\.com/v1/integrations/deploy/
      | (?:hc-ping\.com|nosnch\.in|cronitor\.link)/
    )([^?#]+)""".replace("com/", "com(?::443)?/"),
    re.IGNORECASE | re.VERBOSE,
)
# A URL, an XML element's text, or the name before a value in a form, a connection string, JSON, YAML or the like.
_IN_TEXT = regex(
    r"""(?P<url>://(?:(?!;[\w ]{1,40}=)[^\s"<>])*+)
      | >(?=(?P<text>[^<>]++)</(?P<tag>[\w.:-]++))
      | (?<![\w.%\[\]-])(?P<name>[\w.%\[\]-]++)(?=[\\"']*+\s*+[=:])""",
    re.VERBOSE,
)
_VALUE = regex(
    r"""["']?\s*+[=:]\s*+"((?:[^"\\]|\\.)*+)
      | [\\"']*+(?::|\ ++=)\s*+(?:\\++"|'++)(?![,}])([^\\"']*+)  # in other quotes, or in JSON within JSON
      | [\\"']++\s*+:\s*+([0-9*][\w*]*+)
      | (?::|\ ++=)\ ++((?:(?i:bearer|basic|token)\ )?[^\s\\"']++)  # one word, since this may be prose
      | =((?:(?![;&][\w .%\[\]-]{1,40}=|;\Z)[^"\r\n])*+)  # up to the next name""",
    re.VERBOSE,
)
SEPARATOR = regex(r"""[=>"']|:\D""")  # Text without one holds no credential.


def names_credential(name: str, *, in_data: bool = False) -> bool:
    return _names_credential(name[-100:], in_data)


@lru_cache(maxsize=4096)  # records repeat their names
def _names_credential(name: str, in_data: bool) -> bool:
    if name.strip().lower() in _AMBIGUOUS:
        return not in_data
    words = " ".join(_WORD.findall(name)).lower()
    return bool(_NAME.search(name.lower()) or _NAME.search(words)) and not _HARMLESS_NAME.search(words)


def is_code(value: object) -> bool:
    """Whether it is too short to be a key, as in ?code=USD."""
    return isinstance(value, str | int) and value != MASK and len(str(value)) <= _LONGEST_CODE


def may_hold_credentials(text: str) -> bool:
    """Far quicker than looking through long text."""
    return any(map(text.lower().__contains__, _HINTS))


def in_url(url: str) -> Iterator[Part]:
    """The URL may lack its start, which an expression then supplies."""
    scheme = url.partition("://")[0]
    done = 0
    if match := _WEBHOOK.match(url, len(scheme)):
        yield "/", match.start(1), (done := match.end())
    elif (match := _USERINFO.match(url, len(scheme))) and not scheme.lower().endswith(_NAMED_USERS):
        yield "@", match.start(1), (done := match.end(1))
    query = "?" + url  # so that a first pair needs nothing before it
    while match := _QUERY_NAME.search(query, done):
        done = match.end()
        value = _QUERY_VALUE.match(query, done) if names_credential(match[1]) else None
        if value and names_credential(match[1], in_data=is_code(value[0])):
            yield match[1].lower(), done - 1, value.end() - 1
            done = value.end()


def in_text(text: str) -> Iterator[Part]:
    done = 0
    while match := _IN_TEXT.search(text, done):
        done, in_query = match.end(), text.endswith("?", 0, match.start())
        if match["url"]:
            scheme = re.split(r"\W", text[max(match.start() - len("https"), 0) : match.start()])[-1]
            # What closes a sentence, a quotation or a Markdown link is not the URL's.
            start, url = match.start() - len(scheme), scheme + match["url"].rstrip(".,;)]'\\")
            yield from ((name, start + first, start + last) for name, first, last in in_url(url))
        elif match["tag"]:
            if names_credential(match["tag"], in_data=True):
                yield match["tag"].lower(), match.start("text"), (done := match.end("text"))
        elif names_credential(match["name"], in_data=not in_query) and (value := _VALUE.match(text, done)):
            yield match["name"].lower(), *value.span(value.lastindex or 0)
            done = value.end()
