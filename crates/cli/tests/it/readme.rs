//! The README's commands, as they stand there.

use std::fs;
use std::path::Path;

use object_store::ObjectStoreExt;
use rowonce_testbed::{Minio, Postgres};

use crate::buckets::minio_client;
use crate::file_sources::gzip;
use crate::support::{BINARY, Ended, Folder, Server, lines};

/// `cargo xtask test` runs this very test, and `cargo xtask package` installs.
const RUN_ELSEWHERE: [&str; 2] = ["cargo xtask test", "cargo install --locked --path crates/cli"];

#[tokio::test]
async fn commands_work_with_postgres_and_minio() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folder = Folder::new();
    std::os::unix::fs::symlink(root.join("examples"), folder.path("examples")).unwrap();
    let (postgres, minio) = (Postgres::start(), Minio::start());
    let (database, bucket) = (postgres.create_database(), minio.create_bucket());
    postgres
        .sql(&database, "CREATE TABLE stock (id int PRIMARY KEY); INSERT INTO stock VALUES (7)");
    let sales = gzip("total\n12\n").into();
    minio_client(&minio, &bucket).put(&"may.csv.gz".into(), sales).await.unwrap();

    for line in shell_lines(&fs::read_to_string(root.join("README.md")).unwrap()) {
        let script = (line.replace("cargo run --", "rowonce"))
            .replace("postgres://app@db/shop", &format!("'{}'", postgres.url(&database)))
            .replace("s3://acme", &format!("s3://{bucket}"));
        let mut shell = folder.program("/bin/sh");
        shell.args(["-c", &format!("exec {script}")]).envs(minio.variables());
        shell.env("PATH", Path::new(BINARY).parent().unwrap());
        if line.starts_with("rowonce serve") {
            shell.env("ROWONCE_LISTEN", "127.0.0.1:0");
            let server = Server::start(shell);
            assert!(folder.ok(&format!("ls --endpoint {}", server.url)).contains("orders"));
        } else {
            Ended::from(shell.output().unwrap()).success();
        }
    }

    let sample = fs::read_to_string(root.join("examples/orders.csv")).unwrap();
    assert_eq!(lines(&folder.ok("cat shop.orders")).len(), sample.lines().count() - 1);
    assert_eq!(folder.column("shop.public_stock", "id"), [7]);
    assert_eq!(folder.column("shop.sales", "total"), [12]);
}

fn shell_lines(markdown: &str) -> Vec<String> {
    let blocks = markdown.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let lines = blocks.flat_map(str::lines).filter(|line| !RUN_ELSEWHERE.contains(line));
    lines.map(String::from).collect()
}
