//! The engine's rules, with each race held open.

use rowonce_replicate::source::{Kind, Start};
use rowonce_replicate::state::{JobState, Trigger};
use rowonce_replicate::{Backfill, DifferenceKind, Failure, Mode, Pattern, Phase, Until, verify};
use serde_json::json;

use crate::scripted::{Scripted, column};
use crate::support::{Rig, until};

/// Each way in which a table is written.
const STYLES: [(Mode, bool); 3] =
    [(Mode::Merge, true), (Mode::Merge, false), (Mode::AppendOnly, true)];

async fn rig(mode: Mode, is_keyed: bool) -> (Scripted, Rig) {
    let source = Scripted::default();
    source.create("t", is_keyed, 1..=5);
    (source.clone(), Rig::new(source, mode).await)
}

async fn history(rig: &Rig) -> String {
    let mut rows = rig.raw_rows("s_t").await;
    rows.sort_by_key(|row| row["datastream_metadata"]["change_sequence_number"].to_string());
    let told = |row: &serde_json::Value| {
        format!("{} {}", row["datastream_metadata"]["change_type"].as_str().unwrap(), row["id"])
    };
    rows.iter().map(told).collect::<Vec<_>>().join(", ")
}

async fn start_backfill(rig: &Rig) {
    rig.state().start_backfill(&rig.object("s", "t").await.id(), None).await.unwrap();
}

#[tokio::test]
async fn changes_during_a_backfill_stand_once() {
    for (mode, is_keyed) in STYLES {
        let (source, rig) = rig(mode, is_keyed).await;
        source.create("other", true, []);
        source.edit(|it| it.allowance = Some(2));
        rig.while_running(async |replicator| {
            source.wait(|it| it.allowance == Some(0)).await;
            source.change("t", Some(5), None);
            source.change("t", Some(1), Some("9,1"));
            source.change("t", Some(9), Some("1,2"));
            source.change("other", None, Some("1,1"));
            until(async || rig.rows("s_other").await.len() == 1).await;
            source.edit(|it| it.allowance = None);
            until(async || replicator.status().borrow().changes == 4).await;
        })
        .await;
        rig.sync().await;
        rig.assert_equal().await;
        if mode == Mode::AppendOnly {
            let changes =
                "DELETE 5, UPDATE-DELETE 1, UPDATE-INSERT 9, UPDATE-DELETE 9, UPDATE-INSERT 1";
            assert_eq!(
                history(&rig).await,
                format!("INSERT 1, INSERT 2, INSERT 3, INSERT 4, INSERT 5, {changes}")
            );
        }
    }
}

#[tokio::test]
async fn a_cut_off_backfill_resumes_if_keyed_and_else_starts_again() {
    for (mode, is_keyed) in STYLES {
        let (source, rig) = rig(mode, is_keyed).await;
        let resumes = mode == Mode::Merge && is_keyed;
        source.edit(|it| it.allowance = Some(3));
        rig.while_running(async |_| {
            source.wait(|it| it.allowance == Some(0)).await;
            until(async || !resumes || rig.object("s", "t").await.job.rows == 3).await;
        })
        .await;
        source.wait(|it| it.open_copies == 0).await;
        assert_eq!(rig.rows("s_t").await.len(), if resumes { 3 } else { 0 });
        source.change("t", Some(1), None);
        source.edit(|it| it.allowance = None);
        rig.sync().await;
        assert_eq!(source.copied_rows(), if resumes { 5 } else { 7 });
        rig.assert_equal().await;
    }
}

#[tokio::test]
async fn a_stopped_backfill_loses_no_change_and_starts_again_from_the_first_row() {
    for (mode, is_keyed) in STYLES {
        let (source, rig) = rig(mode, is_keyed).await;
        rig.sync().await;
        source.edit(|it| it.allowance = Some(2));
        start_backfill(&rig).await;
        rig.while_running(async |replicator| {
            source.wait(|it| it.allowance == Some(0)).await;
            source.change("t", Some(4), Some("4,4"));
            let stopped =
                rig.state().stop_backfill(&rig.object("s", "t").await.id()).await.unwrap();
            assert_eq!(
                (stopped.job.state, stopped.job.trigger),
                (JobState::Stopped, Some(Trigger::Manual))
            );
            until(async || replicator.status().borrow().changes == 1).await;
        })
        .await;
        source.edit(|it| it.allowance = None);
        rig.sync().await;
        rig.assert_equal().await;

        start_backfill(&rig).await;
        rig.sync().await;
        let job = rig.object("s", "t").await.job;
        assert_eq!((job.state, job.rows), (JobState::Completed, 5));
        rig.assert_equal().await;
    }
}

