//! SIGKILL for the members of a group, for pipes and for their servers, at seeded moments, while a
//! writer goes on.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fastrand::Rng;
use rowonce::Client;
use rowonce::writer::{ChangeType, row};
use serde_json::{Value, json};

use crate::crash::seeds;
use crate::following::{Source, sorted_rows, until};
use crate::support::{Folder, Running, Server};
use crate::wiretap::Wiretap;

const KEYS: u64 = 50;
const KILLS: usize = 12;
/// The members append all their output to this one file, which so has it in the order of time.
const LOG: &str = "members.log";

#[test]
fn three_members_get_every_event_in_order_and_repeat_only_what_is_uncommitted() {
    let mut repeats = 0;
    for seed in seeds() {
        let mut trial = Trial::new(seed, &["served"]);
        let tail = format!("tail d.t --group g --verbose --endpoint {}", trial.url(0));
        let changes = trial.run(&tail, 3);
        repeats += check_deliveries(&trial.folder.read(LOG), &changes);
    }
    println!("{repeats} events were repeated");
}

#[test]
fn two_pipes_end_equal_to_their_source() {
    for seed in seeds() {
        let mut trial = Trial::new(seed, &["served", "copied"]);
        let pipe =
            format!("pipe {} d.t d.t --group g --verbose --to {}", trial.url(0), trial.url(1));
        trial.run(&pipe, 2);
        let original = sorted_rows(&trial.folder, "d.t --data served");
        assert!(!original.is_empty());
        assert_eq!(sorted_rows(&trial.folder, "d.t --data copied"), original);
    }
}

struct Trial {
    rng: Rng,
    folder: Folder,
    /// The first has the source.
    servers: Vec<(&'static str, Wiretap, Server)>,
}

/// For each key, what its changes were in their order: a version, or null for a delete.
type Changes = HashMap<u64, Vec<Value>>;

impl Trial {
    fn new(seed: u64, stores: &[&'static str]) -> Self {
        println!("seed {seed}");
        let folder = Folder::with(LOG, "");
        let serve = |&store: &&'static str| {
            let tap = Wiretap::start();
            let server = serve(&folder, store, &tap);
            (store, tap, server)
        };
        Self { rng: Rng::with_seed(seed), servers: stores.iter().map(serve).collect(), folder }
    }

    fn url(&self, server: usize) -> &str {
        &self.servers[server].1.url
    }

    /// Returns once the group has committed all that the writer wrote.
    fn run(&mut self, words: &str, count: usize) -> Changes {
        let source = Source::open(Client::connect(self.url(0)), "id:INT64,version:INT64");
        let mut members: Vec<_> = (0..count).map(|at| self.start(words, at)).collect();
        let (is_over, mut rng) = (AtomicBool::new(false), self.rng.fork());
        let changes = std::thread::scope(|scope| {
            let writer =
                scope.spawn(|| source.runtime.block_on(write(&source, &mut rng, &is_over)));
            // Also after a panic, which would otherwise wait for the writer for ever.
            let over = SetOnDrop(&is_over);
            (0..KILLS).for_each(|_| self.kill_one(words, &mut members));
            drop(over);
            writer.join().unwrap()
        });
        until(|| {
            self.check_members(words, &mut members);
            source.runtime.block_on(source.client.group("g", None)).unwrap().lag() == 0
        });
        changes
    }

    /// The moment is some way past the next progress of any member.
    fn kill_one(&mut self, words: &str, members: &mut [Running]) {
        let commits = |folder: &Folder| folder.read(LOG).matches("Committed ").count();
        let before = commits(&self.folder);
        until(|| {
            self.check_members(words, members);
            commits(&self.folder) > before
        });
        std::thread::sleep(Duration::from_micros(self.rng.u64(0..1 << 16) >> self.rng.u8(0..6)));
        let victim = self.rng.usize(..members.len() + self.servers.len());
        if let Some(member) = members.get_mut(victim) {
            member.0.kill().unwrap();
            member.0.wait().unwrap();
            *member = self.start(words, victim);
        } else {
            let (store, tap, server) = &mut self.servers[victim - members.len()];
            server.process.0.kill().unwrap();
            *server = serve(&self.folder, store, tap);
        }
    }

