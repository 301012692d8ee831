"""The three-way merge of control files: objects by key, and lists of named things by name."""

from dataclasses import dataclass
from typing import Any

from loop_engine.store.problem import JsonPath

ABSENT: Any = type("Absent", (), {"__repr__": lambda _: "ABSENT"})()

# Lists of strings whose items stand alone. Others, such as a command's arguments, only make sense whole.
_NAME_LISTS = frozenset({"order", "repos", "hold_paths", "hide_paths", "protected_paths", "require", "ignore"})


@dataclass(frozen=True)
class Conflict:
    path: JsonPath
    local: Any
    remote: Any


def merge(base: Any, local: Any, remote: Any) -> tuple[Any, list[Conflict]]:
    """The merged value, which has the local side wherever there is a conflict."""
    conflicts: list[Conflict] = []
    return _merge(base, local, remote, (), conflicts), conflicts


def _merge(base: Any, local: Any, remote: Any, path: JsonPath, conflicts: list[Conflict]) -> Any:
    if same(local, base) or same(local, remote):
        return remote
    if isinstance(local, dict) and isinstance(remote, dict):
        return _merge_keys(base if isinstance(base, dict) else {}, local, remote, path, conflicts)
    if same(remote, base):
        return local
    if path[-1:] == ("updated_at",):
        return remote
    old, ours, theirs = (_by_name(side, path) for side in ([] if base is ABSENT else base, local, remote))
    if old is not None and ours is not None and theirs is not None:
        merged = _merge_keys(old, ours, theirs, path, conflicts)
        return [merged[name] for name in _order(list(old), list(ours), list(theirs), path, conflicts) if name in merged]
    conflicts.append(Conflict(path, local, remote))
    return local


def same(one: Any, other: Any) -> bool:
    """Equal as JSON, in which true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(item, other[key]) for key, item in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def _merge_keys(
    base: dict[str, Any], local: dict[str, Any], remote: dict[str, Any], path: JsonPath, conflicts: list[Conflict]
) -> dict[str, Any]:
    merged = {
        key: _merge(base.get(key, ABSENT), local.get(key, ABSENT), remote.get(key, ABSENT), (*path, key), conflicts)
        for key in remote | local
    }
    return {key: value for key, value in merged.items() if value is not ABSENT}


def _by_name(items: Any, path: JsonPath) -> dict[str, Any] | None:
    if not isinstance(items, list):
        return None
    named: dict[str, Any] = {}
    for item in items:
        if isinstance(item, dict) and isinstance(item.get("name"), str):
            name = f"{item['owner']}/{item['name']}" if "owner" in item else item["name"]
            named["".join(name.lower().split())] = item
        elif isinstance(item, str) and path and path[-1] in _NAME_LISTS:
            named[item.strip()] = item
    return named if len(named) == len(items) else None


def _order(
    base: list[str], local: list[str], remote: list[str], path: JsonPath, conflicts: list[Conflict]
) -> list[str]:
    """The order of the side that reordered, with the other side's additions where it put them."""
    shared = set(base) & set(local) & set(remote)
    old, ours, theirs = ([name for name in side if name in shared] for side in (base, local, remote))
    if old != ours != theirs != old:
        conflicts.append(Conflict(path, local, remote))
    order, other = (remote, local) if ours == old else (local, remote)
    placed = set(order)
    ahead_of: dict[str, list[str]] = {}
    additions: list[str] = []
    for name in other:
        if name in placed:
            ahead_of[name], additions = additions, []
        else:
            additions.append(name)
    return [each for name in order for each in (*ahead_of.get(name, ()), name)] + additions
