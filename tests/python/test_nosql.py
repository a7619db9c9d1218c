"""Oracle's released client against the server, on the tables that Google's clients see."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import borneo
import pytest
from appends import default, message, request, store
from borneo import PutOption
from borneo.kv import StoreAccessTokenProvider
from google.cloud import bigquery
from google.cloud.bigquery import SchemaField
from google.cloud.bigquery.table import PrimaryKey, TableConstraints


class Bearer(borneo.AuthorizationProvider):
    def __init__(self, token):
        self.token = token

    def get_authorization_string(self, request=None):
        return f"Bearer {self.token}"

    def close(self):
        pass


def connect(url, provider, namespace=None):
    config = borneo.NoSQLHandleConfig(url, provider).set_logger(None).set_timeout(60_000)
    if namespace:
        config.set_default_namespace(namespace)
    return closing(borneo.NoSQLHandle(config))


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


@pytest.fixture
def handle(url):
    with connect(url, StoreAccessTokenProvider()) as handle:
        yield handle


def ddl(handle, statement, limits=None):
    request = borneo.TableRequest().set_statement(statement)
    return handle.do_table_request(
        request.set_table_limits(limits) if limits else request, 60_000, 10
    )


def putting(table, **row):
    return borneo.PutRequest().set_table_name(table).set_value(row)


def deleting(table, **key):
    return borneo.DeleteRequest().set_table_name(table).set_key(key)


def get(handle, table, **key):
    return handle.get(borneo.GetRequest().set_table_name(table).set_key(key))


def test_tables_are_created_described_listed_and_dropped(url, rest):
    with connect(url, StoreAccessTokenProvider(), namespace="listed") as handle:
        users = "CREATE TABLE Users (s INTEGER, id LONG, PRIMARY KEY(SHARD(s), id))"
        assert ddl(handle, users, borneo.TableLimits(10, 20, 3)).get_state() == borneo.State.ACTIVE
        ddl(handle, "create table if not exists users.notes(n string, primary key(n))")
        with pytest.raises(borneo.TableExistsException):
            ddl(handle, users)

        table = handle.get_table(borneo.GetTableRequest().set_table_name("USERS"))
        assert (table.get_table_name(), table.get_ddl()) == ("Users", users)
        assert table.get_table_id().startswith("ocid1.nosqltable.")
        assert table.get_table_limits().get_write_units() == 20
        assert json.loads(table.get_schema())["shardKey"] == ["s"]
        constraints = rest.get_table("listed.Users-notes").table_constraints
        assert constraints.primary_key.columns == ["s", "id", "n"]

        first = handle.list_tables(borneo.ListTablesRequest().set_limit(1))
        rest_of = borneo.ListTablesRequest().set_start_index(first.get_last_returned_index())
        assert first.get_tables() == ["Users"]
        assert handle.list_tables(rest_of).get_tables() == ["Users.notes"]

        with pytest.raises(borneo.IllegalArgumentException, match="child"):
            ddl(handle, "DROP TABLE users")
        for name in ["users.notes", "users", "users"]:
            assert ddl(handle, f"DROP TABLE IF EXISTS {name}").get_state() == borneo.State.DROPPED
        with pytest.raises(borneo.TableNotFoundException):
            get(handle, "users", s=1, id=1)
        assert list(rest.list_tables("listed")) == []


def test_every_type_comes_back_through_both_vendors_clients(handle, rest, read):
    ddl(
        handle,
        """CREATE TABLE typed(id INTEGER PRIMARY KEY, l LONG, d DOUBLE, n NUMBER, s STRING,
        ok BOOLEAN, b BINARY, t TIMESTAMP(6), e ENUM(x, y), j JSON, a ARRAY(INTEGER),
        m MAP(STRING), r RECORD(p LONG, q STRING), absent STRING)""",
    )
    row = {
        "id": -200,
        "l": -(2**63),
        "d": 0.1,
        "n": Decimal("12345678901234567890.000000000000000000001"),
        "s": "größe 😀",
        "ok": False,
        "b": bytearray(b"\0\xff"),
        "t": datetime(2024, 2, 29, 1, 2, 3, 456789, UTC),
        "e": "y",
        "j": {"list": [1, 2.5, None, "x", {"deep": True}], "long": 2**62},
        "a": [3, 1],
        "m": {"k": "v"},
        "r": {"p": 1, "q": None},
        "absent": None,
    }
    handle.put(putting("typed", **row))
    assert get(handle, "typed", id=-200).get_value() == row
    assert [dict(it) for it in rest.list_rows("nosql.typed")] == [row]
    scanned = rest.list_rows("nosql.typed").to_arrow(bqstorage_client=read).to_pylist()
    assert [it | {name: json.loads(it[name]) for name in "jm"} for it in scanned] == [row]

    with pytest.raises(borneo.IllegalArgumentException, match="cannot hold 2147483648"):
        handle.put(putting("typed", id=2**31))
    with pytest.raises(borneo.IllegalArgumentException, match="extra is unknown"):
        handle.put(putting("typed", **row, extra=1).set_exact_match(True))


def test_conditions_versions_and_existing_rows(handle, cat):
    ddl(handle, "CREATE TABLE counted(id INTEGER, n INTEGER, PRIMARY KEY(id))")

    def put(n, option):
        return handle.put(putting("counted", id=1, n=n).set_option(option).set_return_row(True))

    assert put(0, PutOption.IF_PRESENT).get_version() is None
    first = put(1, PutOption.IF_ABSENT).get_version()
    refused = put(2, PutOption.IF_ABSENT)
    assert (refused.get_version(), refused.get_existing_value()) == (None, {"id": 1, "n": 1})
    assert refused.get_existing_version().get_bytes() == first.get_bytes()

    def increment(_):
        while True:
            row = get(handle, "counted", id=1)
            request = putting("counted", id=1, n=row.get_value()["n"] + 1)
            request.set_option(PutOption.IF_VERSION).set_match_version(row.get_version())
            if handle.put(request).get_version():
                return

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(increment, range(20)))
    assert cat("nosql.counted") == [{"id": 1, "n": 21}]

    assert not handle.delete(deleting("counted", id=1).set_match_version(first)).get_success()
    deleted = handle.delete(deleting("counted", id=1).set_return_row(True))
    assert (deleted.get_success(), deleted.get_existing_value()) == (True, {"id": 1, "n": 21})
    assert not handle.delete(deleting("counted", id=1)).get_success()
    assert (get(handle, "counted", id=1).get_value(), cat("nosql.counted")) == (None, [])


def test_a_row_keeps_its_time_to_live_and_metadata(handle):
    ddl(handle, "CREATE TABLE brief(id INTEGER PRIMARY KEY) USING TTL 5 DAYS")
    handle.put(putting("brief", id=1))
    handle.put(putting("brief", id=2).set_ttl(borneo.TimeToLive.of_hours(2)))
    ends = [get(handle, "brief", id=id).get_expiration_time() / 1000 for id in (1, 2)]
    hours = [(end - time.time()) / 3600 for end in ends]
    assert 119 < hours[0] <= 144 and 1 < hours[1] <= 3

    handle.put(putting("brief", id=3).set_last_write_metadata({"by": ["me"]}))
    assert get(handle, "brief", id=3).get_last_write_metadata() == {"by": ["me"]}


def test_write_multiple_is_atomic_over_a_parent_and_its_child(handle, cat):
    ddl(handle, "CREATE TABLE carts(id INTEGER PRIMARY KEY)")
    ddl(handle, "CREATE TABLE carts.lines(n INTEGER PRIMARY KEY)")

    def write(aborts):
        request = borneo.WriteMultipleRequest().add(putting("carts", id=1), True)
        request.add(putting("carts.lines", id=1, n=1), True)
        return handle.write_multiple(request.add(deleting("carts.lines", id=1, n=2), aborts))

    assert write(True).get_failed_operation_index() == 2
    assert cat("nosql.carts") == []
    assert [it.get_success() for it in write(False).get_results()] == [True, True, False]
    assert (cat("nosql.carts"), cat("nosql.carts-lines")) == ([{"id": 1}], [{"id": 1, "n": 1}])


def test_a_table_of_googles_clients_takes_gets_and_puts(handle, rest, write):
    rest.create_dataset("google")
    table = bigquery.Table(
        "local.google.t", [SchemaField("id", "INT64"), SchemaField("s", "STRING")]
    )
    rest.create_table(table)
    with pytest.raises(borneo.IllegalArgumentException, match="no primary key"):
        handle.put(putting("google.t", id=1))
    table.table_constraints = TableConstraints(PrimaryKey(["id"]), None)
    rest.update_table(table, ["table_constraints"])

    change = message(
        id="int64", s="string", _CHANGE_TYPE="string", _CHANGE_SEQUENCE_NUMBER="string"
    )
    rows = [
        change(id=id, s="a", _CHANGE_TYPE="UPSERT", _CHANGE_SEQUENCE_NUMBER="F") for id in (1, 2)
    ]
    store(write, request(default(table.to_bqstorage()), rows))
    assert get(handle, "google.t", id=1).get_value() == {"id": 1, "s": "a"}
    handle.put(putting("google:t", id=1, s="b"))
    assert handle.delete(deleting("google.t", id=2)).get_success()
    assert [dict(it) for it in rest.list_rows(table)] == [{"id": 1, "s": "b"}]

    rest.query_and_wait("TRUNCATE TABLE google.t")
    assert get(handle, "google.t", id=1).get_value() is None


def test_other_operations_are_refused(handle):
    with pytest.raises(borneo.OperationNotSupportedException):
        handle.query(borneo.QueryRequest().set_statement("SELECT * FROM t"))
    with pytest.raises(borneo.OperationNotSupportedException, match="CREATE INDEX"):
        ddl(handle, "CREATE INDEX i ON t(n)")


def test_the_token_guards_rows_that_outlast_a_kill(serve, tmp_path):
    token = "a-token-that-is-long-enough"
    (tmp_path / "token").write_text(token)
    flags = ["--token-file", tmp_path / "token"]
    with serve(*flags) as server, connect(server.url, Bearer(token)) as handle:
        ddl(handle, "CREATE TABLE t(id INTEGER PRIMARY KEY)")
        version = handle.put(putting("t", id=1)).get_version()
    with serve(*flags) as server:
        refused = pytest.raises(borneo.InvalidAuthorizationException)
        with connect(server.url, Bearer("wrong")) as stranger, refused:
            stranger.delete(deleting("t", id=1))
        with connect(server.url, Bearer(token)) as handle:
            assert get(handle, "t", id=1).get_version().get_bytes() == version.get_bytes()
