"""Parquet files."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tsa_engine.errors import InputError
from tsa_engine.formats.tables.limits import check_shape, check_unpacked_parquet

_VALUE_BYTES = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "BYTE_ARRAY": 4, "INT96": 12}
_TEXT_ROWS_AT_ONCE = 256
# The last four come from the description that pandas keeps in the file.
_DAMAGE = (pa.ArrowException, OSError, ValueError, LookupError, TypeError, AttributeError)


def read_parquet(data: bytes, name: str) -> pd.DataFrame:
    try:
        file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
        check_shape(name, file.metadata.num_rows, file.metadata.num_columns)
        _check_size(file, name)
        table = file.read()
        table.validate(full=True)
        return table.to_pandas(integer_object_nulls=True)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{name} is a damaged Parquet file. Write it again.") from error


def _check_size(file: pq.ParquetFile, name: str) -> None:
    """A repeated value is stored once, so the sizes that the file states are only a floor."""
    columns = [file.schema.column(place) for place in range(file.metadata.num_columns)]
    row_bytes = sum(column.length or _VALUE_BYTES.get(column.physical_type, 8) for column in columns)
    size = file.metadata.num_rows * row_bytes
    stated = sum(file.metadata.row_group(k).total_byte_size for k in range(file.num_row_groups))
    check_unpacked_parquet(name, max(size, stated))
    if uneven := [c.path for c in columns if c.physical_type == "BYTE_ARRAY" or c.max_repetition_level]:
        for batch in file.iter_batches(_TEXT_ROWS_AT_ONCE, columns=uneven):
            size += batch.nbytes
            check_unpacked_parquet(name, size)
