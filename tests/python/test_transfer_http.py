"""Data sources that are declared in TOML, against a loopback OAuth and report server."""

import threading
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from datastreams import until
from google.api_core.exceptions import GoogleAPICallError, InvalidArgument
from report_server import CLIENT, ReportServer
from transfers import INVALID, PARENT, Config, Transfers

DAYS = [datetime(2024, 3, day, 6, tzinfo=UTC) for day in (1, 2)]
SHOP = {"shop": "corner", "key": "key/4711"}


@pytest.fixture
def reports():
    with ReportServer() as reports:
        reports.report = lambda request: f"user,clicks\n{request.user},1\n"
        yield reports


@pytest.fixture
def start(serve, reports, tmp_path):
    declared = Path(__file__).with_name("http_sources.toml").read_text()
    path = tmp_path / "sources.toml"
    path.write_text(declared.replace("http://127.0.0.1:9999", reports.url))
    return lambda: serve("--transfer-sources", path)


@pytest.fixture
def server(start):
    with start() as server:
        yield server


@pytest.fixture
def ads(server, reports):
    return Config(server, "ads", {"account": "7"}, code=reports.code_for("ann@example.com"))


def has_valid_creds(api, source):
    return api.check_valid_creds(name=f"{PARENT}/dataSources/{source}").has_valid_creds


def test_what_is_declared_is_listed_and_enforced(server, reports):
    source = Transfers(server, "rest").get_data_source(name=f"{PARENT}/dataSources/ads")
    assert (source.client_id, list(source.scopes)) == (CLIENT[0], ["reports", "email"])
    assert source.minimum_schedule_interval == timedelta(hours=8)
    assert [it.param_id for it in source.parameters] == ["account", "regions", "limit"]
    assert CLIENT[1] not in str(source)
    for source, params, fields, refusal in [
        ("ads", {}, {}, "account"),
        ("ads", {"account": ".."}, {}, "account.*URL's path"),
        ("ads", {"account": "7", "limit": 501}, {}, "limit.*500"),
        ("ads", {"account": "7"}, {"schedule": "every 7 hours", "schedule_options": {}}, "8"),
        ("ads", {"account": "7"}, {}, "authorization_code"),
        ("pages", {}, {"schedule": "every 24 hours"}, "schedule"),
        ("sales", {"shop": "A"}, {}, "shop.*small letters"),
        ("sales", SHOP | {"key": "a\r\nHost: b"}, {}, "key.*one line"),
    ]:
        with pytest.raises(InvalidArgument, match=refusal):
            Config(server, source, params, **fields)
    assert reports.requests == []


@pytest.mark.parametrize("transport", ["grpc", "rest"])
def test_a_code_sets_the_owner_and_its_token_is_kept_secret(server, reports, tmp_path, transport):
    api, code = Transfers(server, transport), reports.code_for("ann@example.com")
    assert not has_valid_creds(api, "ads")
    config = Config(server, "ads", {"account": "7"}, transport, code)
    assert config.get().owner_info.email == "ann@example.com"
    assert has_valid_creds(api, "ads")
    with pytest.raises(INVALID[transport], match="authorization_code.*invalid_grant") as refusal:
        Config(server, "ads", {"account": "7"}, transport, code)
    assert "*** is unknown" in str(refusal.value)
    config.run(DAYS[0])
    stored = b"".join(it.read_bytes() for it in (tmp_path / "data").rglob("*") if it.is_file())
    assert b"ann@example.com" in stored and b"secret/" not in stored

    reports.token_status = 503
    with pytest.raises(GoogleAPICallError, match="503"):
        api.check_valid_creds(name=f"{PARENT}/dataSources/ads", retry=None)
    reports.token_status = 200
    reports.refresh_tokens.clear()
    assert not has_valid_creds(api, "ads")
    log = config.fail(time=DAYS[1])
    assert "new authorization_code" in log and "secret/" not in log

    request = {
        "transfer_config": {"name": config.name},
        "update_mask": {"paths": ["authorization_code"]},
    }
    api.update_transfer_config(request | {"authorization_code": reports.code_for("bo@example.com")})
    assert config.get().owner_info.email == "bo@example.com"
    config.run(DAYS[1])
    assert config.rows("ads") == [("ann@example.com", 1), ("bo@example.com", 1)]


def test_the_google_plus_type_never_has_valid_creds(server, reports):
    config = Config(server, "pages", {}, code=reports.code_for("ann@example.com"))
    assert config.get().owner_info.email == "info.ann@example.com"
    assert not has_valid_creds(config.api, "pages")


def test_a_day_that_is_loaded_again_replaces_its_own_rows(ads, reports):
    for day, report, rows in [
        (0, (204, {}, ""), None),
        (0, "id,v\n", None),
        (0, "id,v\n1,a\n2,b\n", [(1, "a"), (2, "b")]),
        (1, "id,v\n3,c\n", [(1, "a"), (2, "b"), (3, "c")]),
        (0, '[{"id": 1, "v": "z", "new": true}]', [(1, "z", True), (3, "c", None)]),
        (1, (204, {}, ""), [(1, "z", True)]),
    ]:
        reports.report = lambda _, report=report: report
        ads.run(DAYS[day])
        assert ads.tables() == (["ads"] if rows else [])
        assert not rows or ads.rows("ads") == rows


