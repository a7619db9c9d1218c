//! A warehouse as one node of several, which take turns at upkeep and at jobs.

use rowonce_store::{Lease, Node};

use crate::Warehouse;

impl Warehouse {
    /// Takes a lease before it compacts a table or runs a job.
    pub fn into_node(self, node: Node) -> Self {
        Self { node: Some(node), ..self }
    }

    /// The same tables, to which nothing can be written once the lease has gone.
    pub fn under(&self, lease: &Lease) -> Self {
        Self { store: lease.store(), ..self.clone() }
    }

    /// Whether the next call of a client may reach another process.
    pub fn is_node(&self) -> bool {
        self.node.is_some()
    }

    /// False while a node cannot reach its database.
    pub fn is_in_touch(&self) -> bool {
        self.node.as_ref().is_none_or(Node::is_in_touch)
    }
}
