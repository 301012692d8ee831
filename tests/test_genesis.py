"""The genesis job, as it is shipped."""

import itertools
import json
import shutil
import signal
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from loop_engine.model.config import Repo as Entry
from loop_engine.model.diff import Diff
from loop_engine.model.task import Task
from loop_engine.sources.genesis import naming, requirements
from rig.fleet import BACKLOG, Fleet, Repo, codes, git, write_files
from rig.shipped import shipped_entry
from rig.tools import ROOT, require

SLOT = "2026-02-04T08:00Z"  # just after the shipped entry's second
CI = ".github/workflows/ci.yml"
PROJECT = {
    "README.md": "# stock-report\n\nSums the shop's MARKER stock.\n",
    "stock.py": "def total(counts):\n    return sum(counts)\n",
    "test_stock.py": (
        "import unittest\nfrom stock import total\n\n\nclass Total(unittest.TestCase):\n"
        "    def test_sum(self):\n        self.assertEqual(total([1, 2]), 3)\n"
    ),
    BACKLOG: "".join(f"- [ ] MARKER step {number}\n" for number in range(5)),
}
BUILD = "mkdir -p docs\n" + "".join(f"cat > {path} <<'END'\n{text}END\n" for path, text in PROJECT.items())
BUILD += "echo It joins the shop and the MARKER ledger.\n"


def add_genesis(fleet, script=BUILD, **details):
    shipped = shipped_entry("genesis")
    write_files(fleet.folder, {shipped["prompt"]: (ROOT / shipped["prompt"]).read_text()})
    fleet.settings["agents"]["builder"] = {"command": ["sh", "-c", script]}
    details = {"owner": "acme"} | ({} if hasattr(fleet, "hub") else {"folder": "../new"}) | details
    options = {key: value for key, value in details.items() if value}
    fleet.jobs["genesis"] = shipped | {"agent": "builder", "enabled": True, "with": options}
    fleet.save()


def run(fleet, *args, **keys):
    return fleet.run(*args, job="genesis", **keys)


def made(fleet):
    return sorted(path.name for path in fleet.root.glob("new/*"))


def registry(fleet):
    return json.loads(fleet.control.read("registry.json"))


def intent(fleet):
    return fleet.state["loops"]["genesis"].get("intent")


def test_the_shipped_job_builds_mends_creates_registers_and_then_holds_back(fleet):
    fleet.add_repo(files={"README.md": "Sells SHOES" + " and so on" * 500 + "FAR-END"}, notes="Our TILL", own_key=1)
    fleet.add_repo("vault", files={"README.md": "HIDDEN"}, hide_paths=["*.md"])
    fleet.registry = {"rotation": {"order": ["vault", "shop"], "why": "kept"}, "a_key": "kept"}
    theirs = Repo.create(fleet.root / "new/stock-report.git", {})
    # It passes only by acting on each complaint in turn.
    script = f"""prompt=$(cat); {BUILD}
        case "$prompt" in
        *HIDDEN*|*FAR-END*) exit 1;;
        *"last attempt failed"*"Remove .github/"*) rm -r .github; echo Mine > LICENSE;;
        *"last attempt failed"*"too like"*) mkdir .github; touch .github/mine.yml;;
        *"Job: genesis"*TILL*SHOES*) sed -i '1s/.*/# shops-2/' README.md;;
        *) exit 1;;
        esac"""
    add_genesis(fleet, script, licence_holder="Acme {Ltd}")
    before, head = registry(fleet), fleet.control.head
    dry = run(fleet, "--dry-run")
    assert (len(dry["tasks"]), dry["remarks"], fleet.control.head) == (
        1,
        ["guard: no repo was made in the last 21 days"],
        head,
    )

    fleet.loops("--now", SLOT, "tick")
    [record], new = fleet.records, Repo(fleet.root / "new/stock-report-2.git")
    assert (record["status"], record["usage"]["agent_calls"]) == ("success", 3)
    assert (record["repos_touched"], theirs.git("for-each-ref")) == (["stock-report-2"], "")
    assert set(new.files()) == {*PROJECT, CI, "LICENSE", ".gitignore", "AGENTS.md"}
    assert (len(new.subjects()), "Copyright (c) 2026 Acme {Ltd}" in new.read("LICENSE")) == (1, True)
    assert all(word in new.read(CI) for word in ("pull_request", "push", "python3 -m unittest discover"))
    after = registry(fleet)
    entry = after["repos"].pop()
    assert (after["rotation"]["order"].pop(), json.dumps(after)) == ("stock-report-2", json.dumps(before))
    assert (entry["created_by"], entry["path"]) == ("genesis-loop", "../new/stock-report-2.git")
    report = fleet.control.read("reports/genesis-2026-02-04.md")
    assert report.splitlines()[2] == "## Access that you must give"
    assert ("It joins the shop" in report, intent(fleet), fleet.needs) == (True, None, [])

    held = run(fleet, now="2026-02-24T23:00Z")
    assert (held["status"], held["tasks"], "before 2026-02-25" in held["summary"]) == ("skipped", [], True)
    assert len(run(fleet, "--dry-run", now="2026-02-25T07:00Z")["tasks"]) == 1
    # An ordinary job can take it from here.
    fleet.repos, fleet.registry = registry(fleet)["repos"], {}
    fleet.add_job("echo '# more' >> stock.py", repos=["stock-report-2"])
    assert fleet.run()["prs_merged"] == 1


