"""Jobs against the stand-in for GitHub, and how the forge takes its faults."""

import json

import pytest

from loop_engine.forge.github.api import Api, GitHubError, RateLimitError
from loop_engine.forge.github.host import Host
from loop_engine.forge.github.logins import TokenLogin, login_from
from loop_engine.forge.github.survey import Survey
from loop_engine.model.config import Repo
from rig.fleet import BACKLOG, GOOD_EDIT, codes, outcomes

pytestmark = pytest.mark.usefixtures("hub")


def api_of(fleet, **options):
    host = Host.of(fleet.env)
    return Api(host, login_from(host, fleet.env), **options)


def sent(hub, method, ending):
    return [request for request in hub.requests if request.method == method and request.path.endswith(ending)]


def use_app(fleet, *owners, **permissions):
    app = fleet.hub.add_app(*owners, **permissions)
    fleet.env |= {"LOOPS_APP_ID": str(app.id), "LOOPS_APP_KEY": app.pem, "LOOPS_GITHUB_TOKEN": ""}
    return app


def test_an_item_becomes_a_merged_pr_that_says_what_why_and_how_it_was_checked(fleet, hub):
    shop = fleet.add_hosted(files={BACKLOG: "- [ ] Tell @everyone\n"}, merge_methods=("squash",))
    fleet.settings["pull_requests"] = {
        "title": "chore({repo}): {title}",
        "branch": "bot/{date}-{id}",
        "co_author": "Ada <ada@example.com>",
    }
    fleet.settings["merge_policy"] = {"merge_method": "rebase"}
    fleet.add_job(f"{GOOD_EDIT}; echo '``` Fixes #1, cc @octo'")
    record = fleet.run(now="2026-06-01")
    [pull] = shop.pulls.values()
    assert (pull.merged, shop.read("value.txt"), list(shop.branches)) == (True, "new\n", ["main"])
    assert (pull.title, pull.branch[:13]) == ("chore(shop): Tell \uff20everyone", "bot/20260601-")
    evidence, _, account = pull.body.partition("### The agent's own account")
    assert all(part in evidence for part in ("### What", "### Why", "`sh check.sh`, exit 0"))
    assert "````text\n``` Fixes #1, cc @octo\n````" in account
    [merge] = sent(hub, "PUT", "/merge")
    assert (merge.body["sha"], merge.body["commit_message"]) == (pull.head, "Co-authored-by: Ada <ada@example.com>")
    assert record["pr_urls"] == [f"{hub.url}/acme/shop/pull/1"]


def test_1000_repos_with_3_open_prs_each_take_at_most_60_requests(fleet, hub):
    hub.add_fleet("acme", 1000)
    repos = [Repo("acme", f"repo-{number:04}") for number in range(1000)]
    repos.insert(7, Repo("acme", "gone"))
    survey, pulls, unreadable = Survey(api_of(fleet), repos), 0, []
    for repo in repos:
        try:
            pulls += len(survey.of(repo).pulls)
        except GitHubError:
            unreadable.append(repo.name)
    assert (pulls, unreadable) == (3000, ["gone"])
    assert len(hub.requests) <= 60


def test_every_list_is_paged(fleet, hub):
    hub.add_fleet("acme", 1, pulls=130)
    assert len(Survey(api_of(fleet), []).of(Repo("acme", "repo-0000")).pulls) == 130
    assert len(list(api_of(fleet).pages("/repos/acme/repo-0000/pulls"))) == 130


@pytest.mark.parametrize("fault", ["502 before", "502 after", "no answer"])
def test_no_write_is_doubled_by_an_unclear_answer(fleet, hub, fault):
    held, merged = fleet.add_hosted("acme/held", keys={"hold_paths": ["*.txt"]}), fleet.add_hosted("acme/merged")
    for method, path in ("POST", "*/pulls"), ("POST", "*/comments"), ("POST", "*/labels"), ("PUT", "*/merge"):
        if fault == "no answer":
            hub.faults.drop(method, path, after=True)
        else:
            hub.faults.fail(method, path, 502, after=fault == "502 after")
    hub.faults.fail("POST", "*/git-receive-pack", 502, after=fault != "502 before")
    hub.faults.fail("POST", "/graphql", 503)
    fleet.add_job()
    record = fleet.run()
    assert (outcomes(record), record["errors"]) == ([("held", "held"), ("merged", "merged")], [])
    [pull] = held.pulls.values()
    assert (len(pull.comments), pull.labels, len(merged.pulls), len(merged.log())) == (1, ["hold"], 1, 2)
    again = fault == "502 before"
    assert (len(sent(hub, "POST", "/pulls")), len(sent(hub, "PUT", "/merge"))) == (2 + again, 1 + again)


