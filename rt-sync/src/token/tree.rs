//! The tree behind cancellation tokens. Nothing here recurses, so its depth has no limit.
//!
//! A node keeps its parent alive, and knows its children weakly. Its *handles* are the tokens that
//! refer to it. A node that has lost its last handle and has a single child is *spliced* out: the
//! child takes its place. So every node has a handle or at least two children, and the tree has
//! fewer than two nodes for each token that is in use.
//!
//! `cancel` marks a node and reads its children under that node's lock, so a new child is either
//! found or born cancelled. It removes nothing, so a second `cancel` need not wait for the first:
//! it walks the same nodes, and skips only those that are `SETTLED`. No splice happens under a
//! `MARKED` parent, as that would move a child out from under a walk.
//!
//! Locks are taken in this order: a node's `parent`, its parent's `parent`, then any one `list`.
#![forbid(unsafe_code)]

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use rt_task::loom::Mutex;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};
use rt_task::loom::atomic::{AtomicU8, AtomicUsize};
use slab::Slab;

use crate::wait_list::{ListGuard, WaitList, Waitable};
use crate::wakes::Wakes;

const LIVE: u8 = 0;
/// Cancelled, while descendants may not be yet.
const MARKED: u8 = 1;
/// Cancelled, and so are all descendants.
const SETTLED: u8 = 2;

/// Capacity for more children than this is freed once it is mostly unused. A smaller figure would
/// make a parent of a few short-lived children allocate for each.
const KEPT_CAPACITY: usize = if cfg!(rt_loom) { 2 } else { 64 };
/// Mostly unused means capacity for this many times the children. Less would move more of them.
const SPARSE_RATIO: usize = if cfg!(rt_loom) { 1 } else { 16 };

type Children = Slab<Weak<TokenNode>>;

pub(super) struct TokenNode {
    phase: AtomicU8,
    /// The number of tokens. Once zero it stays so, and the node gains no child.
    handles: AtomicUsize,
    parent: Mutex<Option<Arc<TokenNode>>>,
    /// Its key among the parent's children, which the parent's `list` guards.
    key: AtomicUsize,
    list: WaitList<Children, ()>,
}

impl TokenNode {
    /// A node with one handle.
    fn new(phase: u8, parent: Option<Arc<Self>>, key: usize) -> Arc<Self> {
        Arc::new(Self {
            phase: AtomicU8::new(phase),
            handles: AtomicUsize::new(1),
            parent: Mutex::new(parent),
            key: AtomicUsize::new(key),
            list: WaitList::new(Slab::new()),
        })
    }

    pub(super) fn root() -> Arc<Self> {
        Self::new(LIVE, None, 0)
    }

    pub(super) fn child(self: &Arc<Self>) -> Arc<Self> {
        let mut children = self.list.lock();
        if self.is_cancelled() {
            return Self::new(SETTLED, None, 0);
        }
        let child = Self::new(LIVE, Some(self.clone()), children.vacant_key());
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
            let mut childs_parent = child.parent.lock();
            if !childs_parent.as_ref().is_some_and(|parent| Arc::ptr_eq(parent, self)) {
                // The child was itself spliced out meanwhile.
                continue;
            }
            let mut own_parent = self.parent.lock();
            if let Some(parent) = &*own_parent {
                let mut siblings = parent.list.lock();
                if parent.phase.load(Relaxed) == MARKED {
                    return;
                }
                let key = self.key.load(Relaxed);
                siblings[key] = Arc::downgrade(&child);
                child.key.store(key, Relaxed);
            }
            *childs_parent = own_parent.take();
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

    /// Frees the capacity left by children that have gone. One that is being dropped cannot be
    /// moved, and ends this early.
    #[cold]
    fn compact(mut children: ListGuard<'_, Children, ()>) {
        let mut moved = Vec::new();
        children.compact(|child, _, key| {
            let child = child.upgrade().inspect(|child| child.key.store(key, Relaxed));
            child.map(|child| moved.push(child)).is_some()
        });
        // Any of those may now be a last reference, whose drop takes the lock.
        drop(children);
    }

    /// Takes this node, to which nothing refers any more, out of the tree.
    #[inline]
    fn detach(&mut self) -> Option<(Arc<Self>, usize)> {
        Some((self.parent.get_mut().take()?, self.key.load(Relaxed)))
    }
}

impl Drop for TokenNode {
    /// Leaves the parent, and frees each ancestor that nothing else refers to.
    fn drop(&mut self) {
        let mut place = self.detach();
        while let Some((parent, key)) = place {
            let mut siblings = parent.list.lock();
            siblings.remove(key);
            let (left, capacity) = (siblings.len(), siblings.capacity());
            // Compacting may fail, so it is tried again only when the number has halved.
            if capacity > KEPT_CAPACITY && capacity > SPARSE_RATIO * left && left.count_ones() <= 1
            {
                Self::compact(siblings);
            } else {
                drop(siblings);
            }
            if left == 1 && parent.handles.load(Relaxed) == 0 {
                parent.splice();
            }
            place = Arc::into_inner(parent).and_then(|mut parent| parent.detach());
        }
    }
}

impl Waitable for TokenNode {
    type State = Children;
    type Request = ();

    #[inline]
    fn wait_list(&self) -> &WaitList<Children, ()> {
        &self.list
    }

    #[inline]
    fn try_serve(&self, (): &mut ()) -> bool {
        self.is_cancelled()
    }

    #[inline]
    fn try_serve_locked(&self, _: &mut ListGuard<'_, Children, ()>, (): &mut ()) -> bool {
        self.is_cancelled()
    }
}

#[cfg(all(test, rt_loom))]
impl super::CancellationToken {
    /// The number of nodes above this token's.
    pub(crate) fn depth(&self) -> usize {
        let parent = |node: &Arc<TokenNode>| node.parent.lock().clone();
        std::iter::successors(parent(&self.0), parent).count()
    }
}
