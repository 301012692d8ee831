"""What holds of the merge verdict whatever the facts are."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from loop_engine.gate import codes
from loop_engine.gate.facts import Behind
from loop_engine.gate.merging import RULES, evaluate
from loop_engine.gate.rule import Obstacle
from loop_engine.gate.settling import following
from loop_engine.model import effects
from loop_engine.model.hosting import Check, Checks
from rig.changes import GREEN, green_change, touching


def setting(path, value):
    """`setting("pull.draft", True)` makes a function from facts to facts."""

    def put(owner, field, *inner):
        return replace(owner, **{field: put(getattr(owner, field), *inner) if inner else value})

    return lambda facts: put(facts, *path.split("."))


def reporting(check):
    return lambda facts: replace(
        facts, checks=facts.checks and replace(facts.checks, reported=(*facts.checks.reported, check))
    )


def each_of(*edits):
    return lambda facts: edited(facts, edits)


def edited(facts, edits):
    for edit in edits:
        facts = edit(facts)
    return facts


OLD_GREEN, SKIPPED = replace(GREEN, head="older"), replace(GREEN, state="skipped")
NO_STAND_IN = each_of(setting("policy.checks.trust_verify", False), setting("repo.path", None))
UNKNOWNS = {
    "unreadable checks": setting("checks", None),
    "a pending check": reporting(Check("e2e", "head", "pending")),
    "no checks": each_of(NO_STAND_IN, setting("checks", Checks())),
    "checks of an older head": each_of(NO_STAND_IN, setting("checks", Checks((OLD_GREEN,)))),
    "only skipped checks": each_of(NO_STAND_IN, setting("checks", Checks((SKIPPED,)))),
    "a check that the owner requires is absent": setting("policy.checks.require", ("absent",)),
    "a check that the repo requires is absent": setting("demands.checks", ("absent",)),
    "an unseen check": each_of(
        setting("checks", Checks((GREEN,), "Statuses cannot be read")),
        setting("pull.unstable", True),
        setting("policy.checks.ignore", ()),
    ),
    "mergeability is not worked out": setting("pull.mergeable", None),
    "a void judgement": setting("change.evidence.judged", "void"),
    "void figures": setting("change.evidence.figures", "void"),
    "a newer base": each_of(setting("behind", Behind("update")), setting("demands.merge_queue", False)),
    "a newer base that could not be merged in": setting("behind", Behind()),
}
BLOCKERS = {
    "a red check": reporting(Check("lint", "head", "failed")),
    "a conflict": setting("behind", Behind(conflicts=("a",))),
    "a changed item": setting("behind", Behind(lost_edits=("a",))),
    "a rejection": setting("change.evidence.judged", "fail"),
    "changed figures": setting("change.evidence.figures", "fail"),
    "a draft": setting("pull.draft", True),
    "a label": setting("pull.labels", ("Do not merge",)),
    "another base": setting("pull.base", "release"),
    "a fork": setting("pull.from_fork", True),
    "a foreign commit": setting("change.head", "ours"),
    "the queue": setting("pull.in_queue", True),
    "a review": setting("demands.needs_review", True),
    "requested changes": setting("demands.changes_requested", True),
    "no right": setting("policy.why_no_merges", ("it may not",)),
    "the owner's to merge": setting("change.owners_to_merge", True),
    "a protected path": setting("diff", touching("AGENTS.md")),
    "a held path": setting("policy.hold", (("**",),)),
    "a major version": each_of(setting("change.major", True), setting("policy.allow_majors", False)),
    "a young bump": setting("change.kind", "bot"),
    "stowaways": setting("stowaways", True),
    "needless": setting("is_needless", True),
}
# None of these stops a merge, and most excuse something.
CIRCUMSTANCES = {
    "a merge queue": setting("demands.merge_queue", True),
    "behind in a merge queue": each_of(setting("demands.merge_queue", True), setting("behind", Behind("update"))),
    "trusted verify": each_of(setting("policy.checks.trust_verify", True), setting("change.evidence.head", "head")),
    "on disk": setting("repo.path", "../shop"),
    "an ignored check": each_of(
        setting("policy.checks.ignore", ("flaky",)), reporting(Check("flaky", "head", "failed"))
    ),
    "a red base": setting("red_on_base", frozenset({"lint"})),
    "a judge's pass": setting("change.evidence.judged", "pass"),
    "approved": setting("change.approved", True),
    "our template": setting("change.kind", "template"),
    "a revert": setting("change.kind", "revert"),
    "majors allowed": setting("policy.allow_majors", True),
}
EDITS = UNKNOWNS | BLOCKERS | CIRCUMSTANCES
# Mostly circumstances alone, since a second blocker would hide that the first was missed.
SITUATIONS = st.lists(st.sampled_from(list(CIRCUMSTANCES)), max_size=5) | st.lists(
    st.sampled_from(list(EDITS)), max_size=6
)


def facts_with(*names):
    return edited(green_change(), [EDITS[name] for name in names])


def lands(facts):
    verdict = evaluate(facts)
    tried = any(isinstance(effect, effects.Merge | effects.Enqueue) for effect in following(facts, verdict))
    assert tried == (verdict.decision == "merge") == (not verdict.reasons)
    return tried


@given(st.lists(st.sampled_from(list(CIRCUMSTANCES))))
def test_a_green_change_lands_in_any_circumstances(names):
    assert lands(facts_with(*names))


@given(SITUATIONS)
def test_unknown_is_never_green(names):
    assert [unknown for unknown in UNKNOWNS if lands(facts_with(*names, unknown))] == []


@settings(max_examples=settings.default.max_examples // 2)
@given(SITUATIONS)
def test_nothing_lands_once_a_blocker_is_added(names):
    assert [blocker for blocker in BLOCKERS if lands(facts_with(*names, blocker))] == []


def test_the_table_lists_the_code_of_every_reason_that_is_no_news():
    for facts in (facts_with("a red base", name) for name in EDITS):
        for rule in RULES:
            given_codes = codes.of(rule.reasons(facts))
            if rule.obstacle in (Obstacle.FOR_OWNER, Obstacle.FINAL):
                assert not given_codes & codes.NO_NEWS
            else:
                assert given_codes <= set(rule.codes.split())
