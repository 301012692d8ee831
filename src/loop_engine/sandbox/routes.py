"""The way out to a host: straight there, or through the proxy that the owner's settings name."""

import socket
from base64 import b64encode
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from loop_engine.sandbox.hosts import Host, host_of, is_excepted

_SECONDS_TO_CONNECT = 15


@dataclass(frozen=True)
class Via:
    host: Host
    login: dict[str, str] = field(repr=False)  # as a header


class Routes:
    def __init__(self, env: Mapping[str, str], otherwise: str = "") -> None:
        def setting(name: str) -> str:
            return env.get(name, env.get(name.upper(), ""))

        self._exceptions = setting("no_proxy")
        chosen = {
            scheme: setting(f"{scheme}_proxy") or setting("all_proxy") or otherwise for scheme in ("http", "https")
        }
        self._proxies = {scheme: url if "://" in url else f"http://{url}" for scheme, url in chosen.items() if url}

    @property
    def is_direct(self) -> bool:
        return not self._proxies

    @property
    def can_chain(self) -> bool:
        return all(map(_via, self._proxies.values()))

    def via(self, host: Host, scheme: str) -> Via | None:
        if scheme not in self._proxies or host.is_loopback or is_excepted(host, self._exceptions):
            return None
        if via := _via(self._proxies[scheme]):
            return via
        raise ConnectionError("the owner's proxy is not an http:// one")


def _via(url: str) -> Via | None:
    if not url.startswith("http://") or (host := host_of(url)) is None:
        return None
    parts = urlsplit(url)
    login = b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
    return Via(host, {"Proxy-Authorization": f"Basic {login}"} if parts.username else {})


def addresses_of(host: Host) -> list[str]:
    try:
        return [str(found[4][0]) for found in socket.getaddrinfo(*host, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):
        return []


def connect(addresses: Iterable[str], port: int) -> socket.socket:
    """To addresses that were already checked: a second look-up could give others."""
    for address in addresses:
        with suppress(OSError):
            far = socket.create_connection((address, port), _SECONDS_TO_CONNECT)
            far.settimeout(None)
            far.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return far
    raise ConnectionError("no address answered")


def ask_for_tunnel(far: socket.socket, host: Host, via: Via) -> None:
    lines = [f"CONNECT {host} HTTP/1.1", f"Host: {host}", *(f"{name}: {value}" for name, value in via.login.items())]
    far.sendall("\r\n".join([*lines, "", ""]).encode())
    with far.makefile("rb", buffering=0) as answer:  # unbuffered: what follows the headers is the tunnel's
        status = answer.readline(1024).split()[1:2]
        while answer.readline(8192).strip():
            pass
    if status != [b"200"]:
        raise ConnectionError("the owner's proxy refused")
