//! The line in which tasks wait for a lock, a permit, a signal or room in a channel.
//!
//! A [`WaitList`] is a lock around a primitive's own state and a first-come, first-served list.
//! Each [`Waiter`] is a node of that list inside the waiting future, so waiting allocates nothing.
//! It carries a *claim*: what it asks for and what it has been given. A primitive is a [`Host`],
//! which decides who must wait and what becomes of the claim of a waiter that is dropped.
//!
//! 1. A node is linked only while its waiter is pinned and `Queued`. The waiter's drop unlinks it.
//! 2. While a node is linked, its waker and claim belong to the holder of the list's lock.
//! 3. Serving unlinks the node, takes its waker, and last of all sets `served`. From then on, as
//!    before it was linked, the node belongs to its waiter, who needs no lock to learn so.
//! 4. No waker is cloned, woken or dropped under the lock, and no claim is dropped there.

mod waiter;

use std::ops::{Deref, DerefMut};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;
use std::task::Waker;

use rt_task::list::{self, Links, List};
use rt_task::loom::atomic::AtomicBool;
use rt_task::loom::atomic::Ordering::Release;
use rt_task::loom::{UnsafeCell, const_fn};
use rt_task::spin::{SpinGuard, SpinLock};
pub(crate) use waiter::{Waiter, WakerId};

pub(crate) use crate::wakes::Awaited;
use crate::wakes::Wakes;

/// A primitive that tasks wait for.
pub(crate) trait Host {
    /// What the list's lock guards besides the list.
    type State;
    /// What each waiter carries.
    type Claim: Awaited;

    fn wait_list(&self) -> &WaitList<Self::State, Self::Claim>;

    /// Serves a newcomer without the lock, if that is possible.
    #[inline]
    fn try_serve(&self, _claim: &mut Self::Claim) -> bool {
        false
    }

    /// Serves a newcomer, or returns false to send it to the back of the list, which it joins
    /// before the lock is released.
    fn admit(
        &self,
        list: &mut Locked<'_, Self::State, Self::Claim>,
        claim: &mut Self::Claim,
    ) -> bool;

    /// Passes on whatever a waiter had been given that was dropped before it accepted. The waiter
    /// is no longer in the list.
    #[inline]
    fn abandon(&self, _list: &mut Locked<'_, Self::State, Self::Claim>, _claim: &mut Self::Claim) {}
}

/// A state `S`, and a line of waiters with claims `C`, under one lock.
pub(crate) struct WaitList<S, C>(SpinLock<Inner<S, C>>);

struct Inner<S, C> {
    state: S,
    nodes: List<Node<C>>,
}

struct Node<C> {
    links: Links<Self>,
    served: AtomicBool,
    waker: UnsafeCell<Option<Waker>>,
    claim: UnsafeCell<C>,
}

// SAFETY: by rules 2 and 3, one thread at a time has the waker and the claim.
unsafe impl<C: Send> Sync for Node<C> {}

impl<C> list::Node for Node<C> {
    #[inline]
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

// By rule 4 no code of the user's runs under the lock, so none can leave the list half changed.
impl<S, C> UnwindSafe for WaitList<S, C> {}
impl<S, C> RefUnwindSafe for WaitList<S, C> {}

impl<S, C: Awaited> WaitList<S, C> {
    const_fn! {
        #[inline]
        pub(crate) fn new(state: S) -> Self {
            Self(SpinLock::new(Inner { state, nodes: List::new() }))
        }
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> Locked<'_, S, C> {
        Locked { inner: self.0.lock(), wakes: Wakes::default(), list: self }
    }
}

/// A locked [`WaitList`], which dereferences to its state. Its drop unlocks the list, and then
/// wakes the waiters that were served.
pub(crate) struct Locked<'a, S, C: Awaited> {
    // Fields are dropped in this order.
    inner: SpinGuard<'a, Inner<S, C>>,
    wakes: Wakes<C>,
    list: &'a WaitList<S, C>,
}

impl<S, C: Awaited> Locked<'_, S, C> {
    /// Whether nobody waits.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.inner.nodes.is_empty()
    }

    /// The claim of the oldest waiter.
    #[inline]
    pub(crate) fn front(&mut self) -> Option<&mut C> {
        self.claim(List::front)
    }

    /// The claim of the newest waiter.
    #[inline]
    pub(crate) fn back(&mut self) -> Option<&mut C> {
        self.claim(List::back)
    }

    /// Ends the wait of the oldest waiter, if there is one.
    #[inline]
    pub(crate) fn serve_front(&mut self) {
        self.serve(List::front);
    }

    /// Ends the wait of the newest waiter, if there is one.
    #[inline]
    pub(crate) fn serve_back(&mut self) {
        self.serve(List::back);
    }

    /// Ends every wait.
    #[inline]
    pub(crate) fn serve_all(&mut self) {
        while !self.is_empty() {
            self.serve_front();
        }
    }

    /// Wakes `waker` after the unlock.
    #[inline]
    pub(crate) fn wake_later(&mut self, waker: Waker) {
        self.wakes.push(waker);
    }

    /// Leaves it to `wakes` to wake those served so far.
    pub(crate) fn defer_wakes(&mut self, wakes: &mut Wakes<C>) {
        wakes.append(&mut self.wakes);
    }

    #[inline]
    fn claim(&mut self, end: End<C>) -> Option<&mut C> {
        // SAFETY: the node is linked, so it is alive (rule 1) and its claim is ours (rule 2).
        end(&self.inner.nodes).map(|node| unsafe { node.as_ref().claim.with_mut(|c| &mut *c) })
    }

    #[inline]
    fn serve(&mut self, end: End<C>) {
        let Some(node) = end(&self.inner.nodes) else { return };
        // SAFETY: the node is linked, so it is alive and ours until the store (rules 1 to 3).
        let waker = unsafe {
            self.inner.nodes.remove(node);
            let waker = node.as_ref().waker.with_mut(|waker| (*waker).take());
            node.as_ref().served.store(true, Release);
            waker
        };
        if let Some(waker) = waker {
            self.wake_later(waker);
        }
    }
}

/// [`List::front`] or [`List::back`].
type End<C> = fn(&List<Node<C>>) -> Option<NonNull<Node<C>>>;

impl<S, C: Awaited> Deref for Locked<'_, S, C> {
    type Target = S;

    #[inline]
    fn deref(&self) -> &S {
        &self.inner.state
    }
}

impl<S, C: Awaited> DerefMut for Locked<'_, S, C> {
    #[inline]
    fn deref_mut(&mut self) -> &mut S {
        &mut self.inner.state
    }
}
