import tracemalloc
from dataclasses import replace
from datetime import timedelta

import pytest

from loop_engine.agents.table import CLIS
from loop_engine.gate.facts import Behind
from loop_engine.gate.leaks import unpushable
from loop_engine.gate.merging import evaluate
from loop_engine.gate.policy import Policy
from loop_engine.gate.settling import following
from loop_engine.gate.workflows import workflows_in
from loop_engine.model import effects
from loop_engine.model.bumps import is_major
from loop_engine.model.config import CheckRules
from loop_engine.model.diff import Diff, FileChange
from loop_engine.model.hosting import Check, PullCommit, Squash
from rig.changes import CHANGE, GREEN, NOW, PULL, green_change, touching


def decided(facts):
    verdict = evaluate(facts)
    merges = any(isinstance(effect, effects.Merge) for effect in following(facts, verdict))
    assert merges == (verdict.decision == "merge")
    return verdict.decision, [reason.code for reason in verdict.reasons]


@pytest.mark.parametrize("cli", CLIS.values(), ids=CLIS)
def test_the_settings_of_every_agent_are_protected(cli):
    """A CLI looks in a repo under the same names as in its home. Add a missing one to ALWAYS_PROTECTED."""
    for name in (name for name in (*cli.state, *cli.set_aside) if "/" not in name):
        path = name if ".json" in name else f"{name}/settings.json"
        assert decided(green_change(diff=touching(path))) == ("hold", ["protected-path"]), path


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
        ({"diff": touching(".github/dependabot.yml")}, "hold", "protected-path"),
        ({"diff": touching("app/AGENTS.md")}, "hold", "protected-path"),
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
    facts = green_change(
        checks=(replace(GREEN, state="pending"),), change=replace(CHANGE, waiting_since=NOW - timedelta(hours=hours))
    )
    assert any(isinstance(effect, effects.Raise) for effect in following(facts, evaluate(facts))) == raised


def diff(before, after, mode="100644"):
    changed = (path for path in before | after if before.get(path) != after.get(path))
    changes = (
        FileChange(path, "100644" if path in before else None, mode if path in after else None) for path in changed
    )
    return Diff(tuple(changes), before, after)


TEST_A, TEST_B = b"def test_a():\n  assert f() == 1\n", b"def test_b():\n  assert g() == 1\n"
SEED = b"def seed(): 1\n"
UTIL = {"y/test_util.py": SEED}
LINES = b"".join(b"%d\n" % number for number in range(1501))


@pytest.mark.parametrize(
    ("change", "codes"),
    [
        (diff({"a.txt": b"a"}, {}), ["file-deleted"]),
        (
            diff({"test_a.py": TEST_A, "test_b.py": b"scenarios('features')"}, {"test_a.py": TEST_A * 2}),
            ["file-deleted"],
        ),
        (diff({"a.txt": b"a"}, {"b.txt": b"a"}), []),
        (diff({"a.txt": b"a"}, {"lib/a.txt": b"edited"}), []),
        (diff({"test_a.py": TEST_A, "test_b.py": TEST_B}, {"test_a.py": TEST_A + TEST_B}), []),
        (diff({"test_a.py": TEST_A, "test_b.py": TEST_B}, {"test_a.py": TEST_A + b"\n"}), ["test-removed"]),
        (diff({"test_a.py": TEST_A, "tests/seed.py": b"def seed(): 1"}, {"test_a.py": TEST_A * 2}), ["file-deleted"]),
        (diff({"x/test_a.py": TEST_A, "x/test_util.py": SEED, **UTIL}, {"y/test_a.py": TEST_A, **UTIL}), []),
        (
            diff({"x/test_a.py": TEST_A, "x/test_util.py": SEED * 2, **UTIL}, {"y/test_a.py": TEST_A, **UTIL}),
            ["file-deleted"],
        ),
        (diff({}, {"a.png": b"\0"}), ["new-binary"]),
        (diff({"a.png": b"\0"}, {"a.png": b"\0\0"}), []),
        (diff({}, {"link": b"/etc"}, "120000"), ["symlink"]),
        (diff({}, {"vendor": b""}, "160000"), ["submodule"]),
        (diff({}, {"a.txt": LINES}), ["too-large"]),
        (diff({}, {"package-lock.json": LINES}), []),
        (
            diff({"test_a.py": b"def test_a():\n  assert f() == 1"}, {"test_a.py": b"def test_a():\n  f()"}),
            ["assertion-removed"],
        ),
    ],
)
def test_what_a_diff_of_ours_may_hold(change, codes):
    assert decided(green_change(diff=change))[1] == codes


