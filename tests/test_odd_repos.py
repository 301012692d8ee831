"""Odd repos, on disk and on the stand-in. Each works or costs only its own task, and a plain one merges beside it."""

import os
import re
import shutil
import subprocess

import pytest

from loop_engine.attempt import review
from loop_engine.checks.diff import read_diff
from loop_engine.checks.filters import filtered_files
from loop_engine.git import Git
from loop_engine.run.claim import start_run
from loop_engine.run.clock import Clock
from loop_engine.run.plan import hand_off, plan
from loop_engine.run.publish import publish
from loop_engine.run.session import open_session
from loop_engine.run.work import work
from loop_engine.store.loading import load
from rig.breaking.hosts import Actions
from rig.breaking.worlds import World
from rig.fleet import BACKLOG, GOOD_EDIT, PROJECT, Repo, git, write_files
from rig.missions import add_mission

NOT_UTF8 = os.fsdecode(b"caf\xe9")
NAMES = [
    *("a b", "q\"u'ote", "line\nbreak", "tab\there", "back\\slash", "-rf", "--help", "*", "[a-z]?", ":(top)x", ":!x"),
    *(NOT_UTF8, "caf\u00e9", "cafe\u0301", "Twin", "twin", "end ", "$(touch x)", "HEAD", "@{u}"),
]
ODD_FILES = {f"{folder}{name}.md": "old\n" for name in NAMES for folder in ("", f"{NOT_UTF8} -/")} | {"HEAD": ""}
ODD_BRANCHES = [
    "-x",
    "HEAD",
    NOT_UTF8,
    "a'b\"c$(x)",
    "no\u00a0break",
    "Main",
    "loop",
    "long/" * 60 + "name",
    "refs/heads/main",
]
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'1' * 64}\nsize 4\n"
LFS = {
    ".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\nmy[[:space:]]art/** filter=lfs\n",
    "a.bin": POINTER,
}
APPEND = "find . -name .git -prune -o -name '*.md' -type f -exec sh -c 'for f; do echo new >> \"$f\"; done' sh {} +"


def commit(repo, files, *, message="The owner's edit", entries=()):
    """On the default branch, byte for byte. `entries` are (mode, content, path), for links and submodules."""
    branch = repo.git("symbolic-ref", "HEAD")
    script = [f"commit {branch}\ncommitter {NOT_UTF8} <o@example.com> 1700000000 +0000\n", _data(message)]
    script += [f"from {branch}^0\n"] * bool(repo.git("for-each-ref", branch))
    for mode, content, path in [*(("100644", content, path) for path, content in files.items()), *entries]:
        quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
        script.append(
            f'M {mode} {content} "{quoted}"\n' if mode == "160000" else f'M {mode} inline "{quoted}"\n{_data(content)}'
        )
    subprocess.run(["git", "-C", repo.path, "fast-import", "--quiet"], input=os.fsencode("".join(script)), check=True)
    if repo.hosted:
        repo.hosted.sync()


def _data(text):
    return f"data {len(os.fsencode(text))}\n{text}\n"


@pytest.fixture(params=["disk", "github"])
def add(request, fleet):
    """Adds a target, and gives the bare repo behind it. Its `edit.sh` is what the agent does there."""
    hub = request.getfixturevalue("hub") if request.param == "github" else None

    def add(name, files=None, *, edit=GOOD_EDIT, branch="main", keys=None, private=False, **more):
        entry = {"owner": "acme", "name": name, "verify": ["sh check.sh"]} | (keys or {})
        hosted = hub and hub.add_repo(f"acme/{name}", {}, default_branch=branch, ci="sh check.sh", private=private)
        repo = Repo(hosted.git.path) if hosted else Repo.create(fleet.root / "targets" / name, {}, branch=branch)
        repo.hosted = hosted
        fleet.repos.append(entry if hosted else entry | {"path": f"../targets/{name}"})
        if files != {}:
            commit(repo, PROJECT | {"edit.sh": edit} | (files or {}), **more)
        return repo

    add.hub = hub
    fleet.settings["review"] = {"wait_for_ci": False}
    return add


