"""The `control` workflow's form, as one of the owner's controls."""

from collections.abc import Iterable, Mapping

from loop_engine.errors import CannotStartError, LoopError
from loop_engine.run.controls import grants, skipping, stopping
from loop_engine.run.controls.approve import approve
from loop_engine.run.session import Session
from loop_engine.views.story import story


def act_on(session: Session, env: Mapping[str, str]) -> Iterable[str]:
    """Returns what to tell the owner."""
    action, target, right, until, reason = (
        env.get(f"LOOPS_{name}", "").strip() for name in ("ACTION", "TARGET", "RIGHT", "UNTIL", "REASON")
    )
    repos = env.get("LOOPS_REPO", "").replace(",", " ").split()
    if len(repos) > 1 and action in ("skip", "unskip", "approve"):
        raise CannotStartError(f"{action} takes one repo at most.")
    repo = next(iter(repos), None)
    match action:
        case "stop":
            return stopping.stop(session, target or None, reason)
        case "resume":
            return stopping.resume(session, target or None)
        case "skip":
            return skipping.skip(session, target, repo)
        case "unskip":
            everything = target.lower() == "all"
            return skipping.unskip(session, None if everything else target, repo, everything)
        case "approve":
            record = approve(session, target, repo)
            if record.status == "failed":
                raise LoopError("\n".join(story(record)))
            return story(record)
        case "grant":
            return grants.grant(session, target, right, repos, until)
        case "revoke":
            return grants.revoke(session, target, right or None, repos)
    raise CannotStartError(f'There is no control called "{action}". Run `loops generate` to renew the workflow.')
