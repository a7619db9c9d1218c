//! State machines for consumer groups: the [`coordinator`]'s side and the [`member`]'s.
//!
//! They do no I/O and read no clock, so they run under any executor or none. Inputs are `handle_*`,
//! outputs are `poll_*`, and time is an argument. The example `group_by_hand` joins the two.
//!
//! A table's stream is a log, whose events fall into 32 partitions. Each partition has one owner
//! among a group's members, and moves only when that owner has committed it, reset, left or run
//! out of time. Delivery is at least once, and in order within a partition.
//!
//! ```
//! use rowonce_group::coordinator::{Error, Group, Join, Observer, Table};
//!
//! let (mut group, mut observer, now_ms) = (Group::new(7), Observer::new(0), 1_000);
//! let join = Join::new(vec![Table::new("orders", 0, ())]).manual(true);
//! let cursor = group.handle_join(join, &mut observer, now_ms)?;
//!
//! // A lone member gets every partition at its first poll. Save the group before replying.
//! let reads = group.handle_poll(&cursor, 100, &mut observer, now_ms)?;
//! assert!(group.needs_save());
//! group.handle_saved();
//!
//! // The driver scans the log from position 0, and finds three events.
//! let (orders, mut cursor) = (&reads.tables()[0], reads.cursor().clone());
//! assert_eq!(orders.start(), 0);
//! cursor.advance(orders, 3, 3);
//!
//! // Reading on costs no save, and commits nothing.
//! let reads = group.handle_poll(&cursor, 100, &mut observer, now_ms)?;
//! assert_eq!((reads.tables()[0].start(), group.needs_save()), (3, false));
//!
//! group.handle_commit(&cursor, &mut observer, now_ms)?;
//! assert_eq!(group.tables()[0].committed(), &[3; 32]);
//! # Ok::<(), Error>(())
//! ```

pub mod coordinator;
pub mod member;
