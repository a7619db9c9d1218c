//! `rowonce pipe`

mod columns;
mod destination;
mod label;
mod source;

use anyhow::{Result, anyhow, bail, ensure};
use destination::Destination;
use label::Label;
use rowonce::Client;
use rowonce::consumer::{Fault, Start, StreamedTable};

use crate::follow::{self, Follower, Group};
use crate::global::Global;
use crate::output::{self, short_name};

const EVENTS_PER_POLL: u32 = 10_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The URL of a rowonce server or of Oracle NoSQL; `oci` for Oracle's cloud in the profile's
    /// region; or `local` for the embedded store
    source_url: String,

    /// The table there, by name or OCID
    source_table: String,

    /// The keyed table at --endpoint, as dataset.table. It is created if it is missing
    table: String,

    /// The consumer group, which keeps the progress at the source. Pipes with one group share
    /// the work
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    group: String,

    /// Where a new group begins. TIME is an instant, or how long ago
    #[arg(long, value_name = "earliest|latest|TIME", value_parser = follow::parse_start)]
    #[arg(default_value = "earliest")]
    from: Start,

    /// The destination's key, for a source that has none. The last row of each key stays
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    key: Vec<String>,

    /// Pass over rows with NULL in a column of the key, which a keyed table cannot hold
    #[arg(long)]
    skip_null_keys: bool,

    #[command(flatten)]
    flags: follow::Flags,

    #[command(flatten)]
    source: source::Flags,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<()> {
    let client = global.client().await?;
    let source = args.source.client(&args.source_url, global).await?;
    let (table, place) =
        (short_name(&client, &client.table_name(&args.table)?), client.destination());
    let (from, from_place) = (&args.source_table, source.destination());
    output::note(format_args!("Writing to {table} at {place}, from {from} at {from_place}"));

    let followed = args.flags.table(&source, from).await?;
    let key = key(&followed, &args.key)?;
    followed.schema().key_columns(&key)?;
    let label = Label::new(&args.group, &followed);
    check_it_can_converge(&args, &source, &followed, &client, &label).await?;

    let ocid = followed.ocid().to_owned();
    let group = Group::Named(args.group);
    let mut follower =
        Follower::join(&source, group, [&*ocid], args.from, args.flags, global).await?;
    // After the join, so that one that fails makes no table; and before anything is read.
    let open = async {
        let destination = Destination::open(&client, &args.table, key, &source, followed).await?;
        label.attach(&client, &args.table).await?;
        anyhow::Ok(destination.skip_null_keys(args.skip_null_keys))
    };
    let outcome = copy(&mut follower, open).await;
    follower.leave().await;
    let [upserts, deletes] =
        outcome.map_err(|error| match error.downcast_ref().and_then(rowonce::Error::fault) {
            Some(Fault::FellBehind | Fault::Cleared | Fault::KeyChanged) => {
                anyhow!(
                    "{error}; remove {table} before that, or it keeps rows that the source has lost"
                )
            }
            _ => error,
        })?;

    output::line(match global.json {
        true => serde_json::json!({
            "table": client.table_name(&args.table)?.to_string(),
            "destination": place,
            "upserts": upserts,
            "deletes": deletes,
        })
        .to_string(),
        false => {
            let (upserts, deletes) =
                (output::count(upserts, "upsert"), output::count(deletes, "delete"));
            format!("Wrote {upserts} and {deletes} to {table}")
        }
    })
}

async fn check_it_can_converge(
    args: &Args,
    source: &Client,
    followed: &StreamedTable,
    client: &Client,
    label: &Label,
) -> Result<()> {
    let (Args { group, table, flags, .. }, from) = (args, followed.name());
    // Before the table, since another pipe that starts now labels the table before it reads.
    let read = if flags.force_reset { Vec::new() } else { flags.tables_of(source, group).await? };
    let has_read = read.iter().any(|it| it.has_read);
    if let Some(other) = read.iter().find(|it| it.ocid != followed.ocid()) {
        bail!(
            "the group {group} reads another table, or an earlier one of this name ({}.{}); name \
             another group, or remove {table} and add --force-reset",
            other.compartment,
            other.name
        );
    }
    let Some(existing) = client.find_table(table).await? else {
        ensure!(
            !has_read,
            "the group {group} has begun to read {from}, but {table} does not exist and would lack \
             what was read; add --force-reset to start over, or name another group"
        );
        return Ok(());
    };
    let same = client.streamed_table(&existing.name.path(), None).await;
    ensure!(
        !same.is_ok_and(|same| same.ocid() == followed.ocid()),
        "{table} is the source itself; name another table, or another --endpoint"
    );
    ensure!(
        !has_read || label.is_on(&existing),
        "the group {group} has begun to read {from}, but not into this {table}, which would lack \
         what was read; add --force-reset to start over, or name another group"
    );
    columns::check_scales(table, existing.schema.fields(), followed.schema().fields())
}

/// Returns the acknowledged upserts and deletes.
async fn copy(
    follower: &mut Follower,
    open: impl Future<Output = Result<Destination>>,
) -> Result<[u64; 2]> {
    let Some(mut destination) = follower.keep_alive(open).await.transpose()? else {
        return Ok([0; 2]);
    };
    while let Some(bundle) = follower.next(EVENTS_PER_POLL).await? {
        let Some(stored) = follower.keep_alive(destination.store(&bundle)).await else { break };
        stored?;
        follower.commit(&bundle).await?;
    }
    Ok(destination.counts())
}

fn key(source: &StreamedTable, given: &[String]) -> Result<Vec<String>> {
    let name = source.name();
    match (source.primary_key(), given) {
        ([], []) => bail!(
            "{name} has no primary key, so an event that comes again would double its row; name \
             the columns that tell its rows apart with --key"
        ),
        ([], _) => Ok(given.into()),
        (own, _) if given.is_empty() || own == given => Ok(own.into()),
        (own, _) => bail!("{name} has the primary key {own:?}, which its deletes name; drop --key"),
    }
}
