import json
from datetime import UTC, datetime, timedelta

import pytest

from loop_engine.setup.exposure import exposed_secrets
from rig.github import Rules
from rig.shipped import shipped_entry

MARKER = "zebra"


def doctor(fleet, expect):
    report = json.loads(fleet.loops("doctor", "--json", expect=expect).stdout)
    assert report["ok"] == (expect == 0)
    assert all(each["fix"] for each in report["findings"] if each["level"] != "ok")
    return report["findings"]


def wrong(findings):
    """Whether bubblewrap works depends on the machine, and these fleets have one job and no watchdog."""
    unwell = (each for each in findings if each["level"] != "ok" and each["check"] not in ("sandbox", "watchdog"))
    return {(each["repo"], each["check"], each["level"]) for each in unwell}


def add_healthy(fleet, name="acme/shop", **fields):
    repo = fleet.add_hosted(name, **fields)
    repo.open_pull("change", {"new.txt": "new\n"})
    return repo


def host_control(fleet, hub, **job):
    fleet.add_job(**job)
    if not fleet.jobs["polish"]["agent"]:
        del fleet.jobs["polish"]["agent"]
        fleet.save()
    fleet.loops("generate")
    fleet.control.commit({})
    control = hub.add_repo("octo/control", {}, secrets={"LOOPS_GITHUB_TOKEN": "set"})
    fleet.control.git("push", control.clone_url.replace("//", f"//x:{hub.token.value}@"), "main")
    fleet.control.git("remote", "add", "origin", control.clone_url)
    return control


def test_a_fleet_on_disk_needs_no_github(fleet, bwrap):
    fleet.add_repo()
    fleet.add_job()
    assert "No watchdog is enabled" in fleet.loops("doctor").stdout
    fleet.jobs["watchdog"] = shipped_entry("watchdog")
    fleet.save()
    assert "READY (problems: 0, warnings: 1)" in fleet.loops("doctor").stdout
    assert json.loads(fleet.loops("doctor", "--repos", "--json").stdout)["ok"]
    fleet.repos.append({"owner": "acme", "name": "gone", "path": "../gone"})
    fleet.settings["agents"]["polish"] = {"command": ["/no/such/agent"]}
    fleet.save()
    assert {("acme/gone", "permissions", "problem"), (None, "agent", "problem")} < wrong(doctor(fleet, 1))


def test_agents_and_judges_are_named_and_so_is_a_cli_that_the_gateway_cannot_serve(fleet):
    fleet.add_repo()
    fleet.add_job(agent=["cursor", "polish"], steps=["build", "judge"], judge="gemini")
    said = [(each["level"], each["message"], each["fix"]) for each in doctor(fleet, 1)]
    for level, words, fix in (
        ("ok", "agents of polish can start on this machine: polish.", ""),
        ("warning", "Cursor, one of the agents of polish, cannot work through the gateway", "another"),
        ("problem", "judges of polish cannot start on this machine: gemini.", "GEMINI_API_KEY"),
    ):
        assert any(each[0] == level and words in each[1] and fix in (each[2] or "") for each in said), said


def test_any_one_key_will_do_for_a_job_that_names_no_agent(fleet, hub):
    add_healthy(fleet)
    control = host_control(fleet, hub, agent=None)
    assert [each["level"] for each in doctor(fleet, 1) if each["check"] == "secrets"] == ["problem"]
    control.secrets["GEMINI_API_KEY"] = "set"
    assert [each["level"] for each in doctor(fleet, 0) if each["check"] == "secrets"] == ["ok"]


def test_invalid_files_are_the_only_finding(fleet):
    assert json.loads(fleet.loops("doctor", "--repos", "--json", expect=1).stdout)["ok"] is False
    assert wrong(doctor(fleet, 1)) == {(None, "files", "problem")}


def test_a_healthy_set_up_passes_and_nothing_is_written(fleet, hub):
    add_healthy(fleet)
    host_control(fleet, hub)
    hub.requests.clear()
    findings = doctor(fleet, 0)
    assert wrong(findings) == set()
    assert {"state", "workflows", "secrets", "expiry", "ci", "ci-secrets", "rules"} < {f["check"] for f in findings}
    assert all(each.method == "GET" or each.path.endswith("/git-upload-pack") for each in hub.requests)
    assert fleet.control.git("status", "--porcelain") == ""


def test_each_repo_gets_its_own_findings(fleet, hub):
    add_healthy(fleet, "acme/hidden", private=True, roles={"octo": None})
    add_healthy(fleet, "acme/flaky")
    add_healthy(fleet, "acme/readable", roles={"octo": "read"})
    add_healthy(fleet, "acme/idle", ci=None, files={".github/workflows/ci.yml": "on: pull_request\n"})
    waiting = add_healthy(fleet, "acme/waiting", ci=None)
    waiting.add_run(waiting.open_pulls[0].head, {}, outcome="action_required")
    add_healthy(fleet, "acme/reviewed", rules=Rules(approvals=1, checks=("lint",)))
    fleet.add_hosted("acme/new")
    host_control(fleet, hub)
    hub.faults.fail("GET", "/repos/acme/flaky", 500, times=None)
    assert wrong(doctor(fleet, 1)) == {
        *((f"acme/{name}", "permissions", "problem") for name in ("hidden", "flaky", "readable")),
        *((f"acme/{name}", "ci", "problem") for name in ("idle", "waiting")),
        *(("acme/reviewed", "rules", level) for level in ("problem", "warning")),
        ("acme/new", "ci", "warning"),
    }


