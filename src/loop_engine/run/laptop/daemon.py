"""`loops tick --forever`. Each round starts afresh from the control files and the wall clock."""

import logging
import os
import re
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import NoReturn

from loop_engine.errors import CannotStartError, LoopError
from loop_engine.model.control import Control
from loop_engine.model.slots import is_to_go_on, owed_slot
from loop_engine.model.times import iso
from loop_engine.run import jobs, logbook, shutdown
from loop_engine.run.aside import PutAsideError
from loop_engine.run.clock import Clock
from loop_engine.run.preflight import obstacles
from loop_engine.run.session import Session
from loop_engine.store.repo import Store, try_lock

log = logging.getLogger(__name__)

# A whole tick also asks other hosts: about runs that died on Actions, and repos that a paused job waits for.
WHOLE_TICK_EVERY = timedelta(minutes=15)
STOPPED = "Everything is stopped. Nothing runs until `loops resume`."


class AlreadyRunningError(CannotStartError):
    pass


@contextmanager
def sole_daemon(folder: Path, clock: Clock) -> Iterator[None]:
    """The system frees the lock however the process ends. The file stays, or two processes could lock one each."""
    store = Store(folder, offline=True)
    with (store.git_dir / "loop-engine-daemon.lock").open("a+", errors="replace") as lock:
        if not try_lock(lock.fileno()):
            lock.seek(0)
            holder = lock.read().strip() or "a process that has just started"
            raise AlreadyRunningError(f"`loops tick --forever` is already running for {store.folder}: {holder}.")
        lock.truncate(0)
        print(f"process {os.getpid()} on {socket.gethostname()}, since {iso(clock.now())}", file=lock, flush=True)
        log.info("Process %d runs the jobs of %s.", os.getpid(), store.folder)
        yield


def _gist(message: str) -> str:
    """The same outage is reported with another timing or port each time."""
    return re.sub(r"\d+ ?m?s\b|port \d+", "", message)


class _SaidOnce(logging.Filter):
    """Drops what is logged between runs, for as long as every tick repeats it."""

    def __init__(self) -> None:
        super().__init__()
        self._earlier: set[str] = set()
        self._lately: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name == log.name or logbook.current_run():
            return True
        gist = _gist(record.getMessage())
        is_new = gist not in self._earlier and gist not in self._lately
        self._lately.add(gist)
        return is_new

    def forget_what_ended(self) -> None:
        self._earlier, self._lately = self._lately, set()


class Daemon:
    def __init__(self, new_session: Callable[[], AbstractContextManager[Session]], clock: Clock) -> None:
        self._new_session, self._clock = new_session, clock
        self._said_once = _SaidOnce()
        self._standstill = ""  # why nothing runs, as last logged
        self._last_tick = clock.now() - WHOLE_TICK_EVERY

    def serve(self, every: int) -> NoReturn:
        """Ends with a KeyboardInterrupt, once a signal has come and any run has wound up."""
        for handler in logging.getLogger("loop_engine").handlers:
            handler.addFilter(self._said_once)
        with shutdown.deferred():
            while True:
                began = self._clock.now().timestamp()
                self.round()
                with shutdown.at_once():
                    time.sleep(seconds_to_sleep(began, self._clock.now().timestamp(), every))

    def round(self) -> None:
        try:
            with self._new_session() as session:
                with shutdown.at_once():
                    control = jobs.read_unattended(session)
                if _is_stopped(session, control):
                    return self._note(STOPPED, logging.INFO)
                if abs(self._clock.now() - self._last_tick) >= WHOLE_TICK_EVERY or _has_work(session, control):
                    self._tick(session)
        except (LoopError, OSError) as error:
            return self._note(str(error))
        except Exception as error:  # one job's bug must not end the others
            return self._note(f"{type(error).__name__}. This is a bug in Loop Engine.", bug=error)
        return self._note("")

    def _tick(self, session: Session) -> None:
        if self._standstill == STOPPED:
            self._note("")
        with suppress(PutAsideError):  # it is logged, and holds up no other job
            for _ in jobs.tick(session):
                # After a stop, the jobs that have not begun keep their slots.
                if shutdown.is_asked() or _is_stopped(session, jobs.read_control(session)):
                    return
        self._last_tick = self._clock.now()
        self._said_once.forget_what_ended()

    def _note(self, standstill: str, level: int = logging.ERROR, bug: Exception | None = None) -> None:
        if _gist(standstill) != _gist(self._standstill):
            log.log(level if standstill else logging.INFO, "%s", standstill or "Jobs run again.", exc_info=bug)
        self._standstill = standstill


def seconds_to_sleep(began: float, now: float, every: int) -> float:
    """Slots fall on whole minutes, so rounds do too. No jump of the clock makes a sleep longer than `every`."""
    return min(max((began // every + 1) * every - now, 0), every)


def _is_stopped(session: Session, control: Control) -> bool:
    return control.stopped or session.has_killswitch_on_disk


def _has_work(session: Session, control: Control) -> bool:
    """Answered from the files in hand, where a tick fetches once for each job."""
    now, state = session.clock.now(), control.state
    # Work that was put aside can wait for a whole tick.
    return any(not claim.is_live(now) or session.knows_dead(claim.holder) for claim in state.claims.values()) or any(
        job.name not in state.claims
        and (owed_slot(job, state.job(job.name), now) or is_to_go_on(job, state.job(job.name), now))
        and not any(obstacles(job, control.settings))
        for job in control.schedule.loops
    )
