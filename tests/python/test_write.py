"""The stream types, through the generated client."""

import grpc
import pytest
from appends import Row, Stream, append, create, ids, request
from google.api_core import exceptions
from google.cloud.bigquery_storage_v1 import types, writer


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
