"""The files that pass between the phases. What work writes here is hostile input."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

import msgspec

from loop_engine.checks.checkout import MAX_PATCH_BYTES
from loop_engine.errors import LoopError
from loop_engine.model.reason import Reason
from loop_engine.model.result import Result
from loop_engine.model.task import Assignment

MAX_RESULT_BYTES = 5 * 2**20


class HandoffError(LoopError):
    pass


@dataclass(frozen=True)
class Plan:
    run: str
    job: str
    source: str
    assignments: tuple[Assignment, ...] = ()
    errors: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Handoff:
    folder: Path

    def write_plan(self, plan: Plan) -> str:
        """Returns the digest, which travels in the claim and not with these files."""
        content = msgspec.json.encode(plan)
        _write(self.folder / "plan.json", content)
        return hashlib.sha256(content).hexdigest()

    def read_plan(self, digest: str | None = None) -> Plan:
        try:
            content = (self.folder / "plan.json").read_bytes()
        except OSError:
            raise HandoffError(f"There is no plan in {self.folder}.") from None
        if digest not in (None, hashlib.sha256(content).hexdigest()):
            raise HandoffError("The plan in the hand-off is not the one that this run made, so nothing was published.")
        return msgspec.json.decode(content, type=Plan)

    def write_result(self, result: Result, patch: bytes) -> None:
        # The result comes last: once it is there, the patch is whole.
        _write(self.folder / f"{result.task}.patch", patch)
        _write(self.folder / f"{result.task}.result.json", msgspec.json.encode(result))

    def read_result(self, task: str) -> tuple[Result, bytes]:
        """Never raises: a missing or forged result is itself a result."""
        if not (self.folder / f"{task}.result.json").exists():
            return Result(task, "lost", Reason("lost", "Its work ended without a result.")), b""
        try:
            result = msgspec.json.decode(self._read(f"{task}.result.json", MAX_RESULT_BYTES), type=Result)
            patch = self._read(f"{task}.patch", MAX_PATCH_BYTES) if result.patch else b""
            if result.task != task or (result.patch and result.patch != hashlib.sha256(patch).hexdigest()):
                raise ValueError("it is about another task or patch")
        except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
            return Result(task, "lost", Reason("bad-result", f"Its result cannot be trusted: {error}.")), b""
        return result, patch

    def _read(self, name: str, limit: int) -> bytes:
        path = self.folder / name
        if path.is_symlink() or not path.is_file() or path.stat().st_size > limit:
            raise ValueError(f"{name} is not a plain file of at most {limit // 2**20} MB")
        return path.read_bytes()

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.part")
    draft.write_bytes(content)
    draft.replace(path)
