"""What the owner asks of one `loops run`, beyond the job's settings. None of it widens a right."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Wishes:
    goal: str = ""
    prose: bool = False
    plan_only: bool = False
    close: bool = False
    once: bool = False
    attended: bool = False

    @property
    def are_for_a_mission(self) -> bool:
        return bool(self.goal or self.prose or self.plan_only or self.close)
