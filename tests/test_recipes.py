"""Each recipe in docs/recipes.md, read from that page and run. Scripts stand in for the models."""

import json
import re
import shlex
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from rig.fleet import BACKLOG, codes, outcomes, write_files

PAGE = (Path(__file__).parents[1] / "docs/recipes.md").read_text()
BLOCKS = (re.findall(r"(?ms)^```\w+ (\S+)\n(.*?)^```$", section) for section in PAGE.split("\n## "))
RECIPES = {json.loads(dict(blocks)["schedule.json"])["name"]: dict(blocks) for blocks in BLOCKS}


def say(**answer):
    return f"echo {shlex.quote(json.dumps(answer))}"


def score(points):
    return say(verdict="pass", reasons=["Read it."], score_before=3, score_after=points)


# It says "pass" either way, so only the pass mark can stop the filler.
JUDGE = f"if grep -q '^+.*FILLER'; then {score(5)}; else {score(9)}; fi"


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).isoformat()


@pytest.fixture
def cook(fleet):
    def cook(name, files, model=None, verify=None):
        """The repo has no tests, unless `verify` says so."""
        blocks = dict(RECIPES[name])
        job = json.loads(blocks.pop("schedule.json"))
        site = fleet.add_repo("site", {BACKLOG: None} | files, verify=verify)
        fleet.settings["agents"] = json.loads(blocks.pop("loop-settings.json", "{}")).get("agents", {})
        if model:
            # It works only if the recipe's prompt has reached it.
            words = shlex.quote(blocks[job["prompt"]].splitlines()[0])
            script = (
                f'prompt=$(cat); asked() {{ echo "$prompt" | grep -qF -- "$1"; }}; asked {words} || exit 1\n{model}'
            )
            fleet.settings["agents"] = {
                "model": {"command": ["sh", "-c", script]},
                "critic": {"command": ["sh", "-c", JUDGE]},
            }
            job |= {"agent": "model"} | (
                {"judge": "critic"} if "rubric" in job or "judge" in job.get("steps", ()) else {}
            )
        write_files(fleet.folder, blocks)
        fleet.jobs[name] = job
        fleet.save()
        assert "warnings: 0" in fleet.loops("validate").stdout
        return site, lambda **keys: fleet.run(job=name, **keys)

    return cook


def is_idle(record):
    return (record["reason"], record["usage"]["agent_calls"]) == ("idle", 0)


def test_every_recipe_has_a_test():
    assert len(RECIPES) > 1
    for name in RECIPES:
        assert any(test.startswith(f"test_{name.replace('-', '_')}_") for test in globals()), name


def test_docstrings_opens_a_change_and_merges_nothing(cook, fleet):
    site, run = cook("docstrings", {"src/a/tax.py": "x = 1\n"}, 'echo "# Tax." >> "$LOOP_FILE"', ["sh check.sh"])
    fleet.loops("generate")
    assert (fleet.folder / ".github/workflows/loop-docstrings.yml").exists()
    assert outcomes(run()) == [("site", "open")]
    assert site.read("src/a/tax.py", site.branches[0]) == "x = 1\n# Tax.\n"
    assert is_idle(run())
    assert site.read("src/a/tax.py") == "x = 1\n"


def test_enrich_merges_only_what_reaches_the_pass_mark(cook):
    files = {"articles/a/good.md": "Short.\n", "articles/poor.md": "Short too.\n", "articles/index.md": "Index\n"}
    files["articles/long.md"] = "word " * 301
    model = 'case "$LOOP_FILE" in *good*) echo "An example.";; *) echo FILLER;; esac >> "$LOOP_FILE"'
    site, run = cook("enrich", files, model)
    assert [outcome for _, outcome in outcomes(run(expect=None))] == ["merged", "refused"]
    assert {path: site.read(path) for path in files} == files | {"articles/a/good.md": "Short.\nAn example.\n"}
    assert is_idle(run())


def test_verify_kb_takes_a_folder_a_night_and_builds_only_on_a_finding(cook):
    files = {"kb/billing/a.md": "All true.\n", "kb/billing/b.md": "True too.\n", "kb/limits/a.md": "The limit is 50.\n"}
    finding = {"title": "Wrong limit", "evidence": "It is 100", "file": "kb/limits/a.md", "quote": "The limit is 50."}
    model = f"""
        if ! asked not_covered; then sed -i s/50/100/ "$LOOP_FILE"/*.md
        elif asked "File: kb/limits/a.md"; then {say(findings=[finding], not_covered="")}
        else {say(findings=[], not_covered="")}; fi"""
    site, run = cook("verify-kb", files, model)
    first, second = run(now=days_ago(91)), run(now=days_ago(89))
    assert (outcomes(first), first["usage"]["agent_calls"]) == ([("site", "delivered")], 1)
    assert outcomes(second) == [("site", "open")]
    assert second["tasks"][0]["evidence"]["inspection"]["findings"][0]["label"] == "verified"
    assert site.read("kb/limits/a.md", site.branches[0]) == "The limit is 100.\n"
    assert site.read("kb/limits/a.md") == files["kb/limits/a.md"]
    assert is_idle(run(now=days_ago(3)))
    assert [task["title"] for task in run()["tasks"]] == ["verify-kb: kb/billing"]


