"""A source is one module and one row of the table."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from jsonschema import Draft202012Validator
from referencing import Registry, Resource

import loop_engine
from loop_engine.model.sources import SOURCES
from loop_engine.sources import source_named
from loop_engine.sources.__main__ import PATH, schema_text

PACKAGE = Path(loop_engine.__file__).parent
TOY = """
from loop_engine.model.scope import candidates
from loop_engine.model.task import Task
from loop_engine.sources.source import Proposal, Source


def plan(scene):
    proposal = Proposal()
    for repo in candidates(scene.job, scene.control.registry):
        with scene.visit(repo) as target:
            goal = f"Say {scene.job.options['word']}"
            proposal.tasks.append(Task(repo.name, "toy", repo, "Greet", goal, target.facts.head))
    return proposal


SOURCE = Source(plan, settings={"required": ["word"], "properties": {"word": {"enum": ["hello", "goodbye"]}}})
"""
LOADED = """
import atexit, sys
from loop_engine.cli import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main()
"""


def errors_in_an_editor(schemas, job):
    """It has only the files, and follows each reference itself."""
    files = {path.name: json.loads(path.read_text()) for path in schemas.iterdir()}
    registry = Registry().with_resources((name, Resource.from_contents(each)) for name, each in files.items())
    validator = Draft202012Validator(files["schedule.schema.json"], registry=registry)
    return [error.json_path for error in validator.iter_errors({"version": 2, "loops": [job]})]


def test_a_new_module_and_a_row_make_a_source_that_validates_and_runs(fleet, tmp_path):
    copy = Path(shutil.copytree(PACKAGE, tmp_path / "engine/src/loop_engine"))
    shutil.copytree(PACKAGE.parents[1] / "prompts", tmp_path / "engine/prompts")
    (copy / "sources/toy.py").write_text(TOY)
    table = copy / "model/sources.py"
    table.write_text(table.read_text().replace("SOURCES = {", 'SOURCES = {"toy": Traits(),'))

    def python(*args):
        env = fleet.env | {"PYTHONPATH": str(copy.parent)}
        return subprocess.run([sys.executable, *args], env=env, cwd=fleet.folder, capture_output=True, text=True)

    def loaded(done):
        return SOURCES.keys() & re.findall(r"loop_engine\.sources\.(\w+)", done.stderr)

    assert python("-m", "loop_engine.sources").returncode == 0
    shop = fleet.add_repo()
    fleet.add_job("grep -o 'Say hello' | head -1 > value.txt", source="toy", **{"with": {"word": "helo"}})
    checked = python("-c", LOADED, "validate")
    assert (checked.returncode, loaded(checked)) == (1, set())
    assert 'Did you mean "hello"?' in checked.stdout + checked.stderr
    assert errors_in_an_editor(copy / "schemas", fleet.jobs["polish"]) == ["$.loops[0].with.word"]

    fleet.jobs["polish"]["with"] = {"word": "hello"}
    fleet.save()
    assert errors_in_an_editor(copy / "schemas", fleet.jobs["polish"]) == []
    assert errors_in_an_editor(PACKAGE / "schemas", fleet.jobs["polish"]) == ["$.loops[0].source"]
    ran = python("-c", LOADED, "run", "polish")
    assert (ran.returncode, shop.read("value.txt")) == (0, "Say hello\n"), ran.stdout + ran.stderr
    assert loaded(ran) == set()


def test_the_generated_schema_is_current():
    assert PATH.read_text() == schema_text(), "Run `python -m loop_engine.sources`."


def settings_in(schema):
    for name, each in schema.get("properties", {}).items():
        yield name, each
        yield from settings_in(each.get("items", each))


def test_every_setting_is_described_and_bounded_and_its_default_is_valid():
    for source in SOURCES:
        Draft202012Validator.check_schema(schema := source_named(source).settings)
        for name, each in settings_in(schema):
            assert each.get("description"), (source, name)
            assert "maximum" in each or each.get("type") not in ("integer", "number"), (source, name)
            assert "default" not in each or Draft202012Validator(each).is_valid(each["default"]), (source, name)
