"""Between moments, which a feed keeps in UTC, and the time on the grid's clock, which a history keeps."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import UTC, tzinfo

import numpy as np
from dateutil import tz

from tsa_engine.workspace.live.settings import moment, nanoseconds

TICK_NS = 1000  # keeps two sections apart that the clock does not
_NAMES_ITS_ZONE = re.compile(r"\d:\d\d.*(z|utc|gmt|[-+]\d\d?:?(\d\d)?)$", re.IGNORECASE)


def moments_meant(stamp_ns: int, text: str, zone: tzinfo) -> list[int]:
    """The moments that a stamp can mean: two in the hour that clocks repeat, none in the one they skip."""
    if _NAMES_ITS_ZONE.search(text):
        return [stamp_ns]
    wall = moment(stamp_ns).replace(tzinfo=zone)
    return (
        sorted({nanoseconds(wall.replace(fold=fold)) for fold in (0, 1)}) if tz.datetime_exists(wall) else []
    )


def wall_ns(moment_ns: int, zone: tzinfo) -> int:
    """What the clock showed, and a tick more in its second pass through a repeated hour."""
    shown = moment(moment_ns, zone)
    return nanoseconds(shown.replace(tzinfo=UTC)) + shown.fold * TICK_NS


def utc_ns(time_ns: int, zone: tzinfo) -> int:
    """The first moment at which the clock showed that time."""
    return nanoseconds(moment(time_ns).replace(tzinfo=zone))


def wall_times(times: np.ndarray, written: Iterable[str], zone: tzinfo) -> np.ndarray:
    """A table's times on the clock. Those that name no zone are so already."""
    times = times.astype("datetime64[ns]")
    zoned = np.array([bool(_NAMES_ITS_ZONE.search(text)) for text in written], bool) & ~np.isnat(times)
    times[zoned] = np.array([wall_ns(each, zone) for each in times[zoned].tolist()], "datetime64[ns]")
    return times
