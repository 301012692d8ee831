"""HTTP on loopback, in threads."""

import contextlib
import gzip
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from .messages import Request


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, answer, port):
        super().__init__(("127.0.0.1", port), Handler)
        self.answer = answer
        self.connections = set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with contextlib.suppress(ConnectionError):  # a client that gave up
            super().handle()
        self.server.connections.discard(self.connection)

    def respond(self):
        url = urlsplit(self.path)
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, self.read_body())
        with contextlib.suppress(ValueError):
            request.body = json.loads(request.raw)
        response = self.server.answer(request)
        if response is None:
            self.close_connection = True
            return
        request.status, content = response.status, response.encode()
        self.send_response(response.status)
        usual = {"Content-Type": "application/json; charset=utf-8", "Content-Length": len(content)}
        for name, value in (usual | response.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond  # noqa: N815

    def read_body(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers.get("Transfer-Encoding") == "chunked":
            size = int(self.rfile.readline(), 16)
            raw += self.rfile.read(size + 2)[:-2]
            if not size:
                break
        return gzip.decompress(raw) if self.headers.get("Content-Encoding") == "gzip" else raw

    def log_message(self, *_):
        pass
