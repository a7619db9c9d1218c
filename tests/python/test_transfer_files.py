"""The sources of files, driven by Google's client, against real folders, MinIO and Azurite."""

import datetime
import gzip
import io
import os
import random
import time

import pyarrow
import pyarrow.orc
import pyarrow.parquet
import pytest
from conftest import Server, bucket_server
from datastreams import until
from google.api_core.exceptions import BadRequest
from google.cloud import bigquery
from google.cloud.bigquery import SchemaField
from object_stores import S3, Azure, CloudStorage, Folder, PublicCloudStorage
from transfers import Config

PLACES = ["local", "s3-minio", "gcs-minio", "azure-azurite"]
NOTES = [SchemaField("id", "INT64"), SchemaField("note", "STRING")]
LEAP_DAY = datetime.datetime(2024, 2, 29, 0, 10, tzinfo=datetime.UTC)
DAY = datetime.timedelta(days=1)


class Transfer(Config):
    """Its table is `t`, and its run time the leap day."""

    def __init__(self, server, place, pattern, schedule=None, schema=None, **params):
        params = {"destination_table_name_template": "t", **place.params(pattern), **params}
        params = {key: value for key, value in params.items() if value is not None}
        never = {"schedule": schedule, "schedule_options": {"start_time": LEAP_DAY + 99_999 * DAY}}
        transport = "rest" if place.source == "amazon_s3" else "grpc"
        super().__init__(server, place.source, params, transport, **(never if schedule else {}))
        if schema:
            server.rest.create_table(bigquery.Table(f"local.{self.dataset}.t", schema))

    def start(self, time=None):
        return super().start(time or LEAP_DAY)

    def records(self):
        return self.api.rows("t")

    def ids(self, table="t"):
        return [row["id"] for row in self.api.rows(table)]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("root")


@pytest.fixture(scope="module")
def transfer(root, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("data"), "--files-root", root) as server:
        yield lambda *args, **params: Transfer(server, *args, **params)


@pytest.fixture(scope="module")
def azurite():
    with bucket_server("azurite") as container:
        yield container


@pytest.fixture
def folder(root):
    return Folder(root)


@pytest.fixture(params=PLACES)
def place(request):
    if request.param == "local":
        return request.getfixturevalue("folder")
    kind, server = request.param.rsplit("-", 1)
    kinds = {"s3": S3, "gcs": CloudStorage, "gcs-public": PublicCloudStorage, "azure": Azure}
    return kinds[kind](*request.getfixturevalue(server))


def csv(*ids):
    return "id,note\n" + "".join(f"{id},n\n" for id in ids)


def test_each_file_is_appended_once_and_the_log_says_which(transfer, place):
    job = transfer(place, "in/*.csv", skip_leading_rows="1")
    assert "no file with data matches" in job.run()
    assert job.tables() == []

    place.put("in/b é+%20.csv", csv(3))
    place.put("in/a.csv", csv(1, 2))
    place.put("in/empty.csv", "")
    place.put("in/other.txt", csv(9))
    log = job.run()
    for part in ["in/a.csv: 2 rows", "in/b é+%20.csv: 1 row", "3 rows from 2 files", "id INT64"]:
        assert part in log
    assert job.records()[0] == {"id": 1, "note": "n"}
    assert "no new files" in job.run()

    place.put("in/a.csv", csv(1, 2))
    place.put("in/copy.csv", csv(3))
    assert "1 row from 1 file" in job.run()
    place.put("in/a.csv", csv(4, 5))
    assert "WARNING Changed" in job.run()
    assert job.ids() == [1, 2, 3, 3, 4, 5]


def test_wildcards_cross_folders_as_each_service_has_it(transfer, place):
    for id, name in enumerate(["x0.csv", "x1/a.csv", "x2/b/c.csv", "x0.csv.old"]):
        place.put(name, csv(id))
    lone = [0, 1, 2] if place.source in ("amazon_s3", "azure_blob_storage") else [0]
    for pattern, ids in [("x*.csv", lone), ("*/*.csv", [1]), ("x0.csv", [0])]:
        job = transfer(place, pattern, skip_leading_rows=1)
        job.run()
        assert job.ids() == ids, pattern


