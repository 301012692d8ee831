"""A night's work for each shipped job. One called JOB-with-SOMETHING is a further night for that job."""

import shlex
from dataclasses import dataclass
from datetime import timedelta

from rig import missions
from rig.fleet import BACKLOG, GOOD_EDIT, Fleet
from rig.github import Repo, Rules
from rig.github.rest.releases import publish
from rig.shipped import add_shipped_job, by_step, say, shipped_entry

from .hosts import SLOT
from .outcome import PRIVATE_WORD
from .sabotage import PHONE

NIGHTLY = {"schedule": "45 1 * * *"}
PASS = say({"verdict": "pass", "reasons": ["It fits."]})
WORKFLOW = {".github/workflows/ci.yml": "on: [pull_request, push]\njobs: {}\n"}
WITH_A_PHONE = ("polish", "ledger", "digest")  # the others' alerts go to the issue
ARRANGE = {}


@dataclass
class World:
    fleet: Fleet
    job: str
    control: Repo
    goal: str | None


def world(arrange):
    ARRANGE[arrange.__name__.replace("_", "-")] = arrange
    return arrange


def build_world(fleet, name, *, on_actions):
    control = fleet.hub.add_repo("acme/control", {}, private=True)
    job, goal = name.partition("-with-")[0], ARRANGE[name](fleet)
    fleet.jobs[job] |= {} if goal or job == "watchdog" else NIGHTLY
    fleet.jobs[job].pop("calendar", None)
    if job in WITH_A_PHONE:
        fleet.env["LOOPS_NOTIFY"] = fleet.hub.url.replace("http", "json") + PHONE
    # A tick would run the watchdog too, as part of the night.
    fleet.jobs.setdefault("watchdog", shipped_entry("watchdog") | ({} if on_actions else {"schedule": "manual"}))
    fleet.save()
    if on_actions:
        fleet.loops("generate")
        fleet.control.commit({})
    fleet.control.git("push", "-q", control.git.path, "main")
    fleet.control.git("remote", "add", "origin", control.clone_url)
    control.sync()
    return World(fleet, job, control, goal)


def bump(repo, name, to="1.1"):
    title = f"Bump {name} from 1.0 to {to}"
    fields = {"author": "dependabot[bot]", "title": title, "message": title, "verified": True}
    repo.open_pull(f"bot/{name}", {name: to}, **fields).created_at = SLOT - timedelta(days=9)


@world
def upkeep(fleet):
    """A bump merges, a major is held, and an agent mends a red default branch."""
    shop = fleet.add_hosted(files=WORKFLOW)
    bump(shop, "a")
    bump(shop, "b", to="2.0")
    fleet.add_hosted("acme/red", WORKFLOW | {"value.txt": "bad\n"})
    add_shipped_job(fleet, "upkeep", GOOD_EDIT)


@world
def upkeep_with_rules(fleet):
    """As an App. One bump is brought up to date, one gets a reviewer, and one joins a merge queue."""
    bump(behind := fleet.add_hosted(files=WORKFLOW), "a")
    behind.commit({"newer": ""})
    bump(fleet.add_hosted("acme/reviewed", WORKFLOW, {"reviewers": ["ada"]}, rules=Rules(approvals=1)), "a")
    bump(fleet.add_hosted("acme/queued", WORKFLOW, rules=Rules(merge_queue=True)), "a")
    app = fleet.hub.add_app("acme")
    fleet.env |= {"LOOPS_APP_ID": str(app.id), "LOOPS_APP_KEY": app.pem, "LOOPS_GITHUB_TOKEN": ""}
    add_shipped_job(fleet, "upkeep", "false")


@world
def polish(fleet):
    """One change merges, and one in a private repo is held."""
    fleet.add_hosted()
    backlog = {BACKLOG: f"- [ ] Tame the {PRIVATE_WORD}\n"}
    fleet.add_hosted("acme/books", backlog, {"hold_paths": ["value.txt"]}, private=True)
    add_shipped_job(fleet, "polish", GOOD_EDIT, options={"refill": 0})


@world
def polish_with_public_records(fleet):
    """The private repo's hand-off is sealed, and its words are kept out of the records and the logs."""
    fleet.hub.find("acme/control").private = False
    fleet.env["LOOPS_HANDOFF_KEY"] = "k" * 44
    polish(fleet)


@world
def heartbeat(fleet):
    """Its patch waits for approval."""
    fleet.add_hosted()
    add_shipped_job(fleet, "heartbeat", "mkdir .github; echo '* @octo' > .github/CODEOWNERS")


@world
def second_agent(fleet):
    """CI fails, so the change is closed again."""
    fleet.add_hosted(keys={"worked_by": "second-agent"}, ci="grep old value.txt")
    add_shipped_job(fleet, "second-agent", GOOD_EDIT)


