"""A control repo and its targets on disk, driven through the real command line."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from rig import forking

BACKLOG = "docs/IMPROVEMENTS.md"
ACME = Path(__file__).parents[1] / "fixtures/acme"
# The smallest project with a check that can fail: value.txt must never say "bad". As a word, for a commit's id in a
# conflict marker can spell it too.
PROJECT = {"value.txt": "old\n", "check.sh": "! grep -w bad value.txt\n", BACKLOG: "- [ ] Renew the value\n"}
GOOD_EDIT = "echo new > value.txt"


def git(folder, *args):
    identity = ("-c", "user.name=Owner", "-c", "user.email=owner@example.com")
    done = subprocess.run(["git", "-C", folder, *identity, *args], capture_output=True, errors="surrogateescape")
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write_files(folder, files):
    """None removes a file; a dict or list is written as JSON."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_bytes((content if isinstance(content, str) else json.dumps(content, indent=2) + "\n").encode())


class Repo:
    def __init__(self, path):
        self.path = Path(path)

    @classmethod
    def create(cls, path, files, *, bare=True, branch="main"):
        Path(path).mkdir(parents=True)
        git(path, "init", "-q", "-b", branch, *(["--bare"] if bare else []))
        repo = cls(path)
        if files:
            repo.commit(files, branch=branch)
        return repo

    def git(self, *args):
        return git(self.path, *args)

    def commit(self, files, *, branch="main", message="The owner's edit"):
        if (self.path / ".git").exists():
            write_files(self.path, files)
            self.git("add", "-Af")
            self.git("commit", "-qm", message, "--allow-empty")
            return self.git("rev-parse", "HEAD")
        with tempfile.TemporaryDirectory() as folder:
            git(folder, "clone", "-q", self.path, ".")
            if self.git("branch", "--list", branch):
                git(folder, "checkout", "-q", branch)
            commit = Repo(folder).commit(files, message=message)
            git(folder, "push", "-q", "origin", f"HEAD:refs/heads/{branch}")
        return commit

    def read(self, path, ref="main"):
        shown = subprocess.run(["git", "-C", self.path, "show", f"{ref}:{path}"], capture_output=True)
        return shown.stdout.decode(errors="replace")

    def files(self, ref="main"):
        return self.git("ls-tree", "-rz", "--name-only", ref).strip("\0").split("\0")

    def subjects(self, ref="main"):
        return self.git("log", "--format=%s", ref).splitlines()

    @property
    def head(self):
        return self.git("rev-parse", "main")

    @property
    def branches(self):
        """The engine's own."""
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads/loop").split()


class Fleet:
    def __init__(self, root):
        self.root = root
        self.starts_afresh = False  # see rig.forking
        self.folder = root / "control"
        self.control = Repo.create(self.folder, {}, bare=False)
        self.repos = []
        self.registry = {}
        self.jobs = {}
        self.settings = {"version": 3, "agents": {}}
        (root / "home").mkdir()
        (root / "tmp").mkdir()
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(root / "home"),
            "TMPDIR": str(root / "tmp"),
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def add_repo(self, name="shop", files=None, *, bare=True, default_branch="main", **keys):
        files = {name: content for name, content in (PROJECT | (files or {})).items() if content is not None}
        repo = Repo.create(self.root / "targets" / name, files, bare=bare, branch=default_branch)
        entry = {"owner": "acme", "name": name, "path": f"../targets/{name}", "verify": ["sh check.sh"]} | keys
        self.repos.append({key: value for key, value in entry.items() if value is not None})
        return repo

    def connect(self, hub):
        self.hub = hub
        self.env |= {"GITHUB_API_URL": hub.url, "GITHUB_SERVER_URL": hub.url, "LOOPS_GITHUB_TOKEN": hub.token.value}

    def add_hosted(self, name="acme/shop", files=None, keys=None, **fields):
        """A target in the stand-in. `keys` go in the registry, and `fields` to the stand-in."""
        owner, _, short = name.partition("/")
        self.repos.append({"owner": owner, "name": short, "verify": ["sh check.sh"]} | (keys or {}))
        return self.hub.add_repo(name, PROJECT | (files or {}), **{"ci": "sh check.sh"} | fields)

    def add_job(self, script=GOOD_EDIT, name="polish", **keys):
        """A backlog job whose agent is a shell script. It commits everything added so far."""
        self.settings["agents"][name] = {"command": ["sh", "-c", script]}
        job = {"name": name, "schedule": "45 1 * * *", "source": "backlog", "agent": name, "merges": True}
        self.jobs[name] = job | keys
        self.save()

    def save(self):
        self.control.commit(
            {
                "schedule.json": {"version": 2, "loops": list(self.jobs.values())},
                "registry.json": {"version": 2, "repos": self.repos} | self.registry,
                "loop-settings.json": self.settings,
            }
        )
        if self.control.git("remote"):
            self.control.git("push", "-q", "origin", "main")

    def add_remote(self):
        remote = Repo.create(self.root / "control.git", {})
        self.control.git("remote", "add", "origin", remote.path)
        self.control.git("push", "-q", "origin", "main")
        return remote

    def argv(self, *args, module="loop_engine"):
        return [sys.executable, "-m", module, "-C", str(self.folder), *map(str, args)]

    def loops(self, *args, expect=0, module="loop_engine"):
        done = forking.run(self.argv(*args, module=module), self.env, self.root, afresh=self.starts_afresh)
        assert "Traceback" not in done.stderr, done.stderr
        assert expect in (None, done.returncode), done.stdout + done.stderr
        return done

    def run(self, *args, job="polish", expect=0, now=None):
        return json.loads(
            self.loops(*(["--now", now] if now else []), "run", job, "--json", *args, expect=expect).stdout
        )

    @property
    def state(self):
        return json.loads((self.folder / "state.json").read_text())

    @property
    def needs(self):
        return list(self.state.get("needs_you", {}).values())

    @property
    def records(self):
        return [json.loads(path.read_text()) for path in sorted(self.folder.glob("runs/*/*/*.json"))]


def codes(record):
    return [reason["code"] for task in record["tasks"] for reason in task["reasons"]]


def outcomes(record):
    return [(task["repo"].partition("/")[2], task["outcome"]) for task in record["tasks"]]


def index_settings():
    """This machine's own way to its package indexes, for tests that really install something."""
    keep = ("PIP_", "UV_", "NPM_", "npm_", "SSL_", "NODE_EXTRA", "REQUESTS_", "CURL_", "HOME", "XDG_CONFIG")
    return {
        name: value for name, value in os.environ.items() if name.startswith(keep) or name.upper().endswith("_PROXY")
    }
