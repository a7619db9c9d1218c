//! SIGKILL for `load`, the server or both, at seeded moments.

use std::io::{BufRead, BufReader, Lines, Read};
use std::process::{ChildStderr, Stdio};
use std::time::Duration;

use fastrand::Rng;

use crate::support::{Folder, Running, Server, counts, lines};
use crate::wiretap::{Wiretap, marked};

/// At a kilobyte each, enough for a dozen checkpoints.
const GOOD_ROWS: u64 = 12_000;
const BAD_EVERY: u64 = 500;
const BAD_ROWS: u64 = GOOD_ROWS / BAD_EVERY;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Victim {
    Load,
    Server,
    Both,
}

#[test]
fn an_embedded_load_survives_any_kill() {
    seeds().for_each(|seed| Trial::new(seed, false).run(&[Victim::Load]));
}

#[test]
fn a_remote_load_survives_kills_of_either_side() {
    let victims = [Victim::Load, Victim::Server, Victim::Both];
    seeds().for_each(|seed| Trial::new(seed, true).run(&victims));
}

/// `ROWONCE_CRASH_SEEDS` asks for more.
pub(crate) fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("ROWONCE_CRASH_SEEDS").map_or(3, |count| count.parse().unwrap())
}

struct Trial {
    rng: Rng,
    folder: Folder,
    remote: Option<(Wiretap, Server)>,
    /// The most rows that any run has reported as saved.
    saved: u64,
}

struct Load {
    process: Running,
    notes: Lines<BufReader<ChildStderr>>,
}

impl Trial {
    fn new(seed: u64, is_remote: bool) -> Self {
        println!("seed {seed}");
        let folder = Folder::new();
        folder.write("a.csv", csv(0..GOOD_ROWS / 2));
        folder.write("b.csv", csv(GOOD_ROWS / 2..GOOD_ROWS));
        let remote = is_remote.then(|| (Wiretap::start(), folder.serve()));
        remote.iter().for_each(|(tap, server)| tap.forward_to(server.address()));
        Self { rng: Rng::with_seed(seed), folder, remote, saved: 0 }
    }

    fn run(mut self, victims: &[Victim]) {
        let (mut resumed_runs, mut rows_heard) = (0, 0);
        let report = loop {
            let (saved_before, heard) = (self.saved, self.remote.as_ref().map(|it| it.0.listen()));
            let report = self.run_until_killed(victims);
            let heard = heard.map_or(vec![], |heard| heard.lock().unwrap().clone());
            let resent = heard.iter().find(|&&row| row < saved_before);
            assert_eq!(resent, None, "{saved_before} rows were saved before this run");
            rows_heard += heard.len() as u64;
            resumed_runs += u32::from(saved_before > 0);
            match report {
                Some(report) => break report,
                None => self.assert_all_or_nothing_is_visible(),
            }
        };
        assert!(resumed_runs > 0, "no kill came after a checkpoint");
        assert!(
            self.remote.is_none() || rows_heard > GOOD_ROWS * 9 / 10,
            "the tap heard too little"
        );

        // Zeros follow a kill between the end of a load and its report.
        let totals = [GOOD_ROWS + BAD_ROWS, GOOD_ROWS, BAD_ROWS];
        assert!(report == totals || report == [0; 3] && self.saved == GOOD_ROWS, "{report:?}");
        assert_eq!(self.folder.counts(&self.load_words()), [0; 3]);
        self.assert_each_record_is_in_one_place();
    }

