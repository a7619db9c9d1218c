//! The console over plain HTTP. `tests/node/console` has its flows in a browser.

use crate::serve::http;
use crate::support::{Folder, Server};

const HOST: &str = "Host: localhost:1";
const OWN_FORM: &str = "Host: localhost:1\r\nOrigin: http://localhost:1";
const DATASETS: &str = "GET /bigquery/v2/projects/local/datasets";
const MARKUP: &str = "<x-y>\"'";
const ENCODED: &str = "%3Cx-y%3E%22%27";
const CREATE: &str =
    "transfer create local_files d --on-demand -p destination_table_name_template=t";

fn header<'a>(response: &'a str, name: &str) -> &'a str {
    response.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap()
}

/// The path of a new transfer's page.
fn transfer_page(folder: &Folder, server: &Server, flags: &str) -> String {
    let name = folder.ok(&format!("{CREATE} --to {} {flags}", server.url));
    format!("/console/transfer?name={}", name.trim())
}

#[test]
fn names_and_values_stay_text() {
    let folder = Folder::with("a.json", serde_json::json!({"cell": MARKUP}).to_string());
    let server = folder.serve_with("--files-root .");
    folder.ok(&format!("load d.t a.json --to {}", server.url));
    folder.ok(&format!("tail d.t --once --group {MARKUP} --to {}", server.url));
    let transfer =
        transfer_page(&folder, &server, &format!("--name {MARKUP} -p data_path={MARKUP}"));
    for (path, status) in [
        ("/console/table?name=d.t".into(), 200),
        (format!("/?start={ENCODED}"), 200),
        (format!("/?project={ENCODED}"), 400),
        (format!("/console/table?name=d.{ENCODED}"), 400),
        (format!("/console/stream?name={ENCODED}"), 404),
        ("/console/groups".into(), 200),
        (format!("/console/group?compartment=nosql&id={ENCODED}"), 200),
        ("/console/transfers".into(), 200),
        (transfer.replace("transfer?", "transfers/form?"), 200),
        (transfer, 200),
    ] {
        let (actual, page) = http(&server, &format!("GET {path}"), HOST, "");
        assert_eq!(actual, status, "{path}: {page}");
        assert!(page.contains("x-y") && !page.contains("<x-y") && !page.contains("\"'"), "{page}");
        assert!(header(&page, "content-security-policy").starts_with("default-src 'none'"));
    }
}

#[test]
fn a_session_opens_the_console_alone_until_its_token_is_withdrawn() {
    let folder = Folder::with("tokens", "first\nsecond\n");
    let server = folder.serve_with("--token-file tokens");
    for path in ["/", "/console/transfers", "/console/nothing"] {
        let (status, page) = http(&server, &format!("GET {path}"), HOST, "");
        assert!(status == 401 && page.contains("name=\"token\""), "{page}");
    }
    assert_eq!(http(&server, "GET /console/assets/console.css", HOST, "").0, 200);
    assert_eq!(
        http(&server, "GET /", &format!("{HOST}\r\nAuthorization: Bearer first"), "").0,
        200
    );
    for wrong in ["token=", "token=secon", "action=run"] {
        let (status, page) = http(&server, "POST /", OWN_FORM, wrong);
        assert!(status == 401 && !page.contains("set-cookie"), "{page}");
    }

    let (status, response) = http(&server, "POST /console/groups?page=a", OWN_FORM, "token=second");
    assert_eq!((status, header(&response, "location")), (303, "/console/groups?page=a"));
    let (cookie, attributes) = header(&response, "set-cookie").split_once(';').unwrap();
    assert!(attributes.ends_with("HttpOnly; SameSite=Strict") && !cookie.contains("second"));
    let signed_in = format!("{HOST}\r\nCookie: other=é; {cookie}");
    let status = |server, request| http(server, request, &signed_in, "").0;
    assert_eq!(["GET /", DATASETS, "GET /metrics"].map(|it| status(&server, it)), [200, 401, 401]);
    let as_bearer =
        format!("{HOST}\r\nAuthorization: Bearer {}", cookie.split_once('=').unwrap().1);
    assert_eq!(http(&server, DATASETS, &as_bearer, "").0, 401);

    let [kept, withdrawn] = ["second", "first"].map(|token| Folder::with("tokens", token));
    let servers = [&kept, &withdrawn].map(|folder| folder.serve_with("--token-file tokens"));
    assert_eq!(servers.each_ref().map(|server| status(server, "GET /")), [200, 401]);
}

#[test]
fn forms_from_other_sites_change_nothing() {
    for flags in ["", "--token-file token"] {
        let folder = Folder::with("token", "secret");
        let server = folder.serve_with(&format!("--files-root . {flags}"));
        let page = transfer_page(&folder, &server, &format!("-p data_path=a.csv {flags}"));
        let status = |method: &str, headers: &str| {
            let headers = format!("{HOST}\r\nAuthorization: Bearer secret{headers}");
            http(&server, &format!("{method} {page}&action=delete"), &headers, "action=delete").0
        };
        for headers in [
            "",
            "\r\nOrigin: null",
            "\r\nOrigin: http://localhost:2",
            "\r\nSec-Fetch-Site: same-site",
            "\r\nOrigin: http://localhost:1\r\nSec-Fetch-Site: cross-site",
        ] {
            assert_eq!(status("POST", headers), 403, "{headers}");
        }
        assert_eq!([status("GET", ""), status("GET", "")], [200, 200]);
        assert_eq!(status("POST", "\r\nOrigin: http://localhost:1"), 303);
        assert_eq!(status("GET", ""), 404);
    }
}

#[test]
fn without_a_token_a_rebound_name_sees_nothing() {
    let folder = Folder::new();
    let server = folder.serve();
    assert_eq!(http(&server, "GET /", "Host: rebound.example:1", "").0, 403);
}

#[test]
fn a_refused_form_comes_back_without_its_secret() {
    let folder = Folder::new();
    let server = folder.serve();
    let form = "action=save&params.connector.authentication.password=hush&display_name=kept";
    let (status, page) = http(&server, "POST /console/transfers/form?source=mysql", OWN_FORM, form);
    assert!(status == 400 && page.contains("value=\"kept\"") && !page.contains("hush"), "{page}");
    for label in ["Dataset", "Host", "Tables"] {
        assert!(page.contains(&format!("“{label}” is required.")), "{label}: {page}");
    }
}

#[test]
fn a_form_that_is_sent_twice_makes_one_transfer() {
    let folder = Folder::new();
    let server = folder.serve_with("--files-root .");
    let form = "action=save&display_name=n&destination_dataset_id=d&params.data_path=a.csv\
                &params.destination_table_name_template=t";
    let send = || http(&server, "POST /console/transfers/form?source=local_files", OWN_FORM, form);
    let (status, page) = send();
    assert_eq!(status, 303, "{page}");
    assert!(send().1.contains("rows could be loaded twice"));
    assert_eq!(
        folder.json(&format!("transfer ls --to {}", server.url)).as_array().unwrap().len(),
        1
    );
}
