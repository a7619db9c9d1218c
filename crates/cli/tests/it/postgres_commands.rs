//! `replicate`, `objects` and `verify`, as a user runs them.

use std::process::Stdio;
use std::time::{Duration, Instant};

use rowonce_testbed::Postgres;
use serde_json::json;

use crate::databases::Database;
use crate::support::{Folder, Running, Server, lines};

const SHOP: &str = "CREATE TABLE orders (id int PRIMARY KEY, note text);
                    INSERT INTO orders VALUES (1, 'a'), (2, 'b'), (3, NULL);";

fn until(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(300), "the condition never holds");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn slots(database: &Database) -> String {
    database.sql("SELECT slot_name FROM pg_replication_slots WHERE database = current_database() AND NOT temporary")
}

#[test]
fn once_copies_then_follows_and_drop_leaves_nothing_at_the_source() {
    let database = Database::postgres();
    let (folder, once) = (&database.folder, database.words("replicate", "--once"));
    database.sql(SHOP);
    let first = folder.run(&once);
    assert!(first.stderr.starts_with("Writing to local.d at "), "{}", first.stderr);
    assert!(first.stderr.contains(&format!("the slot {} remains", slots(&database))));
    assert!(!first.stderr.contains(Postgres::PASSWORD));
    assert_eq!(first.success(), "Copied 3 rows and 0 changes of 1 table\n");

    database.sql("DELETE FROM orders WHERE id = 1; UPDATE orders SET note = 'c' WHERE id = 3");
    let report = folder.json(&once);
    assert_eq!((&report["backfilled"], &report["changes"]), (&json!(0), &json!(2)));
    assert_eq!(folder.column("d.public_orders", "note"), ["b", "c"]);

    folder.ok(&database.words("replicate", "--drop"));
    assert_eq!(slots(&database) + &database.sql("SELECT pubname FROM pg_publication"), "");
    assert_eq!(folder.json("objects ls"), json!([]));
    database.sql("DELETE FROM orders WHERE id = 2");
    folder.ok(&once);
    assert_eq!(folder.column("d.public_orders", "note"), ["c"]);
}

#[test]
fn verify_lists_the_keys_that_differ_and_a_backfill_mends_them() {
    let database = Database::postgres();
    let (folder, verify) = (&database.folder, database.words("verify", ""));
    database.sql(SHOP);
    folder.ok(&database.words("replicate", "--once --no-backfill"));
    folder.ok("objects start-backfill orders --where id<>2");
    folder.run("objects start-backfill orders").fails(1, &["PENDING already"]);
    folder.ok(&database.words("replicate", "--once --no-backfill"));
    database.sql("DELETE FROM orders WHERE id = 1; UPDATE orders SET note = '' WHERE id = 3");

    let ended = folder.run(&verify);
    let expected = "public.orders: 2 rows, and 2 in the copy; differs at 3 keys\n  \
                    id=1: only in the copy\n  id=2: missing from the copy\n  \
                    id=3: note is \"\" in the source and NULL in the copy\n";
    assert_eq!(ended.stdout, expected);
    ended.fails(1, &["1 of 1 table not equal"]);

    assert_eq!(folder.json("objects start-backfill public.orders")["trigger"], "MANUAL");
    assert_eq!(folder.json("objects stop-backfill orders")["state"], "STOPPED");
    folder.ok("objects start-backfill orders");
    folder.ok(&database.words("replicate", "--once"));
    assert_eq!(folder.ok(&verify), "public.orders: 2 rows, all equal\n");
    folder.run("objects stop-backfill order").fails(1, &["no stream has a table order"]);
}

#[test]
fn a_lost_slot_fails_for_good_until_it_is_recovered() {
    let database = Database::postgres();
    let (folder, once) = (&database.folder, database.words("replicate", "--once"));
    database.sql(SHOP);
    folder.ok(&once);
    let slot = slots(&database);
    until(|| {
        database.sql(&format!("SELECT active FROM pg_replication_slots WHERE slot_name = '{slot}'"))
            == "f"
    });
    database.sql(&format!(
        "SELECT pg_drop_replication_slot('{slot}'); DELETE FROM orders WHERE id = 1"
    ));
    folder.run(&once).fails(1, &["FAILED_PERMANENTLY", &slot, "--recover"]);
    database.sql(&format!("SELECT pg_create_logical_replication_slot('{slot}', 'pgoutput')"));
    folder.run(&database.words("replicate", "")).fails(1, &["FAILED_PERMANENTLY"]);
    folder.ok(&format!("{once} --recover"));
    folder.ok(&database.words("verify", ""));
}

