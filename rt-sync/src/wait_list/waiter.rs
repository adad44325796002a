//! One waiter of a wait list. The rules cited here are those of the parent module.

use std::mem;
use std::ops::Deref;
use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::task::{Context, Poll, Waker, ready};

use rt_task::budget::{self, Wait};
use rt_task::inspect::{self, Subject};
use rt_task::list::Links;
use rt_task::loom::UnsafeCell;
use rt_task::loom::atomic::AtomicBool;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed};

use super::{ListGuard, WaitKind, WaitList, WaitNode, Waitable};
use crate::holders::address_of;

/// A wait for the [`Waitable`] behind `R`, a reference or an `Arc`. Dropping it gives up the wait,
/// and lets the primitive pass on anything that was granted but not yet [accepted](Self::accept).
///
/// `P` is named, and not projected from `R`, so that a waiter is covariant in its borrow.
pub(crate) struct Waiter<P: Waitable, R: Deref<Target = P>> {
    phase: WaitPhase<WaitList<P::State, P::Request>>,
    node: WaitNode<P::Request>,
    primitive: R,
}

enum WaitPhase<L> {
    Idle,
    /// The node was linked into `list`, and still is unless it says `served`. The list was borrowed
    /// from the pinned primitive, so it lives as long as the waiter.
    Queued {
        list: NonNull<L>,
        waker: WakerId,
    },
    Served,
}

/// Tells whether two wakers are the same, without access to the first.
///
/// The addresses of a stored waker can be reused only after it was woken and dropped, and by then
/// its node says `served`.
#[derive(PartialEq)]
pub(crate) struct WakerId(usize, usize);

impl WakerId {
    #[inline]
    pub(crate) fn of(waker: Option<&Waker>) -> Self {
        waker.map_or(Self(0, 0), |it| Self(it.data().addr(), ptr::from_ref(it.vtable()).addr()))
    }
}

// SAFETY: the pointer stands for a `&WaitList`, and the bounds are those that it would need.
unsafe impl<P: Waitable<State: Send, Request: Send>, R: Deref<Target = P> + Send> Send
    for Waiter<P, R>
{
}
// SAFETY: a shared waiter gives only its primitive and an atomic flag.
unsafe impl<P: Waitable, R: Deref<Target = P> + Sync> Sync for Waiter<P, R> {}

impl<P: Waitable, R: Deref<Target = P>> Waiter<P, R> {
    #[inline]
    pub(crate) fn new(primitive: R, request: P::Request) -> Self {
        let node = WaitNode {
            links: Links::new(),
            served: AtomicBool::new(false),
            waker: UnsafeCell::new(None),
            request: UnsafeCell::new(request),
        };
        Self { phase: WaitPhase::Idle, node, primitive }
    }

    #[inline]
    pub(crate) fn primitive(&self) -> &R {
        &self.primitive
    }