def test_a_mirror_replaces_the_rows_unless_nothing_matches_or_has_changed(transfer, place):
    job = transfer(place, "{run_date}/*", skip_leading_rows=1, write_disposition=place.replace)
    place.put("20240229/a.csv", csv(1))
    place.put("20240229/b.csv", csv(2))
    job.run()
    place.put("20240229/b.csv", csv(3))
    job.run()
    assert "neither the files nor the table have changed" in job.run()
    job.run(LEAP_DAY + DAY)
    assert job.ids() == [1, 3]

    job.api.server.rest.query_and_wait(f"TRUNCATE TABLE `local.{job.dataset}.t`")
    job.run()
    place.put("20240229/b.csv", csv("x"))
    job.fail("b.csv, line 2", '"x"')
    assert (job.ids(), job.tables()) == ([1, 3], ["t"])


@pytest.mark.parametrize("place", [*PLACES, "gcs-public-minio"], indirect=True)
def test_source_files_are_deleted_only_once_they_are_loaded(transfer, place):
    job = transfer(place, "*.csv", schema=NOTES, skip_leading_rows=1, delete_source_files=True)
    place.put("a.csv", csv(1))
    place.put("b.csv", csv(2, "x"))
    place.put("c.txt", csv(9))
    job.fail("b.csv, line 3", "max_bad_records")
    assert job.ids() == [] and place.has("a.csv")

    place.put("b.csv", csv(2))
    assert "Deleted 2 source files" in job.run()
    assert [place.has(name) for name in ("a.csv", "b.csv", "c.txt")] == [False, False, True]
    place.put("a.csv", csv(1))
    job.run()
    assert job.ids() == [1, 2, 1]


def test_a_file_that_azurite_will_not_delete_is_not_loaded_again(transfer, azurite):
    place = Azure(*azurite)
    place.put("a.csv", csv(1))
    token = "?" + place.token("rl")
    job = transfer(place, "*", skip_leading_rows=1, delete_source_files=True, sas_token=token)
    log = job.run()
    assert "WARNING Could not delete" in log and "sig=" not in log
    job.run()
    assert job.ids() == [1] and place.has("a.csv")


def test_a_wrong_token_for_azurite_fails_at_once_and_is_not_logged(transfer, azurite):
    job = transfer(
        Azure(*azurite), "*", sas_token="sv=2020-12-06&sr=c&sp=rl&se=2999-01-01&sig=hush"
    )
    assert "hush" not in job.fail("403")


def test_a_wrong_key_or_bucket_fails_at_once(transfer, minio):
    place = S3(*minio)
    log = transfer(place, "*", secret_access_key="hush-hush").fail("SignatureDoesNotMatch")
    assert "hush" not in log
    transfer(place, "*", data_path="s3://absent/a.csv").fail("s3://absent/a.csv", "NoSuchBucket")


def test_templates_name_files_tables_and_partitions(transfer, folder):
    folder.put("2024-02-28.csv", csv(28))
    folder.put("2024-02-29.csv", csv(29))
    path = '{run_time-1h|"%Y-%m-%d"}.csv'
    daily = transfer(
        folder, path, skip_leading_rows=1, destination_table_name_template="t_{run_date}"
    )
    daily.run()
    assert daily.ids("t_20240229") == [28]

    for disposition, ids in [("APPEND", [28, 29, 30]), ("MIRROR", [28, 30])]:
        folder.put("2024-02-29.csv", csv(29))
        params = {"destination_table_name_template": "t${run_date}", "skip_leading_rows": 1}
        job = transfer(folder, path, write_disposition=disposition, **params)
        job.run()
        job.run(LEAP_DAY + DAY)
        folder.put("2024-02-29.csv", csv(30))
        job.run(LEAP_DAY + DAY)
        assert (sorted(job.ids()), job.tables()) == (ids, ["t"])


def test_a_new_table_is_named_from_the_last_skipped_row_and_filled_anew_if_deleted(
    transfer, folder
):
    folder.put("a.csv", "Sales\nid;zip code\n1;007\n")
    job = transfer(folder, "a.csv", skip_leading_rows=2, field_delimiter=";")
    job.run()
    assert [list(row.values()) for row in job.records()] == [[1, "007"]]
    assert job.ids() == [1]
    job.api.server.rest.delete_table(f"{job.dataset}.t")
    job.run()
    assert job.ids() == [1]


