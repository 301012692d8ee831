"""Publish: distrust what work wrote, make the commit, and take it through the gate."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from loop_engine.errors import LoopError
from loop_engine.forge.protocol import ForgeError
from loop_engine.gate.allowance import rests_after
from loop_engine.gate.codes import only_lacks_right
from loop_engine.gate.patch import needs_approval
from loop_engine.gate.policy import policy_for
from loop_engine.gate.settling import requeueing
from loop_engine.git import GitError
from loop_engine.model import effects
from loop_engine.model.budget import Spend
from loop_engine.model.effects import Effect
from loop_engine.model.reason import Reason
from loop_engine.model.record import Record, TaskRecord
from loop_engine.model.result import Result, builds, spend_of
from loop_engine.model.state import Approval, Event
from loop_engine.model.task import Assignment
from loop_engine.run.aftermath import Fate, needs_after, record_of, skipping, with_its_cause
from loop_engine.run.aside import may_put_aside, put_aside
from loop_engine.run.claim import HaltedError, Run
from loop_engine.run.delivery import delivering, evidence_of
from loop_engine.run.distrust import Applied, BadPatchError, objections
from loop_engine.run.founding import Founding
from loop_engine.run.handoff import Handoff
from loop_engine.run.perform import perform
from loop_engine.run.reach import after_a_failed_write, has_dropped_base
from loop_engine.run.recording import end_run
from loop_engine.run.settle import settle
from loop_engine.run.waiting import CiWait
from loop_engine.run.wording import title_of, titled
from loop_engine.sources import source_named
from loop_engine.sources.source import Ending, Source, Target

_ENDS = ("merged", "closed")
_MOVED_ON = Reason("change-moved", "The change that it adds to has moved on or ended.")
_REQUEUED = Reason("requeued", "It had not merged, so it was closed.")


def publish(run: Run, handoff: Handoff) -> Record:
    """Safe to replay: every commit comes out the same, and the claim says what has been done already."""
    plan = handoff.read_plan(run.claim.digest or "")
    run.errors[:0] = plan.errors
    results = [handoff.read_result(each.task.id) for each in plan.assignments]
    any_worked = any(builds(result.attempts) and result.outcome in ("done", "failed") for result, _ in results)
    publications = [
        _Publication(run, source_named(plan.source), assignment, with_its_cause(run, result, any_worked), patch)
        for assignment, (result, patch) in zip(plan.assignments, results, strict=True)
    ]
    for publication in publications:
        publication.publish()
    # On disk, CI has finished by the time it answers.
    hosted = [each for each in publications if each.is_hosted]
    wait = CiWait(run, even_at_a_cost=run.job.continues or not run.job.leaves_open)
    while (waiting := [each for each in hosted if wait.is_worthwhile(*each.ending)]) and wait.pause():
        for publication in waiting:
            publication.look_again()
    for publication in () if run.job.leaves_open else publications:
        publication.withdraw()
    if outage := next(filter(None, (each.outage for each in publications)), None):
        put_aside(run, outage, sum((spend_of(result.attempts, result.seconds) for result, _ in results), Spend()))
    return end_run(run, [*(each.record() for each in publications), *plan.put_off], (*plan.remarks, *run.remarks))


class _Publication:
    def __init__(self, run: Run, source: Source, assignment: Assignment, result: Result, patch: bytes) -> None:
        task = titled(assignment.task, result)
        self._run, self._source, self._task, self._result, self._patch = run, source, task, result, patch
        self._repo, self._assignment = task.repo, assignment
        self.is_hosted = task.repo.path is None
        self._change_id = task.change_id
        self.outage: str | None = None  # that left something undone which only a replay can do
        self.ending: Fate = (
            "lost" if result.outcome == "done" else result.outcome,
            tuple(filter(None, [result.reason])),
        )

    def publish(self) -> None:
        run, result = self._run, self._result
        rests = {} if run.claim.put_aside else rests_after(self._assignment, result, run.now)
        perform(run, (effects.Rest(account, until) for account, until in rests.items()))
        with self._surviving_failure():
            run.refresh()
            self.ending = self._land() if result.outcome == "done" else self.ending
            landed = self._landed
            has_diff = (landed or self._task.lands == "report") and result.patch and self._has_its_base()
            diff = self._applied.diff if has_diff else None
            url, change = landed.url if landed else None, run.control.state.changes.get(self._change_id)
            ending = Ending(run.job.name, run.claim.run, run.claim.started, self.ending[0], url, diff, change)
            perform(run, [*self._follow_up(), *self._source.finish(self._task, result, ending)])

    def look_again(self) -> None:
        with self._surviving_failure():
            self._run.refresh()
            self._run.session.forge(self._repo).refresh(self._repo)
            self.ending = self._settle()

    def withdraw(self) -> None:
        run, change = self._run, self._run.control.state.changes.get(self._change_id)
        if change and not self.outage and (todo := requeueing(self._repo, change, run.control.state, run.now)):
            with self._surviving_failure():
                perform(run, todo)
                self.ending = "refused", (_REQUEUED, *change.reasons)

    @contextmanager
    def _surviving_failure(self) -> Iterator[None]:
        """What goes wrong with one task costs no other."""
        try:
            yield
        except HaltedError as error:
            self.ending = "waiting" if self._landed else "deferred", (Reason("halted", str(error)),)
        except (ForgeError, GitError) as error:
            self.ending = self._failed(error)
            text = self._run.session.words_for(self._repo, error)
            if error.passes and may_put_aside(self._run):
                self.outage = f"{self._repo.full_name}: {text}"
            elif isinstance(error, ForgeError) and not self._landed and self._task.lands != "new-repo":
                perform(self._run, after_a_failed_write(self._run, self._repo, error))

    def _failed(self, error: LoopError) -> Fate:
        self._run.fail(self._repo, error)
        return "waiting" if self._landed else "lost", (Reason("forge-error", str(error)),)

    @property
    def _landed(self) -> Event | None:
        return self._event("opened", "updated", "created")

    def record(self) -> TaskRecord:
        record = record_of(self._task, self._result, self._patch, self.ending, self._landed)
        return self._run.sayable(self._repo.key, record)

    def _event(self, *kinds: str) -> Event | None:
        """A change that the task only adds to was opened by another, but ends for both."""
        events = (event for event in self._run.claim.events if event.kind in kinds)
        return next(
            (each for each in events if each.task == (self._change_id if each.kind in _ENDS else self._task.id)), None
        )

    def _land(self) -> Fate:
        if not self._result.patch and self._task.base:
            forge = self._run.session.forge(self._repo)
            target = Target(self._repo, forge.facts(self._repo), forge)
            self._task = self._source.sequel(self._task, self._result, target) or self._task
        task = self._task
        # In a replay the sequel may find its work done.
        if self._event("opened") and task.lands == "report":
            return self._settle()
        if task.lands == "report" or not (self._result.patch or task.writes):
            return "delivered", ()
        if not any(event.task == task.id for event in self._run.claim.events) and (stopped := self._send()):
            return stopped
        if task.lands != "new-repo":
            return self._settle()
        if created := self._event("created"):
            self._repo = self._founding.home_called(created.repo) or self._repo
            self._task = replace(task, repo=self._repo)
        return "delivered", ()

    def _settle(self) -> Fate:
        try:
            settle(self._run, self._repo, self._change_id)
        except (ForgeError, GitError) as error:  # the state has the change, so any later run can settle it
            if not self._run.job.leaves_open:  # but this one would close it first
                raise
            return self._failed(error)
        if (change := self._run.control.state.changes.get(self._change_id)) is None:
            if self._event("merged"):
                return "merged", ()
            was_requeued = (closed := self._event("closed")) and closed.key == _REQUEUED.code
            return "refused", (self._rejection or (_REQUEUED if was_requeued else Reason("closed", "It was closed.")),)
        if change.decision == "wait":
            return "waiting", change.reasons
        why_unjudged = filter(None, [self._result.reason])
        return "open" if only_lacks_right(change.reasons) else "held", (*change.reasons, *why_unjudged)

    @property
    def _rejection(self) -> Reason | None:
        judgement = self._result.judgement
        return (
            Reason("rejected", f"The judge rejected it. {judgement.text}")
            if judgement and not judgement.passed
            else None
        )

    def _has_its_base(self) -> bool:
        """A change that it adds to may have ended before a replay, and taken its commits with it."""
        task = self._task
        if task.lands != "existing-change" or task.base is None:
            return True
        return self._run.session.forge(self._repo).mirror(self._repo).commit_at(task.base) is not None

    @cached_property
    def _applied(self) -> Applied:
        session = self._run.session
        git = session.forge(self._repo).mirror(self._repo) if self._task.base else session.blank_mirror(self._repo)
        return Applied.of(git, self._task, self._patch)

    @cached_property
    def _founding(self) -> Founding:
        return Founding(self._run, self._source, self._task, self._result, self._patch, self._applied.diff)

    def _send(self) -> Fate | None:
        """Push the patch, or say why not."""
        run, task, result = self._run, self._task, self._result
        policy = policy_for(run.control, run.job.name, self._repo, run.now)
        if policy.why_no_writes:
            return "deferred", (Reason("no-write-right", f"Nothing was pushed: {policy.why_no_writes}."),)
        if has_dropped_base(run, task):
            return "deferred", (Reason("change-moved", "Its base was taken off the default branch meanwhile."),)
        if not self._has_its_base():
            return "deferred", (_MOVED_ON,)
        try:
            applied = self._applied
        except BadPatchError as error:
            return "refused", (Reason("bad-patch", str(error)),)
        if reasons := objections(run.job, policy, self._source, self._assignment, task, result, applied):
            return "refused", reasons
        evidence, unapproved = evidence_of(run.job, task, result), tuple(needs_approval(applied.pushed(task)))
        # Only a new change can be shown to the owner and then closed or held, with no harm done.
        if self._rejection and (unapproved or task.lands != "new-change"):
            return "refused", (self._rejection,)
        if task.lands == "new-repo" and (unapproved or evidence.judged == "void"):
            return "refused", unapproved or (result.reason or Reason("not-judged", "No judge has passed it."),)
        if task.lands == "new-repo":
            refusal = self._founding.deliver()
            return ("refused", (refusal,)) if refusal else None
        if unapproved:
            approval = Approval.of(task, run.job.name, evidence)
            shown = effects.ShowPatch(self._repo, title_of(task), self._patch, task.id, approval)
            perform(run, [shown, skipping(task, unapproved[0], run.now)])
            return "held", unapproved
        if not (todo := delivering(run, applied.git, task, applied.tree, result)):
            return "deferred", (_MOVED_ON,)
        perform(run, todo)
        return None

    def _follow_up(self) -> Iterator[Effect]:
        run, task, (outcome, reasons) = self._run, self._task, self.ending
        if task.lands == "new-repo":  # it has no list to be skipped in
            yield from self._founding.ended() if self._event("created") else ()
        elif outcome in ("failed", "refused") and reasons and reasons[0].code != "closed" and not self._event("closed"):
            yield skipping(task, reasons[0], run.now)
        yield from needs_after(run, self._repo, self._result)
