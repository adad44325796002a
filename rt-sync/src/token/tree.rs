//! The tree behind cancellation tokens. Nothing here recurses, so its depth has no limit.
//!
//! A node keeps its parent alive, and knows its children weakly. A node that has lost its last
//! handle and has a single child is *spliced* out: the child takes its place. So every node has a
//! handle or a fork, and the tree has fewer than two nodes for each token that is in use.
//!
//! `cancel` marks a node and reads its children under that node's lock, so a new child is either
//! found or born cancelled. It removes nothing, so a second `cancel` need not wait for the first:
//! it walks the same nodes, and skips only those that are `SETTLED`. No splice happens under a
//! `MARKED` parent, as that would move a child out from under a walk.
//!
//! Locks are taken in this order: a node's `place`, its parent's `place`, then any one `list`.
#![forbid(unsafe_code)]

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use rt_task::loom::Mutex;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};
use rt_task::loom::atomic::{AtomicU8, AtomicUsize};
use slab::Slab;

use crate::wait_list::{Host, Locked, WaitList, Wakes};

const LIVE: u8 = 0;
/// Cancelled, while descendants may not be yet.
const MARKED: u8 = 1;
/// Cancelled, and so are all descendants.
const SETTLED: u8 = 2;

/// Room for more children than this is freed when the last one goes. A smaller figure would make
/// a parent of a few short-lived children allocate for each.
const KEPT_CAPACITY: usize = 64;

type Children = Slab<Weak<Node>>;

pub(super) struct Node {
    phase: AtomicU8,
    /// The number of tokens. Once zero it stays so, and the node gains no child.
    handles: AtomicUsize,
    place: Mutex<Option<Place>>,
    list: WaitList<Children, ()>,
}

/// A node's parent, and its key among the parent's children.
struct Place {
    parent: Arc<Node>,
    key: usize,
}

impl Node {
    /// A node with one handle.
    fn new(phase: u8, place: Option<Place>) -> Arc<Self> {
        Arc::new(Self {
            phase: AtomicU8::new(phase),
            handles: AtomicUsize::new(1),
            place: Mutex::new(place),
            list: WaitList::new(Slab::new()),
        })
    }

    pub(super) fn root() -> Arc<Self> {
        Self::new(LIVE, None)
    }

    pub(super) fn child(self: &Arc<Self>) -> Arc<Self> {
        let mut children = self.list.lock();
        if self.is_cancelled() {
            return Self::new(SETTLED, None);
        }
        let child =
            Self::new(LIVE, Some(Place { parent: self.clone(), key: children.vacant_key() }));
        children.insert(Arc::downgrade(&child));
        child
    }

    #[inline]
    pub(super) fn is_cancelled(&self) -> bool {
        self.phase.load(Acquire) != LIVE
    }

    /// Cancels the subtree, and only then wakes its waiters.
    pub(super) fn cancel(&self) {
        let mut wakes = Wakes::default();
        let (mut found, mut marked) = (VecDeque::new(), Vec::new());
        self.mark(&mut found, &mut wakes);
        while let Some(node) = found.pop_front() {
            node.mark(&mut found, &mut wakes);
            marked.push(node);
        }
        for node in marked.iter().map(Arc::as_ref).chain([self]) {
            node.phase.store(SETTLED, Release);
        }
    }

    fn mark(&self, found: &mut VecDeque<Arc<Self>>, wakes: &mut Wakes) {
        if self.phase.load(Acquire) == SETTLED {
            return;
        }
        let mut list = self.list.lock();
        if self.phase.load(Relaxed) == LIVE {
            self.phase.store(MARKED, Release);
        }
        found.extend(list.iter().filter_map(|(_, child)| child.upgrade()));
        list.serve_all();
        list.defer_wakes(wakes);
    }

    #[inline]
    pub(super) fn add_handle(&self) {
        self.handles.fetch_add(1, Relaxed);
    }

    #[inline]
    pub(super) fn drop_handle(self: &Arc<Self>) {
        // With no other reference there is no child, and the node is about to be dropped.
        if Arc::strong_count(self) > 1 && self.handles.fetch_sub(1, Relaxed) == 1 {
            self.splice();
        }
    }

    /// Puts the only child of this node, which has no handle, in its place.
    fn splice(self: &Arc<Self>) {
        while let Some(child) = self.only_child() {
            let mut childs_place = child.place.lock();
            if !childs_place.as_ref().is_some_and(|place| Arc::ptr_eq(&place.parent, self)) {
                // The child was itself spliced out meanwhile.
                continue;
            }
            let mut place = self.place.lock();
            if let Some(Place { parent, key }) = &*place {
                let mut siblings = parent.list.lock();
                if parent.phase.load(Relaxed) == MARKED {
                    return;
                }
                siblings[*key] = Arc::downgrade(&child);
            }
            *childs_place = place.take();
            self.list.lock().clear();
        }
    }

    fn only_child(&self) -> Option<Arc<Self>> {
        let children = self.list.lock();
        children
            .iter()
            .take(usize::from(children.len() == 1))
            .find_map(|(_, child)| child.upgrade())
    }
}

impl Drop for Node {
    /// Leaves the parent, and frees each ancestor that nothing else refers to.
    fn drop(&mut self) {
        let mut place = self.place.get_mut().take();
        while let Some(Place { parent, key }) = place {
            let mut siblings = parent.list.lock();
            siblings.remove(key);
            if Slab::is_empty(&siblings) && siblings.capacity() > KEPT_CAPACITY {
                *siblings = Slab::new();
            }
            let redundant = siblings.len() == 1 && parent.handles.load(Relaxed) == 0;
            drop(siblings);
            if redundant {
                parent.splice();
            }
            place = Arc::into_inner(parent).and_then(|mut parent| parent.place.get_mut().take());
        }
    }
}

impl Host for Node {
    type State = Children;
    type Claim = ();

    #[inline]
    fn wait_list(&self) -> &WaitList<Children, ()> {
        &self.list
    }

    #[inline]
    fn try_serve(&self, (): &mut ()) -> bool {
        self.is_cancelled()
    }

    #[inline]
    fn admit(&self, _: &mut Locked<'_, Children, ()>, (): &mut ()) -> bool {
        self.is_cancelled()
    }
}

#[cfg(test)]
impl super::CancellationToken {
    /// The number of nodes above this token's.
    pub(crate) fn depth(&self) -> usize {
        let parent = |node: &Arc<Node>| node.place.lock().as_ref().map(|it| it.parent.clone());
        std::iter::successors(parent(&self.0), parent).count()
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use std::collections::VecDeque;

    use crate::CancellationToken;

    #[test]
    fn tokens_that_were_dropped_leave_the_tree() {
        let root = CancellationToken::new();
        let mut kept = VecDeque::from([root.child_token()]);
        for _ in 0..1000 {
            let parent = kept.back().unwrap();
            let fork = parent.child_token();
            kept.push_back(parent.child_token());
            kept.drain(..kept.len().saturating_sub(3));
            drop(fork);
        }
        assert_eq!(kept[2].depth(), 3);
        root.cancel();
        assert!(kept[2].is_cancelled());
    }

    #[test]
    fn room_for_a_burst_of_children_is_given_back() {
        let root = CancellationToken::new();
        drop((0..1000).map(|_| root.child_token()).collect::<Vec<_>>());
        assert_eq!(root.0.list.lock().capacity(), 0);
    }
}
