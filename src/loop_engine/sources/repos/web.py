"""Asks whether web links lead anywhere. A repo's text chooses the address, and plan holds a token, so a request
carries nothing of ours and goes to a public address alone."""

import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from urllib.parse import urljoin

import urllib3
from urllib3.exceptions import HTTPError

from loop_engine.sandbox.hosts import open_to_agents

AT_ONCE = 8
MOST_REDIRECTS = 5
SECONDS_A_REQUEST = 5
SECONDS_IN_ALL = 30

Resolver = Callable[[str], str | None]


def public_address(host: str) -> str | None:
    found = sorted(socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))  # IPv4 first: runners have no IPv6
    addresses = [str(each[4][0]) for each in found]
    return addresses[0] if all(open_to_agents(address, named=False) for address in addresses) else None


def statuses(urls: Sequence[str], resolve: Resolver = public_address) -> dict[str, int]:
    """The last HTTP status of each. One that gave no answer in time, or may not be asked, is left out."""
    waiting, found, deadline = deque(urls), {}, time.monotonic() + SECONDS_IN_ALL

    def ask_in_turn() -> None:
        with suppress(IndexError):
            while time.monotonic() < deadline:
                url = waiting.popleft()
                with suppress(OSError, ValueError, HTTPError):
                    status = _follow("HEAD", url, resolve)
                    # Some servers say 404 to every HEAD.
                    if status := _follow("GET", url, resolve) if status and status >= 400 else status:
                        found[url] = status

    # Unlike a pool's, these threads cannot keep the process alive for a server that drips its answer.
    threads = [threading.Thread(target=ask_in_turn, daemon=True) for _ in urls[:AT_ONCE]]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    return found.copy()


def _follow(method: str, url: str, resolve: Resolver) -> int | None:
    for _ in range(MOST_REDIRECTS + 1):
        parts = urllib3.util.parse_url(url)
        host = (parts.host or "").strip("[]")
        if parts.scheme not in ("http", "https") or parts.auth or not host or not (address := resolve(host)):
            return None
        # It connects to the address that was checked, since a second look-up could give another.
        pool = (
            urllib3.HTTPSConnectionPool(address, parts.port, server_hostname=host, assert_hostname=host)
            if parts.scheme == "https"
            else urllib3.HTTPConnectionPool(address, parts.port)
        )
        with pool:
            reply = pool.urlopen(
                method,
                parts.request_uri,
                headers={
                    "Host": parts.netloc or host,
                    "User-Agent": "loop-engine link check",
                    "Accept": "text/html,*/*",
                },
                retries=False,
                redirect=False,
                assert_same_host=False,
                timeout=SECONDS_A_REQUEST,
                preload_content=False,
            )
            reply.close()
        if not (onward := reply.get_redirect_location()):
            return reply.status
        url = urljoin(url, onward)
    return None
