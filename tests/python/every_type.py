"""A table with a column of each type, and a row for it."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
from google.cloud.bigquery import SchemaField

DAYS = pa.struct([("start", pa.date32()), ("end", pa.date32())])
POINT = pa.struct([("x", pa.int64()), ("tag", pa.string())])

COLUMNS = [
    ("BOOL", pa.bool_(), True),
    ("INT64", pa.int64(), -(2**63)),
    ("FLOAT64", pa.float64(), 0.1),
    ("NUMERIC", pa.decimal128(38, 9), Decimal("12345678901234567890.123456789")),
    ("BIGNUMERIC", pa.decimal256(76, 38), Decimal("-1.5")),
    ("STRING", pa.string(), "grüße"),
    ("BYTES", pa.binary(), b"\x00\xff"),
    ("DATE", pa.date32(), date(2024, 2, 29)),
    ("TIME", pa.time64("us"), time(23, 59, 58, 125000)),
    ("DATETIME", pa.timestamp("us"), datetime(2024, 2, 29, 23, 59, 58, 125000)),
    ("TIMESTAMP", pa.timestamp("us", "UTC"), datetime(2024, 2, 29, 12, 0, 0, 250000, UTC)),
    ("JSON", pa.string(), '{"a":[1,null]}'),
    ("GEOGRAPHY", pa.string(), "POINT(1 2)"),
    ("INTERVAL", pa.month_day_nano_interval(), pa.MonthDayNano([14, 3, 4_000_000_000])),
    ("RANGE", DAYS, {"start": date(2024, 1, 1), "end": None}),
    ("STRUCT", POINT, {"x": 1, "tag": None}),
]
DETAILS = {
    "RANGE": {"range_element_type": "DATE"},
    "STRUCT": {"fields": [SchemaField("x", "INT64"), SchemaField("tag", "STRING")]},
}

SCHEMA = [SchemaField(kind.lower(), kind, **DETAILS.get(kind, {})) for kind, _, _ in COLUMNS]
SCHEMA.append(SchemaField("array", "INT64", "REPEATED"))
ARROW = pa.schema(
    [*((kind.lower(), arrow) for kind, arrow, _ in COLUMNS), ("array", pa.list_(pa.int64()))]
)
FULL = {kind.lower(): value for kind, _, value in COLUMNS} | {"array": [1, 2]}
EMPTY = dict.fromkeys(FULL) | {"array": []}
BATCH = pa.RecordBatch.from_pylist([FULL, EMPTY], ARROW)
