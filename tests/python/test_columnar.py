"""`rowonce load` with the Parquet, Avro and Arrow that pyarrow, pandas and fastavro write."""

import gzip
import json
import os
import subprocess
import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import fastavro
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

BINARY = os.environ["ROWONCE_BINARY"]
ID = "123e4567-e89b-12d3-a456-426614174000"


class Store:
    """An embedded store, with one table."""

    def __init__(self, folder):
        self.folder = folder

    def run(self, *words, status=0, **more):
        command = [BINARY, *words, "--data", "data"]
        ended = subprocess.run(command, cwd=self.folder, capture_output=True, check=False, **more)
        assert ended.returncode == status, ended.stderr.decode()
        return ended

    def load(self, *words, **more):
        """Returns the notes and errors."""
        return self.run("load", "d.t", *words, **more).stderr.decode()

    def rows(self):
        return [json.loads(line) for line in self.run("cat", "d.t").stdout.splitlines()]

    def columns(self):
        return describe(json.loads(self.run("show", "d.t", "--json").stdout)["schema"]["fields"])

    def parquet(self, columns, name="a.parquet", **options):
        pq.write_table(pa.table(columns), self.folder / name, **options)
        return name

    def arrow(self, columns, name="a.arrow", **options):
        table, options = pa.table(columns), pa.ipc.IpcWriteOptions(**options)
        with pa.ipc.new_file(self.folder / name, table.schema, options=options) as file:
            file.write_table(table)
        return name

    def avro(self, fields, rows):
        with open(self.folder / "a.avro", "wb") as file:
            fastavro.writer(file, record("Row", fields), rows)
        return "a.avro"

    def check(self, name, cases):
        """Each case ends with the column's type, and its first value as `cat` prints it."""
        notes = self.load(name)
        assert self.columns() == {name: case[-2] for name, case in cases.items()}
        assert self.rows()[0] == {name: case[-1] for name, case in cases.items()}
        return notes


def describe(fields):
    def one(field):
        kind = describe(field["fields"]) if "fields" in field else field["type"]
        return [kind] if field.get("mode") == "REPEATED" else kind

    return {field["name"]: one(field) for field in fields}


def record(name, fields):
    fields = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


def logical(kind, meaning, **more):
    return {"type": kind, "logicalType": meaning, **more}


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


INTS, TEXT, PAIR = pa.list_(pa.int64()), pa.string(), {"key": "STRING", "value": "INTEGER"}
ENTRIES = [{"key": "k", "value": None}]
ARROW_TYPES = {
    "null": (pa.null(), None, "STRING", None),
    "bool": (pa.bool_(), True, "BOOLEAN", True),
    "int8": (pa.int8(), -128, "INTEGER", -128),
    "uint16": (pa.uint16(), 65535, "INTEGER", 65535),
    "uint32": (pa.uint32(), 2**32 - 1, "INTEGER", 2**32 - 1),
    "small": (pa.uint64(), 2**63 - 1, "INTEGER", str(2**63 - 1)),
    "large": (pa.uint64(), 2**63, "NUMERIC", str(2**63)),
    "half": (pa.float16(), -1.5, "FLOAT", -1.5),
    "single": (pa.float32(), 0.1, "FLOAT", 0.10000000149011612),
    "nan": (pa.float64(), float("nan"), "FLOAT", "NaN"),
    "cents": (pa.decimal32(9, 2), Decimal("-0.01"), "NUMERIC", "-0.01"),
    "fine": (pa.decimal128(20, 10), Decimal("1e-10"), "BIGNUMERIC", "0.0000000001"),
    "huge": (pa.decimal256(76, 0), Decimal(-(10**75)), "STRING", str(-(10**75))),
    "text": (pa.large_string(), "grüße", "STRING", "grüße"),
    "view": (pa.string_view(), "more than twelve bytes", "STRING", "more than twelve bytes"),
    "coded": (pa.dictionary(pa.int8(), TEXT), "x", "STRING", "x"),
    "fixed": (pa.binary(2), b"\xff\0", "BYTES", "/wA="),
    "uuid": (pa.uuid(), UUID(ID).bytes, "STRING", ID),
    "json": (pa.json_(), '{"a":[1]}', "JSON", {"a": [1]}),
    "date": (pa.date64(), date(1, 1, 1), "DATE", "0001-01-01"),
    "time": (pa.time32("s"), time(23, 59, 58), "TIME", "23:59:58"),
    "local": (pa.timestamp("ns"), -1000, "DATETIME", "1969-12-31T23:59:59.999999"),
    "paris": (pa.timestamp("s", "Europe/Paris"), 1, "TIMESTAMP", "1970-01-01T00:00:01Z"),
    "nanos": (pa.timestamp("ns", "UTC"), -1, "STRING", "1969-12-31T23:59:59.999999999Z"),
    "tick": (pa.time64("ns"), 1, "STRING", "00:00:00.000000001"),
    "span": (pa.duration("ms"), -1500, "INTERVAL", "0-0 0 -0:0:1.5"),
    "blink": (pa.duration("ns"), -1, "STRING", "0-0 0 -0:0:0.000000001"),
    "list": (pa.large_list(pa.int64()), [1, 2], ["INTEGER"], [1, 2]),
    "holes": (INTS, [1, None], "JSON", [1, None]),
    "grid": (pa.list_(pa.list_(TEXT)), [["1"], [], None], "JSON", [["1"], [], None]),
    "map": (pa.map_(TEXT, pa.int64()), [("k", None)], [PAIR], ENTRIES),
    "maps": (pa.list_(pa.map_(TEXT, pa.int64())), [[("k", 1)]], "JSON", [{"k": 1}]),
    "record": (pa.struct({"a.b": INTS}), {"a.b": []}, {"a_b": ["INTEGER"]}, {"a_b": []}),
}


