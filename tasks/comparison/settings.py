"""What to compare, and how to match the rows."""

from dataclasses import dataclass

MATCH_METHODS = ("auto", "id", "position", "row")


@dataclass(frozen=True)
class ColumnPair:
    first: str
    second: str
    factor: float = 1.0  # multiplies the second


@dataclass(frozen=True)
class Range:
    column: str
    low: float
    high: float


@dataclass(frozen=True)
class ComparisonSettings:
    match: str = "auto"
    radius_arcsec: float = 1.0
    pairs: tuple[ColumnPair, ...] = ()  # beyond the quantities that are recognized
    first_ranges: tuple[Range, ...] = ()
    second_ranges: tuple[Range, ...] = ()
    in_domain: bool = False  # leave out the stars that either catalog marks as outside its domain
