//! The names of tasks. Few tasks have one, so they are kept beside the cells and not in them.

use std::collections::BTreeMap;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use rt_task::{Id, PerProcess};

type Shard = CachePadded<Mutex<BTreeMap<Id, Arc<str>>>>;

/// A thread's ids are consecutive, so it keeps to one shard for a while, mostly by itself.
fn shard(id: Id) -> &'static Shard {
    static SHARDS: [PerProcess<Shard>; 128] = [const { PerProcess::new() }; 128];
    SHARDS[id.block() as usize % SHARDS.len()].get_or_init(Shard::default)
}

pub(crate) fn name_of(id: Id) -> Option<Arc<str>> {
    shard(id).lock().get(&id).cloned()
}

/// Keeps a task's name in the table.
pub(crate) struct Registered(Id);

impl Registered {
    pub(crate) fn new(id: Id, name: Arc<str>) -> Self {
        shard(id).lock().insert(id, name);
        Self(id)
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        let mut names = shard(self.0).lock();
        names.remove(&self.0);
        if names.is_empty() {
            // An emptied map keeps its last node.
            *names = BTreeMap::new();
        }
    }
}
