import json
import re
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import typer
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from loop_engine.cli import alerts as command
from loop_engine.cli.options import Globals
from loop_engine.forge.github.alert_issue import AlertIssue
from loop_engine.forge.github.api import Api
from loop_engine.forge.github.host import Host
from loop_engine.forge.github.logins import TokenLogin
from loop_engine.gate import conduct, outbox
from loop_engine.gate.announcing import announce
from loop_engine.gate.causes import NO_REPO_READ, Ended
from loop_engine.model import effects
from loop_engine.model.alert_text import markdown, plain_body
from loop_engine.model.alerts import Alerts, Bullet, Delivery, Issue, Message
from loop_engine.model.config import AlertSettings, Job
from loop_engine.model.reason import Reason
from loop_engine.model.record import Record, TaskRecord, run_id
from loop_engine.model.state import Claim, Need, State
from loop_engine.run.alerts.services import Service, services_in
from loop_engine.run.clock import Clock
from loop_engine.setup.channels import check_channels
from loop_engine.setup.hosted import HostedRepo
from loop_engine.store.files import DiskFiles
from loop_engine.store.loading import load
from rig.fleet import BACKLOG, GOOD_EDIT
from rig.github import Comment
from rig.github.shapes import Shapes

START = datetime(2026, 3, 2, 2, tzinfo=UTC)
TOKEN = "zebra7token"
LINK = "https://example.com/acme/shop/pull/1"
HOSTILE = (
    "<script>x</script> @everyone <!channel> <@U1> @octo [a](https://evil.example) `#12` GH-3 &lt;b&gt;\n::error::x"
)
HOSTILE_MESSAGE = Message("key", "FAILED", HOSTILE, (Bullet(HOSTILE, LINK), Bullet("b", f"x {HOSTILE}")), HOSTILE)


class Nights:
    """The deciding alone. Whatever is queued counts as delivered."""

    def __init__(self):
        self.state, self.now, self.settings = State(), START, AlertSettings()

    def run(self, *tasks, ending=None, errors=(), job="polish", slot=None, hours=24):
        self.now += timedelta(hours=hours)
        bad = [task for task in tasks if task.reasons]
        usual = ("success", "done") if tasks else ("skipped", "idle")
        if bad:
            usual = "failed" if len(bad) == len(tasks) else "partial", bad[0].reasons[0].code
        record = Record(job, self.now, self.now, *(ending or usual), run_id(job, self.now), slot, tasks=tasks)
        config = Job(job, "45 1 * * *", source="watchdog" if job == "watchdog" else "backlog")
        entry = self.state.loops[job] = conduct.counted(self.state.job(job), record)
        pause = conduct.why_pause(config, entry, record)
        for effect in conduct.alarms(entry, record, pause):
            if isinstance(effect, effects.Raise):
                self.need(effect.need)
            else:
                self.state.needs_you.pop(effect.key, None)
        announce(self.state, Ended(config, record, LINK, errors, bool(tasks)), self.settings)
        self.sent, self.state.alerts.outbox = self.state.alerts.outbox, []
        return [message.kind for message in self.sent]

    def need(self, need):
        self.state.needs_you[need.key] = need

    def blocked(self, name, output="ImportError in {} after 3.2s"):
        text = f"Before any change, `make` exited with 1.\n{output.format(name)}"
        self.need(Need(f"unfit:acme/{name}", "baseline-red", text, f"acme/{name}"))
        return TaskRecord(name, f"acme/{name}", "blocked", reasons=(Reason("baseline-red", "Red."),))

    def merged(self, name):
        self.state.needs_you.pop(f"unfit:acme/{name}", None)
        return TaskRecord(name, f"acme/{name}", "merged", url=LINK)

    def failed(self, name, code="verify-failed", text="It failed in {}."):
        return TaskRecord(name, f"acme/{name}", "failed", reasons=(Reason(code, text.format(name)),))

    def crashed(self, name, text="Boom in {}."):
        return self.failed(name, "agent-failed", text)


@pytest.fixture
def nights():
    return Nights()


