"""Verdicts that outlive a deferral, since a patch that was judged again could pass by chance."""

from collections.abc import Sequence
from itertools import takewhile

from loop_engine.model.record import NOT_TRIED, Record
from loop_engine.model.task import Task


def rejected_before(task: Task, newest_first: Sequence[Record]) -> dict[str, str]:
    """The judge's reasons, by patch. Once a task has ended it starts afresh, as the owner must have asked for that."""
    own = (each for record in newest_first for each in record.tasks if each.id == task.id)
    return {
        attempt.patch: attempt.judgement.text
        for earlier in takewhile(lambda each: each.outcome in NOT_TRIED, own)
        for attempt in earlier.evidence.attempts
        if attempt.patch and attempt.judgement and not attempt.judgement.passed
    }
