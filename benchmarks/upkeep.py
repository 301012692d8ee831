"""An idle upkeep, against a plain PyGithub loop."""

import sys
from pathlib import Path

from benchmarks.hosted import LATENCY, HostedFleet, Night, hosted_fleet
from benchmarks.measuring import Table, Timed, medians, met, timed
from benchmarks.workflows import jobs_started

MOST_REQUESTS, TIMES_FASTER = 8, 15


def plain_loop(hosted: HostedFleet) -> tuple[Timed, int]:
    """With its number of requests."""
    hub = hosted.hub
    argv = [sys.executable, "-P", Path(__file__).with_name("plain_loop.py"), *(repo.full_name for repo in hosted.repos)]
    for hub.faults.latency in (0, LATENCY):  # the first time is for the stand-in to work out its answers
        hub.requests.clear()
        took = timed(argv, hosted.fleet.env)
    return took, len(hub.requests)


def _requests(night: Night) -> str:
    return f"{night.api_requests} API, {night.git_requests} git"


def measure(repos: int = 100, rounds: int = 5) -> Table:
    with hosted_fleet(repos) as hosted:
        first, night = hosted.settle_in()
        [engine] = medians(rounds, lambda: hosted.night().timed)
        plain, requests = plain_loop(hosted)
    calls = sum(each.record["usage"]["agent_calls"] for each in (first, night))
    jobs, ratio = len(jobs_started("loop-upkeep.yml", night.outputs)), plain.seconds / engine.seconds
    few = f"at most {MOST_REQUESTS}"
    return [
        (f"{repos} repos", "The engine", "Plain PyGithub", "Target", "Met"),
        ("Model calls", str(calls), "", "none", met(calls == 0)),
        ("Actions jobs", str(jobs), "", "1", met(jobs == 1)),
        ("API requests", str(night.api_requests), f"{requests:,}", few, met(night.api_requests <= MOST_REQUESTS)),
        ("git requests, for the state", str(night.git_requests), "0", "", ""),
        (
            "Time",
            f"{engine}, {ratio:.0f} times faster",
            str(plain),
            f"{TIMES_FASTER} times",
            met(ratio >= TIMES_FASTER),
        ),
        ("Requests on first seeing the bots' PRs", _requests(first), f"{requests:,}", "", ""),
    ]
