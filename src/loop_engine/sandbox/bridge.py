"""Runs first inside a fence: `bridge.py FOLDER PROGRAM...`.

Each Unix socket in FOLDER becomes the loopback port that it is named after. Then this process becomes the program.
The engine's packages are out of sight there, so this file imports the standard library alone, and little of it.
"""

import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from threading import Thread

CHUNK_BYTES = 2**16


def splice(near: socket.socket, far: socket.socket, read_near: Callable[[int], bytes] | None = None) -> None:
    """Copies both ways until both have ended. `read_near` is for a socket that is read through a buffer."""
    back = Thread(target=_pump, args=(far.recv, near), daemon=True)
    back.start()
    _pump(read_near or near.recv, far)
    back.join()


def _pump(read: Callable[[int], bytes], sink: socket.socket) -> None:
    ending = socket.SHUT_WR
    try:
        while data := read(CHUNK_BYTES):
            sink.sendall(data)
    except OSError:
        ending = socket.SHUT_RDWR  # wakes the other direction too
    with suppress(OSError):
        sink.shutdown(ending)


def _carry(client: socket.socket, path: str) -> None:
    with suppress(OSError), client, socket.socket(socket.AF_UNIX) as outside:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        outside.connect(path)
        splice(client, outside)


def _accept(listener: socket.socket, path: str) -> None:
    while True:
        with suppress(OSError):
            Thread(target=_carry, args=(listener.accept()[0], path), daemon=True).start()


def _open_ports(folder: str) -> None:
    listeners = {}
    for port in os.listdir(folder):  # noqa: PTH208
        for address, family in (("127.0.0.1", socket.AF_INET), ("::1", socket.AF_INET6)):
            with suppress(OSError):  # no IPv6, or a port below 1024
                listeners[socket.create_server((address, int(port)), family=family, backlog=1024)] = f"{folder}/{port}"
    if os.fork():
        os.wait()
        return
    if os.fork():  # twice, so that the program has no child that it did not start
        os._exit(0)
    # An agent that ends its test server with `pkill python` must not cut itself off. The sandbox's end is ours.
    os.setsid()
    with suppress(OSError), open("/proc/self/comm", "w") as name:  # noqa: PTH123
        name.write("loops-bridge")
    for polite in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(polite, signal.SIG_IGN)
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    for pair in listeners.items():
        Thread(target=_accept, args=pair, daemon=True).start()
    while True:
        signal.pause()


def _become(argv: list[str]) -> None:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    _open_ports(sys.argv[1])
    _become(sys.argv[2:])
