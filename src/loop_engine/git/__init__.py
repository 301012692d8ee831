"""The one way to call git. Commits are made with plumbing, so no hook runs and no work tree is needed."""

import os
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Literal

from loop_engine.errors import CannotStartError, LoopError
from loop_engine.git import reader, trees

TIMEOUT_SECONDS = 600
OLDEST_VERSION = (2, 38)  # merge-tree --write-tree
USUAL_DEFAULT_BRANCHES = ("main", "master", "trunk")
FILE_MODE = "100644"
ENGINE_NAME, ENGINE_EMAIL = "Loop Engine", "loop-engine@localhost"
BRANCHES, TAGS = "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"

# Paths that git accepts on every system. Any other is left for git's index to judge.
_PLAIN_PATH = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*", re.ASCII)
_BORROWED = "objects/info/alternates"
_MAX_GRAFTED_FOLDERS = 8  # each costs a process

# A hook or a wrapper may have left these behind; they would point git at another repo.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
# Whatever the user's own config says.
_SETTINGS = (
    *("core.hooksPath=/dev/null", "core.fsmonitor=false", "push.followTags=false", "push.gpgSign=false"),
    *("safe.bareRepository=all", "protocol.file.allow=always", "maintenance.auto=false"),
    *("log.showSignature=false", "grep.patternType=basic", "i18n.commitEncoding=UTF-8", "i18n.logOutputEncoding=UTF-8"),
)
_OPTIONS = tuple(word for setting in _SETTINGS for word in ("-c", setting))
_SCRATCH_CONFIG = """
[core]
autocrlf = false
eol = lf
safecrlf = false
excludesFile = /dev/null
attributesFile = /dev/null
splitIndex = false
ignoreStat = false
sparseCheckout = false
[gc]
auto = 0
[apply]
whitespace = nowarn
"""


class GitError(LoopError):
    pass


@dataclass(frozen=True)
class Entry:
    mode: str
    oid: str


@dataclass(frozen=True)
class Merged:
    tree: str
    conflicts: tuple[str, ...]