@pytest.mark.parametrize("write", [Store.parquet, Store.arrow])
def test_each_type_of_arrow_gets_a_column_that_keeps_its_values(store, write):
    columns = {name: pa.array([case[1], None], case[0]) for name, case in ARROW_TYPES.items()}
    notes = store.check(write(store, columns), ARROW_TYPES)
    assert store.rows()[1] == dict.fromkeys(columns) | {"list": [], "map": []}
    for said in ['"large": loaded as NUMERIC', '"holes": loaded as JSON', '"list", "map": NULL']:
        assert said in notes


def test_the_layouts_that_only_arrow_has(store):
    ids, children = pa.array([1, 0], pa.int8()), [pa.array([7, 8]), pa.array(["1", "b"])]
    dense = pa.UnionArray.from_dense(ids, pa.array([0, 1], pa.int32()), children)
    span = pa.array([(14, -3, 4000), None], pa.month_day_nano_interval())
    cases = {
        "sparse": (pa.UnionArray.from_sparse(ids, children), "JSON", "1"),
        "dense": (dense, "JSON", "1"),
        "runs": (pa.RunEndEncodedArray.from_arrays([1, 2], ["x", None]), "STRING", "x"),
        "views": (pa.ListViewArray.from_arrays([1, 0], [1, 2], [5, 6]), ["INTEGER"], [6]),
        "pairs": (pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)), ["INTEGER"], [1, 2]),
        "span": (span, "INTERVAL", "1-2 -3 0:0:0.000004"),
        "tens": (pa.array([Decimal(500), None], pa.decimal128(5, -2)), "NUMERIC", "500"),
    }
    store.check(store.arrow({name: it[0] for name, it in cases.items()}, compression="zstd"), cases)
    assert list(store.rows()[1].values()) == [8, 8, None, [5, 6], [3, 4], None, None]


@pytest.mark.parametrize("deltas", [False, True])
def test_a_stream_may_change_its_dictionary_and_come_gzipped_through_a_pipe(store, deltas):
    sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(emit_dictionary_deltas=deltas)
    parts = [pa.table({"x": pa.array(list(it)).dictionary_encode()}) for it in ["ab", "abc", "z"]]
    with pa.ipc.new_stream(sink, parts[0].schema, options=options) as stream:
        for part in parts:
            stream.write_table(part)
    store.load("-", input=gzip.compress(sink.getvalue().to_pybytes()))
    assert "".join(row["x"] for row in store.rows()) == "ababcz"


