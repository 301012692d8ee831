"""The files source: its memory and order against real git, then whole runs."""

import json
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from loop_engine.checks.diff import read_diff
from loop_engine.git import Git
from loop_engine.model.config import Job, Limits, Registry, Repo, Schedule, Settings
from loop_engine.model.control import Control
from loop_engine.model.hosting import RepoFacts
from loop_engine.model.paths import inside
from loop_engine.model.result import Result
from loop_engine.model.state import Change, Claim, Evidence, Skipped, State
from loop_engine.model.wishes import Wishes
from loop_engine.run.bookkeeping import apply
from loop_engine.sources.files import SOURCE
from loop_engine.sources.files.tasks import LARGEST_COUNTED
from loop_engine.sources.source import Ending, Scene, Target
from rig.fleet import codes, outcomes


class Desk:
    """The source with real repos and the engine's own bookkeeping, and the test in place of work and publish."""

    def __init__(self, folder):
        self.git, self.state, self.now = Git.scratch(folder / "git"), State(), datetime(2026, 3, 2, 3, 30, tzinfo=UTC)
        self.job = Job("tend", "manual", source="files", options={"glob": "*.md"}, limits=Limits(tasks=20, open_prs=20))
        self.repos, self.heads, self.unreadable = {}, {}, set()

    def set(self, **options):
        self.job = replace(self.job, options={**self.job.options, **options})

    def tree(self, files, repo):
        entries = {
            path: self.git.blob(text.encode()) if isinstance(text, str) else text for path, text in files.items()
        }
        return self.git.tree_with(self.heads.get(repo), entries)

    def commit(self, files, repo="site", **keys):
        self.repos.setdefault(repo, Repo("acme", repo, **keys))
        self.heads[repo] = self.tree(files, repo)

    @contextmanager
    def visit(self, repo):
        forge = SimpleNamespace(mirror=lambda _: self.git)
        yield None if repo.name in self.unreadable else Target(repo, RepoFacts("main", self.heads[repo.name]), forge)

    def perform(self, todo):
        for effect in todo:
            apply(effect, SimpleNamespace(state=self.state), Claim("", "", self.now, self.now), self.now)

    def plan(self, days=0, only=None):
        self.now += timedelta(days=days, seconds=1)
        control = Control(Schedule(loops=(self.job,)), Registry(tuple(self.repos.values())), Settings(), self.state)
        scene = Scene(self.job, "run", control, self.now, only, self.visit, None, None, False, None, None, Wishes())
        self.proposal = SOURCE.plan(scene)
        self.perform(self.proposal.effects)
        return self.proposal.tasks

    def due(self, days=0):
        return [task.env["LOOP_FILE"] for task in self.plan(days)]

    def finish(self, task, edits=None, outcome=None):
        repo, outcome = task.repo.name, outcome or ("merged" if edits else "delivered")
        diff = read_diff(self.git, self.heads[repo], self.tree(edits, repo)) if edits else None
        self.perform(SOURCE.finish(task, Result(task.id, "done"), Ending("tend", "run", self.now, outcome, None, diff)))
        about = (
            task.source,
            task.revision,
            task.repo.key,
            "tend",
            "run",
            "branch",
            "head",
            Evidence("", True),
            self.now,
        )
        if outcome == "merged":
            self.commit(edits, repo)
        elif outcome == "open":
            self.state.changes[task.id] = Change(task.id, *about)
        elif outcome == "failed":
            self.state.skips[task.id] = Skipped(task.repo.key, task.source, task.revision, "failed", self.now)

    def finish_all(self, days=0):
        tasks = self.plan(days)
        for task in tasks:
            self.finish(task)
        return [f"{task.repo.name}/{task.env['LOOP_FILE']}" for task in tasks]

    @property
    def memory(self):
        return [key for key in self.state.job("tend").seen if not key.startswith("turn:")]


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def test_a_file_is_due_when_it_is_new_or_changed_and_our_edit_is_no_change(desk):
    desk.commit({"a.md": "a", "b.md": "b", "c.txt": "c"})
    a, b = desk.plan()
    desk.finish(a, {"a.md": "better"})
    desk.finish(b)
    assert desk.due(days=999) == []
    desk.commit({"a.md": "a"})
    assert desk.due() == []
    desk.commit({"a.md": "the owner's", "z.md": "new"})
    assert desk.due() == ["z.md", "a.md"]


