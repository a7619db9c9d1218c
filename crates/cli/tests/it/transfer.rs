//! `rowonce transfer`, with a server and without.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::following::until;
use crate::support::{Ended, Folder, Running, bulky_csv};

const CREATE: &str = "transfer create local_files shop --name orders -p skip_leading_rows=1 \
                      -p destination_table_name_template=orders -p data_path=drop/*.csv";

fn with_file(content: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::new();
    std::fs::create_dir_all(folder.path("drop")).unwrap();
    folder.write("drop/a.csv", content);
    folder
}

fn states(runs: &Value) -> Vec<&str> {
    runs.as_array().unwrap().iter().map(|run| run["state"].as_str().unwrap()).collect()
}

/// `flags` say where the transfers are.
fn manage_a_transfer(folder: &Folder, flags: &str) {
    let ok = |words: &str| folder.ok(&format!("{words} {flags}"));
    let json = |words: &str| folder.json(&format!("{words} {flags}"));
    assert!(ok("transfer sources").contains("amazon_s3"));
    assert!(ok("transfer sources local_files").contains("data_path"));
    let name = ok(&format!("{CREATE} --on-demand"));
    assert_eq!(json("transfer run orders --wait")["state"], "SUCCEEDED");
    assert!(ok("transfer logs orders").contains("a.csv: 1 row"));

    folder.write("drop/b.csv", "id\n2\nthree\n");
    let failed = folder.run(&format!("transfer run {name} --wait {flags}"));
    failed.fails(1, &["FAILED", "b.csv", "three"]);
    assert!(!ok("transfer logs orders --severity error").contains("INFO"));
    assert!(ok("transfer show orders").contains("last error"));
    let updated = json("transfer update orders -p max_bad_records=1 --name sales");
    assert_eq!(updated["params"]["skip_leading_rows"], "1");
    let run = json("transfer run sales --wait --run-time 2024-02-29");
    assert_eq!(ok("cat shop.orders"), "{\"id\":1}\n{\"id\":2}\n");

    assert_eq!(states(&json("transfer runs sales")), ["FAILED", "SUCCEEDED", "SUCCEEDED"]);
    let run_name = run["name"].as_str().unwrap();
    assert_eq!(json(&format!("transfer show {run_name}"))["runTime"], "2024-02-29T00:00:00Z");
    ok(&format!("transfer rm sales {}", run_name.rsplit('/').next().unwrap()));
    assert_eq!(states(&json("transfer runs sales --state succeeded,pending")), ["SUCCEEDED"]);
    assert!(ok("transfer ls").contains("on demand"));
    let remove = format!("transfer rm {}", name.rsplit('/').next().unwrap());
    assert_eq!(json(&remove)["removed"], true);
    assert_eq!(json(&format!("{remove} --force"))["removed"], false);
    folder.run(&format!("{remove} {flags}")).fails(1, &["no transfer config"]);
    assert_eq!(json("transfer ls"), json!([]));
}

#[test]
fn a_transfer_is_managed_with_no_server() {
    manage_a_transfer(&with_file("id\n1\n"), "");
}

#[test]
fn a_transfer_is_managed_on_a_server() {
    let folder = with_file("id\n1\n");
    let server = folder.serve_with("--files-root .");
    manage_a_transfer(&folder, &format!("--endpoint {}", server.url));
}

#[test]
fn beside_a_server_a_command_has_its_files_root_and_the_server_does_what_is_not_waited_for() {
    let (served, elsewhere) = (with_file("id\n1\n"), with_file("id\n9\n"));
    let _server = served.serve_with("--files-root .");
    let data = format!("--data {}", served.path("served").display());
    elsewhere.ok(&format!("{CREATE} --on-demand {data}"));
    elsewhere.ok(&format!("transfer run orders --wait {data}"));
    served.write("drop/b.csv", "id\n2\n");
    elsewhere.ok(&format!("transfer run orders {data}"));
    until(|| states(&elsewhere.json(&format!("transfer runs orders {data}"))) == ["SUCCEEDED"; 2]);
    assert_eq!(elsewhere.column(&format!("shop.orders {data}"), "id"), [1, 2]);
}

