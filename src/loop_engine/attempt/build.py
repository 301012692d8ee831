"""Baseline, then build and verify until the checks pass or the attempts are used up."""

import hashlib
import logging
import os
from dataclasses import dataclass, replace

from loop_engine.agents import CLIS
from loop_engine.agents.cli import UNAVAILABLE, Answer
from loop_engine.attempt.prompt import build_prompt
from loop_engine.attempt.proof import prove
from loop_engine.checks.bench import Bench, tail
from loop_engine.checks.checkout import MAX_PATCH_BYTES, Checkout, PatchTooLargeError
from loop_engine.checks.diff import TreeFiles, read_diff
from loop_engine.checks.recipe import Recipe, recipe_for
from loop_engine.checks.start import Start
from loop_engine.gate.leaks import unpushable
from loop_engine.gate.patch import refusals
from loop_engine.git import GitError
from loop_engine.model.markdown import fenced
from loop_engine.model.reason import Reason
from loop_engine.model.result import Attempt, CommandRun, Proofs, Result, first_failure, total_usage
from loop_engine.model.task import Agent, Assignment

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Worked:
    result: Result
    patch: bytes = b""


@dataclass(frozen=True)
class Review:
    """What the engine made of the checkout."""

    failure: Reason | None = None
    checks: tuple[CommandRun, ...] = ()
    patch: bytes = b""
    output: str = ""  # what the agent may be shown
    start_over: bool = False
    proofs: Proofs = Proofs()