ON_DISK = pytest.mark.parametrize("add", ["disk"], indirect=True)  # where the forge makes no difference


def add_job(fleet, **keys):
    fleet.add_job("sh edit.sh", **{"limits": {"tasks": 20, "attempts": 1}} | keys)


def endings(record):
    """By repo: the outcome, and the first reason's code."""
    return {
        task["repo"].partition("/")[2]: " ".join([task["outcome"], *(each["code"] for each in task["reasons"][:1])])
        for task in record["tasks"]
    }


def needs(fleet):
    return sorted((need["repo"].partition("/")[2], need["text"]) for need in fleet.needs if need.get("repo"))


def changed(repo):
    return set(repo.git("diff-tree", "-r", "-z", "--name-only", "HEAD^", "HEAD").split("\0")) - {"", BACKLOG}


def content(repo, path):
    return subprocess.run(["git", "-C", repo.path, "cat-file", "blob", f"HEAD:{path}"], capture_output=True).stdout


def run_on_actions(fleet):
    """There a private target travels as a bundle, and the control repo is a fresh checkout."""
    control = fleet.hub.add_repo("acme/control", {}, private=True, default_branch="prod")
    fleet.control.git("push", "-q", control.git.path, "prod")
    control.sync()
    Actions(World(fleet, "polish", control, None)).press()
    assert list(control.branches) == ["prod"]
    fleet.control.git("pull", "-q", control.git.path, "prod")
    return fleet.records[0]


def test_odd_names_links_attributes_and_messages_just_work(fleet, add):
    files = {f"x{name}": text for name, text in ODD_FILES.items()} | ODD_FILES
    names = add("names", files, edit=APPEND, branch="release/1.x", message=f"{NOT_UTF8}\n\n\udcff", private=True)
    for branch in ODD_BRANCHES:
        names.git("update-ref", f"refs/heads/{branch}", "HEAD")
    names.git("update-ref", "refs/tags/release/1.x", "refs/heads/release/1.x^{tree}")
    links = [("120000", to, path) for path, to in {"out": "../..", "loop": "loop", "dangling": "none"}.items()]
    linked = add(
        "links", {".gitmodules": "[broken"}, entries=[*links, ("160000", "1" * 40, "vendor/lib")], branch="-odd'$(x)"
    )
    attributes = """* text=auto
*.bat eol=crlf
*.id ident
*.wide working-tree-encoding=UTF-16
*.nb filter=strip diff=strip merge=strip
check.sh export-ignore
value.txt export-subst -diff
"""
    kinds = {"a.bat": "a\n", "b.bat": "b\n", "dos.txt": "a\r\n", "dos2.txt": "a\r\n", "a.id": "$Id$\n", "a.wide": "a\n"}
    edit = r"git checkout -q -- .; printf 'new\r\n' | tee -a a.bat dos.txt; echo new | tee -a a.id a.wide a.nb; touch *"
    marked = add("attributes", {".gitattributes": attributes, "a.nb": "a\n", **kinds}, edit=edit)
    write_files(
        fleet.root / "home", {".gitconfig": '[filter "strip"]\nclean = false\nsmudge = false\n[log]\nshowSignature\n'}
    )
    add_job(fleet)
    fleet.control.git("branch", "--move", "main", "prod")

    record = run_on_actions(fleet) if add.hub else fleet.run()
    assert (endings(record), record["errors"]) == (dict.fromkeys(("names", "links", "attributes"), "merged"), [])
    assert changed(names) == {path for path in files if path.endswith(".md")}
    assert changed(linked) == {"value.txt"}
    assert {path: content(marked, path) for path in changed(marked)} == {
        **dict.fromkeys(("a.bat", "a.wide", "a.nb"), b"a\nnew\n"),
        "dos.txt": b"a\r\nnew\r\n",
        "a.id": b"$Id$\nnew\n",
    }
    assert (fleet.control.git("branch", "--format=%(refname:short)"), fleet.records[0]["id"]) == ("prod", record["id"])


