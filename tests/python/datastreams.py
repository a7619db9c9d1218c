"""What the tests of Datastream share: the official client, and a database to replicate."""

import itertools
import time

import psycopg
from google.auth.credentials import AnonymousCredentials
from google.cloud import datastream_v1 as ds

State, JobState = ds.Stream.State, ds.BackfillJob.State
NUMBERS = itertools.count()


def until(condition):
    """Waits for a true value, and returns it."""
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


def done(operation):
    """The client's own polling would pause for seconds."""
    until(operation.done)
    return operation.result()


def validations(operation):
    return {it.code: it for it in operation.metadata.validation_result.validations}


def tree(schema, *tables):
    """A table is a name, or a name followed by its columns."""
    tables = [table.split() for table in tables]
    tables = [
        {"table": table, "postgresql_columns": [{"column": it} for it in columns]}
        for table, *columns in tables
    ]
    return {"postgresql_schemas": [{"schema": schema, "postgresql_tables": tables}]}


class Database:
    """A new database with a slot and a publication, both of its own name."""

    def __init__(self, login):
        self.name, self.login = f"shop_{next(NUMBERS)}", login
        self.admin = psycopg.connect(**login, dbname="postgres", autocommit=True)
        self.admin.execute(f"CREATE DATABASE {self.name}")
        self.sql(f"CREATE PUBLICATION {self.name} FOR ALL TABLES")
        self.create_slot(self.name)

    def connect(self):
        return psycopg.connect(**self.login, dbname=self.name)

    def sql(self, statements):
        with self.connect() as connection:
            connection.execute(statements)

    def create_slot(self, name):
        self.sql(f"SELECT pg_create_logical_replication_slot('{name}', 'pgoutput')")

    def is_followed(self):
        query = "SELECT 1 FROM pg_replication_slots WHERE database = %s AND active"
        return bool(self.admin.execute(query, [self.name]).fetchall())

    def shut(self):
        self.admin.execute(f"ALTER DATABASE {self.name} ALLOW_CONNECTIONS false")
        query = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
        self.admin.execute(query, [self.name])

    def reopen(self):
        self.admin.execute(f"ALTER DATABASE {self.name} ALLOW_CONNECTIONS true")

    def drop(self):
        self.shut()
        until(lambda: not self.is_followed())
        self.admin.execute(f"DROP DATABASE {self.name} WITH (FORCE)")
        self.admin.close()

    def profile(self, **changes):
        fields = {
            "hostname": self.login["host"],
            "port": int(self.login["port"]),
            "username": self.login["user"],
            "password": self.login["password"],
            "database": self.name,
        }
        return {"display_name": "Shop", "postgresql_profile": fields | changes}


class Api:
    """The official client in a project of its own, with short forms of common calls."""

    def __init__(self, server, transport):
        self.project, self.kind = f"project-{next(NUMBERS)}", transport
        self.parent = f"projects/{self.project}/locations/here"
        self.connect(server)

    def connect(self, server):
        self.server = server
        if self.kind == "grpc":
            self.client = server.client(ds.DatastreamClient)
        else:
            transport = ds.DatastreamClient.get_transport_class("rest")
            transport = transport(host=server.url, credentials=AnonymousCredentials())
            self.client = ds.DatastreamClient(transport=transport)

    def __getattr__(self, method):
        """Takes the request's fields as keywords."""
        return lambda **request: getattr(self.client, method)(request=request)

    def add_profile(self, id, profile, **options):
        return self.create_connection_profile(
            parent=self.parent, connection_profile_id=id, connection_profile=profile, **options
        )

    def edit_profile(self, name, profile, *paths, **options):
        return self.update_connection_profile(
            connection_profile={"name": name, **profile}, update_mask={"paths": paths}, **options
        )

    def describe(self, database, source=None, profile=None, **fields):
        source = {"replication_slot": database.name, "publication": database.name} | (source or {})
        source = {"postgresql_source_config": source}
        return self.describe_source(profile or database.profile(), source, **fields)

    def describe_source(self, profile, source, destination=None, **fields):
        """Makes the profiles and the dataset, and returns a stream that uses them."""
        number = next(NUMBERS)
        profiles = {
            f"from-{number}": profile,
            f"to-{number}": {"display_name": "Tables", "bigquery_profile": {}},
        }
        names = [done(self.add_profile(*it, force=True)).name for it in profiles.items()]
        self.server.rest.create_dataset(f"{self.project}.shop", exists_ok=True)
        if "source_hierarchy_datasets" not in (destination := destination or {}):
            destination = {"single_target_dataset": {"dataset_id": f"{self.project}:shop"}} | (
                destination
            )
        return {
            "display_name": "Orders",
            "source_config": {
                "source_connection_profile": names[0],
                **source,
            },
            "destination_config": {
                "destination_connection_profile": names[1],
                "bigquery_destination_config": destination,
            },
            **({} if "backfill_none" in fields else {"backfill_all": {}}),
            **fields,
        }

    def add_stream(self, stream, id="orders", **options):
        return self.create_stream(parent=self.parent, stream_id=id, stream=stream, **options)

    def edit(self, name, stream, *paths, **options):
        return self.update_stream(
            stream={"name": name, **stream}, update_mask={"paths": paths}, **options
        )

    def move(self, name, state, **options):
        return done(self.edit(name, {"state": state}, "state", **options))

    def start(self, database, **fields):
        """Rows that are there already can then come only by a backfill."""
        database.sql(f"SELECT pg_drop_replication_slot('{database.name}')")
        database.create_slot(database.name)
        name = done(self.add_stream(self.describe(database, **fields))).name
        assert self.move(name, State.RUNNING).state == State.RUNNING
        return name

    def reaches(self, name, state):
        return until(lambda: (it := self.get_stream(name=name)).state == state and it)

    def objects(self, name):
        return {it.display_name: it for it in self.list_stream_objects(parent=name)}

    def job_reaches(self, stream, table, state):
        def find():
            found = self.objects(stream).get(table)
            return found and found.backfill_job.state == state and found

        return until(find)

    def table(self, name, dataset="shop"):
        return self.server.rest.get_table(f"{self.project}.{dataset}.{name}")

    def rows(self, name, dataset="shop"):
        """Without Datastream's own column."""
        rows = self.server.rest.list_rows(self.table(name, dataset))
        return sorted(
            tuple(value for key, value in row.items() if key != "datastream_metadata")
            for row in rows
        )
