"""How an action proves who it is."""

import re
from contextlib import suppress
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from pydantic import ConfigDict, model_validator

from scheduling.model.base import EXPORT_KEYS
from scheduling.model.errors import InvalidInput
from scheduling.model.fields import Terse
from scheduling.model.judging import judge
from scheduling.model.readers import Reader, one_of, read_at
from scheduling.model.regexes import regex
from scheduling.outbound.parts import read_header_value, read_url

# For each type, the fields that it needs and those that it may have.
FIELDS = {
    "None": ((), ()),
    "Basic": (("username", "password"), ()),
    "Raw": (("value",), ()),
    "ManagedServiceIdentity": ((), ("audience", "identity")),
    "ActiveDirectoryOAuth": (("tenant", "audience", "clientId", "secret"), ("authority",)),
}

RESOURCE_ID = regex(
    r"/subscriptions/[0-9a-f-]{36}/resourcegroups/[\w().-]*[\w()-]"
    r"/providers/microsoft\.managedidentity/userassignedidentities/[\w-]+",
    re.IGNORECASE | re.ASCII,
)


def read_identity(text: str) -> str:
    """A user-assigned identity's client id or resource id, in the one spelling that comparisons use."""
    text = text.strip()
    if RESOURCE_ID.fullmatch(text):
        return text.lower()
    with suppress(ValueError):
        if (client_id := UUID(text)).int:
            return str(client_id)
    raise ValueError("Give the client id or the resource id of a user-assigned managed identity.")


def _matching(pattern: str, remedy: str) -> Reader:
    def read(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(remedy)
        return text

    return read


def _read_authority(text: str) -> str:
    target = read_url(text if "://" in text else f"https://{text}")
    if target.url.scheme != "https" or target.userinfo or target.url.raw_path_qs.strip("/"):
        raise ValueError("Give an https:// host with no path, such as https://login.microsoftonline.com.")
    return target.origin


# azure-identity puts the audience and the identity into its URL unescaped. An & could ask for another identity.
READERS: dict[str, Reader] = {
    "username": _matching(r"[^:]*", "A user name cannot hold a colon."),
    "value": read_header_value,
    "audience": _matching(r"[\w.:/-]{1,500}", "Give the resource's URI or id, such as https://storage.azure.com/."),
    "identity": read_identity,
    "tenant": _matching(r"[A-Za-z0-9][A-Za-z0-9.-]{0,254}", "Give the tenant's id or domain name."),
    "authority": _read_authority,
}


class Authentication(Terse):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # a refusal would quote a numeric password

    ignored = EXPORT_KEYS | {"credentialtype"}
    unsupported = {
        "pfx": "ClientCertificate and other certificates are not supported. Use a secret or a managed identity."
    }
    verbatim = frozenset({"password"})

    type: Annotated[Literal["None", "Basic", "Raw", "ManagedServiceIdentity", "ActiveDirectoryOAuth"], one_of(*FIELDS)]
    username: str | None = None
    password: str | None = None
    value: str | None = None
    audience: str | None = None
    identity: str | None = None
    tenant: str | None = None
    client_id: str | None = None
    secret: str | None = None
    authority: str | None = None

    @model_validator(mode="after")
    @judge
    def _complete(self) -> Self:
        needed, optional = FIELDS[self.type]
        given = self.given()
        for key in needed:
            if key not in given:
                raise InvalidInput(key, f"{self.type} authentication needs {', '.join(needed)}.")
        for key, value in given.items():
            if key not in needed and key not in optional:
                raise InvalidInput(key, f"{self.type} authentication does not take it. Remove it.")
            if key in READERS and "@" not in value:
                read_at(key, READERS[key], value)
        return self

    def given(self) -> dict[str, str]:
        return {key: value for key, value in self.model_dump().items() if key != "type"}


def read_authentication(value: Any) -> Authentication | None:
    """The evaluated form, in which an @ is only a character."""
    if value is None:
        return None
    if not isinstance(value, dict):
        raise ValueError('Give an object, such as {"type": "ManagedServiceIdentity", "audience": "..."}.')
    authentication = Authentication.read(value)
    clean = {key: read_at(key, READERS[key], text) for key, text in authentication.given().items() if key in READERS}
    return None if authentication.type == "None" else authentication.model_copy(update=clean)
