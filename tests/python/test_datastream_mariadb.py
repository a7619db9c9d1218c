"""Each way to recover a stream, on a real MariaDB."""

import pymysql
import pytest
from datastreams import NUMBERS, Api, JobState, State, done, until


@pytest.fixture
def sql(mariadb):
    connection = pymysql.connect(
        host=mariadb.hostname,
        port=mariadb.port,
        user=mariadb.username,
        password=mariadb.password,
        autocommit=True,
    )
    with connection, connection.cursor() as cursor:

        def sql(statement):
            cursor.execute(statement)
            return cursor.fetchone()

        yield sql


@pytest.mark.parametrize(
    ("method", "transport"), [("binary_log_position", "grpc"), ("gtid", "rest")]
)
def test_each_strategy_goes_on_where_it_says(server, mariadb, sql, method, transport):
    api, shop = Api(server, transport), f"shop{next(NUMBERS)}"
    for statement in (
        f"CREATE DATABASE {shop}",
        f"USE {shop}",
        "CREATE TABLE t(id int PRIMARY KEY)",
    ):
        sql(statement)

    def insert(id):
        sql(f"INSERT INTO t VALUES ({id})")

    def has(*ids):
        until(lambda: api.rows(f"{shop}_t") == [(id,) for id in ids])

    def run(**strategy):
        assert done(api.run_stream(name=name, cdc_strategy=strategy)).name == name

    mysql = {
        "hostname": mariadb.hostname,
        "port": mariadb.port,
        "username": mariadb.username,
        "password": mariadb.password,
    }
    profile = {"display_name": "Shop", "mysql_profile": mysql}
    tree = {"mysql_databases": [{"database": shop}]}
    found = api.discover_connection_profile(
        parent=api.parent, connection_profile=profile, mysql_rdbms=tree
    )
    assert [it.table for it in found.mysql_rdbms.mysql_databases[0].mysql_tables] == ["t"]

    insert(1)
    stream = api.describe_source(
        profile, {"mysql_source_config": {"include_objects": tree, method: {}}}
    )
    name = done(api.add_stream(stream)).name
    run()
    found = api.job_reaches(name, f"{shop}.t", JobState.COMPLETED)
    assert found.source_object.mysql_identifier.database == shop

    api.move(name, State.PAUSED)
    insert(2)
    sql("FLUSH BINARY LOGS")
    insert(3)
    newest = sql("SHOW MASTER STATUS")[0]

    def is_purged():
        sql(f"PURGE BINARY LOGS TO '{newest}'")
        return sql("SHOW BINARY LOGS")[0] == newest

    until(is_purged)
    for _ in ("resumed", "retried at the saved position"):
        run()
        assert api.reaches(name, State.FAILED_PERMANENTLY).errors
    run(next_available_start_position={})
    has(1, 3)

    api.move(name, State.PAUSED)
    insert(4)
    run(most_recent_start_position={})
    insert(5)
    has(1, 3, 5)

    api.move(name, State.PAUSED)
    insert(6)
    if method == "gtid":
        position = {"mysql_gtid_position": {"gtid_set": sql("SELECT @@gtid_binlog_pos")[0]}}
    else:
        file, offset, *_ = sql("SHOW MASTER STATUS")
        position = {"mysql_log_position": {"log_file": file, "log_position": offset}}
    insert(7)
    run(specific_start_position=position)
    has(1, 3, 5, 7)

    api.start_backfill_job(object_=found.name)
    has(*range(1, 8))
    done(api.delete_stream(name=name))
