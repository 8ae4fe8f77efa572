"""Prints a Parquet file as PyArrow reads it: a JSON array of [name, type, values] for each column."""

import json
import sys

import pyarrow as pa
import pyarrow.parquet as pq


def texts(column):
    if pa.types.is_temporal(column.type):
        # Python's own dates end at the years 1 and 9999.
        return column.cast(pa.string()).to_pylist()
    return [text(value) for value in column.to_pylist()]


def text(value):
    if value is None:
        return None
    if isinstance(value, bytes):
        return value.hex()
    return format(value, "f") if hasattr(value, "as_tuple") else str(value)


file = pq.ParquetFile(sys.argv[1])
table = file.read()
columns = [[name, str(it.type), texts(it)] for name, it in zip(table.column_names, table.columns)]
print(json.dumps({"row_groups": file.num_row_groups, "columns": columns}))
