"""One suite for every forge."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from loop_engine.forge.github.api import Api
from loop_engine.forge.github.forge import GitHubForge
from loop_engine.forge.github.host import Host
from loop_engine.forge.github.logins import TokenLogin
from loop_engine.forge.local import LocalForge
from loop_engine.forge.protocol import ForgeError, MergeRefusedError
from loop_engine.model.config import Repo
from loop_engine.model.hosting import Squash
from loop_engine.model.state import Change, Evidence
from loop_engine.model.times import parse_time
from loop_engine.sandbox import Sandbox


@pytest.fixture(params=["local", "github"])
def at(request, fleet):
    """`owner` acts on the target behind the forge's back."""
    repo = Repo("acme", "shop", verify=("sh check.sh",))
    if request.param == "local":
        owner, repo = fleet.add_repo(), replace(repo, path="../targets/shop")
        forge = LocalForge(fleet.folder, fleet.root / "tmp", Sandbox())
        owner.delete_branch = lambda name: owner.git("branch", "-D", name)
    else:
        hub = request.getfixturevalue("hub")
        owner = fleet.add_hosted()
        forge = GitHubForge(Api(Host.of(fleet.env), TokenLogin(hub.token.value)), [repo], fleet.root / "tmp")
    return SimpleNamespace(forge=forge, repo=repo, owner=owner)


def propose(at, value=b"new\n"):
    git, base = at.forge.mirror(at.repo), at.forge.facts(at.repo).head
    head = git.commit(git.tree_with(base, {"value.txt": git.blob(value)}), [base], "Renew")
    change = Change(
        "t", "s", "r", "acme/shop", "job", "run", "loop/a", head, Evidence("p", True), parse_time("2026-06-01")
    )
    pulls = []
    for _ in range(2):
        at.forge.push(at.repo, change.branch, head)
        pulls.append(at.forge.open(at.repo, change, "Renew", "Body"))
    assert pulls[0].url == pulls[1].url
    return replace(change, number=pulls[0].number, url=pulls[0].url), base


def look(at, change):
    at.forge.refresh(at.repo)
    return at.forge.pull(at.repo, change)


def test_it_reads_the_default_branch_and_its_files(at):
    head = at.owner.commit({"a b/é#.txt": "odd", "big": "x" * 1_100_000})
    facts = at.forge.facts(at.repo)
    assert (facts.branch, facts.head) == ("main", head)
    read = [at.forge.read(at.repo, head, path) for path in ("a b/é#.txt", "big", "absent", "docs")]
    assert read == [b"odd", b"x" * 1_100_000, None, None]


def test_a_missing_repo_is_an_error_of_its_own(at):
    with pytest.raises(ForgeError, match=r"registry\.json"):
        at.forge.facts(replace(at.repo, name="gone", path=at.repo.path and "../gone"))


@pytest.mark.parametrize(("value", "state"), [(b"new\n", "passed"), (b"bad\n", "failed")])
def test_checks_report_on_the_head(at, value, state):
    change, base = propose(at, value)
    checks = at.forge.checks(at.repo, change.branch, change.head, base)
    assert [(check.head, check.state) for check in checks.reported] == [(change.head, state)]


def test_a_merge_makes_one_commit_however_often_it_is_asked_for(at):
    change, base = propose(at)
    assert look(at, change).state == "open"
    for _ in range(2):
        at.forge.merge(at.repo, change, base, Squash("Renew", "Co-authored-by: Ada <ada@example.com>"))
        at.forge.delete_branch(at.repo, change)
    git = at.forge.mirror(at.repo)
    assert (look(at, change).state, git.text("rev-parse", "main^@"), git.commit_at("loop/a")) == ("merged", base, None)
    assert git.text("log", "-1", "--format=%(trailers:key=Co-authored-by,valueonly)", "main") == "Ada <ada@example.com>"


@pytest.mark.parametrize("branch", ["main", "loop/a"])
def test_nothing_merges_once_the_head_or_the_base_has_moved(at, branch):
    change, base = propose(at)
    at.owner.commit({"other": ""}, branch=branch)
    with pytest.raises(MergeRefusedError):
        at.forge.merge(at.repo, change, base, Squash("Renew"))
    assert at.owner.read("value.txt") == "old\n"


def test_a_push_is_never_forced_and_a_branch_with_more_on_it_is_not_deleted(at):
    change, base = propose(at)
    theirs = at.owner.commit({"other": ""}, branch="loop/a")
    git = at.forge.mirror(at.repo)
    with pytest.raises(ForgeError):
        at.forge.push(at.repo, "loop/a", git.commit(git.tree_of(base), [change.head], "Ours"))
    at.forge.push(at.repo, "loop/a", change.head)
    at.forge.delete_branch(at.repo, change)
    assert look(at, change).head == theirs


@pytest.mark.parametrize("by_owner", [True, False])
def test_a_closed_change_says_so(at, by_owner):
    change, _ = propose(at)
    at.owner.delete_branch("loop/a") if by_owner else [at.forge.close(at.repo, change) for _ in range(2)]
    assert look(at, change).state == "closed"


def test_labels_and_shown_patches_are_safe_to_repeat(at):
    change, _ = propose(at)
    for present in (True, True, False, False):
        at.forge.label(at.repo, change, "hold", present)
        assert look(at, change).labels == ("hold",) * present
    [url] = {at.forge.show_patch(at.repo, "Title", b"a\r\n\xff patch") for _ in range(2)}
    assert at.forge.shown_patch(at.repo, url) == ("Title", b"a\r\n\xff patch")


def test_a_new_repo_is_made_once_and_takes_a_first_push(at):
    new = replace(at.repo, name="new", path=at.repo.path and "../new.git")
    for _ in range(2):
        at.forge.create(new, "main")
    git = at.forge.mirror(new)
    at.forge.push(new, "main", commit := git.commit(git.tree_of(None), [], "Start"))
    assert (at.forge.facts(new).head, at.forge.facts(new).public) == (commit, False)