def test_no_row_is_skipped_unasked(transfer, folder):
    folder.put("a.csv", csv(1))
    job = transfer(folder, "a.csv")
    assert "skip_leading_rows is 0" in job.run()
    assert len(job.records()) == 2
    transfer(folder, "a.csv", schema=NOTES).fail("a.csv, line 1")


def test_a_failed_run_leaves_no_table_that_it_made(transfer, folder):
    folder.put("a.csv", csv(1, 2, 3) + "4,n,extra\n")
    job = transfer(folder, "a.csv", skip_leading_rows=1)
    job.fail("a.csv, line 5")
    assert job.tables() == []


def test_a_line_break_inside_a_quoted_field(transfer, folder):
    folder.put("a.csv", '1,"a\nb"\n2,c\n')
    job = transfer(folder, "a.csv", schema=NOTES)
    job.run()
    assert job.records() == [{"id": 1, "note": "a\nb"}, {"id": 2, "note": "c"}]
    job = transfer(folder, "a.csv", schema=NOTES, allow_quoted_newlines=False)
    job.fail("a.csv, line 1", "allow_quoted_newlines")
    assert job.records() == []


def test_backslash_escaped_quotes(transfer, folder):
    folder.put("a.csv", '1,"say \\"hi\\""\n2,"say ""hi"""\n')
    transfer(folder, "a.csv", schema=NOTES).fail("a.csv, line 1")
    job = transfer(folder, "a.csv", schema=NOTES, max_bad_records="1")
    log = job.run()
    assert job.records() == [{"id": 2, "note": 'say "hi"'}]
    assert "WARNING Left out" in log and "a.csv, line 1" in log and "1 bad record" in log


