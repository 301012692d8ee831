"""What can go wrong at a call to GitHub."""

import os
import re
import signal
from collections import Counter
from dataclasses import dataclass

from rig.github.faults import Faults
from rig.github.messages import Response

PHONE = "/phone"  # a service that takes alerts
_PASSING = re.compile(r"(?<=/)([0-9a-f-]{32,}|[0-9]{4,}|loop(/|%2F).*)(?=/|$)")
WAYS = {
    "502": lambda faults, after: faults.fail("*", "*", 502, after=after),
    "timeout": lambda faults, after: faults.drop("*", "*", after=after),
    "401": lambda faults, after: faults.fail("*", "*", 401),
    # For longer than any run waits.
    "rate limit": lambda faults, after: faults.rate_limit("*", "*", seconds=3600),
    "short rate limit": lambda faults, after: faults.rate_limit("*", "*", secondary=True, status=429),
}


@dataclass(frozen=True)
class Call:
    name: str
    nth: int

    @property
    def writes(self):
        return not self.name.startswith(("GET ", "fetch ", "POST /graphql"))


@dataclass(frozen=True)
class Fault:
    call: Call
    way: str
    after: bool = False  # the call takes effect first
    lasts: str = "once"  # or, to the end of the run, for that "call" or for "all"

    def __str__(self):
        return f"{self.way} {'after' if self.after else 'before'} {self.call.name} #{self.call.nth} ({self.lasts})"


def faults_at(call):
    if call.name == f"POST {PHONE}":
        # A service cannot be asked what it has had. If it takes a message and fails to say so, it is sent it again.
        yield from (Fault(call, "kill"), Fault(call, "kill", after=True), Fault(call, "502", lasts="call"))
        return
    for after in (False, True) if call.writes else (False,):
        if call.writes:
            yield Fault(call, "kill", after)
        yield Fault(call, "502", after, "call")
        yield Fault(call, "timeout", after, "once")
    yield Fault(call, "401", lasts="all")
    yield Fault(call, "rate limit", lasts="call")
    if call.name == "POST /graphql":
        yield Fault(call, "empty answer", lasts="call")
    if call.writes:
        yield Fault(call, "502", after=True)
        yield Fault(call, "502", after=True, lasts="all")
        yield Fault(call, "short rate limit")


def name_of(request):
    """A fetch or a push is several requests, and one of them stands for it."""
    repo = request.path.partition(".git/")[0]
    if request.path.endswith("/git-receive-pack"):
        return f"push {repo}"
    if ".git/" in request.path:
        return f"fetch {repo}" if request.query.get("service") == "git-upload-pack" else None
    return f"{request.method} {_PASSING.sub('_', request.path)}"


class Saboteur:
    """Notes every call, and with a fault breaks one."""

    def __init__(self, fault=None):
        self.fault, self.calls, self.has_struck = fault, [], False
        self.pid = None  # of the command that is running
        self._seen = Counter()

    def __call__(self, request, serve):
        fault, name = self.fault, name_of(request)
        if name:
            self._seen[name] += 1
            self.calls.append(Call(name, self._seen[name]))
        if fault and name and self.calls[-1] == fault.call:
            self.has_struck = True
            return self._strike(request, serve, fault.after)
        if self.has_struck and fault.lasts == "all" and request.path != PHONE:
            return self._strike(request, serve, after=False)
        if self.has_struck and fault.lasts == "call" and name == fault.call.name:
            return self._strike(request, serve, fault.after)
        return serve()

    def _strike(self, request, serve, after):
        if ".git/" in request.path and "rate limit" in self.fault.way:
            return Response(429, b"Too many requests")
        if self.fault.way == "empty answer":  # how GraphQL can time out
            return Response(200, {"data": None, "errors": [{"message": "Something went wrong"}]})
        if self.fault.way != "kill":
            return WAYS[self.fault.way](Faults(), after).act(request, serve)
        if after:
            serve()
        os.kill(self.pid, signal.SIGKILL)
        return Response(400)  # the git that outlives it would send the request again if there were no answer
