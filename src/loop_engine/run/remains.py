"""Whether another run has died, and what it left to publish."""

import logging
import os
from dataclasses import replace
from datetime import timedelta

from loop_engine.forge.protocol import ForgeError
from loop_engine.model.secrets import HANDOFF_KEY
from loop_engine.model.state import Claim
from loop_engine.run.aside import is_still_kept
from loop_engine.run.handoff import Handoff, HandoffError
from loop_engine.run.session import Session

log = logging.getLogger(__name__)

WAIT_FOR_ARTIFACTS = timedelta(hours=6)  # past the claim's end


def remains_of(session: Session, claim: Claim, *, has_ended: bool) -> Handoff | None:
    """None while it may be alive, or while its work cannot be fetched and is worth another try."""
    now, handoff = session.clock.now(), session.handoff(claim.run)
    home = session.signed_in_home if claim.run_url else None
    is_over = claim.expires <= now or session.knows_dead(claim.holder) or (claim.is_unheld and has_ended)
    # Work that may be waiting on another machine, or for another's key, is left to that one.
    is_kept = is_still_kept(claim, now)
    if home is None:
        is_here = handoff.folder.exists() and not claim.run_url  # an earlier download may be sealed, or a part
        return handoff if (has_ended or is_over) and (is_here or not is_kept) else None
    kind, _, rest = claim.holder.partition("-")
    holder, first = rest.partition("-")[0], (claim.run_url or "").rpartition("/")[2]
    # A run that took it over has a number of its own and may be alive, and the artifacts stay with the first.
    is_dead = is_over or (has_ended and holder == first)
    handoff = replace(handoff, key=os.environ.get(HANDOFF_KEY, "").strip() or None)
    try:
        if not (is_dead or (kind == "actions" and home.has_ended(int(holder)))):
            return None
        if claim.digest:
            home.fetch_handoff(int(first), claim.run, handoff.folder)
        if claim.digest and handoff.folder.exists() and not session.on_actions:
            handoff.read_plan(claim.digest)
    except (ForgeError, HandoffError, ValueError) as error:
        log.warning("What %s left cannot be read here: %s", claim.run, error)
        if is_kept or now < claim.expires + WAIT_FOR_ARTIFACTS:
            return None
    return handoff
