"""The change that `init` makes to the control repo. It adds what is missing, so making it twice changes nothing."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from loop_engine.errors import CannotStartError, LoopError
from loop_engine.generate.outputs import pending
from loop_engine.git import Git
from loop_engine.model.config import Engine
from loop_engine.model.control import Control
from loop_engine.run.instructions import SHIPPED
from loop_engine.setup.engine import SCHEMAS_IN_CONTROL, is_fork
from loop_engine.store.document import parse, render
from loop_engine.store.draft import Draft
from loop_engine.store.files import REGISTRY, SCHEDULE, SCHEMA_OF, SETTINGS, STATE, CommitFiles
from loop_engine.store.loading import load


@dataclass(frozen=True)
class Choices:
    control_repo: str | None
    repos: tuple[dict[str, str], ...]  # entries for the registry
    timezone: str | None
    engine: Engine | None  # None leaves the settings as they are


def start_repo(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / ".git").exists():
        Git(folder).run("init", "--quiet", "--initial-branch=main")


def configure(draft: Draft, choices: Choices) -> Control:
    _take_in_local_work(draft)
    if not is_fork(files := as_drafted(draft)):
        for path, content in starter_files():
            # The owner may have removed a prompt on purpose.
            if files.read(path) is None and (path in SCHEMA_OF or choices.engine):
                draft.put(path, content)
    _record(draft, choices)
    control = load(files := as_drafted(draft))
    for path, generated in pending(files, control).items():
        draft.entries[path] = None if generated is None else files.git.blob(generated)
    return control


def as_drafted(draft: Draft) -> CommitFiles:
    return CommitFiles(draft.files.git, draft.tree() or draft.files.commit)


def _take_in_local_work(draft: Draft) -> None:
    """Commits that an offline `init` left, and control files or prompts that were never committed."""
    git, head = draft.files.git, draft.files.commit
    if head and (local := git.commit_at("HEAD")) and not git.is_ancestor(local, head):
        if not git.optional("merge-base", local, head):
            raise LoopError("The repo on GitHub has another history. Clone it and run `loops init` in the clone.")
        if (merged := git.merge(head, local)).conflicts:
            raise LoopError(f"{', '.join(merged.conflicts)} changed both here and on GitHub. Run `git pull` first.")
        draft.entries |= git.changed(head, merged.tree)
        draft.also_parent = local
    for path in git.names("ls-files", "-z", "--others", "--exclude-standard", "--", *SCHEMA_OF, "prompts"):
        if draft.files.read(path) is None:
            draft.put(path, (git.path / path).read_bytes())
            draft.from_disk.add(path)


def control_file(name: str, value: dict[str, Any]) -> bytes:
    """For a new control repo, from another's."""
    kept = {key: item for key, item in value.items() if key not in ("$schema", "control_repo")}
    return render({"$schema": f"./{SCHEMAS_IN_CONTROL}{SCHEMA_OF[name]}.schema.json", **kept})


def starter_files() -> Iterator[tuple[str, bytes]]:
    documents = {
        SCHEDULE: parse(SCHEDULE, (SHIPPED / SCHEDULE).read_bytes()).value,
        REGISTRY: {"version": 2, "repos": []},
        SETTINGS: {"version": 3, "agents": {}},
        STATE: {"version": 2, "rotation_cursor": 0, "loops": {}},
    }
    for name, value in documents.items():
        yield name, control_file(name, value)
    # The schemas are copied, so that editors find them offline and whoever hosts the engine.
    for schema in (resources.files("loop_engine") / "schemas").iterdir():
        yield SCHEMAS_IN_CONTROL + schema.name, schema.read_bytes()
    for path in sorted((SHIPPED / "prompts").rglob("*.md")):
        yield path.relative_to(SHIPPED).as_posix(), path.read_bytes()


def _record(draft: Draft, choices: Choices) -> None:
    files = as_drafted(draft)
    load(files)  # what follows relies on their shape

    def written(name: str) -> Any:
        return parse(name, files.read(name) or b'{"version": 3}').value

    edits: dict[str, dict[str, Any]] = {
        SCHEDULE: {"control_repo": choices.control_repo, "timezone_default": choices.timezone},
        REGISTRY: {"repos": _with_repos(written(REGISTRY)["repos"], choices.repos)},
        SETTINGS: {"engine": choices.engine and asdict(choices.engine)},
    }
    for name, keys in edits.items():
        if (edited := written(name) | {key: value for key, value in keys.items() if value}) != written(name):
            draft.put(name, render(edited))


def _with_repos(listed: list[dict[str, Any]], wanted: Iterable[dict[str, str]]) -> list[dict[str, Any]]:
    def key(entry: dict[str, Any]) -> str:
        return f"{entry['owner'].strip()}/{entry['name'].strip()}".lower()

    repos = {key(entry): entry for entry in listed}
    for entry in wanted:
        if "path" not in entry:
            repos.setdefault(key(entry), entry)
        elif all(each.get("path") != entry["path"] for each in repos.values()):
            if key(entry) in repos:
                fix = f"List {entry['path']} in {REGISTRY} yourself, under another name."
                raise CannotStartError(f"Another repo is called {key(entry)}. {fix}")
            repos[key(entry)] = entry
    return list(repos.values())
