//! Broken connections, silence and refusals.

use std::time::Duration;

use rowonce::{Error, MemoryCheckpoints};

use crate::*;

const CALLS: [Call; 6] =
    [Call::Append, Call::Create, Call::Get, Call::Flush, Call::Finalize, Call::Commit];

#[tokio::test]
async fn ten_batches_land_once_though_the_first_five_connections_end_unanswered() {
    for fault in [Fault::Cut, Fault::LoseReply] {
        let setup = Setup::with_ids().await;
        setup.warehouse.faults().add(fault.on(Call::Append).times(5));
        let writer =
            setup.writer().batch_bytes(1).max_requests_in_flight(2).ordered().await.unwrap();
        for row in ids(0..10) {
            writer.write(&row).await.unwrap();
        }
        let stats = writer.finish().await.unwrap();
        assert_eq!((stats.acknowledged, stats.retries, stats.connections), (10, 5, 6));
        assert_eq!(setup.rows().await, ids(0..10));
    }
}

#[tokio::test]
async fn seeded_faults_on_every_call_never_lose_or_double_a_row() {
    for seed in 0..6 {
        let (setup, mut rng) = (Setup::with_ids().await, fastrand::Rng::with_seed(seed));
        for call in CALLS.into_iter().chain([Call::Append; 4]) {
            let fault = rng.choice([Fault::Cut, Fault::LoseReply, failure(Code::Aborted)]).unwrap();
            let after = if call == Call::Append { rng.u64(..30) } else { 0 };
            setup.warehouse.faults().add(fault.on(call).after(after));
        }
        let state = MemoryCheckpoints::new();
        let mut flushed = setup.writer().batch_bytes(1).exactly_once(state.clone()).await.unwrap();
        let mut pending = setup.writer().name("b").batch_bytes(1).atomic(state).await.unwrap();
        for row in 0..20 {
            flushed.write(&id(row)).await.unwrap();
            pending.write(&id(row + 20)).await.unwrap();
            if rng.bool() {
                flushed.checkpoint([]).await.unwrap();
                pending.checkpoint([]).await.unwrap();
            }
        }
        flushed.finish([]).await.unwrap();
        pending.finish([]).await.unwrap();
        assert_eq!(setup.rows().await, ids(0..40), "seed {seed}");
        assert_eq!(setup.warehouse.faults().pending(), 0);
    }
}

#[tokio::test]
async fn at_least_once_resends_what_may_have_been_stored() {
    let setup = Setup::with_ids().await;
    setup.fail(Call::Append, Fault::LoseReply);
    let writer = setup.writer().at_least_once().await.unwrap();
    writer.write(&id(0)).await.unwrap();
    writer.finish().await.unwrap();
    assert_eq!(setup.rows().await, [id(0), id(0)]);
}

#[tokio::test]
async fn a_quota_error_backs_off_and_keeps_the_order() {
    let (setup, waits) = (Setup::with_ids().await, Arc::new(Mutex::new(Vec::new())));
    setup.fail(Call::Append, Fault::Quota);
    let noted = waits.clone();
    let note = move |status: &Status, wait| noted.lock().unwrap().push((status.code(), wait));
    let writer = setup.writer().batch_bytes(1).on_retry(note).ordered().await.unwrap();
    for row in ids(0..3) {
        writer.write(&row).await.unwrap();
    }
    writer.finish().await.unwrap();
    assert_eq!(setup.rows().await, ids(0..3));
    let [(code, wait)] = waits.lock().unwrap()[..] else { panic!("one retry") };
    assert!(code == Code::ResourceExhausted && wait >= Duration::from_millis(500));
}

#[tokio::test]
async fn the_watchdog_replaces_a_silent_connection() {
    let setup = Setup::with_ids().await;
    let impatient = Client::builder().reply_timeout(Duration::from_millis(300));
    let client = setup.warehouse.client_with(impatient);
    let own = client.writer(TABLE).ordered().await.unwrap();
    let pooled = client.writer(TABLE).multiplexed().at_least_once().await.unwrap();
    setup.fail(Call::Append, Fault::Silence);
    own.write_acked(&id(0)).await.unwrap().await.unwrap();
    setup.fail(Call::Append, Fault::Silence);
    pooled.write_acked(&id(1)).await.unwrap().await.unwrap();
    let mut rows = setup.rows().await;
    rows.dedup();
    assert_eq!((rows, setup.warehouse.faults().pending()), (ids(0..2), 0));
}

#[tokio::test]
async fn a_writer_gives_up_with_the_last_failure_and_every_call_then_says_so() {
    let setup = Setup::with_ids().await;
    let client =
        setup.warehouse.client_with(Client::builder().retry_for(Duration::from_millis(50)));
    let writer = client.writer(TABLE).ordered().await.unwrap();
    setup.warehouse.faults().add(Fault::Cut.on(Call::Append).times(u64::MAX));
    let ack = writer.write_acked(&id(0)).await.unwrap();
    assert!(matches!(ack.await, Err(Error::GaveUp { .. })));
    assert_eq!(writer.write(&id(1)).await.unwrap_err().code(), Some(Code::Unavailable));
}

#[tokio::test]
async fn a_deleted_table_fails_its_writer() {
    let setup = Setup::with_ids().await;
    let writer = setup.writer().at_least_once().await.unwrap();
    writer.write_acked(&id(0)).await.unwrap().await.unwrap();
    setup.client.delete_table(TABLE).await.unwrap();
    writer.write(&id(1)).await.unwrap();
    assert_eq!(writer.finish().await.unwrap_err().code(), Some(Code::NotFound));
}

#[tokio::test]
async fn retries_are_logged_inside_the_writers_span_without_any_row() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
    // For the whole process, since tracing caches per call site whether anyone listens.
    subscriber.with_writer(log.reopen().unwrap()).init();
    let setup = Setup::new("secret:STRING").await;
    setup.fail(Call::Append, Fault::Fail(Status::new(Code::Aborted, "this very fault")));
    let writer = setup.writer().ordered().await.unwrap();
    writer.write(&json!({"secret": "hunter2"})).await.unwrap();
    writer.finish().await.unwrap();

    let log = std::fs::read_to_string(log).unwrap();
    let retry = log.lines().find(|line| line.contains("this very fault")).unwrap();
    assert!(retry.contains(r#"writer{table="d.t" mode=Ordered}"#), "{retry}");
    assert!(!log.contains("hunter2"));
}

#[tokio::test]
async fn an_idle_writer_whose_stream_has_expired_goes_on_with_another() {
    let setup = Setup::with_ids().await;
    let ordered = setup.writer().ordered().await.unwrap();
    ordered.write_acked(&id(0)).await.unwrap().await.unwrap();
    setup.fail(Call::Append, failure(Code::NotFound));
    ordered.write_acked(&id(1)).await.unwrap().await.unwrap();

    let mut flushed = setup.writer().exactly_once(MemoryCheckpoints::new()).await.unwrap();
    flushed.write(&id(2)).await.unwrap();
    flushed.checkpoint([]).await.unwrap();
    setup.fail(Call::Append, failure(Code::NotFound));
    flushed.write(&id(3)).await.unwrap();
    flushed.finish([]).await.unwrap();
    assert_eq!((setup.rows().await, setup.warehouse.faults().calls(Call::Create)), (ids(0..4), 4));
}
