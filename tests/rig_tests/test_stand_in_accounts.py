from datetime import UTC, datetime

import pytest
from github import Auth, BadCredentialsException, GithubException, GithubIntegration


def test_repos_are_created_and_listed(hub, shop, client):
    github = client()
    github.get_user().create_repo("notes", private=True)
    github.get_organization("acme").create_repo("site", auto_init=True)
    assert [repo.full_name for repo in github.get_user().get_repos()] == ["acme/shop", "acme/site", "octo/notes"]
    assert [repo.name for repo in github.get_organization("acme").get_repos()] == ["shop", "site"]
    assert list(github.get_user("octo").get_repos()) == []
    assert (github.get_user().login, hub.find("octo/notes").head) == ("octo", None)


def test_files_refs_and_branches(shop, api):
    sha = shop.commit({"docs/b.md": "b"}, branch="loop/fix")
    assert api.get_contents("docs/b.md", ref="loop/fix").decoded_content == b"b"
    assert [(each.path, each.type) for each in api.get_contents("", ref=sha)] == [("a.txt", "file"), ("docs", "dir")]
    assert api.get_branch("loop/fix").commit.sha == api.get_git_ref("heads/loop/fix").object.sha == sha
    api.get_git_ref("heads/loop/fix").delete()
    assert list(shop.branches) == ["main"]


def test_a_renamed_repo_redirects_and_an_archived_one_is_read_only(hub, shop, client, http):
    hub.rename(shop, "acme/store")
    assert client().get_repo("acme/shop").full_name == "acme/store"
    assert http("POST", "/repos/acme/shop/issues", {"title": "x"}).status_code == 307
    shop.archived = True
    assert http("POST", "/repos/acme/store/issues", {"title": "x"}).status_code == 403


def test_a_fine_grained_token_reads_runs_but_no_checks(hub, shop, http):
    token = hub.add_token("fine-grained", expires_at=datetime(2099, 1, 2, tzinfo=UTC))
    refused = http("GET", "/repos/acme/shop/commits/main/check-runs", token=token)
    assert (refused.status_code, refused.json()["message"]) == (403, "Resource not accessible by personal access token")
    assert refused.headers["GitHub-Authentication-Token-Expiration"] == "2099-01-02 00:00:00 UTC"
    assert http("GET", "/repos/acme/shop/actions/runs", token=token).ok


def test_a_workflow_token_is_limited_to_its_repo(hub, shop, http):
    token, other = hub.workflow_token(shop), hub.add_repo("acme/other")
    assert http("POST", "/repos/acme/other/issues", {"title": "x"}, token).status_code == 403
    other.private = True
    assert http("GET", "/repos/acme/other", token=token).status_code == 404


def test_an_app_mints_narrow_tokens_that_expire(hub, shop, client, http):
    app = hub.add_app("acme")
    made = http("POST", f"/app-manifests/{app.manifest_code}/conversions", token=None).json()
    auth = Auth.AppAuth(made["id"], made["pem"])
    integration = GithubIntegration(auth=auth, base_url=hub.url, seconds_between_requests=0)
    installation = integration.get_repo_installation("acme", "shop")
    assert (integration.get_app().slug, [each.id for each in integration.get_installations()]) == (
        app.slug,
        [installation.id],
    )
    github = client(auth=auth.get_installation_auth(installation.id, {"contents": "read"}))
    with pytest.raises(GithubException, match="not accessible by integration"):
        github.get_repo("acme/shop").create_issue("x")
    assert http("GET", "/installation/repositories", token=app.tokens[0]).json()["total_count"] == 1
    assert http("GET", "/user", token=app.tokens[0]).status_code == 403
    app.expire_tokens()
    with pytest.raises(BadCredentialsException):
        github.get_repo("acme/shop")
    with pytest.raises(BadCredentialsException):
        GithubIntegration(auth=Auth.AppAuth(1, made["pem"]), base_url=hub.url).get_app().slug  # noqa: B018
