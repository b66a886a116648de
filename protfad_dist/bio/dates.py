"""Dates as tables spell them."""

import re
from datetime import date, datetime

from protfad_dist.bio.rows import MISSING


def parse_date(cell: str) -> date | None:
    """A date in any spelling that has one reading."""
    if cell in MISSING:
        return None
    from dateutil import parser

    cell = cell.removesuffix(".0")  # YYYYMMDD after a trip through a data frame
    # Dots are day-first wherever they are used. Two defaults show up a missing day, month or year.
    day_first = [False] if re.match(r"\d{4}", cell) else [True] if re.match(r"\d+\.\d", cell) else [True, False]
    try:
        readings = {
            parser.parse(cell, default=default, dayfirst=first, ignoretz=True).date()
            for first in day_first
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        }
    except (ValueError, OverflowError):
        raise ValueError("is not a date; write dates as YYYY-MM-DD") from None
    if len(readings) > 1:
        raise ValueError("can be read as more than one date; write dates as YYYY-MM-DD")
    return readings.pop()
