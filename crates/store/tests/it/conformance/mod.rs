//! What every back end must do. Each test runs on both.

mod copies;
mod leases;
mod transactions;
mod upkeep;

macro_rules! suite {
    ($($module:ident::$test:ident,)*) => {
        suite!(sqlite, embedded, $($module::$test,)*);
        suite!(postgres_minio, cluster, $($module::$test,)*);
    };
    ($back_end:ident, $site:ident, $($module:ident::$test:ident,)*) => {
        mod $back_end {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $test() {
                super::$module::$test(&crate::site::Site::$site()).await;
            })*
        }
    };
}

suite! {
    copies::a_copy_goes_to_a_folder_and_back_with_staged_rows_and_versions,
    copies::a_copy_is_of_one_moment_while_files_are_replaced_and_swept,
    copies::a_check_names_each_piece_of_damage_and_no_copy_is_made_of_it,
    leases::a_lease_has_one_holder_and_fences_the_last,
    leases::a_node_that_joins_is_handed_its_share,
    transactions::a_failed_guard_writes_nothing,
    transactions::a_recreated_record_does_not_satisfy_an_old_guard,
    transactions::a_repeated_transaction_applies_once,
    transactions::lists_page_in_key_order_within_their_prefix,
    transactions::readers_see_published_rows_only_in_publishing_order,
    transactions::ordinals_are_those_of_one_segment_in_the_order_of_its_rows,
    transactions::an_impossible_write_fails_its_own_transaction_only,
    transactions::large_batches_survive_reopening_and_leave_with_their_log,
    transactions::handles_that_open_and_write_at_once_lose_no_update,
    transactions::rows_that_several_handles_publish_at_once_each_get_a_position,
    transactions::of_two_that_guard_what_the_other_writes_only_one_holds,
    transactions::a_key_may_hold_any_text,
    transactions::a_newer_format_is_refused,
    upkeep::a_replacement_keeps_positions_and_frees_a_batch_with_its_last_row,
    upkeep::dropping_staged_rows_spares_the_published_ones_until_they_are_replaced,
    upkeep::marks_and_times_lie_between_rows_and_trimmed_rows_are_an_error,
    upkeep::the_sweep_takes_only_old_orphans_and_they_can_no_longer_be_committed,
}
