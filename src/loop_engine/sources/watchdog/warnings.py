"""What will run out soon: a token, a grant, the month's Actions minutes."""

from collections.abc import Callable, Iterator
from datetime import timedelta

from loop_engine.model import effects, secrets
from loop_engine.model.budget import ActionsMinutes
from loop_engine.model.effects import Effect
from loop_engine.model.state import Need
from loop_engine.model.times import iso
from loop_engine.sources.source import Scene
from loop_engine.store.records import records_between

GRANT_NOTICE = timedelta(days=1)
LONGEST_COUNT = timedelta(days=7)
CI_FOLLOWS_WITHIN = timedelta(days=1)
MINUTES_A_MONTH, WARNS_AT = 2000, 0.8
METERED = "minutes"  # the key of its last count


def _told(key: str, code: str, text: str | None) -> Effect:
    return effects.Raise(Need(key, code, text)) if text else effects.Clear(key)


def the_token(scene: Scene) -> Iterator[Effect]:
    hosted = (repo for repo in scene.control.registry.repos if repo.path is None and repo.role != "read-only")
    for repo in hosted:
        with scene.visit(repo) as target:
            if target is None:
                continue
            ends = target.forge.token_expiry()
            # GitHub has been seen to give the present moment for a token that has long to run.
            if ends is not None and ends - scene.now <= timedelta(minutes=5):
                return
            is_near = ends is not None and ends - scene.now < secrets.EXPIRY_NOTICE
            text = f"The GitHub token expires on {ends:%Y-%m-%d}. {secrets.HOW_TO_RENEW}" if is_near else None
            yield _told("token", "token-expiring", text)
            return


def the_grants(scene: Scene) -> Iterator[Effect]:
    """One that was given for less than two days was meant to lapse."""
    state, soon = scene.control.state, {}
    for grant in state.grants:
        if scene.now < grant.until <= scene.now + GRANT_NOTICE and grant.until - grant.since > 2 * GRANT_NOTICE:
            command = f"loops grant {grant.job} {grant.right} --repo {grant.repo} --for 7d"
            text = f"The right of {grant.job} to {grant.right} in {grant.repo} ends at {iso(grant.until)}."
            soon[f"grant:{grant.job}:{grant.right}:{grant.repo}"] = f"{text} To keep it, run `{command}`."
    for key in dict.fromkeys((*soon, *(key for key in state.needs_you if key.startswith("grant:")))):
        yield _told(key, "grant-expiring", soon.get(key))


def the_minutes(scene: Scene) -> Iterator[Effect]:
    if scene.home is None:
        return
    last, now = scene.marks.get(METERED), scene.now
    start = max(last.at if last else now - timedelta(days=1), now - LONGEST_COUNT)
    own, targets, billed = scene.home.minutes_between(start, now), 0, 0
    recent = (
        each
        for each in records_between(scene.files, start - CI_FOLLOWS_WITHIN, now)
        if each.ended >= start - CI_FOLLOWS_WITHIN
    )
    events = [event for each in recent for event in each.events]
    events += (event for claim in scene.control.state.claims.values() for event in claim.events)
    for key in dict.fromkeys(event.repo for event in events if event.kind in ("opened", "updated", "created")):
        if (repo := scene.control.registry.find(key or "")) and repo.path is None:
            with scene.visit(repo) as target:
                if target:
                    targets += (used := target.forge.ci_minutes(repo, start, now))
                    billed += used * (not target.facts.public)
    counted = ActionsMinutes(own, targets, billed + own * (not scene.control_is_public))
    yield from (effects.Meter(counted), scene.mark(METERED, ""))

    month = records_between(scene.files, now, now, scene.job.name)
    total = counted.billed + sum(each.actions_minutes.billed for each in month if each.actions_minutes)
    allowed = scene.job.options.get("minutes_a_month", MINUTES_A_MONTH)
    fix = 'Run jobs less often, or raise the watchdog\'s "minutes_a_month" if your plan has more.'
    text = f"The engine has used {total} of this month's {allowed} Actions minutes. {fix}"
    yield _told("minutes", "minutes-low", text if total >= WARNS_AT * allowed else None)


WARNINGS: tuple[Callable[[Scene], Iterator[Effect]], ...] = (the_token, the_grants, the_minutes)
