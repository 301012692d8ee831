"""The only place where jobs differ in code. Adding a source takes a module and a line in SOURCES."""

from loop_engine.sources import backlog, upkeep
from loop_engine.sources.source import Source

SOURCES: dict[str, Source] = {
    "backlog": Source(backlog.plan, finish=backlog.finish),
    "upkeep": Source(upkeep.plan, finish=upkeep.finish),
}
