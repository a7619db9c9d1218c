"""What the tests of Data Transfer share: the official client, in a project of its own."""

import datetime
import itertools
import json
import os
import subprocess

from datastreams import until
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery_datatransfer_v1 as dts

State, Severity = dts.TransferState, dts.TransferMessage.MessageSeverity
NUMBERS = itertools.count()
ON_DEMAND = {"schedule_options": {"disable_auto_scheduling": True}}


def now():
    return datetime.datetime.now(datetime.UTC)


class Transfers:
    """The client's own methods are there too."""

    def __init__(self, server, transport, project=None):
        self.transport_name, self.dataset = transport, "shop"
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

    def rows(self, table):
        command = [os.environ["ROWONCE_BINARY"], "cat", f"{self.project}.{self.dataset}.{table}"]
        printed = subprocess.check_output([*command, "--endpoint", self.server.url])
        return [json.loads(line) for line in printed.splitlines()]