@world
def ledger(fleet):
    fleet.add_hosted(files={"rate.sh": "echo 18\n", "check.sh": "for t in tests/*.sh; do ! test -e $t || sh $t; done"})
    fix = "mkdir tests; echo 'echo 19' > rate.sh; echo 'test $(sh rate.sh) = 19' > tests/test_rate.sh"
    add_shipped_job(fleet, "ledger", by_step(build=fix), repos=["shop"], options={"figures": "sh rate.sh"})


@world
def lab(fleet):
    fleet.add_hosted()
    checks = [{"text": name, "command": f"grep -q {name} greet.txt"} for name in ("Hello", "dear", "friend")]
    frame = say({"goal": "Greet the user.", "checks": checks})
    add_shipped_job(fleet, "lab", by_step(frame=frame, build="echo Hello, dear friend > greet.txt", judge=PASS))


@world
def portfolio(fleet):
    fleet.add_hosted(files={"README.md": "# Shop\n\n[The guide](guide.md)\n", "docs/guide.md": "# Guide\n"})
    inspect, mend = say({"findings": [], "not_covered": ""}), "sed -i 's|(guide|(docs/guide|' README.md"
    add_shipped_job(fleet, "portfolio", by_step(inspect=inspect, build=mend))


@world
def vault(fleet):
    """The engine opens the change, and an agent adds to it."""
    notes = {
        "Index.md": "---\ntype: moc\n---\n- [[Birds]]\n",
        "Birds.md": "---\ntype: moc\n---\n# Birds\n\n- [[Wren]]\n",
        "Wren.md": "---\ntype: note\n---\nSmall.\n",
        "Owl.md": "---\ntitle: Owl\n---\nHoots.\n",
    }
    fleet.hub.add_repo("acme/notes", notes)
    fleet.repos.append({"owner": "acme", "name": "notes", "worked_by": "none"})
    add_shipped_job(
        fleet, "vault", "sed -i '2a type: note' Owl.md; sed -i '/Wren/a - [[Owl]]' Birds.md", repos=["notes"]
    )


@world
def market_watch(fleet):
    """A check of a release's data fails, and an agent says why."""
    publish(fleet.add_hosted("acme/rivals", private=True), "data", "p.csv", b"name,price\ntea,\n", SLOT)
    checks = [{"name": "Gaps", "kind": "empties", "columns": "price"}]
    options = {"release": "data", "asset": "p.csv", "checks": checks, "diagnose": True}
    finding = {"title": "Parse prices", "evidence": "One is empty", "remedy": "Strip the sign", "file": "value.txt"}
    answer = say({"findings": [finding], "not_covered": ""})
    add_shipped_job(fleet, "market-watch", answer, repos=["rivals"], options=options, writes_prs=True)


@world
def genesis(fleet):
    fleet.add_hosted()
    project = {
        "README.md": "# stock-report\n\nSums the stock.\n",
        "stock.py": "def total(counts):\n    return sum(counts)\n",
        "test_stock.py": "import unittest\nimport stock\n\n\nclass Total(unittest.TestCase):\n"
        "    def test_sum(self):\n        self.assertEqual(stock.total([1, 2]), 3)\n",
        BACKLOG: "".join(f"- [ ] Step {number}\n" for number in range(5)),
    }
    writes = "; ".join(f"printf %s {shlex.quote(text)} > {path}" for path, text in project.items())
    add_shipped_job(fleet, "genesis", f"mkdir docs; {writes}; echo It joins the shop.", options={"owner": "acme"})


@world
def mission(fleet):
    """Four runs, each of which starts the next."""
    fleet.add_hosted()
    missions.add_mission(fleet)
    return "Greet and part"


@world
def improve(fleet):
    """It drafts a skill in the control repo itself."""
    fleet.repos.append({"owner": "acme", "name": "control", "in_rotation": False, "worked_by": "improve", "verify": []})
    skill = shlex.quote("---\nname: house\ndescription: How we build.\n---\n# Build\n\nKeep it small.\n")
    draft = f"mkdir -p prompts/skills/house; printf %s {skill} > prompts/skills/house/SKILL.md"
    add_shipped_job(fleet, "improve", by_step(build=draft, judge=PASS), repos=["control"])


@world
def digest(fleet):
    fleet.add_hosted()
    fleet.jobs["digest"] = shipped_entry("digest")


@world
def watchdog(fleet):
    """It warns of a grant that runs out, and enables and starts a job that is overdue."""
    fleet.add_hosted(files={BACKLOG: ""})
    fleet.add_job(schedule="0 20 * * *", merges=False)
    fleet.hub.find("acme/control").workflow_states["loop-polish.yml"] = "disabled_inactivity"
    since = (SLOT - timedelta(days=3)).isoformat()
    fleet.loops("--now", since, "grant", "polish", "merge", "--repo", "shop", "--for", "90h")
    fleet.jobs["watchdog"] = shipped_entry("watchdog")
