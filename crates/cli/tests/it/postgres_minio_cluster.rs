//! Real nodes on real PostgreSQL and MinIO. The fault harness has them under load.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant, UNIX_EPOCH};

use rowonce::consumer::Start;
use rowonce::{Client, MemoryCheckpoints};
use rowonce_testbed::{Link, Minio, Postgres};
use rowonce_transport::remote::{Options, Remote};
use rowonce_transport::{Intervals, ReadApi};
use rowonce_wire::storage::read_session::TableModifiers;
use rowonce_wire::storage::{CreateReadSessionRequest, DataFormat, ReadSession};
use serde_json::{Value, json};

use crate::support::{Ended, Folder, Server, bulky_csv, lines};

const KEY: &str = "a key for tests, with enough characters";
const HERE: &str = "/v1/projects/local/locations/local";

static MINIO: LazyLock<Minio> = LazyLock::new(Minio::start);
static CERTIFICATE: LazyLock<[String; 2]> = LazyLock::new(|| {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    [made.cert.pem(), made.signing_key.serialize_pem()]
});
static POSTGRES: LazyLock<Postgres> = LazyLock::new(|| {
    let builder = Postgres::builder().setting("fsync", "on").tls(&CERTIFICATE[0], &CERTIFICATE[1]);
    // Logging in by SCRAM is slow in a debug build.
    builder.access_rule("hostnossl all postgres all trust").start()
});

struct Cluster {
    folder: Folder,
    database: String,
    bucket: String,
}

impl Cluster {
    fn new() -> Self {
        let bucket = format!("s3://{}/a/path", MINIO.create_bucket());
        Self { folder: Folder::new(), database: POSTGRES.create_database(), bucket }
    }

    fn command(&self, words: &str) -> Command {
        let mut command = self.folder.command(words);
        command.envs(MINIO.variables()).env("ROWONCE_SECRET_KEY", KEY);
        command.env("ROWONCE_STORE", format!("{}?sslmode=disable", POSTGRES.url(&self.database)));
        command.env("ROWONCE_BUCKET", &self.bucket);
        command
    }

    fn serve(&self, name: &str) -> Command {
        self.command(&format!("serve --listen 127.0.0.1:0 --data {name}"))
    }

    fn start(&self, name: &str, mut serve: Command) -> Server {
        serve.stderr(File::create(self.folder.path(&format!("{name}.log"))).unwrap());
        Server::start(serve)
    }

    fn node(&self, name: &str) -> Server {
        self.start(name, self.serve(name))
    }

    fn signal(&self, node: &Server, name: &str) {
        let kill = format!("kill -{name} {}", node.process.0.id());
        assert!(self.folder.program("/bin/sh").args(["-c", &kill]).status().unwrap().success());
    }
}

fn ended(command: &mut Command) -> Ended {
    command.output().unwrap().into()
}

fn port(node: &Server) -> u16 {
    node.url.rsplit(':').next().unwrap().parse().unwrap()
}

/// The head and the body of the answer. `headers` end with their line breaks.
fn http(node: &Server, call: &str, headers: &str, body: &str) -> (String, Value) {
    let (mut socket, mut answer) = (TcpStream::connect(node.address()).unwrap(), String::new());
    let head = format!("Host: {}\r\nContent-Length: {}\r\n{headers}", node.address(), body.len());
    socket.write_all(format!("{call} HTTP/1.0\r\n{head}\r\n{body}").as_bytes()).unwrap();
    socket.read_to_string(&mut answer).unwrap();
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    (head.into(), serde_json::from_str(body).unwrap_or_default())
}

fn create_dataset(node: &Server) {
    let dataset = r#"{"datasetReference": {"datasetId": "d"}}"#;
    let (head, _) = http(node, "POST /bigquery/v2/projects/local/datasets", "", dataset);
    assert!(head.contains(" 200 "), "{head}");
}

