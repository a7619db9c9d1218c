//! Batching, backpressure, deadlines and sharing.

use std::time::Duration;

use rowonce::{Error, MemoryCheckpoints};

use crate::*;

const HOUR: Duration = Duration::from_secs(3600);

#[tokio::test]
async fn a_batch_leaves_when_it_is_full_or_has_lingered() {
    let setup = Setup::with_ids().await;
    // Each of these rows takes five bytes.
    let by_size = setup.writer().batch_bytes(50).linger(HOUR).ordered().await.unwrap();
    for row in ids(0..25) {
        by_size.write(&row).await.unwrap();
    }
    until(async || by_size.stats().acknowledged >= 20).await;
    assert_eq!((by_size.stats().requests, setup.rows().await), (2, ids(0..20)));
    by_size.flush().await.unwrap();

    let by_time = setup.writer().linger(Duration::from_millis(1)).ordered().await.unwrap();
    by_time.write(&id(25)).await.unwrap();
    until(async || setup.rows().await == ids(0..26)).await;
}

#[tokio::test]
async fn rows_beyond_one_request_are_split_and_only_a_giant_row_is_reported() {
    let (setup, (letters, on_bad_row)) = (Setup::new("id:INT64,s:STRING").await, dead_letters());
    let writer = setup.writer().batch_bytes(usize::MAX).linger(HOUR).on_bad_row(on_bad_row);
    let writer = writer.ordered().await.unwrap();
    for row in 0..3001 {
        let size = if row == 1500 { 21 << 20 } else { 8 << 10 };
        writer.write(&json!({"id": row, "s": "x".repeat(size)})).await.unwrap();
    }
    assert_eq!(writer.finish().await.unwrap().requests, 2);
    let stored = setup.rows().await.into_iter().map(|row| row["id"].as_u64().unwrap());
    assert!(stored.eq((0..3001).filter(|&row| row != 1500)));
    let [giant] = &letters.lock().unwrap()[..] else { panic!("one bad row") };
    assert!(giant.number == 1500 && giant.reason.contains("20 MiB"), "{giant}");
}

#[tokio::test]
async fn a_full_pipe_holds_writes_back_and_a_timeout_loses_nothing_accepted() {
    let setup = Setup::with_ids().await;
    let writer = setup.writer().batch_bytes(1).max_requests_in_flight(2);
    let writer = writer.timeout(Duration::from_millis(500)).ordered().await.unwrap();
    setup.warehouse.faults().add(Fault::Cut.on(Call::Append).times(u64::MAX));
    writer.write(&id(0)).await.unwrap();
    let ack = writer.write_acked(&id(1)).await.unwrap();
    assert!(matches!(ack.await, Err(Error::Timeout(_))));
    assert!(matches!(writer.write(&id(99)).await, Err(Error::Timeout(_))));
    assert!(matches!(writer.flush().await, Err(Error::Timeout(_))));
    // A call that is cancelled has accepted nothing either.
    assert!(tokio::time::timeout(Duration::ZERO, writer.write(&id(98))).await.is_err());

    setup.warehouse.faults().clear();
    until(async || writer.flush().await.is_ok()).await;
    assert_eq!(setup.rows().await, ids(0..2));
}

#[tokio::test]
async fn a_cancelled_checkpoint_completes_all_the_same() {
    let setup = Setup::with_ids().await;
    let mut writer = setup.writer().exactly_once(MemoryCheckpoints::new()).await.unwrap();
    writer.write(&id(0)).await.unwrap();
    setup.fail(Call::Flush, Fault::Delay(Duration::from_millis(100)));
    assert!(tokio::time::timeout(Duration::ZERO, writer.checkpoint("1")).await.is_err());
    until(async || setup.rows().await == ids(0..1)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn many_tasks_share_one_writer_over_parallel_streams() {
    let setup = Setup::with_ids().await;
    let writer = setup.writer().streams(4).batch_bytes(100);
    let writer = writer.exactly_once(MemoryCheckpoints::new()).await.unwrap();
    let mut tasks = tokio::task::JoinSet::new();
    for task in 0..8 {
        let writer = writer.clone();
        tasks.spawn(async move {
            for row in ids(task * 500..(task + 1) * 500) {
                writer.write(&row).await.unwrap();
            }
        });
    }
    tasks.join_all().await;
    writer.finish([]).await.unwrap();
    let mut rows = setup.rows().await;
    rows.sort_by_key(|row| row["id"].as_u64());
    assert_eq!(rows, ids(0..4000));
    assert_eq!(setup.warehouse.faults().calls(Call::Create), 4);
}
