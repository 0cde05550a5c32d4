"""Timing a query, and checking its results."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import median
from typing import Any, TypeVar

# A quick query is run until its runs have taken this long, as on Lumbung's side.
TOTAL_MILLIS_MIN = 200
RUNS_MIN = 3
RUNS_MAX = 50

Row = tuple[Any, ...]
Raw = TypeVar("Raw")


@dataclass
class Timing:
    first_millis: float
    median_millis: float
    rows: list[Row]


def time_query(run: Callable[[], Raw], decode: Callable[[Raw], Iterable[Row]]) -> Timing:
    """Times `run` alone, so that no engine pays for building Python's objects."""

    def once() -> tuple[float, Raw]:
        began = time.perf_counter()
        raw = run()
        return (time.perf_counter() - began) * 1000, raw

    first_millis, raw = once()
    rows = list(decode(raw))
    millis: list[float] = []
    while len(millis) < (RUNS_MAX if sum(millis) < TOTAL_MILLIS_MIN else RUNS_MIN):
        millis.append(once()[0])
    return Timing(first_millis, median(millis), rows)


def row_of(result: object) -> Row:
    """The values of a JSON object, or a value alone."""
    return tuple(result.values()) if isinstance(result, dict) else (result,)


def difference(ours: list[Row], theirs: list[Row], is_ordered: bool) -> str | None:
    """Says how two answers differ, if by more than the rounding of sums in another order."""

    def is_same(a: object, b: object) -> bool:
        if isinstance(a, int | float) and isinstance(b, int | float):
            return math.isclose(a, b, rel_tol=1e-10)
        return a == b

    if len(ours) != len(theirs):
        return f"{len(ours)} results against {len(theirs)}"
    if not is_ordered:
        ours, theirs = sorted(ours), sorted(theirs)
    for our, their in zip(ours, theirs, strict=True):
        if len(our) != len(their) or not all(map(is_same, our, their)):
            return f"{our} against {their}"
    return None
