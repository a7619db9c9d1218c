"""Query, load and copy jobs."""

import datetime as dt
import io
from decimal import Decimal

import pytest
from google.api_core import exceptions
from google.cloud import bigquery
from google.cloud.bigquery import (
    ArrayQueryParameter,
    LoadJobConfig,
    QueryJobConfig,
    ScalarQueryParameter,
    SchemaField,
)

SCHEMA = [SchemaField("id", "INTEGER"), SchemaField("name", "STRING"), SchemaField("day", "DATE")]
CSV = b"id,name,day\n1,ann,2024-01-01\n2,o'hara,2024-01-02\n3,,2024-01-02\n"


@pytest.fixture
def new(rest, request):
    """The name of a table that does not exist yet."""
    rest.create_dataset("jobs", exists_ok=True)
    return f"local.jobs.{request.node.originalname}_new"


@pytest.fixture(scope="module")
def people(rest):
    rest.create_dataset("jobs", exists_ok=True)
    load(rest, CSV, "local.jobs.people", schema=SCHEMA, skip_leading_rows=1)
    return "local.jobs.people"


def load(rest, data, table, size=None, **config):
    file, config = io.BytesIO(data), LoadJobConfig(**config)
    return rest.load_table_from_file(file, table, size=size, job_config=config).result()


def query(rest, sql, *parameters, **config):
    job = rest.query(sql, QueryJobConfig(query_parameters=parameters, **config))
    return [tuple(row) for row in job.result()]


def ids(rest, table):
    return [row.id for row in rest.list_rows(table)]


@pytest.mark.parametrize(
    "sql, expected",
    [
        ("SELECT * FROM `{}` WHERE id = 1", [(1, "ann", dt.date(2024, 1, 1))]),
        ("select count(*) from {} where name is not null;", [(2,)]),
        ("SELECT id FROM {} WHERE 2 < id OR 'ann' LIKE name AND 1 = 1", [(1,), (3,)]),
        ("SELECT COUNT(*) AS n FROM {} LIMIT 0", []),
        ("SELECT id FROM {} ORDER BY day DESC, name", [(3,), (2,), (1,)]),
        ("SELECT id FROM {} ORDER BY name NULLS LAST", [(1,), (2,), (3,)]),
        ("SELECT id AS name FROM {} ORDER BY name DESC LIMIT 1 OFFSET 1", [(2,)]),
        ("SELECT name, id, FROM {} ORDER BY 2 DESC LIMIT 1 -- last", [(None, 3)]),
    ],
)
def test_the_scan(rest, people, sql, expected):
    assert query(rest, sql.format(people)) == expected


def test_parameters_are_values_and_never_sql(rest, people):
    named = f"SELECT id FROM {people} WHERE name = @name AND day >= @day AND id<@n LIMIT @most"
    others = [
        ScalarQueryParameter("day", "DATE", dt.date(2024, 1, 2)),
        ScalarQueryParameter("n", "NUMERIC", Decimal("2.5")),
        ScalarQueryParameter("most", "INT64", 5),
    ]
    for name, expected in [("o'hara", [(2,)]), ("x' OR '1'='1", []), ("\\", []), (None, [])]:
        assert query(rest, named, ScalarQueryParameter("name", "STRING", name), *others) == expected

    in_list = ArrayQueryParameter(None, "INT64", [-1, 1, 3])
    positional = f"SELECT id FROM {people} WHERE id IN UNNEST(?) AND id > ?"
    assert query(rest, positional, in_list, ScalarQueryParameter(None, "FLOAT64", 1.5)) == [(3,)]


def test_query_and_wait_pages_and_a_dry_run_only_checks(rest, people):
    sql = "SELECT id FROM people ORDER BY id"
    config = QueryJobConfig(default_dataset="local.jobs")
    for page_size in [None, 2]:
        rows = rest.query_and_wait(sql, job_config=config, page_size=page_size)
        assert [row.id for row in rows] == [1, 2, 3]
    dry = rest.query(f"SELECT day FROM {people}", QueryJobConfig(dry_run=True))
    assert [field.name for field in dry.schema] == ["day"]
    assert "_jobs" not in [dataset.dataset_id for dataset in rest.list_datasets()]


@pytest.mark.parametrize(
    "sql, name",
    [
        ("SELECT SUM(id) FROM {}", "SUM"),
        ("SELECT DISTINCT id FROM {}", "DISTINCT"),
        ("SELECT id FROM {} GROUP BY id", "GROUP BY"),
        ("SELECT id FROM {0} JOIN {0} USING (id)", "JOIN"),
        ("SELECT id + 1 FROM {}", r"id \+ 1"),
        ("SELECT * EXCEPT (id) FROM {}", "EXCEPT"),
        ("SELECT * FROM (SELECT * FROM {})", "subquery"),
        ("SELECT * FROM {0}; TRUNCATE TABLE {0}", "TRUNCATE TABLE"),
        ("DELETE FROM {} WHERE TRUE", "DELETE"),
    ],
)
def test_other_sql_is_refused_by_name(rest, people, sql, name):
    with pytest.raises(exceptions.BadRequest, match=f"does not run .*{name}.*DuckDB"):
        query(rest, sql.format(people))
    assert ids(rest, people) == [1, 2, 3]


