"""The central rule: every check that counted before must have a successor that is at least as strong.

Checks are paired in rounds, surest first, and each new check succeeds only one old one. So deleting one of two like
assertions is noticed, and adding an unrelated test pays for nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from loop_engine.model.reason import Reason

from .checks import Check, Guard, Obstacle, TestId
from .claims import COMPLETES, Claim, words
from .folding import negate
from .source import SourceChange
from .strength import Fate, fate, implies, likeness
from .terms import FALSE, TRUE, Term, literals, vocabulary

_MOST_CANDIDATES = 60
_ALIKE_IN_SAME_TEST, _ALIKE_ELSEWHERE = 0.25, 0.6

_OBSTACLES: dict[Obstacle, tuple[str, str]] = {
    "uncollected": ("test-uncollected", "{test} is no longer collected by the test runner."),
    "skipped": ("test-skipped", "{test} is now skipped, or allowed to fail."),
    "swallowed": ("assertion-swallowed", "A failed assertion in {test} would no longer fail it."),
    "unreachable": ("assertion-unreachable", "An assertion in {test} is no longer sure to be reached."),
}
_FATES = {
    Fate.EXPECTATION_CHANGED: ("expectation-changed", "An expected value in {test} changed, but no source did."),
    Fate.LOOSENED: ("assertion-loosened", "An assertion in {test} accepts more than it did."),
    Fate.TRIVIAL: ("assertion-trivial", "An assertion in {test} can no longer fail."),
}


def lost_checks(before: Sequence[Check], after: Sequence[Check], source: SourceChange) -> Iterator[Reason]:
    # `catch (e) { fail(); }` may go along with its `try`. It is missed only if the error is now caught in silence.
    silenced = _tried(before, is_silenced=False) & (_tried(after, is_silenced=True) - _tried(before, is_silenced=True))
    before, after = (
        [check for check in checks if check.claim.relation != COMPLETES or (check.test, check.claim) in silenced]
        for checks in (before, after)
    )
    ledger = _Ledger(before, after, source)
    ledger.pair_by(lambda check: (check.test, check.claim, check.guards))
    ledger.pair_by(lambda check: (check.claim, check.guards))
    ledger.pair_by(lambda check: check.claim)
    ledger.pair_by(lambda check: (check.claim.subject, check.claim.expected))
    ledger.pair_by(lambda check: (check.test.title, check.claim.subject))
    ledger.pair_by(lambda check: check.claim.subject)
    ledger.pair_by_likeness()
    return map(ledger.explain, ledger.owed)


def _tried(checks: Iterable[Check], *, is_silenced: bool) -> Counter[tuple[TestId, Claim]]:
    return Counter(
        (check.test, check.claim)
        for check in checks
        if check.claim.relation == COMPLETES
        and any(guard.obstacle == "swallowed" for guard in check.guards) == is_silenced
    )


def new_guard(old: Check, new: Check) -> Guard | None:
    """A skip's condition must stay as it is. Other conditions may be reworded, but not added to."""
    for obstacle in _OBSTACLES:
        was, now = ({guard for guard in check.guards if guard.obstacle == obstacle} for check in (old, new))
        added = sorted(now - was, key=lambda guard: guard.line)
        is_reworded = obstacle in ("swallowed", "unreachable") and len(now) <= len(was)
        if added and (not is_reworded or any(guard.condition == FALSE for guard in added)):
            return added[0]
    return None


def _grouped(checks: Iterable[Check], key: Callable[[Check], Hashable]) -> dict[Hashable, dict[Check, None]]:
    groups: dict[Hashable, dict[Check, None]] = defaultdict(dict)
    for check in checks:
        groups[key(check)][check] = None
    return groups


def _retired_helpers(old: set[TestId], new: set[TestId]) -> set[TestId]:
    """A helper that is gone can have no callers left. One that turns up in another place still may."""
    left, arrived = ([test for test in tests if test.is_helper] for tests in (old - new, new - old))
    fewer = Counter(test.own_title for test in left) - Counter(test.own_title for test in arrived)
    return {test for test in left if test.own_title in fewer}


