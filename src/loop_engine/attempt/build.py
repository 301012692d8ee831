"""Build, verify and judge, until the work passes or another try would not help."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace

from loop_engine.agents.cli import Answer
from loop_engine.attempt import papers
from loop_engine.attempt.answers import clipped
from loop_engine.attempt.crew import Crew, StopError
from loop_engine.attempt.judge import judge
from loop_engine.attempt.prompt import prompt_for
from loop_engine.attempt.proof import HOW_TO_LIST_FIXES
from loop_engine.attempt.review import Review, collect, verify
from loop_engine.attempt.site import Site
from loop_engine.checks.bench import tail
from loop_engine.checks.checkout import Checkout
from loop_engine.model.markdown import fenced
from loop_engine.model.reason import Reason
from loop_engine.model.result import Frame, Inspection
from loop_engine.model.signature import error_of, signature

log = logging.getLogger(__name__)

_REVISE = "revise"  # it costs no attempt


@dataclass(frozen=True)
class Built:
    account: str
    review: Review | None = None  # None: it changed nothing, and need not have
    unjudged: Reason | None = None


def _to_revise(review: Review, words: str) -> Review:
    return replace(review, failure=Reason(_REVISE, f"The owner has read it, and asks for this: {words}"))


class Builder:
    def __init__(
        self, site: Site, crew: Crew, secrets: tuple[str, ...], frame: Frame | None, inspection: Inspection | None
    ) -> None:
        self._site, self._crew, self._secrets = site, crew, secrets
        self._frame, self._inspection = frame, inspection
        self._step = site.writing_step or "build"
        # A mission's checks are for its end, not for its papers.
        self._also = () if site.task.papers else (*site.task.checks, *(frame.commands if frame else ()))
        self._by_tree: dict[str, Reason] = {}
        self._errors: set[str] = set()
        self.account = ""
        self.rejected: Built | None = None  # the last that passed its checks, and not the judge

    def build(self, checkout: Checkout | None) -> Built:
        site, feedback, tries = self._site, "", 0
        while True:
            agent = self._crew.first_fit(site.assignment.agents)
            if site.assignment.judges:
                self._crew.require_judge()
            checkout = checkout or site.workbench()[0]
            log.info("%s: attempt %d of %d", site.bench.label, tries + 1, site.assignment.attempts)
            if (answer := self._crew.ask(self._step, agent, self._prompt(feedback), checkout)) is None:
                checkout, feedback = None, ""
                continue
            tries, self.account = tries + 1, tail(answer.text, 4000 if site.makes_patch else 60_000)
            if isinstance(review := self._assess(answer, checkout), Built):
                return review
            assert review.failure is not None
            log.info("%s: %s", site.bench.label, review.failure.text)
            if review.failure.code == _REVISE:
                tries -= 1
            else:
                self._stop_if_futile(review.tree, review.failure, tries)
            kept = "were discarded" if review.start_over else "are still in the checkout"
            feedback = f"{review.failure.text} Your edits {kept}." + f"\n\n{fenced(review.output)}" * bool(
                review.output
            )
            checkout = None if review.start_over else checkout

    def _assess(self, answer: Answer, checkout: Checkout) -> Built | Review:
        """A Review says what is wrong."""
        site, conclude = self._site, self._crew.conclude
        if answer.failure:
            return Review(answer.failure)
        if not site.makes_patch:
            silence = Reason("no-answer", "The agent said nothing.")
            return Built(self.account) if self.account else Review(conclude(failure=silence).failure)
        if site.task.then and (done := site.bench.shell("then", site.task.then, site.recipe, checkout)).exit_code != 0:
            failure = Reason("then-failed", f"With the change, `{site.task.then}` failed. {tail(done.stderr, 1000)}")
            return Review(conclude(failure=failure).failure)
        review = collect(site, checkout, self._secrets)
        if review.failure and review.failure.code == "no-change":
            if site.task.may_change_nothing and not self._errors:
                return Built(self.account)
            if denial := next((note for note in conclude().notes if note.code == "permission-denied"), None):
                conclude(failure=denial)
                raise StopError("failed", denial)  # the next agent might have wider rights
        if site.task.papers and not review.failure:
            review = papers.completed(site, self._frame, review)
        if earlier := self._by_tree.get(review.tree):
            # Checking or judging it again could only let it pass by chance.
            conclude(failure=earlier)
            raise StopError("failed", replace(earlier, text=f"{earlier.text} Two tries left the same files."))
        review = review if review.failure or not site.changes_files else verify(site, review, self._also, answer.text)
        conclude(failure=review.failure, checks=review.checks, patch=review.digest if review.tree else None)
        if review.failure:
            return review
        if words := self._crew.revision_of(self._step, lambda: self._shown(review)):
            return _to_revise(review, words)
        return self._judged(review) if site.takes("judge") else Built(self.account, review)

    def _judged(self, review: Review) -> Built | Review:
        try:
            judged = judge(self._site, self._crew, self._frame, review)
        except StopError as stop:
            if stop.outcome == "deferred":
                raise
            return Built(self.account, review, stop.reason)
        verdict, failure = judged.judgement, None
        if not verdict.passed:
            self.rejected = Built(self.account, review)
            self._by_tree[review.tree] = failure = Reason("rejected", f"The judge rejected it. {verdict.text}".strip())
            self._crew.conclude(failure=failure)
        if words := self._crew.revision_of("judge", lambda: f"{'Pass' if verdict.passed else 'Fail'}. {verdict.text}"):
            return _to_revise(review, words)
        return replace(review, failure=failure, output=judged.advice) if failure else Built(self.account, review)

    def _shown(self, review: Review) -> str:
        diff = self._site.git.text("diff-tree", "-p", "--stat", "--find-renames", self._site.start.tree, review.tree)
        passed = (f"Passed: {run.command}" for run in review.checks if run.phase == "verify")
        return "\n".join((clipped(diff, 40_000), "", *passed, f"The agent says: {self.account or 'nothing'}"))

    def _stop_if_futile(self, tree: str, failure: Reason, tries: int) -> None:
        error = signature(error_of(self._crew.attempts[-1]))
        if tries >= self._site.assignment.attempts:
            raise StopError("failed", failure)
        if error in self._errors:
            raise StopError("failed", replace(failure, text=f"{failure.text} Two tries ended in the same error."))
        self._errors.add(error)
        if tree:
            self._by_tree[tree] = failure

    def _prompt(self, feedback: str) -> str:
        findings = self._inspection.findings if self._inspection else ()
        listed = (
            f"- {each.title} ({each.label}; {each.file or 'no file'}). {each.text} {each.remedy}" for each in findings
        )
        sections = {
            "What an inspection found": "\n".join(listed),
            "What to write": papers.form_of(self._site, self._frame) if self._site.task.papers else "",
            "How your change is checked": "\n".join(self._rules()),
            "What has gone wrong in this repo before": self._site.assignment.lessons,
            "Your last attempt failed": feedback,
        }
        return prompt_for(self._site, self._step, self._frame, sections)

    def _rules(self) -> Iterator[str]:
        site, assignment = self._site, self._site.assignment
        place = "" if site.recipe.folder == "." else f", in {site.recipe.folder}"
        for command in (*site.recipe.verify, *self._also):
            yield f"- `{command}` must pass in a fresh copy{place}."
        if "new-tests-fail" in assignment.proofs:
            yield f"- Add a test, in a test file, that fails without the rest of your change. {HOW_TO_LIST_FIXES}"
        if "old-tests-pass" in assignment.proofs:
            yield "- The tests as they are now must still pass."
        if site.takes("judge"):
            yield "- Another agent judges the diff against the task. It does not see your answer."
        for criterion in assignment.rubric.criteria if assignment.rubric else ():
            yield f"- It is scored on this: {criterion}"
        for globs in assignment.allow_paths:
            yield f"- Every file that you change must match one of: {', '.join(globs) or '(nothing)'}"
        for path in dict.fromkeys(edit.path for edit in site.task.edits):
            yield f"- Leave {path} alone. The engine updates it, and discards your edits to it."
        if site.task.may_change_nothing:
            yield "- If nothing is worth changing, change nothing and say so. That counts as success."
