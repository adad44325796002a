//! The queue in which tasks wait for a lock, a permit, a signal or room in a channel.
//!
//! A [`WaitList`] is a lock around a primitive's own state and a first-come, first-served list.
//! Each [`Waiter`] is a node of that list inside the waiting future, so waiting allocates nothing.
//! It carries a *request*: what it asks for and what it has been given. To *serve* a waiter is to
//! end its wait. A primitive implements [`Waitable`], to decide who must wait, and what becomes of
//! the grant of a waiter that is dropped.
//!
//! 1. A node is linked only while its waiter is pinned and `Queued`. The waiter's drop unlinks it.
//! 2. While a node is linked, its waker and request belong to the holder of the list's lock.
//! 3. Serving unlinks the node, takes its waker, and last of all sets `served`. From then on, as
//!    before it was linked, the node belongs to its waiter, who needs no lock to learn so.
//! 4. No waker is cloned, woken or dropped under the lock, and no request is dropped there.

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

pub(crate) use crate::wakes::WaitKind;
use crate::wakes::Wakes;

/// A primitive that tasks wait for.
pub(crate) trait Waitable {
    /// What the list's lock guards besides the list.
    type State;
    /// What each waiter carries.
    type Request: WaitKind;

    fn wait_list(&self) -> &WaitList<Self::State, Self::Request>;

    /// Serves a new waiter without the lock, if that is possible.
    #[inline]
    fn try_serve(&self, _claim: &mut Self::Request) -> bool {
        false
    }

    /// Serves a new waiter, or returns false to send it to the back of the list, which it joins
    /// before the lock is released.
    fn try_serve_locked(
        &self,
        list: &mut ListGuard<'_, Self::State, Self::Request>,
        request: &mut Self::Request,
    ) -> bool;

    /// Called when a waiter is dropped while queued, or served but not yet
    /// [accepted](Waiter::accept). It passes on whatever the waiter had been given. The waiter is
    /// no longer in the list.
    #[inline]
    fn cancel_wait(
        &self,
        _list: &mut ListGuard<'_, Self::State, Self::Request>,
        _claim: &mut Self::Request,
    ) {
    }
}

/// A state `S`, and a queue of waiters with requests `C`, under one lock.
pub(crate) struct WaitList<S, C>(SpinLock<WaitListInner<S, C>>);

struct WaitListInner<S, C> {
    state: S,
    nodes: List<WaitNode<C>>,
}

struct WaitNode<C> {
    links: Links<Self>,
    served: AtomicBool,
    waker: UnsafeCell<Option<Waker>>,
    request: UnsafeCell<C>,
}

// SAFETY: by rules 2 and 3, one thread at a time has the waker and the request.
unsafe impl<C: Send> Sync for WaitNode<C> {}

impl<C> list::Node for WaitNode<C> {
    #[inline]
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

// By rule 4 no code of the user's runs under the lock, so none can leave the list half changed.
impl<S, C> UnwindSafe for WaitList<S, C> {}
impl<S, C> RefUnwindSafe for WaitList<S, C> {}

impl<S, C: WaitKind> WaitList<S, C> {
    const_fn! {
        #[inline]
        pub(crate) fn new(state: S) -> Self {
            Self(SpinLock::new(WaitListInner { state, nodes: List::new() }))
        }
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> ListGuard<'_, S, C> {
        ListGuard { inner: self.0.lock(), wakes: Wakes::default(), list: self }
    }
}

/// A locked [`WaitList`], which dereferences to its state. Its drop unlocks the list, and then
/// wakes the waiters that were served.
pub(crate) struct ListGuard<'a, S, C: WaitKind> {
    // Fields are dropped in this order.
    inner: SpinGuard<'a, WaitListInner<S, C>>,
    wakes: Wakes<C>,
    list: &'a WaitList<S, C>,
}

impl<S, C: WaitKind> ListGuard<'_, S, C> {
    /// Whether nobody waits.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.inner.nodes.is_empty()
    }

    /// The request of the oldest waiter.
    #[inline]
    pub(crate) fn front(&mut self) -> Option<&mut C> {
        self.request(List::front)
    }

    /// The request of the newest waiter.
    #[inline]
    pub(crate) fn back(&mut self) -> Option<&mut C> {
        self.request(List::back)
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
    fn request(&mut self, end: ListEnd<C>) -> Option<&mut C> {
        // SAFETY: the node is linked, so it is alive (rule 1) and its request is ours (rule 2).
        end(&self.inner.nodes).map(|node| unsafe { node.as_ref().request.with_mut(|c| &mut *c) })
    }

    #[inline]
    fn serve(&mut self, end: ListEnd<C>) {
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
type ListEnd<C> = fn(&List<WaitNode<C>>) -> Option<NonNull<WaitNode<C>>>;

impl<S, C: WaitKind> Deref for ListGuard<'_, S, C> {
    type Target = S;

    #[inline]
    fn deref(&self) -> &S {
        &self.inner.state
    }
}

impl<S, C: WaitKind> DerefMut for ListGuard<'_, S, C> {
    #[inline]
    fn deref_mut(&mut self) -> &mut S {
        &mut self.inner.state
    }
}