@ON_DISK
def test_no_content_takes_the_place_of_a_pointer_and_no_submodule_is_edited(fleet, add):
    module = [("160000", "1" * 40, "vendor/lib")]
    nested = "cd vendor/lib; git init -q; git -c user.name=a -c user.email=a@b commit -q --allow-empty -m x"
    refused = {
        "pointer": add("pointer", LFS, edit="echo real > a.bin"),
        "new-lfs": add("new-lfs", LFS, edit="mkdir 'my art'; echo real > 'my art/a.txt'"),
        "crypt": add("crypt", {"k/.gitattributes": "* filter=git-crypt\n"}, edit="echo real > k/key"),
        "inside": add("inside", entries=module, edit=f"{GOOD_EDIT}; echo new > vendor/lib/a.c"),
        "set-up": add(
            "set-up",
            entries=module,
            keys={"setup": [f"{nested}; touch -t 200001010000 a.c"]},
            edit=f"{GOOD_EDIT}; echo new > vendor/lib/a.c",
        ),
        "gitlink": add("gitlink", entries=module, edit=f"{GOOD_EDIT}; {nested}"),
    }
    setup = {"setup": [f"echo real > a.bin; {nested}; echo '*.o' > .gitignore; echo built > a.o"]}
    fetched = add(
        "fetched", LFS, entries=module, keys=setup, edit=f"{GOOD_EDIT}; echo real > a.bin; touch vendor/lib/b.o"
    )
    build = "date +%N > vendor/lib/x.o; echo same > vendor/lib/config.h"
    add("built", {".gitignore": "*.o\n"}, entries=module, keys={"verify": [build]}, edit=f"{GOOD_EDIT}; {build}")
    add_job(fleet, allow_deletes=True)

    record = fleet.run(expect=None)
    assert endings(record) == {
        **dict.fromkeys(("pointer", "new-lfs", "crypt"), "failed filtered-file"),
        **dict.fromkeys(("inside", "set-up", "gitlink"), "failed submodule-edit"),
        "fetched": "merged",
        "built": "merged",
    }
    assert "a.bin is kept in Git LFS" in record["errors"][0]
    assert [repo.git("rev-list", "--all", "--count") for repo in refused.values()] == ["1"] * 6
    assert changed(fetched) == {"value.txt"}


@ON_DISK
def test_a_submodules_sources_count_though_the_repo_around_it_ignores_them(fleet, add):
    fill = "cd vendor/lib; git init -q; echo old > a.lock; git add a.lock; {}"
    for name, ignored, then, edited in (
        ("folder", "vendor/", "", "new.c"),
        ("pattern", "*.lock", "", "a.lock"),
        ("apart", "*.lock", "mv .git ../../.git/lib; echo gitdir: ../../.git/lib > .git", "a.lock"),
        ("product", "*.lock", "", "made.lock"),
    ):
        keys, edit = {"setup": [fill.format(then)]}, f"{GOOD_EDIT}; echo new > vendor/lib/{edited}"
        add(name, {".gitignore": ignored}, entries=[("160000", "1" * 40, "vendor/lib")], keys=keys, edit=edit)
    add_job(fleet)
    refused = dict.fromkeys(("folder", "pattern", "apart"), "failed submodule-edit")
    assert endings(fleet.run(expect=None)) == refused | {"product": "merged"}


