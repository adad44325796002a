//! Keeps the sends on one channel in order.
//!
//! A channel gives out room in order, but a message goes in only when its send is next polled. To take
//! turns always would cost busy senders a switch of tasks for each message. So sends that different
//! tasks or threads are waiting for share a turn, and any other send has a turn of its own.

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

use crate::api::runtime::this_thread;
use crate::work::is_unattended;

#[derive(Default)]
pub(crate) struct Order {
    turn: Turn,
    owners: SpinLock<Owners>,
    /// Whether there are any. It is written under that lock.
    has_owners: AtomicBool,
}

/// A send that shares the turn takes one permit, and any other takes them all.
struct Turn(Semaphore);

const WHOLE: u32 = u32::MAX >> 3;

impl Default for Turn {
    fn default() -> Self {
        Self(Semaphore::new(WHOLE as usize))
    }
}

/// How many sends each has in line.
type Owners = FxHashMap<Owner, usize>;

/// Who is waiting for a send.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
enum Owner {
    Task(Id),
    Thread(u64),
    /// It has been left [unattended](crate::work::unattended).
    Nobody,
}

impl Owner {
    fn current() -> Self {
        match rt_task::try_id() {
            _ if is_unattended() => Self::Nobody,
            Some(task) => Self::Task(task),
            None => Self::Thread(this_thread()),
        }
    }

    fn may_share(self, owners: &Owners) -> bool {
        self != Self::Nobody && !owners.contains_key(&self) && !owners.contains_key(&Self::Nobody)
    }
}

impl Order {
    /// Whether a send that begins now may pass those in line.
    #[inline(always)]
    pub(crate) fn may_pass(&self) -> bool {
        !self.has_owners.load(Relaxed) || Owner::current().may_share(&self.owners.lock())
    }

    /// Takes a place in line at its first poll, and calls `send` in its turn.
    #[expect(
        clippy::manual_async_fn,
        reason = "that would keep two copies of the arguments in each op"
    )]
    pub(crate) fn in_turn<F: Future>(
        &self,
        send: impl FnOnce() -> F,
    ) -> impl Future<Output = F::Output> {
        async move {
            let (mut place, is_shared) = Place::new(self, Owner::current());
            let _turn = {
                let mut turn = pin!(self.turn.0.acquire_many(if is_shared { 1 } else { WHOLE }));
                poll_fn(|cx| place.poll(turn.as_mut(), cx)).await.expect("it is never closed")
            };
            let mut sending = pin!(send());
            poll_fn(|cx| place.poll(sending.as_mut(), cx)).await
        }
    }
}

/// Counts one send in `owners`.
struct Place<'a> {
    order: &'a Order,
    owner: Owner,
}

impl<'a> Place<'a> {
    /// Also gives whether the send may share a turn.
    fn new(order: &'a Order, owner: Owner) -> (Self, bool) {
        let mut owners = order.owners.lock();
        let is_shared = owner.may_share(&owners);
        *owners.entry(owner).or_default() += 1;
        order.has_owners.store(true, Relaxed);
        (Self { order, owner }, is_shared)
    }

    /// Polls a step of the send, which may have been left unattended since the last.
    fn poll<F: Future>(&mut self, step: Pin<&mut F>, cx: &mut Context<'_>) -> Poll<F::Output> {
        if self.owner != Owner::Nobody && is_unattended() {
            (*self, _) = Self::new(self.order, Owner::Nobody);
        }
        step.poll(cx)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut owners = self.order.owners.lock();
        if let Entry::Occupied(mut count) = owners.entry(self.owner) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
        self.order.has_owners.store(!owners.is_empty(), Relaxed);
    }
}
