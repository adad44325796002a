//! The intrusive doubly linked list that rosters, waiter lists and timer wheels share.
//!
//! The list owns nothing and allocates nothing. Nodes are only ever borrowed shared, and their
//! links are touched only through the list, so whatever guards the list guards them too.

use std::marker::PhantomPinned;
use std::ptr::NonNull;
use std::{fmt, iter, mem};

use crate::loom::{UnsafeCell, const_fn};

type Link<T> = Option<NonNull<T>>;

/// A type that can be in a [`List`].
pub trait Node: Sized {
    /// The node's links. Every call must return the same ones.
    fn links(&self) -> &Links<Self>;
}

/// A node's place in a list.
pub struct Links<T> {
    previous: UnsafeCell<Link<T>>,
    next: UnsafeCell<Link<T>>,
    /// Keeps a pinned `&mut` to the node from asserting that nothing else points at it.
    _pinned: PhantomPinned,
}

// SAFETY: links are read and written only through the list, under whatever guards it.
unsafe impl<T> Send for Links<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Links<T> {}

impl<T> Links<T> {
    const_fn! {
        /// The links of a node that is in no list.
        #[inline]
        pub fn new() -> Self {
            Self {
                previous: UnsafeCell::new(None),
                next: UnsafeCell::new(None),
                _pinned: PhantomPinned,
            }
        }
    }
}

/// A first-in, first-out list from which any node can be removed in constant time.
pub struct List<T> {
    head: Link<T>,
    tail: Link<T>,
}

// SAFETY: the list hands out only shared access to nodes that live elsewhere.
unsafe impl<T: Sync> Send for List<T> {}
// SAFETY: as for `Send`; a shared list only reads links.
unsafe impl<T: Sync> Sync for List<T> {}

impl<T> List<T> {
    /// An empty list.
    #[inline]
    pub const fn new() -> Self {
        Self { head: None, tail: None }
    }

    /// Whether the list has no nodes.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.head.is_none()
    }

    /// The oldest node.
    #[inline]
    pub fn front(&self) -> Option<NonNull<T>> {
        self.head
    }

    /// The newest node.
    #[inline]
    pub fn back(&self) -> Option<NonNull<T>> {
        self.tail
    }

    /// Moves all nodes to a new list, in constant time.
    #[inline]
    pub fn take(&mut self) -> Self {
        mem::take(self)
    }
}

impl<T: Node> List<T> {
    /// Adds `node` at the back.
    ///
    /// # Safety
    /// `node` is in no list. Until it is removed it must stay valid for shared access, not move, and
    /// give the same [`links`](Node::links), which are no other node's.
    #[inline]
    pub unsafe fn push_back(&mut self, node: NonNull<T>) {
        // SAFETY: `node` is valid by the caller's promise, and the tail by an earlier caller's.
        unsafe {
            self.connect(self.tail, Some(node));
            self.connect(Some(node), None);
        }
    }

    /// Removes the oldest node.
    #[inline]
    pub fn pop_front(&mut self) -> Option<NonNull<T>> {
        // SAFETY: the head is in this list.
        self.head.inspect(|&node| unsafe { self.remove(node) })
    }

    /// Removes `node`.
    ///
    /// # Safety
    /// `node` is in this list.
    #[inline]
    pub unsafe fn remove(&mut self, node: NonNull<T>) {
        // SAFETY: `node` and its neighbours are in this list, so they are valid.
        unsafe {
            let links = node.as_ref().links();
            self.connect(links.previous.with(|link| *link), links.next.with(|link| *link));
        }
    }

    /// Moves all of `other`'s nodes to the back, in constant time.
    #[inline]
    pub fn append(&mut self, other: &mut Self) {
        let Self { head: head @ Some(_), tail } = other.take() else { return };
        // SAFETY: both nodes are in lists that we borrow exclusively.
        unsafe { self.connect(self.tail, head) };
        self.tail = tail;
    }

    /// The nodes, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = NonNull<T>> {
        // SAFETY: each node is in this list, which is borrowed and so does not change.
        iter::successors(self.head, |node| unsafe { node.as_ref().links().next.with(|link| *link) })
    }

    /// The node that was added before `node`.
    ///
    /// # Safety
    /// `node` is in this list.
    #[inline]
    pub(crate) unsafe fn before(&self, node: NonNull<T>) -> Link<T> {
        // SAFETY: the caller's promise, and the list is borrowed and so does not change.
        unsafe { node.as_ref().links().previous.with(|link| *link) }
    }

    /// Makes `after` follow `before`, where `None` stands for an end of the list.
    ///
    /// # Safety
    /// Both are valid, and are in this list or are joining it.
    #[inline]
    unsafe fn connect(&mut self, before: Link<T>, after: Link<T>) {
        // SAFETY: the caller's promise, and `&mut self` gives us the links.
        unsafe {
            match before {
                Some(node) => node.as_ref().links().next.with_mut(|link| *link = after),
                None => self.head = after,
            }
            match after {
                Some(node) => node.as_ref().links().previous.with_mut(|link| *link = before),
                None => self.tail = before,
            }
        }
    }
}

impl<T> Default for Links<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Links<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Links").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for List<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("List").field("is_empty", &self.is_empty()).finish()
    }
}
