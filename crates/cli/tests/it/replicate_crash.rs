//! Random transactions, DDL and TRUNCATE, while backfills start and stop and `replicate` is killed.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;

use crate::databases::Database;
use crate::support::Running;

const FIRST_ROWS: u32 = 3000;
const ROUNDS: usize = 8;
const TABLES: [&str; 3] = ["keyed", "paired", "loose"];

/// Writes SQL for tables whose columns are `id`, `v` and whatever DDL has added.
struct Author {
    rng: Rng,
    is_postgres: bool,
    /// Gives every value and every new key a number of its own.
    counter: u32,
    added: BTreeMap<&'static str, Vec<String>>,
}

/// `ROWONCE_CRASH_SEEDS` asks for more.
pub(crate) fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("ROWONCE_CRASH_SEEDS").map_or(1, |count| count.parse().unwrap())
}

pub(crate) fn merge_through_kills(database: &Database, seed: u64) {
    println!("seed {seed}");
    let mut author = Author::new(database, seed);
    database.sql(&author.create(&TABLES));
    for _ in 0..ROUNDS {
        let scripts: Vec<_> = (0..4).map(|_| author.merge_script()).collect();
        round(database, "", &scripts, &TABLES, &mut author.rng);
    }
    // A backfill that was stopped has left its table incomplete, as it says.
    database.folder.run(&database.words("replicate", "--once"));
    for object in database.folder.json("objects ls").as_array().unwrap() {
        if object["state"] == "STOPPED" {
            database
                .folder
                .ok(&format!("objects start-backfill {}", object["id"].as_str().unwrap()));
        }
    }
    database.folder.ok(&database.words("replicate", "--once"));

    for table in TABLES {
        let columns = author.columns(table);
        let select = format!("SELECT concat_ws(' ', {}) FROM {table}", columns.join(", "));
        let mut balance = BTreeMap::<String, i64>::new();
        database.sql(&select).lines().for_each(|row| *balance.entry(row.into()).or_default() += 1);
        for row in database.copy_of(table, "") {
            let values = columns.iter().map(|name| &row[name]).filter(|value| !value.is_null());
            let text = values.map(plain).collect::<Vec<_>>().join(" ");
            let is_deleted = row["datastream_metadata"]["is_deleted"] == true;
            *balance.entry(text).or_default() -= if is_deleted { -1 } else { 1 };
        }
        balance.retain(|_, count| *count != 0);
        let first: Vec<_> = balance.iter().take(10).collect();
        assert!(balance.is_empty(), "{} rows of {table} differ: {first:?}", balance.len());
    }
    database.folder.ok(&database.words("verify", ""));
    database.folder.ok(&database.words("replicate", "--drop"));
}

pub(crate) fn history_through_kills(database: &Database, seed: u64) {
    println!("seed {seed}");
    let mut author = Author::new(database, seed);
    database.sql(&author.create(&["keyed"]));
    let mut ids: Vec<_> = (1..=FIRST_ROWS).collect();
    // Until the first backfill is through, an insert is either in it or after it.
    for _ in 0..ROUNDS / 2 {
        let mut insert = |_| {
            ids.push(author.next());
            format!("INSERT INTO keyed VALUES ({}, 0);", ids[ids.len() - 1])
        };
        let scripts: Vec<String> = (0..4).map(|_| (0..30).map(&mut insert).collect()).collect();
        round(database, "--append-only", &scripts, &[], &mut author.rng);
    }
    database.folder.ok(&database.words("replicate", "--append-only --once"));
    let before = history(database);
    let mut inserted: Vec<_> = before.iter().map(|(_, told)| told.clone()).collect();
    inserted.sort_by_key(|told| (told.len(), told.clone()));
    assert!(inserted.iter().cloned().eq(ids.iter().map(|id| format!("INSERT {id}"))));

    let mut expected = Vec::new();
    for _ in 0..ROUNDS {
        let scripts: Vec<_> =
            (0..4).map(|_| author.history_script(&mut ids, &mut expected)).collect();
        round(database, "--append-only", &scripts, &["keyed"], &mut author.rng);
    }
    database.folder.ok(&database.words("replicate", "--append-only --once"));
    let is_change = |(number, _): &(String, _)| !number.contains("FFFFFFFFFFFF/");
    let changes = history(database).into_iter().skip(before.len()).filter(is_change);
    assert_eq!(changes.map(|(_, told)| told).collect::<Vec<_>>(), expected);
    database.folder.ok(&database.words("replicate", "--drop"));
}

