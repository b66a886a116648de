"""Dates as tables spell them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime

from protfad_dist.formats.text.rows import MISSING

ADVICE = "write dates as YYYY-MM-DD"


def day_orders(cells: Iterable[str]) -> list[bool]:
    """Whether a column puts the day first, as cells such as 25/03/2020 show. Both answers if its cells do not tell."""
    pairs = [found.groups() for cell in cells if (found := re.match(r"(\d\d?)[/-](\d\d?)[/-]\d", cell))]
    day_first = any(int(first) > 12 for first, _ in pairs)
    month_first = any(int(second) > 12 for _, second in pairs)
    return [True, False] if day_first == month_first else [day_first]


def parse_date(cell: str, orders: list[bool]) -> date | None:
    """A date in any spelling that has one reading, given the `day_orders` of its column."""
    if cell in MISSING:
        return None
    from dateutil import parser

    cell = cell.removesuffix(".0")  # YYYYMMDD after a trip through a data frame
    if re.match(r"\d{4}", cell):
        orders = [False]
    elif re.match(r"\d+\.\d", cell):  # dots are day-first wherever they are used
        orders = [True]
    try:
        # Two defaults show up a missing day, month or year.
        readings = {
            parser.parse(cell, default=default, dayfirst=day_first, ignoretz=True).date()
            for day_first in orders
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        }
    except (ValueError, OverflowError):
        raise ValueError(f"is not a date; {ADVICE}") from None
    if len(readings) > 1:
        raise ValueError(f"can be read as more than one date; {ADVICE}")
    return readings.pop()


def date_if_clear(cell: str, orders: list[bool]) -> date | None:
    with suppress(ValueError):
        return parse_date(cell, orders)
    return None