@pytest.mark.parametrize(
    ("path", "limit"),
    [("/user", {}), ("/user", {"status": 429}), ("/user", {"secondary": True}), ("/graphql", {})],
)
def test_a_rate_limit_is_waited_out_within_the_runs_time(fleet, hub, path, limit):
    def login(api):
        return api.get(path) if path == "/user" else api.graphql("{ viewer { login } }", {}, "")["data"]["viewer"]

    hub.faults.rate_limit("*", path, seconds=1, **limit)
    assert login(api_of(fleet))["login"] == "octo"
    hub.faults.rate_limit("*", path, seconds=900, **limit)
    with pytest.raises(RateLimitError):
        login(api_of(fleet, patience=60))


def test_a_rate_limit_is_not_taken_for_a_rule_against_deleting_the_branch(fleet, hub):
    shop = fleet.add_hosted()
    fleet.add_job()
    hub.faults.rate_limit("DELETE", "*/git/refs/*", seconds=3600)
    fleet.run(expect=None)
    fleet.run()
    assert (list(shop.branches), sum(record["prs_merged"] for record in fleet.records)) == (["main"], 1)


def test_a_missing_permission_is_named_and_not_retried(fleet, hub):
    shop = fleet.add_hosted()
    fleet.env["LOOPS_GITHUB_TOKEN"] = hub.add_token("fine-grained", pull_requests="read").value
    fleet.add_job()
    record = fleet.run(expect=1)
    assert '"Pull requests: write"' in record["needs_you"][0]["text"]
    assert len(sent(hub, "POST", "/pulls")) == 1
    fleet.env["LOOPS_GITHUB_TOKEN"] = hub.token.value
    record = fleet.run()
    assert (record["prs_merged"], record["usage"]["agent_calls"], len(shop.pulls), fleet.needs) == (1, 0, 1, [])


def test_a_token_that_can_only_read_has_one_item_until_it_can_write(fleet, hub):
    shop = fleet.add_hosted(roles={"octo": "read"})
    fleet.add_job()
    fleet.add_job(name="reader", writes_prs=False, merges=False)
    assert fleet.run(expect=1)["usage"]["agent_calls"] == 0
    fleet.run(job="reader")  # that it can be read is no news
    assert [need["code"] for need in fleet.needs] == ["repo-read-only"]
    hub.faults.fail("POST", "/graphql", 503, times=None)
    said = fleet.loops("run", "polish", expect=1).stderr
    hub.faults.clear()
    said += fleet.loops("run", "polish", expect=1).stderr
    assert "NEEDS YOU" not in said
    shop.roles.clear()
    assert (outcomes(fleet.run()), fleet.needs) == ([("shop", "merged")], [])


def test_a_repos_name_does_not_choose_the_permission_that_is_asked_for(fleet, hub):
    fleet.add_hosted("acme/workflow-tools")
    fleet.add_job()
    fleet.env["LOOPS_GITHUB_TOKEN"] = hub.add_token("fine-grained", contents="read").value
    assert '"Contents: write"' in fleet.run(expect=1)["errors"][0]


def test_an_app_mints_a_token_for_each_owner_and_renews_it(fleet, hub):
    fleet.add_hosted("acme/shop", private=True)
    fleet.add_hosted("other/site")
    fleet.add_hosted("stranger/lib")
    app = use_app(fleet, "acme", "other")
    hub.faults.before("PUT", "*/merge", app.expire_tokens)
    fleet.add_job(limits={"tasks": 3})
    record = fleet.run()
    assert outcomes(record) == [("shop", "merged"), ("site", "merged")]
    assert "not installed for stranger" in record["errors"][0]
    assert len(sent(hub, "POST", "/access_tokens")) == 4


