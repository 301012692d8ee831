"""Whether alerts can reach the owner."""

from collections.abc import Collection, Iterator, Mapping

from loop_engine.forge.github.alert_issue import whom_to_mention
from loop_engine.model.alerts import ISSUE, ISSUES_ARE_OFF
from loop_engine.model.control import Control
from loop_engine.model.secrets import NOTIFY
from loop_engine.run.alerts.services import services_in
from loop_engine.setup.finding import Finding
from loop_engine.setup.hosted import HostedRepo

_SET_IT = f"set {NOTIFY} to an Apprise URL, such as ntfy://TOPIC"


def unusable(env: Mapping[str, str]) -> str | None:
    names = [name for name, service in services_in(env).items() if not service.is_usable]
    return f"Apprise cannot use these URLs in {NOTIFY}: {', '.join(names)}." if names else None


def check_channels(
    control: Control, env: Mapping[str, str], own: HostedRepo | None, secret_names: Collection[str]
) -> Iterator[Finding]:
    services = services_in(env)
    if problem := unusable(env):
        yield Finding("alerts", "problem", problem, "Correct them, and put one URL on each line.")
    elif services:
        yield Finding("alerts", "ok", f"{NOTIFY} parses: {', '.join(services)}. `loops test-alert` tries it.")
    elif NOTIFY in secret_names:
        yield Finding("alerts", "ok", f"The secret {NOTIFY} is set. The doctor button checks that it parses.")
    elif own is None:
        yield Finding("alerts", "ok", f"Alerts are printed. To have them on your phone, {_SET_IT}.")
    else:
        yield _the_issue(own, control.settings.alerts.mention)
    for channel, error in control.state.alerts.broken.items():
        fix = "See that the workflow or token may write issues." if channel == ISSUE else f"Check its URL in {NOTIFY}."
        if error != ISSUES_ARE_OFF:
            yield Finding("alerts", "warning", f"The last alert did not reach {channel}. {error}", fix)


def _the_issue(own: HostedRepo, login: str | None) -> Finding:
    repo = own.api.get(own.path)
    if not repo["has_issues"]:
        fix = f"Turn on Issues at {own.url}/settings, or {_SET_IT}."
        return Finding("alerts", "problem", f"{ISSUES_ARE_OFF} No alert can reach you.", fix)
    if login := whom_to_mention(repo, login):
        return Finding("alerts", "ok", f"Alerts go to an issue in {own.name}, which mentions {login}.")
    fix = f'Put "alerts": {{"mention": "LOGIN"}} in loop-settings.json, or {_SET_IT}.'
    return Finding("alerts", "warning", f"Alerts go to an issue in {own.name}, which only its watchers hear of.", fix)
