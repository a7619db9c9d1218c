"""Requests and rows for Google's write clients."""

from google.cloud.bigquery_storage_v1 import types
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Field = descriptor_pb2.FieldDescriptorProto
Stream = types.WriteStream


def message(**fields):
    """A proto2 message class with these optional fields, such as `id="int64"`."""
    row = descriptor_pb2.DescriptorProto(name="Row")
    for number, (name, kind) in enumerate(fields.items(), 1):
        kind = Field.Type.Value(f"TYPE_{kind.upper()}")
        row.field.add(name=name, number=number, type=kind, label=Field.LABEL_OPTIONAL)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(descriptor_pb2.FileDescriptorProto(name="row.proto", message_type=[row]))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Row"))


Row = message(id="int64", s="string")


def writer_schema(kind):
    descriptor = descriptor_pb2.DescriptorProto()
    kind.DESCRIPTOR.CopyToProto(descriptor)
    return {"proto_descriptor": descriptor}


def serialized(rows):
    return {"serialized_rows": [row.SerializeToString() for row in rows]}


def request(stream, rows, offset=None, **settings):
    """One that names its stream and its writer schema."""
    data = {"writer_schema": writer_schema(type(rows[0])), "rows": serialized(rows)}
    return types.AppendRowsRequest(write_stream=stream, proto_rows=data, offset=offset, **settings)


def arrow_request(stream, batch, offset=None):
    data = {
        "writer_schema": {"serialized_schema": batch.schema.serialize().to_pybytes()},
        "rows": {"serialized_record_batch": batch.serialize().to_pybytes()},
    }
    return types.AppendRowsRequest(write_stream=stream, arrow_rows=data, offset=offset)


def send(write, *requests):
    """Sends these on one connection, and returns the responses."""
    return list(write.append_rows(iter(requests), timeout=60))


def store(write, *requests):
    assert [response.error.message for response in send(write, *requests)] == [""] * len(requests)


def append(write, stream, *batches):
    """Sends (offset, ids) pairs."""
    return send(write, *(request(stream, [Row(id=id) for id in ids], at) for at, ids in batches))


def create(write, table, kind):
    return write.create_write_stream(parent=table, write_stream={"type_": kind}).name


def default(table):
    return f"{table}/streams/_default"


def table_id(table):
    """What REST calls the table at this resource path."""
    return ".".join(table.split("/")[1::2])


def ids(rows):
    return [row["id"] for row in rows]
