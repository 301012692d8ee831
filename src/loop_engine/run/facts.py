"""Gathers what the gate needs to know about an open change."""

from datetime import datetime

from loop_engine.checks.diff import read_diff
from loop_engine.forge.protocol import Forge
from loop_engine.gate.facts import Behind, Facts
from loop_engine.gate.policy import policy_for
from loop_engine.git import Entry, Git
from loop_engine.model.config import Repo
from loop_engine.model.control import Control
from loop_engine.model.hosting import Checks, Pull
from loop_engine.model.state import Change
from loop_engine.model.task import Edit

OWN_COMMIT = "Loop-Run: "  # a trailer on each commit that we put on a branch


def gather(forge: Forge, control: Control, repo: Repo, change: Change, pull: Pull, now: datetime) -> Facts:
    default = forge.facts(repo)
    git = forge.mirror(repo)
    base = git.commit_at(f"refs/heads/{default.branch}") or default.head
    fork = git.text("merge-base", base, pull.head)
    behind = None if fork == base else _behind(git, change, pull.head, base, fork)
    # The local forge's CI runs the branch's code, which is for us to do only while the code is ours.
    checks = forge.checks(repo, change, pull.head, base) if not behind and pull.head == change.head else Checks()
    stowaways = bool(git.text("rev-list", "-1", "--invert-grep", f"--grep=^{OWN_COMMIT}", f"{base}..{pull.head}"))
    policy = policy_for(control, change.job, repo, now)
    return Facts(
        repo,
        change,
        pull,
        default.branch,
        base,
        read_diff(git, fork, pull.head),
        behind,
        checks,
        policy,
        now,
        stowaways,
    )


def with_edits(git: Git, tree: str, edits: tuple[Edit, ...]) -> tuple[str, tuple[str, ...]]:
    """The tree with the engine's edits made, and the files in which one could not be."""
    lost = []
    for edit in edits:
        entry = git.entries(tree, edit.path).get(edit.path)
        if entry and (content := edit.apply(git.read(tree, edit.path) or b"")) is not None:
            tree = git.tree_with(tree, {edit.path: git.blob(content, entry.mode)})
        else:
            lost.append(edit.path)
    return tree, tuple(lost)


def _behind(git: Git, change: Change, head: str, base: str, fork: str) -> Behind:
    """Ticks on neighbouring lines would conflict, so the engine's edits are taken out, then made again."""
    paths = {edit.path for edit in change.edits}
    before = git.entries(fork, *paths) if paths else {}
    undone: dict[str, Entry | None] = {path: before.get(path) for path in paths}
    merged = git.merge(base, git.commit(git.tree_with(head, undone), [head], "Without the engine's edits"))
    tree, lost = with_edits(git, merged.tree, change.edits)
    if merged.conflicts or lost:
        return Behind(conflicts=merged.conflicts, lost_edits=lost)
    update = git.commit(tree, [head, base], f"Merge the default branch\n\n{OWN_COMMIT}{change.run}")
    return Behind(update, edits_clash=bool(git.merge(base, head).conflicts))
