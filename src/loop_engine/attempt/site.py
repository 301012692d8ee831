"""Where one task is worked: its starting point, how it is checked, and fresh copies of it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from loop_engine.checks.bench import Bench
from loop_engine.checks.checkout import Checkout
from loop_engine.checks.diff import TreeFiles
from loop_engine.checks.recipe import Recipe, recipe_for
from loop_engine.checks.start import Start
from loop_engine.model.reason import Reason
from loop_engine.model.result import WRITING_STEPS, CommandRun, first_failure
from loop_engine.model.task import Assignment


class Site:
    def __init__(self, assignment: Assignment, bench: Bench) -> None:
        self.assignment, self.task, self.bench, self.git = assignment, assignment.task, bench, bench.git
        self.start = Start.of(self.git, self.task)
        self.rules_from = self.task.rules_from or self.start.tree
        self.base_files = TreeFiles(self.git, self.rules_from)
        self.recipe = self.recipe_from(self.base_files)
        self.writing_step = next((step for step in WRITING_STEPS if self.takes(step)), None)
        self.changes_files = self.task.lands != "report" and self.writing_step is not None
        self.makes_patch = self.changes_files or bool(self.task.papers)
        self.baseline: tuple[CommandRun, ...] = ()
        self.hosts: set[str] = set()  # that set-up reached

    def takes(self, step: str) -> bool:
        """A rehearsal has no instructions, and prepares as for a build."""
        return step in (self.assignment.instructions or ("build",))

    @cached_property
    def commit(self) -> str:
        as_it_is = self.task.base and not (self.task.merge_in or self.task.writes)
        return self.start.parents[0] if as_it_is else self.commit_of(self.start.tree, "The start")

    def commit_of(self, tree: str, message: str = "The change") -> str:
        return self.git.commit(tree, self.start.parents, message)

    def recipe_from(self, files: Mapping[str, bytes]) -> Recipe:
        recipe = replace(recipe_for(self.task.repo, files), env={**self.task.repo.env, **self.task.env})
        return replace(recipe, setup=self.task.repo.setup or (), verify=()) if self.task.repo.verify == "ci" else recipe

    @property
    def is_checked_otherwise(self) -> bool:
        """Than by the repo's own commands, here."""
        task = self.task
        return task.repo.verify == "ci" or bool(task.checks) or task.checked_by_source or self.takes("judge")

    def copy(self, commit: str | None = None) -> Checkout:
        """As an agent may see it."""
        return self.bench.checkout(commit or self.commit, self.task.repo.hide_paths)

    def workbench(self) -> tuple[Checkout, tuple[CommandRun, ...]]:
        """A copy that is set up, and how that went."""
        checkout = self.copy()
        # Only here: set-up of the agent's own edits would let it widen its list.
        watched = self.hosts if any(agent.uses_model for agent in self.assignment.crew) else None
        runs = self.bench.run(self.recipe, checkout, verify=self.changes_files, hosts=watched)
        checkout.set_products_aside()
        return checkout, runs

    def prepare(self) -> Checkout | Reason:
        """The builder's checkout, or why no agent should be called."""
        if self.task.base is None or (self.task.papers and not self.changes_files):
            return self.copy()
        if self.changes_files and not (self.recipe.verify or self.is_checked_otherwise):
            fix = 'Set its "verify" in registry.json, or give the job "verify" or the "judge" step.'
            return Reason("no-verify", f"No way to check it was found. {fix}")
        checkout, self.baseline = self.workbench()
        if self.task.repo.hide_paths and first_failure(self.baseline):
            # The checks may need the files that the agent does not get.
            self.baseline = self.bench.run(self.recipe, self.bench.checkout(self.commit), verify=self.changes_files)
        failure = first_failure(self.baseline)
        if failure is None or self.task.repairs or self.start.conflicts:  # the markers are ours, and break most builds
            return checkout
        code, key = ("setup-failed", "setup") if failure.phase == "setup" else ("baseline-red", "verify")
        fix = f'Mend that, or correct its "{key}" in registry.json.'
        if ".gitmodules" in self.base_files:
            fix += ' Submodules are not checked out unless "setup" has `git submodule update --init`.'
        return Reason(code, f"Before any change, {failure.describe()}. {fix}")
