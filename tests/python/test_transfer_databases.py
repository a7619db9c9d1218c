"""The postgresql and mysql data sources, on real servers and as a user who may only read."""

from datetime import UTC, datetime
from decimal import Decimal

import psycopg
import pymysql
import pytest
from datastreams import NUMBERS, until
from google.api_core.exceptions import InvalidArgument
from transfers import INVALID, Config

PASSWORD = "read-only-4711"
INCREMENTAL = {
    "connector.legacyMapping": False,
    "ingestionType": "incremental",
    "watermarkColumns": ["changed"],
}
UPSERT = INCREMENTAL | {"writeMode": "WRITE_MODE_UPSERT", "primaryKeys": [["id"]]}


class Shop:
    """A new database, with a connection of its owner's."""

    def __init__(self, source, connect, host, port):
        self.source, self.name, self.connect = source, f"shop_{next(NUMBERS)}", connect
        self.params = {
            "connector.endpoint.host": host,
            "connector.endpoint.port": str(port),
            "connector.database": self.name,
            "connector.authentication.username": self.name,
            "connector.authentication.password": PASSWORD,
        }
        with connect(None) as admin:
            admin.cursor().execute(f"CREATE DATABASE {self.name}")
        self.connection = connect(self.name)

    def sql(self, *statements):
        for statement in statements:
            self.connection.cursor().execute(statement)

    def config(self, server, *tables, transport="grpc", **params):
        folder = f"{self.name}/public" if self.source == "postgresql" else self.name
        assets = {"assets": [f"{folder}/{table}" for table in tables]}
        return Config(server, self.source, self.params | assets | params, transport)

    def create(self, table, *rows):
        self.sql(f"CREATE TABLE {table}(id int PRIMARY KEY, v text, changed timestamp NULL)")
        self.insert(table, *rows)

    def insert(self, table, *rows):
        for id, v, second in rows:
            self.sql(f"INSERT INTO {table}(id, v, changed) VALUES ({id}, '{v}', {at(second)})")


def at(second):
    return f"'2024-03-01 10:00:0{second}'"


def values(config, table):
    return [row[:2] for row in config.rows(table)]


@pytest.fixture
def on_postgres(postgres):
    def connect(name):
        return psycopg.connect(**postgres, dbname=name or "postgres", autocommit=True)

    shop = Shop("postgresql", connect, postgres["host"], postgres["port"])
    shop.sql(
        f"CREATE USER {shop.name} PASSWORD '{PASSWORD}'",
        f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {shop.name}",
    )
    with shop.connection:
        yield shop


@pytest.fixture
def on_mariadb(mariadb):
    login = {"host": mariadb.hostname, "port": mariadb.port, "user": mariadb.username}

    def connect(name):
        return pymysql.connect(**login, password=mariadb.password, database=name, autocommit=True)

    shop = Shop("mysql", connect, mariadb.hostname, mariadb.port)
    shop.sql(
        "SET time_zone = '+00:00'",
        f"CREATE USER {shop.name} IDENTIFIED BY '{PASSWORD}'",
        f"GRANT SELECT ON {shop.name}.* TO {shop.name}",
    )
    with shop.connection:
        yield shop


@pytest.fixture(params=["postgres", "mariadb"])
def shop(request):
    return request.getfixturevalue(f"on_{request.param}")


def test_a_full_run_replaces_each_table_and_follows_its_columns(server, shop):
    shop.create("t", (1, "a", 1), (2, "b", 1))
    shop.create("u", (1, "a", 1))
    config = shop.config(server, "t", "u", transport="rest")
    assert "2 rows" in config.run()
    assert values(config, "t") == [(1, "a"), (2, "b")]

    shop.sql("DELETE FROM t WHERE id = 1", "DELETE FROM u")
    shop.sql("ALTER TABLE t DROP v, DROP changed, ADD n int DEFAULT 7")
    config.run()
    assert (config.rows("t"), config.rows("u")) == ([(2, None, None, 7)], [])
    assert config.tables() == ["t", "u"]


