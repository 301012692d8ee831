"""The manual against the product: its commands run, its examples validate, and its links lead somewhere.

A page's `sh` blocks run in order as one script, in the control repo that `reader` makes. A page that needs more has an
entry in SCENES, and a command that no test can run has one in NOT_RUN.
"""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from urllib.parse import unquote

import msgspec
import pytest

from loop_engine.model import checklist
from loop_engine.model.record import record_path
from loop_engine.model.skill import parse_skill
from loop_engine.store.schema import load_schema
from rig.fleet import ACME, BACKLOG, GOOD_EDIT, Repo, write_files
from rig.manual import LOOPS, PAGES, ROOT, Page, flags_of, public_commands, unknown_words
from rig.missions import add_mission
from rig.records import ran
from rig.tools import require

# By how the line starts. Its script and its flags are still checked.
NOT_RUN = {
    "scripts/test": "it is the suite that holds this test",
    ".ci/run": "it installs programs with sudo, and then runs this suite",
    "scripts/break": "it is a longer run of this suite's faults and properties",
    "scripts/benchmark": "it takes minutes, and needs a quiet machine",
    ".venv/bin/python benchmarks/": "it takes minutes, and needs a quiet machine",
    ".venv/bin/pytest tests/weakening": "it is a longer run of tests in this suite",
    "scripts/conformance": "it takes minutes; test_conformance.py runs the same scenarios",
    "PYTHONPATH=tests .venv/bin/python -c 'from rig.discovery": "it starts a real CLI, as test_skills_install.py does",
    "loops tick --forever": "it never ends; test_daemon.py runs it",
    "export LOOPS_NOTIFY=": "it names a live service; test_alerts.py sends to one on loopback",
}
SHIPPED_JOBS = json.loads((ROOT / "schedule.json").read_text())["loops"]


def every(*languages):
    return pytest.mark.parametrize("block", [each for page in PAGES for each in page.blocks(*languages)], ids=str)


def commands_in(block):
    return [line.strip() for line in block.text.replace("\\\n", " ").splitlines()]


def script_of(page):
    """It also saves each block that names its file."""
    lines = []
    for block in page.blocks() if page.blocks("sh") else ():
        if block.file:
            lines.append(f"printf %s {shlex.quote(block.text)} > {block.file}")
        elif block.language == "sh":
            lines += (line for line in commands_in(block) if not line.startswith(tuple(NOT_RUN)))
    return "\n".join(lines)


def test_every_block_is_of_a_kind_that_is_checked():
    """A `text` block is output or a synopsis, so it holds no line to paste."""
    for block in (block for page in PAGES for block in page.blocks()):
        assert block.language in ("sh", "json", "yaml", "markdown", "text"), f"{block} names no known language"
        pasteable = re.search(r"(?m)^(loops [a-z]|scripts/|git |{)", block.text)
        assert block.language != "text" or not pasteable, f"{block} should be sh or json"


def an_old_control_repo(fleet):
    shutil.copytree(ACME, fleet.root / "old")
    subprocess.run(["git", "init", "-q", "-b", "main", fleet.root / "old"], check=True)
    Repo(fleet.root / "old").commit({})
    fleet.control.git("clone", "-q", fleet.root / "old", "old-control")


def a_run_of_upkeep(fleet):
    """A real run's id can be a second late."""
    record = ran("upkeep", "2026-06-08T01:15:02")
    fleet.control.commit({record_path(record.id): msgspec.to_builtins(record)})


def a_control_repo_on_github(fleet):
    fleet.loops("init", "--control-repo", "octo/control")


def a_repo_of_notes(fleet):
    Repo.create(fleet.root / "home/notes", {BACKLOG: "- [ ] Sort the list\n", "list.txt": "b\na\n"}, bare=False)
    del fleet.env["LOOPS_GITHUB_TOKEN"]


SCENES = {
    "docs/alerts.md": a_control_repo_on_github,
    "docs/laptop.md": a_repo_of_notes,
    "docs/missions.md": add_mission,
    "docs/moving-in.md": an_old_control_repo,
    "docs/skills.md": lambda fleet: (fleet.root / "home/shop").mkdir(),
    "docs/status.md": a_run_of_upkeep,
}
# Where a page promises more than an exit status of 0.
PRINTS = {"README.md": "demo/units: merged", "docs/laptop.md": "+- [x] Sort the list"}


