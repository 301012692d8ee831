"""The new repo's files, worked out from the old one's. Nothing is written here."""

from datetime import datetime

from loop_engine.model.markdown import inert
from loop_engine.setup.moving import notes
from loop_engine.setup.moving.checklist import Checklist, listed
from loop_engine.setup.moving.old import ASIDE, HISTORY, Json, Old
from loop_engine.setup.moving.schedule import convert_schedule
from loop_engine.setup.scaffold import control_file, starter_files
from loop_engine.store.files import KILLSWITCH, REGISTRY, SCHEDULE, SETTINGS, STATE

CHECKLIST, NOTES_LOG = f"{ASIDE}/CHECKLIST.md", f"{ASIDE}/notes-log.md"
_CAPS = ("auto_merge_cap_per_run", "auto_merge_weekly_cap")


def convert(old: Old, now: datetime) -> dict[str, bytes]:
    """All but what is carried over as it is."""
    todo = Checklist()
    registry = convert_registry(old.written(REGISTRY))
    documents = {SCHEDULE: convert_schedule(old, todo, now), REGISTRY: registry, SETTINGS: _settings(old, todo)}
    _name_the_rules(old, todo)
    _name_the_rest(old, todo)
    # Whatever a clone's settings say, git must not convert the line endings of what is kept byte for byte.
    kept = ("*.ics", f"/{STATE}", *(f"/{folder}/**" for folder in (*HISTORY, ASIDE)))
    attributes = "".join(f"{each} -text\n" for each in kept)
    texts = {".gitattributes": attributes, CHECKLIST: todo.render(), NOTES_LOG: notes_log(old)}
    files = dict(starter_files()) | {name: control_file(name, value) for name, value in documents.items()}
    files |= {path: text.encode(errors="backslashreplace") for path, text in texts.items()}
    return {path: content for path, content in files.items() if path not in old.carried}


def convert_registry(written: Json) -> Json:
    def converted(repo: Json) -> Json:
        found = notes.split(repo.get("notes") or "")
        return repo | ({"notes": found.standing} if found.log else {}) | ({"merges": False} if found.rules else {})

    return written | {"repos": list(map(converted, written["repos"]))}


def notes_log(old: Old) -> str:
    text = "# Log lines from the old registry's notes\n"
    for repo in old.registry.repos:
        if lines := notes.split(repo.notes).log:
            text += f"\n## {inert(repo.full_name)}\n\n" + "".join(f"- {inert(line)}\n" for line in lines)
    return text


def _name_the_rules(old: Old, todo: Checklist) -> None:
    for repo in old.registry.repos:
        found = notes.split(repo.notes)
        if found.rules and repo.role != "read-only":
            hints = ((inert(rule), listed(notes.keys_for(rule))) for rule in found.rules)
            lines = (f"  - {rule}" + (f" Perhaps {keys}." if keys else "") for rule, keys in hints)
            todo.rules.append("\n".join([inert(repo.full_name), *lines]))
        if flags := [line for line in found.log if line.startswith("FLAG")]:
            todo.fill_in.append(f"See whether this still stands in {inert(repo.full_name)}: {listed(flags)}")


def _settings(old: Old, todo: Checklist) -> Json:
    settings: Json = old.written(SETTINGS) | {"version": 3}
    policy = settings.get("merge_policy", {})
    caps = [key for key in _CAPS if key in policy]
    if not old.has_settings:
        what = "is a tool's permission list" if (old.root / SETTINGS).exists() else "is missing"
        todo.fill_in.append(
            f"The old {SETTINGS} {what}, so your merge policy is unknown and nothing merges. Write your rules under "
            "`merge_policy`, then set `auto_merge` to true."
        )
    if caps:
        todo.changed.append(
            f"Merges are not counted, so these have no effect, nor the `budget_` keys: {listed(caps)}. A job's "
            "`limits.tasks` and `limits.open_prs` bound its work."
        )
    if "max_pr_diff_lines" in policy:
        todo.changed.append("`max_pr_diff_lines` has become `limits.diff_lines` in each job that opens PRs.")
    if "forbidden_paths" in policy:
        todo.changed.append("`forbidden_paths` holds every PR that edits one of them, a dependency update too.")
    if "markers" in settings:
        todo.changed.append("`markers` has no effect: a PR is the engine's because state.json says so.")
    merges_nothing = not old.has_settings or any(policy[key] == 0 for key in caps)
    return settings | {"merge_policy": policy | {"auto_merge": False}} if merges_nothing else settings


def _name_the_rest(old: Old, todo: Checklist) -> None:
    state = old.tidied(STATE)
    todo.fill_in.append(
        f"The old prompts are in `{ASIDE}/prompts/`, where no job reads them. Carry over any rule of your own in them, "
        "as a key or into `prompts/`."
    )
    if KILLSWITCH in old.carried:
        todo.fill_in.append(f"The old repo had a {KILLSWITCH}, so this one is stopped too. `loops resume` starts it.")
    todo.changed.append(f"The log lines from `notes` are in `{NOTES_LOG}`, and the old control files beside it.")
    for status, meaning in (("paused", "stay paused"), ("retired", "are retired, and stay for their records' sake")):
        if names := [name for name, entry in state.get("loops", {}).items() if entry.get("status") == status]:
            todo.changed.append(f"These entries of state.json {meaning}: {listed(names)}.")
    if names := [name for name, entry in state.get("loops", {}).items() if entry.get("status") == "running"]:
        todo.fill_in.append(
            f"A run of {listed(names)} was under way, or had died. If it left a repo half made, finish or delete "
            'that. Then set its `status` in state.json to "idle".'
        )
    if "merge_budget" in state:
        todo.changed.append("`merge_budget` stays in state.json, and has no effect.")
    if old.left_behind:
        todo.changed.append(f"These stay in the old repo only: {listed(old.left_behind)}.")
    if "glm/" in old.left_behind:
        todo.changed.append(
            "`glm/` is another agent's state. That agent goes on in the old repo, and its PRs are its own."
        )
