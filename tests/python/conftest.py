"""A real server, and Google's clients pointed at it with anonymous credentials."""

import contextlib
import json
import os
import re
import subprocess
from urllib.parse import urlsplit

import grpc
import psycopg
import pytest
from datastreams import Api, Database
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery
from google.cloud.bigquery import SchemaField
from google.cloud.bigquery_storage_v1 import BigQueryReadClient, BigQueryWriteClient

BINARY = os.environ["ROWONCE_BINARY"]


class Server:
    """`rowonce serve` on a free port, with a channel and a REST client for it."""

    def __init__(self, data, *flags):
        command = [BINARY, "serve", "--listen", "127.0.0.1:0", "--data", data, *flags]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().removeprefix("listening on ").strip()
        # Without an endpoint, a client would turn to Google's.
        assert self.url.startswith("http://127.0.0.1:"), "the server did not start"
        options = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]
        self.channel = grpc.insecure_channel(self.url.removeprefix("http://"), options)
        self.rest = bigquery.Client(
            "local", credentials=AnonymousCredentials(), client_options={"api_endpoint": self.url}
        )

    def client(self, kind):
        return kind(transport=kind.get_transport_class("grpc")(channel=self.channel))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        self.channel.close()


@contextlib.contextmanager
def database_server(name):
    """Gives the superuser's URL. The server ends when its input closes."""
    command = [os.environ["ROWONCE_TESTBED"], name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as bed:
        url = bed.stdout.readline().strip()
        assert "@127.0.0.1:" in url, f"{name} did not start"
        yield url


@contextlib.contextmanager
def bucket_server(name):
    """Gives a bucket's URL, and the variables that lead to it with its credentials."""
    command = [os.environ["ROWONCE_TESTBED"], name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as bed:
        words = bed.stdout.readline().split()
        assert words, f"{name} did not start"
        yield words[0], dict(word.split("=", 1) for word in words[1:])


@pytest.fixture(scope="session")
def minio():
    with bucket_server("minio") as bucket:
        yield bucket


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Lets `-k "not postgres"` leave out the tests that need it."""
    for item in items:
        item.extra_keyword_matches.update({"postgres", "minio"}.intersection(item.fixturenames))


@pytest.fixture
def serve(tmp_path):
    """Starts servers of the test's own, one after the other, on the same data."""
    return lambda *flags: Server(tmp_path / "data", *flags)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("data")) as server:
        yield server


@pytest.fixture(scope="session")
def url(server):
    return server.url


@pytest.fixture(scope="session")
def rest(server):
    return server.rest


@pytest.fixture
def write(server):
    return server.client(BigQueryWriteClient)


@pytest.fixture
def read(server):
    return server.client(BigQueryReadClient)


@pytest.fixture
def make_table(rest, request):
    """Creates a table that is named after the test, and returns its resource path."""

    def make(*schema, suffix="", **properties):
        name = re.sub(r"\W", "_", f"{request.module.__name__}_{request.node.name}{suffix}")
        table = bigquery.Table(f"local.tests.{name}", schema)
        for key, value in properties.items():
            setattr(table, key, value)
        rest.create_dataset("tests", exists_ok=True)
        return rest.create_table(table).to_bqstorage()

    return make


@pytest.fixture
def table(make_table):
    """The resource path of a new table."""
    return make_table(SchemaField("id", "INT64", "REQUIRED"), SchemaField("s", "STRING"))


@pytest.fixture
def cat(url):
    def rows(table):
        printed = subprocess.check_output([BINARY, "cat", table, "--endpoint", url])
        return [json.loads(line) for line in printed.splitlines()]

    return rows


@pytest.fixture(scope="session")
def postgres():
    """The superuser's login to a real server."""
    with database_server("postgres") as url:
        login = psycopg.conninfo.conninfo_to_dict(url)
        yield {key: login[key] for key in ("host", "port", "user", "password")}


@pytest.fixture(scope="session")
def mariadb():
    """The parts of the superuser's URL of a real server."""
    with database_server("mariadb") as url:
        yield urlsplit(url)


@pytest.fixture
def database(postgres):
    database = Database(postgres)
    yield database
    database.drop()


@pytest.fixture(params=["grpc", "rest"])
def api(request, server):
    api = Api(server, request.param)
    yield api
    for stream in api.list_streams(parent=api.parent):
        api.delete_stream(name=stream.name).result()