def test_each_type_of_avro_gets_a_column_that_keeps_its_values(store):
    noon, point = datetime(2024, 2, 29, 12, tzinfo=UTC), record("geo.Point", {"x": "int"})
    span = logical("fixed", "duration", name="Span", size=12)
    cents = logical("fixed", "decimal", name="Cents", size=5, precision=9, scale=2)
    tree = record("Tree", {"kids": {"type": "array", "items": "Tree"}})
    cases = {
        "enum": ({"type": "enum", "name": "E", "symbols": ["A", "B"]}, "B", "STRING", "B"),
        "cents": (cents, Decimal("-1.25"), "NUMERIC", "-1.25"),
        "uuid": (logical("string", "uuid"), UUID(ID), "STRING", ID),
        "time": (logical("int", "time-millis"), time(1, 2, 3), "TIME", "01:02:03"),
        "at": (logical("long", "timestamp-millis"), noon, "TIMESTAMP", "2024-02-29T12:00:00Z"),
        "local": (logical("long", "local-timestamp-micros"), 0, "DATETIME", "1970-01-01T00:00:00"),
        "odd": (logical("long", "unheard-of"), 5, "INTEGER", 5),
        "span": (span, b"\x0e\0\0\0\3\0\0\0\1\0\0\0", "INTERVAL", "1-2 3 0:0:0.001"),
        "doc": ({"type": "string", "sqlType": "JSON"}, "[1]", "JSON", [1]),
        "last": (["float", "null"], 0.5, "FLOAT", 0.5),
        "widths": (["null", "int", "long"], 2**40, "INTEGER", 2**40),
        "mixed": (["int", "string"], "1", "JSON", "1"),
        "map": ({"type": "map", "values": ["null", "int"]}, {"k": None}, [PAIR], ENTRIES),
        "point": (point, {"x": 1}, {"x": "INTEGER"}, {"x": 1}),
        "again": (["null", "geo.Point"], {"x": 2}, {"x": "INTEGER"}, {"x": 2}),
        "tree": (tree, {"kids": [{"kids": []}]}, {"kids": ["JSON"]}, {"kids": [{"kids": []}]}),
    }
    fields, row = ({name: case[at] for name, case in cases.items()} for at in (0, 1))
    store.check(store.avro(fields, [row]), cases)


@pytest.mark.parametrize("codec", ["snappy", "gzip", "brotli", "zstd", "lz4"])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_every_codec_of_parquet_with_pages_that_outgrow_their_dictionary(store, codec, version):
    rows = [
        {"on": n % 3 == 0, "none": None, "tags": [f"t{n + k}" for k in range(n % 4)]}
        for n in range(1500)
    ]
    small = {"dictionary_pagesize_limit": 500, "data_page_size": 500, "write_batch_size": 100}
    table = pa.Table.from_pylist(rows)
    store.load(store.parquet(table, compression=codec, data_page_version=version, **small))
    assert store.rows() == rows


def test_what_pandas_saves(store):
    frame = pd.DataFrame(
        {
            "n": pd.array([1, None], "Int64"),
            "kind": pd.Categorical(["a", "b"]),
            "at": pd.to_datetime(["2024-01-01 10:00", None]).tz_localize("Asia/Tokyo"),
        }
    )
    frame.to_parquet(store.folder / "a")
    frame.to_feather(store.folder / "b")
    store.load("a", "b")
    first = {"n": 1, "kind": "a", "at": "2024-01-01T01:00:00Z"}
    assert store.rows() == [first, {"n": None, "kind": "b", "at": None}] * 2


def test_int96_keeps_its_whole_range(store):
    ends = {"at": [datetime(1, 1, 1, tzinfo=UTC), datetime.max.replace(tzinfo=UTC)]}
    store.load(store.parquet(ends, use_deprecated_int96_timestamps=True, store_schema=False))
    assert store.rows() == [{"at": "0001-01-01T00:00:00Z"}, {"at": "9999-12-31T23:59:59.999999Z"}]


def test_nanoseconds_are_cut_only_when_asked(store):
    name = store.parquet({"at": pa.array([1000, 1999], pa.timestamp("ns"))})
    said = store.load(name, "--schema", "at:TIMESTAMP", status=1)
    assert "row 2" in said and "--cut-nanoseconds" in said
    store.load(name, "--cut-nanoseconds")
    assert store.rows() == [{"at": "1970-01-01T00:00:00.000001"}] * 2


WKB_LINES = bytes.fromhex(
    "0105000000010000000000000002000000023ff0" + "00" * 6 + "4000" + "00" * 22
)