#[tokio::test]
async fn a_truncate_outlasts_an_older_snapshot_and_a_replay() {
    for is_keyed in [true, false] {
        let (source, rig) = rig(Mode::Merge, is_keyed).await;
        source.edit(|it| it.allowance = Some(2));
        rig.while_running(async |_| {
            source.wait(|it| it.allowance == Some(0)).await;
            source.truncate("t");
            source.change("t", None, Some("7,0"));
            source.edit(|it| it.allowance = None);
            until(async || rig.object("s", "t").await.job.state == JobState::Completed).await;
            source.truncate("t");
            source.change("t", None, Some("8,0"));
            until(async || rig.rows("s_t").await == [json!({"id": 8, "v": 0})]).await;
        })
        .await;
        rig.sync().await;
        assert_eq!(rig.rows("s_t").await, [json!({"id": 8, "v": 0})]);
    }
}

#[tokio::test]
async fn a_gap_is_shown_until_a_backfill_has_swept_it() {
    for is_keyed in [true, false] {
        let (source, mut rig) = rig(Mode::Merge, is_keyed).await;
        rig.spec.backfills_eagerly = false;
        rig.sync().await;
        source.change("t", Some(2), None);
        source.change("t", Some(3), Some("3,3"));
        source.purge();
        assert!(matches!(rig.try_sync().await, Err(Failure::PositionLost(_))));

        rig.replicator().position(&Start::NextAvailable).await.unwrap();
        rig.sync().await;
        assert_eq!(rig.object("s", "t").await.gap.unwrap().reason, "BACKFILL_NEEDED");
        let table = verify(&rig.warehouse.client(), &source, &rig.spec, 9).await.unwrap().remove(0);
        let kinds: Vec<_> = table.differences.iter().map(|it| it.kind).collect();
        match is_keyed {
            true => assert_eq!(kinds, [DifferenceKind::Extra, DifferenceKind::Changed]),
            false => assert_eq!(
                kinds,
                [DifferenceKind::Extra, DifferenceKind::Extra, DifferenceKind::Missing]
            ),
        }

        start_backfill(&rig).await;
        rig.sync().await;
        assert_eq!(rig.object("s", "t").await.errors().count(), 0);
        rig.assert_equal().await;
    }
}

#[tokio::test]
async fn ddl_while_paused_is_followed() {
    for is_keyed in [true, false] {
        let (source, rig) = rig(Mode::Merge, is_keyed).await;
        rig.sync().await;
        source.change("t", Some(1), Some("1,1"));
        source.alter("t", |table, rows| {
            table.columns.push(column("tier", Kind::Int64));
            rows.iter_mut().for_each(|row| row.push(Some("7".into())));
        });
        source.change("t", None, Some("6,0,8"));
        rig.sync().await;
        assert_eq!(rig.rows("s_t").await[0], json!({"id": 1, "v": 1, "tier": 7}));

        source.change("t", Some(2), Some("2,2,2"));
        source.alter("t", |table, _| table.columns[1] = column("v", Kind::String));
        source.change("t", Some(1), Some("1,one,1"));
        rig.sync().await;
        assert_eq!(rig.rows("s_t").await[1], json!({"id": 2, "v": "2", "tier": 2}));

        source.alter("t", |table, _| table.key = if is_keyed { vec![] } else { vec!["id".into()] });
        source.change("t", Some(6), None);
        rig.sync().await;
        rig.assert_equal().await;
    }
}

#[tokio::test]
async fn a_history_keeps_each_type_in_a_column_of_its_own() {
    let (source, rig) = rig(Mode::AppendOnly, true).await;
    rig.sync().await;
    source.alter("t", |table, _| table.columns[1] = column("v", Kind::String));
    source.truncate("t");
    source.change("t", None, Some("9,nine"));
    rig.sync().await;
    let rows = rig.rows("s_t").await;
    assert_eq!((rows.len(), &rows[5]), (6, &json!({"id": 9, "v": null, "v_string": "nine"})));
}

#[tokio::test]
async fn one_bad_table_does_not_stop_the_others() {
    let (source, rig) = rig(Mode::Merge, true).await;
    for name in ["good", "a.b", "a_b", "taken"] {
        source.create(name, true, [1]);
    }
    rig.warehouse.client().create_table("d.s_taken", &"id:INT64".parse().unwrap()).await.unwrap();
    rig.sync().await;
    source.change("t", None, Some("6,six"));
    source.change("good", None, Some("2,0"));
    rig.sync().await;
    assert_eq!(rig.rows("s_good").await.len(), 2);
    for (table, reason) in
        [("t", "BAD_ROW"), ("a_b", "UNSUPPORTED_TABLE"), ("taken", "DESTINATION_TAKEN")]
    {
        assert_eq!(rig.object("s", table).await.halt.unwrap().reason, reason);
    }
    assert_eq!(rig.object("s", "a_b").await.job.state, JobState::Unsupported);

    source.change("t", Some(6), Some("6,6"));
    source.change("t", Some(1), None);
    start_backfill(&rig).await;
    rig.sync().await;
    assert_eq!(rig.object("s", "t").await.errors().count(), 0);
    let ids: Vec<_> = rig.rows("s_t").await.iter().map(|row| row["id"].as_i64().unwrap()).collect();
    assert_eq!(ids, [2, 3, 4, 5, 6]);
}