#[test]
fn commands_at_once_and_after_a_kill_load_each_row_once() {
    let folder = with_file(bulky_csv(3000));
    folder.ok(&format!("{CREATE} --on-demand"));
    let wait = || {
        let mut command = folder.command("transfer run orders --wait");
        command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let killed = Running(wait());
    until(|| !states(&folder.json("transfer runs orders --state running,succeeded")).is_empty());
    drop(killed);
    for command in [wait(), wait()] {
        Ended::from(command.wait_with_output().unwrap()).success();
    }
    assert_eq!(states(&folder.json("transfer runs orders")), ["SUCCEEDED"; 3]);
    assert_eq!(folder.column("shop.orders", "id"), (0..3000).collect::<Vec<_>>());
}

#[test]
fn a_server_makes_up_the_slot_that_passed_without_it_once() {
    let folder = with_file("id\n1\n");
    let config = folder.json(&format!("{CREATE} --data served"));
    let runs = || folder.json("transfer runs orders --data served");
    for _ in 0..2 {
        let _server = folder.serve_with("--files-root .");
        until(|| states(&runs()) == ["SUCCEEDED"]);
    }
    assert_eq!(runs()[0]["runTime"], config["nextRunTime"]);
}

#[test]
fn a_backfill_is_queued_and_cancelled() {
    let folder = with_file("id\n1\n");
    folder.ok(CREATE);
    let runs = folder.json("transfer run orders --start-time 2024-02-28 --end-time 2024-03-02");
    assert_eq!(states(&runs), ["PENDING"; 3]);
    assert_eq!(states(&folder.json("transfer cancel orders")), ["CANCELLED"; 3]);
    folder.ok("transfer update orders --disable");
    folder.run("transfer run orders").fails(1, &["disabled"]);
}

#[test]
fn parameters_come_from_flags_files_and_json_and_secrets_are_never_printed() {
    let folder = Folder::with("password", "sesame\n");
    let params = json!({"connector.database": "d", "connector.endpoint.port": 5432});
    folder.write("params.json", params.to_string());
    let create = "transfer create --data_source postgresql --target_dataset shop --display_name db \
        --no_auto_scheduling --params @params.json -p connector.endpoint.host=127.0.0.1 \
        -p connector.authentication.username=app -p assets=d/public/a -p assets=[\"d/public/b\"] \
        --param-file connector.authentication.password=password";
    let params = &folder.json(create)["params"];
    assert_eq!(params["assets"], json!(["d/public/a", "d/public/b"]));
    assert!(!format!("{params}{}", folder.ok("transfer show db")).contains("sesame"));

    folder.ok("transfer update db -p assets=d/public/c");
    folder.run("transfer update db -p connector.endpoint.port=1").fails(2, &["given again"]);
    folder.run("transfer update db --unset assets").fails(2, &["params.assets is required"]);
    folder.run("transfer update db -p sesame").fails(2, &["KEY=VALUE"]);
    folder.run("transfer update db").fails(2, &["something to change"]);
    folder.run("transfer show nope").fails(1, &["no transfer config", "transfer ls"]);
    let second = folder.run(&create.replace("shop", "other"));
    assert!(second.stderr.contains("has this name too"), "{}", second.stderr);
    folder.run("transfer rm db").fails(1, &["2 configs", "give an id"]);
}

#[test]
fn a_config_that_would_load_the_same_rows_is_refused_or_pointed_out() {
    let folder = with_file("id\n1\n");
    let first = folder.run(CREATE);
    assert!(first.stderr.contains("`rowonce serve --files-root DIR`"), "{}", first.stderr);
    for twin in [CREATE.into(), CREATE.replace("-p skip_leading_rows=1", "")] {
        folder.run(&twin).fails(1, &["could be loaded twice", "transfer update"]);
    }
    assert_eq!(folder.json("transfer ls").as_array().unwrap().len(), 1);

    let renamed = folder.run(&CREATE.replace("--name orders", "--name again"));
    assert!(
        renamed.stderr.contains("seems to load the same into the same tables"),
        "{}",
        renamed.stderr
    );
    renamed.success();
    let other = folder.run(&CREATE.replace("orders", "sales"));
    assert!(!other.stderr.contains("warning"), "{}", other.stderr);
}

#[test]
fn a_slip_in_a_config_is_a_usage_error_with_a_way_out() {
    let folder = Folder::new();
    folder.run(&CREATE.replace("_rows", "_row")).fails(2, &["did you mean skip_leading_rows?"]);
    folder.run(&format!("{CREATE} -p colour=red")).fails(2, &["which has", "data_path"]);
    let mut cron = folder.command(CREATE);
    let cron = Ended::from(cron.args(["--schedule", "0 2 * * *"]).output().unwrap());
    cron.fails(2, &["cron's syntax", "every 6 hours"]);
}

#[test]
fn a_run_that_is_waited_for_shows_its_log_before_it_ends() {
    // It drops every connection, so the run keeps trying.
    let (folder, bucket) = (Folder::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    folder.ok(&format!(
        "transfer create amazon_s3 shop --name s3 --on-demand -p data_path=s3://acme/* \
         -p destination_table_name_template=t -p access_key_id=a -p secret_access_key=b \
         -p endpoint_url=http://{}",
        bucket.local_addr().unwrap()
    ));
    std::thread::spawn(move || bucket.incoming().for_each(drop));
    let mut waiting =
        Running(folder.command("transfer run s3 --wait").stderr(Stdio::piped()).spawn().unwrap());
    let mut notes = BufReader::new(waiting.0.stderr.take().unwrap()).lines();
    assert!(notes.any(|line| line.unwrap().contains("Trying again")));
    assert_eq!(folder.json("transfer runs s3 --state failed"), json!([]));

    drop(waiting);
    let next = folder.run("transfer run s3");
    assert!(next.stderr.contains("1 earlier run not yet ended"), "{}", next.stderr);
}
