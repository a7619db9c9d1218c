//! Writers that open further streams when one does not keep up.

use std::time::Duration;

use rowonce::MemoryCheckpoints;
use rowonce::testing::{Call, Fault};
use rowonce::writer::WriterBuilder;
use serde_json::Value;

use crate::{Setup, id, ids};

/// Its pipe holds a few dozen requests, and each is answered late.
fn crowded(setup: &Setup) -> WriterBuilder<Value> {
    let delay = Fault::Delay(Duration::from_millis(2));
    setup.warehouse.faults().add(delay.on(Call::Append).times(u64::MAX));
    setup.writer().batch_bytes(40).max_bytes_in_flight(1600)
}

#[tokio::test]
async fn an_atomic_write_keeps_its_order_across_streams_and_restarts() {
    let (setup, checkpoints) = (Setup::with_ids().await, MemoryCheckpoints::new());
    for (rows, is_last) in [(0..1500, false), (1500..3000, true)] {
        let mut writer = crowded(&setup).atomic(checkpoints.clone()).await.unwrap();
        for row in ids(rows) {
            writer.write(&row).await.unwrap();
        }
        writer.checkpoint("saved").await.unwrap();
        assert_eq!(writer.stats().streams, 8);
        if is_last {
            writer.finish("end").await.unwrap();
        }
    }
    assert_eq!(setup.rows().await, ids(0..3000));
}

#[tokio::test]
async fn other_modes_spread_only_when_allowed() {
    for (most, streams) in [(None, 1), (Some(3), 3)] {
        let setup = Setup::with_ids().await;
        let writer = crowded(&setup);
        let writer = if let Some(most) = most { writer.max_streams(most) } else { writer };
        let writer = writer.exactly_once(MemoryCheckpoints::new()).await.unwrap();
        for row in ids(0..1500) {
            writer.write(&row).await.unwrap();
        }
        writer.finish("end").await.unwrap();
        assert_eq!(setup.warehouse.faults().calls(Call::Create), streams);
        let mut rows = setup.rows().await;
        rows.sort_by_key(|row| row["id"].as_u64());
        assert_eq!(rows, ids(0..1500));
    }
}

#[tokio::test]
async fn a_destination_that_keeps_up_sees_one_stream() {
    let setup = Setup::with_ids().await;
    let writer = crowded(&setup).atomic(MemoryCheckpoints::new()).await.unwrap();
    for row in 0..20 {
        writer.write(&id(row)).await.unwrap();
        writer.flush().await.unwrap();
    }
    writer.finish("end").await.unwrap();
    assert_eq!(setup.warehouse.faults().calls(Call::Create), 1);
}

#[tokio::test]
async fn a_failed_call_is_repeated_while_those_behind_it_are_under_way() {
    let setup = Setup::with_ids().await;
    for call in [Call::Create, Call::Finalize] {
        let fault = crate::failure(rowonce::Code::Unavailable);
        setup.warehouse.faults().add(fault.on(call).after(2).times(3));
    }
    let writer = crowded(&setup).atomic(MemoryCheckpoints::new()).await.unwrap();
    for row in ids(0..1500) {
        writer.write(&row).await.unwrap();
    }
    writer.finish("end").await.unwrap();
    assert_eq!(setup.rows().await, ids(0..1500));
    let streams = setup.warehouse.faults().calls(Call::Create) - 3;
    assert_eq!(setup.warehouse.faults().calls(Call::Finalize), streams + 3);
}
