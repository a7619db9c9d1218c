"""Writes the files in this folder.

It needs: pip install pandas pyarrow polars duckdb fastavro cramjam backports.zstd
Each `orders` file holds the same rows, which tests/it/columnar.rs spells out.
"""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import fastavro
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent
ROWS = [
    {
        "id": n,
        "name": None if n % 5 == 0 else f"a name that is long enough {n % 3}",
        "price": Decimal(n * 100 - 1975) / 100,
        "day": date(2024, 1, 1) + timedelta(n % 28),
        "at": datetime(2024, 1, 1, 0, 0, n, 125000, UTC),
        "items": [{"sku": f"s{k}", "sizes": list(range(k))} for k in range(n % 4)],
    }
    for n in range(40)
]
ITEM = pa.struct([("sku", pa.string()), ("sizes", pa.list_(pa.int64()))])
ARROW = {
    "id": pa.int64(),
    "name": pa.string(),
    "price": pa.decimal128(9, 2),
    "day": pa.date32(),
    "at": pa.timestamp("us", "UTC"),
    "items": pa.list_(ITEM),
}


def record(name, fields):
    fields = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


AVRO_ITEM = record("Item", {"sku": "string", "sizes": {"type": "array", "items": "long"}})
AVRO = {
    "id": "long",
    "name": ["null", "string"],
    "price": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    "day": {"type": "int", "logicalType": "date"},
    "at": {"type": "long", "logicalType": "timestamp-micros"},
    "items": {"type": "array", "items": AVRO_ITEM},
}
orders = pa.Table.from_pylist(ROWS, pa.schema(ARROW))

pages = {"row_group_size": 16, "data_page_size": 1, "write_batch_size": 6}
lean = {"write_statistics": False, "store_schema": False}
pq.write_table(orders, HERE / "orders-pyarrow.parquet", compression="none", **pages, **lean)
pq.write_table(
    orders,
    HERE / "orders-pyarrow-v2.parquet",
    compression="none",
    data_page_version="2.0",
    use_dictionary=False,
    column_encoding={
        "id": "DELTA_BINARY_PACKED",
        "name": "DELTA_BYTE_ARRAY",
        "at": "BYTE_STREAM_SPLIT",
        "items.list.element.sku": "DELTA_LENGTH_BYTE_ARRAY",
    },
    **lean,
)
pq.write_table(orders, HERE / "orders-checksums.parquet", write_page_checksum=True, **lean)
duckdb.sql(f"COPY orders TO '{HERE}/orders-duckdb.parquet'")
duckdb.sql(f"COPY orders TO '{HERE}/orders-duckdb-v2.parquet' (PARQUET_VERSION v2, CODEC lz4)")
polars.from_arrow(orders).write_parquet(HERE / "orders-polars.parquet")
polars.from_arrow(orders).write_ipc(HERE / "orders-polars.arrow")
polars.from_arrow(orders).write_ipc_stream(HERE / "orders-polars.arrows", compression="zstd")

coded = orders.set_column(1, "name", orders["name"].dictionary_encode())
with pa.ipc.new_stream(HERE / "orders-pyarrow.arrows", coded.schema) as stream:
    stream.write_table(coded, max_chunksize=16)
lz4 = pa.ipc.IpcWriteOptions(compression="lz4")
with pa.ipc.new_file(HERE / "orders-pyarrow.arrow", coded.schema, options=lz4) as file:
    file.write_table(coded, max_chunksize=25)

for codec in ["null", "deflate", "snappy", "zstandard"]:
    with open(HERE / f"orders-{codec}.avro", "wb") as file:
        fastavro.writer(file, record("Order", AVRO), ROWS, codec, 500, sync_marker=b"m" * 16)

duckdb.sql(f"""COPY (SELECT
    18446744073709551615::UBIGINT AS big,
    '123e4567-e89b-12d3-a456-426614174000'::UUID AS uuid,
    INTERVAL '14 months 3 days 4.5 seconds' AS span,
    '{{"a":[1,null]}}'::JSON AS doc,
    'sad'::ENUM('sad', 'ok') AS mood,
    MAP {{1: 'one'}} AS names,
    TIME '23:59:58.125' AS clock,
    TIMESTAMP '0001-01-01 00:00:00' AS early,
    123456789012345678901234567890.12::DECIMAL(38, 2) AS wide
) TO '{HERE}/types-duckdb.parquet'""")

# This index is saved as its bounds alone.
months = pd.period_range("2024-01", periods=3, freq="M")
index = pd.RangeIndex(2030, 2005, -10, name="year")
years = pd.DataFrame({"sold": [5, 6, 7], "month": months}, index=index)
years.to_parquet(HERE / "years-pandas.parquet", row_group_size=2)
years.to_feather(HERE / "years-pandas.arrow", chunksize=2)
pq.write_table(pa.table(years).slice(1), HERE / "years-pandas-part.parquet")
