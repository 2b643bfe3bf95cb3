"""The one reader and writer of tables: CSV, xlsx and Parquet."""

from tsa_engine.formats.tables.limits import MAX_FILE_BYTES
from tsa_engine.formats.tables.reader import read_table, table_from_frame
from tsa_engine.formats.tables.table import Table, column_key
from tsa_engine.formats.tables.writer import check_writable, table_bytes, write_frames, write_table

__all__ = [
    "MAX_FILE_BYTES",
    "Table",
    "check_writable",
    "column_key",
    "read_table",
    "table_bytes",
    "table_from_frame",
    "write_frames",
    "write_table",
]
