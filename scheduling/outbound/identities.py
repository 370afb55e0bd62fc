"""Which managed identity a job may use: any user-assigned one but the app's own. Pure."""

import json
from base64 import urlsafe_b64decode
from collections.abc import Mapping
from typing import Any, Self

from scheduling.model.classes import dataclass
from scheduling.outbound.authentication import RESOURCE_ID, read_identity
from scheduling.outbound.exchange import Failure
from scheduling.settings import BadSetting

APP_SETTINGS = (
    "AzureWebJobsStorage__clientId",
    "AzureWebJobsStorage__managedIdentityResourceId",
    "TICKLESS_APP_IDENTITY_RESOURCE_ID",
)
REFUSED = "A job cannot use the app's own identity. Leave out authentication.identity, or name another."


def is_resource_id(identity: str) -> bool:
    return identity.startswith("/")


@dataclass(frozen=True, slots=True)
class Identities:
    jobs: str | None
    apps: frozenset[str]  # the app's, as a client id, a resource id or both

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> Self:
        # The Functions host reads settings in any letter case.
        settings = {name.lower(): value for name, value in environ.items() if value.strip()}

        def identity(name: str) -> str | None:
            try:
                return read_identity(settings[name.lower()]) if name.lower() in settings else None
            except ValueError:
                raise BadSetting(f"{name} must be a user-assigned identity's client id or resource id.") from None

        identities = cls(identity("TICKLESS_JOB_IDENTITY"), frozenset(filter(None, map(identity, APP_SETTINGS))))
        if identities.jobs in identities.apps:
            raise BadSetting("TICKLESS_JOB_IDENTITY names the app's own identity. Give the jobs another identity.")
        return identities

    def choose(self, asked: str | None) -> str:
        """Never none: a request that names no identity gets the system-assigned one."""
        identity = asked or self.jobs
        if identity is None:
            raise Failure("Jobs have no managed identity. Set TICKLESS_JOB_IDENTITY, or give authentication.identity.")
        if identity in self.apps:
            raise Failure(REFUSED)
        return identity

    def check_token(self, identity: str, token: str) -> None:
        """An identity has two names, and the settings may hold only one. Its token tells both."""
        claims = _claims(token)
        resource = str(claims.get("xms_mirid") or "").lower()
        names = {identity, resource, str(claims.get("appid") or claims.get("azp") or "").lower()} - {""}
        if names & self.apps or (resource and not RESOURCE_ID.fullmatch(resource)):  # the latter is system-assigned
            raise Failure(REFUSED)
        comparable = set(map(is_resource_id, names)) & set(map(is_resource_id, self.apps))
        if self.apps and not comparable and identity != self.jobs:
            other = "client id" if is_resource_id(identity) else "resource id"
            raise Failure(
                f"Tickless cannot check that this identity differs from the app's own. Name it by its {other}."
            )


def _claims(token: str) -> dict[str, Any]:
    """Unverified: the token came straight from the platform, and its claims can only get it refused."""
    try:
        claims = json.loads(urlsafe_b64decode(token.split(".")[1] + "=="))
    except (IndexError, ValueError):
        return {}
    return claims if isinstance(claims, dict) else {}
