"""What the engine makes of a builder's checkout: the patch, and whether it passes in a fresh copy."""

import hashlib
from dataclasses import dataclass, replace

from loop_engine.attempt.proof import Mixtures
from loop_engine.attempt.site import Site
from loop_engine.checks.checkout import MAX_PATCH_BYTES, Checkout, PatchTooLargeError
from loop_engine.checks.diff import TreeFiles, read_diff
from loop_engine.checks.filters import filtered_files
from loop_engine.gate.diffs import invalid_skills
from loop_engine.gate.leaks import unpushable
from loop_engine.gate.patch import refusals
from loop_engine.git import GitError
from loop_engine.model.reason import Reason
from loop_engine.model.result import CommandRun, Proofs, first_failure


@dataclass(frozen=True)
class Review:
    failure: Reason | None = None
    tree: str = ""
    patch: bytes = b""
    checks: tuple[CommandRun, ...] = ()
    output: str = ""  # what the agent may be shown
    start_over: bool = False
    proofs: Proofs = Proofs()

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.patch).hexdigest()


def collect(site: Site, checkout: Checkout, secrets: tuple[str, ...]) -> Review:
    """The patch, and what can be said against it without running anything."""
    git, task, start = site.git, site.task, site.start
    try:
        engines_own = {edit.path for edit in task.edits}
        changes = {path: entry for path, entry in checkout.changes().items() if path not in engines_own}
        tree = git.tree_with(start.tree, changes)
        patch, in_submodules = git.patch(start.tree, tree), list(checkout.submodule_edits())
        if len(patch) > MAX_PATCH_BYTES:
            raise PatchTooLargeError
    except PatchTooLargeError as error:
        return Review(Reason("patch-too-large", str(error)), start_over=True)
    except (GitError, OSError) as error:
        return Review(Reason("unreadable-change", f"The change cannot be read: {error}"), start_over=True)
    diff = read_diff(git, start.tree, tree)
    if refused := [
        *unpushable(diff, secrets),
        *in_submodules,
        *filtered_files(git, start.tree, tree, diff),
        *refusals(task, site.assignment.allow_paths, diff),
    ]:
        failure = replace(refused[0], text=" ".join(reason.text for reason in refused[:10]))
        return Review(failure, tree, patch, start_over=bool(changes or in_submodules))
    return Review(next(iter((*start.unresolved(git, tree), *invalid_skills(diff))), None), tree, patch)


def verify(site: Site, review: Review, also: tuple[str, ...], account: str) -> Review:
    """`also` are commands beside the repo's own. `account` is the builder's answer, which may list its fixes."""
    # A new repo has no base to take its commands from.
    own = site.recipe if site.task.base else site.recipe_from(TreeFiles(site.git, review.tree))
    if not own.verify and not (site.task.base and site.is_checked_otherwise):
        return replace(review, failure=Reason("no-verify", "The project has no tests that the engine can find."))
    recipe, commit = replace(own, verify=(*own.verify, *also)), site.commit_of(review.tree)
    checks = site.bench.check(recipe, site.rules_from, commit) if recipe.verify else ()
    if (red := first_failure(checks)) is None:
        required, mixtures = site.assignment.proofs, Mixtures(site, review.tree)
        proofs = mixtures.proofs() if site.recipe.verify else Proofs()
        failure = next(proofs.unmet(required), None)
        if failure is None and "new-tests-fail" in required:
            failure = mixtures.unproved_fix(account)
        return replace(review, failure=failure, checks=checks, proofs=proofs)
    shown: CommandRun | None = red
    if hide := site.task.repo.hide_paths:
        # Output from a copy that has the hidden files could quote them.
        shown = first_failure(site.bench.check(recipe, site.rules_from, commit, hide))
    failure = Reason("verify-failed", f"With the change, {red.describe()}.")
    return replace(review, failure=failure, checks=checks, output=shown.output if shown else "")