@pytest.mark.parametrize(
    ("changes", "refused"),
    [
        ({"a.bin": None, "moved.bin": POINTER}, []),
        ({"never-migrated.bin": "edited", "a.txt": "new", "empty.bin": ""}, []),
        ({"b.bin": POINTER.replace("1", "2")}, ["b.bin"]),  # no one has uploaded what it points to
        ({".gitattributes": None, "a.bin": "real", "b.bin": "real"}, ["a.bin", "b.bin"]),
        ({"d/.gitattributes": "[!a]* filter=lfs\n.git* -filter", "d/a": "x", f"d/{NOT_UTF8}": "x"}, [f"d/{NOT_UTF8}"]),
    ],
)
def test_lfs_rules_of_both_sides_count_and_a_pointer_may_move(tmp_path, changes, refused):
    repo = Git.scratch(tmp_path / "repo")

    def tree(start, files):
        return repo.tree_with(
            start, {path: None if text is None else repo.blob(text.encode()) for path, text in files.items()}
        )

    new = tree(old := tree(None, LFS | {"never-migrated.bin": "real content"}), changes)
    assert [reason.file for reason in filtered_files(repo, old, new, read_diff(repo, old, new))] == refused


def remove(fleet, repo):
    fleet.hub.delete(repo.hosted) if repo.hosted else shutil.rmtree(repo.path)


def rename_default_branch(fleet, repo):
    repo.hosted.rename_default_branch("next") if repo.hosted else repo.git("branch", "--move", "main", "next")


def make_anew(fleet, repo):
    if repo.hosted:
        fleet.hub.delete(repo.hosted)
        fleet.hub.add_repo(repo.hosted.full_name, ci="true")
    else:
        shutil.rmtree(repo.path)
        Repo.create(repo.path, {"README.md": "Another\n"})


def start_history_again(fleet, repo):
    repo.git("update-ref", "refs/heads/main", repo.git("commit-tree", "-m", "Afresh", "main^{tree}"))
    if repo.hosted:
        repo.hosted.sync()


ON_ANY_FORGE = {"deleted": remove, "branch": rename_default_branch, "anew": make_anew, "rewritten": start_history_again}
ON_GITHUB = {
    "archived": lambda fleet, repo: setattr(repo.hosted, "archived", True),
    "renamed": lambda fleet, repo: fleet.hub.rename(repo.hosted, "acme/other-name"),
    "moved": lambda fleet, repo: fleet.hub.rename(repo.hosted, "other/moved"),
}


def befall(fleet, add):
    """Adds a repo for each fate, and gives the function that brings them all about."""
    fates = ON_ANY_FORGE | (ON_GITHUB if add.hub else {})
    repos = {name: add(name) for name in (*fates, "plain")}
    return repos, lambda: [fate(fleet, repos[name]) for name, fate in fates.items()]


def causes(fleet):
    """By repo, the first words of each of its items."""
    return [(repo, re.sub(r"^[.~]\S* ", "", text).partition(".")[0].partition(":")[0]) for repo, text in needs(fleet)]


def merged_in(record):
    return {event["repo"].partition("/")[2] for event in record["events"] if event["kind"] == "merged"}


ARCHIVED = "It is archived, so no change can land there"
HELD = "A change by polish is held"


def test_a_repo_that_goes_while_a_change_is_open_gets_one_item_and_leaves_nothing_stuck(fleet, add):
    repos, strike = befall(fleet, add)
    add_job(fleet, merges=False)
    assert set(endings(fleet.run()).values()) == {"open no-merge-right"}
    strike()
    add_job(fleet)
    fleet.add_job(name="watch", source="watchdog", schedule="manual")

    record = fleet.run(job="watch")  # which visits no repo
    assert merged_in(record) == {"plain", "branch", "renamed", "moved"} & repos.keys()
    assert [error.partition(":")[0] for error in record["errors"]] == ["acme/deleted"]
    gone = "GitHub does not show it" if add.hub else "does not exist"
    expected = [*[("archived", ARCHIVED)] * bool(add.hub), ("deleted", gone), ("rewritten", HELD)]
    assert causes(fleet) == expected
    assert (fleet.run()["needs_you"], causes(fleet)) == ([], expected)

    # The owner does what the items say.
    fleet.repos[:] = [entry for entry in fleet.repos if entry["name"] != "deleted"]
    fleet.save()
    [branch] = repos["rewritten"].branches
    repos["rewritten"].git("branch", "-D", branch)
    if add.hub:
        repos["rewritten"].hosted.sync()
        repos["archived"].hosted.archived = False
    record = fleet.run(job="watch")
    assert (merged_in(record), record["errors"], causes(fleet)) == ({"archived"} & repos.keys(), [], [])
    assert [change["repo"] for change in fleet.state["changes"].values()] == ["acme/deleted"]  # for 90 days


