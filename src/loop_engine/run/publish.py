"""Publish: distrust what work wrote, make the commit, and take it through the gate."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from loop_engine.agents import secrets_in
from loop_engine.agents.cli import PASSES_BY_ITSELF
from loop_engine.checks.diff import read_diff
from loop_engine.checks.start import Start
from loop_engine.forge.protocol import ForgeError
from loop_engine.gate.leaks import redacted, unpushable
from loop_engine.gate.patch import needs_approval, refusals
from loop_engine.gate.policy import only_lacks_right, policy_for
from loop_engine.git import GitError
from loop_engine.model import effects
from loop_engine.model.effects import Effect
from loop_engine.model.reason import Reason
from loop_engine.model.record import Outcome, Record, TaskEvidence, TaskRecord
from loop_engine.model.result import Result, first_failure
from loop_engine.model.state import Approval, Event, Need, Skipped
from loop_engine.model.task import Task
from loop_engine.run.claim import HaltedError, Run
from loop_engine.run.delivery import delivering
from loop_engine.run.handoff import Handoff
from loop_engine.run.perform import perform
from loop_engine.run.recording import end_run
from loop_engine.run.settle import settle
from loop_engine.run.waiting import CiWait
from loop_engine.run.wording import title_of
from loop_engine.sources import SOURCES
from loop_engine.sources.source import Source

_TEST = rb"\s*(?:(?:async )?def test|func Test|(?:it|test)\s*[('\"]|#\[(?:\w+::)?test\]|@Test\b)"

Ending = tuple[Outcome, tuple[Reason, ...]]


def publish(run: Run, handoff: Handoff) -> Record:
    """Safe to replay: every commit comes out the same, and the claim says what has been done already."""
    plan = handoff.read_plan(run.claim.digest or "")
    run.errors[:0] = plan.errors
    publications = [
        _Publication(run, SOURCES[plan.source], each.task, *handoff.read_result(each.task.id))
        for each in plan.assignments
    ]
    for publication in publications:
        publication.publish()
    # On disk, CI has finished by the time it answers.
    wait, hosted = CiWait(run), [each for each in publications if each.is_hosted]
    while (waiting := [each for each in hosted if wait.is_worthwhile(*each.ending)]) and wait.pause():
        for publication in waiting:
            publication.look_again()
    return end_run(run, [each.record() for each in publications], (*plan.remarks, *run.remarks))


class _Publication:
    def __init__(self, run: Run, source: Source, task: Task, result: Result, patch: bytes) -> None:
        if result.outcome == "lost" and run.control.state.job(run.job.name).consecutive_failures:
            # Otherwise a repo that kills its leg would keep its turn for good.
            text = "Its work ended without a result, and the run before failed too. See the work job's log."
            result = replace(result, outcome="blocked", reason=Reason("lost-again", text))
        self._run, self._source, self._task, self._result, self._patch = run, source, task, result, patch
        self._repo = task.repo
        self.is_hosted = task.repo.path is None
        self._change_id = task.change_id
        self.ending: Ending = (
            "lost" if result.outcome == "done" else result.outcome,
            tuple(filter(None, [result.reason])),
        )

    def publish(self) -> None:
        result = self._result
        with self._surviving_failure():
            self._run.refresh()
            self.ending = self._land() if result.outcome == "done" else self.ending
            perform(self._run, [*self._follow_up(*self.ending), *self._source.finish(self._task, result)])

    def look_again(self) -> None:
        with self._surviving_failure():
            self._run.session.forge(self._repo).refresh(self._repo)
            self.ending = self._settle()

    @contextmanager
    def _surviving_failure(self) -> Iterator[None]:
        """What goes wrong with one task costs no other."""
        try:
            yield
        except HaltedError as error:
            self.ending = "waiting" if self._event("opened") else "deferred", (Reason("halted", str(error)),)
        except (ForgeError, GitError) as error:
            self._run.fail(self._repo, error)
            self.ending = "waiting" if self._event("opened") else "lost", (Reason("forge-error", str(error)),)
            if isinstance(error, ForgeError) and self.ending[0] == "lost":
                text = self._run.session.words_for(self._repo, error)
                need = Need(f"unwritable:{self._repo.key}", "repo-unwritable", text, self._repo.key)
                perform(self._run, [effects.Raise(need)])

    def record(self) -> TaskRecord:
        task, result, landed = self._task, self._result, self._event("opened", "updated", "created")
        record = TaskRecord(
            id=task.id,
            repo=self._repo.key,
            outcome=self.ending[0],
            title=title_of(task),
            reasons=self.ending[1],
            url=landed.url if landed else None,
            tests_added=max(self._tests(b"+") - self._tests(b"-"), 0) if landed else 0,
            evidence=TaskEvidence(
                task.base, result.patch, result.verified, result.baseline, result.attempts, result.proofs
            ),
            usage=result.usage,
            text=result.text[-4000:],
        )
        return self._run.sayable(self._repo.key, record)

    def _tests(self, sign: bytes) -> int:
        return len(re.findall(b"(?m)^" + re.escape(sign) + _TEST, self._patch))

    def _event(self, *kinds: str) -> Event | None:
        ours = (event for event in self._run.claim.events if event.task in (self._task.id, self._change_id))
        return next((event for event in ours if event.kind in kinds), None)

    def _land(self) -> Ending:
        if self._task.lands == "report":
            return "delivered", ()
        done = any(event.task == self._task.id for event in self._run.claim.events)
        if not done and (stopped := self._send()):
            return stopped
        return ("delivered", ()) if self._task.lands == "new-repo" else self._settle()

    def _settle(self) -> Ending:
        settle(self._run, self._repo, self._change_id)
        if (change := self._run.control.state.changes.get(self._change_id)) is None:
            return ("merged", ()) if self._event("merged") else ("refused", (Reason("closed", "It was closed."),))
        if change.decision == "hold":
            return "open" if only_lacks_right(change.reasons) else "held", change.reasons
        return "waiting", change.reasons

    def _send(self) -> Ending | None:
        """Push the patch, or say why not."""
        run, task = self._run, self._task
        policy = policy_for(run.control, run.job.name, self._repo, run.now)
        if policy.why_no_writes:
            return "deferred", (Reason("no-write-right", f"Nothing was pushed: {policy.why_no_writes}."),)
        git = run.session.forge(self._repo).mirror(self._repo) if task.base else run.session.blank_mirror(self._repo)
        start = Start.of(git, task)
        try:
            tree = git.tree_with_patch(start.tree, self._patch)
        except GitError as error:
            return "refused", (Reason("bad-patch", f"The patch does not apply: {error}"),)
        diff = read_diff(git, start.tree, tree)
        unverified = not self._result.verified and self._repo.verify != "ci"
        if reasons := (
            *unpushable(diff, secrets_in(os.environ)),
            *refusals(task, policy.allow_for(task), diff.paths),
            *start.unresolved(git, tree),
            *self._source.check(task, diff),
            *self._result.proofs.unmet(run.job.proofs),
            *([Reason("unverified", "The result shows no passing checks.")] if unverified else []),
        ):
            return "refused", tuple(
                replace(each, text=redacted(each.text), file=each.file and redacted(each.file)) for each in reasons
            )
        # A new change also carries whatever was merged in.
        pushed = git.changed(task.base, tree) if task.base and task.lands == "new-change" else diff.paths
        if reasons := tuple(needs_approval(pushed)):
            approval = Approval.of(task, run.job.name, self._result.patch or "")
            shown = effects.ShowPatch(self._repo, title_of(task), self._patch, task.id, approval)
            perform(run, [shown, self._skip(reasons[0])])
            return "held", reasons
        if not (todo := delivering(run, git, task, tree, self._result)):
            return "deferred", (Reason("change-moved", "The change that it adds to has moved on or ended."),)
        perform(run, todo)
        return None

    def _skip(self, reason: Reason) -> Effect:
        task = self._task
        return effects.Skip(task.id, Skipped(self._repo.key, task.source, task.revision, reason.code, self._run.now))

    def _follow_up(self, outcome: Outcome, reasons: tuple[Reason, ...]) -> Iterator[Effect]:
        """The skip list and the needs-you items that follow from how the task ended."""
        result, key = self._result, self._repo.key
        unfit, no_agent = f"unfit:{key}", f"agent:{self._run.job.name}"
        if outcome in ("failed", "refused") and reasons and reasons[0].code != "closed":
            yield self._skip(reasons[0])
        if result.outcome == "blocked" and result.reason:
            red = first_failure(result.baseline)
            text = result.reason.text + (f"\n{red.output[-800:]}" if red and red.output else "")
            yield effects.Raise(Need(unfit, result.reason.code, text, key))
        elif result.attempts and not first_failure(result.baseline):
            yield effects.Clear(unfit)
        if result.outcome == "deferred" and result.reason and result.reason.code not in PASSES_BY_ITSELF:
            # An agent that never ran cannot have quoted the target.
            about = key if result.attempts and self._run.session.keeps_secret(self._repo) else None
            yield effects.Raise(Need(no_agent, result.reason.code, result.reason.text, about))
        elif result.outcome in ("done", "failed"):
            yield effects.Clear(no_agent)
