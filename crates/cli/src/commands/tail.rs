//! `rowonce tail`

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, anyhow};
use rowonce::Client;
use rowonce::consumer::{Bundle, Record, Start, StreamedTable};

use crate::follow::{self, Follower, Group};
use crate::global::Global;
use crate::output;

const EVENTS_PER_POLL: u32 = 5000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The tables, as dataset.table
    #[arg(required = true, value_name = "TABLE")]
    tables: Vec<String>,

    /// Share the events with this group's other members, and go on behind its commits. The tables
    /// replace the group's [default: a group that ends with this command]
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    group: Option<String>,

    /// Where a table that is new to the group begins. TIME is an instant, or how long ago
    /// [default: earliest with --group, otherwise latest]
    #[arg(long, value_name = "earliest|latest|TIME", value_parser = follow::parse_start)]
    from: Option<Start>,

    /// End after this many events
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<u64>,

    #[command(flatten)]
    flags: follow::Flags,
}

/// Turns events into lines.
struct Lines {
    client: Client,
    tables: Vec<StreamedTable>,
    is_for_people: bool,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<()> {
    let client = global.client().await?;
    let mut tables = Vec::new();
    for name in &args.tables {
        tables.push(args.flags.table(&client, name).await?);
    }
    let mut former = match &args.group {
        Some(id) => args.flags.tables_of(&client, id).await?,
        None => Vec::new(),
    };
    former.retain(|old| tables.iter().all(|table| table.ocid() != old.ocid));
    let (group, start) = match args.group {
        Some(id) => (Group::Named(id), args.from.unwrap_or(Start::Earliest)),
        None => (Group::Temporary, args.from.unwrap_or(Start::Latest)),
    };
    let ocids = tables.iter().map(StreamedTable::ocid);
    let mut follower = Follower::join(&client, group, ocids, start, args.flags, global).await?;
    let names: Vec<_> = tables.iter().map(StreamedTable::name).collect();
    output::note(format_args!("Following {} at {}", names.join(", "), client.destination()));
    for old in former {
        let name = format!("{}.{}", old.compartment, old.name);
        output::note(match names.contains(&&*name) {
            true => {
                format!("{name} was made anew; the group leaves the old one and begins at --from")
            }
            false => format!("The group no longer reads {name}, and has lost its commits there"),
        });
    }

    let is_for_people = io::stdout().is_terminal() && !global.json;
    let lines = Lines { client, tables, is_for_people };
    let outcome = print(&mut follower, lines, args.limit.unwrap_or(u64::MAX)).await;
    follower.leave().await;
    outcome
}

async fn print(follower: &mut Follower, mut lines: Lines, mut left: u64) -> Result<()> {
    let mut reader_left = std::pin::pin!(output::reader_left());
    while left > 0 {
        let limit = u32::try_from(left).unwrap_or(u32::MAX).min(EVENTS_PER_POLL);
        let bundle = tokio::select! {
            biased;
            gone = &mut reader_left => return Err(gone.into()),
            bundle = follower.next(limit) => bundle?,
        };
        let Some(bundle) = bundle else { break };
        let write = async {
            let (text, is_whole) = lines.of(&bundle, &mut left).await?;
            // On a thread of its own, since the reader may stall for any time.
            tokio::task::spawn_blocking(move || output::write(&text)).await??;
            anyhow::Ok(is_whole)
        };
        match follower.keep_alive(write).await.transpose()? {
            Some(true) => follower.commit(&bundle).await?,
            _ => break,
        }
    }
    Ok(())
}

impl Lines {
    /// At most `left` lines, and whether those are all. One event may have many records.
    async fn of(&mut self, bundle: &Bundle, left: &mut u64) -> Result<(Vec<u8>, bool)> {
        let mut text = Vec::new();
        for message in bundle.messages() {
            let table = self.table(message.table_ocid()).await?;
            let mut is_fresh = false;
            for record in message.records() {
                let (record, start) = (record?, text.len());
                let Some(rest) = left.checked_sub(1) else { return Ok((text, false)) };
                *left = rest;
                if !self.write(table, &record, &mut text)? && !is_fresh {
                    let ocid = message.table_ocid();
                    self.tables[table] = self.client.streamed_table(ocid, None).await?;
                    is_fresh = true;
                    text.truncate(start);
                    self.write(table, &record, &mut text)?;
                }
            }
        }
        Ok((text, true))
    }

    /// Another member may have given the group other tables.
    async fn table(&mut self, ocid: &str) -> Result<usize> {
        if let Some(known) = self.tables.iter().position(|table| table.ocid() == ocid) {
            return Ok(known);
        }
        self.tables.push(self.client.streamed_table(ocid, None).await?);
        Ok(self.tables.len() - 1)
    }

    /// Returns whether the table, as last seen, has all of the record's fields.
    fn write(&self, table: usize, record: &Record, out: &mut Vec<u8>) -> Result<bool> {
        let table = &self.tables[table];
        let time = jiff::Timestamp::from_millisecond(record.modified_millis())
            .map_err(|_| anyhow!("event {} has no valid time", record.id()))?;
        let change = match (record.is_delete(), table.primary_key()) {
            (true, _) => "delete",
            (false, []) => "insert",
            (false, _) => "upsert",
        };
        if self.is_for_people {
            let mut row = Vec::new();
            let is_known = table.write_row(record, &mut row)?;
            let line = format!("{time:.3}  {}  {change}  {}", table.name(), str::from_utf8(&row)?);
            writeln!(out, "{}", output::printable(&line))?;
            return Ok(is_known);
        }
        out.extend_from_slice(b"{\"table\":");
        serde_json::to_writer(&mut *out, table.name())?;
        out.extend_from_slice(b",\"id\":");
        serde_json::to_writer(&mut *out, record.id())?;
        let partition = record.partition();
        write!(out, r#","time":"{time}","partition":{partition},"change":"{change}","key":"#)?;
        let mut is_known = table.write_key(record, out)?;
        out.extend_from_slice(b",\"row\":");
        match record.is_delete() {
            true => out.extend_from_slice(b"null"),
            false => is_known &= table.write_row(record, out)?,
        }
        out.extend_from_slice(b"}\n");
        Ok(is_known)
    }
}
