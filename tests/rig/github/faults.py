"""Trouble on demand."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from http import HTTPStatus

from .errors import ApiError
from .messages import Response


@dataclass
class Fault:
    method: str
    pattern: str
    left: float
    act: Callable  # (request, serve) -> a Response, or None to drop the connection

    def matches(self, request):
        return self.left > 0 and self.method in ("*", request.method) and fnmatchcase(request.path, self.pattern)


class Faults:
    def __init__(self):
        self.latency = 0.0
        self.closing = threading.Event()
        self._faults = []
        self._lock = threading.Lock()

    def _add(self, method, pattern, times, act):
        self._faults.append(Fault(method, pattern, math.inf if times is None else times, act))
        return self._faults[-1]

    def clear(self):
        self._faults.clear()

    def fail(self, method, pattern, status=502, *, after=False, message=None, times=1):
        message = message or ("Bad credentials" if status == 401 else HTTPStatus(status).phrase)

        def act(request, serve):
            if after:
                serve()
            return Response(status, ApiError(status, message).body)

        return self._add(method, pattern, times, act)

    def drop(self, method, pattern, *, after=False, hang=0, times=1):
        def act(request, serve):
            if after:
                serve()
            self.closing.wait(hang)

        return self._add(method, pattern, times, act)

    def rate_limit(self, method, pattern, *, secondary=False, status=None, seconds=1, times=1):
        def act(request, serve):
            if secondary:
                message = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
                headers = {} if seconds is None else {"Retry-After": seconds}
            else:
                message = "API rate limit exceeded for user ID 1."
                headers = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": math.ceil(time.time() + seconds)}
            code = status or (200 if request.path == "/graphql" and not secondary else 403)
            errors = {"errors": [{"type": "RATE_LIMITED", "message": message}]}
            return Response(code, errors if code == 200 else ApiError(code, message).body, headers)

        return self._add(method, pattern, times, act)

    def before(self, method, pattern, callback, *, times=1):
        def act(request, serve):
            callback()
            return serve()

        return self._add(method, pattern, times, act)

    def each(self, act):
        """`act(request, serve)` answers every request."""
        return self._add("*", "*", None, act)

    def apply(self, request, serve):
        self.closing.wait(self.latency)
        with self._lock:
            fault = next((fault for fault in self._faults if fault.matches(request)), None)
            if fault:
                fault.left -= 1
        return fault.act(request, serve) if fault else serve()
