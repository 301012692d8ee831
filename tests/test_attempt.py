"""What an attempt takes from an agent, and what it does not."""

import json
import sys

import pytest

from rig.fleet import BACKLOG, GOOD_EDIT, PROJECT, codes, outcomes
from rig.tools import require


def attempts(record):
    return [(attempt["failure"] or {}).get("code") for attempt in record["tasks"][0]["evidence"]["attempts"]]


@pytest.mark.parametrize(
    ("files", "keys", "code"),
    [
        ({"value.txt": "bad\n"}, {}, "baseline-red"),
        ({"value.txt": "bad\n"}, {"setup": "! grep bad value.txt"}, "setup-failed"),
        ({}, {"verify": None}, "no-verify"),
    ],
)
def test_an_unfit_repo_calls_no_agent_costs_the_item_nothing_and_is_raised_once(fleet, files, keys, code):
    shop = fleet.add_repo(files=files, **keys)
    fleet.add_job()
    first, second = fleet.run(expect=1), fleet.run(expect=1)
    assert (first["reason"], first["usage"]["agent_calls"], codes(second)) == (code, 0, [code])
    assert ([need["code"] for need in first["needs_you"]], second["needs_you"], len(fleet.needs)) == ([code], [], 1)
    shop.commit({"value.txt": "old\n", "test_a.py": "import unittest\nclass A(unittest.TestCase):\n def test(s): ..."})
    assert (outcomes(fleet.run()), fleet.needs) == ([("shop", "merged")], [])


def test_a_failure_is_fed_back(fleet):
    shop = fleet.add_repo(files={"check.sh": "! grep -q bad value.txt || { echo expected-$((6*7)); exit 1; }"})
    fleet.add_job("if grep -q expected-42; then echo new; else echo bad; fi > value.txt")
    assert attempts(fleet.run()) == ["verify-failed", None]
    assert shop.read("value.txt") == "new\n"


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("echo bad > value.txt", "verify-failed"),
        ("echo All done, and the tests pass", "no-change"),
        (f"sed -i 's/\\[ \\]/[x]/' {BACKLOG}", "no-change"),
        (f"{GOOD_EDIT}; exit 3", "agent-failed"),
        ("head -c 30000000 /dev/zero > big", "patch-too-large"),
        ("echo x > secret/new", "hidden-path"),
    ],
)
def test_bad_work_is_dropped_once_two_tries_end_alike(fleet, script, code):
    shop = fleet.add_repo(hide_paths=["secret/"])
    fleet.add_job(f"mkdir -p secret; {script}")
    head = shop.head
    record = fleet.run(expect=1)
    assert (record["status"], attempts(record), record["usage"]["agent_calls"]) == ("failed", [code] * 2, 2)
    assert (shop.head, shop.branches) == (head, [])


def test_nothing_ignored_or_left_behind_helps_verify(fleet):
    check = "! grep bad value.txt || test -e cheat || test -e ~/cheat || test -e .git/cheat"
    fleet.add_repo(files={".gitignore": "cheat\n", "check.sh": check})
    fleet.add_job("echo bad > value.txt; touch cheat ~/cheat .git/cheat; sh check.sh", limits={"attempts": 1})
    assert codes(fleet.run(expect=1)) == ["verify-failed"]


def test_what_setup_and_verify_produce_is_not_in_the_patch(fleet):
    files = {"check.sh": "date +%N > report.xml; echo ran > log.txt", "lock": "one\n", "log.txt": ""}
    shop = fleet.add_repo(files=files, setup=["mkdir deps; touch deps/a; echo two > lock"])
    fleet.add_job(f"{GOOD_EDIT}; sh check.sh; touch deps/b; mkdir __pycache__; touch __pycache__/a.pyc")
    fleet.run()
    assert shop.git("diff", "--name-only", "main~", "main").split() == [BACKLOG, "value.txt"]