def test_the_guard_knows_of_repos_that_version_2_made(fleet):
    fleet.add_repo("by-hand", created_by="manual")
    fleet.add_repo("older", created_by="genesis-loop")
    add_genesis(fleet)
    assert "guard: acme/older was made" in run(fleet, "--dry-run")["remarks"][0]
    fleet.repos.pop()
    started = f"{datetime.now(UTC) - timedelta(days=25):%Y-%m-%dT%H:%M:%SZ}"
    old = {"loop": "repo-genesis-loop", "started": started, "ended": started, "status": "success"}
    write_files(fleet.folder, {"runs/old-genesis.json": old})
    fleet.settings["genesis"] = {"duplicate_guard_days": 30}
    fleet.save()
    assert run(fleet, "--dry-run")["tasks"] == []
    add_genesis(fleet, guard_days=21)
    assert len(run(fleet, "--dry-run")["tasks"]) == 1


def test_without_an_owner_it_says_what_to_write(fleet):
    fleet.add_repo()
    add_genesis(fleet, owner=None)
    assert '"with": {"owner": "NAME"}' in run(fleet, expect=1)["errors"][0]


def test_a_failed_slot_is_owed_once_more_and_the_button_still_works(fleet):
    fleet.add_repo()
    add_genesis(fleet, BUILD + "echo 'total = len' > stock.py")
    for day, exit_code in ("04", 1), ("11", 1), ("18", 0):
        fleet.loops("--now", f"2026-02-{day}T08:00Z", "tick", expect=exit_code)
    assert [codes(record) for record in fleet.records] == [["verify-failed"]] * 2
    assert (made(fleet), fleet.state.get("skips", {}), intent(fleet)) == ([], {}, None)
    add_genesis(fleet)
    assert (run(fleet)["status"], made(fleet)) == ("success", ["stock-report.git"])


def test_a_kill_after_any_effect_leads_to_one_whole_repo_with_or_without_the_handoff(tmp_path):
    left_behind = set()
    for point in itertools.count(1):
        (tmp_path / str(point)).mkdir()
        fleet = Fleet(tmp_path / str(point))
        add_genesis(fleet)
        fleet.env["DIE_AFTER"] = str(point)
        if fleet.loops("--now", SLOT, "tick", module="rig.dying", expect=None).returncode != -signal.SIGKILL:
            break
        begun, saved = intent(fleet), tmp_path / f"saved-{point}"
        left_behind.add((bool(begun), tuple(bool(git(path, "for-each-ref")) for path in fleet.root.glob("new/*"))))
        shutil.copytree(fleet.root, saved, symlinks=True)
        for keeps_handoff in True, False:
            if not keeps_handoff:
                shutil.rmtree(fleet.root)
                saved.rename(fleet.root)
                shutil.rmtree(fleet.folder / ".git/loop-engine/handoff", ignore_errors=True)
                if begun:  # a second build would choose another name
                    add_genesis(fleet, BUILD.replace("stock-report", "second-thought"))
            said = fleet.loops("--now", "2026-02-04T08:05Z", "tick", expect=None)
            assert made(fleet) == ["stock-report.git"], (point, keeps_handoff, said)
            new = Repo(fleet.root / "new/stock-report.git")
            assert (len(new.subjects()), CI in new.files()) == (1, True)
            assert [repo["name"] for repo in registry(fleet)["repos"]] == ["stock-report"]
            assert "acme/stock-report is private" in fleet.control.read("reports/genesis-2026-02-04.md")
            assert (intent(fleet), fleet.state["loops"]["genesis"].get("claim"), fleet.needs) == (None, None, [])
            if keeps_handoff:
                assert sum(record["usage"]["agent_calls"] for record in fleet.records) == 1
    assert left_behind == {(False, ()), (True, ()), (True, (False,)), (True, (True,)), (False, (True,))}


def test_an_intended_repo_that_someone_else_has_filled_is_left_alone(fleet):
    theirs = Repo.create(fleet.root / "new/stock-report.git", {"mine.txt": "mine"})
    begun = {"owner": "acme", "name": "stock-report", "path": "../new/stock-report.git", "commit": "1" * 40}
    write_files(fleet.folder, {"state.json": {"version": 2, "loops": {"genesis": {"intent": begun}}}})
    add_genesis(fleet)
    assert run(fleet)["repos_touched"] == ["stock-report-2"]
    assert (theirs.files(), len(registry(fleet)["repos"])) == (["mine.txt"], 1)