    /// The counts of the run, if it got to report them.
    fn run_until_killed(&mut self, victims: &[Victim]) -> Option<[u64; 3]> {
        let mut command = self.folder.command(&format!("{} --json", self.load_words()));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let notes = BufReader::new(child.stderr.take().unwrap()).lines();
        let (mut load, saved_before) = (Load { process: Running(child), notes }, self.saved);
        loop {
            // The moment is some way past the start, or past one of the next checkpoints.
            let checkpoints = self.rng.usize(0..3);
            let has_ended =
                !(0..checkpoints).all(|_| self.next_checkpoint(&mut load, saved_before));
            std::thread::sleep(Duration::from_micros(
                self.rng.u64(0..1 << 16) >> self.rng.u8(0..6),
            ));
            let victim = *self.rng.choice(victims).unwrap();
            if victim != Victim::Server && !has_ended {
                load.process.0.kill().unwrap();
            }
            if victim != Victim::Load {
                self.restart_server();
            }
            if victim != Victim::Server || has_ended {
                break;
            }
        }
        while self.next_checkpoint(&mut load, saved_before) {}
        let mut stdout = String::new();
        load.process.0.stdout.take().unwrap().read_to_string(&mut stdout).unwrap();
        let code = load.process.0.wait().unwrap().code();
        assert!(matches!(code, None | Some(0)), "the load failed");
        lines(&stdout).first().map(counts)
    }

    /// Reads up to the next checkpoint, unless the load ends first.
    fn next_checkpoint(&mut self, load: &mut Load, saved_before: u64) -> bool {
        load.notes.by_ref().map(Result::unwrap).any(|note| {
            println!("{note}");
            let is_checkpoint = note.starts_with("Saved ");
            if !is_checkpoint && !note.starts_with("Resuming after ") {
                return false;
            }
            let rows = note.replace(|c: char| !c.is_ascii_digit(), "").parse().unwrap();
            assert!(rows >= saved_before, "the load began again before row {saved_before}");
            self.saved = rows;
            is_checkpoint
        })
    }

    fn restart_server(&mut self) {
        let (tap, server) = self.remote.as_mut().unwrap();
        server.process.0.kill().unwrap();
        *server = self.folder.serve();
        tap.forward_to(server.address());
    }

    fn load_words(&self) -> String {
        let endpoint = self.remote.as_ref().map_or("local", |(tap, _)| &tap.url);
        format!(
            "load d.t a.csv b.csv --schema id:INT64,mark:STRING,padding:STRING --to {endpoint} \
             --max-bad-records {BAD_ROWS} --rejects bad.ndjson --checkpoint-interval 0 --verbose"
        )
    }

    fn store(&self) -> &str {
        if self.remote.is_some() { "served" } else { "data" }
    }

    fn assert_all_or_nothing_is_visible(&self) {
        let rows = self.folder.run(&format!("cat d.t --data {}", self.store())).stdout;
        let rows = rows.lines().count() as u64;
        assert!(
            rows == 0 || rows == GOOD_ROWS && self.saved == GOOD_ROWS,
            "{rows} rows are visible"
        );
    }

    fn assert_each_record_is_in_one_place(&self) {
        let marks = self.folder.column(&format!("d.t --data {}", self.store()), "mark");
        assert!(marks.into_iter().eq((0..GOOD_ROWS).map(mark)), "rows are lost, doubled or moved");
        let rejects = lines(&self.folder.read("bad.ndjson"));
        let values: Vec<_> = rejects.iter().map(|reject| &reject["value"]).collect();
        let expected: Vec<_> = (0..BAD_ROWS).map(|n| format!("bad{}", n * BAD_EVERY)).collect();
        assert!(values.iter().copied().eq(&expected), "{values:?}");
    }
}

/// Every hundredth row is a true duplicate of the next, so that its mark is never an earlier one's.
fn twin(row: u64) -> u64 {
    row + u64::from(row.is_multiple_of(100))
}

fn mark(row: u64) -> String {
    marked(twin(row))
}

fn csv(rows: std::ops::Range<u64>) -> String {
    let (mut text, padding) = ("id,mark,padding\n".to_owned(), "x".repeat(1000));
    for row in rows {
        text += &format!("{},{},{padding}\n", twin(row), mark(row));
        if row.is_multiple_of(BAD_EVERY) {
            text += &format!("bad{row},,\n");
        }
    }
    text
}