def test_an_incremental_run_appends_each_row_once(server, shop):
    shop.create("t", (1, "a", 1), (2, "b", 2))
    config = shop.config(server, "t", **INCREMENTAL)
    config.run()
    # The third has the very time that the run ended on.
    shop.insert("t", (3, "c", 2), (4, "d", 3))
    shop.sql(f"UPDATE t SET v = 'z', changed = {at(3)} WHERE id = 1", "DELETE FROM t WHERE id = 2")
    assert "3 new rows" in config.run()
    assert "0 new rows" in config.run()
    everything = [(1, "a"), (1, "z"), (2, "b"), (3, "c"), (4, "d")]
    assert values(config, "t") == everything

    server.rest.delete_table(config.table("t"))
    config.run()
    assert values(config, "t") == [(1, "z"), (3, "c"), (4, "d")]


def test_upserts_keep_the_last_row_of_each_key_and_the_config_freezes(server, shop):
    shop.create("t", (1, "a", 1), (2, "b", 2))
    config = shop.config(server, "t", transport="rest", **UPSERT)
    config.run()
    shop.sql("ALTER TABLE t ADD n int", "UPDATE t SET v = 'y', n = 5 WHERE id = 2")
    shop.insert("t", (3, "c", 3))
    config.run()
    assert [(id, v, n) for id, v, _, n in config.rows("t")] == [
        (1, "a", None),
        (2, "y", 5),
        (3, "c", None),
    ]
    for field, value in [
        ("assets", [f"{shop.name}/u"]),
        ("primaryKeys", [["v"]]),
        ("watermarkColumns", ["v"]),
        ("writeMode", "WRITE_MODE_APPEND"),
    ]:
        with pytest.raises(INVALID["rest"], match=f"{field}.*once a run has succeeded"):
            config.update({field: value})


def test_a_failed_run_names_the_cause_and_leaves_every_table(server, shop):
    shop.create("t", (1, "a", 1))
    shop.create("u")
    config = shop.config(server, "t", "u")
    config.run()
    shop.insert("t", (2, "b", 2))
    shop.sql("ALTER TABLE u DROP v", "ALTER TABLE u ADD v int")
    assert "the destination has it as STRING" in config.fail()
    shop.sql("DROP TABLE u")
    assert ".u" in config.fail()
    config.update({"connector.authentication.password": "wrong-4711"})
    log = config.fail()
    assert "password" in log and "4711" not in log
    assert (values(config, "t"), config.tables()) == ([(1, "a")], ["t", "u"])


def test_a_run_that_is_killed_between_two_tables_ends_after_a_restart(serve, shop):
    lock = {"postgresql": ["BEGIN", "LOCK TABLE u"], "mysql": ["LOCK TABLES u WRITE"]}[shop.source]
    shop.create("t", (1, "a", 1))
    shop.create("u", (1, "a", 1))
    two = {"watermarkColumns": ["changed"] * 2}
    with shop.connect(shop.name) as holder, serve() as first:
        modes = [{}, INCREMENTAL | two, UPSERT | two | {"primaryKeys": [["id"]] * 2}]
        configs = [shop.config(first, "t", "u", **mode) for mode in modes]
        for config in configs:
            config.run()
        for table in "tu":
            shop.insert(table, (2, "b", 2))
        for statement in lock:
            holder.cursor().execute(statement)
        runs = [(config, config.start()) for config in configs]
        until(lambda: all("Read " in config.log(run) for config, run in runs))
        assert all(values(config, "t") == [(1, "a")] for config in configs)
    with serve() as second:
        for config, run in runs:
            config.api.connect(second)
            config.wait(run)
            assert values(config, "t") == values(config, "u") == [(1, "a"), (2, "b")]
            assert config.tables() == ["t", "u"]