@pytest.mark.parametrize(("fault", "kind"), [("blocked", "NEEDS YOU"), ("failed", "FAILED"), ("crashed", "FAILED")])
def test_one_failure_in_five_repos_for_three_nights_is_two_messages(nights, fault, kind):
    fail = getattr(nights, fault)
    assert nights.run(fail("p"), fail("q")) == [kind]
    assert "`loops resume polish`" in nights.sent[0].advice
    assert nights.run(fail("r"), fail("s")) == nights.run(fail("t"), fail("p")) == []
    assert "paused:polish" in nights.state.needs_you
    assert ("stall:polish" in nights.state.needs_you) == (fault != "blocked")
    assert nights.run(job="watchdog") == nights.run(ending=("skipped", "halted")) == nights.run() == []
    said = [nights.run(*map(nights.merged, pair)) for pair in ("qr", "st", "pq", "rs")]
    assert said == ([["OK"], [], [], []] if fault == "crashed" else [[], [], ["OK"], []])
    assert nights.state.alerts == Alerts()


def test_another_error_is_news_and_the_one_that_it_hides_has_not_cleared(nights):
    assert nights.run(nights.crashed("p")) == ["FAILED"]
    assert nights.run(nights.crashed("p", "No disk.")) == ["FAILED"]
    assert nights.run(nights.blocked("q")) == nights.run(nights.blocked("r", "No database")) == ["NEEDS YOU"]
    assert nights.run(nights.blocked("r", "other words for the same item")) == []


def test_an_old_cause_hides_nothing(nights):
    assert nights.run(nights.failed("p"), nights.blocked("q")) == ["FAILED"]
    assert nights.run(hours=15 * 24) == []
    assert nights.run(nights.failed("p"), nights.merged("s")) == ["FAILED"]
    assert nights.run(nights.blocked("r")) == ["NEEDS YOU"]


@pytest.mark.parametrize("code", ["held", "needs-approval", "vault-review"])
def test_each_held_change_is_news_and_merging_it_needs_no_all_clear(nights, code):
    for name in "pq":
        nights.need(Need(f"change:{name}", code, "Held.", "acme/shop", f"{LINK}{name}"))
        assert nights.run() == ["NEEDS YOU"]
        assert [bullet.url for bullet in nights.sent[0].bullets] == [f"{LINK}{name}"]
    nights.state.needs_you.clear()
    assert nights.run() == []


def test_a_stall_with_no_cause_told_is_news(nights):
    put_off = TaskRecord("p", "acme/p", "deferred", reasons=(Reason("agent-quota", "Spent."),))
    said = [nights.run(put_off, ending=("skipped", "deferred")) for _ in range(3)]
    assert said == [[], ["NEEDS YOU"], []]
    assert nights.run(nights.merged("p")) == ["OK"]


def test_an_item_waits_for_the_end_of_the_run_that_raised_it(nights):
    task = nights.blocked("p")
    nights.state.loops["polish"] = nights.state.job("polish")
    nights.state.loops["polish"].claim = Claim("run", "other", START, START, raised=[*nights.state.needs_you.values()])
    assert nights.run(job="watchdog") == []
    nights.state.loops["polish"].claim = None
    assert nights.run(task) == ["NEEDS YOU"]


@pytest.mark.parametrize("then", ["works", "is lost", "never comes", "is overtaken"])
def test_a_lost_run_is_told_only_if_its_retry_does_not_save_it(nights, then):
    nights.run()
    nights.state.loops["polish"].retry_slot = START
    assert nights.run(ending=("failed", "lost"), slot=START) == nights.run(job="watchdog", hours=4) == []
    nights.state.loops["polish"].retry_slot = None
    said = {
        "works": lambda: nights.run(nights.merged("p"), slot=START, hours=1),
        "is lost": lambda: nights.run(ending=("failed", "lost"), slot=START, hours=1),
        "never comes": lambda: nights.run(job="watchdog", hours=9),
        "is overtaken": lambda: nights.run(slot=START + timedelta(hours=4), hours=1),
    }[then]()
    assert (said, nights.run(nights.merged("p"))) == (([], []) if then == "works" else (["FAILED"], ["OK"]))


def test_any_later_run_of_the_watchdog_makes_up_for_one_that_was_lost(nights):
    nights.run(job="watchdog")
    nights.state.loops["watchdog"].retry_slot = START
    assert nights.run(job="watchdog", ending=("failed", "lost"), slot=START, hours=4) == []
    assert nights.run(job="watchdog", slot=START + timedelta(hours=4), hours=0) == []
    assert nights.state.alerts == Alerts()


