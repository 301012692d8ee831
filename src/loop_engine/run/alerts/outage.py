"""When no job can start or a run cannot end, there is no record to carry the alert."""

import logging
from dataclasses import replace

from loop_engine.errors import LoopError
from loop_engine.gate.announcing import announce
from loop_engine.gate.causes import Ended
from loop_engine.gate.outbox import MOST_TRIES
from loop_engine.model.alerts import Alerts, Bullet, Message
from loop_engine.model.config import AlertSettings, Job
from loop_engine.model.record import Record, run_id
from loop_engine.model.state import Need
from loop_engine.model.task import fingerprint
from loop_engine.run.alerts.courier import Courier
from loop_engine.run.session import Session
from loop_engine.store.draft import Draft
from loop_engine.store.files import SETTINGS, STATE, Files
from loop_engine.store.loading import errors_in, inspect, load_state
from loop_engine.store.problem import InvalidFilesError
from loop_engine.views.watchdog import NO_JOB_STARTS

log = logging.getLogger(__name__)

TOLD_OF_STATE = "runs/invalid-state.txt"  # a fingerprint of the last one that was told
MEND_THE_FILES = "Run `loops validate`, mend what it names, and commit."


def tell_outage(session: Session, why: str, fix: str = MEND_THE_FILES) -> None:
    """Once, however often it is called. The next plan clears the item. Nothing here hides the caller's own error."""
    try:
        if not session.dry:
            _tell(session, session.store.head(), why, fix)
    except LoopError as error:
        log.warning("No alert could be sent about it (%s).", type(error).__name__)


def _tell(session: Session, files: Files, why: str, fix: str) -> None:
    try:
        state = load_state(files)[0]
    except InvalidFilesError:
        return _tell_without_the_state(session, files, Courier(session, _settings(files)), why)
    has_ever_run = any(entry.last_record for entry in state.loops.values())
    if has_ever_run and (NO_JOB_STARTS not in state.needs_you or _is_worth_a_try(state.alerts)):
        raise_between_runs(session, Need(NO_JOB_STARTS, NO_JOB_STARTS, f"{why} {fix}"))
    return None


def raise_between_runs(session: Session, need: Need) -> None:
    settings, now = _settings(session.store.head()), session.clock.now()
    courier = Courier(session, settings)
    record = Record("engine", now, now, "skipped", "halted", run_id("engine", now))

    def change(draft: Draft) -> None:
        draft.state.needs_you.setdefault(need.key, replace(need, since=now))
        announce(draft.state, Ended(Job(record.loop, "manual"), record, session.run_url or ""), settings)
        courier.collect(draft.state.alerts)

    session.store.write(f"Raise {need.key}", change)
    courier.deliver(record, is_written=False)


def _is_worth_a_try(alerts: Alerts) -> bool:
    """A try is two commits, and a tick may come every minute."""
    tries = (sum(progress.failures.values()) for progress in alerts.progress.values())
    return bool(alerts.outbox) and max(tries, default=0) < MOST_TRIES


def _tell_without_the_state(session: Session, files: Files, courier: Courier, why: str) -> None:
    mark = fingerprint((files.read(STATE) or b"").decode(errors="replace"))
    if not files.names("runs") or (files.read(TOLD_OF_STATE) or b"").strip() == mark.encode():
        return
    message = Message(
        f"outage:{mark}", "NEEDS YOU", "no job can start", (Bullet(why, session.run_url),), MEND_THE_FILES
    )
    if courier.send_at_once(message):
        session.store.write("No job can start", lambda draft: draft.put(TOLD_OF_STATE, f"{mark}\n".encode()))


def _settings(files: Files) -> AlertSettings:
    found = inspect(files)
    if any(problem.file == SETTINGS for problem in errors_in(found.problems)):
        return AlertSettings()
    return AlertSettings(mention=found.documents[SETTINGS].value.get("alerts", {}).get("mention"))
