"""Storage Read, in Arrow and in Avro."""

from datetime import UTC, datetime, timedelta

import every_type
import pandas as pd
import pyarrow as pa
import pytest
from appends import Stream, append, arrow_request, create, default, ids, store, table_id
from google.api_core import exceptions
from google.cloud import bigquery_storage_v1beta2

both_formats = pytest.mark.parametrize("form", ["ARROW", "AVRO"])


def open_session(read, table, form, streams=1, **settings):
    session = {"table": table, "data_format": form, **settings}
    return read.create_read_session(
        parent="projects/local", read_session=session, max_stream_count=streams
    )


def rows_of(read, stream, offset=0):
    def plain(value):
        return value.as_py() if isinstance(value, pa.Scalar) else value

    rows = read.read_rows(stream.name, offset).rows()
    return [{name: plain(value) for name, value in row.items()} for row in rows]


def all_rows(read, session):
    return [row for stream in session.streams for row in rows_of(read, stream)]


def ids_at(read, table, form, time):
    session = open_session(read, table, form, table_modifiers={"snapshot_time": time})
    return ids(all_rows(read, session))


@pytest.fixture
def typed(write, make_table):
    table = make_table(*every_type.SCHEMA)
    store(write, arrow_request(default(table), every_type.BATCH))
    return table


@pytest.fixture
def numbers(write, table):
    """The ids up to 3,000, in three appends."""
    for start in (0, 1000, 2000):
        column = range(start, start + 1000)
        batch = pa.record_batch({"id": column, "s": [f"n{id}" for id in column]})
        store(write, arrow_request(default(table), batch))
    return table


def test_to_arrow_returns_every_type_as_it_was_appended(rest, read, typed):
    arrow = rest.list_rows(table_id(typed)).to_arrow(bqstorage_client=read)
    assert arrow.to_pylist() == [every_type.FULL, every_type.EMPTY]
    assert arrow.schema.types[:-1] == every_type.ARROW.types[:-1]


def test_to_dataframe_has_googles_dtypes(rest, read, typed):
    frame = rest.list_rows(table_id(typed)).to_dataframe(bqstorage_client=read)
    names = ["bool", "int64", "date", "time"]
    assert [frame[name].dtype.name for name in names] == ["boolean", "Int64", "dbdate", "dbtime"]
    for name in [*names, "numeric", "string", "timestamp", "datetime", "struct"]:
        assert frame[name][0] == every_type.FULL[name]
        assert pd.isna(frame[name][1])


def test_avro_returns_every_type(read, typed):
    as_text = {"datetime": "2024-02-29T23:59:58.125000", "interval": "1-2 3 0:0:4"}
    rows = all_rows(read, open_session(read, typed, "AVRO"))
    assert rows == [every_type.FULL | as_text, every_type.EMPTY]


def test_an_empty_table_has_its_columns(rest, read, table):
    arrow = rest.list_rows(table_id(table)).to_arrow(bqstorage_client=read)
    assert (arrow.column_names, arrow.num_rows) == (["id", "s"], 0)


@both_formats
def test_several_streams_share_the_rows(read, numbers, form):
    session = open_session(read, numbers, form, streams=3)
    frames = [read.read_rows(stream.name).to_dataframe(session) for stream in session.streams]
    assert (len(frames), session.estimated_row_count) == (3, 3000)
    assert list(pd.concat(frames)["id"]) == list(range(3000))


@both_formats
def test_a_stream_resumes_at_an_offset_of_its_snapshot(read, write, numbers, form):
    [stream] = open_session(read, numbers, form).streams
    append(write, default(numbers), (None, [-1]))
    assert ids(rows_of(read, stream, 1500)) == list(range(1500, 3000))
    with pytest.raises(exceptions.OutOfRange):
        rows_of(read, stream, 3001)


@both_formats
def test_selected_fields_keep_the_tables_order(read, typed, form):
    options = {"selected_fields": ["struct.x", "BOOL"]}
    first, _ = all_rows(read, open_session(read, typed, form, read_options=options))
    assert list(first.items()) == [("bool", True), ("struct", {"x": 1})]


@both_formats
def test_a_restriction_may_use_a_column_that_is_not_selected(read, numbers, form):
    options = {"selected_fields": ["s"], "row_restriction": "id IN (7, 2999) OR `s` = 'n1000'"}
    session = open_session(read, numbers, form, streams=8, read_options=options)
    assert all_rows(read, session) == [{"s": "n7"}, {"s": "n1000"}, {"s": "n2999"}]


@pytest.mark.parametrize(
    "options",
    [{"row_restriction": "nope = 1"}, {"row_restriction": "id ="}, {"selected_fields": ["nope"]}],
)
def test_options_that_make_no_sense_are_refused(read, table, options):
    with pytest.raises(exceptions.InvalidArgument):
        open_session(read, table, "ARROW", read_options=options)


@both_formats
def test_snapshot_time_shows_the_table_as_it_was(read, write, table, form):
    times = [datetime.now(UTC)]
    for id in (1, 2):
        append(write, default(table), (None, [id]))
        times.append(datetime.now(UTC))
    assert [ids_at(read, table, form, time) for time in times] == [[], [1], [1, 2]]


def test_a_snapshot_at_a_commit_time_has_that_commit(read, write, table):
    stream = create(write, table, Stream.Type.PENDING)
    append(write, stream, (0, [1]))
    write.finalize_write_stream(name=stream)
    time = write.batch_commit_write_streams(
        {"parent": table, "write_streams": [stream]}
    ).commit_time
    assert ids_at(read, table, "ARROW", time - timedelta(microseconds=1)) == []
    assert ids_at(read, table, "ARROW", time) == [1]


def test_a_stream_is_not_split(read, numbers):
    [stream] = open_session(read, numbers, "ARROW").streams
    halves = read.split_read_stream({"name": stream.name, "fraction": 0.5})
    assert not halves.primary_stream and not halves.remainder_stream


@both_formats
def test_v1beta2_reads_the_same_rows(server, numbers, form):
    read = server.client(bigquery_storage_v1beta2.BigQueryReadClient)
    assert ids(all_rows(read, open_session(read, numbers, form, streams=2))) == list(range(3000))
