"""The formats of load jobs."""

import gzip
import io
from datetime import UTC, date, datetime, time
from decimal import Decimal

import every_type
import fastavro
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from google.api_core import exceptions
from google.cloud.bigquery import LoadJobConfig, ParquetOptions, SchemaField

SCHEMA = [SchemaField("n", "FLOAT"), SchemaField("day", "DATE")]


@pytest.fixture
def new(rest, request):
    """The name of a table that does not exist yet."""
    rest.create_dataset("loads", exists_ok=True)
    return f"local.loads.{request.node.originalname}"


def load(rest, data, table, **config):
    job = rest.load_table_from_file(io.BytesIO(data), table, job_config=LoadJobConfig(**config))
    return job.result()


def rows(rest, table):
    return [tuple(row) for row in rest.list_rows(table)]


def types(rest, table):
    return [field.field_type for field in rest.get_table(table).schema]


def test_a_dataframe_creates_a_table_and_is_appended_to_it(rest, new):
    first = {
        "n": 2**63 - 1,
        "x": 0.1,
        "text": "grüße",
        "raw": b"\xff",
        "price": Decimal("1.25"),
        "day": date(2024, 2, 29),
        "clock": time(1, 2, 3, 4),
        "local": datetime.fromisoformat("2024-02-29T01:02:03"),
        "at": datetime(2024, 2, 29, tzinfo=UTC),
        "tags": ["a", "b"],
        "point": {"x": 1},
    }
    frame = pd.DataFrame([first])
    assert rest.load_table_from_dataframe(frame, new).result().output_rows == 1
    rest.load_table_from_dataframe(frame[["at", "text"]], new, parquet_compression="gzip").result()
    second = dict.fromkeys(first) | {"at": first["at"], "text": "grüße", "tags": []}
    assert [dict(row) for row in rest.list_rows(new)] == [first, second]


def test_a_dataframe_follows_the_schema_and_disposition_of_its_job(rest, new):
    frame = pd.DataFrame({"doc": ['{"a":1}'], "place": ["POINT(1 2)"]})
    schema = [SchemaField("doc", "JSON"), SchemaField("place", "GEOGRAPHY")]
    for source_format in ["PARQUET", "CSV"]:
        config = LoadJobConfig(
            schema=schema, write_disposition="WRITE_TRUNCATE", source_format=source_format
        )
        rest.load_table_from_dataframe(frame, new, job_config=config).result()
        assert rows(rest, new) == [({"a": 1}, "POINT(1 2)")]


def test_arrow_fills_a_column_of_every_type(rest, new):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, every_type.ARROW) as stream:
        stream.write_batch(every_type.BATCH)
    load(rest, sink.getvalue().to_pybytes(), new, source_format="ARROW", schema=every_type.SCHEMA)
    stored = rest.list_rows(new).to_arrow(create_bqstorage_client=False).to_pylist()
    assert [row | {"json": None} for row in stored] == [
        every_type.FULL | {"json": None},
        every_type.EMPTY,
    ]
    assert next(iter(rest.list_rows(new))).json == {"a": [1, None]}


def test_parquet_has_googles_defaults_and_adds_columns_only_where_allowed(rest, new):
    def parquet(**columns):
        pq.write_table(pa.table(columns), file := io.BytesIO())
        return file.getvalue()

    load(rest, parquet(xs=[[1]]), new, source_format="PARQUET")
    assert rows(rest, new) == [({"list": [{"element": 1}]},)]

    lists = ParquetOptions()
    lists.enable_list_inference = True
    config = {"source_format": "PARQUET", "parquet_options": lists}
    load(rest, parquet(xs=[[1]]), new, write_disposition="WRITE_TRUNCATE", **config)
    wider = parquet(xs=[[2]], n=[Decimal("1.5")])
    with pytest.raises(exceptions.BadRequest, match='"n".*ALLOW_FIELD_ADDITION'):
        load(rest, wider, new, **config)
    config |= {"schema_update_options": ["ALLOW_FIELD_ADDITION"]}
    load(rest, wider, new, decimal_target_types=["STRING"], **config)
    assert rows(rest, new) == [([1], None), ([2], "1.5")]
    with pytest.raises(exceptions.BadRequest, match="uploaded file is damaged"):
        load(rest, wider[:-9], new, **config)


def test_avro_has_logical_types_when_asked(rest, new):
    fields = [{"name": "day", "type": {"type": "int", "logicalType": "date"}}]
    schema, file = {"type": "record", "name": "Row", "fields": fields}, io.BytesIO()
    fastavro.writer(file, schema, [{"day": date(1970, 1, 3)}], "deflate")
    config = {"source_format": "AVRO", "write_disposition": "WRITE_TRUNCATE"}
    load(rest, file.getvalue(), new, **config)
    assert rows(rest, new) == [(2,)]
    load(rest, file.getvalue(), new, use_avro_logical_types=True, **config)
    assert rows(rest, new) == [(date(1970, 1, 3),)]


def test_text_may_be_gzipped_and_have_googles_options(rest, new):
    load(rest, gzip.compress(b"1,2024-01-02\n"), new, schema=SCHEMA)
    load(rest, gzip.compress(b'{"n":2}\n'), new, source_format="NEWLINE_DELIMITED_JSON")
    data = "'3';02.01.2024\n4\n".encode("utf-16-le")
    options = {"field_delimiter": ";", "quote_character": "'", "date_format": "DD.MM.YYYY"}
    load(rest, data, new, encoding="UTF-16LE", allow_jagged_rows=True, **options)
    day = date(2024, 1, 2)
    assert rows(rest, new) == [(1, day), (2, None), (3, day), (4, None)]


def test_text_stays_strict(rest, new):
    for data in [b'"1,5",\n', b"NA,\n", b"1,31/01/2024\n", b"1;2024-01-01\n", b"Title\n1,\n"]:
        with pytest.raises(exceptions.BadRequest, match="line 1"):
            load(rest, data, new, schema=SCHEMA)
    with pytest.raises(exceptions.BadRequest, match="UTF-8"):
        load(rest, b"caf\xe9\n", new, schema=[SchemaField("text", "STRING")])
    with pytest.raises(exceptions.BadRequest):
        load(rest, b'[{"n":1}]', new, schema=SCHEMA, source_format="NEWLINE_DELIMITED_JSON")
    load(rest, b'id,n,day\n1,"1,5",31/01/2024\n', new, autodetect=True)
    assert types(rest, new) == ["INTEGER", "STRING", "STRING"]
