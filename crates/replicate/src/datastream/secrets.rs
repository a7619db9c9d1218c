//! The secrets of a connection profile, which callers never get back.

use rowonce_wire::datastream::connection_profile::Profile;
use rowonce_wire::datastream::postgresql_ssl_config::EncryptionSetting;
use rowonce_wire::datastream::{ConnectionProfile, MysqlProfile, OracleProfile, PostgresqlProfile};

use super::connection::read;
use super::{Result, invalid};
use crate::source::{Connection, Tls};

/// The profile as callers may see it.
pub(super) fn without_secrets(mut profile: ConnectionProfile) -> ConnectionProfile {
    match &mut profile.profile {
        Some(Profile::MysqlProfile(MysqlProfile { ssl_config: Some(ssl), .. })) => {
            ssl.ca_certificate_set = !ssl.ca_certificate.is_empty();
            ssl.client_certificate_set = !ssl.client_certificate.is_empty();
            ssl.client_key_set = !ssl.client_key.is_empty();
        }
        Some(Profile::OracleProfile(OracleProfile { oracle_ssl_config: Some(ssl), .. })) => {
            ssl.ca_certificate_set = !ssl.ca_certificate.is_empty();
        }
        _ => {}
    }
    secrets(&mut profile).into_iter().for_each(String::clear);
    profile
}

pub(super) fn has_password(profile: &mut ConnectionProfile) -> bool {
    secrets(profile).first().is_some_and(|password| !password.is_empty())
}

/// Gives an updated profile the stored secrets that it leaves out. A stored password goes only
/// where it went before, or whoever may edit a profile could have it sent to a server of theirs.
pub(super) fn keep_secrets(new: &mut ConnectionProfile, mut old: ConnectionProfile) -> Result<()> {
    let keeps_password = has_password(&mut old) && !has_password(new);
    for (new, old) in secrets(new).into_iter().zip(secrets(&mut old)) {
        if new.is_empty() {
            new.clone_from(old);
        }
    }
    let way = |profile: &ConnectionProfile| {
        let way =
            |(_, it): (_, Connection)| (it.host, it.port, Tls { client_identity: None, ..it.tls });
        read(profile).map(|it| it.map(way))
    };
    if keeps_password && way(new)? != way(&old)? {
        return Err(invalid(
            "this update changes the host, the port or how the server is verified, so the stored \
             password is not used for it; send the password again, and name it in updateMask",
        ));
    }
    Ok(())
}

/// In this order, as far as it has them: password, authority, client's certificate, client's key.
fn secrets(profile: &mut ConnectionProfile) -> Vec<&mut String> {
    match &mut profile.profile {
        Some(Profile::PostgresqlProfile(PostgresqlProfile { password, ssl_config, .. })) => {
            match ssl_config.as_mut().and_then(|ssl| ssl.encryption_setting.as_mut()) {
                None => vec![password],
                Some(EncryptionSetting::ServerVerification(ssl)) => {
                    vec![password, &mut ssl.ca_certificate]
                }
                Some(EncryptionSetting::ServerAndClientVerification(ssl)) => {
                    vec![
                        password,
                        &mut ssl.ca_certificate,
                        &mut ssl.client_certificate,
                        &mut ssl.client_key,
                    ]
                }
            }
        }
        Some(Profile::MysqlProfile(MysqlProfile { password, ssl_config, .. })) => {
            match ssl_config {
                None => vec![password],
                Some(ssl) => {
                    vec![
                        password,
                        &mut ssl.ca_certificate,
                        &mut ssl.client_certificate,
                        &mut ssl.client_key,
                    ]
                }
            }
        }
        Some(Profile::OracleProfile(OracleProfile { password, oracle_ssl_config, .. })) => {
            let authority = oracle_ssl_config.as_mut().map(|ssl| &mut ssl.ca_certificate);
            [password].into_iter().chain(authority).collect()
        }
        _ => Vec::new(),
    }
}
