"""Streams that run, from a real PostgreSQL, through the official client over gRPC and REST."""

import stat

import pytest
from conftest import Server
from datastreams import Api, JobState, State, done, tree, until
from google.api_core import exceptions as errors
from google.cloud import datastream_v1 as ds

TABLE = "CREATE TABLE t(id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')"
ROWS = [(1, "a"), (2, "b")]
Trigger = ds.BackfillJob.Trigger


def identifier(table):
    return {"postgresql_identifier": {"schema": "public", "table": table}}


def has_rows(api, rows, table="public_t"):
    until(lambda: api.rows(table) == rows)


def synced(api, database, **fields):
    database.sql(TABLE)
    name = api.start(database, **fields)
    api.job_reaches(name, "public.t", JobState.COMPLETED)
    assert api.rows("public_t") == ROWS
    return name


def test_a_stream_runs_pauses_resumes_and_is_deleted(api, database):
    name = synced(api, database)
    database.sql("UPDATE t SET id = 3 WHERE id = 1")
    has_rows(api, [(2, "b"), (3, "a")])
    with pytest.raises(errors.BadRequest, match="RUNNING cannot be run"):
        api.run_stream(name=name)
    with pytest.raises(errors.BadRequest, match="RUNNING cannot become NOT_STARTED"):
        api.move(name, State.NOT_STARTED)
    change = {"destination_config": {"bigquery_destination_config": {"append_only": {}}}}
    with pytest.raises(errors.BadRequest, match="merge and appendOnly"):
        api.edit(name, change, "destination_config.bigquery_destination_config.append_only")

    for id, resume in [
        (2, lambda: api.move(name, State.RUNNING)),
        (3, lambda: done(api.run_stream(name=name))),
    ]:
        assert api.move(name, State.PAUSED).state == State.PAUSED
        until(lambda: not database.is_followed())
        before = api.rows("public_t")
        database.sql(f"DELETE FROM t WHERE id = {id}")
        assert resume().state == State.RUNNING
        has_rows(api, before[1:])

    done(api.delete_stream(name=name))
    until(lambda: not database.is_followed())
    with pytest.raises(errors.NotFound):
        api.objects(name)


def test_objects_are_listed_got_and_looked_up(api, database):
    database.sql("CREATE TABLE u(id int PRIMARY KEY); CREATE TABLE w(id int PRIMARY KEY)")
    name = synced(api, database)
    pages = api.list_stream_objects(parent=name, page_size=2).pages
    assert [len(page.stream_objects) for page in pages] == [2, 1]
    found = api.lookup_stream_object(parent=name, source_object_identifier=identifier("t"))
    assert found.source_object == ds.SourceObjectIdentifier(identifier("t"))
    assert (found.display_name, found.backfill_job.trigger) == ("public.t", Trigger.AUTOMATIC)
    assert found.backfill_job.last_start_time <= found.backfill_job.last_end_time
    assert api.get_stream_object(name=found.name).backfill_job == found.backfill_job
    with pytest.raises(errors.NotFound, match=r"public\.x"):
        api.lookup_stream_object(parent=name, source_object_identifier=identifier("x"))
    with pytest.raises(errors.NotFound):
        api.start_backfill_job(object_=f"{name}/objects/none")

    database.sql(
        "DROP TABLE w; CREATE TABLE later(id int PRIMARY KEY); INSERT INTO later VALUES (1)"
    )
    api.job_reaches(name, "public.later", JobState.NOT_STARTED)
    has_rows(api, [(1,)], "public_later")
    [error] = until(lambda: api.objects(name)["public.w"].errors)
    assert error.reason and error.message and error.error_uuid and error.error_time


