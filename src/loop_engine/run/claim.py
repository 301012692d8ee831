"""A run's hold on its job. Every write of the run checks that the hold is still its own."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TypeVar

from loop_engine.errors import CannotStartError, LoopError
from loop_engine.model.config import Job, Repo
from loop_engine.model.control import Control
from loop_engine.model.effects import Effect
from loop_engine.model.record import record_path, run_id
from loop_engine.model.slots import SECOND, is_to_go_on, why_paused
from loop_engine.model.state import Claim, JobState, State
from loop_engine.model.times import iso
from loop_engine.model.wishes import Wishes
from loop_engine.run.halt import HaltedError as HaltedError
from loop_engine.run.privacy import without_free_text
from loop_engine.run.session import Session
from loop_engine.store.draft import Draft
from loop_engine.store.files import KILLSWITCH, Files
from loop_engine.store.loading import load, load_state
from loop_engine.views.slots import due_slot

log = logging.getLogger(__name__)

T = TypeVar("T")

GRACE = timedelta(minutes=90)  # beyond the job's own minutes: a queue for runners, and CI
LEASE_WAIT_SECONDS = 30


class BusyError(CannotStartError):
    pass


class ClaimLostError(LoopError):
    pass


@dataclass
class Run:
    session: Session
    job: Job
    claim: Claim
    control: Control  # as last read
    wishes: Wishes = Wishes()
    errors: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    planned: list[Effect] = field(default_factory=list)  # what a dry run would have done
    has_seen_stop: bool = False
    has_met_outage: bool = False
    is_ending: bool = False  # so a claim that is gone is its own doing

    @property
    def now(self) -> datetime:
        return self.session.clock.now()

    def fail(self, repo: Repo, error: LoopError) -> None:
        """An error that costs one repo, not the run."""
        self.has_met_outage |= error.passes
        self.errors.append(f"{repo.full_name}: {self.session.words_for(repo, error)}")
        log.error("%s", self.errors[-1])

    def sayable(self, repo_key: str | None, value: T) -> T:
        """`value`, which is about that repo, as the control repo may hold it."""
        if repo_key is None or not self.session.control_is_public:
            return value
        repo = self.control.registry.find(repo_key)
        return without_free_text(value) if repo is None or self.session.keeps_secret(repo) else value

    def write(self, message: str, change: Callable[[Draft, Claim], T]) -> T:
        def fenced(draft: Draft) -> tuple[T, Claim, State]:
            claim = self._own_claim(draft.state)
            claim.halted |= self.has_seen_stop
            if claim.expires - self.now < GRACE - timedelta(minutes=15):
                claim.expires = self.now + GRACE
            return change(draft, claim), claim, draft.state

        answer, self.claim, state = self.session.store.write(f"{self.job.name}: {message}", fenced)
        self.control = self.control.with_state(state)
        return answer

    def refresh(self) -> None:
        """Read the rules afresh, and stop here if this run may no longer act."""
        if self.session.dry:
            return self._require_no_killswitch(self.control.stopped)
        files = self.session.store.head()
        try:
            self.require_no_stop(files)
        except HaltedError:
            if not self.claim.halted:
                self.write("halted", lambda draft, claim: None)  # so that a replay knows too
            raise
        self.control = load(files)
        self.claim = self._own_claim(self.control.state)
        return None

    def require_no_stop(self, files: Files) -> None:
        """Once it has raised HaltedError it always will. The thread that watches for a stop calls it too."""
        self._require_no_killswitch(files.read(KILLSWITCH) is not None)
        if self._own_claim(load_state(files)[0]).halted or self.has_seen_stop:
            self.has_seen_stop = True
            raise HaltedError

    def _require_no_killswitch(self, is_committed: bool) -> None:
        if is_committed or self.session.has_killswitch_on_disk:
            self.has_seen_stop = True
            raise HaltedError(f"The control repo has a {KILLSWITCH} file. Run `loops resume` to go on.")

    def _own_claim(self, state: State) -> Claim:
        claim = state.job(self.job.name).claim
        if claim is None or (claim.run, claim.holder) != (self.claim.run, self.claim.holder):
            raise ClaimLostError(f"Run {self.claim.run} has lost its claim to another run, and may do nothing more.")
        return claim

    @contextmanager
    def lease(self, repo: Repo) -> Iterator[bool]:
        """The sole right to merge in a repo, if it can be had soon. It is part of the claim, and ends with it."""

        def take(draft: Draft, claim: Claim) -> bool:
            others = (other for other in draft.state.claims.values() if other is not claim)
            if all(other.lease != repo.key or other.expires <= self.now for other in others):
                claim.lease = repo.key
            return claim.lease == repo.key

        deadline = time.monotonic() + LEASE_WAIT_SECONDS
        while not (held := self.write(f"lease {repo.key}", take)) and time.monotonic() < deadline:
            time.sleep(1)
        try:
            yield held
        finally:
            if held:
                self.write(f"release {repo.key}", lambda _, claim: setattr(claim, "lease", None))


def start_run(session: Session, job: Job, *, scheduled: bool, wishes: Wishes = Wishes()) -> Run | None:
    """Claim the job, and its due slot if `scheduled`. None when nothing is due."""

    def change(draft: Draft) -> Run | None:
        control, now = load(draft.files), session.clock.now()
        current = control.schedule.find(job.name)
        if other := control.state.job(job.name).claim:
            if other.is_unheld:
                raise BusyError(f"{job.name} starts no new work until that of {other.run} has been published.")
            raise BusyError(f"{job.name} is already running as {other.run}, with a claim until {iso(other.expires)}.")
        slot = due_slot(current, control.state, draft.files, now) if scheduled and current else None
        if current is None or (scheduled and not (slot or is_to_go_on(current, control.state.job(job.name), now))):
            return None
        if why := why_paused(current, control.state.job(job.name), now):
            fix = f"Run `loops resume {job.name}`" if control.state.job(job.name).is_paused else "Change that"
            raise CannotStartError(f"{job.name} does not run: {why}. {fix}, or try it with --dry-run.")
        stamp = now
        while draft.files.read(record_path(run_id(job.name, stamp))) is not None:
            stamp += SECOND
        entry = draft.state.loops.setdefault(job.name, JobState())
        expires = now + timedelta(minutes=current.limits.minutes) + GRACE
        is_retry = slot is not None and slot == entry.retry_slot
        entry.claim, entry.status = (
            Claim(run_id(job.name, stamp), session.holder, now, expires, slot, is_retry, session.run_url),
            "running",
        )
        entry.claim.goes_on = current.continues and not (wishes.once or wishes.attended)
        if entry.claim.goes_on:  # any other run leaves what is owed, which may be for another repo
            entry.next_run = None
        if slot:
            entry.last_slot, entry.retry_slot = slot, None
        elif entry.last_record is None:
            entry.last_slot = entry.last_slot or entry.last_run  # all that version 2 knew of its slots
        return Run(session, current, entry.claim, control.with_state(draft.state), wishes)

    return session.store.write(f"{job.name}: claim", change)


def unclaimed_run(session: Session, job: Job, control: Control, wishes: Wishes = Wishes()) -> Run:
    """A run with a claim that is written nowhere."""
    now = session.clock.now()
    return Run(session, job, Claim(run_id(job.name, now), session.holder, now, now), control, wishes)


def take_over(session: Session, job_name: str, seen: Claim) -> Run | None:
    """Become the holder of a run that died. None if it has stirred, or another process was quicker."""

    def change(draft: Draft) -> Run | None:
        control, claim = load(draft.files), draft.state.job(job_name).claim
        if claim is None or (claim.holder, claim.expires) != (seen.holder, seen.expires):
            return None
        claim.holder, claim.expires, claim.lease = session.holder, session.clock.now() + GRACE, None
        job = control.schedule.find(job_name) or Job(job_name, "manual")
        return Run(session, job, claim, control.with_state(draft.state))

    return session.store.write(f"{job_name}: take over {seen.run}", change)
