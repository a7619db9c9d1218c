//! A method's `google.api.http` option.

use prost_reflect::{DynamicMessage, MethodDescriptor, Value};

/// One way to call a method over REST.
pub(crate) struct Rule {
    method: String,
    /// Each is a literal or `*`, with the field whose value it is part of.
    segments: Vec<(String, Option<String>)>,
    /// What follows the path, such as `:run`.
    suffix: String,
    /// The field that the body holds: `*` for the whole request, and empty if there is no body.
    pub(super) body: String,
}

impl Rule {
    /// All the ways to a method.
    pub(crate) fn all_of(method: &MethodDescriptor) -> Vec<Self> {
        let option = method.parent_pool().get_extension_by_name("google.api.http");
        let (options, option) = (method.options(), option.expect("the protos define it"));
        let main = options.get_extension(&option);
        let others = main.as_message().and_then(|it| it.get_field_by_name("additional_bindings"));
        let others = others.as_deref().and_then(Value::as_list).unwrap_or_default();
        [&*main].into_iter().chain(others).filter_map(|it| Self::read(it.as_message()?)).collect()
    }

    /// A rule with a suffix must be tried before one without, whose `*` would take that in.
    pub(crate) fn has_suffix(&self) -> bool {
        !self.suffix.is_empty()
    }

    /// The fields that a path gives, if it is this rule's.
    pub(crate) fn bind(&self, method: &http::Method, path: &str) -> Option<Vec<(String, String)>> {
        let path = path.strip_suffix(&self.suffix).filter(|_| *method == *self.method)?;
        let (mut parts, mut fields) = (path.split('/'), Vec::<(String, String)>::new());
        for (pattern, field) in &self.segments {
            let part = parts.next().filter(|part| part == pattern || pattern == "*")?;
            match (field, fields.last_mut()) {
                (Some(field), Some((last, value))) if field == last => value.extend(["/", part]),
                (Some(field), _) => fields.push((field.clone(), part.into())),
                (None, _) => {}
            }
        }
        parts.next().is_none().then_some(fields)
    }

    fn read(rule: &DynamicMessage) -> Option<Self> {
        let text = |name| Some(rule.get_field_by_name(name)?.as_str()?.to_owned());
        let methods = ["get", "put", "post", "delete", "patch"];
        let method = methods.into_iter().find(|name| rule.has_field_by_name(name))?;
        Some(Self::new(method, &text(method)?, text("body")?))
    }

    fn new(method: &str, template: &str, body: String) -> Self {
        let (path, suffix) = template.split_at(template.find(':').unwrap_or(template.len()));
        let (mut segments, mut field) = (Vec::new(), None);
        for part in path.split('/') {
            let mut pattern = part.trim_end_matches('}');
            if let Some(variable) = pattern.strip_prefix('{') {
                let (name, first) = variable.split_once('=').unwrap_or((variable, "*"));
                (field, pattern) = (Some(name.to_owned()), first);
            }
            segments.push((pattern.to_owned(), field.clone()));
            field = field.filter(|_| !part.ends_with('}'));
        }
        Self { method: method.to_uppercase(), segments, suffix: suffix.into(), body }
    }
}

#[cfg(test)]
mod tests {
    use http::Method;

    use super::*;

    #[test]
    fn a_path_gives_the_fields_of_its_template() {
        let rule = Rule::new("post", "/v1/{a.name=shops/*}/items/{id}:sell", String::new());
        assert_eq!(
            rule.bind(&Method::POST, "/v1/shops/x:y/items/7:sell"),
            Some(vec![("a.name".into(), "shops/x:y".into()), ("id".into(), "7".into())])
        );
        assert_eq!(rule.bind(&Method::GET, "/v1/shops/x/items/7:sell"), None);
        for path in ["/v1/shops/x/items/7", "/v1/shops/x/items/7/8:sell", "/v1/shop/x/items/7:sell"]
        {
            assert_eq!(rule.bind(&Method::POST, path), None, "{path}");
        }
    }
}
