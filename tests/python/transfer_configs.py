"""A transfer config as its user drives it, through the official client."""

from datetime import UTC, datetime

from datastreams import NUMBERS, until
from google.api_core.exceptions import BadRequest, InvalidArgument
from transfers import State, Transfers

PARENT = "projects/local/locations/us"
# Over REST, the client goes by the HTTP status alone.
INVALID = {"grpc": InvalidArgument, "rest": BadRequest}


def connect(server, transport):
    return Transfers(server, transport, "local").client


class Config:
    """It has a dataset of its own, and runs only when it is asked to."""

    def __init__(self, server, source, params, transport="grpc", code="", **fields):
        self.dataset, self.params = f"transferred_{next(NUMBERS)}", params
        self.move_to(server, transport)
        config = {
            "display_name": source,
            "data_source_id": source,
            "destination_dataset_id": self.dataset,
            "params": params,
            "schedule_options": {"disable_auto_scheduling": True},
        }
        request = {"parent": PARENT, "transfer_config": config | fields, "authorization_code": code}
        self.name = self.api.create_transfer_config(request).name

    def move_to(self, server, transport="grpc"):
        self.server, self.api = server, connect(server, transport)

    def get(self):
        return self.api.get_transfer_config(name=self.name)

    def update(self, params):
        config = {"name": self.name, "params": self.params | params}
        self.api.update_transfer_config(transfer_config=config, update_mask={"paths": ["params"]})
        self.params |= params

    def start(self, time=None):
        request = {"parent": self.name, "requested_run_time": time or datetime.now(UTC)}
        return self.api.start_manual_transfer_runs(request).runs[0].name

    def wait(self, name, state=State.SUCCEEDED):
        """Returns the run's log."""
        until(lambda: self.api.get_transfer_run(name=name).state > State.RUNNING)
        log = self.log(name)
        assert self.api.get_transfer_run(name=name).state == state, log
        return log

    def log(self, name):
        return "\n".join(it.message_text for it in self.api.list_transfer_logs(parent=name))

    def run(self, time=None):
        return self.wait(self.start(time))

    def fail(self, time=None):
        return self.wait(self.start(time), State.FAILED)

    def tables(self):
        return [table.table_id for table in self.server.rest.list_tables(self.dataset)]

    def table(self, name):
        return self.server.rest.get_table(f"{self.dataset}.{name}")

    def rows(self, table):
        return sorted(
            (row.values() for row in self.server.rest.list_rows(self.table(table))), key=str
        )
