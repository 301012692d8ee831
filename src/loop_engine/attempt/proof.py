"""Proof by running: the base's tests against the new code, and the change's tests against the old code."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from loop_engine.attempt.answers import BadAnswerError, clipped, final_object, typed
from loop_engine.checks.bench import Bench
from loop_engine.checks.recipe import Recipe
from loop_engine.gate.weakening.paths import Role, role_of
from loop_engine.git import Entry, Git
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


def _tests_in(git: Git, start: str, tree: str) -> dict[str, Entry | None]:
    return {
        path: entry for path, entry in git.changed(start, tree).items() if role_of(path) in (Role.TEST, Role.TEST_DATA)
    }


def prove(bench: Bench, recipe: Recipe, start: str, tree: str) -> Proofs:
    """For a change that has passed its checks. Tests are told from code by their paths, in any language."""
    git = bench.git
    changes, tests = git.changed(start, tree), _tests_in(git, start, tree)

    def outcome(files: str, replaced: Mapping[str, Entry | None]) -> Proof:
        commit = git.commit(git.tree_with(files, replaced), [start], "For a proof")
        failure = first_failure(bench.run(recipe, bench.checkout(commit)))
        if failure is None:
            return "passed"
        # A broken set-up or a timeout says nothing about the tests.
        return "failed" if failure.phase == "verify" and failure.exit_code is not None else "not-run"

    originals = git.entries(start, *tests) if tests else {}
    # Where no test of the base was touched, verify has just run them all.
    old_tests = outcome(tree, {path: originals.get(path) for path in tests}) if originals else "passed"
    has_both = any(tests.values()) and len(tests) < len(changes)
    return Proofs(old_tests, outcome(start, tests) if has_both else "not-run")


def unproved_fix(bench: Bench, recipe: Recipe, start: str, tree: str, account: str) -> Reason | None:
    """Where the builder lists several fixes, one failing test must not vouch for them all."""
    try:
        fixes = typed(final_object(account), _Account).fixes
    except BadAnswerError:
        return None
    if len(fixes) > MOST_FIXES or len({fix.test for fix in fixes}) < len(fixes):
        return Reason("fix-not-proved", f"Make at most {MOST_FIXES} fixes, each with a test of its own.")
    git, tests = bench.git, _tests_in(bench.git, start, tree)
    originals = git.entries(start, *tests) if tests else {}
    trials = (
        (git.tree_with(start, tests), False, "passes without the change"),
        (tree, True, "fails with the change"),
        (git.tree_with(tree, {path: originals.get(path) for path in tests}), False, "is none of the change's tests"),
    )
    for files, must_pass, wrong in trials if fixes else ():
        checkout = bench.checkout(bench.git.commit(files, [start], "For a proof"))
        bench.run(recipe, checkout, verify=False)
        for fix in fixes:
            if (bench.shell("proof", fix.test.replace("\0", ""), recipe, checkout).exit_code == 0) != must_pass:
                return Reason("fix-not-proved", f'The test of "{clipped(fix.title, 200)}" {wrong}.')
    return None
