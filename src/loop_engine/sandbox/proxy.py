"""The HTTP proxy. Behind a fence it keeps to an allowlist; for set-up it passes everything and takes notes."""

import re
import socket
import ssl
from collections.abc import Mapping
from contextlib import ExitStack
from http.client import HTTPConnection, HTTPException, HTTPResponse
from threading import Lock

from loop_engine.sandbox.bridge import CHUNK_BYTES, splice
from loop_engine.sandbox.doors import Serve, paired_with
from loop_engine.sandbox.exchange import Exchange
from loop_engine.sandbox.hosts import Allowlist, Host, host_of, is_link_local, open_to_agents, parse_hosts
from loop_engine.sandbox.routes import Routes, Via, addresses_of, ask_for_tunnel, connect

_MOST_REFUSED = 20
_URL = re.compile(r"https?://(?:[^/?#]*@)?([^/?#]*)(.*)")


class _RefusedError(Exception):
    pass


class Proxy:
    def __init__(self, routes: Routes, allowlist: Allowlist | None) -> None:
        self._routes, self._allowlist = routes, allowlist
        self._lock = Lock()
        self.refused: tuple[str, ...] = ()
        self.reached: set[Host] = set()
        # By loopback port. Some programs ignore NO_PROXY, and ask the proxy for the gateway too.
        self.own_doors: Mapping[int, Serve] = {}

    def serve(self, client: socket.socket) -> None:
        Exchange(client, self._answer)

    def _answer(self, exchange: Exchange) -> None:
        tunnel = exchange.command == "CONNECT"
        host = next(iter(parse_hosts(exchange.path)), None) if tunnel else host_of(exchange.path)
        if host is None or not (tunnel or _URL.match(exchange.path)):
            return exchange.refuse(400, "The proxy takes CONNECT host:port, or a whole URL.")
        secure = not tunnel and exchange.path.startswith("https:")  # axios, for one, leaves TLS to its proxy
        with ExitStack() as stack:
            try:
                far, via = self._open(host, "https" if tunnel or secure else "http")
                stack.enter_context(far)
                if via and (tunnel or secure):
                    ask_for_tunnel(far, host, via)
                if secure:
                    far = stack.enter_context(ssl.create_default_context().wrap_socket(far, server_hostname=host.name))
                response = None if tunnel else stack.enter_context(_fetch(exchange, far, None if secure else via))
            except _RefusedError:
                with self._lock:
                    self.refused = tuple(dict.fromkeys((*self.refused, host.for_record)))[:_MOST_REFUSED]
                return exchange.refuse(403, f"{host} is not allowed. The owner can name it in allow_hosts.")
            except (OSError, ValueError, HTTPException) as error:
                # A set-up that waits for a server to come up would take a 502 for its answer.
                if self._allowlist or tunnel:
                    exchange.refuse(502, f"The proxy cannot reach {host}: {error}.")
                return None
            if response:
                return exchange.reply(response.status, response.getheaders(), iter(lambda: _read(response), b""))
            exchange.send_response_only(200)
            exchange.end_headers()
            return splice(exchange.connection, far, exchange.rfile.read1)

    def _open(self, host: Host, scheme: str) -> tuple[socket.socket, Via | None]:
        if host.is_loopback and host.port in self.own_doors:
            return paired_with(self.own_doors[host.port]), None
        if self._allowlist and not self._allowlist.allows(host):
            raise _RefusedError  # before any look-up, since a look-up carries data out
        via = self._routes.via(host, scheme)
        addresses = found = [] if via and not self._allowlist else addresses_of(host)
        if self._allowlist:
            addresses = [each for each in found if open_to_agents(each, named=self._allowlist.names(host))]
            # The owner's proxy makes its own choice among the addresses, so there all of them must do.
            if found != addresses and (via or not addresses):
                raise _RefusedError
        far = connect(addresses_of(via.host), via.host.port) if via else connect(addresses, host.port)
        if not self._allowlist and not any(map(is_link_local, found)):
            self.reached.add(host)
        return far, via


def _fetch(exchange: Exchange, far: socket.socket, via: Via | None) -> HTTPResponse:
    """One request, parsed and sent anew. Raw bytes could carry a second, for another host, to the owner's proxy."""
    authority, rest = _URL.findall(exchange.path)[0]
    path = rest if rest.startswith("/") else f"/{rest}"
    headers = [("Host", authority), *exchange.onward_headers(), *(via.login.items() if via else ())]
    connection = HTTPConnection("")
    connection.sock = far
    target = f"http://{authority}{path}" if via else path
    connection.putrequest(exchange.command, target, skip_host=True, skip_accept_encoding=True)
    for header in (*headers, *([("Transfer-Encoding", "chunked")] * exchange.is_chunked)):
        connection.putheader(*header)
    connection.endheaders(exchange.body(), encode_chunked=exchange.is_chunked)
    return connection.getresponse()


def _read(response: HTTPResponse) -> bytes:
    try:
        return response.read1(CHUNK_BYTES)
    except HTTPException:
        raise ConnectionAbortedError from None
