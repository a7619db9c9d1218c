//! A declared source's metadata. It is checked here, so that no config meets an operator's slip.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};
use rowonce_schedule::Schedule;
use rowonce_wire::transfer::data_source::{AuthorizationType, DataRefreshType};
use rowonce_wire::transfer::data_source_parameter::Type;
use rowonce_wire::transfer::{DataSource, DataSourceParameter};

use super::declaration::{Declared, Oauth, Parameter, choose};
use crate::source::describe;

const MAX_ID_BYTES: usize = 64;
const MAX_WINDOW_DAYS: i32 = 30;
const TYPES: [(&str, Type); 6] = [
    ("STRING", Type::String),
    ("INTEGER", Type::Integer),
    ("DOUBLE", Type::Double),
    ("BOOLEAN", Type::Boolean),
    ("LIST", Type::List),
    ("PLUS_PAGE", Type::PlusPage),
];

/// An error names the key.
pub(super) fn of(declared: &Declared) -> Result<DataSource, String> {
    check_id(&declared.id)?;
    let name = name_or_id(&declared.display_name, &declared.id);
    let mut source = describe(&declared.id, name, &declared.description, 15);
    source.help_url.clone_from(&declared.help_url);
    limit_runs(declared, &mut source)?;
    set_window(declared, &mut source)?;
    for declared in &declared.parameter {
        let problem = |problem| format!("parameter {:?}: {problem}", declared.id);
        if source.parameters.iter().any(|earlier| earlier.param_id == declared.id) {
            return Err(problem("it is declared twice".into()));
        }
        source.parameters.push(parameter(declared).map_err(problem)?);
    }
    if let Some(Oauth { authorization_type, client_id, scopes, .. }) = &declared.oauth {
        let types = [
            ("AUTHORIZATION_CODE", AuthorizationType::AuthorizationCode),
            ("GOOGLE_PLUS_AUTHORIZATION_CODE", AuthorizationType::GooglePlusAuthorizationCode),
        ];
        let kind = choose("oauth.authorization_type", authorization_type.as_deref(), &types)?;
        source.authorization_type = kind.unwrap_or(types[0].1).into();
        (source.client_id, source.scopes) = (client_id.clone(), scopes.clone());
    }
    Ok(source)
}

fn name_or_id<'a>(name: &'a str, id: &'a str) -> &'a str {
    if name.trim().is_empty() { id } else { name }
}

fn check_id(id: &str) -> Result<(), String> {
    let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    let has_plain_ends = id.starts_with(char::is_alphabetic) && !id.ends_with('.');
    if is_plain && has_plain_ends && id.len() <= MAX_ID_BYTES {
        return Ok(());
    }
    Err(format!(
        "id must be up to {MAX_ID_BYTES} ASCII letters, digits, `_`, `-` or inner dots, and begin \
         with a letter"
    ))
}

fn limit_runs(declared: &Declared, source: &mut DataSource) -> Result<(), String> {
    source.supports_custom_schedule = declared.supports_custom_schedule.unwrap_or(true);
    source.manual_runs_disabled = declared.manual_runs_disabled;
    match declared.update_deadline_seconds {
        Some(..=0) => return Err("update_deadline_seconds must be at least 1".into()),
        Some(seconds) => source.update_deadline_seconds = seconds,
        None => {}
    }
    let minimum = declared.minimum_schedule_interval.as_deref().unwrap_or("15m");
    let length = duration(minimum).ok_or_else(|| {
        format!("minimum_schedule_interval is {minimum:?}; write a time such as 15m, 8h or 1d")
    })?;
    source.minimum_schedule_interval = length.try_into().ok();
    if let Some(schedule) = &declared.default_schedule {
        source.default_schedule.clone_from(schedule);
    }
    let text = &source.default_schedule;
    let schedule: Schedule = text.parse().map_err(|error| format!("default_schedule: {error}"))?;
    if schedule.shortest_gap() < length {
        return Err(format!(
            "default_schedule {text:?} runs more often than minimum_schedule_interval {minimum:?} \
             allows; change either"
        ));
    }
    Ok(())
}

fn duration(text: &str) -> Option<Duration> {
    let span: Span = text.parse().ok()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

fn set_window(declared: &Declared, source: &mut DataSource) -> Result<(), String> {
    let types = [
        ("SLIDING_WINDOW", DataRefreshType::SlidingWindow),
        ("CUSTOM_SLIDING_WINDOW", DataRefreshType::CustomSlidingWindow),
    ];
    let kind = choose("data_refresh_type", declared.data_refresh_type.as_deref(), &types)?;
    match (kind, declared.default_data_refresh_window_days) {
        (None, None) => Ok(()),
        (_, Some(days @ 1..=MAX_WINDOW_DAYS)) => {
            source.data_refresh_type = kind.unwrap_or(types[0].1).into();
            source.default_data_refresh_window_days = days;
            Ok(())
        }
        _ => Err(format!(
            "a refresh window needs default_data_refresh_window_days from 1 to {MAX_WINDOW_DAYS}"
        )),
    }
}

fn parameter(declared: &Parameter) -> Result<DataSourceParameter, String> {
    check_id(&declared.id)?;
    let kind = choose("type", declared.r#type.as_deref(), &TYPES)?.unwrap_or(Type::String);
    let &Parameter { required, min_value, max_value, immutable, deprecated, .. } = declared;
    if let Err(error) = regex::Regex::new(&declared.validation_regex) {
        let error = error.to_string();
        return Err(format!("validation_regex: {}", error.lines().last().unwrap_or_default()));
    }
    let mut bounds = min_value.iter().chain(&max_value);
    let problem = if declared.id == "run_date" || declared.id.starts_with("run_time") {
        "templates have that name for the run's time; choose another id"
    } else if bounds.clone().count() > 0 && !matches!(kind, Type::Integer | Type::Double) {
        "min_value and max_value need the type INTEGER or DOUBLE"
    } else if bounds.any(|bound| bound.is_nan()) || max_value.is_some() && min_value > max_value {
        "no number lies between min_value and max_value"
    } else if required && deprecated {
        "a new config may not set a deprecated parameter, so it cannot be required"
    } else {
        return Ok(DataSourceParameter {
            param_id: declared.id.clone(),
            display_name: name_or_id(&declared.display_name, &declared.id).into(),
            description: declared.description.clone(),
            r#type: kind.into(),
            validation_regex: declared.validation_regex.clone(),
            allowed_values: declared.allowed_values.clone(),
            validation_description: declared.validation_description.clone(),
            validation_help_url: declared.validation_help_url.clone(),
            required,
            min_value,
            max_value,
            immutable,
            deprecated,
            ..DataSourceParameter::default()
        });
    };
    Err(problem.into())
}
