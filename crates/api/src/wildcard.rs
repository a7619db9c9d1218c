//! Google's patterns, in which only `*` is special.

/// Whether `text` is `pattern`, with anything at all in place of each `*`.
pub fn fits(pattern: &str, text: &str) -> bool {
    let Some((starts, last)) = pattern.rsplit_once('*') else { return pattern == text };
    let mut pieces = starts.split('*');
    let behind_first = pieces.next().and_then(|first| text.strip_prefix(first));
    let between = behind_first.and_then(|rest| rest.strip_suffix(last));
    between.and_then(|all| pieces.try_fold(all, |rest, it| Some(rest.split_once(it)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        for pattern in ["orders", "*", "o*", "*s", "o*d*s", "**", "orders*"] {
            assert!(fits(pattern, "orders"), "{pattern}");
        }
        for pattern in ["order", "Orders", "*x*", "orde*ers", "o*e*d*"] {
            assert!(!fits(pattern, "orders"), "{pattern}");
        }
    }
}
