"""Datastream's REST API as curl and Terraform use it."""

import re
import socket

import pytest
import requests
from datastreams import until


@pytest.fixture
def call(url, request):
    parent = f"projects/{re.sub(r'[^a-z]', '', request.node.name)[:60]}/locations/here"

    def call(method, path, body=None, expect=200, **options):
        path = path if path.startswith("projects/") else f"{parent}/{path}"
        response = requests.request(method, f"{url}/v1/{path}", json=body, timeout=60, **options)
        assert response.status_code == expect, response.text
        return response.json()

    return call


@pytest.fixture
def closed_port():
    """It is ours, and refuses connections."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


def finished(call, operation):
    return until(lambda: (it := call("GET", operation["name"])).get("done") and it)


def test_both_spellings_are_read_and_googles_is_written(call, closed_port):
    mysql = {"hostname": "127.0.0.1", "port": str(closed_port), "username": "app", "password": "pw"}
    body = {"display_name": "From", "mysqlProfile": mysql, "labels": None}
    created = call("POST", "connectionProfiles?connection_profile_id=from&force=true", body)
    created = finished(call, created)
    types = "type.googleapis.com/google.cloud.datastream.v1"
    assert created["metadata"]["@type"] == f"{types}.OperationMetadata"
    source = created["response"]
    assert source["@type"] == f"{types}.ConnectionProfile"
    assert source["mysqlProfile"] == {
        "hostname": "127.0.0.1",
        "port": closed_port,
        "username": "app",
    }
    assert re.fullmatch(r"[-\d]{10}T[:\d]{8}\.(\d{3}){1,3}Z", source["createTime"])

    body = {"displayName": "To", "bigqueryProfile": {}}
    target = finished(call, call("POST", "connectionProfiles?connectionProfileId=to", body))
    stream = {
        "displayName": "Orders",
        "sourceConfig": {
            "sourceConnectionProfile": source["name"],
            "mysqlSourceConfig": {"gtid": {}, "includeObjects": {}},
        },
        "destinationConfig": {
            "destinationConnectionProfile": target["response"]["name"],
            "bigqueryDestinationConfig": {
                "singleTargetDataset": {"datasetId": "p:d"},
                "dataFreshness": "900s",
            },
        },
        "backfillNone": {},
    }
    finished(call, call("POST", "streams?streamId=s&force=true", stream | {"state": "RUNNING"}))
    assert call("GET", "streams/s").items() >= (stream | {"state": "NOT_STARTED"}).items()
    assert call("GET", "streams/s?%24alt=json%3Benum-encoding%3Dint")["state"] == 1

    for mask in ("updateMask=displayName,labels", "update_mask=display_name"):
        patch = {"displayName": mask, "name": "projects/a/locations/b/streams/c"}
        finished(call, call("PATCH", f"streams/s?{mask}", patch))
        assert call("GET", "streams?page_size=1&alt=json")["streams"][0]["displayName"] == mask

    failed = finished(call, call("POST", "streams?streamId=t", stream))
    assert failed["error"]["details"][0]["metadata"]["message"] == failed["error"]["message"]
    checks = failed["metadata"]["validationResult"]["validations"]
    assert "FAILED" in [it["state"] for it in checks]
    deleted = finished(call, call("DELETE", "streams/s"))
    assert deleted["response"]["@type"] == "type.googleapis.com/google.protobuf.Empty"


def test_errors_have_googles_form_and_no_secret(call):
    error = call("GET", "streams/none", expect=404)["error"]
    assert (error.keys(), error["status"]) == ({"code", "message", "status"}, "NOT_FOUND")
    create = "connectionProfiles?connectionProfileId=a"
    for path, body, words in [
        (create, {"mysqlProfile": {"password": 24680}}, "password must be a JSON string"),
        (create, {"mysqlProfile": "24680"}, "mysqlProfile must be a JSON object"),
        (create, {"mysqlProfile": {"pasword": "24680"}}, "no field `pasword`"),
        (create, {"displayName": "a", "display_name": "b"}, "twice"),
        (create, {"mysqlProfile": {}, "bigqueryProfile": {}}, "oneof"),
        (create, [], "must be a JSON object"),
        (create, None, "connectionProfile is required"),
        (f"{create}&validateonly=true", {}, "no field `validateonly`"),
        (f"{create}&force=maybe", {}, "force"),
        (f"{create}&force.a=1", {}, "force"),
        ("streams/s:run", [], "must be a JSON object"),
    ]:
        message = call("POST", path, body, expect=400)["error"]["message"]
        assert words in message and "24680" not in message
    assert "not JSON" in call("POST", create, data="{", expect=400)["error"]["message"]
    call("POST", create, {"displayName": "a" * (2 << 20)}, expect=400)
    call("GET", "streams?pageSize=many", expect=400)
    call("PUT", "streams/s", expect=501)


def test_the_guard_and_the_metrics_cover_it(call, url):
    call("GET", "streams", headers={"Origin": "https://example.com"}, expect=403)
    assert call("GET", "streams") == {}
    metrics = requests.get(f"{url}/metrics", timeout=60).text
    assert 'rowonce_calls_total{method="ListStreams",code="Ok"}' in metrics


def test_a_profile_of_oracle_is_checked_by_its_driver(call, closed_port):
    oracle = {"hostname": "127.0.0.1", "port": closed_port, "username": "app", "password": "24680"}
    body = {"displayName": "Oracle", "oracleProfile": oracle | {"databaseService": "shop"}}
    failed = finished(call, call("POST", "connectionProfiles?connectionProfileId=o", body))
    [check] = failed["metadata"]["validationResult"]["validations"]
    assert check["state"] == "FAILED" and "24680" not in str(failed)
    discover = {"connectionProfile": body}
    call("POST", "connectionProfiles:discover", discover, expect=503)
