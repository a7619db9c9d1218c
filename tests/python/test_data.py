"""tabledata.list, insertAll, and changes to tables."""

import datetime as dt
from decimal import Decimal

import pytest
from google.api_core import exceptions
from google.cloud import bigquery
from google.cloud.bigquery import SchemaField

INSTANT = dt.datetime(2024, 2, 29, 12, 0, 0, 250000, dt.UTC)


@pytest.fixture
def create(rest, request):
    def table(*schema, **properties):
        rest.create_dataset("data", exists_ok=True)
        new = bigquery.Table(f"local.data.{request.node.name}", schema)
        for name, value in properties.items():
            setattr(new, name, value)
        return rest.create_table(new)

    return table


def test_every_type_comes_back_as_it_was_inserted(rest, create):
    values = {
        "BOOL": False,
        "INT64": -(2**63),
        "FLOAT64": float("-inf"),
        "NUMERIC": Decimal("12345678901234567890.123456789"),
        "BIGNUMERIC": Decimal("-1.5"),
        "STRING": 'a"\n☃',
        "BYTES": b"\xff\x00",
        "DATE": dt.date(1, 1, 1),
        "TIME": dt.time(23, 59, 58, 125000),
        "DATETIME": dt.datetime(2024, 2, 29, 23, 59, 58, 125000),
        "TIMESTAMP": INSTANT,
        "JSON": {"a": [1, None]},
        "GEOGRAPHY": "POINT(1 2)",
    }
    schema = [SchemaField(kind.lower(), kind) for kind in values]
    row = {kind.lower(): value for kind, value in values.items()}
    nested = SchemaField("r", "RECORD", "REPEATED", fields=[SchemaField("ts", "TIMESTAMP")])
    table = create(*schema, nested, SchemaField("span", "RANGE", range_element_type="TIMESTAMP"))
    row |= {"r": [{"ts": INSTANT}], "span": {"start": INSTANT, "end": None}}

    assert rest.insert_rows(table, [row, {}]) == []
    full, empty = map(dict, rest.list_rows(table))
    assert full == row
    assert empty == dict.fromkeys(row) | {"r": []}


def test_timestamp_cells_have_one_format_at_every_depth(rest, create):
    inner = SchemaField("r", "RECORD", fields=[SchemaField("ts", "TIMESTAMP")])
    table = create(SchemaField("top", "TIMESTAMP"), inner)
    assert rest.insert_rows_json(table, [{"top": 1709208000.25, "r": {"ts": str(INSTANT)}}]) == []
    for in_micros, cell in [(True, "1709208000250000"), (False, "1709208000.250000")]:
        query = {"formatOptions.useInt64Timestamp": in_micros}
        page = rest._connection.api_request("GET", f"{table.path}/data", query_params=query)
        assert page["rows"] == [{"f": [{"v": cell}, {"v": {"f": [{"v": cell}]}}]}]


def test_pages_keep_to_the_snapshot_of_the_first(rest, create):
    table = create(SchemaField("id", "INT64"), SchemaField("s", "STRING"))
    rest.insert_rows_json(table, [{"id": id} for id in range(10)])
    rows = rest.list_rows(table, selected_fields=table.schema[:1], start_index=2, page_size=3)
    seen = []
    for page in rows.pages:
        seen.append([tuple(row) for row in page])
        rest.insert_rows_json(table, [{"id": 99}])
    assert seen == [[(2,), (3,), (4,)], [(5,), (6,), (7,)], [(8,), (9,)]]
    assert rows.total_rows == 10


def test_one_bad_row_stops_all_unless_it_may_be_skipped(rest, create):
    table = create(SchemaField("id", "INT64"))
    rows = [{"id": 1}, {"id": "x"}, {"id": 3, "extra": 0}]
    errors = rest.insert_rows_json(table, rows)
    found = [(it["errors"][0]["reason"], it["errors"][0]["location"]) for it in errors]
    assert found == [("stopped", ""), ("invalid", "id"), ("invalid", "extra")]
    assert list(rest.list_rows(table)) == []

    errors = rest.insert_rows_json(table, rows, skip_invalid_rows=True, ignore_unknown_values=True)
    assert [error["index"] for error in errors] == [1]
    assert [row.id for row in rest.list_rows(table)] == [1, 3]


def test_insert_ids_hold_back_repeats_and_defaults_fill_gaps(rest, create):
    table = create(SchemaField("id", "INT64", "REQUIRED", default_value_expression="7"))
    for _ in range(2):
        assert rest.insert_rows_json(table, [{"id": 1}, {}], row_ids=["a", None]) == []
    assert [row.id for row in rest.list_rows(table)] == [1, 7, 7]


def test_a_schema_grows_under_its_etag(rest, create):
    table = stale = create(SchemaField("id", "INT64", "REQUIRED"), labels={"a": "1", "b": "2"})
    rest.insert_rows_json(table, [{"id": 1}])
    table.schema = [SchemaField("id", "INT64"), SchemaField("note", "STRING")]
    table.labels = {"a": None, "c": "3"}
    table = rest.update_table(table, ["schema", "labels"])
    assert table.labels == {"b": "2", "c": "3"}
    assert [tuple(row) for row in rest.list_rows(table)] == [(1, None)]

    with pytest.raises(exceptions.PreconditionFailed):
        rest.update_table(stale, ["schema"])
    table.schema = table.schema[:1]
    with pytest.raises(exceptions.BadRequest, match="note"):
        rest.update_table(table, ["schema"])


def test_settings_are_echoed_and_an_expired_table_is_gone(rest, create):
    by_month = bigquery.TimePartitioning("MONTH", "day")
    table = create(
        SchemaField("day", "DATE"), time_partitioning=by_month, clustering_fields=["day"]
    )
    table = rest.get_table(table)
    assert (table.time_partitioning, table.clustering_fields) == (by_month, ["day"])
    table.expires = INSTANT
    rest.update_table(table, ["expires"])
    with pytest.raises(exceptions.NotFound):
        rest.get_table(table)


def test_lists_come_in_pages_of_the_size_asked_for(rest):
    rest.create_dataset("paged")
    for name in "abc":
        rest.create_table(f"paged.{name}")
    pages = rest.list_tables("paged", page_size=2).pages
    assert [[table.table_id for table in page] for page in pages] == [["a", "b"], ["c"]]