    /// Whether it is neither queued nor served.
    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        matches!(self.phase, WaitPhase::Idle)
    }

    #[inline]
    pub(crate) fn is_served(&self) -> bool {
        match self.phase {
            WaitPhase::Idle => false,
            WaitPhase::Queued { .. } => self.node.served.load(Acquire),
            WaitPhase::Served => true,
        }
    }

    /// The request of an idle waiter.
    #[inline]
    pub(crate) fn request(self: Pin<&mut Self>) -> &mut P::Request {
        assert!(self.is_idle());
        // SAFETY: the node is not linked, so it is ours (rule 3), and `self` is borrowed mutably.
        self.node.request.with_mut(|request| unsafe { &mut *request })
    }

    /// Takes what a served waiter was granted. It is then idle, and may queue again.
    #[inline]
    pub(crate) fn accept(mut self: Pin<&mut Self>) -> &mut P::Request {
        assert!(self.is_served());
        *self.as_mut().parts().0 = WaitPhase::Idle;
        self.request()
    }

    /// Queues if idle, and is ready from being served until [`accept`](Self::accept). With no
    /// `waker`, one that was given earlier stays.
    #[inline]
    pub(crate) fn poll_served(mut self: Pin<&mut Self>, waker: Option<&Waker>) -> Poll<()> {
        let served = if self.is_idle() {
            // SAFETY: the node is not linked, so it is ours (rule 3).
            self.node.request.with_mut(|request| self.primitive.try_serve(unsafe { &mut *request }))
                || self.as_mut().enqueue(waker)
        } else {
            self.is_served() || waker.is_some_and(|waker| self.as_mut().replace_waker(waker))
        };
        if !served {
            return Poll::Pending;
        }
        *self.parts().0 = WaitPhase::Served;
        Poll::Ready(())
    }

    /// Queues, then checks the budget, then accepts. In that order, a task that has run out of
    /// budget keeps its place ahead of those that ask later.
    #[inline]
    pub(crate) fn poll_accept(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        wait: Wait,
    ) -> Poll<&mut P::Request> {
        let served = self.as_mut().poll_served(Some(cx.waker()));
        ready!(budget::poll_op(cx, wait, |_| served));
        Poll::Ready(self.accept())
    }

    /// Asks the primitive under the lock, and queues if it says so. Returns true if served at once.
    #[inline(never)]
    fn enqueue(self: Pin<&mut Self>, waker: Option<&Waker>) -> bool {
        let (phase, node, primitive) = self.parts();
        let waker = waker.cloned();
        let mut list = primitive.wait_list().lock();
        // SAFETY: the node is not linked, so it is ours (rule 3).
        let served = node
            .request
            .with_mut(|request| primitive.try_serve_locked(&mut list, unsafe { &mut *request }));
        // The phase is set before the unlock, whose wakes may panic.
        *phase = if served {
            WaitPhase::Served
        } else {
            // SAFETY: the waiter is idle and pinned, and the list is its primitive's.
            unsafe { Self::link(node, &mut list, waker) }
        };
        served
    }

    /// # Safety
    /// `node` is that of a pinned, idle waiter, which takes the returned phase. `list` was borrowed
    /// from that waiter's primitive.
    #[inline]
    unsafe fn link(
        node: &WaitNode<P::Request>,
        list: &mut ListGuard<'_, P::State, P::Request>,
        waker: Option<Waker>,
    ) -> WaitPhase<WaitList<P::State, P::Request>> {
        let phase =
            WaitPhase::Queued { list: list.list.into(), waker: WakerId::of(waker.as_ref()) };
        node.served.store(false, Relaxed);
        // SAFETY: an idle node is ours and has no waker (rule 3). The phase upholds rule 1.
        unsafe {
            node.waker.with_mut(|slot| slot.write(waker));
            list.inner.nodes.push_back(node.into());
        }
        phase
    }

    /// Makes sure that `waker` is the one to be woken. Returns true if it is too late for that.
    #[inline(never)]
    fn replace_waker(self: Pin<&mut Self>, waker: &Waker) -> bool {
        let (phase, node, primitive) = self.parts();
        let waker = inspect::record(waker, || Some(Subject::Resource(address_of(primitive))));
        let WaitPhase::Queued { list, waker: stored } = phase else { return true };
        if *stored == WakerId::of(Some(waker)) {
            return false;
        }
        let mut waker = Some(waker.clone());
        // SAFETY: see `WaitPhase::Queued`.
        let _list = unsafe { list.as_ref() }.lock();
        let served = node.served.load(Relaxed);
        if !served {
            *stored = WakerId::of(waker.as_ref());
            // SAFETY: the node is linked and we hold the lock (rule 2).
            node.waker.with_mut(|slot| mem::swap(unsafe { &mut *slot }, &mut waker));
        }
        served
    }

    #[inline(never)]
    fn cancel(&mut self) {
        let (node, primitive) = (&self.node, &*self.primitive);
        let mut list = match self.phase {
            WaitPhase::Queued { list, .. } => {
                // SAFETY: see `WaitPhase::Queued`.
                let mut list = unsafe { list.as_ref() }.lock();
                if !node.served.load(Relaxed) {
                    // SAFETY: the node is in this list. Its waker goes with it, after the unlock.
                    unsafe { list.inner.nodes.remove(node.into()) };
                }
                list
            }
            _ => primitive.wait_list().lock(),
        };
        // SAFETY: the node is not linked, so it is ours (rule 3).
        node.request.with_mut(|request| primitive.cancel_wait(&mut list, unsafe { &mut *request }));
    }

    #[inline]
    #[expect(clippy::type_complexity)]
    fn parts(
        self: Pin<&mut Self>,
    ) -> (&mut WaitPhase<WaitList<P::State, P::Request>>, &WaitNode<P::Request>, &P) {
        // SAFETY: only the phase is lent mutably, and nothing points to that.
        let this = unsafe { self.get_unchecked_mut() };
        (&mut this.phase, &this.node, &*this.primitive)
    }
}

impl<P: Waitable, R: Deref<Target = P>> Future for Waiter<P, R> {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_accept(cx, P::Request::WAIT).map(drop)
    }
}

impl<P: Waitable, R: Deref<Target = P>> Drop for Waiter<P, R> {
    #[inline]
    fn drop(&mut self) {
        if !self.is_idle() {
            self.cancel();
        }
    }
}
