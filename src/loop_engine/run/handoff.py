"""The files that pass between the phases. What work writes here is hostile input."""

import hashlib
import json
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from loop_engine.checks.checkout import MAX_PATCH_BYTES
from loop_engine.errors import LoopError
from loop_engine.model.reason import Reason
from loop_engine.model.record import TaskRecord
from loop_engine.model.result import Result
from loop_engine.model.secrets import HANDOFF_KEY
from loop_engine.model.task import Assignment

MAX_PLAN_BYTES = 100 * 2**20
MAX_RESULT_BYTES = 5 * 2**20
_SEAL_BYTES = SecretBox.NONCE_SIZE + SecretBox.MACBYTES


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
    put_off: tuple[TaskRecord, ...] = ()  # by a guard


@dataclass(frozen=True)
class Handoff:
    folder: Path
    key: str | None = field(default=None, repr=False)  # seals every file

    def write_plan(self, plan: Plan) -> str:
        """Returns the digest, which travels in the claim and not with these files."""
        content = _as_json(plan)
        self._write("plan.json", content)
        return hashlib.sha256(content).hexdigest()

    def read_plan(self, digest: str | None = None) -> Plan:
        try:
            content = self._read("plan.json", MAX_PLAN_BYTES)
        except (OSError, ValueError) as error:
            raise HandoffError(f"The hand-off has no usable plan: {error}.") from None
        if digest not in (None, hashlib.sha256(content).hexdigest()):
            raise HandoffError("The plan in the hand-off is not the one that this run made, so nothing was published.")
        return msgspec.json.decode(content, type=Plan)

    def write_bundle(self, task: str, bundle: bytes) -> None:
        self._write(f"{task}.bundle", bundle)

    def read_bundle(self, task: str) -> bytes:
        return self._read(f"{task}.bundle", sys.maxsize)

    def write_result(self, result: Result, patch: bytes) -> None:
        # The result comes last: once it is there, the patch is whole.
        self._write(f"results/{result.task}.patch", patch)
        self._write(f"results/{result.task}.json", _as_json(result))

    def read_result(self, task: str) -> tuple[Result, bytes]:
        """Never raises: a missing or forged result is itself a result."""
        if not (self.folder / f"results/{task}.json").exists():
            return Result(task, "lost", Reason("lost", "Its work ended without a result.")), b""
        try:
            result = msgspec.json.decode(self._read(f"results/{task}.json", MAX_RESULT_BYTES), type=Result)
            patch = self._read(f"results/{task}.patch", MAX_PATCH_BYTES) if result.patch else b""
            if result.task != task or (result.patch and result.patch != hashlib.sha256(patch).hexdigest()):
                raise ValueError("it is about another task or patch")
        except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
            return Result(task, "lost", Reason("bad-result", f"Its result cannot be trusted: {error}.")), b""
        return result, patch

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def _box(self) -> SecretBox | None:
        return SecretBox(hashlib.sha256(self.key.encode()).digest()) if self.key else None

    def _read(self, name: str, limit: int) -> bytes:
        path = self.folder / name
        if path.is_symlink() or not path.is_file() or path.stat().st_size > limit + _SEAL_BYTES:
            raise ValueError(f"{name} is missing, or is not a plain file of at most {limit // 2**20} MB")
        try:
            return box.decrypt(path.read_bytes()) if (box := self._box) else path.read_bytes()
        except CryptoError:
            raise ValueError(f"{name} was not sealed with this {HANDOFF_KEY}") from None

    def _write(self, name: str, content: bytes) -> None:
        draft = self.folder / f"{name}.part"
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(box.encrypt(content) if (box := self._box) else content)
        draft.replace(self.folder / name)


def _as_json(value: Plan | Result) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a stray byte from one repo must not cost the others their run
        return json.dumps(msgspec.to_builtins(value), ensure_ascii=False).encode(errors="replace")
