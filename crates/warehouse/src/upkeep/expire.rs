//! Removes tables, rows, streams, sessions, jobs, groups and unpublished writes whose time is up.

use futures_util::future::try_join_all;
use rowonce_store::{Txn, now_micros};
use rowonce_transport::Result;
use serde::de::DeserializeOwned;

use super::{PAGE, Tables, Upkeep};
use crate::catalog::drop_table;
use crate::changes::{GROUPS_PREFIX, Group};
use crate::jobs::{JOBS_PREFIX, JobRecord, unfinished_key};
use crate::records::{
    Pages, Read, SESSIONS_PREFIX, STAGINGS_PREFIX, SessionRecord, StagingRecord, StreamRecord,
    TableRecord,
};
use crate::uploads::{SharedUpload, UPLOADS_PREFIX};
use crate::{Warehouse, micros};

/// A stored session or job may hold a megabyte of SQL.
const SESSIONS_PAGE: u32 = 16;

impl Warehouse {
    pub(super) async fn expire_table(
        &self,
        table: &Read<TableRecord>,
        done: &mut Upkeep,
    ) -> Result<()> {
        let mut txn = Txn::new();
        drop_table(&mut txn, table);
        done.expired_tables += u64::from(self.commit(txn).await?);
        Ok(())
    }

    pub(super) async fn expire_streams(
        &self,
        table: &Read<TableRecord>,
        done: &mut Upkeep,
    ) -> Result<()> {
        let expire = |stream: &Read<StreamRecord>, txn: &mut Txn| {
            table.guard(txn.drop_staged(&table.id, stream.name()));
            stream.has_expired(table, &self.options)
        };
        done.expired_streams += self.remove_where(&table.streams_prefix(), PAGE, expire).await?;
        Ok(())
    }

    pub(super) async fn expire_leftovers(&self, done: &mut Upkeep) -> Result<()> {
        let now = now_micros();
        let session = |session: &Read<SessionRecord>, _: &mut Txn| session.expires_micros < now;
        done.expired_sessions += self.remove_where(SESSIONS_PREFIX, SESSIONS_PAGE, session).await?;
        let job = |job: &Read<JobRecord>, txn: &mut Txn| {
            txn.delete(&unfinished_key(&job.key));
            job.has_expired()
        };
        self.remove_where(JOBS_PREFIX, SESSIONS_PAGE, job).await?;
        let group = |group: &Read<Group>, _: &mut Txn| self.is_abandoned(group);
        self.remove_where(GROUPS_PREFIX, SESSIONS_PAGE, group).await?;
        let staging = |staging: &Read<StagingRecord>, txn: &mut Txn| {
            txn.drop_staged(&staging.log, staging.name());
            now - staging.active_micros >= micros(self.options.orphan_grace)
        };
        done.abandoned_writes += self.remove_where(STAGINGS_PREFIX, PAGE, staging).await?;
        let upload = |upload: &Read<SharedUpload>, txn: &mut Txn| {
            txn.drop_log(&upload.key);
            now - upload.active_micros >= micros(self.options.orphan_grace)
        };
        done.abandoned_writes += self.remove_where(UPLOADS_PREFIX, SESSIONS_PAGE, upload).await?;
        // A table that fails holds up neither the others nor the sweep.
        let mut tables = Tables::default();
        while let Some((name, table)) = tables.next(self).await? {
            if let Err(status) = self.expire_rows(&name, &table, now).await {
                tracing::warn!(table = %name, %status, "expired rows were not deleted");
            }
        }
        Ok(())
    }

    /// Deletes each record that `expire` picks, with what that adds to its transaction. A record
    /// that changes meanwhile is in use, and stays.
    async fn remove_where<T: DeserializeOwned>(
        &self,
        prefix: &str,
        page: u32,
        expire: impl Fn(&Read<T>, &mut Txn) -> bool,
    ) -> Result<u64> {
        let (mut removed, mut pages) = (0, Pages::new(prefix, page));
        while let Some(records) = pages.next(self).await? {
            let mut commits = Vec::new();
            for record in records {
                let mut txn = Txn::new();
                if expire(&record, &mut txn) {
                    record.guard(txn.delete(&record.key));
                    commits.push(self.commit(txn));
                }
            }
            removed += try_join_all(commits).await?.into_iter().map(u64::from).sum::<u64>();
        }
        Ok(removed)
    }
}
