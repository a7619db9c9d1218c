//! From the cells of a header to columns.

use std::collections::{HashMap, HashSet};

use rowonce_rows::schema::{fold_name, legal_name};

/// The name of a column that the file does not name.
pub(in crate::input) fn generated(index: usize) -> String {
    format!("column_{}", index + 1)
}

/// A legal name for each cell, no two alike. A cell that is already one keeps it.
pub(in crate::input) fn unique(cells: &[String]) -> Vec<String> {
    let (mut names, mut taken) = (cells.to_vec(), HashSet::new());
    let mut renamed = by_spelling(cells);
    renamed.retain(|&index| {
        let cell = &cells[index];
        legal_name(cell.trim()) != **cell || !taken.insert(fold_name(cell))
    });
    let mut suffixes = HashMap::new();
    for index in renamed {
        let base = match cells[index].trim() {
            "" => generated(index),
            name => legal_name(name).into_owned(),
        };
        let (mut name, suffix) = (base.clone(), suffixes.entry(fold_name(&base)).or_insert(1));
        while !taken.insert(fold_name(&name)) {
            *suffix += 1;
            name = legal_name(&format!("{base:.290}_{suffix}")).into_owned();
        }
        names[index] = name;
    }
    names
}

/// The order in which cells that would share a name get one. Were it their order in the file, the
/// next file could swap their columns. Small letters come first.
fn by_spelling(cells: &[String]) -> Vec<usize> {
    let spelling = |index: usize| cells[index].trim().chars().map(|it| (it.is_uppercase(), it));
    let mut indexes: Vec<_> = (0..cells.len()).collect();
    indexes.sort_by(|&one, &other| spelling(one).cmp(spelling(other)));
    indexes
}

/// The column that each cell names: as it is written, else by its unique legal name, else apart
/// from spaces, `_` and `-`. Case only breaks a tie, and no column is given out twice.
pub(in crate::input) fn resolve(cells: &[String], columns: &[String]) -> Vec<Option<usize>> {
    let loose = |name: &str| fold_name(name).replace([' ', '_', '-'], "");
    let (mut found, mut taken) = (vec![None; cells.len()], vec![false; columns.len()]);
    let order = by_spelling(cells);
    let mut claim = |names: &[String], key: &dyn Fn(&str) -> String| {
        let mut free = HashMap::new();
        for (index, column) in columns.iter().enumerate().filter(|&(index, _)| !taken[index]) {
            free.entry(key(column)).and_modify(|only| *only = None).or_insert(Some(index));
        }
        for &cell in &order {
            found[cell] = found[cell].or_else(|| free.remove(&key(&names[cell])).flatten());
            found[cell].iter().for_each(|&index| taken[index] = true);
        }
    };
    claim(cells, &str::to_owned);
    claim(cells, &fold_name);
    claim(&unique(cells), &fold_name);
    claim(cells, &loose);
    found
}

/// Some names, for a message.
pub(in crate::input) fn list<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(5).map(|name| quoted(name)).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A name from a file, for a message.
pub(in crate::input) fn quoted(name: &str) -> String {
    match name.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}", format!("{}…", &name[..end])),
        None => format!("{name:?}"),
    }
}
