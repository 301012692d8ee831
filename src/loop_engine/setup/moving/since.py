"""A second call: what the old repo has gained since the last one, which the copies in version-2/ show."""

from collections.abc import Collection, Iterator

from loop_engine.setup.moving import notes
from loop_engine.setup.moving.checklist import listed
from loop_engine.setup.moving.convert import CHECKLIST, NOTES_LOG, convert_registry, notes_log
from loop_engine.setup.moving.old import ASIDE, Json, Old
from loop_engine.store import threeway
from loop_engine.store.document import parse, render
from loop_engine.store.files import KILLSWITCH, REGISTRY, SCHEDULE, SETTINGS, STATE, Files


def catch_up(old: Old, new: Files, changed_here: Collection[str], kept: Collection[str]) -> dict[str, bytes]:
    """The files to write. `kept` are those that both repos have changed, and that cannot be merged."""
    files = {NOTES_LOG: notes_log(old).encode(errors="backslashreplace")}
    todo = list(_not_brought(old, new, kept))
    before, now = (convert_registry(each) for each in (_last_seen(new, REGISTRY), old.written(REGISTRY)))
    registry, conflicts = threeway.merge(before, ours := _read(new, REGISTRY), now)
    registry, ruled = _with_new_rules(registry, before, now)
    if registry != ours:
        files[REGISTRY] = render(registry)
    if ruled:
        todo.append(f'These have a new standing rule in `notes`, and so `"merges": false`: {listed(ruled)}.')
    if places := [".".join(map(str, each.path)) for each in conflicts if each.path[-1:] != ("notes",)]:
        todo.append(f"Both repos changed these in {REGISTRY}, and this one's values stay: {listed(places)}.")
    if STATE in changed_here:
        state, _ = threeway.merge(_last_seen(new, STATE), ours := _read(new, STATE), old.written(STATE))
        files |= {STATE: render(state)} if state != ours else {}
    if paused := sorted(_paused(old.written(STATE)) - _paused(_last_seen(new, STATE))):
        todo.append(f"These were paused in the old repo, and so here: {listed(paused)}. `loops resume JOB` ends that.")
    checklist = new.read(CHECKLIST) or b""
    lines = (f"{item}\n".encode(errors="backslashreplace") for item in todo)
    if added := b"".join(b"- [ ] " + line for line in lines if b"- [ ] " + line not in checklist):
        files[CHECKLIST] = checklist + b"\n## Changed in the old repo since\n\n" + added
    return {path: content for path, content in files.items() if path != NOTES_LOG or path not in changed_here}


def _read(new: Files, path: str) -> Json:
    return dict(parse(path, new.read(path) or b"{}").value)


def _last_seen(new: Files, name: str) -> Json:
    return _read(new, f"{ASIDE}/{name}")


def _paused(state: Json) -> set[str]:
    return {name for name, entry in state.get("loops", {}).items() if entry.get("status") == "paused"}


def _not_brought(old: Old, new: Files, kept: Collection[str]) -> Iterator[str]:
    """The owner may have changed these only to stop the old jobs, which must not stop the new ones."""
    for name in (SCHEDULE, *[SETTINGS] * old.has_settings):
        if _last_seen(new, name) | {"updated_at": None} != old.written(name) | {"updated_at": None}:
            yield f"The old {name} has changed, and this one has not. Carry over what you want from `{ASIDE}/{name}`."
    if KILLSWITCH in old.carried and new.read(KILLSWITCH) is None:
        yield f"The old repo has a {KILLSWITCH}, and this one has none. `loops stop` stops it too."
    if kept:
        yield f"These differ from the old repo's, and stay as they are here: {listed(sorted(kept))}."


def _with_new_rules(registry: Json, before: Json, now: Json) -> tuple[Json, list[str]]:
    """A new rule stops merges again, though the owner has dealt with the repo's earlier ones."""

    def name(repo: Json) -> str:
        return f"{repo.get('owner')}/{repo['name']}"

    def rules(repo: Json) -> tuple[str, ...]:
        return notes.split(repo.get("notes", "")).rules

    had, has = ({name(repo): rules(repo) for repo in each.get("repos", ())} for each in (before, now))
    repos, ruled = [], []
    for repo in registry["repos"]:
        added = [rule for rule in has.get(name(repo), ()) if rule not in had.get(name(repo), ())]
        text = " | ".join(filter(None, (repo.get("notes"), *(rule for rule in added if rule not in rules(repo)))))
        repos.append(repo | {"notes": text, "merges": False} if added else repo)
        ruled += [name(repo)] * bool(added)
    return registry | {"repos": repos}, ruled
