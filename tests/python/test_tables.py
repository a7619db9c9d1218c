import pytest
from google.api_core import exceptions
from google.cloud import bigquery
from google.cloud.bigquery import SchemaField


def test_a_table_comes_back_as_it_was_created(rest):
    schema = [
        SchemaField("id", "INTEGER", "REQUIRED", description="the key"),
        SchemaField("price", "NUMERIC", precision=10, scale=2),
        SchemaField("items", "RECORD", "REPEATED", fields=[SchemaField("sku", "STRING")]),
    ]
    rest.create_dataset("shop")
    rest.create_table(bigquery.Table("local.shop.orders", schema))

    table = rest.get_table("shop.orders")
    assert (table.schema, table.num_rows) == (schema, 0)
    assert rest.get_dataset("shop").location == "US"
    assert [entry.table_id for entry in rest.list_tables("shop")] == ["orders"]
    assert "shop" in [entry.dataset_id for entry in rest.list_datasets()]


def test_failures_are_googles_exceptions(rest):
    rest.create_dataset("twice")
    with pytest.raises(exceptions.Conflict):
        rest.create_dataset("twice")
    with pytest.raises(exceptions.NotFound):
        rest.get_table("twice.missing")
    with pytest.raises(exceptions.BadRequest, match="WORD"):
        rest.create_table(bigquery.Table("local.twice.t", [SchemaField("a", "WORD")]))


def test_a_dataset_with_tables_is_deleted_only_on_request(rest):
    rest.create_dataset("full")
    rest.create_table("full.t")
    with pytest.raises(exceptions.BadRequest):
        rest.delete_dataset("full")
    rest.delete_dataset("full", delete_contents=True)
    with pytest.raises(exceptions.NotFound):
        rest.get_table("full.t")
