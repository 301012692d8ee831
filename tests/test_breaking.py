"""Every shipped job, killed or failed at a call to GitHub. `scripts/break` tries many more of the faults."""

import json
import random
import shutil
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase

import pytest

from rig.breaking.hosts import HOSTS
from rig.breaking.outcome import Outcome
from rig.breaking.sabotage import Saboteur, faults_at
from rig.breaking.worlds import ARRANGE, build_world
from rig.fleet import Fleet
from rig.github import StandIn
from rig.tools import ROOT

# Each of these needs a guard of its own, so the quick run always has them.
PINNED = {
    ("second-agent", "actions"): ["kill after PATCH /repos/acme/shop/pulls/1 *"],
    ("heartbeat", "actions"): ["502 before POST /repos/acme/shop/issues #1 (call)"],
    ("upkeep-with-rules", "actions"): ["502 before POST */requested_reviewers #1 (call)"],
    ("upkeep", "actions"): ["401 before fetch /acme/red #2 (all)"],
    ("ledger", "actions"): ["empty answer before POST /graphql #2 *"],
    ("digest", "actions"): ["kill after POST /phone *"],
    ("digest", "laptop"): ["kill before push /acme/control #4 *"],
}


@contextmanager
def night(folder, job, where, saboteur):
    folder.mkdir()
    fleet = Fleet(folder)
    try:
        with StandIn(folder / "github") as hub:
            fleet.connect(hub)
            host = HOSTS[where](build_world(fleet, job, on_actions=where == "actions"))
            host.night(saboteur)
            yield host
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def harm_done(folder, job, where, fault, clean):
    with night(folder, job, where, saboteur := Saboteur(fault)) as host:
        # A mission that was held up goes on an hour after that is noticed, and a tick makes one of its runs.
        for _ in range(6 if host.world.goal else 1):
            if Outcome.of(host).differences_from(clean):
                host.later()
                host.next_run()
        # The button stands for the job's next slot, where this one went by with work that no agent had begun.
        if (outcome := Outcome.of(host)).falls_short_of(clean):
            host.later()
            host.press()
            outcome = Outcome.of(host)
        harm = outcome.differences_from(clean) + ["The call never came."] * (not saboteur.has_struck)
        return "\n".join([*harm, *host.said]) if harm else None


def chosen(faults, count, seed):
    """One of each kind comes before a second of any, or most would strike the many fetches of the state."""
    ranks, ranked = Counter(), []
    for fault in random.Random(seed).sample(faults, len(faults)):
        ranks[kind := replace(fault, call=fault.call.name)] += 1
        ranked.append((ranks[kind], fault))
    return [fault for _, fault in sorted(ranked, key=lambda each: each[0])][:count]


def test_every_shipped_job_has_a_world():
    assert ARRANGE.keys() >= {job["name"] for job in json.loads((ROOT / "schedule.json").read_text())["loops"]}


def pytest_generate_tests(metafunc):
    if "where" in metafunc.fixturenames:
        is_quick = metafunc.config.getoption("faults") is None
        worlds = [(job, where) for where in HOSTS for job in ARRANGE]
        metafunc.parametrize("job, where", [w for w in worlds if not is_quick or w[1] == "actions" or w in PINNED])


def test_the_next_run_makes_good_a_fault(tmp_path, request, bwrap, job, where):
    with night(tmp_path / "clean", job, where, watcher := Saboteur()) as host:
        clean = Outcome.of(host)
    assert not clean.differences_from(clean)
    assert clean.agent_calls or job in ("digest", "watchdog", "upkeep-with-rules")
    assert clean.told or clean.total("prs_merged") or job == "genesis"

    option, every = request.config.getoption, [fault for call in watcher.calls for fault in faults_at(call)]
    matching = [fault for fault in every if fnmatchcase(str(fault), option("fault"))]
    faults = chosen(matching, option("faults") or 1, f"{option('fault_seed')} {job} {where}")
    if option("faults") is None and (job, where) in PINNED:
        faults = [next(each for each in every if fnmatchcase(str(each), glob)) for glob in PINNED[job, where]]
    if not faults:
        pytest.skip("It makes no such call.")
    harms = {}
    for fault in faults:
        if harm := harm_done(tmp_path / "broken", job, where, fault, clean):
            harms[fault] = f"{fault}:\n{harm}"
        if log := option("fault_log"):
            with log.open("a") as file:
                print("HARM" if harm else "ok", job, where, harms.get(fault, fault), file=file)
    assert not harms, "\n\n".join(harms.values())
