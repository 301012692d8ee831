"""What real git says when a fetch or a push fails, and what the engine makes of it."""

import pytest

from loop_engine.git import BRANCHES, Git, complaint
from loop_engine.git.trouble import trouble_in

STATUSES = {401: "sign-in", 403: "refusal", 404: "refusal", 413: "refusal", 408: "outage", 429: "outage", 502: "outage"}


@pytest.fixture
def trouble(fleet, hub, tmp_path):
    """Of a fetch into an empty repo, or of the push of a new commit. git quotes the repo's name, which is no sign."""
    shop, git = fleet.add_hosted("acme/Authentication-denied"), Git.scratch(tmp_path / "mirror")
    url = shop.clone_url.replace("//", f"//x:{hub.token.value}@")
    commit = git.commit(git.tree_of(None), [], "Unrelated")

    def attempt(verb, branch="new"):
        done = git.call(verb, "--quiet", url, BRANCHES if verb == "fetch" else f"{commit}:refs/heads/{branch}")
        return trouble_in(complaint(done)) if done.returncode else None

    return attempt


@pytest.mark.parametrize(
    ("verb", "path"), [("fetch", "*/info/refs"), ("fetch", "*/git-upload-pack"), ("push", "*/git-receive-pack")]
)
def test_each_answer_is_told_apart_at_each_stage(hub, trouble, verb, path):
    found = {}
    for status in STATUSES:
        hub.faults.fail("*", path, status, times=None)
        found[status] = trouble(verb)
        hub.faults.clear()
    hub.faults.drop("*", path, times=None)
    assert (found, trouble(verb)) == (STATUSES, "outage")
    hub.faults.clear()
    assert trouble(verb) is None


def test_a_push_that_is_no_fast_forward_is_refused(trouble):
    assert trouble("push", "main") == "refusal"


def test_a_folder_that_is_no_repo_is_no_outage(tmp_path):
    assert trouble_in(complaint(Git.scratch(tmp_path / "mirror").call("fetch", str(tmp_path)))) == "unknown"