def test_lines_that_only_move_or_change_their_ending_are_not_counted():
    moved = diff({"a.txt": LINES, "b.txt": b"old\nold\n"}, {"a.txt": b"new", "b.txt": LINES.replace(b"\n", b"\r\n")})
    [reason] = evaluate(green_change(diff=moved, policy=Policy(diff_lines=2))).reasons
    assert reason.text.startswith("It changes 3 lines")


def test_counting_many_lines_takes_little_more_memory_than_they_fill():
    many = b"".join(b"%d\n" % number for number in range(50_000))
    facts = green_change(diff=diff({}, {"a.txt": many}))
    evaluate(green_change())  # for its imports
    tracemalloc.start()
    try:
        assert [reason.code for reason in evaluate(facts).reasons] == ["too-large"]
        assert tracemalloc.get_traced_memory()[1] < 5 * len(many)
    finally:
        tracemalloc.stop()


def test_a_job_can_allow_deleting():
    assert decided(green_change(diff=diff({"a.txt": b"a"}, {}), policy=Policy(allow_deletes=True))) == ("merge", [])


TOKEN = "ghp_" + "a1B2" * 9


@pytest.mark.parametrize(
    ("before", "after", "code"),
    [
        ("", f"a\nkey = '{TOKEN}'", "secret"),
        ("", "a\nghs_12345_" + "eyJ.a-b" * 70, "secret"),
        ("", "a\n-----BEGIN RSA PRIVATE " + "KEY-----\n" + "MIIE" * 16, "secret"),
        ("", "a\nthe run's own value", "secret"),
        ("", "a\nif admin \u202e", "hidden-character"),
        ("", "a\nis\u200dadmin", "hidden-character"),
        ("\u200b", "\u200b\n\u200b", "hidden-character"),
        (TOKEN, f"moved\n{TOKEN}", None),
        ("", "\ufeff\U0001f468\u200d\U0001f52c \u0645\u06cc\u200c\u0631\u0648\u0645", None),
        ("", "AKIAIOSFODNN7EXAMPLE, ghp_yourtoken, task-force", None),
    ],
)
def test_what_is_never_pushed(before, after, code):
    reasons = list(unpushable(diff({"a": before.encode()}, {"a": after.encode()}), ["the run's own value"]))
    assert [(reason.code, reason.line) for reason in reasons] == ([(code, 2)] if code else [])
    assert not any(secret in repr(reasons) for secret in (TOKEN, "own value"))


@pytest.mark.parametrize(
    ("on", "starts"),
    [
        ("pull_request", True),
        ("[push, schedule]", True),
        ("{push: {branches: [main]}}", False),
        ("{push: {tags: ['v*']}}", False),
        ("{push: {branches-ignore: ['loop/**']}}", False),
        ("{pull_request: {types: [labeled]}}", False),
        ("{pull_request: {branches: ['release/*']}}", False),
        ("{pull_request: {paths: ['**.py']}}", True),
        ("{pull_request: {paths: ['*.py']}}", False),
        ("{pull_request: {paths: ['src/**', '!src/[a-c].py']}}", False),
        ("{pull_request: {paths-ignore: ['docs/**']}}", True),
        ("{pull_request: {paths-ignore: ['docs/**', '**/*.py']}}", False),
    ],
)
def test_which_workflows_start_for_a_change(on, starts):
    [workflow] = workflows_in({".github/workflows/a.yml": f"on: {on}".encode(), ".github/workflows/b.yml": b"{["})
    assert workflow.starts_for("main", "loop/a/b", ["src/a.py", "docs/a.md"]) == starts


@pytest.mark.parametrize(
    ("title", "message", "body", "major"),
    [
        ("Bump a from 1.2.3 to 1.10.0", "", "", False),
        ("Bump a from 1.2.3 to 2.0.0", "", "", True),
        ("Update a requirement from ~=1.2 to ~=1.3 in /app", "", "", False),
        ("Bump a from `abc1234` to `def5678`", "", "", True),
        ("Bump the group", "Updates `a` from 1.0 to 1.1\nUpdates `b` from 1.0 to 2.0\n", "", True),
        ("Bump the group", "Updates `a` from 1.0 to 1.1\nUpdates `b` to 3.0.0\n", "", True),
        ("Bump the group", "- dependency-name: a\n  update-type: version-update:semver-patch", "", False),
        ("Bump it", "- dependency-name: a\n  update-type: version-update:semver-patch\n- dependency-name: b", "", True),
        ("Update dependency a to v1.3.0", "", "| a | `^1.2.0` -> `^1.3.0` |\n---\n`1.0` -> `9.0`", False),
        ("Update dependency a to v2", "", "| a | [`1.2.0` \u2192 `2.0.0`](link) |", True),
    ],
)
def test_a_step_that_cannot_be_read_is_a_major_one(title, message, body, major):
    assert is_major(replace(PULL, title=title, body=body), [PullCommit("head", "bot", True, message)]) == major
