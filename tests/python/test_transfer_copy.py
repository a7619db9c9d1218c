"""The cross_region_copy data source."""

import json
import subprocess

import every_type
import pytest
from conftest import BINARY
from datastreams import NUMBERS, until
from google.api_core.exceptions import InvalidArgument
from google.cloud import bigquery
from transfers import Config


def load(server, table, rows, *flags):
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    command = [BINARY, "load", table, "-", "--format", "ndjson", "--to", server.url, *flags]
    data = server.process.args[server.process.args.index("--data") + 1]
    subprocess.run([*command, "--data", f"{data}-loads"], input=lines, text=True, check=True)


def new_dataset(server):
    dataset = bigquery.Dataset(f"local.original_{next(NUMBERS)}")
    dataset.location = "EU"
    return server.rest.create_dataset(dataset).dataset_id


def copy(server, dataset, transport="grpc", **params):
    params |= {"source_project_id": "local", "source_dataset_id": dataset}
    return Config(server, "cross_region_copy", params, transport)


def test_every_type_and_the_layout_reach_another_region(server, cat):
    dataset = new_dataset(server)
    table = bigquery.Table(f"local.{dataset}.t", every_type.SCHEMA)
    table.time_partitioning = bigquery.TimePartitioning("MONTH", "date")
    table.clustering_fields, table.description = ["string"], "All of them"
    server.rest.create_table(table)
    row = {
        "bool": True,
        "int64": str(-(2**63)),
        "float64": "NaN",
        "numeric": "12345678901234567890.123456789",
        "bignumeric": "-1.5",
        "string": "grüße",
        "bytes": "AP8=",
        "date": "2024-02-29",
        "time": "23:59:58.125",
        "datetime": "9999-12-31T23:59:59.999999",
        "timestamp": "0001-01-01T00:00:00Z",
        "json": {"a": [1, None]},
        "geography": "POINT(1 2)",
        "interval": "10000-0 3 87840000:0:0",
        "range": "[2024-01-01, UNBOUNDED)",
        "struct": {"x": 1},
        "array": [1, 2],
    }
    load(server, f"{dataset}.t", [row, {}])
    config = copy(server, dataset, "rest")
    config.run()
    assert len(cat(f"{dataset}.t")) == 2
    assert cat(f"{config.dataset}.t") == cat(f"{dataset}.t")
    found = config.table("t")
    assert (found.time_partitioning.field, found.clustering_fields) == ("date", ["string"])
    assert (found.location, found.description) == ("US", "All of them")


def test_only_changed_tables_are_copied_and_only_if_they_may_be_overwritten(server):
    dataset = new_dataset(server)
    for table in ("same", "grown", "altered"):
        load(server, f"{dataset}.{table}", [{"id": 1}])
    load(server, f"{dataset}.keyed", [{"id": 1, "v": "a"}], "--key", "id")
    config = copy(server, dataset)
    config.run()

    load(server, f"{dataset}.grown", [{"id": 2}])
    load(server, f"{dataset}.keyed", [{"id": 1, "v": "b"}], "--key", "id")
    server.rest.delete_table(f"{dataset}.altered")
    load(server, f"{dataset}.altered", [{"id": "x"}])
    assert config.run().count("set overwrite_destination_table") == 3
    assert config.rows("grown") == [(1,)]

    config.update({"overwrite_destination_table": "true"})
    assert config.run().count("is unchanged") == 1
    assert {table: config.rows(table) for table in config.tables()} == {
        "altered": [("x",)],
        "grown": [(1,), (2,)],
        "keyed": [(1, "b")],
        "same": [(1,)],
    }
    server.rest.delete_table(config.table("same"))
    assert config.run().count("is unchanged") == 3
    assert config.rows("same") == [(1,)]


def test_a_copy_that_is_killed_ends_after_a_restart(serve):
    with serve() as first:
        dataset = new_dataset(first)
        for table in "abc":
            load(first, f"{dataset}.{table}", [{"id": id} for id in range(5000)])
        config = copy(first, dataset)
        run = config.start()
        until(lambda: config.has_begun(run))
    with serve() as second:
        config.api.connect(second)
        config.wait(run)
        counts = {table: config.table(table).num_rows for table in config.tables()}
        assert counts == dict.fromkeys("abc", 5000)


def test_the_source_must_exist_and_be_another_dataset(server):
    assert "nowhere" in copy(server, "nowhere").fail()
    params = {"source_project_id": "local", "source_dataset_id": "own"}
    with pytest.raises(InvalidArgument, match="source_dataset_id.*another dataset"):
        Config(server, "cross_region_copy", params, destination_dataset_id="own")
