"""What a call used, on one basis for every CLI."""

from loop_engine.agents.cli import Report
from loop_engine.model.result import Usage
from loop_engine.model.task import Agent

MOST_USD_A_CALL = 100_000  # a larger figure is a garbled one


def usage_of(agent: Agent, report: Report, unserved: bool) -> Usage:
    tokens, usd = report.tokens, None if agent.endpoint else report.usd
    total = tokens.input + tokens.output if tokens else 0
    if not total and unserved:
        return Usage(1, 0, 0.0)
    if agent.subscription:
        usd = 0.0
    elif prices := agent.prices:
        usd = None
        if tokens and total:
            cached = min(tokens.cached, tokens.input)
            dollars = (tokens.input - cached) * prices.input + tokens.output * prices.output
            usd = round((dollars + cached * (prices.input if prices.cached is None else prices.cached)) / 1e6, 6)
        elif not (prices.input or prices.output):
            usd = 0.0
    elif not total:
        usd = None
    # No model answers for nothing, so a count of zero is one that the provider left out.
    return Usage(1, total or None, usd if (usd or 0) <= MOST_USD_A_CALL else None)