#[track_caller]
fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_stream_and_a_consumer_move_between_nodes_at_every_step() {
    let cluster = Cluster::new();
    let nodes = ["a", "b"].map(|name| cluster.node(name));
    let link = Link::to(&[port(&nodes[0])]);
    let mut order = nodes.iter().cycle();
    let mut move_on = || {
        link.retarget(&[port(order.next().unwrap())]);
        link.sever();
    };
    let client = Client::connect(&format!("http://127.0.0.1:{}", link.port())).await.unwrap();
    let builder =
        client.writer::<Value>("d.t").create_with(&"id:INT64,text:STRING".parse().unwrap());
    let mut writer = builder.exactly_once(MemoryCheckpoints::new()).await.unwrap();
    let consumer = client.consumer("g").table("d.t", Start::Earliest).manual_commit();
    let mut consumer = consumer.build().await.unwrap();
    for id in 0..5 {
        move_on();
        writer.write(&json!({"id": id, "text": "x".repeat(100_000 * id)})).await.unwrap();
        writer.flush().await.unwrap();
        move_on();
        writer.checkpoint(id.to_string()).await.unwrap();
        move_on();
        let bundle = consumer.poll(9, Duration::from_secs(20)).await.unwrap();
        let rows = bundle.records().map(|it| it.unwrap().row::<Value>().unwrap().unwrap());
        assert_eq!(rows.map(|row| row["id"].clone()).collect::<Vec<_>>(), [id]);
        move_on();
        consumer.commit_bundle(&bundle).await.unwrap();
        move_on();
    }
    for node in &nodes {
        assert_eq!(cluster.folder.column(&format!("d.t --to {}", node.url), "id"), [0, 1, 2, 3, 4]);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_snapshot_waits_for_an_earlier_commit_that_is_under_way_on_another_node() {
    let cluster = Cluster::new();
    let sql = |script: &str| POSTGRES.sql(&cluster.database, script);
    POSTGRES.set_clock_ahead(&cluster.database, 8);
    let [a, b] = ["a", "b"].map(|name| cluster.node(name));
    let client = Client::connect(&a.url).await.unwrap();
    let writer = client.writer::<Value>("d.t").create_with(&"id:INT64".parse().unwrap());
    let writer = writer.ordered().await.unwrap();
    sql(
        "CREATE TABLE public.gate ();
         CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             WHILE NOT EXISTS (SELECT FROM public.gate) LOOP PERFORM pg_sleep(0.02); END LOOP;
             RETURN NEW;
         END $$;
         CREATE TRIGGER hold BEFORE INSERT ON rowonce.entries FOR EACH ROW EXECUTE FUNCTION hold()",
    );
    let waits_for = |event: &str| {
        let own = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()";
        sql(&format!("{own} AND wait_event = '{event}'")) != "0"
    };
    writer.write(&json!({"id": 1})).await.unwrap();
    let written = tokio::spawn(async move { writer.flush().await });
    until("the commit has its time", || waits_for("PgSleep"));

    let micros = sql("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint");
    let time = UNIX_EPOCH + Duration::from_micros(micros.parse().unwrap());
    let session = ReadSession {
        table: "projects/local/datasets/d/tables/t".into(),
        data_format: DataFormat::Arrow.into(),
        table_modifiers: Some(TableModifiers { snapshot_time: Some(time.into()) }),
        ..ReadSession::default()
    };
    let request = CreateReadSessionRequest {
        parent: "projects/local".into(),
        read_session: Some(session),
        max_stream_count: 1,
    };
    let options = Options { grpc_url: b.url.clone(), rest_url: b.url.clone(), ..<_>::default() };
    let other = Remote::new(options).unwrap();
    let read =
        tokio::spawn(async move { other.create_read_session(request, Intervals::Exact).await });
    until("the read waits or ends", || read.is_finished() || waits_for("advisory"));
    sql("INSERT INTO public.gate DEFAULT VALUES");
    written.await.unwrap().unwrap();
    assert_eq!(read.await.unwrap().unwrap().estimated_row_count, 1);
}

#[test]
fn each_part_of_an_upload_may_reach_another_node() {
    let cluster = Cluster::new();
    let [a, b] = ["a", "b"].map(|name| cluster.node(name));
    create_dataset(&a);
    let job = json!({"jobReference": {"jobId": "j"}, "configuration": {"load": {
        "destinationTable": {"projectId": "local", "datasetId": "d", "tableId": "t"},
        "schema": {"fields": [{"name": "id", "type": "INT64"}]}}}});
    let begin = "POST /upload/bigquery/v2/projects/local/jobs?uploadType=resumable";
    let (head, _) = http(&b, begin, "", &job.to_string());
    let url = head.lines().find_map(|line| line.strip_prefix("location: ")).expect(&head);
    let put = format!("PUT {}", url.strip_prefix(&b.url).unwrap());
    let part =
        |node, range, body| http(node, &put, &format!("Content-Range: bytes {range}\r\n"), body);
    assert!(part(&a, "0-3/*", "1\n2\n").0.contains("bytes=0-3"));
    assert!(part(&b, "2-5/*", "2\n3\n").0.contains("bytes=0-5"));
    assert!(part(&a, "7-8/*", "9\n").0.contains(" 400 "));
    assert_eq!(part(&a, "6-7/8", "4\n").1["jobReference"]["jobId"], "j");
    assert_eq!(part(&b, "*/8", "").1["jobReference"]["jobId"], "j");
    let job = || http(&b, "GET /bigquery/v2/projects/local/jobs/j", "", "").1;
    until("the job ends", || job()["status"]["state"] == "DONE");
    assert_eq!(cluster.folder.column(&format!("d.t --to {}", b.url), "id"), [1, 2, 3, 4]);
}

#[test]
fn a_stream_leaves_a_frozen_node_which_then_changes_nothing() {
    let (cluster, source) = (Cluster::new(), POSTGRES.create_database());
    let sql = |script: &str| POSTGRES.sql(&source, script);
    sql(&format!(
        "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE PUBLICATION p FOR ALL TABLES;
         SELECT pg_create_logical_replication_slot('{source}', 'pgoutput')"
    ));
    let change = |node: &Server, call: &str, body: Value| {
        let (verb, path) = call.split_once(' ').unwrap();
        let (_, mut operation) =
            http(node, &format!("{verb} {HERE}/{path}"), "", &body.to_string());
        let get = format!(
            "GET /v1/{}",
            operation["name"].as_str().unwrap_or_else(|| panic!("{operation}"))
        );
        until("the operation ends", || {
            operation = http(node, &get, "", "").1;
            operation["done"] == true
        });
        assert!(operation["error"].is_null(), "{operation}");
    };
    let first = cluster.node("first");
    create_dataset(&first);
    let login = json!({"hostname": "127.0.0.1", "port": POSTGRES.port(), "database": source,
        "username": Postgres::USER, "password": Postgres::PASSWORD});
    let profile = |id| format!("{}/connectionProfiles/{id}", &HERE[4..]);
    change(
        &first,
        "POST connectionProfiles?connectionProfileId=s",
        json!({"displayName": "s", "postgresqlProfile": login}),
    );
    change(
        &first,
        "POST connectionProfiles?connectionProfileId=d",
        json!({"displayName": "d", "bigqueryProfile": {}}),
    );
    change(
        &first,
        "POST streams?streamId=s",
        json!({"displayName": "s", "backfillAll": {},
        "sourceConfig": {"sourceConnectionProfile": profile("s"),
            "postgresqlSourceConfig": {"replicationSlot": source, "publication": "p"}},
        "destinationConfig": {"destinationConnectionProfile": profile("d"),
            "bigqueryDestinationConfig": {"dataFreshness": "0s", "singleTargetDataset": {"datasetId": "d"}}}}),
    );
    change(&first, "POST streams/s:run", json!({}));
    let ids = |node: &Server| -> Vec<Value> {
        let rows = cluster.folder.run(&format!("cat d.public_t --to {}", node.url)).stdout;
        let mut ids: Vec<_> = lines(&rows).iter().map(|row| row["id"].clone()).collect();
        ids.sort_by_key(Value::as_i64);
        ids
    };
    until("the table is copied", || ids(&first) == [1]);

    let second = cluster.node("second");
    cluster.signal(&first, "STOP");
    // The frozen node's socket takes this row in, and it has not heard of the delete.
    sql("INSERT INTO t VALUES (2)");
    until("the stream moves", || ids(&second) == [1, 2]);
    sql("DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (3)");
    until("the changes arrive", || ids(&second) == [1, 3]);

    cluster.signal(&first, "CONT");
    change(&first, "PATCH streams/s?updateMask=state", json!({"state": "PAUSED"}));
    let stream = http(&second, &format!("GET {HERE}/streams/s"), "", "").1;
    assert_eq!((&stream["state"], &stream["errors"]), (&json!("PAUSED"), &Value::Null));
    let is_active = format!("SELECT active FROM pg_replication_slots WHERE slot_name = '{source}'");
    until("no node reads the slot", || sql(&is_active) == "f");
    assert_eq!(ids(&first), [1, 3]);
}

#[test]
fn a_node_needs_the_key_of_the_first_one() {
    let cluster = Cluster::new();
    let mut first = cluster.serve("first");
    first.env_remove("ROWONCE_SECRET_KEY");
    let _first = cluster.start("first", first);
    for other in
        [&mut cluster.serve("other"), cluster.serve("other").env_remove("ROWONCE_SECRET_KEY")]
    {
        ended(other).fails(1, &["lacks the secret key", "ROWONCE_SECRET_KEY", "secret.key"]);
    }
    let mut second = cluster.serve("second");
    second.env("ROWONCE_SECRET_KEY", cluster.folder.read("first/secret.key"));
    cluster.start("second", second);

    let mut renewing = cluster.serve("third");
    renewing.arg("--new-secret-key");
    cluster.start("third", renewing);
    cluster.node("fourth");
}

#[test]
fn tls_is_verified_and_no_refusal_repeats_a_password() {
    let cluster = Cluster::new();
    cluster.folder.write("ca.pem", &CERTIFICATE[0]);
    cluster.folder.write_certificate();
    let serve = |password: &str, query: &str| {
        let (mut serve, port, database) = (cluster.serve("a"), POSTGRES.port(), &cluster.database);
        serve.env(
            "ROWONCE_STORE",
            format!("postgres://postgres{password}@127.0.0.1:{port}/{database}?{query}"),
        );
        serve.env("PGPASSWORD", Postgres::PASSWORD);
        serve
    };
    ended(&mut serve("", "sslmode=verify-full&sslrootcert=cert.pem"))
        .fails(1, &["certificate", "sslmode"]);
    let refused = ended(&mut serve(":hunter2", "sslmode=require"));
    refused.fails(1, &["password authentication failed"]);
    assert!(!refused.stderr.contains("hunter2"));
    ended(cluster.serve("a").env("ROWONCE_BUCKET", "/srv")).fails(2, &["s3://NAME"]);
    ended(cluster.serve("a").env("AWS_SECRET_ACCESS_KEY", "wrong")).fails(1, &["credentials"]);

    let _node = cluster.start("a", serve("", "sslmode=verify-full&sslrootcert=ca.pem"));
    let encrypted = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
                     WHERE application_name = 'rowonce' AND datname = current_database()";
    assert_eq!(POSTGRES.sql(&cluster.database, encrypted), "t");
}

#[test]
fn an_embedded_store_moves_to_a_cluster_and_back() {
    let cluster = Cluster::new();
    let folder = &cluster.folder;
    folder.write("a.csv", bulky_csv(600));
    folder.ok("load d.t a.csv");
    ended(folder.command("backup first").env("ROWONCE_SECRET_KEY", KEY)).success();
    ended(&mut cluster.command("check")).fails(1, &["there is no store in postgres://"]);
    ended(&mut cluster.command("restore first")).success();
    ended(cluster.serve("a").env("ROWONCE_SECRET_KEY", KEY.repeat(2)))
        .fails(1, &["lacks the secret key"]);

    let node = cluster.node("a");
    folder.ok(&format!("load d.more a.csv --to {}", node.url));
    assert!(ended(&mut cluster.command("check")).success().contains("no damage"));
    ended(&mut cluster.command("backup second")).success();
    for table in ["d.t", "d.more"] {
        assert_eq!(folder.ok(&format!("cat {table} --data second")), folder.ok("cat d.t"));
    }
    ended(&mut cluster.command("restore first")).fails(1, &["holds one already"]);
}

#[test]
fn a_copy_asks_for_the_key_of_its_secrets_whichever_its_backup_was_given() {
    let (folder, wrong) = (Folder::new(), KEY.repeat(2));
    let mut serve = folder.command("serve --listen 127.0.0.1:0 --log error");
    serve.env("ROWONCE_SECRET_KEY", KEY);
    let server = Server::start(serve);
    let profile = json!({"displayName": "s", "postgresqlProfile": {"hostname": "127.0.0.1",
        "port": POSTGRES.port(), "database": "d", "username": "u", "password": "p"}});
    let create = format!("POST {HERE}/connectionProfiles?connectionProfileId=s&force=true");
    http(&server, &create, "", &profile.to_string());
    let get = format!("GET {HERE}/connectionProfiles/s");
    until("the profile is saved", || http(&server, &get, "", "").0.contains(" 200 "));

    for (name, given) in [("right", Some(KEY)), ("wrong", Some(&wrong[..])), ("none", None)] {
        let (cluster, mut backup) = (Cluster::new(), folder.command(&format!("backup {name}")));
        let backup = ended(backup.envs(given.map(|key| ("ROWONCE_SECRET_KEY", key))));
        assert_eq!(backup.stderr.contains("warning"), given != Some(KEY), "{}", backup.stderr);
        backup.success();
        ended(cluster.command("restore").arg(folder.path(name))).success();
        ended(cluster.serve("a").env("ROWONCE_SECRET_KEY", &wrong))
            .fails(1, &["lacks the secret key"]);
        cluster.node("a");
    }
}

#[test]
fn a_node_says_that_it_is_cut_off_and_comes_back_by_itself() {
    let (cluster, link) = (Cluster::new(), Link::to(&[POSTGRES.port()]));
    let mut serve = cluster.serve("a");
    let url = format!(
        "postgres://postgres@127.0.0.1:{}/{}?sslmode=disable",
        link.port(),
        cluster.database
    );
    serve.env("ROWONCE_STORE", url);
    let node = cluster.start("a", serve);
    let answers = |path: &str, code| http(&node, &format!("GET {path}"), "", "").0.contains(code);
    let datasets = "/bigquery/v2/projects/local/datasets";
    link.cut();
    assert!(answers(datasets, " 503 "));
    until("the health check fails", || answers("/healthz", " 503 "));
    link.heal();
    until("service returns", || answers(datasets, " 200 ") && answers("/healthz", " 200 "));
}

#[test]
fn the_console_of_one_node_takes_the_session_and_shows_the_work_of_another() {
    let cluster = Cluster::new();
    cluster.folder.write("token", "secret");
    cluster.folder.write("a.csv", "item\nrooibos\n");
    let [a, b] = ["a", "b"].map(|name| {
        let mut serve = cluster.serve(name);
        serve.args(["--token-file", "token", "--files-root", "."]);
        cluster.start(name, serve)
    });
    let own_form = "Host: localhost:1\r\nOrigin: http://localhost:1";
    let (_, signed_in) = crate::serve::http(&a, "POST /", own_form, "token=secret");
    let cookie = signed_in.lines().find_map(|line| line.strip_prefix("set-cookie: ")).unwrap();
    let headers = format!("{own_form}\r\nCookie: {}", cookie.split(';').next().unwrap());

    let config = cluster.folder.ok(&format!(
        "transfer create local_files d --on-demand -p data_path=a.csv -p skip_leading_rows=1 \
         -p destination_table_name_template=t --to {} --token-file token",
        a.url
    ));
    let run_now = format!("POST /console/transfer?name={}", config.trim());
    assert_eq!(crate::serve::http(&b, &run_now, &headers, "action=run").0, 303);
    for node in [&a, &b] {
        let get = |path: &str| crate::serve::http(node, &format!("GET {path}"), &headers, "");
        until("the row shows", || get("/console/table?name=d.t").1.contains("rooibos"));
        for section in ["/", "/console/replication", "/console/groups", "/console/transfers"] {
            assert_eq!(get(section).0, 200, "{section}");
        }
    }
}
