//! The messages and keys that the vectors lack.

use bytes::Bytes;
use rowonce_wire::nosql::{
    Condition, ConsumerRequest, CreateConsumer, Delete, Error, ErrorCode, Fault, GroupInfo,
    GroupMember, GroupTable, Limits, Operation, PollRequest, PollResult, Put, Request, Response,
    Row, TableResult, TableState, Write, WriteOperation, WriteResult,
};
use rowonce_wire::nson::Value;

#[test]
fn requests_and_their_responses_survive_a_round_trip() {
    let (bytes, text) = (Bytes::from("b"), Some("t".to_owned()));
    let fields = vec![("id".to_owned(), Value::Number("1.50".into()))];
    let row =
        Row { value: fields.clone(), version: bytes.clone(), modified_ms: 5, ..Row::default() };
    let failed = WriteResult { success: false, version: None, existing: Some(row.clone()) };
    let put = Put {
        row: fields.clone(),
        condition: Condition::IfVersion(bytes.clone()),
        exact_match: true,
        metadata: text.clone(),
        ..Put::default()
    };
    let delete =
        Delete { key: fields.clone(), if_version: Some(bytes.clone()), ..Delete::default() };
    let batch = [Write::Put(put.clone()), Write::Delete(delete.clone())]
        .map(|write| WriteOperation { table: text.clone(), write, abort_on_failure: true });
    let (mut group, mut read, mut member) = <(GroupInfo, GroupTable, GroupMember)>::default();
    (read.lag, read.fault, read.has_read) = (1 << 40, Some(Fault::Cleared), true);
    (member.static_id, member.partitions, member.silent_ms) = (text.clone(), 3, 9);
    (group.id, group.compartment) = ("g".into(), "c".into());
    (group.tables, group.members) = (vec![read], vec![member]);
    (group.oldest_uncommitted_ms, group.redeliveries) = (Some(0), 2);
    let table = TableResult {
        state: TableState::Updating,
        limits: Some(Limits { read_units: 1, write_units: 2, storage_gb: 3, mode: 2 }),
        ddl: Some("d".into()),
        schema: Some("s".into()),
        operation_id: text.clone(),
        ..TableResult::default()
    };
    let create = CreateConsumer {
        static_id: text.clone(),
        token: Some(u64::MAX),
        keep_tables: true,
        ..CreateConsumer::default()
    };
    let describe = ConsumerRequest::Describe { group: "g".into(), compartment: text.clone() };
    for (operation, response) in [
        (Operation::Put(put), Response::Put(failed.clone())),
        (Operation::Delete(delete), Response::Delete(failed.clone())),
        (
            Operation::WriteMultiple(batch.into()),
            Response::WriteAborted { index: 1, result: failed },
        ),
        (Operation::Get { key: fields.clone(), eventual: false }, Response::Get(None)),
        (
            Operation::Get { key: fields, eventual: true },
            Response::Get(Some(Row { expires_ms: Some(7), metadata: text.clone(), ..row })),
        ),
        (Operation::GetTable { operation_id: text.clone() }, Response::Table(table)),
        (
            Operation::ListTables { start: 1, limit: 2, namespace: text },
            Response::ListTables { tables: vec!["a".into()], last_index: 2 },
        ),
        (
            Operation::Consumer(ConsumerRequest::Create(create)),
            Response::Consumer { cursor: Some(bytes.clone()) },
        ),
        (Operation::Consumer(describe), Response::Groups(vec![group])),
        (
            Operation::Consumer(ConsumerRequest::List { compartment: None }),
            Response::Groups(vec![]),
        ),
        (
            Operation::Poll(PollRequest { cursor: bytes, limit: 1, wait_ms: 900 }),
            Response::Poll(PollResult { waited: true, ..PollResult::default() }),
        ),
    ] {
        assert_eq!(Response::decode(&operation, &response.encode().into()), Ok(response));
        let request = Request::new(operation);
        assert_eq!(Request::decode(&request.encode().into()), Ok(request));
    }
}

#[test]
fn a_fault_travels_beside_its_code() {
    let error = Error::fault(Fault::Evicted, "gone");
    assert_eq!(error.code, ErrorCode::RESOURCE_NOT_FOUND);
    assert_eq!(Response::decode(&Operation::Unsupported(7), &error.encode().into()), Err(error));
}

#[test]
fn a_poll_response_may_lack_keys_but_not_have_wrong_ones() {
    let poll = Operation::Poll(PollRequest::default());
    let read = |key: &str, value| {
        Response::decode(&poll, &Value::Map(vec![(key.into(), value)]).encode().into())
    };
    assert_eq!(read("e", 0.into()), Ok(Response::Poll(PollResult::default())));
    let error = read("cu", "text".into()).unwrap_err();
    assert!(!error.is_retryable() && error.message.contains("`cu`: expected a BINARY"), "{error}");
}
