"""What a user can set of a grid's feed, and the clock that it reads."""

from __future__ import annotations

from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from dateutil import tz

from tsa_engine.errors import InputError

ROOT_VARIABLE = "TSA_FEED_ROOT"
SECOND_NS = 1_000_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_RANGES = {"stale_s": (1, 86_400), "clear_after": (1, 100), "deadband_s": (0, 0.1)}


@dataclass(frozen=True)
class FeedSettings:
    folder: str = ""  # watched for exports
    whole_files: bool = False  # they appear there complete, so a last line needs no line break
    zone: str = ""  # of time stamps that name none; by default the server's
    stale_s: float | None = None  # by default it follows the feed's own rhythm
    clear_after: int = 3  # sections in a row that clear an alarm
    deadband_s: float = 0.005  # how far beyond its threshold the margin must then be

    def changed(self, changes: dict[str, Any], root: Path) -> FeedSettings:
        """These settings with a user's changes, or `InputError`. A new folder must lie within `root`."""
        names = [field.name for field in fields(self)]
        for name, value in changes.items():
            if name not in names:
                raise InputError(f"A feed has no setting “{name}”. It has {', '.join(names)}.")
            if name in _RANGES and not (name == "stale_s" and value is None):
                low, high = _RANGES[name]
                whole = name == "clear_after"
                if type(value) not in ((int,) if whole else (int, float)) or not low <= value <= high:
                    raise InputError(f"{name} must be a {'whole ' * whole}number from {low} to {high}.")
            elif name not in _RANGES and type(value) is not type(getattr(self, name)):
                raise InputError(f"{name} must be {'true or false' if name == 'whole_files' else 'text'}.")
        new = FeedSettings(**vars(self) | changes)
        try:
            new.tzinfo  # noqa: B018
        except (KeyError, ValueError, OSError):
            raise InputError(
                f"There is no time zone “{new.zone}”. Write it as Europe/Berlin or UTC."
            ) from None
        if new.folder not in ("", self.folder):
            folder = Path(new.folder)
            if not (folder.is_absolute() and lies_within(folder, root)):
                raise InputError(
                    f"Give the full path of a folder within {root}. "
                    f"To watch another place, start the server with {ROOT_VARIABLE} set to it."
                )
            if not folder.is_dir():
                raise InputError(f"The server has no folder {folder}. Give one that exists.")
        return new

    @property
    def tzinfo(self) -> tzinfo:
        return ZoneInfo(self.zone) if self.zone else tz.tzlocal()


def lies_within(path: Path, root: Path) -> bool:
    """With every link followed."""
    try:
        return path.resolve().is_relative_to(root)
    except (OSError, RuntimeError, ValueError):
        return False


def moment(time_ns: int, zone: tzinfo = UTC) -> datetime:
    return (_EPOCH + timedelta(microseconds=int(time_ns) // 1000)).astimezone(zone)


def nanoseconds(time: datetime) -> int:
    return (time - _EPOCH) // timedelta(microseconds=1) * 1000


def clock_text(time_ns: int, zone: tzinfo | None) -> str:
    """2024-12-31 18:00:00 CET. With no zone, the time as a history holds it."""
    return moment(time_ns, zone or UTC).strftime("%Y-%m-%d %H:%M:%S" + " %Z" * bool(zone))


def span_text(seconds: float) -> str:
    for unit_s, unit in ((86_400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * unit_s:
            return f"{seconds // unit_s:.0f} {unit}"
    return f"{seconds:.0f} s"


def read_time(text: str, zone: tzinfo) -> int:
    """An ISO 8601 time that a user gave; one with no offset is in `zone`."""
    try:
        time = datetime.fromisoformat(text.strip())
        if 1900 <= time.year <= 2200:
            return nanoseconds(time if time.tzinfo else time.replace(tzinfo=zone))
    except ValueError:
        pass
    raise InputError(f"“{text[:60]}” is not a time such as 2024-12-31 18:00 or 2024-12-31T17:00:00Z.")
