"""Starts and stops the servers round a program: those of a fence, or the proxy that watches a set-up."""

import errno
import secrets
import socket
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from pathlib import Path

from loop_engine.sandbox.bridge import splice
from loop_engine.sandbox.doors import loopback_door, unix_door
from loop_engine.sandbox.fence import Fence, with_proxy
from loop_engine.sandbox.gateway import Gateway
from loop_engine.sandbox.hosts import Allowlist, Host, is_link_local
from loop_engine.sandbox.indexes import IndexSettings
from loop_engine.sandbox.proxy import Proxy
from loop_engine.sandbox.routes import Routes, addresses_of, connect
from loop_engine.sandbox.upstream import Upstream

_FIRST_PORT = 61731  # above what Linux hands out, and no test server's favourite
_OUTRANK_FILES = ("PIP_PROXY", "npm_config_proxy", "npm_config_https_proxy", "CARGO_HTTP_PROXY")


@contextmanager
def fenced(upstream: Upstream, hosts: Iterable[str], indexes: IndexSettings, *, confined: bool) -> Iterator[Fence]:
    allowlist, placeholder = Allowlist(hosts), f"loops-placeholder-{secrets.token_hex(16)}"
    proxy = Proxy(Routes(indexes.env, indexes.tool_proxy), allowlist)
    with closing(Gateway(upstream, placeholder)) as gateway, ExitStack() as stack:
        doors = None
        if confined:
            doors = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="loops-fence-")))
            gateway_port, proxy_port = islice((n for n in count(_FIRST_PORT) if n not in allowlist.loopback), 2)
            forwards = {port: partial(_forward, host) for port, host in allowlist.loopback.items()}
            proxy.own_doors = {gateway_port: gateway.serve, **forwards}
            for port, serve in {proxy_port: proxy.serve, **proxy.own_doors}.items():
                stack.enter_context(unix_door(doors / str(port), serve))
        else:
            gateway_port, proxy_port = (stack.enter_context(loopback_door(each.serve)) for each in (gateway, proxy))
            proxy.own_doors = {gateway_port: gateway.serve}
        proxy_env = _variables(proxy_port, except_for="localhost,127.0.0.1,::1,0.0.0.0") | _java_options(proxy_port)
        if indexes.tool_proxy:
            proxy_env |= dict.fromkeys(_OUTRANK_FILES, _url(proxy_port))
        yield Fence(_url(gateway_port), placeholder, proxy_env, doors, gateway, proxy)


def _forward(host: Host, client: socket.socket) -> None:
    with connect(addresses_of(host), host.port) as far:
        splice(client, far)


def _url(port: int) -> str:
    return f"http://127.0.0.1:{port}"


def _variables(port: int, *, except_for: str) -> dict[str, str]:
    lower = {"http_proxy": _url(port), "https_proxy": _url(port), "no_proxy": except_for}
    return lower | {name.upper(): value for name, value in lower.items()}


def _java_options(port: int) -> dict[str, str]:
    """Java reads no proxy variables, and Maven 3.9 reads Java's options only when told to."""
    options = [f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}" for scheme in ("http", "https")]
    return {"JAVA_TOOL_OPTIONS": " ".join([*options, "-Daether.connector.http.useSystemProperties=true"])}


@dataclass(frozen=True)
class Watch:
    env: dict[str, str]
    _proxy: Proxy

    def hosts(self, indexes: Iterable[Host]) -> tuple[str, ...]:
        """With the owner's indexes, since a warm cache can spare set-up the trip that an agent will need."""
        reached = {host for host in self._proxy.reached.copy() if not (host.is_loopback and _is_free(host))}
        return tuple(str(host) for host in sorted({*reached, *indexes}) if not is_link_local(host.name))


@contextmanager
def watching(env: dict[str, str]) -> Iterator[Watch]:
    """The network stays open, so a tool that ignores proxy variables works as before, unseen."""
    routes = Routes(env)
    proxy = Proxy(routes, allowlist=None)
    with loopback_door(proxy.serve) as port:
        # Java has not been using the owner's proxy, and might not get through it.
        proxy_env = _variables(port, except_for="") | (_java_options(port) if routes.is_direct else {})
        yield Watch(with_proxy(env, proxy_env) if routes.can_chain else env, proxy)


def _is_free(host: Host) -> bool:
    """Then the server was set-up's own, and the agent will want the port for its own in turn."""
    for address in addresses_of(host):
        try:
            socket.create_server(
                (address, host.port), family=socket.AF_INET6 if ":" in address else socket.AF_INET
            ).close()
        except OSError as error:
            if error.errno in (errno.EADDRINUSE, errno.EACCES):
                return False
    return True
