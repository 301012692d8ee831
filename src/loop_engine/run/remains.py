"""Whether another run has died, and what it left to publish."""

import logging
import os
from dataclasses import replace
from datetime import timedelta

from loop_engine.forge.protocol import ForgeError
from loop_engine.model.secrets import HANDOFF_KEY
from loop_engine.model.state import Claim
from loop_engine.run.aside import KEPT_FOR
from loop_engine.run.handoff import Handoff
from loop_engine.run.session import Session

log = logging.getLogger(__name__)

WAIT_FOR_ARTIFACTS = timedelta(hours=6)  # past the claim's end


def remains_of(session: Session, claim: Claim, *, has_ended: bool) -> Handoff | None:
    """None while it may be alive, or while its work cannot be fetched and is worth another try."""
    now, handoff = session.clock.now(), session.handoff(claim.run)
    home = session.signed_in_home if claim.run_url else None
    is_over = claim.expires <= now or session.knows_dead(claim.holder) or (claim.is_unheld and has_ended)
    if home is None:
        # Its work may be waiting on another machine.
        if claim.put_aside and not handoff.folder.exists() and now - claim.put_aside < KEPT_FOR:
            return None
        return handoff if has_ended or is_over else None
    kind, _, rest = claim.holder.partition("-")
    holder, first = rest.partition("-")[0], (claim.run_url or "").rpartition("/")[2]
    # A run that took it over has a number of its own and may be alive, and the artifacts stay with the first.
    is_dead = is_over or (has_ended and holder == first)
    try:
        if not (is_dead or (kind == "actions" and home.has_ended(int(holder)))):
            return None
        if claim.digest:
            home.fetch_handoff(int(first), claim.run, handoff.folder)
    except (ForgeError, ValueError) as error:
        log.warning("What %s left cannot be read: %s", claim.run, error)
        if now < claim.expires + WAIT_FOR_ARTIFACTS:
            return None
    return replace(handoff, key=os.environ.get(HANDOFF_KEY, "").strip() or None)
