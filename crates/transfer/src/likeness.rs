//! Tells a config that was probably made twice. Each loads its files for itself, so two of them
//! double the rows. The API allows that, and the command line and the console ask here first.

use rowonce_wire::transfer::TransferConfig;

/// What a new config has in common with a stored one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    /// Its name, its source and its dataset. If it has no name, its parameters too.
    Twin,
    /// Its source, its dataset and its parameters.
    SameWork,
    /// Only its name.
    SameName,
}

impl Likeness {
    /// None if they are unlike.
    pub fn of(old: &TransferConfig, new: &TransferConfig) -> Option<Self> {
        let is_same_way =
            (&old.data_source_id, &old.destination) == (&new.data_source_id, &new.destination);
        // Either may leave out a default, and the stored one has no secrets.
        let is_same_work = is_same_way && (has_params_of(old, new) || has_params_of(new, old));
        match (old.display_name == new.display_name, new.display_name.is_empty()) {
            (true, false) if is_same_way => Some(Self::Twin),
            (true, true) if is_same_work => Some(Self::Twin),
            _ if is_same_work => Some(Self::SameWork),
            (true, false) => Some(Self::SameName),
            _ => None,
        }
    }
}

fn has_params_of(config: &TransferConfig, other: &TransferConfig) -> bool {
    let own = |id| config.params.as_ref()?.fields.get(id);
    other.params.iter().flat_map(|it| &it.fields).all(|(id, value)| own(id) == Some(value))
}
