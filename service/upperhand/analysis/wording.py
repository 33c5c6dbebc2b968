"""Arms and times, as a verdict writes them."""

from upperhand.analysis.findings import Findings

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


def named(found: Findings, *arms: int) -> str:
    names = [f"“{found.comparer.names[arm]}”" for arm in arms[:2]]
    return f"{names[0]} and {len(arms) - 1} other arms" if len(arms) > 2 else " and ".join(names)


def duration(seconds: float) -> str:
    unit, size = next((each for each in _UNITS if seconds >= each[1]), _UNITS[-1])
    count = f"{seconds / size:.3g}" if seconds < 999 * size else f"{seconds / size:,.0f}"
    return f"{count} {unit}{'s' * (count != '1')}"
