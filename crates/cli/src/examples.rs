//! The examples under each `--help`.

use clap::Command;

/// Each is shown under its own command, and under the commands above that.
const EXAMPLES: &[&str] = &[
    "load shop.orders orders.csv",
    "load shop.orders orders.csv --dry-run",
    "load shop.orders 's3://acme/*.json.gz' --max-bad-records 10 --rejects bad.ndjson",
    "load shop.stock stock.parquet --replace --endpoint bigquery --project acme",
    "cat shop.orders --where \"quantity > 1\" --limit 10",
    "cat shop.orders --format csv",
    "ls shop",
    "show shop.orders --json",
    "rm shop.orders",
    "tail shop.orders --from earliest --once",
    "tail shop.orders shop.stock --group billing",
    "groups ls",
    "groups show billing",
    "groups delete billing --force",
    "pipe http://127.0.0.1:9050 shop.stock copy.stock --group copier",
    "replicate postgres://app@db/shop shop --check",
    "replicate postgres://app@db/shop shop --include 'public.order*'",
    "replicate mysql://app@db/shop shop --once",
    "objects ls",
    "objects start-backfill public.orders --where \"id > 7\"",
    "objects stop-backfill public.orders",
    "verify postgres://app@db/shop shop",
    "transfer sources local_files",
    "transfer create local_files shop --name orders --schedule 'every day 02:00' \\\n      \
     -p data_path='/srv/drop/*.csv' -p destination_table_name_template=orders",
    "transfer ls",
    "transfer show orders",
    "transfer update orders --schedule 'every 6 hours'",
    "transfer rm orders",
    "transfer run orders --wait",
    "transfer run orders --start-time 2026-01-01 --end-time 2026-01-08",
    "transfer runs orders --state failed",
    "transfer logs orders",
    "transfer cancel orders",
    "schedule '1st,3rd monday of month 15:30' --count 3",
    "compact --retention 1d",
    "backup copy",
    "restore copy --data restored",
    "restore copy --store postgres://rowonce@db/rowonce --bucket s3://acme/rowonce",
    "check",
    "serve",
    "serve --ephemeral --listen 127.0.0.1:0",
    "serve --store postgres://rowonce@db/rowonce --bucket s3://acme/rowonce",
    "selftest scratch --endpoint bigquery --project acme",
    "completions bash > rowonce.bash",
    "completions zsh > _rowonce",
    "completions fish > rowonce.fish",
];

pub(crate) fn add_to(program: Command) -> Command {
    let is_main_job = |name: &&str| ["load", "cat", "tail", "replicate", "serve"].contains(name);
    let names = program.get_subcommands().map(Command::get_name).filter(is_main_job);
    let help = list(names.filter_map(|name| under(name).next()));
    program.after_help(help).mut_subcommands(|command| add(command, ""))
}

fn add(command: Command, above: &str) -> Command {
    let path = format!("{above}{}", command.get_name());
    command
        .after_help(list(under(&path)))
        .mut_subcommands(|command| add(command, &format!("{path} ")))
}

fn under(path: &str) -> impl Iterator<Item = &'static str> {
    EXAMPLES.iter().copied().filter(move |example| {
        example.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    })
}

fn list<'a>(examples: impl Iterator<Item = &'a str>) -> String {
    examples.fold("Examples:".into(), |text, example| text + "\n  rowonce " + example)
}

#[cfg(test)]
mod tests {
    use clap::{Command, CommandFactory};

    use super::{EXAMPLES, add_to};
    use crate::Cli;

    #[test]
    fn every_help_has_an_example_of_its_command() {
        fn check(command: &Command, path: &str) {
            let help = command.get_after_help().unwrap().to_string();
            assert!(help.contains(&format!("\n  {path}")), "{path} has no example");
            for below in command.get_subcommands() {
                check(below, &format!("{path} {}", below.get_name()));
            }
        }
        check(&add_to(Cli::command()), "rowonce");
    }

    #[test]
    fn every_example_parses() {
        for example in EXAMPLES {
            let words = shlex::split(&format!("rowonce {example}").replace("\\\n", "")).unwrap();
            let arguments = words.into_iter().take_while(|word| word != ">");
            if let Err(error) = Cli::command().try_get_matches_from(arguments) {
                panic!("{example}: {error}");
            }
        }
    }
}