class Builder:
    def __init__(self, assignment: Assignment, bench: Bench, secrets: tuple[str, ...]) -> None:
        self._assignment, self._task, self._limits = assignment, assignment.task, assignment.limits
        self._bench, self._git, self._secrets = bench, bench.git, secrets
        self._start = Start.of(self._git, self._task)
        parents = self._start.parents
        self._commit = (
            parents[0]
            if parents and not self._task.merge_in
            else self._git.commit(self._start.tree, parents, "The start")
        )
        self._base_files = TreeFiles(self._git, self._task.rules_from or self._start.tree)
        self._recipe = self._recipe_from(self._base_files)
        self._leaves_it_to_ci = self._task.repo.verify == "ci"
        self._baseline: tuple[CommandRun, ...] = ()
        self._attempts: list[Attempt] = []

    def run(self) -> Worked:
        problems = {agent: self._problem(agent) for agent in self._assignment.agents}
        agents = [agent for agent, problem in problems.items() if problem is None]
        if problems and not agents:
            return self._worked(Result(self._task.id, "deferred", next(iter(problems.values()), None)))
        checkout, unfit = self._prepare()
        if unfit:
            return self._worked(Result(self._task.id, "blocked", unfit))
        return self._build(agents, checkout) if agents else self._worked(Result(self._task.id, "done"))

    def _recipe_from(self, files: TreeFiles) -> Recipe:
        recipe = recipe_for(self._task.repo, files)
        if self._task.repo.verify == "ci":
            return replace(recipe, setup=self._task.repo.setup or (), verify=())
        return recipe

    def _problem(self, agent: Agent) -> Reason | None:
        cli, sandbox = CLIS[agent.cli], self._bench.sandbox
        if cli.USES_MODEL and sandbox.wanted and sandbox.problem:
            fix = "To run it unconfined all the same, pass --no-sandbox."
            return Reason("no-sandbox", f"{agent.name} needs the sandbox, but {sandbox.problem}. {fix}")
        return cli.problem(agent, os.environ)

    def _prepare(self) -> tuple[Checkout, Reason | None]:
        """The agent's checkout, and why no agent should be called in it."""
        hide, changes_files = self._task.repo.hide_paths, self._task.lands != "report"
        checkout = self._bench.checkout(self._commit, hide)
        if self._task.base is None:
            return checkout, None
        if changes_files and not (self._recipe.verify or self._leaves_it_to_ci):
            return checkout, Reason("no-verify", 'No way to check it was found. Set its "verify" in registry.json.')
        self._baseline = self._bench.run(self._recipe, checkout, verify=changes_files)
        checkout.set_products_aside()
        if hide and first_failure(self._baseline):
            # The checks may need the files that the agent does not get.
            self._baseline = self._bench.run(self._recipe, self._bench.checkout(self._commit), verify=changes_files)
        failure = first_failure(self._baseline)
        if failure is None or self._task.repairs:
            return checkout, None
        code, key = ("setup-failed", "setup") if failure.phase == "setup" else ("baseline-red", "verify")
        fix = f'Mend that, or correct its "{key}" in registry.json.'
        if ".gitmodules" in self._base_files:
            fix += ' Submodules are not checked out unless "setup" has `git submodule update --init`.'
        return checkout, Reason(code, f"Before any change, {failure.describe()}. {fix}")

    def _build(self, agents: list[Agent], checkout: Checkout | None) -> Worked:
        feedback, tries = "", 0
        while True:
            checkout = checkout or self._clean_checkout()
            log.info("%s: attempt %d of %d: %s", self._bench.label, tries + 1, self._limits.attempts, agents[0].name)
            answer, seconds = self._call(agents[0], checkout, feedback)
            review = Review(answer.failure) if answer.failure else self._review(checkout, answer)
            failure, account = review.failure, tail(answer.text, 60_000 if self._task.lands == "report" else 4000)
            self._attempts.append(Attempt(agents[0].name, answer.usage, seconds, failure, review.checks))
            if failure is None:
                digest = None if self._task.lands == "report" else hashlib.sha256(review.patch).hexdigest()
                result = Result(self._task.id, "done", patch=digest, text=account, proofs=review.proofs)
                return self._worked(result, review.patch)
            log.info("%s: %s", self._bench.label, failure.text)
            if failure.code in UNAVAILABLE:
                agents, checkout, feedback = agents[1:], None, ""
                if not agents:
                    return self._worked(Result(self._task.id, "deferred", failure))
                continue
            tries += 1
            if last_word := self._exhausted(tries, failure):
                return self._worked(Result(self._task.id, "failed", last_word, text=account))
            kept = "were discarded" if review.start_over else "are still in the checkout"
            feedback = f"{failure.text} Your edits {kept}." + (f"\n\n{fenced(review.output)}" if review.output else "")
            checkout = None if review.start_over else checkout

    def _clean_checkout(self) -> Checkout:
        checkout = self._bench.checkout(self._commit, self._task.repo.hide_paths)
        self._bench.run(self._recipe, checkout, verify=self._task.lands != "report")
        checkout.set_products_aside()
        return checkout

    def _exhausted(self, tries: int, failure: Reason) -> Reason | None:
        spent, limits = total_usage(attempt.usage for attempt in self._attempts), self._limits
        if tries >= limits.attempts or failure.code in ("timeout", "over-budget"):
            return failure
        if self._bench.seconds_left <= 0:
            return Reason("timeout", f"The task's {limits.minutes:g} minutes are used up. {failure.text}")
        for name, used, limit in (("dollars", spent.usd, limits.usd), ("tokens", spent.tokens, limits.tokens)):
            if limit is not None and (used is None or used >= limit):
                return Reason("over-budget", f"The task's {limit:g} {name} are used up. {failure.text}")
        return None

    def _call(self, agent: Agent, checkout: Checkout, feedback: str) -> tuple[Answer, float]:
        cli, spent = CLIS[agent.cli], sum(attempt.usage.usd or 0 for attempt in self._attempts)
        launch = cli.launch(agent, os.environ, self._limits.usd and max(self._limits.usd - spent, 1e-6))
        finished = self._bench.sandbox.run(
            launch.argv,
            checkout.room,
            timeout=self._bench.seconds_left,
            env={**self._recipe.env, **launch.env},
            bins=self._recipe.bins,
            stdin=build_prompt(self._assignment, self._with_task_checks(self._recipe), self._base_files, feedback),
        )
        answer = cli.read(finished)
        if finished.exit_code is None:
            text = f"The agent was ended when the task's {self._limits.minutes:g} minutes were up."
            answer = replace(answer, failure=Reason("timeout", text))
        return answer, finished.seconds

    def _with_task_checks(self, recipe: Recipe) -> Recipe:
        return replace(recipe, verify=(*recipe.verify, *self._task.checks))

    def _review(self, checkout: Checkout, answer: Answer) -> Review:
        if self._task.lands == "report":
            return Review(None if answer.text.strip() else Reason("no-answer", "The agent said nothing."))
        try:
            engines_own = {edit.path for edit in self._task.edits}
            changes = {path: entry for path, entry in checkout.changes().items() if path not in engines_own}
            tree = self._git.tree_with(self._start.tree, changes)
            patch = self._git.patch(self._start.tree, tree)
            if len(patch) > MAX_PATCH_BYTES:
                raise PatchTooLargeError
        except PatchTooLargeError as error:
            return Review(Reason("patch-too-large", str(error)), start_over=True)
        except (GitError, OSError) as error:
            return Review(Reason("unreadable-change", f"The change cannot be read: {error}"), start_over=True)
        if refused := [
            *unpushable(read_diff(self._git, self._start.tree, tree), self._secrets),
            *refusals(self._task, self._assignment.allow_paths, changes),
        ]:
            failure = replace(refused[0], text=" ".join(reason.text for reason in refused[:10]))
            return Review(failure, start_over=bool(changes))
        if unresolved := self._start.unresolved(self._git, tree):
            return Review(unresolved[0])
        return self._verify(tree, patch)

    def _verify(self, tree: str, patch: bytes) -> Review:
        # A new repo has no base to take its commands from.
        recipe = self._with_task_checks(
            self._recipe if self._task.base else self._recipe_from(TreeFiles(self._git, tree))
        )
        if not recipe.verify:
            failure = Reason("no-verify", "The project has no tests that the engine can find.")
            return Review(None if self._leaves_it_to_ci else failure, patch=patch)
        commit = self._git.commit(tree, self._start.parents, self._task.title)
        checks = self._bench.check(recipe, self._task.rules_from or self._start.tree, commit)
        if (red := first_failure(checks)) is None:
            proofs = prove(self._bench, self._recipe, self._commit, tree) if self._recipe.verify else Proofs()
            return Review(next(proofs.unmet(self._assignment.proofs), None), checks, patch, proofs=proofs)
        shown: CommandRun | None = red
        if hide := self._task.repo.hide_paths:
            # Output from a copy that has the hidden files could quote them.
            shown = first_failure(self._bench.check(recipe, self._task.rules_from or self._start.tree, commit, hide))
        failure = Reason("verify-failed", f"With the change, {red.describe()}.")
        return Review(failure, checks, output=shown.output if shown else "")

    def _worked(self, result: Result, patch: bytes = b"") -> Worked:
        return Worked(replace(result, baseline=self._baseline, attempts=tuple(self._attempts)), patch)
