use std::sync::Arc;

use rowonce_api::SecretKey;
use rowonce_transfer::Transfers;
use rowonce_wire::Code::InvalidArgument;
use rowonce_wire::transfer::data_source::AuthorizationType;
use rowonce_wire::transfer::{CheckValidCredsRequest, CheckValidCredsResponse};
use serde_json::{Value, json};

use crate::rig::{PARENT, Rig, name_of, refused};

async fn has_valid_creds(rig: &Rig, parent: &str) -> bool {
    let request = CheckValidCredsRequest { name: format!("{parent}/dataSources/test") };
    rig.api.ask::<_, CheckValidCredsResponse>(request).await.unwrap().has_valid_creds
}

async fn owner(rig: &Rig, config: &str) -> Value {
    rig.config(config).await.unwrap()["ownerInfo"]["email"].take()
}

#[tokio::test]
async fn a_code_sets_the_owner_whose_configs_share_the_credentials() {
    let rig =
        Rig::with(|it, _| it.set_authorization_type(AuthorizationType::AuthorizationCode)).await;
    let held = || json!({"params": {"mode": "held"}});
    assert!(!has_valid_creds(&rig, PARENT).await);
    refused(rig.try_create(held(), json!({})).await, InvalidArgument, &["authorization_code"]);

    let first = rig.try_create(held(), json!({"authorizationCode": "ann:1"})).await.unwrap();
    assert_eq!(first["ownerInfo"], Value::Null);
    let (first, second) = (name_of(&first), rig.create(held()).await);
    assert_eq!(owner(&rig, &second).await, "ann");
    assert!(has_valid_creds(&rig, PARENT).await && !has_valid_creds(&rig, "projects/q").await);

    let _server = rig.serve();
    rig.start(&second).await;
    let attempt = rig.attempt().await;
    let credentials = attempt.run.credentials().unwrap();
    assert!(!credentials.replace("0", "2").await.unwrap());
    assert!(credentials.replace("1", "revoked").await.unwrap());
    assert!(!has_valid_creds(&rig, PARENT).await);

    for code in ["ann:3", "bob:4"] {
        rig.update(&first, "authorization_code", json!({"authorizationCode": code})).await.unwrap();
        assert_eq!(credentials.secret().await.unwrap(), "3");
    }
    rig.update(&second, "display_name", json!({})).await.unwrap();
    assert_eq!([owner(&rig, &first).await, owner(&rig, &second).await], ["bob", "ann"]);
}

#[tokio::test]
async fn each_config_of_the_google_plus_type_needs_its_own_code() {
    let kind = AuthorizationType::GooglePlusAuthorizationCode;
    let rig = Rig::with(|source, _| source.set_authorization_type(kind)).await;
    rig.try_create(json!({}), json!({"authorizationCode": "ann:1"})).await.unwrap();
    assert!(!has_valid_creds(&rig, PARENT).await);
    refused(rig.try_create(json!({}), json!({})).await, InvalidArgument, &["authorization_code"]);
}

#[tokio::test]
async fn a_key_can_be_tried_on_passwords_and_on_credentials() {
    let rig =
        Rig::with(|it, _| it.set_authorization_type(AuthorizationType::AuthorizationCode)).await;
    let fields = json!({"params": {"password": "tea"}});
    rig.try_create(fields, json!({"authorizationCode": "ann:1"})).await.unwrap();
    let (key, mut plain) = (SecretKey::new(&"k".repeat(32)).unwrap(), Vec::new());
    for (name, sealed) in Transfers::secrets(Arc::new(rig.ledger.clone()), "local").await.unwrap() {
        plain.push(String::from_utf8(key.open(&name, &sealed).await.unwrap()).unwrap());
    }
    assert_eq!(plain, ["1", r#"{"password":"tea"}"#]);
}