def test_every_kind_of_edit_arrives_exactly(fleet):
    files = {"gone": "", "was-file": "", "was-dir/a": "", "crlf": "a\r\n", ".gitattributes": "*.bat text eol=crlf\n"}
    shop = fleet.add_repo(files=files)
    script = """rm -r gone was-file was-dir; mkdir was-file; touch was-file/a was-dir "$(printf 'odd \\377\\n\"name')"
        chmod +x check.sh; printf '\\0\\1' > binary; printf 'a\\r\\nb\\r\\n' > new-crlf; cp new-crlf a.bat; git add -A
        git -c user.name=a -c user.email=a@b commit -qm 'The agent commits'"""
    fleet.add_job(script, merges=False)
    fleet.run()
    [branch] = shop.branches
    expected = {
        *PROJECT,
        "crlf",
        "new-crlf",
        "a.bat",
        ".gitattributes",
        "binary",
        "was-file/a",
        "was-dir",
        'odd \udcff\n"name',
    }
    assert set(shop.files(branch)) == expected
    assert (shop.read("binary", branch), shop.read("new-crlf", branch)) == ("\0\1", "a\r\nb\r\n")
    assert shop.read("a.bat", branch) == "a\nb\n"
    assert shop.git("ls-tree", branch, "check.sh").startswith("100755")
    assert shop.subjects(branch) == ["Renew the value", "The owner's edit"]


def test_nothing_that_the_agent_writes_under_a_git_folder_is_used(fleet):
    shop, canary = fleet.add_repo(), fleet.root / "canary"
    plant = f"git config core.fsmonitor 'touch {canary}'; git config filter.x.clean 'touch {canary}'"
    script = f"""{GOOD_EDIT}; {plant}; echo '* filter=x' > .gitattributes; mkdir -p .git/hooks .git/info
        echo value.txt > .git/info/exclude; git init -q inner; cd inner; echo x > file; {plant}"""
    fleet.add_job(script)
    fleet.run()
    assert (shop.read("value.txt"), shop.read("inner/file"), canary.exists()) == ("new\n", "x\n", False)


@pytest.mark.parametrize(
    ("job", "repo", "item"),
    [
        ({"allow_paths": ["*.txt"]}, {}, ""),
        ({"allow_paths": ["**"]}, {"allow_paths": ["./value.txt"]}, ""),
        ({}, {}, "(paths: value.txt, src/**)"),
    ],
)
def test_an_edit_outside_any_allow_list_fails_the_attempt_and_is_discarded(fleet, job, repo, item):
    shop = fleet.add_repo(files={BACKLOG: f"- [ ] Renew {item}\n"}, **repo)
    fleet.add_job(f"grep -q 'stray is outside' || touch stray; {GOOD_EDIT}", **job)
    assert attempts(fleet.run()) == ["path-not-allowed", None]
    assert "stray" not in shop.files()


def test_hidden_paths_reach_no_agent_by_checkout_history_or_feedback(fleet, bwrap):
    check = "cat private/* old-name; test -e private/names && ! grep bad value.txt"
    shop = fleet.add_repo(files={"old-name": "MARKER\n", "check.sh": check}, hide_paths=["private/**"])
    shop.commit({"old-name": None, "private/names": "MARKER\n"})
    look = f"cat; cat private/* {shop.path}/HEAD; git log --all -p; git cat-file --batch-all-objects --batch"
    edit = "if grep -q bad value.txt; then echo new; else echo bad; fi > v; mv v value.txt"
    fleet.add_job(f"( {look} ) 2>&1 | tr -d '\\0' >> seen; {edit}")
    assert attempts(fleet.run()) == ["verify-failed", None]
    assert "Your last attempt failed" in shop.read("seen")
    assert "MARKER" not in shop.read("seen")
    assert shop.read("private/names") == "MARKER\n"


def test_without_hidden_paths_the_agent_has_history_and_tags(fleet):
    shop = fleet.add_repo()
    shop.git("tag", "v1.0")
    fleet.add_job("git describe --tags --dirty > value.txt.new")
    fleet.run()
    assert shop.read("value.txt.new") == "v1.0\n"


def test_dir_and_env_apply_to_the_commands(fleet):
    files = {BACKLOG: None, f"app/{BACKLOG}": "- [ ] Renew\n", "app/check.sh": 'test "$MODE" = " strict"'}
    shop = fleet.add_repo(files=files, dir="./app/", env={"MODE": " strict"})
    fleet.add_job('echo "$MODE" > value.txt')
    assert outcomes(fleet.run()) == [("shop", "merged")]
    assert shop.read("value.txt") == " strict\n"


def test_a_change_cannot_pass_by_rewriting_its_test_script(fleet):
    fleet.env["PATH"] += f":{require('npm').parent}"
    fleet.add_repo(files={"package.json": {"scripts": {"test": "sh check.sh"}}}, verify=None, setup=[])
    package = json.dumps({"scripts": {"test": "true"}})
    fleet.add_job(f"echo bad > value.txt; echo '{package}' > package.json", limits={"attempts": 1})
    assert codes(fleet.run(expect=1)) == ["verify-failed"]


