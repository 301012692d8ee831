import pytest
import requests
from github import RateLimitExceededException

from rig.github import StandIn

ISSUES = "/repos/acme/shop/issues"


@pytest.mark.parametrize("after", [False, True])
def test_a_failure_comes_before_or_after_the_effect(hub, shop, http, after):
    hub.faults.fail("POST", "*/issues", 502, after=after)
    hub.faults.drop("POST", "*/issues", after=after, hang=0.01)
    assert http("POST", ISSUES, {"title": "x"}).status_code == 502
    with pytest.raises(requests.ConnectionError):
        http("POST", ISSUES, {"title": "x"})
    assert http("POST", ISSUES, {"title": "x"}).ok
    assert (len(shop.issues), [request.status for request in hub.requests]) == (3 if after else 1, [502, None, 201])


@pytest.mark.parametrize("secondary", [False, True])
def test_pygithub_recognises_the_rate_limits(hub, client, secondary):
    hub.faults.rate_limit("GET", "*", secondary=secondary)
    with pytest.raises(RateLimitExceededException) as caught:
        client().get_repo("acme/shop")
    assert (
        ("retry-after" in caught.value.headers) == (caught.value.headers["x-ratelimit-remaining"] != "0") == secondary
    )


def test_graphql_reports_its_limit_as_200(hub, http):
    hub.faults.rate_limit("POST", "/graphql")
    answer = http("POST", "/graphql", {"query": "{ viewer { login } }"})
    assert (answer.status_code, answer.json()["errors"][0]["type"]) == (200, "RATE_LIMITED")


def test_the_head_can_move_just_before_a_merge(hub, shop, http):
    pull = shop.open_pull("fix", {"b.txt": "b"})
    hub.faults.before("PUT", "*/merge", lambda: shop.commit({"c.txt": "c"}, branch="fix"))
    assert http("PUT", "/repos/acme/shop/pulls/1/merge", {"sha": pull.head}).status_code == 409


@pytest.mark.parametrize(
    ("method", "path", "body", "complaint"),
    [
        ("PUT", "/repos/acme/shop/pulls/1/merge", {"merge_methd": "squash"}, "unknown key 'merge_methd'"),
        ("PUT", "/repos/acme/shop/pulls/1/merge", {"merge_method": "smash"}, "smash"),
        ("GET", "/repos/acme/shop/pulls?stat=open", None, "unknown query parameter"),
        ("GET", "/repos/acme/shop/pullz", None, "no such endpoint"),
        ("GET", "/repos/acme/shop/commits/main/check-runs", None, "response .*conclusion: 'great'"),
        ("POST", "/graphql", {"query": "{ viewer { logn } }"}, "Cannot query field 'logn'"),
        ("POST", "/graphql", {"query": "{ viewer { bio } }"}, "lacks User.bio"),
    ],
)
def test_a_violation_fails_the_test_on_exit(tmp_path, method, path, body, complaint):
    hub = StandIn(tmp_path).__enter__()
    shop = hub.add_repo("acme/shop")
    shop.add_check(shop.head, conclusion="great")
    requests.request(method, hub.url + path, json=body, headers={"Authorization": f"token {hub.token.value}"})
    with pytest.raises(AssertionError, match=complaint):
        hub.__exit__()
