"""Which hosts and addresses a job may call. Pure."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Self

from scheduling.model.classes import dataclass
from scheduling.model.regexes import regex
from scheduling.settings import BadSetting

Address = IPv4Address | IPv6Address

GLOBAL_UNICAST = IPv6Network("2000::/3")
NAT64 = IPv6Network("64:ff9b::/96")
# Ranges that `is_global` passes, in some or all versions of Python.
NOT_PUBLIC = tuple(
    map(ip_network, ("168.63.129.16/32", "192.0.0.0/24", "192.88.99.0/24", "224.0.0.0/4", "2001::/23", "3fff::/20"))
)
NOT_LISTED = "its host is not in TICKLESS_ALLOWED_HOSTS."
NOT_ALLOWED = "its address is not public. To call it, list its network in TICKLESS_ALLOWED_NETWORKS."
HOST_PATTERN = regex(r"[a-z0-9_*.-]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*")


@dataclass(frozen=True, slots=True)
class Guard:
    networks: tuple[IPv4Network | IPv6Network, ...] = ()  # allowed although they are not public
    hosts: tuple[str, ...] = ()  # patterns; none allows every host

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> Self:
        return cls._of(environ.get("TICKLESS_ALLOWED_NETWORKS", ""), environ.get("TICKLESS_ALLOWED_HOSTS", ""))

    @classmethod
    @lru_cache(maxsize=4)  # each job that the API shows is checked
    def _of(cls, listed_networks: str, listed_hosts: str) -> Self:
        try:
            networks = tuple(ip_network(each, strict=False) for each in _entries(listed_networks))
        except ValueError:
            raise BadSetting("TICKLESS_ALLOWED_NETWORKS must list networks, such as 10.1.0.0/16, fd00::/8.") from None
        hosts = tuple(each.strip("[]").rstrip(".") for each in _entries(listed_hosts))
        if not all(map(HOST_PATTERN.fullmatch, hosts)):
            raise BadSetting(
                "TICKLESS_ALLOWED_HOSTS must list ASCII host names with no scheme, port or path, "
                "such as api.example.com, *.example.org."
            )
        return cls(networks, hosts)

    def allows_host(self, host: str) -> bool:
        return not self.hosts or any(fnmatchcase(host.lower().rstrip("."), pattern) for pattern in self.hosts)

    def known_refusal(self, host: str) -> str | None:
        """Why a call to this host will be refused, if that is known without looking its name up."""
        if not self.allows_host(host):
            return NOT_LISTED
        if f".{host}".rstrip(".").endswith(".localhost"):
            return None if self.allows_address("127.0.0.1") or self.allows_address("::1") else NOT_ALLOWED
        is_address = ":" in host or host.replace(".", "").isdigit()
        return NOT_ALLOWED if is_address and not self.allows_address(host) else None

    def allows_address(self, text: str) -> bool:
        try:
            address = ip_address(text)
        except ValueError:
            return False
        address = _carried(address) or address
        return any(address in network for network in self.networks) or _is_public(address)


EVERYWHERE = Guard(networks=(IPv4Network("0.0.0.0/0"), IPv6Network("::/0")))


def _entries(setting: str) -> list[str]:
    return re.findall(r"[^\s,;]+", setting.lower())


def _carried(address: Address) -> IPv4Address | None:
    """The IPv4 address that an IPv6 one leads to."""
    if isinstance(address, IPv4Address):
        return None
    return IPv4Address(address.packed[-4:]) if address in NAT64 else address.ipv4_mapped or address.sixtofour


def _is_public(address: Address) -> bool:
    if address.version == 6 and address not in GLOBAL_UNICAST:
        return False
    return address.is_global and not any(address in network for network in NOT_PUBLIC)
