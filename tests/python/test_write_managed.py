"""Both `AppendRowsStream`s, used as Google's samples use them."""

import pytest
from appends import Row, Stream, create, ids, message, serialized, table_id, writer_schema
from google.api_core import exceptions
from google.cloud import bigquery_storage_v1, bigquery_storage_v1beta2
from google.cloud.bigquery import SchemaField
from google.cloud.bigquery_storage_v1 import writer as v1_writer
from google.cloud.bigquery_storage_v1.types import StorageError
from google.cloud.bigquery_storage_v1beta2 import writer as v1beta2_writer

VERSIONS = {
    "v1": (bigquery_storage_v1, v1_writer),
    "v1beta2": (bigquery_storage_v1beta2, v1beta2_writer),
}


class Api:
    def __init__(self, server, package, writer):
        self.client, self.types = server.client(package.BigQueryWriteClient), package.types
        self.writer, self.connections = writer, []

    def create(self, table, kind):
        return create(self.client, table, int(kind))

    def connect(self, stream, kind=Row):
        """Returns a function that sends rows and returns a future."""
        data = {"writer_schema": writer_schema(kind)}
        template = self.types.AppendRowsRequest(write_stream=stream, proto_rows=data)
        connection = self.writer.AppendRowsStream(self.client, template)
        self.connections.append(connection)

        def send(numbers, offset=None, **values):
            data = {"rows": serialized(kind(id=id, **values) for id in numbers)}
            return connection.send(self.types.AppendRowsRequest(proto_rows=data, offset=offset))

        return send


@pytest.fixture(params=VERSIONS)
def api(server, request):
    api = Api(server, *VERSIONS[request.param])
    yield api
    for connection in api.connections:
        if connection.is_active:
            connection.close()


@pytest.mark.parametrize("spelling", ["_default", "streams/_default"])
def test_pipelined_appends_to_the_default_stream_keep_their_order(api, table, cat, spelling):
    send = api.connect(f"{table}/{spelling}")
    for future in [send([id]) for id in range(200)]:
        assert "offset" not in future.result(60).append_result
    assert ids(cat(table)) == list(range(200))


def test_a_wrong_offset_fails_one_future_and_leaves_the_stream_open(api, table, cat):
    send = api.connect(api.create(table, Stream.Type.COMMITTED))
    first, again, ahead, last = send([1, 2], 0), send([1, 2], 0), send([9], 5), send([3], 2)
    assert (first.result(60).append_result.offset, last.result(60).append_result.offset) == (0, 2)
    for future, kind, cause, received in [
        (again, exceptions.AlreadyExists, "OFFSET_ALREADY_EXISTS", 0),
        (ahead, exceptions.OutOfRange, "OFFSET_OUT_OF_RANGE", 5),
    ]:
        with pytest.raises(kind, match=f"expected offset 2, received {received}") as raised:
            future.result(60)
        [detail] = raised.value.response.error.details
        assert StorageError.deserialize(detail.value).code.name == cause
    assert ids(cat(table)) == [1, 2, 3]


def test_pending_streams_commit_one_after_the_other(api, table, cat):
    for count in (1, 2):
        stream = api.create(table, Stream.Type.PENDING)
        api.connect(stream)([count], 0).result(60)
        assert api.client.finalize_write_stream(name=stream).row_count == 1
        assert len(cat(table)) == count - 1
        commit = {"parent": table, "write_streams": [stream]}
        assert api.client.batch_commit_write_streams(commit).commit_time
        assert len(cat(table)) == count
    [error] = api.client.batch_commit_write_streams(commit).stream_errors
    assert (error.code.name, error.entity) == ("STREAM_ALREADY_COMMITTED", stream)


def test_a_buffered_stream_is_flushed_no_further_than_its_end(api, table, cat):
    stream = api.create(table, Stream.Type.BUFFERED)
    api.connect(stream)([1, 2, 3], 0).result(60)
    assert api.client.flush_rows({"write_stream": stream, "offset": 1}).offset == 1
    with pytest.raises(exceptions.OutOfRange, match="Offset 3 is beyond the end"):
        api.client.flush_rows({"write_stream": stream, "offset": 3})
    assert ids(cat(table)) == [1, 2]


def test_a_finalized_stream_ends_the_connection(api, table):
    stream = api.create(table, Stream.Type.COMMITTED)
    send = api.connect(stream)
    send([1], 0).result(60)
    api.client.finalize_write_stream(name=stream)
    with pytest.raises(exceptions.InvalidArgument, match="finalized"):
        send([2], 1).result(60)


def test_a_new_column_is_announced_and_can_be_written(api, rest, table, cat):
    send = api.connect(f"{table}/_default")
    assert not send([1]).result(60).updated_schema
    resource = rest.get_table(table_id(table))
    resource.schema = [*resource.schema, SchemaField("more", "BOOL")]
    rest.update_table(resource, ["schema"])

    announced = send([2]).result(60).updated_schema
    assert [field.name for field in announced.fields] == ["id", "s", "more"]
    api.connect(f"{table}/_default", message(more="bool", id="int64"))([3], more=True).result(60)
    assert [(row["id"], row["more"]) for row in cat(table)] == [(1, None), (2, None), (3, True)]


def test_the_default_stream_tells_its_schema(api, table):
    has_view = hasattr(api.types, "WriteStreamView")
    request = {"name": f"{table}/_default"} | ({"view": "FULL"} if has_view else {})
    fields = api.client.get_write_stream(request).table_schema.fields
    assert [(it.name, it.type_.name, it.mode.name) for it in fields] == [
        ("id", "INT64", "REQUIRED"),
        ("s", "STRING", "NULLABLE"),
    ]