def test_an_error_is_told_when_it_fails_a_run_or_comes_twice_and_not_beside_its_item(nights):
    def hiccup():
        return nights.run(ending=("partial", "error"), errors=["acme/p: GitHub answered 502."])

    assert [hiccup(), nights.run(), hiccup(), hiccup(), hiccup(), nights.run()] == [[], [], [], ["FAILED"], [], ["OK"]]
    assert nights.run(ending=("failed", "error"), errors=["The prompt is missing."], job="lab") == ["FAILED"]
    nights.need(Need("unreadable:acme/p", "repo-unreadable", "401", "acme/p"))
    errors = ["Acme/P: 401", NO_REPO_READ]
    assert [nights.run(ending=("failed", "error"), errors=errors) for _ in range(3)] == [["NEEDS YOU"], [], []]


def test_success_is_silent_until_asked_for(nights):
    assert nights.run(nights.merged("p")) == []
    nights.settings = AlertSettings(successes=True)
    assert (nights.run(nights.merged("p")), nights.run()) == (["OK"], [])


def test_six_bullets_show_every_cause_and_fit_a_small_service(nights):
    nights.run(*(nights.failed(f"r{number}", text="long " * 200) for number in range(8)), nights.crashed("z"))
    for body in (markdown(nights.sent[0]), plain_body(nights.sent[0], 1024)):
        assert len(re.findall(f"(?m)^- .* {LINK}$", body)) == body.count("\n- ") + body.startswith("- ") == 6
        assert all(words in body for words in ("Boom", "And 3 more", "`loops resume polish`"))


def test_an_alarm_that_no_one_had_goes_with_its_cause(nights):
    for delivered, expected in ((False, []), (True, ["FAILED", "OK"])):
        nights.run(nights.failed("p"))
        nights.state.alerts.outbox = nights.sent
        outbox.note(nights.state.alerts, Delivery(nights.sent[0].key, "ntfy", None if delivered else "No."))
        assert nights.run(nights.merged("p")) == expected


def test_the_outbox_is_bounded_and_what_falls_out_unheard_is_told_again(nights):
    nights.run(nights.failed("p"))
    nights.state.alerts.outbox = [*nights.sent, *(Message(str(number), "OK", "x") for number in range(30))]
    assert nights.run(job="watchdog") == ["OK"] * outbox.MOST_WAITING
    assert nights.run(job="watchdog") == ["FAILED"]


def test_a_key_is_announced_once_and_one_process_sends_at_a_time():
    alerts = Alerts([message := Message("digest", "OK", "x")])
    outbox.close(alerts, (), printed=["digest"])
    alerts.outbox.append(message)
    outbox.trim(alerts)
    assert alerts.outbox == []
    turns = [("a", START), ("b", START + timedelta(minutes=1)), ("b", START + timedelta(hours=1))]
    assert [outbox.take_turn(alerts, *turn) for turn in turns] == [True, False, True]


