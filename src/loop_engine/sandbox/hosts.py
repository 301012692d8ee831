"""Which hosts and addresses an agent may reach. Nothing here touches the network."""

import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import urlsplit

from loop_engine.errors import LoopError

_USUAL_PORTS = {"https": 443, "http": 80}
_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w-]{1,63}(?:\.[\w-]{1,63})*)\.?)(?::(\d{1,5}))?", re.ASCII)
# Most clouds hand out a machine's credentials at a link-local address. Two do it here.
_OTHER_METADATA = (ip_address("fd00:ec2::254"), ip_address("100.100.100.200"))


class Host(NamedTuple):
    name: str
    port: int

    def __str__(self) -> str:
        return f"[{self.name}]:{self.port}" if ":" in self.name else f"{self.name}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        return self.name in ("localhost", "127.0.0.1", "::1")

    @property
    def for_record(self) -> str:
        """The name is the agent's own text."""
        return f"{re.sub(r'[^a-z0-9.:-]', '-', self.name)[-253:]}:{self.port}"


def parse_hosts(text: str, ports: Iterable[int] = ()) -> list[Host]:
    """`name:port`, or `name` at each of `ports`. Empty for anything else."""
    if not (found := _AUTHORITY.fullmatch(text.lower())):
        return []
    return [Host(found[1] or found[2], port) for port in ([int(found[3])] if found[3] else ports) if 0 < port < 2**16]


def host_of(url: str) -> Host | None:
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    if parts.scheme not in _USUAL_PORTS:
        return None
    return next(iter(parse_hosts(parts.netloc.rpartition("@")[2], [_USUAL_PORTS[parts.scheme]])), None)


class Allowlist:
    def __init__(self, entries: Iterable[str]) -> None:
        self._exact: set[Host] = set()
        self._domains: set[Host] = set()
        for entry in entries:
            if not (hosts := parse_hosts(entry.removeprefix("*."), _USUAL_PORTS.values())):
                raise LoopError(f"allow_hosts: {entry!r} is not a host. Write name, *.name or name:port.")
            (self._domains if entry.startswith("*.") else self._exact).update(hosts)
        self.loopback = {host.port: host for host in sorted(self._exact) if host.is_loopback}

    def names(self, host: Host) -> bool:
        return host in self._exact

    def allows(self, host: Host) -> bool:
        under = (host.port == domain.port and host.name.endswith(f".{domain.name}") for domain in self._domains)
        return self.names(host) or any(under)


def open_to_agents(address: str, *, named: bool) -> bool:
    """Whoever owns a name chooses its address, so a wildcard leads to public addresses alone."""
    parsed = _address(address)
    if parsed is None:
        return False
    return not is_link_local(address) and (named or (parsed.is_global and not parsed.is_multicast))


def is_link_local(name: str) -> bool:
    address = _address(name)
    return address is not None and (address.is_link_local or address in _OTHER_METADATA)


def is_excepted(host: Host, no_proxy: str) -> bool:
    """NO_PROXY has no standard. This reads every form that common tools do."""
    address = _address(host.name)
    for entry in no_proxy.lower().replace(",", " ").split():
        with suppress(ValueError):
            if address and address in ip_network(entry, strict=False):
                return True
        domains = parse_hosts(entry.lstrip("*."), [host.port])
        if entry == "*" or any(port == host.port and f".{host.name}".endswith(f".{name}") for name, port in domains):
            return True
    return False


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(name)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
