"""How long publish waits for CI. What is still open afterwards is settled by the next run of any job."""

import logging
import time

from loop_engine.gate.codes import UNDER_WAY
from loop_engine.model.reason import Reason
from loop_engine.model.record import Outcome
from loop_engine.run import shutdown
from loop_engine.run.claim import Run

log = logging.getLogger(__name__)

LONGEST_PAUSE_SECONDS = 30
CI_STARTS_WITHIN_SECONDS = 60


class CiWait:
    def __init__(self, run: Run, *, even_at_a_cost: bool = False) -> None:
        self._even_at_a_cost = even_at_a_cost
        self._run, self._started, self._pause = run, time.monotonic(), 1.0

    @property
    def _waited(self) -> float:
        return time.monotonic() - self._started

    def is_worthwhile(self, outcome: Outcome, reasons: tuple[Reason, ...]) -> bool:
        codes = {reason.code for reason in reasons}
        never_started = "no-checks" in codes and self._waited > CI_STARTS_WITHIN_SECONDS
        return outcome == "waiting" and codes <= UNDER_WAY and not never_started

    def pause(self) -> bool:
        """False when it is time to stop."""
        session, review = self._run.session, self._run.control.settings.review
        wanted = review.wait_for_ci
        if wanted is None:
            minutes_are_free = not session.on_actions or session.control_is_public
            wanted = minutes_are_free or self._even_at_a_cost
        if not wanted or shutdown.is_asked() or self._waited + self._pause > 60 * review.pr_ci_poll_minutes:
            return False
        log.info("waiting for CI (%.0f s so far)", self._waited)
        time.sleep(self._pause)
        self._pause = min(2 * self._pause, LONGEST_PAUSE_SECONDS)
        return True