@pytest.fixture
def phone():
    """Keeps what is posted to it. A path with "broken" in it is refused while `down`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            refused = server.down and "broken" in self.path
            server.got += [] if refused else [(self.path, body)]
            server.meanwhile.pop()() if server.meanwhile else None
            answer = f"bad {TOKEN}" if refused else '{"ok": true}' if "sendMessage" in self.path else "ok"
            self.send_response(503 if refused else 200)
            self.end_headers()
            self.wfile.write(answer.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got, server.meanwhile, server.down, server.at = [], [], True, f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("json://{}/hook", None),
        ("json://{}/hook?format=html", None),
        ("ntfy://{}/topic?mode=private", None),
        ("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ", "webhook_url"),
        ("tgram://123456789:abcdefg_hijklmnop/1234", "notify_url"),
        (f"discord://{'1' * 24}/{'t' * 64}", "notify_url"),
    ],
)
def test_hostile_text_stays_text_on_each_service(phone, monkeypatch, url, address):
    service = Service(url.format(phone.at))
    if address:
        monkeypatch.setattr(type(service._plugin()), address, f"http://{phone.at}/")
    assert service.send(HOSTILE_MESSAGE) is None
    [(_, payload)] = phone.got
    sent = json.dumps(payload, ensure_ascii=False)
    assert all(words in sent for words in ("FAILED:", "everyone", "script", LINK))
    assert not re.search(r"<script|<!|@\w|\]\(|://evil|#12|GH-3|&lt;b|\\n::", sent)


def test_urls_are_told_apart_and_named_without_their_secrets():
    value = (
        f' "ntfy://{TOKEN}, mailto://u:p@example.com?to=a@example.com,b@example.com"\r\n\r\nntfy://b ntfy://b\n{TOKEN}'
    )
    services = services_in({"LOOPS_NOTIFY": value})
    assert list(services) == ["ntfy", "mailto", "ntfy-2", "url"]
    assert [each.is_usable for each in services.values()] == [True, True, True, False]
    assert services["mailto"].url.endswith("b@example.com")
    assert TOKEN not in repr(services)


def api_of(hub):
    return Api(Host(hub.url, hub.url), TokenLogin(hub.token.value))


def test_the_issue_is_reopened_or_replaced_and_no_comment_comes_twice(hub):
    control = hub.add_repo("octo/control")
    decoy = control.open_issue("Loop Engine: alerts", author="stranger")
    decoy.body, decoy.association = "<!-- loop-engine: alerts -->", "NONE"

    def tell(message, known):
        channel = AlertIssue(api_of(hub), "octo/control", known, None)
        channel.tell(message, "- the list")
        return channel.known

    hub.faults.fail("POST", "*/comments", 502, after=True)
    known = tell(HOSTILE_MESSAGE, Issue(decoy.number, 1))
    assert tell(HOSTILE_MESSAGE, None) == known  # the run died before it noted anything
    issue = control.issues[known.number]
    assert (len(control.issues), len(issue.comments), decoy.comments) == (2, 1, [])
    shown = re.sub(r"<code>.*?</code>|<!--.*?-->", "", MarkdownIt().render(issue.comments[0].body))
    assert re.findall(r"<script|<a |@\w+|#\d|GH-\d|://evil", shown) == ["@octo"]

    issue.close()
    issue.comments += [Comment("chat", "octo") for _ in range(210)]
    for _ in range(2):
        assert tell(Message("second", "OK", "x"), known) == known
    assert (issue.state, len(issue.comments)) == ("open", 212)
    del control.issues[known.number]
    assert "- the list" in control.issues[tell(Message("third", "OK", "x"), known).number].body


def turn_issues_off(monkeypatch):
    usual = Shapes.repository
    monkeypatch.setattr(Shapes, "repository", lambda *args: usual(*args) | {"has_issues": False})


def test_the_doctor_says_where_alerts_go(fleet, hub, monkeypatch):
    fleet.add_job()
    control = load(DiskFiles(fleet.folder))
    for name in ("octo/control", "acme/control"):
        hub.add_repo(name)

    def levels(name, **env):
        findings = list(check_channels(control, env, HostedRepo(api_of(hub), name), ()))
        assert TOKEN not in repr(findings)
        return [finding.level for finding in findings]

    assert (levels("octo/control"), levels("acme/control")) == (["ok"], ["warning"])
    assert levels("octo/control", LOOPS_NOTIFY=f"nfty://{TOKEN}") == ["problem"]
    turn_issues_off(monkeypatch)
    assert (levels("octo/control"), levels("octo/control", LOOPS_NOTIFY=f"ntfy://{TOKEN}")) == (["problem"], ["ok"])


def test_init_stores_the_secret(fleet, hub):
    fleet.env["LOOPS_NOTIFY"] = f"ntfy://{TOKEN}"
    pin = ("--engine-url", "https://example.com/loop-engine.git", "--engine-commit", "a" * 40)
    done = fleet.loops("init", "--control-repo", "octo/control", *pin)
    assert hub.find("octo/control").secrets["LOOPS_NOTIFY"] == f"ntfy://{TOKEN}"
    assert TOKEN not in done.stdout + done.stderr


def test_a_test_message_reports_each_channel(fleet, phone, monkeypatch):
    fleet.add_job()
    monkeypatch.setenv("LOOPS_NOTIFY", f"json://{phone.at}/good json://{phone.at}/broken")
    (app := typer.Typer()).command()(command.test_alert)
    done = CliRunner().invoke(app, obj=Globals(fleet.folder, Clock.starting_at(None)))
    assert (done.exit_code, done.stdout) == (1, "json: sent\njson-2: The service answered 503.\n")
    assert phone.got[0][1]["title"].startswith("OK:")


def test_a_crash_in_five_repos_reaches_the_phone_twice(fleet, phone):
    for name in ("ant", "bee", "cat", "dog", "elk"):
        fleet.add_repo(name, {BACKLOG: "- [ ] One\n- [ ] Two\n- [ ] Three\n"})
    fleet.add_job('echo "@everyone: boom in $PWD" >&2; exit 1', limits={"tasks": 2, "attempts": 1})
    fleet.env["LOOPS_NOTIFY"] = f"json://{phone.at}/{TOKEN}"
    records = [fleet.run(expect=1) for _ in range(3)]
    assert len({task["repo"] for record in records for task in record["tasks"]}) == 5
    assert {need["code"] for need in fleet.needs} == {"stalled", "self-paused"}
    fleet.add_job(GOOD_EDIT)
    fleet.loops("resume", "polish")
    fleet.run()
    assert [body["title"].partition(":")[0] for _, body in phone.got] == ["FAILED", "OK"]
    assert "boom" in phone.got[0][1]["message"]
    assert "warnings: 0" in fleet.loops("validate").stdout


def add_idle_job_and_item(fleet, *names):
    """The item is for a repo that is gone."""
    fleet.add_repo(files={BACKLOG: ""})
    fleet.repos.append({"owner": "acme", "name": "gone", "path": "../gone"})
    for name in names or ["polish"]:
        fleet.add_job(name=name, repos="all", writes_prs=True)


def host(fleet, hub):
    control = hub.add_repo("octo/control", {}, private=True)
    fleet.control.git("push", control.clone_url.replace("//", f"//x:{hub.token.value}@"), "main")
    fleet.control.git("remote", "add", "origin", control.clone_url)
    return control


def test_a_broken_url_is_tried_apart_and_then_the_issue_takes_over(fleet, hub, phone):
    add_idle_job_and_item(fleet)
    control = host(fleet, hub)
    fleet.env["LOOPS_NOTIFY"] = f"json://{phone.at}/good\njson://{phone.at}/broken/{TOKEN}"
    runs = [fleet.loops("run", "polish") for _ in range(3)]
    tried = [[(each["channel"], each.get("error")) for each in record["alerts"]] for record in fleet.records]
    refused = ("json-2", "The service answered 503.")
    assert tried == [[("json", None), refused], [refused], [refused, ("issue", None)]]
    [issue] = control.issues.values()
    assert (len(phone.got), len(issue.comments), fleet.state["alerts"]["outbox"]) == (1, 1, [])
    assert issue.comments[0].body.startswith("NEEDS YOU:")
    assert "acme/gone" in issue.body
    said = [fleet.control.git("log", "-p"), issue.comments[0].body, *(run.stdout + run.stderr for run in runs)]
    assert TOKEN not in "".join(said)

    phone.down = False
    fleet.add_repo("back", {BACKLOG: ""}).path.rename(fleet.root / "gone")
    fleet.run()
    assert [body["title"][:3] for _, body in phone.got[1:]] == ["OK:", "OK:"]
    assert ("acme/gone" in issue.body, len(issue.comments), fleet.state["alerts"]["broken"]) == (False, 1, {})


def test_a_run_that_ends_while_another_sends_repeats_nothing(fleet, phone):
    add_idle_job_and_item(fleet, "polish", "second")
    fleet.env["LOOPS_NOTIFY"] = f"json://{phone.at}/good"

    def mend_it_and_run_another():
        fleet.add_repo("back", {BACKLOG: ""}).path.rename(fleet.root / "gone")
        fleet.run(job="second")

    phone.meanwhile.append(mend_it_and_run_another)
    fleet.env["LOOPS_NOTIFY"] += "?rto=60"
    assert len(fleet.run()["alerts"]) == 2
    assert [body["title"].partition(":")[0] for _, body in phone.got] == ["NEEDS YOU", "OK"]
    assert "sender" not in fleet.state["alerts"]


@pytest.mark.parametrize("place", ["on disk", "issues off"])
def test_with_no_channel_it_is_printed_and_nothing_piles_up(fleet, request, monkeypatch, place):
    add_idle_job_and_item(fleet)
    if place == "issues off":
        host(fleet, request.getfixturevalue("hub"))
        turn_issues_off(monkeypatch)
    assert "NEEDS YOU: a repo cannot be read (acme/gone)" in fleet.loops("run", "polish").stderr
    assert not fleet.state["alerts"].get("outbox")
