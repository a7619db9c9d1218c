//! Leases, by which the nodes of a cluster share out work that only one may do.
//!
//! A node keeps one record fresh, which says until when it counts as alive by the database's clock.
//! A lease is a record that names a node. Its version is its epoch, and guards every commit of its
//! holder, so no clock decides what is safe. Any node removes the dead ones with their leases.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::sql::{self, Db};
use crate::txn::Guard;
use crate::{Error, Outcome, Record, Store, Txn, Version};

/// Each begins with the format. A node's value is a time, and a lease's is its node's key.
const NODES: &str = "cluster/1/nodes/";
const LEASES: &str = "cluster/1/leases/";

const BEAT_EVERY: Duration = Duration::from_secs(1);
const ALIVE_FOR: Duration = Duration::from_secs(7);
/// After the database was down, the others get this long to show that they are alive.
const GRACE: Duration = Duration::from_secs(2);
/// How long a free lease is left to the nodes that hold fewer of its kind.
const DEFER_FOR: Duration = Duration::from_millis(2500);
const SHED_EVERY: Duration = Duration::from_secs(4);

/// This process as one of a store's nodes. Cheap to clone. It counts as dead once all are dropped.
#[derive(Clone)]
pub struct Node(Arc<Member>);

/// The sole right to some work. Dropping it frees it.
pub struct Lease {
    node: Node,
    key: String,
    epoch: Version,
    standing: watch::Receiver<Standing>,
}

struct Member {
    store: Store,
    key: String,
    /// Keeps a beat from judging a lease that is being taken.
    turn: tokio::sync::Mutex<()>,
    state: Mutex<State>,
    runtime: Handle,
}

#[derive(Default)]
struct State {
    held: HashMap<String, (Version, watch::Sender<Standing>)>,
    /// The keys of the leases of each other node that is alive.
    others: HashMap<String, Vec<String>>,
    deferred_since: HashMap<String, Instant>,
    /// When the present run of beats began, and when its last one did.
    beating: Option<(Instant, Instant)>,
    shed_at: Option<Instant>,
    has_left: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Held,
    /// Another node has less to do.
    Surplus,
    Lost,
}

/// Whether a record means nothing in a copy of its store.
pub(crate) fn is_transient(key: &str) -> bool {
    key.starts_with(NODES) || key.starts_with(LEASES)
}

impl Store {
    /// Announces this process as a node, and keeps doing so on the current tokio runtime.
    pub async fn join(&self) -> Result<Node, Error> {
        let (store, key) = (self.clone(), format!("{NODES}{}", Version::unique()));
        let (turn, state, runtime) = (<_>::default(), <_>::default(), Handle::current());
        let member = Arc::new(Member { store, key, turn, state, runtime });
        member.beat().await?;
        tokio::spawn(keep_beating(Arc::downgrade(&member)));
        Ok(Node(member))
    }
}

impl Node {
    /// Takes a lease, unless a node has it or one with fewer of its kind may yet take it. Ask again
    /// about every second. A kind has no `/`.
    pub async fn acquire(&self, kind: &str, name: &str) -> Result<Option<Lease>, Error> {
        self.take(lease_key(kind, name), State::defers).await
    }

    /// Takes a lease unless a node has it.
    pub async fn lock(&self, kind: &str, name: &str) -> Result<Option<Lease>, Error> {
        self.take(lease_key(kind, name), |_, _| false).await
    }

    /// Whether a node has this lease.
    pub async fn is_held(&self, kind: &str, name: &str) -> Result<bool, Error> {
        Ok(self.0.store.get(&lease_key(kind, name)).await?.is_some())
    }

    /// Whether it has lately reached the database.
    pub fn is_in_touch(&self) -> bool {
        self.0.state.lock().beating.is_some_and(|(_, last)| last.elapsed() < ALIVE_FOR)
    }

    async fn take(
        &self,
        key: String,
        defers: fn(&mut State, &str) -> bool,
    ) -> Result<Option<Lease>, Error> {
        let member = &self.0;
        if member.store.get(&key).await?.is_some() {
            member.state.lock().deferred_since.remove(&key);
            return Ok(None);
        }
        let _turn = member.turn.lock().await;
        if defers(&mut member.state.lock(), &key) {
            return Ok(None);
        }
        let mut txn = Txn::new();
        let epoch = txn.guard(&key, None).put(&key, member.key.clone()).id();
        if member.store.commit(txn).await? == Outcome::Conflict {
            return Ok(None);
        }
        let (sender, standing) = watch::channel(Standing::Held);
        member.state.lock().held.insert(key.clone(), (epoch, sender));
        Ok(Some(Lease { node: self.clone(), key, epoch, standing }))
    }

    /// Lets the others take over its leases without waiting for it to count as dead.
    pub async fn leave(self) -> Result<(), Error> {
        let _turn = self.0.turn.lock().await;
        self.0.state.lock().has_left = true;
        let mut txn = Txn::new();
        txn.delete(&self.0.key);
        self.0.store.commit(txn).await.map(drop)
    }
}

impl Lease {
    /// A handle whose commits fail as [`Error::Fenced`] once the lease has gone.
    pub fn store(&self) -> Store {
        let lease = Some(Guard::Record { key: self.key.clone(), version: Some(self.epoch) });
        Store { lease, ..self.node.0.store.clone() }
    }

    /// Returns once the lease has gone, or may have since the database is out of reach.
    pub async fn lost(&self) {
        self.standing.clone().wait_for(|&it| it == Standing::Lost).await.ok();
    }