@pytest.mark.parametrize("is_legacy", [True, False])
def test_the_types_of_postgres(server, on_postgres, is_legacy):
    on_postgres.sql(
        """CREATE UNLOGGED TABLE "Odd; table"(j jsonb, naive timestamp(3), zoned timestamptz,
             b bytea, "a.b" numeric(5, 2), twice numeric(6, 2) GENERATED ALWAYS AS ("a.b" * 2) STORED)""",
        """INSERT INTO "Odd; table" VALUES ('[1]', '2024-03-01 10:00', '2024-03-01 12:00+02',
             '\\x00ff', 1.25)""",
    )
    config = on_postgres.config(server, "Odd; table", **{"connector.legacyMapping": is_legacy})
    config.run()
    time = datetime(2024, 3, 1, 10, tzinfo=UTC)
    start = ("[1]", time) if is_legacy else ([1], time.replace(tzinfo=None))
    assert config.rows("Odd_ table") == [(*start, time, b"\0\xff", Decimal("1.25"), Decimal("2.5"))]


@pytest.mark.parametrize("is_legacy", [True, False])
def test_the_types_of_mariadb(server, on_mariadb, is_legacy):
    on_mariadb.sql(
        "CREATE TABLE t(j json, naive datetime, b blob, big bigint unsigned) ENGINE = MyISAM",
        f"INSERT INTO t VALUES ('[1]', '2024-03-01 10:00', x'00ff', {2**64 - 1})",
    )
    config = on_mariadb.config(server, "t", **{"connector.legacyMapping": is_legacy})
    config.run()
    time = datetime(2024, 3, 1, 10, tzinfo=UTC)
    start = ("[1]", time) if is_legacy else ([1], time.replace(tzinfo=None))
    assert config.rows("t") == [(*start, b"\0\xff", Decimal(2**64 - 1))]


def test_postgres_must_offer_tls_if_that_is_asked_and_hide_no_rows(server, on_postgres):
    on_postgres.create("t", (1, "a", 1))
    strict = on_postgres.config(server, "t", **{"connector.tls.mode": "ENCRYPT_VERIFY_NONE"})
    assert "no TLS" in strict.fail()
    on_postgres.sql("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    assert "BYPASSRLS" in on_postgres.config(server, "t").fail()


LOGIN = {
    "connector.endpoint.host": "127.0.0.1",
    "connector.endpoint.port": "5432",
    "connector.database": "d",
    "connector.authentication.username": "app",
    "connector.authentication.password": PASSWORD,
    "assets": ["d/public/t"],
}


@pytest.mark.parametrize("transport", ["grpc", "rest"])
def test_a_list_must_be_a_list_and_the_password_never_comes_back(server, transport):
    with pytest.raises(INVALID[transport], match="assets.*LIST.*string"):
        Config(server, "postgresql", LOGIN | {"assets": '["d/public/t"]'}, transport)
    found = Config(server, "postgresql", LOGIN, transport).get()
    assert list(found.params["assets"]) == ["d/public/t"]
    assert found.params["connector.endpoint.port"] == "5432"
    assert PASSWORD not in str(found)


@pytest.mark.parametrize(
    ("params", "refusal"),
    [
        ({"assets": ["t"]}, "assets.*DATABASE/SCHEMA/TABLE"),
        ({"assets": ["d/a/t", "d/b/t"]}, "assets.*would both go to"),
        ({"connector.endpoint.host": "127.0.0.1:5432"}, "host.*without a scheme or a port"),
        ({"connector.endpoint.port": 65536}, "port.*65535"),
        ({"connector.tls.trustedServerCertificate": "x"}, "trustedServerCertificate.*PEM"),
        ({"writeMode": "WRITE_MODE_APPEND"}, "writeMode.*incremental"),
        (INCREMENTAL | {"connector.legacyMapping": True}, "legacyMapping.*false"),
        (INCREMENTAL | {"watermarkColumns": ["a", "b"]}, "watermarkColumns.*each of the assets"),
        (UPSERT | {"primaryKeys": [[]]}, "primaryKeys.*none empty"),
    ],
)
def test_a_refusal_names_the_parameter_and_the_rule(server, params, refusal):
    with pytest.raises(InvalidArgument, match=refusal):
        Config(server, "postgresql", LOGIN | params)
