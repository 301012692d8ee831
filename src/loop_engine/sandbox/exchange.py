"""One HTTP request from the program and its answer, both streamed. The gateway and the proxy share it."""

import json
import re
import socket
from collections.abc import Callable, Iterable, Iterator
from http.server import BaseHTTPRequestHandler

from loop_engine.sandbox.bridge import CHUNK_BYTES

Headers = Iterable[tuple[str, str]]

_FOR_ONE_HOP = re.compile(r"connection|keep-alive|proxy-.*|transfer-encoding|te|trailer|upgrade|expect|host", re.I)


class BadUploadError(Exception):
    """Not an OSError, which would pass for a fault of the far side."""


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, client: socket.socket, answer: Callable[["Exchange"], None]) -> None:
        self._answer = answer
        self.request = client
        self.setup()
        try:
            self.handle()
        finally:
            self.finish()

    def handle(self) -> None:
        self.raw_requestline = self.rfile.readline(CHUNK_BYTES)
        if self.parse_request():
            try:
                self._answer(self)
            except BadUploadError:
                self.refuse(400, "The request's body is cut short or malformed.")

    def log_message(self, format: str, *args: object) -> None:
        """A request line is the program's own text, so it is not logged."""

    @property
    def is_chunked(self) -> bool:
        return "Transfer-Encoding" in self.headers

    def onward_headers(self) -> list[tuple[str, str]]:
        # Given both a length and chunks, two servers can disagree on where a request ends.
        length = [] if self.is_chunked else self.headers.get_all("Content-Length", [])[:1]
        others = [(name, " ".join(value.split())) for name, value in _end_to_end(self.headers.items())]
        others = [pair for pair in others if pair[0].lower() != "content-length"]
        return others + [("Content-Length", str(_size(each, 10))) for each in length]

    def body(self) -> Iterator[bytes] | None:
        if self.is_chunked:
            return self._chunks()
        return self._next(_size(self.headers["Content-Length"], 10)) if "Content-Length" in self.headers else None

    def _chunks(self) -> Iterator[bytes]:
        while size := _size(self.rfile.readline(1024).decode("latin-1").partition(";")[0], 16):
            yield from self._next(size)
            self.rfile.readline(2)

    def _next(self, size: int) -> Iterator[bytes]:
        while size:
            if not (data := self.rfile.read(min(size, CHUNK_BYTES))):
                raise BadUploadError
            size -= len(data)
            yield data

    def reply(self, status: int, headers: Headers, body: Iterable[bytes]) -> None:
        """In chunks where the length is unknown, so that a reply that breaks off does not look whole."""
        headers = _end_to_end(headers)
        has_length = any(name.lower() == "content-length" for name, _ in headers)
        has_body = self.command != "HEAD" and status not in (204, 304)
        chunked = has_body and not has_length and self.request_version == "HTTP/1.1"
        self.send_response_only(status)
        for name, value in (*headers, ("Connection", "close"), *([("Transfer-Encoding", "chunked")] * chunked)):
            self.send_header(name, value)
        self.end_headers()
        for data in filter(None, body if has_body else ()):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data) if chunked else data)
        if chunked:
            self.wfile.write(b"0\r\n\r\n")

    def refuse(self, status: int, why: str) -> None:
        body = json.dumps({"error": {"type": "loop_engine", "message": why}}).encode()
        self.reply(status, [("Content-Type", "application/json"), ("Content-Length", str(len(body)))], [body])


def _end_to_end(headers: Headers) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers if not _FOR_ONE_HOP.fullmatch(name)]


def _size(text: str, base: int) -> int:
    if not re.fullmatch(r"[0-9]{1,15}" if base == 10 else r"[0-9a-fA-F]{1,15}", text.strip()):
        raise BadUploadError
    return int(text, base)
