//! Joining, changing, committing to, leaving and deleting a group.

use rowonce_group::coordinator::{self, Join, MAX_TABLES, Update};
use rowonce_store::Txn;
use rowonce_wire::DatasetName;
use rowonce_wire::nosql::{ConsumerRequest, CreateConsumer, Fault, Response, Start, TableStart};

use super::{Group, group_key, now_ms};
use crate::nosql::Result;
use crate::nosql::names::dataset_of;
use crate::{Warehouse, invalid};

impl Warehouse {
    /// `home` is the request's own compartment.
    pub(crate) async fn call_group(
        &self,
        home: &DatasetName,
        request: ConsumerRequest,
    ) -> Result<Response> {
        let key_of = |compartment: &Option<String>, id: &str| match compartment {
            Some(other) => group_key(&dataset_of(home.project(), Some(other))?, id),
            None => group_key(home, id),
        };
        let (key, cursor) = match request {
            ConsumerRequest::Create(create) => {
                let key = key_of(&create.compartment, &create.group)?;
                let cursor = self.join(home, &key, create).await?;
                (key, cursor)
            }
            ConsumerRequest::Update { cursor, tables } => {
                let (key, cursor) = self.unseal(&cursor).await?;
                let update = self.update_of(home, &key, &tables).await?;
                let updated = self.with_group(&key, None, |group, observer, now| {
                    group.handle_update(&cursor, update.clone(), observer, now)
                });
                let cursor = updated.await?;
                (key, cursor)
            }
            ConsumerRequest::Commit { ref cursor } | ConsumerRequest::Reset { ref cursor } => {
                let (key, cursor) = self.unseal(cursor).await?;
                let handle = match request {
                    ConsumerRequest::Commit { .. } => Group::handle_commit,
                    _ => Group::handle_reset,
                };
                let handled = self
                    .with_group(&key, None, |group, seen, now| handle(group, &cursor, seen, now));
                let cursor = handled.await?;
                (key, cursor)
            }
            ConsumerRequest::Close { cursor } => {
                let (key, cursor) = self.unseal(&cursor).await?;
                let closed = self.with_group(&key, None, |group, observer, now| {
                    group.handle_close(&cursor, observer, now)
                });
                return match closed.await {
                    Err(error) if error.fault != Some(Fault::UnknownGroup) => Err(error),
                    _ => Ok(Response::Consumer { cursor: None }),
                };
            }
            ConsumerRequest::Delete { group, compartment, force_stop } => {
                self.delete_group(&key_of(&compartment, &group)?, force_stop).await?;
                return Ok(Response::Consumer { cursor: None });
            }
            ConsumerRequest::List { compartment } => {
                return self.list_groups(home.project(), compartment.as_deref()).await;
            }
            ConsumerRequest::Describe { group, compartment } => {
                return self.describe_group(&key_of(&compartment, &group)?).await;
            }
            _ => return Err(crate::unsupported("this call of a consumer").into()),
        };
        Ok(Response::Consumer { cursor: Some(self.seal(&key, &cursor).await?) })
    }

    async fn join(
        &self,
        home: &DatasetName,
        key: &str,
        create: CreateConsumer,
    ) -> Result<coordinator::Cursor> {
        // Repeats are dropped later, so this bounds only the work.
        if create.tables.len() > 4 * MAX_TABLES {
            return Err(coordinator::Error::TooManyTables.into());
        }
        let known = if create.force_reset { None } else { self.read::<Group>(key).await? };
        let mut tables = Vec::new();
        // The member's own tables may be long gone then, and must not keep it out.
        let keeps_tables = create.keep_tables && known.is_some();
        for table in create.tables.iter().filter(|_| !keeps_tables) {
            let start = effective_start(known.as_deref(), table);
            tables.push(self.subscribe(home, &table.ocid, start).await?);
        }
        let join = Join::new(tables)
            .static_id(create.static_id)
            .token(create.token)
            .keep_tables(create.keep_tables)
            .manual(create.manual_commit)
            .interval_ms(create.max_poll_interval_ms.map_or(0, u64::from))
            .force_reset(create.force_reset);
        let new = Group::new(fastrand::u64(..));
        self.with_group(key, (!keeps_tables).then_some(&new), |group, observer, now| {
            group.handle_join(join.clone(), observer, now)
        })
        .await
    }

    async fn update_of(
        &self,
        home: &DatasetName,
        key: &str,
        tables: &[TableStart],
    ) -> Result<Update<super::subscription::Subscription>> {
        match tables {
            [table] if table.remove => Ok(Update::Remove(table.ocid.clone())),
            [table] => {
                let start = effective_start(self.read(key).await?.as_deref(), table);
                Ok(Update::Add(self.subscribe(home, &table.ocid, start).await?))
            }
            _ => Err(invalid("an update adds or removes one table; send one for each").into()),
        }
    }

    async fn delete_group(&self, key: &str, force: bool) -> Result<()> {
        let _turn = self.changes.turns.take(key).await;
        while let Some(group) = self.read::<Group>(key).await? {
            group.check_delete(force, &self.changes.observer.lock(), now_ms())?;
            let mut txn = Txn::new();
            group.guard(txn.delete(key));
            if self.commit(txn).await? {
                break;
            }
        }
        Ok(())
    }
}

/// A table that the group has keeps its commits, so a start time that the retention has passed
/// since must not keep a member out.
fn effective_start(group: Option<&Group>, table: &TableStart) -> Start {
    let is_known = group.is_some_and(|it| it.tables().iter().any(|it| it.id() == table.ocid));
    if is_known && matches!(table.start, Start::AtTime(_)) { Start::Earliest } else { table.start }
}
