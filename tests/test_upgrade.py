import json
import sys
from pathlib import Path

import pytest

from rig.fleet import Repo, git

ROOT = Path(__file__).parents[1]
WORKFLOW = ".github/workflows/loop-polish.yml"
LINES = "".join(f"{number}\n" for number in range(10))


def launcher(version):
    """An engine that signs what it generates, and fails if it is handed the token."""
    generate = f'"{sys.executable}" -m loop_engine "$@"'
    return f'#!/bin/sh -e\n[ -z "$LOOPS_GITHUB_TOKEN" ]\n{generate}\necho "# {version}" >> "$2/{WORKFLOW}"\n'


def schedule(job):
    return json.dumps({"version": 2, "loops": [{"name": job, "schedule": "5 1 * * *", "source": "backlog"}]})


OLD = {
    "scripts/loops": launcher("old"),
    "src/loop_engine/__init__.py": "old\n",
    "src/loop_engine/dropped.py": "old\n",
    "src/loop_engine/shared.py": LINES,
    "prompts/polish.md": "old\n",
    "prompts/skills/loop-build/SKILL.md": (ROOT / "prompts/skills/loop-build/SKILL.md").read_text(),
    "schedule.json": schedule("polish"),
    "registry.json": '{"version": 2, "repos": []}',
}
NEW = {
    "scripts/loops": launcher("new"),
    "src/loop_engine/__init__.py": "new\n",
    "src/loop_engine/dropped.py": None,
    "src/loop_engine/shared.py": f"{LINES}theirs\n",
    "prompts/polish.md": "new\n",
    "prompts/skills/loop-build/SKILL.md": "new\n",
    "schedule.json": schedule("upstream"),
    "state.json": '{"version": 2, "rotation_cursor": 0, "loops": {}}',
    "runs/theirs.json": "{}",
}
MINE = {"prompts/polish.md": "mine\n", "reports/mine.md": "mine\n", "src/loop_engine/shared.py": f"mine\n{LINES}"}


@pytest.fixture
def upstream(hub):
    return hub.add_repo("makers/loop-engine", OLD)


def upgrade(fleet, *flags):
    return json.loads(fleet.loops("upgrade", "--json", *flags).stdout)


def clone(fleet, repo):
    fleet.folder = fleet.root / "clone"
    git(fleet.root, "clone", repo.clone_url, "clone")


@pytest.mark.parametrize("shares_history", [True, False], ids=["fork", "template"])
def test_a_copy_gets_the_new_engine_and_keeps_what_is_the_owners(fleet, hub, upstream, shares_history):
    control = hub.add_repo("octo/control", {} if shares_history else OLD | {"README.md": "copied"})
    if shares_history:
        git(upstream.git.path, "push", control.git.path, "main")
        control.sync()
    head = control.commit(MINE)
    clone(fleet, control)
    git(fleet.folder, "remote", "add", "upstream", upstream.clone_url)
    assert upgrade(fleet)["status"] == "current"
    upstream.commit(NEW)
    hub.faults.fail("POST", "*/pulls", 502, after=True)
    assert upgrade(fleet)["kept"] == ["prompts/polish.md"]
    upstream.commit({"src/loop_engine/__init__.py": "newest\n"})
    assert upgrade(fleet)["status"] == "waiting"
    (pull,) = control.pulls.values()
    expected = (OLD | NEW | MINE) | {
        "src/loop_engine/shared.py": f"mine\n{LINES}theirs\n",
        "schedule.json": OLD["schedule.json"],
        "state.json": None,
        "runs/theirs.json": None,
    }
    assert {path: control.read(path, pull.branch) for path in expected} == expected
    assert control.read(WORKFLOW, pull.branch).endswith("# new\n")
    assert control.head == head
    control.merge(pull)
    later = upgrade(fleet)
    assert control.read("src/loop_engine/__init__.py", later["branch"]) == "newest\n"


def test_a_small_repo_with_no_remote_gets_a_branch_with_the_new_pin(fleet, upstream):
    fleet.loops("init", "--engine-url", upstream.clone_url, "--engine-commit", upstream.head)
    head, wanted = fleet.control.head, upstream.commit(NEW)
    upstream.commit({"later.txt": "later"})
    branch = upgrade(fleet, "--to", wanted)["branch"]
    assert upgrade(fleet, "--to", wanted)["status"] == "branch"
    assert (fleet.control.branches, fleet.control.head) == ([branch], head)
    assert wanted in fleet.control.read("actions/setup/action.yml", branch)
    assert fleet.control.read(WORKFLOW, branch).endswith("# new\n")
    assert fleet.control.read("prompts/skills/loop-build/SKILL.md", branch) == "new\n"
    assert set(fleet.control.files(branch)) == set(fleet.control.files())


def test_a_failure_leaves_no_branch_and_names_the_fix(fleet, hub, upstream):
    control = hub.add_repo("octo/control", OLD)
    clone(fleet, control)
    assert "Give --url" in fleet.loops("upgrade", expect=2).stderr
    command = ("upgrade", "--url", upstream.clone_url)
    assert "Correct --to" in fleet.loops(*command, "--to", "v99", expect=1).stderr
    upstream.commit({"scripts/loops": "#!/bin/sh\necho broken >&2; exit 1\n"})
    assert "broken" in fleet.loops(*command, expect=1).stderr
    upstream.commit(NEW)
    fleet.env["LOOPS_GITHUB_TOKEN"] = hub.add_token(workflows=None).value
    assert "Workflows: write" in fleet.loops(*command, expect=1).stderr
    assert (list(control.branches), control.pulls, Repo(fleet.folder).branches) == (["main"], {}, [])
