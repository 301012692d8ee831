"""What is left for the owner. Whatever it quotes from the old repo is a code span."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from loop_engine.model.markdown import inert


@dataclass
class Checklist:
    fill_in: list[str] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)
    timers: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)

    def render(self) -> str:
        last = [
            "Pull the old repo, and run the same `loops init --from` again. It brings over the records, reports, state "
            "and registry changes of the meantime.",
            "Run `loops doctor`, and `loops run JOB --dry-run` for each job.",
            "If you subscribe to the old calendar, move to this repo's `calendar/loop-engine.ics`.",
        ]
        rules = (
            'Code cannot enforce prose, so each of these has `"merges": false` in registry.json. Turn its rules into '
            "keys there (`hide_paths`, `allow_paths`, `hold_paths`, `setup`, `verify`, `env`), then remove "
            "that. Until then not even a dependency update merges there. Agents are still shown the rules, but only "
            "`hide_paths` keeps a file from them, so set that before the first run.\n\n"
        )
        timers = (
            "Do so now if the new repo is on GitHub, and otherwise before it is, or both will do the work. A job that "
            "missed its latest slot makes up for it at once.\n\n"
        )
        sections = (
            ("Fill in", "", "- [ ] ", self.fill_in),
            ("Turn standing rules into keys", rules, "- [ ] ", self.rules),
            ("Turn off the old timers", timers, "- [ ] ", self.timers),
            ("Then", "", "- [ ] ", last),
            ("What else is different", "", "- ", self.changed),
        )
        parts = (
            f"\n## {title}\n\n{lead}" + "".join(f"{bullet}{item}\n" for item in items)
            for title, lead, bullet, items in sections
            if items
        )
        return "# Cut-over checklist\n" + "".join(parts)


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(inert, names))
