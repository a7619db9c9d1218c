"""Crashes, shutdowns and health checks."""

import contextlib
import itertools

import grpc
import pytest
from appends import Row, Stream, append, create, request
from google.api_core import exceptions
from google.cloud import bigquery
from google.cloud.bigquery_storage_v1 import BigQueryReadClient, BigQueryWriteClient, types, writer
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub


def create_table(server):
    server.rest.create_dataset("d")
    schema = [bigquery.SchemaField("id", "INT64"), bigquery.SchemaField("s", "STRING")]
    return server.rest.create_table(bigquery.Table("local.d.t", schema)).to_bqstorage()


def stored_ids(server):
    rows = server.rest.list_rows("d.t").to_arrow(bqstorage_client=server.client(BigQueryReadClient))
    return rows["id"].to_pylist()


def test_streams_and_offsets_survive_sigkill(serve):
    kinds = [Stream.Type.COMMITTED, Stream.Type.BUFFERED, Stream.Type.PENDING]
    with serve() as server:
        write, table = server.client(BigQueryWriteClient), create_table(server)
        committed, buffered, pending = (create(write, table, kind) for kind in kinds)
        for stream, ids in [(committed, [1, 2]), (buffered, [3, 4]), (pending, [5, 6])]:
            append(write, stream, (0, ids))
        write.flush_rows({"write_stream": buffered, "offset": 0})

    with serve() as server:
        write = server.client(BigQueryWriteClient)
        assert stored_ids(server) == [1, 2, 3]
        for stream, id in [(committed, 7), (buffered, 8), (pending, 9)]:
            again, new = append(write, stream, (0, [0, 0]), (2, [id]))
            assert "expected offset 2, received 0" in again.error.message
            assert new.append_result.offset == 2
        write.flush_rows({"write_stream": buffered, "offset": 2})
        write.finalize_write_stream(name=pending)
        write.batch_commit_write_streams({"parent": table, "write_streams": [pending]})
        assert stored_ids(server) == [1, 2, 3, 7, 4, 8, 5, 6, 9]


def test_a_pipeline_cut_by_sigkill_is_resent_without_loss_or_duplicates(serve):
    with serve() as server:
        write = server.client(BigQueryWriteClient)
        stream = create(write, create_table(server), Stream.Type.COMMITTED)
        requests = [request(stream, [Row(id=id)], id) for id in range(500)]
        responses = write.append_rows(iter(requests), timeout=60)
        acknowledged = len(list(itertools.islice(responses, 100)))
        server.process.kill()
        with contextlib.suppress(exceptions.ServiceUnavailable):
            for _ in responses:
                acknowledged += 1

    with serve() as server:
        assert stored_ids(server)[:acknowledged] == list(range(acknowledged))
        write = server.client(BigQueryWriteClient)
        list(write.append_rows(iter(requests[acknowledged - 1 :]), timeout=60))
        assert stored_ids(server) == list(range(500))


def test_health_knows_the_services(server):
    health = HealthStub(server.channel)
    for service in ["", "google.cloud.bigquery.storage.v1.BigQueryWrite"]:
        answer = health.Check(HealthCheckRequest(service=service), timeout=60)
        assert answer.status == HealthCheckResponse.SERVING
    with pytest.raises(grpc.RpcError) as raised:
        health.Check(HealthCheckRequest(service="other"), timeout=60)
    assert raised.value.code() == grpc.StatusCode.NOT_FOUND


def test_sigterm_tells_watchers_and_ends_open_writers(serve):
    with serve() as server:
        write, stream = server.client(BigQueryWriteClient), f"{create_table(server)}/_default"
        connection = writer.AppendRowsStream(write, types.AppendRowsRequest(write_stream=stream))
        connection.send(request(stream, [Row(id=1)])).result(60)
        watch = HealthStub(server.channel).Watch(HealthCheckRequest(), timeout=60)
        assert next(watch).status == HealthCheckResponse.SERVING
        server.process.terminate()
        assert next(watch).status == HealthCheckResponse.NOT_SERVING
        assert server.process.wait(60) == 0
