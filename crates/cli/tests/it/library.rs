//! The library against the real server.

use std::fs::File;

use rowonce::storage::append_rows_request::{ProtoData, Rows};
use rowonce::storage::encode::{Batch, JsonEncoder, Plan};
use rowonce::storage::{AppendRowsRequest, AppendRowsStream, ProtoSchema};
use rowonce::{ApiVersion, Client, MemoryCheckpoints};
use serde_json::json;

use crate::support::{Folder, Server};

#[tokio::test]
async fn append_rows_stream_calls_its_clients_version_with_its_metadata() {
    let folder = Folder::new();
    let mut serve = folder.command("serve --listen 127.0.0.1:0 --log debug");
    serve.stderr(File::create(folder.path("server.log")).unwrap());
    let server = Server::start(serve);
    for (api, package) in [(ApiVersion::V1, "v1"), (ApiVersion::V1Beta2, "v1beta2")] {
        let client = Client::builder().api(api).connect(&server.url).await.unwrap();
        let table = client.create_table("d.t", &"api:STRING".parse().unwrap()).await.unwrap();
        let (plan, mut batch) = (Plan::new(&table.schema), Batch::new());
        let request = |writer_schema, rows| AppendRowsRequest {
            write_stream: table.name.default_stream().to_string(),
            rows: Some(Rows::ProtoRows(ProtoData { writer_schema, rows })),
            ..Default::default()
        };
        let schema = ProtoSchema { proto_descriptor: Some(plan.descriptor().clone()) };
        let stream =
            AppendRowsStream::new(&client, request(Some(schema), None), &[("x-team", "a")]);
        let row = json!({"api": package}).to_string();
        JsonEncoder::new(&plan).encode(row.as_bytes(), &mut batch).unwrap();
        stream.as_ref().unwrap().send(request(None, Some(batch.take()))).await.unwrap();

        let (log, path) =
            (folder.read("server.log"), format!(".{package}.BigQueryWrite/AppendRows"));
        assert!(log.lines().any(|call| call.contains(&path) && call.contains("x-team")), "{log}");
    }
    assert_eq!(folder.column("d.t", "api"), ["v1", "v1beta2"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_writer_goes_on_through_a_restart_of_the_server_on_either_version() {
    for api in [ApiVersion::V1, ApiVersion::V1Beta2] {
        let (folder, tap) = (Folder::new(), crate::wiretap::Wiretap::start());
        let mut server = folder.serve();
        tap.forward_to(server.address());
        let client = Client::builder().api(api).connect(&tap.url).await.unwrap();
        client.create_table("d.t", &"id:INT64".parse().unwrap()).await.unwrap();
        let writer = client.writer("d.t").batch_bytes(50).gzip();
        let mut writer = writer.exactly_once(MemoryCheckpoints::new()).await.unwrap();
        for id in 0..3000 {
            writer.write(&json!({ "id": id })).await.unwrap();
            match id % 1000 {
                300 => writer.checkpoint([]).await.unwrap(),
                700 => {
                    drop(server);
                    server = folder.serve();
                    tap.forward_to(server.address());
                }
                _ => {}
            }
        }
        assert!(writer.finish([]).await.unwrap().connections > 1);
        assert_eq!(folder.column("d.t --data served", "id"), (0..3000).collect::<Vec<_>>());
    }
}
