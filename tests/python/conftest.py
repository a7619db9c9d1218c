"""A real server, and Google's clients pointed at it with anonymous credentials."""

import json
import os
import subprocess

import grpc
import pytest
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery
from google.cloud.bigquery_storage_v1 import BigQueryWriteClient
from google.cloud.bigquery_storage_v1.services.big_query_write.transports import (
    BigQueryWriteGrpcTransport,
)

BINARY = os.environ["ROWONCE_BINARY"]


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    command = [BINARY, "serve", "--listen", "127.0.0.1:0", "--data", data]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().removeprefix("listening on ").strip()
        finally:
            server.kill()


@pytest.fixture(scope="session")
def rest(url):
    options = {"api_endpoint": url}
    return bigquery.Client("local", credentials=AnonymousCredentials(), client_options=options)


@pytest.fixture
def write(url):
    options = [("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(url.removeprefix("http://"), options) as channel:
        yield BigQueryWriteClient(transport=BigQueryWriteGrpcTransport(channel=channel))


@pytest.fixture
def table(rest, request):
    """The resource path of a new table."""
    rest.create_dataset("tests", exists_ok=True)
    schema = [bigquery.SchemaField("id", "INT64", "REQUIRED"), bigquery.SchemaField("s", "STRING")]
    rest.create_table(bigquery.Table(f"local.tests.{request.node.name}", schema))
    return f"projects/local/datasets/tests/tables/{request.node.name}"


@pytest.fixture
def cat(url):
    def rows(table):
        printed = subprocess.check_output([BINARY, "cat", table, "--endpoint", url])
        return [json.loads(line) for line in printed.splitlines()]

    return rows