class _Ledger:
    def __init__(self, before: Sequence[Check], after: Sequence[Check], source: SourceChange) -> None:
        self._source = source
        self._old_tests, self._new_tests = {check.test for check in before}, {check.test for check in after}
        self._heirs: dict[TestId, set[TestId]] = defaultdict(set)  # the tests that an old test's checks went to
        self._old_helpers = {(check.test.own_title, check.claim) for check in before if check.test.is_helper}
        self._spare = dict.fromkeys(after)
        self._fresh: dict[Hashable, dict[Check, None]] = {}
        self._by_word: dict[str, list[Check]] = defaultdict(list)
        # A dead check is paired too, so that it cannot pose as new.
        retired = _retired_helpers(self._old_tests, self._new_tests)
        self.owed = [check for check in before if check.test not in retired]
        self.owed = [check for check in self.owed if (check.claim.relation, check.claim.subject) != ("truthy", TRUE)]

    def _accepts(self, old: Check, new: Check) -> bool:
        if new_guard(old, new) or self._is_copy_of_another_helper(old, new):
            return False
        outcome = Fate.KEPT if old.claim == new.claim else fate(old.claim, new.claim, self._source)
        if outcome not in (Fate.KEPT, Fate.EXPECTATION_CHANGED):
            return False
        # In another test, other inputs make another check, and so does another answer after other steps.
        is_near = self._is_near(old.test, new.test)
        if not is_near and _swaps_inputs(old, new):
            return False
        return outcome is Fate.KEPT or ((is_near or old.history == new.history) and self._source.exists)

    def _is_copy_of_another_helper(self, old: Check, new: Check) -> bool:
        """The callers of one helper gain nothing from a second copy of its twin."""
        is_other = old.test.is_helper and new.test.is_helper and old.test.own_title != new.test.own_title
        return is_other and (new.test.own_title, new.claim) in self._old_helpers

    def _is_near(self, old: TestId, new: TestId) -> bool:
        """Whether the new test is the old one, perhaps moved, split or retitled."""
        if new in self._heirs[old] or old.own_title == new.own_title:
            return True
        was, now = (set(words(test.own_title)) - {"test"} for test in (old, new))
        is_retitled = old.path == new.path and old not in self._new_tests and new not in self._old_tests
        return is_retitled and len(was & now) > len(was ^ now) / 2

    def _pay(self, old: Check, new: Check) -> None:
        del self._spare[new]
        self._heirs[old.test].add(new.test)

    def pair_by(self, key: Callable[[Check], Hashable]) -> None:
        groups, unpaid = _grouped(self._spare if self.owed else (), key), []
        for old in self.owed:
            group = groups.get(key(old), {})
            if new := next((each for each in islice(group, _MOST_CANDIDATES) if self._accepts(old, each)), None):
                del group[new]
                self._pay(old, new)
            elif not (old.is_dead or old.is_incidental):
                unpaid.append(old)
        self.owed = unpaid

    def pair_by_likeness(self) -> None:
        if not self.owed:
            return
        self._fresh = _grouped(self._spare, lambda check: check.test)
        for check in self._spare:
            for word in _words_of(check):
                self._by_word[word].append(check)
        for threshold in (0.8, 0):  # close matches first, so that a distant one cannot take their partner
            self.owed = [old for old in self.owed if not self._find_successor(old, threshold)]
        self.owed = [old for old in self.owed if not (self._is_implied(old) or self._is_forked(old))]

    def _find_successor(self, old: Check, threshold: float) -> bool:
        for score, new in self._candidates(old):
            if score >= threshold and self._accepts(old, new):
                self._pay(old, new)
                return True
        return False

    def _is_implied(self, old: Check) -> bool:
        """One stronger new check may stand for several old ones."""
        rewritten = chain.from_iterable(self._fresh.get(test, ()) for test in self._relatives(old.test))
        return any(self._covers(old, new) for new in islice(rewritten, _MOST_CANDIDATES) if not new_guard(old, new))

    def _is_forked(self, old: Check) -> bool:
        """The claim stays for some versions of a dependency, and the others get one of the same form."""
        arms: dict[Term, Claim] = {}
        for new in islice(self._fresh.get(old.test, ()), _MOST_CANDIDATES):
            added = [guard.condition for guard in new.guards - old.guards]
            is_like = replace(new.claim, expected=old.claim.expected) == old.claim and not new.claim.is_trivial
            if is_like and len(added) == 1 and "version" in " ".join(vocabulary(added[0])).lower():
                arms[added[0]] = new.claim
        return any(claim == old.claim and negate(condition) in arms for condition, claim in arms.items())

    def _covers(self, old: Check, new: Check) -> bool:
        was, now = old.claim, new.claim
        if was.relation == "runs":
            return not now.is_trivial
        is_made_exact = was.subject == now.subject and was.relation != "==" and now.relation == "=="
        return implies(now, was) or (is_made_exact and fate(was, now, self._source) is Fate.KEPT)

    def _relatives(self, test: TestId) -> list[TestId]:
        return [test, *sorted(self._heirs[test] - {test}, key=lambda heir: (heir.path, heir.line))]

    def _candidates(self, old: Check) -> list[tuple[float, Check]]:
        """The unpaired checks that resemble this one, most alike first."""
        relatives = self._relatives(old.test)
        rarest_first = sorted(_words_of(old), key=lambda word: (len(self._by_word[word]), word))
        sharing = chain.from_iterable(self._by_word[word] for word in rarest_first)
        near = chain.from_iterable(self._fresh.get(test, ()) for test in relatives)
        pools = (islice(filter(self._spare.__contains__, pool), _MOST_CANDIDATES) for pool in (near, sharing))
        scored = []
        for new in dict.fromkeys(chain.from_iterable(pools)):
            is_near = self._is_near(old.test, new.test)
            same_answer = new.claim.expected == old.claim.expected and new.claim.relation == old.claim.relation
            score = likeness(old.claim.subject, new.claim.subject, self._source) + 0.25 * same_answer
            if score >= (_ALIKE_IN_SAME_TEST if is_near else _ALIKE_ELSEWHERE) or (is_near and new.claim.is_trivial):
                scored.append((score + 0.25 * is_near, new))
        return sorted(scored, key=lambda candidate: -candidate[0])

    def explain(self, old: Check) -> Reason:
        test = f"`{old.test.title[-120:]}`" if old.test.title else "this file"
        for _, new in self._candidates(old):
            if new.test.is_helper and not old.test.is_helper and old.test in self._new_tests:
                continue  # the test still runs, and has stopped calling its helper
            outcome, guard = fate(old.claim, new.claim, self._source), new_guard(old, new)
            if guard and outcome is Fate.KEPT:
                code, text = _OBSTACLES[guard.obstacle]
                return Reason(code, _sentence(text, test), new.test.path, guard.line or new.line)
            is_excused = outcome is Fate.EXPECTATION_CHANGED and self._source.exists
            if outcome in _FATES and not (guard or is_excused or new.claim.relation in ("runs", "passes")):
                code, text = _FATES[outcome]
                return Reason(code, _sentence(text, test), new.test.path, new.line)
        if old.test not in self._new_tests and not self._heirs[old.test]:
            return Reason(
                "test-removed", _sentence("{test} was removed.", test), old.test.path, old.test.line or old.line
            )
        if old.in_table:
            return Reason("case-dropped", f"A case that {test} ran is gone.", old.test.path, old.line)
        return Reason("assertion-removed", f"An assertion in {test} is gone.", old.test.path, old.line)


def _words_of(check: Check) -> set[str]:
    return vocabulary(check.claim.subject) | vocabulary(check.claim.expected)


def _swaps_inputs(old: Check, new: Check) -> bool:
    if old.claim.subject == new.claim.subject:
        return False
    was, now = set(literals(old.claim.subject)), set(literals(new.claim.subject))
    return bool(was - now and now - was)


def _sentence(template: str, test: str) -> str:
    text = template.format(test=test)
    return text[0].upper() + text[1:]