#[tokio::test]
async fn backfills_keep_to_the_limit_and_to_what_is_asked_for() {
    let (source, mut rig) = rig(Mode::Merge, true).await;
    ["a", "b", "streamed"].iter().for_each(|name| source.create(name, true, [1]));
    let streamed = Pattern { table: "stream*".into(), ..Pattern::default() };
    rig.spec.backfill = Backfill::AllExcept(vec![streamed]);
    (rig.spec.max_backfills, rig.spec.backfills_eagerly) = (2, false);
    source.edit(|it| it.allowance = Some(0));
    rig.while_running(async |_| {
        source.wait(|it| it.snapshots == 2).await;
        source.create("later", true, [1]);
        until(async || rig.rows("s_later").await.len() == 1).await;
        let mut states = Vec::new();
        for name in ["a", "b", "t", "streamed", "later"] {
            states.push(rig.object("s", name).await.job.state.name());
        }
        assert_eq!(states, ["ACTIVE", "ACTIVE", "PENDING", "NOT_STARTED", "NOT_STARTED"]);
    })
    .await;
    source.edit(|it| it.allowance = None);
    rig.sync().await;
    assert_eq!((rig.rows("s_t").await.len(), rig.rows("s_streamed").await.len()), (5, 0));
}

#[tokio::test]
async fn a_copy_that_was_removed_is_made_again() {
    for (mode, is_keyed) in STYLES {
        let (_, rig) = rig(mode, is_keyed).await;
        rig.sync().await;
        rig.warehouse.client().delete_table("d.s_t").await.unwrap();
        rig.sync().await;
        rig.assert_equal().await;
    }
}

#[tokio::test]
async fn a_second_process_takes_the_stream_over() {
    let (_, rig) = rig(Mode::Merge, true).await;
    let first = rig.replicator();
    let second = async {
        until(async || rig.rows("s_t").await.len() == 5).await;
        rig.sync().await;
    };
    let (ended, ()) = tokio::join!(first.run(Until::Stopped, std::future::pending()), second);
    assert!(matches!(ended, Err(Failure::Superseded(_))), "{ended:?}");
}

#[tokio::test]
async fn the_write_mode_cannot_change() {
    let (_, mut rig) = rig(Mode::Merge, true).await;
    rig.sync().await;
    rig.spec.mode = Mode::AppendOnly;
    assert_eq!(rig.try_sync().await.unwrap_err().problem().reason, "MODE_CHANGED");
}

#[tokio::test]
async fn a_locked_table_is_tried_again_while_the_others_go_on() {
    let (source, rig) = rig(Mode::Merge, false).await;
    source.create("other", true, []);
    source.edit(|it| it.locked = "t".into());
    rig.while_running(async |replicator| {
        until(async || replicator.status().borrow().phase == Phase::Running).await;
        until(async || !rig.object("s", "t").await.job.errors.is_empty()).await;
        source.change("t", Some(1), None);
        source.change("other", None, Some("1,1"));
        until(async || rig.rows("s_other").await.len() == 1).await;
        assert_eq!(replicator.status().borrow().phase, Phase::Running);
        source.edit(|it| it.locked.clear());
        until(async || rig.object("s", "t").await.job.state == JobState::Completed).await;
    })
    .await;
    assert_eq!(rig.object("s", "t").await.job.errors, []);
    rig.assert_equal().await;
}

#[tokio::test]
async fn a_table_that_is_left_out_and_taken_back_is_not_doubled() {
    let (source, mut rig) = rig(Mode::Merge, false).await;
    let left_out = vec![Pattern { table: "t".into(), ..Pattern::default() }];
    for exclude in [vec![], left_out.clone(), vec![], left_out, vec![]] {
        rig.spec.selection.exclude = exclude;
        rig.sync().await;
        assert_eq!(rig.rows("s_t").await.len(), 5);
    }
    // Its tables stay its own when the source moves.
    source.edit(|it| it.origin = "elsewhere".into());
    rig.sync().await;
    assert_eq!(rig.object("s", "t").await.errors().count(), 0);
}