/// Runs the scripts, and beside them a replicator that is killed at some moment.
fn round(database: &Database, flags: &str, scripts: &[String], backfilled: &[&str], rng: &mut Rng) {
    let mut command = database.folder.command(&database.words("replicate", flags));
    command.env("ROWONCE_CHUNK_ROWS", "400").stderr(Stdio::piped());
    let mut replicator = Running(command.spawn().unwrap());
    let mut notes = BufReader::new(replicator.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    if rng.u8(..4) > 0 {
        let is_following = |note: String| {
            println!("{note}");
            note == "Following the log"
        };
        assert!(notes.any(is_following), "it has ended by itself");
    }
    std::thread::scope(|scope| {
        scope.spawn(|| scripts.iter().for_each(|script| drop(database.sql(script))));
        for _ in 0..rng.u8(1..5) {
            // Only picks the moment. Whether the job's state allows the step is left to chance.
            std::thread::sleep(Duration::from_millis(rng.u64(..300)));
            if let Some(table) = rng.choice(backfilled) {
                let step = if rng.u8(..3) == 0 { "stop" } else { "start" };
                database.folder.run(&format!("objects {step}-backfill {table}"));
            }
        }
        let ended = replicator.0.try_wait().unwrap();
        drop(replicator);
        notes.for_each(|note| println!("{note}"));
        assert_eq!(ended, None, "it has ended by itself");
    });
}

/// Each row's sequence number, and its change type with its id, in the order of the numbers.
fn history(database: &Database) -> Vec<(String, String)> {
    let told = |row: &Value| {
        let metadata = &row["datastream_metadata"];
        let change = format!("{} {}", plain(&metadata["change_type"]), row["id"]);
        (plain(&metadata["change_sequence_number"]), change)
    };
    let mut rows: Vec<_> = database.copy_of("keyed", "").iter().map(told).collect();
    rows.sort();
    rows
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

impl Author {
    fn new(database: &Database, seed: u64) -> Self {
        let (rng, is_postgres) = (Rng::with_seed(seed), database.is_postgres());
        Self { rng, is_postgres, counter: FIRST_ROWS, added: BTreeMap::new() }
    }

    fn next(&mut self) -> u32 {
        self.counter += 1;
        self.counter
    }

    fn columns(&self, table: &str) -> Vec<String> {
        let added = self.added.get(table).cloned().unwrap_or_default();
        ["id", "v"].map(String::from).into_iter().chain(added).collect()
    }

    fn create(&self, tables: &[&str]) -> String {
        let rows: Vec<_> = (1..=FIRST_ROWS).map(|id| format!("({id}, 0)")).collect();
        let create = |table: &&str| {
            let key = match *table {
                "keyed" => ", PRIMARY KEY (id))",
                "paired" => ", PRIMARY KEY (v, id))",
                _ if self.is_postgres => "); ALTER TABLE loose REPLICA IDENTITY FULL",
                _ => ")",
            };
            let rows = rows.join(",");
            format!(
                "CREATE TABLE {table} (id int, v int{key}; INSERT INTO {table} VALUES {rows};\n"
            )
        };
        tables.iter().map(create).collect()
    }

    fn merge_script(&mut self) -> String {
        let mut script = String::new();
        for _ in 0..6 {
            let statements: String = (0..self.rng.u8(1..6)).map(|_| self.statement()).collect();
            let end = if self.rng.u8(..6) == 0 { "ROLLBACK" } else { "COMMIT" };
            script += &format!("BEGIN;\n{statements}{end};\n");
        }
        if self.rng.bool() { script + &self.ddl() } else { script }
    }

    fn statement(&mut self) -> String {
        let (table, new) = (self.rng.choice(TABLES).unwrap(), self.next());
        let (id, span) = (self.rng.u32(1..new), self.rng.u32(..40));
        match self.rng.u8(..6) {
            0 => format!("DELETE FROM {table} WHERE id BETWEEN {id} AND {id} + {span};\n"),
            1 => format!("UPDATE {table} SET id = {new} WHERE id = {id};\n"),
            2 | 3 => {
                format!("UPDATE {table} SET v = {new} WHERE id BETWEEN {id} AND {id} + {span};\n")
            }
            _ if table == "loose" => {
                format!("INSERT INTO loose (id, v) VALUES ({id}, 0), ({id}, 0);\n")
            }
            _ => format!("INSERT INTO {table} (id, v) VALUES ({new}, {id});\n"),
        }
    }

    fn ddl(&mut self) -> String {
        let (table, new) = (self.rng.choice(TABLES).unwrap(), self.next());
        let (added, name) = (self.added.entry(table).or_default(), format!("c{new}"));
        let change = match (self.rng.u8(..7), added.last().cloned()) {
            (0, _) => {
                let rows: Vec<_> = (1..200).map(|id| format!("({id}, {new})")).collect();
                return format!(
                    "TRUNCATE {table}; INSERT INTO {table} (id, v) VALUES {};\n",
                    rows.join(",")
                );
            }
            (1, Some(last)) => {
                added.pop();
                format!("DROP COLUMN {last}")
            }
            (2, Some(last)) => {
                added.splice(added.len() - 1.., [name.clone()]);
                format!("RENAME COLUMN {last} TO {name}")
            }
            (3, Some(last)) if self.is_postgres => {
                format!("ALTER {last} DROP DEFAULT, ALTER {last} TYPE text")
            }
            (3, Some(last)) => format!("MODIFY {last} varchar(20)"),
            (choice, _) => {
                added.push(name.clone());
                format!("ADD COLUMN {name} int{}", if choice == 4 { "" } else { " DEFAULT 7" })
            }
        };
        let fill = added.last().filter(|_| self.rng.bool());
        let fill =
            fill.map(|last| format!("UPDATE {table} SET {last} = '{new}' WHERE id % 97 = 0;\n"));
        format!("ALTER TABLE {table} {change};\n{}", fill.unwrap_or_default())
    }

    fn history_script(&mut self, ids: &mut Vec<u32>, expected: &mut Vec<String>) -> String {
        let mut script = String::from("BEGIN;\n");
        for _ in 0..25 {
            let (at, new) = (self.rng.usize(..ids.len()), self.next());
            let id = ids[at];
            script += &match self.rng.u8(..5) {
                0 => {
                    expected.push(format!("DELETE {}", ids.swap_remove(at)));
                    format!("DELETE FROM keyed WHERE id = {id};\n")
                }
                1 => {
                    ids[at] = new;
                    expected
                        .extend([format!("UPDATE-DELETE {id}"), format!("UPDATE-INSERT {new}")]);
                    format!("UPDATE keyed SET id = {new} WHERE id = {id};\n")
                }
                2 => {
                    ids.push(new);
                    expected.push(format!("INSERT {new}"));
                    format!("INSERT INTO keyed (id, v) VALUES ({new}, 0); COMMIT; BEGIN;\n")
                }
                _ => {
                    expected.push(format!("UPDATE-INSERT {id}"));
                    format!("UPDATE keyed SET v = {new} WHERE id = {id};\n")
                }
            };
        }
        script += "COMMIT;\n";
        if self.rng.u8(..5) == 0 {
            script += &format!("ALTER TABLE keyed ADD COLUMN c{} int DEFAULT 7;\n", self.next());
        }
        script
    }
}
