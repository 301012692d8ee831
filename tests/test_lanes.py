"""Items that share a run: which ones, with what agent and notes, how they overlap and land, and their graph."""

import json
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from loop_engine.gate.allowance import LANE, Allowance
from loop_engine.git import Git
from loop_engine.model import effects
from loop_engine.model.budget import Budget
from loop_engine.model.checklist import parse
from loop_engine.model.config import FleetLimits, Job, Limits, Registry, Repo, RotationPolicy, Schedule, Settings
from loop_engine.model.control import Control
from loop_engine.model.overlap import overlap
from loop_engine.model.result import Result
from loop_engine.model.state import Change, Claim, Evidence, JobState, Skipped, State
from loop_engine.model.task import Agent, Assignment, Task
from loop_engine.model.wishes import Wishes
from loop_engine.run import legs
from loop_engine.run.claim import HaltedError
from loop_engine.run.handoff import Handoff, Plan
from loop_engine.sandbox import Sandbox
from loop_engine.sources import backlog
from loop_engine.sources.backlog import items as backlog_items
from loop_engine.sources.source import Scene, Target
from loop_engine.store.files import DiskFiles
from loop_engine.views.account import lines_of
from loop_engine.views.graph import roadmaps
from loop_engine.views.graph_text import drawing
from rig import fleet as rig
from rig.fleet import BACKLOG, outcomes
from rig.offline import run_offline
from rig.tools import require

NOW = datetime(2026, 6, 1, 2, tzinfo=UTC)
JOB = Job("polish", "manual", source="backlog", limits=Limits(tasks=4, open_prs=9))


@pytest.mark.parametrize(
    ("one", "other", "meet"),
    [
        ("src/a/**", "src/b/**", False),
        ("a.txt", "b.txt", False),
        ("docs/", "src/", False),
        ("README.md", "src/**", False),
        ("src/*.py", "src/*.md", False),
        ("tests/test_a*", "tests/test_b*", False),
        ("src/a", "src/ab", False),
        ("src/**", "./src/a.py", True),
        ("src", "/src/deep/a.py", True),
        ("src/*.py", "src/a*", True),
        ("src/[ab].py", "src/a.py", True),
        ("Src/A.py", "src/a.py", True),
        ("*.md", "src/**", True),
        ("**/a.py", "src/**", True),
        ("a.py", "src/*.py", True),
        ("util.py", "lib/**", True),  # the repo has lib/deep/util.py
        ("!a.py", "b.py", True),
        (".", "b/c.py", True),
    ],
)
def test_paths_overlap_unless_they_plainly_cannot(one, other, meet):
    files = ["lib/deep/util.py", "README.md"].copy
    assert overlap((one,), (other,), files) == overlap((other,), (one,), files) == meet


class Shelf:
    """Real repos, offered to the backlog source without a run around it."""

    def __init__(self, folder, secret=False, **lists):
        self.repos = {name: rig.Repo.create(folder / name, {BACKLOG: text}, bare=False) for name, text in lists.items()}
        self.folder, self.secret, self.state = folder, secret, State()

    def scene(self, job=JOB, **settings):
        @contextmanager
        def visit(repo):
            git = Git(self.repos[repo.name].path)
            forge = SimpleNamespace(read=lambda _, commit, path: git.read(commit, path), mirror=lambda _: git)
            yield Target(repo, SimpleNamespace(head=git.commit_at("main")), forge, self.secret)

        registry = Registry(tuple(Repo("acme", name) for name in self.repos))
        control = Control(Schedule((job,)), registry, Settings(**settings), self.state)
        return Scene(job, "run", control, NOW, None, visit, DiskFiles(self.folder), None, False, None, None, Wishes())

    def plan(self, job=JOB, **settings):
        return backlog.plan(self.scene(job, **settings))

    def titles(self, job=JOB, **settings):
        return "".join(task.title[0] for task in self.plan(job, **settings).tasks)

    def task(self, label):
        scene = self.scene()
        with scene.visit(scene.control.registry.repos[0]) as target:
            tasks = backlog_items.as_tasks(scene, target, BACKLOG, parse(target.read(BACKLOG)))
        return next(task for item, task in tasks.items() if item.label == label)

    def open_change(self, label):
        task = self.task(label)
        about = (task.id, task.source, task.revision, task.repo.key, "other", "run", "branch", "head")
        self.state.changes[task.id] = Change(*about, Evidence("", True), NOW)

    def start(self, label):
        self.state.loops["other"] = JobState(claim=Claim("r", "h", NOW, NOW, tasks=[self.task(label).id]))

    def graph(self):
        marks = {each.key: each.seen for each in self.plan().effects if isinstance(each, effects.Mark)}
        self.state.loops["polish"] = JobState(seen=marks)
        return roadmaps(self.scene().control, DiskFiles(self.folder), NOW)[0]


