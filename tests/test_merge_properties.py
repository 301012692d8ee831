"""The three-way merge against an oracle that knows only flat tables of facts."""

import json
from copy import deepcopy
from itertools import combinations

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from loop_engine.store.threeway import merge

many = settings(max_examples=settings.default.max_examples * 2)
NAMES = list("abcde")
scalars = st.sampled_from([0, 1, True, False, None, "", "x"])
CHOICES = {
    "notes": scalars,
    "merges": scalars,
    "command": st.lists(st.sampled_from(NAMES), max_size=2),  # only makes sense whole
    "hold_paths": st.lists(st.sampled_from(NAMES), unique=True),
    "checks": st.fixed_dictionaries({}, optional={"notes": scalars, "merges": scalars}),
}


def repos(name):
    return st.fixed_dictionaries({"name": st.just(name)}, optional=CHOICES)


registries = st.lists(st.sampled_from(NAMES), unique=True, max_size=4).flatmap(
    lambda names: st.fixed_dictionaries({"repos": st.tuples(*map(repos, names)).map(list)}, optional=CHOICES)
)
any_json = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "owner", "repos"]), inner),
    max_leaves=8,
)


def name_of(item):
    return item["name"] if isinstance(item, dict) else item


def parts(value, path=()):
    """Every value, by a path that has names in place of positions."""
    yield path, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from parts(item, (*path, key))
    elif isinstance(value, list) and path[-1] != "command":
        for item in value:
            yield from parts(item, (*path, name_of(item)))


def is_container(path, value):
    return isinstance(value, dict | list) and path[-1:] != ("command",)


def facts(document):
    return {path: "there" if is_container(path, value) else repr(value) for path, value in parts(document)}


def orders(document):
    lists = ((path, value) for path, value in parts(document) if is_container(path, value) and isinstance(value, list))
    return {path: list(map(name_of, value)) for path, value in lists}


@st.composite
def edits(draw, base):
    edited = deepcopy(base)
    for _ in range(draw(st.integers(1, 3))):
        path, part = draw(st.sampled_from([each for each in parts(edited) if is_container(*each)]))
        if isinstance(part, dict):
            key = draw(st.sampled_from(["notes", "merges"] if path[-1:] == ("checks",) else list(CHOICES)))
            part[key] = draw(CHOICES[key])
            if draw(st.integers(0, 3)) == 3:
                del part[key]
        elif (name := draw(st.sampled_from(NAMES))) not in map(name_of, part):
            part.insert(draw(st.integers(0, len(part))), draw(repos(name)) if path == ("repos",) else name)
        else:
            item = part.pop(list(map(name_of, part)).index(name))
            if draw(st.booleans()):
                part.insert(draw(st.integers(0, len(part))), item)
    return edited


sides = registries.flatmap(lambda base: st.tuples(st.just(base), edits(base), edits(base)))
# A few edits seldom meet.
shuffled = st.permutations(NAMES).map(lambda names: {"hold_paths": names})
rewritten = st.tuples(registries, registries, registries) | st.tuples(shuffled, shuffled, shuffled)


def shared_orders(*documents):
    """For each list that all have: the order, on each side, of the items that all have."""
    found = list(map(orders, documents))
    for path in set.intersection(*map(set, found)):
        yield path, [[name for name in side[path] if all(name in each[path] for each in found)] for side in found]


def clashes(base, local, remote):
    old, ours, theirs = map(facts, (base, local, remote))

    def within(path, table, document):
        inside = {key: fact for key, fact in table.items() if key[: len(path)] == path}
        return inside, {key: order for key, order in orders(document).items() if key in inside}

    for path in old | ours | theirs:
        if len({old.get(path), ours.get(path), theirs.get(path)}) == 3:
            yield path
        if path in old and (path in ours) != (path in theirs):  # removed on one side
            kept = (ours, local) if path in ours else (theirs, remote)
            yield from [path] * (within(path, *kept) != within(path, old, base))
    for path, three in shared_orders(base, local, remote):
        yield from [path] * all(one != other for one, other in combinations(three, 2))


@many
@given(sides | rewritten)
def test_there_is_a_conflict_exactly_where_the_edits_clash(sides):
    expected = set(clashes(*sides))
    outermost = {path for path in expected if not any(path[:depth] in expected for depth in range(len(path)))}
    assert outermost <= {conflict.path for conflict in merge(*sides)[1]} <= expected


@many
@given(sides)
def test_without_a_clash_no_edit_is_lost_and_nothing_is_invented_whichever_side_comes_first(sides):
    assume(not any(clashes(*sides)))
    base, local, remote = sides
    old, ours, theirs = map(facts, sides)
    chosen = {path: (theirs if ours.get(path) == old.get(path) else ours).get(path) for path in ours | theirs}
    for merged, conflicts in (merge(base, local, remote), merge(base, remote, local)):
        assert (facts(merged), conflicts) == ({path: fact for path, fact in chosen.items() if fact}, [])
        assert all(len(names) == len(set(names)) for names in orders(merged).values())
        for _, (before, mine, yours, result) in shared_orders(*sides, merged):
            assert result == (yours if mine == before else mine)


@given(any_json, any_json, any_json)
def test_one_edit_or_the_same_edit_twice_is_the_result_and_no_input_is_changed(base, edited, other):
    before = repr((base, edited, other))
    for local, remote in ((edited, base), (base, edited), (edited, edited)):
        merged, conflicts = merge(base, local, remote)
        assert (json.dumps(merged, sort_keys=True), conflicts) == (json.dumps(edited, sort_keys=True), [])
    assert bool(merge(base, edited, other)[1]) == bool(merge(base, other, edited)[1])
    assert repr((base, edited, other)) == before
