"""What the state keeps about a job's missions. It quotes nothing but each one's folder."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Literal, get_args

from loop_engine.model import effects, mission
from loop_engine.model.config import Job, Repo
from loop_engine.model.control import Control
from loop_engine.model.effects import Effect
from loop_engine.model.state import Seen
from loop_engine.sources.source import Scene

# "unsure": it is at its plan or its hand-off, so only the target can tell whether it is under way.
Kind = Literal["mission", "unsure", "closing", "attended"]

BETWEEN_LOOKS = timedelta(days=1)


def key(kind: Kind, repo: Repo) -> str:
    return f"{kind}:{repo.key}"


def folder_of(control: Control, job: Job, repo: Repo) -> str | None:
    found = control.state.job(job.name).seen.get(key("mission", repo))
    return found.revision if found else None


def has(control: Control, job: Job, kind: Kind, repo: Repo) -> bool:
    return key(kind, repo) in control.state.job(job.name).seen


def setting(scene: Scene, kind: Kind, repo: Repo, is_so: bool = True, folder: str = "") -> Effect:
    return scene.mark(key(kind, repo), folder if is_so else None)


def forgetting(scene: Scene, repo: Repo) -> Iterator[Effect]:
    return (setting(scene, kind, repo, False) for kind in get_args(Kind))


def repos_with(kind: Kind, scene: Scene, todo: Iterable[Effect] = ()) -> list[Repo]:
    """Once `todo` has been performed."""
    seen = {**scene.marks, **{each.key: each.seen for each in todo if isinstance(each, effects.Mark)}}
    return [repo for repo in scene.control.registry.repos if seen.get(key(kind, repo))]


def next_look(scene: Scene, todo: list[Effect]) -> Effect:
    """Nothing tells us of a mended roadmap or an unskipped item. And a run for one repo may take another's turn."""
    attended = repos_with("attended", scene, todo)
    alone = [repo for repo in repos_with("mission", scene, todo) if repo not in attended]
    is_overlooked = any(scene.only not in (None, repo) for repo in alone)
    when = scene.now if is_overlooked else scene.now + BETWEEN_LOOKS
    return effects.Mark(scene.job.name, mission.NEXT_LOOK, Seen("", when) if alone else None)
