//! What the two ends of a channel share, and what senders do to it.
//!
//! One lock guards the queue, the count of free slots, the line of waiting senders and the
//! receiver's waker, so a send is at most one atomic read-modify-write. The atomics beside
//! it are written only under the lock: they let others read a fact without taking it.

#![forbid(unsafe_code)]

use std::future::poll_fn;
use std::panic::RefUnwindSafe;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use rt_task::budget::{self, Wait};
use rt_task::ledger::Resource;
use rt_task::loom::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::error::TrySendError;
use super::queue::Queue;
use super::room::{Room, Unread};
use crate::Notify;
use crate::handles::{Channel, Senders, wait_closed};
use crate::hold::Asker;
use crate::wait_list::{self, Awaited, Host, WaitList, Waiter};

/// The order keeps what every send writes more than a cache line from what every receive writes.
#[repr(C)]
pub(super) struct Chan<T> {
    /// The length of `State::queue`.
    pub(super) queued: AtomicUsize,
    /// Whether `State::receiver` holds a waker.
    pub(super) parked: AtomicBool,
    /// A guess that the next sender must wait, and should bring a waker when it takes the lock.
    crowded: AtomicBool,
    /// The receiver has been closed or dropped.
    closed: AtomicBool,
    line: WaitList<State<T>, Claim>,
    pub(super) senders: Senders,
    pub(super) capacity: usize,
    on_close: Notify,
    pub(super) unread: Unread,
}

// No user code runs under the lock, so a panic cannot leave the channel half changed.
impl<T> RefUnwindSafe for Chan<T> {}

pub(super) struct State<T> {
    pub(super) queue: Queue<T>,
    /// Not used by an unbounded channel.
    pub(super) room: Room,
    /// Taken by whoever gives the receiver something to return.
    pub(super) receiver: Option<Waker>,
    /// Slots held as permits, which may be filled even after a close.
    pub(super) permits: usize,
    pub(super) receiver_dropped: bool,
}

/// What a waiting sender asks for.
pub(super) struct Claim {
    slots: usize,
    /// Whether it has them. A close serves the line without granting anything.
    granted: bool,
    asker: Asker,
}

pub(super) type Locked<'a, T> = wait_list::Locked<'a, State<T>, Claim>;

