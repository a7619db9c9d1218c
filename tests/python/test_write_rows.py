"""What only v1 has: Arrow rows, missing values, upserts and multiplexing."""

import pyarrow as pa
import pytest
from appends import (
    Row,
    Stream,
    arrow_request,
    create,
    default,
    ids,
    message,
    request,
    send,
    store,
)
from google.api_core import exceptions
from google.cloud.bigquery import SchemaField
from google.cloud.bigquery.table import PrimaryKey, TableConstraints
from google.cloud.bigquery_storage_v1 import types, writer


def test_arrow_batches_go_through_append_rows_stream(write, table, cat):
    stream = create(write, table, Stream.Type.COMMITTED)
    batch = pa.record_batch({"s": ["a", None, "c"], "id": pa.array([1, 2, 3], pa.int32())})
    schema = {"writer_schema": {"serialized_schema": batch.schema.serialize().to_pybytes()}}
    template = types.AppendRowsRequest(write_stream=stream, arrow_rows=schema)
    connection = writer.AppendRowsStream(write, template)
    for offset, part in [(0, batch[:1]), (1, batch[1:])]:
        rows = {"rows": {"serialized_record_batch": part.serialize().to_pybytes()}}
        future = connection.send(types.AppendRowsRequest(arrow_rows=rows, offset=offset))
        assert future.result(60).append_result.offset == offset
    connection.close()
    assert cat(table) == batch.to_pylist()


def test_a_bad_arrow_row_is_named(write, table, cat):
    [response] = send(write, arrow_request(default(table), pa.record_batch({"id": [1, None]})))
    assert [error.index for error in response.row_errors] == [1]
    assert cat(table) == []


def test_an_extra_field_ends_the_call_with_its_cause(write, table):
    wider = message(id="int64", x="int64")
    with pytest.raises(exceptions.InvalidArgument, match="extra fields: 'x'") as raised:
        send(write, request(default(table), [wider(id=1)]))
    trailers = dict(raised.value.response.trailing_metadata())
    cause = trailers["google.cloud.bigquery.storage.v1.storageerror-bin"]
    assert types.StorageError.deserialize(cause).code.name == "SCHEMA_MISMATCH_EXTRA_FIELDS"


def test_missing_values_follow_the_request_then_the_connection(write, make_table, cat):
    table = make_table(
        SchemaField("id", "INT64"),
        SchemaField("s", "STRING", default_value_expression="'usual'"),
        SchemaField("at", "TIMESTAMP", default_value_expression="CURRENT_TIMESTAMP()"),
    )
    settings = [
        {},
        {"default_missing_value_interpretation": "DEFAULT_VALUE"},
        {"missing_value_interpretations": {"s": "NULL_VALUE"}},
        {},
    ]
    store(write, *(request(default(table), [Row(id=1)], **it) for it in settings))
    rows = cat(table)
    assert [row["s"] for row in rows] == [None, "usual", None, "usual"]
    assert all(row["at"] for row in rows)


def test_the_highest_sequence_number_wins(write, make_table, cat):
    key = TableConstraints(PrimaryKey(["id"]), None)
    table = make_table(
        SchemaField("id", "INT64"), SchemaField("s", "STRING"), table_constraints=key
    )
    change = message(
        id="int64", s="string", _CHANGE_TYPE="string", _CHANGE_SEQUENCE_NUMBER="string"
    )
    rows = [
        change(id=id, s=s, _CHANGE_TYPE=kind, _CHANGE_SEQUENCE_NUMBER=number)
        for id, s, kind, number in [
            (1, "new", "UPSERT", "F/AB"),
            (1, "old", "UPSERT", "F/B"),
            (2, "gone", "UPSERT", "1"),
            (2, None, "DELETE", "2"),
        ]
    ]
    store(write, *(request(default(table), [row]) for row in rows))
    assert cat(table) == [{"id": 1, "s": "new"}]


def test_one_connection_writes_to_several_tables(write, table, make_table, cat):
    other, flag = make_table(SchemaField("ok", "BOOL"), suffix="2"), message(ok="bool")
    requests = [
        request(default(table), [Row(id=1)]),
        request(default(other), [flag(ok=True)]),
        request(default(table), [Row(id=2)]),
    ]
    responses = send(write, *requests)
    assert [it.write_stream for it in responses] == [it.write_stream for it in requests]
    assert (ids(cat(table)), cat(other)) == ([1, 2], [{"ok": True}])
