"""Data Transfer's API, with the official client over gRPC and REST."""

import datetime
import http.server
import json
import queue
import subprocess
import threading

import pytest
import requests
from conftest import BINARY, Server
from datastreams import until
from google.api_core import exceptions
from transfers import Severity, State, Transfers, dts, now

# REST has one status for INVALID_ARGUMENT and FAILED_PRECONDITION.
Refused = exceptions.BadRequest
DAY, HOUR, MINUTE = (datetime.timedelta(minutes=it) for it in (1440, 60, 1))
GCS = {"data_path_template": "gs://bucket/*.csv", "destination_table_name_template": "t"}
S3 = {
    "data_path": "s3://bucket/*.csv",
    "destination_table_name_template": "t",
    "access_key_id": "id",
    "secret_access_key": "open sesame",
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("files")
    (root / "good.csv").write_text("id,note\n1,a\n2,b\n")
    (root / "bad.csv").write_text("id,note\n3,c\n4,d,e\n")
    return root


@pytest.fixture(scope="module")
def with_files(root, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("data"), "--files-root", root) as server:
        yield server


@pytest.fixture(params=["grpc", "rest"])
def api(request, with_files):
    return Transfers(with_files, request.param)


def local(path="good.csv", **more):
    params = {"data_path": path, "destination_table_name_template": "t", "skip_leading_rows": 1}
    return "local_files", params | more


def later(schedule):
    """A schedule that does not fire during the test, so no bucket is ever asked."""
    return {"schedule": schedule, "schedule_options": {"start_time": now() + DAY}}


def test_data_sources_are_listed_described_and_enrolled(api):
    def ids(parent):
        sources = api.list_data_sources(request={"parent": parent, "page_size": 3})
        return [source.data_source_id for source in sources]

    everything = ids(api.parent)
    assert {"amazon_s3", "google_cloud_storage", "local_files", "postgresql"} < set(everything)
    assert "scheduled_query" not in everything

    name = f"projects/{api.project}/dataSources/amazon_s3"
    source = api.get_data_source(name=name)
    assert (source.name, source.minimum_schedule_interval) == (name, HOUR)
    [path] = (it for it in source.parameters if it.param_id == "data_path")
    assert path.required and path.immutable
    assert api.check_valid_creds(name=name).has_valid_creds

    api.unenroll_data_sources({"name": api.parent, "data_source_ids": ["amazon_s3"]})
    assert ids(f"projects/{api.project}") == [it for it in everything if it != "amazon_s3"]
    with pytest.raises(exceptions.NotFound, match="unenrolled"):
        api.get_data_source(name=name)
    api.enroll_data_sources({"name": f"projects/{api.project}", "data_source_ids": ["amazon_s3"]})
    assert ids(api.parent) == everything


def test_a_config_is_created_listed_updated_and_deleted(api, with_files):
    project = f"projects/{api.project}"
    params = S3 | {"skip_leading_rows": "1", "max_bad_records": 2, "allow_jagged_rows": True}
    config = api.create("amazon_s3", params, parent=f"{project}/locations/eu", display_name="a")
    assert (config.dataset_region, config.next_run_time) == ("eu", None)
    assert dict(config.params) == {k: v for k, v in params.items() if k != "secret_access_key"}
    assert with_files.rest.get_dataset(f"{api.project}.shop").location == "EU"
    assert "eu" in [it.location_id for it in api.list_locations({"name": project}).locations]
    assert api.get_transfer_config(name=config.name.replace("/locations/eu", "")) == config

    other = api.create(*local(), parent=project, request={"version_info": "7"})
    listed = api.list_transfer_configs({"parent": project, "page_size": 1})
    assert {it.name for it in listed} == {config.name, other.name}
    only = api.list_transfer_configs({"parent": project, "data_source_ids": ["local_files", "x"]})
    assert list(only) == [other]

    start = now().replace(microsecond=0) + DAY
    timed = {"time_based_schedule": {"schedule": "every 2 hours", "start_time": start}}
    updated = api.update(config, "schedule_options_v2", schedule_options_v2=timed, display_name="b")
    assert (updated.display_name, updated.next_run_time) == ("a", start)
    assert not api.update(config, disabled=True).next_run_time
    with pytest.raises(Refused, match=r"params\.data_path is immutable"):
        api.update(config, params=S3 | {"data_path": "s3://bucket/other"})
    with pytest.raises(Refused, match="update_mask"):
        api.update_transfer_config({"transfer_config": config})

    api.delete_transfer_config(name=config.name)
    with pytest.raises(exceptions.NotFound):
        api.get_transfer_config(name=config.name)


def test_runs_and_their_logs(api):
    config = api.create(*local())
    good = api.run(config, now() - DAY)
    assert (good.state, good.error_status.code) == (State.SUCCEEDED, 0)
    assert good.schedule_time <= good.start_time <= good.end_time == good.update_time
    assert any("good.csv: 2 rows" in line for line in api.logs(good, Severity.INFO))

    api.update(config, params=local("bad.csv")[1])
    first, second = (api.run(config, good.run_time + DAY) for _ in range(2))
    assert second.state == api.get_transfer_config(name=config.name).state == State.FAILED
    assert second.error_status.message in api.logs(second, Severity.ERROR, Severity.WARNING)
    assert [row["id"] for row in api.rows("t")] == [1, 2]

    assert api.runs(config, page_size=2) == [second, first, good]
    assert api.runs(config, states=[State.PENDING, State.SUCCEEDED]) == [good]
    assert api.runs(config, run_attempt="LATEST") == [second, good]
    api.delete_transfer_run(name=second.name)
    assert api.runs(config, run_attempt="LATEST") == [first, good]


def test_a_schedule_fires_by_itself(api):
    config = api.create(*local(), schedule="every 1 minutes")
    run = api.wait(until(lambda: api.runs(config))[-1])
    assert (run.run_time, run.schedule) == (config.next_run_time, "every 1 minutes")
    assert len(api.rows("t")) == 2
    api.delete_transfer_config(name=config.name)


@pytest.mark.filterwarnings("ignore:.*schedule_transfer_runs is deprecated")
def test_backfills_and_cancelling(api, with_files):
    config = api.create(*local(), **later("every day 06:00"))
    end = now().replace(hour=0, minute=0, second=0, microsecond=0)
    days = {"start_time": end - 60 * DAY, "end_time": end}
    runs = api.start_manual_transfer_runs(
        {"parent": config.name, "requested_time_range": days}
    ).runs
    assert [run.run_time for run in runs] == [end - it * DAY + 6 * HOUR for it in range(60, 0, -1)]
    with pytest.raises(Refused, match="one backfill at a time"):
        api.schedule_transfer_runs(parent=config.name, **days)

    cancelled = requests.post(f"{with_files.url}/v1/{runs[-1].name}:cancel").json()
    assert cancelled["state"] == "CANCELLED"
    other = api.create(*local())
    assert len(api.schedule_transfer_runs(parent=other.name, **days).runs) == 61
    for it in (config, other):
        api.delete_transfer_config(name=it.name)


def test_a_future_manual_run_is_refused(api):
    config, began = api.create(*local()), now()
    with pytest.raises(Refused, match="requested_run_time"):
        api.start(config, began + 3 * MINUTE)
    assert not api.runs(config)
    run = api.start(config, began - HOUR)
    assert (run.run_time, run.schedule) == (began - HOUR, "")
    assert began <= run.schedule_time <= now()


def test_the_minimum_interval_is_the_sources_own(api):
    api.delete_transfer_config(
        name=api.create("google_cloud_storage", GCS, **later("every 15 minutes")).name
    )
    with pytest.raises(Refused, match=r"minimum_schedule_interval .* is 15 minutes"):
        api.create("google_cloud_storage", GCS, **later("every 14 minutes"))


def test_a_refusal_names_its_field(api):
    without_path = {key: value for key, value in S3.items() if key != "data_path"}
    for params, fields, refusal in [
        (without_path, {}, r"params\.data_path is required"),
        (S3, later("every day 24:00"), r"schedule: .*24:00"),
        (S3 | {"file_format": "ORC"}, {}, r"file_format.*ORC"),
        (S3, {"notification_pubsub_topic": "projects/p/topics/t"}, "notification_pubsub_topic"),
        (S3, {"email_preferences": {"enable_failure_email": True}}, "email_preferences"),
        (S3, {"request": {"service_account_name": "a@example.com"}}, "service_account_name"),
        (S3, {"authorization_code": "4/x"}, "authorization_code"),
    ]:
        with pytest.raises(Refused, match=refusal):
            api.create("amazon_s3", params, **fields)
    assert not list(api.list_transfer_configs(parent=api.parent))


def test_the_requests_of_bq(with_files):
    url = f"{with_files.url}/v1"
    body = {"dataSourceId": "local_files", "destinationDatasetId": "d", "params": local()[1]}
    body["scheduleOptionsV2"] = {"manualSchedule": {}}
    name = requests.post(f"{url}/projects/bq/locations/-/transferConfigs", json=body).json()["name"]
    mask = {"updateMask": "transfer_config.display_name,serviceAccountName", "alt": "json"}
    updated = requests.patch(f"{url}/{name}", params=mask, json={"displayName": "a"}).json()
    assert (updated["displayName"], updated["params"]) == ("a", body["params"])


@pytest.fixture
def webhook():
    """Refuses the first post, and queues them all."""
    posts, answers = queue.Queue(), [503]

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(answers.pop() if answers else 204)
            self.end_headers()
            posts.put((self.headers["X-Event-Type"], dts.TransferRun.from_json(body), body))

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}/ended", lambda: posts.get(timeout=60)
        server.shutdown()


def test_the_webhook_gets_each_ended_run_until_it_takes_it(serve, root, webhook, tmp_path):
    url, next_post = webhook
    with serve("--files-root", root, "--transfer-webhook", url) as server:
        api = Transfers(server, "grpc")
        good = api.run(api.create(*local()))
        assert next_post()[:2] == next_post()[:2] == ("TRANSFER_RUN_FINISHED", good)

        bad = api.run(api.create(*local("bad.csv")))
        assert json.loads(next_post()[2])["errorStatus"]["message"] == bad.error_status.message

        config = api.create(*local())
        command = [BINARY, "transfer", "run", config.name, "--wait", "--data", tmp_path / "data"]
        subprocess.run(command, check=True)
        assert [next_post()[1]] == api.runs(config)
