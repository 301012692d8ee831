"""Every shipped job, killed or failed at a call to GitHub. `scripts/break` tries many more of the faults."""

import json
import random
import shutil
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import islice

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

PINNED_PAIRS = {
    ("polish", "actions"): ["kill after push /acme/shop #1 *", "kill after POST /repos/acme/shop/pulls #1 *"],
}

ISSUE_FAILED = "An alert did not reach issue."


@contextmanager
def night(folder, job, where, saboteur):
    folder.mkdir()
    fleet = Fleet(folder)
    try:
        with StandIn(folder / "github") as hub:
            fleet.connect(hub)
            host = HOSTS[where](build_world(fleet, job, on_actions=where == "actions"))
            host.under(saboteur, host.night)
            yield host
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def harm_done(folder, job, where, clean, fault, second=None):
    """The second fault strikes the run that is making good the first."""
    saboteurs = [Saboteur(each) for each in (fault, second) if each]
    with night(folder, job, where, saboteurs[0]) as host:
        if second:
            host.later()
            host.under(saboteurs[1], host.next_run)
        # A mission that was held up goes on an hour after that is noticed, and a tick makes one of its runs.
        for _ in range(6 if host.world.goal else len(saboteurs)):
            if Outcome.of(host).differences_from(clean):
                host.later()
                host.next_run()
        # The button stands for the job's next slot, where this one went by with work that no agent had begun.
        if (outcome := Outcome.of(host)).falls_short_of(clean):
            host.later()
            host.press()
            outcome = Outcome.of(host)
        # With its sender dead and the issue failing too, a message goes to its URL again rather than wait.
        if second and str(fault).startswith("kill") and any(ISSUE_FAILED in line for line in host.said):
            outcome.told = Counter({line: max(count - 1, 1) for line, count in outcome.told.items()})
        harm = outcome.differences_from(clean) + ["The call never came." for each in saboteurs if not each.has_struck]
        return "\n".join([*harm, *host.said]) if harm else None


def chosen(faults, count, dice):
    """One of each kind comes before a second of any, or most would strike the many fetches of the state."""
    ranks, ranked = Counter(), []
    for fault in dice.sample(faults, len(faults)):
        ranks[kind := replace(fault, call=fault.call.name)] += 1
        ranked.append((ranks[kind], fault))
    return [fault for _, fault in sorted(ranked, key=lambda each: each[0])][:count]


def test_every_shipped_job_has_a_world():
    assert ARRANGE.keys() >= {job["name"] for job in json.loads((ROOT / "schedule.json").read_text())["loops"]}


def pytest_generate_tests(metafunc):
    if "where" in metafunc.fixturenames:
        worlds = [(job, where) for where in HOSTS for job in ARRANGE]
        if metafunc.config.getoption("faults") is None:
            is_double = "second_fault" in metafunc.function.__name__
            worlds = list(PINNED_PAIRS) if is_double else [w for w in worlds if w[1] == "actions" or w in PINNED]
        metafunc.parametrize("job, where", worlds)


class Trial:
    """An unbroken night, and broken ones to compare with it."""

    def __init__(self, folder, option, job, where):
        self._folder, self._option, self._world = folder, option, (job, where)
        with night(folder, job, where, watcher := Saboteur()) as host:
            self.clean = Outcome.of(host)
        self.calls, self._dice = watcher.calls, random.Random(f"{option('fault_seed')} {job} {where}")

    def choose(self, calls, pinned, glob="*", count=None):
        every = [fault for call in calls for fault in faults_at(call)]
        if pinned and self._option("faults") is None:
            return [next(each for each in every if fnmatchcase(str(each), name)) for name in pinned]
        matching = [fault for fault in every if fnmatchcase(str(fault), glob)]
        return chosen(matching, count or self._option("faults") or 1, self._dice)

    def calls_that_make_good(self, fault):
        with night(self._folder, *self._world, Saboteur(fault)) as host:
            if not Outcome.of(host).differences_from(self.clean):
                return []
            host.later()
            host.under(watcher := Saboteur(), host.next_run)
            return watcher.calls

    def assert_harmless(self, cases):
        harms, name = [], None
        for faults in cases:
            name = ", then ".join(map(str, faults))
            if harm := harm_done(self._folder, *self._world, self.clean, *faults):
                harms.append(name := f"{name}:\n{harm}")
            if log := self._option("fault_log"):
                with log.open("a") as file:
                    print("HARM" if harm else "ok", *self._world, name, file=file)
        if name is None:
            pytest.skip("It makes no such call.")
        assert not harms, "\n\n".join(harms)


@pytest.fixture
def trial(tmp_path, request, bwrap, job, where):
    return Trial(tmp_path / "night", request.config.getoption, job, where)


def test_the_next_run_makes_good_a_fault(trial, request, job, where):
    clean = trial.clean
    assert not clean.differences_from(clean)
    assert clean.agent_calls or job in ("digest", "watchdog", "upkeep-with-rules")
    assert clean.told or clean.total("prs_merged") or job == "genesis"

    faults = trial.choose(trial.calls, PINNED.get((job, where)), request.config.getoption("fault"))
    trial.assert_harmless([fault] for fault in faults)


def test_an_alert_in_doubt_is_sent_again_if_the_issue_fails(tmp_path, bwrap):
    trial = Trial(tmp_path / "night", {}.get, "digest", "actions")
    [kill] = trial.choose(trial.calls, ["kill after POST /phone *"])
    [refusal] = trial.choose(trial.calls_that_make_good(kill), ["502 before GET */comments #1 (call)"])
    with night(tmp_path / "night", "digest", "actions", Saboteur(kill)) as host:
        host.later()
        host.under(Saboteur(refusal), host.next_run)
        assert len(host.phone) == 2
        assert any(ISSUE_FAILED in line for line in host.said)


def test_a_second_fault_in_that_run_is_made_good_too(trial, request, job, where):
    option = request.config.getoption
    first, *second = PINNED_PAIRS.get((job, where), [None])

    def pairs():
        for fault in trial.choose(trial.calls, first and [first], option("fault"), count=10_000):
            yield from ((fault, each) for each in trial.choose(trial.calls_that_make_good(fault), second, count=4))

    trial.assert_harmless(islice(pairs(), option("faults")))
