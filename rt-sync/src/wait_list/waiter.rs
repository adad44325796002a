//! One place in a waiter list. The rules cited here are those of the parent module.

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

use super::{Awaited, Host, Locked, Node, WaitList};
use crate::hold::address_of;

/// A wait for the [`Host`] behind `R`, a reference or an `Arc`. Dropping it gives up the wait, and
/// lets the host pass on anything that was granted but not yet [accepted](Self::accept).
///
/// `H` is named, and not projected from `R`, so that a waiter is covariant in its borrow.
pub(crate) struct Waiter<H: Host, R: Deref<Target = H>> {
    phase: Phase<WaitList<H::State, H::Claim>>,
    node: Node<H::Claim>,
    host: R,
}

enum Phase<L> {
    Idle,
    /// The node was linked into `list`, and still is unless it says `served`. The list was borrowed
    /// from the pinned host, so it lives as long as the waiter.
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
unsafe impl<H: Host<State: Send, Claim: Send>, R: Deref<Target = H> + Send> Send for Waiter<H, R> {}
// SAFETY: a shared waiter gives only its host and an atomic flag.
unsafe impl<H: Host, R: Deref<Target = H> + Sync> Sync for Waiter<H, R> {}

impl<H: Host, R: Deref<Target = H>> Waiter<H, R> {
    #[inline]
    pub(crate) fn new(host: R, claim: H::Claim) -> Self {
        let node = Node {
            links: Links::new(),
            served: AtomicBool::new(false),
            waker: UnsafeCell::new(None),
            claim: UnsafeCell::new(claim),
        };
        Self { phase: Phase::Idle, node, host }
    }

    #[inline]
    pub(crate) fn host(&self) -> &R {
        &self.host
    }

    /// Whether it is neither in line nor served.
    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        matches!(self.phase, Phase::Idle)
    }

    #[inline]
    pub(crate) fn is_served(&self) -> bool {
        match self.phase {
            Phase::Idle => false,
            Phase::Queued { .. } => self.node.served.load(Acquire),
            Phase::Served => true,
        }
    }

    /// The claim of an idle waiter.
    #[inline]
    pub(crate) fn claim(self: Pin<&mut Self>) -> &mut H::Claim {
        assert!(self.is_idle());
        // SAFETY: the node is not linked, so it is ours (rule 3), and `self` is borrowed mutably.
        self.node.claim.with_mut(|claim| unsafe { &mut *claim })
    }

    /// Takes what a served waiter was granted. It is then idle, and may line up again.
    #[inline]
    pub(crate) fn accept(mut self: Pin<&mut Self>) -> &mut H::Claim {
        assert!(self.is_served());
        *self.as_mut().parts().0 = Phase::Idle;
        self.claim()
    }

    /// Lines up if idle, and is ready from being served until [`accept`](Self::accept). With no
    /// `waker`, one that was given earlier stays.
    #[inline]
    pub(crate) fn poll_served(mut self: Pin<&mut Self>, waker: Option<&Waker>) -> Poll<()> {
        let served = if self.is_idle() {
            // SAFETY: the node is not linked, so it is ours (rule 3).
            self.node.claim.with_mut(|claim| self.host.try_serve(unsafe { &mut *claim }))
                || self.as_mut().line_up(waker)
        } else {
            self.is_served() || waker.is_some_and(|waker| self.as_mut().replace_waker(waker))
        };
        if !served {
            return Poll::Pending;
        }
        *self.parts().0 = Phase::Served;
        Poll::Ready(())
    }

    /// Lines up, then checks the budget, then accepts. In that order, a task that has run out of
    /// budget keeps its place ahead of those that ask later.
    #[inline]
    pub(crate) fn poll_turn(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        wait: Wait,
    ) -> Poll<&mut H::Claim> {
        let served = self.as_mut().poll_served(Some(cx.waker()));
        ready!(budget::poll_op(cx, wait, |_| served));
        Poll::Ready(self.accept())
    }

    /// Asks the host under the lock, and queues if it says so. Returns true if served at once.
    #[inline(never)]
    fn line_up(self: Pin<&mut Self>, waker: Option<&Waker>) -> bool {
        let (phase, node, host) = self.parts();
        let waker = waker.cloned();
        let mut list = host.wait_list().lock();
        // SAFETY: the node is not linked, so it is ours (rule 3).
        let served = node.claim.with_mut(|claim| host.admit(&mut list, unsafe { &mut *claim }));
        // The phase is set before the unlock, whose wakes may panic.
        // SAFETY: the waiter is idle and pinned, and the list is its host's.
        *phase = if served { Phase::Served } else { unsafe { Self::link(node, &mut list, waker) } };
        served
    }

    /// # Safety
    /// `node` is that of a pinned, idle waiter, which takes the returned phase. `list` was borrowed
    /// from that waiter's host.
    #[inline]
    unsafe fn link(
        node: &Node<H::Claim>,
        list: &mut Locked<'_, H::State, H::Claim>,
        waker: Option<Waker>,
    ) -> Phase<WaitList<H::State, H::Claim>> {
        let phase = Phase::Queued { list: list.list.into(), waker: WakerId::of(waker.as_ref()) };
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
        let (phase, node, host) = self.parts();
        let waker = inspect::record(waker, || Some(Subject::Resource(address_of(host))));
        let Phase::Queued { list, waker: stored } = phase else { return true };
        if *stored == WakerId::of(Some(waker)) {
            return false;
        }
        let mut waker = Some(waker.clone());
        // SAFETY: see `Phase::Queued`.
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
    fn give_up(&mut self) {
        let (node, host) = (&self.node, &*self.host);
        let mut list = match self.phase {
            Phase::Queued { list, .. } => {
                // SAFETY: see `Phase::Queued`.
                let mut list = unsafe { list.as_ref() }.lock();
                if !node.served.load(Relaxed) {
                    // SAFETY: the node is in this list. Its waker goes with it, after the unlock.
                    unsafe { list.inner.nodes.remove(node.into()) };
                }
                list
            }
            _ => host.wait_list().lock(),
        };
        // SAFETY: the node is not linked, so it is ours (rule 3).
        node.claim.with_mut(|claim| host.abandon(&mut list, unsafe { &mut *claim }));
    }

    #[inline]
    #[expect(clippy::type_complexity)]
    fn parts(
        self: Pin<&mut Self>,
    ) -> (&mut Phase<WaitList<H::State, H::Claim>>, &Node<H::Claim>, &H) {
        // SAFETY: only the phase is lent mutably, and nothing points to that.
        let this = unsafe { self.get_unchecked_mut() };
        (&mut this.phase, &this.node, &*this.host)
    }
}

impl<H: Host, R: Deref<Target = H>> Future for Waiter<H, R> {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_turn(cx, H::Claim::WAIT).map(drop)
    }
}

impl<H: Host, R: Deref<Target = H>> Drop for Waiter<H, R> {
    #[inline]
    fn drop(&mut self) {
        if !self.is_idle() {
            self.give_up();
        }
    }
}
