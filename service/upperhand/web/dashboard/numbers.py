"""Numbers as the pages write them."""

from math import floor, log10

_LARGE = (("e24", 1e24), ("e18", 1e18), ("T", 1e12), ("B", 1e9), ("M", 1e6))
_LONGEST = 1e7  # from here, digits that the margin makes meaningless give way to a letter


def count(number: float) -> str:
    return f"{number:,.0f}"


def exact(number: float) -> str:
    """A setting, with every digit that was given."""
    return f"{number:,.16g}".replace("-", "−")


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def chance(probability: float) -> str:
    """Never 0% or 100%, which would claim a certainty that no test gives."""
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def amount(value: float, rate: bool = False, signed: bool = False, margin: float = 0) -> str:
    """A reward, to the second figure of its `margin` of error, or else to three of its own.

    A `rate` is a percentage, or points of one if `signed`.
    """
    factor = 100 if rate else 1
    size = factor * (margin or abs(value) / 10)
    if abs(value) >= _LONGEST and size >= abs(value) / 1e4:
        letter, unit = next(each for each in _LARGE if abs(value) >= each[1])
        return amount(value / unit, False, signed, margin / unit) + letter
    places = min(max(1 - floor(log10(size)), 0), 4 if rate else 12) if size else 0
    text = f"{value * factor:{'+' * signed}z,.{places}f}".replace("-", "−")
    text = text.lstrip("+") if not round(value * factor, places) else text
    return f"{text}%" if rate and not signed else text