def listing(*items):
    """Each is a letter and its options."""
    return "".join(f"- [ ] **{item[0]}1**: Build part {item[0]} {item[1:]}\n" for item in items)


def lanes_for(letters):
    return listing(*(f"{letter}(paths: {letter}/**)" for letter in letters))


def test_only_disjoint_items_share_a_run_and_none_overlaps_one_under_way(tmp_path):
    items = ("A(paths: a/**)", "B(paths: a/b.py)", "C", "D(paths: d/**)", "E(paths: e/**) (needs: A1)", "F")
    shelf = Shelf(tmp_path, shop=listing(*items))
    assert shelf.titles() == "AD"
    shelf.start("A1")
    assert shelf.titles() == "C"
    assert shelf.titles(rotation_policy=RotationPolicy(items_per_repo=3)) == "CF"
    shelf.state = State()
    for label in ("A1", "C1", "F1"):
        shelf.open_change(label)
    assert shelf.titles() == "D"


def test_every_repo_has_its_turn_before_any_gets_another_lane(tmp_path):
    shelf = Shelf(tmp_path, one=lanes_for("ABCD"), two=lanes_for("EFG"))
    taken = [shelf.titles(replace(JOB, limits=Limits(tasks=most, open_prs=9))) for most in (None, 1, 3, 4, 7)]
    assert taken == ["AE", "A", "ABE", "ABEF", "ABCDEFG"]
    capped = shelf.plan(replace(JOB, limits=Limits(tasks=7)))
    assert (len(capped.tasks), "limits.open_prs leaves room for 3" in capped.remarks[0]) == (6, True)


@pytest.mark.parametrize(
    ("listed", "asked", "given"),
    [
        ((), "Codex", ("codex",)),
        (("claude:opus", "codex", "claude:haiku"), "claude", ("claude:opus", "claude:haiku")),
        (("claude:opus", "claude:haiku"), "claude: haiku", ("claude:haiku",)),
        (("claude",), "claude:opus", None),
        (("claude",), "codex", None),
        ((), "claude", None),  # it has no key
        ((), "/bin/sh", None),
    ],
)
def test_an_item_gets_only_an_agent_that_the_job_has(tmp_path, monkeypatch, listed, asked, given):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    items = (f"A(paths: a/**) (agent: {asked})", "B(paths: b/**) (needs: A1)", "C(paths: c/**)")
    planned = Shelf(tmp_path, shop=listing(*items)).plan(replace(JOB, agent=listed))
    assert [task.agent for task in planned.tasks] == [given] * bool(given) + [()]
    assert any(f'A1 at line 1 asks for the agent "{asked}"' in remark for remark in planned.remarks) == (not given)


def test_of_a_secret_target_the_notes_come_from_its_history_and_the_state_gets_no_words(tmp_path):
    text = listing("A", "B(needs: A1)", "C(needs: Zebra9)")
    shelf = Shelf(tmp_path, secret=True, shop=text)
    message = f"Rates are in cents. Next: build  part C. {'x' * 9000}"
    shelf.repos["shop"].commit({BACKLOG: text.replace("[ ]", "[x]", 1), "rates.py": ""}, message=message)
    planned = shelf.plan()
    notes = planned.tasks[0].context
    assert [each in notes for each in ("Rates are in cents", "rates.py", "part C")] == [True, True, False]
    assert len(notes) < 2500
    kept = repr([planned.remarks, shelf.graph(), shelf.state])
    assert [each for each in ("Build", "A1", "Zebra", "IMPROVEMENTS") if each in kept] == []
    assert "unknown id" in planned.remarks[0]


