//! Keeps the sends on one channel in the order in which C started them.
//!
//! A channel grants capacity in order, but a message goes in only when its send is next polled. So
//! two sends that one task has started could swap places. To run every send alone would prevent
//! that, but would cost busy senders a switch of tasks for each message.
//!
//! So this is a fair read-write lock, made of rt-sync's semaphore, with no queue of its own. Sends
//! that different tasks or threads are waiting for have no order to keep, and share the lock. Any
//! other send holds it alone.

#![forbid(unsafe_code)]

use std::collections::hash_map::Entry;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use rt_sync::Semaphore;
use rt_task::Id;
use rt_task::spin::SpinLock;
use rustc_hash::FxHashMap;

use super::future::is_unattended;
use crate::runtime::threads::this_thread;

#[derive(Default)]
pub(crate) struct SendOrder {
    turn: OrderLock,
    requesters: SpinLock<Requesters>,
    /// Whether `requesters` is not empty. It is written under that lock.
    has_requesters: AtomicBool,
}

/// A send that shares the lock takes one permit, and any other takes them all.
struct OrderLock(Semaphore);

const EXCLUSIVE: u32 = u32::MAX >> 3;

impl Default for OrderLock {
    fn default() -> Self {
        Self(Semaphore::new(EXCLUSIVE as usize))
    }
}

/// How many unfinished sends each has.
type Requesters = FxHashMap<Requester, usize>;

/// Who is waiting for a send.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
enum Requester {
    Task(Id),
    Thread(u64),
    /// The send was started by a caller who is not [waiting for it](super::future::unattended).
    Nobody,
}

impl Requester {
    fn current() -> Self {
        match rt_task::try_id() {
            _ if is_unattended() => Self::Nobody,
            Some(task) => Self::Task(task),
            None => Self::Thread(this_thread()),
        }
    }

    fn may_share(self, requesters: &Requesters) -> bool {
        self != Self::Nobody
            && !requesters.contains_key(&self)
            && !requesters.contains_key(&Self::Nobody)
    }
}

impl SendOrder {
    /// Whether a send that begins now may overtake those that are pending.
    #[inline(always)]
    pub(crate) fn may_pass(&self) -> bool {
        !self.has_requesters.load(Relaxed)
            || Requester::current().may_share(&self.requesters.lock())
    }

    /// Queues for the lock at its first poll, and calls `send` once it holds that.
    #[expect(
        clippy::manual_async_fn,
        reason = "that would keep two copies of the arguments in each op"
    )]
    pub(crate) fn in_turn<F: Future>(
        &self,
        send: impl FnOnce() -> F,
    ) -> impl Future<Output = F::Output> {
        async move {
            let (mut pending, is_shared) = PendingSend::new(self, Requester::current());
            let _turn = {
                let mut turn =
                    pin!(self.turn.0.acquire_many(if is_shared { 1 } else { EXCLUSIVE }));
                poll_fn(|cx| pending.poll(turn.as_mut(), cx)).await.expect("it is never closed")
            };
            let mut sending = pin!(send());
            poll_fn(|cx| pending.poll(sending.as_mut(), cx)).await
        }
    }
}

/// Counts one send in `requesters`.
struct PendingSend<'a> {
    order: &'a SendOrder,
    requester: Requester,
}

impl<'a> PendingSend<'a> {
    /// Also gives whether the send may share the lock.
    fn new(order: &'a SendOrder, requester: Requester) -> (Self, bool) {
        let mut requesters = order.requesters.lock();
        let is_shared = requester.may_share(&requesters);
        *requesters.entry(requester).or_default() += 1;
        order.has_requesters.store(true, Relaxed);
        (Self { order, requester }, is_shared)
    }

    /// Polls a step of the send, which may have been left unattended since the last.
    fn poll<F: Future>(&mut self, step: Pin<&mut F>, cx: &mut Context<'_>) -> Poll<F::Output> {
        if self.requester != Requester::Nobody && is_unattended() {
            (*self, _) = Self::new(self.order, Requester::Nobody);
        }
        step.poll(cx)
    }
}

impl Drop for PendingSend<'_> {
    fn drop(&mut self) {
        let mut requesters = self.order.requesters.lock();
        if let Entry::Occupied(mut count) = requesters.entry(self.requester) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
        self.order.has_requesters.store(!requesters.is_empty(), Relaxed);
    }
}
