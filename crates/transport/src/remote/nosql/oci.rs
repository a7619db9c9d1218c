//! The configuration file that Oracle's cloud tools share.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rowonce_wire::{Status, invalid};

use crate::Result;

/// For the configuration, a key or a token.
const MAX_FILE_BYTES: usize = 1 << 20;
const DEFAULT: &str = "DEFAULT";

/// A profile in the configuration file of Oracle's cloud tools.
///
/// It needs `tenancy`, `region` and `key_file`, and either `user` and `fingerprint` or
/// `security_token_file`. What it lacks is taken from `[DEFAULT]`.
#[derive(Clone, Debug, Default)]
#[must_use = "a configuration does nothing until it is given to an endpoint"]
pub struct OciConfig {
    file: Option<PathBuf>,
    profile: Option<String>,
    region: Option<String>,
}

/// The settings of one profile, with those that it inherits.
pub(super) struct Profile {
    file: PathBuf,
    name: String,
    settings: Settings,
}

type Settings = BTreeMap<String, String>;

impl OciConfig {
    /// The profile `DEFAULT` in the file that `OCI_CONFIG_FILE` names, or else in `~/.oci/config`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Another file.
    pub fn file(self, path: impl Into<PathBuf>) -> Self {
        Self { file: Some(path.into()), ..self }
    }

    /// Another profile.
    pub fn profile(self, name: impl Into<String>) -> Self {
        Self { profile: Some(name.into()), ..self }
    }

    /// Another region than the profile's, such as `eu-frankfurt-1`.
    pub fn region(self, region: impl Into<String>) -> Self {
        Self { region: Some(region.into()), ..self }
    }

    pub(super) fn read(&self) -> Result<Profile> {
        let from_variable = || std::env::var_os("OCI_CONFIG_FILE").filter(|it| !it.is_empty());
        let file = self.file.clone().or_else(|| from_variable().map(PathBuf::from));
        let file = expand_home(&file.unwrap_or_else(|| "~/.oci/config".into()));
        let mut profiles = parse(&read_text(&file, "the OCI configuration")?)
            .map_err(|problem| invalid(format_args!("{}, {problem}", file.display())))?;
        let name = self.profile.as_deref().unwrap_or(DEFAULT);
        let Some(own) = profiles.remove(name) else {
            let others: Vec<_> = profiles.keys().map(|name| format!("[{name}]")).collect();
            let way_out = match others.is_empty() {
                true => "add it with `oci setup config`".into(),
                false => format!("choose one of {}", others.join(", ")),
            };
            let file = file.display();
            return Err(invalid(format_args!("{file} has no profile [{name}]; {way_out}")));
        };
        let mut settings = profiles.remove(DEFAULT).unwrap_or_default();
        settings.extend(own);
        settings.extend(self.region.clone().map(|region| ("region".into(), region)));
        Ok(Profile { file, name: name.into(), settings })
    }
}

impl Profile {
    /// A setting that goes into a header or a URL.
    pub(super) fn word(&self, key: &str) -> Result<&str> {
        let value = self.required(key)?;
        match value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".:_-".contains(&byte)) {
            true => Ok(value),
            false => Err(self.problem(format_args!(
                "has a `{key}` with other characters than letters, digits and `.:_-`; \
                 copy it again from Oracle's console"
            ))),
        }
    }

    pub(super) fn path(&self, key: &str) -> Result<PathBuf> {
        self.required(key).map(|path| expand_home(path.as_ref()))
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.required(key).is_ok()
    }

    /// The service in the profile's region. The tenancy's id names the realm, and so the domain.
    pub(super) fn url(&self) -> Result<String> {
        let region = self.word("region")?.to_ascii_lowercase().replace('_', "-");
        if !region.contains('-') || region.contains(['.', ':']) {
            let problem = format!("has the region {region:?}; write it like `us-ashburn-1`");
            return Err(self.problem(problem));
        }
        let realm = self.word("tenancy")?.split('.').nth(2).unwrap_or_default();
        let domain = match realm.strip_prefix("oc").and_then(|number| number.parse().ok()) {
            Some(1) => "oraclecloud.com".into(),
            Some(2 | 3) => "oraclegovcloud.com".into(),
            Some(4) => "oraclegovcloud.uk".into(),
            Some(19) => "oraclecloud.eu".into(),
            Some(number @ (5 | 8..=10 | 14..=17 | 20 | 21 | 23 | 24 | 26..=29)) => {
                format!("oraclecloud{number}.com")
            }
            // A guess could send a signature to a stranger.
            _ => {
                return Err(self.problem(
                    "has a `tenancy` in no known realm; check it, or give the service's URL",
                ));
            }
        };
        Ok(format!("https://nosql.{region}.oci.{domain}"))
    }

    fn required(&self, key: &str) -> Result<&str> {
        let value = self.settings.get(key).filter(|value| !value.is_empty());
        value.map(String::as_str).ok_or_else(|| self.problem(format!("has no `{key}`; add it")))
    }

    fn problem(&self, problem: impl Display) -> Status {
        invalid(format_args!("the profile [{}] in {} {problem}", self.name, self.file.display()))
    }
}

/// The errors never quote a line, which may hold a pass phrase.
fn parse(text: &str) -> std::result::Result<BTreeMap<String, Settings>, String> {
    let mut profiles = BTreeMap::<String, Settings>::new();
    let mut current = None;
    for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
        let line = without_comment(line).trim();
        if line.is_empty() {
            continue;
        }
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            current = Some(profiles.entry(name.trim().into()).or_default());
            continue;
        }
        let Some((key, value)) = line.split_once('=').or_else(|| line.split_once(": ")) else {
            return Err(format!("line {number}: expected `[PROFILE]` or `key=value`"));
        };
        let Some(settings) = &mut current else {
            return Err(format!(
                "line {number}: a setting is in no profile; put [DEFAULT] above it"
            ));
        };
        let (key, value) = (key.trim().to_ascii_lowercase(), without_quotes(value.trim()));
        if settings.insert(key, value.into()).is_some_and(|earlier| earlier != value) {
            return Err(format!("line {number}: the profile has this setting already; remove one"));
        }
    }
    Ok(profiles)
}

/// The file that Oracle's console offers has `# TODO` after a value.
fn without_comment(line: &str) -> &str {
    let begins = |at: &usize| line[..*at].chars().next_back().is_none_or(char::is_whitespace);
    &line[..line.match_indices(['#', ';']).map(|it| it.0).find(begins).unwrap_or(line.len())]
}

fn without_quotes(value: &str) -> &str {
    let inside = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(value)
}

fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

pub(super) fn read_text(path: &Path, what: &str) -> Result<String> {
    let unread = |why: &dyn Display| {
        invalid(format_args!("cannot read {what} at {}: {why}", path.display()))
    };
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| unread(&error))?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(unread(&"it is over 1 MiB; check the path"));
    }
    if bytes.contains(&0) {
        return Err(unread(&"it is UTF-16 or no text at all; save it as UTF-8"));
    }
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into())
}
