"""The sections of a period, with their verdicts under the study in force."""

from __future__ import annotations

import pandas as pd

from tsa_engine.assessment.verdicts import NUMBER_COLUMNS, PENDING
from tsa_engine.formats.scenarios import RESULT_COLUMNS
from tsa_engine.workspace.live.feed import Feed
from tsa_engine.workspace.verdicts import SEVERITY
from tsa_engine.workspace.workspace import point_id

_RANK = f"CASE verdict {' '.join(f'WHEN {name!r} THEN {rank}' for rank, name in enumerate(SEVERITY))} END"


def _source(feed: Feed, kind: str, since_ns: int, until_ns: int) -> tuple[str, tuple[object, ...]]:
    """`kind` is `live` for what the feed brought, or else a history."""
    if kind == "live":
        table, where, key = "arrivals", "layout = ? AND problem = ''", feed.layout
    else:
        batch = feed.history.batch(kind)
        table, where, key = "sections", "s.batch_id = ?", str(batch.id if batch else 0)
    return (
        f"FROM {table} s LEFT JOIN verdicts v ON v.batch_id = s.batch_id AND v.fingerprint = ? "
        f"AND v.row = s.row WHERE {where} AND time_ns BETWEEN ? AND ?"
    ), (feed.study.fingerprint, key, since_ns, until_ns)


def sections(feed: Feed, kind: str, since_ns: int, until_ns: int, limit: int) -> pd.DataFrame:
    """The first `limit`, by time: `time_ns`, `row`, `point_id` and the verdict, which may be `pending`."""
    source, values = _source(feed, kind, since_ns, until_ns)
    columns = ("time_ns", "s.batch_id", "s.row", *RESULT_COLUMNS)
    rows = feed.database.query(
        f"SELECT {', '.join(columns)} {source} ORDER BY time_ns LIMIT ?", *values, limit
    )
    return _frame(rows, columns)


def thinned(
    feed: Feed, kind: str, since_ns: int, until_ns: int, marks: int, kept_ns: int | None = None
) -> pd.DataFrame:
    """The worst assessed section of each of about `marks` equal stretches, and the one at `kept_ns`."""
    source, values = _source(feed, kind, since_ns, until_ns)
    first = feed.database.query(f"SELECT time_ns {source} ORDER BY time_ns LIMIT 1", *values)
    # A power of two, so that the stretches do not shift with every new section.
    stretch_ns = 1 << ((until_ns - (first[0][0] if first else until_ns)) // marks).bit_length()
    columns = ("time_ns", "s.batch_id", "s.row", "verdict", "decided_by", "margin_s")
    rows = feed.database.query(
        f"SELECT {', '.join(columns)}, min(10 * {_RANK} + coalesce(margin_s, 0)) {source} "
        "AND verdict NOT NULL GROUP BY time_ns / ?, time_ns = ? ORDER BY time_ns",
        *(*values, stretch_ns, kept_ns),
    )
    return _frame([row[:-1] for row in rows], columns)


def _frame(rows: list, columns: tuple[str, ...]) -> pd.DataFrame:
    table = pd.DataFrame(list(map(tuple, rows)), columns=[name.removeprefix("s.") for name in columns])
    table = table.astype({"time_ns": "int64"} | {name: float for name in NUMBER_COLUMNS if name in table})
    texts = {name: "" for name in RESULT_COLUMNS if name in table and name not in NUMBER_COLUMNS}
    table["point_id"] = list(map(point_id, table["batch_id"], table["row"]))
    return table.fillna(texts | {"verdict": PENDING})