    /// Also returns when the work had better move to a node that has less of its kind.
    pub async fn unwanted(&self) {
        self.standing.clone().wait_for(|&it| it != Standing::Held).await.ok();
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let member = &self.node.0;
        let held = &mut member.state.lock().held;
        if held.get(&self.key).is_some_and(|(epoch, _)| *epoch == self.epoch) {
            held.remove(&self.key);
            let (store, mut txn) = (self.store(), Txn::new());
            txn.delete(&self.key);
            // If this fails, a beat does it.
            member.runtime.spawn(async move { store.commit(txn).await });
        }
    }
}

fn lease_key(kind: &str, name: &str) -> String {
    format!("{LEASES}{kind}/{name}")
}

async fn keep_beating(member: Weak<Member>) {
    let (mut has_failed, mut succeeded_at) = (false, Instant::now());
    loop {
        tokio::time::sleep(BEAT_EVERY).await;
        let Some(member) = member.upgrade() else { return };
        let outcome = member.beat().await;
        match &outcome {
            Ok(()) if has_failed => tracing::info!("the store is within reach again"),
            Err(error) if !has_failed => tracing::warn!(%error, "the store is out of reach"),
            _ => {}
        }
        has_failed = outcome.is_err();
        if !has_failed {
            succeeded_at = Instant::now();
        } else if succeeded_at.elapsed() > ALIVE_FOR {
            member.state.lock().lose(|_, _| true);
        }
    }
}

impl Member {
    async fn beat(&self) -> Result<(), Error> {
        let (_turn, began) = (self.turn.lock().await, Instant::now());
        if self.state.lock().has_left {
            return Ok(());
        }
        let all = |db: &dyn Db, prefix| sql::list(db, prefix, "", u32::MAX);
        let read = move |db: &dyn Db| Ok((db.now_micros()?, all(db, NODES)?, all(db, LEASES)?));
        let (now, nodes, leases) = self.store.read(read).await?;
        let mut txn = Txn::new();
        txn.put(&self.key, (now + ALIVE_FOR.as_micros() as i64).to_string());
        let _unguarded = self.store.commit(txn).await?;

        let cleaning = self.state.lock().observe(&self.key, began, now, &nodes, &leases);
        if !cleaning.writes.is_empty() {
            let _tried_again_later = self.store.commit(cleaning).await?;
        }
        Ok(())
    }
}

impl State {
    /// Takes in the records, and returns what removes the dead nodes and the leases of nobody.
    fn observe(
        &mut self,
        own: &str,
        began: Instant,
        now_micros: i64,
        nodes: &[Record],
        leases: &[Record],
    ) -> Txn {
        let is_unbroken = |(_, last): &(Instant, Instant)| began - *last < ALIVE_FOR - GRACE;
        let since = self.beating.filter(is_unbroken).map_or(began, |(since, _)| since);
        self.beating = Some((since, began));

        let (mut txn, mut spared) = (Txn::new(), Vec::new());
        self.others.clear();
        for node in nodes.iter().filter(|node| node.key != own) {
            let until = str::from_utf8(&node.value).ok().and_then(|it| it.parse::<i64>().ok());
            if until.is_some_and(|until| now_micros < until) {
                self.others.insert(node.key.clone(), Vec::new());
            } else if began - since < GRACE {
                spared.push(&node.key[..]);
            } else {
                txn.guard_unchanged(node).delete(&node.key);
            }
        }
        let epochs: HashMap<_, _> = leases.iter().map(|it| (&it.key[..], it.version)).collect();
        self.lose(|key, epoch| epochs.get(key) != Some(&epoch));
        for lease in leases {
            let holder = &*String::from_utf8_lossy(&lease.value);
            if let Some(keys) = self.others.get_mut(holder) {
                keys.push(lease.key.clone());
            } else if !self.held.contains_key(&lease.key) && !spared.contains(&holder) {
                txn.guard_unchanged(lease).delete(&lease.key);
            }
        }
        self.deferred_since.retain(|_, since| since.elapsed() < 10 * DEFER_FOR);
        self.shed();
        txn
    }

    fn lose(&mut self, is_lost: impl Fn(&str, Version) -> bool) {
        for (_, (_, standing)) in self.held.extract_if(|key, (epoch, _)| is_lost(key, *epoch)) {
            standing.send_replace(Standing::Lost);
        }
    }

    /// One at a time, so that a node that joins is seen to fill up.
    fn shed(&mut self) {
        if self.shed_at.is_some_and(|at| at.elapsed() < SHED_EVERY) {
            return;
        }
        let mut leases = self.held.iter().filter(|(_, it)| *it.1.borrow() == Standing::Held);
        if let Some((_, (_, standing))) = leases.find(|(key, _)| self.lead(key) > 1) {
            standing.send_replace(Standing::Surplus);
            self.shed_at = Some(Instant::now());
        }
    }

    fn defers(&mut self, key: &str) -> bool {
        let defers = self.lead(key) > 0
            && self.deferred_since.entry(key.into()).or_insert_with(Instant::now).elapsed()
                < DEFER_FOR;
        if !defers {
            self.deferred_since.remove(key);
        }
        defers
    }

    /// How many more leases of this one's kind the node holds than the node with the fewest.
    fn lead(&self, key: &str) -> usize {
        let kind = &key[..=LEASES.len() + key[LEASES.len()..].find('/').unwrap_or(0)];
        let is_alike = |key: &&String| key.starts_with(kind);
        let fewest = self.others.values().map(|keys| keys.iter().filter(is_alike).count()).min();
        fewest.map_or(0, |fewest| self.held.keys().filter(is_alike).count().saturating_sub(fewest))
    }
}