def test_a_repo_that_goes_between_plan_and_publish_costs_only_its_task(fleet, add, monkeypatch):
    repos, strike = befall(fleet, add)
    add("lfs", LFS, edit="echo real > a.bin")
    monkeypatch.setattr(review, "filtered_files", lambda *_: ())  # publish takes nothing on work's word
    add_job(fleet)
    for name, value in fleet.env.items():
        monkeypatch.setenv(name, value)
    with open_session(fleet.folder, Clock(), confined=False) as session:
        run = start_run(session, load(session.store.head()).schedule.find("polish"), scheduled=False)
        handoff = session.handoff(run.claim.run)
        for index in range(len(hand_off(run, plan(run), handoff).assignments)):
            work(handoff, index, session.sandbox)
        strike()
        publish(run, handoff)

    ended = endings(fleet.records[0])
    assert {name for name in ended if ended[name] == "merged"} == {"plain", "branch", "renamed", "moved"} & repos.keys()
    gone = "GitHub does not show it" if add.hub else "does not exist"
    assert causes(fleet) == [*[("archived", ARCHIVED)] * bool(add.hub), ("deleted", gone)]
    assert (ended["anew"], ended["rewritten"]) == ("deferred change-moved",) * 2
    assert ended["lfs"] == "refused filtered-file"
    assert repos["rewritten"].git("rev-list", "--all", "--count") == "1"  # nothing that was purged is back
    for entry in fleet.repos:
        entry["is_archived"] = entry["name"] in ("anew", "archived", "deleted", "rewritten")
    fleet.save()
    assert (fleet.run()["errors"], causes(fleet)) == ([], [])


@ON_DISK
def test_an_approval_does_not_bring_purged_history_back(fleet, add):
    shop = add("shop", edit="mkdir .github; echo x > .github/a")
    add_job(fleet)
    fleet.run()
    start_history_again(fleet, shop)
    [approval] = fleet.state["approvals"].values()
    assert "taken off the default branch" in fleet.loops("approve", approval["patch"], expect=1).stderr
    assert (shop.branches, fleet.state.get("approvals", {}), causes(fleet)) == ([], {}, [])


def test_upkeep_mends_a_conflict_and_red_ci_whose_names_and_logs_are_not_utf8(fleet, add):
    clash = add("clash", {NOT_UTF8: "old\n"}, edit="for f in caf*; do echo ours > $f; done")
    add_job(fleet, merges=False)
    fleet.run()
    commit(clash, {NOT_UTF8: "theirs\n"}, message=NOT_UTF8)
    add("red", {"value.txt": "bad \udcff\n"}, message=NOT_UTF8, branch="trunk")
    add_job(fleet)
    add_job(fleet, name="upkeep", source="upkeep")
    record = fleet.run(job="upkeep")
    assert (endings(record), record["errors"]) == ({"clash": "merged", "red": "merged"}, [])
    assert content(clash, NOT_UTF8) == b"ours\n"


def test_a_work_tree_with_odd_branches_is_fast_forwarded_and_other_hashes_are_refused(fleet):
    shop = fleet.add_repo(files={"edit.sh": GOOD_EDIT}, bare=False, default_branch="master")
    for branch in ODD_BRANCHES:
        shop.git("update-ref", f"refs/heads/{branch}", "refs/heads/master")
    git(fleet.root / "targets", "init", "-q", "--object-format=sha256", "wide")
    fleet.repos += [
        {"owner": "acme", "name": name, "path": path}
        for name, path in (("wide", "../targets/wide"), ("home", "~no-one/x"))
    ]
    add_job(fleet)
    assert (endings(fleet.run()), (shop.path / "value.txt").read_text()) == ({"shop": "merged"}, "new\n")
    assert causes(fleet) == [("home", "does not exist"), ("wide", "uses sha256, and the engine only SHA-1")]


