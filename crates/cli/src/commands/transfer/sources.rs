//! `rowonce transfer sources`

use anyhow::Result;
use rowonce_wire::transfer::data_source::{AuthorizationType, DataRefreshType};
use rowonce_wire::transfer::{
    DataSource, DataSourceParameter, ListDataSourcesRequest, ListDataSourcesResponse,
};

use super::{Api, print_facts, print_grid, print_json, print_json_list};
use crate::output;

pub(super) async fn show(api: &Api, id: Option<String>) -> Result<()> {
    if let Some(id) = id {
        let source = api.source(&id).await?;
        return if api.is_json { print_json(&source) } else { describe(source) };
    }
    let request = |page_token| ListDataSourcesRequest {
        parent: api.parent.clone(),
        page_token,
        page_size: 0,
    };
    let open = |it: ListDataSourcesResponse| (it.data_sources, it.next_page_token);
    let sources = api.list(usize::MAX, request, open).await?;
    if api.is_json {
        return print_json_list(&sources);
    }
    let row = |it: DataSource| [it.data_source_id.clone(), it.display_name.clone(), minimum(&it)];
    print_grid(["source", "name", "minimum interval"], sources.into_iter().map(row))
}

fn describe(source: DataSource) -> Result<()> {
    let only_if = |holds: bool, text: &str| if holds { text.to_owned() } else { String::new() };
    let days = source.default_data_refresh_window_days;
    let window = match source.data_refresh_type() {
        DataRefreshType::Unspecified => String::new(),
        DataRefreshType::SlidingWindow => format!("{days} days"),
        DataRefreshType::CustomSlidingWindow => format!("{days} days, unless a config chooses"),
    };
    let needs_code = source.authorization_type() != AuthorizationType::Unspecified;
    print_facts([
        ("source", source.data_source_id.clone()),
        ("description", source.description.clone()),
        ("help", source.help_url.clone()),
        ("default schedule", source.default_schedule.clone()),
        ("other schedules", only_if(!source.supports_custom_schedule, "not allowed")),
        ("minimum interval", minimum(&source)),
        ("manual runs", only_if(source.manual_runs_disabled, "not allowed")),
        ("refresh window", window),
        ("authorization", only_if(needs_code, source.authorization_type().as_str_name())),
        ("client id", source.client_id.clone()),
        ("scopes", source.scopes.join(" ")),
    ])?;
    output::line("")?;
    let parameters = source.parameters.into_iter().filter(|it| !it.deprecated).map(|it| {
        [it.param_id.clone(), it.r#type().as_str_name().into(), rules(&it), it.description]
    });
    print_grid(["parameter", "type", "rules", "meaning"], parameters)
}

fn rules(parameter: &DataSourceParameter) -> String {
    let rules = [
        parameter.required.then(|| "required".into()),
        parameter.immutable.then(|| "immutable".into()),
        Some(parameter.allowed_values.join("|")).filter(|values| !values.is_empty()),
        parameter.min_value.map(|least| format!("from {least}")),
        parameter.max_value.map(|most| format!("up to {most}")),
    ];
    rules.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn minimum(source: &DataSource) -> String {
    let interval = source.minimum_schedule_interval.filter(|it| it.seconds > 0);
    interval
        .map(|it| format!("{:#}", jiff::SignedDuration::from_secs(it.seconds)))
        .unwrap_or_default()
}