def test_backfill_jobs_follow_their_state_table(api, database):
    database.sql(TABLE)
    name = api.start(database, backfill_none={})
    target = api.job_reaches(name, "public.t", JobState.NOT_STARTED).name

    def start(**request):
        job = api.start_backfill_job(object_=target, **request).object_.backfill_job
        assert (job.state, job.trigger) == (JobState.PENDING, Trigger.MANUAL)
        return job

    def stop():
        assert api.stop_backfill_job(object_=target).object_.backfill_job.state == JobState.STOPPED

    def refuses(step, state):
        with pytest.raises(errors.BadRequest, match=state):
            step()

    refuses(stop, "NOT_STARTED")
    api.move(name, State.PAUSED)
    start()
    refuses(start, "PENDING")
    stop()
    refuses(stop, "STOPPED")
    api.move(name, State.RUNNING)

    # A snapshot waits for the transactions that are writing.
    with database.connect() as writing:
        writing.execute("UPDATE t SET v = 'never'")
        start()
        api.job_reaches(name, "public.t", JobState.ACTIVE)
        refuses(start, "ACTIVE")
        stop()
        writing.rollback()

    for clause, words in [("v LIKE 'a'", "expected a comparison"), ("x = 1", "no replicated")]:
        refuses(lambda it=clause: start(event_filter={"sql_where_clause": it}), words)
    start(event_filter={"sql_where_clause": "id = 'one'"})
    assert api.job_reaches(name, "public.t", JobState.FAILED).backfill_job.errors
    refuses(stop, "FAILED")

    job = start(event_filter={"sql_where_clause": "ID > 1 OR v = 'it''s'"})
    assert job.event_filter.sql_where_clause == """("id" > 1) OR ("v" = 'it''s')"""
    api.job_reaches(name, "public.t", JobState.COMPLETED)
    assert api.rows("public_t") == ROWS[1:]
    refuses(stop, "COMPLETED")
    start()
    api.job_reaches(name, "public.t", JobState.COMPLETED)
    assert api.rows("public_t") == ROWS


def test_the_selection_rules_and_edits_reach_the_tables(api, database):
    database.sql(
        """CREATE TABLE u(id int PRIMARY KEY, day date, secret text); CREATE TABLE w(id int PRIMARY KEY);
        INSERT INTO u VALUES (1); INSERT INTO w VALUES (1)"""
    )
    rules = [
        {"bigquery_partitioning": {"time_unit_partition": {"column": "day"}}},
        {"bigquery_clustering": {"columns": ["day", "id"]}},
    ]
    name = synced(
        api,
        database,
        source={"exclude_objects": tree("public", "u secret", "w")},
        destination={"data_freshness": {"seconds": 60}},
        backfill_all={"postgresql_excluded_objects": tree("public", "u")},
        rule_sets=[
            {
                "object_filter": {"source_object_identifier": identifier("u")},
                "customization_rules": rules,
            }
        ],
    )
    assert api.objects(name).keys() == {"public.t", "public.u"}
    assert len(api.objects(name)["public.u"].customization_rules) == 2
    database.sql("INSERT INTO u VALUES (2, NULL, 'hidden')")
    until(
        lambda: (
            "public_u" in [it.table_id for it in api.server.rest.list_tables(f"{api.project}.shop")]
        )
    )
    has_rows(api, [(2, None)], "public_u")
    table = api.table("public_u")
    assert (table.time_partitioning.field, table.clustering_fields) == ("day", ["day", "id"])
    assert table.max_staleness == "0-0 0 0:1:0"

    change = {
        "source_config": {"postgresql_source_config": {"exclude_objects": tree("public", "u")}}
    }
    edited = done(api.edit(name, change, "source_config.postgresql_source_config.exclude_objects"))
    assert edited.state == State.RUNNING
    api.job_reaches(name, "public.w", JobState.COMPLETED)
    assert api.rows("public_w") == [(1,)]


def test_append_only_into_a_dataset_for_each_schema(api, database):
    database.sql(f"{TABLE}; ALTER TABLE t REPLICA IDENTITY FULL")
    template = {"dataset_template": {"location": "EU", "dataset_id_prefix": "raw"}}
    name = api.start(
        database, destination={"source_hierarchy_datasets": template, "append_only": {}}
    )
    api.job_reaches(name, "public.t", JobState.COMPLETED)
    database.sql("UPDATE t SET v = 'c' WHERE id = 1; DELETE FROM t WHERE id = 2")

    def changes():
        rows = api.server.rest.list_rows(api.table("t", "raw_public"))
        return sorted((row["id"], row["datastream_metadata"]["change_type"]) for row in rows)

    until(lambda: changes() == [(1, "INSERT"), (1, "UPDATE-INSERT"), (2, "DELETE"), (2, "INSERT")])
    assert api.server.rest.get_dataset(f"{api.project}.raw_public").location == "EU"


def test_a_stream_fails_while_its_source_is_away_and_returns_by_itself(api, database):
    name = synced(api, database)
    database.shut()
    assert api.reaches(name, State.FAILED).errors[0].message
    with pytest.raises(errors.BadRequest, match="goes on by itself"):
        api.run_stream(name=name)
    database.reopen()
    database.sql("INSERT INTO t VALUES (3, 'c')")
    assert not api.reaches(name, State.RUNNING).errors
    has_rows(api, [*ROWS, (3, "c")])


