"""The short cuts in the git wrapper give what plain git gives."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loop_engine.git import Entry, Git, GitError, reader
from loop_engine.store.files import CommitFiles
from rig.fleet import Repo

# "a-" and "a.b" sort before the folder "a", and after the file.
PATHS = st.lists(st.sampled_from(["a", "a-", "a.b", "a0"]), min_size=1, max_size=3).map("/".join)
MODES = st.sampled_from(["100644", "100755", "120000", "160000", None])


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    git = Git.scratch(tmp_path_factory.mktemp("git") / "scratch")
    return git, git.blob(b"x").oid


@settings(max_examples=60)
@given(st.lists(st.dictionaries(PATHS, MODES, max_size=3), min_size=2, max_size=3))
def test_an_edited_tree_is_the_one_that_an_index_makes(scratch, edits):
    (git, oid), tree = scratch, None
    for edit in edits:
        changes = {path: mode and Entry(mode, oid) for path, mode in edit.items()}
        with git.index(tree) as index:
            index.stage(changes)
            expected = index.text("write-tree")
        tree = git.tree_with(tree, changes)
        assert tree == expected


@pytest.mark.parametrize("path", [".git/config", "a/../b", "a/.GIT/b", "git~1/b", "/a"])
def test_a_path_that_git_forbids_never_enters_a_tree(scratch, path):
    git, oid = scratch
    assert git.entries(git.tree_with(None, {path: Entry("100644", oid)})) == {}


def test_a_missing_tree_is_not_taken_for_an_empty_one(scratch):
    git, oid = scratch
    with pytest.raises(GitError, match="missing"):
        git.tree_with("1" * 40, {"a": Entry("100644", oid)})


def test_odd_names_are_read_and_missing_ones_do_not_shift_later_answers(tmp_path):
    files = {"a\nb": b"1", "c\r": b"", "d e/\udcff": b"\0\n" * 100_000, "p/q": b"4"}
    repo = Repo.create(tmp_path / "repo", files, bare=False)
    git = Git(repo.path)
    for read in (lambda path: git.read("main", path), CommitFiles(git, repo.head).read):
        for missing in "no\nsuch\n", f"x\n{repo.head} blob 1\n", "p", "p/q/r", "../out", "a\0b", "":
            assert read(missing) is None
            assert {path: read(path) for path in files} == files
        assert read("./p/q") == b"4"


def test_reads_follow_a_repo_that_moves_is_packed_or_is_replaced(tmp_path):
    git = Git(tmp_path / "repo")
    assert git.commit_at("main") is None
    repo = Repo.create(git.path, {"a": "0"}, bare=False)
    for text in "123":
        assert git.commit_at("main") == repo.head
        repo.commit({"a": text})
        repo.git("gc", "-q", "--prune=now")
        assert git.read("main", "a") == text.encode()
    shutil.rmtree(git.path)
    Repo.create(git.path, {"a": "new"}, bare=False)
    assert git.read("main", "a") == b"new"


def test_a_reader_that_was_killed_is_replaced_and_threads_get_their_own_answers(tmp_path):
    names = [str(number) for number in range(50)]
    git = Git(Repo.create(tmp_path / "repo", {name: name for name in names}, bare=False).path)
    assert git.read("main", "0") == b"0"
    for process in reader._idle.values():
        process.kill()
        process.wait()
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda name: git.read("main", name).decode(), names)) == names
