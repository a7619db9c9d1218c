//! An operator's slips, and a failing store. The rest is tested through the binary.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;

use super::Http;
use super::declaration::File;
use crate::source::Source;
use crate::sources::harness::Config;
use crate::sources::{Settings, all};

const SOURCE: &str = "\n[[source]]\nid = \"s\"\nurl = \"https://reports.invalid/{run_date}\"\n";
const OAUTH: &str =
    "[source.oauth]\nclient_id = \"c\"\ntoken_url = \"https://reports.invalid/t\"\n";

fn declare(content: impl AsRef<[u8]>) -> Result<Arc<dyn Source>, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sources.toml");
    std::fs::write(&path, content).unwrap();
    std::fs::write(folder.path().join("secret"), "4711\n").unwrap();
    let sources = all(&Settings { http_sources: Some(path), ..Settings::default() });
    sources.map(|mut sources| sources.pop().unwrap()).map_err(|status| status.message)
}

#[test]
fn a_slip_is_refused_by_its_line_and_key_and_no_secret_is_quoted() {
    let with = |more: &str| format!("{SOURCE}{more}");
    let parameter = |more: &str| with(&format!("[[source.parameter]]\nid = \"p\"\n{more}"));
    let url = |url: &str| parameter("secret = true").replace("https://reports.invalid/", url);
    for (text, refusal) in [
        (String::new(), "line 1: it declares no source"),
        (format!("version = 2{SOURCE}"), "upgrade"),
        (with("tabel = \"t\""), "line 5: unknown field `tabel`"),
        (with("table\u{a0}= \"t\""), "no-break or invisible space"),
        (with("table = “t”"), "curly quotes"),
        (with("max_bad_records = \"3\""), "without quotes"),
        (url("https://reports.invalid/\u{200b}"), "url has a no-break or invisible space"),
        (SOURCE.replace("\"s\"", "\"s.\""), "id must be"),
        (with(SOURCE), "line 6: source \"s\": another source has that id"),
        (SOURCE.replace("\"s\"", "\"mysql\""), "another source has that id"),
        (SOURCE.replace("\"s\"", "\"a/b\""), "id must be"),
        (with("default_schedule = \"every day 25:00\""), "default_schedule: \"25:00\""),
        (with("minimum_schedule_interval = \"2d\""), "runs more often"),
        (with("minimum_schedule_interval = \"-1h\""), "write a time such as"),
        (with("default_data_refresh_window_days = 31"), "from 1 to 30"),
        (with("format = \"orc\""), "format is \"orc\"; write one of CSV"),
        (with("schema = \"a:INT64\"\npartition_field = \"b\""), "which the schema lacks"),
        (with("table = \"a.b\""), "table: "),
        (with("table = 't${run_time|\"%F\"}'"), "table: "),
        (with("headers = { Key = \"4711{\" }"), "headers.Key must be one line"),
        (url("https://{p}.invalid/"), "placeholder in its host"),
        (url("https://reports.invalid{p}/"), "placeholder in its host"),
        (url("https://reports.invalid/{q}"), "is not known"),
        (url("http://reports.invalid/"), "use https"),
        (url("https://me:4711@reports.invalid/"), "has a login"),
        (url("file:///reports/"), "must begin with https://"),
        (parameter("type = \"date\""), "parameter \"p\": type is \"date\""),
        (parameter("validation_regex = \"(\""), "unclosed group"),
        (parameter("min_value = 1"), "need the type INTEGER"),
        (parameter("type = \"double\"\nmin_value = 2\nmax_value = 1"), "no number lies"),
        (with(&OAUTH.replace("https", "http")), "oauth.token_url would carry secrets"),
        (with(&format!("{OAUTH}client_secret = 4711")), "must be in quotes"),
        (with(&format!("{OAUTH}client_secret = \"4711")), "line 8"),
        (with(&format!("{OAUTH}client_secret_file = \"none\"")), "cannot read"),
    ] {
        let message = declare(&text).err().unwrap_or_else(|| panic!("{text} was taken"));
        let (_, message) = message.split_once("sources.toml").unwrap();
        assert!(message.contains(refusal) && !message.contains("4711"), "{refusal}: {message}");
    }
}

#[test]
fn a_file_from_windows_means_the_same() {
    let text = format!("{SOURCE}display_name = \"Grüße\"\n{OAUTH}client_secret_file = \"secret\"");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [text.into_bytes(), windows.into_bytes(), wide] {
        assert_eq!(declare(content).unwrap().metadata().display_name, "Grüße");
    }
    assert!(declare(b"# Gr\xfc\xdfe").err().unwrap().contains("neither UTF-8 nor UTF-16; save"));
}

#[tokio::test]
async fn a_run_that_uses_up_its_attempts_leaves_no_table() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            let answer = "HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nid,v\n1,a";
            stream.write_all(answer.as_bytes()).unwrap();
        }
    });
    let file: File = toml::from_str(&SOURCE.replace("https://reports.invalid", &url)).unwrap();
    let mut failures = 0;
    for saves in 0.. {
        let source = Http::new(file.source[0].get_ref(), Path::new("")).unwrap();
        let config = Config::new(source, serde_json::json!({})).await;
        match config.run_out(saves).await {
            None => break,
            Some(Ok(_)) => assert_eq!(config.column("s", "v").await, "a"),
            Some(Err(failure)) => {
                assert_eq!(config.tables().await, [""; 0], "{saves} saves: {failure}");
                failures += 1;
            }
        }
    }
    assert!(failures >= 3);
}
