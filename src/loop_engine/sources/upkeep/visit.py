"""Upkeep's look at one repo."""

from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property

from loop_engine.model import effects
from loop_engine.model.hosting import Check
from loop_engine.model.markdown import fenced
from loop_engine.model.state import Change, Need
from loop_engine.model.task import Task
from loop_engine.sources.source import Proposal, Scene, Target
from loop_engine.sources.upkeep.logs import is_billing_refusal, trimmed

SOURCE = "upkeep"
MOST_LOGS = 3
REVERT_REMEMBERED = timedelta(days=90)


@dataclass
class Visit:
    scene: Scene
    target: Target
    proposal: Proposal
    limit: int
    live: set[str] = field(default_factory=set)  # ids of the tasks, and keys of the items, whose cause is still there

    @cached_property
    def changes(self) -> list[Change]:
        return self.scene.changes_in(self.target.repo)

    @property
    def is_a_vault(self) -> bool:
        """One that belongs to a vault job alone. It holds notes, and no code to look after."""
        control, repo = self.scene.control, self.target.repo
        lists = (job.repos for job in control.schedule.loops if job.traits.keeps_notes and isinstance(job.repos, tuple))
        return repo.role == "cloud-owned" and any(repo in map(control.registry.find, names) for names in lists)

    def wants(self, task: Task) -> bool:
        """Whether it is worth fetching what else the task needs."""
        self.live.add(task.id)
        opens = sum(each.repo == task.repo and each.lands == "new-change" for each in self.proposal.tasks)
        # Adopted PRs take up no room: they may all be waiting for this very repair.
        adopted = sum(bool(each.inherited) and each.job == self.scene.job.name for each in self.changes)
        has_room = task.lands != "new-change" or opens < self.scene.room_in(task.repo) + adopted
        under_limit = not task.needs_agent or sum(each.needs_agent for each in self.proposal.tasks) < self.limit
        return self.scene.is_on_offer(task) and has_room and under_limit

    def _raise_need(self, code: str, text: str) -> None:
        self.live.add(key := f"{SOURCE}:{self.target.repo.key}:{code}")
        self.proposal.effects.append(effects.Raise(Need(key, code, text, self.target.repo.key)))

    def logs_of(self, failures: list[Check]) -> str | None:
        """For the agent. None where the jobs never ran, which is no fault of the code."""
        logs = {check.name: self.target.forge.failure_log(self.target.repo, check) for check in failures[:MOST_LOGS]}
        if any(map(is_billing_refusal, logs.values())):
            self._raise_need(
                "billing", "GitHub refuses to start its CI. Check the owner's payments and spending limit."
            )
            return None
        return "\n\n".join(
            f'The check "{name}" failed:\n\n{fenced(trimmed(log) or "(no log)")}' for name, log in logs.items()
        )

    def forget_what_has_passed(self) -> None:
        state, key = self.scene.control.state, self.target.repo.key
        for task, entry in self.scene.skips_in(self.target.repo, SOURCE).items():
            remembered = entry.code == "reverted" and self.scene.now - entry.since < REVERT_REMEMBERED
            if task not in self.live and not remembered:
                self.proposal.effects.append(effects.Unskip(task))
        gone = (need for need in state.needs_you if need.startswith(f"{SOURCE}:{key}:") and need not in self.live)
        self.proposal.effects.extend(map(effects.Clear, gone))