def test_a_lost_slot_fails_for_good_until_the_stream_is_recovered(api, database):
    name = synced(api, database)
    api.move(name, State.PAUSED)
    until(lambda: not database.is_followed())
    database.sql(f"SELECT pg_drop_replication_slot('{database.name}')")
    database.sql("INSERT INTO t VALUES (3, 'lost'); DELETE FROM t WHERE id = 1")
    api.move(name, State.RUNNING, force=True)
    assert "recover" in api.reaches(name, State.FAILED_PERMANENTLY).errors[0].message
    with pytest.raises(errors.BadRequest, match="RunStream"):
        api.move(name, State.RUNNING)
    with pytest.raises(errors.BadRequest, match="PostgreSQL"):
        api.run_stream(name=name, cdc_strategy={"most_recent_start_position": {}})
    with pytest.raises(errors.BadRequest, match="slot"):
        done(api.run_stream(name=name))

    database.create_slot(slot := f"{database.name}_new")
    change = {"source_config": {"postgresql_source_config": {"replication_slot": slot}}}
    edited = done(api.edit(name, change, "source_config.postgresql_source_config.replication_slot"))
    assert (edited.state, edited.last_recovery_time) == (State.FAILED_PERMANENTLY, None)
    recovered = done(api.run_stream(name=name))
    assert (
        recovered.state == State.RUNNING and recovered.last_recovery_time and not recovered.errors
    )
    database.sql("INSERT INTO t VALUES (4, 'd')")
    has_rows(api, [*ROWS, (4, "d")])

    target = until(lambda: (it := api.objects(name)["public.t"]).errors and it)
    api.start_backfill_job(object_=target.name)
    assert not api.job_reaches(name, "public.t", JobState.COMPLETED).errors
    assert api.rows("public_t") == [(2, "b"), (3, "lost"), (4, "d")]


def test_streams_outlive_a_kill_and_a_shutdown(serve, database):
    with serve() as server:
        api = Api(server, "grpc")
        name = synced(api, database)
        job = api.objects(name)["public.t"].backfill_job
    database.sql("INSERT INTO t VALUES (3, 'c')")
    with serve() as server:
        api.connect(server)
        has_rows(api, [*ROWS, (3, "c")])
        server.process.terminate()
        assert server.process.wait() == 0
    database.sql("DELETE FROM t WHERE id = 3")
    with serve() as server:
        api.connect(server)
        has_rows(api, ROWS)
        assert api.objects(name)["public.t"].backfill_job == job
        api.move(name, State.PAUSED)
    with serve() as server:
        api.connect(server)
        assert api.get_stream(name=name).state == State.PAUSED


def test_secrets_are_nowhere_to_be_read_and_need_their_key(
    serve, database, tmp_path, monkeypatch, capfd
):
    with serve("--log", "trace") as server:
        api = Api(server, "rest")
        name = synced(api, database)
        profile = api.get_stream(name=name).source_config.source_connection_profile
        answers = [
            api.get_connection_profile(name=profile),
            *api.list_connection_profiles(parent=api.parent),
            *api.list_operations(name=api.parent).operations,
        ]
    files = [it.read_bytes() for it in (tmp_path / "data").rglob("*") if it.is_file()]
    assert any(profile.encode() in it for it in files)
    for text in [*files, repr(answers).encode(), capfd.readouterr().err.encode()]:
        assert database.login["password"].encode() not in text
    key = tmp_path / "data" / "secret.key"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600

    monkeypatch.setenv("ROWONCE_SECRET_KEY", key.read_text())
    key.unlink()
    with serve() as server:
        api.connect(server)
        database.sql("INSERT INTO t VALUES (3, 'c')")
        has_rows(api, [*ROWS, (3, "c")])

    monkeypatch.setenv("ROWONCE_SECRET_KEY", "another key, of more than 32 characters")
    with serve() as server:
        api.connect(server)
        assert "ROWONCE_SECRET_KEY" in api.reaches(name, State.FAILED).errors[0].message
        with pytest.raises(errors.BadRequest, match="not encrypted with the key"):
            api.discover_connection_profile(parent=api.parent, connection_profile_name=profile)
        done(api.edit_profile(profile, database.profile()))
        api.reaches(name, State.RUNNING)


def test_streams_write_to_the_servers_endpoint(serve, database, tmp_path):
    with Server(tmp_path / "other") as other, serve("--endpoint", other.url) as server:
        api, own = Api(server, "grpc"), server.rest
        server.rest = other.rest
        synced(api, database)
        database.sql("TRUNCATE t")
        has_rows(api, [])
        assert not list(own.list_datasets(api.project))