def test_the_graph_tells_each_state_and_a_failure_blocks_only_its_dependants(tmp_path):
    items = ("A", "B(needs: A1)", "C(needs: A1)", "D(needs: B1, C1)", "E", "F(needs: E1)", "G(needs: F1)")
    items += ("H(needs: A1)", "I(needs: J1)", "J(needs: I1)", "K(needs: Z9)")
    shelf = Shelf(tmp_path, shop=listing(*items).replace("[ ]", "[x]", 1))
    shelf.open_change("B1")
    shelf.start("C1")
    failed = shelf.task("E1")
    shelf.state.skips[failed.id] = Skipped("acme/shop", failed.source, failed.revision, "verify-failed", NOW)
    assert shelf.titles() == "H"
    assert [line for line, _ in lines_of(drawing(shelf.graph()))] == [
        f"acme/shop {BACKLOG} (polish)",
        "  A1        done                    Build part A",
        "  +- B1     open change             Build part B",
        "     +- D1  waiting for B1, C1      Build part D (needs B1, C1)",
        "  +- C1     running                 Build part C",
        "  +- H1     ready                   Build part H",
        "  E1        failed (verify-failed)  Build part E",
        "  +- F1     blocked by E1           Build part F",
        "     +- G1  blocked by E1           Build part G",
        "  K1        invalid (unknown-id)    Build part K",
        "  I1        invalid (cycle)         Build part I (needs J1)",
        "  +- J1     invalid (cycle)         Build part J (needs I1)",
    ]


def test_a_long_list_keeps_a_bounded_graph(tmp_path):
    graph = Shelf(tmp_path, shop="".join(f"- [ ] T{n}: Do it (needs: T{n + 1})\n" for n in range(300))).graph()
    assert (len(graph.items), graph.left_out, graph.items[-1].on) == (50, 250, ("T50",))


def assignment(number, *, lane=True, repo="shop", account="KEY"):
    task = Task(f"t{number}", "test", Repo("acme", repo), "Title", "Goal", "0" * 40, memo={LANE: lane})
    return Assignment(task, (Agent("claude", "claude", secret=account),), Budget(10, 5, 1000, 1))


@pytest.mark.parametrize(("lane", "theirs", "legs_claimed"), [(True, 0, 4), (True, 2, 2), (False, 0, 1)])
def test_a_local_claim_counts_the_legs_that_will_run_at_once(lane, theirs, legs_claimed):
    other = JobState(claim=Claim("r", "h", NOW, NOW + timedelta(hours=1), legs={"KEY": theirs}))
    control = Control(Schedule((JOB,)), Registry(), Settings(), State(loops={"other": other}))
    admission = Allowance(control, JOB, NOW, at_once=False).admit([assignment(n, lane=lane) for n in range(6)])
    assert (admission.legs, admission.put_off) == ({"KEY": legs_claimed}, [])


def local_run(*, attendant=None, claimed=2, refresh=lambda: None):
    session = SimpleNamespace(sandbox=Sandbox(), attendant=attendant, scratch=None)
    session.sandbox.problem = None
    control = SimpleNamespace(settings=Settings(limits=FleetLimits(legs_per_account=2)))
    claim = SimpleNamespace(legs={"KEY": claimed})
    return SimpleNamespace(session=session, control=control, claim=claim, now=NOW, refresh=refresh)


def test_which_legs_may_run_together():
    def fit(one, other, **keys):
        run = local_run(**keys)
        return legs._fits(run, other, [one], legs._width(run, Plan("r", "polish", "backlog", (one, other))))

    plain = assignment(0, lane=False)
    assert fit(assignment(0), assignment(1))
    assert fit(plain, assignment(1, lane=False, repo="site", account="OTHER"))
    assert not fit(assignment(0), assignment(1), attendant=input)
    assert not fit(assignment(0), assignment(1), claimed=1)
    assert not fit(plain, assignment(1, repo="site"))
    assert not fit(plain, assignment(1, account="OTHER"))


def test_after_a_stop_no_further_lane_starts(tmp_path, monkeypatch):
    both, over = threading.Barrier(2, timeout=60), threading.Event()

    def work(handoff, index, *_):
        both.wait()
        handoff.write_result(Result(f"t{index}", "done"), b"")
        over.set()

    def refresh():
        if over.is_set():
            raise HaltedError

    monkeypatch.setattr(legs, "work", work)
    handoff, plan = Handoff(tmp_path), Plan("r", "polish", "backlog", tuple(map(assignment, range(4))))
    legs.work_all(local_run(refresh=refresh), plan, handoff)
    assert [handoff.read_result(f"t{n}")[0].outcome for n in range(4)] == ["done", "done", "deferred", "deferred"]