@dataclass(frozen=True)
class Git:
    path: Path
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    seconds: float | None = None  # that a command may take, where that is less than usual

    @classmethod
    def scratch(cls, path: Path) -> "Git":
        """A new bare repo of our own, which behaves the same whatever the user's git config says."""
        path.mkdir(parents=True)
        git = cls(path)
        git.run("init", "--quiet", "--bare", "--template=")
        (path / "info").mkdir()
        # A repo's own attributes still choose its line endings, but cannot name a program to run.
        (path / "info/attributes").write_text("* -filter -ident -working-tree-encoding !diff !merge\n")
        with (path / "config").open("a") as config:
            config.write(_SCRATCH_CONFIG)
        return git

    def with_env(self, **env: str) -> "Git":
        return replace(self, env={**self.env, **env})

    def _environment(self) -> dict[str, str]:
        env = {name: value for name, value in os.environ.items() if name not in _LOCATION_VARIABLES}
        return env | {
            "LC_ALL": "C",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_LITERAL_PATHSPECS": "1",
            # A folder that is no repo must not stand for the repo around it.
            "GIT_CEILING_DIRECTORIES": str(self.path.resolve().parent),
            **self.env,
        }

    def _start(self, *args: str, stderr: int = subprocess.PIPE) -> reader.Process:
        try:
            # In a session of its own git outlives a kill of the engine, and so leaves no lock file behind.
            return subprocess.Popen(
                ["git", "-C", str(self.path), *_OPTIONS, *args],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=self._environment(),
                start_new_session=True,
            )
        except FileNotFoundError:
            raise CannotStartError("git is not on PATH. Install git 2.38 or later.") from None

    def call(self, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        seconds = self.seconds or TIMEOUT_SECONDS
        with self._start(*args) as process, _in_time(args[0], seconds):
            try:
                stdout, stderr = process.communicate(stdin, seconds)
            except BaseException:
                process.terminate()  # on this signal git removes its lock files
                with suppress(subprocess.TimeoutExpired):
                    process.wait(5)
                process.kill()
                raise
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def _object(self, verb: Literal["info", "contents"], name: str) -> reader.Object | None:
        try:
            folder = self.path.stat()
        except OSError:
            return None
        if "\0" in name:
            return None
        # The inode tells a folder from an earlier one of the same name.
        repo = self.path, folder.st_ino, *self.env.items()
        start = partial(self._start, "cat-file", "--batch-command", "-z", stderr=subprocess.DEVNULL)
        with _in_time("cat-file", TIMEOUT_SECONDS):
            return reader.ask(repo, start, verb, name, TIMEOUT_SECONDS)

    def run(self, *args: str, stdin: bytes = b"") -> bytes:
        done = self.call(*args, stdin=stdin)
        if done.returncode != 0:
            raise GitError(f"git {args[0]} failed: {complaint(done)}")
        return done.stdout

    def text(self, *args: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.run(*args, stdin=stdin)).strip()

    def optional(self, *args: str) -> str | None:
        done = self.call(*args)
        return os.fsdecode(done.stdout).strip() if done.returncode == 0 else None

    def names(self, *args: str) -> list[str]:
        """The output of a command that was given -z."""
        return [os.fsdecode(name) for name in self.run(*args).split(b"\0") if name]

    def require_version(self) -> None:
        found = self.text("version")
        if tuple(map(int, re.findall(r"\d+", found)[:2])) < OLDEST_VERSION:
            raise CannotStartError(f"{found} is too old. Install git 2.38 or later.")

    def fetch(self, source: str, *refspecs: str) -> None:
        if (
            os.path.isdir(source)
            and not (self.path / _BORROWED).exists()
            and not self.text("for-each-ref", "--count=1")
        ):
            self._copy_history(Git(Path(source)), refspecs)
        options = ("--quiet", "--no-tags", "--prune", "--update-shallow", "--no-recurse-submodules")
        self.run("fetch", *options, "--", source, *refspecs)

    def borrow_from(self, source: Path) -> None:
        """For a scratch repo: read the objects of a bare repo that outlives it, so that a fetch copies nothing."""
        if (source / "objects").is_dir() and not (source / "shallow").exists() and "\n" not in str(source):
            (self.path / _BORROWED).write_bytes(os.fsencode(f"{source.absolute()}/objects\n"))

    def _copy_history(self, source: "Git", refspecs: Sequence[str]) -> None:
        """What a first fetch would bring, without hashing it all again. The fetch brings whatever this fails to."""
        names = (each.lstrip("+").partition(":")[0] for each in refspecs)
        find_objects = "rev-parse", "--path-format=absolute", "--git-path", "objects"
        if found := source.optional(*find_objects, *(f"--glob={name}" if "*" in name else name for name in names)):
            objects, _, wanted = found.partition("\n")
            options = ("-q", "--revs", "--window=0", "--delta-base-offset", f"{self.text(*find_objects)}/pack/pack")
            borrowing = self.with_env(GIT_ALTERNATE_OBJECT_DIRECTORIES=objects)
            borrowing.call("pack-objects", *options, stdin=os.fsencode(f"{wanted}\n"))

    def commit_at(self, ref: str) -> str | None:
        found = self._object("info", f"{ref}^{{commit}}")
        return found.oid if found else None

    def tree_of(self, commit: str | None) -> str:
        if not commit:
            return self.text("mktree")
        if found := self._object("info", f"{commit}^{{tree}}"):
            return found.oid
        raise self._missing(commit)

    def date_of(self, commit: str) -> datetime | None:
        found = self._object("contents", commit)
        stamp = found and re.search(rb"^committer .*> (\d{1,11}) ", found.content, re.MULTILINE)
        return datetime.fromtimestamp(int(stamp[1]), UTC) if stamp else None

    def subject(self, commit: str) -> str:
        return self.run("log", "-1", "--format=%s", commit).decode(errors="replace").strip()

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.call("merge-base", "--is-ancestor", older, newer).returncode == 0

    def read(self, tree: str, path: str) -> bytes | None:
        found = self._object("contents", f"{tree}:{path}")
        return found.content if found and found.kind == "blob" else None

    def size(self, oid: str) -> int:
        """0 for what is missing, such as a submodule's commit."""
        return found.size if (found := self._object("info", oid)) else 0

    def blobs(self, oids: Sequence[str]) -> Iterator[bytes]:
        for oid in oids:
            if (found := self._object("contents", oid)) is None:
                raise self._missing(oid)
            yield found.content

    def listing(self, name: str) -> trees.Listing:
        """What lies directly in the tree of this name, such as `main:docs`. Nothing, if it is no tree."""
        found = self._object("contents", name)
        return trees.parse(found.content, len(found.oid) // 2) if found and found.kind == "tree" else {}

    def _missing(self, name: str) -> GitError:
        return GitError(f"Object {name} is missing from {self.path}. Fetch the full history and try again.")

    def entries(self, tree: str, *paths: str) -> dict[str, Entry]:
        found = {}
        for line in self.names("ls-tree", "-rz", "--full-tree", tree, "--", *paths):
            facts, _, path = line.partition("\t")
            mode, _, oid = facts.split()
            found[path] = Entry(mode, oid)
        return found

    def changed(self, old: str, new: str) -> dict[str, Entry | None]:
        """Each path that differs, with its new entry. A rename counts as both of its paths."""
        fields = self.names("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new)
        changes: dict[str, Entry | None] = {}
        for facts, path in zip(fields[::2], fields[1::2], strict=True):
            _, mode, _, oid, status = facts.split()
            changes[path] = None if status == "D" else Entry(mode, oid)
        return changes

    def patch(self, old: str, new: str) -> bytes:
        options = ("--binary", "--full-index", "--no-renames", "--no-ext-diff", "--no-textconv")
        return self.run("diff-tree", "-p", *options, old, new)

    def blob(self, content: bytes, mode: str = FILE_MODE) -> Entry:
        return Entry(mode, self.text("hash-object", "-w", "--stdin", stdin=content))

    @contextmanager
    def index(self, tree: str | None) -> Iterator["Git"]:
        """This repo, with a throwaway index that holds `tree`."""
        with tempfile.TemporaryDirectory(prefix="loops-index-") as folder:
            git = self.with_env(GIT_INDEX_FILE=f"{folder}/index")
            git.run("read-tree", tree or "--empty")
            yield git

    def tree_with(self, tree: str | None, changes: Mapping[str, Entry | None]) -> str:
        """`tree` with these paths replaced; None removes one."""
        folders = {folder for path in changes for folder in PurePosixPath(path).parents}
        if len(folders) <= _MAX_GRAFTED_FOLDERS and not any(
            PurePosixPath(path) in folders or not _PLAIN_PATH.fullmatch(path) for path in changes
        ):
            root = self.tree_of(tree) if tree else None
            return (self._graft(root, changes) if changes else root) or self.tree_of(None)
        with self.index(tree) as git:
            git.stage(changes)
            return git.text("write-tree")

    def _graft(self, tree: str | None, changes: Mapping[str, Entry | None]) -> str | None:
        """Rewrites only the folders on the way, where an index would hold every file. None if nothing is left."""
        before = self.listing(tree) if tree else {}
        if tree and not before and not self._object("info", tree):
            raise self._missing(tree)
        after, deeper = dict(before), defaultdict[bytes, dict[str, Entry | None]](dict)
        for path, entry in changes.items():
            first, _, rest = path.partition("/")
            name = first.encode()
            if rest:
                deeper[name][rest] = entry
            elif entry:
                after[name] = entry.mode.encode(), bytes.fromhex(entry.oid)
            elif name in after and not trees.is_folder(after[name][0]):
                del after[name]
        for name, inner in deeper.items():
            old = before[name][1].hex() if name in before and trees.is_folder(before[name][0]) else None
            if new := self._graft(old, inner):
                after[name] = trees.FOLDER_MODE, bytes.fromhex(new)
            elif old:
                del after[name]
        if not after or after == before:
            return tree if after else None
        return self.text("hash-object", "-w", "-t", "tree", "--stdin", stdin=trees.render(after))

    def stage(self, changes: Mapping[str, Entry | None]) -> None:
        absent = Entry("0", "0" * 40)
        lines = (f"{(entry or absent).mode} {(entry or absent).oid}\t{path}" for path, entry in changes.items())
        self.run("update-index", "-z", "--index-info", stdin=null_separated(lines))

    def tree_with_patch(self, tree: str, patch: bytes) -> str:
        with self.index(tree) as git:
            git.run("apply", "--cached", "--allow-empty", stdin=patch)
            return git.text("write-tree")

    def commit(self, tree: str, parents: Sequence[str], message: str, when: datetime | None = None) -> str:
        """A commit by the engine. With `when`, the same arguments always give the same commit."""
        env: dict[str, str] = {}
        for role in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{role}_NAME": ENGINE_NAME, f"GIT_{role}_EMAIL": ENGINE_EMAIL}
            if when:
                env[f"GIT_{role}_DATE"] = f"@{int(when.timestamp())} +0000"
        options = [word for parent in parents for word in ("-p", parent)]
        text = message.replace("\0", "").strip().encode(errors="replace") + b"\n"
        return Git(self.path, env | dict(self.env)).text("commit-tree", "--no-gpg-sign", *options, tree, stdin=text)

    def merge(self, ours: str, theirs: str) -> Merged:
        """The merged tree, in which conflicted files hold markers."""
        options = ("--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories")
        done = self.call("merge-tree", *options, ours, theirs)
        if done.returncode not in (0, 1) or not done.stdout:
            raise GitError(f"git merge-tree failed: {complaint(done)}")
        tree, *conflicts = (os.fsdecode(name) for name in done.stdout.split(b"\0") if name)
        return Merged(tree, tuple(conflicts))


@contextmanager
def _in_time(command: str, seconds: float) -> Iterator[None]:
    try:
        yield
    except subprocess.TimeoutExpired:
        raise GitError(f"git {command} did not finish in {seconds:g} s.") from None


def null_separated(items: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(item) + b"\0" for item in items)


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    """What git said, on one line, without hints or a password in a URL."""
    lines = done.stderr.decode(errors="replace").splitlines()
    said = " ".join(line.strip() for line in lines if line.strip() and not line.startswith("hint:"))
    return re.sub(r"(?<=://)[^/@\s]+@", "", said)[:600] or f"exit status {done.returncode}"
