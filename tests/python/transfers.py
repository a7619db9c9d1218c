"""What the tests of Data Transfer share: the official client, and a config as its user drives it."""

import datetime
import itertools

from datastreams import until
from google.api_core.exceptions import BadRequest, InvalidArgument
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery_datatransfer_v1 as dts

State, Severity = dts.TransferState, dts.TransferMessage.MessageSeverity
NUMBERS = itertools.count()
PARENT = "projects/local/locations/us"
# Over REST, the client goes by the HTTP status alone.
INVALID = {"grpc": InvalidArgument, "rest": BadRequest}
ON_DEMAND = {"schedule_options": {"disable_auto_scheduling": True}}


def now():
    return datetime.datetime.now(datetime.UTC)


class Transfers:
    """By default in a project of its own. The client's own methods are there too."""

    def __init__(self, server, transport, project=None, dataset="shop"):
        self.transport_name, self.dataset = transport, dataset
        self.project = project or f"transfers-{next(NUMBERS)}"
        self.parent = f"projects/{self.project}/locations/us"
        self.connect(server)

    def connect(self, server):
        """Goes on with another server on the same data."""
        kind, self.server = dts.DataTransferServiceClient, server
        if self.transport_name == "grpc":
            self.client = server.client(kind)
        else:
            host = server.url.removeprefix("http://")
            transport = kind.get_transport_class("rest")
            credentials = AnonymousCredentials()
            self.client = kind(
                transport=transport(host=host, url_scheme="http", credentials=credentials)
            )

    def __getattr__(self, name):
        return getattr(self.client, name)

    def create(self, source, params, *, parent=None, request=None, **fields):
        """A config, which runs on demand unless it is given a schedule in some form."""
        request = {"authorization_code": fields.pop("authorization_code", ""), **(request or {})}
        config = {"data_source_id": source, "destination_dataset_id": self.dataset}
        if not any(field.startswith("schedule") for field in fields):
            config |= ON_DEMAND
        config = dts.TransferConfig(config | fields, params=params)
        request |= {"parent": parent or self.parent, "transfer_config": config}
        return self.create_transfer_config(request=request)

    def update(self, config, *paths, **fields):
        """The mask names the fields, unless it is given."""
        request = {"authorization_code": fields.pop("authorization_code", "")}
        request["update_mask"] = {"paths": paths or list(fields) or ["authorization_code"]}
        request["transfer_config"] = dts.TransferConfig(name=config.name, **fields)
        return self.update_transfer_config(request=request)

    def start(self, config, run_time=None):
        request = {"parent": config.name, "requested_run_time": run_time or now()}
        [run] = self.start_manual_transfer_runs(request=request).runs
        return run

    def wait(self, run):
        """The run once it has ended."""
        until(lambda: self.get_transfer_run(name=run.name).state >= State.SUCCEEDED)
        return self.get_transfer_run(name=run.name)

    def run(self, config, run_time=None):
        return self.wait(self.start(config, run_time))

    def runs(self, config, **request):
        return list(self.list_transfer_runs(request={"parent": config.name, **request}))

    def logs(self, run, *severities):
        request = {"parent": run.name, "message_types": severities}
        return [message.message_text for message in self.list_transfer_logs(request=request)]

    def table(self, name):
        return self.server.rest.get_table(f"{self.project}.{self.dataset}.{name}")

    def rows(self, table):
        return [dict(row) for row in self.server.rest.list_rows(self.table(table))]


class Config:
    """A config with a dataset of its own, whose runs must end as the test expects."""

    def __init__(self, server, source, params, transport="grpc", code="", **fields):
        self.dataset, self.params = f"transferred_{next(NUMBERS)}", params
        self.api = Transfers(server, transport, "local", self.dataset)
        self.name = self.api.create(source, params, authorization_code=code, **fields).name

    def get(self):
        return self.api.get_transfer_config(name=self.name)

    def update(self, params):
        self.api.update(self, params=self.params | params)
        self.params |= params

    def start(self, time=None):
        return self.api.start(self, time)

    def wait(self, run, state=State.SUCCEEDED):
        """Returns the run's log."""
        found, log = self.api.wait(run).state, self.log(run)
        assert found == state, log
        return log

    def has_begun(self, run):
        """Whether the run has made a table, or has even ended."""
        return self.tables() or self.api.get_transfer_run(name=run.name).state > State.RUNNING

    def log(self, run):
        messages = self.api.list_transfer_logs(parent=run.name)
        return "\n".join(f"{it.severity.name} {it.message_text}" for it in messages)

    def run(self, time=None):
        return self.wait(self.start(time))

    def fail(self, *parts, time=None):
        """One of the errors in its log must have all these parts."""
        log = self.wait(self.start(time), State.FAILED)
        errors = [line for line in log.splitlines() if line.startswith("ERROR")]
        assert any(all(part in error for part in parts) for error in errors), log
        return log

    def tables(self):
        return [table.table_id for table in self.api.server.rest.list_tables(self.dataset)]

    def table(self, name):
        return self.api.table(name)

    def rows(self, table):
        """Their values, sorted."""
        return sorted((tuple(row.values()) for row in self.api.rows(table)), key=str)