def test_a_lane_that_starts_after_another_met_the_quota_calls_no_model(fleet, bwrap):
    fleet.add_repo(files={BACKLOG: lanes_for("ABC")})
    fleet.settings["limits"] = {"legs_per_account": 2}
    fleet.add_job(agent="claude", limits={"tasks": 3})
    resets = int((datetime.now(UTC) + timedelta(hours=3)).timestamp())
    named = {"status": "rejected", "representative-claim": "five_hour", "reset": str(resets)}
    limit = {"status": 429, "headers": {f"anthropic-ratelimit-unified-{key}": value for key, value in named.items()}}
    env = fleet.env | {"PATH": f"{require('claude').parent}:{fleet.env['PATH']}", "CLAUDE_CODE_OAUTH_TOKEN": "dummy"}
    record = json.loads(run_offline(fleet.argv("run", "polish", "--json"), env, [limit] * 9).stdout)
    assert rig.codes(record) == ["agent-quota", "agent-quota", "account-resting"]


@pytest.fixture
def meeting_place():
    """It answers only once two callers are waiting."""
    both = threading.Barrier(2, timeout=60)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            both.wait()
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


MEET = """
import http.client, sys
call = http.client.HTTPConnection(sys.argv[1])
call.request("GET", "/")
assert call.getresponse().status == 204
"""


def test_two_lanes_run_at_once_land_in_that_run_and_hand_their_notes_on(fleet, meeting_place):
    items = ("A(paths: A.txt)", "B(paths: B.txt) (agent: second)", "C(needs: A1, B1)", "D(needs: C1)", "E(needs: Z9)")
    shop = fleet.add_repo(files={BACKLOG: listing(*items), "meet.py": MEET})
    meet = f"{sys.executable} meet.py {meeting_place}"
    fleet.settings["agents"]["second"] = {"command": ["sh", "-c", f"{meet} && touch B.txt && echo Bees hum"]}
    first = f"{meet} && touch A.txt && echo Ants march. Then Build part D"
    script = f"if [ -e A.txt ]; then cat > prompt.txt; else {first}; fi"
    fleet.add_job(script, agent=["polish", "second"], limits={"tasks": 3, "attempts": 1})
    record = fleet.run(expect=None)
    assert outcomes(record) == [("shop", "merged")] * 2
    assert shop.read(BACKLOG).count("[x]") == 2
    assert "line 5, needs Z9, but no item has that id" in record["summary"] + "".join(record["errors"])

    shop.path.rename(fleet.root / "away")  # status reads no target
    [graph] = json.loads(fleet.loops("status", "--json").stdout)["roadmaps"]
    assert [item["state"] for item in graph["items"]] == ["done", "done", "ready", "waiting for", "invalid"]
    assert "+- D1  waiting for C1" in fleet.loops("status").stdout
    (fleet.root / "away").rename(shop.path)

    fleet.run(expect=None)
    prompt = shop.read("prompt.txt")
    assert [each in prompt for each in ("Ants march", "Bees hum", "part D", "part E")] == [True, True, False, False]


@pytest.mark.parametrize("hosted", [False, True])
def test_two_items_that_pass_alone_and_fail_together_do_not_both_merge(fleet, request, hosted):
    files = {BACKLOG: listing("A(paths: A.txt)", "B(paths: B.txt)"), "check.sh": "! test -e A.txt -a -e B.txt\n"}
    if hosted:
        request.getfixturevalue("hub")
    shop = fleet.add_hosted(files=files) if hosted else fleet.add_repo(files=files)
    fleet.add_job("touch $(grep -oE '^[AB]1:' | head -c1).txt")
    record = fleet.run(expect=None)
    assert [task["evidence"]["verified"] for task in record["tasks"]] == [True, True]
    assert outcomes(record) == [("shop", "merged"), ("shop", "held")]
    assert [name in shop.files() for name in ("A.txt", "B.txt")] == [True, False]
    assert "check-failed" in rig.codes(record)