impl<T> Chan<T> {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            queued: AtomicUsize::new(0),
            parked: AtomicBool::new(false),
            crowded: AtomicBool::new(false),
            closed: AtomicBool::new(false),
            line: WaitList::new(State {
                queue: Queue::new(),
                room: Room::new(capacity),
                receiver: None,
                permits: 0,
                receiver_dropped: false,
            }),
            senders: Senders::new(),
            capacity,
            on_close: Notify::new(),
            unread: Unread::new(),
        }
    }

    /// Lend the guard and do not move it: copying one costs more than all the rest of a send.
    #[inline]
    pub(super) fn lock(&self) -> Locked<'_, T> {
        self.line.lock()
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Acquire)
    }

    pub(super) async fn closed(&self) {
        wait_closed(&self.on_close, || self.is_closed()).await;
    }

    /// Closes the channel, and runs `also` under the same hold of the lock.
    pub(super) fn close(&self, also: impl FnOnce(&mut Locked<'_, T>)) {
        /// Notifies after the unlock, even if one of the unlock's wakes panics.
        struct NotifyLast<'a>(&'a Notify);
        impl Drop for NotifyLast<'_> {
            fn drop(&mut self) {
                self.0.notify_waiters();
            }
        }
        let _notify = NotifyLast(&self.on_close);
        let mut locked = self.lock();
        self.closed.store(true, Ordering::Release);
        locked.serve_all();
        also(&mut locked);
    }

    /// Whether no more messages can be queued.
    #[inline]
    pub(super) fn has_ended(&self, locked: &Locked<'_, T>) -> bool {
        self.senders.are_gone() || (self.is_closed() && locked.permits == 0)
    }

    /// The number of slots that a new sender could take.
    pub(super) fn available(&self) -> usize {
        let mut locked = self.lock();
        if locked.is_empty() { locked.room.available(usize::MAX, &self.unread) } else { 0 }
    }

    /// Takes `slots` if they are free and nobody is waiting. The caller then fills them, or makes
    /// them permits.
    #[inline]
    pub(super) fn try_take(
        &self,
        locked: &mut Locked<'_, T>,
        slots: usize,
    ) -> Result<(), TrySendError<()>> {
        if self.is_closed() {
            return Err(TrySendError::Closed(()));
        } else if !self.take_in_turn(locked, slots) {
            return Err(TrySendError::Full(()));
        }
        self.forecast(locked);
        Ok(())
    }

    #[inline]
    fn take_in_turn(&self, locked: &mut Locked<'_, T>, slots: usize) -> bool {
        (locked.is_empty() || slots == 0)
            && locked.room.available(slots, &self.unread) >= slots
            && locked.room.take(slots)
    }

    #[inline]
    fn forecast(&self, locked: &mut Locked<'_, T>) {
        let crowded = !locked.is_empty() || locked.room.available(1, &self.unread) == 0;
        self.crowded.store(crowded, Ordering::Relaxed);
    }

    /// Whether an async sender should try [`take_now`](Self::take_now) before it waits.
    #[inline]
    pub(super) fn seems_to_have_room(&self) -> bool {
        !self.crowded.load(Ordering::Relaxed)
    }

    /// [`try_take`](Self::try_take), under the budget. It spares most sends the making of a waiter.
    #[inline(always)]
    pub(super) fn take_now(&self, locked: &mut Locked<'_, T>, slots: usize) -> bool {
        let take =
            |_: &mut Context<'_>| self.try_take(locked, slots).map_or(Poll::Pending, Poll::Ready);
        budget::poll_op(&mut Context::from_waker(Waker::noop()), Wait::Channel, take).is_ready()
    }

    /// Waits in line, and returns the slots granted: all of them, or none if the channel closes.
    /// The caller must [`redeem`](Self::redeem) them in the same poll.
    #[inline]
    pub(super) async fn wait_for(&self, slots: usize) -> usize {
        let asker = Asker::new(Resource::Room, None);
        let mut waiter = pin!(Waiter::new(self, Claim { slots, granted: false, asker }));
        let granted = |claim: &mut Claim| if claim.granted { claim.slots } else { 0 };
        poll_fn(|cx| waiter.as_mut().poll_turn(cx, Wait::Channel).map(granted)).await
    }

    /// Takes the slots that a wait was granted, unless the channel has closed.
    #[inline]
    pub(super) fn redeem(&self, locked: &mut Locked<'_, T>, granted: usize) -> bool {
        if self.is_closed() {
            locked.room.give_back(granted);
            return false;
        }
        self.forecast(locked);
        true
    }

    /// Hands the free slots to the senders in line, in order.
    #[inline]
    pub(super) fn serve_line(&self, locked: &mut Locked<'_, T>) {
        while let Some(slots) = locked.front().map(|claim| claim.slots)
            && locked.room.take(slots)
            && let Some(claim) = locked.front()
        {
            claim.granted = true;
            claim.asker.note_grant(self);
            locked.serve_front();
        }
        self.crowded.store(!locked.is_empty() || locked.room.is_spent(), Ordering::Relaxed);
    }

    /// Queues a message. In a bounded channel the caller has taken a slot for it.
    #[inline(always)]
    pub(super) fn push(&self, locked: &mut Locked<'_, T>, message: T) {
        locked.queue.push(message);
        self.queued.store(self.queued.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
        self.wake_receiver(locked);
    }

    #[inline]
    fn wake_receiver(&self, locked: &mut Locked<'_, T>) {
        if let Some(receiver) = locked.receiver.take() {
            self.parked.store(false, Ordering::Relaxed);
            locked.wake_later(receiver);
        }
    }

    #[inline]
    pub(super) fn use_permit(&self, message: T) {
        let mut locked = self.lock();
        locked.permits -= 1;
        if locked.receiver_dropped {
            locked.room.give_back(1);
            drop(locked);
            drop(message);
        } else {
            self.push(&mut locked, message);
        }
    }

    pub(super) fn release_permits(&self, count: usize) {
        let mut locked = self.lock();
        locked.permits -= count;
        locked.room.give_back(count);
        self.serve_line(&mut locked);
        if self.has_ended(&locked) {
            self.wake_receiver(&mut locked);
        }
    }
}

impl Awaited for Claim {}

impl<T> Host for Chan<T> {
    type State = State<T>;
    type Claim = Claim;

    #[inline]
    fn wait_list(&self) -> &WaitList<State<T>, Claim> {
        &self.line
    }

    #[inline]
    fn admit(&self, locked: &mut Locked<'_, T>, claim: &mut Claim) -> bool {
        if self.is_closed() {
            return true;
        }
        claim.granted = self.take_in_turn(locked, claim.slots);
        if !claim.granted && locked.is_empty() {
            locked.room.announce_waiter(&self.unread);
            claim.granted = locked.room.take(claim.slots);
            self.crowded.store(true, Ordering::Relaxed);
        }
        claim.granted
    }

    fn abandon(&self, locked: &mut Locked<'_, T>, claim: &mut Claim) {
        if claim.granted {
            locked.room.give_back(claim.slots);
        }
        // Even with nothing to pass on, it may have held up smaller claims behind it.
        self.serve_line(locked);
    }
}

impl<T> Channel for Chan<T> {
    #[inline]
    fn senders(&self) -> &Senders {
        &self.senders
    }

    fn disconnect(&self) {
        self.wake_receiver(&mut self.lock());
    }
}