@pytest.mark.parametrize(
    "values, column, printed",
    [
        (pa.array([2**53, 2**53 + 1]), "FLOAT64", 2.0**53),
        (pa.array([Decimal("0.1"), Decimal("0.10000000000000000001")]), "FLOAT64", 0.1),
        (pa.array([1, 2**63], pa.uint64()), "INT64", 1),
        (pa.array([2.0, 2.5]), "INT64", 2),
        (pa.array([Decimal("1.5"), Decimal("1e-10")]), "NUMERIC", "1.5"),
        (pa.array([b"ok", b"\xff"]), "STRING", "ok"),
        (pa.array([0, 1], pa.timestamp("s")), "DATE", "1970-01-01"),
        (pa.array([0, 2**31 - 1], pa.date32()), "DATE", "1970-01-01"),
        (pa.array([None, 1700000000]), "TIMESTAMP", None),
        (pa.array([None, 0], pa.timestamp("s", "Asia/Tokyo")), "DATETIME", None),
        (pa.array([[1], [None]]), "INT64:REPEATED", [1]),
        (pa.array([None, [1]]), "INT64", None),
        (pa.array(["[1]", "text"]), "JSON", [1]),
        (pa.array([WKB_LINES, WKB_LINES[:-1]]), "GEOGRAPHY", "MULTILINESTRING((1 2, 0 0))"),
    ],
)
def test_a_value_goes_into_another_type_only_unchanged(store, values, column, printed):
    name = store.arrow({"x": values})
    store.load(name, "--schema", f"x:{column}", "--max-bad-records", "1", "--rejects", "bad")
    assert store.rows() == [{"x": printed}]
    assert json.loads((store.folder / "bad").read_text())["line"] == 2


def test_the_flags_of_bq(store):
    name = store.parquet({"n": [Decimal("1.5")], "xs": [[1, None]]})
    store.load(name, "--decimal_target_types=STRING", "--parquet_enable_list_inference=false")
    assert store.columns() == {"n": "STRING", "xs": {"list": [{"element": "INTEGER"}]}}
    # The table decides, so the flag is not needed again.
    store.load(name, "--again")
    assert store.rows() == [{"n": "1.5", "xs": {"list": [{"element": 1}, {"element": None}]}}] * 2

    name = store.avro({"day": logical("int", "date")}, [{"day": date(1970, 1, 3)}])
    store.load(name, "--use_avro_logical_types=false", "--add-columns")
    assert store.rows()[2] == {"n": None, "xs": None, "day": 2}


def test_several_files_get_columns_that_hold_them_all(store):
    first = store.parquet({"n": [1], "later": [None], "xs": [[1]]}, "1")
    second = store.parquet({"N": [0.5], "later": [[True]], "xs": [[None]], "new": ["x"]}, "2")
    third = store.parquet({"n": [date(2024, 1, 1)]}, "3")
    assert '3 has "n" as DATE' in store.load(first, second, third, status=1)
    store.load(first, second)
    assert store.columns() == {"n": "FLOAT", "later": ["BOOLEAN"], "xs": "JSON", "new": "STRING"}
    assert [row["xs"] for row in store.rows()] == [[1], [None]]


@pytest.mark.skipif(sys.platform != "linux", reason="the unit of ru_maxrss")
@pytest.mark.parametrize("kind", ["parquet", "arrow"])
def test_a_row_group_or_batch_larger_than_the_memory_bound(store, kind):
    cells = pa.array([f"{n:03}" + "x" * 20_000 for n in range(100)])
    columns = {f"c{n}": cells for n in range(150)} | {"last": [[n] for n in range(100)]}
    name = getattr(store, kind)(columns, compression="zstd")
    flags = ["--schema", "c0,c149,last:INT64:REPEATED", "--ignore-unknown-values", "--data", "data"]
    # A child starts with its parent's peak, so a small process stands between.
    measure = "import resource as r, subprocess as s, sys; s.check_call(sys.argv[1:]);"
    measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command = [sys.executable, "-c", measure, BINARY, "load", "d.t", name, *flags]
    assert int(subprocess.check_output(command, cwd=store.folder).split()[-1]) < 200 << 10
    expected = [{"c0": it, "c149": it, "last": [n]} for n, it in enumerate(cells.to_pylist())]
    assert store.rows() == expected