def test_what_is_wrong_with_the_control_repo(fleet, hub):
    add_healthy(fleet)
    control = host_control(fleet, hub)
    control.workflow_states["loop-polish.yml"], control.rules, control.secrets = "disabled_inactivity", Rules(0), {}
    (fleet.folder / "calendar/loop-engine.ics").unlink()
    fleet.env["LOOPS_GITHUB_TOKEN"] = hub.add_token(expires_at=datetime.now(UTC) + timedelta(3), workflows=None).value
    assert wrong(doctor(fleet, 1)) == {
        *((None, check, "problem") for check in ("generated", "state", "workflows", "secrets")),
        *((None, check, "warning") for check in ("expiry", "permissions")),
    }


def test_a_dead_token_and_an_apps_missing_permission_are_named(fleet, hub):
    add_healthy(fleet)
    fleet.add_job()
    hub.token.expire()
    assert (None, "token", "problem") in wrong(doctor(fleet, 1))
    app = hub.add_app("acme", pull_requests="read")
    fleet.env |= {"LOOPS_APP_ID": str(app.id), "LOOPS_APP_KEY": app.pem}
    assert 'lacks "Pull requests: write"' in fleet.loops("doctor", expect=1).stdout


def test_the_button_shows_nothing_from_a_private_target(fleet, hub):
    workflow = f"on: push\nenv:\n  KEY: ${{{{ secrets.{MARKER} }}}}\n"
    files = {f".github/workflows/{MARKER}.yml": workflow}
    add_healthy(fleet, private=True, files=files, rules=Rules(checks=(MARKER,)), default_branch=MARKER)
    control = host_control(fleet, hub)
    assert f"{MARKER}.yml: {MARKER.upper()}" in fleet.loops("doctor", expect=1).stdout
    summary, token = fleet.root / "summary.md", hub.workflow_token(control, contents="read")
    fleet.env |= {"GITHUB_ACTIONS": "true", "GITHUB_TOKEN": token.value, "GITHUB_STEP_SUMMARY": str(summary)}
    hub.faults.fail("GET", "/repos/acme/shop/branches/*", 403)
    done = fleet.loops("doctor", expect=1)
    everything = done.stdout + done.stderr + summary.read_text()
    assert MARKER not in everything.lower()
    assert "sandbox" not in everything
    for said in ("secrets at hand: 1", "hand-off key", "The state cannot be pushed", "GitHub answered 403"):
        assert said in summary.read_text()


@pytest.mark.parametrize(
    ("on", "starts"),
    [
        ("[pull_request]", True),
        ("schedule", False),
        ("{push: {branches: [main, '*']}}", False),
        ("{push: {branches: ['**']}}", True),
        ("{push: {branches: ['**', '!loop/**']}}", False),
        ("{push: {branches-ignore: [main]}}", True),
        ("{push: {tags: ['v*']}}", False),
        ("{push: {paths: [src/**]}}", True),
        ("{push: {branches: ['[a-z]+/**']}}", True),
    ],
)
def test_only_workflows_that_start_on_our_branches_expose_secrets(on, starts):
    text = f"on: {on}\n# ${{{{ secrets.OLD }}}}\nx: ${{{{ secrets['KEY'] || secrets.GITHUB_TOKEN }}}}"
    assert exposed_secrets(text.encode(), "loop/polish/x") == ["KEY"] * starts
    assert exposed_secrets(f"{text}\nsecrets: inherit".encode(), "loop/polish/x") == ["every secret"] * starts


def test_an_app_that_cannot_create_the_repos_of_an_enabled_job_is_a_problem(fleet, hub):
    def lacks(app, **job):
        fleet.add_job(name="genesis", source="genesis", **job)
        fleet.env |= {"LOOPS_APP_ID": str(app.id), "LOOPS_APP_KEY": app.pem}
        findings = json.loads(fleet.loops("doctor", "--json", expect=None).stdout)["findings"]
        return [each["message"] for each in findings if (each["check"], each["level"]) == ("permissions", "problem")]

    add_healthy(fleet)
    usual, able = hub.add_app("acme", administration=None), hub.add_app("acme", "octo", slug="able")
    assert lacks(usual, **{"with": {"owner": "Acme"}}) == ['For acme, the App lacks "Administration: write".']
    assert lacks(usual, **{"with": {"owner": "acme", "folder": "../new"}}) == []
    assert lacks(able, **{"with": {"owner": "acme"}}) == []
    assert lacks(able, **{"with": {"owner": "octo"}}) == ["The App cannot create repos under octo."]


def test_jobs_with_the_same_agent_share_one_finding(fleet):
    fleet.add_repo()
    for name in ("one", "two"):
        fleet.add_job(name=name, agent="gemini")
    said = [each["message"] for each in doctor(fleet, 1) if each["check"] == "agent"]
    assert said == ["These agents of one, two cannot start on this machine: gemini."]
