import pytest
from github import GithubException

from rig.github import Rules


def refusal(call, *args, **options):
    with pytest.raises(GithubException) as caught:
        call(*args, **options)
    return caught.value.status


def test_a_pull_is_opened_once_and_can_be_read_back(shop, api):
    shop.commit({"a.txt": None, "b.txt": "one\n", "c.txt": "x\n", "d.bin": b"\0"}, branch="fix")
    pull = api.create_pull("main", "fix", title="Fix", body="Why")
    assert refusal(api.create_pull, "main", "fix", title="Again") == 422
    assert (pull.mergeable, pull.mergeable_state, pull.changed_files) == (True, "clean", 3)
    assert [(f.filename, f.status, f.patch) for f in pull.get_files()] == [
        ("b.txt", "renamed", None),
        ("c.txt", "added", "@@ -0,0 +1 @@\n+x"),
        ("d.bin", "added", None),
    ]
    pull.edit(state="closed")
    assert list(api.get_pulls()) == []


def test_forks_bots_and_an_unknown_mergeable(shop, api, http):
    shop.open_pull("fix", {"b.txt": "b"}, author="dependabot[bot]", verified=True).computing = True
    shop.open_pull("fix", {"c.txt": "c"}, author="stranger", fork=True)
    (ours,) = api.get_pulls(head="acme:fix")
    (commit,) = ours.get_commits()
    assert (ours.user.type, commit.author.login, commit.commit.verification.verified) == (
        "Bot",
        "dependabot[bot]",
        True,
    )
    assert ours.mergeable is None
    assert api.get_pull(2).head.repo.full_name == "stranger/shop"
    assert "mergeable" not in http("GET", "/repos/acme/shop/pulls").json()[0]


@pytest.mark.parametrize(("method", "commits"), [("squash", 3), ("rebase", 4), ("merge", 5)])
def test_a_merge_is_made_in_git(shop, api, method, commits):
    pull = shop.open_pull("fix", {"b.txt": "b"})
    stale = pull.head
    shop.commit({"c.txt": "c"}, branch="fix")
    shop.commit({"a.txt": "two\n"})
    assert refusal(api.get_pull(1).merge, sha=stale, merge_method=method) == 409
    assert api.get_pull(1).merge(sha=pull.head, merge_method=method).sha == shop.head
    assert (shop.files(), shop.read("a.txt"), len(shop.log())) == (["a.txt", "b.txt", "c.txt"], "two\n", commits)
    assert api.get_pull(1).is_merged()


def test_a_conflict_or_a_forbidden_method_is_405(shop, api):
    shop.merge_methods = ("squash",)
    shop.open_pull("fix", {"a.txt": "ours\n"})
    assert refusal(api.get_pull(1).merge, merge_method="merge") == 405
    shop.commit({"a.txt": "theirs\n"})
    assert refusal(api.get_pull(1).merge, merge_method="squash") == 405
    assert api.get_pull(1).mergeable_state == "dirty"


def test_rules_hold_a_merge_until_each_is_met(shop, api):
    shop.rules = Rules(approvals=1, checks=("test",), strict=True, signatures=True)
    shop.ci = "true"
    pull = shop.open_pull("fix", {"b.txt": "b"}, verified=True)
    shop.commit({"c.txt": "c"})
    remote = api.get_pull(1)
    assert remote.mergeable_state == "behind"
    assert remote.update_branch(pull.head)
    assert not remote.update_branch()
    remote.create_review_request(["ada"])
    assert [user.login for user in remote.get_review_requests()[0]] == ["ada"]
    assert refusal(remote.merge) == 405
    shop.review(pull, "ada")
    assert [review.state for review in remote.get_reviews()] == ["APPROVED"]
    assert remote.merge().merged


def test_rules_are_listed(shop, http):
    shop.rules = Rules(approvals=2, checks=("test",), merge_queue=True, signatures=True)
    rules = {
        rule["type"]: rule.get("parameters") for rule in http("GET", "/repos/acme/shop/rules/branches/main").json()
    }
    assert list(rules) == ["pull_request", "required_status_checks", "merge_queue", "required_signatures"]
    assert rules["pull_request"]["required_approving_review_count"] == 2


def test_a_merge_queue_is_entered_only_by_merge_async(shop, api, http):
    shop.rules = Rules(merge_queue=True)
    pull, path = shop.open_pull("fix", {"b.txt": "b"}), "/repos/acme/shop/pulls/1/merge-async"

    def outcome(sha):
        return http("GET", f"{path}/{http('PUT', path, {'sha': sha}).json()['details']['uuid']}").json()["status"]

    assert refusal(api.get_pull(1).merge) == 405
    assert [outcome(shop.head), outcome(pull.head), pull.merged] == ["failed", "enqueued", False]
    shop.run_merge_queue()
    assert http("PUT", path).json()["details"]["sha"] == shop.head
    shop.open_pull("draft", {"c.txt": "c"}, draft=True)
    assert http("PUT", "/repos/acme/shop/pulls/2/merge-async").status_code == 400


def test_labels_comments_and_issues(shop, api):
    pull = shop.open_pull("fix", {"b.txt": "b"})
    remote = api.get_pull(1)
    remote.add_to_labels("hold", "needs you")
    remote.remove_from_labels("needs you")
    remote.create_issue_comment("first").edit("second")
    assert (pull.labels, [comment.body for comment in remote.get_issue_comments()]) == (["hold"], ["second"])
    issue = api.create_issue("Look", "at this", labels=["loop"])
    assert [each.number for each in api.get_issues()] == [2, 1]
    issue.edit(state="closed", state_reason="completed")
    assert [each.title for each in api.get_issues(state="closed", labels=["loop"])] == ["Look"]
