"""Proof by running: the base's tests against the new code, and the change's tests against the old code."""

from dataclasses import dataclass, field

from loop_engine.attempt.answers import BadAnswerError, clipped, final_object, typed
from loop_engine.attempt.site import Site
from loop_engine.checks.checkout import Checkout
from loop_engine.gate.weakening.paths import Role, role_of
from loop_engine.model.reason import Reason
from loop_engine.model.result import Proof, Proofs, first_failure

MOST_FIXES = 3
HOW_TO_LIST_FIXES = (
    f'Make at most {MOST_FIXES} fixes. For more than one, end your answer with a JSON object whose key "fixes" lists, '
    'for each, an object with "title" and "test": the command that runs the test of that fix alone.'
)


@dataclass(frozen=True)
class _Fix:
    title: str
    test: str


@dataclass(frozen=True)
class _Account:
    fixes: list[_Fix] = field(default_factory=list)


class Mixtures:
    """A change's tests and code, each with the base's other half. Paths tell them apart, in any language."""

    def __init__(self, site: Site, tree: str) -> None:
        self._site, self._tree = site, tree
        self._changes = site.git.changed(site.commit, tree)
        self._tests = {path: new for path, new in self._changes.items() if role_of(path) in (Role.TEST, Role.TEST_DATA)}
        self._originals = site.git.entries(site.commit, *self._tests) if self._tests else {}

    def proofs(self) -> Proofs:
        """For a change that has passed its checks."""
        has_both = any(self._tests.values()) and len(self._tests) < len(self._changes)
        return Proofs(
            # Where no test of the base was touched, verify has just run them all.
            self._outcome(self._old_tests_on_new_code()) if self._originals else "passed",
            self._outcome(self._new_tests_on_old_code()) if has_both else "not-run",
        )

    def unproved_fix(self, account: str) -> Reason | None:
        """Where the builder lists several fixes, one failing test must not vouch for them all."""
        try:
            fixes = typed(final_object(account), _Account).fixes
        except BadAnswerError:
            return None
        if len(fixes) > MOST_FIXES or len({fix.test for fix in fixes}) < len(fixes):
            return Reason("fix-not-proved", f"Make at most {MOST_FIXES} fixes, each with a test of its own.")
        bench, recipe = self._site.bench, self._site.recipe
        trials = (
            (self._new_tests_on_old_code(), False, "passes without the change"),
            (self._tree, True, "fails with the change"),
            (self._old_tests_on_new_code(), False, "is none of the change's tests"),
        )
        for tree, must_pass, wrong in trials if fixes else ():
            checkout = self._checkout(tree)
            bench.run(recipe, checkout, verify=False)
            for fix in fixes:
                if (bench.shell("proof", fix.test, recipe, checkout).exit_code == 0) != must_pass:
                    return Reason("fix-not-proved", f'The test of "{clipped(fix.title, 200)}" {wrong}.')
        return None

    def _old_tests_on_new_code(self) -> str:
        return self._site.git.tree_with(self._tree, {path: self._originals.get(path) for path in self._tests})

    def _new_tests_on_old_code(self) -> str:
        return self._site.git.tree_with(self._site.commit, self._tests)

    def _checkout(self, tree: str) -> Checkout:
        return self._site.bench.checkout(self._site.git.commit(tree, [self._site.commit], "For a proof"))

    def _outcome(self, tree: str) -> Proof:
        failure = first_failure(self._site.bench.run(self._site.recipe, self._checkout(tree)))
        if failure is None:
            return "passed"
        # A broken set-up, a timeout or a flood says nothing about the tests.
        was_ended = failure.exit_code is None or failure.flooded
        return "failed" if failure.phase == "verify" and not was_ended else "not-run"
