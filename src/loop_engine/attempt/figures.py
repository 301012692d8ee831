"""Runs the owner's `figures` command before and after a change."""

import difflib

from loop_engine.attempt.answers import clipped
from loop_engine.attempt.crew import StopError
from loop_engine.attempt.site import Site
from loop_engine.checks.bench import tail
from loop_engine.model.reason import Reason
from loop_engine.model.result import Figures, first_failure
from loop_engine.sandbox.process import KEPT_OUTPUT_BYTES


class NoFiguresError(Exception):
    pass


def figures_before(site: Site, command: str) -> list[str]:
    try:
        return _output(site, command, site.commit)
    except NoFiguresError as error:
        text = f'Before any change, {error} Mend that, or correct the job\'s "figures".'
        raise StopError("blocked", Reason("figures-failed", text)) from None


def compare(site: Site, command: str, before: list[str], tree: str) -> Figures:
    try:
        after = _output(site, command, site.commit_of(tree))
    except NoFiguresError as error:
        return Figures(False, f"With the change, {error}")
    lines = difflib.unified_diff(before, after, "before", "after", n=1, lineterm="")
    return Figures(before == after, clipped("\n".join(lines), 6000))


def _output(site: Site, command: str, commit: str) -> list[str]:
    checkout = site.bench.checkout(commit)
    if failure := first_failure(site.bench.run(site.recipe, checkout, verify=False)):
        raise NoFiguresError(f"{failure.describe()}.")
    done = site.bench.shell("figures", command, site.recipe, checkout)
    if done.exit_code != 0:
        raise NoFiguresError(f"`{command}` failed. {tail(done.stderr, 1000)}")
    if not done.stdout.strip() or len(done.stdout.encode()) >= KEPT_OUTPUT_BYTES:
        raise NoFiguresError(f"`{command}` must print its figures, in under {KEPT_OUTPUT_BYTES // 2**20} MB.")
    return done.stdout.splitlines()
