import grpc
import pytest
from google.api_core import exceptions
from google.cloud.bigquery_storage_v1 import types, writer
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Stream = types.WriteStream
Field = descriptor_pb2.FieldDescriptorProto

ROW = descriptor_pb2.DescriptorProto(name="Row")
ROW.field.add(name="id", number=1, type=Field.TYPE_INT64, label=Field.LABEL_OPTIONAL)
ROW.field.add(name="s", number=2, type=Field.TYPE_STRING, label=Field.LABEL_OPTIONAL)
POOL = descriptor_pool.DescriptorPool()
POOL.Add(descriptor_pb2.FileDescriptorProto(name="row.proto", message_type=[ROW]))
Row = message_factory.GetMessageClass(POOL.FindMessageTypeByName("Row"))


def request(stream, rows, offset=None):
    data = types.AppendRowsRequest.ProtoData(
        writer_schema=types.ProtoSchema(proto_descriptor=ROW),
        rows=types.ProtoRows(serialized_rows=[row.SerializeToString() for row in rows]),
    )
    return types.AppendRowsRequest(write_stream=stream, proto_rows=data, offset=offset)


def append(write, stream, *batches):
    """Sends (offset, ids) pairs on one connection, and returns the responses."""
    requests = [request(stream, [Row(id=id) for id in ids], offset) for offset, ids in batches]
    return list(write.append_rows(iter(requests), timeout=60))


def create(write, table, kind):
    return write.create_write_stream(parent=table, write_stream=Stream(type_=kind)).name


def ids(rows):
    return [row["id"] for row in rows]


def test_the_default_stream_keeps_zero_and_empty_apart_from_null(write, table, cat):
    stream = f"{table}/streams/_default"
    connection = writer.AppendRowsStream(write, types.AppendRowsRequest(write_stream=stream))
    connection.send(request(stream, [Row(id=0, s=""), Row(id=1)])).result(timeout=60)
    connection.close()
    assert cat(table) == [{"id": 0, "s": ""}, {"id": 1, "s": None}]


def test_a_committed_stream_takes_each_offset_once(write, table, cat):
    stream = create(write, table, Stream.Type.COMMITTED)
    responses = append(write, stream, (0, [1, 2]), (0, [1, 2]), (5, [9]), (2, [3]))
    codes = grpc.StatusCode
    expected = [codes.OK, codes.ALREADY_EXISTS, codes.OUT_OF_RANGE, codes.OK]
    assert [response.error.code for response in responses] == [code.value[0] for code in expected]
    assert responses[3].append_result.offset == 2
    assert ids(cat(table)) == [1, 2, 3]


def test_pending_streams_appear_together_at_the_commit(write, table, cat):
    streams = [create(write, table, Stream.Type.PENDING) for _ in range(2)]
    append(write, streams[1], (0, [3]))
    append(write, streams[0], (0, [1, 2]))
    commit = types.BatchCommitWriteStreamsRequest(parent=table, write_streams=streams)

    assert write.finalize_write_stream(name=streams[0]).row_count == 2
    refused = write.batch_commit_write_streams(commit)
    assert [error.entity for error in refused.stream_errors] == [streams[1]]
    assert cat(table) == []

    write.finalize_write_stream(name=streams[1])
    committed = write.batch_commit_write_streams(commit)
    assert ids(cat(table)) == [1, 2, 3]
    assert write.get_write_stream(name=streams[0]).commit_time == committed.commit_time


def test_a_buffered_stream_shows_rows_up_to_the_flush(write, table, cat):
    stream = create(write, table, Stream.Type.BUFFERED)
    append(write, stream, (0, [1, 2, 3]))
    assert cat(table) == []
    assert write.flush_rows(types.FlushRowsRequest(write_stream=stream, offset=1)).offset == 1
    assert ids(cat(table)) == [1, 2]


def test_one_bad_row_keeps_its_whole_request_out(write, table, cat):
    bad = request(f"{table}/streams/_default", [Row(id=1), Row(s="no id")])
    [response] = write.append_rows(iter([bad]), timeout=60)
    assert [(error.index, "id" in error.message) for error in response.row_errors] == [(1, True)]
    assert cat(table) == []


def test_an_oversized_request_ends_the_call_after_the_earlier_answers(write, table, cat):
    stream = f"{table}/streams/_default"
    requests = [request(stream, [Row(id=1)]), request(stream, [Row(id=2, s="x" * (25 << 20))])]
    responses = write.append_rows(iter(requests), timeout=60)
    assert next(responses).error.code == 0
    with pytest.raises(exceptions.InvalidArgument, match="20 MiB"):
        next(responses)
    assert ids(cat(table)) == [1]


def test_a_missing_table_is_not_found(write):
    with pytest.raises(exceptions.NotFound):
        create(write, "projects/local/datasets/tests/tables/missing", Stream.Type.PENDING)