def test_a_destination_follows_its_disposition(rest, people, new):
    def write(condition, disposition, columns="*"):
        sql = f"SELECT {columns} FROM {people} WHERE {condition}"
        query(rest, sql, destination=new, write_disposition=disposition)
        return ids(rest, new)

    assert write("id = 1", "WRITE_EMPTY") == [1]
    with pytest.raises(exceptions.Conflict):
        write("id = 2", "WRITE_EMPTY")
    assert write("id = 2", "WRITE_APPEND", "id") == [1, 2]
    with pytest.raises(exceptions.BadRequest, match="type INT64"):
        write("TRUE", "WRITE_APPEND", "name AS id")
    assert write("id = 3", "WRITE_TRUNCATE_DATA", "id") == [3]
    assert len(rest.get_table(new).schema) == 3
    assert write("id = 1", "WRITE_TRUNCATE", "id") == [1]
    assert len(rest.get_table(new).schema) == 1
    assert rest.query(f"TRUNCATE TABLE {new}").result().num_dml_affected_rows == 1
    assert ids(rest, new) == []


def test_a_job_id_takes_effect_once(rest, people, new):
    config = QueryJobConfig(destination=new, write_disposition="WRITE_APPEND")
    rest.query(f"SELECT * FROM {people}", config, job_id="only-once", job_retry=None).result()
    with pytest.raises(exceptions.Conflict):
        rest.query(f"SELECT * FROM {people}", config, job_id="only-once", job_retry=None)
    assert rest.get_job("only-once").state == "DONE"
    assert "only-once" in [job.job_id for job in rest.list_jobs()]
    assert ids(rest, new) == [1, 2, 3]


def test_one_partition_is_replaced_and_the_others_stay(rest, people, new):
    by_day = bigquery.TimePartitioning(field="day")
    load(rest, CSV, new, schema=SCHEMA, skip_leading_rows=1, time_partitioning=by_day)
    load(rest, b"7,eve,2024-01-02\n", f"{new}$20240102", write_disposition="WRITE_TRUNCATE")
    assert ids(rest, new) == [1, 7]

    partition = {"destination": f"{new}$20240101", "write_disposition": "WRITE_TRUNCATE"}
    with pytest.raises(exceptions.BadRequest, match="different partitions"):
        query(rest, f"SELECT * FROM {people}", **partition)
    assert ids(rest, new) == [1, 7]
    query(rest, f"SELECT * FROM {people} WHERE FALSE", **partition)
    assert ids(rest, new) == [7]

    first_day = f"SELECT * FROM {people} WHERE id = 1"
    query(rest, first_day, destination=f"{new}$20240101")
    with pytest.raises(exceptions.Conflict):
        query(rest, first_day, destination=f"{new}$20240101")
    assert rest.copy_table(new, f"{new}_copy").result().state == "DONE"
    assert rest.get_table(f"{new}_copy").time_partitioning == by_day

    growing = {"schema_update_options": ["ALLOW_FIELD_ADDITION"]}
    with pytest.raises(exceptions.BadRequest, match="different partitions"):
        wider = [*SCHEMA, SchemaField("extra", "BOOL")]
        load(rest, b"8,,2024-03-03,true\n", f"{new}$20240101", schema=wider, **growing)
    assert rest.get_table(new).schema == SCHEMA


def test_files_load_by_multipart_and_in_resumable_chunks(rest, new, monkeypatch):
    job = load(rest, CSV, new, size=len(CSV), autodetect=True)
    assert (job.output_rows, rest.get_table(new).schema) == (3, SCHEMA)

    monkeypatch.setattr(bigquery.client, "_DEFAULT_CHUNKSIZE", 256 << 10)
    lines = b"".join(b'{"id": %d, "name": "%s"}\n' % (id, b"x" * 100) for id in range(4, 6000))
    load(rest, lines, new, source_format="NEWLINE_DELIMITED_JSON")
    assert ids(rest, new) == list(range(1, 6000))


def test_a_bad_file_fails_its_job_and_changes_nothing(rest, new):
    with pytest.raises(exceptions.BadRequest, match="uploaded file, line 1.*INT64"):
        load(rest, CSV, new, schema=SCHEMA)
    with pytest.raises(exceptions.BadRequest, match="not in the format"):
        load(rest, CSV, new, source_format="PARQUET")
    with pytest.raises(exceptions.BadRequest, match="ORC"):
        load(rest, CSV, new, source_format="ORC")
    with pytest.raises(exceptions.NotFound):
        rest.get_table(new)
    assert load(rest, CSV, new, schema=SCHEMA, max_bad_records=1).output_rows == 3


def test_columns_are_added_only_where_the_job_allows_it(rest, people, new):
    rest.copy_table(people, new).result()
    config = LoadJobConfig(schema=[*SCHEMA, SchemaField("extra", "BOOL")])
    with pytest.raises(exceptions.BadRequest, match="ALLOW_FIELD_ADDITION"):
        rest.load_table_from_json([{"id": 4, "extra": True}], new, job_config=config).result()
    config.schema_update_options = ["ALLOW_FIELD_ADDITION"]
    rest.load_table_from_json([{"id": 4, "extra": True}], new, job_config=config).result()
    assert [row.extra for row in rest.list_rows(new)] == [None, None, None, True]


def test_rows_are_checked_against_the_limits_of_their_destination(rest, people, new):
    rest.create_table(bigquery.Table(new, [SchemaField("name", "STRING", max_length=3)]))
    append = {"destination": new, "write_disposition": "WRITE_APPEND"}
    with pytest.raises(exceptions.BadRequest, match="row 2.*at most 3"):
        query(rest, f"SELECT name FROM {people}", **append)
    assert query(rest, f"SELECT name FROM {people} WHERE id = 1", **append) == [("ann",)]


def test_an_array_inside_a_null_struct_is_empty(rest, new):
    inner = [SchemaField("tags", "STRING", "REPEATED")]
    rest.create_table(bigquery.Table(new, [SchemaField("r", "RECORD", fields=inner)]))
    rest.insert_rows_json(new, [{}, {"r": {"tags": ["a"]}}])
    assert query(rest, f"SELECT r.tags FROM {new}") == [([],), (["a"],)]
