"""The idle upkeep over ten times as many repos."""

from benchmarks.hosted import hosted_fleet
from benchmarks.measuring import Table, medians, met


def measure(repos: int = 100, factor: int = 10, rounds: int = 3) -> Table:
    with hosted_fleet(repos) as few, hosted_fleet(repos * factor) as many:
        requests = [each.settle_in()[-1].api_requests for each in (few, many)]
        small, big = medians(rounds, lambda: few.night().timed, lambda: many.night().timed)

    def row(name: str, form: str, before: float, after: float) -> tuple[str, ...]:
        ratio = after / before
        return name, form.format(after), form.format(before), f"{ratio:.1f}", f"at most {factor}", met(ratio <= factor)

    return [
        ("Idle upkeep", f"{repos * factor:,} repos", f"{repos} repos", "Ratio", "Target", "Met"),
        row("Time", "{:.2f} s", small.seconds, big.seconds),
        row("CPU time", "{:.2f} s", small.cpu, big.cpu),
        row("Peak memory", "{:.0f} MB", small.megabytes, big.megabytes),
        row("API requests", "{}", *requests),
    ]
