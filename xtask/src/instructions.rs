//! `cargo xtask instructions`

use std::env::consts::{ARCH, OS};
use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result, ensure};

use crate::bench;
use crate::shell::{self, cargo, command};

const RECORD: &str = "benches/instructions.txt";
const TOLERANCE_PERCENT: f64 = 5.0;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Rewrite benches/instructions.txt instead of comparing with it
    #[arg(long)]
    record: bool,
}

/// Instructions per row for each path, and what they depend on besides the code.
#[derive(Debug, PartialEq)]
struct Counts {
    platform: String,
    compiler: String,
    paths: Vec<(String, u64)>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    if args.record {
        let text = Counts::measure()?.to_text();
        print!("{text}");
        return fs::write(RECORD, text).with_context(|| format!("cannot write {RECORD}"));
    }
    let text = fs::read_to_string(RECORD).map_err(anyhow::Error::from);
    let recorded = text
        .and_then(|text| Counts::parse(&text))
        .with_context(|| format!("cannot read {RECORD}, which --record writes"))?;
    recorded.check_platform(&platform())?;
    Counts::measure()?.compare(&recorded)
}

impl Counts {
    fn measure() -> Result<Self> {
        shell::read(&mut command("valgrind", "--version"))
            .context("counting needs valgrind; install it, as with `apt-get install valgrind`")?;
        shell::run(cargo(bench::BUILD).args(["--bin", "instructions"]))?;
        let folder = shell::target_dir().join("instructions");
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        let mut valgrind = command(
            "valgrind",
            "--quiet --tool=callgrind --callgrind-out-file=path \
             --toggle-collect=instructions::counted --dump-after=instructions::counted",
        );
        // Callgrind counts a `rep` instruction once for each byte, so copies would drown the rest.
        let tunables = "glibc.cpu.x86_rep_movsb_threshold=0x7fffffff:\
                        glibc.cpu.x86_rep_stosb_threshold=0x7fffffff";
        valgrind.env("GLIBC_TUNABLES", tunables).current_dir(&folder);
        let listed = shell::read(valgrind.arg(shell::target_dir().join("release/instructions")))?;
        let count = |(line, number)| {
            let (name, rows) = name_and_number(line)?;
            let total = fs::read_to_string(folder.join(format!("path.{number}")))
                .ok()
                .and_then(|profile| total(&profile))
                .with_context(|| format!("callgrind counted nothing for {name}"))?;
            Ok((name, total.div_ceil(rows)))
        };
        let paths = listed.lines().zip(1..).map(count).collect::<Result<_>>()?;
        let compiler = shell::read(&mut command("rustc", "--version"))?.trim().into();
        Ok(Self { platform: platform(), compiler, paths })
    }

    fn parse(text: &str) -> Result<Self> {
        let mut lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        let mut header = || lines.next().map(String::from).context("it ends early");
        let (platform, compiler) = (header()?, header()?);
        Ok(Self { platform, compiler, paths: lines.map(name_and_number).collect::<Result<_>>()? })
    }

    fn to_text(&self) -> String {
        let Self { platform, compiler, paths } = self;
        let title = "# Instructions per row, written by `cargo xtask instructions --record`.";
        let mut text = format!("{title}\n{platform}\n{compiler}\n\n");
        for (name, count) in paths {
            _ = writeln!(text, "{name:<16}{count:>7}");
        }
        text
    }

    fn check_platform(&self, here: &str) -> Result<()> {
        ensure!(
            self.platform == here,
            "{RECORD} was counted on {}, and says nothing about {here}; \
             run with --record before your change, and compare after it",
            self.platform
        );
        Ok(())
    }

    fn compare(&self, recorded: &Self) -> Result<()> {
        let names = |counts: &Self| counts.paths.iter().map(|it| it.0.clone()).collect::<Vec<_>>();
        ensure!(names(self) == names(recorded), "{RECORD} lists other paths; run with --record");
        if self.compiler != recorded.compiler {
            println!("The record is from {}, and this is {}.", recorded.compiler, self.compiler);
        }
        println!("{:<16}{:>9}{:>9}", "per row", "recorded", "now");
        let mut dearer = Vec::new();
        for ((name, now), (_, before)) in self.paths.iter().zip(&recorded.paths) {
            let percent = (*now as f64 - *before as f64) * 100.0 / *before as f64;
            println!("{name:<16}{before:>9}{now:>9}{percent:>+8.1}%");
            dearer.extend((percent > TOLERANCE_PERCENT).then_some(name.as_str()));
        }
        ensure!(
            dearer.is_empty(),
            "over {TOLERANCE_PERCENT}% more instructions than recorded: {}; \
             if that is intended, run with --record",
            dearer.join(", ")
        );
        Ok(())
    }
}

fn platform() -> String {
    format!("{ARCH}-{OS}")
}

fn name_and_number(line: &str) -> Result<(String, u64)> {
    let parts = line.split_once(' ');
    let parts = parts.and_then(|(name, number)| Some((name.into(), number.trim().parse().ok()?)));
    parts.with_context(|| format!("{line:?} is not a name and a number"))
}

fn total(profile: &str) -> Option<u64> {
    let total = profile.lines().find_map(|line| line.strip_prefix("totals:"))?;
    total.trim().parse().ok().filter(|&total| total > 0)
}

#[cfg(test)]
mod tests {
    use super::Counts;

    fn counts(csv: u64) -> Counts {
        let paths = vec![("struct/events".into(), 400), ("csv/events".into(), csv)];
        Counts { platform: "x86_64-linux".into(), compiler: "rustc 1.95.0".into(), paths }
    }

    #[test]
    fn record_reads_back() {
        assert_eq!(Counts::parse(&counts(1000).to_text()).unwrap(), counts(1000));
    }

    #[test]
    fn only_a_rise_of_over_five_percent_fails() {
        assert!(counts(500).compare(&counts(1000)).is_ok());
        assert!(counts(1050).compare(&counts(1000)).is_ok());
        let error = counts(1051).compare(&counts(1000)).unwrap_err().to_string();
        assert!(error.contains("recorded: csv/events;"), "{error}");
    }

    #[test]
    fn path_without_a_record_fails() {
        let mut recorded = counts(1000);
        recorded.paths.pop();
        assert!(counts(1000).compare(&recorded).is_err());
    }

    #[test]
    fn record_of_another_architecture_is_refused() {
        let error = counts(1000).check_platform("aarch64-linux").unwrap_err().to_string();
        assert!(error.contains("counted on x86_64-linux"), "{error}");
    }
}
