"""Our protos, as reflection gives them, against the descriptors in Google's packages."""

import importlib
from types import SimpleNamespace

import pytest
from google.cloud.bigquery_datatransfer_v1 import DataTransferServiceClient
from google.cloud.datastream_v1 import DatastreamClient, OperationMetadata
from google.cloud.location import locations_pb2
from google.longrunning import operations_pb2
from google.protobuf import descriptor_pb2, descriptor_pool
from google.rpc import error_details_pb2
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection_pb2
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

PACKAGE = "google.cloud.bigquery.storage"
SERVICES = [
    (version, name) for version in ("v1", "v1beta2") for name in ("BigQueryWrite", "BigQueryRead")
]

DATASTREAM = "google.cloud.datastream.v1.Datastream"
TRANSFER = "google.cloud.bigquery.datatransfer.v1.DataTransferService"
SHARED = [
    health_pb2.DESCRIPTOR.services_by_name["Health"],
    locations_pb2.DESCRIPTOR.services_by_name["Locations"],
    operations_pb2.DESCRIPTOR.services_by_name["Operations"],
]

# Google's fields that the server neither reads nor sets. A new one fails the test until it is
# either added to the protos or listed here.
PROGRESS = {"ReadRowsResponse.stats", "ReadRowsResponse.throttle_state"}
LEFT_OUT = {
    ("v1", "BigQueryWrite"): {
        "AppendRowsRequest.client_stats",
        "TableFieldSchema.timestamp_precision",
    },
    ("v1", "BigQueryRead"): {
        *PROGRESS,
        "CreateReadSessionRequest.preferred_min_stream_count",
        "ReadRowsRequest.arrow_serialization_options",
        "ReadRowsResponse.total_estimated_row_count",
        "ReadRowsResponse.uncompressed_byte_size",
        "ReadSession.estimated_total_bytes_scanned",
        "ReadSession.estimated_total_physical_file_size",
        "ReadSession.trace_id",
        "TableReadOptions.arrow_serialization_options",
        "TableReadOptions.avro_serialization_options",
        "TableReadOptions.response_compression_codec",
    },
    ("v1beta2", "BigQueryWrite"): set(),
    ("v1beta2", "BigQueryRead"): {*PROGRESS, "TableReadOptions.arrow_serialization_options"},
}


@pytest.fixture(scope="module")
def ours(server):
    return descriptor_pool.DescriptorPool(ProtoReflectionDescriptorDatabase(server.channel))


def shape(field):
    """Google's generator adds `_` to a name that Python has a use for."""
    oneof = field.containing_oneof
    return {
        "name": field.name.rstrip("_"),
        "type": field.type,
        "type_name": getattr(field.message_type or field.enum_type, "full_name", None),
        "repeated": field.is_repeated,
        "presence": field.has_presence,
        "oneof": oneof and oneof.name,
        "values": field.enum_type and {it.name: it.number for it in field.enum_type.values},
    }


def compare(mine, theirs, seen):
    """Checks a message and all that it holds. Yields the fields that only theirs have."""
    assert mine.full_name == theirs.full_name
    if mine.full_name in seen or mine.full_name.startswith("google.protobuf."):
        return
    seen.add(mine.full_name)
    for field in mine.fields:
        other = theirs.fields_by_number[field.number]
        if shape(field)["type_name"] == "rowonce.Unsupported":
            # It stands for any message, and is there to be refused by its name.
            assert shape(field) == shape(other) | {"type_name": "rowonce.Unsupported"}
            continue
        assert shape(field) == shape(other), field.full_name
        if field.message_type:
            yield from compare(field.message_type, other.message_type, seen)
    missing = (it for it in theirs.fields if it.number not in mine.fields_by_number)
    yield from (f"{theirs.name}.{field.name}" for field in missing)


class Recorder:
    """A channel that notes the methods a client sets up, since the packages describe no services."""

    def __init__(self):
        self.methods = {}

    def __getattr__(self, kind):
        def note(path, request_serializer, response_deserializer, **_):
            self.methods[path] = (kind, request_serializer, response_deserializer)
            return SimpleNamespace()

        return note


def message_of(coder):
    message = coder.__self__
    return (message.pb() if hasattr(message, "pb") else message).DESCRIPTOR


def kind_of(method):
    described = descriptor_pb2.MethodDescriptorProto()
    method.CopyToProto(described)
    sides = (described.client_streaming, described.server_streaming)
    return "_".join("stream" if is_stream else "unary" for is_stream in sides)


def official_methods(client):
    transport, recorder = object.__new__(client.get_transport_class("grpc")), Recorder()
    transport._stubs, transport._logged_channel = {}, recorder
    for attribute in vars(type(transport)):
        if attribute not in ("grpc_channel", "operations_client"):
            getattr(transport, attribute)
    return recorder.methods


def compare_service(service, theirs):
    """Returns the fields that only theirs have."""
    mine = {f"/{service.full_name}/{method.name}": method for method in service.methods}
    assert mine.keys() == theirs.keys()
    missing, seen = set(), set()
    for path, (kind, request, response) in theirs.items():
        assert kind_of(mine[path]) == kind, path
        missing.update(compare(mine[path].input_type, message_of(request), seen))
        missing.update(compare(mine[path].output_type, message_of(response), seen))
    return missing


@pytest.mark.parametrize(("version", "name"), SERVICES)
def test_storage_services_are_googles(ours, version, name):
    module = importlib.import_module(f"google.cloud.bigquery_storage_{version}")
    theirs = official_methods(getattr(module, f"{name}Client"))
    service = ours.FindServiceByName(f"{PACKAGE}.{version}.{name}")
    assert compare_service(service, theirs) == LEFT_OUT[version, name]


def test_datastream_is_googles_but_for_private_connections(ours):
    theirs = {
        path: method
        for path, method in official_methods(DatastreamClient).items()
        if DATASTREAM in path and "PrivateConnection" not in path and "Route" not in path
    }
    assert not compare_service(ours.FindServiceByName(DATASTREAM), theirs)
    for packed in (OperationMetadata.pb().DESCRIPTOR, error_details_pb2.ErrorInfo.DESCRIPTOR):
        assert not list(compare(ours.FindMessageTypeByName(packed.full_name), packed, set()))


def test_data_transfer_is_googles(ours):
    methods = official_methods(DataTransferServiceClient)
    theirs = {path: method for path, method in methods.items() if TRANSFER in path}
    assert not compare_service(ours.FindServiceByName(TRANSFER), theirs)


@pytest.mark.parametrize("theirs", SHARED, ids=lambda service: service.name)
def test_shared_services_are_the_official_ones(ours, theirs):
    for method in ours.FindServiceByName(theirs.full_name).methods:
        other = theirs.methods_by_name[method.name]
        assert kind_of(method) == kind_of(other)
        assert not list(compare(method.input_type, other.input_type, set()))
        assert not list(compare(method.output_type, other.output_type, set()))


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_lists_the_services(server, version):
    call = server.channel.stream_stream(
        f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo",
        reflection_pb2.ServerReflectionRequest.SerializeToString,
        reflection_pb2.ServerReflectionResponse.FromString,
    )
    [answer] = call(iter([reflection_pb2.ServerReflectionRequest(list_services="")]), timeout=60)
    assert {service.name for service in answer.list_services_response.service} == {
        *(f"{PACKAGE}.{version}.{name}" for version, name in SERVICES),
        *(service.full_name for service in SHARED),
        DATASTREAM,
        TRANSFER,
        "rowonce.TransferRuns",
        f"grpc.reflection.{version}.ServerReflection",
    }
