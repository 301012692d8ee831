"""The effects that follow from a verdict, or from a change having ended."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from loop_engine.gate import codes, remedies
from loop_engine.gate.facts import Facts
from loop_engine.gate.merging import HOLD_LABEL, Verdict
from loop_engine.model import effects
from loop_engine.model.config import Repo
from loop_engine.model.effects import Effect
from loop_engine.model.hosting import Pull, Squash
from loop_engine.model.markdown import inert
from loop_engine.model.needs import Key
from loop_engine.model.reason import Reason
from loop_engine.model.state import Change, Closing, Event, Landed, Need, Seen, Skipped, State

LONGEST_WAIT = timedelta(hours=24)
MOST_UPDATES = 4
MOST_REQUEUED = 10  # remembered for each repo, as lanes are closed side by side


def red_branch_need(repo: str) -> Need:
    text = "Its default branch is red, and the engine has no fix. Changes that fail the same check wait for yours."
    return Need(Key.RED.of(repo), "default-branch-red", text, repo)


def following(facts: Facts, verdict: Verdict) -> list[Effect]:
    repo, change, policy = facts.repo, facts.change, facts.policy
    if verdict.decision != "merge":
        return remedies.first_that_applies(facts, verdict) or list(standing_still(facts, verdict))
    if facts.demands.merge_queue:
        return [effects.Enqueue(repo, change), effects.Track(replace(change, queued_head=change.head))]
    credit = f"Co-authored-by: {policy.co_author}" if policy.co_author else ""
    methods = [each for each in facts.target.merge_methods if each in (facts.demands.merge_methods or (each,))]
    method = policy.merge_method if policy.merge_method in methods or not methods else methods[0]
    return [effects.Merge(repo, change, facts.target.head, Squash(facts.pull.title, credit, method))]


def standing_still(facts: Facts, verdict: Verdict) -> Iterator[Effect]:
    change, found = facts.change, codes.of(verdict.reasons)
    waits = verdict.decision == "wait" and not found & codes.PATIENT
    after = replace(
        change,
        decision=verdict.decision,
        reasons=verdict.reasons,
        met_red_base=change.met_red_base or "base-red" in found,
        waiting_since=(change.waiting_since or facts.now) if waits else None,
    )
    news = _news(verdict.reasons, change) if verdict.decision == "hold" and not found & codes.TAKEN_OVER else []
    if not (facts.policy.why_no_writes or found & codes.TAKEN_OVER or change.owners_to_merge):
        yield from _marks(facts, news)
        after = replace(after, labelled=bool(news) and (change.labelled or HOLD_LABEL not in facts.pull.labels))
    yield effects.Track(after)
    if change.fixes and not found & {"check-failed", "conflict", *codes.UNDER_WAY, "base-red"}:
        yield effects.CountFixes(change.task, 0)
    yield from _alarms(facts, after, news)


def _news(reasons: tuple[Reason, ...], change: Change) -> list[Reason]:
    # A bot mends its own conflicts, when asked or by itself.
    quiet = codes.NO_NEWS | ({"conflict"} if change.kind == "bot" else set())
    return [reason for reason in reasons if reason.code not in quiet]


def _marks(facts: Facts, news: list[Reason]) -> Iterator[Effect]:
    """The label, and one comment that is kept up to date."""
    repo, change = facts.repo, facts.change
    if news:
        lines = "".join(f"\n- {inert(reason.text)}" for reason in news)
        yield effects.Comment(repo, change, "held", f"Loop Engine holds this change for its owner:\n{lines}")
        if HOLD_LABEL not in facts.pull.labels:
            yield effects.Track(replace(change, labelled=True))
            yield effects.Label(repo, change, HOLD_LABEL, present=True)
    elif change.labelled:
        yield effects.Comment(repo, change, "held", "Loop Engine no longer holds this change.")
        yield effects.Label(repo, change, HOLD_LABEL, present=False)


def _alarms(facts: Facts, change: Change, news: list[Reason]) -> Iterator[Effect]:
    def need(key: str, code: str, text: str) -> Effect:
        return effects.Raise(Need(key, code, text, change.repo, change.url))

    why = " ".join(each.text for each in (news or change.reasons)[:5])
    fix = "Mend the cause, or merge or close it yourself."
    waited = facts.now - (change.waiting_since or facts.now)
    if news:
        yield need(change.need_key, "held", f"A change by {change.job} is held. {why} {fix}")
    elif remedies.ci_never_started(change.reasons) and waited > remedies.CI_STARTS_WITHIN:
        fix = 'Make CI run on pull requests, or say what to expect with "checks" in registry.json.'
        yield need(Key.NO_CI.of(change.repo), "ci-never-starts", f"Its CI does not start. {why} {fix}")
    elif change.updates >= MOST_UPDATES and change.waiting_since:
        fix = 'Merge it yourself, or let runs wait for CI with "review" in loop-settings.json.'
        yield need(change.need_key, "outrun", f"The default branch keeps moving before a change's CI is seen. {fix}")
    elif waited > LONGEST_WAIT and "base-red" in codes.of(change.reasons):
        yield effects.Raise(red_branch_need(change.repo))
    elif waited > LONGEST_WAIT:
        yield need(change.need_key, "stuck", f"A change by {change.job} has waited for more than a day. {why} {fix}")
    elif change.waiting_since is None:
        yield effects.Clear(change.need_key)


def ending(repo: Repo, change: Change, pull: Pull, replaced: Change | None, now: datetime) -> Iterator[Effect]:
    if pull.state != "merged":
        by_owner = Skipped(change.repo, change.source, change.revision, "closed-by-owner", now)
        yield from effects.closed(change, change.closing or Closing(skip=by_owner))
        return
    if replaced:
        yield from effects.closing(repo, replaced, f"It landed, with a fix, in {change.url}.")
    if change.kind != "bot":
        yield effects.DeleteBranch(repo, change)
    if pull.merge_commit:
        about = (change.task, change.source, change.revision, change.url or "")
        yield effects.Remember(change.repo, Landed(pull.merge_commit, *about, now, change.repairs))
    yield effects.Clear(Key.NO_CI.of(change.repo))
    if change.met_red_base:
        yield effects.Clear(red_branch_need(change.repo).key)
    yield effects.Note(Event("merged", change.repo, change.task, change.url))
    yield from effects.forgetting(change)


def requeueing(repo: Repo, change: Change, state: State, now: datetime) -> list[Effect]:
    """For a job that leaves nothing open. An item that comes back and is closed again goes on the skip list."""
    if change.url is None or codes.of(change.reasons) & codes.TAKEN_OVER:
        return []
    key, item = f"requeued:{repo.key}", change.task + change.revision
    before = last.revision.split() if (last := state.job(change.job).seen.get(key)) else []
    again = item in before
    remembered = [each for each in before if each != item] if again else [*before, item][-MOST_REQUEUED:]
    why = f"It did not merge within its run. Its item is {'skipped until it is reworded' if again else 'queued again'}."
    mark = effects.Mark(change.job, key, Seen(" ".join(remembered), now) if remembered else None)
    return [*effects.closing(repo, change, why, now if again else None, "requeued"), mark]
