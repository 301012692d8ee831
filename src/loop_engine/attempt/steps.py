"""A task's steps, in order: baseline, inspect, frame, then one that writes, with verify and judge."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from loop_engine.attempt import figures
from loop_engine.attempt.build import Builder, Built
from loop_engine.attempt.crew import HALTED, Crew, StopError
from loop_engine.attempt.frame import frame, tried_on_the_base
from loop_engine.attempt.inspect import inspect
from loop_engine.attempt.site import Site
from loop_engine.checks.checkout import Checkout
from loop_engine.git import GitError
from loop_engine.model.reason import Reason
from loop_engine.model.result import Frame, Result, Step
from loop_engine.model.telling import sections_of


@dataclass(frozen=True)
class Worked:
    result: Result
    patch: bytes = b""


class Steps:
    def __init__(self, site: Site, crew: Crew, secrets: tuple[str, ...]) -> None:
        self._site, self._crew, self._secrets = site, crew, secrets
        self._result, self._patch = Result(site.task.id, "done"), b""

    def take(self) -> Worked:
        try:
            self._in_order()
        except StopError as stop:
            self._result = replace(self._result, outcome=stop.outcome, reason=stop.reason)
        except (GitError, OSError) as error:  # a full disk, say. The calls so far were paid for, and stay on record
            self._result = replace(self._result, outcome="blocked", reason=Reason("checkout-failed", str(error)))
        if cause := self._cut_off():
            self._result, self._patch = Result(self._site.task.id, "deferred", cause), b""
        attempts = tuple(self._crew.attempts)
        return Worked(replace(self._result, baseline=self._site.baseline, attempts=attempts), self._patch)

    def _cut_off(self) -> Reason | None:
        """Whatever failed, it was this, and neither the task's fault nor the repo's."""
        bench = self._site.bench
        if bench.sandbox.cancelled:
            return HALTED
        if self._site.assignment.cut_short and bench.seconds_left <= 0 and self._result.outcome != "done":
            return Reason("fleet-budget", "The minutes that the fleet had left are used up.")
        return None

    def _in_order(self) -> None:
        site, crew = self._site, self._crew
        crew.require_all()
        if isinstance(checkout := site.prepare() if site.writing_step else None, Reason):
            raise StopError("blocked", checkout)
        if site.takes("inspect"):
            self._until_accepted("inspect", lambda words: replace(self._result, inspection=inspect(site, crew, words)))
            found = self._result.inspection and any(
                each.label != "unresolved" for each in self._result.inspection.findings
            )
            if site.task.may_change_nothing and not (found or site.task.context):
                return
        if site.takes("frame"):
            self._until_accepted("frame", lambda words: replace(self._result, frame=frame(site, crew, words)))
        if site.takes("handoff"):
            self._result = replace(
                self._result, frame=Frame(site.task.title, tried_on_the_base(site, site.task.done_when))
            )
        if checkout and site.assignment.agents:
            self._build(checkout)

    def _until_accepted(self, step: Step, take: Callable[[str], Result]) -> None:
        revision: str | None = ""
        while revision is not None:
            self._result = take(revision)
            shown = "\n\n".join(f"{heading}\n{text}" for heading, text in sections_of(self._result))
            words = self._crew.revision_of(step, shown.strip)
            revision = words and f"{words}\n\nThat result was:\n\n{shown}"

    def _build(self, checkout: Checkout) -> None:
        site, command = self._site, self._site.task.figures
        before = figures.figures_before(site, command) if command else []
        built = self._built(checkout)
        self._result = replace(self._result, text=built.account, reason=built.unjudged)
        if review := built.review:
            self._patch = review.patch
            compared = figures.compare(site, command, before, review.tree) if command else None
            self._result = replace(self._result, patch=review.digest, proofs=review.proofs, figures=compared)

    def _built(self, checkout: Checkout) -> Built:
        builder = Builder(self._site, self._crew, self._secrets, self._result.frame, self._result.inspection)
        try:
            return builder.build(checkout)
        except StopError as stop:
            # Publish shows a rejected change to the owner, and closes it.
            if builder.rejected and stop.outcome == "failed":
                return builder.rejected
            self._result = replace(self._result, text=builder.account)
            raise
