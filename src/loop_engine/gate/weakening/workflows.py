"""CI definitions and CODEOWNERS decide who checks a change, so any edit to them is a person's to approve."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from loop_engine.model.diff import Diff
from loop_engine.model.reason import Reason

from .paths import file_name

_CI = re.compile(
    r"""\.(github|gitea|forgejo)/(workflows/[^/]+|actions/.+/action)\.ya?ml | \.(circleci|buildkite|woodpecker)/.+
    | (\.gitlab-ci|\.travis|azure-pipelines|bitbucket-pipelines|\.?appveyor|\.drone|\.cirrus)\.ya?ml | Jenkinsfile""",
    re.VERBOSE,
)
# A version is a tag, a commit or a branch. It may not be a pull request's ref, or climb out of the repo.
_USES = re.compile(
    rb"""(\ *(?:-\ +)?uses:\ +["']?[\w./-]+@)
    (?!refs/|pull/) \w (?:[\w+/-]|\.(?!\.))*
    (["']?) (?:\ +\#[\ -~]*)? \ *(\r?)""",
    re.VERBOSE,
)
_OPENS_TEXT = re.compile(rb"([ -]*)[^#]*: +[|>][-+\d]*\s*(#.*)?")


def only_bumps_actions(before: bytes, after: bytes) -> bool:
    """Whether a workflow's edit changes nothing but the versions, and their comments, on its `uses:` lines."""
    return _without_versions(before) == _without_versions(after)


def _without_versions(workflow: bytes) -> bytes:
    lines = []
    text_depth = None  # inside a `run: |` block, a line that looks like `uses:` is part of a script
    for line in workflow.split(b"\n"):
        if text_depth is None or (line.strip() and len(line) - len(line.lstrip()) <= text_depth):
            opening = _OPENS_TEXT.fullmatch(line)
            text_depth = len(opening[1]) if opening else None
        uses = _USES.fullmatch(line) if text_depth is None else None
        lines.append(uses.expand(rb"\1version\2\3") if uses else line)
    return b"\n".join(lines)


def ci_changes(diff: Diff) -> Iterator[Reason]:
    for change in diff.changes:
        path = change.path
        before, after = diff.before.get(path, b""), diff.after.get(path, b"")
        if file_name(path) == "CODEOWNERS":
            yield Reason("codeowners-changed", "CODEOWNERS changed.", path, first_difference(before, after))
        elif not _CI.fullmatch(path) or change.old_mode is None:
            continue
        elif change.new_mode is None:
            yield Reason("ci-changed", "A CI workflow was deleted.", path, 1)
        elif change.old_mode != change.new_mode or not only_bumps_actions(before, after):
            text = "A CI workflow changed in more than the versions of its actions."
            yield Reason(
                "ci-changed", text, path, first_difference(_without_versions(before), _without_versions(after))
            )


def first_difference(before: bytes, after: bytes) -> int:
    pairs = enumerate(zip_longest(before.splitlines(), after.splitlines()), start=1)
    return next((line for line, (was, now) in pairs if was != now), 1)
