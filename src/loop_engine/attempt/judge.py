"""The judge step: a fresh, read-only agent sees the goal, the diff and the checks, but not the builder's account."""

import posixpath
import re
from collections.abc import Iterator

from loop_engine.attempt.crew import Crew, StopError
from loop_engine.attempt.prompt import prompt_for
from loop_engine.attempt.review import Review
from loop_engine.attempt.site import Site
from loop_engine.attempt.verdict import Judged, read_verdict
from loop_engine.model.markdown import fenced
from loop_engine.model.reason import Reason
from loop_engine.model.result import Frame, Judgement

LONGEST_DIFF = 200_000  # characters
_WHOLE_FILES = "--unified=1000000"
_PROGRAM = re.compile(
    r"""(?:^|[;&|(`]|\b(?:exec|source|then|do|run))\s*(?:(?:\S*/)?(?:\w*sh|python[\d.]*|node|ruby|perl|awk|make|\.)\s+(?:-\S+\s+)*)?"""
    r"""["']?([\w./-]+)""",
    re.MULTILINE,
)

# No example: an agent that echoes its prompt must not end in a verdict.
_FORM = """End with one JSON object, and write nothing after it. Its keys:

- "verdict": "pass" or "fail".
- "reasons": a list of short sentences.
- With "fail", for the next try: "hint" (what to do differently), "scope" (a narrower goal, if that would help) and
  "also_check" (a list of things to check)."""
_RULINGS = """
- "checks": for each numbered check, an object with "check" (its number), "verdict" and "evidence" (what you saw)."""
_SCORES = """
- "score_before" and "score_after": how well the text meets the rubric without and with the change, from 0 to 10."""
_SOURCES = """
- "unsourced": a list of the factual claims that the change makes without a source. It is empty if there are none."""


def judge(site: Site, crew: Crew, frame: Frame | None, review: Review) -> Judged:
    if (earlier := site.assignment.rejected.get(review.digest)) is not None:
        crew.conclude(judgement=(standing := Judgement(False, earlier)))
        return Judged(standing, "")
    rubric = site.assignment.rubric
    # With --text, a NUL byte cannot hide a file's content.
    options = ("-p", "--text", "--find-renames", "--no-ext-diff", "--no-textconv", *[_WHOLE_FILES] * bool(rubric))
    diff = site.git.run("diff-tree", *options, site.start.tree, review.tree).decode(errors="replace")
    if len(diff) > LONGEST_DIFF:
        text = f"The diff has {len(diff)} characters, and a judge is shown at most {LONGEST_DIFF}."
        raise StopError("failed", Reason("diff-too-large", text))
    if edited := _judges_own_files(site, review.tree):
        raise StopError("failed", Reason("judge-edited", f"The change edits {edited[0]}, which its judge would run."))
    sections = {
        "The rubric": "\n".join(f"- {line}" for line in rubric.criteria) if rubric else "",
        "What the engine ran": "\n".join(_results(frame, review)) or "Nothing.",
        "The diff": fenced(diff),
        "Your answer": _FORM
        + _RULINGS * bool(frame)
        + _SCORES * bool(rubric)
        + _SOURCES * bool(rubric and rubric.needs_sources),
    }
    prompt = prompt_for(site, "judge", frame, sections)
    judged = crew.consult(
        "judge",
        site.assignment.judges,
        prompt,
        site.commit_of(review.tree),
        lambda said: read_verdict(said.text, diff, frame, rubric, crashed=said.failure),
    )
    crew.conclude(patch=review.digest, judgement=judged.judgement)
    return judged


def _judges_own_files(site: Site, tree: str) -> list[str]:
    words = {posixpath.normpath(word) for agent in site.assignment.judges for word in _programs(agent.command)}
    return [path for path in site.git.changed(site.start.tree, tree) if {path, f"/sandbox/repo/{path}"} & words]


def _programs(command: tuple[str, ...]) -> list[str]:
    """The words that could name something to run: what starts a command, or follows an interpreter."""
    return _PROGRAM.findall("\n".join((" ".join(command), *command[2:])))


def _results(frame: Frame | None, review: Review) -> Iterator[str]:
    before = {check.command: check.passed_before for check in frame.checks} if frame else {}
    for command in dict.fromkeys(run.command for run in review.checks if run.phase == "verify"):
        earlier = {True: ", as it did before", False: ", and failed before", None: ""}[before.get(command)]
        yield f"- `{command}` passes with the change{earlier}."
    if review.checks:
        yield f"- The base's tests against the new code: {review.proofs.old_tests_on_new_code}."
        yield f"- The change's tests against the old code: {review.proofs.new_tests_on_old_code}."