def test_age_goes_by_the_calendar_and_the_oldest_is_first(desk):
    desk.set(max_age_days=7)
    desk.commit({"b.md": "b"})
    desk.finish_all()
    desk.commit({"a.md": "a"})
    desk.finish_all(days=1)
    assert desk.due(days=5) == []
    assert desk.due(days=0.9) == ["b.md"]
    assert desk.due(days=1) == ["b.md", "a.md"]


@pytest.mark.parametrize("outcome", ["deferred", "lost", "blocked"])
def test_what_was_not_worked_on_stays_due(desk, outcome):
    desk.commit({"a.md": "a"})
    desk.finish(desk.plan()[0], outcome=outcome)
    assert desk.due() == ["a.md"]


@pytest.mark.parametrize(
    ("days", "code", "due"),
    [(7, "rejected", ["a.md"]), (60, "rejected", []), (7, "closed-by-owner", []), (None, "x", [])],
)
def test_a_failed_file_that_is_meant_to_come_round_does_so_after_a_rest(desk, days, code, due):
    desk.set(**{"max_age_days": days} if days else {})
    desk.commit({"a.md": "a"})
    [task] = desk.plan()
    desk.state.skips[task.id] = Skipped(task.repo.key, task.source, task.revision, code, desk.now)
    assert desk.due(days=27) == []
    desk.plan(days=1)
    assert (desk.proposal.ask_again, desk.due()) == (bool(due), due)


def test_a_failed_file_waits_until_it_changes_whatever_its_name(desk):
    desk.set(max_age_days=1)
    desk.commit({"a.md": "a"})
    desk.finish(desk.plan()[0], outcome="failed")
    assert desk.due(days=9) == []
    desk.commit({"a.md": None, "b.md": "a"})
    assert desk.due() == desk.due() == []
    assert len(desk.state.skips) == 1
    desk.commit({"b.md": "mended"})
    assert (desk.due(), desk.state.skips) == (["b.md"], {})


def test_a_rename_is_no_change_and_a_copy_is_new(desk):
    desk.commit({"a.md": "a", "b.md": "b"})
    desk.finish_all()
    desk.commit({"a.md": None, "moved/a.md": "a", "twin.md": "a", "copy.md": "b"})
    assert len(due := desk.due()) == 2
    assert ("copy.md" in due, len(desk.memory)) == (True, 2)


def test_memory_is_dropped_only_for_what_is_gone(desk):
    desk.commit({"a.md": "a", "b.md": "b", "c.md": "c"})
    a, b, c = desk.plan()
    desk.finish(a), desk.finish(b), desk.finish(c, outcome="failed")
    desk.commit({"a.md": None, "c.md": None})
    desk.unreadable = {"site"}
    assert (desk.due(), len(desk.memory), len(desk.state.skips)) == ([], 2, 1)
    desk.unreadable = set()
    desk.set(glob="*.dm")
    assert (desk.due(), desk.memory, desk.state.skips) == ([], [b.id], {})
    assert "no file matches" in desk.proposal.remarks[0]
    desk.repos.clear()
    assert (desk.due(), desk.state.job("tend").seen) == ([], {})


def test_our_edits_to_other_files_are_no_change_either(desk):
    desk.set(may_edit="*.md")
    desk.commit({"a.md": "a", "b.md": "b", "c.md": "c", "d.md": "d", "e.md": "e"})
    a, b, c, _, e = desk.plan()
    desk.finish(b), desk.finish(c), desk.finish(e, outcome="failed")
    edits = {"b.md": "b2", "c.md": "c2", "d.md": "d2", "e.md": "e2", "new.md": "ours"}
    desk.finish(a, edits, "open")
    assert desk.due() == ["d.md"]
    desk.state.changes.clear()
    desk.commit(edits | {"c.md": "c2, and the owner's"})
    assert desk.due() == desk.due() == ["d.md", "c.md"]
    assert len(desk.memory) == 4


