from dataclasses import replace
from datetime import timedelta

import pytest

from loop_engine.gate.facts import Behind, Facts
from loop_engine.gate.merging import evaluate
from loop_engine.gate.policy import Policy
from loop_engine.gate.settling import following
from loop_engine.model import effects
from loop_engine.model.config import CheckRules, Repo
from loop_engine.model.diff import Diff, FileChange
from loop_engine.model.hosting import Check, Checks, Pull, Squash
from loop_engine.model.state import Change, Evidence
from loop_engine.model.times import parse_time

NOW = parse_time("2026-06-01")
CHANGE = Change("t", "s", "r", "acme/shop", "polish", "run", "loop/a", "head", Evidence("p", True), NOW, url="u")
PULL = Pull("open", "head", "u", "Title")
GREEN = Check("tests", "head", "passed")


def touching(*paths):
    return Diff(tuple(FileChange(path, "100644", "100644") for path in paths), *[dict.fromkeys(paths, b"")] * 2)


def green_change(**changes):
    facts = Facts(
        Repo("acme", "shop"), CHANGE, PULL, "main", "base", touching("src/a.py"), None, Checks((GREEN,)), Policy(), NOW
    )
    if isinstance(changes.get("checks"), tuple):
        changes["checks"] = Checks(changes["checks"])
    return replace(facts, **changes)


def decided(facts):
    verdict = evaluate(facts)
    merges = any(isinstance(effect, effects.Merge) for effect in following(facts, verdict))
    assert merges == (verdict.decision == "merge")
    return verdict.decision, [reason.code for reason in verdict.reasons]


@pytest.mark.parametrize(
    ("changes", "decision", "code"),
    [
        ({"checks": ()}, "wait", "no-checks"),
        ({"checks": None}, "wait", "checks-unreadable"),
        ({"checks": (replace(GREEN, head="older"),)}, "wait", "no-checks"),
        ({"checks": (replace(GREEN, state="skipped"),)}, "wait", "no-checks"),
        ({"checks": (GREEN, Check("e2e", "head", "pending"))}, "wait", "check-pending"),
        ({"checks": (GREEN, Check("e2e", "head", "failed"))}, "hold", "check-failed"),
        ({"policy": Policy(checks=CheckRules(require=("e2e",)))}, "wait", "check-missing"),
        ({"policy": Policy(checks=CheckRules(ignore=("tests",)))}, "wait", "no-checks"),
        ({"behind": Behind("update")}, "wait", "behind"),
        ({"behind": Behind(conflicts=("a",))}, "hold", "conflict"),
        ({"behind": Behind(lost_edits=("a",))}, "hold", "item-changed"),
        ({"policy": Policy(protected=("src/",))}, "hold", "protected-path"),
        ({"diff": touching(".github/CODEOWNERS")}, "hold", "protected-path"),
        ({"policy": Policy(hold=(("*.py",), ("!src/a.py",)))}, "hold", "hold-path"),
        ({"policy": Policy(hold=(("src/**",),)), "diff": touching("src/a\nb")}, "hold", "hold-path"),
        ({"policy": Policy(allow=(("**",), ("docs/**",)))}, "hold", "path-not-allowed"),
        ({"policy": Policy(why_no_merges=("it may not",))}, "hold", "no-merge-right"),
        ({"pull": replace(PULL, draft=True)}, "hold", "draft"),
        ({"pull": replace(PULL, labels=("Hold",))}, "hold", "hold-label"),
        ({"pull": replace(PULL, labels=("do-not-merge",))}, "hold", "hold-label"),
        ({"change": replace(CHANGE, head="ours")}, "hold", "foreign-commit"),
    ],
)
def test_each_blocker_alone_stops_the_merge(changes, decision, code):
    assert decided(green_change(**changes)) == (decision, [code])


def test_a_green_change_merges_at_the_head_and_base_that_were_judged():
    facts = green_change()
    assert following(facts, evaluate(facts)) == [effects.Merge(facts.repo, CHANGE, "base", Squash("Title"))]


def test_every_reason_is_given():
    facts = green_change(checks=(), policy=Policy(hold=(("src/",),), why_no_merges=("one", "two")))
    assert decided(facts) == ("hold", ["hold-path", "no-merge-right", "no-merge-right", "no-checks"])


@pytest.mark.parametrize(("hours", "raised"), [(23, False), (25, True)])
def test_a_wait_has_a_deadline(hours, raised):
    facts = green_change(checks=(), change=replace(CHANGE, waiting_since=NOW - timedelta(hours=hours)))
    assert any(isinstance(effect, effects.Raise) for effect in following(facts, evaluate(facts))) == raised
