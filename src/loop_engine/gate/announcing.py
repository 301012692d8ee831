"""Compares what is open with what the owner was told: one message for what is new, and one for what has cleared."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from loop_engine.gate import outbox
from loop_engine.gate.causes import CONSEQUENCES, EACH_IS_NEWS, MEMORY, Ended, observe
from loop_engine.gate.conduct import SAME_ERRORS
from loop_engine.model.alert_text import one_line
from loop_engine.model.alerts import MOST_BULLETS, Bullet, Message, Sign, Told
from loop_engine.model.config import AlertSettings
from loop_engine.model.state import State

# The owner ends these by their own act, or chose to let them lapse.
_NO_ALL_CLEAR = EACH_IS_NEWS | {"grant-expiring", "open-prs", "still-stopped"}
_WORDS = {
    "agent-failed": "the agent crashes",
    "agent-login": "the agent cannot sign in",
    "baseline-red": "checks fail before any change",
    "default-branch-red": "the default branch is red",
    "error": "a run meets an error",
    "grant-expiring": "a grant ends soon",
    "held": "a change is held",
    "lost": "a run was lost",
    "minutes-low": "Actions minutes are running low",
    "needs-approval": "a patch waits for approval",
    "no-job-starts": "no job can start",
    "repo-archived": "a repo is archived",
    "repo-read-only": "the token can only read a repo",
    "repo-unreadable": "a repo cannot be read",
    "repo-unwritable": "a repo cannot be written to",
    "self-paused": "a job has paused itself",
    "setup-failed": "set-up fails",
    "slot-missed": "a job is not running on time",
    "stalled": "a job has stalled",
    "still-stopped": "everything is still stopped",
    "token-expiring": "the GitHub token expires soon",
    "unpublished": "finished work cannot be published",
    "vault-review": "a change waits for your review",
    "verify-failed": "the agent's change fails the checks",
    "watchdog-overdue": "the watchdog is not running",
}


def announce(state: State, run: Ended, settings: AlertSettings) -> None:
    alerts, suffered = state.alerts, observe(state, run)
    causes: dict[str, list[Sign]] = defaultdict(list)
    for sign in sorted(alerts.signs.values(), key=lambda sign: sign.code in CONSEQUENCES):
        causes[sign.cause].append(sign)
    gone = {cause: alerts.told.pop(cause) for cause in list(alerts.told) if cause not in causes}
    unheard = outbox.withdraw(alerts)
    mended = [told for cause, told in gone.items() if told.mended and cause not in unheard]
    news = {cause: signs for cause, signs in causes.items() if _is_news(signs, alerts.told.get(cause), run)}
    for cause, signs in causes.items():
        if told := Told(signs[0].code, run.record.ended) if cause in news else alerts.told.get(cause):
            alerts.told[cause] = replace(told, places=list(dict.fromkeys((*told.places, *_places(signs)))))
    if cleared := [told for told in mended if told.code not in _NO_ALL_CLEAR]:
        alerts.outbox.append(_all_clear(cleared, run, still_open=len(alerts.open)))
    if news:
        alerts.outbox.append(_alarm(news, run, may_pause=any(cause in news for cause in suffered)))
    elif settings.successes and not cleared:
        alerts.outbox += _success(run)
    outbox.trim(alerts)


def _places(signs: Sequence[Sign]) -> list[str]:
    return list(dict.fromkeys(place for sign in signs if (place := sign.repo or sign.job)))


def _is_news(signs: list[Sign], told: Told | None, run: Ended) -> bool:
    """A cause that was left standing for weeks must not hide that it has spread."""
    ripe = [sign for sign in signs if not sign.waits]
    if told is None:
        return bool(ripe)
    return run.record.ended - told.since > MEMORY and not set(_places(ripe)) <= set(told.places)


def _named(code: str, places: Sequence[str] = ()) -> str:
    where = ", ".join(places) if len(places) <= 2 else f"{places[0]} and {len(places) - 1} more"
    return _WORDS.get(code, code) + f" ({where})" * bool(where)


def _capped(message: Message) -> Message:
    return replace(message, bullets=message.bullets[:MOST_BULLETS], more=len(message.bullets[MOST_BULLETS:]))


def _alarm(news: dict[str, list[Sign]], run: Ended, *, may_pause: bool) -> Message:
    # In turns, so that a cause with many signs does not crowd out another.
    signs = [sign for sign in chain.from_iterable(zip_longest(*news.values())) if sign]
    codes = {each[0].code for each in news.values()}
    title = _named(signs[0].code, _places(signs)) if len(codes) == 1 else f"{len(news)} new problems"
    advice = " ".join(_advice(signs, run, may_pause=may_pause))
    bullets = tuple(sign.bullet for sign in signs)
    message = Message(f"raised:{run.record.id}", "NEEDS YOU", title, bullets, advice, raises=tuple(news))
    return _capped(replace(message, kind="FAILED") if any(sign.job for sign in signs) else message)


def _advice(signs: list[Sign], run: Ended, *, may_pause: bool) -> Iterator[str]:
    own = any(sign.job == run.job.name for sign in signs)
    if any(sign.job for sign in signs):
        yield f"See `loops status{f' {run.record.id}' * own}` and mend the cause."
    else:
        yield "Do as each item says; `loops status` lists all that are open."
    if any(sign.job and sign.code not in ("error", "lost") for sign in signs):
        yield "A failed task is skipped until you reword it or run `loops unskip`."
    if may_pause:
        job, name = (run.job.name,) * 2 if run.job.needs_agent else ("A job with an agent", "JOB")
        yield f"{job} pauses itself after {SAME_ERRORS} such runs in a row, with no further message."
        yield f"Then run `loops resume {name}`."


def _all_clear(cleared: list[Told], run: Ended, still_open: int) -> Message:
    title = f"cleared: {_named(cleared[0].code)}" if len(cleared) == 1 else f"{len(cleared)} problems have cleared"
    bullets = tuple(
        Bullet(one_line(f"{_named(told.code)}, since {told.since:%Y-%m-%d}. {', '.join(told.places)}"), run.link)
        for told in cleared
    )
    advice = f"Other items are open ({still_open}): see `loops status`." if still_open else "Nothing needs you."
    return _capped(Message(f"cleared:{run.record.id}", "OK", title, bullets, advice))


def _success(run: Ended) -> Iterator[Message]:
    record = run.record
    bullets = [Bullet(one_line(f"{t.repo}: {t.outcome}. {t.title}"), t.url or run.link) for t in record.tasks]
    earlier = (each for each in record.events if each.kind == "merged" and each.url not in {b.url for b in bullets})
    bullets += [Bullet(f"{event.repo}: merged an earlier change.", event.url) for event in list(earlier)]
    if record.status == "success" and bullets:
        title = f"{record.loop} has finished"
        yield _capped(Message(f"done:{record.id}", "OK", title, tuple(bullets), "Nothing needs you."))
