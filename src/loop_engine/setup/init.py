"""`loops init`: from a fork or an empty folder to a control repo that runs tonight."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from zoneinfo import available_timezones

from loop_engine.errors import CannotStartError
from loop_engine.forge.github.api import Api
from loop_engine.forge.github.host import Host
from loop_engine.forge.github.logins import TokenLogin
from loop_engine.git import Git
from loop_engine.model import secrets
from loop_engine.model.config import Engine
from loop_engine.model.control import Control
from loop_engine.setup.credentials import SecretSetter, agent_secrets, how_to_get
from loop_engine.setup.dialog import Dialog
from loop_engine.setup.engine import is_fork, public_url, running_engine
from loop_engine.setup.hosted import DISABLED_BY_GITHUB, HostedRepo, hosted_name, origin_of, owner_token
from loop_engine.setup.moving.move import refuse_to_publish
from loop_engine.setup.moving.old import ASIDE
from loop_engine.setup.scaffold import Choices, configure, start_repo
from loop_engine.store.document import parse
from loop_engine.store.files import REGISTRY, SCHEDULE, DiskFiles
from loop_engine.store.loading import inspect
from loop_engine.store.repo import Store

MESSAGE = "Configure Loop Engine"
_FULL_NAME = re.compile(r"(?P<owner>[\w-]+)/(?P<name>[\w.-]+)")
_TOKEN_QUESTION = (
    "A token of your own creates the repo and sets its secrets, and is not kept. `gh auth token` prints one; it needs "
    "the scopes repo and workflow.\nPaste it, or press Enter to stay offline"
)


@dataclass(frozen=True)
class Flags:
    """None is a question still to ask."""

    control_repo: str | None
    private: bool | None
    repos: tuple[str, ...]
    timezone: str | None
    auth: str | None
    engine_url: str | None
    engine_commit: str | None
    replace_secrets: bool
    wait_seconds: float


def init(folder: Path, flags: Flags, dialog: Dialog, env: Mapping[str, str]) -> list[str]:
    """Returns what is left for the owner to do."""
    host, git = Host.of(env), Git(folder)
    token = owner_token(env) or dialog.secret(_TOKEN_QUESTION)
    api = Api(host, TokenLogin(token)) if token else None
    user = api.get("/user")["login"] if api else None
    choices = _choose(folder, flags, dialog, host, api, user)
    start_repo(folder)
    if api and user and choices.control_repo and (hosted_name(git, host) or not origin_of(git)):
        repo = HostedRepo(api, choices.control_repo)
        _connect(git, repo, user, flags.private, dialog)
        control = Store(folder, host.git_env(token, env)).write(MESSAGE, partial(configure, choices=choices))
        dialog.say(f"The control files and workflows are in {repo.url}.")
        left = [*_set_secrets(repo, user, control, flags, dialog, env), *_enable_workflows(repo, dialog)]
    else:
        # The commit stays here until there is a token to push it with.
        control = Store(folder, offline=True).write(MESSAGE, partial(configure, choices=choices))
        dialog.say(f"The control files and workflows are committed in {folder}. Nothing was sent to GitHub.")
        if control.registry.repos and all(repo.path for repo in control.registry.repos):
            return list(_left_on_this_machine(control, env))
        left = list(_left_offline(control))
    return [*left, *_left_in_the_files(control, host)]


def _choose(folder: Path, flags: Flags, dialog: Dialog, host: Host, api: Api | None, user: str | None) -> Choices:
    files = DiskFiles(folder)
    known, cloned = inspect(files).control, hosted_name(Git(folder), host)
    if cloned and flags.control_repo and cloned.lower() != flags.control_repo.lower():
        raise CannotStartError(f"{folder} is a clone of {cloned}. Leave out --control-repo, or name another folder.")
    # A fork's schedule still names the repo that it was forked from.
    recorded = known.schedule.control_repo if known and not is_fork(files) else None
    name = cloned or flags.control_repo or recorded
    if not name and user and dialog.interactive:
        name = dialog.ask("The control repo, as owner/name", f"{user}/{folder.resolve().name}")
    repos, timezone = flags.repos, flags.timezone
    if dialog.interactive and not (known and known.registry.repos):
        repos = repos or _pick_repos(api, name, dialog)
        timezone = timezone or dialog.ask("Your time zone", known.schedule.timezone_default if known else "UTC")
    if name and not _FULL_NAME.fullmatch(name):
        raise CannotStartError(f'"{name}" is not a repo\'s name. Write it as owner/name.')
    if timezone and timezone not in available_timezones():
        raise CannotStartError(f'"{timezone}" is not a time zone. Write it like Europe/Berlin.')
    entries = tuple(_registry_entry(each, folder) for each in repos)
    return Choices(name, entries, timezone, _new_pin(folder, flags, known))


def _registry_entry(repo: str, control_folder: Path) -> dict[str, str]:
    if found := _FULL_NAME.fullmatch(repo):
        return found.groupdict()
    if not repo.startswith((".", "/", "~")):
        raise CannotStartError(f'"{repo}" is not a repo\'s name. Write it as owner/name, or a folder as ./{repo}.')
    path = Path(os.path.expanduser(repo)).resolve()  # noqa: PTH111 (Path's own raises on an unknown user)
    if not any(os.path.exists(path / name) for name in (".git", "HEAD")):
        raise CannotStartError(f"{repo} is no git repo. Name the top folder of one.")
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", path.name.removesuffix(".git")).strip(".-") or "repo"
    return {"owner": "local", "name": name, "path": os.path.relpath(path, control_folder.resolve())}


def _pick_repos(api: Api | None, control_repo: str | None, dialog: Dialog) -> tuple[str, ...]:
    listed = api.pages("/user/repos") if api else ()
    usable = (each["full_name"] for each in listed if each["permissions"]["push"] and not each["archived"])
    offered = {str(number): name for number, name in enumerate(sorted(set(usable) - {control_repo}), 1)}
    for number, name in offered.items():
        dialog.say(f"{number:>4}  {name}")
    answer = dialog.ask("The repos to look after, by number, as owner/name, or as a folder such as ./notes")
    return tuple(offered.get(word, word) for word in answer.replace(",", " ").split())


def _new_pin(folder: Path, flags: Flags, known: Control | None) -> Engine | None:
    """None where the folder has its engine already."""
    pinned = known.settings.engine if known else None
    if not (pinned or is_fork(DiskFiles(folder))):
        return _pin(flags)
    if (flags.engine_url or flags.engine_commit) and _pin(flags) != pinned:
        raise CannotStartError(f"{folder} already has an engine. `loops upgrade --url URL --to REF` changes it.")
    return None


def _pin(flags: Flags) -> Engine:
    running = running_engine()
    url = flags.engine_url or (running and running.url)
    commit = flags.engine_commit or (running and running.commit)
    if not (url and commit):
        raise CannotStartError("This engine was not installed from git. Give --engine-url and --engine-commit.")
    if not re.fullmatch("[0-9a-f]{40}", commit):
        raise CannotStartError(f'"{commit}" is not a full commit id. Give --engine-commit all 40 digits.')
    return Engine(public_url(url), commit)


def _connect(git: Git, repo: HostedRepo, user: str, private: bool | None, dialog: Dialog) -> None:
    is_moving_in = (git.path / ASIDE).is_dir() and not origin_of(git)
    if is_moving_in and private is None:
        private = True  # the old records quote the targets
    if is_moving_in and not private:
        refuse_to_publish(parse(REGISTRY, (git.path / REGISTRY).read_bytes()).value["repos"])
    if (found := repo.find()) is None:
        if private is None:
            private = dialog.confirm(f"Make {repo.name} private? A public one has free minutes, and public logs.")
        found = repo.create(user, private)
        dialog.say(f"Created {repo.url} ({'private' if private else 'public'}).")
    repo.require_push(found)
    if private and not found["private"]:
        raise CannotStartError(f"{repo.name} is public. Make it private, name another, or give --public.")
    if origin_of(git):
        return
    # A mistyped name must not turn one of the owner's projects into a control repo.
    has_files = any(repo.api.find(f"{repo.path}/contents/") or ())
    if has_files and is_moving_in:
        raise CannotStartError(f"{repo.name} is not empty. Give --control-repo a new name, never the old repo's.")
    if has_files and not repo.api.find(f"{repo.path}/contents/{SCHEDULE}"):
        raise CannotStartError(f"{repo.name} exists and is no control repo. Give --control-repo a new name.")
    git.run("remote", "add", "origin", repo.api.host.clone_url(repo.name))


def _set_secrets(
    repo: HostedRepo, user: str, control: Control, flags: Flags, dialog: Dialog, env: Mapping[str, str]
) -> Iterator[str]:
    present = repo.secret_names()
    # A new hand-off key would break the runs that are under way.
    kept = present & {secrets.HANDOFF_KEY} if flags.replace_secrets else present
    setter = SecretSetter(repo, control, dialog, env, kept)
    setter.handoff_key()  # first, so that no App is made whose key this token could not store
    yield from setter.github(flags.auth, repo.owner.lower() != user.lower(), flags.wait_seconds)
    for names in agent_secrets(control).values():
        yield from setter.one_of(names)
    yield from setter.notify()


def _enable_workflows(repo: HostedRepo, dialog: Dialog) -> Iterator[str]:
    states = repo.workflow_states()
    if not states:
        yield f"GitHub lists no workflow yet. Open {repo.url}/actions, and enable them if it asks."
    for workflow, state in states.items():
        if state in DISABLED_BY_GITHUB:
            repo.enable(workflow)
            dialog.say(f"Enabled {workflow}.")
        elif state == "disabled_manually":
            yield f"Someone disabled {workflow}. If it should run, enable it at {repo.url}/actions."


def _left_on_this_machine(control: Control, env: Mapping[str, str]) -> Iterator[str]:
    for agent, names in agent_secrets(control).items():
        if not any(map(env.get, names)):
            yield f"For {agent}, export {how_to_get(names)}."
    yield "In that folder, `loops doctor --repos` checks it all, and `loops tick --forever` runs the jobs."


def _left_offline(control: Control) -> Iterator[str]:
    yield (
        "To run on GitHub, export a token of your own as GH_TOKEN and run `loops init --control-repo OWNER/NAME` "
        "there. It pushes, sets the secrets and enables the workflows. To run on this machine, use `loops tick`."
    )
    yield f"For the engine, add `--auth app`, or export {how_to_get([secrets.TOKEN])}."
    for agent, names in agent_secrets(control).items():
        yield f"For {agent}, export {how_to_get(names)}."


def _left_in_the_files(control: Control, host: Host) -> Iterator[str]:
    if not control.registry.repos:
        yield "List your repos in registry.json, or run `loops init --repo OWNER/NAME`."
    if (engine := control.settings.engine) and not engine.url.startswith("http") and not host.is_loopback:
        yield f"GitHub's runners cannot clone the engine from {engine.url}. Run `loops upgrade --url URL`."