@ON_DISK
def test_every_other_source_takes_odd_repos(fleet, add):
    files = {"data.csv": "a\n1\n", f".agents/skills/{NOT_UTF8}/SKILL.md": "x", "README.md": f"[a](x{NOT_UTF8}.md)\n"}
    entries = [("120000", "..", "up.md"), ("160000", "1" * 40, "sub.md")]
    add("odd", ODD_FILES | LFS | files, branch="trunk", message=NOT_UTF8, entries=entries)
    add("crypt", {".gitattributes": "*.md filter=git-crypt\n", "data.csv": POINTER, "a.md": "a"})
    add("empty", {})
    remove(fleet, add("deleted"))
    add("plain", {"a.md": "a"})
    counted = {"path": "data.csv", "checks": [{"name": "Rows", "kind": "count", "table": "data"}]}
    jobs = {
        "repos": ("echo new > value.txt", {"goal": "Renew"}),
        "files": ('echo x >> "./$LOOP_FILE"', {"glob": ["/*-rf.md", "/up.md", "/sub.md", "/a.md"]}),
        "vault": ("true", {}),
    }
    every = {"repos": ["odd", "crypt", "empty", "deleted", "plain"], "limits": {"tasks": 5, "attempts": 1}}
    for name, (script, options) in jobs.items():
        fleet.add_job(script, name=name, source=name, **every, **{"with": options})
    for name in ("odd", "crypt"):
        fleet.add_job(name=f"data-{name}", source="dataset", repos=[name], **{"with": counted})
    fleet.add_job(name="digest", source="digest")
    add_mission(fleet)

    repos, files, vault = (fleet.run(job=name) for name in jobs)
    assert endings(repos) == dict.fromkeys(("odd", "crypt", "plain"), "merged")
    assert endings(files) == {"odd": "merged", "crypt": "failed filtered-file", "plain": "merged"}
    assert endings(vault) == dict.fromkeys(("odd", "plain"), "delivered")
    assert any("Index.md is kept encrypted" in error for error in vault["errors"])
    assert "None of 2 checks fails" in fleet.run(job="data-odd")["summary"]
    assert "unreadable" in fleet.run(job="data-crypt")["summary"]
    assert endings(fleet.run("--repo", "odd", "--goal", "Greet", job="mission")) == {"odd": "merged"}
    assert fleet.run(job="digest")["status"] == "success"
    assert [name for name, _ in causes(fleet)] == ["crypt", "deleted", "empty", "odd", "plain"]
    assert "It has no commits yet" in fleet.loops("status").stdout


def test_the_state_is_not_split_when_the_control_repos_default_branch_is_renamed(fleet):
    shop = fleet.add_repo()
    fleet.add_job()
    remote = fleet.add_remote()
    fleet.control.git("remote", "set-head", "origin", "main")  # as a clone has it
    remote.git("branch", "--move", "main", "prod")
    assert "git remote set-head origin -a" in fleet.loops("run", "polish", expect=2).stderr
    for command in ("branch -m prod", "fetch origin", "remote set-head origin -a"):
        fleet.control.git(*command.split())
    assert (endings(fleet.run()), shop.read("value.txt")) == ({"shop": "merged"}, "new\n")
    assert remote.git("branch", "--format=%(refname:short)") == "prod"


def test_a_transfer_to_where_the_app_is_not_installed_gets_an_item(fleet, hub):
    hub.rename(fleet.add_hosted("acme/moved"), "other/moved")
    fleet.add_hosted("acme/plain")
    app = hub.add_app("acme")
    fleet.env |= {"LOOPS_APP_ID": str(app.id), "LOOPS_APP_KEY": app.pem, "LOOPS_GITHUB_TOKEN": ""}
    fleet.add_job()
    assert (endings(fleet.run()), causes(fleet)) == (
        {"plain": "merged"},
        [("moved", "The App is not installed for other")],
    )