def test_a_firing_loads_each_day_of_the_window(server, reports):
    reports.report = lambda request: f"day,clicks\nd{request.path[12:20]},1\n"
    fields = {"schedule_options": {}, "data_refresh_window_days": 2}
    config = Config(server, "ads", {"account": "7"}, code=reports.code_for("ann"), **fields)
    runs = until(lambda: list(config.api.list_transfer_runs(parent=config.name)))
    for run in runs:
        config.wait(run)
    assert len(runs) == 2
    assert config.rows("ads") == sorted((f"d{run.run_time:%Y%m%d}", 1) for run in runs)


def test_values_are_escaped_into_the_url(server, reports):
    params = {"account": "../a b/ü?#%2e", "regions": ["x&limit=9", "y,z"], "limit": 5}
    Config(server, "ads", params, code=reports.code_for("ann")).run(DAYS[0])
    assert [it.path for it in reports.requests] == [
        "/accounts/..%2Fa%20b%2F%C3%BC%3F%23%252e/20240301?regions=x%26limit%3D9,y%2Cz&limit=5"
    ]


def test_no_token_or_header_follows_a_redirect_to_another_host(server, ads, reports):
    with ReportServer() as other:
        hops = {"/own": f"{other.url}/other", "/other": f"{reports.url}/back"}

        def hop(request):
            to = hops.get(request.path, "/own")
            return (
                "day,total\n2024-02-29,1\n"
                if request.path == "/back"
                else (302, {"Location": to}, "")
            )

        reports.report = other.report = hop
        ads.run(DAYS[0])
        Config(server, "sales", SHOP).run(DAYS[0])
        secrets = [it.user or it.headers["X-Api-Key"] for it in reports.requests]
        assert secrets == ["ann@example.com"] * 2 + [None] + ["key/4711"] * 2 + [None]
        assert [sorted(it.headers) for it in other.requests] == [
            ["accept", "host", "user-agent"]
        ] * 2


def test_pages_are_followed_and_a_token_that_runs_out_is_renewed(ads, reports):
    def page(request):
        if not request.user:
            return 401, {}, ""
        if request.path == "/next?a,b":
            return "id,v\n2,b\n"
        reports.access_tokens.clear()
        return 200, {"Link": '</first>; rel="prev", </next?a,b>; rel="next"'}, "id,v\n1,a\n"

    reports.report = page
    ads.run(DAYS[0])
    assert ads.rows("ads") == [(1, "a"), (2, "b")]


def test_a_failed_run_says_why_without_secrets_and_leaves_the_table(server, reports):
    reports.report = lambda _: "day,total\n2024-02-29,1\n2024-02-29,x\n"
    config = Config(server, "sales", SHOP)
    assert "line 3" in config.run(DAYS[0])
    assert reports.requests[0].path == "/corner/2024/02/29?key=key%2F4711"
    for report, cause in [
        ("day,total\n2024-02-29,x\n2024-02-29,y\n", "page 1, line 3"),
        ("day,total\n2024-03-01,5\n", "partition"),
        ((403, {}, "key/4711 is\nnot known"), "403 Forbidden: *** is not known"),
        ((200, {"Content-Type": "text/html"}, "<p>Log in"), "web page"),
        ((302, {"Location": "/again"}, ""), "redirects over 10 times"),
        ((200, {"Link": "</again>; rel=next"}, "day,total\n"), "circle"),
    ]:
        reports.report = lambda _, report=report: report
        log = config.fail(time=DAYS[0])
        assert cause in log and "4711" not in log, log
        assert config.rows("sales_corner") == [(date(2024, 2, 29), 1)]
        assert config.tables() == ["sales_corner"]


def test_a_report_that_breaks_off_is_fetched_again(ads, reports):
    answers = [(200, {"Content-Length": 100}, "id,v\n1,a\n"), "id,v\n1,a\n2,b\n"]
    reports.report = lambda _: answers.pop(0)
    ads.run(DAYS[0])
    assert ads.rows("ads") == [(1, "a"), (2, "b")]


def test_a_run_that_is_killed_ends_after_a_restart(start, reports, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    report = "id,v\n" + "".join(f"{id},a\n" for id in range(20_000))
    released = threading.Event()

    def stall(request):
        request.answer(200, {"Content-Length": len(report)}, report[:1000])
        released.wait()

    with start() as server:
        config = Config(server, "ads", {"account": "7"}, code=reports.code_for("ann"))
        reports.report = stall
        run = config.start(DAYS[0])
        until(lambda: reports.requests)
    reports.report = lambda _: report
    released.set()
    with start() as server:
        config.api.connect(server)
        until(lambda: config.has_begun(run))
    with start() as server:
        config.api.connect(server)
        config.wait(run)
        assert (config.tables(), config.table("ads").num_rows) == (["ads"], 20_000)
        assert not list(tmp_path.glob("rowonce-report-*"))
