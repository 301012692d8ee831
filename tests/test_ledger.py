"""The ledger job: proved fixes, and figures compared before and after."""

import pytest

from rig.fleet import codes, outcomes
from rig.shipped import add_shipped_job, by_step, say, told

BOOKS = {
    "rate.sh": "echo 18\n",
    "label.sh": "echo Totl\n",
    "unit.sh": "echo EURO\n",
    "tests/test_runs.sh": "sh rate.sh\n",
    "check.sh": "for test in tests/test_*.sh; do sh $test || exit 1; done\n",
}


def fix(name, right):
    return f"echo 'echo {right}' > {name}.sh; echo 'test $(sh {name}.sh) = {right}' > tests/test_{name}.sh"


def listing(*names):
    return say({"fixes": [{"title": name, "test": f"sh tests/test_{name}.sh"} for name in names]})


def add_ledger(fleet, build, figures="sh rate.sh", **owners):
    add_shipped_job(fleet, "ledger", by_step(build=build), repos=["shop"], options={"figures": figures}, **owners)


def test_two_proved_fixes_that_move_no_figure_merge_under_a_title_that_says_what_they_do(fleet):
    shop = fleet.add_repo(files=BOOKS, role="cloud-owned", worked_by="none")
    account = (
        f"echo '## Summary'; echo 'Spell the label and the unit rightly. Both were wrong.'; {listing('label', 'unit')}"
    )
    add_ledger(fleet, f"{told('keep their books')}; {fix('label', 'Total')}; {fix('unit', 'EUR')}; {account}")
    record = fleet.run(job="ledger")
    evidence = record["tasks"][0]["evidence"]
    assert (outcomes(record), shop.read("unit.sh")) == ([("shop", "merged")], "echo EUR\n")
    assert (evidence["figures"]["same"], evidence["proofs"]["new_tests_on_old_code"]) == (True, "failed")
    assert shop.subjects()[0] == "Spell the label and the unit rightly"


def test_a_moved_figure_or_a_held_path_holds_the_change_and_held_changes_do_not_pile_up(fleet, hub):
    shop = fleet.add_hosted(files=BOOKS)
    second = f"{told('Do not make it again', 'rate.sh, tests/test_rate.sh')}; {fix('label', 'Total')}"
    build = f"case $prompt in *'still open'*) {second};; *) {fix('rate', 19)};; esac"
    add_ledger(fleet, build, hold_paths=["label.sh"])
    assert codes(fleet.run(job="ledger")) == ["figures-changed"]
    assert outcomes(fleet.run(job="ledger")) == [("shop", "held")]
    moved, held = shop.pulls.values()
    assert ("-18\n+19" in moved.body, "The same before and after" in held.body) == (True, True)
    assert all("hold" in pull.labels for pull in (moved, held))

    record = fleet.run(job="ledger")
    assert (record["usage"]["agent_calls"], len(shop.open_pulls), shop.read("rate.sh")) == (0, 2, "echo 18\n")
    assert "open-prs" in [need["code"] for need in fleet.needs]


@pytest.mark.parametrize(
    "build",
    [
        "echo 'echo Total' > label.sh",
        f"{fix('label', 'Total')}; {fix('unit', 'EUR')}; : > tests/test_unit.sh; {listing('label', 'unit')}",
        f"{fix('label', 'Total')}; echo 'echo EUR' > unit.sh; "
        + say({"fixes": [{"title": "Unit", "test": "grep -qx 'echo EUR' unit.sh"}]}),
    ],
    ids=["no test", "one test vouches for two fixes", "a command that is no test"],
)
def test_an_unproved_fix_is_not_pushed(fleet, build):
    shop = fleet.add_repo(files=BOOKS)
    add_ledger(fleet, build)
    assert (codes(fleet.run(job="ledger", expect=1)), shop.branches) == (["fix-not-proved"], [])


def test_a_failure_does_not_bar_the_repo_but_the_owners_skip_does_and_finding_nothing_is_a_success(fleet):
    shop = fleet.add_repo(files=BOOKS)
    add_ledger(fleet, "echo 'echo Total' > label.sh")
    fleet.run(job="ledger", expect=1)
    add_ledger(fleet, "echo All is well.")
    record = fleet.run(job="ledger")
    assert (record["status"], outcomes(record), shop.branches) == ("success", [("shop", "delivered")], [])
    assert not fleet.state.get("skips")

    fleet.loops("skip", record["tasks"][0]["id"])
    shop.commit({"unit.sh": "echo EUR\n"})
    assert "skip list" in fleet.run(job="ledger")["summary"]
    assert len(fleet.state["skips"]) == 1


def test_a_figures_command_that_fails_beforehand_calls_no_agent(fleet):
    fleet.add_repo(files=BOOKS)
    add_ledger(fleet, fix("label", "Total"), figures="sh absent.sh")
    record = fleet.run(job="ledger", expect=1)
    assert (codes(record), record["usage"]["agent_calls"]) == (["figures-failed"], 0)


def test_with_no_repo_it_says_what_to_fill_in(fleet):
    fleet.add_repo()
    add_shipped_job(fleet, "ledger", "exit 1")
    assert 'in its "repos" in schedule.json' in fleet.run(job="ledger")["summary"]
