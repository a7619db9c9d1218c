//! Data sources, and which of them a project has enrolled. At first it has all.

use rowonce_api::{Result, invalid, refused};
use rowonce_wire::transfer::{
    DataSource, EnrollDataSourcesRequest, GetDataSourceRequest, ListDataSourcesRequest,
    ListDataSourcesResponse, UnenrollDataSourcesRequest,
};
use rowonce_wire::{Code, Status};

use crate::catalog::Entry;
use crate::name::{self, Name};
use crate::service::Service;
use crate::store::{Hidden, Listing, key};

impl Service {
    pub(super) async fn list_sources(
        &self,
        request: ListDataSourcesRequest,
    ) -> Result<ListDataSourcesResponse> {
        let parent = Name::parse("parent", &request.parent, name::PARENT)?;
        let list = format!("{}/dataSources", parent.text);
        let listing = Listing::new(list.clone(), request.page_size, &request.page_token)?;
        let hidden = self.hidden(parent.project).await?;
        let shown =
            self.catalog.entries().filter(|(id, _)| **id > listing.after && !hidden.contains(id));
        let shown = shown.map(|(id, entry)| {
            (id.clone(), DataSource { name: format!("{list}/{id}"), ..entry.metadata.clone() })
        });
        let (data_sources, next_page_token) = listing.answer(listing.page(shown.collect()));
        Ok(ListDataSourcesResponse { data_sources, next_page_token })
    }

    pub(super) async fn get_source(&self, request: GetDataSourceRequest) -> Result<DataSource> {
        let entry = self.find_source(&Name::parse("name", &request.name, name::SOURCE)?).await?;
        Ok(DataSource { name: request.name, ..entry.metadata.clone() })
    }

    pub(super) async fn enroll(&self, request: EnrollDataSourcesRequest) -> Result<()> {
        self.set_hidden(&request.name, &request.data_source_ids, false).await
    }

    pub(super) async fn unenroll(&self, request: UnenrollDataSourcesRequest) -> Result<()> {
        self.set_hidden(&request.name, &request.data_source_ids, true).await
    }

    pub(super) async fn find_source(&self, name: &Name<'_>) -> Result<&Entry> {
        let entry = self.catalog.get(name.ids[0])?;
        match self.is_enrolled(name.project, name.ids[0]).await? {
            true => Ok(entry),
            false => Err(Status::new(Code::NotFound, unenrolled(name.project, name.ids[0]))),
        }
    }

    pub(super) async fn check_enrolled(&self, project: &str, source: &str) -> Result<()> {
        match self.is_enrolled(project, source).await? {
            true => Ok(()),
            false => Err(refused(format_args!("data_source_id: {}", unenrolled(project, source)))),
        }
    }

    pub(crate) async fn is_enrolled(&self, project: &str, source: &str) -> Result<bool> {
        Ok(self.hidden(project).await?.iter().all(|hidden| hidden != source))
    }

    async fn hidden(&self, project: &str) -> Result<Vec<String>> {
        Ok(self.store.get::<Hidden>(&key::hidden(project)).await?.unwrap_or_default().sources)
    }

    async fn set_hidden(&self, name: &str, ids: &[String], is_hidden: bool) -> Result<()> {
        let key = key::hidden(Name::parse("name", name, name::PARENT)?.project);
        if ids.is_empty() {
            return Err(invalid("data_source_ids is required, with one id or more"));
        }
        for id in ids {
            let in_field =
                |it: Status| Status::new(it.code(), format_args!("data_source_ids: {it}"));
            self.catalog.get(id).map_err(in_field)?;
        }
        let mut txn = self.store.begin();
        loop {
            let Hidden { mut sources } = txn.get(&key).await?.unwrap_or_default();
            sources.retain(|id| !ids.contains(id));
            sources.extend(ids.iter().filter(|_| is_hidden).cloned());
            sources.sort();
            sources.dedup();
            txn.put(&key, &Hidden { sources });
            if txn.commit().await? {
                return Ok(());
            }
        }
    }
}

fn unenrolled(project: &str, source: &str) -> String {
    format!("the project {project} has unenrolled {source}; enroll it with EnrollDataSources")
}
