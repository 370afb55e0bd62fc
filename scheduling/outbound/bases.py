"""What a target gives to each request that is made through it."""

from collections.abc import Mapping
from typing import Any

from scheduling.model.classes import dataclass
from scheduling.outbound.authentication import Authentication
from scheduling.outbound.parts import Address, read_url


@dataclass(frozen=True, repr=False)  # a repr would show secrets
class Base:
    url: Address
    headers: Mapping[str, str]
    authentication: Authentication | None
    secrets: list[Any]  # for redacting

    def address(self, path: str) -> Address:
        """`path` is as `read_path` gave it."""
        root = self.url.url.raw_path.rstrip("/")
        start = self.url.origin + root + "/" if path[:1] not in ("", "?") else str(self.url.url)
        return read_url(start + path)._replace(root=root)

    def applied(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """An Http action's inputs with a full `uri`. The target's values win, so that a change reaches every job."""
        taken = {name.lower() for name in self.headers}
        own = {name: value for name, value in inputs.get("headers", {}).items() if name.lower() not in taken}
        proves = self.authentication or "authorization" in taken
        return {
            **inputs,
            "uri": self.address(inputs["uri"]),
            "headers": {**own, **self.headers},
            "authentication": self.authentication if proves else inputs.get("authentication"),
        }
