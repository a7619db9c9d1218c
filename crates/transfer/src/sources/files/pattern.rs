//! Paths in which `*`, and nothing else, is a wildcard.

use rowonce_api::wildcard::fits;

#[derive(Clone)]
pub(super) struct Pattern {
    text: String,
    crosses_slashes: bool,
}

impl Pattern {
    /// As on Cloud Storage, where no `*` stands for a slash.
    pub(super) fn within_folders(text: &str) -> Result<Self, &'static str> {
        if text.contains("**") {
            Err("** is no wildcard; write one * for each level of folders, as in */*.csv")
        } else if text.is_empty() || text.ends_with('/') {
            Err("it names no file; end it with a file's name, or with /* for all in a folder")
        } else {
            Ok(Self { text: text.into(), crosses_slashes: false })
        }
    }

    /// As on S3 and Azure, where a lone `*` may stand for slashes, and no path means everything.
    pub(super) fn across_folders(text: &str) -> Result<Self, &'static str> {
        let pattern = Self::within_folders(if text.is_empty() { "*" } else { text })?;
        Ok(Self { crosses_slashes: pattern.text.matches('*').count() == 1, ..pattern })
    }

    pub(super) fn as_str(&self) -> &str {
        &self.text
    }

    /// What every match starts with.
    pub(super) fn prefix(&self) -> &str {
        self.text.split('*').next().unwrap_or_default()
    }

    /// Whether a match may have a slash behind the prefix.
    pub(super) fn is_deep(&self) -> bool {
        self.crosses_slashes || self.text[self.prefix().len()..].contains('/')
    }

    pub(super) fn matches(&self, path: &str) -> bool {
        if self.crosses_slashes {
            return fits(&self.text, path);
        }
        let (wanted, found) = (self.text.split('/'), path.split('/'));
        wanted.clone().count() == found.clone().count()
            && wanted.zip(found).all(|(wanted, found)| fits(wanted, found))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_star_crosses_slashes_and_never_on_cloud_storage() {
        for (text, path, on_cloud_storage, on_s3) in [
            ("a/*.csv", "a/1.csv", true, true),
            ("a/*.csv", "a/b/1.csv", false, true),
            ("a/*.csv", "a/1.csv.gz", false, false),
            ("a/*/*.csv", "a/b/1.csv", true, true),
            ("a/*/*.csv", "a/b/c/1.csv", false, false),
            ("a*b*c", "abc", true, true),
            ("a*b*c", "acb", false, false),
            ("ab*ba", "aba", false, false),
            ("a/1.csv", "a/1.csv", true, true),
            ("a/1", "a/1.csv", false, false),
            ("[a]?.csv", "ab.csv", false, false),
            ("[a]?.csv", "[a]?.csv", true, true),
        ] {
            let both = [Pattern::within_folders(text), Pattern::across_folders(text)];
            let found = both.map(|pattern| pattern.unwrap().matches(path));
            assert_eq!(found, [on_cloud_storage, on_s3], "{text} and {path}");
        }
        assert!(Pattern::across_folders("").unwrap().matches("a/b"));
    }
}
