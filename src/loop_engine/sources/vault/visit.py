"""One look at one vault. It gives at most one task: code's before the agent's, each on the head that the last left."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import msgspec

from loop_engine.checks.diff import TreeFiles
from loop_engine.forge.protocol import ForgeError
from loop_engine.gate.codes import TAKEN_OVER
from loop_engine.git import Git
from loop_engine.model import effects
from loop_engine.model.effects import Effect
from loop_engine.model.state import Change, Need
from loop_engine.model.task import OWN_COMMIT, Edit, Task, fingerprint
from loop_engine.sources.retrying import REST
from loop_engine.sources.source import Proposal, Scene, Target, raised_if
from loop_engine.sources.vault import filing, journal, review
from loop_engine.sources.vault.layout import Layout
from loop_engine.sources.vault.scan import LARGEST_NOTE, LARGEST_VAULT, Scan
from loop_engine.sources.vault.week import Week, label_of

SOURCE = "vault"
OLD_BRANCH = "claude/loop-vault-"
WEEK = timedelta(weeks=1)
WEEKS_MADE_UP = 12


@dataclass
class Visit:
    scene: Scene
    target: Target
    proposal: Proposal

    def __post_init__(self) -> None:
        scene, repo = self.scene, self.target.repo
        self._state, self._key, self._skips = scene.control.state, repo.key, scene.skips_in(repo, SOURCE)
        self._monday = scene.today - timedelta(days=scene.today.weekday())
        ours = (each for each in scene.changes_in(repo) if each.source == SOURCE)
        self._change: Change | None = next(ours, None)
        self._head = self._change.head if self._change else self.target.facts.head

    def look(self) -> None:
        change, found = self._change, {reason.code for reason in (self._change.reasons if self._change else ())}
        self.proposal.effects += self._retrying()
        if change and (change.url is None or found & {*TAKEN_OVER, "base-rewritten"}):
            if change.url:
                self.proposal.effects += review.asking(change, self._state.needs_you, taken_over=True)
            return self._remark("nothing is added until its open change is merged or closed")
        if change:
            self.proposal.effects += review.asking(change, self._state.needs_you)
        if change and "conflict" in found:
            return self._offer(self._merging())
        if self._was_closed_this_week():
            return self._remark("this week's change was closed, so the next one comes next week")
        if self._waits_for_old_change() or self._is_sealed() or self._lacks_index():
            return None
        if change:
            text = review.account(self._scan_before.counts, self._scan, self._files_changed)
            self.proposal.effects.append(review.comment(self.target.repo, change, text))
        # Plan asks twice. A run that ended in between changes the journal, and must not cost the agent its turn.
        made = (make() for make in (self._writing, self._filing, self._mapping))
        tasks = (task for task in made if task and not (task.writes and self._has_written()))
        return self._offer(next(filter(self.scene.is_on_offer, tasks), None))

    def _offer(self, task: Task | None) -> None:
        if task and self.scene.is_on_offer(task):
            self.proposal.tasks.append(task)
            self.proposal.ask_again |= not task.needs_agent
            return
        claim, scan = self._state.job(self.scene.job.name).claim, self._scan
        events = claim.events if claim else []
        if not any(event.repo == self._key and event.kind in ("opened", "updated") for event in events):
            self._remark("nothing changed")
        if scan.untyped or scan.orphans:
            self._remark(f"left to the owner: {len(scan.untyped)} untyped, {len(scan.orphans)} in no hub")

    def _has_written(self) -> bool:
        """Whether the head is this run's journal. Its only other commit in plan is a merge."""
        parents, _, message = self._git.text("log", "-1", "--format=%P%n%B", self._head).partition("\n")
        return " " not in parents and f"{OWN_COMMIT}{self.scene.run}" in message.splitlines()

    def _remark(self, text: str) -> None:
        self.proposal.remark(self.target.repo, text)

    @cached_property
    def _git(self) -> Git:
        return self.target.forge.mirror(self.target.repo)

    @cached_property
    def _scan(self) -> Scan:
        files = TreeFiles(self._git, self._head)
        return Scan.of(Layout.of(self.scene.job.options, self.target.repo, files), files)

    @cached_property
    def _fork(self) -> str:
        return self._git.text("merge-base", self.target.facts.head, self._head)

    @cached_property
    def _scan_before(self) -> Scan:
        """Where the change left the default branch."""
        return Scan.of(self._scan.layout, TreeFiles(self._git, self._fork)) if self._change else self._scan

    @cached_property
    def _files_changed(self) -> list[str]:
        return list(self._git.changed(self._fork, self._head))

    def _retrying(self) -> Iterator[Effect]:
        for task, entry in self._skips.items():
            if entry.code != "skipped-by-owner" and self.scene.now - entry.since >= REST:
                self.proposal.ask_again = True
                yield effects.Unskip(task)

    def _was_closed_this_week(self) -> bool:
        """That is, one that was opened this week, or that had this week's note."""
        mark = self.scene.marks.get(f"journal:{self._key}")
        noted = mark.at if mark and mark.revision == self._monday.isoformat() else None
        return not self._change and any(
            entry.code == "closed-by-owner"
            and (entry.revision == label_of(self._monday) or (noted is not None and noted < entry.since))
            for entry in self._skips.values()
        )

    def _waits_for_old_change(self) -> bool:
        pulls = () if self._change else self.target.forge.pulls(self.target.repo)
        old = next((pull.url for pull in pulls if pull.branch.startswith(OLD_BRANCH) and not pull.from_fork), None)
        if old:
            self._remark("nothing is added until version 2's PR is merged or closed")
        self._raise_if(bool(old), "old", "Version 2's vault PR is open, and the job waits. Merge or close it.", old)
        return bool(old)

    def _is_sealed(self) -> bool:
        """A journal would lie in the clear among them."""
        scan, job = self._scan, self.scene.job.name
        why = f"encrypted, in Git LFS, or over {LARGEST_NOTE // 2**20} MB each or {LARGEST_VAULT // 2**20} MB in all"
        if is_sealed := len(scan.sealed) > len(scan.notes):
            self._remark("most of its notes cannot be read")
        elif scan.sealed:
            self._remark(f"notes not read, as they are {why}: {len(scan.sealed)}")
        text = f'Most of its notes are {why}. List them in "ignore", or take it out of the "repos" of {job}.'
        self._raise_if(is_sealed, "sealed", text)
        return is_sealed

    def _lacks_index(self) -> bool:
        named = self.scene.job.options.get("index")
        if lacks := bool(named) and self._scan.layout.index not in self._scan.notes:
            self._remark("it lacks the index that the job names")
        text = f'The vault has no note {named}. Correct "index" in the "with" of {self.scene.job.name}, or remove it.'
        self._raise_if(lacks, "index", text)
        return lacks

    def _raise_if(self, stands: bool, cause: str, text: str, url: str | None = None) -> None:
        need = Need(f"vault-{cause}:{self._key}", "vault-settings", text, self._key, url)
        self.proposal.effects.append(raised_if(stands, need))

    def _task(self, kind: str, title: str, goal: str, revision: str, **keys: Any) -> Task:
        change, name = self._change, fingerprint(self._key, SOURCE, kind)
        task = Task(
            # A change goes by the id of the task that opened it.
            id=fingerprint(name, "more") if change and change.task == name else name,
            source=SOURCE,
            repo=self.target.repo,
            title=title,
            goal=goal,
            base=self._head,
            revision=revision,
            checked_by_source=True,
            owners_to_merge=True,
            **keys,
        )
        return replace(task, lands="existing-change", change=change.task) if change else task

    def _memo(self, **more: Any) -> dict[str, Any]:
        layout = msgspec.to_builtins(self._scan.layout)
        return {"layout": layout, "before": self._scan_before.counts, "files": self._files_changed, **more}

    def _merging(self) -> Task:
        """The owner's side wins. What the engine had put in those files is made again afterwards."""
        base = self.target.facts.head
        # A merge takes the newer side of each file that has an edit, and these edits match no line.
        theirs = tuple(Edit(path, "", 0, "", "") for path in self._git.merge(self._head, base).conflicts)
        goal = "Merge the default branch, keeping its side of each file that conflicts."
        return self._task("merge", "Merge the default branch", goal, base, merge_in=base, edits=theirs, steps=())

    def _writing(self) -> Task | None:
        scan, key, last_week = self._scan, f"journal:{self._key}", self._monday - WEEK
        mark = self.scene.marks.get(key)
        newest = date.fromisoformat(mark.revision) if mark else last_week
        mondays = (self._monday - back * WEEK for back in range(WEEKS_MADE_UP, -1, -1))
        # The newest note was written before its week was over. A note that is gone was the owner's to remove.
        owed = [
            monday
            for monday in mondays
            if monday > newest or monday == self._monday or (monday == newest and self._has_note(monday))
        ]
        weeks = [Week(self.scene, scan.layout, self._key, self._may_quote, monday) for monday in owed]
        notes = journal.written(scan, weeks, self._monday)
        after = scan.with_notes(notes)
        text = (
            "The journal cannot be written or linked. Close any open code block or comment in the index and the "
            'journal\'s hub, keep both out of "ignore", "templates" and "hide_paths", and make "journal_folder" a '
            "plain folder."
        )
        is_worse = after.is_worse_than(scan)
        is_lost = any(week.runs and journal.note_of(scan, week.monday) not in after.paths for week in weeks)
        self._raise_if(is_worse or is_lost, "journal", text)
        if not notes:
            written = max(filter(self._has_note, owed), default=newest).isoformat()
            if not mark or mark.revision != written:
                self.proposal.effects.append(self.scene.mark(key, written))
        if is_worse or not notes:
            return None
        week = label_of(self._monday)
        return self._task(
            "journal",
            f"Keep up the vault, {week}",
            "Bring the journal and the index's table of unwritten notes up to date.",
            week,
            writes={path: note.content for path, note in notes.items()},
            why=f"This is how it began; a comment keeps the figures current.\n\n"
            f"{review.account(self._scan_before.counts, after, notes)}\n",
        )

    def _has_note(self, monday: date) -> bool:
        return journal.note_of(self._scan, monday) in self._scan.notes

    def _may_quote(self, key: str | None) -> bool:
        vault = self.target.repo
        if not (self.target.facts.public or vault.visibility == "public"):
            return True
        repo = self.scene.control.registry.find(key) if key else None
        # The vault's forge can vouch only for a repo that lives there too.
        if repo is None or (repo.path is None) != (vault.path is None):
            return False
        try:
            return self.target.forge.facts(repo).public
        except ForgeError:
            return False

    def _filing(self) -> Task | None:
        scan, layout = self._scan, self._scan.layout
        live = {filing.key_of(self._key, path) for path in scan.untyped | scan.orphans}
        gone = (key for key in self.scene.marks if key.startswith(filing.prefix_of(self._key)) and key not in live)
        self.proposal.effects += [self.scene.mark(key, None) for key in gone]
        hubs = filing.hubs_of(scan)
        if not (batch := filing.wanting(scan, self._key, self.scene.marks)[: layout.notes_per_run]):
            return None
        return self._task(
            "filing",
            "Type and file the vault's notes",
            "Give each untyped note a type, and add each orphan to the hub where it belongs.",
            fingerprint(*batch),
            context=filing.brief(scan, batch),
            why="A comment lists the files, and the counts before and after.",
            allow_paths=("*.[mM][dD]", *layout.map_paths),
            may_change_nothing=True,
            then=layout.map.command if layout.map else None,
            memo=self._memo(
                hubs=hubs,
                asked={path: filing.question(scan, path, hubs) for path in batch},
                shape=scan.shape,
            ),
        )

    def _mapping(self) -> Task | None:
        scan, script, mark = self._scan, self._scan.layout.map, self.scene.marks.get(f"map:{self._key}")
        if not (script and self._change) or (mark and mark.revision == scan.shape):
            return None
        if scan.shape == self._scan_before.shape:
            return None
        return self._task(
            "map",
            "Rebuild the vault's map",
            "Run the vault's map script.",
            fingerprint(scan.shape, script.command, *script.paths),
            command=script.command,
            steps=("build",),
            allow_paths=script.paths,
            may_change_nothing=True,
            memo=self._memo(hubs=[], asked={}, shape=scan.shape),
        )
