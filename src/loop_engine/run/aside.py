"""Work that is paid for outlasts an outage: its run keeps the claim and the hand-off, for a later run to publish."""

from datetime import datetime, timedelta
from typing import NoReturn

from loop_engine.errors import LoopError
from loop_engine.model.budget import Spend
from loop_engine.model.needs import Key
from loop_engine.model.state import NOBODY, Claim, Need
from loop_engine.run.alerts.outage import raise_between_runs
from loop_engine.run.claim import Run
from loop_engine.store.draft import Draft

KEPT_FOR = timedelta(days=2)  # Actions keeps the hand-off for three
LONGEST_PAUSE = timedelta(hours=2)


class PutAsideError(LoopError):
    pass


def is_still_kept(claim: Claim, now: datetime) -> bool:
    return claim.put_aside is not None and now - claim.put_aside < KEPT_FOR


def may_put_aside(run: Run) -> bool:
    return (run.claim.put_aside is None or is_still_kept(run.claim, run.now)) and not run.has_seen_stop


def put_aside(run: Run, why: str, spent: Spend) -> NoReturn:
    """The first try comes with the next run, and each pause is as long as all before it."""
    is_again = run.claim.put_aside is not None

    def change(draft: Draft, claim: Claim) -> None:
        claim.put_aside = claim.put_aside or run.now
        claim.reserved, claim.legs = spent, {}  # it is charged with its record, and calls no agent before that
        claim.holder, claim.expires = NOBODY, run.now + min(run.now - claim.put_aside, LONGEST_PAUSE)

    run.is_ending = True
    run.write("put aside", change)
    text = f"{run.job.name} cannot publish its finished work, which is kept for {KEPT_FOR.days} days. {why}"
    if is_again:  # once may be a hiccup
        raise_between_runs(
            run.session, Need(Key.UNPUBLISHED.of(run.job.name), "unpublished", text, url=run.claim.run_url)
        )
    raise PutAsideError(text)
