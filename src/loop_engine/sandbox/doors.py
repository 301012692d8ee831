"""The sockets at which the engine listens for a program: a thread for each connection, and none left open after."""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Semaphore, Thread

from loop_engine.sandbox.bridge import CHUNK_BYTES

Serve = Callable[[socket.socket], object]

MOST_CONNECTIONS = 256  # at once; more wait their turn, so that a program cannot use up the engine's descriptors


@contextmanager
def loopback_door(serve: Serve) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as listener, _serving(listener, serve):
        yield listener.getsockname()[1]


@contextmanager
def unix_door(path: Path, serve: Serve) -> Iterator[None]:
    with socket.socket(socket.AF_UNIX) as listener:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            listener.bind(f"/proc/self/fd/{folder}/{path.name}")  # an address holds 107 bytes; TMPDIR may be longer
        finally:
            os.close(folder)
        with _serving(listener, serve):
            yield


def paired_with(serve: Serve) -> socket.socket:
    """A connection to a server of our own, with no door."""
    near, far = socket.socketpair()
    Thread(target=_attend, args=(far, serve), daemon=True).start()
    return near


@contextmanager
def _serving(listener: socket.socket, serve: Serve) -> Iterator[None]:
    clients: set[socket.socket] = set()
    places = Semaphore(MOST_CONNECTIONS)
    is_open = True

    def attend(client: socket.socket) -> None:
        try:
            _attend(client, serve)
        finally:
            clients.discard(client)
            places.release()

    def accept() -> None:
        while places.acquire() and is_open:
            try:
                client, _ = listener.accept()
            except OSError:
                places.release()
                continue
            clients.add(client)
            Thread(target=attend, args=(client,), daemon=True).start()

    listener.listen(1024)
    Thread(target=accept, daemon=True).start()
    try:
        yield
    finally:
        is_open = False
        for each in (listener, *clients.copy()):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


def _attend(client: socket.socket, serve: Serve) -> None:
    with client, suppress(OSError):
        serve(client)
        # To close on an unread upload would reset the connection, and lose the answer that refused it.
        client.shutdown(socket.SHUT_WR)
        client.settimeout(5)
        while client.recv(CHUNK_BYTES):
            pass
