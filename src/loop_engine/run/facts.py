"""Gathers what the gate needs to know about an open change."""

from dataclasses import replace
from datetime import datetime

from loop_engine.checks.diff import read_diff
from loop_engine.forge.protocol import Forge
from loop_engine.gate.codes import UNDER_WAY
from loop_engine.gate.facts import Behind, Facts
from loop_engine.gate.merging import stop_labels
from loop_engine.gate.policy import policy_for
from loop_engine.gate.workflows import workflows_in
from loop_engine.git import Entry, Git
from loop_engine.model.config import Repo
from loop_engine.model.control import Control
from loop_engine.model.hosting import Check, Checks, Pull
from loop_engine.model.state import Change, State
from loop_engine.model.task import OWN_COMMIT, Edit


def gather(forge: Forge, control: Control, repo: Repo, change: Change, pull: Pull, now: datetime) -> Facts:
    git, target = forge.mirror(repo), forge.facts(repo)
    base = git.commit_at(f"refs/heads/{target.branch}") or target.head
    shared = git.optional("merge-base", base, pull.head)  # nothing, once the owner has started the history again
    fork = shared or git.text("rev-parse", f"{pull.head}^")
    diff = read_diff(git, fork, pull.head)
    original = control.state.changes.get(change.replaces or "")
    others = git.text("rev-list", "--invert-grep", f"--grep=^{OWN_COMMIT}", f"{base}..{pull.head}").split()
    # An adopted head counts as behind, so that its old ticks are never read and CI runs on a head of ours.
    as_adopted, demands = pull.head in change.inherited, forge.demands(repo, pull)
    facts = Facts(
        repo=repo,
        change=change,
        pull=pull,
        target=replace(target, head=base),
        diff=diff,
        policy=policy_for(control, change.job, repo, now),
        now=now,
        checks=Checks(),
        behind=None if fork == base and not as_adopted else _behind(git, change, pull.head, base, fork),
        demands=replace(demands, merge_queue=False) if as_adopted else demands,
        workflows=() if repo.path else tuple(workflows_in(diff.after)),
        stowaways=not shared or (bool(set(others) - set(change.inherited)) and change.kind != "bot"),
        is_needless=_is_green(_on_base(forge, repo, base))
        if change.repairs
        else bool(change.replaces and not original),
        original_taken_over=original is not None and not is_untouched(forge, repo, original),
        bump_under_way=_has_bump_under_way(control.state, change),
    )
    # The local forge's CI runs the branch's code, which is for us to do only while the code is ours.
    if facts.needs_update or pull.head != change.head:
        return facts
    facts = replace(facts, checks=forge.checks(repo, change.branch, pull.head, base))
    if not facts.own_failures or change.repairs:
        return facts
    red = (check.name for check in _on_base(forge, repo, base) if check.state == "failed")
    return replace(facts, red_on_base=frozenset(red))


def _on_base(forge: Forge, repo: Repo, base: str) -> list[Check]:
    return (forge.checks(repo, None, base, base) or Checks()).of_the_commit(repo.checks.ignore)


def _is_green(checks: list[Check]) -> bool:
    return {check.state for check in checks} - {"skipped"} == {"passed"}


def is_untouched(forge: Forge, repo: Repo, change: Change) -> bool:
    pull = forge.pull(repo, change)
    return pull.state == "open" and pull.head == change.head and not pull.draft and not stop_labels(change, pull)


def _has_bump_under_way(state: State, change: Change) -> bool:
    """Each merged bump puts the next one behind again, so they are brought up to date one at a time."""
    others = (each for each in state.changes.values() if each.repo == change.repo and each.task != change.task)
    return any(
        other.kind == "bot" and other.reasons and {reason.code for reason in other.reasons} <= UNDER_WAY - {"behind"}
        for other in others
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
    if fork == base:
        return Behind(git.commit(git.tree_of(head), [head], f"Run the checks again\n\n{OWN_COMMIT}{change.run}"))
    paths = {edit.path for edit in change.edits}
    before = git.entries(fork, *paths) if paths else {}
    undone: dict[str, Entry | None] = {path: before.get(path) for path in paths}
    appended = _appended(git, fork, head, base) if change.kind == "engine" else {}
    undone |= git.entries(fork, *appended) if appended else {}
    merged = git.merge(base, git.commit(git.tree_with(head, undone), [head], "Without the engine's edits"))
    tree, lost = with_edits(git, git.tree_with(merged.tree, appended) if appended else merged.tree, change.edits)
    if merged.conflicts or lost:
        return Behind(conflicts=merged.conflicts, lost_edits=lost)
    # Without these words Dependabot would stop rebasing the branch.
    subject = "Merge the default branch" + " [dependabot skip]" * (change.kind == "bot")
    update = git.commit(tree, [head, base], f"{subject}\n\n{OWN_COMMIT}{change.run}")
    return Behind(update, edits_clash=bool(git.merge(base, head).conflicts))


def _appended(git: Git, fork: str, head: str, base: str) -> dict[str, Entry]:
    """The base's files, with whatever the engine only added at their ends."""
    files = {}
    for path, entry in git.changed(fork, head).items():
        old, new, theirs = (git.read(side, path) for side in (fork, head, base))
        if not (entry and old and new and theirs):
            continue
        if new.startswith(old) and (theirs.endswith(b"\n") or not old.endswith(b"\n")):
            files[path] = git.blob(theirs + new[len(old) :], entry.mode)
    return files