#[test]
fn a_bad_table_is_named_and_the_others_are_copied() {
    let database = Database::postgres();
    database.sql(&format!(r#"{SHOP} CREATE TABLE twins (id int PRIMARY KEY, "A" int, a int);"#));
    let ended = database.folder.run(&database.words("replicate", "--once"));
    ended.fails(1, &["1 table with errors, public.twins"]);
    assert_eq!(database.copy_of("orders", "").len(), 3);
    assert_eq!(database.folder.json("objects ls")[1]["state"], "UNSUPPORTED");
    database.folder.ok(&database.words("replicate", "--once --exclude public.twins.A"));
    assert_eq!(database.folder.json("objects ls")[1]["state"], "COMPLETED");

    let once = database.words("replicate", "--once --exclude public.twins.A");
    database.sql(r#"CREATE TABLE gone (id int PRIMARY KEY, "A" int, a int)"#);
    database.folder.run(&once).fails(1, &["1 table with errors, public.gone"]);
    database.sql("DROP TABLE gone");
    database.folder.ok(&once);
}

#[test]
fn check_prints_the_fix_and_changes_nothing() {
    let server = Postgres::builder().setting("wal_level", "replica").start();
    server.sql("postgres", SHOP);
    let (folder, url) = (Folder::new(), server.url("postgres"));
    let ended = folder.run(&format!("replicate {url} d --check"));
    assert!(ended.stdout.contains("ALTER SYSTEM SET wal_level"), "{}", ended.stdout);
    ended.fails(1, &["wal_level"]);
    folder.run(&format!("replicate {url} d")).fails(1, &["wal_level"]);
    assert_eq!(server.sql("postgres", "SELECT count(*) FROM pg_publication"), "0");
    folder.run("replicate sqlite://a@b/c d").fails(2, &["postgres://USER@HOST"]);
}

#[test]
fn a_source_or_a_destination_that_goes_away_is_retried() {
    let (source, folder) = (Postgres::start(), Folder::new());
    source.sql(
        "postgres",
        &format!("{SHOP} CREATE TABLE log (n int); ALTER TABLE log REPLICA IDENTITY FULL"),
    );
    let server = folder.serve();
    let (to, address) = (format!("--to {}", server.url), server.address().to_owned());
    let mut command =
        folder.command(&format!("replicate {} d {to} --retry-for 1s", source.url("postgres")));
    let _replicator = Running(command.stderr(Stdio::null()).spawn().unwrap());
    let rows = |table| lines(&folder.run(&format!("cat d.public_{table} {to}")).stdout).len();
    let insert = |n| {
        source.sql(
            "postgres",
            &format!("INSERT INTO orders VALUES ({n}); INSERT INTO log VALUES ({n})"),
        )
    };
    until(|| rows("orders") == 3);

    source.start_again();
    insert(4);
    until(|| (rows("orders"), rows("log")) == (4, 1));
    drop(server);
    insert(5);
    let _server = Server::start(folder.command(&format!("serve --listen {address} --data served")));
    insert(6);
    until(|| (rows("orders"), rows("log")) == (6, 3));
    folder.ok(&format!("verify {} d {to}", source.url("postgres")));
    assert_eq!(folder.json(&format!("objects ls {to}"))[0]["table"], "public.log");
}

#[test]
fn what_is_excluded_stays_out_or_the_mistake_is_named() {
    let database = Database::postgres();
    database.sql(SHOP);
    let mistyped = database.words("replicate", "--once --exclude orders.note");
    database.folder.run(&mistyped).fails(2, &["orders.note names nothing"]);
    database.folder.ok(&database.words("replicate", "--once --exclude public.orders.no*"));
    assert_eq!(database.copy_of("orders", "")[0].get("note"), None);

    let run =
        |flags: &str| database.folder.run(&database.words("replicate", &format!("--once {flags}")));
    run("").fails(2, &["has run with --exclude public.orders.no*", "--reselect"]);
    database.sql("CREATE TABLE other (id int PRIMARY KEY)");
    let narrowed = run("--include other");
    assert!(narrowed.stderr.contains("public.orders is no longer selected"), "{}", narrowed.stderr);
    run("--reselect --append-only").fails(1, &["cannot change"]);
    run("--reselect --exclude public.orders.NOTE").fails(2, &["names nothing"]);
    run("").fails(2, &["--reselect"]);
    assert_eq!(database.copy_of("orders", "")[0].get("note"), None);
    run("--reselect --exclude other").success();
    let widened = run("");
    assert!(widened.stderr.contains("other is no longer excluded"), "{}", widened.stderr);
    widened.success();
    assert_eq!(database.folder.column("d.public_orders", "note")[..2], ["a", "b"]);
}

#[test]
fn a_rename_that_is_undone_loses_no_change() {
    let database = Database::postgres();
    let once = database.words("replicate", "--once");
    database.sql(SHOP);
    for script in [
        "",
        "ALTER TABLE orders RENAME TO o; DELETE FROM o WHERE id = 1; ALTER TABLE o RENAME TO orders",
        "ALTER TABLE orders RENAME note TO n; INSERT INTO orders VALUES (4, 'd');
         ALTER TABLE orders RENAME n TO note",
    ] {
        database.sql(script);
        database.folder.ok(&once);
        database.folder.ok(&database.words("verify", ""));
    }
}

#[test]
fn a_history_shows_the_gap_of_a_table_that_was_made_anew() {
    let database = Database::postgres();
    let once = database.words("replicate", "--once --append-only");
    database.sql(SHOP);
    database.folder.ok(&once);
    database.sql(&format!("DROP TABLE orders; {SHOP}"));
    database.folder.run(&once).fails(1, &["public.orders"]);
}

#[test]
fn a_second_database_does_not_take_the_copies_of_the_first() {
    let (first, second) = (Database::postgres(), Database::postgres());
    first.sql(SHOP);
    second.sql(&format!("{SHOP} DELETE FROM orders"));
    first.folder.ok(&first.words("replicate", "--once"));
    let ended = first.folder.run(&second.words("replicate", "--once"));
    assert!(ended.stderr.contains("is the copy of another table or database"), "{}", ended.stderr);
    assert_eq!(slots(&second), "");
    first.folder.ok(&first.words("verify", ""));

    // Another folder knows of no first stream, and finds the copy's label.
    let server = first.folder.serve();
    let flags = format!("--once --to {}", server.url);
    first.folder.ok(&first.words("replicate", &flags));
    let ended = second.folder.run(&second.words("replicate", &flags));
    assert!(ended.stderr.contains("is the copy of another table or database"), "{}", ended.stderr);
}

#[test]
fn drop_shows_how_to_remove_the_slot_of_a_lost_folder() {
    let database = Database::postgres();
    database.sql(SHOP);
    database.folder.ok(&database.words("replicate", "--once"));
    let sql =
        "SELECT bool_or(active) FROM pg_replication_slots WHERE database = current_database()";
    until(|| database.sql(sql) == "f");
    let ended = Folder::new().run(&database.words("replicate", "--drop"));
    let (_, removal) = ended.stderr.split_once("run: ").expect(&ended.stderr);
    database.sql(removal);
    assert_eq!(slots(&database) + &database.sql("SELECT pubname FROM pg_publication"), "");
}

#[test]
fn objects_says_whether_the_stream_runs_and_takes_the_name_of_a_copy() {
    let database = Database::postgres();
    let folder = &database.folder;
    database.sql(SHOP);
    folder.ok(&database.words("replicate", "--once"));
    assert!(folder.ok("objects ls").contains("(not running)"));
    let started = folder.run("objects start-backfill d.public_orders");
    assert!(started.stderr.contains("the next `rowonce replicate`"), "{}", started.stderr);

    let mut command = folder.command(&database.words("replicate", ""));
    let _replicator = Running(command.stderr(Stdio::null()).spawn().unwrap());
    until(|| folder.json("objects ls")[0]["running"] == true);
    let mistyped = database.words("verify", "").replace(" d ", " typo ");
    folder.run(&mistyped).fails(1, &["give the dataset"]);
}
