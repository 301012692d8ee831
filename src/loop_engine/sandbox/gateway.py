"""The gateway. It takes a placeholder from the program, and sends the request on with the real key."""

import os
import socket
from collections.abc import Iterator
from itertools import chain
from typing import Literal
from urllib.parse import unquote

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.structures import CaseInsensitiveDict

from loop_engine.sandbox.bridge import CHUNK_BYTES
from loop_engine.sandbox.doors import MOST_CONNECTIONS
from loop_engine.sandbox.exchange import Exchange
from loop_engine.sandbox.hosts import host_of
from loop_engine.sandbox.upstream import Reply, Upstream

_LOGINS = ("authorization", "x-api-key", "x-goog-api-key")
_CA_SETTINGS = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
_SECONDS_TO_CONNECT, _SECONDS_OF_SILENCE = 30, 1800
_KEPT_ERROR_BYTES = 4096
# A ValueError is a URL or a key that HTTP cannot carry. Its text may quote the key, so only a fault's kind is shown.
_FAULTS = (OSError, ValueError, urllib3.exceptions.HTTPError)


class Gateway:
    def __init__(self, upstream: Upstream, placeholder: str) -> None:
        self._upstream, self._placeholder = upstream, placeholder
        # Not a Session, which would add cookies and logins from ~/.netrc, and read a redirect's body.
        self._adapter = HTTPAdapter(pool_maxsize=MOST_CONNECTIONS)
        self.last_reply: Reply | Literal["unreachable"] | None = None
        self.successes = 0
        self.waiting: set[Exchange] = set()

    def serve(self, client: socket.socket) -> None:
        Exchange(client, self._answer)

    def close(self) -> None:
        self._adapter.close()

    def _answer(self, exchange: Exchange) -> None:
        if not any(self._placeholder in value for value in exchange.headers.values()):
            return exchange.refuse(401, "The gateway wants this run's placeholder key.")
        if not self._upstream.serves(exchange.path.partition("?")[0]):
            return exchange.refuse(404, "The gateway does not pass this path on.")
        if exchange.command not in ("GET", "HEAD", "POST"):
            return exchange.refuse(405, "The gateway passes on GET, HEAD and POST.")
        self.waiting.add(exchange)
        try:
            response = self._send(exchange)
        except _FAULTS as error:
            self.last_reply = "unreachable"
            return exchange.refuse(502, f"The gateway cannot reach the model's endpoint ({type(error).__name__}).")
        finally:
            self.waiting.discard(exchange)
        self.successes += response.status_code < 300
        with response:
            return self._relay(response, exchange)

    def _send(self, exchange: Exchange) -> requests.Response:
        path, _, query = exchange.path.partition("?")
        query = "&".join(part for part in query.split("&") if self._placeholder not in unquote(part))
        request = requests.Request(exchange.command, self._upstream.url.rstrip("/") + path, params=query).prepare()
        request.headers = CaseInsensitiveDict(
            (name, value)
            for name, value in exchange.onward_headers()
            if name.lower() not in _LOGINS and self._placeholder not in value
        )
        request.headers.update({name: value.strip() for name, value in self._upstream.headers.items()})
        request.headers["Accept-Encoding"] = "identity"
        request.body = exchange.body()  # type: ignore[assignment]
        host = host_of(self._upstream.url)
        return self._adapter.send(
            request,
            stream=True,
            timeout=(_SECONDS_TO_CONNECT, _SECONDS_OF_SILENCE),
            verify=next(filter(None, map(os.environ.get, _CA_SETTINGS)), True),
            proxies={} if host and host.is_loopback else requests.utils.get_environ_proxies(self._upstream.url),
        )

    def _relay(self, response: requests.Response, exchange: Exchange) -> None:
        if response.headers.get("Content-Encoding", "").lower() not in ("", "identity", "gzip", "deflate"):
            self.last_reply = "unreachable"
            return exchange.refuse(502, "The model's endpoint answered in an encoding that could hide the key.")
        headers = [
            (name, self._upstream.scrub(value.encode("latin-1")).decode("latin-1"))
            for name, value in response.raw.headers.items()
            if name.lower() not in ("content-length", "content-encoding", "set-cookie")
        ]
        body = self._upstream.scrub_stream(self._read(response))
        start = b""
        while response.status_code >= 300 and len(start) < _KEPT_ERROR_BYTES and (data := next(body, None)) is not None:
            start += data
        # Noted first: the program may exit the moment that it has the answer.
        text = start[:_KEPT_ERROR_BYTES].decode(errors="replace")
        self.last_reply = Reply(response.status_code, CaseInsensitiveDict(headers), text)
        return exchange.reply(response.status_code, headers, chain([start], body))

    def _read(self, response: requests.Response) -> Iterator[bytes]:
        try:
            while data := response.raw.read1(CHUNK_BYTES, decode_content=True):
                yield data
        except _FAULTS:
            self.last_reply = "unreachable"
            raise ConnectionAbortedError from None
