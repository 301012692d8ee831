"""The inspect step, in an audit: its findings as a report, or as proposed backlog items."""

import json
import re

from rig.fleet import BACKLOG, codes, outcomes
from rig.shipped import ROOT, by_step, say, told, written

CODE = {"db.py": 'def find(name):\n    return run(f"select * from t where n = {name}")\n', "keys.txt": "hush hush hush"}
RULE = "Every SQL query must use parameters."
SEEN = {"title": "find() formats its query", "evidence": "An f-string.", "file": "db.py", "quote": 'run(f"select *'}
FINDINGS = [
    SEEN | {"remedy": "Pass name as a parameter."},
    {"title": "FIND() formats its  query", "evidence": "Again.", "file": "db.py"},
    {"title": "Ask @ann <b>now</b>", "evidence": "Made up.", "file": "db.py", "quote": "no such line here"},
    {"title": "Is the key used?", "evidence": "Unclear.", "unresolved": True},
    {"title": "One too many", "evidence": "Over the cap."},
]


def add_audit(fleet, findings=FINDINGS, script="", options=None, **keys):
    answer = f"{told(RULE)}; {script}\n{say({'findings': findings, 'not_covered': 'The migrations.'})}"
    options = {"goal": RULE, "most_findings": 3} | (options or {})
    fleet.add_job(by_step(inspect=answer), "audit", source="repos", steps=["inspect"], **{"with": options} | keys)


def test_findings_are_looked_up_labelled_capped_and_reported_in_rotation_and_nothing_is_changed(fleet, bwrap):
    shop, blog = fleet.add_repo(files=CODE, hide_paths=["keys.txt"]), fleet.add_repo("blog", CODE)
    heads = shop.head, blog.head
    add_audit(fleet, script="echo bad > value.txt && exit 1")
    turns = [outcomes(fleet.run(job="audit", now=f"2025-01-0{day}T03:00:00Z")) for day in (1, 2, 3)]
    assert turns == [[(name, "delivered")] for name in ("shop", "blog", "shop")]
    reports = written(fleet, "reports")
    assert set(reports) == {f"audit-2025-W01-{end}.md" for end in ("shop", "blog", "shop-run2")}
    text = reports["audit-2025-W01-shop.md"]
    assert "- **verified**: `find() formats its query` in `db.py:2`" in text
    assert "- **reported**: `Ask @ann <b>now</b>`" in text
    assert (text.count("- **"), "**unresolved**" in text, heads[0] in text) == (3, True, True)
    assert "The migrations. 1 more findings were left out." in text
    assert ((shop.head, blog.head), shop.branches) == (heads, [])


def test_findings_become_backlog_items_once(fleet):
    shop = fleet.add_repo(files=CODE)
    add_audit(
        fleet,
        [FINDINGS[0], FINDINGS[3], {"title": "Renew the value!", "evidence": "Listed."}],
        told("- Renew the"),
        {"findings": "backlog"},
    )
    assert outcomes(fleet.run(job="audit")) == [("shop", "merged")]
    items = [line for line in shop.read(BACKLOG).splitlines() if line.startswith("- ")]
    assert (items, shop.subjects()[0]) == (
        ["- [ ] Renew the value", "- [ ] find() formats its query"],
        f"Propose backlog items in {BACKLOG}",
    )
    head = shop.head
    assert (outcomes(fleet.run(job="audit")), shop.head, written(fleet, "reports")) == (
        [("shop", "delivered")],
        head,
        {},
    )


def test_proposals_are_not_made_again_while_open_nor_once_closed_until_there_is_a_new_commit(fleet, hub):
    shop = fleet.add_hosted(files=CODE)
    add_audit(fleet, options={"findings": "backlog"}, merges=False)
    assert outcomes(fleet.run(job="audit")) == [("shop", "open")]
    assert "still open" in fleet.run(job="audit")["summary"]
    shop.pulls[1].state = "closed"
    assert "no new commit" in fleet.run(job="audit")["summary"]
    shop.commit({"value.txt": "newer\n"})
    assert (outcomes(fleet.run(job="audit")), fleet.state.get("skips", {})) == ([("shop", "open")], {})