def test_on_github_each_refusal_asks_for_its_permission_and_there_is_one_repo_in_the_end(fleet, hub):
    fleet.add_hosted()
    add_genesis(fleet)
    for lacking, permission, repos in (("administration", "Administration", 1), ("workflows", "Workflows", 2)):
        fleet.env["LOOPS_GITHUB_TOKEN"] = hub.add_token(**{lacking: None}).value
        run(fleet, expect=1)
        [need] = (need for need in fleet.needs if need["code"] == "repo-not-made")
        assert (f'"{permission}: write"' in need["text"], len(hub.repos)) == (True, repos)
    assert len(registry(fleet)["repos"]) == 1
    fleet.env["LOOPS_GITHUB_TOKEN"] = hub.token.value
    add_genesis(fleet, "grep -q 'NAME is .stock-report' || exit 1\n" + BUILD.replace("stock-report", "second-thought"))
    assert (run(fleet)["status"], fleet.needs) == ("success", [])
    assert (list(hub.repos), CI in hub.find("acme/stock-report").files()) == (["acme/shop", "acme/stock-report"], True)


def test_on_github_a_public_control_repo_learns_only_the_name(fleet, hub):
    fleet.add_hosted(files={"README.md": "MARKER plans"}, private=True)
    unseen = hub.add_repo("acme/stock-report", {}, private=True)
    unseen.roles["octo"] = None
    add_genesis(fleet, f"grep -q 'MARKER plans' || exit 1\n{BUILD}")
    control = hub.add_repo("acme/control", {}, private=False)
    fleet.control.git("push", "-q", control.git.path, "main")
    control.sync()
    fleet.control.git("remote", "add", "origin", control.clone_url)
    start = control.head

    actions = {"GITHUB_ACTIONS": "true", "GITHUB_TOKEN": hub.workflow_token(control).value, "GITHUB_RUN_ID": "1"}
    actions |= {
        "GITHUB_RUN_ATTEMPT": "1",
        "GITHUB_REPOSITORY": "acme/control",
        "GITHUB_EVENT_NAME": "workflow_dispatch",
    }
    own, fleet.env = fleet.env, fleet.env | actions
    fleet.loops("phase", "plan", "--job", "genesis", "--handoff", fleet.root / "handoff")
    assert ("job:unsealed:genesis" in fleet.state["needs_you"], (fleet.root / "handoff").exists()) == (True, False)

    fleet.env = own
    assert (run(fleet)["status"], fleet.needs) == ("success", [])
    new = hub.find("acme/stock-report-2")
    assert (new.private, len(new.log()), unseen.branches) == (True, 1, {})
    history = git(control.git.path, "log", "-p", f"{start}..main")
    assert ("add acme/stock-report-2 to them" in history, "MARKER" in history) == (True, False)
    (fleet.root / "ci.yml").write_text(new.read(CI))
    assert subprocess.run([require("actionlint"), fleet.root / "ci.yml"], capture_output=True, text=True).stdout == ""


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({}, None),
        ({path: text.replace("\n", "\r\n") for path, text in PROJECT.items()}, None),
        ({"README.md": "# shop-report \nText"}, None),
        ({"README.md": "# ../escape\nText"}, "bad-name"),
        ({"README.md": "# Stock Report\nText"}, "bad-name"),
        ({"README.md": f"# {'a' * 51}\nText"}, "bad-name"),
        ({"README.md": "# shops-api2\nText"}, "near-name"),
        ({"README.md": "# stock-report\n\n"}, "no-readme"),
        ({"test_stock.py": None}, "no-tests"),
        ({BACKLOG: None}, "bad-backlog"),
        ({BACKLOG: "- [ ] Step\n" * 4 + "- [x] Done\n"}, "bad-backlog"),
        ({BACKLOG: "1. [ ] Step\n" * 10}, None),
        ({BACKLOG: "- [ ] Step\n" * 11}, "bad-backlog"),
    ],
)
def test_the_agent_is_told_of_what_publish_would_refuse(tmp_path, files, code):
    files = {path: text.encode() for path, text in (PROJECT | files).items() if text is not None}
    repo, taken = Entry("acme", naming.UNNAMED), ["Shop_API", "2048"]
    task = Task("t", "genesis", repo, "", "", None, memo={"taken": taken})
    refused = list(requirements.unmet(task, Diff((), {}, files)))
    Repo.create(tmp_path / "project", files, bare=False)
    checks = requirements.commands(repo, taken)
    done = (subprocess.run(["sh", "-c", each], cwd=tmp_path / "project", capture_output=True) for each in checks)
    told = [each.stdout.decode().strip() for each in done if each.returncode]
    assert ([each.code for each in refused], told) == ([code] * bool(code), [each.text for each in refused])


def test_a_manifest_cannot_put_an_expression_into_the_workflow():
    files = PROJECT | {"pyproject.toml": '[project]\ndependencies = ["${{ github.token }}"]'}
    task = Task("t", "genesis", Entry("acme", "named"), "", "", None)
    diff = Diff((), {}, {path: text.encode() for path, text in files.items()})
    assert [each.code for each in requirements.unmet(task, diff)] == ["unsafe-workflow"]