def test_post_ticks_its_topic_only_if_it_passes(cook):
    model = 'mkdir -p posts; if asked Pinning; then echo "Pin." > posts/pin.md; else echo FILLER > posts/tabs.md; fi'
    site, run = cook("post", {"TOPICS.md": "- [ ] Pinning\n- [ ] Tabs\n"}, model)
    assert outcomes(run()) == [("site", "merged")]
    assert codes(run(expect=None)) == ["rejected"]
    assert re.fullmatch(r"- \[x\] Pinning.*\n- \[ \] Tabs\n", site.read("TOPICS.md"))
    assert [path for path in site.files() if path.startswith("posts/")] == ["posts/pin.md"]
    assert is_idle(run())


def test_research_rotates_and_cites_only_allowed_hosts(cook):
    files = {"topics/a.md": "https://peps.python.org/pep-0008/\n", "topics/b.md": "https://docs.python.org.example/\n"}
    model = 'mkdir -p research; echo "See $(cat "$LOOP_FILE")." > "research/$(ls research | wc -l).md"'
    site, run = cook("research", files, model)
    assert outcomes(run(now=days_ago(28))) == [("site", "merged")]
    assert codes(run(now=days_ago(21), expect=1)) == ["verify-failed"]
    assert is_idle(run(now=days_ago(14)))
    assert outcomes(run()) == [("site", "merged")]
    articles = [site.read(path) for path in site.files() if path.startswith("research/")]
    assert articles == ["See https://peps.python.org/pep-0008/.\n"] * 2


def test_index_follows_the_articles_and_nothing_else(cook):
    site, run = cook("index", {"articles/b c.md": "# Bees\r\n", "articles/x/a.md": "---\n---\n# Ants 100%\n# No\n"})
    assert outcomes(run()) == [("site", "merged")]
    assert site.read("INDEX.md") == "- [Bees](<articles/b c.md>)\n- [Ants 100%](<articles/x/a.md>)\n"
    site.commit({"README.md": "Unrelated\n"})
    assert is_idle(run())
    site.commit({"articles/b c.md": None, "articles/x/a.md": None, "articles/bees.md": "# Bees\r\n"})
    assert outcomes(run()) == [("site", "merged")]
    assert site.read("INDEX.md") == "- [Bees](<articles/bees.md>)\n"


def test_catalogue_is_never_broken_and_recovers_by_itself(cook):
    script = "scripts/fetch_catalogue.py"
    site, run = cook("catalogue", {script: "print([1])"})
    assert outcomes(run()) == [("site", "merged")]
    site.commit({script: "print('[1, 2')"})
    assert codes(run(expect=1)) == ["verify-failed"]
    assert (site.read("catalogue.json"), site.branches) == ("[1]\n", [])
    site.commit({script: "print([1, 2])"})
    assert outcomes(run()) == [("site", "merged")]
    assert site.read("catalogue.json") == "[1, 2]\n"
    before = site.head
    assert (outcomes(run()), site.head, site.branches) == ([("site", "delivered")], before, [])


def test_curate_lands_no_broken_or_repeated_line(cook):
    row = '{"q": "2+2", "a": "4"}\n'
    files = {"data/a.jsonl": row * 2, "data/b.jsonl": row, "data/c.jsonl": row}
    model = f"""case "$LOOP_FILE" in */a.*) printf '{row}';; */b.*) echo '{{"q":';; *) printf '{row * 2}';; esac"""
    site, run = cook("curate", files, model + ' > "$LOOP_FILE"')
    record = run(expect=None)
    assert [outcome for _, outcome in outcomes(record)] == ["merged", "failed", "failed"]
    assert codes(record) == ["verify-failed"] * 2
    assert [site.read(path) for path in files] == [row] * 3
    assert is_idle(run())


def test_audit_proposes_backlog_items_and_edits_no_code(cook):
    line = 'db.execute(f"select {name}")'
    finding = {"title": "Pass name as a parameter", "evidence": "An f-string", "file": "db.py", "quote": line}
    model = f'asked "every SQL query" || exit 1; echo gone > db.py; {say(findings=[finding], not_covered="")}'
    site, run = cook("audit", {"db.py": f"{line}\n"}, model, ["sh check.sh"])
    before = site.head
    assert outcomes(run()) == [("site", "open")]
    assert "- [ ] Pass name as a parameter" in site.read(BACKLOG, site.branches[0])
    assert site.git("diff", "--name-only", "main", site.branches[0]) == BACKLOG
    assert is_idle(run())
    assert site.head == before