    /// A member may give up only on a server that was down when it started.
    fn check_members(&self, words: &str, members: &mut [Running]) {
        for (at, member) in members.iter_mut().enumerate() {
            if member.0.try_wait().unwrap().is_some() {
                let log = self.folder.read(LOG);
                let error = log.lines().rfind(|line| line.contains("error: ")).unwrap_or_default();
                assert!(error.contains("retrying for 3 s"), "a member has ended: {error}");
                *member = self.start(words, at);
            }
        }
    }

    /// The first comes back as another member, so that its predecessor has to be evicted.
    fn start(&self, words: &str, at: usize) -> Running {
        let mut command = self.folder.command(&format!("{words} --max-poll-interval 3s"));
        if at == 0 {
            command.args(["--member", &fastrand::u64(..).to_string()]);
        }
        let log = || File::options().append(true).open(self.folder.path(LOG)).unwrap();
        Running(command.stdout(log()).stderr(log()).spawn().unwrap())
    }
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn serve(folder: &Folder, store: &str, tap: &Wiretap) -> Server {
    let words = format!("serve --listen 127.0.0.1:0 --data {store} --log error");
    let server = Server::start(folder.command(&words));
    tap.forward_to(server.address());
    server
}

/// A key's changes often share a batch, and so their time.
async fn write(source: &Source, rng: &mut Rng, is_over: &AtomicBool) -> Changes {
    let writer = source.client.writer::<()>("d.t").upsert().await.unwrap();
    let (mut changes, mut version) = (Changes::new(), 0_u64);
    while !is_over.load(Ordering::Relaxed) {
        for _ in 0..rng.u32(1..20) {
            version += 1;
            let id = rng.u64(..KEYS);
            let history = changes.entry(id).or_default();
            let is_delete = rng.u8(..5) == 0 && history.last().is_some_and(Value::is_u64);
            history.push(if is_delete { Value::Null } else { version.into() });
            let change = if is_delete { ChangeType::Delete } else { ChangeType::Upsert };
            let row = json!({"id": id, "version": version});
            writer.apply(change, Some(version.into()), row::Value(&row)).await.unwrap();
        }
        writer.flush().await.unwrap();
    }
    changes
}

/// Returns how many events were repeated.
fn check_deliveries(log: &str, written: &Changes) -> usize {
    let (mut printed, mut committed) = (Vec::<String>::new(), HashSet::new());
    let (mut seen, mut delivered) = (HashMap::new(), Changes::new());
    for line in log.lines() {
        // A kill may cut a line short, and the next writer then goes on in it.
        if let Some((_, note)) = line.split_once("Committed ") {
            let (count, last) = (note.split(' ').next().unwrap(), note.rsplit(' ').next().unwrap());
            let count: usize = count.replace(',', "").parse().unwrap();
            let end = printed.iter().rposition(|id| id == last).unwrap() + 1;
            committed.extend(printed[end - count..end].iter().cloned());
        } else if let Some(start) = line.rfind("{\"table\"")
            && let Ok(event) = serde_json::from_str::<Value>(&line[start..])
        {
            let id = event["id"].as_str().unwrap().to_owned();
            assert!(!committed.contains(&id), "it was committed, and came again: {event}");
            match seen.insert(id.clone(), event.clone()) {
                Some(first) => assert_eq!(first, event),
                None => {
                    let key = event["key"]["id"].as_u64().unwrap();
                    delivered.entry(key).or_default().push(event["row"]["version"].clone());
                }
            }
            printed.push(id);
        }
    }
    assert!(committed.len() > seen.len() / 2, "too few commits were heard of to check them");
    for (key, history) in written {
        assert_eq!(delivered.get(key), Some(history), "the changes of the key {key}");
    }
    printed.len() - seen.len()
}