def test_a_bad_credential_says_what_to_do(fleet):
    with pytest.raises(GitHubError, match="Replace the secret"):
        Api(Host.of(fleet.env), TokenLogin("wrong")).get("/user")
    fleet.env |= {"LOOPS_APP_ID": "1", "LOOPS_APP_KEY": "not a key"}
    with pytest.raises(GitHubError, match=r"\.pem"):
        api_of(fleet).get("/repos/acme/shop")


def test_a_fine_grained_token_falls_back_and_says_what_is_unseen(fleet, hub):
    fleet.add_hosted("acme/green", private=True)
    scanned = fleet.add_hosted("acme/scanned", private=True)

    def another_app_fails():
        scanned.add_check(scanned.pulls[1].head, "scan", "failure", app="scanner")

    hub.faults.before("POST", "*/scanned/pulls", lambda: hub.faults.before("POST", "/graphql", another_app_fails))
    fleet.env["LOOPS_GITHUB_TOKEN"] = hub.add_token("fine-grained").value
    fleet.add_job()
    record = fleet.run()
    assert (outcomes(record), codes(record)) == ([("green", "merged"), ("scanned", "waiting")], ["checks-unseen"])
    assert "cannot read check runs" in record["summary"]


@pytest.mark.parametrize(("edit", "outcome"), [(GOOD_EDIT, "merged"), ("echo bad > value.txt", "held")])
def test_a_repo_can_leave_checking_to_its_ci(fleet, edit, outcome):
    fleet.add_hosted(keys={"verify": "ci"})
    fleet.add_job(edit)
    [task] = fleet.run()["tasks"]
    assert (task["outcome"], task["evidence"]["baseline"], task["evidence"]["verified"]) == (outcome, [], False)


@pytest.mark.parametrize(("keys", "outcome"), [({}, "waiting"), ({"checks": {"trust_verify": True}}, "merged")])
def test_works_evidence_stands_in_for_ci_only_where_the_owner_says_so(fleet, keys, outcome):
    fleet.add_hosted(keys=keys, ci=None)
    fleet.settings["review"] = {"wait_for_ci": False}
    fleet.add_job()
    assert outcomes(fleet.run()) == [("shop", outcome)]


def test_publish_waits_for_ci(fleet, hub):
    shop = fleet.add_hosted(ci_paused=True)
    hub.faults.before("GET", "*/check-runs", lambda: hub.faults.before("POST", "/graphql", shop.finish_ci))
    fleet.add_job()
    done = fleet.loops("run", "polish", "--json")
    assert ("waiting for CI" in done.stderr, outcomes(json.loads(done.stdout))) == (True, [("shop", "merged")])


def test_odd_repos_cost_only_themselves(fleet, hub):
    fleet.add_hosted("acme/archived", archived=True)
    fleet.add_hosted("acme/readable").roles["octo"] = "read"
    hub.add_repo("acme/empty", {})
    fleet.repos += [{"owner": "acme", "name": "empty"}, {"owner": "acme", "name": "deleted"}]
    hub.rename(fleet.add_hosted("acme/old-name"), "acme/new-name")
    fleet.add_job()
    record = fleet.run()
    assert (outcomes(record), len(record["errors"])) == ([("old-name", "merged")], 3)
    assert "archived" in record["summary"]


def test_a_private_target_needs_no_key_on_a_laptop_and_its_text_stays_out_of_a_public_control_repo(fleet, hub):
    for name, keys in {"secret": {}, "opted-in": {"public_records": True}}.items():
        files = {BACKLOG: f"- [ ] MARKER-{name}\n"}
        fleet.add_hosted(f"acme/{name}", files, keys | {"hold_paths": ["*.txt"]}, private=True)
    fleet.add_job("grep -o 'MARKER-[a-z-]*' | xargs -I{} touch {}.txt")
    control = hub.add_repo("acme/control", {})
    fleet.control.git("remote", "add", "origin", control.clone_url)
    assert outcomes(fleet.run()) == [("secret", "held"), ("opted-in", "held")]
    history = fleet.control.git("log", "-p", control.head).lower()
    assert ("marker-secret" in history, "marker-opted-in" in history) == (False, True)
