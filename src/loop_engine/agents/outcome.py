"""From what a CLI printed and what its provider last replied, to an answer or one failure class."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from loop_engine.agents.cli import UNAVAILABLE, Answer, Cli, Report
from loop_engine.agents.resets import reset_time
from loop_engine.agents.usage import usage_of
from loop_engine.checks.bench import tail
from loop_engine.model.reason import Reason
from loop_engine.model.result import Usage
from loop_engine.model.task import Agent
from loop_engine.sandbox import Finished
from loop_engine.sandbox.process import FLOODED

TIMEOUT = Reason("timeout", "The agent was ended when its time was up.")
TOO_MUCH_OUTPUT = Reason("output-too-large", f"The agent flooded its output. {FLOODED}")
_LONGEST_ERROR, _MOST_DENIED = 4000, 20

_ERROR_AS_TEXT = re.compile(r"\s*\[?API Error: ")
_STATUS = re.compile(r"(?:API Error:|status(?: code)?:?|HTTP) ([45]\d\d)\b", re.IGNORECASE)
# Some providers answer these with 400, 403 or 429, so the words outrank the status.
_PLAIN_WORDS = {
    "agent-quota": r"credit balance|insufficient[_ ](quota|balance|credit|funds)|usage limits?\b|arrearage",
    "agent-login": r"API key (not valid|expired)|API_KEY_INVALID|(invalid|incorrect)[_ ](x-)?api[_ -]key",
    "agent-model": r"model_?not_?found|(unknown|invalid|unsupported) model|model.{0,80}(not exist|not supported)",
}
_HINTS = {
    "agent-quota": r"quota|rate.?limit|hit your .{0,20}limit",
    "agent-login": r"not logged in|unauthori[sz]ed|missing (environment variable|API key)",
    "agent-outage": r"high demand|overloaded|ECONN|connection (error|failed|refused)|fetch failed|cannot connect"
    r"|unable to connect|error sending request|stream disconnected",
}


@dataclass(frozen=True)
class Refusal:
    """The provider's last reply, when that was an error."""

    status: int
    headers: Mapping[str, str] = field(default_factory=dict)  # names in lower case
    body: str = ""


def conclude(
    cli: Cli, agent: Agent, finished: Finished, refusal: Refusal | None, now: datetime, served: bool | None = None
) -> Answer:
    """`served`: whether the provider accepted any request of this call, if that is known."""
    if finished.flooded:  # whatever it said of its usage is lost
        return Answer("", usage_of(agent, Report(), unserved=served is False), TOO_MUCH_OUTPUT, finished.seconds)
    report = cli.read(finished)
    if could_not_start(finished) and report == Report():
        return Answer("", Usage(), Reason("agent-missing", f"{cli.title} did not start. {_complaint(finished)}"))
    if refusal and served is False and report.error is None:
        report = replace(report, text=None, error=report.text or None)  # no model wrote it
    report = replace(report, error=report.error and report.error[:_LONGEST_ERROR])
    failure = _failure(cli, agent, report, finished, refusal)
    said = f"{report.error or ''}\n{refusal.body if refusal else ''}"
    out_of_quota = failure is not None and failure.code == "agent-quota"
    unserved = failure is not None and (failure.code in UNAVAILABLE if served is None else not served)
    return Answer(
        "" if failure else report.text or "",
        usage_of(agent, report, unserved),
        failure,
        finished.seconds,
        reset_time(refusal.headers if refusal else {}, said, now) if out_of_quota else None,
        tuple(dict.fromkeys(name[:100] for name in report.denied))[:_MOST_DENIED],
    )


def could_not_start(finished: Finished) -> bool:
    # 126 and 127 are a shell's way to say that it could not run a program.
    return finished.stderr.startswith("bwrap: execvp") or finished.exit_code in (126, 127)


def how_to_log_in(cli: Cli, agent: Agent) -> str:
    if agent.secret and agent.secret not in cli.secrets:
        return f"Set {agent.secret} to its key."
    if agent.endpoint and not agent.secret:
        return f'Give "{agent.name}" a "secret" in loop-settings.json.'
    names = [agent.secret] if agent.secret else cli.secrets
    return f"Set {' or '.join(names)}. {cli.login_hint}".strip()


def _failure(cli: Cli, agent: Agent, report: Report, finished: Finished, refusal: Refusal | None) -> Reason | None:
    error = report.error
    # A long answer may well start by quoting an error.
    if error is None and report.text is not None and _ERROR_AS_TEXT.match(report.text) and len(report.text) < 1000:
        error = report.text
    if finished.exit_code == 0 and error is None and report.text is not None:
        return None
    if report.code:
        return Reason(report.code, tail(error or _complaint(finished), 1000))
    if refusal:
        code = class_of(refusal.status, f"{error or ''}\n{refusal.body}")
    else:  # never from stderr, where the model's own commands may have written
        code = class_of(report.status or _status_in(error or ""), error or "")
    if finished.exit_code is None and code is None:
        return TIMEOUT
    if error:
        said = f"{cli.title}: {error}"
    elif refusal:
        said = f"{cli.title}'s provider answered {refusal.status}. {refusal.body[:500]}"
    else:
        said = f"{cli.title} gave no result. {_complaint(finished)}"
    fixes = {"agent-login": how_to_log_in(cli, agent), "agent-model": "Correct the model's name, or the endpoint."}
    return Reason(code or "agent-failed", f"{said[:1000].strip().rstrip('.')}. {fixes.get(code or '', '')}".strip())


def class_of(status: int | None, said: str) -> str | None:
    """None when it is not the provider that is at fault."""
    if status and status >= 500:
        return "agent-outage"
    by_status = {401: "login", 402: "quota", 403: "login", 404: "model", 408: "outage", 429: "quota"}.get(status or 0)
    return _first_match(_PLAIN_WORDS, said) or (
        f"agent-{by_status}" if by_status else None if status else _first_match(_HINTS, said)
    )


def is_final(refusal: Refusal) -> bool:
    """No retry within this call can help."""
    return refusal.status in (401, 402) or (refusal.status < 500 and bool(_first_match(_PLAIN_WORDS, refusal.body)))


def _first_match(patterns: Mapping[str, str], said: str) -> str | None:
    return next((code for code, pattern in patterns.items() if re.search(pattern, said, re.IGNORECASE)), None)


def _status_in(said: str) -> int | None:
    return int(found[1]) if (found := _STATUS.search(said)) else None


def _complaint(finished: Finished) -> str:
    return tail(finished.stderr or finished.stdout, 800)