def test_a_folder_is_one_task(desk):
    desk.set(per="folder")
    desk.commit({"top.md": "t", "kb/a.md": "same", "kb/b.md": "same", "kb/deep/c.md": "c", "kb/x.txt": "x"})
    tasks = {task.env["LOOP_FILE"]: task for task in desk.plan()}
    assert sorted(tasks) == [".", "kb", "kb/deep"]
    assert inside(desk.git.entries(desk.heads["site"]), tasks["kb"].allow_paths) == ["kb/a.md", "kb/b.md"]
    desk.finish(tasks["kb"], {"kb/a.md": None, "kb/b.md": "b", "kb/new.md": "n"})
    assert desk.finish_all() == ["site/kb/deep", "site/."]
    desk.commit({"kb/x.txt": "y", "kb/deep/c.md": None, "moved/c.md": "c"})
    assert desk.due() == []
    desk.commit({"kb/new.md": None, "kb/renamed.md": "n"})
    assert desk.due() == ["kb"]


def test_repos_take_turns_even_if_one_is_broken(desk):
    desk.job = replace(desk.job, limits=Limits(tasks=2))
    for repo, count in (("big", 4), ("red", 1), ("small", 1)):
        desk.commit({f"{number}.md": str(number) for number in range(count)}, repo)
    big, red = desk.plan()
    desk.finish(big), desk.finish(red, outcome="blocked")
    assert desk.finish_all() == ["small/0.md", "big/1.md"]
    assert desk.finish_all() == ["red/0.md", "big/2.md"]
    assert desk.plan(only=desk.repos["small"]) == []


def test_open_changes_wait_and_use_up_the_room(desk):
    desk.job = replace(desk.job, limits=Limits(open_prs=2))
    desk.commit({"a.md": "a", "b.md": "b", "c.md": "c"})
    a, b = desk.plan()
    desk.finish(a, {"a.md": "ours"}, "open")
    desk.commit({"a.md": "the owner's"})
    assert desk.due() == ["b.md"]
    desk.finish(b, {"b.md": "ours"}, "open")
    assert (desk.due(), [need.code for need in desk.state.needs_you.values()]) == ([], ["open-prs"])
    desk.state.changes.clear()
    assert (desk.due(), desk.state.needs_you) == (["c.md", "a.md"], {})


def test_each_odd_name_may_edit_itself_alone_and_some_never_match(desk):
    desk.set(glob=["*", "!*.txt"])
    odd = ["!a.md", "#a.md", "*.md", "?.md", "[a].md", "a.md", "a.md ", "a.md\u00a0", "a\\b.md", "d/a.md", "é $(x).md"]
    barred = {"secret/s.md": "s", "line\nbreak.md": "n", "caf\udce9.md": "l", "left.txt": "t", "locked.md": "l"}
    barred |= {"link.md": desk.git.blob(b"secret/s.md", "120000"), "sub.md": replace(desk.git.blob(b""), mode="160000")}
    desk.commit(dict.fromkeys(odd, "x") | barred, hide_paths=("secret/",), allow_paths=("*", "!locked.md"))
    tasks = desk.plan()
    assert sorted(task.env["LOOP_FILE"] for task in tasks) == sorted(odd)
    for task in tasks:
        assert inside([*odd, *barred], task.allow_paths) == [task.env["LOOP_FILE"]]
    assert [remark.split()[1] for remark in desk.proposal.remarks] == ["2", "1"]


def test_words_are_counted_in_any_script_and_encoding(desk):
    desk.set(max_words=3)
    utf16 = desk.git.blob("one two three".encode("utf-16"))
    desk.commit({"a.md": "# It's - one\r\ntwo", "b.md": "a b c d", "c.md": "这是一篇", "d.md": utf16, "e.md": ""})
    assert desk.due() == ["a.md", "d.md", "e.md"]


