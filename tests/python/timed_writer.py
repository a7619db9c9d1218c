"""`timed_writer.py URL TABLE FILE`: prints the seconds that Google's writer takes for the events."""

import json
import sys
import time
from datetime import UTC, datetime, timedelta

import grpc
from appends import default, message, serialized, writer_schema
from google.cloud.bigquery_storage_v1 import BigQueryWriteClient, types, writer

ROWS_PER_REQUEST = 5000
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# Decimals stay text, which spares this side their parsing.
Event = message(
    **dict.fromkeys(["id", "user_id", "ts"], "int64"),
    **dict.fromkeys(["kind", "country", "session", "amount", "note"], "string"),
    **dict.fromkeys(["latency", "score"], "double"),
    **dict.fromkeys(["mobile", "ok"], "bool"),
)


def main(url, table, path):
    with open(path, encoding="utf-8") as lines:
        events = [json.loads(line) for line in lines]
    for event in events:
        event["ts"] = (datetime.fromisoformat(event["ts"]) - EPOCH) // timedelta(microseconds=1)
    channel = grpc.insecure_channel(url.removeprefix("http://"), [("grpc.enable_http_proxy", 0)])
    transport = BigQueryWriteClient.get_transport_class("grpc")(channel=channel)
    template = types.AppendRowsRequest(
        write_stream=default(table), proto_rows={"writer_schema": writer_schema(Event)}
    )
    stream = writer.AppendRowsStream(BigQueryWriteClient(transport=transport), template)

    start, replies = time.perf_counter(), []
    for first in range(0, len(events), ROWS_PER_REQUEST):
        rows = serialized(Event(**event) for event in events[first : first + ROWS_PER_REQUEST])
        replies.append(stream.send(types.AppendRowsRequest(proto_rows={"rows": rows})))
    for reply in replies:
        reply.result()
    print(time.perf_counter() - start)
    stream.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