@pytest.fixture
def reader(fleet, hub):
    """Someone with `loops` on PATH, in a control repo whose jobs polish and upkeep look after two repos on GitHub."""
    for name in ("acme/shop", "acme/site"):
        fleet.add_hosted(name)
    fleet.add_job(GOOD_EDIT, "upkeep", source="upkeep")
    fleet.add_job(GOOD_EDIT, "polish")
    loops = f'exec {shlex.quote(sys.executable)} -P -m loop_engine "$@"'
    for path, script in {
        "bin/gh": f"echo {hub.token.value}",
        "bin/loops": loops,
        "control/scripts/loops": loops,
    }.items():
        write_files(fleet.root, {path: f"#!/bin/sh\n{script}\n"})
        (fleet.root / path).chmod(0o755)
    write_files(fleet.root, {"home/.gitconfig": "[user]\nname = Owner\nemail = owner@example.com\n"})
    fleet.env["PATH"] = f"{fleet.root / 'bin'}:{fleet.env['PATH']}"
    return fleet


@pytest.mark.parametrize("page", [page for page in PAGES if script_of(page).strip()], ids=str)
def test_a_pages_commands_run(page, reader):
    SCENES.get(str(page), lambda fleet: None)(reader)
    argv = ["bash", "-euxo", "pipefail", "-c", script_of(page)]
    done = subprocess.run(argv, cwd=reader.folder, env=reader.env, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert PRINTS.get(str(page), "") in done.stdout


def mentions_of_loops(text):
    """In code spans, which in source may run over a line's end and into the next string."""
    joined = re.sub(r"""["']\s*\n\s*f?["']""", "", text)
    return re.findall(r"`(?:scripts/)?(loops\s[^`]*)`", joined)


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_a_page_names_only_real_commands_scripts_and_tests(page):
    mentions = [*page.spans, *(line for block in page.blocks("sh") for line in commands_in(block))]
    mentions += (each for block in page.blocks("text", "markdown") for each in mentions_of_loops(block.text))
    for text in mentions:
        if re.match(r"(scripts/)?loops\s", text):
            assert unknown_words(text) == [], text
        elif script := re.match(r"(?:scripts/[\w-]+|\.ci/run)(?!\S)", text):
            assert os.access(ROOT / script[0], os.X_OK), text
            assert_takes_its_flags(ROOT / script[0], text)
        elif program := re.search(r"python3? ((?:benchmarks|scripts)/\w+\.py)", text):
            assert_takes_its_flags(ROOT / program[1], text)
        elif test := re.fullmatch(r"(?:tests/)?(test_\w+\.py)::(\w+)", text):
            assert f"def {test[2]}(" in (ROOT / "tests" / test[1]).read_text(), text


def assert_takes_its_flags(script, command):
    """A script reads its own flags, or hands them to `loops`, pytest or a benchmark."""
    source, flags = script.read_text(), re.findall(r" (--[\w-]+)", command.partition(" #")[0])
    if handed_on := re.search(r'loops" ([\w-]+) "\$@"', source):
        assert unknown_words(f"loops {handed_on[1]} {' '.join(flags)}") == [], command
        return
    readers = [ROOT / "tests/conftest.py"] if "pytest" in source else ROOT.glob("benchmarks/*.py")
    source += "".join(path.read_text() for path in readers)
    assert [flag for flag in flags if flag not in source] == [], command


def shipped_texts():
    paths = (path for top in ("src/loop_engine", "prompts", "scripts") for path in (ROOT / top).rglob("*"))
    return {path: path.read_text() for path in paths if path.is_file() and path.suffix != ".pyc"}


def test_messages_and_prompts_name_only_real_commands_and_pages():
    for path, text in shipped_texts().items():
        for mention in mentions_of_loops(text):
            assert unknown_words(mention) == [], f"{path}: {mention}"
        # A prompt's paths are examples from someone's repo.
        for link in re.findall(r"(?<![\w/\"])docs/[a-z-]+\.md(?:#[\w-]+)?", text) if path.suffix != ".md" else ():
            assert leads_somewhere(link, ROOT), f"{path}: {link}"


@pytest.mark.parametrize(
    ("text", "unknown"),
    [
        ("loops -C status run polish --repo=shop --goal 'a --b' [--json] # --c", []),
        ("loops skills instal --apply", ["instal"]),
        ("loops run JOB --dry --now TIME", ["--dry", "--now"]),
        ("loops service [--cron | --launchd]", ["--launchd"]),
    ],
)
def test_a_wrong_word_is_noticed(text, unknown):
    assert unknown_words(text) == unknown


def test_the_page_of_commands_has_every_command_and_flag():
    page = Page(ROOT / "docs/commands.md")
    for name, command in [*public_commands(), ("loops", LOOPS)]:
        synopses = [span for span in page.spans if f"{span} ".startswith(f"{name} ")]
        listed = {flag for span in synopses for flag in re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", span)}
        assert synopses, name
        assert set(flags_of(command)) <= listed, name
        assert name == "loops" or listed <= set(flags_of(command)), name


def test_the_reference_of_keys_is_what_the_schemas_give():
    script = runpy.run_path(ROOT / "scripts/reference.py")
    assert script["PAGE"].read_text() == script["page"](), "Run .venv/bin/python scripts/reference.py"


def leads_somewhere(link, folder):
    path, _, anchor = unquote(link).partition("#")
    target = (folder / path).resolve()
    return target.exists() and (not anchor or anchor in Page(target).anchors)


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_a_pages_links_lead_somewhere(page):
    inner = (page.path.name * link.startswith("#") + link for link in page.links if not link.startswith("https://"))
    assert [link for link in inner if not leads_somewhere(link, page.path.parent)] == []


def test_the_readme_leads_to_every_page():
    linked = {link.partition("#")[0] for link in Page(ROOT / "README.md").links}
    assert {str(page) for page in PAGES} - linked == {"README.md"}


def example_in(block):
    return json.loads(block.text if block.text.startswith("{") else f"{{{block.text}}}")


def files_with(block):
    """The control files that hold this example: a whole file, a job, a repo, or some keys of the page's own job."""
    example = example_in(block)
    agents = {
        name: agent for each in block.page.blocks("json") for name, agent in example_in(each).get("agents", {}).items()
    }
    schedule, registry, settings = {"loops": []}, {"repos": []}, {"agents": agents}
    if "loops" in example:
        schedule = example
    elif "schedule" in example:
        schedule = {"loops": [example]}
    elif "owner" in example:
        registry = {"repos": [example]}
    elif "with" in example:
        [job] = (job for job in SHIPPED_JOBS if job["source"] == block.page.path.stem)
        schedule = {"loops": [job | example]}
    elif "repos" in example:
        registry = example
    else:
        settings = example
    listed = {name for job in schedule["loops"] if isinstance(job.get("repos"), list) for name in job["repos"]}
    registry["repos"] += [{"owner": "acme", "name": name.rpartition("/")[2]} for name in listed]
    return {
        "schedule.json": {"version": 2} | schedule,
        "registry.json": {"version": 2} | registry,
        "loop-settings.json": {"version": 3} | settings,
        **{job["prompt"]: "Do it.\n" for job in schedule["loops"] if "prompt" in job},
    }


def unknown_keys(value, schema, root):
    """`validate` keeps a key that it does not know, but an example must have none."""
    if "$ref" in schema:
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    if isinstance(value, list):
        return [key for item in value for key in unknown_keys(item, schema.get("items", {}), root)]
    if not isinstance(value, dict):
        return []
    known = dict(schema.get("properties", {}))
    for rule in (rule for part in schema.get("allOf", ()) for rule in part.get("allOf", ())):
        if rule["if"]["properties"] == {"source": {"const": value.get("source")}}:
            known |= rule["then"]["properties"]
    inner = {key: known.get(key, schema.get("additionalProperties")) for key in value}
    return [bad for key, part in inner.items() for bad in (unknown_keys(value[key], part, root) if part else [key])]


@every("json")
def test_a_json_example_is_valid(block, fleet):
    write_files(fleet.folder, files := files_with(block))
    fleet.loops("validate")
    for name, kind in (
        ("schedule.json", "schedule"),
        ("registry.json", "registry"),
        ("loop-settings.json", "settings"),
    ):
        assert unknown_keys(files[name], load_schema(kind), load_schema(kind)) == []


@every("yaml")
def test_a_yaml_example_is_a_valid_workflow(block):
    done = subprocess.run([require("actionlint"), "-"], input=block.text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@every("markdown")
def test_a_markdown_example_is_read_as_what_it_is(block):
    """A skill, a checklist, or a recipe's prompt, which test_recipes.py runs."""
    if block.text.startswith("---"):
        assert parse_skill(re.search("name: (.+)", block.text)[1], block.text).steps
    elif block.page.path.name != "recipes.md":
        assert len(checklist.parse(block.text.encode())) == len(re.findall(r"(?m)^- \[", block.text)) > 0
