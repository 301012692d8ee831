"""The digest, short enough for a phone."""

from collections import Counter
from collections.abc import Iterator

from loop_engine.model.alerts import Bullet, Message
from loop_engine.model.times import iso
from loop_engine.views.digest import Digest
from loop_engine.views.digest.report import cost_of, verdict_of
from loop_engine.views.figures import counted, start_of

LONGEST_TITLE = 120


def message(digest: Digest, path: str, url: str | None) -> Message:
    status = digest.status
    waiting = len(status.needs_you) + (status.killswitch is not None)
    return Message(
        key=f"digest:{iso(digest.week.end)}",  # a key is sent once, and a run by hand must not use up the slot's
        kind="NEEDS YOU" if waiting else "OK",
        title=f"Week {digest.week.name}: {counted(digest.merged, 'PR')} merged",
        bullets=(*_bullets(digest), Bullet(f"The report: {path}", url)),
        advice="Run `loops status` to see what waits for you." if waiting else "",
    )


def _bullets(digest: Digest) -> Iterator[Bullet]:
    if digest.shipped:
        top = max(digest.shipped, key=lambda each: (bool(each.title), each.judged, each.tests_added, each.at))
        what = (", ".join(top.repos), start_of(top.title, LONGEST_TITLE))
        yield Bullet(f"Top item: {': '.join(filter(None, what)) or 'a merge'}", _web(top.url))
    yield _broken(digest)
    missed = Counter(slot.job for slot in digest.slots if slot.outcome == "missed")
    jobs = ", ".join(f"{job} {count}" for job, count in missed.most_common())
    yield Bullet(f"Missed {missed.total()} of {counted(len(digest.slots), 'slot')}{jobs and ': '}{jobs}")
    soft = "".join(
        f" The judge of {each.job} has passed {each.passes} in a row." for each in digest.streaks if each.is_suspect
    )
    if trials := digest.trials:
        last, others = trials[-1], f", and {len(trials) - 1} more" * (len(trials) > 1)
        about = start_of(last.title or last.repo or last.job, LONGEST_TITLE)
        yield Bullet(f"Verdict: {verdict_of(last)} ({about}){others}.{soft}", _web(last.url))
    else:
        yield Bullet(f"Verdict: no work was judged.{soft}")
    yield Bullet(f"Cost: {cost_of(digest.spent)} (the week before: {cost_of(digest.spent_before)})")


def _broken(digest: Digest) -> Bullet:
    status, needs = digest.status, digest.status.needs_you
    failed = [each for each in digest.troubles if each.status == "failed"]
    faulty = sum(each.runs for each in digest.troubles if each.status != "failed")
    jobs = ", ".join(dict.fromkeys(each.job for each in failed))
    oldest = " in ".join(filter(None, (needs[0].code, needs[0].repo))) if needs else ""
    parts = (
        "everything is stopped" * (status.killswitch is not None),
        f"{counted(len(needs), 'item')} for you (the oldest: {oldest})" * bool(needs),
        f"{counted(sum(each.runs for each in failed), 'failed run')} ({jobs})" * bool(failed),
        f"{counted(faulty, 'run')} with errors" * bool(faulty),
    )
    return Bullet(f"Broken: {'; '.join(filter(None, parts)) or 'nothing'}", _web(needs[0].url) if needs else None)


def _web(url: str | None) -> str | None:
    """A change in a repo on disk has a place, but no link."""
    return url if url and url.startswith(("https://", "http://")) else None