def test_an_answer_without_findings_is_no_clean_bill_and_the_commit_is_tried_again(fleet):
    fleet.add_repo()
    add_audit(fleet, script="echo Looks fine; exit", options={"only_changed": True})
    assert codes(fleet.run(job="audit", expect=1)) == ["bad-answer"]
    [text] = written(fleet, "reports").values()
    assert ("Stopped early" in text, "Nothing." in text) == (True, False)
    add_audit(fleet, [], options={"only_changed": True})
    assert outcomes(fleet.run(job="audit")) == [("shop", "delivered")]


def test_a_job_that_may_not_write_reviews_in_place_of_building(fleet):
    shop = fleet.add_repo()
    script = by_step(inspect=say({"findings": [SEEN], "not_covered": ""}), build="echo new > value.txt")
    fleet.add_job(script, "tidy", source="repos", writes_prs=False, **{"with": {"goal": RULE}})
    assert (outcomes(fleet.run(job="tidy")), shop.branches) == ([("shop", "delivered")], [])
    assert "formats its query" in "".join(written(fleet, "reports").values())


def test_a_public_control_repo_holds_no_word_of_a_private_target_and_is_not_taken_itself(fleet, hub):
    fleet.add_hosted(files=CODE, private=True)
    control = hub.add_repo("acme/control")
    fleet.repos.insert(0, {"owner": "acme", "name": "Control"})
    add_audit(fleet, limits={"tasks": 2})
    fleet.control.git("remote", "add", "origin", control.clone_url)
    fleet.control.git("push", "-qf", control.clone_url.replace("//", f"//x:{hub.token.value}@"), "main")
    record = fleet.run(job="audit")
    assert (outcomes(record), "it is the control repo" in record["summary"]) == ([("shop", "delivered")], True)
    kept = {path: control.read(path) for path in control.files() if path.startswith(("reports", "runs", "state"))}
    assert ("formats its query" in str(kept), "withheld" in str(kept)) == (False, True)


def test_a_listed_repo_that_gets_no_work_may_be_read_but_no_grant_opens_it_to_changes(fleet):
    shop = fleet.add_repo(role="maintenance-only")
    fleet.add_job(repos=["shop"], writes_prs=False)
    assert "role" not in fleet.run()["summary"]
    fleet.loops("grant", "polish", "merge", "--repo", "shop", "--until", "2100-01-01")
    assert ('"role" is "maintenance-only"' in fleet.run()["summary"], shop.branches) == (True, [])


def test_the_examples_in_the_docs_are_valid_and_each_gives_a_task(fleet):
    fleet.add_repo("books", visibility="public")
    jobs = list(map(json.loads, re.findall(r"(?s)```json\n(.*?)```", (ROOT / "docs/repos.md").read_text())))
    fleet.control.commit({job["prompt"]: "Do it." for job in jobs if "prompt" in job})
    for job in jobs:
        fleet.add_job("true", **job)
    [warning] = json.loads(fleet.loops("validate", "--json").stdout)["warnings"]
    assert "Other jobs may change acme/books" in warning["message"]  # as all four share it here
    plans = [json.loads(fleet.loops("run", job["name"], "--dry-run", "--json").stdout) for job in jobs]
    assert [len(plan["tasks"]) for plan in plans] == [1, 1, 1, 1]


def test_a_commit_that_fails_twice_rests_and_a_hidden_backlog_gets_no_proposal(fleet):
    shop = fleet.add_repo(hide_paths=["docs/"])
    options = {"only_changed": True, "findings": "backlog"}
    add_audit(fleet, script="exit", options=options)
    runs = [fleet.run(job="audit", now=f"2025-01-0{day}T03:00Z", expect=None) for day in (1, 2, 3)]
    assert [each["usage"]["agent_calls"] for each in runs] == [2, 2, 0]
    add_audit(fleet, script="case $prompt in *Renew*) exit 1;; esac", options=options)
    assert (outcomes(fleet.run(job="audit", now="2025-01-31T03:00Z")), shop.branches) == ([("shop", "delivered")], [])
    assert "formats its query" in written(fleet, "reports")["audit-2025-W05-shop.md"]
