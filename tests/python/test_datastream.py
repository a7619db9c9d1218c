"""Datastream's resources and operations, through the official client over gRPC and REST."""

import socket
import uuid

import pytest
from datastreams import Api, State, done, tree, until, validations
from google.api_core import exceptions as errors
from google.cloud import datastream_v1 as ds
from google.longrunning import operations_pb2, operations_pb2_grpc

BIGQUERY = {"display_name": "Tables", "bigquery_profile": {}}
PASSED, FAILED = ds.Validation.State.PASSED, ds.Validation.State.FAILED


@pytest.fixture
def silent_port():
    """It takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def test_a_profile_is_created_read_updated_and_deleted(api, database):
    operation = api.add_profile("shop", database.profile() | {"labels": {"team": "a"}})
    created = done(operation)
    name = f"{api.parent}/connectionProfiles/shop"
    assert (operation.metadata.verb, operation.metadata.target) == ("create", name)
    assert operation.metadata.end_time >= operation.metadata.create_time
    assert validations(operation)["VALIDATE_CONNECTIVITY"].state == PASSED
    assert created.postgresql_profile == ds.PostgresqlProfile(
        database.profile(password="")["postgresql_profile"]
    )
    assert api.get_connection_profile(name=name) == created
    with pytest.raises(errors.Conflict, match="exists"):
        api.add_profile("shop", BIGQUERY)

    change = {"display_name": "New", "labels": {"team": "b"}}
    updated = done(api.edit_profile(name, change, "display_name"))
    assert (updated.display_name, updated.labels) == ("New", {"team": "a"})
    assert updated.update_time > updated.create_time == created.create_time
    replaced = done(api.edit_profile(name, database.profile(password="")))
    assert (replaced.display_name, replaced.labels) == ("Shop", {})
    # This logs in, so the password has been kept.
    done(api.edit_profile(name, {}, "labels", validate_only=True))

    done(api.delete_connection_profile(name=name))
    with pytest.raises(errors.NotFound):
        api.get_connection_profile(name=name)


def test_checks_refuse_a_profile_unless_it_is_forced(api, database):
    wrong = database.profile(database="absent")
    operation = api.add_profile("wrong", wrong)
    with pytest.raises(errors.BadRequest, match="absent"):
        done(operation)
    assert validations(operation)["VALIDATE_CONNECTIVITY"].state == FAILED
    done(api.add_profile("trial", database.profile(), validate_only=True))
    done(api.add_profile("forced", wrong, force=True))
    [only] = api.list_connection_profiles(parent=api.parent)
    assert only.name.endswith("/forced")


@pytest.mark.parametrize(
    ("path", "change"),
    [
        ("hostname", "localhost"),
        ("port", 1),
        ("ssl_config", {"server_verification": {"ca_certificate": "another authority"}}),
    ],
)
def test_a_stored_password_goes_only_where_it_went_before(api, database, path, change):
    name = done(api.add_profile("shop", database.profile())).name
    paths = [f"postgresql_profile.{path}", "postgresql_profile.password"]
    for mask in (paths, paths[:1], []):
        with pytest.raises(errors.BadRequest, match="send the password again"):
            api.edit_profile(name, database.profile(password="", **{path: change}), *mask)
    done(api.edit_profile(name, database.profile(**{path: change}), *paths, force=True))


def test_certificates_are_reported_as_set_and_kept(api):
    ssl = {"ca_certificate": "CA", "client_certificate": "CERT", "client_key": "KEY"}
    mysql = {"hostname": "127.0.0.1", "username": "app", "password": "pw", "ssl_config": ssl}
    created = done(api.add_profile("my", {"display_name": "M", "mysql_profile": mysql}, force=True))
    shown = ds.MysqlSslConfig({f"{key}_set": True for key in ssl})
    assert created.mysql_profile.ssl_config == shown
    again = done(api.update_connection_profile(connection_profile=created, force=True))
    assert again.mysql_profile == created.mysql_profile


@pytest.mark.parametrize(
    ("profile", "name"),
    [
        ({"gcs_profile": {"bucket": "b"}}, "gcsProfile"),
        ({"sql_server_profile": {"password": "p"}}, "sqlServerProfile"),
        ({"bigquery_profile": {}, "forward_ssh_connectivity": {"port": 22}}, "forwardSsh"),
        ({"mysql_profile": {"secret_manager_stored_password": "s"}}, "secretManager"),
        ({"oracle_profile": {"connection_attributes": {"a": "b"}}}, "connectionAttributes"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(api, profile, name):
    with pytest.raises(errors.MethodNotImplemented, match=name):
        api.add_profile("other", {"display_name": "Other", **profile}, force=True)


def test_bad_requests_are_refused_at_once(api):
    mysql = {"hostname": "127.0.0.1", "username": "app"}
    for id, profile, words in [
        ("a.b", BIGQUERY, "1 to 63"),
        ("a", {"bigquery_profile": {}}, "displayName"),
        ("a", {"display_name": "A"}, "bigqueryProfile is required"),
        ("a", {"display_name": "A", "mysql_profile": mysql | {"port": 70000}}, "port"),
        ("a", {"display_name": "A", "mysql_profile": mysql | {"hostname": "a/b"}}, "hostname"),
    ]:
        with pytest.raises(errors.BadRequest, match=words):
            api.add_profile(id, profile, force=True)
    name = done(api.add_profile("a", BIGQUERY)).name
    with pytest.raises(errors.BadRequest, match="no field"):
        api.edit_profile(name, {}, "colour")
    with pytest.raises(errors.BadRequest, match="its kind"):
        api.edit_profile(name, {"mysql_profile": mysql}, "mysql_profile")
    with pytest.raises(errors.MethodNotImplemented):
        api.list_private_connections(parent=api.parent)


def test_lists_are_filtered_ordered_and_paged(api):
    for id, team in zip("abcde", "xyxyx", strict=True):
        done(api.add_profile(id, BIGQUERY | {"labels": {"team": team}}))

    def pages(parent=api.parent, **options):
        pages = api.list_connection_profiles(parent=parent, **options).pages
        return ["".join(it.name[-1] for it in page.connection_profiles) for page in pages]

    assert pages(page_size=2) == ["ab", "cd", "e"]
    assert pages(page_size=3, order_by="labels.team desc, create_time desc") == ["dbe", "ca"]
    assert pages(filter='labels.team = x AND NOT name = "*/c"') == ["ae"]
    assert pages(f"projects/{api.project}/locations/-") == ["abcde"]
    assert pages(f"{api.parent}-too") == [""]

    token = api.list_connection_profiles(parent=api.parent, page_size=2).next_page_token
    done(api.delete_connection_profile(name=f"{api.parent}/connectionProfiles/a"))
    assert pages(page_token=token) == ["cde"]
    for options in [{"page_token": token, "filter": "name:a"}, {"filter": "a"}, {"order_by": "a"}]:
        with pytest.raises(errors.BadRequest):
            pages(**options)


def test_discover_gives_the_levels_that_are_asked_for(api, database):
    database.sql(
        """CREATE SCHEMA more; CREATE TABLE more.notes(id int);
        CREATE TABLE items(id int PRIMARY KEY, name varchar(20), price numeric(10,2))"""
    )
    name = done(api.add_profile("shop", database.profile())).name

    def discover(**request):
        if "connection_profile" not in request:
            request["connection_profile_name"] = name
        found = api.discover_connection_profile(parent=api.parent, **request).postgresql_rdbms
        return {
            schema.schema: {it.table: it.postgresql_columns for it in schema.postgresql_tables}
            for schema in found.postgresql_schemas
        }

    assert discover(connection_profile=database.profile()) == {"more": {}, "public": {}}
    assert discover(hierarchy_depth=2) == {"more": {"notes": []}, "public": {"items": []}}
    assert discover(hierarchy_depth=1, postgresql_rdbms=tree("more")) == {"more": {"notes": []}}
    columns = discover(full_hierarchy=True)["public"]["items"]
    assert discover(postgresql_rdbms=tree("public", "items")) == {"public": {"items": columns}}
    assert [
        (it.column, it.length, it.precision, it.scale, it.primary_key, it.nullable)
        for it in columns
    ] == [
        ("id", 0, 0, 0, True, False),
        ("name", 20, 0, 0, False, True),
        ("price", 0, 10, 2, False, True),
    ]
    assert (columns[2].data_type, columns[2].ordinal_position) == ("NUMERIC", 3)


def test_a_stream_echoes_its_configuration_and_holds_its_profiles(api, database):
    database.sql("CREATE TABLE t(id int PRIMARY KEY)")
    given = api.describe(
        database, {"include_objects": tree("public", "*")}, destination={"merge": {}}
    )
    done(api.add_stream(given, "trial", validate_only=True))
    created = done(api.add_stream(given | {"state": State.RUNNING}))
    times = {"create_time": created.create_time, "update_time": created.create_time}
    assert created == ds.Stream(given | times | {"name": created.name, "state": State.NOT_STARTED})
    assert list(api.list_streams(parent=api.parent, filter="state = NOT_STARTED")) == [created]
    assert not api.objects(created.name)

    path = "source_config.postgresql_source_config.max_concurrent_backfill_tasks"
    change = {"source_config": {"postgresql_source_config": {"max_concurrent_backfill_tasks": 3}}}
    done(api.edit(created.name, change, path, validate_only=True))
    assert api.get_stream(name=created.name) == created
    source = done(api.edit(created.name, change, path)).source_config.postgresql_source_config
    assert (source.max_concurrent_backfill_tasks, source.publication) == (3, database.name)

    profile = created.source_config.source_connection_profile
    with pytest.raises(errors.BadRequest, match="uses"):
        api.delete_connection_profile(name=profile)
    done(api.delete_stream(name=created.name))
    done(api.delete_connection_profile(name=profile))
    with pytest.raises(errors.NotFound, match="no profile"):
        api.add_stream(given)


def test_a_stream_that_makes_no_sense_is_refused_even_by_force(api, database):
    for fields, words in [
        ({"source": {"publication": ""}}, "publication is required"),
        ({"source": {"max_concurrent_backfill_tasks": 51}}, "0 to 50"),
        ({"destination": {"single_target_dataset": {"dataset_id": "a-b"}}}, "dataset id"),
        ({"destination": {"blmt_config": {"bucket": "b"}}}, "blmtConfig"),
        ({"profile": BIGQUERY}, "postgresqlProfile"),
        ({"backfill_all": {"mysql_excluded_objects": {}}}, "postgresqlExcludedObjects"),
        ({"customer_managed_encryption_key": "k"}, "customerManagedEncryptionKey"),
        ({"rule_sets": [{}]}, "postgresqlIdentifier"),
    ]:
        with pytest.raises((errors.BadRequest, errors.MethodNotImplemented), match=words):
            api.add_stream(api.describe(database, **fields), force=True)


def test_failed_checks_name_their_fix_and_leave_a_stream_not_started(api, database):
    source = {
        "replication_slot": "absent",
        "include_objects": tree("public", "t"),
        "exclude_objects": tree("public"),
    }
    stream = api.describe(
        database, source, destination={"single_target_dataset": {"dataset_id": "none"}}
    )
    operation = api.add_stream(stream)
    with pytest.raises(errors.BadRequest, match="pg_create_logical_replication_slot"):
        done(operation)
    failed = {code for code, it in validations(operation).items() if it.state == FAILED}
    assert {"VALIDATE_OBJECTS", "BIGQUERY_VALIDATE_DESTINATION"} < failed

    name = done(api.add_stream(stream, force=True)).name
    with pytest.raises(errors.BadRequest, match="validation failed"):
        api.move(name, State.RUNNING)
    assert api.get_stream(name=name).state == State.NOT_STARTED
    with pytest.raises(errors.BadRequest, match="NOT_STARTED cannot become PAUSED"):
        api.move(name, State.PAUSED)
    done(api.run_stream(name=name, force=True))
    until(lambda: api.get_stream(name=name).errors)
    done(api.delete_stream(name=name))


def test_operations_are_listed_cancelled_and_deleted(api, database, silent_port):
    stream = api.describe(database, profile=database.profile(port=silent_port))
    name = done(api.add_stream(stream, force=True)).name
    running = api.run_stream(name=name).operation
    api.reaches(name, State.STARTING)
    assert list(api.list_operations(name=api.parent, filter="done=false").operations) == [running]
    assert len(api.list_operations(name=api.parent).operations) == 4

    api.cancel_operation(name=running.name)
    operations = operations_pb2_grpc.OperationsStub(api.server.channel)
    ended = operations.WaitOperation(operations_pb2.WaitOperationRequest(name=running.name))
    assert (ended.done, ended.error.code) == (True, 1)
    assert ds.OperationMetadata.deserialize(ended.metadata.value).requested_cancellation
    assert api.get_operation(name=running.name) == ended
    assert api.get_stream(name=name).state == State.NOT_STARTED

    api.delete_operation(name=running.name)
    with pytest.raises(errors.NotFound):
        api.get_operation(name=running.name)


def test_a_kill_keeps_request_ids_and_ends_unfinished_operations(serve, database, silent_port):
    id = str(uuid.uuid4())
    with serve() as server:
        api = Api(server, "grpc")
        first = api.add_profile("once", BIGQUERY, request_id=id)
        done(api.delete_connection_profile(name=done(first).name))
        stream = api.describe(database, profile=database.profile(port=silent_port))
        name = done(api.add_stream(stream, force=True)).name
        running = api.run_stream(name=name).operation
        api.reaches(name, State.STARTING)
    with serve() as server:
        api.connect(server)
        assert api.add_profile("once", BIGQUERY, request_id=id).operation == first.operation
        with pytest.raises(errors.NotFound):
            api.get_connection_profile(name=first.result().name)
        for other in (id, str(uuid.UUID(int=0)), "1"):
            with pytest.raises(errors.InvalidArgument, match="requestId"):
                api.add_profile("twice", BIGQUERY, request_id=other)
        assert "the server stopped" in api.get_operation(name=running.name).error.message
        assert api.get_stream(name=name).state == State.NOT_STARTED


def test_locations_are_those_in_use_and_have_no_static_addresses(api):
    done(api.add_profile("a", BIGQUERY))
    locations = api.list_locations(name=f"projects/{api.project}").locations
    assert [it.location_id for it in locations] == ["here", "local"]
    assert api.get_location(name=api.parent) == locations[0]
    assert not list(api.fetch_static_ips(name=api.parent))