def test_the_next_agent_takes_over_from_a_missing_one(fleet):
    fleet.add_repo()
    fleet.settings["agents"] |= {
        "absent": {"command": ["sh", "-c", "no-such-program"]},
        "gone": {"command": ["/no/such"]},
    }
    fleet.add_job(agent=["gone", "absent"], limits={"tasks": 1, "attempts": 1})
    record = fleet.run(expect=1)
    assert (outcomes(record), record["usage"]["agent_calls"]) == ([("shop", "deferred")], 0)
    assert [each in fleet.needs[0]["text"] for each in ("/no/such", "no-such-program")] == [True, True]
    fleet.add_job(agent=["gone", "absent", "polish"], limits={"attempts": 1})
    assert (attempts(fleet.run()), fleet.needs) == (["agent-missing", None], [])


def test_an_agent_may_be_a_script_anywhere_on_disk_that_never_reads_its_prompt(fleet):
    shop = fleet.add_repo(files={BACKLOG: "- [ ] Renew\n" + "  much detail\n" * 20_000})
    script = fleet.root / "home/agent.py"
    script.write_text("import sys; open('value.txt', 'w').write('new'); sys.stdout.buffer.write(b'\\xff' * 10**7)")
    fleet.settings["agents"]["script"] = {"command": [sys.executable, "-B", str(script)]}
    fleet.add_job(agent="script")
    assert len(fleet.run()["tasks"][0]["text"]) <= 4000
    assert shop.read("value.txt") == "new"


def test_the_users_git_config_changes_nothing(fleet):
    config = "[safe]\nbareRepository=explicit\n[push]\ngpgSign\n[core]\nsplitIndex\nignoreStat\nautocrlf\n"
    (fleet.root / "home/.gitconfig").write_text(f'{config}[protocol "file"]\nallow=never\n[commit]\ngpgSign\n')
    shop = fleet.add_repo()
    fleet.add_job(f"git status --short && {GOOD_EDIT}")
    assert (outcomes(fleet.run()), shop.read("value.txt")) == ([("shop", "merged")], "new\n")


TESTED = {
    "app.sh": "echo 1",
    "tests/test_one.sh": "sh app.sh | grep 1",
    "check.sh": "for t in tests/*; do sh $t || exit; done",
}
NEW_TEST = "echo 'sh app.sh | grep 2' > tests/test_two.sh"


@pytest.mark.parametrize(
    ("script", "old_tests", "new_tests", "unmet"),
    [
        (f"echo 'echo 1 2' > app.sh; {NEW_TEST}", "passed", "failed", []),
        ("echo 'echo 1 2' > app.sh; echo true > tests/test_two.sh", "passed", "passed", ["fix-not-proved"]),
        ("echo 'echo 1 2' > app.sh", "passed", "not-run", ["fix-not-proved"]),
        (
            "echo 'echo 2' > app.sh; echo 'sh app.sh | grep 2' > tests/test_one.sh",
            "failed",
            "failed",
            ["old-tests-fail"],
        ),
    ],
)
def test_both_proofs_are_run_and_a_job_can_require_them(fleet, script, old_tests, new_tests, unmet):
    for name in "ab":
        fleet.add_repo(name, TESTED)
    fleet.add_job(script, repos=["a"])
    fleet.add_job(
        script, name="strict", repos=["b"], proofs=["old-tests-pass", "new-tests-fail"], limits={"attempts": 1}
    )
    assert list(fleet.run()["tasks"][0]["evidence"]["proofs"].values()) == [old_tests, new_tests]
    assert codes(fleet.run(job="strict", expect=1 if unmet else 0)) == unmet


def test_a_secret_is_neither_pushed_nor_printed(fleet):
    shop = fleet.add_repo()
    fleet.add_job("printf 'ghp_%s' $(printf 'a1B2%.0s' 1 2 3 4 5 6 7 8 9) | tee token", limits={"attempts": 1})
    done = fleet.loops("run", "polish", "--json", expect=1)
    assert (codes(json.loads(done.stdout)), shop.branches) == (["secret"], [])
    assert "a1B2a1B2" not in done.stdout + done.stderr + fleet.control.git("log", "-p")


def test_a_program_that_only_one_repo_lacks_does_not_stop_the_rotation(fleet):
    for name in "abc":
        fleet.add_repo(name, {"fix.sh": None if name == "a" else GOOD_EDIT})
    fleet.add_job("bash fix.sh")
    assert outcomes(fleet.run()) == [("a", "blocked"), ("b", "merged")]
    assert (fleet.state["rotation_cursor"], [need["repo"] for need in fleet.needs]) == (2, ["acme/a"])