def test_a_huge_file_or_one_in_git_lfs_does_not_pass_for_a_short_one(desk):
    desk.set(max_words=300)
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 90000\n"
    desk.commit({"a.md": pointer, "b.md": "-" * (LARGEST_COUNTED + 1), "c.md": desk.git.blob("déjà".encode("cp1252"))})
    assert desk.due() == ["c.md"]


def test_thousands_of_files_cost_one_git_call(desk, monkeypatch):
    desk.commit(dict.fromkeys((f"d{number % 50}/{number}.md" for number in range(3000)), desk.git.blob(b"x")))
    calls, start = [], Git._start
    monkeypatch.setattr(Git, "_start", lambda git, *args, **keys: calls.append(args[0]) or start(git, *args, **keys))
    monkeypatch.setattr(Git, "_object", None)
    assert (len(desk.plan()), calls) == (20, ["ls-tree"])


def add_job(fleet, script='echo more >> "./$LOOP_FILE"', glob="notes/*", **keys):
    fleet.add_job(script, source="files", **{"with": {"glob": glob}} | keys)


def test_a_task_edits_its_own_file_only_and_the_state_names_none(fleet):
    odd = "notes/- [é] $(x) *.md"
    shop = fleet.add_repo(files={odd: "a\n", "notes/greedy.md": "b\n", "notes/skipped.md": "c\n"})
    script = 'echo more >> "$LOOP_FILE"; if grep -qx "File: notes/greedy.md"; then echo new > value.txt; fi'
    add_job(fleet, script)
    fleet.loops("skip", "notes/skipped.md")
    record = fleet.run(expect=None)
    assert (outcomes(record), codes(record)) == ([("shop", "merged"), ("shop", "failed")], ["path-not-allowed"])
    assert [shop.read(path) for path in (odd, "notes/greedy.md", "value.txt")] == ["a\nmore\n", "b\n", "old\n"]
    assert fleet.run()["reason"] == "idle"
    assert "notes" not in json.dumps([fleet.state["loops"], fleet.state["skips"]])
    fleet.loops("unskip", odd)
    assert outcomes(fleet.run()) == [("shop", "merged")]


def test_a_change_that_the_owner_closes_waits_until_the_file_changes(fleet):
    shop = fleet.add_repo(files={"notes/a.md": "a\n"})
    add_job(fleet, merges=False, **{"with": {"glob": "notes/*", "max_age_days": 0}})
    assert outcomes(fleet.run()) == [("shop", "open")]
    shop.git("branch", "-D", shop.branches[0])
    assert fleet.run()["tasks"] == []
    shop.commit({"notes/a.md": "b\n"})
    assert outcomes(fleet.run()) == [("shop", "open")]


def test_a_change_that_the_engine_withdraws_is_made_again(fleet):
    fleet.add_repo(files={"notes/a.md": "a\n"})
    add_job(fleet, hold_paths=["notes/*"], leaves_open=False)
    assert codes(fleet.run(expect=None))[0] == codes(fleet.run(expect=None))[0] == "requeued"


def test_a_job_that_only_inspects_writes_a_report(fleet):
    shop = fleet.add_repo(files={"notes/a.md": "a\n"})
    answer = {"findings": [{"title": "No title", "evidence": "Line 1"}], "not_covered": "Links"}
    add_job(fleet, f"echo '{json.dumps(answer)}'", steps=["inspect"], writes_prs=False)
    assert outcomes(fleet.run()) == [("shop", "delivered")]
    (report,) = (path.read_text() for path in fleet.folder.glob("reports/polish/*.md"))
    assert all(words in report for words in ("notes/a.md", "No title", "Links"))
    assert (fleet.run()["reason"], shop.branches) == ("idle", [])


@pytest.mark.parametrize(
    ("keys", "words"),
    [({}, '"with"'), ({"with": {"globs": "*"}}, '"glob" is missing'), ({"with": {"glob": "a\\"}}, "not a glob")],
)
def test_a_job_that_names_no_files_is_told_so(fleet, keys, words):
    fleet.add_repo()
    fleet.add_job(source="files", **keys)
    done = fleet.loops("run", "polish", expect=None)
    assert done.returncode
    assert words in done.stdout + done.stderr
