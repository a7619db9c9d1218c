//! The `rowonce` command.

mod allocator;
mod cluster;
mod commands;
mod database;
mod examples;
mod follow;
mod global;
mod grid;
mod output;
mod progress;
mod secret;
mod signal;
mod time;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use commands::{
    backup, cat, check, compact, completions, groups, load, ls, objects, pipe, replicate, rm,
    schedule, selftest, serve, show, tail, transfer, verify,
};
use global::Global;
use rowonce::load::{InputError, LoadError};

/// Moves rows into BigQuery tables exactly once
#[derive(Parser)]
#[command(name = "rowonce", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    /// Load CSV, JSON, Parquet, Avro or Arrow files into a table, all rows or none, once
    Load(load::Args),
    /// Print a table's rows
    Cat(cat::Args),
    /// List tables
    Ls(ls::Args),
    /// Print a table's columns and size
    Show(show::Args),
    /// Delete a table
    Rm(rm::Args),
    /// Print the changes of tables as they happen
    Tail(tail::Args),
    /// List, describe or delete consumer groups
    Groups(groups::Args),
    /// Keep a keyed table equal to an Oracle NoSQL or rowonce table, by following its changes
    Pipe(pipe::Args),
    /// Copy a database's tables, and then follow their changes
    Replicate(replicate::Args),
    /// List replicated tables, and start or stop their backfills
    Objects(objects::Args),
    /// Compare a database's tables with their copies, value by value
    Verify(verify::Args),
    /// Create, run and inspect scheduled transfers
    Transfer(Box<transfer::Args>),
    /// Print the next runs of a schedule
    Schedule(schedule::Args),
    /// Rewrite the embedded store's tables as Parquet, and remove what has expired
    Compact(compact::Args),
    /// Copy a store to a new folder, as of one moment, while it is in use
    Backup(backup::Args),
    /// Fill an empty store, embedded or of a cluster, from such a copy
    Restore(backup::Args),
    /// Verify every checksum and reference of a store, and name what is damaged
    Check(check::Args),
    /// Serve the embedded store, or be one node of a cluster, over BigQuery's gRPC and REST APIs
    Serve(serve::Args),
    /// Write a few rows in each mode to a destination, and check what it stores
    Selftest(selftest::Args),
    /// Print the script with which a shell completes commands and flags
    Completions(completions::Args),
}

/// Arguments that are wrong whatever the files and tables hold.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

fn main() -> ExitCode {
    let cli = parse();
    match cli.command {
        Command::Serve(_) => allocator::return_large_blocks(),
        Command::Load(_) | Command::Transfer(_) => allocator::keep_freed_blocks(),
        _ => {}
    }
    let outcome = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(run(cli));
        // After a failure, a thread may still be waiting for input.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<output::ReaderLeft>() => ExitCode::SUCCESS,
        Err(error) => {
            output::note(format_args!("error: {error}"));
            ExitCode::from(if is_usage(&error) { 2 } else { 1 })
        }
    }
}

fn parse() -> Cli {
    let matches =
        examples::add_to(Cli::command()).get_matches_from(with_dashes(std::env::args_os()));
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if let Some((_, matches)) = matches.subcommand() {
        cli.global.note_typed(matches);
    }
    cli
}

async fn run(Cli { command, global }: Cli) -> anyhow::Result<()> {
    match command {
        Command::Load(args) => load::run(args, &global).await,
        Command::Cat(args) => cat::run(args, &global).await,
        Command::Ls(args) => ls::run(args, &global).await,
        Command::Show(args) => show::run(args, &global).await,
        Command::Rm(args) => rm::run(args, &global).await,
        Command::Tail(args) => tail::run(args, &global).await,
        Command::Groups(args) => groups::run(args, &global).await,
        Command::Pipe(args) => pipe::run(args, &global).await,
        Command::Replicate(args) => replicate::run(args, &global).await,
        Command::Objects(args) => objects::run(args, &global).await,
        Command::Verify(args) => verify::run(args, &global).await,
        Command::Transfer(args) => transfer::run(*args, &global).await,
        Command::Schedule(args) => schedule::run(args, &global),
        Command::Compact(args) => compact::run(args, &global).await,
        Command::Backup(args) => backup::backup(args, &global).await,
        Command::Restore(args) => backup::restore(args, &global).await,
        Command::Check(args) => check::run(args, &global).await,
        Command::Selftest(args) => selftest::run(args, &global).await,
        Command::Completions(args) => completions::run(args),
        Command::Serve(args) => serve::run(args, &global).await,
    }
}

fn is_usage(error: &anyhow::Error) -> bool {
    error.is::<Usage>()
        || matches!(error.downcast_ref(), Some(rowonce::Error::Name(_)))
        || matches!(error.downcast_ref(), Some(LoadError::Input(InputError::Usage(_))))
}

/// Lets every flag be spelled as `bq` spells them: `--max_bad_records`, `--noreplace`.
fn with_dashes(arguments: impl Iterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    let mut flags_ended = false;
    arguments.filter_map(move |argument| {
        flags_ended |= argument == "--";
        match argument.to_str() {
            Some(flag) if flag.starts_with("--") && !flags_ended => {
                let (name, value) = flag.split_at(flag.find('=').unwrap_or(flag.len()));
                load::respell(format!("{}{value}", name.replace('_', "-"))).map(Into::into)
            }
            _ => Some(argument),
        }
    })
}