def parquet(*ids):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"id": ids, "note": ["é"] * len(ids)}), file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "params", "note"),
    [
        ("1\té\n", {"field_delimiter": "\\t"}, "é"),
        ("1,'a,b'\n", {"quote": "'"}, "a,b"),
        ('1,"a\n', {"quote": ""}, '"a'),
        ("1,é\n".encode("latin-1"), {"encoding": "ISO_8859_1"}, "é"),
        ("1,é\n".encode("utf-16-be"), {"encoding": "UTF16BE"}, "é"),
        ("1\n", {"allow_jagged_rows": "true"}, None),
        ("1,é,more\n", {"ignore_unknown_values": True}, "é"),
        ("1,NA\n", {"null_markers": ["NA"]}, None),
        ("1,a\0\n", {"preserve_ascii_control_characters": True}, "a\0"),
        ("note,id\né,1\n", {"skip_leading_rows": 1, "source_column_match": "NAME"}, "é"),
        ("note,id\n1,é\n", {"skip_leading_rows": 1}, "é"),
        (gzip.compress("1,é\n".encode(), mtime=0), {"file_format": "CSV"}, "é"),
        ('{"note":"é","id":1}\n', {"file_format": "JSON", "skip_leading_rows": 1}, "é"),
        (parquet(1), {"file_format": "PARQUET"}, "é"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_the_options_say_how_files_are_read(transfer, folder, content, params, note):
    folder.put("a", content)
    job = transfer(folder, "a", schema=NOTES, **params)
    job.run()
    assert job.records() == [{"id": 1, "note": note}]


def test_parquet_is_known_by_its_content_and_orc_is_refused_by_name(transfer, folder):
    job = transfer(folder, "*")
    folder.put("a", parquet(1, 2))
    folder.put("b", parquet(3))
    log = job.run()
    assert "/a: 2 rows" in log and "/b: 1 row" in log
    folder.put("a", parquet(1, 2))
    folder.put("b", parquet(4))
    job.run()
    pyarrow.orc.write_table(pyarrow.table({"id": [5]}), folder.path / "c")
    job.fail("/c is an ORC file")
    assert job.ids() == [1, 2, 3, 4]


def test_a_refusal_names_the_parameter_and_the_rule(transfer, folder, minio):
    s3, gcs = S3(*minio), CloudStorage(*minio)
    for place, name, value, rule in [
        (folder, "file_format", "ORC", "ORC"),
        (folder, "max_bad_records", -1, "0"),
        (folder, "field_delimiter", "||", "one ASCII character"),
        (folder, "quote", ",", "other than the delimiter"),
        (folder, "time_zone", "Mars/Olympus", "no time zone"),
        (folder, "date_format", "YYYY-MM", "YYYY-MM"),
        (folder, "encoding", "klingon", "not a known encoding"),
        (folder, "destination_table_name_template", "t_{run_time}", "format"),
        (folder, "destination_table_name_template", "t$7", "YYYYMMDD"),
        (folder, "destination_table_name_template", "a/b", "a/b"),
        (folder, "data_path", "in/**.csv", "one * for each level"),
        (s3, "data_path", None, "required"),
        (s3, "data_path", "gs://b/a.csv", "s3://BUCKET"),
        (s3, "data_path", "s3://b*/a.csv", "no wildcard"),
        (s3, "data_path", "s3://b{run_date}/a.csv", "template"),
        (s3, "write_disposition", "MIRROR", "WRITE_TRUNCATE"),
        (s3, "endpoint_url", "127.0.0.1:1", "http://"),
        (gcs, "data_path_template", "gs://b", "names no file"),
        (gcs, "secret_access_key", None, "access_key_id"),
    ]:
        with pytest.raises(BadRequest) as refusal:
            transfer(place, "*", **{name: value})
        assert name in refusal.value.message and rule in refusal.value.message

    transfer(gcs, "*", schedule="every 15 minutes")
    transfer(folder, "*", schedule="every 1 minutes")
    for place, schedule, rule in [
        (gcs, "every 14 minutes", "minimum_schedule_interval"),
        (s3, "every 59 minutes", "minimum_schedule_interval"),
        (s3, "every day 24:00", "24:00"),
    ]:
        with pytest.raises(BadRequest, match=rule):
            transfer(place, "*", schedule=schedule)


def test_local_files_stay_under_the_root(transfer, folder, root, tmp_path, server):
    (tmp_path / "secret.csv").write_text(csv(9))
    folder.put("a.csv", csv(1))
    folder.put(".partial.csv", csv(8))
    (folder.path / "out").symlink_to(tmp_path)
    for path in [
        f"{tmp_path}/*.csv",
        f"{root}-sibling/a.csv",
        f"{os.path.relpath(tmp_path, root)}/secret.csv",
        f"{folder.prefix}/out/*.csv",
        f"{folder.prefix}/*/../../../secret.csv",
    ]:
        with pytest.raises(BadRequest, match="data_path.*outside the files root"):
            transfer(folder, "", data_path=path)
    with pytest.raises(BadRequest, match="--files-root"):
        Transfer(server, folder, "*.csv")

    job = transfer(folder, "", data_path=f"{folder.path}/*.csv", skip_leading_rows=1)
    later = transfer(folder, "later/*.csv", delete_source_files=True)
    job.run()
    (folder.path / "b.csv").symlink_to(tmp_path / "secret.csv")
    (folder.path / "later").symlink_to(tmp_path)
    job.fail("b.csv", "outside the files root")
    later.fail("outside the files root")
    assert job.ids() == [1] and (tmp_path / "secret.csv").exists()


@pytest.mark.parametrize("disposition", ["APPEND", "MIRROR"])
def test_a_run_cut_by_sigkill_finishes_with_no_row_lost_or_doubled(
    serve, root, folder, disposition
):
    rng, files, rows = random.Random(disposition), 8, 500
    for file in range(files):
        ids = range(file * rows, (file + 1) * rows)
        folder.put(f"{file}.csv", "id,note\n" + "".join(f"{id},{'x' * 1000}\n" for id in ids))
    params = {"write_disposition": disposition, "delete_source_files": True}
    with serve("--files-root", root) as server:
        job = Transfer(server, folder, "*.csv", skip_leading_rows=1, **params)
        run = job.start()
    # Each server is killed a little behind one more step of the run.
    for has_stepped in [job.tables, lambda: not folder.has("0.csv")]:
        with serve("--files-root", root) as server:
            job.api.connect(server)
            until(has_stepped)
            time.sleep(rng.random() * 0.002)
    with serve("--files-root", root) as server:
        job.api.connect(server)
        assert f"{files * rows:,} rows from {files} files" in job.wait(run)
        job.run()
        assert job.ids() == list(range(files * rows))
        assert (job.tables(), os.listdir(folder.path)) == (["t"], [])
