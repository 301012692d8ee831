"""Proof by running: the base's tests against the new code, and the change's tests against the old code."""

from collections.abc import Mapping

from loop_engine.checks.bench import Bench
from loop_engine.checks.recipe import Recipe
from loop_engine.gate.weakening.paths import Role, role_of
from loop_engine.git import Entry
from loop_engine.model.result import Proof, Proofs, first_failure


def prove(bench: Bench, recipe: Recipe, start: str, tree: str) -> Proofs:
    """For a change that has passed its checks. Tests are told from code by their paths, in any language."""
    git = bench.git
    changes = git.changed(start, tree)
    tests = {path: entry for path, entry in changes.items() if role_of(path) in (Role.TEST, Role.TEST_DATA)}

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
