"""Which secrets the workflows need, and how `init` comes by them. Values come from the environment or a prompt."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from secrets import token_urlsafe

from loop_engine.agents.choosing import keys_needed
from loop_engine.model import secrets
from loop_engine.model.control import Control
from loop_engine.setup.channels import unusable
from loop_engine.setup.dialog import Dialog
from loop_engine.setup.hosted import HostedRepo
from loop_engine.setup.manifest import await_installation, create_app
from loop_engine.setup.permissions import owners_of_new_repos, permissions

HOW_TO_GET = {
    secrets.TOKEN: (
        'a fine-grained token for the control repo and every target, with write for "Contents", "Pull requests", '
        '"Issues", "Actions" and "Workflows" and read for "Commit statuses"; or a classic one with repo and workflow'
    ),
    "CLAUDE_CODE_OAUTH_TOKEN": "with a Claude subscription, the token that `claude setup-token` prints",
    "ANTHROPIC_API_KEY": "to pay by use, a key from the Anthropic Console",
}
_NAMES_SHOWN = 3


def signs_in(names: Collection[str]) -> bool:
    return secrets.TOKEN in names or (secrets.APP_ID in names and secrets.APP_KEY in names)


def agent_secrets(control: Control) -> dict[str, tuple[str, ...]]:
    """For each agent that a workflow depends on, the secrets of which it needs one."""
    jobs = (job for job in control.schedule.loops if job.enabled and job.has_workflow and job.needs_agent)
    needed = {label: names for job in jobs for label, names in keys_needed(job, control.settings).items()}
    # The narrowest first, and none that the key for a narrower one would settle.
    kept: dict[str, tuple[str, ...]] = {}
    for label, names in sorted(needed.items(), key=lambda each: len(each[1])):
        if not any(set(narrower) <= set(names) for narrower in kept.values()):
            kept[label] = names
    return kept


def how_to_get(names: Collection[str]) -> str:
    explained = [f"{name} ({how})" for name, how in HOW_TO_GET.items() if name in names]
    others = [name for name in names if name not in HOW_TO_GET]
    return " or ".join([*explained, *(others if len(others) <= _NAMES_SHOWN else ["another key in docs/agents.md"])])


@dataclass(frozen=True)
class SecretSetter:
    """Each step yields what it had to leave to the owner."""

    repo: HostedRepo
    control: Control
    dialog: Dialog
    env: Mapping[str, str]
    kept: Collection[str]  # already set, and not to be replaced

    def put(self, name: str, value: str) -> None:
        self.repo.set_secret(name, value)
        self.dialog.say(f"Set the secret {name}.")

    def handoff_key(self) -> None:
        if secrets.HANDOFF_KEY not in self.kept:
            self.put(secrets.HANDOFF_KEY, token_urlsafe(32))

    def notify(self) -> Iterator[str]:
        """It is optional, so no one is asked for it."""
        if secrets.NOTIFY in self.kept or not (value := self.env.get(secrets.NOTIFY, "").strip()):
            return
        if problem := unusable(self.env):
            yield f"{problem} Correct them, and run `loops init` again."
        elif self.dialog.confirm(f"Use {secrets.NOTIFY} from this shell?"):
            self.put(secrets.NOTIFY, value)

    def one_of(self, names: Collection[str]) -> Iterator[str]:
        if any(name in self.kept for name in names):
            return
        for name in names:
            if (value := self.env.get(name, "").strip()) and self.dialog.confirm(f"Use {name} from this shell?"):
                return self.put(name, value)
        for name in [name for name in HOW_TO_GET if name in names] or list(names)[:1]:
            if value := self.dialog.secret(f"{how_to_get([name])}\nPaste it, or press Enter to skip"):
                return self.put(name, value)
        yield f"Export {how_to_get(names)}, and run `loops init` again."

    def github(self, auth: str | None, in_organisation: bool, seconds: float) -> Iterator[str]:
        if signs_in(self.kept):
            return
        if auth != "token" and self.env.get(secrets.APP_ID) and self.env.get(secrets.APP_KEY):
            for name in (secrets.APP_KEY, secrets.APP_ID):
                self.put(name, self.env[name].strip())
        elif auth == "app" or (auth is None and self._prefers_an_app()):
            yield from self._new_app(in_organisation, seconds)
        else:
            yield from self.one_of([secrets.TOKEN])

    def _prefers_an_app(self) -> bool:
        question = "Create a GitHub App for the engine? It never expires and sees every check. (No: use a token.)"
        return self.dialog.interactive and not self.env.get(secrets.TOKEN) and self.dialog.confirm(question)

    def _new_app(self, in_organisation: bool, seconds: float) -> Iterator[str]:
        wanted = permissions(creates_repos=bool(owners_of_new_repos(self.control)))
        app = create_app(self.repo, in_organisation, wanted, self.dialog, seconds)
        # The key exists only in memory, so it is stored before any more waiting.
        self.put(secrets.APP_KEY, app.key)
        self.put(secrets.APP_ID, app.id)
        self.dialog.visit("Install it on the control repo and every target", app.install_url)
        if not await_installation(self.repo.api.host, app, self.repo.owner, seconds):
            yield f"Install the App on the control repo and every target: {app.install_url}"
