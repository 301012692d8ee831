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
_USES = re.compile(
    rb"""(?m)^([ \t]*(?:-[ \t]+)?uses:[ \t]*["']?[\w./-]+@)[\w./+-]+(["']?)(?:[ \t]+\#[ -~]*)?[ \t]*(?=\r?$)"""
)


def only_bumps_actions(before: bytes, after: bytes) -> bool:
    """Whether a workflow's edit changes nothing but the versions, and their comments, on its `uses:` lines."""
    return _without_versions(before) == _without_versions(after)


def _without_versions(workflow: bytes) -> list[bytes]:
    return _USES.split(workflow)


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
                "ci-changed", text, path, first_difference(_USES.sub(rb"\1", before), _USES.sub(rb"\1", after))
            )


def first_difference(before: bytes, after: bytes) -> int:
    pairs = enumerate(zip_longest(before.splitlines(), after.splitlines()), start=1)
    return next((line for line, (was, now) in pairs if was != now), 1)
