"""Brings a claimed run to its record, be it our own or one that died."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from loop_engine.errors import CannotStartError, LoopError
from loop_engine.forge.protocol import ForgeError
from loop_engine.model.control import Control
from loop_engine.model.record import Record
from loop_engine.model.state import Claim
from loop_engine.run import logbook
from loop_engine.run.aside import PutAsideError
from loop_engine.run.claim import ClaimLostError, HaltedError, Run, take_over
from loop_engine.run.handoff import Handoff
from loop_engine.run.mended import resume_the_mended
from loop_engine.run.recording import end_run
from loop_engine.run.remains import remains_of
from loop_engine.run.session import Session
from loop_engine.store.repo import StoreError

log = logging.getLogger(__name__)

T = TypeVar("T")


def finish(run: Run, handoff: Handoff) -> Record:
    if run.claim.digest is None or not handoff.folder.exists():
        return _end_lost(run, "The run ended without writing its record, and left no work to publish.")
    from loop_engine.run.publish import publish  # an idle run does without it

    return recording_failure(run, lambda: publish(run, handoff))


def recording_failure(run: Run, phase: Callable[[], T]) -> T | Record:
    try:
        return phase()
    except (ClaimLostError, StoreError, PutAsideError):
        raise  # the claim and the hand-off stay, for the next run to finish
    except HaltedError as stop:
        return _end_halted(run, stop)
    except LoopError as error:
        if run.claim.digest and isinstance(error, CannotStartError):
            raise  # a control file broke mid-run; once it is mended the next run publishes this one's work
        run.has_met_outage |= error.passes
        public = run.session.control_is_public
        run.errors.append(error.own_words if public and isinstance(error, ForgeError) else str(error))
        return end_run(run, ending=("failed", "error"))


def recover(session: Session, control: Control, starting: str | None = None) -> list[Record | PutAsideError]:
    """Finish every run that died: publish the work that it left, and write its record. `starting` is our job."""
    session.tidy_after_the_dead()
    resume_the_mended(session, control)
    outcomes: list[Record | PutAsideError] = []
    for name, claim in control.state.claims.items():
        handoff = remains_of(session, claim, has_ended=name == starting and _gives_way(session, claim))
        if handoff and (run := take_over(session, name, claim)):
            # Whoever takes it over from us will finish it, which is no reason to give up our own run.
            with logbook.on_run(name, claim.run), suppress(ClaimLostError):
                log.info("%s ended without a record; finishing it", claim.run)
                try:
                    outcomes.append(_replay(run, handoff))
                except PutAsideError as error:
                    log.warning("%s", error)
                    outcomes.append(error)
    return outcomes


def _gives_way(session: Session, claim: Claim) -> bool:
    """To a new run of its job. On Actions the concurrency group lets one go at a time, so an earlier one is over."""
    return claim.is_unheld or (session.on_actions and claim.holder.startswith("actions-"))


def _replay(run: Run, handoff: Handoff) -> Record:
    try:
        return finish(run, handoff)
    except (ClaimLostError, StoreError, PutAsideError, CannotStartError):
        raise
    except Exception as error:  # it may be what killed the run, and must not kill every run after it
        return _end_lost(run, f"Its work could not be published: {type(error).__name__}.")


def _end_lost(run: Run, error: str) -> Record:
    """A lost slot is tried again. One that the owner stopped is not."""
    try:
        run.require_no_stop(run.session.store.head())
    except HaltedError as stop:
        return _end_halted(run, stop)
    run.errors.append(error)
    return end_run(run, ending=("failed", "lost"))


def _end_halted(run: Run, stop: HaltedError) -> Record:
    return end_run(run, remarks=[str(stop).rstrip(".")], ending=("skipped", "halted"))
