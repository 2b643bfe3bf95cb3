"""Dates and times as people write them."""

import re
import unicodedata
from datetime import datetime, timedelta

import dateutil.parser
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_DAY_AND_CLOCK = r"^(?P<day>.*?)[ T,_]*(?P<clock>(?:上午|下午)? ?\d{1,2}:\d\d.*)?$"
_THREE_NUMBERS = re.compile(r"(\d{1,4}) ?([-/.年]) ?(\d{1,2}) ?[-/.月] ?(\d{1,4})[.日]?")
_CLOCK = re.compile(
    r"(?P<before>上午|下午)? ?(?P<h>\d\d?):(?P<m>[0-5]\d)(:(?P<s>[0-5]\d([.,]\d+)?))?"
    r" ?(?P<after>[ap]\.?m\.?)? ?(z|utc|gmt)?((?P<sign>[-+])(?P<zone_h>\d\d?):?(?P<zone_m>\d\d)?)?"
)
_EXCEL_EPOCH = datetime(1899, 12, 30)


def parse_times(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The times (NaT where unreadable; UTC where a zone is given) and the mask of ambiguous cells.

    01/02/2024 follows the order of day and month that another cell of the column proves.
    """
    parts = pc.extract_regex(pc.replace_substring(cells, "\n", " "), _DAY_AND_CLOCK)
    days, clocks = parts.field("day").dictionary_encode(), parts.field("clock").dictionary_encode()
    readings = [_read_day(unicodedata.normalize("NFKC", day)) for day in days.dictionary.to_pylist()]
    both: np.ndarray = np.array(readings, "datetime64[us]")
    day_first, month_first = both[:, 0], both[:, 1]
    proves_day_first = (~np.isnat(day_first) & np.isnat(month_first)).any()
    proves_month_first = (np.isnat(day_first) & ~np.isnat(month_first)).any()
    dates = np.where(np.isnat(day_first), month_first, day_first)
    ambiguous = ~np.isnat(day_first) & ~np.isnat(month_first) & (day_first != month_first)
    if proves_day_first != proves_month_first:
        dates[ambiguous] = (day_first if proves_day_first else month_first)[ambiguous]
        ambiguous[:] = False
    dates[ambiguous] = np.datetime64("NaT")
    since_midnight = np.array([_read_clock(c) for c in clocks.dictionary.to_pylist()], "timedelta64[us]")
    rows = np.asarray(days.indices)
    return (dates[rows] + since_midnight[np.asarray(clocks.indices)]).astype("datetime64[ns]"), ambiguous[
        rows
    ]


def _read_day(text: str) -> tuple[datetime | None, datetime | None]:
    """The day, read with the day first and with the month first."""
    if match := _THREE_NUMBERS.fullmatch(text):
        first, mark, second, third = match.groups()
        if len(first) == 4:
            day = _date(first, second, third)
        elif mark == ".":  # no locale puts the month first with dots
            day = _date(third, second, first)
        else:
            return _date(third, second, first), _date(third, first, second)
    elif re.fullmatch(r"\d{8}", text):
        day = _date(text[:4], text[4:6], text[6:])
    elif re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", text):  # Excel's serial number, from 1954 to 2091
        day = _EXCEL_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    else:
        day = _read_named_month(text)
    return day, day


def _date(year: str, month: str, day: str) -> datetime | None:
    number = int(year) + (0 if len(year) != 2 else 2000 if int(year) < 70 else 1900)
    try:
        return _in_range(datetime(number, int(month), int(day)))
    except ValueError:
        return None


def _read_named_month(text: str) -> datetime | None:
    if not re.search(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", text, re.IGNORECASE):
        return None
    try:
        # A part that the text leaves out comes from the default, so two defaults expose it.
        one, other = (
            dateutil.parser.parse(text, default=datetime(2000 + n, n, n), ignoretz=True) for n in (1, 3)
        )
    except (ValueError, OverflowError):
        return None
    return _in_range(one) if one == other else None


def _in_range(day: datetime) -> datetime | None:
    return day if pd.Timestamp.min.year < day.year < pd.Timestamp.max.year else None


def _read_clock(text: str) -> timedelta | None:
    if not text:
        return timedelta()
    match = _CLOCK.fullmatch(unicodedata.normalize("NFKC", text).lower())
    if not match or int(match["h"]) > 24:
        return None
    hours = int(match["h"])
    if half := match["before"] or match["after"]:
        hours = hours % 12 + (12 if half[0] in "p下" else 0)
    zone = timedelta(hours=int(match["zone_h"] or 0), minutes=int(match["zone_m"] or 0))
    clock = timedelta(
        hours=hours, minutes=int(match["m"]), seconds=float((match["s"] or "0").replace(",", "."))
    )
    return clock + zone if match["sign"] == "-" else clock - zone
