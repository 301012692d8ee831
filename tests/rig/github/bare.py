"""A bare git repo on disk."""

import json
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

GIT_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def email_of(login):
    return f"{login}@users.noreply.github.com"


@dataclass
class Commit:
    sha: str
    tree: str
    parents: list[str]
    name: str
    email: str
    date: datetime
    message: str

    @property
    def login(self):
        local, _, host = self.email.partition("@")
        return local.split("+")[-1] if host == "users.noreply.github.com" else None


class Bare:
    """Created on first use, so a copy of a template costs nothing until git has to run in it."""

    def __init__(self, folder, default_branch, template=None):
        self._folder, self._default_branch, self._template = folder, default_branch, template
        self.refs = dict(template.refs) if template else {}
        self._answers = template._answers if template else {}

    @property
    def path(self):
        if not self._folder.exists():
            if self._template:
                shutil.copytree(self._template.path, self._folder)
            else:
                init = ["git", "init", "-q", "--bare", "--template=", "-b", self._default_branch, self._folder]
                subprocess.run(init, env=GIT_ENV, check=True)
        return self._folder

    def call(self, *args, stdin=b"", **env):
        return subprocess.run(["git", "-C", self.path, *args], input=stdin, env=GIT_ENV | env, capture_output=True)

    def run(self, *args, **options):
        done = self.call(*args, **options)
        if done.returncode:
            raise RuntimeError(f"git {args[0]}: {done.stderr.decode()}")
        return done.stdout.decode(errors="replace").rstrip("\n")

    def ask(self, *args):
        """The output, or None on failure, of a question about hashes. It never changes, so copies share it."""
        if args not in self._answers:
            done = self.call(*args)
            self._answers[args] = None if done.returncode else done.stdout.decode(errors="replace")
        return self._answers[args]

    def reload(self):
        listed = self.run("for-each-ref", "--format=%(refname) %(objectname)")
        self.refs = dict(line.split(" ") for line in listed.split("\n") if line)

    def set_ref(self, ref, sha):
        self.run("update-ref", ref, sha)
        self.refs[ref] = sha

    def resolve(self, name):
        for prefix in ("refs/heads/", "refs/", ""):
            if prefix + name in self.refs:
                return self.refs[prefix + name]
        return self.call("rev-parse", "-q", "--verify", f"{name}^{{commit}}").stdout.decode().strip() or None

    def contains(self, descendant, ancestor):
        return self.ask("merge-base", "--is-ancestor", ancestor, descendant) is not None

    def conflicts(self, ours, theirs):
        return self.ask("merge-tree", "--write-tree", ours, theirs) is None

    def merged_tree(self, ours, theirs):
        done = self.call("merge-tree", "--write-tree", ours, theirs)
        return None if done.returncode else done.stdout.decode().strip()

    def log(self, *revisions):
        """Oldest first."""
        text = self.ask("log", "-z", "--reverse", "--format=%H%n%T%n%P%n%an%n%ae%n%at%n%B", *revisions)
        rows = (entry.split("\n", 6) for entry in text.split("\0")[:-1])
        return [
            Commit(sha, tree, parents.split(), name, email, datetime.fromtimestamp(int(at), UTC), message.rstrip("\n"))
            for sha, tree, parents, name, email, at, message in rows
        ]

    def entries(self, sha, pathspec):
        """(kind, object, path) for each match."""
        rows = (row.split("\t", 1) for row in self.ask("ls-tree", "-z", sha, "--", pathspec).split("\0")[:-1])
        return [(*facts.split()[1:], path) for facts, path in rows]

    def commit_tree(self, tree, parents, message, name, email=None):
        return self.run(
            "commit-tree",
            tree,
            *(f"-p{parent}" for parent in parents),
            stdin=message.encode(),
            GIT_AUTHOR_NAME=name,
            GIT_AUTHOR_EMAIL=email or email_of(name),
            GIT_COMMITTER_NAME="GitHub",
            GIT_COMMITTER_EMAIL="noreply@github.com",
        )

    def commit_files(self, ref, parent, files, message, author):
        def data(content):
            return b"data %d\n%s\n" % (len(content), content)

        script = [f"commit {ref}\nmark :1\ncommitter {author} <{email_of(author)}> {int(time.time())} +0000\n".encode()]
        script += [data(message.encode()), f"from {parent}\n".encode() if parent else b""]
        for path, content in files.items():
            quoted = json.dumps(str(path), ensure_ascii=False)
            if content is None:
                script.append(f"D {quoted}\n".encode())
                continue
            content = content.read_bytes() if isinstance(content, Path) else content
            content = content.encode() if isinstance(content, str) else content
            script += [f"M {755 if content.startswith(b'#!') else 644} inline {quoted}\n".encode(), data(content)]
        self.refs[ref] = self.run("fast-import", "--quiet", "--force", stdin=b"".join([*script, b"\nget-mark :1\n"]))
        return self.refs[ref]
